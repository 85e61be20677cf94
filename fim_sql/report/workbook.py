"""Render a report as the sheets of a workbook."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from fim_sql.report.columns import ITEM, RULE_SIDES, SEGMENT, Column, ResultTable, Row, describe_measure
from fim_sql.report.display_names import DisplayNames
from fim_sql.report.findings import describe_null_model, format_finding
from fim_sql.report.model import Report
from fim_sql.report.product_lists import select_best_sellers
from fim_sql.storage.cells import format_items
from fim_sql.storage.workbook import MAX_ROWS, PERCENT, Sheet, SheetColumn, measure_text_width

NUMBER_FORMATS = {
    "count": "#,##0",
    "estimate": "#,##0.0",
    "share": PERCENT,
    "decimal": "#,##0.00",
    "tiny": "0.0E+00",
}
MAX_TEXT_WIDTH = 70


def build_sheets(report: Report) -> list[Sheet]:
    tables = [
        build_findings_table(report),
        build_rules_table(report),
        build_items_table(report),
        *report.list_result_tables(),
    ]
    return [build_sheet(table, report.names) for table in (*tables, build_details_table(report, tables))]


def build_sheet(table: ResultTable, names: DisplayNames) -> Sheet:
    """Each text column is as wide as its longest cell, or wraps at `MAX_TEXT_WIDTH`."""

    def format_value(kind: str, value: Any) -> object:
        if kind == "segment":
            return names.format_segment(value)
        if value is not None and kind in ("item", "items"):
            return (
                names.format_item(value)
                if kind == "item"
                else format_items(list(map(names.format_item, value)))
            )
        return value

    rows = [
        [format_value(column.kind, vars(row).get(column.key)) for column in table.columns]
        for row in table.rows
    ]
    columns = [
        SheetColumn(column.heading, number_format=NUMBER_FORMATS[column.kind])
        if column.kind in NUMBER_FORMATS
        else fit_text_column(column.heading, {str(row[index] or "") for row in rows})
        for index, column in enumerate(table.columns)
    ]
    return Sheet(table.title, columns, rows, table.partial_note if rows else table.empty_note)


def fit_text_column(heading: str, texts: set[str]) -> SheetColumn:
    width = max(measure_text_width(heading) + 6, max(map(measure_text_width, texts), default=0) + 1)
    return SheetColumn(heading, min(width, MAX_TEXT_WIDTH), wraps=width > MAX_TEXT_WIDTH)


def build_findings_table(report: Report) -> ResultTable:
    """Only rules that beat chance are listed. A segment or a report with none gets a row that says why."""
    rows = [
        SimpleNamespace(vars(finding), sentence=format_finding(finding, report.names), verdict="yes")
        for finding in report.list_all_findings()
        if finding.beats_chance
    ]
    segments_with_findings = {vars(row).get("segment") for row in rows}
    for segment in report.segments:
        if segment["segment"] not in segments_with_findings:
            reason = report.explain_no_rules(segment) or "No rule beats chance."
            rows.append(SimpleNamespace(segment=segment["segment"], sentence=reason, verdict="no"))
    sentence, verdict = (
        Column("sentence", "In plain words", "text"),
        Column("verdict", "Beats chance", "text"),
    )
    return ResultTable(
        "Findings",
        [*list_key_columns(report, *RULE_SIDES), sentence, *report.finding_measures, verdict],
        rows,
    )


def build_rules_table(report: Report) -> ResultTable:
    selection, order = report.selection, describe_measure(report.sort)

    def build_sort_key(rule: Row) -> tuple[bool, float]:
        value = getattr(rule, order.key)
        return value is None, (value or 0) * (1 if order.is_best_low else -1)

    rows, columns = (
        sorted(selection.rules, key=build_sort_key),
        [*list_key_columns(report, *RULE_SIDES), *selection.measures],
    )
    if report.run.products.has_labels:
        columns += [Column("if_ids", "If (ids)", "text"), Column("then_ids", "Then (ids)", "text")]
        rows = [
            SimpleNamespace(
                vars(rule), if_ids=format_items(rule.antecedent), then_ids=format_items(rule.consequent)
            )
            for rule in rows
        ]
    partial_note = report.extent if selection.omitted_ranges else ""
    return ResultTable("Rules", columns, rows, partial_note=partial_note)


def build_items_table(report: Report) -> ResultTable:
    names, max_row_count = report.names, MAX_ROWS - 1  # One row may be the note.
    rows = sorted(
        report.run.engine.fetch_rows(select_best_sellers(report.run, report.config.segment, max_row_count)),
        key=lambda row: row.sales_rank,
    )
    for row in rows:
        product = names.products.get(row.item, {})
        vars(row).update({f"attribute:{name}": product.get(name) for name in names.attributes})
    columns = [
        *list_key_columns(report, ITEM),
        *[Column("item", "Id", "text")] * report.run.products.has_labels,
        *(Column(f"attribute:{name}", name, "text") for name in names.attributes),
        Column("support_count", "Baskets", "count"),
        Column("support", "Share of baskets", "share"),
    ]
    partial_note = f"This list is partial: it has the {len(rows):,} best sellers." * (
        len(rows) == max_row_count
    )
    return ResultTable("Items", columns, rows, partial_note=partial_note)


def build_details_table(report: Report, tables: Sequence[ResultTable]) -> ResultTable:
    """Return the sheet "Run": the counts, the settings, and what each of `tables` and its columns mean."""
    counts = report.segments[0] if report.config.segment else report.run.summary
    count_keys = {
        "Baskets": "baskets",
        "Items": "items",
        "Frequent itemsets": "itemsets",
        "Minimum baskets": "min_count",
    }
    details = {
        "Title": report.title,
        "Source": report.source,
        "Mined": f"{report.mined_on}, by fim-sql {report.version}",
        **{label: f"{counts[key]:,}" for label, key in count_keys.items() if counts.get(key) is not None},
        **report.settings,
        "Findings": "The rules marked “yes” go together too often to be a coincidence. "
        + describe_null_model(report.run)
        if any(finding.beats_chance for finding in report.list_all_findings())
        else "No rule beats chance.",
        "Rules": report.extent,
        **{table.title: table.note for table in tables if table.note},
        **{
            f"What “{column.heading}” means": column.meaning
            for table in reversed(tables)
            for column in table.columns
            if column.meaning
        },
    }
    rows = [SimpleNamespace(label=label, text=text) for label, text in details.items()]
    return ResultTable("Run", [Column("label", "Detail", "text"), Column("text", "Value", "text")], rows)


def list_key_columns(report: Report, *columns: Column) -> list[Column]:
    return [SEGMENT, *columns] if report.run.is_segmented else [*columns]
