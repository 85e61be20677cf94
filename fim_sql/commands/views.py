"""Condense wide answers for the terminal. Exports and pipes get every column."""

from fim_sql.commands.terminal import NumericText, Row
lazy from fim_sql.analysis.compare import CHANGE_LABELS
lazy from fim_sql.storage.cells import format_cell

MAX_PRINTED_ITEMS = 15
CHART_WIDTH = 24


def format_findings(rows: list[Row]) -> list[Row]:
    """Leave out `top_customer_share`, which is NULL, if the run has no customers."""
    return [
        {name: value for name, value in row.items() if name != "top_customer_share" or "customers" in row}
        for row in rows
    ]


def format_baskets(rows: list[Row]) -> list[Row]:
    """Shorten long item lists, because one wholesaler's receipt would fill the screen."""

    def truncate_items(items: list[str]) -> list[str]:
        omitted_count = len(items) - MAX_PRINTED_ITEMS
        return [*items[:MAX_PRINTED_ITEMS], f"and {omitted_count} more"] if omitted_count > 1 else items

    return [{**row, "items": truncate_items(row["items"])} for row in rows]


def format_comparison(rows: list[Row]) -> list[Row]:
    """Put each measure of A and B in one cell, and the bounds of the ratio in another."""
    return [_merge_sides(row) for row in rows]


def format_trends(rows: list[Row]) -> list[Row]:
    """Show the confidence, or else the support, with its interval, as numbers and as a chart."""
    measure = "confidence" if rows and "confidence" in rows[0] else "support"
    maximum = max((row[f"{measure}_high"] or 0 for row in rows), default=0)
    counts = ("item_count", "support_count") if measure == "confidence" else ("baskets", "item_count")
    return [
        {name: row[name] for name in ("segment", "period", *counts, measure) if name in row}
        | {
            "95% interval": _format_interval(row, measure),
            f"0 to {maximum:.1%}": _draw_interval(row, measure, maximum),
        }
        for row in rows
    ]


def format_assortment(rows: list[Row]) -> list[Row]:
    """Put expected beside observed shared customers, and leave out a group that all rows share."""
    hidden_columns = {"expected_shared_customers"}
    if len({row["item_group"] for row in rows}) == 1:
        hidden_columns.add("item_group")

    def format_shared_customers(row: Row) -> str:
        if row["alternative"] is None:
            return ""
        return NumericText(f"{row['shared_customers']:,} vs {row['expected_shared_customers']:,.0f}")

    return [
        {name: value for name, value in row.items() if name not in hidden_columns}
        | {"shared_customers": format_shared_customers(row)}
        for row in rows
    ]


def _merge_sides(row: Row) -> Row:
    headings = {"antecedent_support": "if support", "consequent_support": "then support"}
    merged: Row = {}
    for name, value in row.items():
        if name.endswith("_a"):
            measure = name.removesuffix("_a")
            column = "support" if measure in headings else measure
            sides = (format_cell(column, side) or "-" for side in (value, row[f"{measure}_b"]))
            merged[headings.get(measure, measure)] = NumericText(" → ".join(sides))
        elif name == "ratio_low":
            merged["95% interval"] = _format_interval(row, "ratio")
        elif not name.endswith(("_b", "_high")) and name != "rule_id":
            merged[name] = CHANGE_LABELS[value] if name == "change" else value
    return merged


def _format_interval(row: Row, measure: str) -> NumericText:
    low, high = (format_cell(measure, row[f"{measure}_{bound}"]) for bound in ("low", "high"))
    return NumericText(low and f"{low} to {high or '∞'}")


def _draw_interval(row: Row, measure: str, maximum: float) -> NumericText:
    """Draw the interval as a line, with a dot at the value, on an axis from 0 to `maximum`."""
    if row[measure] is None:
        return NumericText()
    low, middle, high = (
        round((CHART_WIDTH - 1) * row[name] / maximum)
        for name in (f"{measure}_low", measure, f"{measure}_high")
    )
    interval = f"{'─' * (middle - low)}●{'─' * (high - middle)}"
    return NumericText(("·" * low + interval).ljust(CHART_WIDTH, "·"))
