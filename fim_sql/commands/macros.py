"""The command that prints the SQL-only miner."""

import sys
from typing import Annotated

import typer

lazy from fim_sql.mining.standalone import render_macros

Temporary = Annotated[
    bool, typer.Option("--temporary", metavar="", help="Define the macros for one session only.")
]


def run_macros(temporary: Temporary = False) -> None:
    """Print SQL that defines fim_mine_itemsets and fim_mine_rules, which mine in any DuckDB client.

    Example: fim-sql macros | duckdb shop.duckdb
    """
    sys.stdout.write(render_macros(temporary=temporary))
