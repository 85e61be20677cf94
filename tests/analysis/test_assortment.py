"""`assortment` against brute force, an injected alternative, and noise."""

import random
import re
import statistics

import pytest
import shops
from helpers import fetch_rows, run_in_terminal
from shops import COLUMNS, ITEMS, count_items, filter_baskets, list_customers

import fim_sql
from benchmarks.confounded_baskets import CONFOUNDERS, generate_baskets


def get_price(basket, item):
    return 1 + (basket.key + ord(item)) % 7


@pytest.mark.parametrize(("within", "is_segmented"), [(["aisle"], False), (["aisle", "brand"], True)])
def test_items_match_oracle(within, is_segmented, tmp_path):
    shop = shops.Shop(3, 70, is_segmented, tmp_path, value="1 + (cast(basket as integer) + ascii(item)) % 7")
    expected = {}
    for segment, baskets in shop.group_by_segment().items():
        for item in (item for item in count_items(baskets) if shop.allows_pair(item, item, within=within)):
            item_baskets = filter_baskets(baskets, item)
            rivals = {
                other for other in ITEMS if other != item and shop.allows_pair(item, other, within=within)
            }
            customers = list_customers(item_baskets)
            exclusive_customers = customers - list_customers(b for b in baskets if b.items & rivals)
            value, known_value, exclusive_value = (
                sum(get_price(basket, item) for basket in item_baskets if basket.customer in buyers)
                for buyers in (customers | {None}, customers, exclusive_customers)
            )
            expected[segment, item] = {
                "item_group": " / ".join(shop.attributes[name][item] for name in within),
                "support_count": len(item_baskets),
                "customers": len(customers),
                "exclusive_share": len(exclusive_customers) / len(customers) if customers else None,
                **dict.fromkeys(["alternative", "shared_customers", "expected_shared_customers"]),
                "basket_size": statistics.mean(len(basket.items) for basket in item_baskets),
                "value": value,
                "value_at_risk": value * exclusive_value / known_value if customers else None,
                "basket_value": statistics.mean(
                    sum(get_price(b, member) for member in b.items) for b in item_baskets
                ),
            }
    rows = fetch_rows(shop.result.analyze_assortment(within=within))
    assert len(rows) == len(expected)
    for row in rows:
        assert pytest.approx(expected[row.pop("segment", None), row.pop("item")]) == row


def test_shared_customers_match_oracle(tmp_path):
    rng = random.Random(1)
    histories = [
        {*rng.sample("ABCDEFGH", rng.randint(1, 4)), *("AB" if rng.random() < 0.2 else "")}
        for _ in range(900)
    ]
    lines = [
        f"{customer}{item},{customer},{item}" for customer, items in enumerate(histories) for item in items
    ]
    (path := tmp_path / "lines.csv").write_text("\n".join(["basket,customer,item", *lines]))
    result = fim_sql.mine(
        path, **COLUMNS, customer="customer", products=dict.fromkeys("ABCDEFGH", "all"), min_count=5
    )
    rows = {
        row["item"]: row
        for row in fetch_rows(result.analyze_assortment(within="level1"))
        if row["alternative"]
    }
    baskets = [shops.Basket(0, None, None, None, frozenset(items)) for items in histories]
    counts = count_items(baskets)
    expected = max(
        counts["A"] * counts["B"] / len(baskets), shops.compute_expected_counts(baskets)[frozenset("AB")]
    )
    assert {item: row["alternative"] for item, row in rows.items()} == {"A": "B", "B": "A"}
    assert rows["A"]["shared_customers"] == len(filter_baskets(baskets, "AB"))
    assert rows["A"]["expected_shared_customers"] == pytest.approx(expected)


def test_the_injected_alternative_and_exclusive_buyers_are_found(review_result):
    all_rows = fetch_rows(review_result.analyze_assortment(within="category"))
    rows = fetch_rows(review_result.analyze_assortment(within="category", group="yogurt"))
    assert rows == [pytest.approx(row) for row in all_rows if row["item_group"] == "yogurt"]
    assert {row["item_label"]: row["alternative_label"] for row in all_rows if row["alternative"]} == {
        "Peach yogurt": "Apricot yogurt",
        "Apricot yogurt": "Peach yogurt",
    }
    assert (rows[-1]["item_label"], rows[-1]["exclusive_share"]) == ("Lactose-free yogurt", 1)
    assert (
        fetch_rows(review_result.analyze_assortment(within="category", item="Lactose-free yogurt"))
        == rows[-1:]
    )


def test_confounders_give_no_alternative():
    lines = generate_baskets(6, CONFOUNDERS, 8000, 150, 2000).to_lines()
    columns = {"basket": "order_id", "item": "product", "customer": "customer", "time": "sold_at"}
    products = {str(item): f"group {item % 5}" for item in range(150)}
    alternative_counts = []
    for stratify in ((), "store"):
        with fim_sql.mine(
            lines, **columns, products=products, stratify=stratify, min_count=100, max_size=1
        ) as result:
            alternative_counts.append(
                len(result.analyze_assortment(within="level1").filter("alternative is not null"))
            )
    assert alternative_counts[0] > 10
    assert alternative_counts[1] == 0


def test_the_terminal_shows_labels_and_expected_customers(review_db):
    output = run_in_terminal("assortment", review_db, "--within", "category", "--group", "yogurt")
    assert re.search(r"Peach yogurt .*% +Apricot yogurt +\d+ vs \d+ ", output)
