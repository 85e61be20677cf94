"""Merging a new file into stored baskets gives what reading the same baskets at once does."""

from contextlib import closing

import pytest
from basket_samples import format_rows
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from reading import write_file

from fim_sql.config.input import InputConfig
from fim_sql.config.resources import ResourceConfig
from fim_sql.engines.duckdb_engine import DuckEngine
from fim_sql.transactions import read_transactions
from fim_sql.transactions.merging import refresh_reading

pytestmark = pytest.mark.usefixtures("working_directory")

HEADER = ("order", "item", "day", "store", "price", "status", "qty")
CATEGORIES = {"a": "x", "b": "x", "c": "y", "d": "y"}
PRODUCTS = "item,name,aisle\na,Apple,x\nb,Bun,x\nc,Cola,y\nd,Dill,y\n"
AISLES = "item,aisle,floor\na,x,1\nb,x,1\nc,y,2\nd,y,2\n"


@pytest.fixture
def sql_engine():
    with closing(DuckEngine(ResourceConfig())) as engine:
        yield engine


def describe_reading(reading):
    """Return the baskets, segments, relatives and products, with names in place of codes."""
    transactions = reading.transactions
    fetch_rows = transactions.engine.fetch_rows
    names = {row.code: row.item for row in fetch_rows(transactions.items)}
    assert sorted(names) == list(range(len(names)))
    segments = {
        row.segment_id: (row.segment, row.baskets, row.lines) for row in fetch_rows(transactions.segments)
    }
    baskets = {
        (str(row.basket), segments[row.segment_id]): (
            sorted(names[code] for code in row.codes),
            sorted(
                (names[v["code"]], v["value"])
                for v in getattr(row, "line_values", ())
                if v["code"] is not None
            ),
            [getattr(row, column) for column in transactions.schema.basket_columns],
        )
        for row in fetch_rows(transactions.baskets)
    }
    relatives = fetch_rows(transactions.relatives) if transactions.relatives else []
    products = fetch_rows(reading.products.table) if reading.products.table else []
    return (
        baskets,
        set(names.values()),
        {(names[row.code], names[row.relative]) for row in relatives},
        {tuple(vars(row).values()) for row in products},
    )


def refresh_texts(engine, old_text, new_text, window_days=None, **options):
    old = read_transactions(engine, InputConfig(source=write_file(old_text, "old.csv"), **options))
    config = InputConfig(source=write_file(new_text or "", "new.csv"), **options)
    reading, _ = refresh_reading(
        engine, config, old.transactions, old.products, old.plan, window_days, bool(new_text)
    )
    return reading


def format_orders(orders):
    lines = [
        (key, item, f"2024-01-{key + 10}", f"s{key % 2}", ord(item) % 5, "ok", 1)
        for key, items in orders.items()
        for item in items
    ]
    return format_rows([HEADER, *lines])


ORDERS = st.dictionaries(st.integers(1, 6), st.text("abcd", min_size=1, max_size=3), min_size=1, max_size=4)


@pytest.mark.parametrize(
    "options",
    [
        {"by": "store", "value": "price", "stratify": "status"},
        {"categories": CATEGORIES, "products": "products.csv", "label": "name"},
        {"products": "aisles.csv", "roll_up": "aisle"},
    ],
    ids=["segments and values", "categories", "roll-up"],
)
@settings(max_examples=3, phases=[Phase.generate])
@given(old=ORDERS, new=ORDERS, window_days=st.sampled_from([None, 2]))
def test_a_merge_equals_one_reading_of_the_same_baskets(sql_engine, options, old, new, window_days):
    write_file(PRODUCTS, "products.csv")
    write_file(AISLES, "aisles.csv")
    orders = old | new
    orders = {key: items for key, items in orders.items() if key >= max(orders) - (window_days or 9)}
    expected = read_transactions(
        sql_engine, InputConfig(source=write_file(format_orders(orders)), time="day", **options)
    )
    merged = refresh_texts(
        sql_engine, format_orders(old), format_orders(new), window_days, time="day", **options
    )
    assert describe_reading(merged) == describe_reading(expected)


def list_baskets(reading):
    return {key: items for (key, _), (items, _, _) in describe_reading(reading)[0].items()}


def test_a_window_applies_without_a_source(sql_engine):
    merged = refresh_texts(sql_engine, format_orders({1: "ab", 2: "bc", 3: "c"}), None, 1, time="day")
    assert (list_baskets(merged), merged.transactions.items.row_count) == ({"2": ["b", "c"], "3": ["c"]}, 2)


@pytest.mark.parametrize("options", [{}, {"categories": CATEGORIES}])
def test_an_excluded_item_stays_excluded_and_need_not_occur(sql_engine, options):
    categories = [["x"], ["x"]] if options else [[], []]
    for new_items in ("b", "bc"):
        merged = refresh_texts(
            sql_engine, format_orders({1: "ac"}), format_orders({2: new_items}), exclude="c", **options
        )
        items = [[name.removeprefix("level1=") for name in names] for names in list_baskets(merged).values()]
        assert sorted(items) == [["a", *categories[0]], ["b", *categories[1]]]


def test_a_cancelled_order_is_removed_but_a_return_removes_none(sql_engine):
    new_text = format_orders({3: "c"}) + "1,a,2024-01-11,s1,1,void,1\n2,b,2024-01-12,s0,1,ok,-1\n"
    for where in ("status = 'ok'", "status = 'ok' and qty > 0"):
        merged = refresh_texts(sql_engine, format_orders({1: "a", 2: "b"}), new_text, where=where)
        assert list_baskets(merged) == {"2": ["b"], "3": ["c"]}


@pytest.mark.parametrize(
    ("old_text", "new_text", "options"),
    [("a,b\nb\n", "c\n", {"layout": "basket"}), (",a,b\n0,1,1\n1,0,1\n", ",a,c\n0,0,1\n", {})],
    ids=["no key", "row index"],
)
def test_baskets_without_a_key_are_appended(sql_engine, old_text, new_text, options):
    merged = refresh_texts(sql_engine, old_text, new_text, **options)
    assert list_baskets(merged) == {"1": ["a", "b"], "2": ["b"], "3": ["c"]}
