"""Frequently bought together: each item's strongest neighbors, completed with best sellers."""

from collections.abc import Sequence
from dataclasses import dataclass

from fim_sql.analysis.selection import Attributes, replace_baskets, select_baskets, select_product_baskets
from fim_sql.config.queries import DEFAULT_LIST_LENGTH, RelatedQuery
from fim_sql.engines import Query, Relation, Table
from fim_sql.mining import count_pairs, count_supports, find_covering_baskets
from fim_sql.storage.run import Run
from fim_sql.transactions import Transactions

MIN_PAIR_COUNT = 2  # One basket is a coincidence.
# In a large run, most of the pairs in two baskets are coincidences too, and ranking them is most of the work.
LARGE_RUN_THRESHOLD = 500_000
LARGE_RUN_MIN_PAIR_COUNT = 5
# Every list is ranked to at least this length, so that a shorter one is its prefix and the recommender's too.
NEIGHBOR_COUNT = 20
# The null model is applied to this many more candidates than the list needs.
SPARE_CANDIDATES = 20
# A larger basket proposes no pair, since its pairs are millions; but it counts towards the proposed ones.
MAX_PAIRED_BASKET_SIZE = 2000


@dataclass(frozen=True)
class ItemNeighbors:
    """`counts` has the rows of `selection.count_items`, and `offered` those of them that a list may hold.
    `pairs` has the rows of `related.rank_neighbors`."""

    source: Transactions
    attributes: Attributes
    counts: Table
    offered: Relation
    pairs: Table


def find_neighbors(run: Run, query: RelatedQuery, item_codes: list[int]) -> ItemNeighbors:
    """Rank the items that are bought with each of `item_codes`, or with every item if that is empty."""
    if query.min_customers:
        run.require_columns("`min_customers`", "customer")
    engine, length = run.engine, max(query.limit or 0, NEIGHBOR_COUNT)
    attributes = Attributes.resolve(run, query.across, query.within, query.fallback)
    source = select_product_baskets(run, run.get_transactions(), query.segment)
    counts = engine.create("analysis/selection.count_items", source=source, attributes=attributes)
    excluded_codes = find_excluded_codes(run, query.exclude)
    offered = (
        engine.filter_rows(counts, format_code_filter(excluded_codes, "not in")) if excluded_codes else counts
    )
    with engine.open_scope() as retained:
        baskets = select_baskets(source, one_of=item_codes or None)
        regular, oversized = _split_by_size(baskets)
        min_count = MIN_PAIR_COUNT if run.metadata.baskets < LARGE_RUN_THRESHOLD else LARGE_RUN_MIN_PAIR_COUNT
        pairs = count_pairs(regular, max(min_count, query.min_customers or 0))
        repeats = None
        if run.has_customers and not query.min_customers:
            repeats = engine.create("analysis/related.count_max_repeats", baskets=baskets.baskets)
        strengths: list[Table] = []
        short_lists, first_position, last_position = None, 1, length + SPARE_CANDIDATES
        # Customer counts are expensive, so only the lists that are still short get more candidates.
        while short_lists is None or short_lists.row_count:
            candidates = engine.create(
                "analysis/related.select_candidates",
                pairs=pairs,
                counts=counts,
                offered=offered,
                attributes=attributes,
                item_codes=item_codes,
                short_lists=short_lists,
                first_position=first_position,
                last_position=last_position,
            )
            if oversized.row_count:
                candidates = engine.create(
                    "analysis/related.add_oversized_counts", candidates=candidates, baskets=oversized
                )
            strengths.append(
                engine.create(
                    "analysis/related.compute_strengths",
                    estimates=run.null_model.estimate_pairs(candidates),
                    counts=counts,
                    pair_customers=_count_pair_customers(baskets, candidates, repeats)
                    if run.has_customers
                    else None,
                    min_customers=query.min_customers,
                )
            )
            short_lists = engine.create(
                "analysis/related.find_short_lists",
                strengths=engine.union(strengths),
                length=length,
                last_position=last_position,
            )
            first_position, last_position = last_position + 1, 4 * last_position
        ranked = engine.create("analysis/related.rank_neighbors", strengths=engine.union(strengths))
        retained.append(ranked)
    return ItemNeighbors(source, attributes, counts, offered, ranked)


def list_related_items(run: Run, query: RelatedQuery, notes: list[str], fills: bool = True) -> Query:
    """List each item's neighbors. With `fills`, complete a short list with best sellers."""
    item_codes = [row.code for row in run.find_items(query.item, "item")]
    neighbors = find_neighbors(run, query, item_codes)
    if not neighbors.pairs.row_count:
        buyers = " of different customers" * run.has_customers
        notes.append(f"No such pair is in two baskets{buyers}, so the lists hold only best sellers, if any.")
    items: Relation = neighbors.counts
    if item_codes:
        items = run.engine.filter_rows(items, format_code_filter(item_codes))
    return list_neighbors(neighbors, items, query, fills)


def list_neighbors(
    neighbors: ItemNeighbors, items: Relation, query: RelatedQuery, fills: bool = True
) -> Query:
    """Return the rows of `related` for `items`, which have the columns of `neighbors.counts`."""
    source, length = neighbors.source, query.limit or DEFAULT_LIST_LENGTH
    engine = source.engine
    tables = {
        "items": items,
        "neighbors": engine.filter_rows(neighbors.pairs, f"rank <= {length}"),
        "counts": neighbors.offered,
    }
    fillers = filler_counts = None
    if fills:
        fillers = engine.create(
            "analysis/related.select_fillers", **tables, attributes=neighbors.attributes, length=length
        )
        pairs = engine.create("analysis/selection.add_pair_itemsets", pairs=fillers, source=source)
        supports = count_supports(
            source, engine.create("analysis/selection.select_distinct_itemsets", rows=pairs)
        )
        filler_counts = engine.query("analysis/related.join_supports", pairs=pairs, supports=supports)
    return engine.query(
        "analysis/related.list_related_items",
        **tables,
        fillers=fillers,
        filler_counts=filler_counts,
        source=source,
        fallback=query.fallback,
    )


def find_excluded_codes(run: Run, names: Sequence[str]) -> list[int]:
    """Return the codes of the items that `names` stand for. A product that has never sold needs none."""
    if not names:
        return []
    ids = run.products.expand_names(names, run.get_table("item_codes"), None)
    return [row.code for row in run.find_items(ids, None)]


def format_code_filter(codes: Sequence[int], operator: str = "in") -> str:
    return f"code {operator} ({', '.join(map(str, codes))})"


def _split_by_size(source: Transactions) -> tuple[Transactions, Table]:
    """Return the baskets whose pairs are counted, and the oversized others."""
    engine = source.engine
    parameters = {"baskets": source.baskets, "max_size": MAX_PAIRED_BASKET_SIZE}
    oversized = engine.create("analysis/related.select_by_size", **parameters, is_oversized=True)
    if oversized.row_count:
        regular = engine.create("analysis/related.select_by_size", **parameters, is_oversized=False)
        source = replace_baskets(source, regular)
    return source, oversized


def _count_pair_customers(source: Transactions, candidates: Table, repeats: Table | None) -> Query:
    """Count the customers of `candidates`; with `repeats`, only of those that may be one customer's habit."""
    engine = source.engine
    pairs: Relation = candidates
    if repeats:
        pairs = engine.query(
            "analysis/related.select_possible_habits", candidates=candidates, repeats=repeats
        )
    pairs = engine.create("analysis/selection.add_pair_itemsets", pairs=pairs, source=source)
    itemsets = engine.create("analysis/selection.select_distinct_itemsets", rows=pairs)
    return engine.query(
        "analysis/related.count_pair_customers",
        pairs=pairs,
        covering_baskets=find_covering_baskets(source, itemsets),
        baskets=source.baskets,
    )
