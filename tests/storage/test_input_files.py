"""No export replaces a file that the run read."""

import gzip
import shutil
from pathlib import Path

import duckdb
import pytest
from helpers import ROOT, run_cli, run_cli_process
from jobs import FLAGS, ORDERS, SHAPE

import fim_sql

LINES = "order_id,product\n1,tea\n1,jam\n2,tea\n2,jam\n"


@pytest.fixture(autouse=True)
def input_file(working_directory):
    Path("in.csv").write_text(LINES)
    yield
    assert (working_directory / "in.csv").read_text() == LINES


def expect_overwrite_error():
    return pytest.raises(fim_sql.UsageError, match="is an input")


@pytest.mark.parametrize(
    "options",
    [
        {"source": "in.csv", "rules_out": "in.csv"},
        {"source": "in.csv", "rules_out": "link.csv"},
        {"source": "link.csv", "rules_out": "in.csv"},
        {"source": "in.csv", "rules_out": "hard_link.csv"},
        {"source": "i*.csv", "itemsets_out": "./in.csv"},
        {"source": "in.csv", "db": "in.csv"},
        {"source": ORDERS, "categories": "in.csv", "rules_out": "in.csv"},
        {"source": ORDERS, "orders": "in.csv", "rules_out": "in.csv"},
        {"source": ORDERS, "rules_out": "out.csv", "itemsets_out": "out.csv"},
        {"source": ORDERS, "where": "product in (select product from 'in.csv')", "rules_out": "in.csv"},
        {"source": ORDERS, "by": "product in (select product from 'in.csv')", "rules_out": "in.csv"},
        {"query": "from 'in.csv'", "db": "shop.duckdb", "rules_out": "in.csv"},
        {"query": "from read_csv('i*.csv')", "db": "shop.duckdb", "rules_out": "in.csv"},
        {"query": "from read_csv(['i' || 'n.csv'])", "rules_out": "in.csv"},
    ],
)
def test_an_output_that_is_an_input_is_refused(options):
    Path("link.csv").symlink_to("in.csv")
    Path("hard_link.csv").hardlink_to("in.csv")
    with expect_overwrite_error():
        fim_sql.mine(**options, **SHAPE)


@pytest.mark.parametrize(
    "definitions",
    [
        "create view lines as from 'in.csv'",
        """create schema s; create view s."x AS y" as from read_csv('in.*');
        create view lines as from s."x AS y" """,
        "create macro scan(n) as table from read_csv(n || '.csv'); create view lines as from scan('in')",
        "create macro path() as 'in.csv'; create view lines as from read_csv(path())",
        "create view raw as from 'in.csv'; create view lines as from query_table('r' || 'aw')",
        "create view lines as from query('from ''in.csv''')",
    ],
)
def test_a_file_behind_a_view_is_protected_and_others_are_not(definitions):
    with duckdb.connect("v.duckdb") as connection:
        connection.sql(definitions)
    arguments = [
        "mine",
        "--db",
        "v.duckdb",
        "--table",
        "lines",
        *FLAGS,
        "--min-count",
        1,
        "-q",
        "--rules-out",
    ]
    assert "is an input" in run_cli(*arguments, "in.csv", status=2).stderr
    Path("rules.csv").write_text("old")
    run_cli(*arguments, "rules.csv")
    assert "tea" in Path("rules.csv").read_text()
    run_cli("rules", "v.duckdb", "--out", "in.csv", status=2)


def test_a_file_behind_a_relation_or_a_lazy_frame_is_protected():
    polars, dataset = pytest.importorskip("polars"), pytest.importorskip("pyarrow.dataset")
    connection = duckdb.connect()
    connection.sql("create temp view lines as from 'in.csv'; set variable path = 'in.csv'")
    for options in (
        {"source": connection.read_csv("in.csv")},
        {"source": connection.table("lines").filter("order_id > 0")},
        {"source": connection.sql("from read_csv(?)", params=["in.csv"])},
        {"source": polars.scan_csv("in.csv")},
        {"source": dataset.dataset("in.csv", format="csv")},
        {"query": "from read_csv(getvariable('path'))", "connection": connection},
        {"source": ORDERS, "products": "lines", "connection": connection},
    ):
        with expect_overwrite_error():
            fim_sql.mine(**options, **SHAPE, rules_out="in.csv")


def test_an_input_stays_protected_from_another_directory_and_after_a_move(monkeypatch):
    Path("shop/reports").mkdir(parents=True)
    products = Path(shutil.copy(ORDERS.with_name("products.csv"), "shop"))
    run_cli("mine", ORDERS, *FLAGS, "--products", products, "--min-count", 80, "--db", "shop/s.duckdb", "-q")
    monkeypatch.chdir("shop/reports")
    run_cli("rules", "../s.duckdb", "--out", "../products.csv", status=2)
    run_cli("rules", "../s.duckdb", "--out", "products.csv")
    monkeypatch.chdir("../..")
    Path("shop").rename("moved")
    run_cli("rules", "moved/s.duckdb", "--out", "moved/products.csv", status=2)
    assert Path("moved/products.csv").read_bytes() == ORDERS.with_name("products.csv").read_bytes()


def test_the_relative_inputs_of_an_older_format_are_protected_in_any_directory():
    Path("old.duckdb").write_bytes(gzip.decompress((ROOT / "tests/fixtures/format_2.duckdb.gz").read_bytes()))
    with duckdb.connect("old.duckdb") as connection:
        connection.execute(
            "update fim_run set options = json_merge_patch(options, ?)", ['{"files": ["../in.csv"]}']
        )
    run_cli("rules", "old.duckdb", "--out", "in.csv", status=2)
    run_cli("rules", "old.duckdb", "--out", "new/in.csv")


def test_an_input_stays_protected_through_standard_input_and_later_questions():
    with Path("in.csv").open() as file:
        run_cli_process("mine", "-", *FLAGS, "--rules-out", "in.csv", stdin=file, status=2)
    with expect_overwrite_error():
        fim_sql.mine("in.csv", **SHAPE, connection=duckdb.connect()).find_rules(out="in.csv")


def test_a_question_protects_the_files_of_its_own_baskets():
    with duckdb.connect("v.duckdb") as connection:
        connection.sql("create view lines as from 'in.csv'")
    with fim_sql.mine(ORDERS, **SHAPE, min_count=80, db="v.duckdb") as result:
        for baskets in ({"source": "in.csv"}, {"table": "lines"}):
            with expect_overwrite_error():
                result.evaluate(**baskets, out="in.csv")
