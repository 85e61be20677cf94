"""One table of order lines, and the check that some copy of it elsewhere mines as its CSV file does."""

import csv
import logging
import traceback

import pytest
from helpers import fetch_rows
from servers import PASSWORD

import fim_sql

COLUMNS = ["order_id", "product", "store", "price", "note"]
LINES = [
    (order, product, f"s{order % 2}", order % 5 + 0.25, "unused")
    for order in range(1, 41)
    for step, product in enumerate(["tea", "scone", "jam", "café", "007", "7"], 1)
    if order % step == 0
]
KEYS = {"basket": "order_id", "item": "product"}
QUESTIONS = [{}, {**KEYS, "by": "store", "value": "price * 2", "where": "price > 1"}]


def write_csv(path, lines=LINES):
    with open(path, "w", encoding="utf-8", newline="") as file:  # noqa: PTH123
        csv.writer(file).writerows([COLUMNS, *lines])
    return path


def build_arrow_table(lines=LINES):
    import pyarrow

    return pyarrow.Table.from_pylist([dict(zip(COLUMNS, line, strict=True)) for line in lines])


def mine_itemsets(source, **options):
    with fim_sql.mine(source, min_count=2, max_size=2, no_rules=True, **options) as result:
        return result.summary["baskets"], fetch_rows(result.itemsets)


def assert_mines_as_csv(source, lines=LINES, **options):
    for question in QUESTIONS:
        expected = mine_itemsets(write_csv("expected.csv", lines), **question)
        assert mine_itemsets(source, **options, **question) == expected
        assert len(expected[1]) > 10


def get_redacted_error(error, source, caplog, **options):
    """Return the message, after asserting that no part of the password is in the traceback or the log."""
    with caplog.at_level(logging.DEBUG, "fim_sql"), pytest.raises(error) as raised:
        fim_sql.mine(source, **options)
    output = "".join(traceback.format_exception(raised.value)) + caplog.text
    assert not any(part in output for part in PASSWORD.split("-"))
    return str(raised.value)
