"""The bitmap kernel, which counts itemsets by bitmaps over the baskets of their *anchor*.

The anchor is an itemset's rarest item, so most bitmaps have a few words and fit one row. A candidate's
support count is the number of bits that its two parents share, which the self-join computes as it goes.

A *node* is an itemset's row, with its `signature`, those of its `parent` and `sibling`, and its last `code`.
"""

from typing import Protocol

from fim_sql.engines import Query, Relation, Table
from fim_sql.mining import cost_model
from fim_sql.mining.baskets import ProjectedBaskets


class CandidateGenerator(Protocol):
    """`apriori_gen`, bound to one search."""

    def __call__(self, prefixes: Relation, siblings: Relation, word_count: int = 0) -> Relation: ...


class BitmapKernel:
    """Holds the bitmaps of itemsets of one `size`, and counts their children."""

    def __init__(
        self,
        baskets: ProjectedBaskets,
        nodes: Relation,
        size: int = 2,
        skips_head: bool = False,
        keeps_pairs: bool = False,
    ) -> None:
        """Build the bitmaps of `nodes`, whose parents become the anchors.

        With `size` 1 the anchors are the roots, so a segment's bitmaps all have the same bit positions.
        `skips_head` leaves the itemsets in the head to the mask kernel, and may be set later. With
        `keeps_pairs`, the `sibling` of every later node is one of these `nodes`."""
        self._engine = engine = baskets.engine
        self.size, self.skips_head = size, skips_head
        anchors = engine.create(
            "mining/bitmaps.anchors", nodes=nodes, code_count=baskets.code_count, skips_head=skips_head
        )
        if size == 1:
            positions = engine.create("mining/bitmaps.root_positions", baskets=baskets.table, anchors=anchors)
        else:
            positions = engine.create(
                "mining/bitmaps.positions",
                baskets=baskets.repartitioned,
                anchors=anchors,
                has_tail=not baskets.fits_one_word,
                skips_head=skips_head,
                is_segmented=baskets.is_segmented,
            )
        self._positions = positions
        self._lengths = engine.fetch(
            "mining/bitmaps.length_statistics", positions=positions, anchors=anchors, skips_head=skips_head
        )
        self._max_length = max((int(row.word_count) for row in self._lengths), default=1)
        self._width = width = cost_model.choose_block_width(self._lengths)
        self._bitmaps = engine.create(
            "mining/bitmaps.first_bitmaps",
            nodes=nodes,
            anchors=anchors,
            positions=engine.repartition_table(positions),
            baskets=baskets.repartitioned,
            code_count=baskets.code_count,
            width=width,
            stride=-(-self._max_length // width) * width,
            transposes=size > 1 and cost_model.should_transpose(positions.row_count),
            streams_positions=cost_model.should_partition_by_anchor(baskets.table.row_count),
        )
        self._pairs: Table | None = self._bitmaps if keeps_pairs else None
        engine.drop(anchors)

    @property
    def mean_word_count(self) -> float:
        """The mean length of a first candidate's bitmap, as an estimate for later ones."""
        words = sum(row.candidate_count * max(row.word_count, self._width) for row in self._lengths)
        return float(words / max(sum(row.candidate_count for row in self._lengths), 1))

    def descend(self, nodes: Relation) -> None:
        """Replace the bitmaps with those of `nodes`, which have one more item."""
        parents = self._bitmaps
        self._bitmaps = self._engine.materialize(self._select_children(nodes), "bitmaps")
        self.size += 1
        if parents is not self._pairs:
            self._engine.drop(parents)

    def count_candidates(self, generate: CandidateGenerator, candidate_count: int, min_count: int) -> Query:
        """Select `parent`, `code` and `support_count` of the candidates that reach `min_count`."""
        engine = self._engine

        def count_length_band(condition: str, width: int, has_one_row_each: bool) -> Query:
            """Count the children of the bitmaps whose length meets `condition`, `width` words a row."""
            prefixes = engine.filter_rows(
                engine.repartition_table(self._bitmaps), condition + " and not in_head" * self.skips_head
            )
            blocks = generate(prefixes, engine.filter_rows(self._bitmaps, condition), width)
            return engine.query(
                "mining/apriori/count",
                partial_counts=engine.query(
                    "mining/bitmaps.partial_counts", blocks=blocks, key="parent, code", width=width
                ),
                min_count=min_count,
                has_one_row_each=has_one_row_each,
                closure_word_count=0,
            )

        bands = cost_model.choose_length_bands(self._lengths, self._width, candidate_count)
        counts = [
            count_length_band(f"length between {band.start} and {band[-1]}", band[-1], True) for band in bands
        ]
        if (covered_length := bands[-1][-1] if bands else 0) < self._max_length:
            counts.append(count_length_band(f"length > {covered_length}", self._width, False))
        return engine.union(counts)

    def select_partial_counts(self, nodes: Relation) -> Query:
        """Select rows of `signature` and `basket_count` that add up to the support counts of `nodes`."""
        blocks = self._select_children(nodes)
        return self._engine.query(
            "mining/bitmaps.partial_counts", blocks=blocks, key="signature", width=self._width
        )

    def select_tidsets(self, nodes: Relation, node_count: int) -> Query:
        """Select `signature` and `basket_id` for `nodes`, which are children of the current itemsets."""
        return self._engine.query(
            "mining/bitmaps.tidsets",
            blocks=self._select_children(nodes),
            positions=self._positions,
            width=self._width,
            streams_positions=20 * node_count < self._positions.row_count,
        )

    def find_canonical(self, nodes: Relation, size: int, earlier: Relation | None) -> Table:
        """Return one of `nodes` for each tidset of an anchor, unless `earlier` has a better itemset for it.

        `nodes` have `size` items, and are the current itemsets or their children."""
        return self._engine.create(
            "mining/bitmaps.canonical_tidsets",
            nodes=nodes,
            blocks=self._bitmaps if size == self.size else self._select_children(nodes),
            earlier=earlier,
            width=self._width,
        )

    def close(self) -> None:
        self._engine.drop(self._bitmaps, self._pairs, self._positions)

    def _select_children(self, nodes: Relation) -> Query:
        return self._engine.query(
            "mining/bitmaps.bitmaps",
            nodes=self._engine.filter_rows(nodes, "not in_head") if self.skips_head else nodes,
            parents=self._engine.repartition_table(self._bitmaps),
            siblings=self._pairs or self._bitmaps,
            width=self._width,
        )
