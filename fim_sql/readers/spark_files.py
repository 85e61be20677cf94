"""Parquet and CSV files that Spark's executors read, on any file system."""

import re
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from fim_sql.config.locations import Location, Url
from fim_sql.engines import Column, Engine, Relation, StatementError
from fim_sql.engines.duckdb_engine import DuckEngine
from fim_sql.errors import InputError, UsageError
from fim_sql.readers.delimited import DELIMITERS
from fim_sql.readers.discovery import InputFile, list_local_files, reject_delta_files
from fim_sql.readers.parquet import group_by_schema
from fim_sql.readers.raw_table import ColumnHints, Dialect, RawTable


def read_spark_files(
    engine: Engine, locations: Sequence[Location], dialect: Dialect, hints: ColumnHints
) -> list[RawTable]:
    """A name that does not end in .csv or .tsv is Parquet: a file, a directory or a pattern."""
    name = str(locations[0]) + (f" and {len(locations) - 1:,} more" if len(locations) > 1 else "")
    for location in locations:
        if isinstance(location, Url) and location.has_secret:  # Spark logs and quotes its paths.
            raise UsageError(
                f"Spark takes credentials from its own configuration. Remove them from {location}."
            )
        if re.search(r"^-$|\.(dat|txt|arff|xlsx?|jsonl?|ndjson)(\.gz)?$", str(location)):
            raise UsageError(
                f"Spark reads only Parquet and CSV files, not {location}. Use `engine='duckdb'`."
            )
    paths = list(map(str, locations))
    try:
        if re.search(r"(?i)\.[ct]sv(\.gz)?/?$", paths[0]):
            return [_read_csv(engine, name, paths, dialect, hints)]
        return _read_parquet(engine, name, paths)
    except StatementError as error:
        raise InputError(f"Cannot read {name}: {str(error).splitlines()[0]}") from error


def _read_csv(
    engine: Engine, name: str, paths: Sequence[str], dialect: Dialect, hints: ColumnHints
) -> RawTable:
    if hints.where or hints.value or dialect.header is False or hints.layout == "basket":
        raise UsageError(
            "On Spark a CSV file needs a header and the long layout, and cannot go with `where` or `value`. "
            "Give it Parquet, a table or a DataFrame."
        )
    first_line = "".join(
        row.value for row in engine.fetch_rows(engine.limit_rows(_read_paths(engine, paths[:1], "text"), 1))
    )
    delimiter = dialect.delimiter or max(DELIMITERS, key=first_line.count)
    relation = _read_paths(
        engine,
        paths,
        "csv",
        header="true",
        sep=delimiter,
        mode="FAILFAST",
        # Checking that the headers of several files agree would also reject an empty header cell in one.
        enforceSchema=str(len(paths) == 1 and Path(paths[0]).is_file()),
        escape='"',
        ignoreLeadingWhiteSpace="true",
    )
    raw_table = RawTable.from_relation(name, engine, relation)
    columns = [Column(column.name.strip(), column.kind) for column in raw_table.columns]
    return replace(raw_table, columns=columns, dialect=dialect, delimiter=delimiter)


def _read_parquet(engine: Engine, name: str, paths: Sequence[str]) -> list[RawTable]:
    """Spark would take one file's schema for that of all, so local files are first grouped by theirs."""
    files: list[InputFile] = []
    with suppress(InputError):  # They are on another file system.
        files = list_local_files(paths)
    if not files:
        return [
            RawTable.from_relation(name, engine, _read_paths(engine, paths, "parquet", mergeSchema="true"))
        ]
    reject_delta_files(files)
    with closing(DuckEngine(engine.resources)) as local_engine:
        groups = group_by_schema(local_engine, files)
    raw_tables = []
    for group in groups:
        first, is_subset = group[0], len(groups) > 1
        options = (
            {"basePath": str(Path(first.path).parents[first.depth])} if is_subset and first.depth else {}
        )
        group_paths = [file.path for file in group] if is_subset or not first.depth else paths
        relation = _read_paths(engine, group_paths, "parquet", **options)
        raw_table = RawTable.from_relation(first.name if is_subset else name, engine, relation)
        if indexes := [index for key in first.partition_keys for index in raw_table.find_columns(key)]:
            table = engine.query(
                "readers/parquet.replace_null_partitions",
                table=raw_table.table,
                width=len(raw_table.columns),
                indexes=indexes,
            )
            raw_table = replace(raw_table, table=table)
        raw_tables.append(raw_table)
    return raw_tables


def _read_paths(engine: Engine, paths: Sequence[str], file_format: str, **options: str) -> Relation:
    """Spark takes every path for a pattern, and resolves it against the directory that it started in."""
    assert engine.file_reader
    patterns = [
        re.sub(r"[][{}*?\\]", r"\\\g<0>", str(Path(path).absolute())) if Path(path).exists() else path
        for path in paths
    ]
    return engine.file_reader.read(patterns, file_format, **options)
