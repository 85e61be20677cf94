"""On a caller's connection, and in a caller's process, a run leaves everything as it found it."""

import gc
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest
from helpers import fetch_counts, format_rules, parse_baskets, run_cli_process
from jobs import OBJECTS, ORDERS, find_temp_files, run_python

import fim_sql

LINES = "select * from (values (1, 'A'), (1, 'B'), (2, 'A'), (2, 'B'), (3, 'A')) as lines(id, sku)"
EXPECTED_COUNTS = {"A": 3, "B": 2, "AB": 2}


def mine_lines(table="lines", **options):
    source = {} if "query" in options else {"table": table}
    return fim_sql.mine(**source, **{"basket": "id", "item": "sku", "min_count": 2, **options})


def list_objects(connection):
    return {name for (name,) in connection.sql("select table_name from information_schema.tables").fetchall()}


@pytest.fixture
def connection(working_directory):
    with duckdb.connect("shop.duckdb") as connection:
        connection.sql(f"create table lines as {LINES}")
        yield connection


@contextmanager
def interrupt_at(text):
    def interrupt(record):
        if text in record.getMessage():
            raise KeyboardInterrupt

    log = logging.getLogger("fim_sql")
    log.addFilter(interrupt)
    log.setLevel(logging.DEBUG)
    try:
        with pytest.raises(KeyboardInterrupt) as raised:
            yield raised
    finally:
        log.removeFilter(interrupt)
        log.setLevel(logging.NOTSET)


def test_mining_reads_temp_tables_and_adds_only_its_results(connection):
    connection.sql(f"create temp table recent as {LINES}")
    with mine_lines("recent", connection=connection) as result:
        assert fetch_counts(result.itemsets) == EXPECTED_COUNTS
        assert len(result.items.set_alias("i").join(connection.table("lines"), "item = sku")) == 5
    assert list_objects(connection) == {"lines", "recent", *(f"fim_{suffix}" for suffix in OBJECTS)}


@pytest.mark.parametrize(("ending", "is_kept"), [("commit", True), ("rollback", False)])
def test_mining_joins_an_open_transaction_and_does_not_end_it(connection, ending, is_kept):
    connection.sql("begin; insert into lines values (3, 'B')")
    assert fetch_counts(mine_lines(connection=connection).itemsets)["AB"] == 3
    assert list_objects(connection.cursor()) == {"lines"}
    connection.sql(ending)
    assert ("fim_rules" in list_objects(connection), len(connection.table("lines"))) == (is_kept, 5 + is_kept)


@pytest.mark.parametrize(
    "options",
    [
        {"table": "missing"},
        {"table": "missing.lines"},
        {"item": "missing"},
        {"where": "sku = = 1"},
        {"where": "missing > 1"},
        {"value": "id +* 2"},
        {"query": "selec 1"},
        {"query": "delete from lines"},
        {"query": "from lines; drop table lines"},
        {"query": "from lines) as a; drop table lines; from (select 1"},
        {"max_results": 1, "min_count": 1},
        {"where": "cast(sku as integer) > 0"},
        {"query": "select id, cast(sku as integer) as sku from lines"},
        {"query": "select id, if(id < 3, sku, error('no')) as sku from lines"},
    ],
    ids=str,
)
def test_a_failure_says_exactly_when_a_rollback_is_needed(connection, options):
    connection.sql("begin; insert into lines values (3, 'B')")
    with pytest.raises(fim_sql.FimSqlError) as raised:
        mine_lines(connection=connection, **options)
    advises_rollback = "roll it back" in str(raised.value)
    assert not advises_rollback or "cast" in str(options) or "error" in str(options)
    connection.sql("commit")  # That of an aborted transaction rolls back.
    assert len(connection.table("lines")) == (5 if advises_rollback else 6)
    assert fetch_counts(mine_lines(connection=connection).itemsets)["A"] == 3


def test_an_interrupted_store_keeps_the_old_results_and_leaves_no_transaction(connection):
    mine_lines(connection=connection)
    before = list_objects(connection)
    with interrupt_at("comment on table"):
        mine_lines(connection=connection, min_count=3)
    connection.sql("begin; commit")
    assert (fetch_counts(fim_sql.load(connection).itemsets), list_objects(connection)) == (
        EXPECTED_COUNTS,
        before,
    )


def test_an_interrupted_store_in_the_callers_transaction_asks_for_a_rollback(connection):
    mine_lines(connection=connection)
    connection.begin()
    with interrupt_at("comment on table") as raised:
        mine_lines(connection=connection, min_count=3)
    assert "roll it back" in raised.value.__notes__[0]
    connection.rollback()
    assert fetch_counts(fim_sql.load(connection).itemsets) == EXPECTED_COUNTS


def test_a_conflict_with_another_transaction_raises(connection):
    mine_lines(connection=connection)
    other = connection.cursor()
    other.begin()
    mine_lines(connection=other, min_count=3)
    with pytest.raises(fim_sql.UnavailableError, match="conflict"):
        mine_lines(connection=connection)
    other.commit()
    assert fetch_counts(fim_sql.load(connection).itemsets) == {"A": 3}


def test_unusual_settings_are_kept_and_do_not_change_the_result(connection):
    connection.sql(
        "set threads = 1; set memory_limit = '1GB'; set default_order = 'desc'; set integer_division = true;"
        "set default_collation = 'nocase'; set preserve_insertion_order = false;"
        "set enable_external_access = false; set lock_configuration = true;"
        "insert into lines values (1, 'a'), (3, 'a')"
    )
    before = connection.sql("select name, value from duckdb_settings()").fetchall()
    result = mine_lines(connection=connection, threads=2, memory_limit="300MB", rules_out="rules.csv")
    assert fetch_counts(result.itemsets) == {**EXPECTED_COUNTS, "a": 2, "Aa": 2}
    assert set(result.rules.select("confidence").fetchall()) == {(1.0,), (2 / 3,)}
    assert connection.sql("select name, value from duckdb_settings()").fetchall() == before


def test_a_read_only_database_is_mined_into_files(connection):
    connection.close()
    before = Path("shop.duckdb").read_bytes()
    with duckdb.connect("shop.duckdb", read_only=True) as reader:
        assert (
            fetch_counts(mine_lines(connection=reader, store=False, rules_out="a.csv").itemsets)
            == EXPECTED_COUNTS
        )
        for destination in ({"connection": reader}, {"db": "shop.duckdb"}):
            with pytest.raises(fim_sql.UnavailableError, match="store=False"):
                mine_lines(**destination)
        flags = ["--table", "lines", "--basket", "id", "--item", "sku", "--min-count", 2]
        run_cli_process("mine", "--db", "shop.duckdb", *flags, "--no-store", "--rules-out", "b.csv")
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    assert Path("shop.duckdb").read_bytes() == before


@pytest.mark.parametrize(
    "table", ["sales.recent", "shop.sales.recent", '"last year".main.recent', "other.recent"]
)
def test_qualified_and_attached_tables(connection, table):
    connection.sql("create schema sales; attach 'a.duckdb' as \"last year\"; attach ':memory:' as other")
    connection.sql(f"create table {table} as {LINES}; create table main.recent as {LINES} limit 1")
    assert fetch_counts(mine_lines(table, connection=connection).itemsets) == EXPECTED_COUNTS


@pytest.mark.parametrize("schema", ["shop.sales", "other.main"])
def test_results_go_to_the_current_schema(connection, schema):
    mine_lines(connection=connection, min_count=3)
    connection.sql(f"create schema sales; attach 'other.duckdb'; use {schema}")
    assert format_rules(mine_lines("shop.main.lines", connection=connection).rules) == {"A>B", "B>A"}
    connection.sql("use shop.main")
    assert (len(connection.sql(f"from {schema}.fim_rules")), len(connection.sql("from fim_rules"))) == (2, 0)


def test_a_temp_table_that_would_shadow_a_result_is_refused(connection):
    connection.sql("create temp table fim_rule_counts(i int)")
    with pytest.raises(fim_sql.UnavailableError, match="`name`"):
        mine_lines(connection=connection)


@pytest.mark.parametrize("by_path", [False, True])
def test_two_threads_do_not_collide(connection, by_path):
    if by_path:
        connection.close()

    def run(count):
        destination = {"db": "shop.duckdb"} if by_path else {"connection": connection.cursor()}
        return [
            fetch_counts(mine_lines(**destination, name=f"run{count}", min_count=count).itemsets)
            for _ in range(3)
        ]

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(run, [2, 3])) == [[EXPECTED_COUNTS] * 3, [{"A": 3}] * 3]


def test_threads_can_share_a_result(working_directory):
    def export_rules(number):
        result.find_rules(antecedent="ABC"[number % 3], out=f"{number}.csv")
        return Path(f"{number}.csv").read_text()

    with fim_sql.mine(parse_baskets("AB*4 ABC*3 BC*2 D")) as result, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(export_rules, range(12))) == list(map(export_rules, range(3))) * 4


def test_a_relation_outlives_its_result(connection):
    relations = [
        fim_sql.mine(parse_baskets("AB*2 A")).rules,
        fim_sql.mine(parse_baskets("AB*2 A")).find_rules().filter("lift > 0"),
        mine_lines(connection=connection).rules,
        fim_sql.load("shop.duckdb").rules,
    ]
    gc.collect()
    assert [len(relation.fetchall()) for relation in relations] == [2] * 4


def test_a_result_that_is_never_closed_goes_with_its_last_relation(working_directory):
    relation = fim_sql.mine(parse_baskets("AB*2 A"), temp_dir=".").rules.filter("lift > 0").project("lift")
    gc.collect()
    assert (len(relation.fetchall()), len(find_temp_files("."))) == (2, 1)
    del relation
    gc.collect()
    assert not find_temp_files(".")


def test_a_file_that_this_process_has_open_is_shared_and_stays_locked(connection):
    assert fetch_counts(mine_lines(db="shop.duckdb").itemsets) == EXPECTED_COUNTS
    assert (
        fetch_counts(connection.table("fim_itemsets"))
        == fetch_counts(fim_sql.load("shop.duckdb").itemsets)
        == EXPECTED_COUNTS
    )
    assert "is locked" in run_cli_process("rules", "shop.duckdb", status=5).stderr


@pytest.mark.parametrize("is_attached", [False, True])
def test_a_file_that_cannot_be_shared_points_to_the_connection(working_directory, is_attached):
    with duckdb.connect(":memory:" if is_attached else "shop.duckdb", config={"threads": 1}) as connection:
        if is_attached:
            connection.sql("attach 'shop.duckdb'")
        with pytest.raises(fim_sql.UnavailableError, match="`connection`"):
            fim_sql.mine(parse_baskets("AB*2"), db="shop.duckdb")
        with pytest.raises(fim_sql.UnavailableError, match="`connection`"):
            mine_lines(source="shop.duckdb")
        assert "set lock" in run_python("import duckdb; duckdb.connect('shop.duckdb', read_only=True)").stderr


@pytest.mark.parametrize("name", [":memory:", ":memory:shared", "ducklake:x", "md:", "s3://shop/x.duckdb"])
def test_a_name_that_is_no_file_to_duckdb_points_to_the_connection(working_directory, name):
    for use in (lambda: fim_sql.mine(parse_baskets("AB*2"), db=name), lambda: fim_sql.load(name)):
        with pytest.raises(fim_sql.UsageError, match="`connection`"):
            use()
    assert not list(working_directory.iterdir())


def test_a_catalog_of_another_kind_is_refused_before_mining(connection):
    """DuckLake and SQLite need extensions, so a macro has the database pass for one of theirs."""
    connection.sql(
        "create temp macro duckdb_databases() as table "
        "select * replace ('ducklake' as type) from system.main.duckdb_databases()"
    )
    steps = []
    with pytest.raises(fim_sql.UnavailableError, match=r"is a ducklake catalog.*store=False"):
        mine_lines(connection=connection, progress=steps.append)
    assert not steps
    assert fetch_counts(mine_lines(connection=connection, store=False).itemsets) == EXPECTED_COUNTS


@pytest.mark.parametrize("by_path", [False, True])
def test_a_loaded_run_holds_no_lock_and_never_mixes_two_runs(connection, by_path):
    destination = {"db": "shop.duckdb"} if by_path else {"connection": connection}
    if by_path:
        connection.close()
    mine_lines(**destination)
    loaded = fim_sql.load(**destination)
    assert fetch_counts(loaded.itemsets) == EXPECTED_COUNTS
    mine_lines(**destination, min_count=3)
    with pytest.raises(fim_sql.UnavailableError, match="replaced"):
        loaded.rules.fetchall()
    assert fetch_counts(fim_sql.load(**destination).itemsets) == {"A": 3}


def test_a_closed_connection_or_another_object_is_refused(connection):
    connection.close()
    with pytest.raises(fim_sql.UnavailableError, match="closed"):
        mine_lines(connection=connection)
    with pytest.raises(fim_sql.UsageError, match="DuckDB connection"):
        mine_lines(connection="shop.duckdb")


def test_the_library_prints_nothing(working_directory):
    code = (
        "import fim_sql, sys; fim_sql.mine(sys.argv[1], db='a.duckdb', rules_out='a.xlsx').rules.fetchall()"
    )
    process = run_python(code, ORDERS)
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")


def test_steps_are_reported_and_logged_with_the_sql_at_debug_level(connection, caplog):
    steps = []
    with caplog.at_level(logging.DEBUG, "fim_sql"):
        mine_lines(connection=connection, progress=steps.append, where="id < 77", rules_out="rules.csv")
    logged = {
        level: [r.getMessage() for r in caplog.records if r.levelname == level] for level in ("INFO", "DEBUG")
    }
    assert logged["INFO"] == steps
    assert (steps[0], steps[-2:]) == (
        "Read 5 rows of the table lines",
        ["Writing rules.csv", "Storing the results"],
    )
    assert any("id < 77" in message for message in logged["DEBUG"])
    assert len(caplog.records) == len(steps) + len(logged["DEBUG"])


@pytest.mark.parametrize("store", [True, False])
def test_an_answer_is_a_relation_of_the_callers_connection(connection, store):
    result = mine_lines(connection=connection, store=store)
    objects_before = list_objects(connection)
    best, rules = result.best_rules(), result.find_rules().filter("confidence = 1")
    gc.collect()
    assert list_objects(connection) == objects_before
    joined = rules.set_alias("rules").join(connection.table("lines"), "sku = consequent[1]")
    assert joined.select("id").order("id").fetchall() == [(1,), (2,), (3,)]
    assert len(best.set_alias("a").join(best.set_alias("b"), "a.rule_id = b.rule_id")) == len(best) > 0
    best.create("picks")
    assert connection.table("picks").fetchall() == best.fetchall()


def test_a_question_attaches_the_file_once_and_copies_no_baskets(working_directory, caplog):
    fim_sql.mine(ORDERS, min_count=40, db="shop.duckdb").close()
    code = "import cli, logging; logging.basicConfig(level=10, format='%(message)s'); cli.main()"
    assert run_python(code, "related", "shop.duckdb", "--item", "jam").stderr.count("\nattach took") == 1
    with fim_sql.load("shop.duckdb") as result, caplog.at_level(logging.DEBUG, "fim_sql"):
        related = result.related(item="jam")
        labels = [record.args[0] for record in caplog.records if " took " in record.msg]
        assert (labels.count("attach"), {"basket_codes", "stream"} & set(labels)) == (1, set())
        duckdb.connect("shop.duckdb").close()  # This would fail while the file is attached.
        assert len(related) == 5


def test_a_question_can_read_a_table_of_the_attached_file(connection):
    connection.close()
    mine_lines(db="shop.duckdb").close()
    with fim_sql.load("shop.duckdb") as result:
        assert result.evaluate(table="lines").select("holdout_confidence").fetchall() == [(1.0,), (2 / 3,)]
        with duckdb.connect("shop.duckdb"):  # Now the file cannot be attached, and its tables are copied.
            assert len(result.baskets(containing="B")) == 2
