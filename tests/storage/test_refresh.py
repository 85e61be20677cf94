"""`refresh` gives what a full run on the same baskets gives, and records the history of the findings."""

import csv
import gzip
import json
import random
from datetime import date, timedelta
from pathlib import Path

import duckdb
import pytest
from helpers import ROOT, fetch_counts, fetch_rows, parse_baskets, run_cli
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import FLAGS, SHAPE, digest_tables, query_file

import fim_sql

pytestmark = pytest.mark.filterwarnings("ignore::fim_sql.FimSqlWarning")

FIRST_DAY = date(2026, 1, 1)
ITEMS = "abcdefg"
OPTION_SETS = [
    {"min_count": 1, "by": "store", "value": "price", "customer": "customer"},
    {"products": "products.csv", "label": "name", "max_size": 3},
    {"min_support": 0.3, "categories": "categories.csv", "max_size": 2},
]


def write_lines(path, baskets):
    """`baskets` maps each key to its day number and its items."""
    with Path(path).open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["order_id", "day", "store", "customer", "product", "price"])
        for key, (day, items) in baskets.items():
            for item in sorted(items):
                writer.writerow(
                    [key, FIRST_DAY + timedelta(day), f"s{day % 2}", f"c{key % 3}", item, ord(item) / 4]
                )
    return path


def read_public_tables(path):
    suffixes = ("transactions", "items", "itemsets", "rules", "findings", "related", "products")
    digests = digest_tables(path)
    totals = query_file(
        path, "select baskets, items, itemsets, rules, min_count, max_consequent from fim_run"
    )
    return {suffix: digests.get(f"fim_{suffix}") for suffix in suffixes} | {"totals": totals}


def build_batches(items):
    """Few keys, so that later batches correct earlier baskets, move them to another store, or repeat them."""
    basket = st.tuples(st.integers(0, 9), st.sets(st.sampled_from(items), min_size=1, max_size=4))
    return st.dictionaries(st.integers(1, 12), basket, min_size=2, max_size=8)


@pytest.mark.parametrize("options", OPTION_SETS, ids=["segments", "products", "categories"])
@settings(max_examples=max(settings().max_examples // 20, 3))
@given(build_batches(ITEMS[:4]), build_batches(ITEMS), st.sampled_from([None, 3]), st.booleans())
def test_a_refresh_equals_a_full_run(tmp_path_factory, options, first, second, window, reruns):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("refresh"))
        Path("products.csv").write_text("product,name\n" + "".join(f"{i},Item {i}\n" for i in ITEMS))
        Path("categories.csv").write_text("product,aisle\n" + "".join(f"{i},x{ord(i) % 2}\n" for i in ITEMS))
        options = {**SHAPE, "time": "day", **options}
        fim_sql.mine(write_lines("first.csv", first), **options, db="refreshed.duckdb").close()
        Path("first.csv").unlink()
        fim_sql.refresh_run("refreshed.duckdb", write_lines("second.csv", second), window=window).close()
        if reruns:
            fim_sql.refresh_run("refreshed.duckdb", "second.csv").close()
        baskets = first | second
        last_day = max(day for day, _ in baskets.values())
        baskets = {key: basket for key, basket in baskets.items() if last_day - basket[0] <= (window or 9)}
        fim_sql.mine(write_lines("all.csv", baskets), **options, db="full.duckdb").close()
        assert read_public_tables("refreshed.duckdb") == read_public_tables("full.duckdb")


def test_a_new_threshold_mines_the_stored_baskets(working_directory):
    fim_sql.mine(parse_baskets("AB*4 BC*2 C"), min_support=0.5, min_confidence=0.9, db="shop.duckdb").close()
    summary = json.loads(run_cli("refresh", "shop.duckdb", "--min-count", 2, "--json").stdout)
    assert (summary["min_count"], summary["min_confidence"], summary["baskets"]) == (2, 0.9, 7)
    assert fetch_counts(fim_sql.load("shop.duckdb").itemsets) == {"A": 4, "B": 6, "C": 3, "AB": 4, "BC": 2}


def test_a_refresh_joins_the_callers_transaction():
    connection = duckdb.connect()
    connection.sql("create table lines as from (values (1, 'A'), (1, 'B'), (2, 'A')) as t(id, sku)")
    fim_sql.mine(table="lines", basket="id", item="sku", min_count=1, connection=connection, schema="mba")
    connection.begin()
    result = fim_sql.refresh_run(connection, query="select 2 as id, 'C' as sku", schema="mba")
    assert fetch_counts(result.itemsets) == {"A": 1, "B": 1, "C": 1, "AB": 1}
    connection.rollback()
    assert fetch_counts(connection.table("mba.fim_itemsets")) == {"A": 2, "B": 1, "AB": 1}


def generate_baskets(first_key, day, is_associated):
    """Baskets of random items, in which b follows a only if `is_associated`. d always follows c."""
    rng, baskets = random.Random(first_key), {}
    for key in range(first_key, first_key + 600):
        items = {item for item in "abcefghijklmnopq" if rng.random() < 0.15} or {"z"}
        items |= {"d"} if "c" in items else set()
        baskets[key] = (day, items | ({"b"} if "a" in items and is_associated else set()))
    return baskets


def test_the_history_follows_a_finding_that_weakens(working_directory):
    nights = [generate_baskets(1000 * day, day, is_associated=day < 2) for day in range(4)]
    files = [write_lines(f"{day}.csv", baskets) for day, baskets in enumerate(nights)]
    run_cli(
        "mine", files[0], *FLAGS, "--time", "day", "--min-support", 0.08, "--max-size", 2, "--db", "s.duckdb"
    )
    run_cli("refresh", "s.duckdb", files[1], "--fail-on-change")
    failure = run_cli("refresh", "s.duckdb", files[2], "--fail-on-change", status=6)
    assert "'a -> b'" in failure.stderr
    assert query_file("s.duckdb", "select baskets from fim_run") == [(1800,)]
    run_cli("refresh", "s.duckdb", files[3], "--window", 1, "-q")
    run_cli("refresh", "s.duckdb", "--fail-on-change", "-q")

    with duckdb.connect("s.duckdb") as connection:
        history = fetch_rows(
            connection.sql("from fim_rule_history where antecedent = ['a'] order by finished_at")
        )
        assert connection.sql("from fim_rules where antecedent = ['a']").fetchall() == []
        other_changes = connection.sql(
            "select distinct change from fim_rule_history where 'd' in consequent || antecedent"
        )
        assert set(other_changes.fetchall()) == {("new",), ("same",), (None,)}
    assert [row["change"] for row in history] == ["new", "same", "weaker", "same", None]
    assert [row["is_finding"] for row in history] == [True, True, True, False, False]
    for row, days in zip(history, ([0], [0, 1], [0, 1, 2], [2, 3], [2, 3]), strict=True):
        baskets = [items for day in days for _, items in nights[day].values()]
        expected = [sum(set(side) <= items for items in baskets) for side in ("ab", "a", "b", "")]
        assert [
            row[name] for name in ("support_count", "antecedent_count", "consequent_count", "baskets")
        ] == expected
    assert "and its rule history" in run_cli("mine", files[0], *FLAGS, "--db", "s.duckdb", "--top", 5).stderr


def test_a_failed_refresh_leaves_the_run(working_directory):
    first = write_lines("first.csv", {1: (0, "ab"), 2: (0, "ab")})
    fim_sql.mine(first, **SHAPE, db="shop.duckdb").close()
    before = digest_tables("shop.duckdb")
    second = write_lines("second.csv", {3: (1, "abcdef")})
    run_cli("refresh", "shop.duckdb", second, "--min-count", 1, "--max-results", 5, status=4)
    run_cli("refresh", "shop.duckdb", "missing.csv", status=3)
    assert "--time" in run_cli("refresh", "shop.duckdb", "--window", 3, status=2).stderr
    for input_file in (first, second):
        assert (
            "is an input"
            in run_cli("refresh", "shop.duckdb", second, "--rules-out", input_file, status=2).stderr
        )
    assert digest_tables("shop.duckdb") == before


def test_a_run_that_was_replaced_meanwhile_is_not_overwritten(working_directory):
    def replace_run(step):
        if step.startswith("Storing"):
            fim_sql.mine(parse_baskets("CD*3"), db="shop.duckdb").close()

    fim_sql.mine(parse_baskets("AB*2"), db="shop.duckdb").close()
    with pytest.raises(fim_sql.UnavailableError, match="replaced the run"):
        fim_sql.refresh_run("shop.duckdb", parse_baskets("AB"), progress=replace_run)
    assert query_file("shop.duckdb", "select baskets from fim_run") == [(3,)]


def test_options_that_cannot_be_replayed_are_named(working_directory, monkeypatch):
    Path("old.duckdb").write_bytes(gzip.decompress((ROOT / "tests/fixtures/format_2.duckdb.gz").read_bytes()))
    assert "cannot be replayed" in run_cli("refresh", "old.duckdb", status=5).stderr

    first, second = write_lines("1.csv", {1: (0, "ab")}), Path(write_lines("2.csv", {2: (0, "c")})).resolve()
    products = [{"product": item, "name": item.upper()} for item in "abc"]
    Path("products.csv").write_text("product,name\na,A\nb,B\nc,C\n")
    for name, table in (("rows", products), ("file", "products.csv")):
        fim_sql.mine(first, **SHAPE, products=table, label="name", db="shop.duckdb", name=name).close()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    fim_sql.refresh_run("../shop.duckdb", second, name="file").close()
    Path("../products.csv").unlink()
    for name, reason in (("rows", "a list"), ("file", "no longer exists")):
        fim_sql.refresh_run("../shop.duckdb", name=name, min_count=1).close()
        with pytest.raises(fim_sql.UsageError, match=f"Cannot replay the run's `products`.*{reason}"):
            fim_sql.refresh_run("../shop.duckdb", second, name=name)
        with fim_sql.refresh_run("../shop.duckdb", second, name=name, products=products) as result:
            assert result.products.select("label").order("1").fetchall() == [("A",), ("B",), ("C",)]


def test_a_new_threshold_keeps_the_unsold_products(working_directory):
    products = {"A": {"aisle": "x"}, "B": {"aisle": "y"}, "new": {"aisle": "y"}}
    fim_sql.mine([["A", "B"], ["A"]], products=products, min_count=2, db="shop.duckdb").close()
    with fim_sql.refresh_run("shop.duckdb", min_count=1) as result:
        assert result.related(item="new", fallback="aisle", limit=1).select("related, source").fetchall() == [
            ("B", "same aisle")
        ]
