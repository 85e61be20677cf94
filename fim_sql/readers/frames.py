"""Python objects: data frames, matrices and lists of baskets. None of their libraries is imported."""

import json
import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any, cast

from fim_sql.engines import Column, Engine, StatementError
from fim_sql.errors import InputError, UsageError
from fim_sql.readers.json_lines import import_lists
from fim_sql.readers.raw_table import RawTable


class _InvalidItemError(Exception):
    """A basket contains a collection. The message is the name of its type."""


def read_python_object(engine: Engine, source: Any, layout: str | None) -> RawTable:
    """Read a data frame, a one-hot matrix or an iterable of baskets."""
    name = f"the {type(source).__name__}"
    if hasattr(type(source), "collect_schema") and hasattr(type(source), "collect"):
        source = source.collect()
    for method in ("to_list", "to_pylist"):  # A series or an array holds baskets, not columns.
        if hasattr(type(source), method) and not hasattr(type(source), "schema"):
            source = getattr(source, method)()
    if raw_table := _read_frame(engine, name, source):
        return raw_table
    if (one_hot_rows := _convert_one_hot_matrix(name, source, layout)) is not None:
        return replace(
            RawTable.from_lists(name, engine, import_lists(engine, one_hot_rows)), implied_layout="onehot"
        )
    is_table = hasattr(source, "fetchone") or getattr(getattr(source, "dtype", None), "names", None)
    if is_table or not isinstance(source, Iterable) or isinstance(source, Mapping | bytes):
        raise _build_unsupported_source_error(name)
    baskets = cast(Any, source).tolist() if _is_matrix(source) else source
    try:
        return RawTable.from_lists(name, engine, import_lists(engine, map(_format_basket, baskets)))
    except _InvalidItemError as error:
        raise _build_unsupported_source_error(
            f"{name}, which holds a {error} where an item should be"
        ) from None


def read_tuples(engine: Engine, name: str, rows: Sequence[Sequence[object]]) -> RawTable:
    """Read rows of any lengths as unnamed text columns."""
    width = max(map(len, rows), default=1)
    lists = import_lists(engine, (_format_basket(row, _format_value) for row in rows))
    table = engine.query("readers/grid.expand_cells", table=lists, width=width)
    return RawTable(name, engine, table, [Column("", "text")] * width, untyped_columns=range(width))


def _read_frame(engine: Engine, name: str, frame: Any) -> RawTable | None:
    """Return None if `engine` does not know the object as a data frame."""
    index_columns: Sequence[int] = ()
    if hasattr(type(frame), "iloc"):
        frame, index_columns = _normalize_pandas(frame)
    elif hasattr(type(frame), "get_column") and hasattr(type(frame), "with_columns"):
        frame = _normalize_polars(frame)
    try:
        table = None if hasattr(type(frame), "ngroups") else engine.import_dataframe(frame)
    except StatementError as error:
        raise InputError(f"Cannot read {name}: {error}") from error
    if not table:
        return None
    raw_table = RawTable.from_relation(name, engine, table)
    # DuckDB renames a column that differs from another only by case, but the name may be an item.
    names = frame.column_names if hasattr(type(frame), "column_names") else getattr(frame, "columns", ())
    columns = raw_table.columns
    if len(names) == len(columns):
        columns = [replace(column, name=str(label)) for column, label in zip(columns, names, strict=True)]
    return replace(raw_table, columns=columns, index_columns=index_columns)


def _normalize_pandas(frame: Any) -> tuple[Any, Sequence[int]]:
    """Return a frame that DuckDB reads correctly, and the columns that a named index became."""
    index_columns = range(0)
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame, index_columns = frame.reset_index(), range(frame.index.nlevels)
    frame = frame.copy(deep=False)
    for index, dtype in enumerate(frame.dtypes):
        value_type = dtype.categories.dtype if hasattr(dtype, "categories") else dtype
        if hasattr(dtype, "fill_value"):
            frame.isetitem(index, frame.iloc[:, index].sparse.to_dense())
        elif str(value_type).startswith(("interval", "period")):
            frame.isetitem(index, frame.iloc[:, index].astype(object).map(_format_value))
        elif str(dtype) == "object":
            frame.isetitem(index, _unify_types(frame.iloc[:, index]))
    return frame, index_columns


def _unify_types(series: Any) -> Any:
    """Given numbers and text in one column, DuckDB would read "007" as 7."""
    types = set(map(type, series.dropna()))
    if types and all(issubclass(t, Iterable) and not issubclass(t, str | bytes | Mapping) for t in types):
        return series.map(lambda basket: _format_basket(basket, _format_value))
    if len(types) < 2:
        return series
    fits_float = all(issubclass(t, numbers.Real) for t in types) and series.dropna().abs().max() < 2**53
    return series.astype(float) if fits_float else series.map(_format_value)


def _normalize_polars(frame: Any) -> Any:
    """DuckDB cannot import these types through Arrow, even in a column that nothing reads."""
    for name, dtype in frame.schema.items():
        if str(dtype) in ("Null", "Int128", "UInt128"):
            frame = frame.cast({name: str})
        elif str(dtype) in ("List(Null)", "List(Int128)", "List(UInt128)"):
            frame = frame.cast({name: list[str]})
        elif str(dtype) == "Object":  # Arrow would hold each object's address.
            series = frame.get_column(name)
            has_lists = any(isinstance(cell, list | tuple | set | frozenset) for cell in series)
            texts = [
                _format_basket(cell, _format_value) if has_lists else _format_value(cell) for cell in series
            ]
            frame = frame.with_columns(type(series)(name, texts, dtype=list[str] if has_lists else str))
    return frame


def _convert_one_hot_matrix(name: str, source: Any, layout: str | None) -> Iterable[list[str]] | None:
    """Return the indexes of each row's non-zero columns, or None if the source is not a one-hot matrix."""
    if hasattr(source, "tocsr"):
        matrix = source.tocsr(copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        _reject_negative_cells(name, matrix.data)
        bounds = zip(matrix.indptr[:-1].tolist(), matrix.indptr[1:].tolist(), strict=True)
        return (list(map(str, matrix.indices[start:end].tolist())) for start, end in bounds)
    if _is_matrix(source) and getattr(getattr(source, "dtype", None), "kind", "O") in "biuf":
        matrix = source.__array__()
        if layout == "onehot" or ((matrix == 0) | (matrix == 1) | (matrix != matrix)).all():
            _reject_negative_cells(name, matrix)
            return (list(map(str, (row > 0).nonzero()[0].tolist())) for row in matrix)
        if not layout and ((matrix == 0).sum(axis=1) > 1).any():
            raise InputError(
                f"The rows of {name} may hold quantities or the numbers of items. "
                "Add `layout='onehot'` for the first, or `layout='basket'` for the second."
            )
    if (isinstance(source, list | tuple) or _is_matrix(source)) and _are_flag_rows(source):
        return ([str(index) for index, is_set in enumerate(row) if is_set] for row in source)
    return None


def _is_matrix(source: object) -> bool:
    return getattr(source, "ndim", None) == 2 and hasattr(source, "tolist")


def _reject_negative_cells(name: str, cells: Any) -> None:
    if (cells < 0).any():
        raise InputError(f"A one-hot matrix holds flags or quantities, but {name} has negative numbers.")


def _are_flag_rows(rows: Sequence[Any]) -> bool:
    """Whether rows of one length hold only booleans, or only 0 and 1 in more than two columns."""
    if len(rows) == 0 or not hasattr(rows[0], "__len__") or isinstance(rows[0], str | Mapping | set):
        return False
    width = len(rows[0])

    def is_flag(cell: object) -> bool:
        is_boolean = type(cell).__name__ in ("bool", "bool_")
        return is_boolean or (width > 2 and isinstance(cell, numbers.Real) and cell in (0, 1))

    return width > 0 and all(
        hasattr(row, "__len__") and len(row) == width and all(map(is_flag, row)) for row in rows
    )


def _format_basket(
    basket: object, format_item: Callable[[object], str | None] | None = None
) -> list[str | None] | None:
    if _is_missing(basket):
        return None
    if isinstance(basket, str | bytes | Mapping) or not isinstance(basket, Iterable):
        raise InputError(f"A basket must be a list, tuple or set of items, not {basket!r}.")
    if getattr(basket, "ndim", 1) > 1 or hasattr(basket, "columns"):
        raise InputError(f"A basket must be a list, tuple or set of items, not a {type(basket).__name__}.")
    return list(map(format_item or _format_item, basket))


def _format_item(item: object) -> str | None:
    """A tuple, such as `("colour", "red")`, is one item. Any other collection means a wrong source."""
    if not isinstance(item, str | int | tuple | bytes | Enum) and isinstance(item, Iterable):
        raise _InvalidItemError(type(item).__name__)
    return _format_value(item)


def _format_value(value: object) -> str | None:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, dict):
        return json.dumps(value, default=str, skipkeys=True, ensure_ascii=False)
    if _is_missing(value):
        return None
    is_whole_float = type(value).__name__.startswith("float") and float(cast(float, value)).is_integer()
    return str(int(cast(float, value)) if is_whole_float else value)


def _is_missing(value: object) -> bool:
    is_nan = isinstance(value, numbers.Real) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def _build_unsupported_source_error(description: str) -> UsageError:
    return UsageError(
        f"Cannot mine {description}. "
        "Give paths, a relation, a data frame, a one-hot matrix or a list of baskets."
    )
