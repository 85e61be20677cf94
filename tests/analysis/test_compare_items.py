"""`compare(items=True)` against brute force, an injected change, and noise."""

import math
import re
from datetime import timedelta

import duckdb
import pytest
import shops
from helpers import fetch_rows, parse_baskets, run_in_terminal
from shops import (
    START,
    count_items,
    filter_baskets,
)

import fim_sql
from benchmarks.confounded_baskets import generate_baskets


def assert_matches_oracle(relation, sides_by_segment):
    rows = {(row.get("segment"), row["item"]): row for row in fetch_rows(relation)}
    assert rows.keys() == {
        (segment, item) for segment, (a, b) in sides_by_segment.items() for item in count_items(a + b)
    }
    for (segment, item), row in rows.items():
        sides = sides_by_segment[segment]
        counts = [len(filter_baskets(side, item)) for side in sides]
        shares = [count / len(side) if side else None for count, side in zip(counts, sides, strict=True)]
        assert [
            row["support_count_a"],
            row["support_count_b"],
            row["support_a"],
            row["support_b"],
        ] == counts + shares
        assert row["ratio"] == (pytest.approx(shares[1] / shares[0]) if shares[0] and sides[1] else None)
        if all(counts) and min(shares) < 1:
            design_effect = shops.compute_design_effect(
                [
                    (basket, sign * ((item in basket.items) - share) / count)
                    for sign, side, share, count in zip((-1, 1), sides, shares, counts, strict=True)
                    for basket in side
                ]
            )
            log_variance = design_effect * sum(
                (1 - share) / count for share, count in zip(shares, counts, strict=True)
            )
            share_in_b = counts[1] / sum(counts)
            trial_count = min(
                1 / (log_variance * share_in_b * (1 - share_in_b)), sum(counts) ** 2 / design_effect
            )
            bounds = [
                p / (1 - p) * len(sides[0]) / len(sides[1])
                for p in shops.compute_wilson_interval(share_in_b, trial_count)
            ]
            assert [row["ratio_low"], row["ratio_high"]] == pytest.approx(bounds)
        if row["change"] in ("stronger", "weaker"):
            assert row["ratio_low"] > 1 if row["change"] == "stronger" else row["ratio_high"] < 1


def test_periods_match_oracle(shop):
    split = START + timedelta(days=12)
    sides = {
        segment: [
            [b for b in baskets if b.time and (b.time >= split) == is_later] for is_later in (False, True)
        ]
        for segment, baskets in shop.group_by_segment().items()
    }
    assert_matches_oracle(shop.result.compare(split=split, items=True), sides)


def test_one_segment_against_the_others_matches_oracle(shop):
    if shop.is_segmented:
        sides = [
            [basket for basket in shop.baskets if (basket.store == "north") == is_a] for is_a in (True, False)
        ]
        assert_matches_oracle(shop.result.compare(segments="north", items=True), {None: sides})
    else:
        with pytest.raises(fim_sql.UsageError, match="mined with `by`"):
            shop.result.compare(segments="north", items=True)


@pytest.mark.parametrize(
    "notations", [("AB*30 B*70", "AB*60 B*40"), ("AB*90 B*10", "AB*99 B"), ("AB*2 B*400", "AB*9 B*90")]
)
def test_p_value_of_two_runs_is_close_to_fishers(notations):
    with duckdb.connect() as db:
        for name, notation in zip("ab", notations, strict=True):
            result = fim_sql.mine(parse_baskets(notation), min_count=2, connection=db, name=name)
        [row, _] = fetch_rows(result.compare(runs=["a", "b"], items=True))
    size_a, size_b = (len(parse_baskets(notation)) for notation in notations)
    total = row["support_count_a"] + row["support_count_b"]
    tail = sum(
        math.comb(size_b, k) * math.comb(size_a, total - k) for k in range(row["support_count_b"], total + 1)
    )
    # Two tails, and Holm's factor for two items.
    assert (row["change"], row["adjusted_p_value"]) == (
        "stronger",
        pytest.approx(4 * tail / math.comb(size_a + size_b, total), rel=0.7),
    )


def test_an_item_is_new_only_if_chance_cannot_explain_its_absence():
    with duckdb.connect() as db:
        for name, notation in {"a": "A*100 AG*30", "b": "A*100 AN*30 AR"}.items():
            result = fim_sql.mine(parse_baskets(notation), min_count=2, connection=db, name=name)
        rows = {row["item"]: row for row in fetch_rows(result.compare(runs=["a", "b"], items=True))}
    assert {item: row["change"] for item, row in rows.items()} == {
        "A": "same",
        "G": "gone",
        "N": "new",
        "R": "same",
    }
    assert (rows["N"]["ratio"], rows["N"]["ratio_high"], rows["G"]["ratio_low"]) == (None, None, 0)


def test_injected_changes_are_found(review_result):
    rows = fetch_rows(review_result.compare(split="2026-04-01", items=True))
    assert {row["item_label"]: row["change"] for row in rows if row["change"] != "same"} == {
        "Skyr": "stronger",
        "Granola": "stronger",
    }


def test_customers_habits_are_no_difference_between_random_halves_of_them():
    lines = generate_baskets(3, ["habit", "account"], 8000, 150, 400).to_lines()
    options = {"basket": "order_id", "item": "product", "by": "customer % 2", "min_count": 100, "max_size": 1}
    claim_counts = []
    for customer in (None, "customer"):
        with fim_sql.mine(lines, **options, customer=customer) as result:
            claim_counts.append(len(result.compare(segments="0", items=True).filter("change <> 'same'")))
    assert claim_counts[0] > 20
    assert claim_counts[1] == 0


def test_the_terminal_shows_the_interval(review_db):
    output = run_in_terminal("compare", review_db, "--split", "2026-04-01", "--items")
    assert re.search(r"Skyr +stronger +\d+ → \d+ +[\d.]+% → [\d.]+% +[\d.]+ +[\d.]+ to [\d.]+", output)
