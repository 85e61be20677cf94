"""The DuckDB engine: a private in-memory database that spills to a private directory.

Mining never runs on the caller's connection: it needs database-wide settings, and a failure would abort
the caller's transaction. Rows are streamed in and out instead; see `database.py`.
"""

import functools
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb

from fim_sql.config.resources import ResourceConfig
from fim_sql.engines import lifetime
from fim_sql.engines.base import Engine, Interruptible, Query, Relation, Session, Table
from fim_sql.engines.duckdb_session import DuckSession, run_interruptibly
from fim_sql.engines.temp_directory import TempDirectory

# Row estimates after `unnest` are far too low, so the planner would build hash tables on the large side.
# Without these two passes, joins run as written: the left side streams and the right side is hashed.
JOIN_REORDERING_PASSES = "join_order,build_side_probe_side"
# The other passes change nothing in the search's statements, and take a tenth of a small run.
REQUIRED_PASSES = {
    *("expression_rewriter", "filter_pushdown", "unused_columns", "statistics_propagation"),
    *("column_lifetime", "deliminator", "cte_inlining", "common_subexpressions", "limit_pushdown"),
    *("in_clause", "sum_rewriter", "aggregate_function_rewriter", "top_n_window_elimination"),
    *("empty_result_pullup", "join_filter_pushdown"),
}
DEFAULT_PERFECT_HASH_BITS = 12
ENUM_PREFIX = "enum"
COUNTER_BYTES = 9
VECTOR_SIZE = 2048
ROW_GROUP_SIZE = 122_880

_connections_left_open: list[duckdb.DuckDBPyConnection] = []


def build_connection_settings(resources: ResourceConfig, temp_directory: TempDirectory) -> dict[str, Any]:
    """Return the settings of every database that fim-sql opens itself."""
    limits = {
        "memory_limit": resources.memory_limit and f"{resources.memory_limit}B",
        "threads": resources.threads,
    }
    return {
        "temp_directory": str(temp_directory.allocate_path()),
        "autoinstall_known_extensions": False,
        **{name: limit for name, limit in limits.items() if limit},
    }


def hide_progress_bar(session: DuckSession) -> None:
    # In Jupyter without ipywidgets the bar is off already, and DuckDB rejects the setting.
    with suppress(duckdb.InvalidInputException):
        settings = {"enable_progress_bar": False}
        session.connection.execute(session.render("engines/statements.configure", settings=settings))


class DuckEngine(DuckSession, Engine):
    def __init__(self, resources: ResourceConfig) -> None:
        super().__init__(resources)
        settings = {
            "enable_external_file_cache": False,
            "pandas_analyze_sample": 2**31 - 1,  # With a type from a sample, a late 1.25 would become 1.
            **build_connection_settings(resources, self.temp_directory),
        }
        self.connection = run_interruptibly(lambda: duckdb.connect(config=settings))
        self._script: list[tuple[str | None, str]] = []
        self._disabled_passes = JOIN_REORDERING_PASSES
        self._settings: dict[str, object] = {}
        hide_progress_bar(self)
        self.configure(TimeZone="UTC")
        # Relations may outlive this object, and they need its spill files.
        weakref.finalize(self.connection, lambda directory: directory.remove(), self.temp_directory)

    @functools.cached_property
    def max_array_size(self) -> int:
        # Every thread fills an array of its own.
        byte_count = min((self.resources.memory_limit or 2**62) // 3, 2**29)
        counter_count = max(byte_count // (COUNTER_BYTES * self._thread_count), 8)
        return (1 << min(counter_count.bit_length() - 1, 23)) - 3

    def execute(self, sql: str, created_table: str | None = None) -> list[Sequence[Any]]:
        """Run a statement that later ones depend on, and so belongs in a script."""
        rows = self.run(sql)
        if self.records_script:
            self._script.append((created_table, sql))
        return rows

    def run_in_order(self, sql: str) -> None:
        """Run a statement that writes rows outside the work tables, and keep the order of its query."""
        self.configure(disabled_optimizers=self._disabled_passes, preserve_insertion_order=True)
        self.run(sql)

    def configure(self, **settings: object) -> None:
        changes = {name: value for name, value in settings.items() if self._settings.get(name) != value}
        if changes:
            self.execute(self.render("engines/statements.configure", settings=changes))
            self._settings.update(changes)

    def restore_settings(self) -> None:
        self.configure(disabled_optimizers="", preserve_insertion_order=True)

    def build_script(self, max_row_count: int) -> list[tuple[str | None, str]] | None:
        row_counts = {table.sql: table.row_count for table in self._tables if isinstance(table, Table)}
        statements = []
        for name, sql in list(self._script):
            if name and (not sql or self.temp_directory.path.name in sql):
                if row_counts[name] > max_row_count:
                    return None
                rows = self.fetch_one("engines/duckdb.serialize_rows", table=name)
                sql = self._render_create(name, self.render("engines/duckdb.deserialize_rows", rows=rows))
            statements.append((name, sql))
        return statements

    @contextmanager
    def enable_array_aggregation(self, groups: int) -> Iterator[None]:
        self.configure(perfect_ht_threshold=(min(groups, self.max_array_size) + 2).bit_length())
        try:
            yield
        finally:  # With the raised threshold, wider aggregates would allocate gigabytes.
            self.configure(perfect_ht_threshold=DEFAULT_PERFECT_HASH_BITS)

    @contextmanager
    def disable_optimizer_passes(self) -> Iterator[None]:
        previous_passes, self._disabled_passes = self._disabled_passes, self._optional_passes
        try:
            yield
        finally:
            self._disabled_passes = previous_passes

    def repartition_table(self, table: Relation) -> Relation:
        # A table scan gives each thread a whole row group, but a materialized CTE gives it single vectors.
        if (
            isinstance(table, Table)
            and VECTOR_SIZE < table.row_count < 2 * ROW_GROUP_SIZE * self._thread_count
        ):
            return Table(self.query("engines/duckdb.repartition_table", table=table).sql, table.row_count)
        return table

    def create_enum(self, texts: Table) -> Table | None:
        if not texts.row_count:
            return None
        enum = Table(self._generate_name(ENUM_PREFIX), texts.row_count)
        with self._log_statement(ENUM_PREFIX, texts.sql):
            self.execute(self.render("engines/duckdb.create_enum", name=enum, texts=self.to_statement(texts)))
        self._tables.append(enum)
        return enum

    def import_dataframe(self, frame: Any, *senders: Interruptible) -> Table | None:
        if hasattr(frame, "iloc"):
            return self._import_rows(frame, "frame")
        if hasattr(frame, "__arrow_c_stream__"):
            return self._import_rows(run_interruptibly(frame.__arrow_c_stream__, *senders), "frame", *senders)
        return None

    def copy_table(self, other: Session, table: Relation, label: str) -> Table:
        memory_limit = self.resources.memory_limit
        if not (memory_limit and other.shares_memory_limit):
            return self._import_rows(other.stream(table), label, other)
        try:
            self.run(
                self.render(
                    "engines/statements.configure", settings={"memory_limit": f"{memory_limit // 2}B"}
                )
            )
            return self._import_rows(other.stream(table), label, other)
        finally:
            self.run(
                self.render("engines/statements.configure", settings={"memory_limit": f"{memory_limit}B"})
            )

    def write_file(self, query: Relation, path: Path, file_format: str) -> int:
        # Preserving the order of rows that are sorted afterwards would limit their scan to one thread.
        preserves_order = not (isinstance(query, Query) and query.is_sorted and file_format == "parquet")
        if file_format != "parquet":
            columns = self.describe_columns(query)
            query = self.query(
                "engines/duckdb.escape_cells", table=query, columns=columns, format=file_format
            )
        self.configure(disabled_optimizers=self._disabled_passes, preserve_insertion_order=preserves_order)
        sql = self.render(
            "engines/duckdb.write_file", query=self.to_statement(query), path=path, format=file_format
        )
        with self._log_statement("export", query.sql):
            [[row_count]] = self.run(sql)
        return int(row_count)

    def to_relation(self, table: Relation) -> duckdb.DuckDBPyRelation:
        self.restore_settings()
        return super().to_relation(table)

    def stream(self, table: Relation) -> Any:
        self.configure(disabled_optimizers=self._disabled_passes, preserve_insertion_order=True)
        return super().stream(table)

    def close(self) -> None:
        if lifetime.exits_after_command:
            _connections_left_open.append(self.connection)
        else:
            self.connection.close()
        self.temp_directory.remove()

    @functools.cached_property
    def _optional_passes(self) -> str:
        names = [row.name for row in self.fetch("engines/duckdb.list_optimizer_passes")]
        return ",".join(name for name in names if name not in REQUIRED_PASSES)

    @functools.cached_property
    def _thread_count(self) -> int:
        return int(self.fetch_one("engines/statements.resources").threads)

    def _import_rows(self, rows: Any, label: str, *senders: Interruptible) -> Table:
        """Copy a pandas frame or an Arrow stream into a work table."""
        name = self._generate_name(label)
        self.configure(preserve_insertion_order=True)
        with self._log_statement(label, name), self.register_rows(rows) as query:
            [[row_count]] = self.run(self._render_create(name, query), *senders)
        if self.records_script:
            self._script.append((name, ""))
        self._tables.append(table := Table(name, row_count))
        return table

    def _render_create(self, name: str, query: str) -> str:
        return self.render("engines/statements.create", kind="temp table", name=name, query=query)

    def _create(self, name: str, query: Relation, ordered: bool) -> int:
        self.configure(disabled_optimizers=self._disabled_passes, preserve_insertion_order=ordered)
        [[row_count]] = self.execute(self._render_create(name, self.to_statement(query)), name)
        return int(row_count)

    def _fetch(self, sql: str) -> tuple[list[str], list[Sequence[Any]]]:
        self.configure(disabled_optimizers=self._disabled_passes)
        return super()._fetch(sql)

    def _drop(self, table: Relation) -> None:
        kind = "type" if table.sql.startswith(ENUM_PREFIX) else "table"
        self.execute(self.render("engines/statements.drop", kind=kind, name=table))
