"""What a report may say about the user's SQL. It is sent to other people, so it holds no literal."""

import re
from collections.abc import Iterator
from typing import Any

from fim_sql.engines.syntax import parse_syntax_tree
from fim_sql.readers.raw_table import normalize_name
from fim_sql.storage.run import Run

# The start of a string, a number or a comment.
LITERAL_START = re.compile(r"""['"$]|(?<!\w)\d|--|/\*""")


def describe_expression(run: Run, expression: str) -> str:
    """Return a column name or an SQL expression as it is if it has no literal, and else only its columns."""
    if not LITERAL_START.search(expression):
        return expression
    columns = list_expression_columns(run, expression)
    if columns and expression == f'"{columns[0]}"':
        return columns[0]
    return f"an expression of {', '.join(columns)}" if columns else "an expression"


def describe_row_filter(run: Run) -> str | None:
    """Name the columns that the run's `where` and the WHERE clauses of its `query` test, if it has either."""
    where, query = run.options.get("where"), run.options.get("query")
    columns = list_expression_columns(run, where) if where else []
    if query:
        clauses = [node.get("where_clause") for node in walk_syntax_tree(parse_syntax_tree(query))]
        # The query ran in the source's database, and SQLite may read "text" as a string.
        columns += [name for name in list_column_names(clauses) if not is_double_quoted(name, query)]
    return ", ".join(dict.fromkeys(columns)) or ("a condition" if where else None)


def list_expression_columns(run: Run, expression: str) -> list[str]:
    columns = list_column_names(parse_syntax_tree(f"select ({expression}\n)"))
    # Spark reads "text" as a string.
    engines = (run.engine.dialect, run.options.get("engine"), run.options.get("connection"))
    is_spark = "spark" in str(engines).lower()
    return [name for name in columns if not is_spark or not is_double_quoted(name, expression)]


def list_column_names(tree: Any) -> list[str]:
    references = (node for node in walk_syntax_tree(tree) if node.get("class") == "COLUMN_REF")
    return list(dict.fromkeys(node["column_names"][-1] for node in references))


def walk_syntax_tree(tree: Any) -> Iterator[dict[str, Any]]:
    """Yield every node, in the order of the SQL text."""
    stack = [tree]
    while stack:
        node = stack.pop()
        if isinstance(node, dict):
            yield node
            stack += reversed(node.values())
        elif isinstance(node, list):
            stack += reversed(node)


def is_double_quoted(name: str, sql: str) -> bool:
    return '"{}"'.format(name.replace('"', '""')) in sql


def mentions_customer_column(run: Run, text: str) -> bool:
    """Options may spell a column loosely: `Customer ID` as `customer_id`, and `column3` as `3`."""
    letters = re.sub(r'[\s_"`-]|^column(?=\d+$)', "", normalize_name(run.options.get("customer", "")))
    pattern = r'[\s_"`-]*'.join(map(re.escape, letters))
    return bool(letters and re.search(rf"(?<!\w)(column)?{pattern}(?!\w)", normalize_name(text)))
