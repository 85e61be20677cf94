"""Inputs that DuckDB or a format's library would misread by default."""

from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pytest
from helpers import fetch_baskets, fetch_counts, fetch_rows
from reading import LONG, RAGGED, get_error_message, mine_items, read_baskets, write_file, write_workbook

import fim_sql
from fim_sql.errors import InputError, LimitError

pytestmark = pytest.mark.usefixtures("working_directory")

ARFF = "@relation r\n@attribute a {f,t} % or {0,1}\n@attribute b {f,t} {2.0}\n@data\n"


def test_year_first_dates_keep_their_pm_suffix():
    text = "order,item,at\n1,a,2024-01-31 11:30 PM\n2,b,2024-01-31 10:00 AM\n3,c,2024/01/31 12:15:00 am\n"
    assert read_baskets(text, **LONG, where="\"at\" >= '2024-01-31 12:00'") == (1, [["a"]])


@pytest.mark.parametrize("options", [LONG, RAGGED], ids=["long", "basket"])
def test_an_overlong_last_line_is_not_lost(options):
    text = "order,item\n" + "1,a\n" * 20_000 + "2," + "x" * 9_000_000 + "\n"
    assert "over 4 MB" in get_error_message(text, error=LimitError, **options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_spaces_before_a_late_quote(encoding):
    text = "order,item,note\n" + "1,a,\n" * 9000 + '2,  "b, c"\n'
    assert read_baskets(text.encode(encoding), **LONG) == (2, [["a"], ["b, c"]])


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.jsonl", '\ufeff["a"]\n', [["a"]]),
        ("a.dat", "#comment\n@other\n1 2\n", [["1", "2"]]),
        ("a.dat", "3 5 1:30:1 3 26\n1:4:4\n", [["1"], ["1", "3", "5"]]),
        ("a.arff", f"{ARFF}t,f % first\nt,t\n", [["a"], ["a", "b"]]),
        ("a.arff", "@relation r\n@attribute a string\n@data\n'5%' % quoted\n", [["a=5%"]]),
    ],
)
def test_byte_order_marks_comments_and_annotations_are_skipped(name, text, expected):
    assert read_baskets(text, name) == (len(expected), expected)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.arff", f"{ARFF}t,f,{{5}}\n", "line 5: the row has a weight"),
        (
            "a.arff",
            "@relation r\n@attribute bag relational\n@attribute a {t}\n@end bag\n@data\n",
            "relational",
        ),
        ("a.dat", "".join(f"@ITEM={n}=item\n" for n in range(3000)) + "1 -1 2 -1 -2\n", "sequences"),
        ("a.jsonl", '{"Milk":1,"milk":0}\n', "differ only by case: 'Milk', 'milk'"),
    ],
    ids=["weight", "relational", "sequences", "keys"],
)
def test_unsupported_format_features_are_named(name, text, cause):
    assert cause in get_error_message(text, name)


def test_every_text_format_says_when_it_guessed_an_encoding():
    notes = mine_items(write_file('["crème brûlée"]\n'.encode("cp1252"), "a.jsonl")).summary["notes"]
    assert "as cp1252" in " ".join(notes).lower().replace("windows-", "cp")


def test_users_text_is_not_taken_for_an_error_of_the_machine():
    assert "one-hot column" in get_error_message("a,b\n1,File too large\n", error=InputError, layout="onehot")


def test_late_objects_in_a_frame_keep_their_values():
    prices = [Decimal(1)] * 4998 + [Decimal("1.25"), Decimal("129.4")]
    frame = pd.DataFrame({"order": range(5000), "item": "a", "price": prices[:1] + prices[:0:-1]})
    assert fetch_rows(mine_items(frame, **LONG, value="price").itemsets)[0]["value"] == 5128.65
    keys = pd.Series([2**60, np.int64(2**60 + 1)], dtype=object)
    assert mine_items(pd.DataFrame({"order": keys, "item": "a"}), **LONG).summary["baskets"] == 2


def test_bins_and_periods_are_items():
    frame = pd.DataFrame(
        {"age": pd.cut([5, 99], [0, 10]), "month": pd.period_range("2024-01", periods=2, freq="M")}
    )
    assert fetch_baskets(mine_items(frame, layout="categorical")) == [
        ["age=(0, 10]", "month=2024-01"],
        ["month=2024-02"],
    ]


def test_a_column_with_a_time_zone_does_not_stop_inference():
    duckdb.sql("select 1 as order_id, 'a' as product, now() as sold").write_parquet("a.parquet")
    assert fetch_baskets(mine_items("a.parquet")) == [["a"]]


def test_a_script_holds_a_frame_whatever_its_columns_are_called():
    frame = pd.DataFrame({"rowid": [1, 1, 2], "part": ["a", "b", "a"]})
    plain = duckdb.connect()
    plain.execute(fim_sql.explain(frame, basket="rowid", item="part", min_count=1, sql=True).sql)
    assert fetch_counts(plain.table("fim_itemsets")) == {"a": 2, "b": 1, "ab": 1}


def test_a_connection_with_no_memory_limit():
    connection = duckdb.connect(config={"memory_limit": "-1"})
    assert mine_items([["a"]], connection=connection).summary["baskets"] == 1


def test_typed_names_are_cleaned_as_items_are():
    result = fim_sql.mine(
        [["\u0130ncir", "a\x0b", "b"]] * 2, min_count=1, ignore_case=True, exclude=["a\x0b"]
    )
    assert [row["item"] for row in fetch_rows(result.recommend(["incir"]))] == ["b"]
    assert not result.notes
    assert fetch_baskets(mine_items([["é\0a\0\0", "é\0b"]])) == [["é\0a", "é\0b"]]


def test_large_numbers_and_long_text_in_workbooks():
    assert fetch_baskets(mine_items(write_workbook("a.xlsx", Lines=[["order", "item"], [1, 1e23]]))) == [
        ["1" + "0" * 23]
    ]
    with pytest.raises(LimitError, match="worksheet cell"):
        mine_items([["\N{GRAPES}" * 20_000]], itemsets_out="out.xlsx")
