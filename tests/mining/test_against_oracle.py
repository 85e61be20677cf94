"""Random baskets and random combinations of options, against the oracle."""

import random
from collections import Counter

import duckdb
import oracle
import pytest
from cases import Case, assert_matches_oracle, cases, fetch_rules_by_sides, write_lines
from helpers import fetch_rows
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from plans import PLANS

import fim_sql
from fim_sql.mining.baskets import WORD_BITS


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("cases") / "lines.csv"


def generate_bundled_baskets(rng):
    """Baskets that fill more than one block of a bitmap, with more items than a mask has bits."""
    bundles = [rng.sample(range(200), 6) for _ in range(60)]
    return [
        [f"i{n}" for n in rng.sample(rng.choice(bundles), 5) + rng.sample(range(70), 2)] for _ in range(1100)
    ]


BUNDLED = generate_bundled_baskets(random.Random(3))


def fetch_support_counts(result):
    return {frozenset(row["items"]): row["support_count"] for row in fetch_rows(result.itemsets)}


def mine_case(case, path, **more):
    lines = write_lines(case.lines, path)
    if "connection" in more:  # Spark gives a CSV file's columns no types.
        lines = more["connection"].read.csv(str(lines), header=True, inferSchema=True)
    return fim_sql.mine(lines, basket="basket", item="item", **case.options, **more)


@settings(max_examples=settings().max_examples // 2)
@given(case=cases)
def test_random_options_match_oracle(case, path):
    with mine_case(case, path) as result:
        assert_matches_oracle(result, case)


def check_plan(forced, case, path, **engine):
    """The kernels that counted, once the answer is right and each was the one asked for."""
    with mine_case(case, path, **forced.options, **engine) as result:
        assert_matches_oracle(result, case)
        levels = fetch_rows(result.levels)
    required = levels[0]["size"] - 1 if levels else 0
    for level in levels:
        assert level["kernel"] in (*forced.allowed_kernels(level["size"] - required), "cubes"), level
        assert level["candidates"] - level["pruned"] >= level["frequent"], level
    return {level["kernel"] for level in levels if level["frequent"]}


def build_deep_case(**options):
    """Deep enough for every kernel, with an implied item and baskets for two words."""
    rng = random.Random(5)
    drawn = [
        (rng.choice(["north", "south"]), rng.sample("ABCDEFG", rng.randint(3, 7)), rng.randint(-2, 9))
        for _ in range(24)
    ]
    drawn = [
        (segment, [*items, *"H" * ("A" in items or "G" in items)], price) for segment, items, price in drawn
    ]
    return Case(drawn, options, copies=9, filler_count=57)


@pytest.mark.parametrize("name", PLANS)
def test_every_plan_matches_oracle(name, path, monkeypatch):
    forced, seen = PLANS[name], set()
    forced.apply(monkeypatch)

    @settings(max_examples=settings().max_examples // 4)
    @given(case=cases)
    @example(case=build_deep_case(min_count=9, value="value", max_consequent=1))
    @example(case=build_deep_case(min_count=27, only="maximal", containing=["G"], max_consequent=1))
    @example(case=build_deep_case(min_count=18, by="segment", only="closed"))
    @example(
        case=Case([("north", list("ABCD"), 1)] * 2 + [("north", ["A"], 1)], {"min_count": 2, "max_size": 3})
    )
    def check(case):
        seen.update(check_plan(forced, case, path))

    check()
    assert forced.required_kernel in seen


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("bitmaps in blocks", {"min_count": 27, "by": "segment", "value": "value", "max_size": 4}),
        ("masks", {"min_support": "1/5", "only": "maximal"}),
        ("bitmaps in blocks", {"min_support": "1/4", "only": "closed"}),
        ("tidsets", {"min_support": "1/4", "only": "closed"}),
        ("hypercubes", {"min_count": 45, "max_consequent": 1}),
    ],
)
def test_spark_plans_match_oracle(name, options, spark, path, monkeypatch):
    PLANS[name].apply(monkeypatch)
    chosen = build_deep_case(**options | {"max_consequent": 1})
    assert len(check_plan(PLANS[name], chosen, path, connection=spark, store=False)) > 2


@settings(max_examples=settings().max_examples // 30, phases=[Phase.generate])
@given(case=cases.filter(lambda case: len(case.rows) > 8), name=st.sampled_from(list(PLANS)))
def test_spark_matches_oracle_on_random_cases(case, name, spark, path):
    with pytest.MonkeyPatch.context() as monkeypatch:
        PLANS[name].apply(monkeypatch)
        check_plan(PLANS[name], case, path, connection=spark, store=False)


@pytest.mark.parametrize(
    "name", ["bitmaps in one row", "bitmaps in blocks", "masks", "masks of several words"]
)
@pytest.mark.parametrize("only", [None, "closed", "maximal"])
def test_hundreds_of_frequent_items(name, only, monkeypatch):
    PLANS[name].apply(monkeypatch)
    result = fim_sql.mine(BUNDLED, min_count=3, no_rules=True, only=only)
    expected = oracle.Answer(BUNDLED, min_count=3, only=only).itemsets
    assert len(frozenset().union(*expected)) > 2 * WORD_BITS
    assert fetch_support_counts(result) == expected


@pytest.mark.parametrize("max_size", [None, 3, 4])
def test_hypercubes_are_exported_completely_by_descending_support(max_size, path, monkeypatch):
    PLANS["hypercubes"].apply(monkeypatch)
    chosen, out = build_deep_case(min_count=9, max_size=max_size), path.with_suffix(".parquet")
    levels = fetch_rows(mine_case(chosen, path, itemsets_out=out).levels)
    expected = oracle.Answer([*chosen.group_baskets()[None].values()], **chosen.options).itemsets
    listed = duckdb.sql(f"select items, support_count, size from '{out}'").fetchall()
    assert sorted((items, count) for items, count, _ in listed) == sorted(
        (sorted(s), n) for s, n in expected.items()
    )
    assert [count for _, count, _ in listed] == sorted(expected.values(), reverse=True)
    assert {row["size"]: row["frequent"] for row in levels if row["frequent"]} == Counter(map(len, expected))
    assert any("perfect extensions" in row["reason"] for row in levels)


def test_pairs_of_repeated_baskets_are_counted_by_masks():
    baskets = [list("ABCDEFGH")] * 300 + [list("ABCDEFG")] * 200
    result = fim_sql.mine(baskets, min_count=250, no_rules=True)
    assert fetch_rows(result.levels)[1]["kernel"] == "masks"
    assert fetch_support_counts(result) == oracle.Answer(baskets, min_count=250).itemsets


@settings(max_examples=settings().max_examples // 5)
@given(case=cases, confidence=st.sampled_from(["0", "1/2", "1"]), max_consequent=st.sampled_from([1, 9]))
def test_a_stored_run_answers_as_mining_again_would(case, confidence, max_consequent, path):
    db = path.with_suffix(".duckdb")
    mine_case(case, path, db=db).close()
    changed = {"min_confidence": confidence, "max_consequent": max_consequent}
    with fim_sql.load(db) as stored:
        assert_matches_oracle(stored, case)
        listed = fetch_rules_by_sides(stored.find_rules(**changed))
        non_redundant_rules = fetch_rules_by_sides(stored.find_rules(non_redundant=True, **changed))
        generators = [] if "only" in case.options else fetch_rows(stored.find_itemsets(only="generators"))
    for segment, baskets in case.group_baskets().items():
        answer = oracle.Answer([list(basket) for basket in baskets.values()], **case.options)
        expected = answer.generate_rules(**case.options | changed)
        assert {key[1:]: row["confidence"] for key, row in listed.items() if key[0] == segment} == {
            rule: count / left for rule, (count, left, _) in expected.items()
        }
        assert {key[1:] for key in non_redundant_rules if key[0] == segment} == oracle.find_non_redundant(
            expected
        )
        if "only" not in case.options:
            assert {frozenset(row["items"]) for row in generators if row.get("segment") == segment} == {
                itemset for itemset in answer.itemsets if answer.is_kind(itemset, "generators", 0)
            }
