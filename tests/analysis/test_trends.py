"""`trends` against brute force, an injected trend, and noise."""

import statistics
from datetime import date, timedelta
from itertools import pairwise

import pytest
import shops
from helpers import fetch_rows, run_in_terminal
from shops import filter_baskets, mine_visits

from benchmarks.confounded_baskets import generate_baskets
from benchmarks.false_claims import mine_baskets


def find_period_start(day, every):
    if every in ("day", "week"):
        return day - timedelta(day.weekday() if every == "week" else 0)
    return date(day.year, day.month - ((day.month - 1) % 3 if every == "quarter" else 0), 1)


def measure_share(name, baskets, items):
    if not baskets:
        return dict.fromkeys([name, f"{name}_low", f"{name}_high"])
    share = len(filter_baskets(baskets, items)) / len(baskets)
    # A share of 0 or 1 has no residuals, and then each customer's baskets count as one.
    residuals = [(basket, (basket.items >= set(items)) - share or 1) for basket in baskets]
    low, high = shops.compute_wilson_interval(share, len(baskets) / shops.compute_design_effect(residuals))
    return {name: share, f"{name}_low": low, f"{name}_high": high}


@pytest.mark.parametrize(
    ("item", "with_item", "every"),
    [("A", "", "day"), ("C", "D", "week"), ("AC", "D", "day"), ("B", "CD", "month")],
)
def test_periods_match_oracle(shop, item, with_item, every):
    expected = {}
    for segment, baskets in shop.group_by_segment().items():
        days = [basket.time.date() for basket in baskets if basket.time]
        for offset in range((max(days) - min(days)).days + 1):
            period = find_period_start(min(days) + timedelta(offset), every)
            members = [b for b in baskets if b.time and find_period_start(b.time.date(), every) == period]
            antecedent_baskets = filter_baskets(members, item)
            row = {
                "baskets": len(members),
                "item_count": len(antecedent_baskets),
                **measure_share("support", members, item),
            }
            if with_item:
                x, y, xy = (
                    len(filter_baskets(members, items)) for items in (item, with_item, item + with_item)
                )
                row |= {"support_count": xy, "lift": xy * len(members) / (x * y) if x * y else None}
                row |= measure_share("confidence", antecedent_baskets, with_item)
            expected[segment, period] = pytest.approx(row, abs=1e-9)
    rows = fetch_rows(shop.result.find_trends(item=list(item), with_item=list(with_item), every=every))
    keys = [(row.pop("segment", None), row.pop("period")) for row in rows]
    assert dict(zip(keys, rows, strict=True)) == expected
    assert all(first[1] < second[1] for first, second in pairwise(keys) if first[0] == second[0])


def test_quarters_span_years_and_have_zeros(tmp_path):
    result = mine_visits(
        tmp_path / "visits.csv", "1,x,1969-11-30,A", "2,x,1970-04-01,B", "3,y,1970-06-30 23:59,A"
    )
    rows = fetch_rows(result.find_trends(item="A", every="quarter"))
    assert [(str(row["period"]), row["baskets"], row["item_count"], row["support"]) for row in rows] == [
        ("1969-10-01", 1, 1, 1),
        ("1970-01-01", 0, 0, None),
        ("1970-04-01", 2, 1, 0.5),
    ]


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"item": "Skyr"}, "The support rises significantly."),
        (
            {"item": "Greek yogurt", "with_item": "Granola", "every": "month"},
            "The confidence rises significantly.",
        ),
        (
            {"item": "Greek yogurt", "with_item": "Blueberries"},
            "The confidence has no significant upward or downward trend.",
        ),
    ],
)
def test_injected_trends_are_noted(review_result, options, note):
    review_result.find_trends(**options)
    assert review_result.notes[-1] == note


def test_promotions_and_habits_are_no_trend():
    with mine_baskets(generate_baskets(4, ["promotion", "habit", "account"], 8000, 150, 400)) as result:
        for item in range(8):
            result.find_trends(item=item)
            assert "no significant" in result.notes[-1]


def test_the_terminal_charts_every_period(review_db):
    output = run_in_terminal("trends", review_db, "--item", "Greek yogurt", "--with", "Granola")
    dot_columns = [line.index("●") for line in output.splitlines() if "●" in line]
    assert len(dot_columns) == 27
    assert statistics.mean(dot_columns[:13]) + 5 < statistics.mean(dot_columns[14:])
