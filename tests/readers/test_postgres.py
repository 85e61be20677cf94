"""A real PostgreSQL server, by its URL and through the caller's connection."""

import json
import logging
import re
import signal
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
import servers
from helpers import CLI, ROOT, fetch_baskets, fetch_counts, fetch_rows, parse_baskets, run_cli
from hypothesis import example, given, settings
from hypothesis import strategies as st
from jobs import FLAGS, digest_tables, query_file
from lines import KEYS, LINES, assert_mines_as_csv, get_redacted_error, mine_itemsets
from reading import mine_items
from servers import PASSWORD

import fim_sql
from fim_sql import InputError, UnavailableError, UsageError
from fim_sql.config.locations import Url
from fim_sql.config.resources import ResourceConfig
from fim_sql.engines import Query
from fim_sql.engines.duckdb_engine import DuckEngine
from fim_sql.readers.postgres_writer import write_postgres_table

pytestmark = [
    pytest.mark.server,
    pytest.mark.usefixtures("working_directory"),
    pytest.mark.xdist_group("postgres"),
]

TABLES = """
create table lines (order_id bigint, product text, store varchar(9), price numeric(9, 2), note text);
create schema "Sales";
create sequence numbers;
create type mood as enum ('glad', 'sad');
create view "Sales"."Order Lines" as select * from lines;
create view trapped as select order_id, product, 1 / (order_id - order_id) as trap from lines;
create role clerk login password '{password}@/#';
create role visitor login;
grant select on lines to visitor;
grant select (order_id, product) on lines to clerk
"""
MANY = "select n / 3 as order_id, n % 7 as product from generate_series(1, 300000) as n"


@pytest.fixture(scope="module")
def url():
    with servers.run_postgres() as url, connect(url, autocommit=True) as owner, owner.cursor() as cursor:
        for statement in TABLES.format(password=PASSWORD).split(";"):
            cursor.execute(statement)
        cursor.executemany("insert into lines values ($1, $2, $3, $4::float8, $5)", LINES)
        cursor.execute(TYPED_TABLE)
        yield url


def connect(url, **keywords):
    return servers.import_library("adbc_driver_postgresql.dbapi").connect(url, **keywords)


def execute(url, *statements):
    """Return the rows of the last statement."""
    with connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)
        return cursor.fetchall() if cursor.description else None


@pytest.mark.parametrize(
    "what",
    [
        {"table": "lines"},
        {"table": "sales.order lines"},
        {"query": "select lines.*, 1 as note from lines -- with two columns of one name;"},
    ],
    ids=str,
)
def test_a_table_or_query_mines_as_its_export(url, what):
    assert_mines_as_csv(url, **what)


def test_the_callers_connection_is_read_in_its_transaction_and_left_open(url):
    with connect(url) as connection, connection.cursor() as cursor:
        cursor.execute("create temp table recent as select * from lines where order_id > 2")
        assert_mines_as_csv(connection, [line for line in LINES if line[0] > 2], table="recent")
        with pytest.raises(InputError, match=r"division by zero.*roll it back"):
            fim_sql.mine(connection, table="trapped")
        connection.rollback()
        with pytest.raises(InputError, match="no table 'recent'"):
            fim_sql.mine(connection, table="recent")


def test_only_the_needed_columns_are_read(url):
    expected = mine_itemsets(url, table="lines")
    assert mine_itemsets(url, table="trapped", **KEYS) == expected
    clerk = url.replace(f"shop:{PASSWORD}", f"clerk:{PASSWORD}@/#")  # As pasted, with nothing escaped.
    assert mine_itemsets(clerk, table="lines", **KEYS) == expected
    with pytest.raises(UnavailableError, match="permission denied"):
        fim_sql.mine(clerk, table="lines", by="store", **KEYS)


def test_a_sample_or_a_failure_in_mid_stream_leaves_the_callers_connection_free(url):
    with connect(url, autocommit=True) as connection:
        with pytest.raises(fim_sql.LimitError):
            fim_sql.mine(connection, query=MANY.replace("300000", "2000000"), memory_limit="1MB", **KEYS)
        assert mine_itemsets(connection, query=f"{MANY} where n < 3000")[0] == 1000


def test_the_rows_are_read_once(url):
    count = "select seq_tup_read from pg_stat_xact_user_tables where relname = 'lines'"
    with connect(url) as connection, connection.cursor() as cursor:
        mine_itemsets(connection, table="lines", value="price", where="store = 's1'", **KEYS)
        assert cursor.execute(count).fetchall() == [(len(LINES),)]


@pytest.mark.parametrize(
    ("item", "name"),
    [
        ("'glad'::mood", "glad"),
        ("'00000000-0000-0000-0000-00000000002a'::uuid", "00000000-0000-0000-0000-00000000002a"),
        ("12345678901234567890123456789012345678901::numeric", "12345678901234567890123456789012345678901"),
        ("'tea'::char(9)", "tea"),
        ("'10.0.0.0/8'::cidr", "10.0.0.0/8"),
        ("'2024-02-29'::date", "2024-02-29"),
        ("array['tea']", "tea"),
        ("array[1.50]", "1.50"),
    ],
)
def test_any_type_is_an_item_as_it_is_written(url, item, name):
    with fim_sql.mine(url, query=f"select 1 as order_id, {item} as product", min_count=1, **KEYS) as result:
        assert fetch_baskets(result) == [[name]]


def test_money_is_not_taken_in_cents(url):
    query = "select 1 as order_id, 'A' as product, 1234.5::money as price"
    with fim_sql.mine(url, query=query, min_count=1, value="price", **KEYS) as result:
        assert result.itemsets.select("value").fetchall() == [(1234.5,)]


@pytest.mark.parametrize(
    "query",
    [
        "select nextval('numbers') as order_id, 'A' as product",
        "with gone as (delete from lines returning *) select * from gone",
        "select 1) as one; commit; delete from lines; select * from (select 1",
    ],
)
def test_a_query_cannot_write(url, query):
    with pytest.raises(InputError):
        fim_sql.mine(url, query=query, **KEYS)
    assert fim_sql.profile(url, table="lines")["rows_read"] == len(LINES)


def test_no_password_is_stored_or_shown(url, caplog):
    for source in (url, url.replace(f":{PASSWORD}", "") + f"?password={PASSWORD}"):
        with caplog.at_level(logging.DEBUG, "fim_sql"):
            fim_sql.mine(source, table="lines", db="shop.duckdb").report("page.html")
        done = run_cli(
            "mine", source.replace("postgresql:", "postgresql+psycopg:"), "--table", "lines", "--json"
        )
        assert json.loads(done.stdout)["baskets"] == 40
        stored = str(query_file("shop.duckdb", "from fim_run"))
        assert "the table lines of postgresql://shop" in stored
        assert (
            PASSWORD not in stored + caplog.text + done.stdout + done.stderr + Path("page.html").read_text()
        )


def test_each_failure_is_named_and_leaves_the_previous_results(url, caplog):
    fim_sql.mine(parse_baskets("AB*2"), db="shop.duckdb", rules_out="rules.csv").close()
    before = digest_tables("shop.duckdb"), Path("rules.csv").read_text()
    [closed] = servers.find_free_ports(1)
    dropped = f"{MANY} where n < 250000 or pg_terminate_backend(pg_backend_pid())"
    for error, source, what, cause in [
        (UnavailableError, f"{url.rpartition(':')[0]}:{closed}/x", {"table": "lines"}, "Connection refused"),
        (UnavailableError, url.replace(PASSWORD, f"{PASSWORD}%zz x"), {"table": "lines"}, "password"),
        (UnavailableError, url, {"query": dropped}, "terminating connection"),
        (InputError, url, {"query": f"{MANY} where 1 / (250000 - n) >= 0"}, "division by zero"),
        (InputError, url, {"query": "select * from connection"}, '"connection" does not exist'),
        (InputError, url, {"table": "line"}, "Did you mean 'lines'"),
        (InputError, url, {}, "`table` or `query`. It has 'lines', 'trapped', 'typed', 'Sales.Order Lines'"),
        (InputError, Path(url), {"table": "lines"}, "Input file not found"),
        (UsageError, None, {"table": "lines", "db": url}, "as the source"),
    ]:
        options = {"db": "shop.duckdb", "rules_out": "rules.csv", **KEYS, **what}
        assert cause in get_redacted_error(error, source, caplog, **options)
    assert (digest_tables("shop.duckdb"), Path("rules.csv").read_text()) == before
    assert fetch_counts(fim_sql.load("shop.duckdb").itemsets)["AB"] == 2


def test_a_signal_cancels_the_query_on_the_server(url):
    def wait_for(sleepers):
        while (
            cursor.execute("select 1 from pg_stat_activity where wait_event = 'PgSleep'").fetchall()
            != sleepers
        ):
            assert time.monotonic() < deadline
            time.sleep(0.05)

    query, deadline = "select 1 as order_id, pg_sleep(200)::text as product", time.monotonic() + 100
    with connect(url, autocommit=True) as watcher, watcher.cursor() as cursor:
        with subprocess.Popen([*CLI, "mine", url, "--query", query, *FLAGS]) as command:
            wait_for([(1,)])
            command.send_signal(signal.SIGTERM)
        assert command.returncode == 143
        wait_for([])


@pytest.mark.parametrize("password", ["it'sZq9", "ab%zzZq9", "two words Zq9", "ab&cdZq9", "a@b/Zq9#"])
def test_an_unescaped_password_connects_and_is_never_shown(url, password, caplog):
    literal = password.replace("'", "''")
    execute(url, f"alter role visitor password '{literal}'")
    anonymous = url.replace(f"shop:{PASSWORD}@", "{}@")
    for source in (
        anonymous.format(f"visitor:{password}"),
        f"{anonymous.format('visitor')}?password={password}",
    ):
        with caplog.at_level(logging.DEBUG, "fim_sql"):
            fim_sql.mine(source, table="lines", db="shop.duckdb", min_count=20).report("page.html")
        rejected = run_cli("mine", source.replace("visitor", "nobody"), "--table", "lines", status=5).stderr
        assert "password authentication failed" in rejected
        stored = str(query_file("shop.duckdb", "from fim_run"))
        page = re.sub(r"[\w+/]{100,}", "", Path("page.html").read_text())  # Base64 has any three letters.
        assert "Zq9" not in rejected + stored + caplog.text + page


TYPED_TABLE = """
create table typed as
select
    n as order_id, 'tea' as product,
    (array['void', 'paid', 'void x', null])[1 + n % 4]::char(8) as status,
    (array['infinity', '-infinity', '2024-01-01', '2023-12-31', null])[1 + n % 5]::date as day,
    (array['infinity', '-infinity', '2024-01-01 00:00:00.5'])[1 + n % 3]::timestamp as sold_at,
    (array['-infinity', '2024-01-01 00:30+01', 'infinity', '2024-01-01 00:30Z'])[1 + n / 2 % 4]
        ::timestamptz as paid_at,
    (array[0.10, 0.20, 0.30, -0.10, 0.70, 0.07, null])[1 + n % 7]::numeric(9, 2) as price,
    (array[1, 1.0, 0.1, 12345678901234567.1, 12345678901234567.2, 0.30])[1 + n % 6] as amount,
    (array['void', 'void ', '', 'NULL', 'Void', null])[1 + n / 3 % 6] as note,
    n / 7 % 4 as quantity
from generate_series(1, 84) as n
"""
TIMES = ["'2024-01-01'", "'1900-01-01'", "'9999-12-31'", "'infinity'", "'-infinity'"]
NUMBERS = ["0.3", "0.30", "1", "0.21", "2.1", "0", "12345678901234567.1"]
OPERANDS = {
    "note": ["'void'", "''", "'NULL'"],
    "status": ["'void'", "'paid'", "'void x'"],
    **dict.fromkeys(["day", "sold_at", "paid_at"], TIMES),
    **dict.fromkeys(
        ["price", "quantity * price", "price + price + price", "amount", "amount * quantity"], NUMBERS
    ),
}
comparisons = st.sampled_from(list(OPERANDS)).flatmap(
    lambda left: st.tuples(
        st.just(left), st.sampled_from(["=", "<>", "<", "<=", ">", ">="]), st.sampled_from(OPERANDS[left])
    ).map(" ".join)
)
conditions = comparisons | st.tuples(comparisons, st.sampled_from(["and", "or", "and not"]), comparisons).map(
    " ".join
)


@settings(max_examples=settings().max_examples // 2)
@example("status <> 'void'")
@example("note <> 'void'")
@example("note = '' or note = 'NULL'")
@example("paid_at = '-infinity' or day = '-infinity' or sold_at = '-infinity'")
@example("paid_at = 'infinity' or day = 'infinity' or sold_at = 'infinity'")
@example("day >= '2024-01-01'")
@example("sold_at < 'infinity' and paid_at > '2024-01-01'")
@example("quantity * price <= 0.30")
@given(condition=conditions)
def test_a_filter_keeps_the_rows_that_postgresql_keeps(url, condition):
    condition = f"order_id = 1 or ({condition})"  # An empty selection would be an error.
    expected = execute(url, "set time zone 'UTC'", f"select order_id from typed where {condition}")
    with mine_items(url, table="typed", where=condition, **KEYS) as result:
        assert {int(row["basket"]) for row in fetch_rows(result.transactions)} == {key for (key,) in expected}


def test_text_dates_are_compared_as_dates(url):
    query = "from (values (1, 'A', '31/03/2023'), (2, 'B', '15/01/2024')) as lines(basket, item, day)"
    options = {"basket": "basket", "item": "item", "where": "day >= '2024-01-01'", "min_count": 1}
    result = fim_sql.mine(url, query=f"select * {query}", **options)
    assert result.items.select("item").fetchall() == [("B",)]


def test_equal_numeric_keys_are_one_basket(url):
    query = "select * from (values (1, 'a'), (1.0, 'b'), (1.00, 'c'), (10, 'a')) as lines(order_id, product)"
    assert fetch_baskets(mine_items(url, query=query)) == [["a"], ["a", "b", "c"]]


@pytest.fixture
def write_rows(url):
    with closing(DuckEngine(ResourceConfig())) as engine:
        yield lambda query, table: write_postgres_table(engine, Query(f"({query})"), Url(url), table)


def test_a_written_table_is_replaced_and_keeps_its_views_and_comment(url, write_rows):
    assert write_rows("select ['a', 'b'] as items, 0.5::double as lift", "Sales.Top's") == 1
    table = '"Sales"."Top\'s"'
    execute(url, f"comment on table {table} is 'mine'", f'create view "Sales".top as select * from {table}')
    assert write_rows("select ['c'] as items, range::double as lift from range(2)", "Sales.Top's") == 2
    assert execute(url, 'select * from "Sales".top order by lift') == [(["c"], 0), (["c"], 1)]
    assert execute(url, """select obj_description('"Sales"."Top''s"'::regclass)""") == [("mine",)]
    with pytest.raises(UnavailableError, match="other objects depend on it"):
        write_rows("select 1 as other", "Sales.Top's")
    execute(url, 'drop view "Sales".top')
    assert write_rows("select 1 as other where false", "Sales.Top's") == 0
    assert execute(url, f"select other from {table}") == []
    execute(url, f"drop table {table}")


def test_only_a_table_that_was_written_here_is_replaced(url, write_rows):
    write_rows("select 1 as n", "written")
    execute(url, "create table copied (like written including all)")
    for table in ("lines", "trapped", "copied", "public.lines"):
        with pytest.raises(UnavailableError, match="was not created by fim-sql"):
            write_rows("select 2 as n", table)
    with pytest.raises(UnavailableError, match="schema 'missing'"):
        write_rows("select 2 as n", "missing.rules")
    with pytest.raises(fim_sql.FimSqlError, match="broken"):
        write_rows("select if(range < 300000, 2, error('broken')) as n from range(300001)", "written")
    assert execute(url, "select n from written") == [(1,)]
    assert execute(url, "select count(*) from lines") == [(len(LINES),)]
    assert execute(url, "select 1 from pg_class where relname like 'fim_sql%'") == []
    execute(url, "drop table written, copied")


def test_questions_write_their_rows_to_the_server(url):
    orders = ROOT / "examples" / "orders.csv"
    run_cli("mine", orders, "--customer", "customer", "--value", "unit_price", "--db", "shop.duckdb")
    for command in (
        ["best-rules"],
        ["rules"],
        ["related", "--item", "basil"],
        ["baskets", "--containing", "basil"],
    ):
        arguments = [command[0], "shop.duckdb", *command[1:], "--limit", 3]
        run_cli(*arguments, "--out", "expected.jsonl")
        process = run_cli(*arguments, "--into", "answer", "--out", url)
        assert PASSWORD not in process.stdout + process.stderr
        written = [json.loads(row) for (row,) in execute(url, "select to_json(answer)::text from answer")]
        assert written == list(map(json.loads, Path("expected.jsonl").read_text().splitlines()))
        assert written
    process = run_cli("rules", "shop.duckdb", "--into", "lines", "--out", url, status=5)
    assert "was not created by fim-sql" in process.stderr
    assert "needs --into" in run_cli("rules", "shop.duckdb", "--out", url, status=2).stderr
    execute(url, "drop table answer")
