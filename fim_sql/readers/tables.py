"""Tables and queries of a DuckDB database or of Spark's catalog."""

import csv
from collections.abc import Sequence
from dataclasses import replace

from fim_sql.engines import Session, StatementError
from fim_sql.errors import InputError, format_names, suggest_names
from fim_sql.readers.raw_table import RawTable, normalize_name
from fim_sql.readers.user_sql import quote_identifier


def read_table_or_query(
    session: Session, database_name: str, table: str | None, query: str | None
) -> RawTable:
    """`table` may be qualified, as `schema.table` or `"my db".main.lines`."""
    if query:
        relation = session.query("readers/raw_table.read_query", query=query.rstrip("; \t\r\n"))
        try:
            return RawTable.from_relation("the query", session, relation)
        except StatementError as error:
            raise InputError(f"`query` cannot run: {error}") from error
    known = session.list_tables()
    if not table or (parts := _resolve_table_name(table, known, session.lists_every_table)) is None:
        raise build_missing_table_error(database_name, table, known)
    try:
        relation = session.query("readers/raw_table.read_named_table", name_parts=parts)
        raw_table = RawTable.from_relation(f"the table {table}", session, relation)
    except StatementError as error:
        raise InputError(f"Cannot read the table {table!r}: {str(error).splitlines()[0]}") from error
    return replace(raw_table, sql_reference=".".join(map(quote_identifier, parts)))


def split_table_name(name: str) -> tuple[str, ...]:
    """Split a name at the dots that are outside double quotes."""
    return tuple(next(csv.reader([name], delimiter="."))) if "\n" not in name else (name,)


def build_missing_table_error(database_name: str, table: str | None, known: Sequence[str]) -> InputError:
    table_list = f" It has {format_names(known)}." if known else ""
    if not table:
        return InputError(f"Name what to read from {database_name}, with `table` or `query`.{table_list}")
    hint = suggest_names(split_table_name(table)[-1], known) or table_list
    return InputError(f"There is no table {table!r} in {database_name}.{hint}")


def _resolve_table_name(name: str, known: Sequence[str], is_complete: bool) -> tuple[str, ...] | None:
    """Return the parts of a name, or None if the list of `known` tables shows that it does not exist."""
    normalized = set(map(normalize_name, known))
    parts = (name,) if normalize_name(name) in normalized else split_table_name(name)
    return parts if all(parts) and (not is_complete or normalize_name(parts[-1]) in normalized) else None
