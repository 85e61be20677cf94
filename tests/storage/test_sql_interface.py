"""A stored run answers from DuckDB's own command line program, and is a well-behaved warehouse schema."""

import json
import shutil
from pathlib import Path

import duckdb
import pytest
from helpers import fetch_rows, parse_baskets, run_cli
from jobs import FLAGS, ORDERS, SHAPE, digest_tables, query_file, run_duckdb_cli

import fim_sql

BUSINESS = {"products": ORDERS.with_name("products.csv"), "label": "name", "customer": "customer"}
SEGMENTED = {
    "by": "store",
    "categories": ORDERS.with_name("categories.csv"),
    "max_size": 2,
    "value": "quantity",
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A labeled run `fim`, and a segmented run `stores` in the schema `mba`."""
    path = tmp_path_factory.mktemp("sql") / "shop.duckdb"
    fim_sql.mine(ORDERS, **SHAPE, **BUSINESS, time="ordered_at", min_count=20, db=path).close()
    fim_sql.mine(ORDERS, **SHAPE, **SEGMENTED, min_count=20, db=path, name="stores", schema="mba").close()
    return path


@pytest.fixture
def shop_copy(shop, working_directory):
    return Path(shutil.copy(shop, "shop.duckdb"))


def fetch_command_rows(*arguments):
    return [json.loads(line) for line in run_cli(*arguments, "--json").stdout.splitlines()]


def fetch_sql_rows(path, query):
    """The rows as JSON values, as the commands' `--json` gives them."""
    rows = run_duckdb_cli("-readonly", path, f"select to_json(answer) as row from ({query}) as answer")
    return [row["row"] for row in rows]


@pytest.mark.parametrize(
    ("query", "command"),
    [
        ("select * exclude (rank) from fim_findings", ["best-rules", "--limit", 100_000]),
        ("from fim_related", ["related"]),
        (
            "from fim_find_baskets(['jam', 'Butter 250 g', 'jam'])",
            ["baskets", "--containing", "butter", "jam"],
        ),
        ("select * exclude (rank) from mba.stores_findings", ["best-rules", "--limit", 100_000]),
        ("from mba.stores_related", ["related"]),
        ("from mba.stores_find_baskets(['jam'])", ["baskets", "--containing", "jam"]),
        (
            "from mba.stores_find_baskets(['jam'], segment := 'seaside')",
            ["baskets", "--containing", "jam", "--segment", "seaside"],
        ),
    ],
)
def test_sql_gives_the_rows_of_the_command(shop, query, command):
    run_flags = ["--name", "stores", "--schema", "mba"] * ("stores" in query)
    expected = fetch_command_rows(command[0], shop, *command[1:], *run_flags)
    assert fetch_sql_rows(shop, query) == expected != []


def test_findings_are_ranked_from_1_and_join_to_the_rules(shop):
    rows = run_duckdb_cli(shop, "select rank from fim_findings join fim_rules using (rule_id) order by rank")
    assert [row["rank"] for row in rows] == list(range(1, len(query_file(shop, "from fim_findings")) + 1))


@pytest.mark.parametrize("items", [["jam"], ["razor", "tea", "bread"], ["jam", "unknown"], []])
def test_count_support_matches_a_count_of_the_lines(shop, items):
    expected = duckdb.execute(
        """select store as segment, count(*) filter (list_has_all(items, $items::varchar[])) as support_count,
               support_count / count(*) as support
        from (
            select store, list(product) filter (quantity > 0) as items
            from read_csv($path) group by store, order_id
        )
        where items is not null group by store order by store""",
        {"items": items, "path": str(ORDERS)},
    ).fetchall()
    rows = run_duckdb_cli("-readonly", shop, f"from mba.stores_count_support({items})")
    assert [tuple(row.values()) for row in rows] == expected


def test_a_macro_of_an_attached_file_never_reads_another_run(shop, working_directory):
    fim_sql.mine([["jam"]] * 3, db="local.duckdb").close()
    attach = f"attach '{shop}' as bi (read_only);"
    for call, support_count in (
        ("fim_count_support(['jam'])", 3),
        ("bi.fim_count_support(['jam'], run := 'bi.fim')", 115),
        ("bi.mba.stores_count_support(['jam'], segment := 'city', run := 'bi.mba.stores')", 82),
    ):
        assert run_duckdb_cli("local.duckdb", f"{attach} from {call}")[0]["support_count"] == support_count
    for query in (
        "from fim_count_support(['jam'], run := 'bi.fim')",
        "use bi; select count(*) from local.fim_find_baskets(['none']) where false",
        "use bi; from local.fim_recommend_items(['jam'])",
    ):
        assert "belongs to another run" in run_duckdb_cli("local.duckdb", attach + query, status=1)


def test_an_ambiguous_label_is_an_error_in_a_macro(working_directory):
    products = [{"id": "A", "name": "Tea"}, {"id": "B", "name": "Tea"}]
    fim_sql.mine(parse_baskets("AB*2"), products=products, label="name", db="shop.duckdb").close()
    assert "Name one by its id" in run_duckdb_cli("shop.duckdb", "from fim_count_support(['Tea'])", status=1)


@pytest.mark.parametrize(
    ("key_type", "key"),
    [("BIGINT", "i"), ("UUID", "md5(i::varchar)"), ("DATE", "date '2026-01-01' + i::int")],
)
def test_items_join_to_a_product_table_in_their_own_type(key_type, key):
    connection = duckdb.connect()
    connection.sql(
        f"create table catalog as select i, cast({key} as {key_type}) as sku from range(9, 12) as t(i)"
    )
    connection.sql(
        "create table lines as select id, sku from catalog, range(4) as t(id) where i < 11 or id = 0"
    )
    fim_sql.mine(table="lines", basket="id", item="sku", min_count=2, connection=connection)
    assert connection.sql("select distinct typeof(item_key) from fim_items").fetchall() == [(key_type,)]
    sides = connection.sql("select side, i from fim_rule_items join catalog on sku = item_key order by all")
    assert sides.fetchall() == [("antecedent", 9), ("antecedent", 10), ("consequent", 9), ("consequent", 10)]
    [[keys]] = connection.sql("select list(sku order by i desc) from catalog where i > 9").fetchall()
    assert connection.execute("from fim_count_support(?)", [keys]).fetchall() == [(1, 0.25)]


def test_every_table_column_and_macro_has_a_comment(shop):
    uncommented = """
        select table_name as name from duckdb_tables() where comment is null
        union all select view_name from duckdb_views() where comment is null and not internal
        union all select table_name || '.' || column_name from duckdb_columns()
            where comment is null and not internal
        union all select function_name from duckdb_functions() where comment is null and not internal"""
    assert run_duckdb_cli(shop, uncommented) == []
    internal = run_duckdb_cli(shop, "select table_name from duckdb_tables() where comment like 'Internal%'")
    assert {"fim_basket_codes", "fim_item_codes", "fim_rule_counts"} <= {
        row["table_name"] for row in internal
    }


def test_a_users_comments_survive_the_next_run(shop_copy):
    run_duckdb_cli(
        shop_copy,
        """comment on table fim_run is 'ours'; comment on view fim_rules is 'ours';
        comment on column fim_rules.lift is 'ours'; comment on column fim_findings.rank is 'ours';
        comment on macro table fim_count_support is 'ours'""",
    )
    assert (
        "Replaced the run 'fim'"
        in run_cli("mine", ORDERS, *FLAGS, "--min-count", 90, "--db", shop_copy).stderr
    )
    kept = """
        select table_name as name from duckdb_tables() where comment = 'ours'
        union all select view_name from duckdb_views() where comment = 'ours'
        union all select column_name from duckdb_columns() where comment = 'ours'
        union all select function_name from duckdb_functions() where comment = 'ours'"""
    names = {row["name"] for row in run_duckdb_cli(shop_copy, kept)}
    assert names == {"fim_run", "fim_rules", "lift", "rank", "fim_count_support"}
    assert query_file(shop_copy, "select min_count from fim_run") == [(90,)]


@pytest.mark.parametrize(
    "change",
    [
        "comment on table fim_items is null",
        "create or replace table fim_findings as from fim_findings; comment on table fim_findings is 'ours'",
        "create or replace macro fim_find_baskets(x) as table select x",
    ],
)
def test_an_object_that_the_user_took_over_is_not_replaced(shop_copy, change):
    run_duckdb_cli(shop_copy, change)
    assert "--name" in run_cli("mine", ORDERS, *FLAGS, "--db", shop_copy, status=5).stderr


def test_into_replaces_only_a_table_that_it_created(shop_copy):
    run_duckdb_cli(shop_copy, "create table ours as select 1 as i")
    for limit in (5, 2):
        assert (
            f"Wrote {limit} rows"
            in run_cli("rules", shop_copy, "--limit", limit, "--into", "top rules").stderr
        )
    assert fetch_sql_rows(shop_copy, 'from "top rules"') == fetch_command_rows(
        "rules", shop_copy, "--limit", 2
    )
    before = digest_tables(shop_copy)
    for table in ("ours", "fim_findings"):
        assert "--into" in run_cli("rules", shop_copy, "--into", table, status=5).stderr
    assert digest_tables(shop_copy) == before
    run_cli("related", shop_copy, "--schema", "mba", "--name", "stores", "--into", "neighbors")
    assert query_file(shop_copy, "from mba.neighbors") == query_file(shop_copy, "from mba.stores_related")


def test_into_needs_a_database():
    with pytest.raises(fim_sql.UsageError, match="`into` needs"):
        fim_sql.mine(parse_baskets("AB*2")).find_rules(into="rules")


def test_a_run_in_another_schema_is_pointed_to(working_directory):
    fim_sql.mine(parse_baskets("AB*2"), db="mba.duckdb", schema="mba").close()
    assert "--schema" in run_cli("rules", "mba.duckdb", status=5).stderr
    assert len(fetch_command_rows("rules", "mba.duckdb", "--schema", "mba")) == 2


@pytest.mark.parametrize("question", ["find_rules", "best_rules"])
def test_rules_take_a_support_threshold_at_or_above_the_runs(shop, question):
    with fim_sql.load(shop) as result:
        list_rules = getattr(result, question)
        for threshold in ({"min_count": 60}, {"min_support": "6%"}):
            assert 60 <= min(row["support_count"] for row in fetch_rows(list_rules(**threshold))) < 67
        for threshold in ({"min_count": 19}, {"min_support": 0.01}):
            with pytest.raises(fim_sql.UsageError, match=r"minimum count of 20\. .* refresh"):
                list_rules(**threshold)
