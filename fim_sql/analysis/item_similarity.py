"""The default recommender: each cart item gives weights to its neighbors, and history boosts them."""

from fim_sql.analysis.related import NEIGHBOR_COUNT, ItemNeighbors, find_neighbors
from fim_sql.config.queries import RelatedQuery
from fim_sql.engines import Relation, Table
from fim_sql.storage.run import Run
from fim_sql.storage.schema import ITEM_WEIGHTS

CONTRIBUTIONS_PER_CART = 200  # An estimate, for the size of a batch.
REPEAT_RATE_SAMPLE_SIZE = 5000
HISTORY_WEIGHT_PER_REPEAT_RATE = 2.5


def compute_item_weights(neighbors: ItemNeighbors) -> Table:
    """Return the recommender's model. The more the run's customers repeat, the more their history weighs."""
    source, repeat_rate = neighbors.source, 0
    engine = source.engine
    if source.has_customers:
        repeat_rate = engine.fetch_one(
            "analysis/item_similarity.estimate_repeat_rate",
            source=source,
            counts=neighbors.counts,
            sample_size=REPEAT_RATE_SAMPLE_SIZE,
        ).repeat_rate
    return engine.create(
        "analysis/item_similarity.compute_item_weights",
        neighbors=neighbors.pairs,
        neighbor_count=NEIGHBOR_COUNT,
        counts=neighbors.counts,
        history_weight=HISTORY_WEIGHT_PER_REPEAT_RATE * round(repeat_rate, 3),
    )


class ItemSimilarityRecommender:
    """Ranks items for carts, by the run's stored weights or else by weights that it computes once."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._computed_weights: Table | None = None

    @property
    def weights(self) -> Table:
        run = self.run
        if run.has_table(ITEM_WEIGHTS):
            return run.get_table(ITEM_WEIGHTS)
        if not self._computed_weights:
            with run.engine.open_scope():
                neighbors = find_neighbors(run, RelatedQuery(), [])
                with run.engine.persist_tables():
                    self._computed_weights = compute_item_weights(neighbors)
        return self._computed_weights

    def drop_tables(self) -> None:
        self.run.engine.drop(self._computed_weights)
        self._computed_weights = None

    def rank_items(
        self,
        carts: Relation,
        limit: int,
        method: str = "related",
        uses_history: bool = False,
        has_exclusions: bool = False,
    ) -> Relation:
        """Return the rows of `item_similarity.rank_items`, whose parameters these are."""
        engine = self.run.engine
        parameters = {
            "weights": self.weights,
            "limit": min(limit, self.run.get_table("item_codes").row_count),
            "has_exclusions": has_exclusions,
            "history": self.run.get_transactions() if uses_history else None,
            "method": method,
        }
        cart_count = carts.row_count if isinstance(carts, Table) else 1
        batch_count = cart_count * CONTRIBUTIONS_PER_CART // engine.max_array_size + 1
        if batch_count == 1:
            return engine.query(
                "analysis/item_similarity.rank_items", carts=engine.repartition_table(carts), **parameters
            )
        # Scoring all carts at once would take gigabytes, and miss the cache.
        parts = []
        for batch_index in range(batch_count):
            batch = engine.create(
                "analysis/item_similarity.select_batch",
                carts=carts,
                batch_index=batch_index,
                batch_count=batch_count,
            )
            parts.append(
                engine.create(
                    "analysis/item_similarity.rank_items", carts=engine.repartition_table(batch), **parameters
                )
            )
            engine.drop(batch)
        return engine.union(parts)
