"""Count each level of one search with the kernels that the cost model chooses.

Joining C_k to k copies of the baskets is far too slow. Instead a kernel keeps, for each prefix, what its
descendants need to know about its baskets.
"""

from dataclasses import dataclass, replace
from typing import Self

from fim_sql.engines import Relation, Table
from fim_sql.mining import cost_model, pcy
from fim_sql.mining.baskets import CodeSet, ProjectedBaskets
from fim_sql.mining.bitmaps import BitmapKernel, CandidateGenerator
from fim_sql.mining.context import MiningContext, fetch_lowest_min_count
from fim_sql.mining.levels import CountingPlan, FrequentItems, Head, Level
from fim_sql.mining.masks import MaskKernel
from fim_sql.mining.tidset_search import TidsetSearch

# If a basket has more items than this, the search first looks for a long basket that is itself frequent.
LONG_BASKET_SIZE = 100
CANONICAL_COLUMNS = "signature, code, in_head, tidset_hash"


@dataclass(frozen=True)
class CandidateCounts:
    """`table` has `parent`, `code` and `support_count` for at least the frequent candidates."""

    table: Relation
    plan: CountingPlan
    frequent_buckets: Table | None = None


class SupportCounter:
    """`levels` is the search's own list, which grows between calls. Only `canonical` is changed here."""

    _baskets: ProjectedBaskets
    _statistics: cost_model.BasketStatistics
    _min_count: int  # The lowest of any segment.

    def __init__(self, context: MiningContext, levels: list[Level], head: Head) -> None:
        self._context, self._engine, self._levels, self._head = context, context.engine, levels, head
        self._segments: Table | None = None
        self._masks: MaskKernel | None = None
        self._bitmaps: BitmapKernel | None = None
        self._mask_tested_size = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *_: object) -> None:
        if not exception_type and hasattr(self, "_baskets"):
            for kernel in (self._masks, self._bitmaps):
                if kernel:
                    kernel.close()
            self._engine.drop(self._baskets.table)

    @property
    def has_exact_closures(self) -> bool:
        """Whether the mask kernel tested every level against every item."""
        return self._mask_tested_size > 0 and self._baskets.code_count <= self._head.size

    def count_candidates(self, segments: Table, generate: CandidateGenerator) -> CandidateCounts:
        """Count the level after the last of `levels`."""
        if len(self._levels) == 1:
            return CandidateCounts(
                self._context.item_counts, CountingPlan("items", "single items are counted directly")
            )
        if segments is not self._segments:
            self._segments, self._min_count = segments, fetch_lowest_min_count(self._engine, segments)
        if len(self._levels) == 2:
            self._project_baskets(segments)
            plan = cost_model.plan_pairs(
                self._context, self._statistics, self._baskets.code_count, segments.row_count, self._min_count
            )
            if plan.kernel != "masks":
                return self._count_pairs(segments, plan, generate)
        else:
            plan = self._plan_level()
        last, counts = self._levels[-1], []
        if plan.uses_kernel("masks"):
            masks, members = self._advance_masks(last.size), self._engine.filter_rows(last.members, "in_head")
            counts.append(masks.count_candidates(generate(members, members), self._min_count))
        if plan.uses_kernel("bitmaps"):
            bitmaps = self._advance_bitmaps(generate)
            counts.append(bitmaps.count_candidates(generate, last.candidate_count, self._min_count))
        return CandidateCounts(self._engine.union(counts, "parent, code, support_count"), plan)

    def mark_canonical_itemsets(self) -> None:
        """Find the members of the last level that can lead to a closed itemset, and set its `canonical`.

        The first kernel is chosen after the pairs are counted, so single items are tested then too."""
        last = self._levels[-1]
        if last.size < 2 or not last.member_count:
            return
        uses_masks = self._masks or self._plan_level().uses_kernel("masks")
        if uses_masks and last.head_member_count:
            self._mark_canonical_by_masks(self._advance_masks(last.size - 1), last.size)
        if uses_masks and last.head_member_count == last.member_count:
            return
        if not self._bitmaps and last.candidate_count > (last.head_candidate_count if uses_masks else 0):
            self._bitmaps = BitmapKernel(self._baskets, self._select_bitmap_nodes())
        if self._bitmaps:
            self._mark_canonical_by_bitmaps(self._bitmaps)

    def search_tidsets(self, items: FrequentItems) -> TidsetSearch:
        return TidsetSearch(self._baskets, items.table, self._min_count, self._context.result_limit)

    def _project_baskets(self, segments: Table) -> None:
        """Project the baskets on their frequent items, and stop a run whose baskets are too long."""
        context, engine = self._context, self._engine
        codes = CodeSet.from_table(engine, self._levels[1].members)
        baskets = ProjectedBaskets.project(engine, context.baskets, codes, context.transactions.is_segmented)
        row = engine.fetch_one(
            "mining/baskets.basket_statistics",
            baskets=baskets.repartitioned,
            fits_one_word=baskets.fits_one_word,
        )
        self._baskets, self._statistics = baskets, cost_model.BasketStatistics(**vars(row))
        if row.max_basket_size > LONG_BASKET_SIZE and context.lists_every_subset and not context.budget:
            for basket in engine.fetch(
                "mining/baskets.longest_frequent_basket",
                baskets=baskets.table,
                segments=segments,
                min_size=LONG_BASKET_SIZE,
            ):
                context.result_limit.check_subsets(basket.size, context.max_depth, basket.support_count)
        context.result_limit.check_basket_size(row.max_basket_size)

    def _count_pairs(
        self, segments: Table, plan: CountingPlan, generate: CandidateGenerator
    ) -> CandidateCounts:
        baskets, buckets, singletons = self._baskets, plan.buckets, self._levels[1]
        if plan.kernel == "bitmaps":
            bitmaps = BitmapKernel(baskets, singletons.members, size=1)
            query = bitmaps.count_candidates(generate, singletons.candidate_count, self._min_count)
            pairs = self._engine.materialize(query, "pairs")
            bitmaps.close()
            return CandidateCounts(pairs, plan)
        frequent = pcy.find_frequent_buckets(baskets, segments, buckets, self._min_count) if buckets else None
        counts = pcy.select_frequent_pairs(baskets, singletons.members, segments, buckets, frequent)
        return CandidateCounts(counts, plan, frequent)

    def _plan_level(self) -> CountingPlan:
        last, head = self._levels[-1], self._head
        if not last.head_candidate_count or not (
            self._masks or cost_model.should_use_masks(self._statistics, self._levels, head)
        ):
            return CountingPlan("bitmaps", "a prefix has few or varied baskets, so its masks would not merge")
        if last.head_candidate_count == last.candidate_count:
            return CountingPlan(
                "masks", f"the search is dense, and within the {head.size} most frequent items"
            )
        return CountingPlan(
            "masks and bitmaps",
            f"the search is dense, but not all within the {head.size} most frequent items",
        )

    def _advance_masks(self, target_size: int) -> MaskKernel:
        """Descend to `target_size`, through any levels that were counted without the mask kernel."""
        engine, levels, has_closure = self._engine, self._levels, self._context.tests_closures
        if not self._masks:
            self._masks = MaskKernel(self._baskets, levels[0].members, self._head.word_count, has_closure)
        for size in range(self._masks.size + 1, target_size + 1):
            if has_closure and size > self._mask_tested_size:
                self._mark_canonical_by_masks(self._masks, size)
            members, children = (
                levels[size].members,
                levels[size + 1].members if size + 1 < len(levels) else None,
            )
            nodes = engine.query(
                "mining/masks.mask_nodes",
                nodes=engine.filter_rows(members, "in_head")
                if size >= self._head.first_position
                else members,
                children=children,
                word_count=self._head.word_count,
                min_class_size=1 if has_closure and children else 2,
            )
            self._masks.descend(levels[size].filter_canonical(engine, nodes))
        return self._masks

    def _advance_bitmaps(self, generate: CandidateGenerator) -> BitmapKernel:
        """Return the bitmap kernel, after building or descending it to the itemsets of the last level."""
        last, nodes = self._levels[-1], self._select_bitmap_nodes()
        skips_head = bool(self._masks) and self._head.first_position > 1
        if not self._bitmaps:
            self._bitmaps = BitmapKernel(self._baskets, nodes, skips_head=skips_head)
        elif self._bitmaps.size < last.size:
            self._bitmaps.skips_head = skips_head
            if cost_model.should_prune_before_descent(self._levels, self._bitmaps.mean_word_count):
                candidates = generate(self._engine.repartition_table(last.members), last.members)
                nodes = self._engine.create("mining/bitmaps.joined_nodes", nodes=nodes, candidates=candidates)
            self._bitmaps.descend(nodes)
        return self._bitmaps

    def _select_bitmap_nodes(self) -> Relation:
        last = self._levels[-1]
        members = self._exclude_mask_anchors(last.members)
        prefixes = last.canonical and last.filter_canonical(self._engine, members)
        return self._engine.query("mining/bitmaps.joinable_nodes", nodes=members, prefixes=prefixes)

    def _exclude_mask_anchors(self, nodes: Relation) -> Relation:
        """In a search that tests closures, all itemsets of one anchor belong to the same kernel."""
        return self._engine.filter_rows(nodes, "not in_head") if self._mask_tested_size else nodes

    def _mark_canonical_by_masks(self, masks: MaskKernel, size: int) -> None:
        engine, level = self._engine, self._levels[size]
        canonical = masks.find_canonical(engine.filter_rows(level.members, "in_head"))
        self._mask_tested_size = size
        if level.head_member_count < level.member_count:
            others = level.canonical or engine.query("mining/closed.untested_nodes", nodes=level.members)
            canonical = engine.union([canonical, self._exclude_mask_anchors(others)], CANONICAL_COLUMNS)
        self._levels[size] = replace(level, canonical=canonical)

    def _mark_canonical_by_bitmaps(self, bitmaps: BitmapKernel) -> None:
        engine, (*earlier, level) = self._engine, self._levels
        tables = [other.canonical for other in earlier if other.canonical]
        canonical: Relation = bitmaps.find_canonical(
            self._exclude_mask_anchors(level.members),
            level.size,
            engine.union(tables, CANONICAL_COLUMNS) if tables else None,
        )
        if level.canonical:
            in_head = engine.filter_rows(level.canonical, "in_head")
            canonical = engine.union([in_head, canonical], CANONICAL_COLUMNS)
        self._levels[-1] = replace(level, canonical=canonical)
