"""A table or query of any database behind an ADBC connection. PostgreSQL and SQLite refine this."""

import importlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

from fim_sql.engines import Engine
from fim_sql.errors import FimSqlError, InputError, UnavailableError, build_missing_extra_error
from fim_sql.readers.arrow_stream import ArrowSource
from fim_sql.readers.raw_table import normalize_name
from fim_sql.readers.tables import build_missing_table_error, split_table_name

# The SQLSTATE classes of a server that cannot serve now, as opposed to those of a wrong statement.
UNAVAILABLE_STATES = ("08", "28", "40", "42501", "53", "55", "57", "58")
UNAVAILABLE_WORDS = (
    r"(?i)\b(fatal:|connection|server|closed|canceling|locked|disk|unable to open|timed? ?out)"
)


class AdbcSource(ArrowSource):
    """`database_name` is None for the caller's connection, whose session and transaction are left alone."""

    template: ClassVar[str | None] = None  # The vendor's `prepare_session` and `list_tables`.

    def __init__(
        self, engine: Engine, connection: Any, database_name: str | None, table: str | None, query: str | None
    ) -> None:
        self.engine, self.connection, self.owns_connection = engine, connection, database_name is not None
        self._table, self._query, self._cursor = table, query, None
        self.name = self._database_name = database_name or "the connection"

    def fetch_schema(self) -> Any:
        if self.owns_connection:
            with self.open_cursor() as cursor:
                cursor.execute(self.engine.render(f"{self.template}.prepare_session"))
        self.rows = self._resolve_rows()
        with self.open_cursor() as cursor:
            self.schema = self.describe_query(
                cursor, self.engine.render("readers/adbc.select_no_rows", rows=self.rows)
            )
        return self.schema

    def describe_query(self, cursor: Any, sql: str) -> Any:
        """Return the Arrow schema in which `render_select` delivers the columns of a query."""
        cursor.execute(sql)
        return cursor.fetch_record_batch().schema

    def render_select(self, indexes: Sequence[int], limit: int | None) -> str:
        macro = f"{self.template or 'readers/adbc'}.select_columns"
        return self.engine.render(
            macro, rows=self.rows, names=self.schema.names, indexes=indexes, limit=limit
        )

    def iterate_batches(self, indexes: Sequence[int], limit: int | None) -> Iterator[Any]:
        with self.open_cursor() as cursor:
            cursor.execute(self.render_select(indexes, limit))
            stream = cursor.fetch_record_batch()
            yield from list(stream) if limit else stream  # Reading a sample to its end frees the connection.

    def interrupt(self) -> None:
        with suppress(Exception):  # Not every driver can cancel, and the cursor may be closed by now.
            self._cursor.adbc_cancel()  # type: ignore[attr-defined]

    def translate_error(self, error: Exception) -> FimSqlError:
        error_type = UnavailableError if is_unavailable(error) else InputError
        return error_type(f"Cannot read {self.name}: {describe_driver_error(error)}.")

    def list_tables(self) -> list[tuple[str, ...]]:
        """Return each table's qualified name, and also its unqualified name if that resolves to it."""
        if self.template is None:
            return []
        with self.open_cursor() as cursor:
            cursor.execute(self.engine.render(f"{self.template}.list_tables"))
            tables = cursor.fetchall()
        return [
            *((name,) for _, name, is_visible in tables if is_visible),
            *((schema, name) for schema, name, _ in tables),
        ]

    @contextmanager
    def open_cursor(self) -> Iterator[Any]:
        with self.connection.cursor() as self._cursor:
            yield self._cursor

    def _resolve_rows(self) -> str:
        """Return what follows `from`. A table's name may be qualified, and may differ in case."""
        table = self._table or ""
        if self._query:
            self.name = f"the query on {self._database_name}"
            return self.engine.render("readers/adbc.subquery", query=self._query.rstrip("; \t\r\n"))
        known = self.list_tables()
        parts = (table,) if (table,) in known else split_table_name(table)
        if not table or (known and len(parts) < 3 and parts not in known):
            matches = [
                name for name in known if [*map(normalize_name, name)] == [*map(normalize_name, parts)]
            ]
            if len(matches) != 1:
                shortest = [".".join(name) for name in known if len(name) == 1 or (name[-1],) not in known]
                raise build_missing_table_error(self._database_name, table, shortest)
            [parts] = matches
        self.name = f"the table {table} of {self._database_name}"
        return self.engine.render("readers/adbc.table_name", name_parts=parts)


def import_driver(vendor: str, extra: str, module: str) -> Any:
    try:
        importlib.import_module("pyarrow")
        return importlib.import_module(f"{module}.dbapi")
    except ImportError as error:
        raise build_missing_extra_error(vendor, extra, module.replace("_", "-"), "pyarrow") from error


def describe_driver_error(error: Exception) -> str:
    """Return a driver's message without its prefixes, and without the statement that it goes on to quote."""
    prefixes = r"^([A-Z_]+: +|\[\w+\] |(Failed to|Execution error)[^:]*: +)+"
    return re.sub(prefixes, "", str(error).strip()).partition("\n")[0].rstrip(". ") or type(error).__name__


def is_unavailable(error: Exception) -> bool:
    if state := getattr(error, "sqlstate", None):
        return bool(state.startswith(UNAVAILABLE_STATES))
    # An error in the middle of a stream has no SQLSTATE, only its message.
    return bool(re.search(UNAVAILABLE_WORDS, re.sub('".*"', "", str(error).partition("\n")[0])))
