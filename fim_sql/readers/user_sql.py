"""Inspect users' SQL for the columns and files that it refers to, and for volatile functions."""

import functools
import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from fim_sql.engines.syntax import parse_syntax_tree

VOLATILE_FUNCTIONS = frozenset(
    ["rand", "randn", "random", "uniform", "shuffle", "uuid", "uuidv4", "uuidv7", "gen_random_uuid", "now"]
)


def wrap_expression(expression: str) -> str:
    """Return a statement that selects `expression`, which may end in a comment."""
    return f"select (\n{expression}\n)"


def find_referenced_columns(expression: str, column_names: Sequence[str]) -> set[int]:
    """Return the indexes of the columns that an expression names."""
    nodes = _walk_nodes(_parse_statement(wrap_expression(expression)))
    names = {name.lower() for node in nodes for name in node.get("column_names", ())}
    return {index for index, name in enumerate(column_names) if name.lower() in names}


def find_referenced_files(statement: str) -> list[Path]:
    """Any name or string may be a file: `from 'a.csv'`, `from a.csv` or `read_csv('*.csv')`."""
    candidates = (name for name in _iterate_names(statement) if "." in name and "\0" not in name)
    names = map(os.path.expanduser, candidates)
    paths = (path for name in names for path in (name, *glob.glob(name, recursive=True)))  # noqa: PTH207
    return [Path(path) for path in paths if os.path.lexists(path)]


def is_volatile(statement: str) -> bool:
    """Whether two runs may give different rows. SQL that DuckDB cannot parse, such as Spark's, may."""
    tree = _parse_statement(statement)
    return tree is None or any(
        node.get("function_name") in VOLATILE_FUNCTIONS or "sample" in node for node in _walk_nodes(tree)
    )


def quote_identifier(name: str) -> str:
    """Format a name for the SQL in a message, in quotes unless it is certainly not a keyword."""
    is_plain = re.fullmatch(r"(?ai)[a-z]+(_[a-z\d]+)+|id|title|sku|items?|products?|quantity|qty", name)
    return name if is_plain else '"' + name.replace('"', '""') + '"'


def quote_literal(text: str) -> str:
    """Format a string, such as a file name, for the SQL in a message."""
    return "'" + text.replace("'", "''") + "'"


_parse_statement = functools.lru_cache(maxsize=32)(parse_syntax_tree)


def _iterate_names(statement: str) -> Iterator[str]:
    for node in _walk_nodes(_parse_statement(statement)):
        if "table_name" in node:
            yield ".".join(filter(None, map(node.get, ("catalog_name", "schema_name", "table_name"))))
        elif node.get("class") == "CONSTANT":
            texts = (child.get("text") for child in _walk_nodes(node))
            yield from (text for text in texts if isinstance(text, str))
        elif "column_names" in node:
            yield ".".join(node["column_names"])


def _walk_nodes(tree: Any) -> Iterator[dict[str, Any]]:
    stack = [tree]
    while stack:
        if isinstance(node := stack.pop(), dict):
            yield node
            stack += node.values()
        elif isinstance(node, list):
            stack += node
