"""What differs inside a Jupyter kernel."""

import subprocess
import sys

from helpers import ROOT

# DuckDB takes a process for a kernel if it has no script, and IPython's configuration names the kernel's app.
IN_A_KERNEL = """
import sys, types
shell = types.SimpleNamespace(config={"IPKernelApp": {}})
sys.modules.update(IPython=types.SimpleNamespace(get_ipython=lambda: shell), ipywidgets=None)

import fim_sql
fim_sql.mine([["tea", "milk"]] * 2, db=sys.argv[1]).close()
print(fim_sql.load(sys.argv[1]).explore()._repr_html_()[:7])
"""


def test_a_kernel_needs_no_ipywidgets(tmp_path):
    command = [sys.executable, "-c", IN_A_KERNEL, tmp_path / "shop.duckdb"]
    process = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert process.stdout == "<iframe\n", process.stderr
