"""`next` against brute force, and its worked examples."""

import statistics
from collections import Counter, defaultdict
from datetime import timedelta
from itertools import combinations, permutations

import pytest
from helpers import fetch_rows
from hypothesis import given
from hypothesis import strategies as st
from shops import ATTRIBUTE_LISTS, FEW_EXAMPLES, ITEMS, SEGMENT_NAMES, START, mine_visits

import fim_sql


def list_steps(baskets, days, min_days, end_time):
    """Yield each basket that counts, with the days until each item that followed it was first bought."""
    visits = sorted(
        (b for b in baskets if b.time and b.customer), key=lambda basket: (basket.time, basket.key)
    )
    for index, basket in enumerate(visits):
        followers = [
            (other, (other.time - basket.time) / timedelta(1))
            for other in visits[index + 1 :]
            if other.customer == basket.customer and other.time >= basket.time + timedelta(min_days or 0)
        ]
        if isinstance(days, int):
            followers = [(other, delay) for other, delay in followers if delay <= days]
        if basket.time + timedelta(days) <= end_time if isinstance(days, int) else followers:
            followers = followers if days else followers[:1]
            yield basket, {item: delay for other, delay in reversed(followers) for item in other.items}


def measure_rules(steps, max_antecedent):
    """Return every rule that occurs, with its counts, confidence, lift, customers and median days."""
    antecedent_counts, occurrences = Counter(), defaultdict(list)
    for basket, delays in steps:
        for size in range(1, max_antecedent + 1):
            for antecedent in combinations(sorted(basket.items), size):
                antecedent_counts[antecedent] += 1
                for item, delay in delays.items():
                    occurrences[antecedent, item].append((basket.customer, delay))
    consequent_counts = Counter(item for _, delays in steps for item in delays)
    return {
        (antecedent, item): {
            "support_count": len(hits),
            "antecedent_count": antecedent_counts[antecedent],
            "confidence": len(hits) / antecedent_counts[antecedent],
            "lift": len(hits) / antecedent_counts[antecedent] / (consequent_counts[item] / len(steps)),
            "customers": len({customer for customer, _ in hits}),
            "median_days": statistics.median(delay for _, delay in hits),
        }
        for (antecedent, item), hits in occurrences.items()
    }


def mine_histories(path, histories, hours_between=1):
    """Each history is one customer's visits, and each visit is a string of items."""
    lines = [
        f"{customer}-{index},{customer},{START + timedelta(hours=hours_between * index)},{item}"
        for customer, visits in enumerate(histories)
        for index, items in enumerate(visits)
        for item in items
    ]
    return mine_visits(path, *lines)


def assert_matches_oracle(shop, *, item=(), across=(), within=(), **options):
    end_time, expected = max(basket.time for basket in shop.baskets if basket.time), {}
    thresholds = {
        "support_count": options.get("min_count") or shop.min_count,
        "confidence": options.get("min_confidence") or 0,
        "customers": options.get("min_customers") or 1,
    }
    for segment, baskets in shop.group_by_segment(only=options.get("segment")).items():
        steps = list(list_steps(baskets, options.get("days"), options.get("min_days"), end_time))
        for (antecedent, consequent), rule in measure_rules(steps, options.get("max_antecedent", 1)).items():
            if (
                all(shop.allows_pair(member, consequent, across, within) for member in antecedent)
                and (options.get("repeats") or consequent not in antecedent)
                and set(antecedent) & set(item or ITEMS)
                and all(rule[name] >= threshold for name, threshold in thresholds.items())
            ):
                expected[segment, antecedent, (consequent,)] = pytest.approx(rule)
    rows = fetch_rows(shop.result.next(all=True, item=item, across=across, within=within, **options))
    assert len(rows) == len(expected)
    for row in rows:
        assert statistics.median([1, row["lift"], adjusted := row.pop("adjusted_lift")]) == pytest.approx(
            adjusted
        )
        assert not row.pop("beats_chance")
        assert (
            expected[row.pop("segment", None), tuple(row.pop("antecedent")), tuple(row.pop("consequent"))]
            == row
        )


@FEW_EXAMPLES
@given(
    days=st.sampled_from([None, 1, 7]),
    repeats=st.booleans(),
    max_antecedent=st.integers(1, 3),
    min_count=st.sampled_from([None, 2]),
    min_confidence=st.sampled_from([None, 0.5]),
    min_customers=st.sampled_from([None, 3]),
    across=ATTRIBUTE_LISTS.map(lambda names: names[:1]),
    segment=SEGMENT_NAMES,
)
def test_rules_match_oracle(shop, segment, **options):
    assert_matches_oracle(shop, segment=segment if shop.is_segmented else None, **options)


@pytest.mark.parametrize("shop", [(2, 60, True)], indirect=True, ids=str)
@pytest.mark.parametrize(
    "options",
    [
        {"min_days": 2},
        {"days": "any", "within": ["brand"]},
        {"days": "any", "min_days": 3, "item": ["A", "C"]},
        {"days": 9, "min_days": 4},
    ],
    ids=str,
)
def test_windows_match_oracle(shop, options):
    assert_matches_oracle(shop, min_count=1, repeats=True, **options)


@pytest.mark.parametrize("days", [None, "any"])
def test_expected_count_is_the_mean_over_orders_of_each_customers_visits(days, tmp_path):
    histories = ["AB", "ABC", "CABA", "DAB"] * 20 + ["CD", "DC"] * 200
    [rule] = fetch_rows(
        mine_histories(tmp_path / "visits.csv", histories).next(item="A", days=days, all=True, limit=1)
    )

    def count_followed(visits):
        return sum(
            item == "A" and "B" in visits[index + 1 : None if days else index + 2]
            for index, item in enumerate(visits)
        )

    shuffled_count = sum(statistics.mean(map(count_followed, permutations(visits))) for visits in histories)
    assert (rule["consequent"], rule["support_count"]) == (["B"], 80)
    # With "any", the number of later items is a further factor, which can only raise the expected count.
    expected = 80 / rule["adjusted_lift"]
    assert shuffled_count * 0.999 <= expected <= shuffled_count * (1.7 if days else 1.001)


def test_a_liking_for_two_items_is_no_sequence_but_an_order_is(tmp_path):
    histories = ["AB", "BA"] * 100 + ["CD"] * 100 + ["EF", "FE"] * 300
    result = mine_histories(tmp_path / "visits.csv", histories)
    listed_rules, all_rules = fetch_rows(result.next()), fetch_rows(result.next(all=True))
    assert [(row["antecedent"], row["consequent"]) for row in listed_rules] == [(["C"], ["D"])]
    assert listed_rules == [row for row in all_rules if row["beats_chance"]]
    assert min(row["lift"] for row in all_rules) > 2


def test_an_item_that_was_launched_later_is_no_sequence(tmp_path):
    histories = {
        "AB": ("2024-01-01", "2024-03-01"),
        "AC": ("2024-01-01", "2024-01-02"),
        "DE": ("2024-01-01", "2024-03-01"),
    }
    lines = [
        f"{items}{customer}{item},{items}{customer},{day},{item}"
        for items, days in histories.items()
        for customer in range(200)
        for item, day in zip(items, days, strict=True)
    ]
    assert [row["consequent"] for row in fetch_rows(mine_visits(tmp_path / "visits.csv", *lines).next())] == [
        ["C"]
    ]


def test_a_sequence_below_the_runs_confidence_is_listed(tmp_path):
    histories = ["AB"] * 80 + ["AC", "CA"] * 1000 + ["CD", "DC"] * 2000
    [rule] = fetch_rows(mine_histories(tmp_path / "visits.csv", histories).next())
    assert (rule["consequent"], rule["confidence"]) == (["B"], 80 / 1080)


def test_baskets_with_no_customer_do_not_lower_the_confidence(tmp_path):
    lines = ["1,x,2024-01-01,A", "2,x,2024-01-02,B", "3,,2024-01-01,A", "4,y,2024-02-01,C"]
    result = mine_visits(tmp_path / "visits.csv", *lines)
    with pytest.warns(fim_sql.FimSqlWarning, match="no customer or no time are left out: 1"):
        [rule] = fetch_rows(result.next(days=3, all=True))
    assert rule["confidence"] == 1


def test_measures_of_a_worked_example(tmp_path):
    lines = [
        f"{n},{who},2024-01-0{n},{item}"
        for n, (who, item) in enumerate(zip("xxxxyy", "ABACAB", strict=True), 1)
    ]
    [rule] = fetch_rows(mine_visits(tmp_path / "v.csv", *lines).next(min_count=2, all=True))
    assert list(rule.values())[:8] == [["A"], ["B"], 2, 3, 2 / 3, 4 / 3, 2, 1]


def test_visits_at_one_time_are_ordered_by_key(tmp_path):
    [rule] = fetch_rows(
        mine_visits(tmp_path / "v.csv", "10,x,2024-01-01,B", "9,x,2024-01-01,A").next(all=True)
    )
    assert (rule["antecedent"], rule["consequent"]) == (["A"], ["B"])


def test_batching_does_not_change_the_rules(example_result, monkeypatch):
    unbatched = fetch_rows(example_result.next(days=7, all=True))
    monkeypatch.setattr(example_result._run.engine, "max_array_size", 2000)
    assert fetch_rows(example_result.next(days=7, all=True)) == unbatched
    assert sum(row["support_count"] for row in unbatched) > 2000


def test_a_customer_who_stands_for_everybody_is_refused(tmp_path):
    result = mine_visits(tmp_path / "v.csv", *(f"{n},guest,2024-01-01,item {n}" for n in range(8000)))
    with pytest.raises(fim_sql.LimitError, match="walk-in"):
        result.next(days=1)
