"""The findings of a report, and their sentences."""

from collections import defaultdict
from collections.abc import Sequence

from fim_sql.config.queries import ReportConfig
from fim_sql.report.columns import BASE_MEASURES, MEASURES, Column, Row, get_segment
from fim_sql.report.display_names import DisplayNames, isolate_direction
from fim_sql.report.redaction import describe_expression
from fim_sql.rules.filters import Rules
from fim_sql.rules.findings import select_findings
from fim_sql.storage.cells import format_cell
from fim_sql.storage.run import Run

MAX_FINDINGS = 12
MAX_SEGMENT_FINDINGS_IN_TOTAL = 3000
FINDING_MEASURES = ("customers", "top_customer_share", "missed_baskets", "value", "value_per_point")


def fetch_findings(rules: Rules, config: ReportConfig, limit: int, per_segment: bool = False) -> list[Row]:
    """Return the rows of `best-rules` with `excess`; where nothing beats chance, the commonest rules."""
    table = select_findings(rules, config, limit, config.segment, per_segment=per_segment)
    findings = sorted(rules.engine.fetch_rows(table), key=lambda finding: finding.rank)
    for finding in findings:
        finding.excess = finding.support_count - finding.expected
    return findings


def fetch_segment_findings(
    rules: Rules, config: ReportConfig, segment_count: int
) -> dict[str | None, list[Row]]:
    limit = max(1, min(MAX_FINDINGS, MAX_SEGMENT_FINDINGS_IN_TOTAL // segment_count))
    findings = defaultdict(list)
    for finding in fetch_findings(rules, config, limit, per_segment=True):
        findings[finding.segment].append(finding)
    return dict(findings)


def list_finding_measures(findings: Sequence[Row]) -> list[Column]:
    """Return the measures of every rule, and the further ones that the run has the data for."""
    known = [key for key in FINDING_MEASURES if any(vars(row).get(key) is not None for row in findings)]
    return [MEASURES[key] for key in (*BASE_MEASURES, *known)]


def format_finding(finding: Row, names: DisplayNames) -> str:
    count, expected = finding.support_count, finding.expected
    segment = isolate_direction(names.format_segment(get_segment(finding)))
    return (
        f"{f'In {segment}, of' if hasattr(finding, 'segment') else 'Of'} "
        f"the {finding.antecedent_count:,} basket{'' if finding.antecedent_count == 1 else 's'} "
        f"with {names.join_items(finding.antecedent)}, "
        f"{count:,} ({format_cell('confidence', finding.confidence)}) "
        f"also {'has' if count == 1 else 'have'} {names.join_items(finding.consequent)}, "
        f"where chance would give {'fewer than 1' if expected < 1 else f'about {int(expected + 0.5):,}'}."
    )


def summarize_findings(run: Run, findings: Sequence[Row]) -> str:
    """Return the sentence above one list of findings. Either all of them beat chance, or none does."""
    if not findings:
        return "No rule has exactly one item on the right, so none was tested as a finding."
    if not findings[0].beats_chance:
        is_condensed = run.options.get("only") in ("closed", "maximal")
        advice = " Shorter rules may: mine all frequent itemsets." if is_condensed else ""
        return f"No rule beats chance.{advice} These are only the commonest rules. {describe_null_model(run)}"
    return f"These go together too often to be a coincidence. {describe_null_model(run)}"


def describe_null_model(run: Run) -> str:
    """Say what "chance" allows for, without the literals of any `stratify` expression."""
    adjustments = run.null_model.describe_adjustments()
    for expression in run.options.get("stratify", ()):
        adjustments = adjustments.replace(expression, describe_expression(run, expression))
    return f"Chance allows for {adjustments}." if adjustments else "Chance means plain independence."
