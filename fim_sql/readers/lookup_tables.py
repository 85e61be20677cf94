"""Read the tables that describe items or baskets: `products`, `categories` and `orders`."""

import glob
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from fim_sql.config.locations import is_url
from fim_sql.engines import Column, Engine
from fim_sql.errors import InputError, format_names
from fim_sql.readers.discovery import STANDARD_INPUT, get_format_suffix
from fim_sql.readers.files import FILE_SUFFIXES
from fim_sql.readers.frames import read_tuples
from fim_sql.readers.raw_table import ColumnHints, Dialect, RawTable, SourcePart
from fim_sql.readers.source import list_source_names, open_source

_HINTS = ColumnHints(layout="categorical")  # Any column may hold any text.


def read_lookup_table(
    engine: Engine,
    source: Any,
    parameter: str,
    *,
    encoding: str | None = None,
    db: Path | None = None,
    connection: Any = None,
    is_headerless: Callable[[RawTable], bool] | None = None,
) -> RawTable:
    """Copy a path, URL, frame, dict, list of rows, or table of `db` or `connection`, into `engine`.

    The first row of a text file names its columns, unless `is_headerless` says otherwise of the result.
    """
    if isinstance(source, dict):
        source = [_build_row(key, description) for key, description in source.items()]
    if isinstance(source, list | tuple) and not list_source_names(source):
        return _read_rows(engine, f"the table of {parameter}", source)
    has_database = connection is not None or (db is not None and db.is_file())
    table = source if has_database and is_table_name(source) else None

    def copy_parts(parts: Sequence[SourcePart]) -> RawTable:
        if len(parts) > 1:
            raise InputError(
                f"`{parameter}` takes one table, but its files have {len(parts)} different schemas."
            )
        raw_table = parts[0].read_table(_HINTS)
        raw_table = raw_table.fetch_columns(range(len(raw_table.columns)))
        if raw_table.remote:
            return raw_table
        if raw_table.reader is engine:
            copy = engine.materialize(raw_table.table, parameter, ordered=True)
        else:
            copy = engine.copy_table(raw_table.reader, raw_table.table, parameter)
        return replace(
            raw_table, reader=engine, table=copy, sample_table=None, text_bytes=0, is_slow_to_scan=False
        )

    def read_source(header: bool | None) -> RawTable:
        dialect = Dialect(encoding=encoding, header=header)
        with open_source(
            engine,
            None if table else source,
            table=table,
            db=db,
            connection=connection,
            dialect=dialect,
            hints=_HINTS,
        ) as opened:
            return opened.scan(copy_parts)

    raw_table = read_source(header=None)
    if raw_table.head_rows is None or not (is_headerless and is_headerless(raw_table)):
        return raw_table
    raw_table = _name_levels(read_source(header=False))
    note = (
        f"{raw_table.source_name} has no header, so its columns are {format_names(raw_table.column_names)}."
    )
    return replace(raw_table, notes=[*raw_table.notes, note])


def is_table_name(source: object) -> bool:
    """Whether a lookup table's source is a string that names no file, and does not look like a file name."""
    if not isinstance(source, str) or source == STANDARD_INPUT or is_url(source):
        return False
    is_path = os.path.lexists(source) or "/" in source or glob.escape(source) != source
    return not (is_path or get_format_suffix(source) in FILE_SUFFIXES)


def _build_row(key: object, description: Any) -> Any:
    if isinstance(description, Mapping):
        return {"item": key, **description}
    return [key, *(description if isinstance(description, list | tuple) else [description])]


def _read_rows(engine: Engine, name: str, rows: Sequence[Any]) -> RawTable:
    """Dicts name their columns, and other rows do not."""
    if not all(isinstance(row, Mapping) for row in rows):
        return _name_levels(read_tuples(engine, name, rows))
    keys = list(dict.fromkeys(key for row in rows for key in row))
    raw_table = read_tuples(engine, name, [[row.get(key) for key in keys] for row in rows])
    return replace(raw_table, columns=[Column(str(key), "text") for key in keys])


def _name_levels(raw_table: RawTable) -> RawTable:
    names = ["item", *(f"level{level}" for level in range(1, len(raw_table.columns)))]
    return replace(raw_table, columns=[Column(name, "text") for name in names])
