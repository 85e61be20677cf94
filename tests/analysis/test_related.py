"""`related` against brute force, and its worked examples."""

import random

import pytest
import recommenders
from helpers import DATA, fetch_rows, needs_data, parse_baskets
from hypothesis import given
from hypothesis import strategies as st
from shops import (
    ATTRIBUTE_LISTS,
    FEW_EXAMPLES,
    ITEMS,
    SEGMENT_NAMES,
    count_items,
    filter_baskets,
    mine_visits,
)

import fim_sql


def build_related_list(shop, baskets, lists, item, limits, fallback):
    groups = shop.attributes.get(fallback, {})
    sources = dict.fromkeys(lists[item], "bought together")
    for source in (f"same {fallback}", "popular"):
        for other in count_items(baskets):
            if source == "popular" or (groups.get(item) and groups[other] == groups[item]):
                sources.setdefault(other, source)
    return [
        (other, source)
        for other, source in sources.items()
        if other != item and shop.allows_pair(item, other, **limits)
    ]


@FEW_EXAMPLES
@given(
    limit=st.integers(1, 6),
    limits=st.fixed_dictionaries(
        {}, optional={"across": ATTRIBUTE_LISTS, "within": ATTRIBUTE_LISTS.map(lambda a: a[:1])}
    ),
    fallback=st.sampled_from([None, "aisle", "brand"]),
    min_customers=st.sampled_from([None, 3, 11]),
    item=st.sampled_from([(), (), ("A", "D")]),
    exclude=st.sampled_from([(), ("B", "never sold")]),
    segment=SEGMENT_NAMES,
)
def test_lists_match_oracle(shop, limits, **options):
    options["segment"] = options["segment"] if shop.is_segmented else None
    expected = {}
    for segment, baskets in shop.group_by_segment(only=options["segment"]).items():
        counts, lists = (
            count_items(baskets),
            recommenders.rank_neighbors(
                baskets, recommenders.fetch_expected_counts(shop, baskets), options["min_customers"] or 0
            ),
        )
        for item in counts.keys() & (options["item"] or ITEMS):
            entries = build_related_list(shop, baskets, lists, item, limits, options["fallback"])
            entries = [(other, source) for other, source in entries if other not in options["exclude"]]
            for rank, (other, source) in enumerate(entries[: options["limit"]], 1):
                count = len(filter_baskets(baskets, (item, other)))
                lift = count * len(baskets) / (counts[item] * counts[other])
                expected[segment, item, rank] = (other, count, count / counts[item], lift, source)
    rows = fetch_rows(shop.result.related(**options, **limits))
    assert len(rows) == len(expected)
    assert {
        (row.get("segment"), row["item"], row["rank"]): tuple(row.values())[-6:-1] for row in rows
    } == expected


def test_an_item_in_half_of_the_baskets_is_not_listed_for_being_there_by_chance():
    rng, probabilities = random.Random(1), dict.fromkeys("BCDEFGHIJKLM", 0.2) | {"A": 0.5}
    unrelated = [
        [item for item, probability in probabilities.items() if rng.random() < probability]
        for _ in range(5000)
    ]
    lists = fetch_rows(fim_sql.mine(unrelated, min_count=2, max_size=1).related())
    assert len(lists) == 5 * len(probabilities)
    assert "A" not in {row["related"] for row in lists}


def test_any_limit_may_be_asked_for():
    result = fim_sql.mine(parse_baskets("AB*3 AC*2 D"), min_count=2)
    for answer in (result.related(item="A", limit=10**15), result.recommend(["A"], fill=True, limit=10**15)):
        assert [row.get("related", row["item"]) for row in fetch_rows(answer)] == list("BCD")


def test_a_huge_basket_proposes_no_pair_but_is_counted():
    result = fim_sql.mine([list(range(16_000)), [1, 2], [1, 2], [3, 4]], min_count=2)
    rows = result.related(item=["1", "3"], limit=1).select("item, related, support_count, source").fetchall()
    assert rows == [("1", "2", 3, "bought together"), ("3", "1", 1, "popular")]
    assert result.recommend([1, 3], limit=1).select("item").fetchall() == [("2",)]


def test_one_customers_habit_leads_no_list(tmp_path):
    lines = [f"{n},ann,2024-01-01,{item}" for n in range(30) for item in "AB"]
    lines += [f"{n},c{n},2024-01-01,{item}" for n in range(30, 34) for item in "AC"]
    lines += [f"{n},c{n},2024-01-01,D" for n in range(34, 90)]
    rows = fetch_rows(mine_visits(tmp_path / "lines.csv", *lines).related(item="A"))
    assert [row["related"] for row in rows if row["source"] == "bought together"] == ["C"]


def test_a_list_that_the_first_candidates_leave_short_gets_more(shop, monkeypatch):
    expected = fetch_rows(shop.result.related(limit=20, min_customers=5))
    monkeypatch.setattr("fim_sql.analysis.related.SPARE_CANDIDATES", -18)
    assert fetch_rows(shop.result.related(limit=20, min_customers=5)) == expected


def test_adjusted_lift_is_that_of_the_rules(example_result):
    rules = fetch_rows(
        example_result.find_rules(max_antecedent=1, max_consequent=1, measures="adjusted_lift")
    )
    expected = {(*row["antecedent"], *row["consequent"]): row["adjusted_lift"] for row in rules}
    listed = {
        (row["item"], row["related"]): row["adjusted_lift"] for row in fetch_rows(example_result.related())
    }
    pairs = [pair for pair in listed if pair in expected and listed[pair]]
    assert len(pairs) > 50
    assert [listed[pair] for pair in pairs] == pytest.approx([expected[pair] for pair in pairs])


@needs_data
def test_related_items_find_hidden_ones_in_online_retail():
    sales = "Quantity > 0 and try_cast(InvoiceNo as integer) {} 573000"
    source, columns = DATA / "online_retail.csv.gz", {"basket": "InvoiceNo", "item": "StockCode"}
    with fim_sql.mine(source, **columns, where=sales.format("<"), min_count=500) as result:
        rates = dict(result.backtest(source, where=sales.format(">=")).select("method, hit_rate").fetchall())
        lists, [[best_seller, *_]] = fetch_rows(result.related()), result.items.limit(1).fetchall()
        assert len(lists) == 5 * len(result.items)
    assert rates["related"] > 0.29 > 0.04 > rates["popular"]
    assert (
        sum(row["related"] == best_seller and row["source"] == "bought together" for row in lists)
        < 0.03 * len(lists) / 5
    )
