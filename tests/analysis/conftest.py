import pytest
from shops import EXAMPLES, Shop

import fim_sql


@pytest.fixture(scope="session", params=[(1, 25, False), (2, 60, True), (4, 500, True)], ids=str)
def shop(request, tmp_path_factory):
    """A random shop, mined once. The small ones have short lists and missing items."""
    shop = Shop(*request.param, tmp_path_factory.mktemp("shop"))
    yield shop
    shop.result.close()


@pytest.fixture(scope="session")
def example_db(tmp_path_factory):
    db = tmp_path_factory.mktemp("answers") / "shop.duckdb"
    columns = {
        "products": EXAMPLES / "products.csv",
        "label": "name",
        "customer": "customer",
        "time": "ordered_at",
    }
    fim_sql.mine(EXAMPLES / "orders.csv", **columns, min_count=15, db=db).close()
    return db


@pytest.fixture(scope="module")
def example_result(example_db):
    with fim_sql.load(example_db) as result:
        yield result


@pytest.fixture(scope="session")
def review_db(tmp_path_factory):
    """The tutorial's data, stored as the tutorial stores it."""
    db, directory = tmp_path_factory.mktemp("review") / "review.duckdb", EXAMPLES / "review"
    fim_sql.mine(
        query=f"from '{directory}/order_lines.csv' join '{directory}/orders.csv' using (order_id)",
        basket="order_id",
        item="sku",
        products=directory / "products.csv",
        label="name",
        customer="customer",
        time="ordered_at",
        value="amount",
        min_count=20,
        db=db,
    ).close()
    return db


@pytest.fixture(scope="module")
def review_result(review_db):
    with fim_sql.load(review_db) as result:
        yield result
