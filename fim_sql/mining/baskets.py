"""The baskets as the kernels read them: numbered, and projected on the items that are being counted."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from fim_sql.engines import Engine, Query, Relation, Table

# The items of a mask word, and the baskets of a bitmap word. Both engines have signed 64-bit integers, and
# DuckDB rejects a shift into the sign bit.
WORD_BITS = 63


class CodeSet:
    """A set of item codes that SQL tests in constant time: `bits` has a 0 or 1 for each code below `span`."""

    def __init__(self, codes: Collection[int]) -> None:
        self.span = max(codes, default=-1) + 1
        bits = bytearray(b"0" * self.span)
        for code in codes:
            bits[code] = ord("1")
        self.bits = bits.decode()

    @classmethod
    def from_table(cls, engine: Engine, table: Relation) -> Self:
        """Read the column `code`."""
        return cls(engine.fetch_one("mining/queries.list_codes", table=table).codes or ())


@dataclass(frozen=True)
class ProjectedBaskets:
    """`table` has `basket_id`, `segment_id` and `codes`, which are below `code_count`."""

    engine: Engine
    table: Table
    code_count: int
    is_segmented: bool

    @classmethod
    def project(cls, engine: Engine, baskets: Table, codes: CodeSet, is_segmented: bool) -> Self:
        numbered = Table(engine.query("mining/baskets.basket_ids", baskets=baskets).sql, baskets.row_count)
        table = engine.create(
            "mining/baskets.projected_baskets",
            baskets=engine.repartition_table(numbered),
            codes=codes,
            has_ids=True,
        )
        return cls(engine, table, codes.span, is_segmented)

    @property
    def fits_one_word(self) -> bool:
        return self.code_count <= WORD_BITS

    @property
    def repartitioned(self) -> Relation:
        return self.engine.repartition_table(self.table)

    def select_tidsets(self, nodes: Relation, size: int) -> Query:
        """Select `signature` and `basket_id` for itemsets of one or two items, which need no kernel."""
        return self.engine.query(
            "mining/baskets.short_tidsets",
            baskets=self.repartitioned,
            nodes=nodes,
            size=size,
            code_count=self.code_count,
            is_segmented=self.is_segmented,
        )
