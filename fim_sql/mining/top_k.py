"""Raise the segments' minimum counts as itemsets are found, so that about `top` of them remain."""

from collections.abc import Sequence
from dataclasses import replace

from fim_sql.engines import Relation, Table
from fim_sql.mining.constraints import ItemConstraints
from fim_sql.mining.context import MiningContext, ResultBudget
from fim_sql.mining.levels import Level

# A search for closed itemsets assumes that this many of its untested pairs have each closure.
PAIRS_PER_CLOSURE = 4


def raise_min_counts(
    context: MiningContext, levels: Sequence[Level], frequent: Table, segments: Table
) -> tuple[Table, Table]:
    """Return what remains of the new level `frequent`, and the segments with their new limits."""
    assert context.top
    engine, budget, top = context.engine, context.budget, context.top
    size = len(levels) + len(context.constraints.required)
    if size < 2 and not (budget and frequent.row_count > budget.compute_itemset_limit(1)):
        return frequent, segments
    itemsets = [level.filter_canonical(engine, level.members) for level in levels]
    if not context.finds_closed:
        itemsets.append(frequent)
    else:
        # Each canonical itemset gives about one closed itemset, but the new level has not been tested yet.
        if len(levels) <= 2 or not context.tests_closures:
            itemsets.append(engine.filter_rows(frequent, "support_count < parent_count"))
            top *= PAIRS_PER_CLOSURE
        budget = replace(budget, max_rules=None) if budget and len(levels) == 1 else None
    segments = engine.create(
        "mining/top_k.raised_min_counts",
        itemsets=engine.union(itemsets, "segment_id, support_count, items"),
        segments=segments,
        constraints=context.constraints,
        top=top,
        size=size,
        budget=budget,
        can_limit_size=not context.finds_closed,
    )
    remaining = engine.create("mining/top_k.filtered_level", level=frequent, segments=segments, size=size)
    engine.drop(frequent)
    return remaining, segments


def fit_closed_itemsets(
    context: MiningContext, closed: Relation, segments: Table, budget: ResultBudget
) -> Table:
    """Raise the minimum counts until `closed` and its rules fit `budget`. A size limit would lose kits."""
    return context.engine.create(
        "mining/top_k.raised_min_counts",
        itemsets=closed,
        segments=segments,
        constraints=ItemConstraints(),
        top=budget.top,
        size=2,
        budget=budget,
        can_limit_size=False,
    )
