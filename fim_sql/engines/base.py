"""The interface of a SQL engine: render a template, materialize its result, fetch rows, drop tables."""

import itertools
import logging
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar, Literal, Protocol

from fim_sql.config.resources import ResourceConfig
from fim_sql.diagnostics import logger
from fim_sql.engines.temp_directory import create_temp_directory
from fim_sql.engines.templates import create_renderer
from fim_sql.errors import FimSqlError, redact_secrets

ColumnKind = Literal["text", "integer", "float", "list", "binary", "other"]

MAX_UNION_BRANCHES = 64  # The parser recurses once for each branch.


class StatementError(FimSqlError):
    """The engine rejected a statement. Code that runs users' data or SQL translates this error."""


@dataclass(frozen=True)
class Relation:
    """SQL that can follow `from`: the name of a table or view, or a subquery in parentheses."""

    sql: str

    def __str__(self) -> str:
        return self.sql


@dataclass(frozen=True)
class Table(Relation):
    """Materialized rows, whose number is known and which are cheap to scan again."""

    row_count: int


@dataclass(frozen=True)
class Query(Relation):
    """A subquery, which each scan runs again. With `is_sorted`, it ends in an `order by` without ties."""

    is_sorted: bool = False


@dataclass(frozen=True)
class Column:
    """`element` is the kind of a list column's elements."""

    name: str
    kind: ColumnKind
    element: ColumnKind = "text"


class Interruptible(Protocol):
    def interrupt(self) -> None: ...


class Catalog(Protocol):
    """The persistent tables of an engine that stores results itself. It has no transactions."""

    def list_comments(self, prefix: str) -> dict[str, str | None]:
        """Return the comment of each table or view whose name starts with `prefix`, ignoring case."""

    def save(self, table: Relation, name: str) -> None: ...

    def replace_view(self, name: str, query: Relation, comment: str) -> None: ...

    def remove(self, name: str, kind: str = "table") -> None: ...


class FileReader(Protocol):
    """An engine whose workers open the input files themselves."""

    def read(self, paths: Sequence[str], file_format: str, **options: str) -> Relation: ...


class Session(ABC):
    """Renders templates in one dialect and runs read-only queries.

    A `template` is "package/file" for a whole file, or "package/file.macro" for one macro of it."""

    dialect: ClassVar[str] = "duckdb"
    shares_memory_limit = False
    """Whether it is a second database in this process, which has half of the engine's `memory_limit`."""
    lists_every_table: ClassVar[bool] = True
    parses_cells: ClassVar[bool] = True  # Whether its SQL can split text, and detect numbers and dates in it.

    def render(self, template: str, /, **parameters: Any) -> str:
        return create_renderer(self.dialect)(template, parameters)

    def query(self, template: str, /, **parameters: Any) -> Query:
        """Render a template as a subquery, without running it."""
        return Query(f"(\n{self.render(template, **parameters)}\n)")

    def to_statement(self, table: Relation) -> str:
        """Return a SELECT of all rows. A subquery is unwrapped, so that its `order by` takes effect."""
        if table.sql.startswith("("):
            return table.sql[1:-1].strip()
        return self.render("engines/statements.union", tables=[table], columns="*")

    def union(self, tables: Sequence[Relation], columns: str = "*") -> Query:
        """Return the `columns` of all rows of `tables`, with duplicates."""
        if len(tables) > MAX_UNION_BRANCHES:
            batches = itertools.batched(tables, MAX_UNION_BRANCHES, strict=False)
            return self.union([self.union(batch, columns) for batch in batches])
        return self.query("engines/statements.union", tables=tables, columns=columns)

    def limit_rows(self, table: Relation, limit: int) -> Query:
        return self.query("engines/statements.limit_rows", table=table, limit=limit)

    def filter_rows(self, table: Relation, condition: str) -> Query:
        return self.query("engines/statements.filter_rows", table=table, condition=condition)

    def fetch(self, template: str, /, **parameters: Any) -> list[SimpleNamespace]:
        """Return a template's rows, which must be few, with the columns as attributes."""
        return self.fetch_rows(self.query(template, **parameters), _to_label(template))

    def fetch_one(self, template: str, /, **parameters: Any) -> SimpleNamespace:
        [row] = self.fetch(template, **parameters)
        return row

    def fetch_rows(self, query: Relation, label: str = "rows") -> list[SimpleNamespace]:
        with self._log_statement(label, query.sql):
            column_names, rows = self._fetch(self.to_statement(query))
        return [SimpleNamespace(zip(column_names, row, strict=True)) for row in rows]

    def list_tables(self) -> list[str]:
        return [row.name for row in self.fetch("engines/statements.list_tables")]

    def interrupt(self) -> None:  # noqa: B027
        """Stop the statement that is running on another thread."""

    @abstractmethod
    def to_relation(self, table: Relation) -> Any:
        """Return the rows as this engine's lazy frame: a DuckDB relation or a Spark DataFrame."""

    @abstractmethod
    def stream(self, table: Relation) -> Any:
        """Return the rows as an Arrow stream, in their order."""

    @abstractmethod
    def describe_columns(self, table: Relation) -> list[Column]: ...

    @abstractmethod
    def _fetch(self, sql: str) -> tuple[list[str], list[Sequence[Any]]]:
        """Run `sql`, and return its column names and rows."""

    @contextmanager
    def _log_statement(self, label: str, sql: str) -> Iterator[None]:
        if logger.isEnabledFor(logging.DEBUG):
            logger.debug("%s:\n%s", label, redact_secrets(sql))
        start_time = time.perf_counter()
        yield
        logger.debug("%s took %.3f s", label, time.perf_counter() - start_time)


class Engine(Session):
    """A session that also creates work tables, and owns them.

    While `records_script` is set, it records its statements for `build_script` and drops no table."""

    normalizes_text: ClassVar[bool] = True
    has_enums: ClassVar[bool] = True

    def __init__(self, resources: ResourceConfig) -> None:
        self.resources = resources
        self.temp_directory = create_temp_directory(resources.temp_dir)
        self.records_script = False
        self._name_counter = itertools.count(1)
        self._tables: list[Relation] = []
        self._persistent_tables: set[Relation] = set()

    @property
    def catalog(self) -> Catalog | None:
        """The user's tables, if this engine sees them beside its work tables."""
        return None

    @property
    def file_reader(self) -> FileReader | None:
        return None

    @property
    @abstractmethod
    def max_array_size(self) -> int:
        """The number of groups that one array aggregation may have."""

    def create(self, template: str, /, **parameters: Any) -> Table:
        """Materialize a template as a work table."""
        return self.materialize(self.query(template, **parameters), _to_label(template))

    def materialize(self, query: Relation, label: str, ordered: bool = False) -> Table:
        """Store the rows in a work table that is named after `label`, in their order if `ordered`."""
        name = self._generate_name(label)
        with self._log_statement(label, query.sql):
            table = Table(name, self._create(name, query, ordered))
        self._tables.append(table)
        return table

    def drop(self, *tables: Relation | None) -> None:
        """Free those of `tables` that are work tables of this engine."""
        for table in tables:
            if table in self._tables and not self.records_script:
                self._tables.remove(table)
                self._drop(table)

    @contextmanager
    def open_scope(self) -> Iterator[list[Relation]]:
        """Drop the tables that the block creates, except those that it appends to the yielded list."""
        existing = set(self._tables)
        retained: list[Relation] = []
        try:
            yield retained
        except KeyboardInterrupt, SystemExit:  # Stop at once: closing the engine frees them.
            retained += self._tables
            raise
        finally:
            self.drop(*(set(self._tables) - existing - set(retained) - self._persistent_tables))

    @contextmanager
    def persist_tables(self) -> Iterator[None]:
        """Exempt the tables that the block creates from the enclosing scopes."""
        existing = set(self._tables)
        yield
        self._persistent_tables.update(set(self._tables) - existing)

    @contextmanager
    def enable_array_aggregation(self, groups: int) -> Iterator[None]:
        """Let a `group by` on a key below `groups` use an array instead of a hash table."""
        yield

    @contextmanager
    def disable_optimizer_passes(self) -> Iterator[None]:
        """Save planning time in a block of many hand-tuned statements."""
        yield

    def repartition_table(self, table: Relation) -> Relation:
        """Let all threads share the scan of a small table, for a statement that multiplies its rows."""
        return table

    def create_enum(self, texts: Table) -> Table | None:
        """Create an enum type of a one-column table's strings, in their order, or return None if the engine
        cannot. `drop` frees it."""
        return None

    def restore_settings(self) -> None:
        """Restore the settings that users' own queries on the results expect."""

    def build_script(self, max_row_count: int) -> list[tuple[str | None, str]] | None:
        """Return each recorded statement, after the name of the table that it creates if any.

        Rows from a data frame or a temporary file are inlined. If they exceed `max_row_count`, return None.
        """
        return None

    @abstractmethod
    def import_dataframe(self, frame: Any, *senders: Interruptible) -> Relation | None:
        """Return a data frame as a table, or None if this engine does not support its type.

        A signal during the import also interrupts the `senders` of its stream."""

    @abstractmethod
    def copy_table(self, other: Session, table: Relation, label: str) -> Table:
        """Copy rows from the session `other` into a work table, in their order."""

    @abstractmethod
    def write_file(self, query: Relation, path: Path, file_format: str) -> int:
        """Write rows to a file, in their order, and return their number."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _create(self, name: str, query: Relation, ordered: bool) -> int:
        """Create the work table `name`, and return its row count."""

    @abstractmethod
    def _drop(self, table: Relation) -> None: ...

    def _generate_name(self, label: str) -> str:
        return f"{label}_{next(self._name_counter)}"


def _to_label(template: str) -> str:
    return re.split("[/.]", template)[-1]
