"""Write an input file, and read its baskets."""

from pathlib import Path

import pytest
import xlsxwriter
from helpers import fetch_baskets

import fim_sql
from fim_sql.errors import InputError

LONG = {"basket": "order", "item": "item"}
RAGGED = {"layout": "basket"}


def write_file(content, name="a.csv"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def mine_items(source, **options):
    return fim_sql.mine(source, min_count=1, max_size=1, no_rules=True, **options)


def read_baskets(content, name="a.csv", **options):
    """Return the basket count, and the non-empty baskets."""
    with mine_items(write_file(content, name), **options) as result:
        return result.summary["baskets"], fetch_baskets(result)


def get_error_message(content, name="a.csv", error=InputError, **options):
    with pytest.raises(error) as raised:
        read_baskets(content, name, **options)
    return str(raised.value)


def write_workbook(name, **sheets):
    with xlsxwriter.Workbook(name, {"strings_to_formulas": False}) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return name
