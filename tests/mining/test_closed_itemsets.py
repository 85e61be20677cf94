"""Closed and maximal itemsets and generators: of kits by brute force, and of public data as pyfim counts."""

import random

import oracle
import pytest
from helpers import DATA, fetch_counts, fetch_rows, needs_data, parse_baskets
from plans import PLANS

import fim_sql
from fim_sql.mining.baskets import WORD_BITS

GROCERIES = {"source": DATA / "groceries.csv", "layout": "basket", "min_count": 10}
RETAIL = {
    "source": DATA / "online_retail.csv.gz",
    "basket": "InvoiceNo",
    "item": "StockCode",
    "min_count": 259,
    "keep_returns": True,
}


@needs_data
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (GROCERIES, (13_464, 7_794, 13_464)),
        (RETAIL, (1_087, 824, 1_087)),
        ({"source": DATA / "retail.dat", "min_count": 89}, (7_572, 3_452, 7_572)),
        ({"source": DATA / "bms1.dat", "min_count": 60}, (3_974, 2_067, 3_978)),
        ({"source": DATA / "bms1.dat", "min_count": 30}, (127_131, 11_371)),
        ({"source": DATA / "chess.dat", "min_count": 2557}, (5_083, 226, 5_083)),
        ({"source": DATA / "chess.dat", "min_count": 1918}, (98_392, 3_323, 98_418)),
        ({"source": DATA / "mushroom.dat", "min_count": 813}, (4_885,)),
        ({"source": DATA / "connect.dat.gz", "min_count": 33_779}, (130_101, 3_758)),
    ],
    ids=lambda value: value["source"].name if isinstance(value, dict) else "",
)
def test_known_counts(options, expected):
    for only, count in zip(("closed", "maximal", "generators"), expected, strict=False):
        with fim_sql.mine(only=only, no_rules=True, **options) as result:
            assert result.summary["itemsets"] == count


@needs_data
def test_filtering_a_full_run_agrees():
    result = fim_sql.mine(DATA / "bms1.dat", min_count=60, no_rules=True)
    assert [len(result.find_itemsets(only=only)) for only in ("closed", "maximal", "generators")] == [
        3974,
        2067,
        3978,
    ]


def test_a_very_long_maximal_itemset():
    long = [f"item {n}" for n in range(3000)]
    result = fim_sql.mine(
        [long, long, long[:2], ["other"]], min_count=2, only="maximal", no_rules=True, exclude=long[2:2900]
    )
    assert result.itemsets.select("size, is_maximal").fetchall() == [(102, True)]


@pytest.mark.parametrize(
    ("mined", "asked", "cause"),
    [
        ({"max_size": 2}, {"only": "closed"}, "`max_size=2`"),
        ({"only": "maximal"}, {"only": "closed"}, "holds only its maximal"),
        ({}, {"only": "maximal", "min_count": 3}, "depends on the threshold"),
        ({}, {"min_count": 1}, "below count 2"),
    ],
)
def test_a_filter_that_needs_unmined_itemsets_is_rejected(mined, asked, cause):
    with pytest.raises(fim_sql.UsageError, match=cause):
        fim_sql.mine(parse_baskets("ABC*2 A"), min_count=2, **mined).find_itemsets(**asked)


def test_itemset_filters():
    result = fim_sql.mine(parse_baskets("ABC*2 AB AD*2"), min_count=2)
    assert fetch_counts(result.find_itemsets(containing="B", exclude="C", min_size=2)) == {"AB": 3}
    assert fetch_counts(result.find_itemsets(min_support="60%", max_size=1)) == {"A": 5, "B": 3}
    assert fetch_counts(result.find_itemsets(sort="size", limit=1)) == {"ABC": 2}


def generate_kit_baskets(rng):
    """Two overlapping kits, too long for one mask word and for listing their subsets, among random items."""
    kits = [range(45), range(30, 90)]
    return [
        frozenset(
            f"i{item}"
            for items in [*(kit for kit in kits if rng.random() < 0.3), rng.sample(range(140), 9)]
            for item in items
        )
        for _ in range(70)
    ]


@pytest.mark.parametrize("name", [name for name in PLANS if not PLANS[name].options])
def test_overlapping_kits_match_the_intersections_of_the_baskets(name, monkeypatch):
    PLANS[name].apply(monkeypatch)
    baskets, min_count = generate_kit_baskets(random.Random(2)), 4
    intersections = set()
    for basket in baskets:
        intersections |= {basket, *(basket & other for other in intersections)}
    counts = {itemset: sum(itemset <= basket for basket in baskets) for itemset in intersections if itemset}
    closed = {itemset: count for itemset, count in counts.items() if count >= min_count}
    result = fim_sql.mine(list(map(sorted, baskets)), min_count=min_count, only="closed", no_rules=True)
    rows = fetch_rows(result.itemsets)
    assert len(rows) == len(closed) > 500
    assert {frozenset(row["items"]): row["support_count"] for row in rows} == closed
    assert {frozenset(row["items"]) for row in rows if row["is_maximal"]} == {
        itemset for itemset in closed if not any(itemset < other for other in closed)
    }


def test_bitmaps_whose_blocks_are_equal_have_distinct_hashes(monkeypatch):
    PLANS["bitmaps in blocks"].apply(monkeypatch)
    rng = random.Random(1)
    baskets = [["A", *rng.sample("BCDEFG", 3)] for _ in range(WORD_BITS)] * 2 + [list("BCDEFG")] * 200
    result = fim_sql.mine(baskets, min_count=2, only="closed", no_rules=True)
    expected = oracle.Answer(baskets, min_count=2, only="closed").itemsets
    assert {frozenset(row["items"]): row["support_count"] for row in fetch_rows(result.itemsets)} == expected
