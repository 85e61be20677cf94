"""Expected counts and design effects, against exact cases and a brute-force calculation."""

import random
from collections import Counter, defaultdict
from dataclasses import replace
from datetime import date, timedelta
from itertools import combinations
from math import prod
from typing import NamedTuple

import pytest
from helpers import fetch_rows
from independent_baskets import SIZE_DISTRIBUTIONS, generate_independent_baskets, write_lines

import fim_sql
from fim_sql.engines import Query
from fim_sql.rules import null_model

CONFOUNDER_OPTIONS = {"customer": "customer", "time": "day", "stratify": "till"}


class Basket(NamedTuple):
    key: int
    store: str
    till: str
    customer: str
    day: date | None
    items: set


def generate_visits(seed, basket_count=160):
    """Baskets with some unknown tills, customers and days. The customer c0 often buys i0 and i5."""
    rng = random.Random(seed)
    for key, items in enumerate(generate_independent_baskets(seed, basket_count, 7, "uniform")):
        customer = rng.choice(["", "c0", "c0", *(f"c{index}" for index in range(9))])
        day = date(2026, 1, 1) + timedelta(rng.randrange(24)) if rng.random() < 0.9 else None
        items |= {"i0", "i5"} if customer == "c0" else set()
        yield Basket(key, rng.choice("ns"), rng.choice(["a", "a", "b", ""]), customer, day, items)


def mine_visits(path, baskets, **options):
    lines = (
        f"{b.key},{b.store},{b.till},{b.customer},{b.day or ''},{item}\n" for b in baskets for item in b.items
    )
    path.write_text("basket,store,till,customer,day,item\n" + "".join(lines))
    return fim_sql.mine(path, basket="basket", item="item", by="store", min_count=4, max_size=3, **options)


def fetch_estimates(result):
    run = result._run
    with result._open_scope():
        rules = run.engine.materialize(run.null_model.estimate_rules(run.get_rules().measured), "rules")
        return {
            rule.rule_id: rule for rule in run.engine.fetch_rows(run.null_model.add_design_effects(rules))
        }


def count_by_group(baskets, rule, get_key):
    """Count each group's baskets with both sides, with the antecedent, with the consequent, and in all."""
    groups = defaultdict(Counter)
    for basket in baskets:
        if basket.store == rule.segment:
            x, y = basket.items >= {*rule.antecedent}, basket.items >= {*rule.consequent}
            groups[get_key(basket)].update({"k": int(x and y), "x": int(x), "y": int(y), "n": 1})
    return {key: tuple(counts[name] for name in "kxyn") for key, counts in groups.items()}


def sum_squared_residuals(clusters, rule):
    """Sum the squared changes in (count - expected) when each cluster is removed, centred on its size."""
    total, expected = 0, rule.expected
    for k, x, y, n in clusters:
        a, b, w = x / rule.antecedent_count, y / rule.consequent_count, n / rule.baskets
        is_influential = n > 1 and a * b > 1e-4
        removed_share = 1 - (1 - a) * (1 - b) / (1 - w) if is_influential else a + b - w
        total += (k - expected * removed_share - (rule.support_count - expected) * w) ** 2
    return total


def fetch_adjusted_lifts(result, **options):
    rules = fetch_rows(result.find_rules(measures="adjusted_lift", **options))
    assert rules
    return rules


def test_a_uniform_sample_of_baskets_has_adjusted_lift_one_for_any_rule_shape():
    baskets = [basket for size in (1, 2, 4, 6) for basket in combinations("ABCDEFGHIJKLMN", size)]
    with fim_sql.mine(baskets, min_count=1, max_size=4, min_confidence=0, containing="A") as result:
        rules = fetch_adjusted_lifts(result, antecedent="A")
    assert {(len(row["antecedent"]), len(row["consequent"])) for row in rules} >= {(1, 3), (2, 2), (3, 1)}
    assert min(row["lift"] for row in rules) < 0.6
    assert [row["adjusted_lift"] for row in rules] == pytest.approx([1] * len(rules), abs=0.11)
    pairs = [row["adjusted_lift"] for row in rules if len(row["antecedent"] + row["consequent"]) == 2]
    assert pairs == pytest.approx([1] * 13, abs=0.001)


@pytest.mark.parametrize("sizes", SIZE_DISTRIBUTIONS)
def test_independent_items_are_near_one_with_dense_items_segments_and_categories(working_directory, sizes):
    lines = write_lines(
        "lines.csv",
        generate_independent_baskets(1, 10_000, 40, sizes, dense_item_shares=[0.9, 0.6]),
        store_count=2,
    )
    categories = {name: f"shelf{n % 5}" for n in range(40) for name in (f"i{n}", f"i{n}"[::-1])}
    options = {"by": "store", "categories": categories, "min_count": 900, "max_size": 3}
    with fim_sql.mine(lines, basket="basket", item="item", **options) as result:
        rules = [row["adjusted_lift"] for row in fetch_adjusted_lifts(result)]
    assert len(rules) > 200
    assert rules == pytest.approx([1] * len(rules), abs=0.08)


def test_a_bundle_on_either_side_is_independent_of_other_items():
    baskets = [
        basket | {"tonic"} if "i0" in basket else basket
        for basket in generate_independent_baskets(2, 20_000, 30, "lognormal")
    ]
    with fim_sql.mine(baskets, min_count=900, max_size=3, containing=["i0", "tonic"]) as result:
        rules = [
            row
            for row in fetch_adjusted_lifts(result)
            if ["i0", "tonic"] in (row["antecedent"], row["consequent"])
        ]
    assert len(rules) >= 6
    assert all(row["lift"] > 1.3 and 0.9 < row["adjusted_lift"] < 1.1 for row in rules)


def test_adjusted_lift_equals_lift_in_the_categorical_layout(working_directory):
    (working_directory / "rows.csv").write_text("a,b,c\n" + "x,p,u\nx,q,\ny,p,v\ny,q,v\nx,p,v\n" * 20)
    with fim_sql.mine("rows.csv", layout="categorical", min_count=2) as result:
        assert all(
            row["adjusted_lift"] == row["lift"]
            for row in fetch_adjusted_lifts(result) + fetch_rows(result.best_rules())
        )


def test_a_categorical_table_of_mostly_empty_cells_has_sizes(working_directory):
    baskets, names = generate_independent_baskets(1, 3000, 40, "lognormal"), [f"i{n}" for n in range(40)]
    table = [names, *(["t" if name in basket else "" for name in names] for basket in baskets)]
    (working_directory / "rows.csv").write_text("".join(",".join(row) + "\n" for row in table))
    with fim_sql.mine("rows.csv", layout="categorical", min_count=300, max_size=2) as result:
        assert all(
            row["lift"] > 1.2 and 0.9 < row["adjusted_lift"] < 1.1 for row in fetch_adjusted_lifts(result)
        )
        assert not any(row["beats_chance"] for row in fetch_rows(result.best_rules()))


def test_rare_items_need_not_be_counted(monkeypatch):
    baskets = generate_independent_baskets(3, 3000, 400, "lognormal")
    with fim_sql.mine(baskets, min_count=40, max_size=2) as result:
        exact_lifts = [row["adjusted_lift"] for row in fetch_adjusted_lifts(result)]
    monkeypatch.setattr(null_model, "COMMON_ITEM_COUNT", 50)
    with fim_sql.mine(baskets, min_count=40, max_size=2) as result:
        lifts = [row["adjusted_lift"] for row in fetch_adjusted_lifts(result)]
    assert lifts != exact_lifts
    assert lifts == pytest.approx(exact_lifts, rel=0.005)


@pytest.mark.parametrize(("seed", "max_profile_levels"), [(1, 512), (2, 1)])
def test_strata_and_design_effects_match_brute_force(tmp_path, monkeypatch, seed, max_profile_levels):
    monkeypatch.setattr(null_model, "MAX_PROFILE_LEVELS", max_profile_levels)
    baskets = list(generate_visits(seed))
    with mine_visits(tmp_path / "lines.csv", baskets) as result:
        size_estimates = fetch_estimates(result)
    with mine_visits(tmp_path / "lines.csv", baskets, **CONFOUNDER_OPTIONS) as result:
        rules = fetch_estimates(result).values()
    assert {(len(rule.antecedent), len(rule.consequent)) for rule in rules} == {(1, 1), (1, 2), (2, 1)}
    assert max(rule.design_effect for rule in rules) > 1.5
    for rule in rules:
        count, independent = rule.support_count, rule.antecedent_count * rule.consequent_count / rule.baskets
        ratios, exact_ratios = [], []
        for get_stratum in (lambda b: b.day and b.day.isocalendar().week, lambda b: b.till):
            strata = count_by_group(baskets, rule, get_stratum).values()
            scale = count / sum(x * y / n for _, x, y, n in strata)
            ratios.append(sum((x * y - scale * x * y / n) / (n - 1) for _, x, y, n in strata) / independent)
            exact_ratios.append(sum((x * y - k) / (n - 1) for k, x, y, n in strata) / independent)
        assert ratios == pytest.approx(exact_ratios, abs=0.04)
        model = size_estimates[rule.rule_id].model_expected * prod(ratios)
        assert rule.model_expected == pytest.approx(model)
        assert rule.expected == pytest.approx(sorted([model, independent, count])[1])
        assert min(1, rule.lift) <= rule.adjusted_lift <= max(1, rule.lift)

        clusters = count_by_group(baskets, rule, lambda b: b.customer or b.key)
        single_baskets = count_by_group(baskets, rule, lambda b: b.key)
        variance = max(
            sum_squared_residuals(single_baskets.values(), rule),
            rule.expected * (1 - rule.expected / rule.trial_count),
        )
        design_effect = sum_squared_residuals(clusters.values(), rule) / variance
        if count > rule.expected:
            clustered, unclustered = (
                sum((k - count * n / rule.baskets) ** 2 for k, _, _, n in groups.values())
                for groups in (clusters, single_baskets)
            )
            design_effect = min(design_effect, 1 + (clustered - unclustered) / variance)
        assert rule.design_effect == pytest.approx(max(1, design_effect))
        customer_counts = [k for key, (k, *_) in clusters.items() if k and isinstance(key, str)]
        assert rule.customers == len(customer_counts)
        assert rule.cluster_count == sum(k > 0 for k, *_ in clusters.values())
        assert rule.top_customer_share == pytest.approx(max(customer_counts, default=0) / count)


def test_pairs_of_codes_get_the_estimates_of_their_rules(tmp_path):
    with mine_visits(tmp_path / "lines.csv", generate_visits(3), **CONFOUNDER_OPTIONS) as result:
        rules, run = fetch_estimates(result), result._run
        model, columns = run.null_model, ("expected", "trial_count", "design_effect", "log_lift_variance")
        with result._open_scope():
            pairs = run.engine.create(
                "rules/null_model.rules_as_pairs",
                rules=run.get_rules().counts,
                transactions=model.transactions,
            )
            pair_rows = run.engine.fetch_rows(model.add_pair_design_effects(model.estimate_pairs(pairs)))
            absent_pair = Query("(select 0 as segment_id, 0 as code, 99 as other, 0 as support_count)")
            [absent] = run.engine.fetch_rows(model.estimate_pairs(absent_pair))
    assert len(pair_rows) == 2 * 7 * 6
    for pair in pair_rows:
        expected = [getattr(rules[pair.rule_id], column) for column in columns]
        assert [getattr(pair, column) for column in columns] == pytest.approx(expected)
    assert (absent.independent_expected, absent.trial_count, absent.adjusted_lift) == (0, 0, None)


def test_a_model_of_one_segment_gives_that_segments_estimates(tmp_path):
    with mine_visits(tmp_path / "lines.csv", generate_visits(3), **CONFOUNDER_OPTIONS) as result:
        all_rules, run = fetch_estimates(result), result._run
        with result._open_scope():
            engine, transactions = run.engine, run.get_transactions()
            tables = {
                name: engine.materialize(
                    engine.filter_rows(getattr(transactions, name), "segment_id = 1"), name
                )
                for name in ("baskets", "segments")
            }
            with run.null_model.restrict_to(replace(transactions, **tables)) as model:
                rules = engine.fetch_rows(
                    model.estimate_rules(engine.filter_rows(run.get_rules().measured, "segment = 's'"))
                )
    assert rules
    expected = [all_rules[rule.rule_id].model_expected for rule in rules]
    assert [rule.model_expected for rule in rules] == pytest.approx(expected)


def test_customers_with_one_basket_each_have_no_design_effect(tmp_path):
    baskets = [basket._replace(customer=f"c{basket.key}") for basket in generate_visits(4)]
    with mine_visits(tmp_path / "lines.csv", baskets, customer="customer") as result:
        design_effects = [rule.design_effect for rule in fetch_estimates(result).values()]
    assert design_effects == pytest.approx([1] * len(design_effects))


def test_an_answer_names_what_it_allows_for(tmp_path):
    with mine_visits(tmp_path / "lines.csv", generate_visits(5), **CONFOUNDER_OPTIONS) as result:
        result.find_rules(measures="p_value", limit=1)
        assert result.notes == [
            "Expected counts and tests allow for basket size, week, till "
            "and repeat purchases by the same customer."
        ]
        result.find_rules(null_model="independence", limit=1)
        assert "Fisher's test" in result.notes[0]
        result.find_rules(limit=1)
        assert result.notes == []


def test_spark_gives_the_same_findings(tmp_path, spark):
    baskets = list(generate_visits(6, 900))
    for basket in baskets:
        basket.items.update(
            ["x"] if {"i1", "i2"} <= basket.items else [], ["y"] if "i6" in basket.items else []
        )
    options = {**CONFOUNDER_OPTIONS, "attribute": "till", "consequent": ["x", "y"]}
    findings = []
    for engine_options in ({}, {"connection": spark, "store": False}):
        with mine_visits(tmp_path / "lines.csv", baskets, **options, **engine_options) as result:
            findings.append(fetch_rows(result.best_rules(limit=None)))
    assert {len(row["antecedent"]) for row in findings[0] if row["beats_chance"]} == {1, 2}
    assert findings[1] == [
        {**row, "adjusted_lift": pytest.approx(row["adjusted_lift"])} for row in findings[0]
    ]
