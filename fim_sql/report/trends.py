"""The trends of the best sellers and of the findings: the answers of `trends`, computed in one pass."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace

from fim_sql.analysis.selection import select_baskets
from fim_sql.analysis.trends import compute_trend_series
from fim_sql.report.columns import RULE_SIDES, SEGMENT, Column, ResultTable, Row, get_segment
from fim_sql.storage.run import Run

MAX_PRODUCT_TRENDS = 300
MAX_FINDING_TRENDS = 300
# The shortest period that gives at most about 30 points; beyond these, it is the quarter.
MAX_SPAN_DAYS = {"day": 31, "week": 210, "month": 1100}

# A product's key is (segment, item), and a finding's is its `rule_id`.
type TrendKey = tuple[str | None, str] | int


@dataclass(frozen=True)
class Trends:
    """`series` has the rows of `table` by their product or finding, in date order."""

    unit: str = ""
    series: dict[TrendKey, list[Row]] = field(default_factory=dict)
    table: ResultTable | None = None


def build_trends(
    run: Run, segment: str | None, days: Sequence[Row], best_sellers: Sequence[Row], findings: Sequence[Row]
) -> Trends:
    """`days` has a row for each `day` with baskets, in order. One day has no trend."""
    subjects: dict[TrendKey, Row] = {
        (row.segment, row.item): SimpleNamespace(segment=row.segment, antecedent=[row.item], consequent=[])
        for row in best_sellers[:MAX_PRODUCT_TRENDS]
    }
    subjects |= {finding.rule_id: finding for finding in findings[:MAX_FINDING_TRENDS]}
    if len(days) < 2 or not subjects:
        return Trends()
    span_days = (days[-1].day - days[0].day).days
    unit = next((unit for unit, max_days in MAX_SPAN_DAYS.items() if span_days <= max_days), "quarter")
    engine, source = run.engine, select_baskets(run.get_transactions(), segment=segment)
    segment_ids = {row.segment: row.segment_id for row in engine.fetch_rows(source.segments)}
    items = {item for row in subjects.values() for item in (*row.antecedent, *row.consequent)}
    codes = {row.item: row.code for row in engine.fetch_rows(source.items) if row.item in items}
    definitions = [
        (
            segment_ids[get_segment(row)],
            [codes[item] for item in row.antecedent],
            [codes[item] for item in row.consequent],
        )
        for row in subjects.values()
    ]
    trends = engine.create("report/review.trend_definitions", trends=definitions)
    points = engine.fetch(
        "report/review.trend_points", series=compute_trend_series(run, source, trends, unit)
    )
    keys, series = list(subjects), defaultdict(list)
    for point in points:
        subject = subjects[keys[point.trend_id]]
        point.segment, point.period, point.share = (
            get_segment(subject),
            str(point.period),
            point.count / point.total,
        )
        point.antecedent, point.consequent = subject.antecedent, subject.consequent
        series[keys[point.trend_id]].append(point)
    columns = [
        *[SEGMENT] * run.is_segmented,
        *RULE_SIDES,
        Column("period", f"{unit.capitalize()} from", "text"),
        Column("count", "Baskets", "count"),
        Column("total", "Out of", "count"),
        Column("share", "Share", "share"),
        Column("low", "At least", "share"),
        Column("high", "At most", "share"),
    ]
    note = (
        f"By {unit}, with 95% intervals: the share of baskets of up to {MAX_PRODUCT_TRENDS} best sellers, "
        "then the confidence of the findings."
    )
    return Trends(unit, dict(series), ResultTable("Trends", columns, points, note))
