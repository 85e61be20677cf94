"""Findings are significant, come from several customers, differ from each other and have a value."""

import csv
import io
import json
from pathlib import Path

import pytest
from helpers import DATA, ROOT, fetch_rows, format_rules, needs_data, parse_baskets, run_cli
from independent_baskets import (
    SIZE_DISTRIBUTIONS,
    generate_independent_baskets,
    inject_association,
    write_lines,
)
from jobs import ORDERS

import fim_sql

PASTA = {"spaghetti", "tomato sauce", "minced beef", "parmesan", "basil"}


def fetch_finding_itemsets(relation):
    return [
        frozenset(row["antecedent"] + row["consequent"])
        for row in fetch_rows(relation)
        if row["beats_chance"]
    ]


def mine_customers(path, notations):
    """Mine {customer: notation}. A name that ends in `*` is a different customer for each basket."""
    with Path(path).open("w") as file:
        file.write("basket,item,who\n")
        for name, notation in notations.items():
            for number, basket in enumerate(parse_baskets(notation)):
                customer = f"{name}{number}" if name.endswith("*") else name
                file.writelines(f"{name}-{number},{item},{customer}\n" for item in basket)
    return fim_sql.mine(path, basket="basket", item="item", customer="who", min_count=2)


@pytest.mark.parametrize("segments", [1, 2])
@pytest.mark.parametrize("sizes", SIZE_DISTRIBUTIONS)
def test_unrelated_items_give_no_finding(working_directory, sizes, segments):
    lines = write_lines(
        "lines.csv",
        generate_independent_baskets(segments, 4000, 80, sizes, dense_item_shares=[0.8]),
        segments,
    )
    by = "store" if segments > 1 else None
    with fim_sql.mine(lines, basket="basket", item="item", by=by, min_count=15, max_size=3) as result:
        rows = fetch_rows(result.best_rules())
        assert "No rule beats chance" in result.notes[0]
        assert [row["beats_chance"] for row in rows] == [False] * 10
        counts = [row["support_count"] for row in rows]
        assert counts == sorted(counts, reverse=True)
        assert counts[0] == result.rules.max("support_count").fetchall()[0][0]
        if sizes == "lognormal":
            assert len(result.find_rules(max_p_value=0.01, null_model="independence")) > 100
            assert len(result.find_rules(max_p_value=0.01)) == 0


@pytest.mark.parametrize("options", [{"only": "closed"}, {"only": "maximal", "customer": "customer"}])
def test_condensed_itemsets_with_a_universal_item_give_findings(working_directory, options):
    baskets = enumerate(["ABZ"] * 40 + ["CDZ"] * 40)
    lines = "".join(f"{key},{item},{key}\n" for key, basket in baskets for item in basket)
    (working_directory / "lines.csv").write_text("basket,item,customer\n" + lines)
    findings = fim_sql.mine("lines.csv", min_count=2, **options).best_rules()
    assert sorted(map(sorted, fetch_finding_itemsets(findings))) == [list("ABZ"), list("CDZ")]
    assert [row["lift"] for row in fetch_rows(findings)] == [2, 2]


def test_maximal_itemsets_of_unrelated_items_give_no_finding():
    result = fim_sql.mine(
        generate_independent_baskets(1, 3000, 40, "lognormal"), min_count=60, only="maximal"
    )
    assert fetch_finding_itemsets(result.best_rules()) == []
    assert "mine without `only`" in result.notes[0]


def test_rare_coincidences_above_a_low_threshold_are_not_findings():
    with fim_sql.mine(generate_independent_baskets(3, 3000, 3000, "uniform"), min_count=2) as result:
        assert result.rules.max("lift").fetchall()[0][0] > 100
        assert fetch_finding_itemsets(result.best_rules()) == []


@pytest.mark.parametrize("sizes", ["constant", "lognormal"])
def test_injected_pairs_are_the_only_findings(sizes):
    baskets = generate_independent_baskets(4, 30_000 if sizes == "constant" else 12_000, 300, sizes)
    pairs = [(f"i{rank}", f"i{49 - rank}") for rank in range(5, 25)]
    for seed, pair in enumerate(pairs):
        inject_association(seed, baskets, pair, 3)
    with fim_sql.mine(baskets, min_count=30, max_size=3, min_confidence=0.05) as result:
        assert set(fetch_finding_itemsets(result.best_rules(30))) == set(map(frozenset, pairs))


def test_a_long_finding_needs_each_item_of_its_antecedent():
    baskets = generate_independent_baskets(5, 6000, 60, "lognormal")
    for basket in baskets:
        basket.update(["gin"] if {"i3", "i4"} <= basket else [], ["tonic"] if "i8" in basket else [])
    for basket in baskets[::7]:
        basket.add("gin")
    with fim_sql.mine(baskets, min_count=20, max_size=3) as result:
        findings = fetch_finding_itemsets(result.best_rules(100))
    assert {"i8", "tonic"} in findings
    assert [items for items in findings if len(items) > 2] == [{"i3", "i4", "gin"}]


@pytest.mark.parametrize("options", [{}, {"by": "store"}, {"only": "closed"}])
def test_near_duplicates_rank_after_other_bundles(options):
    with fim_sql.mine(ORDERS, min_count=10, **options) as result:
        findings = fetch_finding_itemsets(result.best_rules(100))
        assert findings[:10] == fetch_finding_itemsets(result.best_rules())
    assert sum(items <= PASTA for items in findings[:8]) == 1
    assert sum(items <= PASTA for items in findings) >= 10
    assert options.get("by") or len(set(findings)) == len(findings)


def test_a_run_without_all_subsets_gives_the_same_findings_twice():
    with fim_sql.mine(
        parse_baskets("ABCDE*9 ABCF*8 ABG*7 AH*6 BH*5 CG*9"), min_count=5, only="maximal", max_consequent=1
    ) as result:
        assert fetch_rows(result.best_rules()) == fetch_rows(result.best_rules()) != []


def test_one_customers_habit_is_no_finding(working_directory):
    with mine_customers("lines.csv", {"ann": "AB*30", "*": "CD*30"}) as result:
        [finding] = fetch_rows(result.best_rules())
        assert ({*finding["antecedent"], *finding["consequent"]}, finding["customers"]) == ({"C", "D"}, 30)
        assert len(result.best_rules(min_customers=31)) == 0


def test_repeat_purchases_lower_the_rank_or_remove_a_finding(working_directory):
    habits = {f"own{n}": f"{chr(0x4E00 + n)}{chr(0x5E00 + n)}*40" for n in range(30)}
    with mine_customers(
        "lines.csv", {**habits, "ann": "AB*60 EF*8", "few*": "AB*5 EF*20", "*": "CD*25"}
    ) as result:
        assert fetch_finding_itemsets(result.best_rules(3)) == [{"C", "D"}, {"E", "F"}]


def test_overlapping_categories_are_reported_and_give_no_finding():
    baskets = generate_independent_baskets(6, 2000, 40, "uniform")
    categories = {f"i{n}": [f"shelf{n % 8}", f"aisle{n % 4}"] for n in range(40)} | {
        "i32": ["shelf0", "aisle1"]
    }
    with fim_sql.mine(baskets, categories=categories, min_count=100, max_size=2) as result:
        assert "not a tree: 'level1=shelf0' lies in both" in result.summary["notes"][0]
        assert "level1=shelf0>level2=aisle0" in format_rules(result.find_rules(min_confidence=0.9))
        assert fetch_finding_itemsets(result.best_rules()) == []


def test_mine_prints_the_list_that_best_rules_gives(working_directory):
    flags = ["--products", ROOT / "examples" / "products.csv", "--label", "name", "--customer", "customer"]
    printed = run_cli("mine", ORDERS, *flags, "--db", "shop.duckdb").stdout.split("──\n")[1].splitlines()
    rows = list(csv.DictReader(io.StringIO(run_cli("best-rules", "shop.duckdb").stdout)))
    assert len(rows) == 10
    for line, row in zip(printed, rows, strict=False):
        assert line.startswith(", ".join(json.loads(row["antecedent_labels"])))
        assert line.endswith(" " + row["customers"])
    with fim_sql.load("shop.duckdb") as result:
        assert [row["antecedent"] for row in fetch_rows(result.best_rules())] == [
            json.loads(row["antecedent"]) for row in rows
        ]
        assert {"sardines", "cat litter"} not in fetch_finding_itemsets(result.best_rules(100))
        across = fetch_finding_itemsets(result.best_rules(100, across="department", measures="p_value"))
        assert {"jam", "butter"} in across
        assert {"crisps", "peanuts"} not in across


def test_mine_says_when_nothing_beats_chance():
    process = run_cli("mine", "-", "--layout", "basket", input="a,b\na,b\na,c\nb,c\n")
    assert "The commonest rules" in process.stdout
    assert "No rule beats chance" in process.stdout


@pytest.mark.parametrize("options", [{}, {"customer": "customer", "by": "store"}])
def test_any_limit_gives_a_prefix_of_all_findings(options):
    with fim_sql.mine(ORDERS, min_count=8, products=ROOT / "examples" / "products.csv", **options) as result:
        all_findings = fetch_rows(result.best_rules(limit=None))
        assert len(all_findings) > 20
        for limit in (1, 3, 14):
            assert fetch_rows(result.best_rules(limit)) == all_findings[:limit]


def test_anonymous_baskets_support_a_finding_but_are_not_customers(working_directory):
    with mine_customers("lines.csv", {"ann": "AB*2", "bob": "AB", "": "AB*37 CD*30"}) as result:
        findings = fetch_rows(result.best_rules(sort="customers"))
        assert [(row["customers"], row["top_customer_share"]) for row in findings] == [(2, 0.05), (0, 0)]
        assert [row["beats_chance"] for row in findings] == [True, True]
        assert fetch_finding_itemsets(result.best_rules(min_customers=1)) == [{"A", "B"}]


def test_findings_of_similar_products_rank_last():
    baskets = parse_baskets("AB*60 CD*45 EF*30") + [[f"x{n % 17}", f"y{n % 19}"] for n in range(646)]
    categories = dict(zip("ABCDEFGH", ["cola"] * 2 + ["meat", "bread"] * 3, strict=True))
    products = [{"item": item, "name": f"Name {item}", "category": categories[item]} for item in categories]
    with (
        fim_sql.mine(baskets, min_count=5) as plain,
        fim_sql.mine(baskets, min_count=5, products=products) as result,
    ):
        assert fetch_finding_itemsets(plain.best_rules()) == [{*"AB"}, {*"CD"}, {*"EF"}]
        assert fetch_finding_itemsets(result.best_rules()) == [{*"CD"}, {*"EF"}, {*"AB"}]


def test_uncategorized_products_are_in_no_finding():
    baskets, categories = parse_baskets("AX*30 AY*30 BC*40"), {"A": "a", "B": "b", "C": "c"}
    with fim_sql.mine(baskets, categories=categories, roll_up="level1", min_count=5) as result:
        assert "(uncategorized)>a" in format_rules(result.rules)
        assert fetch_finding_itemsets(result.best_rules()) == [{"b", "c"}]


@pytest.mark.parametrize("options", [{}, {"only": "maximal"}])
def test_a_finding_has_missed_baskets_and_a_value_per_point(working_directory, options):
    prices = {"A": 1, "B": 2, "C": 5, "D": 30}
    baskets = enumerate(parse_baskets("AB*80 A*20 B*40 CD*45 C*5 D*30"))
    lines = "".join(f"{key},{item},{prices[item]}\n" for key, basket in baskets for item in basket)
    Path("lines.csv").write_text("basket,item,price\n" + lines)
    with fim_sql.mine("lines.csv", value="price", min_count=5, **options) as result:
        columns = "antecedent, missed_baskets, value_per_point, top_customer_share"
        by_missed_baskets = result.best_rules(sort="missed_baskets").select(columns).fetchall()
        assert by_missed_baskets == [(["A"], 20, 2, None), (["C"], 5, 15, None)]
        assert (
            result.best_rules(1, sort="value_per_point").select(columns).fetchall() == by_missed_baskets[1:]
        )


@pytest.mark.parametrize(
    ("sort", "option"), [("value_per_point", "value"), ("top_customer_share", "customer")]
)
def test_a_sort_names_the_option_that_the_run_lacks(sort, option):
    with (
        fim_sql.mine(parse_baskets("AB*3 C"), min_count=2) as result,
        pytest.raises(fim_sql.UsageError, match=f"{option}.COL"),
    ):
        result.best_rules(sort=sort)


@needs_data
def test_groceries_has_the_known_findings():
    with fim_sql.mine(DATA / "groceries.csv", layout="basket", min_count=20) as result:
        findings = fetch_finding_itemsets(result.best_rules(20))
        [top_rule] = fetch_rows(result.find_rules(sort="support", limit=1, measures="adjusted_lift"))
    assert {"liquor", "bottled beer"} in findings
    assert {"berries", "whipped/sour cream"} in findings
    assert {*top_rule["antecedent"], *top_rule["consequent"]} == {"whole milk", "other vegetables"}
    assert top_rule["lift"] > 1.5
    assert 1 < top_rule["adjusted_lift"] < 1.1
