"""SQLite files and connections."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
lazy import sqlite3

lazy import pyarrow
lazy from pyarrow import compute

from fim_sql.engines import Engine
from fim_sql.engines.locks import find_descriptors, read_first_bytes
from fim_sql.errors import InputError, UnavailableError
from fim_sql.readers.adbc import AdbcSource, describe_driver_error, import_driver

SQLITE_MAGIC = b"SQLite format 3\0"


def is_sqlite_file(path: Path) -> bool:
    return read_first_bytes(path, len(SQLITE_MAGIC)) == SQLITE_MAGIC


@contextmanager
def connect_sqlite(engine: Engine, path: Path) -> Iterator[Any]:
    """Open a file read-only."""
    driver = import_driver("SQLite", "sqlite", "adbc_driver_sqlite")
    # SQLite would read the missing end of its last page as zeros. The header stores 65,536 as 1.
    page_bytes = int.from_bytes(read_first_bytes(path, len(SQLITE_MAGIC) + 2)[-2:])
    if path.stat().st_size % (page_bytes if page_bytes > 1 else 2**16):
        raise InputError(f"{path} is a truncated SQLite file. Copy it again.")
    try:
        # The driver has its own SQLite, which would release the locks of this process's other connections.
        readable_path = _back_up(engine, path) if find_descriptors(path) else path
        connection = driver.connect(_build_read_only_uri(readable_path))
    except (driver.Error, sqlite3.Error) as error:
        raise UnavailableError(f"Cannot open {path}: {describe_driver_error(error)}.") from error
    with connection:
        yield connection


class SqliteSource(AdbcSource):
    """A column may mix types, so every cell arrives as text, as from a CSV file."""

    template = "readers/sqlite"

    def describe_query(self, cursor: Any, sql: str) -> Any:
        names = super().describe_query(cursor, sql).names
        self.untyped_columns = range(len(names))
        return pyarrow.schema((name, pyarrow.string()) for name in names)

    def iterate_batches(self, indexes: Sequence[int], limit: int | None) -> Iterator[Any]:
        for batch in super().iterate_batches(indexes, limit):
            if len(batch):
                arrays = [compute.if_else(compute.equal(a, ""), None, a) for a in batch.columns]
                yield pyarrow.record_batch(arrays, batch.schema)


def _back_up(engine: Engine, path: Path) -> Path:
    copy = engine.temp_directory.allocate_path()
    with (
        closing(sqlite3.connect(_build_read_only_uri(path), uri=True)) as source,
        closing(sqlite3.connect(copy)) as target,
    ):
        source.execute(engine.render("readers/sqlite.probe_lock"))
        source.backup(target)
    return copy


def _build_read_only_uri(path: Path) -> str:
    return f"{path.absolute().as_uri()}?mode=ro"
