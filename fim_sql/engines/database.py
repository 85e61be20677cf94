"""Open a user's DuckDB database: on their connection, on a new one, or attached to the engine."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import duckdb

from fim_sql.config.resources import ResourceConfig
from fim_sql.engines.base import Column, Engine, Relation, StatementError
from fim_sql.engines.duckdb_engine import DuckEngine, build_connection_settings, hide_progress_bar
from fim_sql.engines.duckdb_session import DuckSession, run_interruptibly, translate_error
from fim_sql.engines.locks import find_descriptors, preserve_locks, read_first_bytes
from fim_sql.engines.temp_directory import (
    TempDirectory,
    create_temp_directory,
    remove_stale_directories,
    translate_write_errors,
)
from fim_sql.errors import FimSqlError, UnavailableError, UsageError, format_argument

# A file created with DuckDB's default storage version would not open in the long-term release.
STORAGE_VERSION = "v1.4.0"
MAGIC_OFFSET, MAGIC = 8, b"DUCK"
ATTACHED_ALIAS = "fim_sql_attached"

# One process cannot open a file twice with different settings, so its threads open it one at a time.
_file_locks: dict[Path, threading.RLock] = {}
# The files that the holder of their `_file_locks` entry has attached read-only.
_attached_paths: set[Path] = set()


class Database(DuckSession):
    """A user's database. It changes no setting, creates no work table, and ends only its own transactions."""

    alias: str | None = None
    """The catalog's name if the database is attached to an engine, whose SQL can then read its tables."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection

    def execute(self, template: str, /, **parameters: Any) -> None:
        sql = self.render(template, **parameters)
        with self._log_statement(template, sql):
            self.run(sql)

    def describe_columns(self, table: Relation) -> list[Column]:
        # Users' SQL comes here first. A syntax error would abort their transaction, so parse it elsewhere.
        with duckdb.connect() as parser:
            statements = run_interruptibly(lambda: parser.extract_statements(self.to_statement(table)))
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise StatementError("it must be one SELECT statement, and a PIVOT needs an IN list")
        return super().describe_columns(table)

    def run_query(self, sql: str) -> Sequence[Sequence[Any]]:
        """Run a query as a relation. Unlike `run`, that does not abort a transaction if it fails to bind."""
        return run_interruptibly(lambda: self.connection.sql(sql).fetchall(), self)

    def describe_catalog(self) -> SimpleNamespace:
        """Return the `name`, default `schema`, `type` and `is_read_only` of the catalog for results."""
        return self.fetch_one("engines/database.describe_catalog", alias=self.alias)

    def create_table(self, name: str, rows: Relation, engine: Engine, constraint: str) -> None:
        """Create the table `name` with the columns and rows of the engine's `rows`, in their order."""
        columns = None
        if isinstance(engine, DuckEngine):  # An Arrow stream loses some types, such as UUID.
            columns = engine.fetch("engines/database.describe_query", query=engine.to_statement(rows))
        with self._log_statement("store", name), self._expose_rows(rows, engine) as (query, run_statement):
            columns = columns or self.fetch("engines/database.describe_query", query=query)
            self.execute("engines/database.create_table", name=name, columns=columns, constraint=constraint)
            run_statement(self.render("engines/database.insert_rows", name=name, query=query))

    @contextmanager
    def open_transaction(self) -> Iterator[None]:
        """Join the caller's transaction if one is open. Otherwise commit the whole block, or none of it."""
        first_id, second_id = (self.fetch_one("engines/database.transaction_id").id for _ in range(2))
        if first_id == second_id:
            try:
                yield
            except BaseException as error:
                _advise_rollback(error, "The results in your open transaction may be partly replaced")
                raise
            return
        try:
            run_interruptibly(self.connection.begin)
            yield
            # The commit is never interrupted, since a failed checkpoint invalidates the whole database.
            run_interruptibly(self.connection.commit)
        except BaseException:
            with suppress(duckdb.Error):
                self.connection.rollback()
            raise

    def fetch_resource_limits(self) -> dict[str, Any]:
        """Return `threads` and `memory_limit`. With no limit, DuckDB reports thousands of petabytes."""
        settings = self.fetch_one("engines/statements.resources")
        memory_limit = None if "PiB" in settings.memory_limit else settings.memory_limit
        return {"threads": settings.threads, "memory_limit": memory_limit}

    def import_relation(self, rows: Relation, engine: DuckEngine) -> duckdb.DuckDBPyRelation:
        """Return the engine's `rows` as a relation of this database, without creating an object in it."""
        stream_source = _ArrowStreamSource(rows, engine)
        return run_interruptibly(lambda: self.connection.from_arrow(stream_source))

    @contextmanager
    def _expose_rows(self, rows: Relation, engine: Engine) -> Iterator[tuple[str, Callable[[str], object]]]:
        """Yield a query of `rows` that this database can run, and a function to run a statement on it."""
        if self.alias and isinstance(engine, DuckEngine):
            yield engine.to_statement(rows), engine.run_in_order
        else:
            with self.register_rows(engine.stream(rows)) as query:
                yield query, lambda sql: self.run(sql, engine)


class _ArrowStreamSource:
    """A copy of some rows in the engine that can be scanned many times, and is dropped with this object.

    Each scan has a cursor of its own. A cursor sees no temporary table, so the copy is an ordinary one."""

    def __init__(self, rows: Relation, engine: DuckEngine) -> None:
        self._connection, self._name = engine.connection, f"answer_{os.urandom(8).hex()}"
        table = {"kind": "table", "name": self._name}
        engine.run_in_order(
            engine.render("engines/statements.create", query=engine.to_statement(rows), **table)
        )
        self._drop_statement = engine.render("engines/statements.drop", **table)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._connection.cursor().table(self._name).__arrow_c_stream__()

    def __del__(self) -> None:
        with suppress(duckdb.Error, AttributeError):  # The engine may be closed, or `__init__` have failed.
            self._connection.cursor().execute(self._drop_statement)


def open_database(
    path: Path | None,
    connection: object,
    resources: ResourceConfig,
    *,
    writable: bool,
    engine: Engine | None = None,
) -> AbstractContextManager[Database]:
    """Open the file `path`, or else borrow `connection`.

    A file is attached to `engine` if possible, so that no rows are copied and one memory limit applies."""
    return open_file(path, resources, writable, engine) if path else borrow_connection(connection)


@contextmanager
def borrow_connection(connection: Any) -> Iterator[Database]:
    """Use the caller's connection. An error that aborts its transaction says so."""
    # dbt, for one, passes a wrapper that forwards calls to the connection.
    if not all(hasattr(connection, method) for method in ("sql", "register", "interrupt")):
        hint = " Give an ADBC connection as the source." if hasattr(connection, "adbc_get_info") else ""
        raise UsageError(f"`connection` takes a DuckDB connection, not a {type(connection).__name__}.{hint}")
    database = Database(connection)
    try:
        database.fetch_resource_limits()
    except StatementError as error:
        raise UnavailableError(f"The `connection` cannot be used: {error}") from error
    try:
        yield database
    except BaseException as error:
        try:
            database.fetch_resource_limits()
        except StatementError as probe_error:
            if "aborted" in str(probe_error):
                _advise_rollback(error, "This aborted your open transaction")
        raise


@contextmanager
def open_empty_database(resources: ResourceConfig) -> Iterator[Database]:
    """Open a database for a query that reads only files. It has DuckDB's own planner and no work tables."""
    with _connect(resources, lambda settings: duckdb.connect(config=settings)) as database:
        yield database


def resolve_database_path(path: Path) -> Path:
    if "\\" in (resolved := path.resolve()).as_posix():
        raise UsageError(f"Invalid {format_argument('db', resolved)}: DuckDB reads a backslash as a slash.")
    return resolved


def is_database(path: Path) -> bool:
    return read_first_bytes(path, MAGIC_OFFSET + len(MAGIC))[MAGIC_OFFSET:] == MAGIC


@contextmanager
def open_file(
    path: Path, resources: ResourceConfig, writable: bool, engine: Engine | None = None
) -> Iterator[Database]:
    """Open the database `path`, attached to `engine` if possible, and else on a connection of its own.

    If `writable`, a missing file is created, and appears only if the block succeeds."""
    path = resolve_database_path(path)
    with _file_locks.setdefault(path, threading.RLock()), ExitStack() as stack:
        is_new = writable and not path.exists()
        if is_new:
            path = stack.enter_context(_create_atomically(path))
        else:
            _require_database_file(path)
            if writable:
                remove_stale_directories(path.parent)
        if find_descriptors(path) and (writable or path not in _attached_paths):
            opening = _connect(resources, lambda settings: _share_connection(path, settings))
        elif isinstance(engine, DuckEngine):
            opening = _attach_file(path, engine, writable, is_new)
        else:
            version = {"storage_compatibility_version": STORAGE_VERSION} if is_new else {}
            opening = _connect(resources, lambda settings: _connect_file(path, settings | version, writable))
        if path in _attached_paths:
            stack.enter_context(preserve_locks(path))
        database = stack.enter_context(opening)
        yield database
        if is_new:
            database.execute("engines/database.checkpoint", alias=database.alias)


def _require_database_file(path: Path) -> None:
    try:
        if not path.is_file():
            raise UnavailableError(f"Database file not found: '{path}'.")
        if not is_database(path):  # DuckDB would open a CSV file as a view in memory.
            raise UnavailableError(f"'{path}' is not a DuckDB database, and was left unchanged.")
    except OSError as error:
        raise UnavailableError(f"Cannot open '{path}': {error.strerror}.") from error


@contextmanager
def _create_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a new database, and rename it to `path` if the block succeeds."""
    with translate_write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        temp_directory = TempDirectory(path.parent)
    with temp_directory:
        temp_path = temp_directory.allocate_path(".duckdb")
        yield temp_path
        if path.exists():
            raise UnavailableError(f"Another process created '{path}' meanwhile. Run again to store in it.")
        with translate_write_errors(path):
            Path(f"{path}.wal").unlink(
                missing_ok=True
            )  # The log of a deleted file would be replayed on ours.
            temp_path.rename(path)


@contextmanager
def _attach_file(path: Path, engine: DuckEngine, writable: bool, is_new: bool) -> Iterator[Database]:
    database = Database(engine.connection)
    database.alias = ATTACHED_ALIAS
    options = {"writable": writable, "storage_version": STORAGE_VERSION if is_new else None}
    sql = database.render("engines/database.attach", path=path, alias=ATTACHED_ALIAS, **options)

    def attach() -> None:
        with _translate_open_errors(path):
            engine.connection.execute(sql)

    is_outermost_reader = not writable and path not in _attached_paths
    try:
        with database._log_statement("attach", sql):
            run_interruptibly(attach)
        if is_outermost_reader:
            _attached_paths.add(path)
        yield database
    finally:
        if is_outermost_reader:
            _attached_paths.discard(path)
        # Detaching also checkpoints. If that fails, the committed rows are in the write-ahead log.
        with suppress(FimSqlError):
            database.execute("engines/database.detach", alias=ATTACHED_ALIAS)


@contextmanager
def _connect(
    resources: ResourceConfig, connect: Callable[[dict[str, Any]], duckdb.DuckDBPyConnection]
) -> Iterator[Database]:
    """Call `connect` with the settings of a database that runs beside the engine, and close it afterwards."""
    if resources.memory_limit:  # `Engine.copy_table` keeps to the other half meanwhile.
        resources = replace(resources, memory_limit=resources.memory_limit // 2)
    with create_temp_directory(resources.temp_dir) as temp_directory:
        settings = build_connection_settings(resources, temp_directory)
        database = Database(run_interruptibly(lambda: connect(settings)))
        database.shares_memory_limit = True
        try:
            hide_progress_bar(database)
            yield database
        finally:
            run_interruptibly(database.connection.close)


def _connect_file(path: Path, settings: dict[str, Any], writable: bool) -> duckdb.DuckDBPyConnection:
    with _translate_open_errors(path):
        return duckdb.connect(path, read_only=not writable, config=settings)


def _share_connection(path: Path, settings: dict[str, Any]) -> duckdb.DuckDBPyConnection:
    """Connect to a file that this process has open, if it is the main database of a default connection."""
    with _translate_open_errors(path), suppress(duckdb.ResourceInUseException):
        try:
            with preserve_locks(path):  # DuckDB opens and closes the file before it finds it attached.
                duckdb.connect(path, read_only=True, config=settings).close()
        except duckdb.ConnectionException:  # It is a main database, with settings other than ours.
            for read_only in (False, True):
                with suppress(duckdb.ConnectionException):
                    return duckdb.connect(path, read_only=read_only)
    raise UnavailableError(
        f"This process has '{path}' open already. Pass that connection as `connection`, or close it."
    )


@contextmanager
def _translate_open_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        cause = str(error).split(" See also")[0]
        if "set lock" in cause or "already open in" in cause:  # The second is Windows' wording.
            raise UnavailableError(
                f"'{path}' is locked. {cause} Close that process's connection, or wait for it."
            ) from error
        if not isinstance(resource_error := translate_error(error), StatementError):
            raise resource_error from error
        raise UnavailableError(f"Cannot open '{path}': {cause}") from error


def _advise_rollback(error: BaseException, reason: str) -> None:
    advice = f"{reason}: roll it back."
    if not isinstance(error, FimSqlError):
        error.add_note(advice)
    elif "roll it back" not in str(error):
        error.args = (f"{error}\n{advice}",)
