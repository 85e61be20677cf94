"""Infer the layout, and the columns that hold the basket key and the items."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from fim_sql.errors import InputError, UsageError, format_argument, format_names
from fim_sql.readers import ColumnMappingError, RawTable
from fim_sql.readers import column_heuristics as heuristics
from fim_sql.transactions.column_evidence import ColumnEvidence
from fim_sql.transactions.input_plan import ColumnMapping
from fim_sql.transactions.item_lists import (
    ListFormat,
    are_collections,
    are_packed,
    have_interchangeable_parts,
    infer_list_format,
)
from fim_sql.transactions.layout_hints import (
    build_ambiguous_layout_error,
    build_packed_cells_error,
    format_arguments,
    reject_nested_objects,
)
from fim_sql.transactions.order_fields import has_sparse_keys

WIDE_LAYOUTS = ("onehot", "categorical")
ITEM_COLUMN_SAMPLE_SIZE = 50
# An inferred key is rejected if its baskets are this large on average, and most lines repeat an item.
IMPLAUSIBLE_BASKET_SIZE = 50


@dataclass(frozen=True)
class ResolvedMapping:
    """A `ColumnMapping` by the column indexes of one table. With no `key_indexes`, each row is a basket."""

    layout: str
    key_indexes: Sequence[int]
    item_indexes: Sequence[int]
    ignored_indexes: Sequence[int] = ()  # Ids and totals in a table with one row per basket.
    is_row_label: bool = False  # The key was inferred, and is discarded if two rows share a value.
    list_format: ListFormat = field(default_factory=ListFormat)
    flag_indexes: Collection[int] = ()  # The columns of a categorical table that are read as one-hot.

    def discard_row_label(self) -> ResolvedMapping:
        if not self.is_row_label:
            return self
        ignored_indexes = [*self.key_indexes, *self.ignored_indexes]
        return replace(self, key_indexes=[], ignored_indexes=ignored_indexes, is_row_label=False)

    def to_names(self, raw_table: RawTable, requested: ColumnMapping) -> ColumnMapping:
        """Return `requested`, completed with everything that was inferred."""
        key = tuple(raw_table.column_names[index] for index in self.key_indexes)
        items = tuple(raw_table.column_names[index] for index in self.item_indexes)
        has_one_item_column = len(items) == 1 and self.layout not in WIDE_LAYOUTS and not raw_table.is_ragged
        separators = self.list_format.separators
        return replace(
            requested,
            layout=self.layout,
            basket=() if self.is_row_label else key,
            row_label=key[0] if self.is_row_label else None,
            item=items if requested.item or has_one_item_column else (),
            detected_separator=separators[0] if len(separators) == 1 else None,
            item_column_sample=items[:ITEM_COLUMN_SAMPLE_SIZE] if self.layout in WIDE_LAYOUTS else (),
        )


def infer_layout(evidence: ColumnEvidence) -> str | None:
    """Return the layout that was requested or that the table clearly has, or None if it is ambiguous."""
    raw_table, requested, items = evidence.raw_table, evidence.requested, evidence.item_indexes
    if layout := requested.layout or (None if items else raw_table.implied_layout):
        # The reader has already turned a one-hot matrix into lists.
        return "basket" if raw_table.is_ragged and raw_table.implied_layout == layout == "onehot" else layout
    if items:
        is_list = evidence.find_list_columns(items) or _is_printed_list(evidence, evidence.key_indexes, items)
        return "basket" if requested.item_separator or is_list else "long"
    if requested.bins:
        return "categorical"
    keys = evidence.key_indexes or _find_key_columns(evidence)
    named_items = evidence.find_named_columns(evidence.candidate_indexes, heuristics.is_item_name)
    lists = evidence.find_list_columns(evidence.free_indexes)
    if len(lists) == 1:
        holds_objects = any(re.match(r'\["?\{', cell) for cell in evidence.sample[lists[0]])
        if not (keys and named_items and named_items != lists and holds_objects):
            return "basket"
    if len(_find_printed_lists(evidence, keys, evidence.free_indexes)) == 1:
        return "basket"
    if keys and named_items:
        return "long"
    return "onehot" if _is_onehot(evidence) else None


def resolve_mapping(evidence: ColumnEvidence, layout: str | None, follows_plan: bool) -> ResolvedMapping:
    """Choose the key and item columns for `layout`, or raise an error that suggests options.

    With `follows_plan`, the requested mapping was already checked against the values of another table.
    """
    raw_table = evidence.raw_table
    if layout is None:
        raise build_ambiguous_layout_error(evidence)
    if raw_table.is_ragged and layout != "basket":
        raise UsageError(
            f"`layout={layout!r}` needs named columns, but {raw_table.source_name} has only lists."
        )
    if layout == "long":
        mapping = _resolve_long_mapping(evidence)
    else:
        mapping = _resolve_wide_mapping(evidence, layout, follows_plan)
    _reject_rounded_values(evidence, mapping)
    return mapping


def describe_inferred_columns(raw_table: RawTable, requested: ColumnMapping, inferred: ColumnMapping) -> str:
    """Return the note that gives the inferred parameters, or "" if the user gave them all."""
    is_implied = raw_table.implied_layout or (
        requested.basket and requested.item and inferred.layout == "long"
    )
    arguments = format_arguments(
        layout=None if requested.layout or is_implied else inferred.layout,
        basket=None if requested.basket else inferred.key_columns,
        item=None if requested.item else inferred.item,
    )
    return f"Inferred {arguments}." if arguments else ""


def reject_printed_lists(raw_table: RawTable, mapping: ResolvedMapping) -> None:
    """Check the item column of a typed table whose baskets each had one line. It was not sampled before."""
    [index, *other_indexes] = mapping.item_indexes
    is_unsampled_text = raw_table.head_rows is None and raw_table.columns[index].kind == "text"
    if is_unsampled_text and not other_indexes and are_collections(raw_table.sample_columns([index])[index]):
        raise build_packed_cells_error(raw_table, index)


def _is_printed_list(evidence: ColumnEvidence, keys: Sequence[int], items: Sequence[int]) -> bool:
    """Whether the one item column holds printed lists. A typed table is not sampled for this alone."""
    raw_table = evidence.raw_table
    if len(items) > 1 or raw_table.columns[items[0]].kind != "text" or (keys and raw_table.head_rows is None):
        return False
    cells = evidence.sample[items[0]]
    # If a basket has several lines, brackets around bare words may be part of a name, such as [0, 10].
    is_quoted = any(re.match(r"""[\[{]['"]""", cell) for cell in cells)
    return are_collections(cells) and (is_quoted or not keys or evidence.is_unique(keys))


def _find_printed_lists(evidence: ColumnEvidence, keys: Sequence[int], indexes: Sequence[int]) -> list[int]:
    """Return the columns of printed lists among those named like items, or among all if none is."""
    named = [index for index in indexes if heuristics.resembles_item_name(evidence.names[index])]
    return [
        index
        for index in named or indexes
        if _is_printed_list(evidence, keys if evidence.raw_table.head_rows is not None else [], [index])
        and not any(re.match(r"""\[?\{\s*['"][^'"]*['"]\s*:""", cell) for cell in evidence.sample[index])
    ]


def _find_key_columns(evidence: ColumnEvidence) -> list[int]:
    """Return the columns named like a basket key that are filled on most lines, or on each basket's first."""
    return evidence.find_named_columns(evidence.candidate_indexes, heuristics.is_basket_name) or [
        index
        for index in evidence.candidate_indexes
        if heuristics.is_basket_name(evidence.names[index]) and has_sparse_keys(evidence.raw_table, [index])
    ]


def _is_onehot(evidence: ColumnEvidence) -> bool:
    id_indexes = _find_id_columns(evidence, evidence.free_indexes, "onehot")
    indexes = [index for index in evidence.free_indexes if index not in id_indexes]
    columns = [evidence.sample[index] for index in indexes]
    has_names = not all(map(heuristics.is_flag, evidence.list_names(indexes)))
    return (
        len(indexes) > 1 and has_names and any(map(any, columns)) and all(map(heuristics.are_flags, columns))
    )


def _resolve_long_mapping(evidence: ColumnEvidence) -> ResolvedMapping:
    """Choose the key and item columns of the layout that has one row for each item of a basket."""
    requested = evidence.requested
    keys = evidence.key_indexes or _find_key_columns(evidence)
    items = evidence.item_indexes or evidence.find_named_columns(
        evidence.candidate_indexes, heuristics.is_item_name
    )
    unused = [index for index in evidence.free_indexes if index not in (*keys, *items)]
    if requested.layout and len(unused) == (not keys) + (not items) > 0:
        if (
            not (keys or items)
            and evidence.is_header_inferred
            and not evidence.has_numeric_column_under_header()
        ):
            raise InputError(
                f"The first row of {evidence.raw_table.source_name} ({format_names(evidence.names)}) may be "
                "data. Add `header=False` if it is, or `header=True` if it names the columns."
            )
        keys, items = keys or unused[:1], items or unused[-1:]
    if (len(keys) != 1 and not requested.basket) or (len(items) != 1 and not requested.item):
        raise build_ambiguous_layout_error(evidence)
    _reject_list_columns(evidence, items)
    if not (requested.layout or (requested.basket and requested.item)):
        cells = evidence.sample[items[0]]
        has_one_line_per_key = not requested.item and evidence.is_unique(keys)
        if are_packed(cells) and (has_one_line_per_key or have_interchangeable_parts(cells)):
            raise build_packed_cells_error(evidence.raw_table, items[0])
    if not requested.basket:
        _validate_inferred_key(evidence, keys[0], items)
    return ResolvedMapping("long", keys, items)


def _validate_inferred_key(evidence: ColumnEvidence, key: int, items: Sequence[int]) -> None:
    """Reject a column that is named like a basket key, but groups many baskets, as a cashier's name does.

    Such groups repeat their items. They are also very large, or another column divides them into runs.
    """
    raw_table, line_count = evidence.raw_table, len(evidence.sample[key])
    repeat_count = line_count - evidence.count_distinct([key, *items, *evidence.segment_indexes])
    if repeat_count <= line_count / 5 or not heuristics.are_mostly_values(evidence.sample[key]):
        return
    key_count = evidence.count_distinct([key, *evidence.segment_indexes])
    finer_keys = [
        index
        for index in evidence.candidate_indexes
        if index not in items
        and evidence.is_grouped(index)
        and key_count < evidence.count_distinct([index]) == evidence.count_distinct([index, key])
        and line_count - evidence.count_distinct([index, *items]) <= repeat_count / 2
    ]
    if finer_keys or (repeat_count > line_count / 2 and line_count >= IMPLAUSIBLE_BASKET_SIZE * key_count):
        finer_keys.sort(key=lambda index: heuristics.are_dates(evidence.sample[index]))
        alternative = (
            format_argument("basket", evidence.names[finer_keys[0]]) if finer_keys else "`basket=COL`"
        )
        raise ColumnMappingError(
            f"Cannot infer `basket` for {raw_table.source_name}: {evidence.names[key]!r} has {key_count:,} "
            f"values in the first {line_count:,} rows, and {repeat_count:,} of those rows repeat an item "
            f"under the same value.\n  To name the key, add {alternative}, or "
            f"{format_argument('basket', evidence.names[key])}"
        )


def _resolve_wide_mapping(evidence: ColumnEvidence, layout: str, follows_plan: bool) -> ResolvedMapping:
    """Resolve the layouts that have one row per basket."""
    raw_table, requested = evidence.raw_table, evidence.requested
    has_other_columns = len(evidence.free_indexes) + bool(evidence.item_indexes) > 1
    id_indexes = _find_id_columns(evidence, evidence.free_indexes, layout) if has_other_columns else []
    items = evidence.item_indexes or _find_item_columns(
        evidence, layout, [index for index in evidence.free_indexes if index not in id_indexes]
    )
    reject_nested_objects(evidence, items)
    if len(items) > 1 and not raw_table.is_ragged:
        _reject_list_columns(evidence, items)
    if layout == "onehot" and not (requested.item or follows_plan):
        _reject_measure_columns(evidence, items)

    keys, is_row_label = evidence.key_indexes, False
    if not keys and (requested.row_label or not follows_plan):
        keys, is_row_label = _infer_wide_key(evidence, layout, id_indexes, items)
    names_item_columns = requested.item or (layout == "basket" and len(items) == 1)
    return ResolvedMapping(
        layout,
        keys,
        items,
        ignored_indexes=[index for index in id_indexes if index not in keys and not names_item_columns],
        is_row_label=is_row_label,
        list_format=infer_list_format(raw_table, items, requested) if layout == "basket" else ListFormat(),
        flag_indexes=[index for index in items if index in raw_table.flag_columns and not requested.layout],
    )


def _infer_wide_key(
    evidence: ColumnEvidence, layout: str, id_indexes: Sequence[int], items: Sequence[int]
) -> tuple[list[int], bool]:
    """Return the id column that names the baskets, if any, and whether it is only a row label."""
    named_keys = evidence.find_named_columns(
        [*id_indexes, *evidence.expression_indexes], heuristics.is_basket_name
    )
    other_ids = [
        index for index in id_indexes if evidence.names[index].lower() not in heuristics.TOTAL_LABELS
    ]
    keys = sorted(named_keys, key=lambda index: not evidence.is_unique([index]))[:1] or other_ids[:1]
    if named_keys and layout == "onehot" and not evidence.is_unique(keys):
        # Dummy-encoded order lines, with one item in each row, are the only rows that an inferred key merges.
        absent_values = {*heuristics.FALSE_MARKERS, "0.0"}
        if all(
            sum(cell.lower() not in absent_values for cell in row) <= 1 for row in evidence.zip_columns(items)
        ):
            return keys, False
    return keys, bool(keys)


def _find_item_columns(evidence: ColumnEvidence, layout: str, indexes: list[int]) -> list[int]:
    """Return those of `indexes` that hold the items of a layout with one row per basket."""
    source_name = evidence.raw_table.source_name
    if not indexes:
        raise InputError(f"{source_name} has no column left to hold items.")
    if evidence.raw_table.is_ragged:
        return indexes
    if layout == "basket":
        lists = evidence.find_list_columns(indexes) or _find_printed_lists(
            evidence, evidence.key_indexes, indexes
        )
        if len(lists) > 1:
            reject_nested_objects(evidence, lists)
            choices = ", or ".join(format_argument("item", name) for name in evidence.list_names(lists))
            raise InputError(f"{source_name} has several list columns. To choose one, add {choices}")
        return lists or indexes
    _reject_list_columns(evidence, indexes)
    names = evidence.list_names(indexes)
    is_header_data = len(names) > 1 and all(map(heuristics.is_flag, names)) and len(set(names)) < 3
    if layout == "onehot" and is_header_data and evidence.is_header_inferred:
        raise InputError(
            f"The first row of {source_name} looks like data, but should name the items. Add such a row, or "
            "`header=False` to number the items, or `header=True` if these are their names."
        )
    return indexes


def _find_id_columns(evidence: ColumnEvidence, indexes: Sequence[int], layout: str) -> list[int]:
    """Return the columns that identify the rows of a table with one row per basket, or hold their totals."""
    raw_table, names = evidence.raw_table, evidence.names
    has_unnamed_first_column = names[0] == "column1" and "column2" not in names

    def is_id_column(index: int) -> bool:
        if index in raw_table.index_columns:
            return True
        if layout == "onehot" and names[index].lower() in heuristics.TOTAL_LABELS:
            return not heuristics.are_flags(evidence.sample[index])
        is_named = heuristics.is_row_id_name(names[index]) or (has_unnamed_first_column and index == 0)
        if layout == "basket" or not (is_named or (layout == "onehot" and index == indexes[0])):
            return is_named
        cells, is_unique = evidence.sample[index], evidence.is_unique([index])
        if layout == "categorical" or all(map(heuristics.is_flag, cells)):
            return is_named and is_unique
        # In a very short table, a column of quantities may be unique too.
        return is_named or (is_unique and (len(cells) > 9 or not all(map(heuristics.is_amount, cells))))

    return [index for index in indexes if raw_table.columns[index].kind != "list" and is_id_column(index)]


def _reject_measure_columns(evidence: ColumnEvidence, items: Sequence[int]) -> None:
    """Reject the columns of a one-hot table that hold a measure of the basket, such as its day or its price.

    An item is absent from some rows. If most columns are boolean, an item is also mostly 0 or 1.
    """
    row_count = len(evidence.sample[0])
    if row_count < 3:
        return
    distinct_values = {index: set(evidence.sample[index]) for index in items}
    numeric = [index for index in items if not all(map(heuristics.is_flag, distinct_values[index]))]
    measures, has_sparse_column = [], len(numeric) < len(items)
    for index in numeric:
        cells = evidence.sample[index]
        is_dense = not any(
            re.fullmatch(r"0*[.,]?0*", cell) or not heuristics.is_value(cell) for cell in cells
        )
        has_sparse_column |= not is_dense
        is_mostly_numeric = sum(map(heuristics.is_flag, cells)) < row_count / 2
        is_outlier = is_mostly_numeric and (is_dense or len(numeric) <= len(items) / 2)
        if is_outlier and all(map(heuristics.is_amount, distinct_values[index])):
            measures.append(index)
    if measures and has_sparse_column:
        names = evidence.list_names(measures)
        example = next(cell for cell in evidence.sample[measures[0]] if not heuristics.is_flag(cell))
        every_item = format_argument("item", evidence.list_names(items)) if len(items) <= 20 else "`item=COL`"
        raise ColumnMappingError(
            f"In {evidence.raw_table.source_name}, most values of {format_names(names)} are numbers such as "
            f"{example}, unlike those of the other one-hot columns.\n"
            f"  If they are not items, add {format_argument('drop', names)}\n"
            f"  If they are quantities, name every item column: add {every_item}"
        )


def _reject_rounded_values(evidence: ColumnEvidence, mapping: ResolvedMapping) -> None:
    """Reject keys and items that were rounded, which would merge different baskets or items."""
    raw_table = evidence.raw_table
    for index in (*mapping.key_indexes, *(() if mapping.layout in WIDE_LAYOUTS else mapping.item_indexes)):
        column = f"The column {evidence.names[index]!r} of {raw_table.source_name}"
        if index in raw_table.rounded_columns:
            raise InputError(
                f"{column} has decimals of over 38 digits, which DuckDB rounds. Save it as text."
            )
        cells = evidence.sample[index] if raw_table.head_rows and index in mapping.key_indexes else []
        if cells and all(re.fullmatch(r"\d([.,]\d{1,5})?E\+\d\d", cell) for cell in cells):
            raise InputError(
                f"{column} holds keys such as {cells[0]}, which a spreadsheet has rounded. "
                "Export the file again, and do not save it from the spreadsheet."
            )


def _reject_list_columns(evidence: ColumnEvidence, indexes: Sequence[int]) -> None:
    if lists := evidence.find_list_columns(indexes):
        reject_nested_objects(evidence, lists)
        name = evidence.names[lists[0]]
        raise InputError(
            f"The column {name!r} holds lists. Use {format_arguments(layout='basket', item=name)} "
            "and no other item column."
        )
