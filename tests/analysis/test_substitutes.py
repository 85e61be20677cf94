"""`substitutes` against brute force, and its worked examples."""

import math
import statistics
from itertools import combinations

import pytest
import shops
from helpers import fetch_rows, parse_baskets
from hypothesis import given
from hypothesis import strategies as st
from shops import (
    ATTRIBUTE_LISTS,
    FEW_EXAMPLES,
    SEGMENT_NAMES,
    count_items,
    filter_baskets,
    list_customers,
)

import fim_sql


@pytest.fixture(scope="module")
def anonymous_result(shop):
    """The same baskets with no customers or times, so that only basket size is allowed for."""
    with shop.mine_baskets(
        shop.baskets, products=shop.directory / "products.csv", customer=None, time=None
    ) as result:
        yield result


def index_pairs(relation):
    return {(row.get("segment"), row["item"], row["other"]): row for row in fetch_rows(relation)}


@FEW_EXAMPLES
@given(within=ATTRIBUTE_LISTS, min_expected=st.sampled_from([10, 0, 3.5]), segment=SEGMENT_NAMES)
def test_pairs_and_p_values_match_oracle(shop, anonymous_result, within, min_expected, segment):
    segment, counts, p_values = segment if shop.is_segmented else None, {}, {}
    for name, baskets in shop.group_by_segment(only=segment).items():
        item_counts, size_expected = count_items(baskets), shops.compute_expected_counts(baskets)
        for item, other in combinations(item_counts, 2):
            independent = item_counts[item] * item_counts[other] / len(baskets)
            if independent >= min_expected and shop.allows_pair(item, other, within=within):
                count, trials = len(filter_baskets(baskets, (item, other))), item_counts[other]
                expected = statistics.median([count, independent, size_expected[frozenset((item, other))]])
                share = expected / trials
                tail = (
                    math.comb(trials, k) * share**k * (1 - share) ** (trials - k) for k in range(count + 1)
                )
                counts[name, item, other] = (count, pytest.approx(expected))
                p_values[name, item, other] = sum(tail) if expected >= min_expected else 1
    rows = index_pairs(
        anonymous_result.substitutes(within=within, min_expected=min_expected, segment=segment)
    )
    exact_p_values = shops.adjust_holm(p_values)
    # The product's p-value is an upper bound, which is close in the tail.
    assert {pair for pair, p_value in exact_p_values.items() if p_value < 0.02} <= rows.keys()
    for pair, row in rows.items():
        assert (row["support_count"], row["expected"]) == counts[pair]
        assert exact_p_values[pair] * 0.999 <= row["adjusted_p_value"] <= min(exact_p_values[pair] * 2, 0.05)
    shortfalls = [round(row["expected"] - row["support_count"], 6) for row in rows.values()]
    assert shortfalls == sorted(shortfalls, reverse=True)


def test_shared_customers_match_oracle(shop):
    rows = index_pairs(shop.result.substitutes())
    assert rows or len(shop.baskets) < 100
    for (segment, *items), row in rows.items():
        buyers = [list_customers(filter_baskets(shop.group_by_segment()[segment], item)) for item in items]
        assert row["customers"] == len(set.intersection(*buyers))


def test_expected_customers_tell_switching_from_loyalty(example_result, review_result):
    [loyal], [switching] = (
        fetch_rows(result.substitutes(limit=1)) for result in (example_result, review_result)
    )
    assert ({loyal["item"], loyal["other"]}, loyal["customers"]) == ({"cola", "diet cola"}, 1)
    assert loyal["expected_customers"] > 20
    assert {switching["item_label"], switching["other_label"]} == {"Natural yogurt", "Value natural yogurt"}
    assert switching["customers"] == pytest.approx(switching["expected_customers"], rel=0.15)


def test_a_pair_that_shares_no_basket_is_listed():
    rows = fetch_rows(fim_sql.mine(parse_baskets("AC*40 BC*40 AD*40 BD*40")).substitutes())
    assert [(row["item"], row["other"], row["support_count"]) for row in rows] == [
        ("A", "B", 0),
        ("C", "D", 0),
    ]
