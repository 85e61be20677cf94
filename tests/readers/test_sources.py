"""Frames, relations and lists; several files, directories and standard input; the file of categories."""

import gzip
import json
from pathlib import Path

import duckdb
import pytest
from helpers import fetch_baskets, fetch_counts, run_cli
from reading import mine_items, write_file

from fim_sql.errors import InputError, UsageError

pd, pl, pa = map(pytest.importorskip, ("pandas", "polars", "pyarrow"))
pytestmark = pytest.mark.usefixtures("working_directory")

LINES = {"order": [1, 1, 2, None], "item": ["a", "b", "a", "c"]}
LISTS = [["a", "b"], ["a"], None]
FLAGS = {"a": [True, True], "b": [True, False]}
AB = [["a"], ["a", "b"]]

SOURCES = {
    "pandas": lambda: pd.DataFrame(LINES),
    "pandas categories": lambda: pd.DataFrame(LINES).astype("category"),
    "pandas index": lambda: pd.DataFrame(LINES).set_index("order"),
    "pandas mixed keys": lambda: pd.DataFrame({**LINES, "order": [1, "1", "C2", None]}),
    "pandas lists": lambda: pd.DataFrame({"things": LISTS}),
    "pandas sets": lambda: pd.DataFrame({"things": [{"a", "b"}, {"a"}]}),
    "pandas arrays": lambda: pa.table({"things": LISTS}).to_pandas(),
    "pandas series": lambda: pd.Series(LISTS),
    "pandas flags": lambda: pd.DataFrame(FLAGS),
    "pandas sparse": lambda: pd.DataFrame(FLAGS).astype(pd.SparseDtype(bool)),
    "pandas crosstab": lambda: pd.crosstab(pd.Series([7, 7, 8], name="who"), pd.Series(["a", "b", "a"])),
    "polars": lambda: pl.DataFrame(LINES),
    "polars lazy": lambda: pl.LazyFrame({"things": LISTS}),
    "polars series": lambda: pl.Series(LISTS),
    "arrow": lambda: pa.table(LINES),
    "arrow reader": lambda: pa.table(FLAGS).to_reader(),
    "arrow array": lambda: pa.chunked_array([LISTS]),
    "relation": lambda: duckdb.from_arrow(pa.table(LINES)),
    "generator": lambda: (basket for basket in LISTS),
    "gaps": lambda: [{"a", "b"}, ("a", None, float("nan"), pd.NA)],
}


@pytest.mark.parametrize("kind", SOURCES)
def test_python_sources(kind):
    result = mine_items(SOURCES[kind]())
    assert (result.summary["baskets"], fetch_baskets(result)) == (2, AB)


def test_numbers_are_items_without_a_decimal_point():
    assert fetch_baskets(mine_items(pd.DataFrame({"order": [1, 1, 1], "item": [7, None, 2.5]}))) == [
        ["2.5", "7"]
    ]
    assert fetch_baskets(mine_items(pd.DataFrame([[1, 0, 1]]), layout="onehot")) == [["0", "2"]]
    assert fetch_baskets(mine_items([[7, 7.0, "007"]])) == [["007", "7"]]


def test_a_late_value_of_another_type_is_kept_as_written():
    frame = pd.DataFrame({"order": range(30_003), "item": [1] * 30_000 + ["007", 1.5, 1.0]})
    assert fetch_counts(mine_items(frame).itemsets) == {"1": 30_001, "007": 1, "1.5": 1}
    assert frame["item"].iloc[-1] == 1.0


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_columns_that_differ_only_by_case_are_two_items(frame):
    assert fetch_counts(mine_items(frame({"Milk": [1, 0], "milk": [1, 1]})).itemsets) == {
        "Milk": 1,
        "milk": 2,
    }


def test_unsupported_objects_are_refused():
    with pytest.raises(UsageError, match="Cannot mine the dict"):
        mine_items({1: ["a"]})
    with pytest.raises(UsageError, match="has only lists"):
        mine_items([[1, 0]], layout="onehot")
    with pytest.raises(InputError, match="hold objects"):
        mine_items(pd.DataFrame({"lines": [[{"sku": "a"}]]}))
    with pytest.raises(InputError, match="must be a list"):
        mine_items([["a"], "bc"])


@pytest.mark.parametrize("source", [["in/1.csv", "in/g[1].csv", "./in/1.csv"], "in/*.csv", "in"])
def test_files_may_differ_in_dialect_and_column_order(source):
    write_file("order,item\n1,a\n", "in/1.csv")
    write_file("Item;Order\nb;1\na;2\n".encode("utf-16"), "in/g[1].csv")
    write_file("", "in/_SUCCESS")
    assert fetch_baskets(mine_items(source)) == AB


def test_rows_of_different_files_are_different_baskets():
    paths = [write_file(f"id,a,b\n5,1,{flag}\n", f"{flag}.csv") for flag in (0, 1)]
    assert fetch_baskets(mine_items(paths)) == AB
    assert fetch_baskets(mine_items(paths, basket="id")) == [["a", "b"]]


def test_files_that_do_not_belong_together_are_refused():
    paths = [write_file("1 2\n", "in/a.dat"), write_file("order,item\n1,a\n", "in/b.csv")]
    with pytest.raises(InputError, match="differ in their layout"):
        mine_items(paths)
    with pytest.raises(InputError, match="several kinds of file"):
        mine_items("in")
    with pytest.raises(InputError, match="Input file not found"):
        mine_items("in/*.tsv")


def test_partition_directories_are_columns():
    duckdb.sql("select * from (values (1, 'a', 9), (2, 'b', 10)) t(\"order\", item, week)").write_parquet(
        "in", partition_by=["week"]
    )
    assert fetch_baskets(mine_items("in", where="week > 9")) == [["b"]]
    assert fetch_baskets(mine_items(write_file("order,item\n1,a\n", "item=foo/a.csv"))) == [["a"]]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_standard_input_can_be_read_again_by_another_parser(pack):
    with Path(write_file(pack(b'order,item\n1,"a\nb"\n2\n'))).open("rb") as file:
        assert json.loads(run_cli("mine", "-", "--json", stdin=file).stdout)["baskets"] == 2


@pytest.mark.parametrize(
    ("text", "level"),
    [
        ("Item;Aisle\nmilk;crème\nbrie;crème\n".encode("cp1252"), "Aisle"),
        ("Our aisles\n\nthing,aisle\nmilk,crème\nbrie,crème\n", "aisle"),
        ("milk,crème\nbrie,crème\n", "level1"),
        ("curd,crème\nmilk,crème\nbrie,crème\n", "level1"),
    ],
)
def test_categories_with_or_without_a_header(text, level):
    found = fetch_counts(mine_items([["milk"], ["brie"]], categories=write_file(text)).itemsets)
    assert found == {"milk": 1, "brie": 1, f"{level}=crème": 2}


def test_categories_from_python():
    for categories in ({"milk": "x"}, [("milk", "x")], pd.DataFrame({"i": ["milk"], "level1": ["x"]})):
        assert fetch_counts(mine_items([["milk"]], categories=categories, roll_up="level1").itemsets) == {
            "x": 1
        }
