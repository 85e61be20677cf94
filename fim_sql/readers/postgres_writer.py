"""Write a question's rows to a PostgreSQL table, in one transaction.

Only a table that fim-sql created is replaced. Its marker is a check constraint whose name is derived from the
table's, so a user's comment does not remove it, and a copy or a renamed table does not count as marked.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

lazy import pyarrow

from fim_sql.config.locations import Url
from fim_sql.engines import Relation, Session
from fim_sql.engines.duckdb_session import run_interruptibly
from fim_sql.errors import FimSqlError, UnavailableError, UsageError
from fim_sql.readers.adbc import describe_driver_error
from fim_sql.readers.postgres import connect_postgres
from fim_sql.readers.tables import split_table_name

MAX_IDENTIFIER_BYTES = 63


def validate_postgres_target(engine: Session, url: Url, table_name: str) -> None:
    """Raise the error that writing would, if the server is unreachable or the table cannot be replaced."""
    with _open_target(engine, url, table_name) as target:
        run_interruptibly(target.validate, target)


def write_postgres_table(engine: Session, rows: Relation, url: Url, table_name: str) -> int:
    """Create or replace `table_name`, which may be `schema.table`, and return its row count."""
    with _open_target(engine, url, table_name) as target:
        run_interruptibly(target.lock, target)
        with pyarrow.RecordBatchReader.from_stream(_ArrowStream(engine.stream(rows))) as batches:
            row_count = run_interruptibly(lambda: target.replace_rows(batches), target, engine)
        run_interruptibly(target.connection.commit)
        return row_count


class _ArrowStream:
    def __init__(self, capsule: Any) -> None:
        self._capsule = capsule

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._capsule


class _Target:
    def __init__(self, engine: Session, connection: Any, url: Url, schema: str, name: str) -> None:
        self._engine, self.connection, self._cursor = engine, connection, connection.cursor()
        self._url, self._schema, self._name = url, schema, name
        self._marker = f"fim_sql_{hashlib.sha256(name.encode()).hexdigest()[:16]}"

    def interrupt(self) -> None:
        with suppress(Exception):
            self._cursor.adbc_cancel()

    def close(self) -> None:
        with suppress(Exception):  # The server may have closed the connection.
            self._cursor.close()

    def validate(self) -> None:
        for is_marked, schema in self._execute("describe_target", self._quote(self._name), self._marker):
            self._schema = schema
            if not is_marked:
                raise UnavailableError(
                    f"{self._quote(self._name)} exists in {self._url} and was not created by fim-sql, "
                    "so it is not replaced. Name another table with `into`."
                )
        [[may_create]] = self._execute("check_schema", self._schema)
        if not may_create:
            cause = "does not exist" if may_create is None else "does not allow this role to create tables"
            schema = f"The schema {self._schema!r}" if self._schema else "The default schema"
            raise UnavailableError(f"{schema} of {self._url} {cause}. Give `into` as schema.table.")

    def lock(self) -> None:
        self._execute("lock_table_name", marker=self._marker)
        self.validate()

    def replace_rows(self, batches: Any) -> int:
        staging_name = f"fim_sql_staging_{os.urandom(8).hex()}"
        row_count = self._cursor.adbc_ingest(staging_name, batches, db_schema_name=self._schema or None)
        table, staging = self._quote(self._name), self._quote(staging_name)
        if self._execute("list_columns", table) == self._execute("list_columns", staging):
            # Keeping the table keeps its grants, indexes, comments and dependent views.
            self._execute("delete_rows", table=table)
            self._execute("copy_rows", table=table, staging=staging)
            self._execute("drop_table", table=staging)
        else:
            self._execute("drop_table", table=table)
            self._execute("rename_table", staging=staging, name=self._name)
            self._execute("add_marker", table=table, marker=self._marker)
        return int(row_count)

    def _quote(self, name: str) -> str:
        return self._engine.render(
            "readers/adbc.table_name", name_parts=[*filter(None, [self._schema]), name]
        )

    def _execute(self, macro: str, /, *bind_values: str, **parameters: str) -> list[Any]:
        self._cursor.execute(
            self._engine.render(f"readers/postgres_writer.{macro}", **parameters), bind_values or None
        )
        return list(self._cursor.fetchall()) if self._cursor.description else []


@contextmanager
def _open_target(engine: Session, url: Url, table_name: str) -> Iterator[_Target]:
    parts = split_table_name(table_name)
    if not (1 <= len(parts) <= 2 and all(0 < len(part.encode()) <= MAX_IDENTIFIER_BYTES for part in parts)):
        raise UsageError(
            f"Invalid `into={table_name!r}`: expected table or schema.table, "
            f"each of at most {MAX_IDENTIFIER_BYTES} bytes."
        )
    with connect_postgres(url) as connection:
        target = _Target(engine, connection, url, parts[0] if len(parts) == 2 else "", parts[-1])
        try:
            yield target
        except FimSqlError, MemoryError:
            raise
        except Exception as error:
            raise UnavailableError(
                f"Cannot write the table {table_name!r} of {url}: {describe_driver_error(error)}."
            ) from None
        finally:
            target.close()
