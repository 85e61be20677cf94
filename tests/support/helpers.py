"""Shorthand that several test files share."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from cli import run_command

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared" / "data"
CLI = [sys.executable, str(ROOT / "cli.py")]

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public data sets are not beside the project")

SPARK_ENVIRONMENT = {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
# On tiny inputs, Java's optimising compiler costs more than it saves.
BRIEF_JVM = "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -XX:+UseSerialGC"
SPARK_SETTINGS = {
    "spark.driver.extraJavaOptions": BRIEF_JVM,
    "spark.executor.extraJavaOptions": BRIEF_JVM,
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
}

SPECIAL_ITEM_NAMES = [
    "a,b",
    "O'Neil",
    '12" pan',
    "=1+1",
    "<b>",
    "{{ x }}",
    "%",
    "牛乳",
    "two\nlines",
    "a\\",
    "--;",
    "[/red]",
]


def parse_baskets(notation):
    """`AB*2 C` is two baskets of A and B, and one of C."""
    words = (word.partition("*") for word in notation.split())
    return [list(items) for items, _, times in words for _ in range(int(times or 1))]


def fetch_rows(relation):
    found = relation.fetchall() if hasattr(type(relation), "fetchall") else relation.collect()
    return [dict(zip(relation.columns, row, strict=True)) for row in found]


def fetch_counts(relation):
    """Itemsets as {"AB": count}."""
    return {"".join(row["items"]): row["support_count"] for row in fetch_rows(relation)}


def format_rules(relation):
    """Rules as {"A>B"}."""
    return {"".join(row["antecedent"]) + ">" + "".join(row["consequent"]) for row in fetch_rows(relation)}


def fetch_baskets(result):
    """The baskets of a result, each sorted, in sorted order. Empty ones are not among them."""
    found = {}
    for row in fetch_rows(result.transactions):
        found.setdefault((row.get("segment"), row["basket"]), []).append(row["item"])
    return sorted(map(sorted, found.values()))


def run_cli(*arguments, status=0, input="", **keywords):
    """The command, run in this process, which is far quicker. Keywords for `subprocess` give it its own."""
    if keywords:
        return run_cli_process(*arguments, status=status, **({"input": input} if input else {}), **keywords)
    streams = {
        name: io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", "backslashreplace", write_through=True)
        for name, text in {"stdin": input, "stdout": "", "stderr": ""}.items()
    }
    with mock.patch.multiple(sys, **streams):
        try:
            returned = run_command(list(map(str, arguments)))
        except SystemExit as ending:
            returned = ending.code
    printed = (streams[name].buffer.getvalue().decode() for name in ("stdout", "stderr"))
    return _check_status(subprocess.CompletedProcess(arguments, returned, *printed), status)


def run_in_terminal(*arguments, width=160):
    """Return what the command prints to a terminal of `width` columns, without its styles."""

    class Terminal(io.TextIOWrapper):
        def isatty(self):
            return True

    with (
        mock.patch("io.TextIOWrapper", Terminal),
        mock.patch.dict(os.environ, COLUMNS=str(width), NO_COLOR="1"),
    ):
        return re.sub(r"\x1b\[[\d;]*m", "", run_cli(*arguments).stdout)


def run_cli_process(*arguments, status=0, **keywords):
    """The command as another process, for tests of locks, limits and the environment."""
    command = [*CLI, *map(str, arguments)]
    return _check_status(subprocess.run(command, capture_output=True, encoding="utf-8", **keywords), status)


def _check_status(done, status):
    assert "Traceback" not in done.stderr
    assert done.returncode == status, done.stderr
    return done
