"""Bins for the numeric columns of a categorical table."""

from collections import Counter

import duckdb
import pytest
from basket_samples import CATEGORICAL
from helpers import fetch_counts, fetch_rows, run_cli
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import RAGGED, get_error_message, mine_items, write_file

import fim_sql
from fim_sql.errors import InputError, UsageError

pytestmark = pytest.mark.usefixtures("working_directory")


def save_columns(delimiter=",", **columns):
    lines = [columns, *zip(*columns.values(), strict=True)]
    return write_file("".join(delimiter.join(map(str, line)) + "\n" for line in lines))


def count_items(source, **options):
    return fetch_counts(mine_items(source, **CATEGORICAL, **options).itemsets)


def test_many_numbers_become_four_bins_unless_they_are_codes():
    numbers = range(40)
    path = save_columns(
        age=numbers, zip_code=numbers, rooms=[n % 20 for n in numbers], sku2=[f"{n:03}" for n in numbers]
    )
    result = mine_items(path, **CATEGORICAL)
    actual = fetch_counts(result.itemsets)
    assert {item: actual[item] for item in actual if "age" in item} == dict.fromkeys(
        ["age<10", "10<=age<20", "20<=age<30", "age>=30"], 10
    )
    assert len(actual) == 4 + 40 + 20 + 40
    assert "age at 10, 20, 30" in " ".join(result.summary["notes"])


@pytest.mark.parametrize(
    ("bins", "expected"),
    [
        ("x=2", {"x<2": 2, "x>=2": 2}),
        ("X=-1,2.5", {"x<-1": 1, "-1<=x<2.5": 2, "x>=2.5": 1}),
        ({"x": [1000]}, {"x<1000": 3, "x>=1000": 1}),
        ({"x": None}, {"x=-3": 1, "x=1,5": 1, "x=2": 1, "x=1.200,5": 1, "x=NA": 1}),
    ],
)
def test_the_bins_option_sets_the_count_or_the_edges(bins, expected):
    path = save_columns(";", x=["-3", "1,5", "2", "1.200,5", "NA", "unknown"], y=[""] * 6)
    assert count_items(path, bins=bins) == {**expected, "x=unknown": 1}


@settings(max_examples=8)
@given(
    st.lists(st.integers(-3, 9), min_size=2, max_size=30).filter(lambda numbers: len(set(numbers)) > 1),
    st.integers(2, 5),
)
def test_each_edge_is_as_near_to_an_equal_share_as_ties_allow(numbers, bins):
    below = {edge: sum(number < edge for number in numbers) for edge in sorted(set(numbers))[1:]}
    nearest = [
        min((abs(below[edge] * bins - len(numbers) * band), edge) for edge in below)
        for band in range(1, bins)
    ]
    edges = sorted({edge for miss, edge in nearest if miss <= max(len(numbers) / 2, min(nearest)[0])})
    source = duckdb.sql(f"select unnest({numbers}) as x")
    sizes = Counter(sum(number >= edge for edge in edges) for number in numbers)
    actual = count_items(source, bins={"x": bins})
    assert sorted(actual.values()) == sorted(sizes.values())
    assert actual[f"x>={edges[-1]}"] == sizes[len(edges)]


def test_numbers_that_vary_only_after_the_first_rows_get_bins_of_the_kept_rows():
    numbers = [0] * 1500 + list(range(1, 1501))
    assert count_items(save_columns(x=numbers, y=[""] * 3000), where="x <= 500") == {"x<1": 1500, "x>=1": 500}


def test_holdout_baskets_use_the_runs_edges_and_dropped_columns():
    numbers = range(40)
    path = save_columns(age=numbers, old=[n >= 30 for n in numbers], note=numbers)
    run_cli(
        "mine",
        path,
        "--layout",
        "categorical",
        "--drop",
        "note",
        "--min-count",
        5,
        "--consequent",
        "age=*",
        "--db",
        "r.duckdb",
    )
    with fim_sql.load("r.duckdb") as result:
        actual = fetch_rows(result.evaluate(save_columns(age=range(25, 100), old=[True] * 75)))
    [rule] = (row for row in actual if row["antecedent"] == ["old=True"])
    assert rule["consequent"] == ["age>=30"]
    assert 70 in rule.values()


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"bins": "x=1"}, UsageError, "COL=4"),
        ({"bins": "x=5,3"}, UsageError, "ascending edges"),
        ({"bins": ["x=2", "x=3"]}, UsageError, "twice"),
        ({"bins": "z=2"}, InputError, "no column 'z'"),
        ({"bins": "y=2"}, InputError, "no two numbers"),
        ({"bins": "x=2", **RAGGED, "header": True}, UsageError, "needs `layout='categorical'`"),
        ({"drop": "z", **CATEGORICAL}, InputError, "`drop`: a.csv has no column 'z'"),
    ],
)
def test_invalid_bins_and_columns_are_refused(options, error, cause):
    assert cause in get_error_message("x,y\n1,a\n2,b\n", error=error, **options)
