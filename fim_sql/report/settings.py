"""The settings that a report lists, and which of them left it without rules."""

from contextlib import suppress
from fractions import Fraction
from typing import Any

from fim_sql.config.queries import ReportConfig
from fim_sql.config.rules import RuleConfig, RuleFilter
from fim_sql.errors import LimitError
from fim_sql.report.display_names import DisplayNames
from fim_sql.report.redaction import describe_expression, describe_row_filter
from fim_sql.storage.cells import format_cell
from fim_sql.storage.run import Run

# The options that decide what was found, or which of it is shown.
SETTING_LABELS = {
    "segment": "Segment",
    "min_support": "Minimum support",
    "min_count": "Minimum count",
    "min_confidence": "Minimum confidence",
    "min_lift": "Minimum lift",
    "max_lift": "Maximum lift",
    "min_value": "Minimum value",
    "min_customers": "Minimum customers",
    "max_p_value": "Maximum adjusted p",
    "null_model": "Null model of p",
    "top": "Top itemsets",
    "only": "Only",
    "min_size": "Fewest items in a rule",
    "max_size": "Most items in a set",
    "max_antecedent": "Most items on the left",
    "max_consequent": "Most items on the right",
    "containing": "Containing",
    "exclude": "Excluding",
    "universal_items": "In every basket, so in no rule",
    "antecedent": "On the left",
    "consequent": "On the right",
    "across": "Sides differ in",
    "within": "Items agree in",
    "non_redundant": "No redundant rules",
    "one_per_itemset": "One rule for each itemset",
    "where": "Rows filtered by",
    "roll_up": "Rolled up to",
    "by": "Segments by",
    "value": "Value",
}
SHARE_SETTINGS = ("min_support", "min_confidence")
RATIO_SETTINGS = ("min_lift", "max_lift", "min_value", "max_p_value")
ITEM_SETTINGS = ("containing", "exclude", "universal_items", "antecedent", "consequent")
SQL_SETTINGS = ("by", "value")


def list_settings(run: Run, config: ReportConfig, names: DisplayNames) -> dict[str, str]:
    """Return the run's and the report's settings as text, by label."""
    # A run with no threshold sets these limits itself.
    limits = {name: run.summary[name] or None for name in ("max_size", "max_consequent", "universal_items")}
    values = {
        **run.options,
        **limits,
        **{name: describe_expression(run, run.options[name]) for name in SQL_SETTINGS if name in run.options},
        "where": describe_row_filter(run),
        "min_count": None,  # The run's own is among the report's counts.
        "min_confidence": None if run.summary["rules"] is None else run.summary["min_confidence"],
        **config.get_explicit_values(),
    }
    return format_settings(values, names)


def format_settings(values: dict[str, Any], names: DisplayNames) -> dict[str, str]:
    def format_setting(name: str, value: Any) -> str:
        if name in SHARE_SETTINGS:
            return f"{float(Fraction(value) * 100):g}%"
        if name in RATIO_SETTINGS:
            return f"{float(Fraction(value)):,.10g}"
        if name in ITEM_SETTINGS:
            value = list(map(names.format_item, value))
        elif name == "segment":
            value = names.format_segment(value)
        return format_cell(name, list(value) if isinstance(value, tuple) else value)

    return {
        label: format_setting(name, values[name])
        for name, label in SETTING_LABELS.items()
        if values.get(name) is not None
    }


def can_list_rules(run: Run, config: ReportConfig) -> bool:
    """A run that was mined without rules has them only if the report sets a threshold for them."""
    return run.summary["rules"] is not None or bool(
        RuleConfig.from_mapping(vars(config)).get_explicit_values()
    )


def explain_no_rules(run: Run, config: ReportConfig, names: DisplayNames, has_pairs: bool) -> str:
    """Name the setting that excludes every rule. `has_pairs` says whether any itemset has two items."""
    if not can_list_rules(run, config):
        return "This run was mined without rules. Mine again with rules to see them here."
    if run.options.get("max_size") == 1:
        return "A rule needs two items, and this run was mined with a maximum size of 1."
    if not has_pairs:
        which = " that this run asked for" if run.options.keys() & {*ITEM_SETTINGS} else ""
        return f"No two items{which} are together in enough baskets. A lower minimum support may find some."
    filters = format_settings(config.get_explicit_values(), names)
    if filters and run.summary["rules"] != 0:
        return f"None of the run's rules passes this report's filters ({join_settings(filters)})."
    if "min_lift" in run.options and has_rules_at_any_lift(run, None):
        return f"No rule reaches the minimum lift of {float(Fraction(run.options['min_lift'])):,.10g}."
    if has_rules_at_any_lift(run, Fraction(0)):
        return f"No rule reaches the minimum confidence of {run.summary['min_confidence'] * 100:g}%."
    return "No rule has the items that this run asked for on the left and on the right."


def explain_no_segment_rules(segment: dict[str, Any], settings: dict[str, str], has_pairs: bool) -> str:
    """The same for one row of the summary's segments, in a report whose other segments have rules."""
    threshold = f"at least {segment['min_count']:,} of this segment's {segment['baskets']:,} baskets"
    if not has_pairs:
        return f"No rules. No two items are together in {threshold}."
    labels = {SETTING_LABELS.get(name) for name in vars(RuleFilter()) if name != "min_support"}
    filters = join_settings({label: text for label, text in settings.items() if label in labels})
    return f"No rules. Some items are together in {threshold}, but no rule passes these settings: {filters}."


def join_settings(settings: dict[str, str]) -> str:
    return "; ".join(f"{label}: {text}" for label, text in settings.items())


def has_rules_at_any_lift(run: Run, min_confidence: Fraction | None) -> bool:
    """A `min_confidence` of None is the run's."""
    config = RuleConfig(min_confidence=min_confidence, min_lift=Fraction(0), max_consequent=1)
    with suppress(LimitError):
        return bool(run.engine.fetch_rows(run.engine.limit_rows(run.get_rules(config).counts, 1)))
    return True  # There are too many to list.
