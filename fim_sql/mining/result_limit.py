"""Stop a run that would list more than `max_results` rows, as soon as that is certain."""

import math
from dataclasses import dataclass

from fim_sql.engines import Engine, Relation, Table
from fim_sql.errors import LimitError

MAX_BASKET_PAIRS = 120_000_000
MAX_RULE_SIZE = 2000
# No limit admits the 2^64 subsets of this many items, so larger subsets need not be counted.
MAX_COUNTED_SUBSET_SIZE = 64
REMEDIATION_HINTS = {
    "itemsets": (
        "Raise the threshold (the profile command previews each), set `max_size`, use `only='closed'` or "
        "`only='maximal'`, drop very frequent items with `exclude`, or drop oversized baskets with `where`"
    ),
    "rules": "Raise `min_confidence` or the threshold, or set `max_consequent=1`, `max_size` or `no_rules`",
}


class ResultLimitExceededError(LimitError):
    """`support` is the support count of the itemsets that exceed the limit, if they all have the same."""

    support: int | None = None


@dataclass(frozen=True)
class ResultLimit:
    limit: float

    def materialize(
        self, engine: Engine, query: Relation, row_kind: str, may_exceed_limit: bool, earlier_count: int = 0
    ) -> Table:
        """Materialize `query` and check its row count plus `earlier_count`.

        If it `may_exceed_limit`, the query stops one row past the limit."""
        if may_exceed_limit:
            query = engine.limit_rows(query, int(max(self.limit - earlier_count, 0)) + 1)
        table = engine.materialize(query, row_kind.split()[0])
        self.check(earlier_count + table.row_count, row_kind)
        return table

    def check(self, row_count: float, row_kind: str, support: int | None = None) -> None:
        if row_count > self.limit:
            amount = f"{int(row_count):,}" if row_count < 1e15 else "a quadrillion"
            error = ResultLimitExceededError(
                f"This run would list at least {amount} {row_kind}, "
                f"which exceeds `max_results={self.limit}`. "
                f"{REMEDIATION_HINTS.get(row_kind, REMEDIATION_HINTS['itemsets'])}. "
                "To list that many, raise `max_results`."
            )
            error.support = support
            raise error

    def check_subsets(self, item_count: int, max_size: int | None, support: int) -> None:
        """Check the number of subsets of a frequent itemset of `item_count` items, up to `max_size`."""
        sizes = range(1, min(item_count, max_size or item_count, MAX_COUNTED_SUBSET_SIZE) + 1)
        self.check(sum(math.comb(item_count, size) for size in sizes), "itemsets", support)

    def check_basket_size(self, item_count: int) -> None:
        """The pairs of one basket are not listed, but they are in memory together while they are counted."""
        pair_count, max_pairs = math.comb(item_count, 2), max(self.limit, MAX_BASKET_PAIRS)
        if pair_count > max_pairs:
            raise LimitError(
                f"One basket has {item_count:,} frequent items and so {pair_count:,} pairs, and the limit is "
                f"{max_pairs:,}. {REMEDIATION_HINTS['itemsets']}. To count that many, raise `max_results`."
            )
