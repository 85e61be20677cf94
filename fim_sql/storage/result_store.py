"""`ResultStore`, the DuckDB database that holds runs, and `StoredRun`, a run that is read from it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

from fim_sql.config.resources import ResourceConfig
from fim_sql.config.run import StoreConfig
from fim_sql.engines import Engine, Relation, Session, StatementError, Table, lifetime
from fim_sql.engines.database import Database, open_database, resolve_database_path
from fim_sql.engines.duckdb_engine import DuckEngine
from fim_sql.errors import UnavailableError, UsageError
from fim_sql.mining import ResultLimit
from fim_sql.storage.metadata import RunMetadata
from fim_sql.storage.migrations import has_object, upgrade_table
from fim_sql.storage.objects import SchemaObjects
from fim_sql.storage.run import LABELED_TABLES, Run, RunCache, TableLookup
from fim_sql.storage.schema import (
    ALL_SUFFIXES,
    ANSWER_TABLES,
    IDENTITY,
    PRODUCTS,
    VIEWS,
    StoredMacro,
)
from fim_sql.transactions.products import join_labels


class ResultStore:
    """A DuckDB file or connection; or neither, for a run that was mined without one."""

    def __init__(
        self, db: Path | None, connection: Any, resources: ResourceConfig, schema: str | None = None
    ) -> None:
        self.db, self.connection, self.resources, self.schema = db, connection, resources, schema
        self._open_objects: SchemaObjects | None = None
        self._kept_open = ExitStack()

    @classmethod
    def from_config(cls, config: StoreConfig, resources: ResourceConfig) -> Self:
        return cls(config.db, config.connection, resources, config.schema)

    @property
    def is_attached(self) -> bool:
        return bool(self._open_objects and self._open_objects.database.alias)

    @contextmanager
    def open(self, engine: Engine) -> Iterator[SchemaObjects]:
        """Open the database for reading. Nested blocks share one opening."""
        if self._open_objects:
            yield self._open_objects
            return
        with open_database(
            self.db, self.connection, self.resources, writable=False, engine=engine
        ) as database:
            self._open_objects = SchemaObjects(database, self.schema)
            try:
                yield self._open_objects
            finally:
                self._open_objects = None

    def keep_open(self, engine: Engine) -> None:
        """Open the file until `release`, so that a command opens it once to load a run and to read it."""
        self._kept_open.enter_context(self.open(engine))

    def release(self) -> None:
        self._kept_open.close()

    def load_run(self, name: str, engine: Engine, result_limit: ResultLimit) -> Run:
        if self.db is None and self.connection is None:
            raise UsageError(
                "`runs` names two runs of one database, and this run is in none. Mine with `db`."
            )
        with self.open(engine) as objects:
            return StoredRun(self, name, engine, objects.read_metadata(name), result_limit)

    def require_replaceable(self, name: str, suffixes: Sequence[str], engine: Engine) -> None:
        """Raise now the errors that `write_run` would raise after mining."""
        if self.db is None or resolve_database_path(self.db).exists():
            with self._open_for_writing(engine) as objects:
                _check_run_replaceable(objects, name, suffixes)

    def write_run(
        self,
        name: str,
        run: Run,
        tables: Mapping[str, Relation],
        macros: Sequence[StoredMacro],
        expected_run_id: str | None = None,
    ) -> RunMetadata | None:
        """Replace the run `name` in one transaction, and return the metadata of the run that it replaced.

        With `expected_run_id`, refuse to replace any other run."""
        with self._open_for_writing(run.engine) as objects:
            suffixes = [*tables, *VIEWS, IDENTITY, *(macro.suffix for macro in macros)]
            previous = _check_run_replaceable(objects, name, suffixes)
            if expected_run_id and (not previous or previous.run_id != expected_run_id):
                raise UnavailableError(f"Another process replaced the run {name!r} meanwhile. Run again.")
            with objects.replace_objects({f"{name}_{suffix}": suffix for suffix in ALL_SUFFIXES}):
                for suffix, rows in tables.items():
                    objects.create_table(f"{name}_{suffix}", suffix, rows, run.engine)
                for suffix in VIEWS:
                    # A view names its tables without their database, so that it survives a rename.
                    query = run.build_view(suffix, objects.database, lambda s: objects.quote(f"{name}_{s}"))
                    objects.create_view(f"{name}_{suffix}", suffix, query)
                _create_macros(objects, name, run, macros)
                lifetime.commit.begin()
        return previous

    def require_table_replaceable(self, table_name: str, engine: Engine) -> None:
        if self.db is None and not hasattr(self.connection, "register"):
            raise UsageError("`into` needs a run in a DuckDB database, or a PostgreSQL URL as `out`.")
        if self.db is None or self.db.exists():
            with self._open_for_writing(engine) as objects:
                objects.require_replaceable({table_name: "answer"}, "into")

    def write_table(self, table_name: str, rows: Relation, engine: Engine) -> None:
        """Write a question's answer to a table. Only a table that this method created is replaced."""
        with self._open_for_writing(engine) as objects:
            objects.require_replaceable({table_name: "answer"}, "into")
            with objects.replace_objects({table_name: "answer"}):
                objects.create_table(table_name, "answer", rows, engine)

    def to_relation(self, answer: Relation, engine: Engine) -> Any:
        """Return a question's answer as a relation: on the caller's connection if there is one."""
        if self.connection is None or not isinstance(engine, DuckEngine):
            return engine.to_relation(answer)
        relation = Database(self.connection).import_relation(answer, engine)
        engine.drop(answer)
        return relation

    @contextmanager
    def _open_for_writing(self, engine: Engine) -> Iterator[SchemaObjects]:
        self.release()
        with open_database(
            self.db, self.connection, self.resources, writable=True, engine=engine
        ) as database:
            yield SchemaObjects(database, self.schema)


class StoredRun(Run):
    """Holds no lock outside `open`. A run on the caller's connection cannot be attached, and is copied."""

    def __init__(
        self, store: ResultStore, name: str, engine: Engine, metadata: RunMetadata, result_limit: ResultLimit
    ) -> None:
        super().__init__(engine, metadata, result_limit)
        self._store, self._name = store, name
        self._attached_cache = RunCache()
        self._verified_objects: SchemaObjects | None = None

    @contextmanager
    def open(self) -> Iterator[None]:
        """Open the run's database for reading. Raise `UnavailableError` if the run has been replaced."""
        with ExitStack() as stack:
            stack.callback(self._store.release)
            if self._store.db:
                stack.enter_context(self._open_verified())
            yield

    def has_table(self, suffix: str) -> bool:
        return (super().has_table(suffix) or suffix in ANSWER_TABLES) and has_object(suffix, self.metadata)

    def build_view(self, suffix: str, session: Session, tables: TableLookup) -> Relation:
        # Only the stored view knows the hash function of the run's buckets.
        return tables(suffix) if suffix == "pcy_buckets" else super().build_view(suffix, session, tables)

    def to_relation(self, suffix: str) -> Any:
        if self._store.connection is None:
            return super().to_relation(suffix)
        with self._open_table(suffix) as (objects, table):  # On their connection, it joins with their tables.
            if suffix in LABELED_TABLES and "label" in self.options:
                table = join_labels(objects.database, table, objects.qualify(f"{self._name}_{PRODUCTS}"))
            return objects.database.to_relation(table)

    def _get_cache(self) -> RunCache:
        return self._attached_cache if self._store.is_attached else self._cache

    def _load_table(self, suffix: str) -> Table:
        was_attached = self._store.is_attached
        with self._open_table(suffix) as (objects, table):
            rows = upgrade_table(self.engine, suffix, table, self.metadata)
            if not objects.database.alias:
                return self.engine.copy_table(objects.database, rows, suffix)
            if not was_attached or rows is not table:
                return self.engine.materialize(rows, suffix, ordered=True)
            return Table(table.sql, self.engine.fetch_one("storage/tables.count_rows", table=table).row_count)

    @contextmanager
    def _open_verified(self) -> Iterator[SchemaObjects]:
        """Yield the database's objects, after checking that the stored run still has this `run_id`."""
        with self._store.open(self.engine) as objects:
            if objects is not self._verified_objects:
                if objects.read_metadata(self._name).run_id != self.metadata.run_id:
                    raise UnavailableError(
                        f"The run {self._name!r} was replaced after it was loaded. Load it again."
                    )
                self._verified_objects = objects
            yield objects

    @contextmanager
    def _open_table(self, suffix: str) -> Iterator[tuple[SchemaObjects, Relation]]:
        table_name = f"{self._name}_{suffix}"
        with self._open_verified() as objects:
            try:
                yield objects, objects.qualify(table_name)
            except StatementError as error:
                raise UnavailableError(f"Cannot read {table_name!r}: {str(error).splitlines()[0]}") from error


def _check_run_replaceable(objects: SchemaObjects, name: str, suffixes: Sequence[str]) -> RunMetadata | None:
    """Return the metadata of the stored run `name`, if there is one that may be replaced."""
    objects.require_replaceable({f"{name}_{suffix}": suffix for suffix in suffixes})
    return objects.read_metadata(name) if objects.has_run(name) else None


def _create_macros(objects: SchemaObjects, name: str, run: Run, macros: Sequence[StoredMacro]) -> None:
    """A macro resolves table names in its caller's search path, where another run may have the same names.

    So each macro binds a column of the identity view that only this run has. DuckDB's error quotes the
    column's name, which therefore explains the error."""
    database = objects.database
    column = (
        f"run {run.metadata.run_id}. If it is not found, this macro belongs to another run: "
        "pass run := 'database.schema.prefix'"
    )
    objects.create_view(
        f"{name}_{IDENTITY}", IDENTITY, database.query("storage/objects.identity", column=column)
    )

    def resolve_table(suffix: str) -> str:
        parts = [*[objects.schema] * (objects.schema != "main"), f"{name}_{suffix}"]
        return database.render("storage/objects.run_table", suffix=suffix, default=objects.quote(*parts).sql)

    guard = database.render("storage/objects.identity_guard", identity=resolve_table(IDENTITY), column=column)
    for macro in macros:
        body = database.query(macro.template, tables=resolve_table, run=run, **macro.arguments)
        parameters = [*macro.parameters, "segment := null", "run := null"]
        objects.create_macro(f"{name}_{macro.suffix}", macro.suffix, parameters, body, guard, macro.comment)
