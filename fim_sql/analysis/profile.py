"""Describe baskets, and preview what each support threshold would keep."""

import math
from contextlib import suppress
from fractions import Fraction
from typing import Any

from fim_sql.analysis.notices import warn_of_case_collisions
from fim_sql.config.mining import MiningConfig
from fim_sql.config.resources import ResourceConfig
from fim_sql.engines import Engine, Relation
from fim_sql.errors import LimitError
from fim_sql.mining import find_itemsets
from fim_sql.transactions import Reading, Transactions

PREVIEWED_SUPPORTS = [Fraction(step, 10**power) for power in range(1, 5) for step in (5, 2, 1)]
LISTED_ITEM_COUNT = 15
# A basket is oversized if it exceeds both this multiple of the 90th percentile of sizes, and this size.
OVERSIZE_FACTOR = 5
OVERSIZE_THRESHOLD = 50


def profile_baskets(reading: Reading, resources: ResourceConfig) -> dict[str, Any]:
    """Return the result of `profile`: row counts, basket sizes, common items and threshold previews."""
    transactions, notes = reading.transactions, list(reading.notes)
    engine, baskets = transactions.engine, transactions.baskets
    warn_of_case_collisions(notes, transactions)
    items = engine.create("analysis/selection.count_items", source=transactions)
    sizes = summarize_basket_sizes(engine, baskets)
    size_limit = max(OVERSIZE_FACTOR * sizes["p90"], OVERSIZE_THRESHOLD)
    frequent_items = engine.fetch(
        "analysis/profile.list_frequent_items", items=items, limit=LISTED_ITEM_COUNT
    )
    largest_baskets = engine.fetch(
        "analysis/profile.find_largest_baskets", baskets=baskets, min_size=size_limit
    )
    return {
        "source": reading.source_name,
        **transactions.counts,
        "baskets": baskets.row_count,
        "items": items.row_count,
        "basket_sizes": sizes,
        "commonest": list(map(vars, frequent_items)),
        "oversized": {
            "above": size_limit,
            "baskets": sum(row["baskets"] for row in sizes["histogram"] if row["size"] > size_limit),
            "largest": list(map(vars, largest_baskets)),
        },
        "thresholds": _preview_thresholds(transactions, items, resources.max_results),
        "notes": notes,
    }


def summarize_basket_sizes(engine: Engine, baskets: Relation) -> dict[str, Any]:
    """Return the mean, the quantiles and the histogram of the number of items in a basket."""
    histogram = engine.fetch("analysis/profile.count_basket_sizes", baskets=baskets)
    basket_count = histogram[-1].cumulative_count

    def find_quantile(share: float) -> int:
        return int(next(row.size for row in histogram if row.cumulative_count >= share * basket_count))

    return {
        "mean": sum(row.size * row.baskets for row in histogram) / basket_count,
        "min": histogram[0].size,
        "median": find_quantile(0.5),
        "p90": find_quantile(0.9),
        "p99": find_quantile(0.99),
        "max": histogram[-1].size,
        "histogram": [{"size": row.size, "baskets": row.baskets} for row in histogram],
    }


def _preview_thresholds(
    transactions: Transactions, items: Relation, max_results: int
) -> list[dict[str, Any]]:
    """`pairs` is None at a threshold so low that the frequent pairs would exceed `max_results`."""
    engine = transactions.engine

    def count_frequent(rows: Relation, min_counts: list[int]) -> dict[int, int]:
        totals = engine.fetch_one("analysis/profile.count_frequent", rows=rows, min_counts=min_counts)
        return dict(zip(min_counts, vars(totals).values(), strict=True))

    support_by_count: dict[int, float] = {}
    for support in PREVIEWED_SUPPORTS:
        min_count = math.ceil(support * transactions.baskets.row_count)
        if min_count > 1 or not support_by_count:
            support_by_count.setdefault(min_count, float(support))
    item_totals, pair_totals = count_frequent(items, list(support_by_count)), {}
    for lowest_count in sorted(support_by_count)[::3]:
        with suppress(LimitError):
            config = MiningConfig(min_count=lowest_count, max_size=2, max_results=max_results)
            pairs = engine.filter_rows(find_itemsets(transactions, config).table, "size = 2")
            pair_totals = count_frequent(
                pairs, [count for count in support_by_count if count >= lowest_count]
            )
            break
    return [
        {
            "min_support": support,
            "min_count": count,
            "items": item_totals[count],
            "pairs": pair_totals.get(count),
        }
        for count, support in support_by_count.items()
    ]
