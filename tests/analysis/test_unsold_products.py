"""`related` for products that were never sold."""

from pathlib import Path

import pytest
from helpers import fetch_rows, parse_baskets

import fim_sql
from fim_sql.errors import UsageError

PRODUCTS = [
    {"sku": sku, "name": f"Name {sku}", "aisle": aisle, "shelf": shelf, "price": price}
    for sku, aisle, shelf, price in map(
        str.split,
        ["A x p 1.5", "B x q 1.5", "C x q 2.0", "D y r 2.0", "E x q 3.0", "N x q 1.5", "O z z 9.0"],
    )
]


@pytest.fixture
def result(working_directory):
    baskets = parse_baskets("AD*9 D*3 B*2 C*3 E")
    fim_sql.mine(baskets, products=PRODUCTS, label="name", min_count=2, db="a.duckdb").close()
    with fim_sql.load("a.duckdb") as result:
        yield result


def list_related(result, **arguments):
    return [(row["item"], row["related"], row["source"]) for row in fetch_rows(result.related(**arguments))]


def test_an_unsold_product_gets_the_best_sellers_of_its_smallest_group(result):
    same_shelf = [("N", item, "same shelf") for item in "CBE"]
    assert list_related(result, item="name n", limit=4) == [*same_shelf, ("N", "D", "popular")]
    assert list_related(result, item=["N", "A"], limit=1) == [("A", "D", "bought together"), same_shelf[0]]
    assert result.readable(result.related(item="N"), 1)[0]["item"] == "Name N"
    assert "'N' is in no basket" in " ".join(result.notes)


def test_fallback_across_and_exclude_apply_to_an_unsold_product(result):
    assert list_related(result, item="N", fallback="aisle", limit=1) == [("N", "A", "same aisle")]
    assert list_related(result, item="N", across="aisle") == [("N", "D", "popular")]
    assert list_related(result, item="O", exclude="D", limit=1) == [("O", "A", "popular")]
    with pytest.raises(UsageError, match="no item has the id or label 'Z'"):
        result.related(item="Z")


def test_an_item_that_a_segment_never_sold_has_an_empty_list_there(working_directory):
    Path("a.csv").write_text("order,item,store\n1,a,x\n1,b,x\n2,b,y\n")
    assert list_related(fim_sql.mine("a.csv", by="store", min_count=1), item="a", segment="y") == []
