"""Two segments, and two periods, side by side: the answers of `compare` for items and for pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, time
from itertools import accumulate

from fim_sql.analysis.compare import CHANGE_LABELS, compare_rules
from fim_sql.analysis.compare_items import compare_items
from fim_sql.analysis.selection import format_time
from fim_sql.config.queries import CompareQuery, ReportConfig
from fim_sql.report.columns import ITEM, MEASURES, RULE_SIDES, SEGMENT, Column, ResultTable, Row
from fim_sql.report.display_names import DisplayNames, isolate_direction
from fim_sql.storage.result_store import ResultStore
from fim_sql.storage.run import Run

MAX_COMPARED_ROWS = 1000
CHANGE_MEANING = (
    "Stronger and weaker are significant, allowing for the number of tests; for a pair they describe the "
    "link between its items, not its confidence. New and gone mean that one side did not sell an item."
)


@dataclass(frozen=True)
class Comparison:
    title: str
    description: str
    tables: list[ResultTable]


def build_comparisons(
    run: Run, store: ResultStore, config: ReportConfig, names: DisplayNames, days: Sequence[Row]
) -> list[Comparison]:
    """Compare `config.segments` or the two largest, and the periods around `config.split` or the median day.

    `days` has the `basket_count` of each `day`, in order."""
    comparisons = []
    if segments := config.segments or choose_segments(run, config):
        first, second = (*map(names.format_segment, segments), "the other segments")[:2]
        query = CompareQuery(segments=segments)
        comparisons.append(compare_sides(run, store, query, "segment", first, second))
    if split := config.split or find_median_day(days):
        query = CompareQuery(split=split, segment=config.segment)
        day = format_time(split)
        comparisons.append(compare_sides(run, store, query, "period", f"before {day}", f"from {day}"))
    return comparisons


def choose_segments(run: Run, config: ReportConfig) -> tuple[str, ...]:
    named_segments = [row for row in run.summary.get("segments", []) if row["segment"]]
    if config.segment or len(named_segments) < 2:
        return ()
    return tuple(row["segment"] for row in sorted(named_segments, key=lambda row: -row["baskets"])[:2])


def find_median_day(days: Sequence[Row]) -> datetime | None:
    """Return the midnight that divides the baskets most evenly, or None if they are all of one day."""
    if len(days) < 2:
        return None
    totals = list(accumulate(day.basket_count for day in days))
    index = min(range(1, len(days)), key=lambda index: abs(2 * totals[index - 1] - totals[-1]))
    return datetime.combine(days[index].day, time())


def compare_sides(
    run: Run, store: ResultStore, query: CompareQuery, kind: str, name_a: str, name_b: str
) -> Comparison:
    """Return the tables of item changes and of pair changes between the two sides of `query`."""

    def list_side_columns(*keys: str) -> list[Column]:
        return [
            Column(f"{key}_{side}", f"{MEASURES[key].heading}, {name}", MEASURES[key].kind)
            for key in keys
            for side, name in (("a", name_a), ("b", name_b))
        ]

    name_a, name_b = isolate_direction(name_a), isolate_direction(name_b)
    segment = [SEGMENT] * (run.is_segmented and not query.segments)
    change, p_value = Column("change", "Change", "text", CHANGE_MEANING), MEASURES["adjusted_p_value"]
    ratio_columns = [
        Column("ratio", "Ratio", "decimal", "The second support over the first, with its 95% interval."),
        Column("ratio_low", "At least", "decimal"),
        Column("ratio_high", "At most", "decimal"),
    ]
    items = ResultTable(
        f"Items by {kind}",
        [*segment, ITEM, change, *list_side_columns("support"), *ratio_columns, p_value],
        note="Each item's share of the baskets, significant changes first.",
        empty_note="No item of this segment is listed.",
    ).fill(
        run.engine,
        lambda limit: compare_items(run, store, replace(query, items=True, limit=limit), []),
        MAX_COMPARED_ROWS,
    )
    pairs = ResultTable(
        f"Pairs by {kind}",
        [*segment, *RULE_SIDES, change, *list_side_columns("confidence", "lift"), p_value],
        note="The rules with one item on each side, significant changes first.",
        empty_note="No rule with one item on each side is listed.",
    )
    if run.metadata.rules:
        pair_query = replace(query, max_antecedent=1)
        pairs = pairs.fill(
            run.engine,
            lambda limit: compare_rules(run, store, replace(pair_query, limit=limit), []),
            MAX_COMPARED_ROWS,
        )
    description = f"Each change goes from the first side ({name_a}) to the second ({name_b})."
    return Comparison(
        f"{kind.capitalize()}s: {name_a} and {name_b}",
        description,
        [label_changes(items), label_changes(pairs)],
    )


def label_changes(table: ResultTable) -> ResultTable:
    """Spell out each row's `change`, and add the number of rows that changed to the table's note."""
    change_count = sum(row.change != "same" for row in table.rows)
    for row in table.rows:
        row.change = CHANGE_LABELS[row.change]
    total = (
        f"{change_count:,} of these {len(table.rows):,} changed."
        if change_count
        else "None differs significantly."
    )
    return replace(table, note=f"{table.note} {total}")
