"""Variances that treat the customer, not the basket, as the sampling unit."""

from fim_sql.engines import Query, Relation, Table
from fim_sql.mining import find_covering_baskets
from fim_sql.transactions import Transactions


def select_basket_clusters(transactions: Transactions) -> Query:
    """Return each basket with its cluster: its customer, or else the basket itself."""
    return transactions.engine.query("rules/design_effect.basket_clusters", baskets=transactions.baskets)


def compute_design_effects(
    transactions: Transactions, rules: Relation, basket_clusters: Table | None, counts_sides: bool
) -> Query:
    """Return `rules`, which have `expected`, with their design effects and customer counts.

    Without `basket_clusters`, each basket is a cluster of its own, and the baskets are not read."""
    sums = _sum_over_clusters(transactions, rules, basket_clusters, counts_sides) if basket_clusters else None
    return transactions.engine.query(
        "rules/design_effect.rules_with_design_effects", rules=rules, sums=sums, counts_sides=counts_sides
    )


def _sum_over_clusters(
    transactions: Transactions, rules: Relation, basket_clusters: Table, counts_sides: bool
) -> Table:
    """Return the sums of products of each rule's counts in a cluster, from which its variance follows."""
    engine = transactions.engine
    with engine.open_scope() as kept:
        itemsets = engine.create("rules/design_effect.rule_itemsets", rules=rules, counts_sides=counts_sides)
        cluster_counts = engine.create(
            "rules/design_effect.cluster_counts",
            covering_baskets=find_covering_baskets(transactions, itemsets),
            basket_clusters=basket_clusters,
        )
        sums = engine.create(
            "rules/design_effect.cluster_sums",
            rules=rules,
            cluster_counts=cluster_counts,
            basket_clusters=basket_clusters,
            transactions=transactions,
        )
        kept.append(sums)
    return sums
