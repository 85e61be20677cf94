"""The stored macros that recommend give the rows of `recommend`."""

import json
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
import shops
from helpers import fetch_rows, parse_baskets

import fim_sql


@pytest.fixture(scope="module", params=[None, "store"], ids=["plain", "segments"])
def stored_shop(request, tmp_path_factory):
    """A run with customers and labels, its file attached read-only as `bi`, and a file of later baskets."""
    directory = tmp_path_factory.mktemp("stored")
    lines = shops.write_baskets(shops.generate_baskets(2, 120), directory / "lines.csv")
    later = shops.write_baskets(shops.generate_baskets(6, 20, "ABCDZEFG"), directory / "later.csv")
    products = {item: {"name": f"Product {item}"} for item in shops.ITEMS}
    options = {"customer": "customer", "time": "time", "products": products, "label": "name"}
    db = directory / "shop.duckdb"
    with fim_sql.mine(lines, **shops.COLUMNS, **options, by=request.param, min_count=5, db=db) as result:
        connection = duckdb.connect()
        connection.execute(f"attach '{db}' as bi (read_only)")
        yield result, connection, later
        connection.close()


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("['C', 'Product E', 'unknown']", {"cart": ["C", "Product E", "unknown"]}),
        ("[], item_limit := 100", {"limit": 100}),
        (
            "['C'], for_customer := 'c3', excluded_items := ['D', 'A']",
            {"cart": "C", "for_customer": "c3", "exclude": ["D", "A"]},
        ),
    ],
)
def test_macro_for_one_cart_matches_recommend(stored_shop, arguments, options):
    result, connection, _ = stored_shop
    rows = fetch_rows(connection.sql(f"from bi.fim_recommend_items({arguments}, run := 'bi.fim')"))
    assert rows == fetch_rows(result.recommend(**options)) != []


def test_macro_for_a_table_matches_recommend(stored_shop):
    result, connection, later = stored_shop
    columns = "basket, item, customer, store as segment"
    connection.execute(
        f"create or replace temp view carts as select {columns} from read_csv('{later}', all_varchar = true) "
        "where store is not null"
    )
    rows = fetch_rows(connection.sql("from bi.fim_recommend_for_baskets('carts', run := 'bi.fim')"))
    assert rows == fetch_rows(result.recommend(later, where="store is not null")) != []


def test_duckdb_cli_recommends_for_integer_keys_in_one_segment(working_directory):
    Path("lines.csv").write_text(
        "basket,store,item\n" + "".join(f"{n},{n % 2},7\n{n},{n % 2},{8 + n % 2}\n" for n in range(6))
    )
    fim_sql.mine("lines.csv", **shops.COLUMNS, by="store", min_count=2, db="shop.duckdb").close()
    query = "select segment, item, antecedent from fim_recommend_items([7], segment := 1)"
    command = [Path(sys.executable).with_name("duckdb"), "-readonly", "-json", "shop.duckdb", query]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert json.loads(output) == [{"segment": "1", "item": "9", "antecedent": ["7"]}]


def test_a_cart_is_rolled_up_and_matched_in_any_case():
    connection, categories = duckdb.connect(), {"A": ["x"], "B": ["y"], "C": ["z"]}
    options = {"categories": categories, "roll_up": "level1", "ignore_case": True}
    fim_sql.mine(parse_baskets("AB*6 C*4"), **options, min_count=2, connection=connection)
    rows = connection.sql("select item, antecedent from fim_recommend_items(['a'])").fetchall()
    assert rows == [("y", ["x"]), ("z", [])]
