"""Files with one schema are read in one scan, and partition directories become columns."""

import logging
from pathlib import Path

import duckdb
import pytest
from helpers import fetch_baskets, fetch_counts, fetch_rows
from reading import LONG, RAGGED, mine_items, write_file

from fim_sql.errors import InputError

pytestmark = pytest.mark.usefixtures("working_directory")


def write_parquet(query, name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    duckdb.sql(query).write_parquet(name)
    return name


WRITERS = {
    "long": lambda day: write_file(
        f"Day {day}\n\norder,item\n{day},a\n{day},b{day % 2}\n(2 rows)\n", f"in/{day}.csv"
    ),
    "marked": lambda day: write_file(
        f"order,item\r\n{day},a\r\n{day},b{day % 2}".encode("utf-8-sig"), f"in/{day}.csv"
    ),
    "baskets": lambda day: write_file(f"a b{day % 2}\n", f"in/{day}.dat"),
    "json": lambda day: write_file(f'["a","b{day % 2}"]\n', f"in/{day}.jsonl"),
    "parquet": lambda day: write_parquet(
        f"select {day} as basket, unnest(['a', 'b{day % 2}']) as item", f"in/d={day}/x.parquet"
    ),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_files_with_one_schema_are_read_in_one_scan(kind, caplog):
    for day in range(60):
        WRITERS[kind](day)
    caplog.set_level(logging.DEBUG, "fim_sql")
    result = mine_items("in")
    assert (result.summary["baskets"], fetch_counts(result.itemsets)) == (60, {"a": 60, "b0": 30, "b1": 30})
    assert result.summary["source"].endswith("and 59 more")
    assert (
        max(
            message.count("read_csv(") + message.count("read_json(") + message.count("read_parquet(")
            for message in caplog.messages
        )
        == 1
    )


def test_each_file_has_its_own_dialect_and_errors():
    texts = [
        "order,item\n",
        "order,item\n1,a\n",
        "item,order\nb,1\n",
        'order,item\n2,"c\nd"\n2\n',
        "order;item\n3;é\n",
    ]
    for number, text in enumerate(texts):
        write_file(text.encode("cp1252"), f"in/{number}.csv")
    assert fetch_baskets(mine_items("in")) == [["a", "b"], ["c\nd"], ["é"]]
    write_file("order,item\n4,a\n4,b,c\n", "in/5.csv")
    with pytest.raises(InputError, match=r"5\.csv, line 3: 3 fields"):
        mine_items("in")


def test_baskets_with_no_header_may_differ_in_their_delimiter():
    paths = [
        write_file(text, f"{number}.csv") for number, text in enumerate(["a,b\n", "c\n", "a;c\n", "b,c\n"])
    ]
    assert fetch_baskets(mine_items(paths, **RAGGED)) == [["a", "b"], ["a", "c"], ["b", "c"], ["c"]]


def test_a_linked_directory_is_read_once():
    write_parquet("select 1 as basket, 'a' as item", "in/store=1/x.parquet")
    write_parquet("select 2 as basket, 'b' as item", "elsewhere/x.parquet")
    Path("in/store=2").symlink_to(Path("elsewhere").absolute())
    Path("elsewhere/back").symlink_to(Path("in").absolute())
    assert fetch_baskets(mine_items("in", where="store = 2")) == [["b"]]
    assert mine_items("in").summary["rows_read"] == 2


def test_only_discovered_directories_are_columns():
    paths = [write_parquet("select 1 as a, 0 as b", f"run=1/day={day}/x.parquet") for day in (1, 2)]
    assert fetch_counts(mine_items(paths[0]).itemsets) == {"a": 1}
    assert fetch_counts(mine_items(paths).itemsets) == {"a": 2}
    for source in ("run=1", "run=1/*/x.parquet", paths):
        assert {row["segment"] for row in fetch_rows(mine_items(source, by="day").itemsets)} == {"1", "2"}
    with pytest.raises(InputError, match="no column 'run'"):
        mine_items("run=1", by="run")


def test_partitions_and_files_that_differ(engine):
    write_parquet("select 1 as \"order\", 'a' as item", "in/store=NULL/x.parquet")
    write_parquet(
        "select 'b' as Item, 5 as more, '1' as \"order\"", "in/store=__HIVE_DEFAULT_PARTITION__/x.parquet"
    )
    write_parquet("select 2 as \"order\", 'a' as item", "in/store=a%2Fb c/x.parquet")
    found = {
        (row["segment"], *row["items"])
        for row in fetch_rows(mine_items("in", **LONG, by="store", **engine).itemsets)
    }
    assert found == {(None, "a"), (None, "b"), ("a/b c", "a")}
    write_parquet("select 3 as \"order\", 'a' as product", "in/store=3/x.parquet")
    with pytest.raises(InputError, match=r"store=3.x\.parquet has no column 'item'"):
        mine_items("in", **LONG, **engine)


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_a_column_named_file_index_does_not_hide_which_file_a_row_is_in(suffix):
    for item in "ab":
        duckdb.sql(f"copy (select 1 as order_id, '{item}' as item, 'x' as file_index) to '{item}.{suffix}'")
    assert fetch_baskets(mine_items(f"*.{suffix}", key_scope="file")) == [["a"], ["b"]]


def test_a_parquet_file_with_no_rows_says_so():
    path = write_parquet("select 1 as order_id, 'a' as item, 'x' as day where false", "a.parquet")
    with pytest.raises(InputError, match=r"no rows of data in a\.parquet"):
        mine_items(path, time="day")
