"""Count given itemsets, by walking the tree of their prefixes with the search's kernels."""

from collections.abc import Iterator

from fim_sql.engines import Query, Relation, Table
from fim_sql.mining import cost_model
from fim_sql.mining.baskets import CodeSet, ProjectedBaskets
from fim_sql.mining.bitmaps import BitmapKernel
from fim_sql.mining.levels import Head
from fim_sql.mining.masks import MaskKernel
from fim_sql.transactions import Transactions


class PrefixTree:
    """The tree of `itemsets`, which have `signature` and `items`. Use it within an engine scope."""

    def __init__(self, transactions: Transactions, itemsets: Relation) -> None:
        self._transactions, self._engine = transactions, transactions.engine
        self.itemsets = self._engine.create(
            "mining/recount.coded_itemsets",
            itemsets=itemsets,
            items=transactions.items,
            roots=transactions.segments,
            is_segmented=transactions.is_segmented,
        )
        rows = self._engine.fetch("mining/recount.size_statistics", itemsets=self.itemsets)
        self.counts_by_size = {int(row.size): int(row.itemset_count) for row in rows}
        self.codes = CodeSet({code for row in rows for code in row.codes})
        self._max_size = max(self.counts_by_size, default=0)
        self._min_size = 3  # Shorter itemsets are looked up in the baskets, and are not in the tree.
        self._levels: dict[int, Table] = {}

    def count_supports(self) -> Iterator[Table]:
        """Yield `signature` and `support_count` of the itemsets that occur, in parts."""
        if not self._max_size:
            return
        engine, baskets = self._engine, self._project_baskets()
        if cost_model.should_recount_by_subset_test(self.counts_by_size, baskets.code_count):
            yield engine.create(
                "mining/recount.subset_counts",
                itemsets=self.itemsets,
                baskets=baskets.table,
                word_count=Head(baskets.code_count).word_count,
            )
            return
        uses_masks = cost_model.should_recount_by_masks(self.counts_by_size, baskets.table.row_count)
        kernels: list[MaskKernel | BitmapKernel] = []
        if uses_masks:
            self._min_size = 1 if baskets.fits_one_word else 3
            roots = engine.query("mining/recount.tree_roots", singletons=self._build_level(1))
            kernels.append(MaskKernel(baskets, roots))
        for tidsets in self._select_short_tidsets(baskets, 1):
            yield engine.create("mining/recount.support_counts", rows=tidsets, weight=1)
        if self._min_size == 3 and (bitmaps := self._build_bitmaps(baskets, skips_head=uses_masks)):
            kernels.append(bitmaps)
        for kernel in kernels:
            for _, nodes in self._walk_levels(kernel):
                rows = kernel.select_partial_counts(nodes)
                yield engine.create("mining/recount.support_counts", rows=rows, weight="basket_count")

    def find_tidsets(self, min_size: int = 1) -> Iterator[Relation]:
        """Yield `signature` and `basket_id` for each itemset and each basket that contains it, in parts."""
        if self._max_size < min_size:
            return
        baskets = self._project_baskets()
        yield from self._select_short_tidsets(baskets, min_size)
        if bitmaps := self._build_bitmaps(baskets, skips_head=False):
            for size, nodes in self._walk_levels(bitmaps):
                yield self._engine.materialize(
                    bitmaps.select_tidsets(nodes, self.counts_by_size[size]), "tidsets"
                )

    def _walk_levels(self, kernel: MaskKernel | BitmapKernel) -> Iterator[tuple[int, Query]]:
        """Yield each size with its requested nodes, once `kernel` holds their parents. Then close it."""

        def select_nodes(size: int, condition: str) -> Query:
            is_head_only = isinstance(kernel, MaskKernel) and size > 1
            return self._engine.filter_rows(
                self._build_level(size), condition + " and in_head" * is_head_only
            )

        for size in sorted(size for size in self.counts_by_size if size >= self._min_size):
            while kernel.size < size - 1:
                kernel.descend(select_nodes(kernel.size + 1, "has_children"))
            yield size, select_nodes(size, "is_requested")
        kernel.close()

    def _build_level(self, size: int) -> Table:
        """Return the nodes of one size, after building any missing levels from the leaves up."""
        for missing_size in range(min(self._levels, default=self._max_size + 1) - 1, size - 1, -1):
            self._levels[missing_size] = self._engine.create(
                "mining/recount.tree_level",
                itemsets=self.itemsets,
                children=self._levels.get(missing_size + 1),
                items=self._transactions.items,
                size=missing_size,
                min_size=self._min_size,
            )
        return self._levels[size]

    def _select_short_tidsets(self, baskets: ProjectedBaskets, min_size: int) -> Iterator[Query]:
        for size in sorted(self.counts_by_size.keys() & range(min_size, self._min_size)):
            nodes = self._engine.query("mining/recount.short_nodes", itemsets=self.itemsets, size=size)
            yield baskets.select_tidsets(nodes, size)

    def _project_baskets(self) -> ProjectedBaskets:
        transactions = self._transactions
        return ProjectedBaskets.project(
            self._engine, transactions.baskets, self.codes, transactions.is_segmented
        )

    def _build_bitmaps(self, baskets: ProjectedBaskets, skips_head: bool) -> BitmapKernel | None:
        if self._max_size < 3:
            return None
        engine = self._engine
        levels = [self._build_level(size) for size in range(2, self._max_size + 1)]
        nodes = engine.union(levels, "anchor, sibling, segment_id, parent_code, code, in_head")
        pairs = engine.create(
            "mining/recount.anchored_pairs",
            nodes=engine.filter_rows(nodes, "not in_head") if skips_head else nodes,
        )
        return (
            BitmapKernel(baskets, pairs, skips_head=skips_head, keeps_pairs=True) if pairs.row_count else None
        )
