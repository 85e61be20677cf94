"""The inputs of one search."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from fim_sql.config.mining import DEFAULT_TOP, MiningConfig
from fim_sql.engines import Engine, Relation, Table
from fim_sql.mining.constraints import ItemConstraints
from fim_sql.mining.result_limit import MAX_RULE_SIZE, ResultLimit
from fim_sql.transactions import Transactions

MAX_SEGMENT_ITEMSETS, MAX_SEGMENT_RULES = 5000, 50_000
MAX_TOTAL_ITEMSETS, MAX_TOTAL_RULES = 20_000, 100_000


@dataclass(frozen=True)
class ResultBudget:
    """What each segment may list in a run with no threshold.

    Rules are bounded by the number of ways to split the itemsets, so no confidence is needed."""

    top: int
    max_itemsets: int
    max_rules: int | None
    has_one_consequent: bool
    max_rule_size: int = MAX_RULE_SIZE

    @classmethod
    def from_config(cls, config: MiningConfig, segment_count: int) -> Self:
        """Divide the total limits equally among the segments."""
        max_itemsets = min(MAX_SEGMENT_ITEMSETS, MAX_TOTAL_ITEMSETS // segment_count)
        max_rules = min(MAX_SEGMENT_RULES, MAX_TOTAL_RULES // segment_count)
        result_share = config.max_results // segment_count
        return cls(
            top=max(DEFAULT_TOP * max_itemsets // MAX_SEGMENT_ITEMSETS, 1),
            max_itemsets=min(max_itemsets, result_share),
            max_rules=None if config.no_rules else min(max_rules, result_share),
            has_one_consequent=config.max_consequent == 1,
        )

    def compute_itemset_limit(self, size: int) -> int:
        """Single items may fill four fifths of the budget, so that longer itemsets have room."""
        return self.max_itemsets if size > 1 else self.max_itemsets - self.max_itemsets // 5


@dataclass(frozen=True)
class MiningContext:
    """`baskets` are already filtered by `constraints`, and `item_counts` is their C_1.

    With `top`, the minimum counts rise to keep about that many itemsets, within the `budget` if there is one.
    A search with a `probe_depth` only estimates a minimum count, and stops at that level."""

    transactions: Transactions
    baskets: Table
    item_counts: Table
    constraints: ItemConstraints
    result_limit: ResultLimit
    only: str | None = None
    algorithm: str = "auto"
    bucket_count: int | None = None
    top: int | None = None
    budget: ResultBudget | None = None
    probe_depth: int | None = None
    logs_progress: bool = False

    @classmethod
    def from_config(cls, transactions: Transactions, config: MiningConfig) -> Self:
        engine, baskets = transactions.engine, transactions.baskets
        constraints = ItemConstraints.from_config(transactions, config)
        if constraints.filters_baskets:
            baskets = engine.materialize(constraints.filter_baskets(engine, transactions, baskets), "baskets")
        return cls(
            transactions,
            baskets,
            count_items(transactions, baskets, constraints),
            constraints,
            ResultLimit(config.max_results),
            config.only,
            config.algorithm,
            config.buckets,
            logs_progress=True,
        )

    @property
    def engine(self) -> Engine:
        return self.transactions.engine

    @property
    def finds_closed(self) -> bool:
        return self.only in ("closed", "maximal")

    @property
    def max_depth(self) -> int | None:
        """The last level to count. Only the level after an itemset's shows whether it is closed."""
        depth = self.constraints.max_depth
        return self.probe_depth or (None if depth is None else depth + self.finds_closed)

    @property
    def tests_closures(self) -> bool:
        """Whether to extend only canonical itemsets. A search of limited depth extends all, since it might
        not reach the canonical itemset that has the same tidset."""
        return self.finds_closed and self.max_depth is None

    @property
    def lists_every_subset(self) -> bool:
        return not self.only and not self.transactions.relatives


def count_items(transactions: Transactions, baskets: Relation, constraints: ItemConstraints) -> Table:
    return transactions.engine.create(
        "mining/apriori/levels.item_counts",
        baskets=transactions.engine.repartition_table(baskets),
        segments=transactions.segments,
        constraints=constraints,
        is_segmented=transactions.is_segmented,
    )


def compute_min_counts(
    transactions: Transactions, min_count: int | None, min_support: Fraction | None = None
) -> Table:
    """Return the segments, each with the lowest support count that passes both thresholds."""
    return transactions.engine.create(
        "mining/apriori/levels.min_counts",
        segments=transactions.segments,
        min_count=min_count,
        min_support=min_support,
    )


def fetch_lowest_min_count(engine: Engine, segments: Table) -> int:
    return int(
        engine.fetch_one("mining/queries.aggregate", table=segments, expression="min(min_count)").value
        or 1  # No basket, no segment.
    )
