"""Read PostgreSQL, so that each value compares in DuckDB as it does on the server."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal

lazy import pyarrow

from fim_sql.config.locations import Url
from fim_sql.engines import Relation
from fim_sql.engines.duckdb_session import run_interruptibly
from fim_sql.errors import FimSqlError, UnavailableError
from fim_sql.readers.adbc import AdbcSource, describe_driver_error, import_driver
from fim_sql.readers.parquet import MAX_DECIMAL_DIGITS

CONNECT_TIMEOUT_SECONDS = 10
# The driver returns other types as raw bytes, `money` as cents and `char(n)` with its padding.
NATIVE_TYPES = "_?(int[248]|float[48]|text|varchar)|bool|time"

type WireFormat = Literal["native", "datetime", "numeric", "list", "text"]


@contextmanager
def connect_postgres(url: Url) -> Iterator[Any]:
    driver = import_driver("PostgreSQL", "postgres", "adbc_driver_postgresql")
    uri, parameters = url.reveal(), ["client_encoding=UTF8"]
    if "connect_timeout=" not in uri and "PGCONNECT_TIMEOUT" not in os.environ:
        parameters.append(f"connect_timeout={CONNECT_TIMEOUT_SECONDS}")  # By default libpq has no timeout.
    uri += "&" * (not uri.endswith("?")) + "&".join(parameters)
    try:
        connection = run_interruptibly(lambda: driver.connect(uri))
    except driver.Error as error:
        raise UnavailableError(f"Cannot connect to {url}: {describe_driver_error(error)}.") from None
    try:
        yield connection
    finally:
        with suppress(driver.Error):  # The server may have closed the connection.
            connection.close()


class PostgresSource(AdbcSource):
    template = "readers/postgres"

    def describe_query(self, cursor: Any, sql: str) -> Any:
        schema = cursor.adbc_execute_schema(sql)  # Unlike a query, this needs no grant on unused columns.
        self._wire_formats = list(map(_choose_wire_format, schema))
        self.untyped_columns = {index for index, name in enumerate(self._wire_formats) if name == "numeric"}
        text = pyarrow.string()
        types = {"numeric": text, "text": text, "list": pyarrow.list_(text)}
        fields = zip(schema, self._wire_formats, strict=True)
        return pyarrow.schema(
            (field.name, types.get(wire_format, field.type)) for field, wire_format in fields
        )

    def render_select(self, indexes: Sequence[int], limit: int | None) -> str:
        return self.engine.render(
            "readers/postgres.select_columns",
            rows=self.rows,
            wire_formats=self._wire_formats,
            indexes=indexes,
            limit=limit,
        )

    def fetch_columns(self, indexes: Sequence[int]) -> Relation:
        table = super().fetch_columns(indexes)
        numeric_types = {
            index: numeric_type
            for index in indexes
            if self._wire_formats[index] == "numeric"
            and (numeric_type := self._choose_numeric_type(table, index))
        }
        return self.engine.query(
            "readers/postgres.restore_types",
            table=table,
            wire_formats=self._wire_formats,
            indexes=indexes,
            numeric_types=numeric_types,
        )

    def translate_error(self, error: Exception) -> FimSqlError:
        translated = super().translate_error(error)
        if not self.owns_connection and self._is_transaction_aborted():
            return type(translated)(f"{translated} This aborted your open transaction: roll it back.")
        return translated

    def _choose_numeric_type(self, table: Relation, index: int) -> str | None:
        """Return the DuckDB type for a `numeric` column, or None if it is too wide and must stay text."""
        digits = self.engine.fetch_one("readers/postgres.describe_numeric", table=table, index=index)
        if digits.has_special_values:  # No DECIMAL holds NaN or Infinity.
            return "double"
        precision = digits.integer_digits + digits.scale
        if precision > MAX_DECIMAL_DIGITS:
            return None
        # Up to 18 digits, DuckDB computes in 64 bits and fails on overflow, where PostgreSQL widens.
        return f"decimal({max(precision, 19)}, {digits.scale})"

    def _is_transaction_aborted(self) -> bool:
        try:
            self.list_tables()
        except Exception as error:
            return bool(re.search("aborted|rollback", str(error)))
        return False


def _choose_wire_format(field: Any) -> WireFormat:
    type_name = (field.metadata or {}).get(b"POSTGRESQL:type", b"").decode()
    if re.fullmatch(NATIVE_TYPES, type_name):
        return "native"
    if type_name in ("date", "timestamp", "timestamptz"):
        return "datetime"
    return "numeric" if type_name in ("numeric", "money") else "list" if type_name.startswith("_") else "text"
