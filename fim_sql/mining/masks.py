"""The mask kernel, which counts the itemsets in the head.

A prefix keeps its baskets as item masks, projected on the items that its descendants test. Equal masks merge
into one weighted row. That is FP-growth's compression written as a `GROUP BY`: on dense data the cost stops
depending on the number of baskets.

A *node* is an itemset's row, with its `signature`, that of its `parent`, and the `code` of its last item.
"""

from fim_sql.engines import Query, Relation, Table
from fim_sql.mining import cost_model
from fim_sql.mining.baskets import ProjectedBaskets


class MaskKernel:
    """Holds the masks of itemsets of one `size`, and counts their children.

    With `has_closure`, a merged row also has the AND of its complete masks, so the `GROUP BY` that counts an
    itemset returns its closure within the head too."""

    def __init__(
        self, baskets: ProjectedBaskets, roots: Relation, word_count: int = 1, has_closure: bool = False
    ) -> None:
        self._baskets, self._engine = baskets, baskets.engine
        self._word_count, self._has_closure = word_count, has_closure
        self._masks: Table | None = None
        self._counts: Table | None = None
        if baskets.fits_one_word or has_closure:  # Whole baskets merge before they are split by item.
            self.size = -1
            self.descend(roots)
        self.size = 0
        self._closures: Relation = self._engine.query(
            "mining/masks.root_closures", masks=self._masks, word_count=word_count
        )

    def descend(self, nodes: Relation) -> None:
        """Replace the masks with those of `nodes`, which have one more item and the columns `tail_0`..."""
        engine, parents = self._engine, self._masks
        self.size += 1
        self._masks = engine.create(
            "mining/masks.masks",
            nodes=nodes,
            parents=parents and engine.repartition_table(parents),
            baskets=self._baskets.repartitioned,
            size=self.size,
            word_count=self._word_count,
            has_closure=self._has_closure,
            sorts_rows=cost_model.should_sort_masks((parents or self._baskets.table).row_count),
        )
        engine.drop(parents, self._counts)
        self._counts = None

    def count_candidates(self, candidates: Relation, min_count: int) -> Relation:
        """Return `parent`, `code` and `support_count` of the `candidates` that reach `min_count`."""
        counts = self._engine.query(
            "mining/apriori/count",
            partial_counts=self._select_partial_counts(candidates, "parent, code"),
            min_count=min_count,
            has_one_row_each=False,
            closure_word_count=self._word_count * self._has_closure,
        )
        if self._has_closure:
            self._counts = self._engine.materialize(counts, "closures")
        return self._counts or counts

    def select_partial_counts(self, nodes: Relation) -> Query:
        """Select rows of `signature` and `basket_count` that add up to the support counts of `nodes`."""
        return self._select_partial_counts(nodes, "signature, parent")

    def find_canonical(self, nodes: Relation) -> Relation:
        """Return the `nodes`, children of the current itemsets, that skipped no item of their closure."""
        self._closures = self._engine.create(
            "mining/masks.canonical_closures",
            counts=self._counts or self.count_candidates(nodes, 1),
            parents=self._closures,
            nodes=nodes,
            word_count=self._word_count,
        )
        return self._closures

    def close(self) -> None:
        self._engine.drop(self._masks, self._counts)

    def _select_partial_counts(self, candidates: Relation, key: str) -> Query:
        assert self._masks
        return self._engine.query(
            "mining/masks.partial_counts",
            candidates=candidates,
            masks=self._engine.repartition_table(self._masks),
            key=key,
            word_count=self._word_count,
            has_closure=self._has_closure,
        )
