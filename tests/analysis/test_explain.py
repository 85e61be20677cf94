"""`explain` shows the run itself, and its script runs without fim-sql."""

import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from helpers import ROOT, SPECIAL_ITEM_NAMES, parse_baskets, run_cli

import fim_sql

FIVE_BASKETS = parse_baskets("134 235 1235 25 135")
ORDERS = ROOT / "examples" / "orders.csv"


def get_section_rows(explanation, title):
    [rows] = [section.rows for section in explanation.sections if section.title.startswith(title)]
    return [tuple("".join(cell) if isinstance(cell, list) else cell for cell in row.values()) for row in rows]


def test_five_baskets_read_like_the_textbook():
    explanation = fim_sql.explain(FIVE_BASKETS, min_count=2, min_confidence=0.6)
    assert ("4", 1, "not frequent") in get_section_rows(explanation, "C1")
    assert ("12", 1, "not frequent") in get_section_rows(explanation, "C2")
    assert get_section_rows(explanation, "L2") == [("13", 3), ("15", 2), ("23", 2), ("25", 3), ("35", 3)]
    assert (
        get_section_rows(explanation, "L3")
        == get_section_rows(explanation, "Maximal")
        == [("135", 2), ("235", 2)]
    )
    lattice = {
        rule: outcome
        for itemset, rule, *outcome in get_section_rows(explanation, "The rule lattice")
        if itemset == "135"
    }
    assert lattice["1 → 3, 5"] == ["2/3", "accepted"]
    assert lattice["3 → 1, 5"] == ["2/4", "rejected"]


def test_the_subset_that_pruned_a_candidate_is_named():
    explanation = fim_sql.explain(parse_baskets("AB*2 AC*2 B*3 C*3"), min_count=2)
    assert get_section_rows(explanation, "C3") == [("ABC", None, "pruned: {B, C} is not in L2")]
    assert get_section_rows(explanation, "Levels")[2][:5] == (3, 1, 1, 0, 0)


def test_a_consequent_that_failed_is_never_extended():
    lattice = get_section_rows(
        fim_sql.explain(parse_baskets("ABC*2 AB*3"), min_count=2, min_confidence=0.9), "The rule lattice"
    )
    outcomes = {rule: outcome for itemset, rule, _, outcome in lattice if itemset == "ABC"}
    assert outcomes["A, B → C"] == "rejected"
    assert outcomes["A → B, C"] == outcomes["B → A, C"] == "never evaluated"
    assert outcomes["C → A, B"] == "accepted"


@pytest.mark.parametrize("buckets", [1, 3, 7, 12, 20, 100])
def test_the_buckets_shown_are_those_of_the_run(buckets):
    options = {"source": parse_baskets("MBU MBU MBJ MBC MC M BJ BC B"), "min_count": 2, "buckets": buckets}
    explanation = fim_sql.explain(**options)
    shown = {bucket: count for bucket, _, count, _ in get_section_rows(explanation, "PCY buckets") if count}
    assert shown == dict(fim_sql.mine(**options).pcy_buckets.select("bucket, pair_count").fetchall())
    pruned = sum(outcome.startswith("pruned: bucket") for *_, outcome in get_section_rows(explanation, "C2"))
    assert pruned == get_section_rows(explanation, "Levels")[1][2]


def test_a_large_run_shows_only_its_levels():
    assert [section.title for section in fim_sql.explain(ORDERS, algorithm="pcy").sections] == [
        "Levels",
        "PCY",
    ]


@pytest.mark.parametrize(
    "options",
    [
        {"source": ORDERS, "min_count": 10},
        {"source": ORDERS, "top": 50, "by": "store", "only": "closed", "value": "quantity * unit_price"},
        {
            "source": ORDERS,
            "min_count": 40,
            "buckets": 99,
            "consequent": "beer",
            "categories": ORDERS.with_name("categories.csv"),
        },
        {
            "source": [SPECIAL_ITEM_NAMES[:5], SPECIAL_ITEM_NAMES[3:9], SPECIAL_ITEM_NAMES[3:], []],
            "min_count": 2,
        },
    ],
    ids=["plain", "segments", "categories", "list"],
)
def test_plain_duckdb_runs_the_script_to_the_same_results(options):
    connection, result = duckdb.connect(), fim_sql.mine(**options)
    connection.execute(fim_sql.explain(sql=True, **options).sql)
    assert connection.sql("from fim_itemsets").fetchall() == result.itemsets.fetchall() != []
    assert connection.sql("from fim_rules").fetchall() == result.rules.fetchall() != []


@pytest.mark.parametrize(
    "changed_lines", ["1,A 1,B 2,A 2,B 3,C 3,A", "1,A 1,B 2,A 2,C 3,C 3,A 4,B", "1,A 1,B 2,A 2,B 3,D"]
)
def test_the_script_stops_when_its_input_differs(changed_lines, working_directory):
    def write_lines(lines):
        Path("lines.csv").write_text("\n".join(["basket,item", *lines.split()]))

    write_lines("1,A 1,B 2,A 2,B 3,C")
    script = fim_sql.explain("lines.csv", basket="basket", item="item", min_count=1, sql=True).sql
    write_lines("3,C 2,B 1,A 1,B 2,A")
    assert duckdb.connect().execute(script).sql("select count(*) from fim_itemsets").fetchall() == [(4,)]
    write_lines(changed_lines)
    with pytest.raises(duckdb.Error, match="The input differs"):
        duckdb.connect().execute(script)
    # The DuckDB CLI continues after an error.
    command = [Path(sys.executable).with_name("duckdb"), "-csv"]
    process = subprocess.run(command, input=f"{script} from fim_itemsets;", capture_output=True, text=True)
    assert (process.returncode, "support_count" in process.stdout) == (1, False)


def test_the_command_prints_levels_or_a_script(working_directory):
    text = "1 3 4\n2 3 5\n1 2 3 5\n2 5\n1 3 5\n"
    arguments = ["explain", "-", "--layout", "basket", "--min-count", 2]
    assert "L3: frequent itemsets" in run_cli(*arguments, input=text).stdout
    connection = duckdb.connect().execute(run_cli(*arguments, "--sql", input=text).stdout)
    assert connection.sql("select count(*) from fim_itemsets").fetchall() == [(11,)]


def test_a_notebook_shows_the_best_rules_as_text():
    shown = fim_sql.mine([["<b>", "tea"]] * 2 + [["jam"]], min_count=2)._repr_html_()
    assert "3 itemsets and 2 rules from 3 baskets" in shown
    assert "&lt;b&gt;" in shown
    assert "<b>" not in shown
