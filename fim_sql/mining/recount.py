"""Count the baskets, customers and value of given itemsets, which have `signature` and `items`."""

from collections.abc import Callable
from dataclasses import dataclass

from fim_sql.engines import Engine, Query, Relation, Table
from fim_sql.mining import cost_model
from fim_sql.mining.prefix_tree import PrefixTree
from fim_sql.transactions import Transactions

# The tidsets of this many itemsets have about as many rows as the baskets, or fewer.
MAX_HASHED_TIDSETS = 50


def count_supports(transactions: Transactions, itemsets: Relation) -> Table:
    """Return `signature` and `support_count` of the itemsets that occur."""
    engine = transactions.engine
    with engine.open_scope() as kept:
        parts = list(PrefixTree(transactions, itemsets).count_supports())
        counts = engine.materialize(
            engine.union(parts or [_select_no_rows(engine, "support_count")]), "counts"
        )
        kept.append(counts)
    return counts


def find_covering_baskets(transactions: Transactions, itemsets: Relation) -> Query:
    """Select `signature` and `basket_id`, the row id in `transactions.baskets`, for each itemset and each
    basket that contains it. The query reads tables of the caller's engine scope."""
    parts = list(PrefixTree(transactions, itemsets).find_tidsets())
    return transactions.engine.union(parts or [_select_no_rows(transactions.engine, "basket_id")])


def count_customers(transactions: Transactions, itemsets: Relation) -> Table:
    """Return `signature` and `customers`, the count of distinct known ones, for the itemsets that occur."""
    with transactions.engine.open_scope() as kept:
        counts = transactions.engine.create(
            "mining/recount.customer_counts",
            tidsets=find_covering_baskets(transactions, itemsets),
            baskets=transactions.baskets,
            streams_baskets=isinstance(itemsets, Table) and itemsets.row_count <= MAX_HASHED_TIDSETS,
        )
        kept.append(counts)
    return counts


def sum_values(transactions: Transactions, itemsets: Relation) -> Table:
    """Return `signature` and `value`: the sum of each itemset's own lines, in the baskets that contain it."""
    engine, baskets = transactions.engine, transactions.baskets
    with engine.open_scope() as kept:
        tree = PrefixTree(transactions, itemsets)
        parts: list[Relation] = [_select_no_rows(engine, "value", "double")]
        if tree.counts_by_size.keys() & {1, 2}:
            parts.append(
                engine.create(
                    "mining/recount.short_values",
                    baskets=baskets,
                    itemsets=tree.itemsets,
                    codes=tree.codes,
                    sorts_lines=cost_model.should_partition_by_anchor(baskets.row_count),
                )
            )
        if tidsets := list(tree.find_tidsets(min_size=3)):
            parts.append(
                engine.create(
                    "mining/recount.long_values",
                    baskets=baskets,
                    itemsets=tree.itemsets,
                    tidsets=engine.union(tidsets),
                )
            )
        values = engine.materialize(engine.union(parts), "values")
        kept.append(values)
    return values


@dataclass
class SupportCounts:
    """Support counts by signature. If it `is_complete`, `known` has every subset of its itemsets."""

    engine: Engine
    known: Relation
    is_complete: bool
    transactions: Callable[[], Transactions]

    def count_missing(self, itemsets: Relation) -> Relation:
        """Count the `itemsets` that are not known yet, and return all known support counts."""
        if not self.is_complete:
            engine = self.engine
            missing = engine.create("mining/recount.uncounted_itemsets", itemsets=itemsets, counts=self.known)
            if missing.row_count:
                parts = [self.known, count_supports(self.transactions(), missing)]
                self.known = engine.materialize(engine.union(parts, "signature, support_count"), "counts")
        return self.known


def _select_no_rows(engine: Engine, column: str, column_type: str = "bigint") -> Query:
    return engine.query("mining/queries.no_rows", column=column, type=column_type)
