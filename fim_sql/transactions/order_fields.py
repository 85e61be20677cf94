"""Fill in the fields that an export writes on only one line of each order: its status, or even its key."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from fim_sql.engines import Engine
from fim_sql.errors import UsageError, format_names
from fim_sql.readers import RawTable
from fim_sql.readers import column_heuristics as heuristics
from fim_sql.transactions.option_columns import OptionColumns


def has_sparse_keys(raw_table: RawTable, key_indexes: Sequence[int]) -> bool:
    """Whether the head of a text file or sheet has the key on each basket's first line, and blanks below."""
    if not raw_table.head_rows:
        return False
    rows = list(zip(*(raw_table.sample[index] for index in key_indexes), strict=True))
    keys = [row for row in rows if any(row)]
    has_key_after_blank = any(any(row) and not any(previous) for previous, row in itertools.pairwise(rows))
    return has_key_after_blank and any(rows[0]) and len(set(keys)) == len(keys) < len(rows) - 1


def fill_sparse_keys(engine: Engine, raw_table: RawTable, key_indexes: Sequence[int]) -> RawTable:
    """Give each line with a blank key the key above it, if no key is written twice in one file."""
    if not has_sparse_keys(raw_table, key_indexes):
        return raw_table
    raw_table = replace(raw_table, table=engine.materialize(raw_table.table, "ordered_lines", ordered=True))
    parameters = {"raw_table": raw_table, "key_indexes": key_indexes}
    if engine.fetch("transactions/order_fields.find_repeated_key", **parameters):
        return raw_table
    head_rows: list[Sequence[str]] = []
    for row in map(list, zip(*raw_table.sample, strict=True)):
        if not any(row[index] for index in key_indexes):
            for index in key_indexes:
                row[index] = head_rows[-1][index]
        head_rows.append(row)
    note = f"{raw_table.source_name} has each key on its basket's first line only; it was filled down."
    return replace(
        raw_table,
        table=engine.query("transactions/order_fields.fill_keys_down", **parameters),
        head_rows=head_rows,
        notes=[*raw_table.notes, note],
        is_slow_to_scan=True,
    )


def fill_order_fields(
    raw_table: RawTable,
    key_indexes: Sequence[int],
    item_indexes: Sequence[int],
    options: OptionColumns,
    is_key_per_file: bool,
) -> RawTable:
    """Copy an order's fields to all of its lines, where `where` or `by` would otherwise split the order."""
    if not (indexes := options.get_indexes("where", "by") - {*key_indexes, *item_indexes}):
        return raw_table
    available_indexes: Collection[int] = raw_table.fetched_columns or range(len(raw_table.columns))
    sample = raw_table.sample_columns(available_indexes)
    sparse_indexes = sorted(index for index in indexes if not all(map(heuristics.is_value, sample[index])))
    if not sparse_indexes or (marker_index := _find_marker_column(sample, key_indexes, item_indexes)) is None:
        return raw_table
    reader = raw_table.reader
    other_line_counts = reader.fetch_one(
        "transactions/order_fields.count_values_on_other_lines",
        raw_table=raw_table,
        marker_index=marker_index,
        indexes=sparse_indexes,
    )
    order_indexes = [index for index in sparse_indexes if not getattr(other_line_counts, f"field_{index}")]
    if not order_indexes:
        return raw_table
    names = format_names(raw_table.column_names[index] for index in order_indexes)
    if (value_indexes := options.get_indexes("value")) and value_indexes <= {*order_indexes}:
        raise UsageError(f"`value` needs each line's own amount, but {names} belongs to a whole order.")
    table = reader.query(
        "transactions/order_fields.fill_order_fields",
        raw_table=raw_table,
        key_indexes=key_indexes,
        order_indexes=order_indexes,
        available_indexes=sorted(available_indexes),
        is_key_per_file=is_key_per_file,
    )
    note = f"{raw_table.source_name} has {names} on one line of each basket only; the others took that value."
    return replace(raw_table, table=table, notes=[*raw_table.notes, note], is_slow_to_scan=True)


def _find_marker_column(
    sample: Mapping[int, Sequence[str]], key_indexes: Sequence[int], item_indexes: Sequence[int]
) -> int | None:
    """Return a column that has a value on exactly one line of every sampled basket, if there is one."""
    lines_by_key = defaultdict(list)
    for line, key in enumerate(zip(*(sample[index] for index in key_indexes), strict=True)):
        if all(key) and any(sample[index][line] for index in item_indexes):
            lines_by_key[key].append(line)
    baskets = lines_by_key.values()
    if sum(len(lines) - 1 for lines in baskets) < 2:
        return None
    markers = [
        index
        for index, cells in sample.items()
        if all(sum(heuristics.is_value(cells[line]) for line in lines) == 1 for lines in baskets)
    ]
    # A single column that marks a later line may describe that line, as is_main_dish does.
    marks_first_lines = markers and all(
        heuristics.is_value(sample[markers[0]][lines[0]]) for lines in baskets
    )
    return markers[0] if marks_first_lines or len(markers) > 1 else None
