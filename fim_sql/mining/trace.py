"""How a search went: the rows behind `fim_levels`, `fim_pcy_buckets` and `explain`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fim_sql.engines import Query, Relation, Session, Table
from fim_sql.mining import cost_model, pcy
from fim_sql.mining.apriori import join_step, prune_step
from fim_sql.mining.baskets import CodeSet
from fim_sql.mining.constraints import ItemConstraints
from fim_sql.mining.context import MiningContext
from fim_sql.mining.levels import Level, Search
from fim_sql.mining.perfect_extensions import count_itemsets_by_size
from fim_sql.mining.recount import count_supports


@dataclass(frozen=True)
class LevelRow:
    """A row of `fim_levels`. `joined` and `unpruned` are candidates, whose rows the query counts."""

    size: int
    frequent_count: int
    inferred_count: int
    reason: str
    kernel: str = "cubes"
    joined: Relation | int = 0
    unpruned: Relation | None = None
    seconds: float = 0.0


@dataclass(frozen=True)
class Trace:
    _context: MiningContext
    _search: Search

    @property
    def levels(self) -> Sequence[Level]:
        """The levels, from L_0."""
        return self._search.levels

    @property
    def constraints(self) -> ItemConstraints:
        return self._context.constraints

    def select_joined(self, size: int) -> Relation:
        """Select `parent` and `code` of a level's candidates, before pruning."""
        if size == 1:
            return self._context.item_counts
        previous = self.levels[size].inputs[-1]
        return join_step(self._context, previous, previous.members, previous.members)

    def select_unpruned(self, size: int) -> Relation:
        """Select a level's candidates that passed the subset checks."""
        return prune_step(
            self._context, self.levels[size].inputs, self._search.items, self.select_joined(size)
        )

    def count_supports(self, itemsets: Relation) -> Table:
        """Count `itemsets` in the searched baskets, since the search discards the infrequent counts."""
        context = self._context
        searched = replace(context.transactions, baskets=context.baskets, segments=self.levels[0].frequent)
        return count_supports(searched, itemsets)

    def select_levels(self) -> Query:
        counts = {level.size: level.frequent.row_count for level in self.levels[1:]}
        if self._context.lists_every_subset and self._search.has_extensions:
            counts |= count_itemsets_by_size(self.levels, self._context.max_depth)
        rows = [self._describe_level(size, count) for size, count in sorted(counts.items())]
        if search := self._search.tidset_search:
            reason = "there are few baskets and long kits, so itemsets with equal tidsets are merged"
            for size, (joined, tidsets, seconds) in enumerate(search.levels[1:], rows[-1].size + 1):
                rows.append(LevelRow(size, tidsets.row_count, 0, reason, "tidsets", joined, seconds=seconds))
        return self._context.engine.query("mining/trace.levels", rows=rows)

    def select_buckets(self, session: Session, baskets: Relation, segments: Relation) -> Query | None:
        """Select PCY's first pass over a run's own tables, if the search made one."""
        context, levels = self._context, self.levels
        if len(levels) < 3 or not (buckets := levels[2].plan.buckets):
            return None
        if context.constraints.filters_baskets:
            baskets = context.constraints.filter_baskets(session, context.transactions, baskets)
        codes = CodeSet.from_table(context.engine, levels[1].members)
        baskets = session.query(
            "mining/baskets.projected_baskets", baskets=baskets, codes=codes, has_ids=False
        )
        tiers = pcy.select_bucket_counts(
            session, baskets, segments, buckets, context.transactions.is_segmented, 1
        )
        return session.union([counts for counts, _ in tiers])

    def _describe_level(self, size: int, frequent_count: int) -> LevelRow:
        level = self.levels[size] if size < len(self.levels) else None
        inferred_count = frequent_count - (level.frequent.row_count if level else 0)
        reasons = [level.plan.reason] if level else []
        if inferred_count:
            reasons.append(f"{inferred_count:,} itemsets follow from perfect extensions, uncounted")
        row = LevelRow(
            size + len(self.constraints.required), frequent_count, inferred_count, "; ".join(reasons)
        )
        if not level:
            return row
        previous = level.inputs[-1]
        unpruned = self.select_unpruned(size) if cost_model.should_prune(self._context, previous) else None
        if level.frequent_buckets:
            unpruned = self._context.engine.query(
                "mining/trace.pairs_in_frequent_buckets",
                frequent_buckets=level.frequent_buckets,
                singletons=previous.members,
                buckets=level.plan.buckets,
            )
        joined = self.select_joined(size) if size == 1 or previous.canonical else previous.candidate_count
        return replace(row, kernel=level.plan.kernel, joined=joined, unpruned=unpruned, seconds=level.seconds)
