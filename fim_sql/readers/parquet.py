"""Parquet files, local or remote. Those with the same schema and partition columns are read in one scan."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from urllib.parse import unquote

from fim_sql.engines import Column, Engine, Relation, StatementError
from fim_sql.errors import InputError
from fim_sql.readers.discovery import InputFile
from fim_sql.readers.raw_table import SAMPLE_FILES, RawTable, decode_binary_column
from fim_sql.readers.text_file import escape_paths
from fim_sql.readers.user_sql import quote_literal

PARQUET_SUFFIXES = (".parquet", ".pq")
PARQUET_MAGIC = b"PAR1\x15"
NULL_PARTITIONS = ("__HIVE_DEFAULT_PARTITION__", "NULL")  # DuckDB 1.4 writes the second.
MAX_DECIMAL_DIGITS = 38


def read_parquet_files(engine: Engine, files: Sequence[InputFile]) -> list[RawTable]:
    # A shell expands a wildcard itself, so a directory in which the named files differ is an optional column.
    directories = {frozenset(file.named_partitions) for file in files}
    differing = frozenset.union(*directories) - frozenset.intersection(*directories)
    optional_keys = sorted({directory.partition("=")[0] for directory in differing})
    try:
        return [_read_group(engine, group, optional_keys) for group in group_by_schema(engine, files)]
    except StatementError as error:
        file = next((file for file in files if file.path in str(error)), files[0])
        cause = str(error).replace(file.path, file.name)
        raise InputError(f"{file.name} is not a whole Parquet file: {cause}") from error


def group_by_schema(engine: Engine, files: Sequence[InputFile]) -> list[Sequence[InputFile]]:
    if len(files) == 1:
        return [files]
    schemas = engine.fetch("readers/parquet.group_by_schema", paths=escape_paths(file.path for file in files))
    schema_ids = {os.path.normpath(path): index for index, row in enumerate(schemas) for path in row.paths}
    groups = defaultdict(list)
    for file in files:
        groups[schema_ids[os.path.normpath(file.path)], file.partition_keys].append(file)
    return list(groups.values())


@dataclass(frozen=True)
class _RemoteParquet:
    engine: Engine
    table: Relation
    sample_table: Relation

    def fetch_columns(self, indexes: Sequence[int]) -> Relation:
        columns = self.engine.query("readers/raw_table.select_fields", table=self.table, indexes=indexes)
        return self.engine.materialize(columns, "remote_rows", ordered=True)


def _read_group(engine: Engine, files: Sequence[InputFile], optional_keys: Sequence[str]) -> RawTable:
    """Read files of one schema as a raw table, with a further column for each partition key."""
    first = files[0]
    first_rows = engine.query("readers/parquet.read_file", paths=escape_paths([first.path]))
    stored = engine.describe_columns(first_rows)
    # DuckDB reads the widest decimals as floats, and renames `milk` to `milk_1` beside `Milk`.
    may_differ = any(column.kind == "float" or re.search(r"_\d+$", column.name) for column in stored)
    fields = list(_iterate_top_level_fields(engine, first)) if may_differ else []
    columns = [
        replace(decode_binary_column(column), name=fields[index].name if fields else column.name)
        for index, column in enumerate(stored)
    ]
    schema = RawTable(first.name, engine, first_rows, columns)
    keys = [
        key
        for key in dict.fromkeys((*first.partition_keys, *optional_keys))
        if not schema.find_columns(unquote(key))
    ]

    def query_files(selected: Sequence[InputFile]) -> Relation:
        return engine.query(
            "readers/parquet.read_fields",
            paths=escape_paths(file.path for file in selected),
            columns=stored,
            partition_patterns=[rf".*[/\\]{_escape_regex(key)}=([^/\\]*)[/\\]" for key in keys],
            null_values=NULL_PARTITIONS,
        )

    table = query_files(files)
    sample_table = query_files(files[:SAMPLE_FILES]) if len(files) > SAMPLE_FILES else table
    return replace(
        schema,
        table=table,
        columns=[*columns, *(Column(unquote(key), "text") for key in keys)],
        untyped_columns=range(len(stored), len(stored) + len(keys)),
        rounded_columns={i for i, field in enumerate(fields) if (field.precision or 0) > MAX_DECIMAL_DIGITS},
        optional_columns={i for i, key in enumerate(keys, len(stored)) if key not in first.partition_keys},
        sql_reference=f"read_parquet({quote_literal(first.name)})",
        file_names=[file.name for file in files],
        sample_table=sample_table,
        remote=_RemoteParquet(engine, table, sample_table) if any(file.is_remote for file in files) else None,
    )


def _iterate_top_level_fields(engine: Engine, file: InputFile) -> Iterator[SimpleNamespace]:
    """Yield the `name` and `precision` of each column, as the file stores them."""
    pending_children = 0
    for field in engine.fetch("readers/parquet.list_fields", paths=escape_paths([file.path]))[1:]:
        if not pending_children:
            yield field
        pending_children += (field.num_children or 0) - bool(pending_children)


def _escape_regex(text: str) -> str:
    return re.sub(r"[^\w\x80-\U0010ffff]", lambda match: rf"\x{ord(match[0]):02x}", text)
