"""Item codes, missing values, strata, and the counts that account for every row."""

import json
import logging

import duckdb
import pytest
from basket_samples import CATEGORICAL, ONEHOT, TWO_BASKETS
from helpers import fetch_baskets, fetch_counts, fetch_rows, run_cli
from reading import LONG, RAGGED, get_error_message, mine_items, read_baskets, write_file

import fim_sql
from fim_sql.transactions import encoding

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.mark.parametrize("keys", [{}, {"basket": "1"}], ids=["numbered", "keyed"])
@pytest.mark.parametrize(("sampled", "coded"), [(1, 99), (9, 99), (9, 0)])
def test_baskets_do_not_depend_on_the_vocabulary_limits(sampled, coded, keys, monkeypatch):
    monkeypatch.setattr(encoding, "VOCABULARY_SAMPLE_ROWS", sampled)
    monkeypatch.setattr(encoding, "MAX_VOCABULARY_SIZE", coded)
    lines = ["a,b,a", ",c, a,,A", "x", "d,c ,c"]
    text = "".join(f"{key}," * len(keys) + f"{line}\n" for key, line in enumerate(lines))
    with mine_items(write_file(text), **RAGGED, **keys, ignore_case=True, exclude=["x"]) as result:
        assert fetch_baskets(result) == [["a", "b"], ["a", "c"], ["c", "d"]]
        assert [result.summary[name] for name in ("baskets", "rows_repeated", "rows_without_item")] == [
            4,
            3,
            0,
        ]


@pytest.mark.parametrize(
    ("first", "second", "options", "expected"),
    [
        ("@ITEM=1=a\n@ITEM=2=b\n1 2\n", "@ITEM=1=c\n1 2\n", {}, [["2", "c"], ["a", "b"]]),
        ("X,Y\na, b\n", "Y,X\n ,c=\n", CATEGORICAL, [["X=a", "Y=b"], ["X=c="]]),
    ],
    ids=["spmf", "categorical"],
)
def test_each_file_names_its_own_items(first, second, options, expected):
    assert (
        fetch_baskets(mine_items([write_file(first, "a.txt"), write_file(second, "b.txt")], **options))
        == expected
    )


@pytest.mark.parametrize(("late", "passes"), [("11", 1), ("011", 3), ("999", 2)])
def test_the_vocabulary_anticipates_higher_item_numbers(late, passes, monkeypatch, caplog):
    monkeypatch.setattr(encoding, "NUMERIC_VOCABULARY_SAMPLE_ROWS", 2)
    monkeypatch.setattr(encoding, "VOCABULARY_SAMPLE_ROWS", 2)
    caplog.set_level(logging.DEBUG, "fim_sql")
    assert read_baskets(f"1 2 \n5\n{late} 5\n", "a.dat") == (
        3,
        sorted([["1", "2"], ["5"], sorted([late, "5"])]),
    )
    assert sum(message.startswith("vocabulary took") for message in caplog.messages) == passes


def test_rows_keep_their_numbers_when_files_name_their_items_differently():
    first = write_file("a,b\n" + "".join(f"{number % 1009},x\n" for number in range(1, 150_001)), "a.csv")
    lines = mine_items(
        [first, write_file("b,a\nx,1\n", "b.csv")], threads=2, bins="a=none", **CATEGORICAL
    ).transactions
    assert len(lines.filter("item = 'a=' || basket % 1009")) == 150_000


def test_the_vocabulary_holds_only_kept_rows_and_is_dropped(monkeypatch):
    result = fim_sql.mine([["a", "b"]], min_count=1)
    engine = result._run.engine
    sizes, enum_of = [], engine.create_enum
    monkeypatch.setattr(engine, "create_enum", lambda texts: sizes.append(texts.row_count) or enum_of(texts))
    enums = "select count(*) from duckdb_types() where not internal"
    before = engine.run(enums)
    result.evaluate(
        write_file('{"shop":1,"l":["a"]}\n{"shop":2,"l":["b","c"]}\n', "a.jsonl"), where="shop = 1"
    )
    assert (sizes, engine.run(enums)) == ([2], before)


def test_ignore_case_merges_items():
    source = [["Milk", "milk"], ["milk"]]
    apart = mine_items(source)
    assert fetch_counts(apart.itemsets) == {"Milk": 1, "milk": 2}
    assert "('Milk' and 'milk')" in " ".join(apart.summary["notes"])
    assert fetch_counts(mine_items(source, ignore_case=True).itemsets) == {"milk": 2}


def test_every_row_is_accounted_for():
    path = write_file("order,item,n\n1,a,1\n1 , a,1\n1,a,1\n2,,1\n3,,1\n4,,1\n,b,1\n,,\n" + "5,c,0\n" * 4)
    expected = {
        "rows_read": 11,
        "rows_filtered": 4,
        "rows_without_key": 1,
        "rows_without_item": 3,
        "rows_repeated": 2,
        "baskets": 4,
    }
    printed = json.loads(run_cli("mine", path, "--where", "n > 0", "--json", "--db", "r.duckdb").stdout)
    assert expected.items() <= printed.items()
    with duckdb.connect("r.duckdb") as connection:
        assert expected.items() <= fetch_rows(connection.table("fim_run"))[0].items()
    summary = run_cli("mine", path, "--where", "n > 0").stdout
    assert all(part in summary for part in ("11 rows", "4 baskets", "2 repeats"))


def test_empty_baskets_count_and_null_ones_do_not():
    summary = fim_sql.mine([["a", "a"], [], [" "], None], min_count=1).summary
    names = ("baskets", "rows_read", "rows_without_key", "rows_without_item", "rows_repeated")
    assert [summary[name] for name in names] == [3, 4, 1, 2, 1]


@pytest.mark.parametrize("marker", ["NULL", "\\N", "NA", "NaN"])
def test_missing_value_markers_are_neither_keys_nor_items(marker):
    text = "order_id,item_id,buyer\n1,41,a\n1,?,a\n2,41,b\n2,?,b\n3,41,c\n3,57,c\n?,57,a\n?,41,b\n"
    summary = mine_items(write_file(text.replace("?", marker)), customer="buyer").summary
    assert [summary[name] for name in ("baskets", "items", "rows_without_key", "rows_without_item")] == [
        3,
        2,
        2,
        2,
    ]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("order,item\nNA,NA\nEU,tea\nEU,NULL\n", {}, (2, [["NA"], ["tea"]])),
        ("a,b,item\n1,x,tea\n1,NULL,jam\nNA,x,bun\n", {"basket": ["a", "b"]}, (1, [["tea"]])),
        ("NULL,tea\njam,NULL,tea\nNULL\n", RAGGED, (3, [["jam", "tea"], ["tea"]])),
        (
            "rooms,region\n1,NA\nNA,EU\n2,NULL\n",
            CATEGORICAL,
            (3, [["region=EU"], ["region=NA", "rooms=1"], ["rooms=2"]]),
        ),
    ],
    ids=["text", "composite key", "basket", "categorical"],
)
def test_null_is_always_missing_and_na_only_among_numbers(text, options, expected):
    assert read_baskets(text, **options) == expected


def test_each_basket_has_its_strata(engine):
    path = write_file("order,item,store,web\n1,a,north,y\n1,b,,y\n2,a,south,\n")
    result = mine_items(path, stratify=["store", "web"], **engine)
    transactions = result._run.get_transactions()
    strata = [(row.stratum_0, row.stratum_1) for row in transactions.engine.fetch_rows(transactions.baskets)]
    assert (transactions.stratum_count, sorted(strata)) == (2, [("north", "y"), ("south", None)])


def test_a_stratum_holds_no_items_and_is_constant_in_a_basket():
    assert read_baskets("store,a,b\n1,1,0\n0,1,1\n", **ONEHOT, stratify="store") == TWO_BASKETS
    assert "basket 1 has two values of `stratify`" in get_error_message(
        "order,item,store\n1,a,n\n1,b,s\n", stratify="store"
    )


def test_data_quality_notices_are_warnings_and_inferences_are_not():
    with pytest.warns(fim_sql.FimSqlWarning) as caught:
        notes = mine_items(write_file("order,item,qty\n1,a,1\n1,b,1\n2,a,-1\n")).summary["notes"]
    assert [str(warning.message) for warning in caught] == notes[1:]
    assert notes[0].startswith("Inferred")


@pytest.mark.parametrize(
    ("item", "expected"), [("7::smallint", "SMALLINT"), ("uuid()", "UUID"), ("'7'", None)]
)
def test_the_plan_records_the_type_of_a_typed_item_column(item, expected):
    assert mine_items(None, query=f"select 1 as basket, {item} as item")._run.input_plan.item_type == expected


@pytest.mark.parametrize(("value", "total"), [("Unit Price", 1003.75), ('n * "unit price"', 2006)])
def test_value_reads_decimal_commas(value, total):
    path = write_file("order;item;n;Unit Price\n1;a;2;1.002,25\n2;a;1;1,5\n")
    assert [row["value"] for row in fetch_rows(mine_items(path, value=value).itemsets)] == [total]


def test_keys_and_items_stay_text_under_where_in_a_text_file():
    text = "order,item\n01,1.10\n1,1.1\n1,007\n"
    assert read_baskets(text, where='"order" > 0 and item > 1', **LONG) == (2, [["007", "1.1"], ["1.10"]])
    assert read_baskets(text, where="item = '1.10'", **LONG) == (1, [["1.10"]])
