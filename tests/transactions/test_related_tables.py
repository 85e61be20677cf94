"""Options that read the columns of `orders` and `products`, and `roll_up`."""

from pathlib import Path

import duckdb
import pytest
from helpers import fetch_baskets, fetch_counts, fetch_rows, run_cli

import fim_sql
from fim_sql.errors import InputError, UsageError

LINES = "order_id,product,quantity\n1,tea,2\n1,jam,1\n2,tea,1\n2,jam,1\n3,bun,1\n"
ORDERS = (
    "order_id,ordered_on,customer,status\n1,05/01/2026,c1,paid\n2,19/01/2026,c1,void\n3,20/01/2026,c2,paid\n"
)
PRODUCTS = (
    "outlet;title;price;aisle;floor\nMain;tea;2,00;drinks;1\nMain;jam;4,00;food;2\nMain;bun;1,00;food;2\n"
)


@pytest.fixture(autouse=True)
def files(working_directory):
    for name, text in {"lines": LINES, "orders": ORDERS, "products": PRODUCTS}.items():
        Path(f"{name}.csv").write_text(text)


def mine_shop(source="lines.csv", **options):
    return fim_sql.mine(
        source, **{"orders": "orders.csv", "products": "products.csv", "min_count": 1, **options}
    )


def fetch_values(result):
    return {"+".join(row["items"]): row["value"] for row in fetch_rows(result.itemsets)}


def test_value_and_where_read_the_products_by_the_column_that_holds_the_items():
    assert fetch_values(mine_shop(value="quantity * price"))["jam+tea"] == 14
    assert fetch_baskets(mine_shop(where="products.price >= 2 and aisle <> 'drinks'")) == [["jam"], ["jam"]]


def test_time_customer_by_and_where_read_the_orders():
    options = [
        "--time",
        "ordered_on",
        "--customer",
        "customer",
        "--by",
        "status",
        "--stratify",
        "orders.customer",
    ]
    where = ["--where", "ordered_on < '2026-01-20'"]
    run_cli("mine", "lines.csv", "--orders", "orders.csv", *options, *where, "--db", "a.duckdb")
    with duckdb.connect("a.duckdb") as connection:
        rows = connection.sql(
            "select basket, segment, customer, day(time), stratum_0 from fim_basket_codes"
            " join fim_segments using (segment_id) order by basket"
        )
        assert rows.fetchall() == [("1", "paid", "c1", 5, "c1"), ("2", "void", "c1", 19, "c1")]


def test_a_column_of_the_lines_wins_unless_the_table_is_named():
    Path("orders.csv").write_text("order_id,quantity\n1,3\n2,2\n3,1\n")
    assert fetch_baskets(mine_shop(where="quantity = 2")) == [["tea"]]
    assert fetch_baskets(mine_shop(where="orders.quantity = 2")) == [["jam", "tea"]]


def test_the_key_of_the_orders_is_found_by_its_values_and_a_missing_order_is_counted():
    Path("orders.csv").write_text("store,id,status\n1,1,paid\n1,3,paid\n1,9,paid\n")
    result = mine_shop(by="status")
    assert {row["segment"]: row["baskets"] for row in result.summary["segments"]} == {"paid": 2, None: 1}
    assert "orders.csv lacks 1 of the baskets, such as '2'" in " ".join(result.summary["notes"])


def test_products_that_a_filter_drops_for_lack_of_a_row_are_counted():
    Path("products.csv").write_text("title,aisle\ntea,drinks\nbun,food\n")
    notes = mine_shop(where="aisle <> 'food'").summary["notes"]
    assert "products.csv lacks 1 of the items, such as 'jam'" in " ".join(notes)
    Path("products.csv").write_text("price,aisle\n2,drinks\n")
    with pytest.raises(InputError, match="holds none of the items, such as 'bun'"):
        mine_shop(where="aisle <> 'food'")


def test_order_keys_that_were_saved_as_floats_match():
    Path("orders.csv").write_text("order_id,status\n1.0,void\n2.0,void\n3.0,paid\n")
    assert fetch_baskets(mine_shop(where="status = 'paid'")) == [["bun"]]


def test_orders_join_on_a_composite_key_and_in_the_basket_layout():
    Path("lines.csv").write_text("till,receipt,items\n1,1,tea;jam\n2,1,tea\n")
    Path("orders.csv").write_text("receipt,till,status\n1,1,paid\n1,2,void\n")
    options = {"layout": "basket", "basket": ["till", "receipt"], "item": "items"}
    assert fetch_baskets(mine_shop(**options, where="status = 'paid'")) == [["jam", "tea"]]
    with pytest.raises(UsageError, match="needs the long layout"):
        mine_shop(**options, where="price > 1")


def test_products_key_overrides_the_inferred_key():
    Path("products.csv").write_text("replaces,title,price\njam,tea,2\nbun,jam,4\ntea,bun,1\n")
    assert fetch_values(mine_shop(value="price"))["bun"] == 4
    assert fetch_values(mine_shop(value="price", products_key="title"))["bun"] == 1


def test_a_column_of_small_numbers_is_not_taken_for_numeric_keys():
    products = [{"shelf": 1 + sku % 2, "sku": sku, "name": f"n{sku}"} for sku in range(1, 9)]
    result = fim_sql.mine([[1, 2]], products=products, label="name", min_count=1)
    assert sorted(result.products.select("item, label").fetchall()) == [("1", "n1"), ("2", "n2")]


@pytest.mark.parametrize("uses_connection", [False, True])
def test_the_three_tables_may_be_in_the_database(uses_connection):
    connection = duckdb.connect("shop.duckdb")
    for name in ("lines", "orders", "products"):
        connection.execute(f"create table {name} as from read_csv('{name}.csv', all_varchar = true)")
    if not uses_connection:
        connection.close()
    database = {"connection": connection} if uses_connection else {"db": "shop.duckdb"}
    options = {"table": "lines", "orders": "orders", "products": "products", "where": "status = 'paid'"}
    with connection, mine_shop(None, **options, **database, value="quantity * price") as result:
        assert fetch_values(result)["jam+tea"] == 8


@pytest.mark.parametrize(
    ("orders", "options", "error", "message"),
    [
        (
            ORDERS + "3,20/01/2026,c2,void\n",
            {"by": "status"},
            InputError,
            "the basket '3' has two different rows",
        ),
        ("order_id,status\nA1,paid\n", {"by": "status"}, InputError, "holds none of the baskets"),
        ("order_id,total\n1,8\n", {"value": "total"}, UsageError, "added once for each line"),
        (
            ORDERS,
            {"customer": "custmer"},
            InputError,
            "orders.csv has no 'custmer' either.*Did you mean 'customer'",
        ),
        (ORDERS, {"products_key": "sku"}, InputError, "`products_key`: products.csv has no column 'sku'"),
        (ORDERS, {"by": "status", "rules_out": "orders.csv"}, UsageError, "input"),
    ],
)
def test_unusable_related_tables_are_refused(orders, options, error, message):
    Path("orders.csv").write_text(orders)
    with pytest.raises(error, match=message):
        mine_shop(**options)


def test_roll_up_takes_a_column_of_the_products_and_applies_it_to_later_baskets():
    Path("products.csv").write_text(PRODUCTS + "Main;coffee;3,00;drinks;1\n")
    Path("later.csv").write_text("order_id,product,quantity\n7,coffee,1\n7,bun,1\n8,coffee,1\n")
    mine_shop(orders=None, roll_up="aisle", label="title", value="quantity * price", db="a.duckdb").close()
    with fim_sql.load("a.duckdb") as result:
        assert fetch_values(result) == {"food": 9, "drinks": 6, "drinks+food": 14}
        assert fetch_rows(result.products.filter("item = 'food'")) == [
            {"item": "food", "label": "food", "outlet": "Main", "aisle": "food", "floor": "2"}
        ]
        confidences = {
            row["antecedent"][0]: row["holdout_confidence"]
            for row in fetch_rows(result.evaluate("later.csv"))
        }
        assert confidences == {"drinks": 0.5, "food": 1}


@pytest.mark.parametrize("parameter", ["products", "categories"])
def test_uncategorized_items_roll_up_to_one_category(parameter):
    table = [{"item": "tea", "aisle": "drinks"}, {"item": "jam", "aisle": ""}]
    result = fim_sql.mine("lines.csv", **{parameter: table}, roll_up="aisle", min_count=1, max_size=1)
    assert fetch_counts(result.itemsets) == {"(uncategorized)": 3, "drinks": 2}
    assert "2 items have no category" in " ".join(result.summary["notes"])


def test_a_wide_product_table_keeps_every_column():
    names = [f"c{index}" for index in range(1000)]
    rows = [
        ["product", *names],
        *([item, *(f" {item}{name}" for name in names)] for item in ("tea", "jam", "bun")),
    ]
    Path("products.csv").write_text("\n".join(map(",".join, rows)))
    [row] = fetch_rows(mine_shop(orders=None, no_rules=True).products.filter("item = 'bun'"))
    assert row == {"item": "bun", "label": "bun", **{name: f"bun{name}" for name in names}}
