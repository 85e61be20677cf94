"""Applying rules to other baskets: `recommend(method="rules")` and `evaluate`."""

import random

import oracle
import pytest
from cases import LETTERS, cases, fetch_rules_by_sides, write_lines
from helpers import ROOT, fetch_rows, parse_baskets
from hypothesis import given, settings

import fim_sql

EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("applying")


def generate_holdout(case):
    rng = random.Random(repr(case.rows))
    segments = [*case.group_baskets(), "unseen"]
    carts = [
        (rng.choice(segments), number, rng.sample([*LETTERS, "Z", "x1"], rng.randint(0, 6)))
        for number in range(12)
    ]
    return carts, [(segment, number, item, 0) for segment, number, cart in carts for item in cart or [None]]


@settings(max_examples=settings().max_examples // 2)
@given(case=cases)
def test_recommendations_and_holdout_counts_match_oracle(case, directory):
    carts, lines = generate_holdout(case)
    other = write_lines(lines, directory / "other.csv")
    with fim_sql.mine(
        write_lines(case.lines, directory / "lines.csv"), basket="basket", item="item", **case.options
    ) as result:
        recommended, evaluated = (
            fetch_rows(result.recommend(other, method="rules")),
            fetch_rules_by_sides(result.evaluate(other)),
        )
        for_first_cart = fetch_rows(result.recommend(carts[0][2], method="rules"))

    def list_offers(listed):
        assert [row["rank"] for row in listed] == list(range(1, len(listed) + 1))
        return [(row["item"], row["confidence"], row["lift"]) for row in listed]

    expected_rules = set()
    for segment, mined in case.group_baskets().items():
        rules = oracle.Answer([list(basket) for basket in mined.values()], **case.options).generate_rules(
            **case.options
        )
        own = {
            str(number): set(cart)
            for cart_segment, number, cart in carts
            if "by" not in case.options or cart_segment == segment
        }
        for number, cart in own.items():
            listed = [row for row in recommended if row["basket"] == number]
            assert list_offers(listed) == oracle.rank_recommendations(rules, len(mined), cart)
            assert all(set(row["antecedent"]) <= cart for row in listed)
        listed = [row for row in for_first_cart if row.get("segment") == segment]
        assert list_offers(listed) == oracle.rank_recommendations(rules, len(mined), carts[0][2])
        for left, right in rules:
            expected_rules.add((segment, left, right))
            fired, hits, right_count = (
                sum(side <= cart for cart in own.values()) for side in (left, left | right, right)
            )
            row = evaluated[segment, left, right]
            assert (row["fired"], row["hits"], row["holdout_confidence"]) == (
                fired,
                hits,
                hits / fired if fired else None,
            )
            assert row["holdout_lift"] == (
                hits * len(own) / (fired * right_count) if fired * right_count else None
            )
    assert evaluated.keys() == expected_rules


@pytest.fixture(scope="module")
def a_implies_b():
    return fim_sql.mine(parse_baskets("AB*2 B*30"), min_count=2)


@pytest.mark.parametrize(("cart", "offered"), [("AZ", ["B"]), ("AB", []), ("Z", []), ("", [])])
def test_a_cart_gets_the_consequents_that_it_lacks(a_implies_b, cart, offered):
    assert [row["item"] for row in fetch_rows(a_implies_b.recommend(list(cart), method="rules"))] == offered


def test_evaluate_recounts_a_rule(a_implies_b):
    [row] = fetch_rows(a_implies_b.evaluate(parse_baskets("AB A C")))
    assert (row["confidence"], row["fired"], row["hits"], row["holdout_confidence"]) == (1, 2, 1, 0.5)


def test_the_limit_is_for_each_basket():
    result = fim_sql.mine(parse_baskets("ABC*2 AB"), min_count=2)
    assert result.recommend(parse_baskets("A C"), limit=1, method="rules").select(
        "basket, item"
    ).fetchall() == [
        (1, "B"),
        (2, "A"),
    ]


def test_another_measure_can_rank():
    result = fim_sql.mine(parse_baskets("AB*3 AC*2 B*20"), min_count=2)
    assert [row["item"] for row in fetch_rows(result.recommend(["A"], method="rules"))] == ["B", "C"]
    assert [row["item"] for row in fetch_rows(result.recommend(["A"], sort="lift"))] == ["C", "B"]


def test_the_case_of_a_cart_matters_as_it_did_in_the_run():
    result = fim_sql.mine([["Milk", "Bread"]] * 2 + [["tea"]], min_count=2, ignore_case=True)
    assert result.recommend([" MILK"], method="rules").select("item").fetchall() == [("Bread",)]
    assert result.recommend([["milk"]], method="rules").select("item").fetchall() == [("Bread",)]


def test_baskets_with_no_segment_column_take_the_segment_named():
    result = fim_sql.mine(EXAMPLES / "orders.csv", by="store", min_support=0.05)
    in_a_file, as_a_cart = (
        result.recommend(carts, segment="seaside", method="rules") for carts in ([["ketchup"]], ["ketchup"])
    )
    assert fetch_rows(in_a_file) == fetch_rows(as_a_cart) != []
    with pytest.raises(fim_sql.UsageError, match="Did you mean 'seaside'"):
        result.recommend(["ketchup"], segment="seasid", method="rules")


def test_an_excluded_item_brings_no_category_into_a_cart_in_any_case():
    categories = {"A": ["dairy"], "B": ["dairy"], "C": ["fruit"]}
    result = fim_sql.mine(
        parse_baskets("AC*2 BC*2 D*3"), categories=categories, exclude="A", ignore_case=True, min_count=2
    )
    assert fetch_rows(result.recommend(["b"], method="rules")) != []
    assert fetch_rows(result.recommend(["a"], method="rules")) == []


def test_unknown_items_and_segments_are_named(working_directory):
    result = fim_sql.mine(EXAMPLES / "orders.csv", by="store", min_support=0.05)
    result.recommend(["Milk"], method="rules")
    assert result.notes == ["This run does not know 'Milk'. Did you mean 'milk'?"]
    (working_directory / "new.csv").write_text("order_id,store,product\n1,City,jam\n2,city,jam\n")
    result.evaluate("new.csv")
    assert result.notes == ["1 baskets are in segments with no rules: 'City'."]


def test_an_option_for_files_is_refused_with_a_cart(a_implies_b):
    with pytest.raises(fim_sql.UsageError, match="`where`"):
        a_implies_b.recommend(["A"], where="false", method="rules")


def test_a_list_of_file_names_is_not_read_as_a_cart():
    result, path = fim_sql.mine(EXAMPLES / "orders.csv", min_support=0.05), EXAMPLES / "next_month.csv"
    with pytest.raises(fim_sql.UsageError, match="is a file and no item"):
        result.recommend([str(path)])
    assert len(result.recommend([path], limit=1)) == 300
