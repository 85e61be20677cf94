"""Which rules a report holds, and what is known about those that it omits."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fim_sql.config.queries import ReportConfig
from fim_sql.engines import Relation, Table
from fim_sql.errors import LimitError, format_argument
from fim_sql.report.columns import BASE_MEASURES, Column, Row, describe_measure
from fim_sql.rules.filters import Rules, require_values

MAX_RULES = 100_000
RULES_PER_PAGE = 20


@dataclass(frozen=True)
class RuleSelection:
    """`omitted_ranges` has a row for each segment with omitted rules, as the macro of that name gives it."""

    measures: Sequence[Column] = tuple(map(describe_measure, BASE_MEASURES))
    rules: Sequence[Row] = ()
    omitted_ranges: Sequence[Row] = ()
    omitted_items: frozenset[str] = frozenset()

    @cached_property
    def counts_by_segment(self) -> Counter[str | None]:
        """The number of rules in each segment, held or omitted."""
        held_counts = Counter(rule.segment for rule in self.rules)
        return held_counts + Counter({row.segment: row.rule_count for row in self.omitted_ranges})

    @cached_property
    def omitted_ranges_by_segment(self) -> dict[str | None, list[Row]]:
        return {row.segment: [row] for row in self.omitted_ranges}

    def describe_extent(self) -> str:
        total = self.counts_by_segment.total()
        if not self.omitted_ranges:
            return (
                f"This report holds all {total:,} rules." if total > 1 else "This report holds the only rule."
            )
        complete_size = min(row.lowest_size for row in self.omitted_ranges) - 1
        return (
            f"This list is partial: it holds {len(self.rules):,} of the {total:,} rules. The findings, the "
            "first rules by each measure and the shortest rules were kept"
            + (f", so it has every rule of up to {complete_size} items" if complete_size > 1 else "")
            + ". fim-sql rules searches them all."
        )


def select_rules(rules: Rules, config: ReportConfig, findings: Sequence[Row]) -> RuleSelection:
    """Hold every rule that passes the filters or, past `config.limit`, `findings` and the shortest."""
    engine, sort = rules.engine, config.sort or "lift"
    require_values(sort, rules.has_values)
    columns = rules.select_columns(config, [*config.measures, sort])
    # Expected counts need a scan of the baskets, so omitted rules get them only to be sorted by them.
    if sort != "adjusted_lift":
        columns = [name for name in columns if name != "adjusted_lift"]
    keys = [name for name in columns if name not in ("segment", "antecedent", "consequent", "rule_id")]
    measures = [describe_measure(key) for key in dict.fromkeys([*BASE_MEASURES, *keys])]
    passing = rules.apply_filter(config, columns, sort, config.segment)
    total = engine.fetch_rows(engine.union([passing], "count(*) as rule_count"))[0].rule_count
    if min(config.limit, total) > MAX_RULES:
        raise LimitError(
            f"{format_argument('limit', config.limit)} would put over {MAX_RULES:,} rules in the report. "
            "Lower it, or export the rules with the rules command."
        )
    scored = engine.query(
        "report/rules.scored_rules", rules=passing, measures=keys, is_segmented=rules.is_segmented
    )
    kept_ids = choose_rule_ids(rules, scored, keys, findings, config.limit) if total > config.limit else None
    held: Relation = engine.create("report/rules.held_rules", rules=passing, kept_ids=kept_ids)
    if sort != "adjusted_lift":
        held = rules.add_recounted_measures(held, ["adjusted_lift"])
    rows = engine.fetch(
        "report/rules.listed_rules", rules=held, measures=keys, is_segmented=rules.is_segmented
    )
    if not kept_ids:
        return RuleSelection(measures, rows)
    omitted = engine.query("report/rules.omitted_rules", rules=scored, kept_ids=kept_ids)
    return RuleSelection(
        measures,
        rows,
        engine.fetch("report/rules.omitted_ranges", rules=omitted, measures=keys),
        frozenset(row.item for row in engine.fetch("report/rules.rule_items", rules=omitted)),
    )


def choose_rule_ids(
    rules: Rules, scored: Relation, keys: list[str], findings: Sequence[Row], limit: int
) -> Table:
    # Within a segment, support sorts as support_count does.
    sort_keys = [*(key for key in keys if key != "support"), "plain_excess"]
    ranks = {finding.rule_id: finding.rank for finding in findings}
    return rules.engine.create(
        "report/rules.kept_rule_ids",
        rules=scored,
        finding_ranks=ranks,
        sort_keys=sort_keys,
        depth=RULES_PER_PAGE,
        limit=limit,
    )
