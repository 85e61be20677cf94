"""Everything that a report says. `html.py` and `workbook.py` only lay it out."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import chain
from pathlib import PurePath
from typing import Any

from fim_sql.analysis.selection import select_baskets
from fim_sql.config.queries import ReportConfig
from fim_sql.report import findings, product_lists, review, settings
from fim_sql.report.charts import BasketCharts, count_basket_charts
from fim_sql.report.columns import DEFAULT_SORT, ResultTable, Row
from fim_sql.report.comparisons import build_comparisons
from fim_sql.report.display_names import DisplayNames
from fim_sql.report.rules import RuleSelection, select_rules
from fim_sql.report.trends import build_trends
from fim_sql.storage.cells import escape_control_characters
from fim_sql.storage.result_store import ResultStore
from fim_sql.storage.run import Run

# The name, `baskets`, `items`, `lines`, `itemsets` and `min_count` of one segment, or of the whole run.
type SegmentCounts = dict[str, Any]


class Report:
    """The contents of one report. It holds work tables, so it is valid only in the current engine scope."""

    def __init__(self, run: Run, store: ResultStore, config: ReportConfig) -> None:
        run.require_segment(config.segment)
        self.run, self.config = run, config
        self.has_segment_choice = run.is_segmented and not config.segment
        self.names = DisplayNames(run)
        # The report is sent to other people, so it omits directories, and a URL's host and query string.
        self.source = escape_control_characters(PurePath(run.summary["source"].partition("?")[0]).name)
        self.title = escape_control_characters(config.title or f"What goes together in {self.source}")
        self.mined_on = run.metadata.finished_at.date()
        self.version = run.metadata.fim_sql_version
        self.settings = settings.list_settings(run, config, self.names)
        self.sort = config.sort or DEFAULT_SORT
        self.segments = self._count_segments()

        self.findings: list[Row] = []
        self.segment_findings: dict[str | None, list[Row]] = {}
        self.selection = RuleSelection()
        if settings.can_list_rules(run, config):
            rules = run.get_rules(config)
            self.findings = findings.fetch_findings(rules, config, findings.MAX_FINDINGS)
            if self.has_segment_choice:
                self.segment_findings = findings.fetch_segment_findings(rules, config, len(self.segments))
            self.selection = select_rules(rules, config, self.list_all_findings())
        self.finding_measures = findings.list_finding_measures(self.list_all_findings())

        self.grouping = review.choose_grouping(run, config, self.names)
        level, days = self.grouping.level, self._count_daily_baskets()
        self.comparisons = build_comparisons(run, store, config, self.names, days)
        self.category_map = self.assortment = None
        if level:
            with review.open_level_run(run, level) as level_run:
                self.category_map = review.build_category_map(level_run, level, config.segment)
            self.assortment = review.build_assortment(run, level, config.segment)
        has_findings = any(finding.beats_chance for finding in self.findings)
        self.clusters = (
            review.build_clusters(run, config.segment) if has_findings and run.metadata.rules else None
        )

        products = product_lists.select_best_sellers(run, config.segment, product_lists.MAX_LISTED_PRODUCTS)
        self.best_sellers = sorted(run.engine.fetch_rows(products), key=lambda row: row.sales_rank)
        with ExitStack() as stack:
            levels = sorted({category.partition("=")[0] for category in self.names.categories})
            level_runs = {name: stack.enter_context(review.open_level_run(run, name)) for name in levels}
            self.product_lists = product_lists.build_product_lists(
                run, config, products, level_runs, self.names.categories
            )
        self.trends = build_trends(run, config.segment, days, self.best_sellers, self.list_all_findings())

    def list_result_tables(self) -> list[ResultTable]:
        """Return the product lists and the tables of the review that the run has the data for."""
        pairs = [self.category_map.pairs, self.category_map.segment_pairs] if self.category_map else []
        compared = [table for comparison in self.comparisons for table in comparison.tables]
        tables = [
            *self.product_lists.values(),
            *pairs,
            self.clusters,
            self.assortment,
            *compared,
            self.trends.table,
        ]
        return [table for table in tables if table]

    def list_all_findings(self) -> list[Row]:
        """Return the run's first findings, then each segment's further ones."""
        rows = chain(self.findings, *self.segment_findings.values())
        return list({finding.rule_id: finding for finding in rows}.values())

    @cached_property
    def basket_charts(self) -> tuple[BasketCharts, dict[str | None, BasketCharts]]:
        return count_basket_charts(self.run, self.config.segment)

    @cached_property
    def item_totals(self) -> dict[str, int]:
        """Each item's basket count, over all of the report's segments."""
        items = self.run.get_table("items")
        rows = self.run.engine.fetch("report/items.item_totals", items=items, segment=self.config.segment)
        return {row.item: row.support_count for row in rows}

    @cached_property
    def extent(self) -> str:
        """A sentence on which rules the report holds, or on why it has none."""
        if self.selection.rules:
            return self.selection.describe_extent()
        has_pairs = bool(self._segments_with_pairs)
        return f"No rules. {settings.explain_no_rules(self.run, self.config, self.names, has_pairs)}"

    def explain_no_rules(self, segment: SegmentCounts) -> str:
        """Return why `segment` has no rules, or "" if it has some."""
        if not self.selection.rules:
            return self.extent
        if self.selection.counts_by_segment[segment["segment"]]:
            return ""
        has_pairs = segment["segment"] in self._segments_with_pairs
        return settings.explain_no_segment_rules(segment, self.settings, has_pairs)

    def summarize_findings(self, rows: Sequence[Row]) -> str:
        return findings.summarize_findings(self.run, rows) if self.selection.rules else self.extent

    @cached_property
    def _segments_with_pairs(self) -> set[str | None]:
        rows = self.run.engine.fetch(
            "report/items.segments_with_pairs",
            itemsets=self.run.get_table("itemsets"),
            is_segmented=self.run.is_segmented,
        )
        return {row.segment for row in rows}

    def _count_daily_baskets(self) -> list[Row]:
        if not self.run.has_times:
            return []
        baskets = select_baskets(self.run.get_transactions(), segment=self.config.segment).baskets
        return self.run.engine.fetch("report/review.daily_basket_counts", baskets=baskets)

    def _count_segments(self) -> list[SegmentCounts]:
        """A run without segments has one, whose name is None."""
        run = self.run
        whole_run = {
            "segment": None,
            **{key: run.summary[key] for key in ("baskets", "min_count", "itemsets")},
        }
        rows = run.engine.fetch(
            "report/items.segment_item_counts", items=run.get_table("items"), is_segmented=run.is_segmented
        )
        item_counts = {row.segment: vars(row) for row in rows}
        return [
            {"items": 0, "lines": 0, **segment, **item_counts.get(segment["segment"], {})}
            for segment in run.summary.get("segments", [whole_run])
            if self.config.segment in (None, "", segment["segment"])
        ]
