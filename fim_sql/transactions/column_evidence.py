"""What the sampled rows of a table show about its columns. Layout inference and its hints share this."""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from fim_sql.readers import RawTable
from fim_sql.readers import column_heuristics as heuristics
from fim_sql.transactions.input_plan import ColumnMapping


@dataclass(frozen=True)
class ColumnEvidence:
    """A table, the `requested` mapping resolved to column indexes, and tests on the table's sample.

    `free_indexes` have no role yet. `expression_indexes` are read by an option's SQL, such as
    `by='order_id % 500'`, so they hold no items of a wide table, but may still be the basket key.
    `segment_indexes` are read by `by`: a basket key need only be unique within their values.
    """

    raw_table: RawTable
    requested: ColumnMapping
    key_indexes: Sequence[int]
    item_indexes: Sequence[int]
    free_indexes: Sequence[int]
    expression_indexes: Sequence[int] = ()
    segment_indexes: Sequence[int] = ()

    @property
    def names(self) -> list[str]:
        return self.raw_table.column_names

    @property
    def sample(self) -> list[list[str]]:
        return self.raw_table.sample

    @property
    def candidate_indexes(self) -> list[int]:
        """The columns that may be inferred as the basket key, or as the item of the long layout."""
        return sorted({*self.free_indexes, *self.expression_indexes})

    @property
    def is_header_inferred(self) -> bool:
        return self.raw_table.head_rows is not None and self.raw_table.dialect.header is None

    def list_names(self, indexes: Iterable[int]) -> list[str]:
        return [self.names[index] for index in indexes]

    def find_list_columns(self, indexes: Iterable[int]) -> list[int]:
        return [index for index in indexes if self.raw_table.columns[index].kind == "list"]

    def find_named_columns(self, indexes: Iterable[int], is_match: Callable[[str], bool]) -> list[int]:
        """Return the columns whose name `is_match`. Among three or more, skip mostly empty ones."""
        named = [index for index in indexes if is_match(self.names[index])]
        if len(self.names) <= 2:
            return named
        return [index for index in named if heuristics.are_mostly_values(self.sample[index])]

    def zip_columns(self, indexes: Iterable[int]) -> list[tuple[str, ...]]:
        return list(zip(*(self.sample[index] for index in indexes), strict=True))

    def count_distinct(self, indexes: Iterable[int]) -> int:
        return len(set(self.zip_columns(indexes)))

    def is_unique(self, indexes: Sequence[int]) -> bool:
        return self.count_distinct(indexes) == len(self.sample[0])

    def is_grouped(self, index: int) -> bool:
        """Whether equal values are adjacent and some repeat, as the basket key of an export's lines is."""
        cells = self.sample[index]
        return 1 < len(list(itertools.groupby(cells))) == len(set(cells)) < len(cells)

    def has_numeric_column_under_header(self) -> bool:
        """Whether a name without digits is above cells that all have digits, which shows a header row."""
        return any(
            not re.search(r"\d", name) and all(re.search(r"\d|^$", cell) for cell in cells)
            for name, cells in zip(self.names, self.sample, strict=True)
        )
