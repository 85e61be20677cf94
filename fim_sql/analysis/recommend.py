"""Recommend items for one cart or for many baskets, by item similarity or by rules."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Self

from fim_sql.analysis.holdout import get_run_rules, read_holdout
from fim_sql.analysis.item_similarity import ItemSimilarityRecommender
from fim_sql.analysis.related import find_excluded_codes, format_code_filter
from fim_sql.config.queries import DEFAULT_LIST_LENGTH, RecommendQuery
from fim_sql.engines import Engine, Query, Relation, Table
from fim_sql.errors import UsageError, format_names
from fim_sql.mining import find_covering_baskets
from fim_sql.storage.result_store import ResultStore
from fim_sql.storage.run import Run
from fim_sql.transactions import Transactions
from fim_sql.transactions.item_lookup import clean_name, find_items, normalize_item_name, suggest_items

DENSE_ITEM_COUNT = 16  # See `recommend.choose_for_baskets`.


@dataclass(frozen=True)
class RuleIndex:
    """The `offers` of a run's rules, as `recommend.select_offers` ranks them by the measure `sort`."""

    engine: Engine
    offers: Relation
    sort: str
    is_segmented: bool

    @classmethod
    def build(cls, run: Run, sort: str, segment: str | None) -> Self:
        rules = get_run_rules(run)
        offers = run.engine.create(
            "analysis/recommend.select_offers",
            rules=rules.add_sort_measure(sort),
            items=rules.items,
            sort=sort,
            segment=segment,
            is_segmented=run.is_segmented,
        )
        return cls(run.engine, offers, sort, run.is_segmented)

    def choose_for_cart(self, cart: Sequence[str], limit: int | None) -> Query:
        return self.engine.query(
            "analysis/recommend.choose_for_cart",
            offers=self.offers,
            cart=cart,
            limit=limit,
            is_segmented=self.is_segmented,
        )

    def choose_for_baskets(self, carts: Transactions, limit: int | None) -> Query:
        engine, offers = self.engine, self.offers
        antecedents = engine.create("analysis/selection.select_distinct_itemsets", rows=offers)
        dense_items = engine.fetch(
            "analysis/recommend.find_most_offered_items", offers=offers, limit=DENSE_ITEM_COUNT
        )
        return engine.query(
            "analysis/recommend.choose_for_baskets",
            offers=offers,
            matches=find_covering_baskets(carts, antecedents),
            baskets=carts.baskets,
            dense_codes=[row.code for row in dense_items] or [-1],
            limit=limit,
        )

    def list_offers(self, choices: Query) -> Query:
        return self.engine.query(
            "analysis/recommend.list_offers",
            choices=choices,
            offers=self.offers,
            sort=self.sort,
            is_segmented=self.is_segmented,
        )


class Recommender:
    """Caches its tables, so that each further cart costs one query and creates no table."""

    def __init__(self, run: Run, store: ResultStore) -> None:
        self._run, self._store = run, store
        self._similarity = ItemSimilarityRecommender(run)
        self._rule_indexes: dict[tuple[str, str | None], RuleIndex] = {}

    def recommend(self, query: RecommendQuery, notes: list[str]) -> Query:
        """Return the rows of `recommend`, by similarity, by rules or, with `query.fill`, by both."""
        run = self._run
        if query.for_customer:
            run.require_columns("`for_customer`", "customer")
        excluded_codes = find_excluded_codes(run, query.exclude)
        if query.is_for_one_cart:
            names = run.products.resolve_ids([*query.cart, *map(str, query.source or ())], None)
            carts: Transactions | list[SimpleNamespace] = _find_cart_items(run, names, notes)
            if not carts and (paths := list(filter(os.path.isfile, map(str, query.source or ())))):
                raise UsageError(
                    f"A list of strings is a cart, but {paths[0]!r} is a file and no item of this run. "
                    "Give one path without a list, or a list of pathlib.Path objects."
                )
        else:
            carts = read_holdout(run, self._store, query, notes)
        if not query.uses_rules:
            return self._list_by_similarity(carts, query, excluded_codes)
        by_rules = self._list_by_rules(carts, query, excluded_codes)
        if not query.fill:
            return by_rules
        return run.engine.query(
            "analysis/recommend.fill_lists",
            by_rules=by_rules,
            by_similarity=self._list_by_similarity(carts, query, excluded_codes),
            sort=query.sort or "confidence",
            limit=query.limit or DEFAULT_LIST_LENGTH,
            is_segmented=run.is_segmented,
        )

    def _list_by_rules(
        self, carts: Transactions | list[SimpleNamespace], query: RecommendQuery, excluded_codes: list[int]
    ) -> Query:
        engine, key = self._run.engine, (query.sort or "confidence", query.segment)
        if key not in self._rule_indexes:
            with engine.persist_tables():
                self._rule_indexes[key] = RuleIndex.build(self._run, *key)
        index = self._rule_indexes[key]
        if excluded_codes:
            condition = format_code_filter(excluded_codes, "not in")
            index = replace(index, offers=engine.filter_rows(index.offers, condition))
        if isinstance(carts, Transactions):
            return index.list_offers(index.choose_for_baskets(carts, query.limit))
        return index.list_offers(index.choose_for_cart([row.item for row in carts], query.limit))

    def _list_by_similarity(
        self, source: Transactions | list[SimpleNamespace], query: RecommendQuery, excluded_codes: list[int]
    ) -> Query:
        run, engine = self._run, self._run.engine
        segments = run.get_table("segments")
        selection = {
            "excluded_codes": excluded_codes,
            "customer": query.for_customer,
            "segments": segments,
            "segment": query.segment,
        }
        carts: Table | Query
        if isinstance(source, Transactions):
            carts = engine.create("analysis/recommend.select_holdout_carts", holdout=source, **selection)
            uses_history = run.has_customers and bool(source.has_customers or query.for_customer)
        else:
            codes = [row.code for row in source]
            carts = engine.query("analysis/recommend.select_one_cart", codes=codes, **selection)
            uses_history = bool(query.for_customer)
        ranked = self._similarity.rank_items(
            carts,
            query.limit or DEFAULT_LIST_LENGTH,
            uses_history=uses_history,
            has_exclusions=bool(excluded_codes),
        )
        return engine.query(
            "analysis/item_similarity.list_recommendations",
            ranked=ranked,
            carts=carts,
            items=run.get_table("item_codes"),
            segments=segments,
            is_segmented=run.is_segmented,
        )


def _find_cart_items(run: Run, cart: Sequence[str], notes: list[str]) -> list[SimpleNamespace]:
    """Return the run's rows for the items of `cart` and their categories, and note the unknown items."""
    engine, items = run.engine, run.get_table("item_codes")

    def normalize(name: str) -> str:
        return normalize_item_name(name, run.ignores_case)

    excluded = set(map(normalize, run.options.get("exclude", ())))
    names = [clean_name(name) for name in cart if normalize(name) not in excluded]
    ancestors = []
    if names and "categories" in run.options:
        ancestors = engine.fetch(
            "analysis/recommend.find_ancestors",
            hierarchy=run.get_table("categories"),
            names=names,
            ignores_case=run.ignores_case,
        )
    rows = find_items(engine, items, [*names, *(row.ancestor for row in ancestors)], None, run.ignores_case)
    known = {normalize(row.item) for row in (*rows, *ancestors)}
    if unknown := [name for name in names if normalize(name) not in known]:
        hint = "" if rows else suggest_items(engine, items, unknown[0])  # Too slow for every cart.
        notes.append(f"This run does not know {format_names(unknown)}.{hint}")
    return rows
