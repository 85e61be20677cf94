"""The tables and macros that let SQL alone read related items and recommend for carts."""

from fim_sql.analysis.item_similarity import compute_item_weights
from fim_sql.analysis.related import find_neighbors, list_neighbors
from fim_sql.config.queries import DEFAULT_LIST_LENGTH, RelatedQuery
from fim_sql.engines import Relation
from fim_sql.storage.run import Run
from fim_sql.storage.schema import ITEM_WEIGHTS, RELATED, StoredMacro

_OPTIONAL_PARAMETERS = (
    f"item_limit := {DEFAULT_LIST_LENGTH}",
    "for_customer := null",
    "excluded_items := []",
)

RECOMMENDATION_MACROS = (
    StoredMacro(
        "recommend_items",
        "analysis/stored_recommendations.recommend_items",
        ("cart", *_OPTIONAL_PARAMETERS),
        "The items to offer for a cart, which is a list of item ids: the rows of fim-sql recommend.",
    ),
    StoredMacro(
        "recommend_for_baskets",
        "analysis/stored_recommendations.recommend_for_baskets",
        ("table_name", *_OPTIONAL_PARAMETERS),
        "The items to offer for each basket of a table with the columns basket and item, and optionally "
        "customer and segment: the rows of fim-sql recommend.",
    ),
)


def build_recommendation_tables(run: Run) -> dict[str, Relation]:
    """Return the tables of related items and of item weights, by suffix. They share one count of pairs."""
    query = RelatedQuery()
    neighbors = find_neighbors(run, query, [])
    return {
        RELATED: run.products.add_labels(list_neighbors(neighbors, neighbors.counts, query)),
        ITEM_WEIGHTS: compute_item_weights(neighbors),
    }
