"""The customer and time of each basket, and the attributes of each item, as they are read from the lines."""

from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

import fim_sql
from fim_sql.config.input import InputConfig
from fim_sql.engines.factory import start_engine
from fim_sql.errors import InputError, UsageError
from fim_sql.transactions import read_transactions

pytestmark = pytest.mark.usefixtures("working_directory")

LINES = """order,item,who,when,aisle
1,tea,ann,2024-02-13 10:00,drinks
1,jam, ann ,2024-02-13 09:30,spreads
2,tea,,,hot
3,tea,NA,2024-03-01,hot
3,bun,bob,,
"""
VISITS = [("1", "ann", datetime(2024, 2, 13, 9, 30)), ("2", None, None), ("3", "bob", datetime(2024, 3, 1))]


def read_visits(text, **options):
    """Return each basket's key, customer and time, and each item's attribute aisle."""
    Path("a.csv").write_text(text)
    config = InputConfig.from_mapping({"source": "a.csv", "customer": "who", "time": "when", **options})
    with closing(start_engine(config.resources, config.source, config.connection)) as engine:
        reading = read_transactions(engine, config)
        baskets = engine.fetch_rows(reading.transactions.baskets)
        items = engine.fetch_rows(reading.products.table or reading.transactions.items)
    visits = sorted((row.basket, row.customer, row.time) for row in baskets)
    return visits, {row.item: getattr(row, "Aisle", None) for row in items}


def test_a_basket_has_its_customer_and_earliest_time_and_an_item_its_most_frequent_value(engine):
    aisles = {"tea": "hot", "jam": "spreads", "bun": None}
    assert read_visits(LINES, attribute="Aisle", **engine) == (VISITS, aisles)


@pytest.mark.parametrize(
    ("layout", "header", "cells"),
    [
        ("basket", "items", ["tea;jam", "tea", "bun"]),
        ("onehot", "tea,jam,bun", ["1,1,0", "1,0,0", "0,0,1"]),
        ("categorical", "drink", ["tea", "tea", "none"]),
    ],
)
def test_customer_and_time_are_no_items_in_a_table_with_a_row_for_each_basket(layout, header, cells):
    rows = ["1,ann,13/02/2024 09:30", "2,,", "3,bob,01/03/2024 00:00"]
    lines = [f"order,who,when,{header}", *map(",".join, zip(rows, cells, strict=True))]
    item_option = {"item": "items"} if layout == "basket" else {}
    visits, items = read_visits("\n".join(lines), layout=layout, basket="order", **item_option)
    assert visits == VISITS
    assert set(items) in ({"tea", "jam", "bun"}, {"drink=tea", "drink=none"})


def test_categories_keep_the_customer_and_a_time_from_sql():
    text = "order,item,who,day\n1,tea,ann,20240213\n1,jam,ann,20240214\n"
    visits, _ = read_visits(text, time="strptime(day::text, '%Y%m%d')", categories={"tea": "drinks"})
    assert visits == [("1", "ann", datetime(2024, 2, 13))]


def test_two_customers_in_a_basket_are_refused(engine):
    Path("a.csv").write_text(LINES + "3,jam,cy,,\n")
    with pytest.raises(InputError, match="the basket 3 has two customers, bob and cy"):
        fim_sql.mine("a.csv", customer="who", **engine)


def test_attributes_need_the_long_layout():
    with pytest.raises(UsageError, match="`attribute='aisle'` needs the long layout"):
        read_visits(LINES, attribute="aisle", layout="categorical")
