"""Users' SQL, as DuckDB's own parser sees it. Nothing is bound or run."""

import functools
import json
from typing import Any

import duckdb

from fim_sql.engines.duckdb_session import run_interruptibly
from fim_sql.engines.templates import create_renderer


def parse_syntax_tree(statement: str) -> Any:
    """Return the syntax tree as dicts and lists, or None unless `statement` is a valid SELECT."""
    sql = create_renderer("duckdb")("engines/duckdb.serialize_statement", {"statement": statement})
    with duckdb.connect() as parser:
        [[serialized]] = run_interruptibly(lambda: parser.execute(sql).fetchall())
    try:
        return json.loads(serialized).get("statements")
    except RecursionError:
        return None


@functools.cache
def list_parameter_types(function_name: str) -> list[list[str | None]]:
    """Return the parameter types of each overload of a built-in function. A macro's types are None."""
    sql = create_renderer("duckdb")("engines/duckdb.list_overloads", {"function_name": function_name})
    with duckdb.connect() as catalog:
        return [types for [types] in run_interruptibly(lambda: catalog.execute(sql).fetchall())]
