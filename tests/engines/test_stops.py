"""Ctrl-C and SIGTERM end a run, even inside a statement that would never end, and clean up."""

import signal
import sys

import pytest
from helpers import parse_baskets
from jobs import FLAGS, ORDERS, digest_tables, find_temp_files, run_cli_with_signal, run_python

import fim_sql

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

ENDLESS = "(select sum(hash(i) % 7) from range(1000000000000000) as endless(i)) > 0"
OUTPUTS = ["--db", "shop.duckdb", "--rules-out", "rules.xlsx", "--temp-dir", "."]
ONE_ROW = "select 1 as order_id, 'A' as product"


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
@pytest.mark.parametrize(
    ("source", "after", "statements", "delay"),
    [
        ([ORDERS, "--where", ENDLESS], "endless", 0, 0.2),
        (["--query", f"{ONE_ROW} where {ENDLESS}"], "stream:", 0, 0.2),
        ([ORDERS], "export:", 0, 0),
        ([ORDERS], "Storing", 24, 0),
    ],
    ids=["engine", "source", "export", "store"],
)
def test_a_signal_ends_the_command_cleanly(
    working_directory, number, status, source, after, statements, delay
):
    fim_sql.mine(parse_baskets("AB*2"), db="shop.duckdb").close()
    before = digest_tables("shop.duckdb")
    process = run_cli_with_signal(number, ["mine", *source, *FLAGS, *OUTPUTS], after, statements, delay)
    assert (process.returncode, process.stdout) == (status, "")
    assert [path.name for path in working_directory.iterdir()] == ["shop.duckdb"]
    assert digest_tables("shop.duckdb") == before


def test_the_command_does_not_wait_for_work_that_ignores_the_stop(working_directory):
    code = """
import os, signal, sys, threading, cli
from fim_sql.engines.duckdb_engine import DuckEngine
from fim_sql.engines.duckdb_session import run_interruptibly
def block_forever(*_):
    run_interruptibly(lambda: (os.kill(os.getpid(), signal.SIGTERM), threading.Event().wait()))
DuckEngine._create = block_forever
cli.main()
"""
    assert run_python(code, "mine", ORDERS, *FLAGS, *OUTPUTS).returncode == 143
    assert not find_temp_files(".")


def test_ctrl_c_in_python_raises_and_leaves_the_connection_usable(working_directory):
    code = """
import duckdb, fim_sql, os, signal, sys, threading
connection = duckdb.connect()
fim_sql.mine([['A']]).close()
threading.Timer(0.7, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    fim_sql.mine(query=sys.argv[1], connection=connection, basket="order_id", item="product", temp_dir=".")
except KeyboardInterrupt:
    print(connection.sql("select count(*) from information_schema.tables").fetchall(), os.listdir())
"""
    process = run_python(code, f"{ONE_ROW} where {ENDLESS}")
    assert (process.stdout, process.stderr) == ("[(0,)] []\n", "")
