"""A SQLite or DuckDB file as the source, and any other ADBC connection."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import pytest
from helpers import fetch_baskets, fetch_counts, run_cli
from jobs import run_python
from lines import KEYS, LINES, assert_mines_as_csv, build_arrow_table, mine_itemsets, write_csv

import fim_sql
from fim_sql import InputError, UnavailableError, UsageError

pytestmark = pytest.mark.usefixtures("working_directory")

NAME = "shop #1?.sqlite"


def write_sqlite(lines=LINES, name=NAME):
    with closing(sqlite3.connect(name)) as connection, connection:
        connection.execute("create table Lines (order_id, product, store, price, note)")
        connection.executemany("insert into lines values (?, ?, ?, ?, ?)", lines)
    return name


@pytest.mark.parametrize("what", [{"table": "lines"}, {"query": "select * from lines;"}], ids=str)
def test_a_sqlite_file_mines_as_its_export_and_is_not_changed(what):
    before = Path(write_sqlite()).read_bytes()
    assert_mines_as_csv(NAME, **what)
    assert Path(NAME).read_bytes() == before


def test_mixed_types_that_appear_late_are_read_as_written():
    early = [(order, 7, None, 1, None) for order in range(3000)]
    late = [
        ("A1", 7.0, "x", "2", b"\xff"),
        ("A1", "007", None, 0.5, 1),
        (5.0, 1.5, "", None, None),
        (None, 8, 1, 1, 1),
    ]
    write_sqlite(early + late)
    with fim_sql.mine(f"sqlite:///{NAME}", table="lines", min_count=1, value="price", **KEYS) as result:
        assert (result.summary["baskets"], result.summary["rows_without_key"]) == (3001, 1)
        assert [basket for basket in fetch_baskets(result) if basket != ["7"]] == [["007", "7"], ["1.5", "7"]]
        assert result.itemsets.filter("items = ['7']").select("value").fetchall() == [(3002,)]
    assert mine_itemsets(NAME, table="lines", where="store is null")[0] == 3001


def test_text_that_is_not_utf_8_is_refused_only_where_it_is_used():
    with closing(sqlite3.connect(write_sqlite())) as connection, connection:
        connection.execute("update lines set note = cast(x'636166e9' as text)")
    assert mine_itemsets(NAME, table="lines")[0] == 40
    with pytest.raises(InputError, match="the column 'note'"):
        fim_sql.mine(NAME, table="lines", by="note")


def test_a_file_in_use_here_is_read_as_committed_and_keeps_its_locks():
    write = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('delete from lines')"
    with closing(sqlite3.connect(write_sqlite())) as connection:
        connection.executescript("pragma journal_mode = wal; delete from lines where order_id = 1")
        connection.execute("delete from lines where order_id = 2")
        assert mine_itemsets(NAME, table="lines")[0] == 39
        assert "database is locked" in run_python(write, NAME).stderr


@pytest.mark.parametrize("vendor", ["sqlite", "duckdb"])
def test_the_callers_adbc_connection(vendor):
    with pytest.importorskip(f"adbc_driver_{vendor}.dbapi").connect() as connection:
        with connection.cursor() as cursor:
            cursor.adbc_ingest("lines", build_arrow_table())
        assert_mines_as_csv(connection, table="lines")
        with pytest.raises(InputError, match="nothing"):
            fim_sql.mine(connection, query="select * from nothing_here")
        with pytest.raises(UsageError, match="as the source"):
            fim_sql.mine(table="lines", connection=connection)


def test_a_duckdb_file_is_only_read_unless_it_is_also_the_db():
    with duckdb.connect("shop.duckdb") as connection:
        connection.from_arrow(build_arrow_table()).create("lines")
    before = Path("shop.duckdb").read_bytes()
    assert_mines_as_csv("shop.duckdb", table="lines")
    assert "It has 'lines'" in run_cli("mine", "shop.duckdb", status=3).stderr
    assert Path("shop.duckdb").read_bytes() == before
    for db in ("other.duckdb", "shop.duckdb"):
        run_cli("mine", "shop.duckdb", "--query", "from lines", "--db", db)
        assert fetch_counts(fim_sql.load(db).itemsets)["tea"] == 40


@pytest.mark.parametrize(
    ("source", "options", "error", "cause"),
    [
        (NAME, {}, InputError, "`table` or `query`. It has 'Lines'"),
        (NAME, {"table": "line"}, InputError, "Did you mean 'Lines'"),
        (NAME, {"query": "delete from lines returning *"}, InputError, "syntax error"),
        (NAME, {"table": "lines", "db": NAME}, UnavailableError, "not a DuckDB database"),
        ("cut.sqlite", {"table": "lines"}, InputError, "truncated"),
        ("none.sqlite", {"table": "lines"}, InputError, "Input file not found: 'none.sqlite'"),
        ("lines.csv", {"table": "lines"}, UsageError, "Give one source"),
        ([["a"]], {"query": "from lines"}, UsageError, "Give one source"),
    ],
)
def test_an_invalid_database_source_is_refused(source, options, error, cause):
    Path("cut.sqlite").write_bytes(Path(write_sqlite()).read_bytes()[:5000])
    write_csv("lines.csv")
    with pytest.raises(error, match=cause):
        fim_sql.mine(source, **options)
    assert not Path("none.sqlite").exists()


@pytest.mark.parametrize(
    ("source", "module", "command"),
    [
        (NAME, "adbc_driver_sqlite.dbapi", "'sqlite'. Run: .* -m pip install adbc-driver-sqlite pyarrow"),
        ("postgres://127.0.0.1/x", "adbc_driver_postgresql.dbapi", "'postgres'.* adbc-driver-postgresql"),
    ],
)
def test_a_missing_driver_gives_the_command_that_installs_it(monkeypatch, source, module, command):
    write_sqlite()
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UnavailableError, match=command):
        fim_sql.mine(source, table="lines")
