"""The command line as people use it, and misuse it."""

import csv
import io
import json
import os
import subprocess
import sys

import duckdb
import pytest
from helpers import CLI, ROOT, parse_baskets, run_cli

import fim_sql

ORDERS = ROOT / "examples" / "orders.csv"
COMMANDS = ["mine", "profile", "itemsets", "rules", "recommend", "evaluate", "explain", "report"]


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("commands") / "shop.duckdb"
    run_cli("mine", ORDERS, "--min-support", "2%", "--min-confidence", 0.5, "--db", path)
    return path


def fetch_listing(*arguments):
    return list(csv.DictReader(io.StringIO(run_cli(*arguments).stdout)))


def test_mine_needs_no_option_and_writes_no_file(working_directory):
    process = run_cli("mine", ORDERS)
    assert "1,000 baskets" in process.stdout
    assert "minced beef" in process.stdout
    assert "Inferred" in process.stderr
    assert not list(working_directory.iterdir())


@pytest.mark.parametrize("command", ["itemsets", "baskets"])
def test_containing_takes_several_values_or_is_repeated(db, command):
    rows = fetch_listing(command, db, "--containing", "jam", "butter")
    assert rows
    assert rows == fetch_listing(command, db, "--containing", "jam", "--containing", "butter")


def test_an_export_of_one_row_is_reported_in_the_singular(db, working_directory):
    assert "Wrote 1 row to" in run_cli("rules", db, "--limit", 1, "--out", "rule.csv").stderr


def test_json_and_quiet(working_directory):
    summary = json.loads(
        run_cli("mine", ORDERS, "--min-support", "2%", "--json", "--itemsets-out", "out.csv").stdout
    )
    assert (summary["baskets"], summary["min_count"], summary["rules"]) == (1000, 20, None)
    assert summary["itemsets"] == len((working_directory / "out.csv").read_text().splitlines()) - 1
    process = run_cli("mine", ORDERS, "--quiet")
    assert process.stdout == process.stderr == ""


def test_json_with_segments():
    summary = json.loads(run_cli("mine", ORDERS, "--by", "store", "--top", 20, "--json").stdout)
    assert summary["min_count"] is None
    for total in ("baskets", "itemsets", "rules"):
        assert summary[total] == sum(segment[total] for segment in summary["segments"]) > 0


def test_rules_are_the_stored_ones_until_asked_otherwise(db):
    with duckdb.connect(db, read_only=True) as plain:
        [(stored,)] = plain.sql("select count(*) from fim_rules").fetchall()
    lower = fetch_listing("rules", db, "--min-confidence", "0.2")
    assert len(fetch_listing("rules", db)) == stored < len(lower)
    assert len(lower) == fim_sql.mine(ORDERS, min_support="2%", min_confidence=0.2).summary["rules"]


def test_itemsets_recommend_and_evaluate_print_csv(db):
    assert [row["items"] for row in fetch_listing("itemsets", db, "--limit", 2)] == ['["bread"]', '["milk"]']
    assert (
        fetch_listing("recommend", db, "--cart", "jam", "--cart", "caviar", "--method", "rules")[0]["item"]
        == "bread"
    )
    assert {
        row["rank"]
        for row in fetch_listing("recommend", db, ORDERS.with_name("next_month.csv"), "--limit", 1)
    } == {"1"}
    assert all(row["hits"] == row["support_count"] for row in fetch_listing("evaluate", db, ORDERS))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_table_and_is_told_that_there_is_more(db):
    reader, terminal = os.openpty()
    process = subprocess.run(
        [*CLI, "rules", db], stdout=terminal, stderr=subprocess.PIPE, text=True, check=True
    )
    assert "confidence" in os.read(reader, 1000).decode()
    assert "The first 20 of" in process.stderr


def test_an_item_cannot_drive_the_terminal(working_directory):
    (working_directory / "odd.csv").write_text(
        "order,item\n1,\x1b[2Jx\n1,[red]y\n2,\x1b[2Jx\n2,[red]y\n3,z\n"
    )
    shown = run_cli("mine", "odd.csv").stdout
    assert "\x1b" not in shown
    assert "\\x1b[2Jx" in shown
    assert "[red]y" in shown


@pytest.mark.parametrize(
    ("arguments", "status", "expected_message"),
    [
        ([], 2, "Give one source"),
        (["missing.csv"], 3, "Input file not found: 'missing.csv'"),
        ([ORDERS, "--item", "prodcut"], 3, "Did you mean 'product'"),
        ([ORDERS, "--min-support", "5"], 2, "5% for a percentage, or --min-count 5"),
        ([ORDERS, "--min-confidence", "50"], 2, "write 50%"),
        ([ORDERS, "--min-support", "1%", "--top", "5"], 2, "--top sets the count itself"),
        ([ORDERS, "--containing", "Mlik"], 2, "Did you mean 'milk'"),
        ([ORDERS, "--no-rules", "--rules-out", "rules.csv"], 2, "--no-rules cannot go with"),
        ([ORDERS, "--rules-out", "rules.txt"], 2, ".parquet"),
        ([ORDERS, "--rules-out", f"{ORDERS}/rules.csv"], 5, "Cannot write"),
        ([ORDERS, "--by", "store", "--by", "date"], 2, "--by store --by date: expected one value"),
        (["--table", "lines"], 2, "give its file as the source, or --db"),
    ],
    ids=str,
)
def test_a_mistake_names_its_fix(arguments, status, expected_message, working_directory):
    assert expected_message in run_cli("mine", *arguments, status=status).stderr


@pytest.mark.parametrize(
    "options",
    [
        *({"min_support": value} for value in (0, 1.5, -1, "abc", float("nan"), "1e999999999", "1/0")),
        *({"min_count": value} for value in (0, -3, 2.5, "two")),
        {"only": "biggest"},
        {"memory_limit": "lots"},
        {"algorithm": "apriori", "buckets": 7},
        {"exclude": "A", "containing": "A"},
        {"antecedent": "A", "consequent": "A"},
        {"master": "local"},
        {"delimiter": ";"},
    ],
    ids=str,
)
def test_a_wrong_option_is_a_usage_error(options):
    with pytest.raises(fim_sql.UsageError):
        fim_sql.mine(parse_baskets("AB*2"), **options)


def test_an_export_never_replaces_the_file_that_a_stored_run_read(working_directory):
    (working_directory / "orders.csv").write_bytes(ORDERS.read_bytes())
    run_cli("mine", "orders.csv", "--min-count", 50, "--db", "shop.duckdb")
    run_cli("rules", "shop.duckdb", "--out", "orders.csv", status=2)
    assert (working_directory / "orders.csv").read_bytes() == ORDERS.read_bytes()


def test_profile_describes_baskets_and_previews_thresholds():
    source = [*parse_baskets("AB*30 A*10 C*59"), [f"x{n}" for n in range(80)]]
    profile = fim_sql.profile(source)
    assert (profile["baskets"], profile["items"], profile["basket_sizes"]["median"]) == (100, 83, 1)
    assert profile["commonest"][0] == {"item": "C", "support_count": 59, "support": 0.59}
    assert profile["oversized"]["largest"] == [{"basket": "100", "size": 80}]
    assert [tuple(row.values()) for row in profile["thresholds"][:2]] == [(0.5, 50, 1, 0), (0.2, 20, 3, 1)]
    assert json.loads(run_cli("profile", ORDERS, "--json").stdout) == fim_sql.profile(ORDERS)
    assert "█" in run_cli("profile", ORDERS).stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert (
        f"Example: fim-sql {command} "
        in run_cli(command, "--help", env={**os.environ, "COLUMNS": "200"}).stdout
    )


def test_help_does_not_load_duckdb():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", CLI[1], "--help"], capture_output=True, text=True
    )
    assert " typer\n" in process.stderr
    assert " duckdb\n" not in process.stderr


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["explain", "--store"], "--store needs --db"),
        (["profile", "--db", "a.duckdb"], "Drop --db"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(arguments, expected_message, working_directory):
    assert expected_message in run_cli(*arguments, ORDERS, status=2).stderr


def test_explain_says_that_it_stored_nothing(working_directory):
    assert "Add --store" in run_cli("explain", ORDERS, "--min-count", 200, "--db", "a.duckdb").stderr
    assert not list(working_directory.iterdir())


def test_a_mistyped_keyword_is_named_with_the_function():
    with pytest.raises(TypeError, match=r"^mine\(\) .* 'min_suport'. Did you mean 'min_support'"):
        fim_sql.mine([["a"]], min_suport=0.5)


def test_a_refusal_offers_only_what_the_question_can_take():
    result = fim_sql.mine([list("ABCDEFGH")], min_count=1, no_rules=True, max_results=300)
    with pytest.raises(fim_sql.LimitError, match=r"holds no rules.*Mine again"):
        result.recommend(["A"], method="rules")
