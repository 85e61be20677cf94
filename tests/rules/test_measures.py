"""Measures, significance and redundancy."""

import math
import random
from fractions import Fraction

import oracle
import pytest
from helpers import DATA, fetch_rows, format_rules, needs_data, parse_baskets

import fim_sql
from fim_sql.config.queries import RuleQuery
from fim_sql.config.resources import ResourceConfig
from fim_sql.config.rules import MEASURES
from fim_sql.engines import Query
from fim_sql.engines.duckdb_engine import DuckEngine
from fim_sql.rules.filters import Rules


@pytest.fixture(scope="module")
def groceries():
    return fim_sql.mine(
        DATA / "groceries.csv", layout="basket", min_count=10, min_confidence=0.5, max_consequent=1
    )


def compute_measures(tables, **query):
    """Return the measures of rules with the given (both, antecedent, consequent, baskets) counts."""
    values = ", ".join(
        f"({number}, {a}::bigint, {b}::bigint, {c}::bigint, {n}::bigint)"
        for number, (a, b, c, n) in enumerate(tables)
    )
    counts = Query(
        f"(select *, [rule_id] antecedent, [0] consequent, 0 itemset_id, 0 antecedent_id, 0 consequent_id "
        f"from (values {values}) t(rule_id, support_count, antecedent_count, consequent_count, baskets))"
    )
    engine = DuckEngine(ResourceConfig())
    rows = engine.fetch_rows(
        Rules(engine, counts, counts, False, False, run=None).list_rules(
            RuleQuery(measures=MEASURES, null_model="independence", **query)
        )
    )
    return [vars(row) for row in sorted(rows, key=lambda row: int(row.antecedent[0]))]


def list_contingency_tables(max_baskets):
    sizes = ((n, x, y) for n in range(1, max_baskets + 1) for x in range(1, n + 1) for y in range(1, n + 1))
    return [(both, x, y, n) for n, x, y in sizes for both in range(max(1, x + y - n), min(x, y) + 1)]


@needs_data
def test_measures_match_arules(groceries):
    [rule] = fetch_rows(
        groceries.find_rules(measures="all", null_model="independence").filter("antecedent = ['honey']")
    )
    expected = {
        "support_count": 11,
        "confidence": 0.7333333333,
        "lift": 2.870009285,
        "leverage": 7.287503596e-4,
    }
    expected |= {"conviction": 2.791814947, "jaccard": 4.370282082e-3, "cosine": 0.05665663948}
    expected |= {"kulczynski": 0.3688552858, "certainty": 0.6418100701, "odds_ratio": 8.043365308}
    expected |= {"phi": 0.04281688127, "imbalance": 0.9924513309, "chi_squared": 18.03036113}
    expected |= {"p_value": 1.410736301e-4}
    assert {name: rule[name] for name in expected} == pytest.approx(expected, rel=1e-9)


@needs_data
@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, 5668),
        ({"non_redundant": True}, 5096),
        ({"max_p_value": 0.01, "correction": "none"}, 5594),
        ({"max_p_value": 0.01, "correction": "bonferroni"}, 1815),
        ({"consequent": "yogurt"}, 513),
    ],
)
def test_rule_counts_match_arules(groceries, query, expected):
    assert len(groceries.find_rules(**query, null_model="independence")) == expected


def test_every_measure_matches_its_formula():
    def divide(a, b):
        return None if b == 0 else a / b

    tables = list_contingency_tables(7)
    for (both, x, y, n), rule in zip(tables, compute_measures(tables), strict=True):
        p, px, py, confidence = Fraction(both, n), Fraction(x, n), Fraction(y, n), Fraction(both, x)
        agree, differ = both * (n - x - y + both), (x - both) * (y - both)
        phi = divide(p - px * py, math.sqrt(px * py * (1 - px) * (1 - py)))
        expected = {
            "leverage": p - px * py,
            "conviction": math.inf if confidence == 1 else (1 - py) / (1 - confidence),
            "zhang": divide(p - px * py, max(p * (1 - px), px * (py - p))),
            "jaccard": p / (px + py - p),
            "cosine": p / math.sqrt(px * py),
            "kulczynski": (p / px + p / py) / 2,
            "imbalance": abs(px - py) / (px + py - p),
            "certainty": divide(confidence - py, 1 - py),
            "odds_ratio": math.inf if agree and not differ else divide(agree, differ),
            "phi": phi,
            "chi_squared": None if phi is None else n * phi**2,
            "p_value": oracle.compute_fisher_p_value(both, x, y, n),
        }
        assert list(expected) == list(MEASURES)
        assert {name: rule[name] for name in MEASURES} == pytest.approx(
            {name: None if value is None else float(value) for name, value in expected.items()}
        )


def test_fisher_is_accurate_for_tiny_p_and_huge_n():
    rng = random.Random(5)
    tables = [(5, 5, 5, 10), (30, 60, 90, 500_000_000), (2, 300, 200, 900_000_000), (400, 900, 800, 10_000)]
    tables += [(both, 1500, 1000, 3000) for both in (420, 499, 500, 501, 560, 900)]
    tables += [(rng.randint(1, 40), rng.randint(40, 300), rng.randint(40, 300), 700) for _ in range(60)]
    for table, rule in zip(tables, compute_measures(tables), strict=True):
        assert rule["p_value"] == pytest.approx(float(oracle.compute_fisher_p_value(*table)), rel=1e-6, abs=0)


def test_fisher_agrees_with_the_normal_limit_when_every_count_is_huge():
    n, deviation = 400_000_000, 5000
    tables = [(n // 4 + z * deviation, n // 2, n // 2, n) for z in (-2, 0, 1, 6)]
    for (both, *_), rule in zip(tables, compute_measures(tables), strict=True):
        z = (both - 0.5 - n // 4) / deviation
        assert rule["p_value"] == pytest.approx(math.erfc(z / math.sqrt(2)) / 2, rel=1e-5, abs=0)


@pytest.mark.parametrize("correction", ["bonferroni", "holm", "bh", "none"])
def test_corrections_match_their_definitions(correction):
    tables = [(both, 20, 20, 100) for both in (14, 12, 10, 10, 9, 8, 7, 3)]
    p, m = [float(oracle.compute_fisher_p_value(*table)) for table in tables], len(tables)
    expected = {
        "bonferroni": [value * m for value in p],
        "holm": [max(p[j] * (m - j) for j in range(i + 1)) for i in range(m)],
        "bh": [min(p[j] * m / (j + 1) for j in range(i, m)) for i in range(m)],
        "none": p,
    }[correction]
    rules = compute_measures(tables, correction=correction)
    assert [rule["adjusted_p_value"] for rule in rules] == pytest.approx(
        [min(value, 1) for value in expected]
    )
    assert len(compute_measures(tables, correction=correction, max_p_value=0.05)) == sum(
        value <= 0.05 for value in expected
    )


@pytest.mark.parametrize(("trials", "expected"), [(1, 0.3), (12, 0.5), (40, 20), (200, 17), (60, 57)])
def test_tail_bounds_exceed_the_binomial_and_are_tight_for_small_p(trials, expected):
    engine, p = DuckEngine(ResourceConfig()), expected / trials
    terms = [math.comb(trials, k) * p**k * (1 - p) ** (trials - k) for k in range(trials + 1)]
    for name, get_tail in (("least", lambda k: terms[k:]), ("most", lambda k: terms[: k + 1])):
        bound = engine.render(
            f"rules/significance.log_p_at_{name}", count="k", expected=expected, trials=trials
        )
        for k, log_p in engine.connection.sql(f"select k, {bound} from range({trials + 1}) t(k)").fetchall():
            exact = math.log(sum(get_tail(k)))
            assert exact - 1e-9 <= log_p <= (exact + 0.12 if exact < -7 else 0)
    engine.close()


def test_p_that_underflows_still_sorts():
    result = fim_sql.mine(parse_baskets("AB*900 CD*1000 E*9000"), min_count=2)
    assert [
        row["antecedent"] for row in fetch_rows(result.find_rules(sort="p_value", null_model="independence"))
    ][:2] in (
        [["C"], ["D"]],
        [["D"], ["C"]],
    )


def test_a_redundant_rule_is_dropped():
    result = fim_sql.mine(parse_baskets("ABE ABE BE A C"), min_count=2, min_confidence=1, max_consequent=1)
    assert format_rules(result.find_rules(non_redundant=True)) == {"B>E", "E>B"}


def test_a_rule_two_items_shorter_makes_one_redundant():
    # A>Y has confidence 23/30 and ABC>Y 3/4, but AB>Y and AC>Y fall short of the threshold.
    result = fim_sql.mine(
        parse_baskets("AY*20 ABCY*3 ABC AB*3 AC*3 BC*9"), min_count=3, min_confidence=0.5, consequent="Y"
    )
    assert format_rules(result.find_rules()) == {"A>Y", "ABC>Y"}
    assert format_rules(result.find_rules(non_redundant=True)) == {"A>Y"}


def test_best_rules_lists_one_direction_of_a_pair():
    assert format_rules(fim_sql.mine(parse_baskets("AB*4 A*2 C*6"), min_count=2).best_rules()) == {"B>A"}


@pytest.mark.parametrize("measure", ["confidence", "support", *MEASURES[:-1]])
def test_any_measure_sorts(measure):
    result = fim_sql.mine(parse_baskets("ABC*3 AB*2 AC BC*4 A D*3"), min_count=2)
    values = [row[measure] for row in fetch_rows(result.find_rules(sort=measure))]
    assert len(set(values)) > 1
    assert values == sorted(values, reverse=True)
