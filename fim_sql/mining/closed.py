"""Closed and maximal itemsets, from the hypercubes of a search.

An itemset is *canonical* if its path skipped no item of its closure, and then the longest itemset of its
hypercube is closed. The kernels stop most other itemsets from being extended; the rest are removed here.
"""

from dataclasses import replace

from fim_sql.engines import Relation, Table
from fim_sql.mining.context import MiningContext
from fim_sql.mining.levels import Search
from fim_sql.mining.perfect_extensions import select_hypercubes
from fim_sql.mining.recount import count_supports


def find_closed_itemsets(context: MiningContext, search: Search) -> Relation:
    """Those of the last level are reliable only if the search was exhausted."""
    engine = context.engine
    candidates = engine.query(
        "mining/closed.closure_candidates", hypercubes=select_hypercubes(engine, search)
    )
    if search.tidset_search:
        return search.tidset_search.find_closed_itemsets(engine.filter_rows(candidates, "core_size = 0"))
    if search.has_exact_closures:
        return candidates
    return engine.query(
        "mining/closed.closed_itemsets",
        candidates=engine.materialize(candidates, "closure_candidates"),
        items=search.items.table,
        tests_every_item=not context.tests_closures,
    )


def find_maximal_itemsets(context: MiningContext, search: Search, closed: Relation) -> Table:
    """Treat the closed leaves of the search as baskets: a maximal itemset has support count 1 among them."""
    if search.tidset_search:
        return search.tidset_search.find_maximal_itemsets(closed)
    engine, items = context.engine, search.items.table
    with engine.open_scope() as kept:
        nodes = engine.union([level.members for level in search.levels], "parent, segment_id, support_count")
        leaves = engine.create("mining/closed.leaves", closed=closed, nodes=nodes, segments=search.segments)
        leaf_transactions = replace(
            context.transactions,
            baskets=engine.create("mining/closed.leaf_baskets", leaves=leaves, items=items),
            items=items,
            segments=search.levels[0].frequent,
        )
        counts = count_supports(leaf_transactions, engine.query("mining/closed.leaf_cores", leaves=leaves))
        maximal = engine.create("mining/closed.maximal_itemsets", leaves=leaves, counts=counts)
        kept.append(maximal)
    return maximal
