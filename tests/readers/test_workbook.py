"""Several sheets, and merged cells."""

import json

import pytest
import xlsxwriter
from helpers import fetch_baskets, fetch_rows, run_cli
from reading import mine_items, write_workbook

import fim_sql
from fim_sql import InputError

pytestmark = pytest.mark.usefixtures("working_directory")

HEADER = ["order_id", "product"]
MONTHS = {
    "jan": [HEADER, [1, "tea"], [1, "jam"], [2, "tea"]],
    "feb": [HEADER[::-1], ["bun", 3], ["tea", 4]],
    "mar": [HEADER],
}
ALL_BASKETS = [["bun"], ["jam", "tea"], ["tea"], ["tea"]]


def write_merged_workbook(rows, *merged_ranges):
    """Each range is (first row, first column, last row, last column), and has its first cell's value."""
    with xlsxwriter.Workbook("merged.xlsx") as book:
        sheet = book.add_worksheet()
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
        for top, left, bottom, right in merged_ranges:
            sheet.merge_range(top, left, bottom, right, rows[top][left])
    return "merged.xlsx"


def fetch_pair_value(path, **options):
    with fim_sql.mine(path, min_count=1, **options) as result:
        return next(row["value"] for row in fetch_rows(result.itemsets) if row["items"] == ["jam", "tea"])


@pytest.mark.parametrize("sheets", [["jan", "feb"], ["mar", "FEB", "jan", "Jan "]])
def test_every_named_sheet_is_read_once(sheets):
    result = mine_items(write_workbook("months.xlsx", **MONTHS), sheet=sheets)
    assert (result.summary["rows_read"], fetch_baskets(result)) == (5, ALL_BASKETS)


def test_the_sheet_flag_is_repeatable():
    process = run_cli(
        "mine", write_workbook("a.xlsx", **MONTHS), "--sheet", "jan", "--sheet", "feb", "--json"
    )
    assert json.loads(process.stdout)["baskets"] == 4


def test_a_missing_sheet_is_an_error_beside_one_that_exists():
    with pytest.raises(InputError, match=r"no sheet 'apr'. Choose among 'jan', 'feb', 'mar'"):
        mine_items(write_workbook("a.xlsx", **MONTHS), sheet=["jan", "apr"])


def test_stored_sheets_apply_only_to_a_workbook_that_has_them():
    with fim_sql.mine(write_workbook("a.xlsx", **MONTHS), sheet="jan", min_count=1) as result:
        expected = fetch_rows(result.evaluate("a.xlsx"))
        assert fetch_rows(result.evaluate(write_workbook("b.xlsx", other=MONTHS["jan"]))) == expected
        assert fetch_rows(result.evaluate("a.xlsx", sheet=["jan", "feb"])) != expected


@pytest.mark.parametrize(("value", "expected"), [("total", 10), ("total * 2", 20), ("total * quantity", 30)])
def test_a_merged_amount_counts_once_unless_each_line_multiplies_it(value, expected):
    rows = [[*HEADER, "total", "quantity"], [1, "tea", 10, 1], [None, "jam", None, 2], [2, "tea", 4, 1]]
    path = write_merged_workbook(rows, (1, 0, 2, 0), (1, 2, 2, 2))
    assert fetch_pair_value(path, value=value) == expected
    assert fetch_baskets(mine_items(path, where="total > 5")) == [["jam", "tea"]]
    with pytest.raises(InputError, match="line 3: the cell of 'total' is merged"):
        mine_items(path, value="total", where="total > 5")


def test_a_header_merged_over_two_rows_is_one_header():
    rows = [[*HEADER, "Amounts", None], [None, None, "quantity", "price"], [1, "tea", 1, 3], [1, "jam", 2, 4]]
    path = write_merged_workbook(rows, (0, 0, 1, 0), (0, 1, 1, 1), (0, 2, 0, 3))
    assert fetch_baskets(mine_items(path)) == [["jam", "tea"]]
    assert fetch_pair_value(path, value="quantity * price") == 11
