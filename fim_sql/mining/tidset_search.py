"""Find the closed itemsets of few baskets with long kits, by a search over distinct tidsets.

There the level loop stores dozens of itemsets for each tidset, since they are the right input of its
self-join. This search intersects each tidset with those of single items instead, so equal tidsets merge in
the `GROUP BY` that counts them, and gets their items only at the end.
"""

import time

from fim_sql.engines import Query, Relation, Table
from fim_sql.mining.baskets import WORD_BITS, ProjectedBaskets
from fim_sql.mining.result_limit import ResultLimit


class TidsetSearch:
    """A finished search. `levels` has the candidates, the tidsets and the seconds of each size from 2."""

    def __init__(self, baskets: ProjectedBaskets, items: Table, min_count: int, limit: ResultLimit) -> None:
        self._engine, self._min_count = baskets.engine, min_count
        self._width = -(-baskets.table.row_count // WORD_BITS)
        self._items = self._create("item_tidsets", baskets=baskets.table, items=items)
        self._singletons = self._create("distinct_tidsets", tidsets=self._items)
        self.levels: list[tuple[Query, Table, float]] = []
        tables = [self._singletons]
        while tables[-1].row_count:
            start, candidates = time.perf_counter(), self._intersect(tables[-1], is_ordered=True)
            query = self._engine.query(
                "mining/tidset_search.next_tidsets",
                candidates=candidates,
                earlier=self._engine.union(tables),
                width=self._width,
                min_count=min_count,
            )
            may_exceed_limit = tables[-1].row_count * self._singletons.row_count > limit.limit
            earlier_count = sum(table.row_count for table in tables)
            tables.append(limit.materialize(self._engine, query, "itemsets", may_exceed_limit, earlier_count))
            self.levels.append((candidates, tables[-1], time.perf_counter() - start))
        self._tidsets = self._create("distinct_tidsets", tidsets=self._engine.union(tables))

    def find_closed_itemsets(self, root: Relation) -> Table:
        """`root` is the closed itemset of all baskets."""
        tidsets = self._engine.repartition_table(self._tidsets)
        return self._create("closed_itemsets", tidsets=tidsets, items=self._items, root=root)

    def find_maximal_itemsets(self, closed: Relation) -> Table:
        return self._engine.create(
            "mining/tidset_search.maximal_itemsets",
            closed=closed,
            intersections=self._intersect(self._tidsets, is_ordered=False),
            min_count=self._min_count,
        )

    def _intersect(self, tidsets: Table, is_ordered: bool) -> Query:
        return self._engine.query(
            "mining/tidset_search.intersections",
            tidsets=self._engine.repartition_table(tidsets),
            singletons=self._singletons,
            width=self._width,
            is_ordered=is_ordered,
        )

    def _create(self, macro: str, **parameters: Relation) -> Table:
        return self._engine.create(f"mining/tidset_search.{macro}", width=self._width, **parameters)
