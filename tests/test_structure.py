"""The shape of the code, and of what is installed."""

import re
import shutil
import subprocess
import sys
import zipfile
from collections import Counter

import pytest
from helpers import ROOT

MODULES = sorted((ROOT / "fim_sql").rglob("*.py"))
TEMPLATES = ROOT / "sql" / "templates"


def test_every_template_is_used():
    text = "".join(path.read_text(encoding="utf-8") for path in [*MODULES, *TEMPLATES.rglob("*.sql")])
    named = set(re.findall(r'"(\w+/[\w/]+)(?:\.[\w{}]+)?"', text))
    assert {
        path.relative_to(TEMPLATES).with_suffix("").as_posix() for path in TEMPLATES.rglob("*.sql")
    } <= named


def test_every_macro_is_used():
    text = "".join(path.read_text(encoding="utf-8") for path in MODULES)
    text += "".join(path.read_text(encoding="utf-8") for path in (ROOT / "sql").rglob("*.sql"))
    definitions = Counter(re.findall(r"{% macro (\w+)", text))
    mentions = Counter(re.findall(r"\w+", text))
    assert [name for name, count in definitions.items() if mentions[name] == count] == []


def test_no_line_of_sql_is_too_long_to_read():
    for path in (ROOT / "sql").rglob("*.sql"):
        assert max(map(len, path.read_text(encoding="utf-8").splitlines())) <= 120, path


def test_a_wheel_runs_outside_the_checkout_and_claims_no_common_name(tmp_path):
    pytest.importorskip("setuptools", minversion="77")
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__"))
    build = "from setuptools import build_meta; build_meta.build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert {path.name for path in site.iterdir() if path.suffix != ".dist-info"} == {
        "fim_sql",
        "_fim_sql_root",
    }
    assert {path.name for path in (site / "_fim_sql_root").iterdir()} == {"cli.py", "sql"}
    for shipped, own in (("fim_sql", "fim_sql"), ("_fim_sql_root/sql", "sql")):
        assert list_files(site / shipped) == list_files(source / own)
    script = "import fim_sql, _fim_sql_root.cli as cli; print(fim_sql.__file__); cli.main()"
    command = [sys.executable, "-c", script, "mine", source / "examples" / "orders.csv"]
    process = subprocess.run(command, cwd=site, capture_output=True, encoding="utf-8")
    assert process.stdout.startswith(str(site))
    assert "1,000 baskets" in process.stdout


def list_files(working_directory):
    return {
        path.relative_to(working_directory)
        for path in working_directory.rglob("*.*")
        if "__pycache__" not in path.parts
    }
