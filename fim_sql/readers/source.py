"""Choose the reader for a source, and keep it open while the source is scanned."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fim_sql.config.locations import Location, Url, is_url, parse_location, redact_location
from fim_sql.engines import Engine, Session, StatementError
from fim_sql.engines.database import is_database, open_database, open_empty_database, open_file
from fim_sql.engines.file_systems import open_file_system
from fim_sql.errors import UsageError
from fim_sql.readers.discovery import (
    InputFile,
    build_not_found_error,
    is_delta_table,
    list_local_files,
    reject_delta_files,
)
from fim_sql.readers.files import open_files
from fim_sql.readers.raw_table import ColumnHints, Dialect, RawTable, SelfDescribingPart, SourcePart
from fim_sql.readers.tables import read_table_or_query
from fim_sql.readers.user_sql import find_referenced_files
lazy from fim_sql.readers.adbc import AdbcSource
lazy from fim_sql.readers.delta import DeltaSource
lazy from fim_sql.readers.frames import read_python_object
lazy from fim_sql.readers.postgres import PostgresSource, connect_postgres
lazy from fim_sql.readers.remote_files import list_remote_objects, stage_remote_objects
lazy from fim_sql.readers.spark_files import read_spark_files
lazy from fim_sql.readers.sqlite import SqliteSource, connect_sqlite, is_sqlite_file


@dataclass(frozen=True)
class Source:
    parts: Sequence[SourcePart]

    def scan[T](self, function: Callable[[Sequence[SourcePart]], T]) -> T:
        """Return `function(parts)`, which must have no side effects and must let `StatementError` propagate.

        Text files start with DuckDB's fastest parser, because validating them first would cost a whole
        scan. If a statement fails, each part checks its own files. It raises an `InputError` that names
        the malformed line, or switches to a parser that accepts the file; then `function` runs again.
        """
        try:
            return function(self.parts)
        except StatementError:
            if not sum(part.recover_from_failed_scan() for part in self.parts):
                raise
        return function(self.parts)


@contextmanager
def open_source(
    engine: Engine,
    source: Any,
    *,
    table: str | None = None,
    query: str | None = None,
    db: Path | None = None,
    connection: Any = None,
    dialect: Dialect = Dialect(),  # noqa: B008
    stored_dialect: Dialect | None = None,
    hints: ColumnHints = ColumnHints(),  # noqa: B008
) -> Iterator[Source]:
    """Open files, URLs, a database or a Python object. With no `source`, read from `db` or `connection`.

    `stored_dialect` is an earlier run's. It supplies the unset fields of `dialect` where they apply.
    """
    locations = _parse_locations(source)
    if (dialect.delimiter or dialect.sheets) and all(location.suffix == ".parquet" for location in locations):
        parameter = "delimiter" if dialect.delimiter else "sheet"
        raise UsageError(f"`{parameter}` does not apply to Parquet files, tables, frames or lists.")
    single_source = locations[0] if len(locations) == 1 else source
    with ExitStack() as stack:
        if source is None:
            session = _open_default_session(stack, engine, query, db, connection)
            raw_tables = [read_table_or_query(session, "the database", table, query)]
        elif raw_table := _open_database_source(stack, engine, single_source, table, query):
            raw_tables = [raw_table]
        elif not locations:
            raw_tables = [read_python_object(engine, source, hints.layout)]
        elif engine.file_reader:
            raw_tables = read_spark_files(engine, locations, dialect, hints)
        else:
            files, delta_tables = _stage_files(stack, engine, locations)
            parts = open_files(engine, files, dialect, stored_dialect or Dialect(), hints)
            yield Source(
                [*parts, *(SelfDescribingPart(DeltaSource(engine, t).open_table()) for t in delta_tables)]
            )
            return
        yield Source(list(map(SelfDescribingPart, raw_tables)))


def list_source_names(source: Any) -> list[str]:
    """Return a source's paths, patterns and URLs, without secrets. A frame or a list of baskets has none."""
    return list(map(redact_location, _parse_locations(source)))


def list_locations(source: Any) -> list[Location]:
    """Return the local files, Delta tables and URLs that a source names."""
    locations = _parse_locations(source)
    others = [one for one in locations if isinstance(one, Url) or is_delta_table(one)]
    files = list_local_files(str(one) for one in locations if one not in others)
    return [*(Path(file.path) for file in files), *dict.fromkeys(others)]


def _parse_locations(source: Any) -> list[Location]:
    names = source if isinstance(source, list | tuple) else [source]
    if not all(isinstance(name, str | os.PathLike | Url) for name in names):
        return []
    return [
        parse_location(name) if isinstance(name, Url) or is_url(name) else Path(os.path.expanduser(name))  # noqa: PTH111
        for name in names
    ]


def _stage_files(
    stack: ExitStack, engine: Engine, locations: Sequence[Location]
) -> tuple[list[InputFile], list[Location]]:
    """Return the files that `engine` can now read, and the Delta tables."""
    local_names, remote_objects, delta_tables = [], [], []
    for location in dict.fromkeys(locations):
        if isinstance(location, Url):
            file_system, path = open_file_system(location)
            if (objects := list_remote_objects(location, file_system, path)) is not None:
                remote_objects += objects
                continue
        elif not is_delta_table(location):
            local_names.append(str(location))
            continue
        delta_tables.append(location)
    files = list_local_files(local_names)
    reject_delta_files(files)
    if remote_objects:
        files += stack.enter_context(stage_remote_objects(engine, remote_objects))
    return files, delta_tables


def _open_database_source(
    stack: ExitStack, engine: Engine, source: Any, table: str | None, query: str | None
) -> RawTable | None:
    """Read a PostgreSQL URL, a SQLite or DuckDB file or an ADBC connection; return None for any other."""
    vendor = _detect_vendor(source)
    if vendor is None:
        if not (table or query):
            return None
        if isinstance(source, Path) and not os.path.lexists(source):
            raise build_not_found_error(source)
        raise UsageError(
            "Give one source: `table` and `query` go with `db`, a DuckDB or SQLite file, a postgresql:// "
            "URL or an ADBC connection. Name other files in the query, as in FROM 'a.csv'."
        )
    if engine.file_reader:
        raise UsageError(
            "Spark reads only the tables of its own catalog. For this one, use `engine='duckdb'`."
        )
    if isinstance(source, Url):
        return PostgresSource(
            engine, stack.enter_context(connect_postgres(source)), str(source), table, query
        ).open_table()
    if not isinstance(source, Path):
        source_type = {"PostgreSQL": PostgresSource, "SQLite": SqliteSource}.get(vendor, AdbcSource)
        return source_type(engine, source, None, table, query).open_table()
    if vendor == "SQLite":
        connection = stack.enter_context(connect_sqlite(engine, source))
        return SqliteSource(engine, connection, str(source), table, query).open_table()
    session = stack.enter_context(open_file(source, engine.resources, writable=False))
    return read_table_or_query(session, str(source), table, query)


def _detect_vendor(source: Any) -> str | None:
    if isinstance(source, Url):
        return "PostgreSQL" if source.is_postgres else None
    if not isinstance(source, Path):
        if not hasattr(type(source), "adbc_get_info"):
            return None
        with suppress(Exception):  # The first statement reports why the connection is unusable.
            return str(source.adbc_get_info().get("vendor_name"))
        return "unknown"
    if not (source.is_file() and os.access(source, os.R_OK)):
        return None
    if is_sqlite_file(source):
        return "SQLite"
    return "DuckDB" if is_database(source) else None


def _open_default_session(
    stack: ExitStack, engine: Engine, query: str | None, db: Path | None, connection: Any
) -> Session:
    """Open the database that `table` or `query` refers to when there is no other source."""
    if engine.catalog is not None:
        return engine
    # A query on files needs no database, and `db` may be a new one for the results.
    if query and (not db.exists() and find_referenced_files(query) if db else connection is None):
        return stack.enter_context(open_empty_database(engine.resources))
    if db or connection is not None:
        return stack.enter_context(open_database(db, connection, engine.resources, writable=False))
    raise UsageError("`table` reads from a database: give its file as the source, or `db` or `connection`.")
