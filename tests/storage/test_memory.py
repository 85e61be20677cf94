"""`memory_limit` holds for the whole process, to within the overhead that docs/etl.md states."""

import sys

import duckdb
import pytest
from jobs import query_file, run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's peak resident size")

OVERHEAD_MB = 250
# Unlike `getrusage`, this peak does not start at that of the parent process.
MEASURED_COMMAND = """
import pathlib, re, sys, cli
assert cli.run_command(sys.argv[1:]) == 0
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


def test_storing_millions_of_rules_stays_within_the_limit(working_directory):
    with duckdb.connect("shop.duckdb") as connection:
        connection.sql(
            "create table lines as select id, repeat('x', 20) || item as item "
            "from range(2) as b(id), range(13) as i(item)"
        )
    source = ["--db", "shop.duckdb", "--table", "lines", "--basket", "id", "--item", "item", "--min-count", 2]
    process = run_python(
        MEASURED_COMMAND, "mine", *source, "--memory-limit", "300MB", "--threads", 2, "-q", timeout=300
    )
    assert int(process.stdout) * 1024 / 1e6 < 300 + OVERHEAD_MB, process.stderr
    assert query_file("shop.duckdb", "select count(*) from fim_rules") == [(3**13 - 2**14 + 1,)]
