"""The filters and orders of rules, against brute force on random baskets."""

from fractions import Fraction
from pathlib import Path

import pytest
from helpers import fetch_rows, parse_baskets
from hypothesis import given, settings
from hypothesis import strategies as st

import fim_sql

AISLES = {"A": "x", "B": "x", "C": "y", "D": "y", "E": None}  # And F is not in the table.
BASKET_LISTS = st.lists(
    st.tuples(
        st.sets(st.sampled_from("ABCDEF"), min_size=1), st.sampled_from([*"pqrs", ""]), st.sampled_from("ns")
    ),
    min_size=8,
    max_size=25,
)
filters = st.fixed_dictionaries(
    {"sort": st.sampled_from(["lift", "support", "confidence", "customers", "value", "adjusted_lift"])},
    optional={
        "across": st.just("aisle"),
        "within": st.just("Aisle"),
        "min_customers": st.integers(1, 4),
        "max_antecedent": st.integers(1, 2),
        "min_size": st.integers(2, 4),
        "max_lift": st.sampled_from([0, 1, Fraction(4, 3), 2]),
        "min_value": st.sampled_from([-3, 0, 2.5]),
        "segment": st.just("n"),
    },
)


def get_rule_key(rule):
    return rule["segment"], *rule["antecedent"], ">", *rule["consequent"]


def passes_filters(rule, options):
    left, right = ([AISLES.get(item) for item in rule[side]] for side in ("antecedent", "consequent"))
    tests = {
        "across": lambda _: None not in left + right and not set(left) & set(right),
        "within": lambda _: None not in left + right and len({*left, *right}) == 1,
        "min_customers": lambda minimum: rule["customers"] >= minimum,
        "max_antecedent": lambda maximum: len(left) <= maximum,
        "min_size": lambda minimum: len(left + right) >= minimum,
        "max_lift": lambda maximum: rule["lift"] <= float(maximum),
        "min_value": lambda minimum: rule["value"] >= minimum,
        "segment": lambda name: rule["segment"] == name,
    }
    return all(tests[name](value) for name, value in options.items() if name != "sort")


@settings(max_examples=4)
@given(baskets=BASKET_LISTS, questions=st.lists(filters, min_size=4, max_size=4))
def test_filters_orders_and_customers_agree_with_brute_force(tmp_path_factory, baskets, questions):
    baskets = [*baskets, *[(set("ABCD"), "p", "n")] * 2]
    working_directory = tmp_path_factory.mktemp("shop")
    lines = [
        f"{n},{item},{customer},{store},{ord(item) - 67}"
        for n, (items, customer, store) in enumerate(baskets)
        for item in items
    ]
    Path(working_directory, "lines.csv").write_text("\n".join(["basket,item,who,store,margin", *lines]))
    Path(working_directory, "aisles.csv").write_text(
        "item,aisle\n" + "".join(f"{i},{a or ''}\n" for i, a in AISLES.items())
    )
    options = {
        "by": "store",
        "value": "margin",
        "customer": "who",
        "max_size": 4,
        "products": working_directory / "aisles.csv",
    }
    with fim_sql.mine(
        working_directory / "lines.csv", basket="basket", item="item", min_count=2, **options
    ) as result:
        all_rules = fetch_rows(result.find_rules(measures="customers,adjusted_lift"))
        assert len(all_rules) == result.summary["rules"]
        for rule in all_rules:
            items = {*rule["antecedent"], *rule["consequent"]}
            buyers = {
                customer
                for n, (basket_items, customer, store) in enumerate(baskets)
                if items <= basket_items and store == rule["segment"] and customer
            }
            assert rule["customers"] == len(buyers)
        for options in questions:
            sort, expected = (
                options["sort"],
                {get_rule_key(rule): rule for rule in all_rules if passes_filters(rule, options)},
            )
            rules = fetch_rows(result.find_rules(**options))
            assert sorted(map(get_rule_key, rules)) == sorted(expected)
            assert [rule[sort] for rule in rules] == sorted(
                (rule[sort] for rule in expected.values()), reverse=True
            )

            best = {}
            for rule in expected.values():
                itemset = (rule["segment"], *sorted(rule["antecedent"] + rule["consequent"]))
                best[itemset] = max(best.get(itemset, (-99,)), (rule[sort], rule["confidence"]))
            first_rules = fetch_rows(
                result.find_rules(**options, one_per_itemset=True, limit=1000, measures="customers")
            )
            assert sorted((rule[sort], rule["confidence"]) for rule in first_rules) == sorted(best.values())
            assert all(rule["customers"] == expected[get_rule_key(rule)]["customers"] for rule in first_rules)


def test_itemsets_are_sorted_across_segments(working_directory):
    Path("lines.csv").write_text("basket,item,store\n1,a,n\n2,a,n\n3,b,n\n4,a,s\n4,b,s\n")
    with fim_sql.mine("lines.csv", by="store", min_count=1) as result:
        assert result.find_itemsets(limit=4).select("support").fetchall() == [(1,), (1,), (1,), (2 / 3,)]
        assert result.find_itemsets(sort="size", limit=1).select("items").fetchall() == [(["a", "b"],)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_customers": 2}, "customer.COL"),
        ({"measures": "customers"}, "customer.COL"),
        ({"across": "aisle"}, "products.FILE"),
        ({"min_value": 1}, "mined with `value=COL`"),
    ],
)
def test_a_filter_names_the_option_that_the_run_lacks(options, message):
    with fim_sql.mine(parse_baskets("AB*3 C"), min_count=2) as result:
        for question in (result.find_rules, result.best_rules):
            with pytest.raises(fim_sql.UsageError, match=message):
                question(**options)
        assert "customers" not in result.find_rules(measures="all").columns
