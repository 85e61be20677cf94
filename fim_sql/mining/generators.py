"""Generators: the itemsets whose support count is below that of each subset with one item fewer."""

from fim_sql.engines import Engine, Relation, Table
from fim_sql.mining.levels import FrequentItems, Level
from fim_sql.mining.recount import SupportCounts


def keep_generators(engine: Engine, previous: Level, frequent: Table, items: FrequentItems) -> Table:
    """Replace the new level `frequent` with its generators."""
    generators = engine.create(
        "mining/generators.level_generators",
        level=frequent,
        previous=previous.frequent,
        items=items.table,
        size=previous.size + 1,
    )
    engine.drop(frequent)
    return generators


def select_generators(
    itemsets: Relation, supports: SupportCounts, items: Relation, segments: Relation
) -> Table:
    """Return the generators among any `itemsets`, counting the subsets that `supports` lacks."""
    subsets = supports.engine.query("mining/itemsets.immediate_subsets", itemsets=itemsets, items=items)
    return supports.engine.create(
        "mining/generators.generators",
        itemsets=itemsets,
        subsets=subsets,
        counts=supports.count_missing(subsets),
        segments=segments,
    )
