"""Mine ten million lines in PostgreSQL, against exporting them with COPY and mining that file.

usage: postgres.py URL

It needs psql, and fills a table `fim_sql_benchmark` in that database if there is none. The two methods
alternate, and each figure is the median of three processes.
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from inputs import generate_orders
from race import measure_process

CACHE = Path(tempfile.gettempdir()) / "fim-sql-race"
TABLE = "fim_sql_benchmark"


def build_psql_command(url, *statements):
    commands = [f"--command={statement}" for statement in statements]
    return ["psql", url, "--no-psqlrc", "--quiet", "--tuples-only", "--set=ON_ERROR_STOP=1", *commands]


def build_mine_command(out, *source):
    job = ["--basket", "order_id", "--item", "product", "--min-support", "0.1%", "--max-consequent", "1"]
    return [Path(sys.executable).with_name("fim-sql"), "mine", *source, *job, "--quiet", "--rules-out", out]


if __name__ == "__main__":
    url, export = sys.argv[1], CACHE / "exported.csv"
    table_rules, file_rules = CACHE / "from-server.csv", CACHE / "from-file.csv"
    CACHE.mkdir(exist_ok=True)
    if not subprocess.check_output(build_psql_command(url, f"select to_regclass('{TABLE}')")).strip():
        lines = generate_orders(CACHE, 1_000_000, 1, 50_000, "csv")
        create = f"create table {TABLE} (order_id bigint, product text)"
        fill = rf"\copy {TABLE} from '{lines}' csv header"
        subprocess.run(
            build_psql_command(url, "begin", create, fill, "commit", f"vacuum analyze {TABLE}"), check=True
        )
    steps = {
        "COPY to a file": build_psql_command(url, rf"\copy {TABLE} to '{export}' csv header"),
        "mine the file": build_mine_command(file_rules, export),
        "mine the table": build_mine_command(table_rules, url, "--table", TABLE),
    }
    rounds = [[measure_process(command, timeout=600)[:2] for command in steps.values()] for _ in range(3)]
    assert table_rules.read_bytes() == file_rules.read_bytes()
    seconds = []
    for step, runs in zip(steps, zip(*rounds, strict=True), strict=True):
        step_seconds, megabytes = map(statistics.median, zip(*runs, strict=True))
        seconds.append(step_seconds)
        print(f"{step:16} {step_seconds:5.1f} s {megabytes:5.0f} MB")
    print(f"The table takes {seconds[2] / sum(seconds[:2]):.2f} times as long as COPY and the file.")
