"""No item, column, table, prefix or file name can change the SQL."""

import csv
import json
import tempfile
import unicodedata
from pathlib import Path

import duckdb
import pytest
from helpers import SPECIAL_ITEM_NAMES, fetch_rows
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from jobs import OBJECTS

import fim_sql

PIECES = [
    *SPECIAL_ITEM_NAMES,
    *"'\"`;.?*[]()$#:~ é",
    "/*",
    "*/",
    "{%",
    "$$",
    "$1",
    "%s",
    "select",
    "null",
    "Item Name",
]
PIECES += ["'; drop table canary; --", '"; drop table canary; --', "') or true --"]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("".join).map(str.strip).filter(bool)
file_names = texts.map(lambda text: text.replace("/", "_"))
# Each example is a whole run, so shrinking one would take minutes.
with_few_examples = settings(phases=[Phase.generate], max_examples=max(settings().max_examples // 6, 1))


def draw_distinct_texts(count):
    return st.lists(
        texts, min_size=count, max_size=count, unique_by=lambda t: unicodedata.normalize("NFC", t).lower()
    )


def quote_identifier(name):
    return '"' + name.replace('"', '""') + '"'


def build_lines(a, b, c):
    return [(c, a, a), (c, a, b), (c, b, a), (c, b, b), (c, c, a), (c, c, c)]


@with_few_examples
@given(draw_distinct_texts(3), draw_distinct_texts(3), texts, texts, file_names)
def test_names_in_a_database(items, columns, table, prefix, file):
    (a, b, c), (by, basket, item) = items, columns
    with tempfile.TemporaryDirectory() as working_directory:
        db, out = (
            Path(working_directory, f"{file}.duckdb".replace("\\", "_")),
            Path(working_directory, f"{file}.jsonl"),
        )
        with duckdb.connect(db) as connection:
            definition = ", ".join(f"{quote_identifier(column)} text" for column in columns)
            connection.sql(
                f"create table canary as select 1; create table {quote_identifier(table)}({definition})"
            )
            connection.executemany(
                f"insert into {quote_identifier(table)} values (?, ?, ?)", build_lines(a, b, c)
            )
        shape = {"table": table, "basket": basket, "item": item, "by": by}
        fim_sql.mine(
            **shape,
            db=db,
            name=prefix,
            temp_dir=working_directory,
            min_count=1,
            exclude=c,
            containing=a,
            consequent=b,
        ).close()
        with fim_sql.load(db, name=prefix) as result:
            result.find_rules(antecedent=a, segment=c, out=out)
            assert result.find_itemsets(containing=b).select("items").fetchall() == [(sorted([a, b]),)]
            assert result.recommend([a], segment=c).select("item").fetchall() == [(b,)]
        rule = json.loads(out.read_text(encoding="utf-8"))
        assert [rule[name] for name in ("segment", "antecedent", "consequent", "confidence")] == [
            c,
            [a],
            [b],
            2 / 3,
        ]
        with duckdb.connect(db) as connection:
            names = {
                name
                for (name,) in connection.sql("select table_name from information_schema.tables").fetchall()
            }
            assert names == {"canary", table, *(f"{prefix}_{suffix}" for suffix in OBJECTS)}
            assert len(connection.sql(f"from {quote_identifier(prefix + '_transactions')}")) == 5
        assert set(Path(working_directory).iterdir()) == {db, out}


@with_few_examples
@given(draw_distinct_texts(3), draw_distinct_texts(3), file_names, file_names)
def test_names_of_files_and_their_columns(items, columns, directory_name, file):
    (a, b, c), (_, basket, item) = items, columns
    with tempfile.TemporaryDirectory() as parent:
        working_directory = Path(parent, f"x{directory_name}")
        working_directory.mkdir()
        source, out = working_directory / f"{file}.csv", working_directory / f"{file}.parquet"
        db = Path(parent, f"{file}.duckdb".replace("\\", "_"))
        with source.open("w", encoding="utf-8", newline="") as stream:
            csv.writer(stream).writerows([columns, *build_lines(a, b, c)])
        shape = {"basket": basket, "item": item, "delimiter": ","}
        fim_sql.mine(source, **shape, min_count=2, db=db, rules_out=out).close()
        with fim_sql.load(db) as result:
            found = {tuple(row["items"]): row["support_count"] for row in fetch_rows(result.find_itemsets())}
            assert result.summary["source"] == str(source)
        assert found == {(a,): 3, (b,): 2, tuple(sorted([a, b])): 2}
        assert set(working_directory.iterdir()) == {source, out}


def test_a_backslash_never_leads_to_another_file(working_directory):
    for name in ("a/b", "a\\b"):
        Path(name).mkdir(parents=True)
    with pytest.raises(fim_sql.UsageError, match="backslash"):
        fim_sql.mine([["A"]], db="a\\b/shop.duckdb", progress=pytest.fail)
    fim_sql.mine([["A"]], itemsets_out="a\\b/items.csv").close()
    assert [path.relative_to(working_directory) for path in working_directory.rglob("*.*")] == [
        Path("a\\b/items.csv")
    ]
