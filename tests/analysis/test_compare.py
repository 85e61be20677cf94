"""`compare` against brute force, and its worked examples."""

import math
import random
import re
from collections import Counter
from datetime import timedelta

import duckdb
import pytest
import shops
from helpers import fetch_rows, parse_baskets, run_cli, run_in_terminal
from shops import (
    COLUMNS,
    START,
    count_items,
    filter_baskets,
    mine_visits,
)

import fim_sql


def compute_p_value(tables):
    """The likelihood-ratio test of one odds ratio in two 2x2 tables, by iterative proportional fitting."""
    cells = [(side, x, y) for side in (0, 1) for x in (0, 1) for y in (0, 1)]
    observed, fitted = {cell: tables[cell[0]][cell[1:]] for cell in cells}, dict.fromkeys(cells, 1.0)
    for _ in range(60):
        for axis in range(3):
            for cell in (cell for cell in cells if not cell[axis]):
                pair = (cell, (*cell[:axis], 1, *cell[axis + 1 :]))
                scale = sum(observed[c] for c in pair) / (sum(fitted[c] for c in pair) or 1)
                fitted |= {c: fitted[c] * scale for c in pair}
    if abs(observed[0, 1, 1] - fitted[0, 1, 1]) <= 0.5:
        return 1
    corrected = {cell: observed[cell] + math.copysign(0.5, fitted[cell] - observed[cell]) for cell in cells}
    deviance = 2 * sum(corrected[cell] * math.log(corrected[cell] / fitted[cell]) for cell in cells)
    return math.erfc(math.sqrt(max(deviance, 0) / 2))


def assert_matches_oracle(relation, rules):
    """`rules` maps each segment, antecedent and consequent to the baskets of both sides."""
    rows = {
        (row.get("segment"), frozenset(row["antecedent"]), frozenset(row["consequent"])): row
        for row in fetch_rows(relation)
    }
    assert len(rows) == len(relation) == len({row["rule_id"] for row in rows.values()})
    assert rows.keys() == rules.keys()
    p_values = {}
    for rule, sides in rules.items():
        _, antecedent, consequent = rule
        for suffix, baskets in zip("ab", sides, strict=True):
            x, y, xy = (
                len(filter_baskets(baskets, items))
                for items in (antecedent, consequent, antecedent | consequent)
            )
            measures = {
                "support_count": xy,
                "confidence": xy / x if x else None,
                "lift": xy * len(baskets) / (x * y) if x * y else None,
                "antecedent_support": x / len(baskets) if baskets else None,
                "consequent_support": y / len(baskets) if baskets else None,
            }
            assert {name: rows[rule][f"{name}_{suffix}"] for name in measures} == measures
        p_values[rule] = compute_p_value(
            [Counter((b.items >= antecedent, b.items >= consequent) for b in side) for side in sides]
        )
    distinct_tests = {(segment, frozenset(sides)) for segment, *sides in rules}
    test_counts = Counter(sum(map(len, sides)) for _, sides in distinct_tests)
    factors = {
        size: count * 2**size * sum(0.5**other for other in test_counts)
        for size, count in test_counts.items()
    }
    adjusted_p_values = {rule: min(1, p * factors[len(rule[1] | rule[2])]) for rule, p in p_values.items()}
    for rule, p_value in adjusted_p_values.items():
        row, (is_sold_in_a, is_sold_in_b) = (
            rows[rule],
            (rule[1] | rule[2] <= count_items(side).keys() for side in rules[rule]),
        )
        if not (is_sold_in_a and is_sold_in_b):
            assert (row["change"], row["adjusted_p_value"]) == ("gone" if is_sold_in_a else "new", None)
            continue
        assert (row["change"] == "same") == (row["adjusted_p_value"] > 0.05)
        # The null model tests only the significant rules again, and can only raise their p-values.
        assert row["adjusted_p_value"] >= p_value * 0.98
        assert row["adjusted_p_value"] <= p_value * 1.02 or p_value <= 0.05
    is_same = [row["change"] == "same" for row in rows.values()]
    assert is_same == sorted(is_same)


def test_only_real_changes_are_claimed(review_result):
    rows = fetch_rows(review_result.compare(split="2026-04-01", max_antecedent=1, max_consequent=1))
    claims = [row for row in rows if row["change"] != "same"]
    assert {
        (row["change"], *sorted(row["antecedent_labels"] + row["consequent_labels"])) for row in claims
    } == {("stronger", "Granola", "Greek yogurt")}
    assert {len(row["antecedent"]) for row in rows} == {1}
    assert "allow for basket size, week and repeat purchases" in review_result.notes[1]


def test_a_rule_that_loses_its_baskets_is_weaker_but_an_item_that_sells_more_is_not():
    runs = {"old": "AB*60 A*60 B*60 CD*50 C*50 D*50 EF*900", "new": "A*120 B*120 CD*200 C*200 D*50 EF*900"}
    with duckdb.connect() as db:
        for name, notation in runs.items():
            result = fim_sql.mine(
                [[*basket, "G", "H"][:3] for basket in parse_baskets(notation)],
                min_count=50,
                connection=db,
                name=name,
            )
        rows = fetch_rows(result.compare(runs=["old", "new"], max_antecedent=1, max_consequent=1))
    changes = {(*row["antecedent"], *row["consequent"]): row["change"] for row in rows}
    assert (changes["A", "B"], changes["C", "D"]) == ("weaker", "same")


def test_one_customers_habit_is_no_difference_between_segments(tmp_path):
    rng, lines = random.Random(1), ["basket,customer,store,item"]
    for basket in range(4000):
        is_account = basket % 40 == 0
        items = "AB" if is_account else rng.sample("ABCDEFGHIJKLMNOPQRSTUVWXYZ", 2)
        lines += [f"{basket},{0 if is_account else basket % 800 + 1},{basket % 2},{item}" for item in items]
    (path := tmp_path / "lines.csv").write_text("\n".join(lines))
    for customer, change in ((None, "weaker"), ("customer", "same")):
        result = fim_sql.mine(path, **COLUMNS, by="store", customer=customer, min_count=20)
        assert {row["change"] for row in fetch_rows(result.compare(segments=["0", "1"]))} == {change}


def test_a_narrow_terminal_cuts_no_number_short(example_db):
    output = run_in_terminal("compare", example_db, "--split", "2026-03-15", "--limit", 3, width=60)
    assert re.search(
        r"stronger +4 → 34 .* 1.18 → 5.52 +0.0\d+ +[\d.]+% → [\d.]+% +[\d.]+% → [\d.]+%\n", output
    )
    assert "not significant" in run_in_terminal("compare", example_db, "--split", "2026-03-15")


def test_periods_match_oracle(shop):
    split, rules = START + timedelta(days=4), {}
    for segment, baskets in shop.group_by_segment().items():
        sides = [
            [b for b in baskets if b.time and (b.time >= split) == is_later] for is_later in (False, True)
        ]
        rules |= {(segment, *rule): sides for rule in shop.mine_oracle_rules(baskets)}
    assert_matches_oracle(shop.result.compare(split=split), rules)


@pytest.mark.parametrize("segments", [("north", "south"), ("south",)])
def test_segments_match_oracle(shop, segments):
    if not shop.is_segmented:
        with pytest.raises(fim_sql.UsageError, match="mined with `by`"):
            shop.result.compare(segments=segments)
        return
    stores = shop.group_by_segment()
    others = segments[1:] or stores.keys() - segments
    sides = [stores[segments[0]], [basket for name in others for basket in stores[name]]]
    rules = {
        (None, *rule): sides
        for name in (segments[0], *others)
        for rule in shop.mine_oracle_rules(stores[name])
    }
    assert_matches_oracle(shop.result.compare(segments=segments), rules)


def test_runs_match_oracle(shop, tmp_path):
    runs = {
        "old": shop.baskets[: 12 * shop.min_count],
        "new": shops.generate_baskets(9, 8 * shop.min_count, "ZBCDEFA"),
    }
    for name, baskets in runs.items():
        result = shop.mine_baskets(baskets, db=tmp_path / "runs.duckdb", name=name)
    old, new = map(shop.group_by_segment, runs.values())
    rules = {
        (segment, *rule): [old.get(segment, []), new.get(segment, [])]
        for run in (old, new)
        for segment, baskets in run.items()
        for rule in shop.mine_oracle_rules(baskets)
    }
    assert_matches_oracle(result.compare(runs=["old", "new"]), rules)


@pytest.mark.parametrize("seed", [1, 2])
def test_unrelated_items_have_no_substitutes_and_random_halves_do_not_differ(seed, tmp_path):
    rng, weights = random.Random(seed), [1 / (rank + 3) for rank in range(40)]
    lines = [
        f"{n},{half},{item}"
        for n, half in enumerate(rng.choices("ab", k=4000))
        for item in rng.choices(range(40), weights, k=1 + int(rng.expovariate(0.25)))
    ]
    (tmp_path / "null.csv").write_text("\n".join(["basket,half,item", *lines]))
    result = fim_sql.mine(tmp_path / "null.csv", basket="basket", item="item", by="half", min_count=40)
    changes = Counter(row["change"] for row in fetch_rows(result.compare(segments="a")))
    assert changes["same"] >= 0.99 * changes.total() > 500
    assert fetch_rows(result.substitutes()) == []
    assert "tested" in result.notes[0]


def test_a_rule_that_fell_below_the_threshold_is_not_gone(working_directory):
    for name, notation in {"old": "AB*10 A*5 B*5 C*20 DE*10", "new": "AB*9 A*5 B*5 C*20 D*10"}.items():
        fim_sql.mine(parse_baskets(notation), min_count=10, db="runs.duckdb", name=name).close()
    lines = run_cli("compare", "runs.duckdb", "--runs", "old", "new").stdout.splitlines()
    assert sorted(line.replace('"', "").split(",")[:5] for line in lines[1:]) == [
        ["[A]", "[B]", "same", "10", "9"],
        ["[B]", "[A]", "same", "10", "9"],
        ["[D]", "[E]", "gone", "10", "0"],
        ["[E]", "[D]", "gone", "10", "0"],
    ]


def test_runs_that_ignore_case_may_spell_an_item_differently():
    with duckdb.connect() as db:
        for name, tea in {"old": "Tea", "new": "TEA"}.items():
            result = fim_sql.mine(
                [[tea, "jam"]] * 3 + [["x"]], ignore_case=True, min_count=2, connection=db, name=name
            )
        rows = fetch_rows(result.compare(runs=["old", "new"]))
    assert [(row["support_count_a"], row["support_count_b"], row["change"]) for row in rows] == [
        (3, 3, "same")
    ] * 2


def test_an_item_that_only_one_run_products_has_its_label():
    with duckdb.connect() as db:
        for name, products in {"new": {"1": "Tea", "3": "Scone"}, "old": {"1": "Tea", "2": "Jam"}}.items():
            result = fim_sql.mine(
                [list(products)] * 2, products=products, label="level1", connection=db, name=name
            )
        compared = result.compare(runs=["old", "new"], consequent="1")
        assert {(row["change"], *row["antecedent_labels"]) for row in fetch_rows(compared)} == {
            ("gone", "Jam"),
            ("new", "Scone"),
        }
        assert sorted(row["antecedent"] for row in result.readable(compared, 9)) == [["Jam"], ["Scone"]]


def test_a_split_uses_the_local_clock(tmp_path):
    lines = [f"{hour},c,2026-03-01T{hour}:00:00-05:00,{item}" for hour in range(10, 14) for item in "AB"]
    result = mine_visits(tmp_path / "lines.csv", *lines)
    result.compare(split="2026-03-01T11:00:00-05:00")
    assert result.notes[0] == "A is before 2026-03-01 11:00:00 (1 baskets), and B is from then on (3)."
