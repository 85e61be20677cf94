"""Inputs, child processes and inspections for the tests of unattended runs."""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
from helpers import ROOT

ORDERS = ROOT / "examples" / "orders.csv"
SHAPE = {"basket": "order_id", "item": "product"}
FLAGS = ["--basket", "order_id", "--item", "product"]
OBJECTS = [
    *("run", "segments", "items", "itemsets", "rule_counts", "levels", "item_codes", "basket_codes"),
    *("categories", "findings", "related", "item_weights", "rule_history"),
    *("transactions", "rules", "pcy_buckets", "rule_items", "identity"),
]

# The real command, which signals itself some time after the n-th statement that follows a log line.
SIGNAL_SCRIPT = """
import logging, os, sys, threading, cli
signal_number, after, n, delay = int(sys.argv[1]), sys.argv[2], int(sys.argv[3]), float(sys.argv[4])
class Trigger(logging.Handler):
    seen = None
    def emit(self, record):
        if self.seen is None and after in record.getMessage():
            self.seen = -1
        if self.seen is not None and " took " not in record.msg:
            self.seen += 1
            if self.seen == n and delay:
                threading.Timer(delay, os.kill, [os.getpid(), signal_number]).start()
            elif self.seen == n:
                os.kill(os.getpid(), signal_number)
logging.getLogger("fim_sql").addHandler(Trigger())
logging.getLogger("fim_sql").setLevel(logging.DEBUG)
del sys.argv[1:5]
cli.main()
"""


def run_python(code, *arguments, program=sys.executable, **keywords):
    command = [program, "-c", code, *map(str, arguments)]
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    return subprocess.run(
        command,
        **{"capture_output": True, "encoding": "utf-8", "env": environment, "timeout": 60, **keywords},
    )


def run_cli_with_signal(signal_number, arguments, after, statements=0, delay=0):
    process = run_python(SIGNAL_SCRIPT, int(signal_number), after, statements, delay, *arguments)
    assert "Traceback" not in process.stderr
    return process


def write_orders(path, baskets, items=60, size=8):
    """Seeded lines whose items grow rarer down the list."""
    rng = random.Random(1)
    with Path(path).open("w") as file:
        file.write("order_id,store,product,price\n")
        for basket in range(baskets):
            for _ in range(size):
                item = int(items * rng.random() ** 2)
                file.write(f"{basket},s{basket % 3},p{item},{rng.randrange(1, 999) / 100}\n")
    return path


def query_file(path, sql):
    with duckdb.connect(path, read_only=True) as connection:
        return connection.sql(sql).fetchall()


def digest_tables(path):
    """A digest of every table and view in a file."""
    with duckdb.connect(path, read_only=True) as connection:
        names = [name for (name,) in connection.sql("show tables").fetchall()]
        return {
            n: connection.sql(f'select count(*), bit_xor(hash(t)) from "{n}" t').fetchall() for n in names
        }


def find_temp_files(directory):
    return [path for path in Path(directory).rglob("*") if "scratch" in path.name or path.suffix == ".tmp"]


def run_duckdb_cli(*arguments, status=0):
    """Run DuckDB's own command line program, and return the rows of its last query, or its error."""
    program = shutil.which("duckdb", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    *options, sql = map(str, arguments)
    process = subprocess.run([program, "-json", "-bail", *options, "-c", sql], capture_output=True, text=True)
    assert process.returncode == status, process.stderr
    return process.stderr if status else json.loads(process.stdout or "[]")
