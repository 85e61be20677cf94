"""The Spark engine: each work table is a checkpointed DataFrame behind a temporary view."""

import functools
import glob
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as spark_types

from fim_sql.config.resources import ResourceConfig
from fim_sql.engines.base import (
    Catalog,
    Column,
    ColumnKind,
    Engine,
    Interruptible,
    Relation,
    Session,
    StatementError,
    Table,
)
from fim_sql.engines.duckdb_engine import DuckEngine
from fim_sql.engines.file_systems import DELTA_LOG, find_table_directory
from fim_sql.errors import InputError, UnavailableError, UsageError, format_names

SETTINGS = {
    # What the templates assume: overflow is an error, and text is never rewritten.
    "spark.sql.ansi.enabled": "true",
    "spark.sql.ansi.doubleQuotedIdentifiers": "true",
    "spark.sql.caseSensitive": "false",
    "spark.sql.parser.escapedStringLiterals": "false",
    "spark.sql.variable.substitute": "false",
    # A row with too many fields is noticed only if all of it is parsed.
    "spark.sql.csv.parser.columnPruning.enabled": "false",
    # The directories `store=007` and `store=7` differ, and no file is skipped.
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
    "spark.sql.files.ignoreCorruptFiles": "false",
    "spark.sql.files.ignoreMissingFiles": "false",
    # Size estimates ignore `explode`, so only the tables that we choose are broadcast.
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    "spark.sql.join.preferSortMergeJoin": "false",
    # A very common item makes one key of a join huge; adaptive execution splits it.
    "spark.sql.adaptive.enabled": "true",
    "spark.sql.adaptive.skewJoin.enabled": "true",
    "spark.sql.constraintPropagation.enabled": "false",
}
PARTITIONS_SETTING, DEFAULT_PARTITIONS = "spark.sql.shuffle.partitions", 200
MAX_BROADCAST_ROWS = 500_000
# A table with one of these columns grows with the baskets, and never passes through the driver.
BASKET_COLUMNS = {"basket", "basket_id", "block", "codes", "mask", "is_kept"}


class SparkEngine(Engine):
    dialect = "spark"
    lists_every_table = False
    parses_cells = False
    normalizes_text = False
    has_enums = False

    def __init__(self, resources: ResourceConfig, session: SparkSession, owns_session: bool) -> None:
        if not hasattr(session, "_jsparkSession"):
            raise UsageError("Spark Connect is not supported. Use a classic SparkSession.")
        super().__init__(resources)
        self.session, self._owns_session = session, owns_session
        self._prefix = f"fim_sql_{os.urandom(4).hex()}_"
        self._frames: dict[str, DataFrame] = {}
        self._views: list[str] = []
        self._checkpoints: dict[str, tuple[Any, Any]] = {}
        self._saved_settings: dict[str, str | None] = {}

    @property
    def max_array_size(self) -> int:
        return 2**20 - 3  # Spark groups in hash tables, which should stay in memory on each executor.

    @property
    def catalog(self) -> Catalog:
        return self

    def to_relation(self, table: Relation) -> DataFrame:
        with self._apply_settings():
            frame = self._frames.get(table.sql) or self.session.sql(self.to_statement(table))
        self.restore_settings()
        return frame

    def describe_columns(self, table: Relation) -> list[Column]:
        with self._apply_settings():
            return [_to_column(field.name, field.dataType) for field in self._to_dataframe(table).schema]

    def list_tables(self) -> list[str]:
        return []

    def import_dataframe(self, frame: Any, *senders: Interruptible) -> Relation | None:
        if not isinstance(frame, DataFrame):
            raise UsageError(
                f"Spark cannot mine a {type(frame).__name__}. Give it a Spark DataFrame, a table or files."
            )
        return self._create_view(self._generate_name("frame"), frame)

    @property
    def file_reader(self) -> SparkEngine:
        return self

    def read(self, paths: Sequence[str], file_format: str, **options: str) -> Relation:
        with self._apply_settings():
            frame = self.session.read.load(list(paths), file_format, **options)
            if file_format == "parquet":
                self._reject_delta_tables(frame.inputFiles())
            elif file_format == "csv":
                self._reject_unreadable_lines(self.read(paths, "text"), options["sep"])
            return self._create_view(self._generate_name("files"), frame)

    def copy_table(self, other: Session, table: Relation, label: str) -> Table:
        raise UsageError("Spark reads tables of its own catalog, not those of a DuckDB database.")

    def stream(self, table: Relation) -> Any:
        return self._local_engine.stream(self._stage_as_parquet(table))

    def write_file(self, query: Relation, path: Path, file_format: str) -> int:
        return self._local_engine.write_file(self._stage_as_parquet(query), path, file_format)

    def list_comments(self, prefix: str) -> dict[str, str | None]:
        return {t.name.lower(): t.description for t in self.session.catalog.listTables(pattern=f"{prefix}*")}

    def replace_view(self, name: str, query: Relation, comment: str) -> None:
        self._execute(
            "engines/spark.replace_view", name=name, query=self.to_statement(query), comment=comment
        )

    def remove(self, name: str, kind: str = "table") -> None:
        self._execute("engines/statements.drop", kind=kind, name=name)

    def save(self, table: Relation, name: str) -> None:
        with self._apply_settings():
            self._to_dataframe(table).write.saveAsTable(name, format="parquet")

    def restore_settings(self) -> None:
        while self._saved_settings:
            name, value = self._saved_settings.popitem()
            if value is None:
                self.session.conf.unset(name)
            else:
                self.session.conf.set(name, value)

    def close(self) -> None:
        if "_local_engine" in vars(self):
            self._local_engine.close()
        self.temp_directory.remove()
        for name in list(self._checkpoints):
            self._delete_checkpoint(name)
        if self._owns_session:
            self.session.stop()
        elif self.session.sparkContext._jsc is not None:
            self.restore_settings()
            for name in list(self._views):
                self._drop(Relation(name))

    @functools.cached_property
    def _local_engine(self) -> DuckEngine:
        return DuckEngine(self.resources)

    def _execute(self, template: str, /, **parameters: Any) -> None:
        with self._apply_settings():
            self.session.sql(self.render(template, **parameters))

    def _reject_unreadable_lines(self, lines: Relation, delimiter: str) -> None:
        for row in self.fetch("engines/spark.find_unreadable_line", lines=lines, delimiter=delimiter):
            problem = "has a line break inside quotes" if row.is_utf8 else "is not UTF-8"
            raise InputError(
                f"Spark cannot read the CSV row {format_names([row.line])}, which {problem}. "
                "Use `engine='duckdb'`."
            )

    def _reject_delta_tables(self, files: Sequence[str]) -> None:
        """Read as plain Parquet, a Delta table has its deleted rows."""
        for directory in sorted({find_table_directory(unquote(file)) for file in files}):
            file_system, log = self._resolve_hadoop_path(directory, DELTA_LOG)
            if file_system.exists(log):
                raise InputError(
                    f"{directory} is a Delta table, whose files also hold its deleted rows. Use "
                    "`engine='duckdb'`, or give Spark its name or the result of spark.read.format('delta')."
                )

    def _resolve_hadoop_path(self, directory: str, name: str) -> tuple[Any, Any]:
        """The file system of a path, and the path, as Java objects."""
        context = cast(Any, self.session.sparkContext)
        path = context._jvm.org.apache.hadoop.fs.Path(directory, name)
        return path.getFileSystem(context._jsc.hadoopConfiguration()), path

    def _stage_as_parquet(self, table: Relation) -> Relation:
        """The executors write the rows as Parquet, and DuckDB reads the parts in order."""
        directory = self.temp_directory.allocate_path()
        with self._apply_settings():
            self._to_dataframe(table).write.parquet(
                f"file://{directory}"
            )  # Hadoop would not undo a URI's escapes.
        parts = [glob.escape(str(part)) for part in sorted(directory.glob("part-*.parquet"))]
        if not parts:
            shutil.rmtree(directory, ignore_errors=True)
            raise UnavailableError(
                "The executors cannot write where this program reads. Set `temp_dir` to a shared path."
            )
        return self._local_engine.query("engines/spark.read_staged_files", paths=parts)

    def _generate_name(self, label: str) -> str:
        return self._prefix + super()._generate_name(label)

    def _to_dataframe(self, table: Relation) -> DataFrame:
        return self.session.sql(self.to_statement(table))

    def _create_view(self, name: str, frame: DataFrame) -> Relation:
        frame.createTempView(name)
        self._views.append(name)
        return Relation(name)

    def _create(self, name: str, query: Relation, ordered: bool) -> int:
        with self._apply_settings():
            frame = self._to_dataframe(query)
            # A checkpoint cuts the lineage. A reliable one also survives the loss of an executor.
            if directory := self.session.sparkContext.getCheckpointDir():
                stored = self._create_checkpoint(name, frame, directory)
            else:
                stored = _get_rdd(frame.localCheckpoint(eager=False))
            rows = int(stored.count())
            # It still carries its estimated size, whose digits would double with each level's self-join.
            unestimated = self.session._jsparkSession.internalCreateDataFrame(
                stored, frame._jdf.schema(), False
            )
            frame = self._frames[name] = DataFrame(unestimated, self.session)
            is_lookup = rows <= MAX_BROADCAST_ROWS and not BASKET_COLUMNS & set(frame.columns)
            self._create_view(name, frame.hint("broadcast") if is_lookup else frame)
        return rows

    def _create_checkpoint(self, name: str, frame: DataFrame, directory: str) -> Any:
        """Spark never deletes the files. Their path is recorded first, in case the writing fails."""
        stored = _get_rdd(frame.checkpoint(eager=False))
        file_system, path = self._checkpoints[name] = self._resolve_hadoop_path(
            directory, f"rdd-{stored.id()}"
        )
        stored.doCheckpoint()
        file_system.deleteOnExit(path)  # For a result that is never closed.
        return stored

    def _delete_checkpoint(self, name: str) -> None:
        file_system, path = self._checkpoints.pop(name)
        file_system.delete(path, True)
        file_system.cancelDeleteOnExit(path)

    def _fetch(self, sql: str) -> tuple[list[str], list[Sequence[Any]]]:
        with self._apply_settings():
            frame = self.session.sql(sql)
            return frame.columns, list(frame.collect())

    def _drop(self, table: Relation) -> None:
        self._views.remove(table.sql)
        # The public `dropTempView` would also uncache the user's frame behind the view.
        self.session._jsparkSession.sessionState().catalog().dropTempView(table.sql)
        if (frame := self._frames.pop(table.sql, None)) is not None:
            _get_rdd(frame).unpersist(False)
        if table.sql in self._checkpoints:
            self._delete_checkpoint(table.sql)

    @contextmanager
    def _apply_settings(self) -> Iterator[None]:
        """Apply `SETTINGS` until `restore_settings`, and raise the block's errors as `StatementError`."""
        if not self._saved_settings:
            settings, caller_settings = dict(SETTINGS), self.session.conf.getAll
            if PARTITIONS_SETTING not in caller_settings:  # Tasks beyond a few for each core only cost time.
                settings[PARTITIONS_SETTING] = str(
                    min(2 * self.session.sparkContext.defaultParallelism, DEFAULT_PARTITIONS * 10)
                )
            for name, value in settings.items():
                self._saved_settings[name] = caller_settings.get(name)
                self.session.conf.set(name, value)
        try:
            yield
        except PySparkException as error:
            raise StatementError(str(error)) from error
        except Py4JJavaError as error:
            cause = error.java_exception
            while cause.getCause():
                cause = cause.getCause()
            raise StatementError(
                f"{cause.getMessage()} ({error.java_exception.getMessage().splitlines()[0]})"
            ) from error


def _get_rdd(checkpointed: DataFrame) -> Any:
    """The stored rows behind a checkpoint, which PySpark has no call to count or release."""
    return checkpointed._jdf.queryExecution().analyzed().rdd()


def _to_column(name: str, data_type: spark_types.DataType) -> Column:
    if isinstance(data_type, spark_types.ArrayType):
        return Column(name, "list", _to_column(name, data_type.elementType).kind)
    if getattr(data_type, "collation", "UTF8_BINARY") != "UTF8_BINARY":  # It would merge Milk and milk.
        return Column(name, "other")
    kinds: dict[type, ColumnKind] = {
        spark_types.StringType: "text",
        spark_types.IntegralType: "integer",
        spark_types.FloatType: "float",
        spark_types.DoubleType: "float",
    }
    return Column(
        name, next((kind for known, kind in kinds.items() if isinstance(data_type, known)), "other")
    )
