"""The example jobs run as the docs say, and agree with a plain run."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from helpers import CLI, ROOT
from jobs import ORDERS, SHAPE, digest_tables, query_file

import fim_sql

EXAMPLES = ROOT / "examples"
DBT = os.environ.get("FIM_SQL_DBT")
RULES = "select rule_id, confidence from {} order by rule_id"


@pytest.fixture(scope="module")
def expected_rules():
    with fim_sql.mine(ORDERS, **SHAPE, min_support="2%", min_confidence="30%") as result:
        rules = sorted(result.rules.select("rule_id, confidence").fetchall())
    assert rules
    return rules


def run_process(*command, **environment):
    variables = {**os.environ, "PYTHONPATH": str(ROOT), **environment}
    return subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8", env=variables)


def test_python_job_stores_rules_and_keeps_them_after_a_failure(working_directory, expected_rules):
    process = run_process(sys.executable, EXAMPLES / "nightly.py", ORDERS, "shop.duckdb")
    assert (process.returncode, process.stdout) == (0, f"{len(expected_rules)} rules from 1000 baskets\n")
    assert query_file("shop.duckdb", RULES.format("nightly_rules")) == expected_rules
    before = digest_tables("shop.duckdb")
    Path("empty.csv").write_text("order_id,product\n")
    assert run_process(sys.executable, EXAMPLES / "nightly.py", "empty.csv", "shop.duckdb").returncode == 3
    assert digest_tables("shop.duckdb") == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_shell_job_maps_exit_statuses(working_directory, expected_rules):
    for name, command in (("fim-sql", CLI), ("python3", [sys.executable])):
        Path(name).write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        Path(name).chmod(0o755)

    def run_job(orders):
        path = f"{working_directory}{os.pathsep}{os.environ['PATH']}"
        return run_process("sh", EXAMPLES / "nightly.sh", orders, "shop.duckdb", "rules.parquet", PATH=path)

    process = run_job(ORDERS)
    assert (process.returncode, process.stdout, process.stderr) == (
        0,
        f"{len(expected_rules)} rules from 1000 baskets\n",
        "",
    )
    assert run_job("missing.csv").returncode == 3
    with duckdb.connect("shop.duckdb"):
        assert run_job(ORDERS).returncode == 75
    assert query_file("shop.duckdb", RULES.format("nightly_rules")) == expected_rules
    assert query_file("shop.duckdb", "select count(*) from 'rules.parquet'") == [(len(expected_rules),)]


@pytest.mark.skipif(not DBT, reason="FIM_SQL_DBT does not name the dbt of examples/dbt/install.sh")
def test_dbt_model_builds_the_rules_table(working_directory, expected_rules, monkeypatch):
    shutil.copytree(EXAMPLES, working_directory, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".venv"))
    monkeypatch.chdir("dbt")
    assert run_process("sh", "write_macros.sh", Path(DBT).with_name("fim-sql")).returncode == 0
    for _ in range(2):  # The second run replaces the tables of the first.
        process = run_process(DBT, "run", "--no-send-anonymous-usage-stats")
        assert process.returncode == 0, process.stdout
        assert query_file("shop.duckdb", RULES.format("basket_rules")) == expected_rules
        assert query_file("shop.duckdb", RULES.format("sql_basket_rules")) == expected_rules
