"""Create, find and drop fim-sql's objects in one schema of a DuckDB database.

An object is fim-sql's if its definition holds a marker and it has a comment. A user's comment therefore
changes nothing, while an object that they rebuild, or whose comment they remove, is theirs.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from fim_sql.engines import Engine, Relation, StatementError
from fim_sql.engines.database import Database
from fim_sql.errors import UnavailableError, format_names
from fim_sql.storage.metadata import FORMAT_VERSION, RunMetadata
from fim_sql.storage.migrations import LEGACY_COMMENT, is_legacy_object, upgrade_metadata
from fim_sql.storage.schema import MACROS, OBJECT_COMMENTS, PRODUCT_TABLES, describe_column

MARKER = "fim-sql result: "
# DuckDB copies a table's whole definition for each comment, so the time is quadratic in the columns.
MAX_COMMENTED_ATTRIBUTES = 100


@dataclass(frozen=True)
class CatalogEntry:
    """`kind` is "table", "view" or "macro table", as DuckDB's statements spell it."""

    name: str
    kind: str
    comment: str | None
    definition: str

    def is_owned_as(self, suffix: str) -> bool:
        """The marker names the suffix, since the `rule_items` of run "a" is the `items` of run "a_rule"."""
        has_marker = re.search(rf"{MARKER}{suffix}\b", self.definition) and self.comment is not None
        return bool(has_marker) or is_legacy_object(suffix, self.comment)


def build_foreign_objects_error(names: Iterable[str], parameter: str = "name") -> UnavailableError:
    return UnavailableError(
        f"The database has {format_names(names)}, which this run did not create and will not replace. "
        f"Choose another `{parameter}`."
    )


class SchemaObjects:
    """The objects of `schema`, or else of the database's current schema, as they were when first listed."""

    def __init__(self, database: Database, schema: str | None) -> None:
        self.database, self._catalog = database, database.describe_catalog()
        self.schema = schema or self._catalog.schema
        self._is_schema_explicit = schema is not None
        self._user_comments: dict[tuple[bytes, str | None], str] = {}

    def qualify(self, name: str) -> Relation:
        return self.quote(self._catalog.name, self.schema, name)

    def quote(self, *parts: str) -> Relation:
        return Relation(self.database.render("storage/objects.qualified_name", parts=parts))

    def read_metadata(self, run_name: str) -> RunMetadata:
        """Read a run's metadata. Raise `UnavailableError` if it is missing, invalid or of a newer format."""
        table_name = f"{run_name}_run"
        if not self.has_run(run_name):
            raise UnavailableError(f"The database has no run named {run_name!r}. {self._suggest_runs()}")
        rows = self.database.fetch_rows(self.qualify(table_name))
        invalid = f"Invalid metadata table {table_name!r}: {{}}. Mine again with another `name`."
        if len(rows) != 1 or not isinstance(getattr(rows[0], "format_version", None), int):
            found = "no such column" if len(rows) == 1 else f"{len(rows):,} rows"
            raise UnavailableError(invalid.format(f"expected 1 row with a format_version, found {found}"))
        if rows[0].format_version > FORMAT_VERSION:
            raise UnavailableError(
                f"The run {run_name!r} has format {rows[0].format_version}, and this release reads formats "
                f"up to {FORMAT_VERSION}. Upgrade fim-sql."
            )
        try:
            return upgrade_metadata(vars(rows[0]))
        except (KeyError, TypeError, ValueError) as error:
            raise UnavailableError(invalid.format(f"a column is missing or malformed ({error})")) from error

    def has_run(self, run_name: str) -> bool:
        return any(entry.is_owned_as("run") for entry in self._find_entries(f"{run_name}_run", "run"))

    def require_replaceable(self, suffixes_by_name: Mapping[str, str], parameter: str = "name") -> None:
        """Raise `UnavailableError` unless each name is free, or is fim-sql's object of that suffix."""
        if self._catalog.type != "duckdb":  # Atomic replacement needs DuckDB's transactions and comments.
            raise UnavailableError(
                f"The current database, {self._catalog.name!r}, is a {self._catalog.type} catalog, and "
                "results are stored only in DuckDB's own. USE a DuckDB database and qualify `table`, or set "
                "`store=False`."
            )
        if self._catalog.is_read_only:
            remedy = (
                "Set `store=False`, and export" if parameter == "name" else f"Drop `{parameter}`, or export"
            )
            raise UnavailableError(f"The database is read-only. {remedy} to files.")
        if foreign_names := [
            entry.name
            for name, suffix in suffixes_by_name.items()
            for entry in self._find_entries(name, suffix)
            if not entry.is_owned_as(suffix)
        ]:
            raise build_foreign_objects_error(foreign_names, parameter)

    @contextmanager
    def replace_objects(self, suffixes_by_name: Mapping[str, str]) -> Iterator[None]:
        """In one transaction, drop fim-sql's objects of these names and let the block create the new ones."""
        database = self.database
        try:
            with database.open_transaction():
                if self._is_schema_explicit:
                    database.execute(
                        "storage/objects.create_schema", name=self.quote(self._catalog.name, self.schema)
                    )
                column_comments = self._fetch_column_comments()
                for name, suffix in suffixes_by_name.items():
                    for entry in self._find_entries(name, suffix):
                        if entry.is_owned_as(suffix):
                            self._drop(entry, suffix, column_comments.get(_fold_case(name), {}))
                yield
        except StatementError as error:
            raise UnavailableError(f"Cannot store the results: {error}") from error

    def create_table(self, name: str, suffix: str, rows: Relation, engine: Engine) -> None:
        constraint = self.database.render("storage/objects.marker_constraint", marker=MARKER + suffix)
        self.database.create_table(self.qualify(name).sql, rows, engine, constraint)
        self._add_comments("table", name, suffix, OBJECT_COMMENTS[suffix])

    def create_view(self, name: str, suffix: str, query: Relation) -> None:
        self.database.execute(
            "storage/objects.create_view", name=self.qualify(name), query=query, marker=MARKER + suffix
        )
        self._add_comments("view", name, suffix, OBJECT_COMMENTS[suffix])

    def create_macro(
        self, name: str, suffix: str, parameters: Sequence[str], query: Relation, guard: str, comment: str
    ) -> None:
        self.database.execute(
            "storage/objects.create_macro",
            name=self.qualify(name),
            parameters=parameters,
            query=query,
            guard=guard,
            marker=MARKER + suffix,
        )
        self._add_comments("macro table", name, suffix, comment)

    def _drop(self, entry: CatalogEntry, suffix: str, column_comments: Mapping[str, str]) -> None:
        """Drop an object, and remember the comments on it that fim-sql did not write."""
        key = _fold_case(entry.name)
        if entry.comment and entry.comment not in (LEGACY_COMMENT, OBJECT_COMMENTS.get(suffix)):
            self._user_comments[key, None] = entry.comment
        for column, comment in column_comments.items():
            if suffix != "identity" and comment != describe_column(suffix, column):
                self._user_comments[key, column] = comment
        self.database.execute("engines/statements.drop", kind=entry.kind, name=self.qualify(entry.name))

    def _add_comments(self, kind: str, name: str, suffix: str, default_comment: str) -> None:
        key, qualified_name = _fold_case(name), self.qualify(name)
        columns = [] if suffix in MACROS else self.database.to_relation(qualified_name).columns
        column_comments = {}
        for index, column in enumerate(columns):
            is_skipped = suffix in PRODUCT_TABLES and index >= 2 + MAX_COMMENTED_ATTRIBUTES
            default = default_comment if suffix == "identity" else describe_column(suffix, column)
            if comment := self._user_comments.get((key, column), None if is_skipped else default):
                column_comments[column] = comment
        self.database.execute(
            "storage/objects.add_comments",
            kind=kind,
            name=qualified_name,
            comment=self._user_comments.get((key, None), default_comment),
            column_comments=column_comments,
        )

    def _fetch_column_comments(self) -> dict[bytes, dict[str, str]]:
        comments: dict[bytes, dict[str, str]] = {}
        for row in self.database.fetch("storage/objects.list_column_comments", **self._scope):
            comments.setdefault(_fold_case(row.table_name), {})[row.column_name] = row.comment
        return comments

    def _suggest_runs(self) -> str:
        tables = self.database.fetch("storage/objects.list_run_tables", catalog=self._catalog.name)
        runs = [
            row for row in tables if CatalogEntry(row.name, "table", row.comment, row.sql).is_owned_as("run")
        ]
        if names := [row.name.removesuffix("_run") for row in runs if row.schema == self.schema]:
            return f"It has {format_names(names)}: choose one with `name`."
        if runs:
            return (
                f"It has runs in {format_names({row.schema: 0 for row in runs})}: choose one with `schema`."
            )
        return "Store one by mining with `db`."

    def _find_entries(self, name: str, suffix: str) -> list[CatalogEntry]:
        entries = self._macros if suffix in MACROS else self._tables_and_views
        return [entry for entry in entries if _fold_case(entry.name) == _fold_case(name)]

    @cached_property
    def _tables_and_views(self) -> list[CatalogEntry]:
        # A temporary object of the caller's would hide ours of the same name. The engine's never do.
        rows = self.database.fetch(
            "storage/objects.list_tables_and_views", includes_temporary=not self.database.alias, **self._scope
        )
        return [CatalogEntry(**vars(row)) for row in rows]

    @cached_property
    def _macros(self) -> list[CatalogEntry]:
        return [
            CatalogEntry(**vars(row))
            for row in self.database.fetch("storage/objects.list_macros", **self._scope)
        ]

    @property
    def _scope(self) -> dict[str, str]:
        return {"catalog": self._catalog.name, "schema": self.schema}


def _fold_case(name: str) -> bytes:
    """DuckDB ignores the case of ASCII letters only."""
    return name.encode().lower()
