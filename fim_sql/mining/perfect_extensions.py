"""Factor perfect extensions out of the search, and expand them once at the end.

A perfect extension of a prefix is an item that is in all of its baskets. Without them the search yields
*hypercubes*: a core itemset and its extensions, any subset of which can be added at the same support count.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from fim_sql.engines import Engine, Query, Table
from fim_sql.mining.context import MiningContext
from fim_sql.mining.levels import FrequentItems, Level, Search
from fim_sql.mining.result_limit import MAX_COUNTED_SUBSET_SIZE


def factor_extensions(engine: Engine, level: Level, items: FrequentItems) -> Level:
    """Return `level` with its perfect extensions moved from `members` to `extensions`, if it has any."""
    if not any(row.perfect_count for row in level.classes):
        return level
    level = replace(level, is_factored=True)
    extensions = engine.create(
        "mining/perfect_extensions.extensions",
        level=level.frequent,
        earlier=_union_extensions(engine, level.inputs),
        type=items.type,
    )
    members = Table(
        engine.filter_rows(level.frequent, "support_count < parent_count").sql, level.member_count
    )
    parents = engine.query(
        "mining/perfect_extensions.propagate_extensions",
        members=members,
        extensions=extensions,
        has_extensions=level.has_extensions,
    )
    return replace(level, members=members, parents=parents, extensions=extensions, has_extensions=True)


def count_itemsets_by_size(levels: Sequence[Level], max_size: int | None) -> Counter[int]:
    """Count the itemsets that `levels` stand for, without listing any."""
    hypercubes: Counter[tuple[int, int]] = Counter()  # By core size and extension count.
    for level in levels:
        for row in level.classes:
            perfect_count = row.perfect_count if level.is_factored else 0
            extension_count = row.inherited_count + perfect_count
            hypercubes[level.size, extension_count] += row.class_count * (row.member_count - perfect_count)
            if perfect_count:  # The parents' hypercubes gain these extensions.
                hypercubes[level.size - 1, extension_count] += row.class_count
                hypercubes[level.size - 1, row.inherited_count] -= row.class_count
    itemsets: Counter[int] = Counter()
    for (core_size, extension_count), count in hypercubes.items():
        max_added = extension_count if max_size is None else min(extension_count, max_size - core_size)
        for added in range(min(max_added, MAX_COUNTED_SUBSET_SIZE) + 1):
            itemsets[core_size + added] += count * math.comb(extension_count, added)
    return +itemsets


def check_itemset_count(context: MiningContext, levels: Sequence[Level]) -> None:
    """Check the result limit against the itemsets that the last level's perfect extensions imply."""
    if not context.lists_every_subset:
        context.result_limit.check(sum(level.frequent.row_count for level in levels[1:]), "itemsets")
        return
    *earlier, last = levels
    total = count_itemsets_by_size([*earlier, replace(last, is_factored=True)], context.max_depth).total()
    widest = max(last.classes, key=lambda row: (row.perfect_count, row.parent_support), default=None)
    context.result_limit.check(
        total, "itemsets", widest.parent_support if widest and widest.perfect_count else None
    )


def select_hypercubes(engine: Engine, search: Search) -> Query:
    return engine.query(
        "mining/perfect_extensions.hypercubes",
        levels=search.levels,
        extensions=_union_extensions(engine, search.levels),
        type=search.items.type,
    )


def expand_to_lists(context: MiningContext, search: Search) -> Query:
    """Select every itemset of the hypercubes, with its `items` in name order."""
    engine = context.engine
    hypercubes = engine.create(
        "mining/perfect_extensions.sorted_hypercubes", hypercubes=select_hypercubes(engine, search)
    )
    return engine.query(
        "mining/perfect_extensions.expand_to_lists",
        hypercubes=engine.repartition_table(hypercubes),
        items=search.items.table,
        step_count=max(level.max_extension_count for level in search.levels if level.has_extensions),
        min_size=0 if context.constraints.required else 1,
        max_size=context.max_depth,
    )


def expand_to_integers(context: MiningContext, search: Search) -> Query:
    """Select every itemset of the hypercubes, with its `items` as one integer."""
    engine = context.engine
    hypercubes = engine.create(
        "mining/integer_itemsets.encoded_hypercubes",
        hypercubes=select_hypercubes(engine, search),
        max_size=context.max_depth,
    )
    return engine.query(
        "mining/integer_itemsets.expand_to_integers",
        hypercubes=engine.repartition_table(hypercubes),
        subsets=engine.create(
            "mining/integer_itemsets.extension_subsets", hypercubes=hypercubes, signatures=search.items.table
        ),
        min_size=0 if context.constraints.required else 1,
    )


def _union_extensions(engine: Engine, levels: Sequence[Level]) -> Query | None:
    tables = [level.extensions for level in levels if level.extensions]
    return engine.union(tables, "parent, items, signature") if tables else None
