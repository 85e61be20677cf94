"""An ambiguous source is refused, and the options that the error suggests read it correctly."""

import json
import re
import shlex

import pytest
from basket_samples import (
    BASKETS,
    EXPECTED,
    LINES,
    ONEHOT,
    RAGGED_TEXT,
    build_shop_export,
    format_rows,
    pad_baskets,
    parse_hints,
    quote_cell,
)
from helpers import fetch_baskets, run_cli
from reading import RAGGED, get_error_message, mine_items, read_baskets, write_file

import fim_sql

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.mark.parametrize(
    ("name", "text", "options", "advice"),
    [
        ("a.csv", "milk,tea\nmilk,jam\n", {}, "`layout='basket'` (and `header=True` if"),
        ("a.csv", "1,a,b,c\n2,a\n3,b,c\n", {}, "Its first row is '1', 'a', 'b', 'c'"),
        ("a.csv", "Invoice,StockCode,Description\n1,2,x\n", {}, "`basket='Invoice'` `item='StockCode'`, or"),
        ("a.csv", 'order,items\n1,"a,b"\n2,a\n', {}, "`layout='basket'` `item='items'`"),
        ("a.csv", "a,b\nx,y\ny,y\n", {}, "`layout='categorical'`"),
        ("a.csv", "ann,a\nbob,b\n", {"layout": "long"}, "`header=False`"),
        ("a.csv", "order,item\n1,a\n", {"basket": "ordr", "item": "item"}, "Did you mean 'order'"),
        ("a.csv", "Week 7 sales\n\na,b\na\n", RAGGED, "line 1: 'Week 7 sales' may be a title"),
        ("a.csv", "a,b;c\nd;e,f\n", RAGGED, "`delimiter`"),
        ("a.csv", "1,0,1\n0,1,1\n", ONEHOT, "looks like data"),
        ("a.csv", "a,b\n1,maybe\n", ONEHOT, "in a.csv, the one-hot column 'b' holds 'maybe'"),
        ("a.csv", "order,item,n\n1,,5\n2,,6\n", {}, "Mostly empty, and so not inferred: 'item'"),
        ("a.dat", "1,2,3\n1,2\n", {}, "`delimiter=','`"),
        ("a.dat", "1 2 -1 3 -1 -2\n", {}, "sequences"),
        ("a.jsonl", '{"lines":[{"sku":"a"}]}\n', {}, "hold objects"),
        ("a.jsonl", '["a"]\n"b"\n', {}, "a.jsonl, line 2"),
    ],
)
def test_an_ambiguous_source_is_refused_with_a_hint(name, text, options, advice):
    assert advice in get_error_message(text, name, **options)


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (RAGGED_TEXT + "\nThanks for shopping\n", RAGGED, "may be a footer"),
        (RAGGED_TEXT + "All of these figures are still provisional\n", RAGGED, "may be a footer"),
        ("1,{a, b}\n2,{a}\n", RAGGED, "lists in brackets"),
        ('id,items\n1,"{""a"": 2}"\n', {**RAGGED, "item": "items"}, "holds an object"),
        ("order,item\n1.3E+18,a\n1.3E+18,b\n", {}, "a spreadsheet has rounded"),
        (
            "order,item,day\n1,a,45294\n",
            {"where": "day >= '2024-02-05'"},
            "'day' of a.csv holds values such as '45294'.*Excel",
        ),
    ],
)
def test_ambiguous_values_are_refused_with_their_cause(text, options, cause):
    assert re.search(cause, get_error_message(text, error=fim_sql.FimSqlError, **options))


def build_orders(lines):
    return [
        {"id": number, "tags": ["x"], "line_items": lines(basket)} for number, basket in enumerate(BASKETS)
    ]


NESTED = build_orders(lambda basket: [{"id": at, "title": item} for at, item in enumerate(basket)])


WIDE = [
    ["order_id", "status", *(f"Product Item {n} {what}" for n in (1, 2, 3) for what in ("Name", "Quantity"))]
]
WIDE += [
    [number, "done", *(cell for item in row for cell in (item, "1" * bool(item)))]
    for number, row in enumerate(pad_baskets(""))
]


TILL = [["Order #", "Order Id", "Item Selection Id", "Item Id", "SKU", "Menu Item"]]
TILL += [[n % 2, 10**18 + n, 10**17 + at, 10**16 + len(item), "", item] for at, (n, item) in enumerate(LINES)]


VISITS = sorted(([n % 2, f"{n // 2 + 1:02}-07-2015", item] for n, item in LINES), key=lambda line: line[2])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("shop.csv", build_shop_export(["paid"] * 5)),
        ("till.csv", format_rows(TILL)),
        ("quoted.csv", format_rows([quote_cell(",".join(basket))] for basket in BASKETS)),
        (
            "packed.csv",
            "Transaction,Bought\n" + format_rows([n, "|".join(basket)] for n, basket in enumerate(BASKETS)),
        ),
        ("ids.csv", format_rows([f"T{number}", *basket] for number, basket in enumerate(BASKETS))),
        ("members.csv", format_rows([["Member_number", "Date", "itemDescription"], *VISITS])),
        ("wide.csv", format_rows(WIDE)),
        ("nested.jsonl", "".join(json.dumps(order) + "\n" for order in NESTED)),
        ("document.json", json.dumps({"orders": NESTED})),
    ],
    ids=lambda value: value[:8],
)
def test_the_first_hint_gives_the_expected_baskets(name, text):
    assert follow_first_hint(write_file(text, name)) == EXPECTED


def follow_first_hint(path):
    """The result of adding the first options that a refusal offers."""
    message = run_cli("mine", path, status=3).stderr
    offered = shlex.split(re.search(r"(?:add |\n +)(--.*?)(?:, or| \(and|$)", message, re.MULTILINE)[1])
    run_cli("mine", *([] if "--query" in offered else [path]), *offered, "--min-count", 1, "--db", "r.duckdb")
    with fim_sql.load("r.duckdb") as result:
        return result.summary["baskets"], fetch_baskets(result)


def test_categorical_is_suggested_first_for_low_cardinality_columns():
    message = get_error_message("cap,odor,ring\n" + "flat,foul,one\nbell,anise,two\n" * 5)
    assert message.splitlines()[1].endswith("`layout='categorical'`")


def test_numbered_item_columns_get_a_query_hint():
    query = parse_hints(get_error_message(format_rows(WIDE)))[-1]["query"]
    assert fetch_baskets(fim_sql.mine(query=query, min_count=1)) == EXPECTED[1]


@pytest.mark.parametrize(
    ("text", "expected_hint"),
    [
        (
            format_rows(
                [("sale_details_id", "order_id", "dish_size_id", "quantity")]
                + [(number, order, item, number % 2 + 1) for number, (order, item) in enumerate(LINES)]
            ),
            {"basket": "order_id", "item": "dish_size_id"},
        ),
        (
            format_rows(
                [("No Nota", "Waktu", "Produk", "Total")]
                + [
                    (f"A{n}", f"2026-01-05 09:0{n}", quote_cell(", ".join(b)), n * 800)
                    for n, b in enumerate(BASKETS)
                ]
            ),
            {"layout": "basket", "item": "Produk"},
        ),
        (
            format_rows(
                [
                    ("Order", "Produk"),
                    *((f"kasir{n % 2}", "|".join(basket)) for n, basket in enumerate(BASKETS)),
                ]
            ),
            {"layout": "basket", "item": "Produk"},
        ),
    ],
    ids=["lines", "lists", "cashier"],
)
def test_columns_with_unknown_names_are_suggested_from_their_values(text, expected_hint):
    assert parse_hints(get_error_message(text)) == [expected_hint]
    assert read_baskets(text, **expected_hint) == EXPECTED


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("a.csv", "milk,tea\nmilk,jam\n", {}),
        ("a.csv", "a,b\n1,2\n0,5\n", {}),
        ("a.csv", "day,a,b,c\nmon,1,0,1\ntue,0,1,1\ntue,1,1,0\n", {}),
        ("a.csv", "Invoice,StockCode,Description\n1,2,x\n1,3,y\n", {}),
        ("a.csv", 'order,items\n1,"a,b"\n2,a\n', {}),
        ("a.csv", format_rows(WIDE), {}),
        ("a.jsonl", '{"tags":["x"],"codes":["a","b"]}\n', RAGGED),
    ],
)
def test_every_hint_without_a_placeholder_is_accepted(name, text, options):
    message = get_error_message(text, name, **options).replace(". To choose", "\n  To choose")
    hints = [hint for hint in parse_hints(message) if "COL" not in hint.values()]
    assert hints
    for hint in hints:
        assert fetch_baskets(mine_items(None if "query" in hint else name, **options | hint)), hint
