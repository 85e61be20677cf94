"""`products` may name a table of the database."""

import duckdb
import pytest
from helpers import fetch_rows
from reading import mine_items, write_file

from fim_sql import InputError

pytestmark = pytest.mark.usefixtures("working_directory")

CREATE_PRODUCTS = "create schema shop; create table shop.goods as select 'a' as item, 'Tea' as name"


def fetch_labels(products, **options):
    with mine_items([["a"]], products=products, label="name", **options) as result:
        return [row["label"] for row in fetch_rows(result.products)]


def test_a_table_of_the_connection():
    connection = duckdb.connect().execute(CREATE_PRODUCTS)
    assert fetch_labels("shop.goods", connection=connection) == ["Tea"]


def test_a_table_of_the_database_unless_a_file_has_that_name():
    with duckdb.connect("a.duckdb") as connection:
        connection.execute(CREATE_PRODUCTS)
    assert fetch_labels("shop.goods", db="a.duckdb") == ["Tea"]
    assert fetch_labels(write_file("item,name\na,Jam\n", "shop.goods"), db="a.duckdb") == ["Jam"]
    with pytest.raises(InputError, match=r"no table 'shop\.good'.*Did you mean 'goods'"):
        fetch_labels("shop.good", db="a.duckdb")
    with pytest.raises(InputError, match=r"Input file not found: 'goods\.csv'"):
        fetch_labels("goods.csv", db="a.duckdb")
