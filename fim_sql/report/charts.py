"""The counts behind the page's charts of baskets: their sizes, the commonest items, and their pairs."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from fim_sql.analysis.profile import summarize_basket_sizes
from fim_sql.storage.run import Run

MAX_CHARTED_ITEMS = 15
MAX_CHARTED_SEGMENTS = 50
ALL_BASKETS_SCOPE = -1


@dataclass
class BasketCharts:
    """`items` has (item, basket count), and `pairs` has (index in `items`, other index, basket count)."""

    items: list[tuple[str, int]] = field(default_factory=list)
    pairs: list[tuple[int, int, int]] = field(default_factory=list)
    sizes: dict[str, Any] = field(default_factory=dict)


def count_basket_charts(run: Run, segment: str | None) -> tuple[BasketCharts, dict[str | None, BasketCharts]]:
    """Return the charts of all baskets (of `segment`, if given), and those of the largest segments."""
    engine, baskets = run.engine, run.get_table("basket_codes")
    scopes = engine.create(
        "report/charts.chart_scopes",
        segments=run.get_table("segments"),
        segment=segment,
        all_baskets_scope=ALL_BASKETS_SCOPE,
        limit=MAX_CHARTED_SEGMENTS if run.is_segmented else 0,
    )
    top_items = engine.create(
        "report/charts.top_items",
        items=run.get_table("items"),
        codes=run.get_table("item_codes"),
        scopes=scopes,
        limit=MAX_CHARTED_ITEMS,
        is_segmented=run.is_segmented,
    )
    charts: dict[int, BasketCharts] = defaultdict(BasketCharts)
    for row in sorted(engine.fetch_rows(top_items), key=lambda row: row.item_index):
        charts[row.scope].items.append((row.item, row.support_count))
    for row in engine.fetch("report/charts.top_item_pairs", baskets=baskets, scopes=scopes, items=top_items):
        charts[row.scope].pairs.append((row.item_index, row.other_index, row.support_count))
    segments = {row.scope: row.segment for row in engine.fetch_rows(scopes)}
    for scope in segments:
        scoped = engine.query("report/charts.scope_baskets", baskets=baskets, scopes=scopes, scope=scope)
        charts[scope].sizes = summarize_basket_sizes(engine, scoped)
    overall = charts.pop(ALL_BASKETS_SCOPE)
    return overall, {segments[scope]: segment_charts for scope, segment_charts in charts.items()}
