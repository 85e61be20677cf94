"""The SQL of `fim-sql macros`, run by the DuckDB command-line client."""

import json
import shutil
import subprocess
import sys
from fractions import Fraction
from math import ceil
from pathlib import Path
from random import Random

import duckdb
import pytest
from helpers import ROOT, fetch_rows, run_cli

import fim_sql

DUCKDB_CLI = shutil.which("duckdb", path=Path(sys.executable).parent) or shutil.which("duckdb")
needs_duckdb_cli = pytest.mark.skipif(not DUCKDB_CLI, reason="the package duckdb-cli is not installed")


def run_duckdb_cli(sql, *arguments):
    command = [DUCKDB_CLI, "-no-init", "-bail", "-jsonlines", *map(str, arguments)]
    return subprocess.run(command, input=sql, capture_output=True, encoding="utf-8")


def count_subsets(baskets):
    counts = {}
    for basket in baskets:
        subsets = [()]
        for item in sorted(set(basket)):
            subsets += [(*subset, item) for subset in subsets]
        for subset in subsets[1:]:
            counts[subset] = counts.get(subset, 0) + 1
    return counts


@pytest.fixture
def connection():
    with duckdb.connect() as connection:
        connection.execute(fim_sql.render_macros())
        yield connection


@needs_duckdb_cli
def test_itemsets_and_rules_match_brute_force():
    script, expected = [run_cli("macros").stdout], set()
    for seed in range(8):
        random = Random(seed)
        density = random.uniform(0.2, 0.8)
        baskets = [[item for item in range(8, 15) if random.random() < density] for _ in range(30)]
        percent, max_size, max_consequent = random.randint(3, 30), random.choice([1, 2, 3, 9]), seed % 3 + 1
        # A NULL item keeps an empty basket in N, and a repeated line counts once.
        lines = [(key, item) for key, basket in enumerate(baskets) for item in [*basket, *basket[:1], "null"]]
        values = ", ".join(f"({key}, {item})" for key, item in lines)
        arguments = f"'lines', 'key', 'item', min_support := {percent / 100}, max_size := {max_size}"
        script.append(f"""
            create or replace table lines as from (values (null, 8), {values}) as t(key, item);
            select {seed} as seed, to_json(items) as x, to_json([]) as y, support_count
                from fim_mine_itemsets({arguments});
            select {seed} as seed, to_json(antecedent) as x, to_json(consequent) as y, support_count
                from fim_mine_rules({arguments}, min_confidence := 2 / 3, max_consequent := {max_consequent});
        """)
        counts = count_subsets(baskets)
        for itemset, count in counts.items():
            if count >= ceil(Fraction(percent, 100) * len(baskets)) and len(itemset) <= max_size:
                expected.add((seed, itemset, (), count))
                for antecedent in count_subsets([itemset]).keys() - {itemset}:
                    consequent = tuple(item for item in itemset if item not in antecedent)
                    if 3 * count >= 2 * counts[antecedent] and len(consequent) <= max_consequent:
                        expected.add((seed, antecedent, consequent, count))
    process = run_duckdb_cli("".join(script))
    assert process.returncode == 0, process.stderr
    rows = [json.loads(line) for line in process.stdout.splitlines() if line]
    actual = [(row["seed"], tuple(row["x"]), tuple(row["y"]), row["support_count"]) for row in rows]
    assert sorted(actual) == sorted(expected)
    assert max(len(antecedent) + len(consequent) for _, antecedent, consequent, _ in expected) >= 4


@needs_duckdb_cli
def test_stored_macros_work_under_an_alias_and_temporary_ones_in_a_read_only_database(tmp_path):
    path = tmp_path / "shop.duckdb"
    setup = """create table "my lines" as from (values (1, 'a'), (1, 'b')) as t("order.id", "a+");"""
    assert run_duckdb_cli(setup + fim_sql.render_macros(), path).returncode == 0
    query = "select count(*) as n from {}fim_mine_rules('{}\"my lines\"', 'order.id', 'a+');"
    attached = run_duckdb_cli(f"attach '{path}' as bi (read_only);" + query.format("bi.", "bi."))
    temporary = run_duckdb_cli(
        run_cli("macros", "--temporary").stdout + query.format("", ""), "-readonly", path
    )
    assert attached.stdout.strip() == temporary.stdout.strip() == '{"n":2}'


def test_rules_have_the_ids_and_measures_of_mine(connection):
    path = ROOT / "examples" / "orders.csv"
    connection.execute(f"create view lines as from read_csv('{path}', all_varchar = true)")
    rules = connection.sql("from fim_mine_rules('lines', 'order_id', 'product', min_support := 0.02)")
    with fim_sql.mine(path, min_support=0.02) as result:
        assert fetch_rows(rules.order("rule_id")) == fetch_rows(result.rules.order("rule_id")) != []


def test_the_support_threshold_is_exact(connection):
    connection.execute("create table lines as select range as key, range < 7 as item from range(100)")
    itemsets = connection.sql(
        "select items from fim_mine_itemsets('lines', 'key', 'item', min_support := 0.07)"
    )
    assert sorted(itemsets.fetchall()) == [([False],), ([True],)]


@pytest.mark.parametrize(
    ("item_count", "macro", "arguments", "message"),
    [
        (
            30_000,
            "itemsets",
            "min_count := 1",
            "449985000 pairs in baskets exceed max_join_rows := 100000000",
        ),
        (10, "itemsets", "max_results := 9, max_size := 1", "10 itemsets exceed max_results := 9"),
        (10, "itemsets", "max_results := 174, max_size := 3", "175 itemsets exceed max_results := 174"),
        (10, "itemsets", "max_join_rows := 100", "120 candidates.* exceed max_join_rows := 100"),
        (6, "rules", "max_results := 100", "602 rules exceed max_results := 100"),
        (6, "rules", "max_join_rows := 100", "602 candidate rules exceed max_join_rows := 100"),
        (2, "itemsets", "min_support := 5", "min_support must be between 0 and 1"),
        (2, "itemsets", "max_size := 0", "max_size must be at least 1"),
        (2, "rules", "min_confidence := 30", "min_confidence must be between 0 and 1"),
    ],
)
def test_limits_and_invalid_arguments_raise_an_error(connection, item_count, macro, arguments, message):
    connection.execute(f"create table lines as select 1 as key, range as item from range({item_count})")
    with pytest.raises(duckdb.Error, match=message):
        connection.sql(f"from fim_mine_{macro}('lines', 'key', 'item', {arguments})").fetchall()
