"""Each layout, the columns that are inferred for it, and the evidence that this needs."""

import csv
import gzip
import io
import json

import duckdb
import pytest
from basket_samples import (
    CATEGORICAL,
    EXPECTED,
    LINES,
    LONG_TEXT,
    ONEHOT,
    TWO_BASKETS,
    format_rows,
    parse_hints,
    quote_cell,
)
from helpers import SPECIAL_ITEM_NAMES, fetch_baskets, fetch_rows
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from reading import RAGGED, get_error_message, mine_items, read_baskets, write_file, write_workbook

import fim_sql
from fim_sql.errors import InputError

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.mark.parametrize(
    ("name", "text", "options", "expected"),
    [
        ("a.csv", "c,d,i\n1,x,a\n1,x,b\n1,y,a\n", {"basket": ["c", "d"], "item": "i"}, TWO_BASKETS),
        (
            "a.csv",
            "c,d,i\n1 | x,y,a\n1,x | y,a\n1,x | y,b\n",
            {"basket": ["c", "d"], "item": "i"},
            TWO_BASKETS,
        ),
        ("a.csv", "1,a\n1,b\n2,a\n", {"basket": "1", "item": "2", "header": False}, TWO_BASKETS),
        ("a.csv", "who,film\n1,a\n1,b\n2,a\n", {"layout": "long"}, TWO_BASKETS),
        ("a.csv", "7,a,b\n8,a\n", {**RAGGED, "basket": "1"}, TWO_BASKETS),
        ("a.dat", " 7  a b\n8\ta\n", {"basket": "1"}, TWO_BASKETS),
        ("a.csv", "Items\na,b\na\n", {**RAGGED, "header": True}, TWO_BASKETS),
        ("a.csv", "Sales\nid,x,y\n1,a,b\nid,x,y\n2,a,\n", {**RAGGED, "header": True}, TWO_BASKETS),
        ("a.csv", 'order,items\n1,"a, b"\n2,a\n', {**RAGGED, "item": "items"}, TWO_BASKETS),
        ("a.csv", "order,items\n1,\"['a', 'b']\"\n2,['a']\n", {**RAGGED, "item": "items"}, TWO_BASKETS),
        ("a.csv", 'order,items\n1,"a,b"\n2,a\n', {**RAGGED, "basket": "order"}, TWO_BASKETS),
        ("a.csv", "a,b\n0,0.0\nFalse,no\n,2\n", ONEHOT, (3, [["b"]])),
        ("a.csv", "a,b,id\n1,0,7\n1,1,8\n", ONEHOT, TWO_BASKETS),
        ("a.csv", ",order_id,customer_id,a,b\n0,5,9,1,0\n1,6,9,1,1\n", ONEHOT, TWO_BASKETS),
        ("a.csv", "order_id,a,b\n5,1,0\n5,0,1\n6,1,0\n", ONEHOT, TWO_BASKETS),
        ("a.csv", "customer_id,a,b\n5,1,0\n5,1,1\n", ONEHOT, TWO_BASKETS),
        ("a.csv", "a,b\n2.5,0\n1.5,3\n", ONEHOT, TWO_BASKETS),
        ("a.csv", "0,1\n0,1\n1,0\n", {**ONEHOT, "header": True}, (2, [["0"], ["1"]])),
        ("a.csv", "X,Y\na,b\nb,a\n", CATEGORICAL, (2, [["X=a", "Y=b"], ["X=b", "Y=a"]])),
        ("a.csv", "X,X\na,a\n", CATEGORICAL, (1, [["X=a"]])),
        ("a.csv", ",X\n0,a\n1,b\n", CATEGORICAL, (2, [["X=a"], ["X=b"]])),
        ("a.jsonl", '["a","b"]\n[]\nnull\n["a",null]\n', {}, (3, TWO_BASKETS[1])),
        ("a.json", '[{"user_id":1,"l":["a","b"]},\n{"user_id":1,"l":["a"]}]', {}, TWO_BASKETS),
        (
            "a.txt",
            '{"order":"07","item":"a"}\n{"order":7,"item":"a"}\n{"item":"b","order":7}\n',
            {},
            TWO_BASKETS,
        ),
        ("a.txt", '["a","b"]\n["a"]\n', {}, TWO_BASKETS),
        ("a.txt", "@CONVERTED_FROM_TEXT\n@ITEM=1=a\n1\n@ITEM=90=b\n1 90 \n", {}, TWO_BASKETS),
        ("a.arff", "@relation r\n@attribute a {x,y}\n@data\nx\ny\n", {}, (2, [["a=x"], ["a=y"]])),
        ("a.dat", "# From the till\n1 2\n\n% note\n1\n", {}, (2, [["1"], ["1", "2"]])),
        (
            "a.arff",
            "@relation r\n@attribute a {t}\n@attribute 'b' {t}\n@data\nt,?\n% c\n't', t\n",
            {},
            TWO_BASKETS,
        ),
        (
            "a.arff",
            "@relation r\n@attribute a {0,1}\n@attribute b {0,1}\n@data\n{0 1}\n{0 1, 1 1}\n",
            {},
            TWO_BASKETS,
        ),
        ("a.arff", "@relation r\n@attribute x string\n@data\n'a,b'\n?\n'?'\n", {}, (3, [["x=?"], ["x=a,b"]])),
    ],
)
def test_each_layout_gives_its_baskets(name, text, options, expected):
    assert read_baskets(text, name, **options) == expected


@pytest.mark.parametrize(
    ("text", "inferred"),
    [
        ("Date,Transaction,Item\n1,1,a\n", "`layout='long'` `basket='Transaction'` `item='Item'`"),
        ("id,a,b\n7,1,0\n8,True,1.0\n", "`layout='onehot'` `basket='id'`"),
        ("a,b\na\na,b,c\n", "`layout='basket'`, with no header"),
    ],
)
def test_a_note_gives_the_inferred_options(text, inferred):
    assert f"Inferred {inferred}" in " ".join(mine_items(write_file(text)).summary["notes"])


def format_csv(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def format_json_lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def save_in_every_format(baskets):
    items = sorted({item for basket in baskets for item in basket})
    long = [["order", "item"], *([key, item] for key, basket in enumerate(baskets) for item in basket)]
    flags = [[int(item in basket) for item in items] for basket in baskets]
    objects = write_file(
        format_json_lines({"order": key, "item": item} for key, item in long[1:]), "long.jsonl"
    )
    duckdb.execute("copy (from read_json(?, columns = {'order': int, item: text})) to 'l.parquet'", [objects])
    arff = [f"@attribute {json.dumps(item, ensure_ascii=False)} {{0,1}}" for item in items]
    yield from (
        (path, {"layout": "long"}) for path in (objects, "l.parquet", write_workbook("l.xlsx", Lines=long))
    )
    yield write_file(format_csv(long)), {"basket": "order", "item": "item"}
    yield write_file(gzip.compress(format_csv(long, "\t").encode("utf-16")), "a.tsv.gz"), {"item": "item"}
    yield write_file(format_csv(baskets)), {**RAGGED, "delimiter": ","}
    yield write_file(format_csv(baskets, " "), "a.dat"), {"delimiter": "space"}
    yield (
        write_file(format_csv([["id", *items], *([key + 2, *row] for key, row in enumerate(flags))], ";")),
        ONEHOT,
    )
    yield write_file(format_json_lines(baskets), "a.jsonl"), {}
    yield write_file("\n".join(["@relation r", *arff, "@data", format_csv(flags)]), "a.arff"), {}


ITEMS = st.sampled_from([*SPECIAL_ITEM_NAMES, "007", "7", "NA", "#2 pencil", "'tis", "crème", "Milk", "milk"])


@settings(max_examples=6, phases=[Phase.generate])  # Each example is ten runs, too many to shrink.
@given(st.lists(st.lists(ITEMS, min_size=1, max_size=4), min_size=1, max_size=6))
def test_the_same_data_gives_the_same_itemsets_in_every_form(baskets):
    def mine_itemsets(source, **options):
        with fim_sql.mine(source, min_count=1, max_size=2, no_rules=True, **options) as result:
            actual = result.itemsets.select("items, support_count").fetchall()
            return result.summary["baskets"], {frozenset(items): count for items, count in actual}

    names = {item for basket in baskets for item in basket}
    assume("NA" not in names or names - {"NA", "7", "007"})  # Among numbers, NA is a missing value.
    pairs = {frozenset((one, other)) for basket in baskets for one in basket for other in basket}
    expected = len(baskets), {pair: sum(pair <= set(basket) for basket in baskets) for pair in pairs}
    assert mine_itemsets(baskets) == expected
    for source, options in save_in_every_format(baskets):
        assert mine_itemsets(source, **options) == expected, source


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (
            "who,what,how\n1,a,seen\n1, a ,\n2,b,seen\n",
            {"basket": "who", "item": ["what", "how"]},
            [["a", "a seen"], ["b seen"]],
        ),
        ("id,x,n,y\n1,a,5,b\n2,a,6,\n", {**RAGGED, "item": ["x", "y"]}, [["a"], ["a", "b"]]),
        ("day,a,b\nmon,1,1\nmon,1,0\n", {"drop": "day"}, [["a"], ["a", "b"]]),
        ("mon,a,b\nmon,a\n", {**RAGGED, "drop": "1"}, [["a"], ["a", "b"]]),
    ],
)
def test_columns_are_joined_chosen_or_dropped(text, options, expected):
    assert read_baskets(text, **options) == (2, expected)


def test_columns_read_by_a_segment_expression_hold_no_items():
    path = write_file("day,year,b\n31/01/2024,1,0\n01/02/2025,1,1\n")
    actual = {
        (row["segment"], *row["items"]) for row in fetch_rows(mine_items(path, by="year(day)").itemsets)
    }
    assert actual == {("2024", "year"), ("2025", "year"), ("2025", "b")}
    with pytest.raises(InputError, match="Did you mean 'day'"):
        mine_items(path, by="dya")


@pytest.mark.parametrize(
    "text", ["id,a,b\n7,1,n/a\n8,1,1\n", "id,a,b\n7,1,0\n8,1,1\nTotal,2,1\n", "a,b,Total\n1,0,1\n1,1,2\n"]
)
def test_onehot_is_inferred_despite_missing_values_and_totals(text):
    assert read_baskets(text) == (2, [["a"], ["a", "b"]])


CASHIERS = [
    ("N1", "kasir1", ["Kopi", "Donat"]),
    ("N2", "kasir1", ["Teh", "Roti"]),
    ("N3", "kasir2", ["Kopi", "Donat", "Teh"]),
    ("N4", "kasir1", ["Kopi"]),
    ("N5", "kasir2", ["Donat", "Kopi"]),
    ("N6", "kasir2", ["Roti"]),
]
RECEIPTS = (6, sorted(sorted(items) for _, _, items in CASHIERS))


def test_an_inferred_key_never_merges_rows_of_whole_baskets():
    rows = [(receipt, cashier, quote_cell(",".join(items)), receipt) for receipt, cashier, items in CASHIERS]
    text = format_rows([("No Nota", "Order", "Produk", "member"), *rows])
    assert read_baskets(text, **RAGGED, item="Produk") == RECEIPTS
    assert read_baskets(text, **RAGGED, item="Produk", customer="member") == RECEIPTS
    assert read_baskets(text, **RAGGED, item="Produk", basket="Order")[0] == 2
    assert read_baskets(text, **parse_hints(get_error_message(text, item="Produk"))[0]) == RECEIPTS


def test_variants_in_item_names_are_not_baskets():
    text = 'order,item\n1,"Hat, red"\n1,"Cap, red"\n2,"Hat, blue"\n2,Cap\n'
    assert read_baskets(text) == (2, [["Cap", "Hat, blue"], ["Cap, red", "Hat, red"]])


def test_an_inferred_key_never_merges_onehot_rows_with_several_items():
    names = ["Donat", "Kopi", "Roti", "Teh"]
    rows = [(cashier, *(int(name in items) for name in names)) for _, cashier, items in CASHIERS]
    assert read_baskets(format_rows([("Order", *names), *rows])) == RECEIPTS


def test_a_long_key_that_groups_several_receipts_is_refused():
    lines = [(receipt, cashier, item) for receipt, cashier, items in CASHIERS for item in items]
    text = format_rows([("No Nota", "Order", "Produk"), *lines])
    receipt_hint, cashier_hint = parse_hints(get_error_message(text, item="Produk"))
    assert read_baskets(text, item="Produk", **receipt_hint) == RECEIPTS
    assert read_baskets(text, item="Produk", **cashier_hint)[0] == 2
    without_receipts = format_rows([("Order", "product"), *(line[1:] for line in lines * 10)])
    assert "Cannot infer `basket`" in get_error_message(without_receipts)


def test_baskets_that_repeat_their_items_keep_an_inferred_key():
    lines = [(f"day{order // 3}", order, item) for order, item in LINES for _ in range(3)]
    assert read_baskets(format_rows([("day", "order", "item"), *lines])) == EXPECTED


def test_measures_in_a_onehot_table_are_not_items():
    text = "total,Day,bagel,latte,scone\n5.50,3,1,1,0\n2.10,3,1,0,0\n7.80,4,1,1,1\n2.30,5,0,0,1\n"
    drop_hint, item_hint = parse_hints(get_error_message(text, **ONEHOT))
    expected = [["bagel"], ["bagel", "latte"], ["bagel", "latte", "scone"], ["scone"]]
    assert read_baskets(text, **ONEHOT, **drop_hint) == (4, expected)
    assert read_baskets(text, **ONEHOT, **item_hint) == (4, sorted(["Day", *basket] for basket in expected))


def test_quantities_in_a_onehot_table_are_items():
    assert read_baskets("a,b,c\n2,0,1\n3,2,0\n0,4,0\n5,0,2\n", **ONEHOT) == (
        4,
        [["a", "b"], ["a", "c"], ["a", "c"], ["b"]],
    )


def test_a_column_that_a_segment_expression_reads_is_still_inferred_as_the_key():
    result = mine_items(write_file(LONG_TEXT.replace("order", "order_id")), by="order_id % 2")
    assert (result.summary["baskets"], fetch_baskets(result)) == EXPECTED
    assert {row["segment"] for row in fetch_rows(result.itemsets)} == {"0", "1"}


def test_a_note_names_the_options_for_unused_times_customers_and_stores():
    lines = [(n, item, "1990-01-0" + str(n), f"2024-01-0{n}", f"c{n % 2}", f"s{n % 3}") for n, item in LINES]
    path = write_file(
        format_rows([("order", "item", "birth_date", "sold_at", "CustomerID", "Store"), *lines])
    )
    note = fim_sql.mine(path, min_count=2).summary["notes"][-1]
    [options] = parse_hints("  " + note)
    assert options == {"time": "sold_at", "customer": "CustomerID", "stratify": "Store"}
    assert "allow for" not in " ".join(fim_sql.mine(path, min_count=2, **options).summary["notes"])
