"""Infer what a basket's row holds besides its items: separators, brackets, quantities, a count or padding."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from fim_sql.errors import InputError
from fim_sql.readers import RawTable
from fim_sql.readers import column_heuristics as heuristics
from fim_sql.transactions.input_plan import ColumnMapping

type Rows = Sequence[Sequence[str]]

SEPARATORS = (";", "|", "\n", ",")
AMBIGUOUS_PADDING = ("0", "-1", "<pad>")  # These can be items too, so only a run of them is padding.
# The quantity in '2 x Mocha' and in 'Mocha x 2'.
QUANTITY_PATTERNS = (r"^\s*\d+(?:\.\d+)? ?[xX×] +", r" +[xX×] ?\d+(?:\.\d+)?\s*$")


@dataclass(frozen=True)
class ListFormat:
    """How to get the items out of a row. If there are `separators`, one cell holds several items."""

    separators: Sequence[str] = ()
    count_position: int | None = None  # Of the cell that counts the items: from 1, or -1 for the last.
    padding: Sequence[str] = ()
    notes: Sequence[str] = ()


def infer_list_format(
    raw_table: RawTable, item_indexes: Sequence[int], requested: ColumnMapping
) -> ListFormat:
    """Infer the separators of a cell with several items, or else the rows' padding and item count."""
    is_list = raw_table.columns[item_indexes[-1]].kind == "list"
    rows = _sample_item_rows(raw_table, item_indexes)
    is_ragged_text = raw_table.is_ragged and raw_table.head_rows is not None
    if requested.item_separator:
        return ListFormat([requested.item_separator])
    if (len(item_indexes) == 1 and not is_list) or (is_ragged_text and _are_packed_rows(raw_table, rows)):
        if requested.detected_separator:
            return ListFormat([requested.detected_separator])
        return _infer_separator([cell for row in rows for cell in row])
    if is_ragged_text:
        _reject_unquoted_lists(raw_table, rows)
    padding, notes, source_name = _infer_padding(rows), [], raw_table.source_name
    if padding:
        notes.append(f"Read {padding[0]!r} at the end of a basket as padding, and not as an item.")
    count_position = _find_count_position(rows, padding) if is_ragged_text or not is_list else None
    if count_position:
        notes.append(f"Ignored the number in each row of {source_name} that counts its items.")
    elif is_ragged_text and len(raw_table.columns) == 1 and have_leading_ids(rows):
        notes.append(
            f"Each row of {source_name} starts with a unique value. If it is an id, add `basket='1'`."
        )
    return ListFormat((), count_position, padding, notes)


def infer_quantity_pattern(
    raw_table: RawTable, item_indexes: Sequence[int], separators: Sequence[str]
) -> str | None:
    """Return the pattern of a quantity that is written in the items' names, if the sample shows one.

    Either nearly every name has a quantity, and some have 1; or the names in one cell show a quantity
    only above 1, and so most of those names also occur without it.
    """
    names = {cell for row in _sample_item_rows(raw_table, item_indexes) for cell in row}
    for separator in separators:
        names = {name.strip(" \r\n'\"[]") for cell in names for name in cell.split(separator)}
    names.discard("")
    for pattern in QUANTITY_PATTERNS:
        matches = [match for name in names if (match := re.search(pattern, name))]
        bare_names = [match.string.replace(match[0], "", 1) for match in matches]
        if (
            not matches
            or sum(bool(re.match(r"\d+\b|.*\b\d+$", name)) for name in bare_names) > len(matches) / 2
        ):
            continue  # These are dimensions, as in '2 x 4 stud'.
        has_quantity_one = any(re.fullmatch(r"\D*1(\.0+)?\D*", match[0]) for match in matches)
        if has_quantity_one and len(matches) >= 0.8 * len(names):
            return pattern
        if separators and len(names & {*bare_names}) > max(1, len({*bare_names}) / 2):
            return pattern
    return None


def are_packed(cells: Sequence[str]) -> bool:
    """Whether enough cells hold a separator or a list for each of them to be a basket."""
    return sum(bool(re.search(r"^\[.*\]$|[,;|]", cell)) for cell in cells) > len(cells) / 4


def have_interchangeable_parts(cells: Sequence[str]) -> bool:
    """Whether two parts occur both first and later in cells. Items do; the parts of 'Hat, red' do not."""
    split_cells = [[part.strip() for part in re.split("[,;|]", cell)] for cell in set(cells)]
    first_parts = {parts[0] for parts in split_cells}
    return len(first_parts & {part for parts in split_cells for part in parts[1:]}) >= 2


def are_collections(cells: Sequence[str]) -> bool:
    """Whether a column holds printed lists or sets. R prints a single item without brackets."""
    collections = list(filter(heuristics.is_collection, cells))
    has_bare_items = len(collections) < 0.9 * sum(map(heuristics.is_value, cells))
    has_several_items = any(re.search(r"""[,;|]|['"\d]\s+['"\d]""", cell) for cell in collections)
    are_r_vectors = all(cell.startswith(("c(", "character(")) for cell in collections)
    return has_several_items and (not has_bare_items or are_r_vectors)


def have_leading_ids(rows: Rows) -> bool:
    """Whether each row's first cell occurs nowhere else, while the other cells recur."""
    first_cells = {row[0] for row in rows if row}
    other_cells = [cell for row in rows for cell in row[1:] if cell]
    are_unique = len(first_cells) == len(rows) > 2 and first_cells.isdisjoint(other_cells)
    return are_unique and len(set(other_cells)) < len(other_cells)


def _sample_item_rows(raw_table: RawTable, item_indexes: Sequence[int]) -> Rows:
    *scalar_indexes, last_index = item_indexes
    if raw_table.is_ragged and raw_table.head_rows is not None:
        return [
            [cell.strip() for cell in (*(row[i] for i in scalar_indexes if i < len(row)), *row[last_index:])]
            for row in raw_table.head_rows
        ]
    if raw_table.columns[last_index].kind == "list":
        lists = (json.loads(cell) for cell in raw_table.sample[last_index] if cell)
        return [["" if item is None else str(item).strip() for item in items] for items in lists]
    return list(zip(*(raw_table.sample[index] for index in item_indexes), strict=True))


def _are_packed_rows(raw_table: RawTable, rows: Rows) -> bool:
    """Whether each line is one quoted cell that holds a basket, in a file whose delimiter was not given."""
    cells = [row[0] for row in rows if row]
    has_one_cell = not raw_table.dialect.delimiter and not any(any(row[1:]) for row in rows)
    return has_one_cell and (are_packed(cells) or are_collections(cells))


def _infer_separator(cells: Sequence[str]) -> ListFormat:
    """Choose one separator for the whole column, so that 'Milk, 2%;Bread' is two items."""
    if are_collections(cells):  # A quoted item may hold any separator.
        cells = [re.sub(r"""'[^']*'|"[^"]*"|\s*\n""", "", cell) or "," for cell in cells]
    cell_counts = {separator: sum(separator in cell for cell in cells) for separator in SEPARATORS}
    present = [separator for separator in SEPARATORS if cell_counts[separator]]
    if not present:
        are_numbers = all(re.fullmatch(r"[\d ]*", cell) for cell in cells) and " " in "".join(cells)
        return ListFormat([" "] if are_numbers else [",", ";", "|"])

    def count_distinct_items(separator: str) -> int:
        return len({item.strip() for cell in cells for item in cell.split(separator)})

    # Names hold commas far more often than other separators, and a wrong separator gives more distinct items.
    is_comma_likely = present == [","] or cell_counts[","] > 2 * cell_counts[present[0]]
    best = min((one for one in present if one != "," or is_comma_likely), key=count_distinct_items)
    note = f"Split each cell into items at {best!r} only; `item_separator` names another separator."
    return ListFormat([best], notes=[note] * (len(present) > 1))


def _reject_unquoted_lists(raw_table: RawTable, rows: Rows) -> None:
    """Reject rows such as 7,{tea, jam}, whose brackets would become part of two items."""
    lists = [re.search(r",\s*(\[[^\[\]]*\]|\{[^{}]*\})(,|$)", ",".join(row)) for row in rows]
    if len(rows) > 1 and all(lists[1:]) and any(match and "," in match[1] for match in lists):
        raise InputError(
            f"The rows of {raw_table.source_name} hold lists in brackets beside other fields. Quote each "
            "list, and name its column with `item` (by number with `header=False`, if there is no header)."
        )


def _infer_padding(rows: Rows) -> list[str]:
    """Return the values that pad the rows to one length, as R and pandas write them."""
    if len({len(row) for row in rows}) != 1:
        return []
    rows = [[cell for cell in row if cell] for row in rows]
    markers = (*heuristics.MISSING_MARKERS, *AMBIGUOUS_PADDING)
    padding = []
    for value in sorted({row[-1] for row in rows if row and row[-1].lower() in markers}):
        padded_rows = [row for row in rows if row[-1:] == [value] and row[0] != value]
        is_repeated = any(row[-2:] == [value] * 2 for row in padded_rows)
        is_only_trailing = not any(value in row[: len(row) - row.count(value)] for row in rows)
        if value.lower() in AMBIGUOUS_PADDING:
            is_padding = is_repeated and is_only_trailing
        else:
            is_padding = is_repeated or (is_only_trailing and 1 < len(padded_rows) < len(rows))
        if is_padding:
            padding.append(value)
    return padding


def _find_count_position(rows: Rows, padding: Sequence[str]) -> int | None:
    """Return the position of a cell that, in every row, is the number of the other cells."""
    sizes = [sum(bool(cell) and cell not in padding for cell in row) - 1 for row in rows]
    # In a few baskets of numeric items, a match could be a coincidence.
    is_conclusive = len(rows) >= 10 or not all(cell.isdigit() for row in rows for cell in row if cell)
    if len(set(sizes)) < 2 or not is_conclusive:
        return None
    for position in [1, -1] if len({len(row) for row in rows}) > 1 else [1, 2, len(rows[0])]:
        cells = ("".join(row[position - 1 : position] if position > 0 else row[-1:]) for row in rows)
        if all(cell.removesuffix(".0") == str(size) for cell, size in zip(cells, sizes, strict=True)):
            return position
    return None
