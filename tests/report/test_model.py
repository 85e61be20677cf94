"""What a report holds."""

import itertools
import sys

import pandas as pd
import pytest
from helpers import fetch_rows, parse_baskets, run_cli
from reports import (
    NINE_BASKETS,
    SHOPS,
    build_rule_key,
    generate_baskets,
    index_page_rules,
    mine_by_shop,
    mine_example_shop,
    read_page_data,
)

import fim_sql
from fim_sql.report import charts, product_lists, rules


@pytest.fixture(scope="module")
def shop():
    return mine_example_shop(by="store", value="quantity * unit_price", min_count=5, max_size=3)


def test_a_page_holds_the_rules_of_the_run(working_directory):
    result = mine_by_shop(SHOPS)
    path = result.report("r.html")
    assert index_page_rules(read_page_data(path)) == {
        build_rule_key(rule): (rule["support_count"], rule["antecedent_count"], rule["consequent_count"])
        for rule in fetch_rows(result.rules)
    }
    assert f"This report holds all {len(result.rules)} rules." in path.read_text("utf-8")


def test_past_the_limit_a_page_holds_the_top_of_every_sort_and_each_items_best(working_directory):
    sizes = {"large": 400, "small": 60, None: 40}
    shops = {name: generate_baskets(count, seed=count, items="ABCDEFGHIJKL") for name, count in sizes.items()}
    result = mine_by_shop(shops, value="price", max_size=4)
    data, all_rules = read_page_data(result.report("r.html", limit=1200)), fetch_rows(result.rules)
    held = index_page_rules(data)
    assert len(held) == 1200 < len(all_rules) / 4
    for segment, segment_data in zip(sizes, data["segments"], strict=True):
        segment_rules = [rule for rule in all_rules if rule["segment"] == segment]
        omitted = [rule for rule in segment_rules if build_rule_key(rule) not in held]
        assert segment_data["rules"] == len(segment_rules)
        for measure in ("support", "confidence", "lift", "value"):
            for sign in (1, -1):
                first = sorted(sign * rule[measure] for rule in segment_rules)[:20]
                assert (
                    sorted(sign * rule[measure] for rule in segment_rules if build_rule_key(rule) in held)[
                        :20
                    ]
                    == first
                )
            values = [rule[measure] for rule in omitted]
            assert segment_data["omitted"][measure] == {"lowest": min(values), "highest": max(values)}
        for item, side in itertools.product("ABCDEFGHIJKL", ("antecedent", "consequent")):
            best = max(rule["leverage"] for rule in segment_rules if item in rule[side])
            assert any(
                item in rule[side] and rule["leverage"] == best and build_rule_key(rule) in held
                for rule in segment_rules
            )


def test_past_the_limit_findings_and_short_rules_are_kept_first(working_directory):
    baskets = [*parse_baskets("ABCDEFGH*12 XY*6"), *generate_baskets(80, items="ABCDEFGHIJ")]
    result = fim_sql.mine(baskets, min_count=5)
    data, all_rules = read_page_data(result.report("r.html", limit=900)), fetch_rows(result.rules)
    held = index_page_rules(data)
    sizes = {build_rule_key(rule): len(rule["antecedent"] + rule["consequent"]) for rule in all_rules}
    assert len(held) == 900 < len(sizes) / 5
    assert min(size for key, size in sizes.items() if key not in held) == 4
    assert data["segments"][0]["omitted"]["size"] == {"lowest": 4, "highest": 8}
    findings = set(map(build_rule_key, fetch_rows(result.best_rules(limit=12))))
    assert set(index_page_rules(read_page_data(result.report("r.html", limit=len(findings))))) == findings


def test_the_bounds_of_omitted_rules_cover_their_adjusted_measures(working_directory, shop):
    data = read_page_data(shop.report("r.html", segment="city", limit=500))
    held, bounds = index_page_rules(data), data["segments"][0]["omitted"]
    for rule in fetch_rows(shop.find_rules(segment="city", measures="adjusted_lift")):
        rule["excess"] = rule["support_count"] * (1 - 1 / rule["adjusted_lift"])
        for measure in ("adjusted_lift", "excess") * (build_rule_key(rule) not in held):
            assert bounds[measure]["lowest"] - 1e-9 <= rule[measure] <= bounds[measure]["highest"] + 1e-9


def test_each_segment_has_a_rule_before_any_has_two(working_directory):
    path = mine_by_shop({"big": "ABCD*30 E*30", "middle": "AB*3 C", None: "AB*2"}).report("r.html", limit=3)
    assert {segment for segment, *_ in index_page_rules(read_page_data(path))} == {"big", "middle", None}


@pytest.mark.parametrize(
    "filters",
    [
        {"min_confidence": 0.05, "one_per_itemset": True, "segment": "seaside", "min_value": 40},
        {"consequent": "Spaghetti 500 g", "across": "category", "min_customers": 6, "max_p_value": 0.01},
    ],
)
def test_a_report_takes_the_filters_of_rules(working_directory, shop, filters):
    data = read_page_data(shop.report("r.html", **filters))
    assert (
        set(index_page_rules(data))
        == set(map(build_rule_key, fetch_rows(shop.find_rules(**filters))))
        != set()
    )
    shown = (data["whole"] or data["segments"][0])["findings"]
    assert [[data["items"][index][0] for index in finding["antecedent"]] for finding in shown] == [
        rule["antecedent"] for rule in fetch_rows(shop.best_rules(limit=12, **filters))
    ]


def test_each_segment_has_its_own_findings_and_product_lists(working_directory, shop):
    data = read_page_data(shop.report("r.html"))
    ids = [item[0] for item in data["items"]]
    for segment in data["segments"]:
        # The page corrects for the rules tested in every segment, so it may lack the command's weakest.
        expected_lifts = {
            (*rule["antecedent"], *rule["consequent"]): rule["adjusted_lift"]
            for rule in fetch_rows(shop.best_rules(limit=100, segment=segment["name"]))
        }
        lifts = {
            tuple(ids[index] for index in row["antecedent"] + row["consequent"]): row["measures"][
                "adjusted_lift"
            ]
            for row in segment["findings"]
        }
        assert next(iter(lifts)) == next(iter(expected_lifts))
        assert lifts == pytest.approx({rule: expected_lifts[rule] for rule in lifts})
        assert {
            (ids[int(item)], ids[other], count)
            for item, product in segment["products"].items()
            for other, count, _ in product.get("together", [])
        } == {
            (row["item"], row["related"], row["support_count"])
            for row in fetch_rows(shop.related(segment=segment["name"]))
            if row["source"] == "bought together" and row["lift"] > 1
        }


def test_a_list_that_is_over_the_result_limit_does_not_stop_the_report(working_directory, monkeypatch):
    def raise_limit_error(*_):
        raise fim_sql.LimitError("too many pairs")

    monkeypatch.setattr(product_lists, "find_substitutes", raise_limit_error)
    assert read_page_data(fim_sql.mine(NINE_BASKETS, min_count=2).report("r.html"))["refused_lists"] == [
        "instead"
    ]


@pytest.mark.parametrize("options", [{"by": "CardNo"}, {"where": "\"Card no\" <> 'secret-0'"}])
def test_a_page_holds_no_customer_id(working_directory, options):
    lines = [
        (f"receipt-{key}", item, f"secret-{key % 6}", f"2026-01-{key + 1:02}")
        for key in range(24)
        for item in "AB"
    ]
    frame = pd.DataFrame(lines, columns=["receipt", "item", "Card no", "day"])
    result = fim_sql.mine(
        frame, basket="receipt", item="item", customer="card_no", time="day", min_count=2, **options
    )
    page = result.report("r.html").read_text("utf-8")
    assert "secret-" not in page
    assert "receipt-" not in page


def test_chart_counts_come_from_the_baskets_at_no_threshold(working_directory):
    input_baskets = generate_baskets()
    data = read_page_data(fim_sql.mine(input_baskets, min_count=200, no_rules=True).report("r.html"))
    charts_data = data["segments"][0]["charts"]

    def count_baskets(*items):
        return sum(set(items) <= set(basket) for basket in input_baskets)

    names = sorted(set().union(*input_baskets), key=lambda item: (-count_baskets(item), item))[:15]
    assert [(data["items"][index][0], segment_rules) for index, segment_rules in charts_data["items"]] == [
        (name, count_baskets(name)) for name in names
    ]
    assert charts_data["pairs"] == [
        [a, b, count_baskets(names[a], names[b])] for a, b in itertools.combinations(range(15), 2)
    ]
    assert charts_data["sizes"]["histogram"] == [
        {"size": size, "baskets": sum(len(basket) == size for basket in input_baskets)} for size in range(9)
    ]


def test_the_largest_segments_have_charts_of_their_own(working_directory, monkeypatch):
    monkeypatch.setattr(charts, "MAX_CHARTED_SEGMENTS", 2)
    result = mine_by_shop(SHOPS)
    data = read_page_data(result.report("r.html"))
    charts_data = {segment["name"]: segment["charts"] for segment in data["segments"]}
    assert charts_data["north"]["items"] == [[0, 6], [1, 6], [2, 1]]
    assert charts_data["north"]["pairs"] == [[0, 1, 4]]
    assert charts_data["(no segment)"] is None
    assert data["whole"]["charts"]["items"][:2] == [[1, 12], [0, 11]]
    alone = read_page_data(result.report("r.html", segment="north"))
    assert [segment["charts"] for segment in alone["segments"]] == [charts_data["north"]]
    assert [item[0] for item in alone["items"]] == ["A", "B", "C"]


def test_categories_and_column_values_are_named_and_counted_as_such(working_directory):
    (working_directory / "aisles.csv").write_text("item,aisle\nM,dairy\nU,dairy\nC,dairy\n")
    path = fim_sql.mine([*NINE_BASKETS, ["E=mc2"]], min_count=2, categories="aisles.csv").report("r.html")
    assert {item: name for item, name, *_ in read_page_data(path)["items"] if name} == {
        "aisle=dairy": "aisle: dairy"
    }
    assert "<dt>Items and categories</dt>" in path.read_text("utf-8")
    assert "Items per basket" not in path.read_text("utf-8")
    path = fim_sql.mine(pd.DataFrame({"cap": ["x=y"] * 2}), layout="categorical").report("r.html")
    assert read_page_data(path)["items"] == [["cap=x=y", "cap: x=y", 2, None]]


@pytest.mark.parametrize(
    ("mine_options", "filters", "expected_text"),
    [
        ({"no_rules": True}, {}, "mined without rules"),
        ({"max_size": 1}, {}, "maximum size of 1"),
        ({"min_count": 5}, {}, "lower minimum support"),
        ({"min_lift": 9}, {}, "minimum lift of 9"),
        ({"min_count": 4, "min_confidence": 0.9, "min_lift": 0.5}, {}, "minimum confidence of 90%"),
        ({"antecedent": "J", "consequent": "C"}, {}, "items that this run asked for"),
        ({}, {"min_size": 5}, "filters (Fewest items in a rule: 5)"),
    ],
)
def test_a_page_without_rules_names_the_cause(working_directory, mine_options, filters, expected_text):
    result = fim_sql.mine(NINE_BASKETS, **{"min_count": 2, **mine_options})
    assert expected_text in read_page_data(result.report("r.html", **filters))["segments"][0]["no_rules"]


def test_the_command_writes_the_same_page_each_time_and_names_no_directory(working_directory):
    (working_directory / "private").mkdir()
    (working_directory / "private" / "nine.csv").write_text("\n".join(map(",".join, NINE_BASKETS)))
    run_cli(
        "mine",
        working_directory / "private" / "nine.csv",
        "--layout",
        "basket",
        "--min-support",
        "0.2",
        "--db",
        "shop.duckdb",
    )
    for name in ("a.html", "b.html"):
        assert f"Wrote {name}" in run_cli("report", "shop.duckdb", "--out", name, "--min-lift", "1.1").stderr
    page = (working_directory / "a.html").read_text("utf-8")
    assert page == (working_directory / "b.html").read_text("utf-8")
    assert "<h1>What goes together in nine.csv</h1>" in page
    assert "<dt>Minimum support</dt><dd><bdi>20%</bdi>" in page
    assert "<dt>Minimum lift</dt><dd><bdi>1.1</bdi>" in page
    assert working_directory.name not in page
    assert "--out" in run_cli("report", "shop.duckdb", status=2).stderr
    run_cli("report", "shop.duckdb", "--out", "shop.duckdb", status=2)
    run_cli("report", "shop.duckdb", "--out", "a.html/r.html", status=5)


def test_errors_leave_the_existing_file_unchanged(working_directory, monkeypatch):
    result = fim_sql.mine(parse_baskets("ABC*2"), min_count=2)
    for name in ("r.html", "orders.csv"):
        (working_directory / name).write_text("old")
    with pytest.raises(fim_sql.UsageError, match=r"expected \.html"):
        result.report("orders.csv")
    for filters, parameter in [
        ({"sort": "value"}, "`value"),
        ({"segment": "x"}, "by"),
        ({"min_customers": 2}, "customer"),
    ]:
        with pytest.raises(fim_sql.UsageError, match=parameter):
            result.report("r.html", **filters)
    monkeypatch.setattr(rules, "MAX_RULES", 5)
    with pytest.raises(fim_sql.LimitError, match=r"limit=50000.*Lower it"):
        result.report("r.html")
    monkeypatch.setitem(sys.modules, "plotly", None)
    with pytest.raises(fim_sql.FimSqlError, match="pip install plotly"):
        result.report("r.html", limit=5)
    assert [path.read_text() for path in working_directory.iterdir()] == ["old", "old"]
