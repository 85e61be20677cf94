"""Store a run in Spark's catalog, which has no transactions.

Each run writes Parquet tables with names of its own, and the result names are views of them. The views are
replaced only once every table is written, so a run that fails leaves the previous results.
"""

import re
from collections.abc import Mapping, Sequence

from fim_sql.engines import Catalog, Relation, StatementError, lifetime
from fim_sql.errors import UnavailableError, UsageError, format_argument
from fim_sql.storage.migrations import is_legacy_object
from fim_sql.storage.objects import MARKER, build_foreign_objects_error
from fim_sql.storage.run import Run
from fim_sql.storage.schema import ALL_SUFFIXES, OBJECT_COMMENTS, PRODUCT_TABLES, VIEWS


class CatalogStore:
    """The objects of the run `name` in the session's current database."""

    def __init__(self, catalog: Catalog, name: str) -> None:
        if not re.fullmatch(r"\w+", name, re.ASCII):
            raise UsageError(
                f"Invalid {format_argument('name', name)}: Spark takes only letters, digits and underscores."
            )
        self._catalog, self._name = catalog, name.lower()
        self._comments = catalog.list_comments(f"{name}_")

    def require_replaceable(self, suffixes: Sequence[str]) -> None:
        names = [f"{self._name}_{suffix}" for suffix in suffixes if not self._is_owned(suffix)]
        if foreign_names := [name for name in names if name in self._comments]:
            raise build_foreign_objects_error(foreign_names)

    def write_run(self, run: Run, tables: Mapping[str, Relation]) -> None:
        """Save `tables` under new names, point the run's views at them, and drop the earlier tables."""
        self.require_replaceable([*tables, *VIEWS])
        catalog, prefix = self._catalog, self._name
        saved = {suffix: Relation(f"{prefix}_{suffix}_{run.metadata.run_id}") for suffix in tables}
        try:
            for suffix, rows in tables.items():
                catalog.save(rows, saved[suffix].sql)
            views = saved | {
                suffix: run.build_view(suffix, run.engine, saved.__getitem__) for suffix in VIEWS
            }
            lifetime.commit.begin()
            for suffix, query in reversed(views.items()):  # The metadata row comes last.
                catalog.replace_view(
                    f"{prefix}_{suffix}", query, f"{MARKER}{suffix}. {OBJECT_COMMENTS[suffix]}"
                )
            for suffix in filter(self._is_owned, {*PRODUCT_TABLES} - views.keys()):
                catalog.remove(f"{prefix}_{suffix}", "view")
            for name in self._comments:  # The tables of earlier runs, and of any that failed.
                if re.fullmatch(f"{prefix}_({'|'.join(ALL_SUFFIXES)})_[0-9a-f]{{32}}", name):
                    catalog.remove(name)
        except StatementError as error:
            raise UnavailableError(f"Cannot store the results: {str(error).splitlines()[0]}") from error

    def _is_owned(self, suffix: str) -> bool:
        comment = self._comments.get(f"{self._name}_{suffix}") or ""
        return comment.startswith(f"{MARKER}{suffix}.") or is_legacy_object(suffix, comment)
