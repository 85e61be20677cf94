"""The heading, format and meaning of every column, so that all parts of a report name a measure alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Literal, Self

from fim_sql.engines import Engine, Relation
from fim_sql.errors import LimitError

OVER_LIMIT_NOTE = "This run has too many pairs of items to compute this list."

type Kind = Literal["segment", "item", "items", "text", "count", "estimate", "share", "decimal", "tiny"]
type Row = SimpleNamespace


@dataclass(frozen=True)
class Column:
    """`key` is the attribute of a row. `is_best_low` means that the best rows have the lowest values."""

    key: str
    heading: str
    kind: Kind
    meaning: str = ""
    is_best_low: bool = False


@dataclass(frozen=True)
class ResultTable:
    """A command's rows, which the page shows as a table and the workbook as a sheet.

    `note` says what a row is, `empty_note` why there is none, and `partial_note` which were left out."""

    title: str
    columns: Sequence[Column]
    rows: Sequence[Row] = ()
    note: str = ""
    empty_note: str = ""
    partial_note: str = ""

    def fill(self, engine: Engine, run_query: Callable[[int], Relation], max_row_count: int) -> Self:
        """Return this table with the first rows of `run_query`, which takes a row limit.

        A query that exceeds the run's result limit leaves the table empty, and does not stop the report."""
        try:
            with engine.open_scope():
                rows = engine.fetch_rows(run_query(max_row_count + 1))
        except LimitError:
            return replace(self, empty_note=OVER_LIMIT_NOTE)
        if len(rows) <= max_row_count:
            return replace(self, rows=rows)
        partial_note = f"This list is partial: the report holds only its first {max_row_count:,} rows."
        return replace(self, rows=rows[:max_row_count], partial_note=partial_note)


SEGMENT = Column("segment", "Segment", "segment")
ITEM = Column("item", "Item", "item")
RULE_SIDES = (Column("antecedent", "If a basket has", "items"), Column("consequent", "It also has", "items"))

# Every rule has these. The page derives them from the rule's counts and its expected count.
BASE_MEASURES = ("support_count", "support", "confidence", "lift", "adjusted_lift", "excess")
DEFAULT_SORT = "excess"

# fmt: off
_MEASURES = (
    Column("support_count", "Baskets", "count", "How many baskets hold all of these items."),
    Column("support", "Support", "share", "Those baskets as a share of all baskets, or of their segment's."),
    Column("confidence", "Confidence", "share",
           "Of the baskets with the left side, the share that also hold the right side."),
    Column("lift", "Lift", "decimal",
           "How many times as common the right side is with the left side as in all baskets. Large baskets "
           "hold more of everything, which raises most lifts above 1."),
    Column("adjusted_lift", "Adjusted lift", "decimal",
           "The baskets, divided by those that chance would give. Unlike lift, it allows for basket size, "
           "and for the week and the kind of basket if the run has them."),
    Column("excess", "Extra baskets", "estimate", "The baskets, less those that chance would give."),
    Column("expected", "Baskets by chance", "estimate", "How many baskets chance would give."),
    Column("value", "Value", "decimal", "The total value of these items, in the baskets that hold them all."),
    Column("customers", "Customers", "count", "How many known customers bought them in one basket."),
    Column("top_customer_share", "Largest customer", "share",
           "The share of the baskets that belongs to the one customer with the most."),
    Column("missed_baskets", "Missed baskets", "count", "Baskets with the left side but not the right side."),
    Column("value_per_point", "Value per point", "decimal",
           "The value that one more percentage point of confidence would add."),
    Column("p_value", "p", "tiny", "The p-value against chance. Lower is stronger.", True),
    Column("adjusted_p_value", "Adjusted p", "tiny",
           "The p-value, corrected for the number of tests. Lower is stronger.", True),
    Column("leverage", "Leverage", "tiny", "The support, less the support that a lift of 1 would give."),
)
# fmt: on
MEASURES = {measure.key: measure for measure in _MEASURES}


def describe_measure(key: str) -> Column:
    """Return the column of a measure, with a generic meaning for the purely statistical ones."""
    meaning = "A statistical measure, which fim-sql's manual defines under Rules."
    return MEASURES.get(key) or Column(key, key.replace("_", " ").capitalize(), "decimal", meaning)


def get_segment(row: Row) -> str | None:
    """Rows of a run without segments have no `segment` column."""
    return getattr(row, "segment", None)
