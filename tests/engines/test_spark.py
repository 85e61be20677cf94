"""What is particular to Spark. The comparison with brute force is in test_brute_force.py."""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest
from helpers import (
    CLI,
    ROOT,
    SPARK_ENVIRONMENT,
    SPARK_SETTINGS,
    SPECIAL_ITEM_NAMES,
    fetch_counts,
    fetch_rows,
    parse_baskets,
    run_cli,
)

import fim_sql
from fim_sql.config.resources import ResourceConfig
from fim_sql.engines import Relation
from fim_sql.engines.factory import start_engine

ORDERS = ROOT / "examples" / "orders.csv"


def test_the_dialects_have_the_same_macros():
    duck, spark = (
        set(re.findall(r"{% macro (\w+)", (ROOT / "sql" / "dialects" / f"{name}.sql").read_text()))
        for name in ("duckdb", "spark")
    )
    assert {name for name in duck if not name.startswith("_")} == spark


def test_list_columns_awkward_text_and_measures_agree_with_duckdb(spark, working_directory):
    texts = [*SPECIAL_ITEM_NAMES, "${user.home}", "`"]
    source = [[*texts[n : n + 2], " café"] for n in range(len(texts))] * 2 + [
        ["cafe\u0301", None],
        [],
        ["%"],
        None,
    ]
    duckdb.sql("select unnest($source) as items", params={"source": source}).write_parquet("baskets.parquet")
    options = {"min_count": 2, "max_size": 2, "exclude": ["a\\", "${user.home}"]}
    expected = fim_sql.mine("baskets.parquet", **options)
    spark.conf.set("spark.sql.ansi.enabled", "false")
    settings = spark.conf.getAll
    with fim_sql.mine(
        spark.read.parquet(str(working_directory / "baskets.parquet")), db="out.duckdb", **options
    ) as result:
        assert spark.conf.getAll == settings
        assert fetch_rows(result.itemsets) == fetch_rows(expected.itemsets)
        query = {"measures": "all", "non_redundant": True}
        for found, right in zip(
            fetch_rows(result.find_rules(**query)), fetch_rows(expected.find_rules(**query)), strict=True
        ):
            assert found == {
                name: value if isinstance(value, list) else pytest.approx(value)
                for name, value in right.items()
            }
    assert spark.conf.getAll == settings
    assert not [table.name for table in spark.catalog.listTables() if table.isTemporary]
    assert not spark.sparkContext._jsc.getPersistentRDDs()
    spark.conf.unset("spark.sql.ansi.enabled")
    stored = fim_sql.load("out.duckdb")
    assert fetch_rows(stored.rules) == fetch_rows(expected.rules)
    assert fetch_rows(stored.recommend(["%"])) == fetch_rows(expected.recommend(["%"])) != []


def test_tables_are_replaced_only_by_a_run_that_succeeds(spark, monkeypatch):
    spark.sql("create or replace temp view lines as from values (1, 'A'), (1, 'B'), (2, 'A') t(basket, item)")
    run = {"table": "lines", "connection": spark, "name": "weekly", "max_size": 1, "no_rules": True}
    monkeypatch.setattr("fim_sql.api.build_answer_tables", lambda _: {})  # They take most of a run's jobs.
    fim_sql.mine(min_count=1, **run).close()
    with monkeypatch.context() as patch:
        # This cast fails while the table is written.
        patch.setattr("fim_sql.storage.metadata.RunMetadata.to_row", lambda _: {"run_id": ("integer", "x")})
        with pytest.raises(fim_sql.UnavailableError):
            fim_sql.mine(min_count=2, **run)
    assert fetch_counts(spark.table("weekly_itemsets")) == {"A": 2, "B": 1}
    old_tables = {table.name for table in spark.catalog.listTables() if table.tableType == "MANAGED"}
    monkeypatch.undo()
    fim_sql.mine(min_count=2, **run).close()
    assert fetch_counts(spark.table("weekly_itemsets")) == {"A": 2}
    assert (spark.table("weekly_transactions").count(), spark.table("weekly_rules").count()) == (3, 0)
    old_tables = {name for name in old_tables if name.startswith("weekly_")}
    assert old_tables
    assert not any(map(spark.catalog.tableExists, old_tables))
    answers = ("related", "findings", "rule_history", "rule_items")
    assert [spark.table(f"weekly_{suffix}").count() for suffix in answers] == [2, 0, 0, 0]
    spark.sql("create view theirs_items as select 1 as one")
    with pytest.raises(fim_sql.UnavailableError, match="`name`"):
        fim_sql.mine(**run | {"name": "theirs"})
    spark.catalog.dropTempView("lines")


def test_nothing_of_a_plan_outlives_its_level(spark):
    engine = start_engine(ResourceConfig(), connection=spark)
    table, estimates = engine.materialize(Relation("range(1)"), "level"), set()
    for _ in range(3):
        table = engine.materialize(
            Relation(f"(select x.id from {table} x join {table} y on x.id = y.id)"), "level"
        )
        estimates.add(str(engine.to_relation(table)._jdf.queryExecution().optimizedPlan().stats()))
    engine.close()
    assert len(estimates) == 1


def test_no_checkpoint_file_outlives_its_table(spark, working_directory):
    def count_checkpoints():
        return len(list(working_directory.glob("*/rdd-*")))

    context = spark.sparkContext
    context.setCheckpointDir(str(working_directory))
    try:
        engine = start_engine(ResourceConfig(), connection=spark)
        first = engine.materialize(Relation("range(3)"), "level")
        second = engine.materialize(Relation(f"(select id + 1 as id from {first})"), "level")
        assert count_checkpoints() == 2
        engine.drop(first)
        assert (count_checkpoints(), sum(row.id for row in engine.fetch_rows(second))) == (1, 6)
        with pytest.raises(fim_sql.FimSqlError):
            engine.materialize(Relation(f"(select 1 / (id - 2) as id from {second})"), "level")
        engine.close()
        assert count_checkpoints() == 0
    finally:
        getattr(context._jsc.sc(), "checkpointDir_$eq")(context._jvm.scala.Option.empty())


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"1;b;c", "Cannot read"),
        (b"1;caf\xe9", "not UTF-8"),
        (b'1;"b ""c""\n2;d"', "line break inside quotes"),
    ],
)
def test_a_csv_file_that_spark_would_misread_is_an_input_error(spark, working_directory, row, cause):
    (working_directory / "broken.csv").write_bytes(b'order;item\n1;12" pan\n"1;";"a;"\n1;""\n' + row)
    with pytest.raises(fim_sql.InputError, match=cause):
        fim_sql.mine(str(working_directory / "broken.csv"), connection=spark, store=False)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"source": ORDERS, "categories": {"a": "b"}}, "`categories` does not work on Spark"),
        ({"source": ORDERS, "where": "quantity > 1"}, "`where`"),
        ({"source": ORDERS, "layout": "categorical"}, "`layout='categorical'`"),
        ({"source": parse_baskets("AB")}, "cannot mine a list"),
    ],
)
def test_what_spark_cannot_do_is_refused_by_name(spark, options, cause):
    with pytest.raises(fim_sql.UsageError, match=cause):
        fim_sql.mine(connection=spark, store=False, **options)


@pytest.mark.usefixtures("spark")
def test_the_command_on_two_executor_processes(working_directory):
    settings = " ".join(f"--conf {name}={shlex.quote(value)}" for name, value in SPARK_SETTINGS.items())
    environment = {**os.environ, **SPARK_ENVIRONMENT, "PYSPARK_SUBMIT_ARGS": f"{settings} pyspark-shell"}
    job = ["mine", ORDERS, "--min-count", 50, "--max-size", 3, "--max-consequent", 1, "--json", "--rules-out"]
    on_spark = run_cli(
        *job, "spark.csv", "--engine", "spark", "--master", "local-cluster[2,1,1024]", env=environment
    )
    assert json.loads(on_spark.stdout) == json.loads(run_cli(*job, "duckdb.csv").stdout)
    assert (working_directory / "spark.csv").read_text() == (working_directory / "duckdb.csv").read_text()


def test_without_pyspark_the_error_says_what_to_install():
    hidden = (
        f"import runpy, sys; sys.modules['pyspark'] = None; runpy.run_path({CLI[1]!r}, run_name='__main__')"
    )
    done = subprocess.run(
        [sys.executable, "-c", hidden, "mine", ORDERS, "--engine", "spark"],
        capture_output=True,
        text=True,
        cwd=ROOT,
    )
    assert done.returncode == 5
    assert "-m pip install 'pyspark>=4.3,<4.4'" in done.stderr


def test_without_java_the_error_says_what_to_install(working_directory):
    pytest.importorskip("pyspark")
    done = run_cli(
        "mine", ORDERS, "--engine", "spark", status=5, env={**os.environ, "JAVA_HOME": str(working_directory)}
    )
    assert "Java 17" in done.stderr


def test_the_users_names_folders_and_cache_are_respected(spark, working_directory):
    for store in ("007", "7"):
        (part := working_directory / "lines [1]" / f"item={store}").mkdir(parents=True)
        rows_of_store = "select * from (values (1, 'x'), (2, 'y')) t(basket, \"Till Name\")"
        duckdb.sql(rows_of_store).write_parquet(str(part / "part.parquet"))
    (spills := working_directory / "my spills").mkdir()
    run = {"basket": "basket", "item": "item", "min_count": 1, "max_size": 1, "no_rules": True}
    with ThreadPoolExecutor() as other_thread:
        spark_options = {"engine": "spark", "temp_dir": spills, "itemsets_out": "out.parquet", **run}
        mining = other_thread.submit(fim_sql.mine, "lines [1]", where="\"Till Name\" <> 'x'", **spark_options)
        mining.result().close()
    assert fetch_counts(duckdb.read_parquet("out.parquet")) == {"007": 1, "7": 1}

    frame = spark.sql("select 1 as basket, collate(col, 'UTF8_LCASE') as item from explode(array('a', 'A'))")
    with fim_sql.mine(frame.cache(), **run) as result:
        assert fetch_counts(result.itemsets) == {"a": 1, "A": 1}
    assert frame.storageLevel.useMemory
    frame.unpersist(blocking=True)


def test_a_csv_file_with_an_unnamed_index(spark, working_directory):
    (working_directory / "a.csv").write_text(",order,item\n0,1,a\n")
    with fim_sql.mine(
        str(working_directory / "a.csv"), connection=spark, store=False, max_size=1, min_count=1
    ) as result:
        assert fetch_counts(result.itemsets) == {"a": 1}


def test_parquet_files_whose_columns_differ_are_read_as_on_duckdb(spark, working_directory):
    duckdb.sql("select 1 as order_id, unnest(['A', 'B']) as item").write_parquet("a.parquet")
    duckdb.sql("select unnest(['A', 'B']) as item, 'x' as note, 2 as order_id").write_parquet("b.parquet")
    duckdb.sql("select 3 as order_id, 'A' as product").write_parquet("c.parquet")
    options = {"basket": "order_id", "item": "item", "min_count": 1, "max_size": 1, "no_rules": True}
    for engine in ({}, {"connection": spark, "store": False}):
        paths = [str(working_directory / f"{name}.parquet") for name in "abc"]
        with fim_sql.mine(paths[:2], **options, **engine) as result:
            assert fetch_counts(result.itemsets) == {"A": 2, "B": 2}
        with pytest.raises(fim_sql.InputError):
            fim_sql.mine(paths, **options, **engine)
