"""`recommend` by item similarity and history, and `fill`."""

import random

import pytest
import shops
from helpers import fetch_rows, parse_baskets, run_cli
from recommenders import build_recommenders
from shops import filter_baskets

import fim_sql


def assert_antecedent_explains_row(row, cart, baskets):
    if row["source"] != "bought before":
        assert (row["source"] == "popular") == (row["antecedent"] == [])
    if row["antecedent"]:
        matches = filter_baskets(baskets, row["antecedent"])
        assert cart.items >= set(row["antecedent"])
        assert row["confidence"] == len(filter_baskets(matches, row["item"])) / len(matches)


@pytest.mark.parametrize("fill", [False, True])
def test_recommendations_match_oracle(shop, fill, tmp_path, monkeypatch):
    monkeypatch.setattr("fim_sql.analysis.recommend.DENSE_ITEM_COUNT", 3)  # So that some offers are sparse.
    limit, later = 8, shops.generate_baskets(6, 30, "ABCDZEFGHIJKL")
    source = shops.write_baskets(later, tmp_path / "later.csv")
    rows = fetch_rows(shop.result.recommend(source, limit=limit, fill=fill))
    for segment, carts in shop.group_by_segment(later).items():
        baskets = shop.group_by_segment()[segment]
        methods = build_recommenders(shop, baskets, limit)
        for cart in carts:
            by_rules = methods["rules"](cart.items, None) if fill else []
            cart_rows = [row for row in rows if row["basket"] == str(cart.key)]
            expected = [*dict.fromkeys([*by_rules, *methods["personalized"](cart.items, cart.customer)])][
                :limit
            ]
            assert [(row["rank"], row["item"]) for row in cart_rows] == list(enumerate(expected, 1))
            for row in cart_rows:
                assert (row["source"] == "rule") == (row["item"] in by_rules)
                assert_antecedent_explains_row(row, cart, baskets)
        one_cart = shop.result.recommend(
            sorted(cart.items), for_customer=cart.customer, limit=limit, fill=fill
        )
        assert [row["item"] for row in fetch_rows(one_cart) if row.get("segment") == segment] == expected


@pytest.mark.parametrize(
    ("options", "expected"), [({}, "CDE"), ({"method": "rules"}, "C"), ({"fill": True}, "CDE")]
)
def test_an_excluded_item_is_replaced_by_the_next_best(options, expected):
    result = fim_sql.mine(parse_baskets("AB*5 AC*4 D*3 E F"), min_count=2)
    rows = fetch_rows(result.recommend(["A"], exclude=["B", "never sold"], limit=3, **options))
    assert "".join(row["item"] for row in rows) == expected


@pytest.mark.parametrize(("loyalty", "min_gain", "max_gain"), [(0.8, 0.3, 1), (0, -0.03, 0.03)])
def test_history_counts_as_much_as_customers_repeat(loyalty, min_gain, max_gain, tmp_path):
    rng, items = random.Random(3), range(100)
    favorites, weights = [rng.sample(items, 6) for _ in range(80)], [1 / (item + 5) for item in items]
    lines = [
        f"{day}-{customer},{customer},2024-01-{day:02},"
        f"{rng.choice(favorites[customer]) if rng.random() < loyalty else rng.choices(items, weights)[0]}"
        for day in range(1, 17)
        for customer in range(80)
        for _ in range(4)
    ]
    scores = shops.mine_visits(tmp_path / "lines.csv", *lines).backtest(split="2024-01-11", limit=5)
    hit_rates = dict(scores.select("method, hit_rate").fetchall())
    assert min_gain < hit_rates["personalized"] - hit_rates["related"] < max_gain


def test_serving_carts_leaves_no_tables_behind(example_result):
    example_result.recommend(["razor"], fill=True)
    tables = example_result._run.engine.list_tables()
    for cart in (["milk"], ["nothing known"], []):
        assert len(example_result.recommend(cart, fill=True)) >= 5
        assert len(example_result.recommend(cart)) == 5
    assert example_result._run.engine.list_tables() == tables


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method auto --fill", "--method auto ranks no rules"),
        ("--method rules --for-customer 7", "--for-customer has no effect on rules"),
    ],
)
def test_conflicting_options_are_rejected(example_db, flags, message):
    assert message in run_cli("recommend", example_db, "--cart", "jam", *flags.split(), status=2).stderr
