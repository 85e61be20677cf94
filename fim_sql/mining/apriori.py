"""Apriori, level by level: join L_(k-1) to itself, prune, count, and keep what is frequent.

`levels[k]` is L_k, from the empty itemset at 0. Single items are counted directly, and pairs usually by
`pcy.py`; from there on a kernel counts the candidates of `apriori_gen`. An itemset is a path from its rarest
item to its most frequent, so few baskets share a prefix. The SQL of each step is in
`sql/templates/mining/apriori/`.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from fim_sql.diagnostics import log_progress, log_step
from fim_sql.engines import Query, Relation, Table
from fim_sql.mining import cost_model, perfect_extensions
from fim_sql.mining.context import MiningContext
from fim_sql.mining.generators import keep_generators
from fim_sql.mining.levels import CountingPlan, FrequentItems, Head, Level, Search
from fim_sql.mining.support_counter import CandidateCounts, SupportCounter
from fim_sql.mining.top_k import raise_min_counts


def run_apriori(context: MiningContext, segments: Table) -> Search:
    """Find the itemsets that reach the `min_count` of their row in `segments`."""
    engine, items = context.engine, _find_frequent_items(context, segments)
    levels, head = [_select_roots(context, segments, items)], cost_model.choose_head(context, segments)
    with engine.disable_optimizer_passes(), SupportCounter(context, levels, head) as counter:
        while levels[-1].size != context.max_depth and (len(levels) == 1 or levels[-1].candidate_count):
            start, size = time.perf_counter(), len(levels) + len(context.constraints.required)
            log_step(f"Counting level {size}")

            counts = counter.count_candidates(segments, partial(apriori_gen, context, levels, items))
            frequent = keep_frequent(context, levels[-1], counts.table, items, segments, head)

            # The rest is not in the textbook: `only`, `top`, and reducing the next self-join.
            if context.only == "generators":
                frequent = keep_generators(engine, levels[-1], frequent, items)
            if context.top:
                frequent, segments = raise_min_counts(context, levels, frequent, segments)
            levels.append(_build_level(context, levels, frequent, items, counts))
            searches_tidsets = cost_model.should_search_tidsets(context, levels)
            if context.tests_closures and not searches_tidsets:
                counter.mark_canonical_itemsets()

            levels[-1] = replace(levels[-1], seconds=time.perf_counter() - start)
            if context.logs_progress:
                log_progress(f"Level {size}: {frequent.row_count:,} kept")
            if searches_tidsets:
                log_step("Merging equal tidsets")
                return Search(tuple(levels), segments, items, tidset_search=counter.search_tidsets(items))
    return Search(tuple(levels), segments, items, counter.has_exact_closures)


def apriori_gen(
    context: MiningContext,
    levels: Sequence[Level],
    items: FrequentItems,
    prefixes: Relation,
    siblings: Relation,
    word_count: int = 0,
) -> Relation:
    """Select the next level's candidates. They stream into the count step, and are never stored.

    A kernel passes the last level's members that it counts, with `word_count` bitmap words if it has any."""
    return prune_step(context, levels, items, join_step(context, levels[-1], prefixes, siblings, word_count))


def join_step(
    context: MiningContext, previous: Level, prefixes: Relation, siblings: Relation, word_count: int = 0
) -> Query:
    prefixes = previous.filter_canonical(context.engine, prefixes)
    return context.engine.query(
        "mining/apriori/join", prefixes=prefixes, siblings=siblings, word_count=word_count
    )


def prune_step(
    context: MiningContext, levels: Sequence[Level], items: FrequentItems, joined: Relation
) -> Relation:
    previous = levels[-1]
    if not cost_model.should_prune(context, previous):
        return joined
    checks_every_subset = context.algorithm == "apriori" and not context.finds_closed
    return context.engine.query(
        "mining/apriori/prune",
        joined=joined,
        frequent=previous.frequent,
        extended=levels[-2].canonical,
        items=items.table,
        other_positions=range(1, previous.size - 1) if checks_every_subset else (),
    )


def keep_frequent(
    context: MiningContext,
    previous: Level,
    counts: Relation,
    items: FrequentItems,
    segments: Table,
    head: Head,
) -> Table:
    frequent = context.engine.query(
        "mining/apriori/keep",
        size=previous.size + 1,
        counts=counts,
        parents=previous.filter_canonical(context.engine, previous.parents),
        has_extensions=previous.has_extensions,
        items=items.table,
        segments=segments,
        head=head,
        relatives=context.transactions.relatives if previous.size == 1 else None,
        is_segmented=context.transactions.is_segmented,
    )
    may_exceed_limit = previous.candidate_count > context.result_limit.limit
    return context.result_limit.materialize(context.engine, frequent, "itemsets", may_exceed_limit)


def _find_frequent_items(context: MiningContext, segments: Table) -> FrequentItems:
    engine = context.engine
    items = engine.create(
        "mining/apriori/levels.frequent_items",
        items=context.transactions.items,
        counts=context.item_counts,
        segments=segments,
        constraints=context.constraints,
    )
    names = Table(engine.query("mining/apriori/levels.item_names", items=items).sql, items.row_count)
    if enum := engine.create_enum(names):
        return FrequentItems(
            engine.create("mining/apriori/levels.typed_items", items=items, type=enum), enum.sql
        )
    return FrequentItems(items)


def _select_roots(context: MiningContext, segments: Table, items: FrequentItems) -> Level:
    query = context.engine.query(
        "mining/apriori/levels.roots",
        segments=segments,
        baskets=context.baskets,
        constraints=context.constraints,
        type=items.type,
    )
    roots = Table(query.sql, segments.row_count)
    return Level(0, roots, roots, roots, CountingPlan("roots", ""))


def _build_level(
    context: MiningContext,
    levels: Sequence[Level],
    frequent: Table,
    items: FrequentItems,
    counts: CandidateCounts,
) -> Level:
    """Count the next self-join's candidates and factor out perfect extensions.

    Raise `ResultLimitExceededError` if the itemset count must exceed `max_results`."""
    has_extensions = levels[-1].has_extensions
    level = Level(
        size=len(levels),
        frequent=frequent,
        members=frequent,
        parents=frequent,
        plan=counts.plan,
        classes=context.engine.fetch(
            "mining/apriori/levels.prefix_classes", level=frequent, has_extensions=has_extensions
        ),
        has_extensions=has_extensions,
        frequent_buckets=counts.frequent_buckets,
        inputs=tuple(levels),
    )
    perfect_extensions.check_itemset_count(context, [*levels, level])
    if context.finds_closed or cost_model.should_factor_extensions(context, level):
        return perfect_extensions.factor_extensions(context.engine, level, items)
    return level
