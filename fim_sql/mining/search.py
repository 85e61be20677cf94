"""Run the search that the configuration calls for: at a threshold, for the top K, or within a budget."""

import math
from dataclasses import replace
from functools import partial

from fim_sql.config.mining import MiningConfig
from fim_sql.engines import Table
from fim_sql.mining.apriori import apriori_gen, run_apriori
from fim_sql.mining.constraints import ItemConstraints
from fim_sql.mining.context import (
    MiningContext,
    ResultBudget,
    compute_min_counts,
    count_items,
    fetch_lowest_min_count,
)
from fim_sql.mining.itemsets import Itemsets
from fim_sql.mining.levels import Head, Search
from fim_sql.mining.result_limit import ResultLimit, ResultLimitExceededError
from fim_sql.mining.support_counter import SupportCounter
from fim_sql.mining.top_k import fit_closed_itemsets
from fim_sql.transactions import Transactions

UNLIMITED = ResultLimit(math.inf)
MIN_TOP_COUNT = 2
# Fewer pairs than this are counted sooner than a probe is planned.
MIN_PROBED_PAIRS = 100_000
# Pairs say little about the minimum count of more itemsets than this.
MAX_PROBED_TOP = 5000


def find_itemsets(transactions: Transactions, config: MiningConfig) -> Itemsets:
    """Find the itemsets that `config` selects. This is the entry point of the mining stage."""
    context = MiningContext.from_config(transactions, config)
    if config.has_threshold:
        segments = compute_min_counts(transactions, config.min_count, config.min_support)
        return Itemsets(context, run_apriori(context, segments), context.result_limit)
    if config.top:
        return Itemsets(
            replace(context, top=config.top), _search_top(context, config.top), context.result_limit
        )
    return _search_within_budget(context, ResultBudget.from_config(config, transactions.segments.row_count))


def count_pairs(transactions: Transactions, min_count: int) -> Table:
    """Return `segment_id`, the codes `rarer` and `commoner`, and `support_count` of the frequent pairs."""
    engine, constraints = transactions.engine, ItemConstraints(max_size=1)
    with engine.open_scope() as kept:
        item_counts = count_items(transactions, transactions.baskets, constraints)
        context = MiningContext(transactions, transactions.baskets, item_counts, constraints, UNLIMITED)
        search = run_apriori(context, compute_min_counts(transactions, min_count))
        with SupportCounter(context, list(search.levels), Head()) as counter:
            generate = partial(apriori_gen, context, search.levels, search.items)
            pairs = engine.create(
                "mining/apriori/levels.coded_pairs",
                counts=counter.count_candidates(search.segments, generate).table,
                singletons=search.levels[1].members,
            )
        kept.append(pairs)
    return pairs


def _search_top(context: MiningContext, top: int) -> Search:
    """Return a search whose `segments` have the minimum counts at which `top` selected itemsets are frequent.

    If not every itemset is selected, the rising minimum counts are only estimates. The selection decides, and
    the search runs again for more itemsets if an estimate was too high."""
    engine = context.engine
    is_exact = not context.finds_closed and not (context.only and context.constraints.required)
    lower_bound, target, limit_error = MIN_TOP_COUNT, top, None
    while True:
        rising = replace(context, top=target)
        try:
            search = run_apriori(rising, _estimate_min_counts(rising, target, lower_bound))
        except ResultLimitExceededError as error:
            # Too many itemsets share one support count. They are not needed if `top` others are above it.
            if not error.support or error.support < lower_bound:
                raise
            lower_bound, limit_error = error.support + 1, error
            continue
        if is_exact and not limit_error and len(search.levels) > 1:
            return search
        selected = Itemsets(context, search, context.result_limit).ranked
        segments = engine.create(
            "mining/top_k.final_min_counts", selected=selected, segments=search.segments, top=top
        )
        incomplete = engine.fetch_one(
            "mining/top_k.incomplete_segments", segments=segments, lower_bound=lower_bound
        )
        if incomplete.at_bound and limit_error:
            raise limit_error
        if not incomplete.above_bound:
            return replace(search, segments=segments)
        target *= 4


def _estimate_min_counts(context: MiningContext, top: int, lower_bound: int) -> Table:
    """Find minimum counts to start from, since counting all pairs at `lower_bound` is expensive."""
    engine, transactions = context.engine, context.transactions
    initial, probe = compute_min_counts(transactions, lower_bound), replace(context, logs_progress=False)
    if context.max_depth is not None and context.max_depth < 2:
        return initial
    if top > MAX_PROBED_TOP and not transactions.is_segmented:
        # Halve the minimum count until one search finds enough itemsets to raise its own.
        min_count = context.baskets.row_count
        while (min_count := min_count // 2) > lower_bound:
            segments = _run_probe(probe, compute_min_counts(transactions, min_count))
            if fetch_lowest_min_count(engine, segments) > min_count:
                return segments
        return initial
    # Count the pairs of ever more of the most frequent items.
    item_count, limit = transactions.items.row_count, 2 * math.isqrt(2 * top) + 2
    max_limit = min(item_count / 2, context.budget.max_itemsets if context.budget else math.inf)
    probe = replace(probe, probe_depth=2, algorithm="auto", bucket_count=None, budget=None)
    while limit < max_limit and item_count * context.item_counts.row_count > 2 * MIN_PROBED_PAIRS:
        counts = engine.create("mining/top_k.most_frequent_items", counts=context.item_counts, limit=limit)
        segments = _run_probe(replace(probe, item_counts=counts), initial)
        if engine.fetch_one("mining/top_k.unraised_share", raised=segments, initial=initial).share < 0.1:
            return segments
        limit *= 8
    return initial


def _run_probe(context: MiningContext, segments: Table) -> Table:
    """Run a search, and keep only its raised minimum counts."""
    with context.engine.open_scope() as kept:
        segments = run_apriori(context, segments).segments
        kept.append(segments)
    return segments


def _search_within_budget(context: MiningContext, budget: ResultBudget) -> Itemsets:
    """The budget bounds every level, so the search needs no result limit."""
    engine, result_limit, universal = (
        context.engine,
        context.result_limit,
        _find_universal_items(context, budget),
    )
    if universal:
        counts = engine.create(
            "mining/top_k.remaining_item_counts", counts=context.item_counts, removed=universal
        )
        context = replace(context, item_counts=counts)
    context = replace(context, budget=budget, result_limit=UNLIMITED, top=budget.top)
    search = _search_top(context, budget.top)
    itemsets = Itemsets(context, search, result_limit, universal)
    if not context.finds_closed:
        return itemsets
    # Limit rules to one consequent if that allows a lower minimum count in some segment.
    as_requested, with_one_consequent = (
        fit_closed_itemsets(context, itemsets.ranked, search.segments, variant)
        for variant in (budget, replace(budget, has_one_consequent=True))
    )
    totals = {
        sum(row.min_count for row in engine.fetch_rows(table))
        for table in (as_requested, with_one_consequent)
    }
    search = replace(search, segments=with_one_consequent)
    return Itemsets(context, search, result_limit, max_consequent=1 if len(totals) > 1 else None)


def _find_universal_items(context: MiningContext, budget: ResultBudget) -> Table | None:
    """An item in every basket doubles the itemsets and adds no information, unless `only` is set."""
    transactions, counts = context.transactions, context.item_counts
    if context.only:
        return None
    if context.constraints.filters_baskets:
        counts = count_items(transactions, transactions.baskets, ItemConstraints())
    items = context.engine.create(
        "mining/top_k.universal_items",
        counts=counts,
        items=transactions.items,
        segments=transactions.segments,
        constraints=context.constraints,
        top=budget.top,
        min_count=MIN_TOP_COUNT,
        max_item_count=budget.max_itemsets,
    )
    return items if items.row_count else None
