"""Discretize the numeric columns of a categorical table into bins, so that their values can be frequent."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from fim_sql.engines import Engine, Relation, Session, Table
from fim_sql.errors import InputError, format_argument
from fim_sql.readers import RawTable
from fim_sql.readers import column_heuristics as heuristics
from fim_sql.readers.raw_table import SAMPLE_ROWS
from fim_sql.transactions.layouts import ResolvedMapping

DEFAULT_BIN_COUNT = 4
MAX_UNBINNED_VALUES = 20
MAX_LISTED_COLUMNS = 20


@dataclass(frozen=True)
class Bins:
    """The bins of one column. Each includes its lower edge. With no `edges`, each number stays an item."""

    column: str
    edges: Sequence[float]
    is_inferred: bool = False

    @property
    def item_names(self) -> list[str]:
        edges = list(map(_format_edge, self.edges))
        inner_names = (f"{low}<={self.column}<{high}" for low, high in itertools.pairwise(edges))
        return [f"{self.column}<{edges[0]}", *inner_names, f"{self.column}>={edges[-1]}"]

    def to_option(self) -> str:
        """Return the value of `bins` for these bins. A trailing comma tells one edge from a bin count."""
        edges = ",".join(map(_format_edge, self.edges)) + "," * (len(self.edges) == 1)
        return f"{self.column}={edges or 'none'}"


def _format_edge(edge: float) -> str:
    return repr(float(edge) + 0).removesuffix(".0")  # Adding 0 turns -0.0 into 0.0.


def describe_inferred_bins(all_bins: Sequence[Bins]) -> str:
    """Return the note that gives the inferred edges, or "" if there are none."""
    inferred = [bins for bins in all_bins if bins.is_inferred]
    parts = [f"{bins.column} at {', '.join(map(_format_edge, bins.edges))}" for bins in inferred]
    if len(parts) > MAX_LISTED_COLUMNS:
        parts[MAX_LISTED_COLUMNS:] = [f"and {len(parts) - MAX_LISTED_COLUMNS:,} more columns"]
    advice = "To change that, use `bins='COL=4'`, `bins='COL=18,30'` or `bins='COL=none'`."
    return f"Cut numbers into bins: {'; '.join(parts)}. {advice}" if parts else ""


def parse_requested_bins(
    raw_table: RawTable, mapping: ResolvedMapping, options: Sequence[str], follows_plan: bool
) -> tuple[dict[str, int], list[Bins]]:
    """Split `bins` into bin counts by column, and bins with explicit edges.

    With `follows_plan`, a column may be absent, and keeps the plan's spelling so that the items match.
    """
    bin_counts, explicit_bins = {}, []
    for option in options:
        column, _, cut = option.rpartition("=")
        if follows_plan and not raw_table.find_columns(column):
            continue
        index = raw_table.get_column_index(column, "bins")
        if index not in mapping.item_indexes and cut != "none":
            raise InputError(
                f"{format_argument('bins', option)}: that column of {raw_table.source_name} holds no items."
            )
        if not follows_plan:
            column = raw_table.column_names[index]
        if cut.isdecimal():
            bin_counts[column] = int(cut)
        else:
            explicit_bins.append(
                Bins(column, [float(edge) for edge in cut.split(",") if edge not in ("", "none")])
            )
    return bin_counts, explicit_bins


def count_sampled_numbers(
    raw_table: RawTable, mapping: ResolvedMapping, options: Sequence[str]
) -> dict[str, int]:
    """Return the number of distinct sampled values of each measurement column that `bins` does not name."""
    named_indexes = {
        index for option in options for index in raw_table.find_columns(option.rpartition("=")[0])
    }
    distinct_counts = {}
    for index in mapping.item_indexes:
        column = raw_table.columns[index]
        if (
            index in named_indexes
            or (column.kind == "text" and index not in raw_table.untyped_columns)
            or index in raw_table.nominal_columns
            or index in mapping.flag_indexes
            or heuristics.is_code_name(column.name)
        ):
            continue
        values = set(filter(heuristics.is_value, set(raw_table.sample[index])))
        numbers = list(filter(heuristics.is_number, values))
        has_leading_zero = any(
            number.isdigit() and number[0] == "0" and len(number) > 1 for number in numbers
        )
        may_have_later_numbers = (
            not values and len(raw_table.sample[index]) >= SAMPLE_ROWS and column.kind != "text"
        )
        if (numbers or may_have_later_numbers) and len(numbers) >= 0.9 * len(values) and not has_leading_zero:
            distinct_counts[column.name] = len(numbers)
    return distinct_counts


def find_high_cardinality_columns(engine: Engine, items: Table, columns: Collection[str]) -> list[str]:
    """Return those of `columns` that produced more than `MAX_UNBINNED_VALUES` of the `items`."""
    if not columns or items.row_count <= MAX_UNBINNED_VALUES:
        return []
    rows = engine.fetch(
        "transactions/bins.find_high_cardinality_columns",
        items=items,
        columns=columns,
        limit=MAX_UNBINNED_VALUES,
    )
    return [row.name for row in rows]


def compute_equal_frequency_bins(
    reader: Session, numbers: Relation, bin_counts: Mapping[str, int], requested_columns: Collection[str]
) -> list[Bins]:
    """Compute the edges of each column of `bin_counts`, whose values `numbers` lists in the same order."""
    rows = reader.fetch("transactions/bins.compute_edges", rows=numbers, bin_counts=list(bin_counts.values()))
    rows_by_number = {row.column_number: row for row in rows}
    all_bins = []
    for column_number, column in enumerate(bin_counts, 1):
        row = rows_by_number.get(column_number)
        if row is None and column in requested_columns:
            raise InputError(f"`bins`: the column {column!r} has no two numbers to put an edge between.")
        if row and (column in requested_columns or row.distinct_count > MAX_UNBINNED_VALUES):
            all_bins.append(Bins(column, sorted(set(row.edges)), is_inferred=True))
    return all_bins
