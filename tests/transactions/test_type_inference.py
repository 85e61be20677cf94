"""The types that `where`, `by` and `value` see in text columns, and the hints of type errors."""

import csv
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from helpers import fetch_baskets, fetch_rows

import fim_sql
from fim_sql.errors import PARAMETER_REFERENCE, InputError, UsageError, parse_referenced_value

pytestmark = pytest.mark.usefixtures("working_directory")

LONG = {"basket": "order", "item": "item", "min_count": 1, "max_size": 1, "no_rules": True}


def list_lines(values):
    """Return a line for each value of the column x, with the items a, b, c and so on."""
    return [(str(index + 1), chr(ord("a") + index), value) for index, value in enumerate(values)]


def write_column(*values, delimiter=";", name="a.csv"):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([("order", "item", "x"), *list_lines(values)])
    return name


def list_kept_items(source, **options):
    with fim_sql.mine(source, **LONG, **options) as result:
        return "".join(item for [item] in fetch_baskets(result))


def list_values(source, **options):
    with fim_sql.mine(source, **LONG, **options) as result:
        return [
            float(row["value"]) for row in sorted(fetch_rows(result.itemsets), key=lambda row: row["items"])
        ]


def list_hints(source, **options):
    """Return the keyword arguments that the error of a run suggests, one dict for each alternative."""
    with pytest.raises((InputError, UsageError)) as error:
        fim_sql.mine(source, **LONG, **options)
    references = [
        {name: parse_referenced_value(text)}
        for name, text in re.findall(PARAMETER_REFERENCE, str(error.value))
    ]
    return [reference for reference in references if reference != options]


@pytest.mark.parametrize(
    ("kept", "dropped", "where"),
    [
        ("10", "9", "x > 9"),
        ("10", "", "X > 9"),
        ("10", "N/A", "x > 9"),
        ("10", "\\N", "x > 9"),
        ("10,5", "9,75", "x > 10"),
        ("1.234,5", "999", "x > 1000"),
        ("$1,234.50", "(2,000.00)", "x > 0"),
        ("11", "02", "x > 5"),
        ("007", "7", "x = '007'"),
        ("007", "7", "x = '007' and x > 5"),
        ("120", "210", "x like '1%'"),
        ("120", "19", "x like '1%' and x > 20"),
        ("120", "210", "md5(x) = md5('120') and x[1:1] = '1' and x.starts_with('1') is not null"),
        ("1", "2", "x not in ('2', 'void')"),
        ("1", "", "coalesce(x, 'none') <> 'none'"),
        ("5", "7", "x in (select x from (select 5 as x)) and list_has(list_transform([1], lambda x: x), 1)"),
        ("TRUE", "false", "x"),
        ("10:30", "9:15", "x > '10:00'"),
        ("1:30:00 pm", "9:05:10 am", "hour(x) = 13"),
        ("2024-02-01 08:00", "2024-01-31", "x >= '2024-02-01'"),
        ("2024-02-01", "2024-01-31", "x like '2024-02%'"),
        ("2024-02-01 08:00", "2024-01-31 09:00", "left(x, 10) >= '2024-02-01'"),
        ("2024.01.01", "2023.12.31", "x >= '2024-01-01' and x < '2024-01-02'"),
        ("01/02/2024", "31/01/2024", "x >= '2024-02-01'"),
        ("01/02/2024", "31/01/2024", "'é' <> x and x like '01/%' and x >= '2024-02-01'"),
        ("2/1/24 8:26", "1/31/24 8:26", "month(x) = 2"),
        ("1/13/2024 10:00PM", "3/1/2023 9:00AM", "x >= '2024-01-01'"),
        ("1/13/2024 10:00:00.250", "3/1/2023 9:00:00.5", "x >= '2024-01-01'"),
        ("1-Feb-2024", "31-Jan-2024", "x >= date '2024-02-01'"),
        ("01/02/2024", "02/01/2024", "month(strptime(x, '%d/%m/%Y')) = 2"),
        ("01/02/2024", "02/01/2024", "item not in ('x', 'b')"),
        ("5", "five", "try_cast(x as double) > 0"),
        ("1,5", "five", "try_cast(x as double) > 0"),
        (" UK ", "France", "x = 'UK' -- home"),
        ("", "", "x > 0 or \"order\" like '1%'"),
    ],
)
def test_where_sees_the_type_that_each_reference_needs(kept, dropped, where):
    assert list_kept_items(write_column(kept, dropped), where=where) == "a"


def test_keys_and_items_stay_text_under_where():
    source = pd.DataFrame({"order": ["01", "1", "1"], "item": ["1.10", "1.1", "007"]})
    with fim_sql.mine(source, **LONG, where='"order" > 0 and item > 1') as result:
        assert fetch_baskets(result) == [["007", "1.1"], ["1.10"]]
    assert list_kept_items(source, where="item = '1.10'") == "1.10"


@pytest.mark.parametrize("source_kind", ["frame", "parquet", "xlsx", "jsonl", "sqlite", "duckdb"])
def test_text_has_the_same_types_in_every_source(source_kind):
    frame = pd.DataFrame(list_lines(["31/12/2023", "13/01/2024"]), columns=["order", "item", "x"])
    frame["price"] = ["€9,50", "1.200,25 €"]
    source, options = f"a.{source_kind}", {}
    match source_kind:
        case "frame":
            source = frame
        case "parquet":
            frame.to_parquet(source)
        case "xlsx":
            frame.to_excel(source, index=False)
        case "jsonl":
            frame.to_json(source, orient="records", lines=True)
        case "sqlite":
            with closing(sqlite3.connect(source)) as connection:
                frame.to_sql("lines", connection, index=False)
            options = {"table": "lines"}
        case "duckdb":
            with duckdb.connect(source) as connection:
                connection.from_df(frame).create("lines")
            options = {"table": "lines"}
    assert list_values(source, where="x >= '2024-01-01'", value="price", **options) == [1200.25]


def test_spark_infers_the_same_types(spark):
    lines = [
        ("1", "a", "12/31/2023 10:00PM", "¥950", "Dec 31, 2023", "9:05 am"),
        ("2", "b", "1/13/2024 12:30 AM -05:00", "¥1,200", "13-Jan-24", "1:30 pm"),
    ]
    frame = spark.createDataFrame(lines, ["order", "item", "x", "price", "day", "clock"])
    where = "`x` >= '2024-01-01' and hour(x) = 6 and day + clock = timestamp_ntz'2024-01-13 13:30:00'"
    options = {"connection": spark, "store": False, "time": "x", "time_zone": "Europe/Paris"}
    assert list_values(frame, where=where, value="price", **options) == [1200]


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [
        (["¥1,200", "¥950"], ";", [1200, 950]),
        (["1,200円", "950円"], "\t", [1200, 950]),
        (["Rp 15.000", "Rp 8.500,-"], ",", [15_000, 8500]),
        (["Rp 15.000", "Rp 1.215.000"], ",", [15_000, 1_215_000]),
        (["R$ 1.234,50", "-R$ 2,00"], ",", [1234.5, -2]),
        (["₹1,23,456.50", "Rs. 20"], ",", [123_456.5, 20]),
        (["CHF 1'200.50", "CHF 3.-"], ";", [1200.5, 3]),
        (["1 234,50 zł", "5,00 zł"], ";", [1234.5, 5]),
        (["$3.499", "$3.599"], ",", [3.499, 3.599]),
        (["1,234", "2,345"], ";", [1.234, 2.345]),
        (["1.002,25", "1,5"], ";", [1002.25, 1.5]),
    ],
)
def test_value_reads_money(cells, delimiter, expected):
    source = write_column(*cells, delimiter=delimiter)
    assert list_values(source, value="X") == expected
    assert list_values(source, value='2 * "x"') == [2 * amount for amount in expected]


@pytest.mark.parametrize(
    ("first", "second", "options", "error", "message"),
    [
        ("1", "#REF!", {"where": "x > 0"}, UsageError, "'x' holds '#REF!', which is no number"),
        ("1", "two", {"value": "x"}, InputError, "'x' holds 'two'"),
        ("1", "2", {"where": "y > 0"}, UsageError, "Its columns are 'order', 'item', 'x'"),
        ("1", "2", {"where": "x > 5"}, InputError, "keeps none of the 2 rows"),
        ("1.200", "5", {"where": "x > 5"}, InputError, "'1.200' may have decimals or thousands"),
        ("01/02/2024", "02/01/2024", {"where": "x > '2024-01-15'"}, InputError, "day or the month first"),
        ("2024-01-01", "soon", {"where": "x > '2024-01-15'"}, InputError, "such as 'soon'"),
        ("13 janv. 2024", "2 févr. 2023", {"where": "x > '2024-01-01'"}, InputError, "'2 févr. 2023'"),
        ("13/01/2024", "14/02/2023", {"where": "trim(x) > '2024-01-01'"}, InputError, "do not sort as text"),
        ("week 1", "week 2", {"where": "x between '2024-01-01' and '2025-01-01'"}, InputError, "needs dates"),
        ("13/01/2024", "14/02/2023", {"where": "x > '13/12/2023'"}, InputError, "13/12/2023.*Check `where"),
    ],
)
def test_a_value_that_cannot_be_typed_is_named(first, second, options, error, message):
    with pytest.raises(error, match=message):
        fim_sql.mine(write_column(first, second), **LONG, **options)


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [
        (["1.200", "950"], "\t", [[1200, 950], [1.2, 950]]),
        (["1.200", "950"], ",", [[1200, 950], [1.2, 950]]),
        (["$1,200", "$950"], ";", [[1200, 950], [1.2, 950]]),
        (["1,5", "2,25", "#REF!"], ";", [[1.5, 2.25, 0]]),
        (["1.5 kg", "2 kg"], ",", [[1.5, 2]]),
    ],
)
def test_each_hint_for_numbers_works(cells, delimiter, expected):
    source = write_column(*cells, delimiter=delimiter)
    for value in ("x", "x * 1"):
        assert [list_values(source, **hint) for hint in list_hints(source, value=value)] == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["01/02/2024", "02/01/2024"], ["a", "b"]),
        (["1/2/24 1:05 PM", "2/1/24 11:05:07 AM"], ["a", "b"]),
        (["2024-02-01", "2024-01-02", "soon"], ["a"]),
        (["20240201", "20240102"], ["a"]),
        (["45323", "45293"], ["a"]),
        (["1706745600", "1704153600"], ["a"]),
        (["2024-02", "2024-01"], ["a"]),
    ],
)
def test_each_hint_for_dates_in_where_works(cells, expected):
    source = write_column(*cells)
    hints = list_hints(source, where="x >= '2024-01-15'")
    assert [list_kept_items(source, **hint) for hint in hints] == expected


@pytest.mark.parametrize(("value", "total"), [("Unit Price", 1003.75), ('n * "unit price"', 2006)])
def test_value_takes_a_name_with_spaces_in_any_case(value, total):
    Path("a.csv").write_text("order;item;n;Unit Price\n1;a;2;1.002,25\n2;a;1;1,5\n")
    assert list_values("a.csv", value=value) == [total]


def test_a_stored_type_resolves_what_a_later_file_leaves_ambiguous():
    Path("a.csv").write_text("order,item,x\n1,a,13/02/2024\n1,b,13/02/2024\n")
    Path("b.csv").write_text("order,item,x\n2,a,01/03/2024\n2,b,01/03/2024\n3,a,03/01/2024\n")
    with fim_sql.mine("a.csv", where="x >= '2024-02-01'", min_count=1) as result:
        assert {row["holdout_confidence"] for row in fetch_rows(result.evaluate("b.csv"))} == {1}
