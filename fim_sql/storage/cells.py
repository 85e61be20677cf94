"""Format result values for people: in terminals, notebooks, reports and worksheets."""

import re
from collections.abc import Iterable
from typing import Any

lazy from fim_sql.transactions.products import ITEM_LABELS, LABEL_COLUMNS, LIST_LABELS, Products

SHARE_COLUMNS = (
    "support",
    "confidence",
    "holdout_confidence",
    "hit_rate",
    "coverage",
    "top_customer_share",
    "exclusive_share",
)

# Control and direction characters could move a terminal's cursor or reorder a line.
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: str) -> str:
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def format_items(items: list[str]) -> str:
    """Join `items` with commas, and quote those that contain one."""
    return ", ".join('"{}"'.format(item.replace('"', '""')) if "," in item else item for item in items)


def format_cell(column: str, value: object) -> str:
    if isinstance(value, list):
        return escape_control_characters(format_items(value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        if column in SHARE_COLUMNS:
            return f"{value:.1%}" if value >= 0.01 or not value else f"{value * 100:.2g}%"
        return f"{value:,.2f}" if abs(value) >= 0.1 or not value else f"{value:.3g}"
    if isinstance(value, int) and column != "basket":
        return f"{value:,}"
    return "" if value is None else escape_control_characters(str(value))


def fetch_readable_rows(relation: Any, limit: int, products: Products) -> list[dict[str, Any]]:
    """Return the first `limit` rows of a DuckDB relation or a Spark frame, with labels instead of ids."""
    head, columns = relation.limit(limit), relation.columns
    fetched: Iterable[Any] = head.fetchall() if hasattr(type(head), "fetchall") else head.collect()
    rows = [dict(zip(columns, row, strict=True)) for row in fetched]
    list_columns, item_columns = LIST_LABELS.keys() & columns, ITEM_LABELS.keys() & columns
    items = {item for row in rows for name in list_columns for item in row[name] or ()}
    items |= {row[name] for row in rows for name in item_columns if row[name] is not None}
    labels = products.fetch_display_labels(sorted(items))
    for row in rows:
        for name in list_columns:  # An item of another run has its label only in the listing.
            for item, label in zip(row[name] or (), row.get(LIST_LABELS[name]) or (), strict=False):
                labels.setdefault(item, label)
        for name in item_columns:
            labels.setdefault(row[name], row.get(ITEM_LABELS[name]) or row[name])
        row |= {name: [labels.get(item, item) for item in row[name]] for name in list_columns if row[name]}
        row |= {name: labels.get(row[name], row[name]) for name in item_columns}
    hidden_columns = {"rule_id", *LABEL_COLUMNS.values()}
    return [{name: row[name] for name in columns if name not in hidden_columns} for row in rows]
