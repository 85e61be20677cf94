"""Find the files that a run reads, which no export may replace."""

import functools
import glob
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import duckdb

from fim_sql.config.locations import Location, Url, is_url, parse_location
from fim_sql.config.resources import is_spark_object
from fim_sql.engines import Engine, StatementError
from fim_sql.engines.database import is_database, open_database
from fim_sql.engines.duckdb_engine import DuckEngine
from fim_sql.engines.duckdb_session import run_interruptibly
from fim_sql.engines.file_systems import matches_location
from fim_sql.errors import InputError
from fim_sql.readers import list_locations
from fim_sql.readers.lookup_tables import is_table_name

ANY_DIRECTORY = "**/"
FILE_READERS = r"(read|sniff)_\w+|(parquet|delta|iceberg|sqlite)_scan|st_read"
SQL_PARAMETERS = ("where", "by", "value", "customer", "time", "stratify")
VIEW_HEADER = r'(?s)CREATE (?:"[^"]*"|[^"])*? AS '
MAX_NESTING = 50

type Node = dict[str, Any]
type RunQuery = Callable[[str], Sequence[Sequence[Any]]]


@dataclass(frozen=True)
class InputFiles:
    """`locations` are absolute. `patterns` stand for files whose directory or name is not known.

    `named` are the inputs as the user spelled them, for the run's recorded options."""

    locations: tuple[Location, ...] = ()
    patterns: tuple[str, ...] = ()
    named: tuple[Location, ...] = ()

    @classmethod
    def from_entries(cls, entries: Sequence[str], db: Path | None) -> Self:
        """Decode `to_entries`, for a database that is now at `db`."""
        locations = [parse_location(entry) for entry in entries if not entry.startswith(ANY_DIRECTORY)]
        directory = db.resolve().parent if db else Path()
        return cls(
            tuple(each if isinstance(each, Url) else directory / each for each in locations),
            tuple(entry for entry in entries if entry.startswith(ANY_DIRECTORY)),
        )

    def to_entries(self, db: Path | None) -> list[str]:
        """Encode the files to store. A path is also given relative to `db`, since both may be moved."""
        entries = [*map(str, self.locations), *self.patterns]
        for path in self.locations:
            with suppress(ValueError):  # On Windows it may be on another drive.
                if db and isinstance(path, Path):
                    entries.append(os.path.relpath(path, db.resolve().parent))
        return list(dict.fromkeys(entries))

    def add(self, *locations: Location | None) -> Self:
        resolve_directory = functools.cache(os.path.realpath)  # Thousands of files may share one.

        def resolve_path(path: Path) -> Path:
            directory, name = os.path.split(path)
            if name in ("", ".", "..") or path.is_symlink():
                return path.resolve()
            return Path(f"{resolve_directory(directory).rstrip(os.sep)}{os.sep}{name}")

        resolved = (resolve_path(each) if isinstance(each, Path) else each for each in locations if each)
        return replace(self, locations=(*self.locations, *resolved))

    def merge(self, other: InputFiles) -> Self:
        """Return the files of both, and the `named` files of this one."""
        return replace(self.add(*other.locations), patterns=self.patterns + other.patterns)

    def includes(self, output: Location) -> bool:
        if isinstance(output, Url):
            return any(isinstance(each, Url) and matches_location(each, output) for each in self.locations)
        target, paths = output.resolve(), [each for each in self.locations if isinstance(each, Path)]
        if not target.exists():
            return target in paths
        if any(path.full_match(pattern) for path in (target, output.absolute()) for pattern in self.patterns):
            return True
        return any(path.exists() and target.samefile(path) for path in paths)


def find_input_files(engine: Engine, parameters: Mapping[str, Any]) -> InputFiles:
    """Find the files behind the sources and SQL among the `parameters` of `mine`, or of a question."""
    db, connection = parameters.get("db"), parameters.get("connection")
    sources = [parameters.get(name) for name in ("source", "products", "categories", "orders")]
    named: list[Location] = []
    for source in sources:
        with suppress(InputError):  # The reader reports a missing file. The name may also be a table's.
            named += list_locations(source)
    statements = [f"from {parameters['table']}"] if parameters.get("table") else []
    statements += [parameters["query"]] if parameters.get("query") else []
    found = [
        str(Path("/dev/stdin").resolve() if str(each) == "-" else each)
        for each in named
        if isinstance(each, Path)
    ]
    for source in sources:
        found += _list_frame_files(source)
    if isinstance(engine, DuckEngine):
        if db or connection:
            statements += [f"from {name}" for name in sources[1:] if is_table_name(name)]
        for name in SQL_PARAMETERS:
            expressions = (
                [parameters[name]] if isinstance(parameters.get(name), str) else parameters.get(name)
            )
            statements += [f"select (\n{sql}\n)" for sql in expressions or () if not sql.isidentifier()]
        if len(named) == 1 and isinstance(named[0], Path) and named[0].is_file() and statements:
            db = named[0] if is_database(named[0]) else db
        found += _find_sql_files(engine, statements, sources, db, connection)
    elif statements:
        found += _list_spark_files(engine, statements)
    patterns = tuple(name for name in found if name.startswith(ANY_DIRECTORY))
    locations = [parse_location(name) for name in found if name not in patterns]
    urls = [each for each in named if isinstance(each, Url)]
    return InputFiles(patterns=patterns, named=tuple(named)).add(*urls, *locations)


def _list_frame_files(source: Any) -> list[str]:
    """Return the files that a lazy frame of Spark, Arrow or polars will read."""
    source_type = type(source)
    if is_spark_object(source):
        return [re.sub("^file:/+", "file:///", uri) for uri in source.inputFiles()]
    if source_type.__module__.startswith("pyarrow") and hasattr(source_type, "files"):
        return list(source.files)
    if source_type.__module__.startswith("polars") and hasattr(source_type, "explain"):
        scans = re.findall(
            r"SCAN \[(.*?)(, \.\.\. \d+ other sources?)?\]$", source.explain(optimized=False), re.M
        )
        paths = [(Path(name), is_truncated) for names, is_truncated in scans for name in names.split(", ")]
        return [
            f"{ANY_DIRECTORY}*{path.suffix}" if is_truncated else str(path) for path, is_truncated in paths
        ]
    return []


def _list_spark_files(engine: Engine, statements: Iterable[str]) -> list[str]:
    files = []
    for sql in statements:
        with suppress(StatementError):  # The reader reports it.
            files += _list_frame_files(
                engine.to_relation(engine.query("storage/inputs.wrap_statement", sql=sql))
            )
    return files


def _find_sql_files(
    engine: DuckEngine, statements: list[str], sources: Sequence[Any], db: Path | None, connection: Any
) -> list[str]:
    """Return the files that `statements`, and the DuckDB relations among `sources`, read."""
    files: list[str] = []
    for relation in sources:
        if isinstance(relation, duckdb.DuckDBPyRelation):

            def run_sql(sql: str, relation: duckdb.DuckDBPyRelation = relation) -> Sequence[Sequence[Any]]:
                return run_interruptibly(
                    lambda: cast(duckdb.DuckDBPyRelation, relation.query("fim_sql_source", sql)).fetchall()
                )

            with suppress(StatementError, duckdb.Error):  # The reader reports a closed connection.
                files += _SqlFileFinder(engine, run_sql).find_files([relation.sql_query(), *statements])
    if statements:
        with ExitStack() as stack:
            run_on_source: RunQuery = engine.run
            if connection is not None or (db and db.is_file()):
                opening = open_database(db, connection, engine.resources, writable=False)
                run_on_source = stack.enter_context(opening).run_query
            files += _SqlFileFinder(engine, run_on_source).find_files(statements)
    return files


class _SqlFileFinder:
    """Walks the syntax trees of statements, and of the views and macros that they use.

    `run_sql` runs a query where the statements will run, to read that catalog and to evaluate file names."""

    def __init__(self, engine: DuckEngine, run_sql: RunQuery) -> None:
        self._engine, self._run_sql = engine, run_sql
        self._visited: set[str] = set()

    def find_files(self, statements: Iterable[str]) -> list[str]:
        return [name for sql in statements for name in self._visit_statement(sql, {}, 0)]

    def _visit_statement(self, sql: str, arguments: Mapping[str, Node], depth: int) -> Iterator[str]:
        if (key := json.dumps([sql, arguments])) in self._visited or depth > MAX_NESTING:
            return
        self._visited.add(key)
        for node in _walk_tree(self._parse(sql), arguments):
            if node.get("type") == "BASE_TABLE":
                parts = [node[key] for key in ("catalog_name", "schema_name", "table_name") if node.get(key)]
                for view_sql in self._views.get(parts[-1].lower(), ()):
                    yield from self._visit_statement(view_sql, {}, depth + 1)
                if "." in (name := ".".join(parts)):  # DuckDB reads `from 'orders.csv'` as a file.
                    yield from self._expand_name(name)
            elif node.get("class") == "FUNCTION":
                yield from self._visit_call(
                    node["function_name"].lower(), node.get("arguments", []), depth + 1
                )

    def _visit_call(self, function: str, arguments: Sequence[Node], depth: int) -> Iterator[str]:
        if re.fullmatch(FILE_READERS, function) and arguments:
            names = self._evaluate_strings(arguments[0]["expression"])
            if names is None:
                extension = re.search("csv|parquet|json|xlsx|$", function)
                yield f"{ANY_DIRECTORY}*{extension[0] if extension else ''}*"
            for name in names or ():
                yield from self._expand_name(name)
        elif function in ("query", "query_table") and arguments:
            for text in self._evaluate_strings(arguments[0]["expression"]) or ():
                for sql in [text] if function == "query" else [f"from {text}", f"from {text!r}"]:
                    yield from self._visit_statement(sql, {}, depth)
        for parameters, sql in self._macros.get(function, ()):
            names = [each.get("name") or name for each, name in zip(arguments, parameters, strict=False)]
            bound = {name.lower(): each["expression"] for name, each in zip(names, arguments, strict=False)}
            yield from self._visit_statement(sql, bound, depth)

    def _evaluate_strings(self, expression: Node) -> list[str] | None:
        """Return the string or list of strings that an argument stands for, or None if that is unknown."""
        if expression["class"] == "COLUMN_REF":  # DuckDB takes the identifier in `read_csv("a.csv")` as text.
            return [name] if "." in (name := ".".join(expression["column_names"])) else None
        if any(node.get("class") == "PARAMETER" for node in _walk_tree(expression, {})):
            return None
        tree = self._parse("select 1")
        tree["statements"][0]["node"]["select_list"] = [expression]
        try:
            sql = self._engine.fetch_one("storage/inputs.unparse", tree=json.dumps(tree)).sql
            [[value]] = self._run_sql(sql)
        except StatementError:
            return None
        return [name for name in (value if isinstance(value, list) else [value]) if isinstance(name, str)]

    def _expand_name(self, name: str) -> Iterator[str]:
        if is_url(name):
            yield name
            return
        for directory in self._search_directories:
            yield from _expand_pattern(os.path.join(directory, os.path.expanduser(name)))  # noqa: PTH111, PTH118

    def _parse(self, sql: str) -> Any:
        with suppress(RecursionError, StatementError):
            return json.loads(self._engine.fetch_one("storage/inputs.parse", sql=sql).tree)
        return {}

    @cached_property
    def _search_directories(self) -> list[str]:
        [[search_path]] = self._run_sql(self._engine.render("storage/inputs.file_search_path"))
        return ["", *filter(None, search_path.split(","))]

    @cached_property
    def _views(self) -> dict[str, list[str]]:
        """The queries of the views of each name, in any schema."""
        views: dict[str, list[str]] = {}
        for name, sql in self._run_sql(self._engine.render("storage/inputs.list_views")):
            views.setdefault(name.lower(), []).append(re.sub(VIEW_HEADER, "", sql or "", count=1))
        return views

    @cached_property
    def _macros(self) -> dict[str, list[tuple[list[str], str]]]:
        macros: dict[str, list[tuple[list[str], str]]] = {}
        if self._run_sql != self._engine.run:  # The engine has none, and listing functions takes 15 ms.
            for name, parameters, sql in self._run_sql(self._engine.render("storage/inputs.list_macros")):
                macros.setdefault(name.lower(), []).append((parameters, sql))
        return macros


def _walk_tree(tree: Any, arguments: Mapping[str, Node]) -> list[Node]:
    """Return every node of a syntax tree, after replacing each parameter of a macro by its argument."""
    nodes, pending = [], [(tree, arguments)]
    while pending:
        value, bindings = pending.pop()
        if isinstance(value, dict):
            names = value["column_names"] if value.get("class") == "COLUMN_REF" else []
            if len(names) == 1 and names[0].lower() in bindings:
                value.clear()
                value.update(bindings[names[0].lower()])
                continue
            nodes.append(value)
            value = list(value.values())
        if isinstance(value, list):
            pending += [(child, bindings) for child in value]
    return nodes


def _expand_pattern(pattern: str) -> Iterator[str]:
    """Yield the existing files that a path, a directory or a glob pattern stands for."""
    if "\0" not in pattern:
        for match in map(Path, {pattern, *glob.glob(pattern, recursive=True, include_hidden=True)}):  # noqa: PTH207
            files = match.rglob("*") if match.is_dir() else [match]
            yield from (str(file.resolve()) for file in files if file.is_file())
