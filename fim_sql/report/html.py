"""Render a report as one self-contained HTML page: the assets in `page/`, and the model as JSON."""

import html
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from importlib import resources
from itertools import chain
from pathlib import PurePath
from typing import Any

import jinja2

from fim_sql.config.queries import ReportConfig
from fim_sql.errors import build_missing_extra_error
from fim_sql.report import product_lists
from fim_sql.report.charts import BasketCharts
from fim_sql.report.columns import BASE_MEASURES, OVER_LIMIT_NOTE, Column, ResultTable, Row, get_segment
from fim_sql.report.findings import format_finding
from fim_sql.report.model import Report, SegmentCounts
from fim_sql.report.rules import RULES_PER_PAGE
from fim_sql.storage.result_store import ResultStore
from fim_sql.storage.run import Run

STYLES = ("report", "media")
# In load order: a script's top-level statements may use only the scripts before it.
SCRIPTS = (
    *("text", "data", "view", "focus", "search", "controls", "rules"),
    *("labels", "plot", "scatter", "graph", "network", "table", "takeaway", "filters"),
    *("result-table", "trends", "review", "findings", "product", "baskets", "page"),
)
SEGMENT_COUNT_KEYS = ("baskets", "items", "lines", "itemsets", "min_count")

type Json = dict[str, Any]


def render_page(run: Run, store: ResultStore, config: ReportConfig) -> str:
    plotly_script = read_plotly_script()  # Fails before any work if the extra is missing.
    report = Report(run, store, config)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.from_string(read_asset("report.html")).render(
        report=report,
        counts_categories=run.null_model.hierarchy is not None,
        data=PageSerializer(report).serialize(),
        styles=[read_asset(f"{name}.css") for name in STYLES],
        scripts=[read_asset(f"{name}.js") for name in SCRIPTS],
        plotly=plotly_script,
    )


def read_asset(name: str) -> str:
    return resources.files("fim_sql.report").joinpath("page", name).read_text("utf-8")


def read_plotly_script() -> str:
    try:
        return resources.files("plotly").joinpath("package_data", "plotly.min.js").read_text("utf-8")
    except ImportError as error:
        raise build_missing_extra_error("The report's page", "report", "plotly") from error


@dataclass(frozen=True, repr=False)
class InlinePage:
    """The page for a notebook, in an iframe that isolates its scripts and styles."""

    page: str
    height: int

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="Market basket report" sandbox="allow-scripts allow-downloads allow-modals" '
            f'style="width: 100%; height: {self.height}px; border: 0" '
            f'srcdoc="{html.escape(self.page)}"></iframe>'
        )

    def __repr__(self) -> str:
        return "<The report: it shows in a trusted notebook. Elsewhere, call report('report.html').>"


class PageSerializer:
    """Builds the page's `REPORT` object, in which items, segments, rules and trends are named by index."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._overall_charts, self._segment_charts = report.basket_charts
        self._items = sorted(set(self._list_mentioned_items()), key=self._build_sort_key)
        self._item_indexes = {item: index for index, item in enumerate(self._items)}
        self._rule_indexes = {rule.rule_id: index for index, rule in enumerate(report.selection.rules)}
        self._trend_indexes = {key: index for index, key in enumerate(report.trends.series)}

    def serialize(self) -> Json:
        report, selection, category_map = self._report, self._report.selection, self._report.category_map
        shown = {rule.segment for rule in selection.rules} | self._segment_charts.keys()
        segments = [
            row for row in report.segments if row["segment"] in shown or not report.has_segment_choice
        ]
        segment_indexes = {row["segment"]: index for index, row in enumerate(segments)}
        further_measures = [measure.key for measure in selection.measures if measure.key not in BASE_MEASURES]
        categories = sorted(
            set(report.grouping.categories.values()), key=lambda name: (name.casefold(), name)
        )
        products = self._serialize_products()
        return {
            "tabs": self._list_tabs(),
            "source_stem": PurePath(report.source).stem,
            "is_segmented": report.has_segment_choice,
            "has_labels": report.run.products.has_labels,
            "has_visits": "next" in report.product_lists,
            "lacks_products": len(self._report.best_sellers) == product_lists.MAX_LISTED_PRODUCTS,
            "refused_lists": [
                key for key, table in report.product_lists.items() if table.empty_note == OVER_LIMIT_NOTE
            ],
            "sort": report.sort,
            "page_rules": RULES_PER_PAGE,
            "measures": list(map(asdict, selection.measures)),
            "finding_measures": list(map(asdict, report.finding_measures)),
            "given_measures": further_measures,
            "items": self._serialize_items(categories),
            "partly_held_items": sorted(
                self._index_items(selection.omitted_items & self._item_indexes.keys())
            ),
            "whole": self._serialize_whole_run() if report.has_segment_choice else None,
            "segments": [
                self._serialize_segment(row) | {"products": products[row["segment"]]} for row in segments
            ],
            "rules": [
                [
                    segment_indexes[rule.segment],
                    self._index_items(rule.antecedent),
                    self._index_items(rule.consequent),
                    rule.support_count,
                    rule.antecedent_count,
                    rule.consequent_count,
                    shorten_number(rule.expected),
                    *(getattr(rule, key) for key in further_measures),
                ]
                for rule in selection.rules
            ],
            "category_level": report.grouping.level,
            "categories": categories,
            "mapped_categories": category_map and category_map.categories,
            "category_pairs": category_map and self._serialize_table(category_map.pairs),
            "segment_category_pairs": category_map and self._serialize_table(category_map.segment_pairs),
            "clusters": self._serialize_table(report.clusters),
            "assortment": self._serialize_table(report.assortment),
            "comparisons": [
                vars(comparison) | {"tables": list(map(self._serialize_table, comparison.tables))}
                for comparison in report.comparisons
            ],
            **self._serialize_trends(),
        }

    def _serialize_trends(self) -> Json:
        trends = self._report.trends
        periods = sorted({point.period for points in trends.series.values() for point in points})
        indexes = {period: index for index, period in enumerate(periods)}
        series = [
            [
                [indexes[row.period], row.count, row.total, round(row.low, 6), round(row.high, 6)]
                for row in rows
            ]
            for rows in trends.series.values()
        ]
        return {"period_unit": trends.unit, "periods": periods, "trends": series}

    def _list_tabs(self) -> dict[str, str]:
        report = self._report
        tabs = {
            "findings": "Findings",
            "product": "One product",
            "rules": "All rules",
            "categories": "Categories" if report.category_map else report.clusters and "Clusters",
            "assortment": report.assortment and "Assortment",
            "compare": report.comparisons and "Compare",
            "baskets": "Baskets",
        }
        return {key: label for key, label in tabs.items() if isinstance(label, str)}

    def _list_mentioned_items(self) -> Iterator[str]:
        report = self._report
        for rule in chain(report.selection.rules, report.list_all_findings()):
            yield from (*rule.antecedent, *rule.consequent)
        for charts in (self._overall_charts, *self._segment_charts.values()):
            yield from (item for item, _ in charts.items)
        yield from (row.item for row in self._report.best_sellers)
        for table in report.list_result_tables():
            for column in table.columns:
                values = filter(None, (getattr(row, column.key) for row in table.rows))
                if column.kind in ("item", "items"):
                    yield from values if column.kind == "item" else chain.from_iterable(values)

    def _build_sort_key(self, item: str) -> tuple[str, str]:
        return unicodedata.normalize("NFKD", self._report.names.format_item(item)).casefold(), item

    def _index_items(self, items: Iterable[str]) -> list[int]:
        return [self._item_indexes[item] for item in items]

    def _serialize_items(self, categories: list[str]) -> list[list[Any]]:
        """Return [id, name if it differs, basket count, category index] for each item."""
        category_indexes: dict[str | None, int] = {name: index for index, name in enumerate(categories)}
        names = map(self._report.names.format_item, self._items)
        return [
            [
                item,
                None if name == item else name,
                self._report.item_totals.get(item, 0),
                category_indexes.get(self._report.grouping.categories.get(item)),
            ]
            for item, name in zip(self._items, names, strict=True)
        ]

    def _serialize_products(self) -> dict[str | None, dict[int, Json]]:
        """Return each best seller's basket count, trend and lists, by segment and item index."""
        products: dict[str | None, dict[int, Json]] = defaultdict(dict)
        for row in self._report.best_sellers:
            product = products[row.segment][self._item_indexes[row.item]] = {"baskets": row.support_count}
            if (row.segment, row.item) in self._trend_indexes:
                product["trend"] = self._trend_indexes[row.segment, row.item]
        for key, table in self._report.product_lists.items():
            columns = [column for column in table.columns if column.key not in ("segment", "item")]
            for row in table.rows:
                product = products[get_segment(row)][self._item_indexes[row.item]]
                product.setdefault(key, []).append(self._serialize_row(row, columns))
        return products

    def _serialize_whole_run(self) -> Json:
        report = self._report
        counts = report.run.summary | {"lines": sum(segment["lines"] for segment in report.segments)}
        return {
            "name": None,
            **{key: counts[key] for key in SEGMENT_COUNT_KEYS},
            "rules": report.selection.counts_by_segment.total(),
            "charts": self._serialize_charts(self._overall_charts),
            "omitted": self._merge_ranges(report.selection.omitted_ranges),
            "verdict": report.summarize_findings(report.findings),
            "findings": list(map(self._serialize_finding, report.findings)),
        }

    def _serialize_segment(self, counts: SegmentCounts) -> Json:
        report, segment = self._report, counts["segment"]
        charts = self._segment_charts.get(segment) if report.has_segment_choice else self._overall_charts
        findings = report.segment_findings.get(segment, []) if report.has_segment_choice else report.findings
        no_rules_reason = report.explain_no_rules(counts)
        omitted_ranges = report.selection.omitted_ranges_by_segment.get(segment, [])
        return {
            "name": report.names.format_segment(segment),
            **{key: counts[key] for key in SEGMENT_COUNT_KEYS},
            "rules": report.selection.counts_by_segment[segment],
            "no_rules": no_rules_reason,
            "charts": charts and self._serialize_charts(charts),
            "omitted": self._merge_ranges(omitted_ranges),
            "verdict": no_rules_reason or report.summarize_findings(findings),
            "findings": list(map(self._serialize_finding, findings)),
        }

    def _serialize_charts(self, charts: BasketCharts) -> Json:
        return vars(charts) | {"items": [[self._item_indexes[item], count] for item, count in charts.items]}

    def _merge_ranges(self, ranges: Sequence[Row]) -> Json | None:
        """Return the lowest and highest size and measures over the omitted rules of some segments."""

        def list_values(column: str) -> list[float]:
            return [value for row in ranges if (value := getattr(row, column)) is not None]

        keys = ["size", *(measure.key for measure in self._report.selection.measures)]
        bounds = {
            key: {
                "lowest": min(list_values(f"lowest_{key}"), default=None),
                "highest": max(list_values(f"highest_{key}"), default=None),
            }
            for key in keys
        }
        return bounds if ranges else None

    def _serialize_finding(self, finding: Row) -> Json:
        return {
            "antecedent": self._index_items(finding.antecedent),
            "consequent": self._index_items(finding.consequent),
            "rule": self._rule_indexes.get(finding.rule_id),
            "trend": self._trend_indexes.get(finding.rule_id),
            "measures": {
                column.key: getattr(finding, column.key) for column in self._report.finding_measures
            },
            "beats_chance": finding.beats_chance,
            "sentence": format_finding(finding, self._report.names),
        }

    def _serialize_table(self, table: ResultTable | None) -> Json | None:
        if table is None:
            return None
        columns = [
            column for column in table.columns if column.kind != "segment" or self._report.has_segment_choice
        ]
        rows = [self._serialize_row(row, columns) for row in table.rows]
        return vars(table) | {"columns": list(map(asdict, columns)), "rows": rows}

    def _serialize_row(self, row: Row, columns: Sequence[Column]) -> list[Any]:
        def serialize_cell(kind: str, value: Any) -> Any:
            if kind == "segment":
                return self._report.names.format_segment(value)
            if value is None:
                return None
            if kind in ("item", "items"):
                return self._item_indexes[value] if kind == "item" else self._index_items(value)
            return shorten_number(value) if isinstance(value, float) else value

        return [serialize_cell(column.kind, getattr(row, column.key)) for column in columns]


def shorten_number(value: float) -> float:
    """Ten digits are more than the page shows, and make the file smaller."""
    return float(f"{value:.10g}")
