"""Stored runs open across releases of fim-sql and DuckDB, without fim-sql, and under another name."""

import gzip
import json
import os
import re
import runpy
import sys
from math import comb
from pathlib import Path

import duckdb
import pytest
from helpers import ROOT, fetch_rows, parse_baskets, run_cli
from jobs import FLAGS, OBJECTS, ORDERS, SHAPE, digest_tables, query_file, run_python

import fim_sql

OTHER_PYTHON = os.environ.get("FIM_SQL_OTHER_PYTHON")
needs_duckdb_1_4 = pytest.mark.skipif(
    not OTHER_PYTHON, reason="FIM_SQL_OTHER_PYTHON names no Python with another DuckDB"
)
FIXTURES = ROOT / "tests" / "fixtures"
PAGE = (ROOT / "docs" / "results.md").read_text(encoding="utf-8")

# The host has tables of the same names, which an attached view must not read.
READER_SCRIPT = """
import duckdb, json, sys
path, names = sys.argv[1], sys.argv[2:]
def contents(connection, prefix):
    return {name: connection.sql(f"select * from {prefix}{name}").fetchall() for name in names}
with duckdb.connect(path, read_only=True) as connection:
    direct = contents(connection, "")
host = duckdb.connect()
for name in names:
    host.sql(f"create table {name}(decoy int)")
host.sql(f"attach '{path}' as archive (read_only)")
assert contents(host, "archive.") == direct and "fim_sql" not in sys.modules
print(json.dumps(direct, default=str))
"""


def unpack_fixture(working_directory, name):
    path = working_directory / f"{name}.duckdb"
    path.write_bytes(gzip.decompress((FIXTURES / f"{name}.duckdb.gz").read_bytes()))
    return path


@pytest.fixture
def format_1(working_directory):
    return unpack_fixture(working_directory, "format_1")


@pytest.fixture
def format_2(working_directory):
    return unpack_fixture(working_directory, "format_2")


@pytest.fixture
def format_3(working_directory):
    return unpack_fixture(working_directory, "format_3")


def describe_table(path, name):
    return [row[:2] for row in query_file(path, f"describe {name}")]


def test_a_plain_run_of_format_1_answers_every_question(format_1):
    with fim_sql.load(format_1) as result:
        assert [result.summary[name] for name in ("baskets", "min_count", "itemsets", "rules")] == [
            10,
            2,
            10,
            14,
        ]
        assert "10 itemsets and 14 rules" in repr(result)
        assert "scone" in result._repr_html_()
        assert result.run.select("format_version").fetchall() == [(1,)]
        assert result.items.fetchall()[0] == ("tea", 6, 0.6)
        assert (len(result.transactions), len(result.itemsets), len(result.rules)) == (19, 10, 14)
        assert result.levels.select("size, frequent").fetchall()[:3] == [(1, 5), (2, 4), (3, 1)]
        assert result.pcy_buckets.sum("pair_count").fetchall() == [(12,)]
        assert (["roll"], ["soup"]) in result.best_rules().select("antecedent, consequent").fetchall()
        maximal = result.find_itemsets(only="maximal").select("items").fetchall()
        assert maximal == [(["roll", "soup"],), (["jam", "scone", "tea"],)]
        [rule] = fetch_rows(
            result.find_rules(min_confidence=1, consequent="soup", measures="all", null_model="independence")
        )
        assert (rule["antecedent"], rule["lift"], rule["p_value"]) == (["roll"], 2.5, pytest.approx(1 / 30))
        assert result.recommend(["soup"], method="rules").select("item, confidence").fetchall() == [
            ("roll", 0.75)
        ]
        evaluation = result.evaluate([["soup", "roll"], ["soup"]]).filter("antecedent = ['soup']")
        assert evaluation.select("holdout_confidence").fetchall() == [(0.5,)]


def test_stored_rules_have_the_exact_fisher_p_value(working_directory):
    fim_sql.mine(ORDERS, **SHAPE, min_count=30, db="shop.duckdb").close()
    with fim_sql.load("shop.duckdb") as result:
        found = {
            (*row["antecedent"], 0, *row["consequent"]): row["p_value"]
            for row in fetch_rows(result.find_rules(null_model="independence"))
        }
        for rule in fetch_rows(result.rules):
            n, x, y = rule["baskets"], rule["antecedent_count"], rule["consequent_count"]
            ways = sum(comb(y, k) * comb(n - y, x - k) for k in range(rule["support_count"], min(x, y) + 1))
            assert found[*rule["antecedent"], 0, *rule["consequent"]] == pytest.approx(
                ways / comb(n, x), rel=1e-9, abs=0
            )
    assert len(found) > 50


def test_a_segmented_and_valued_run_of_format_1_answers_every_question(format_1):
    with fim_sql.load(format_1, name="stores") as result:
        assert [(s["segment"], s["baskets"]) for s in result.summary["segments"]] == [
            ("north", 6),
            ("south", 4),
        ]
        tables = (result.run, result.items, result.transactions, result.itemsets, result.rules)
        assert list(map(len, tables)) == [1, 7, 19, 11, 14]
        assert result.levels.sum("frequent").fetchall() == [(11,)]
        assert "segment" in result.pcy_buckets.columns
        assert len(result.best_rules(2)) == 2
        richest = result.find_itemsets(segment="south", sort="value", limit=1)
        assert richest.select("items, value").fetchall() == [(["roll", "soup"], 21.0)]
        assert (
            result.find_rules(segment="south", min_lift=1.2).select("lift, value").fetchall()
            == [(4 / 3, 21.0)] * 2
        )
        assert result.recommend(["tea"], segment="north", method="rules").select("item").fetchall() == [
            ("scone",),
            ("jam",),
        ]
        evaluation = result.evaluate([["soup", "roll"], ["soup"]], segment="south").filter(
            "antecedent = ['soup']"
        )
        assert evaluation.select("holdout_confidence").fetchall() == [(0.5,)]


@pytest.mark.parametrize("name", ["fim", "stores"])
def test_a_run_of_format_1_gives_a_report(format_1, name):
    pytest.importorskip("plotly")
    with fim_sql.load(format_1, name=name) as result:
        assert "scone" in result.report("report.html").read_text(encoding="utf-8")


def test_a_run_of_format_1_says_what_it_lacks(format_1):
    with fim_sql.load(format_1) as result:
        assert len(result.find_rules(sort="adjusted_lift", one_per_itemset=True)) == 5
        for options, parameter in (({"min_customers": 2}, "`customer"), ({"across": "aisle"}, "`products")):
            with pytest.raises(fim_sql.UsageError, match=f"Mine again with {parameter}"):
                result.find_rules(**options)
        for question in (result.compare, result.backtest):
            with pytest.raises(fim_sql.UsageError, match="Mine again with `time"):
                question(split="2026-01-01")
        with pytest.raises(fim_sql.UsageError, match="Mine again with `customer=COL` and `time"):
            result.next()


def test_the_baskets_of_format_1_answer_the_later_questions(format_1):
    with fim_sql.load(format_1, name="stores") as result:
        [first] = fetch_rows(result.related(item="roll", segment="south", limit=1))
        assert (first["related"], first["support_count"]) == ("soup", 3)
        assert [row["basket"] for row in fetch_rows(result.baskets(containing=["soup", "tea"]))] == [
            "south-2"
        ]
        assert fetch_rows(result.backtest([["soup", "roll"]], segment="south", limit=1))[0]["hit_rate"] == 1
        changes = result.compare(segments=["north", "south"]).filter("consequent = ['roll']")
        assert changes.select("change, support_count_b").fetchall() == [("new", 3)]


def test_a_run_of_format_2_has_its_products_customers_and_times(format_2):
    with fim_sql.load(format_2) as result:
        [found] = fetch_rows(result.best_rules(across="aisle", antecedent="Tea"))
        assert (found["consequent_labels"], found["customers"], found["beats_chance"]) == (
            ["Scone"],
            12,
            True,
        )
        following = (
            result.next(all=True).filter("antecedent = ['01']").select("consequent_labels, median_days")
        )
        assert sorted(following.fetchall()) == [(["Roll"], 1), (["Soup"], 1)]


def test_new_runs_have_the_schema_of_format_3(format_3, monkeypatch):
    monkeypatch.syspath_prepend(FIXTURES)
    runpy.run_path(FIXTURES / "make_format_3.py")["store_run"]("new.duckdb")
    old, new = (
        {name: describe_table(path, name) for name in digest_tables(path) if name != "fim_identity"}
        for path in (format_3, "new.duckdb")
    )
    assert new == old, "a new column or table needs a new format"


def test_a_run_of_format_3_answers_from_python_and_from_sql(format_3):
    assert query_file(format_3, "from fim_count_support([1, 2])") == [(12, 0.5)]
    with fim_sql.load(format_3) as result:
        assert result.best_rules(None).fetchall() == query_file(
            format_3, "select * exclude (rank) from fim_findings"
        )
        assert result.items.select("item_key").order("1").fetchall() == [(1,), (2,), (3,), (4,)]


def test_new_runs_begin_with_the_columns_and_have_the_ids_of_format_1(format_1):
    names = list(digest_tables(format_1))
    ids = "select rule_id, itemset_id, antecedent, consequent from {}_rules"
    before = [
        [describe_table(format_1, name) for name in names],
        [query_file(format_1, ids.format(n)) for n in ("fim", "stores")],
    ]
    query = "select segment as store, basket, item, 1 as price from stores_transactions"
    for options in ({}, {"name": "stores", "by": "store", "value": "price"}):
        fim_sql.mine(query=query, db=format_1, basket="basket", item="item", min_count=2, **options).close()
    assert set(digest_tables(format_1)) == {
        f"{name}_{suffix}" for name in ("fim", "stores") for suffix in OBJECTS
    }
    assert [
        describe_table(format_1, name)[: len(old)] for name, old in zip(names, before[0], strict=True)
    ] == before[0]
    assert [query_file(format_1, ids.format(name)) for name in ("fim", "stores")] == before[1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("update fim_run set format_version = 4", "format 4.*Upgrade fim-sql"),
        ("delete from fim_run", "Invalid metadata table"),
        ("alter table fim_run drop format_version", "Invalid metadata table"),
    ],
)
def test_a_newer_or_damaged_run_is_neither_read_nor_replaced(format_1, change, message):
    with duckdb.connect(format_1) as connection:
        connection.sql(change)
    before = digest_tables(format_1)
    assert re.search(message, run_cli("rules", format_1, status=5).stderr)
    with pytest.raises(fim_sql.UnavailableError, match=message):
        fim_sql.mine(parse_baskets("AB*2"), db=format_1)
    assert digest_tables(format_1) == before


def test_a_missing_file_run_or_table_is_named(format_1):
    with pytest.raises(fim_sql.UnavailableError, match="not found"):
        fim_sql.load("missing.duckdb")
    with pytest.raises(fim_sql.UnavailableError, match=r"'stores'.*`name`"):
        fim_sql.load(format_1, name="weekly")
    with duckdb.connect(format_1) as connection:
        connection.sql("drop table fim_itemsets")
    with pytest.raises(fim_sql.UnavailableError, match="fim_itemsets"):
        fim_sql.load(format_1).find_itemsets()
    assert not Path("missing.duckdb").exists()


@pytest.mark.parametrize(
    "program", [sys.executable, pytest.param(OTHER_PYTHON, marks=needs_duckdb_1_4)], ids=["this", "other"]
)
def test_every_view_works_without_fim_sql_after_a_rename_and_attached(working_directory, program):
    runs = {
        "fim": {},
        "narrow": {"exclude": "milk", "containing": "bread", "buckets": 7},
        "stores": {"by": "store", "value": "quantity * unit_price"},
        "levels": {"categories": ORDERS.with_name("categories.csv"), "max_size": 2},
    }
    expected = {}
    for name, options in runs.items():
        with fim_sql.mine(
            ORDERS, **SHAPE, min_count=20, algorithm="pcy", db="fim.duckdb", name=name, **options
        ) as result:
            for view in ("itemsets", "rules", "transactions", "pcy_buckets"):
                expected[f"{name}_{view}"] = list(map(list, getattr(result, view).fetchall()))
    Path("fim.duckdb").rename("renamed.duckdb")
    process = run_python(
        READER_SCRIPT, "renamed.duckdb", *digest_tables("renamed.duckdb"), program=program, env=None
    )
    assert process.stderr == ""
    found = json.loads(process.stdout)
    assert [name for name, held in expected.items() if not held or found[name] != held] == []


@needs_duckdb_1_4
def test_a_file_still_opens_in_duckdb_1_4_after_both_versions_wrote_to_it(working_directory):
    code = """
import duckdb
with duckdb.connect("shop.duckdb") as connection:
    connection.sql("create or replace table copied_rules as from fim_rules")
    print(duckdb.__version__[:3], connection.sql("from fim_count_support(['jam'])").fetchall())
"""
    for _ in range(2):
        run_cli("mine", ORDERS, *FLAGS, "--min-count", 20, "--db", "shop.duckdb", "-q")
        assert run_python(code, program=OTHER_PYTHON, env=None).stdout == "1.4 [(115, 0.115)]\n"
        assert query_file("shop.duckdb", "from copied_rules") == query_file("shop.duckdb", "from fim_rules")


def test_the_page_documents_every_object_and_column(format_3):
    sections = dict(re.findall(r"^### `fim_(\w+)`(.*?)(?=^##)", PAGE, re.M | re.S))
    assert set(sections) == {*OBJECTS, "products", "unsold_products"}
    del sections["identity"]  # Its column is named after the run.
    for suffix, section in sections.items():
        text = section + PAGE.partition("## Sample queries")[0]  # The conventions hold for every table.
        assert [name for name, _ in describe_table(format_3, f"fim_{suffix}") if f"`{name}`" not in text] == (
            ["name", "aisle"] if suffix.endswith("products") else []
        )
