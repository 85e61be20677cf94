"""Segments, categories and value."""

import logging

import duckdb
import oracle
import pytest
from cases import write_lines
from helpers import fetch_counts, fetch_rows, parse_baskets
from hypothesis import given, settings
from hypothesis import strategies as st
from plans import PLANS

import fim_sql

TREE = {"A": ["dairy", "fresh"], "B": ["dairy", "fresh"], "C": ["fruit", "fresh"], "D": ["soap", "home"]}


def write_segmented_lines(working_directory, notations):
    lines = [
        (segment, number, item, 1)
        for segment, notation in notations.items()
        for number, basket in enumerate(parse_baskets(notation))
        for item in basket
    ]
    return write_lines(lines, working_directory / "lines.csv")


def test_segments_remove_an_association_caused_by_pooling(working_directory):
    path = write_segmented_lines(working_directory, {"x": "AB*4 A*2 B*2 C", "y": "AB A*2 B*2 C*4"})
    by_segment = fim_sql.mine(path, basket="basket", item="item", by="segment", min_count=1)
    pooled = fim_sql.mine(path, basket=["segment", "basket"], item="item", min_count=1)
    assert by_segment.rules.filter("antecedent = ['A']").select("segment, lift").fetchall() == [
        ("x", 1),
        ("y", 1),
    ]
    assert pooled.rules.filter("antecedent = ['A']").select("lift").fetchall() == [(10 / 9,)]
    for table in ("itemsets", "rules", "items", "transactions", "pcy_buckets"):
        assert "segment" in getattr(by_segment, table).columns


def test_many_segments_take_no_more_statements_than_two(working_directory, caplog):
    def count_statements(segments):
        caplog.clear()
        path = write_segmented_lines(working_directory, {f"s{n}": "ABC*2 AB D" for n in range(segments)})
        with caplog.at_level(logging.DEBUG, "fim_sql"):
            assert (
                fim_sql.mine(path, by="segment", min_count=2, algorithm="apriori").summary["rules"]
                == 12 * segments
            )
        return len(caplog.records)

    assert count_statements(300) == count_statements(2)


@pytest.mark.parametrize("name", PLANS)
def test_across_levels_no_itemset_holds_an_item_and_its_ancestor(name, monkeypatch):
    forced, seen = PLANS[name], set()
    forced.apply(monkeypatch)

    @settings(max_examples=settings().max_examples // 12)
    @given(
        drawn=st.lists(st.lists(st.sampled_from("ABCDE"), max_size=5), max_size=30),
        threshold=st.sampled_from([{"min_count": 2}, {"min_count": 3, "max_size": 3}, {"top": 20}]),
        items=st.sampled_from([{}, {"containing": ["level1=dairy"]}, {"exclude": ["A", "level2=home"]}]),
    )
    def check(drawn, threshold, items):
        seen.update(
            check_across_levels(
                [*drawn, *parse_baskets("ABCDE*3 A B C D E")], threshold | items | forced.options
            )
        )

    check()
    assert all(kernel in forced.allowed_kernels(size) for size, kernel in seen if size > 3)
    assert max(size for size, _ in seen) > 3


def check_across_levels(plain, options):
    """The sizes of the levels, with their kernels, once the answer is right."""
    above = {item: [f"level{n}={name}" for n, name in enumerate(names, 1)] for item, names in TREE.items()}
    chains = [{item, *names} for item, names in above.items()]
    kept = [[item for item in basket if item not in options.get("exclude", ())] for basket in plain]
    answer = oracle.Answer(
        [basket + [name for item in basket for name in above.get(item, ())] for basket in kept],
        allowed=lambda itemset: all(len(itemset & chain) < 2 for chain in chains),
        **options,
    )
    result = fim_sql.mine(plain, categories=TREE, **options)
    assert {
        frozenset(row["items"]): row["support_count"] for row in fetch_rows(result.itemsets)
    } == answer.itemsets
    assert result.summary["rules"] == len(answer.generate_rules())
    return enumerate((row["kernel"] for row in fetch_rows(result.levels)), 1)


def test_rolling_up_groups_items_with_no_category():
    result = fim_sql.mine(parse_baskets("AB AE BE"), categories=TREE, roll_up="level1", min_count=2)
    assert fetch_counts(result.itemsets) == {"dairy": 3, "(uncategorized)": 2, "(uncategorized)dairy": 2}


def test_a_cart_is_rolled_up_to_its_categories(working_directory):
    fim_sql.mine(parse_baskets("AD*2 C*3"), categories=TREE, roll_up="level1", min_count=2, db="shop.duckdb")
    stored = fim_sql.load("shop.duckdb")
    assert stored.recommend(["B"], method="rules").select("item").fetchall() == [("soap",)]
    assert stored.recommend([["B"]], method="rules").select("item").fetchall() == [("soap",)]


def test_value_may_be_an_expression_and_sorts(working_directory):
    (working_directory / "sales.csv").write_text(
        "order,item,Qty,Price\n1,A,2,1.50\n1,B,1,10.00\n1,A,1,1.50\n2,A,1,1.50\n2,B,,9.00\n3,A,4,0.10\n3,C,1,99.00\n"
    )
    result = fim_sql.mine("sales.csv", value="qty * price", min_count=2)
    assert result.find_itemsets(sort="value").select("items, value").fetchall() == [
        (["A", "B"], 16),
        (["B"], 10),
        (["A"], 6.4),
    ]
    assert {row["value"] for row in fetch_rows(result.find_rules(sort="value", min_confidence=0))} == {16}
    rolled = fim_sql.mine("sales.csv", value="qty * price", min_count=3, categories=TREE, roll_up="level1")
    assert rolled.itemsets.select("items, value").fetchall() == [(["dairy"], 16.4)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"categories": TREE, "only": "closed"}, "`only` cannot go with `categories`"),
        ({"categories": TREE, "containing": ["A", "level1=dairy"]}, "its own category"),
        ({"roll_up": "level1"}, "`categories`"),
        ({"value": "price"}, "long layout"),
    ],
)
def test_incompatible_options_are_named_in_the_error(options, cause):
    with pytest.raises(fim_sql.UsageError, match=cause):
        fim_sql.mine(parse_baskets("AB*2"), **options)


def test_a_basket_value_may_exceed_the_line_value_limit():
    lines = duckdb.sql("select 1 as basket, unnest(['a', 'a', 'b', 'c']) as item, 9e11 as price")
    result = fim_sql.mine(lines, basket="basket", item="item", value="price", min_count=1, no_rules=True)
    values = {"".join(row["items"]): row["value"] for row in fetch_rows(result.itemsets)}
    assert (values["a"], values["bc"], values["abc"]) == (18e11, 18e11, 36e11)
