"""A DuckDB session whose statements a signal interrupts at once, and whose errors are translated."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from typing import Any, ClassVar

import duckdb

from fim_sql.engines.base import Column, ColumnKind, Interruptible, Relation, Session, StatementError
from fim_sql.errors import FimSqlError, UnavailableError, build_out_of_memory_error

OUT_OF_MEMORY_PATTERN = (
    "Out of Memory Error|bad_alloc|failed to (pin|allocate) (block|data)|could not allocate block"
)


class _Worker(threading.Thread):
    """A reusable thread. Starting one for each statement would take a fifth of a small run."""

    idle_workers: ClassVar[list[_Worker]] = []

    def __init__(self) -> None:
        super().__init__(name="fim-sql", daemon=True)
        self.jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.start()

    @classmethod
    def acquire(cls) -> _Worker:
        with suppress(IndexError):
            if (worker := cls.idle_workers.pop()).is_alive():  # It does not survive a fork.
                return worker
        return cls()

    def run(self) -> None:
        while True:
            self.jobs.get()()


def run_interruptibly[Returned](work: Callable[[], Returned], *connections: Interruptible) -> Returned:
    """Run `work` on another thread, because DuckDB often misses a signal on the calling one."""
    outcome: list[Any] = []
    worker, started, finished = _Worker.acquire(), threading.Lock(), threading.Event()

    def run() -> None:
        try:
            if started.acquire(blocking=False):
                outcome.extend((work(), None))
        except BaseException as error:
            outcome.extend((None, error))
        _Worker.idle_workers.append(worker)
        finished.set()

    try:
        worker.jobs.put(run)
        while not finished.wait(0.1):
            pass
    except BaseException:
        is_running = not started.acquire(blocking=False)  # A job that has not started is now cancelled.
        while is_running and not finished.wait(0.01):
            for connection in connections:
                connection.interrupt()
        raise
    value: Returned = outcome[0]
    if isinstance(outcome[1], duckdb.Error):
        raise translate_error(outcome[1]) from outcome[1]
    if isinstance(outcome[1], MemoryError):
        raise build_out_of_memory_error() from outcome[1]
    if outcome[1] is not None:
        raise outcome[1]
    return value


def translate_error(error: duckdb.Error) -> FimSqlError:
    """Return the error to raise for one of DuckDB's: a full disk, exhausted memory or a failed statement."""
    cause = re.sub(r"^([A-Za-z ]+ Error: )+", "", str(error)).split("\n\nLINE ")[0].strip()
    first_line = cause.partition("\n")[0]
    # Ignore users' text, which the message quotes or shows after "Original Line".
    engine_text = re.sub("'.*'|Original Line:.*", "", str(error))
    if re.search("No space left|Disk quota|File too large|max_temp_directory_size", engine_text):
        return UnavailableError(
            f"Out of disk space: {first_line}. Free some, or use a larger disk: with `temp_dir` for "
            "temporary files, and with `db` or the export's path for results."
        )
    # An error from the sender of a stream, or from a commit, keeps its text but not its type.
    if isinstance(error, duckdb.OutOfMemoryException) or re.search(OUT_OF_MEMORY_PATTERN, engine_text):
        return build_out_of_memory_error(first_line)
    return StatementError(cause)


class DuckSession(Session):
    """The base class of the private engine and of a user's database."""

    connection: duckdb.DuckDBPyConnection

    def interrupt(self) -> None:
        self.connection.interrupt()

    def to_relation(self, table: Relation) -> duckdb.DuckDBPyRelation:
        return run_interruptibly(lambda: self.connection.sql(self.to_statement(table)), self)

    def stream(self, table: Relation) -> Any:
        with self._log_statement("stream", table.sql):
            return run_interruptibly(DuckSession.to_relation(self, table).__arrow_c_stream__, self)

    def describe_columns(self, table: Relation) -> list[Column]:
        return _describe_relation(DuckSession.to_relation(self, table))

    def run(self, sql: str, *others: Interruptible) -> list[Sequence[Any]]:
        return run_interruptibly(lambda: list(self.connection.execute(sql).fetchall()), self, *others)

    @contextmanager
    def register_rows(self, rows: Any) -> Iterator[str]:
        """Yield a SELECT of the rows of a data frame or an Arrow stream."""
        name = f"fim_sql_incoming_{os.urandom(8).hex()}"
        run_interruptibly(lambda: self.connection.register(name, rows))
        try:
            yield self.to_statement(Relation(name))
        finally:
            with suppress(duckdb.Error):  # In an aborted transaction, the rollback removes it.
                self.connection.unregister(name)

    def _fetch(self, sql: str) -> tuple[list[str], list[Sequence[Any]]]:
        rows = self.run(sql)
        return [column[0] for column in self.connection.description], rows


def _describe_relation(relation: duckdb.DuckDBPyRelation) -> list[Column]:
    types: Sequence[Any] = relation.types
    return [
        Column(name, "list", _classify_type(type_.children[0][1].id))
        if type_.id in ("list", "array")
        else Column(name, _classify_type(type_.id))
        for name, type_ in zip(relation.columns, types, strict=True)
    ]


def _classify_type(type_id: str) -> ColumnKind:
    if re.fullmatch("u?(tinyint|smallint|integer|bigint)", type_id):
        return "integer"
    if type_id in ("float", "double"):
        return "float"
    if type_id == "blob":
        return "binary"
    return "text" if type_id == "varchar" else "other"
