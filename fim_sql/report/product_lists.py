"""The three lists of each product: the answers of `related`, `substitutes` and `next`."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from types import SimpleNamespace

from fim_sql.analysis.next_visit import find_sequences
from fim_sql.analysis.related import list_related_items
from fim_sql.analysis.substitutes import find_substitutes
from fim_sql.config.queries import (
    DEFAULT_LIST_LENGTH,
    NextQuery,
    RelatedQuery,
    ReportConfig,
    SubstitutesQuery,
)
from fim_sql.engines import Relation, Table
from fim_sql.errors import LimitError
from fim_sql.report.columns import (
    ITEM,
    MEASURES,
    OVER_LIMIT_NOTE,
    SEGMENT,
    Column,
    ResultTable,
    Row,
    get_segment,
)
from fim_sql.storage.run import Run
from fim_sql.storage.schema import RELATED

MAX_LISTED_PRODUCTS = 25_000

type Filters = dict[str, object]
type RowFetcher = Callable[[Run, Filters, Table], Iterator[Row]]


def select_best_sellers(run: Run, segment: str | None, limit: int) -> Table:
    items = run.get_table("items")
    return run.engine.create(
        "report/items.best_sellers", items=items, segment=segment, limit=limit, is_segmented=run.is_segmented
    )


def fetch_related_rows(run: Run, filters: Filters, products: Table) -> Iterator[Row]:
    query = RelatedQuery.from_mapping(filters)
    is_stored = run.has_table(RELATED) and query.get_explicit_values().keys() <= {"segment"}
    related: Relation = (
        run.get_table(RELATED) if is_stored else list_related_items(run, query, [], fills=False)
    )
    yield from run.engine.fetch(
        "report/items.bought_together", related=related, products=products, is_segmented=run.is_segmented
    )


def fetch_substitute_rows(run: Run, filters: Filters, _: Table) -> Iterator[Row]:
    for row in run.engine.fetch_rows(find_substitutes(run, SubstitutesQuery.from_mapping(filters), [])):
        yield row
        yield SimpleNamespace(vars(row) | {"item": row.other, "other": row.item})


def fetch_sequence_rows(run: Run, filters: Filters, _: Table) -> Iterator[Row]:
    for row in run.engine.fetch_rows(find_sequences(run, NextQuery.from_mapping(filters), [])):
        yield SimpleNamespace(vars(row), item=row.antecedent[0], other=row.consequent[0])


# The page's sentences read the columns after the two items, in this order.
LISTS: dict[str, tuple[str, RowFetcher, list[Column]]] = {
    "together": ("Goes with", fetch_related_rows, [MEASURES["support_count"], MEASURES["adjusted_lift"]]),
    "instead": ("Bought instead", fetch_substitute_rows, [MEASURES["support_count"], MEASURES["expected"]]),
    "next": (
        "Comes next",
        fetch_sequence_rows,
        [
            Column("support_count", "Visits followed by it", "count"),
            Column("antecedent_count", "Visits", "count"),
            MEASURES["adjusted_lift"],
            Column("median_days", "Median days later", "estimate"),
        ],
    ),
}


def build_product_lists(
    run: Run, config: ReportConfig, products: Table, level_runs: dict[str, Run], categories: Collection[str]
) -> dict[str, ResultTable]:
    """Return each list, by its key in `LISTS`, for the items of `products`, with the best seller first.

    `categories` are those that were mined beside the items. Their lists come from `level_runs`."""
    category_filters: Filters = {"segment": config.segment, "min_customers": config.min_customers}
    filters = category_filters | {"across": config.across, "within": config.within}

    def fetch_category_rows(fetch_rows: RowFetcher) -> Iterator[Row]:
        for level, level_run in level_runs.items():
            best_sellers = select_best_sellers(level_run, config.segment, MAX_LISTED_PRODUCTS)
            for row in list(fetch_rows(level_run, category_filters, best_sellers)):
                row.item, row.other = f"{level}={row.item}", f"{level}={row.other}"
                if row.other in categories:
                    yield row

    product_rows = run.engine.fetch_rows(products)
    partial_note = f"This list is partial: it covers the {MAX_LISTED_PRODUCTS:,} best sellers."
    tables = {}
    for key, (title, fetch_rows, measures) in LISTS.items():
        if key == "next" and not (run.has_customers and run.has_times):
            continue
        table = ResultTable(
            title,
            [*[SEGMENT] * run.is_segmented, ITEM, Column("other", title, "item"), *measures],
            empty_note="Nothing differs from chance.",
            partial_note=partial_note if len(product_rows) == MAX_LISTED_PRODUCTS else "",
        )
        try:
            with run.engine.open_scope():
                rows = chain(fetch_rows(run, filters, products), fetch_category_rows(fetch_rows))
                tables[key] = replace(table, rows=keep_first_rows(rows, product_rows))
        except LimitError:
            tables[key] = replace(table, empty_note=OVER_LIMIT_NOTE)
    return tables


def keep_first_rows(rows: Iterable[Row], products: Sequence[Row]) -> list[Row]:
    """Keep the first `DEFAULT_LIST_LENGTH` rows of each of `products`, grouped by product."""
    ranks = {(product.segment, product.item): product.sales_rank for product in products}
    lengths: Counter[int] = Counter()
    ranked_rows = []
    for row in rows:
        rank = ranks.get((get_segment(row), row.item))
        if rank is not None and lengths[rank] < DEFAULT_LIST_LENGTH:
            lengths[rank] += 1
            ranked_rows.append((rank, row))
    return [row for _, row in sorted(ranked_rows, key=lambda ranked_row: ranked_row[0])]
