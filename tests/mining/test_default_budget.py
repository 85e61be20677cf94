"""With no threshold, `mine` always answers, briefly, and exactly for the limits that it states."""

import json
import random

import duckdb
import pytest
from helpers import DATA, fetch_counts, fetch_rows, format_rules, needs_data, parse_baskets, run_cli

import fim_sql


def build_twin_baskets(size):
    """Five baskets, of which two are repeated."""
    repeated = [f"i{n}" for n in range(size)]
    return [repeated, repeated, ["a", "b"], ["a", "b", "i0"], ["c"]]


def fetch_support_counts(result):
    return {(tuple(row["items"]), row["support_count"]) for row in fetch_rows(result.itemsets)}


def build_segmented_source(segments):
    lines = [
        (segment, number, item)
        for segment, found in segments.items()
        for number, basket in enumerate(found)
        for item in basket
    ]
    import pandas

    return {"source": pandas.DataFrame(lines, columns=["shop", "basket", "item"]), "by": "shop"}


@pytest.mark.parametrize(("size", "max_size"), [(14, 4), (30, 3), (90, 2), (200, 1)])
def test_ties_limit_the_size(size, max_size):
    result = fim_sql.mine(build_twin_baskets(size))
    summary = result.summary
    assert (summary["min_count"], summary["max_size"]) == (2, max_size)
    assert summary["itemsets"] <= 5000
    assert summary["rules"] <= 50_000
    assert any("size was limited" in note for note in summary["notes"])
    assert result.run.select("min_count, max_size").fetchall() == [(2, max_size)]
    assert fetch_support_counts(result) == fetch_support_counts(
        fim_sql.mine(build_twin_baskets(size), min_count=2, max_size=max_size)
    )


def test_tied_pairs_raise_the_minimum_count():
    result = fim_sql.mine(build_twin_baskets(200) + parse_baskets("XYZ*3"))
    assert (result.summary["min_count"], result.summary["max_size"]) == (3, None)
    assert fetch_counts(result.itemsets) == dict.fromkeys(["X", "Y", "Z", "XY", "XZ", "YZ", "XYZ", "i0"], 3)


def test_a_basket_over_the_pair_limit_raises_the_minimum_count():
    result = fim_sql.mine(build_twin_baskets(20_000) + parse_baskets("XY*3"))
    assert fetch_counts(result.itemsets) == {"X": 3, "Y": 3, "XY": 3, "i0": 3}


@pytest.mark.parametrize("only", ["closed", "maximal"])
def test_a_long_bundle_stays_whole_and_its_rules_are_few(only):
    result = fim_sql.mine(build_twin_baskets(30), only=only)
    assert result.itemsets.max("size").fetchall() == [(30,)]
    assert result.summary["max_consequent"] == 1
    assert 30 <= result.summary["rules"] < 40


@pytest.mark.parametrize(
    "options", [{"containing": "i1"}, {"consequent": ["i1", "a"]}, {"only": "generators"}]
)
def test_the_budget_applies_with_constraints(options):
    summary = fim_sql.mine(build_twin_baskets(40), **options).summary
    assert 0 < summary["itemsets"] <= 5000
    assert summary["rules"] <= 50_000


def test_the_budget_does_not_apply_to_an_explicit_top():
    assert fim_sql.mine(build_twin_baskets(14), top=1000, no_rules=True).summary["itemsets"] == 2**14 - 1 + 3


def test_each_segment_has_limits_of_its_own(working_directory):
    source = build_segmented_source(
        {"tiny": build_twin_baskets(30), "usual": parse_baskets("ABCDE*3 AB*2 F")}
    )
    fim_sql.mine(**source, db="run.duckdb")
    stored = fim_sql.load("run.duckdb")
    limits = {row["segment"]: (row["max_size"], row["itemsets"]) for row in stored.summary["segments"]}
    assert limits == {"tiny": (3, 30 + 435 + 4060 + 3), "usual": (None, 31)}
    assert any("1 tiny segment ('tiny')" in note for note in stored.summary["notes"])
    assert stored.itemsets.filter("is_closed is null").project("segment, size").distinct().fetchall() == [
        ("tiny", 3)
    ]


def test_items_in_every_basket_are_listed_alone():
    rng = random.Random(1)
    varied = [rng.sample("ABCDEFGH", 4) for _ in range(200)]
    constant = [f"c{n:02}" for n in range(14)]
    result = fim_sql.mine([basket + constant for basket in varied])
    assert result.summary["universal_items"] == constant
    assert json.loads(fetch_rows(result.run)[0]["universal_items"]) == constant
    assert fetch_support_counts(result) == fetch_support_counts(fim_sql.mine(varied)) | {
        ((item,), 200) for item in constant
    }
    assert format_rules(result.rules) == format_rules(fim_sql.mine(varied).rules)
    assert format_rules(fim_sql.mine([basket + constant for basket in varied], consequent="c00").rules) >= {
        "A>c00"
    }


def test_universal_items_combine_when_there_are_few_items():
    assert fetch_counts(fim_sql.mine(parse_baskets("AB*2 A")).itemsets) == {"A": 3, "B": 2, "AB": 2}


def test_top_ranks_what_could_give_the_rules_asked_for():
    source = parse_baskets("ABC*50 AZ*3 BZ*2")
    assert format_rules(fim_sql.mine(source, top=1, consequent="Z", min_confidence=0).rules) == {"A>Z"}
    assert format_rules(fim_sql.mine(source, top=2, antecedent="Z").rules) == {"Z>A", "Z>B"}


def test_a_count_and_a_share_must_both_hold():
    source = build_segmented_source({"large": parse_baskets("AB*30 C*9 D*61"), "tiny": parse_baskets("XY Z")})
    both = fim_sql.mine(**source, min_support="10%", min_count=2)
    assert fetch_counts(both.itemsets) == {"A": 30, "B": 30, "AB": 30, "D": 61}
    note = fim_sql.mine(**source, min_support="10%").summary["notes"][-1]
    assert "1 tiny segment ('tiny')" in note
    assert "`min_count=5`" in note


@pytest.mark.parametrize("options", [{"min_support": "10%"}, {"top": 50}])
def test_the_limit_error_names_the_tiny_segments(options):
    source = build_segmented_source({"large": parse_baskets("AB*300"), "tiny": build_twin_baskets(40)})
    with pytest.raises(fim_sql.LimitError, match=r"1 tiny segment \('tiny'\)"):
        fim_sql.mine(**source, **options)


def test_the_hint_names_the_first_itemset_and_the_first_pair():
    [note] = fim_sql.mine(parse_baskets("AB*12 A*6 C*12"), min_support=0.9).summary["notes"]
    assert "`min_count=18` finds the first, and 12 the first pair" in note


def test_the_command_states_the_limits(working_directory):
    (working_directory / "twins.txt").write_text(
        "".join(" ".join(basket) + "\n" for basket in build_twin_baskets(30))
    )
    arguments = ["mine", "twins.txt", "--layout", "basket", "--delimiter", "space"]
    assert "of at most 3 items" in run_cli(*arguments).stdout
    assert json.loads(run_cli(*arguments, "--json").stdout)["max_size"] == 3


@needs_data
def test_online_retail_by_country():
    shape = {"basket": "InvoiceNo", "item": "StockCode", "by": "Country"}
    segments = fim_sql.mine(DATA / "online_retail.csv.gz", **shape).summary["segments"]
    assert len(segments) == 38
    assert all(row["itemsets"] <= 5000 and row["rules"] <= 50_000 for row in segments)


@pytest.mark.parametrize("only", [None, "closed"])
@pytest.mark.parametrize("segment_count", [500, 5000])
def test_the_answer_is_short_in_total_for_any_number_of_segments(segment_count, only):
    lines = duckdb.sql(
        "select i // 8 as order_id, 'p' || floor(30 * pow(hash(i) % 1000 / 1000, 2))::int as product "
        "from range(160000) as t(i)"
    )
    options = {"basket": "order_id", "item": "product", "by": f"order_id % {segment_count}", "only": only}
    summary = fim_sql.mine(lines, **options).summary
    assert len(summary["segments"]) == segment_count
    assert segment_count < summary["itemsets"] <= 20_000
    assert 0 < summary["rules"] <= 100_000
