"""The tables of a category review. Each is a command's own result, and needs the run to have its data."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from fim_sql.analysis.assortment import analyze_assortment
from fim_sql.analysis.clusters import find_clusters
from fim_sql.analysis.levels import derive_level_run, list_levels, select_level_values
from fim_sql.analysis.selection import select_baskets
from fim_sql.config.queries import AssortmentQuery, ReportConfig
from fim_sql.report.charts import MAX_CHARTED_SEGMENTS
from fim_sql.report.columns import ITEM, MEASURES, SEGMENT, Column, ResultTable
from fim_sql.report.display_names import DisplayNames
from fim_sql.storage.run import Run
from fim_sql.transactions.categories import UNCATEGORIZED

MAX_MAPPED_CATEGORIES = 16
MAX_CLUSTERS = 1000
MAX_ASSORTMENT_ROWS = 25_000

# fmt: off
ASSORTMENT_COLUMNS = (
    ITEM,
    Column("support_count", "Baskets", "count"),
    Column("customers", "Customers", "count"),
    Column("exclusive_share", "Exclusive buyers", "share",
           "Of the item's buyers, the share who buy nothing else in its group."),
    Column("alternative", "Alternative", "item",
           "The item of the group that its buyers also buy, if they do so more often than chance explains."),
    Column("shared_customers", "Shared customers", "count", "How many buy the item and its alternative."),
    Column("expected_shared_customers", "Shared by chance", "estimate"),
    Column("basket_size", "Basket size", "estimate", "The mean number of items in the item's baskets."),
)
ASSORTMENT_VALUE_COLUMNS = (
    Column("value", "Value", "decimal"),
    Column("value_at_risk", "Value at risk", "decimal",
           "An estimate of what delisting would lose. It assumes that exclusive buyers stop buying the "
           "group, and that the others move to another item of it."),
    Column("basket_value", "Basket value", "decimal", "The mean total value of those baskets."),
)
# fmt: on


@dataclass(frozen=True)
class Grouping:
    """`level` is the attribute that groups the products, and `categories` has each item's value of it."""

    level: str | None = None
    categories: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class CategoryMap:
    """The pairs of `categories`, which are the commonest: in all baskets, and in each large segment."""

    categories: list[str]
    pairs: ResultTable
    segment_pairs: ResultTable | None


def choose_grouping(run: Run, config: ReportConfig, names: DisplayNames) -> Grouping:
    """Group by `config.group_by`, or else by the attribute with nearest to n^(2/3) values for its n items.

    That prefers a category of a few similar products to a department, and to a code that few share."""
    if config.group_by:
        return Grouping(config.group_by, fetch_categories(run, config.group_by, "group_by"))
    hidden_attributes = {*run.products.attributes} - {*names.attributes}
    scores = {}
    for level in list_levels(run):
        if level not in hidden_attributes:
            values = select_level_values(run, level)
            counts = run.engine.fetch_one("report/items.attribute_counts", values=values)
            if 2 <= counts.value_count <= counts.item_count / 2 and not counts.is_numeric:
                scores[level] = abs(math.log(counts.value_count / counts.item_count ** (2 / 3)))
    if not scores:
        return Grouping()
    level = min(scores, key=scores.__getitem__)
    return Grouping(level, fetch_categories(run, level, "level"))


def fetch_categories(run: Run, level: str, parameter: str) -> dict[str, str]:
    values = (
        select_level_values(run, level)
        if level in list_levels(run)
        else run.products.get_attribute(level, parameter)
    )
    # Of several parents, the last in this order is kept.
    return dict(sorted((row.item, row.value) for row in run.engine.fetch_rows(values)))


@contextmanager
def open_level_run(run: Run, level: str) -> Iterator[Run]:
    """Yield `run` at `level`, and afterwards free its copy of the baskets, which outlasts engine scopes."""
    level_run = derive_level_run(run, level)
    try:
        yield level_run
    finally:
        level_run.null_model.drop_tables()
        run.engine.drop(level_run.get_transactions().baskets)


def build_category_map(level_run: Run, level: str, segment: str | None) -> CategoryMap | None:
    """Count every pair of the commonest categories at no threshold, under the null model of that level."""
    engine = level_run.engine
    source = select_baskets(level_run.get_transactions(), segment=segment)
    categories = engine.create(
        "report/review.top_categories",
        source=source,
        uncategorized=UNCATEGORIZED,
        limit=MAX_MAPPED_CATEGORIES,
    )
    if categories.row_count < 2:
        return None
    pairs = engine.create("report/review.category_pairs", source=source, categories=categories)
    estimates = engine.materialize(level_run.null_model.estimate_pairs(pairs), "category_pairs")
    columns = [
        Column("category", level.capitalize(), "text"),
        Column("other_category", f"Other {level}", "text"),
        *(MEASURES[key] for key in ("support_count", "expected", "adjusted_lift")),
    ]
    totals = ResultTable(
        "Category pairs",
        columns,
        engine.fetch("report/review.pair_totals", pairs=estimates),
        f"Each pair of the {categories.row_count} commonest values of {level}.",
    )
    segment_pairs = None
    if level_run.is_segmented and not segment:
        rows = engine.fetch(
            "report/review.segment_pairs",
            pairs=estimates,
            segments=source.segments,
            limit=MAX_CHARTED_SEGMENTS,
        )
        note = f"The same in each segment, for up to the {MAX_CHARTED_SEGMENTS} largest."
        segment_pairs = ResultTable("Category pairs by segment", [SEGMENT, *columns], rows, note)
    ranked = sorted(engine.fetch_rows(categories), key=lambda row: row.rank)
    return CategoryMap([row.category for row in ranked], totals, segment_pairs)


def build_clusters(run: Run, segment: str | None) -> ResultTable | None:
    columns = [
        *[SEGMENT] * run.is_segmented,
        Column("items", "Items", "items"),
        Column("support_count", "Baskets with two or more", "count"),
        Column("support", "Share of baskets", "share"),
        *ASSORTMENT_VALUE_COLUMNS[-1:] * run.get_transactions().has_values,
    ]
    table = ResultTable(
        "Clusters",
        columns,
        note="Groups of items that findings tie together, with the most central item first.",
        empty_note="No findings tie items together here.",
    ).fill(run.engine, lambda limit: find_clusters(run, segment, limit), MAX_CLUSTERS)
    return table if table.rows else None


def build_assortment(run: Run, level: str, segment: str | None) -> ResultTable | None:
    """Return the table of `assortment`, or None if the run lacks customers or the attribute `level`."""
    if not (run.has_customers and run.products.find_attribute(level)):
        return None
    columns = [
        *[SEGMENT] * run.is_segmented,
        Column("item_group", level.capitalize(), "text"),
        *ASSORTMENT_COLUMNS,
        *ASSORTMENT_VALUE_COLUMNS * run.get_transactions().has_values,
    ]
    return ResultTable(
        "Assortment",
        columns,
        note=f"What delisting each item would risk within its {level}, the lowest risk first.",
        empty_note="No item of this segment is listed.",
    ).fill(
        run.engine,
        lambda limit: analyze_assortment(
            run, AssortmentQuery(within=(level,), segment=segment, limit=limit), []
        ),
        MAX_ASSORTMENT_ROWS,
    )
