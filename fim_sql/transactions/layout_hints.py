"""Build the errors for an ambiguous layout. Each suggests the options that the sampled rows support."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from fim_sql.errors import InputError, format_argument, format_names
from fim_sql.readers import ColumnMappingError, RawTable
from fim_sql.readers import column_heuristics as heuristics
from fim_sql.readers.user_sql import quote_identifier
from fim_sql.transactions.column_evidence import ColumnEvidence
from fim_sql.transactions.item_lists import are_packed, have_leading_ids

type Hints = dict[str, str]  # The arguments to add, by a description of the layout that they read.

LONG_LAYOUT = "a row per basket and item"


def format_arguments(**arguments: object) -> str:
    """Return references to the parameters that have a value, in order."""
    return " ".join(format_argument(name, value) for name, value in arguments.items() if value)


def build_ambiguous_layout_error(evidence: ColumnEvidence) -> InputError:
    reject_nested_objects(evidence, evidence.free_indexes)
    subject = "Its first row is" if evidence.is_header_inferred else "Its columns are"
    hints = "".join(f"\n  For {layout}, add {text}" for layout, text in _suggest_layouts(evidence).items())
    empty_columns = [
        name
        for name, cells in zip(evidence.names, evidence.sample, strict=True)
        if (heuristics.is_basket_name(name) or heuristics.is_item_name(name))
        and not heuristics.are_mostly_values(cells)
    ]
    cause = f" Mostly empty, and so not inferred: {format_names(empty_columns)}." * bool(empty_columns)
    return ColumnMappingError(
        f"Cannot infer `basket` and `item` for {evidence.raw_table.source_name}. "
        f"{subject} {format_names(evidence.names)}.{cause}{hints}"
    )


def build_packed_cells_error(raw_table: RawTable, index: int) -> InputError:
    name = raw_table.column_names[index]
    return ColumnMappingError(
        f"Each cell of {name!r} in {raw_table.source_name} may hold a whole basket.\n"
        f"  If it does, add {format_arguments(layout='basket', item=name)}\n"
        "  If each cell is one item, add `layout='long'`"
    )


def _suggest_layouts(evidence: ColumnEvidence) -> Hints:
    """Return the one layout that the rows support or, if there is none, every layout, likeliest first."""
    requested = evidence.requested
    long_hint, is_complete = _suggest_long_columns(evidence)
    hints = {LONG_LAYOUT: long_hint}
    if requested.layout == "long":
        return hints
    if requested.item:
        return hints if is_complete else hints | {"a row per basket": "`layout='basket'`"}
    if row_hints := _suggest_numbered_columns(evidence) or _suggest_packed_column(evidence):
        return row_hints
    return hints if is_complete else _suggest_wide_layouts(evidence, hints)


def _suggest_long_columns(evidence: ColumnEvidence) -> tuple[str, bool]:
    """Return the arguments for the long layout, and whether they are free of placeholders."""
    requested = evidence.requested
    filled = [
        index for index in evidence.candidate_indexes if heuristics.are_mostly_values(evidence.sample[index])
    ]
    named_items = [index for index in filled if heuristics.resembles_item_name(evidence.names[index])]
    items = sorted(
        (index for index in named_items if not _is_line_id(evidence, index)),
        key=lambda index: _holds_opaque_ids(evidence, index),
    )
    other_columns = [index for index in filled if index not in named_items]
    keys = evidence.key_indexes or _suggest_key(evidence, other_columns, bool(items or requested.item))
    if keys and not (items or requested.item):
        items = _suggest_unnamed_items(
            evidence, keys, [index for index in other_columns if index not in keys]
        )

    key_argument = format_argument("basket", evidence.list_names(keys)) if keys else "`basket=COL`"
    item_arguments = [format_argument("item", name) for name in evidence.list_names(items)] or ["`item=COL`"]
    alternatives = (
        f"{'' if requested.basket else key_argument} {item_argument}".strip()
        for item_argument in ([""] if requested.item else item_arguments)
    )
    return ", or ".join(alternatives), bool(keys and (items or requested.item))


def _suggest_key(evidence: ColumnEvidence, indexes: Sequence[int], has_items: bool) -> list[int]:
    """Return the likeliest key: a column named like one, the finest grouped one, or a customer and a date."""
    ranks = {}
    for index in indexes:
        is_named, is_grouped = heuristics.is_basket_name(evidence.names[index]), evidence.is_grouped(index)
        if is_named or (has_items and is_grouped and not heuristics.are_dates(evidence.sample[index])):
            ranks[index] = (is_grouped and is_named, is_named, evidence.count_distinct([index]))
    if ranks:
        return [max(ranks, key=ranks.__getitem__)]
    customers = [index for index in indexes if heuristics.is_customer_name(evidence.names[index])]
    dates = [index for index in indexes if heuristics.are_dates(evidence.sample[index])]
    return [customers[0], dates[0]] if customers and dates else []


def _suggest_unnamed_items(
    evidence: ColumnEvidence, keys: Sequence[int], indexes: Sequence[int]
) -> list[int]:
    """Return up to three columns whose values behave like items: they vary within baskets, and recur."""
    line_count, basket_count = len(evidence.sample[0]), evidence.count_distinct(keys)

    def is_measure(index: int) -> bool:
        cells = set(filter(heuristics.is_value, evidence.sample[index]))
        is_numeric = all(map(heuristics.is_number, cells)) and not heuristics.is_code_name(
            evidence.names[index]
        )
        return is_numeric or heuristics.are_dates(cells) or heuristics.are_flags(cells)

    pair_counts = {
        index: evidence.count_distinct([*keys, index])
        for index in indexes
        if not (is_measure(index) or _is_line_id(evidence, index))
    }
    items = [index for index, count in pair_counts.items() if count > (line_count + basket_count) / 2]
    return sorted(items, key=lambda index: (evidence.is_unique([index]), -pair_counts[index]))[:3]


def _is_line_id(evidence: ColumnEvidence, index: int) -> bool:
    """Whether no value of a column recurs, in enough rows or in a column of consecutive numbers."""
    cells = evidence.sample[index]
    is_sequence = all(map(str.isdecimal, cells)) and all(
        int(cell) == int(cells[0]) + offset for offset, cell in enumerate(cells)
    )
    is_named_item = heuristics.is_item_name(evidence.names[index])
    return not is_named_item and evidence.is_unique([index]) and (len(cells) >= 10 or is_sequence)


def _holds_opaque_ids(evidence: ColumnEvidence, index: int) -> bool:
    return all(re.fullmatch(r"\d{10,}|[-\da-f]{32,}|", cell) for cell in evidence.sample[index])


def _find_row_ids(evidence: ColumnEvidence) -> list[int]:
    """Return the columns named like an id, those named like a basket key first."""
    names = evidence.names
    ids = [
        index
        for index in evidence.free_indexes
        if heuristics.is_row_id_name(names[index]) and not re.search(r"\d", names[index])
    ]
    return sorted(ids, key=lambda index: not heuristics.is_basket_name(names[index]))


def _suggest_numbered_columns(evidence: ColumnEvidence) -> Hints:
    """Suggest the arguments for items in columns such as 'Item 1' and 'Item 2'."""
    columns_by_stem = defaultdict(list)
    for index in evidence.free_indexes:
        if re.search(r"\d", name := evidence.names[index]) and heuristics.resembles_item_name(name):
            columns_by_stem[re.sub(r"\d+", "", name)].append(index)
    if not (groups := [group for group in columns_by_stem.values() if len(group) > 1]):
        return {}
    group = min(
        groups,
        key=lambda group: _holds_opaque_ids(evidence, group[0]) or "id" in evidence.names[group[0]].lower(),
    )
    item_names, keys = evidence.list_names(group), _find_row_ids(evidence)[:1]
    key_names = evidence.list_names(keys) if keys and evidence.is_unique(keys) else []
    basket = None if evidence.requested.basket else key_names
    hints = {"numbered columns of items": format_arguments(layout="basket", basket=basket, item=item_names)}
    if key_names and (table := evidence.raw_table.sql_reference):
        cells = ", ".join(map(quote_identifier, item_names))
        query = f"select {quote_identifier(key_names[0])} as basket, unnest([{cells}]) as item from {table}"
        hints["the same as lines, in place of the source"] = format_argument("query", query)
    return hints


def _suggest_packed_column(evidence: ColumnEvidence) -> Hints:
    """Suggest the arguments for the one column whose cells each hold several items."""

    def holds_baskets(cells: Sequence[str]) -> bool:
        # Items recur in different cells, and are not the two halves of a number with a decimal comma.
        items = [item.strip() for cell in set(cells) for item in re.split(r"[,;|\n]", cell)]
        are_decimals = all(re.fullmatch(r"\D{0,4}[\d.]+,\d+\D{0,4}|", cell) for cell in cells)
        return are_packed(cells) and len(set(items)) < len(items) and not are_decimals

    packed = [
        index
        for index in evidence.free_indexes
        if holds_baskets(evidence.sample[index])
        and not re.search(r"\d:\d\d", "".join(evidence.sample[index][:1]))
    ]
    ids = _find_row_ids(evidence)
    has_header = (
        ids
        or not evidence.is_header_inferred
        or any(map(heuristics.resembles_item_name, evidence.names))
        or evidence.has_numeric_column_under_header()
    )
    if len(packed) != 1 or not has_header:
        return {}
    # The lines of one basket share a key, and then the separator is part of the items' names.
    has_lines = any(
        evidence.is_grouped(index) and heuristics.is_basket_name(evidence.names[index]) for index in ids
    ) and len(evidence.sample[0]) < 10 * evidence.count_distinct(ids[:1])
    arguments = format_arguments(layout="basket", item=evidence.names[packed[0]])
    return {} if has_lines else {"a whole basket in each cell": arguments}


def _suggest_wide_layouts(evidence: ColumnEvidence, hints: Hints) -> Hints:
    """Add the layouts with one row per basket to `hints`, and put the likeliest first."""
    raw_table, free_indexes, names = evidence.raw_table, evidence.free_indexes, evidence.names
    rows = [[cell.strip() for cell in row] for row in (names, *(raw_table.head_rows or ()))]
    has_ids = raw_table.head_rows is not None and not evidence.requested.basket and have_leading_ids(rows)
    header_advice = " (and `header=True` if the first row is not a basket)" * evidence.is_header_inferred
    hints["a row per basket"] = format_arguments(layout="basket", basket="1" * has_ids) + header_advice

    value_indexes = [index for index in free_indexes if not heuristics.is_row_id_name(names[index])]
    non_flags = [index for index in value_indexes if not heuristics.are_flags(evidence.sample[index])]
    is_mostly_flags = len(non_flags) < min(len(free_indexes) / 2, 10)
    if is_mostly_flags or all(all(map(heuristics.is_amount, evidence.sample[index])) for index in non_flags):
        drop = evidence.list_names(non_flags) if is_mostly_flags else None
        hints["a column per item"] = format_arguments(layout="onehot", drop=drop)
    hints["a column per attribute"] = "`layout='categorical'`"

    max_values = min(20, len(evidence.sample[0]) / 2)
    if is_mostly_flags and non_flags:
        likeliest = "a column per item"
    elif has_ids or {*names} & {cell for row in rows[1:] for cell in row} or are_packed(rows[0]):
        likeliest = "a row per basket"
    elif (
        len(free_indexes) > 2
        and not any(map(heuristics.resembles_item_name, names))
        and all(evidence.count_distinct([index]) <= max_values for index in free_indexes)
    ):
        likeliest = "a column per attribute"
    else:
        likeliest = LONG_LAYOUT
    return {likeliest: hints[likeliest]} | hints


def reject_nested_objects(evidence: ColumnEvidence, indexes: Sequence[int]) -> None:
    """Reject a list of objects, such as an order's line_items, and suggest the query that flattens it."""
    objects_by_column = {
        evidence.names[index]: objects
        for index in evidence.find_list_columns(indexes)
        if (objects := _parse_first_objects(evidence.sample[index]))
    }
    if not objects_by_column:
        return
    names, table = evidence.names, evidence.raw_table.sql_reference or "SOURCE"
    column = _choose_name(list(objects_by_column), heuristics.resembles_item_name) or next(
        iter(objects_by_column)
    )
    fields = objects_by_column[column][0]
    nested = {name: objects for name, value in fields.items() if (objects := _parse_first_objects([value]))}
    if nested and not heuristics.resembles_item_name(column):  # The list holds orders, which hold lines.
        names, table = (
            list(fields),
            f"(select unnest({quote_identifier(column)}, max_depth := 2) from {table})",
        )
        column = _choose_name(list(nested), heuristics.resembles_item_name) or next(iter(nested))
        fields = nested[column][0]
    key = _choose_name(names, heuristics.is_basket_name, "id".__eq__, heuristics.is_row_id_name)
    item = _choose_name(list(fields), ("title", "name").__contains__, heuristics.resembles_item_name)
    query = (
        f"select {quote_identifier(key) if key else 'row_number() over ()'} as basket, "
        f"unnest({quote_identifier(column)}).{quote_identifier(item or next(iter(fields)))} as item "
        f"from {table}"
    )
    raise InputError(
        f"The lists in {evidence.raw_table.source_name} hold objects, not items; their fields are "
        f"{format_names(fields)}. Flatten them to one row per item. In place of the source, give\n"
        f"  {format_argument('query', query)}"
    )


def _parse_first_objects(lists: Sequence[Any]) -> list[dict[str, Any]]:
    """Return the first element of each list, where it is an object. Lists and elements may be JSON text."""

    def parse_json(value: Any, prefix: str) -> Any:
        with suppress(ValueError):
            return json.loads(value) if isinstance(value, str) and value.startswith(prefix) else value

    parsed_lists = (parse_json(value, "[") for value in lists)
    elements = (parse_json(value[0], '{"') for value in parsed_lists if isinstance(value, list) and value)
    return [element for element in elements if isinstance(element, dict) and element]


def _choose_name(names: Sequence[str], *predicates: Callable[[str], bool]) -> str | None:
    """Return the first name that passes the earliest of `predicates` that any name passes."""
    return next((name for predicate in predicates for name in names if predicate(name)), None)
