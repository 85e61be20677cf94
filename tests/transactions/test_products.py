"""Labels and attributes: where they come from, where they show, and how they name items."""

import csv
from pathlib import Path

import duckdb
import pytest
from helpers import SPECIAL_ITEM_NAMES, fetch_baskets, fetch_rows, run_cli
from jobs import digest_tables, query_file

import fim_sql

LINES = """order,sku,text,who,at
1,007,green tea,ann,2026-01-01
1,2,Scone,ann,2026-01-01
2,007,Tea,bob,2026-01-02
2,2,Scone,bob,2026-01-02
2,3,Jam,bob,2026-01-02
3,007,Tea,,2026-01-03
3,3,Jam,,2026-01-03
3,4,,,2026-01-03
3,5,Jam,,2026-01-03
"""
PRODUCTS = """brand,sku,name,Label
Acme,007,Tea,red
,2,Scone,
Best,3,Jam,red
Best,3,Jam ,red
Acme,5,Jam,
,9,Unsold,
"""
SHAPE = {"basket": "order", "item": "sku", "min_count": 1}


@pytest.fixture(autouse=True)
def files(working_directory):
    Path("lines.csv").write_text(LINES)
    Path("products.csv").write_text(PRODUCTS)


def mine_with_products(**options):
    return fim_sql.mine("lines.csv", **{**SHAPE, "products": "products.csv", "label": "name", **options})


def test_products_customers_and_times_are_stored():
    with mine_with_products(
        label=["brand", "name"], attribute="text", customer="who", time="at", db="a.duckdb"
    ) as result:
        assert "lacks 1 of the items, such as '4'" in result.summary["notes"][0]
        assert result.products.columns == ["item", "label", "brand", "name", "product_Label", "text"]
    assert query_file("a.duckdb", "from fim_products order by item") == [
        ("007", "Acme Tea", "Acme", "Tea", "red", "Tea"),
        ("2", "Scone", None, "Scone", None, "Scone"),
        ("3", "Best Jam", "Best", "Jam", "red", "Jam"),
        ("4", "4", None, None, None, None),
        ("5", "Acme Jam", "Acme", "Jam", None, "Jam"),
    ]
    visits = query_file("a.duckdb", "select customer, day(time) from fim_basket_codes order by basket")
    assert visits == [("ann", 1), ("bob", 2), (None, 3)]
    with fim_sql.load("a.duckdb") as result:
        within = result.find_rules(within="label").select("antecedent, consequent").fetchall()
        assert sorted(within) == [(["007"], ["3"]), (["3"], ["007"])]
        with pytest.raises(fim_sql.UsageError, match="Did you mean 'brand'"):
            result.find_rules(across="band")


def test_every_listing_gains_labels_in_the_order_of_its_ids():
    names = {"007": "Tea", "2": "Scone", "3": "Jam", "4": "4", "5": "Jam"}
    with fim_sql.mine("lines.csv", **SHAPE, label="text", customer="who", max_size=3) as result:
        rules = fetch_rows(result.find_rules(sort="adjusted_lift", measures="customers"))
        assert [rule["adjusted_lift"] for rule in rules] == sorted(
            (r["adjusted_lift"] for r in rules), reverse=True
        )
        for rule in [*rules, *fetch_rows(result.best_rules())]:
            for side in ("antecedent", "consequent"):
                assert rule[f"{side}_labels"] == [names[item] for item in rule[side]]
        assert fetch_rows(result.items.select("* exclude (item_key)"))[0] == {
            "item": "007",
            "item_label": "Tea",
            "support_count": 3,
            "support": 1,
        }


def test_spark_has_the_same_labels_and_gives_the_same_findings(spark):
    options = {**SHAPE, "min_count": 2, "max_size": 2, "label": "text", "customer": "who", "time": "at"}
    with (
        fim_sql.mine("lines.csv", **options) as local,
        fim_sql.mine("lines.csv", **options, connection=spark, store=False) as there,
    ):
        assert fetch_rows(there.products) == fetch_rows(local.products)
        assert fetch_rows(there.best_rules()) == fetch_rows(local.best_rules()) != []
    with pytest.raises(fim_sql.UsageError, match="`products` does not work on Spark"):
        mine_with_products(connection=spark)


def test_exports_and_a_shared_connection_have_labels_too():
    connection = duckdb.connect()
    with mine_with_products(
        connection=connection, rules_out="rules.csv", itemsets_out="itemsets.parquet"
    ) as result:
        assert fetch_rows(result.itemsets)[0]["labels"] == ["Tea"]
        assert (
            result.rules.select("antecedent").fetchall()
            == connection.sql("select antecedent from fim_rules").fetchall()
        )
    assert connection.sql("select items, labels from 'itemsets.parquet'").fetchall()[0] == (["007"], ["Tea"])
    assert "consequent_labels" in next(csv.reader(Path("rules.csv").read_text().splitlines()))


def test_people_see_the_id_where_two_items_share_a_label():
    with mine_with_products() as result:
        shown = result.readable(result.find_itemsets(min_size=4), 5)
        assert [row["items"] for row in shown] == [["Tea", "Jam (3)", "4", "Jam (5)"]]
        assert "labels" not in shown[0]
        assert "Scone" in result._repr_html_()


def test_an_option_takes_an_id_or_a_label():
    with mine_with_products() as result:
        by_id = fetch_rows(result.find_rules(antecedent="007", consequent=["3", "5"]))
        assert by_id == fetch_rows(result.find_rules(antecedent="tea", consequent="Jam")) != []
        assert fetch_rows(result.find_itemsets(containing="Jam (5)")) == fetch_rows(
            result.find_itemsets(containing="5")
        )
        assert fetch_rows(result.recommend(["Scone", "Soap"]))[0]["item_label"] == "Tea"
        with pytest.raises(fim_sql.UsageError, match="2 items have the label 'Jam': '3', '5'"):
            result.find_rules(antecedent="Jam")
        with pytest.raises(fim_sql.UsageError, match="Did you mean 'Scone'"):
            result.find_itemsets(containing="Scones")


@pytest.mark.parametrize("products", [{7: {"name": "Tea"}, 2: {}}, [{"id": 7, "name": "Tea"}, {"id": 2.0}]])
def test_products_may_be_dicts(products):
    with fim_sql.mine([[7, 2], [7]], products=products, label="name", min_count=1) as result:
        assert result.products.fetchall() == [("7", "Tea", "Tea"), ("2", "2", None)]


def test_an_id_wins_over_a_label():
    with fim_sql.mine(
        [["a", "b"], ["a"]], products={"a": "b", "b": "a"}, label="level1", min_count=1
    ) as result:
        assert result.find_itemsets(containing="a", max_size=1).select("items").fetchall() == [(["a"],)]


@pytest.mark.parametrize(
    "more", [{"value": "1", "customer": "who"}, {"categories": {"2": "cake", "3": "jar"}}]
)
def test_mine_takes_labels_too(more):
    by_id = fim_sql.mine("lines.csv", **SHAPE, exclude=["3", "5"], antecedent="007", **more)
    with by_id, mine_with_products(exclude="Jam", antecedent="Tea", **more) as by_label:
        assert fetch_baskets(by_label) == fetch_baskets(by_id)
        assert by_label.rules.select(*by_id.rules.columns).fetchall() == by_id.rules.fetchall() != []


def test_a_star_means_every_value_of_a_column():
    Path("rows.csv").write_text("class,classy,size\n" + "a,x,s\nb,y,s\na,y,l\n" * 2)
    options = {"layout": "categorical", "min_count": 2}
    with (
        fim_sql.mine("rows.csv", **options) as whole,
        fim_sql.mine("rows.csv", **options, consequent="class=*") as part,
    ):
        named = fetch_rows(whole.find_rules(consequent=["class=a", "class=b"]))
        assert (
            fetch_rows(whole.find_rules(consequent="class=*")) == fetch_rows(part.find_rules()) == named != []
        )
        with pytest.raises(fim_sql.UsageError, match=r"Did you mean 'class=\*'"):
            whole.find_rules(consequent="clas=*")


def test_awkward_labels_and_column_names_stay_text():
    with Path("products.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["item", 'it\'s "name"'], *enumerate(SPECIAL_ITEM_NAMES)])
    shop = [list(range(len(SPECIAL_ITEM_NAMES)))] * 2
    with fim_sql.mine(shop, products="products.csv", label='it\'s "name"', min_count=2, max_size=2) as result:
        for item, label in enumerate(SPECIAL_ITEM_NAMES):
            found = result.find_itemsets(containing=label, max_size=1)
            assert result.readable(found, 1)[0]["items"] == [label]
            assert found.select("items").fetchall() == [([str(item)],)]
        assert len(result.find_rules(across='it\'s "name"')) == len(result.rules)


@pytest.mark.parametrize(
    ("products", "flags", "status", "message"),
    [
        (PRODUCTS + "Acme,2,Bun,\n", [], 3, "the item '2' has two different rows"),
        ("name,code\nTea,008\n", [], 3, "the column 'name' of products.csv holds none of the baskets' items"),
        ("007,Tea\n2,Scone\n", [], 3, "starts with the item '007'. Add a row that names its columns"),
        (PRODUCTS, ["--label", "nmae"], 3, "products.csv has no 'nmae' either"),
        (PRODUCTS, ["--attribute", "brand"], 2, "has the column 'brand' already"),
        (PRODUCTS, ["--label", "name", "--exclude", "Soap"], 2, "no item has the id or label 'Soap'"),
        (PRODUCTS, ["--rules-out", "products.csv"], 2, "is an input"),
    ],
    ids=["twice", "no key", "no header", "no column", "attribute", "no label", "overwritten"],
)
def test_bad_products_get_a_clear_error_and_nothing_is_written(products, flags, status, message):
    Path("products.csv").write_text(products)
    command = ["mine", "lines.csv", "--basket", "order", "--item", "sku", "--products", "products.csv"]
    assert message in run_cli(*command, *flags, "--db", "a.duckdb", status=status).stderr
    assert (Path("a.duckdb").exists(), Path("products.csv").read_text()) == (False, products)


def test_a_table_of_products_goes_with_its_run_and_a_users_own_stays():
    mine_with_products(db="a.duckdb").close()
    before = digest_tables("a.duckdb")
    with pytest.raises(fim_sql.InputError, match="two different rows"):
        mine_with_products(db="a.duckdb", products=[["2", "Scone"], ["2", "Bun"]], label=None)
    assert digest_tables("a.duckdb") == before
    mine_with_products(db="a.duckdb", products=None, label=None).close()
    assert "fim_products" not in digest_tables("a.duckdb")
    with duckdb.connect("a.duckdb") as connection:
        connection.sql("create table fim_products as select 'mine' as note")
    mine_with_products(db="a.duckdb", products=None, label=None).close()
    with pytest.raises(fim_sql.UnavailableError, match="fim_products"):
        mine_with_products(db="a.duckdb")
    assert query_file("a.duckdb", "from fim_products") == [("mine",)]
