"""Small inputs whose answers were worked out on paper."""

from fractions import Fraction

import pytest
from helpers import fetch_counts, fetch_rows, format_rules, parse_baskets

import fim_sql

FIVE = "134 235 1235 25 135"
NINE = "MBU MBU MBJ MBC MC M BJ BC B"
METHODS = [{}, {"algorithm": "apriori"}, {"algorithm": "pcy"}, {"buckets": 1}, {"buckets": 7}]


def mine_notation(notation, **options):
    return fim_sql.mine(parse_baskets(notation), **options)


def fetch_levels(result):
    return [
        (row["size"], row["candidates"], row["pruned"], row["frequent"]) for row in fetch_rows(result.levels)
    ]


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_five_baskets(method):
    result = mine_notation(FIVE, min_count=2, min_confidence=0.6, **method)
    singles, pairs = {"1": 3, "2": 3, "3": 4, "5": 4}, {"13": 3, "15": 2, "23": 2, "25": 3, "35": 3}
    assert fetch_counts(result.itemsets) == singles | pairs | {"135": 2, "235": 2}
    assert fetch_counts(result.itemsets.filter("is_maximal")) == {"135": 2, "235": 2}
    assert format_rules(result.rules.filter("len(antecedent) + len(consequent) = 3")) == {
        *("1>35", "13>5", "15>3", "35>1"),
        *("2>35", "23>5", "25>3", "35>2"),
    }


def test_nine_baskets():
    result = mine_notation(NINE, min_count=2)
    assert fetch_levels(result)[:2] == [(1, 5, 0, 5), (2, 10, 0, 6)]
    assert fetch_counts(result.itemsets.filter("is_maximal")).keys() == {"BMU", "CM", "BC", "BJ"}
    [rule] = fetch_rows(result.rules.filter("antecedent = ['M'] and consequent = ['B']"))
    assert (rule["support"], rule["confidence"], rule["lift"]) == (4 / 9, 2 / 3, 6 / 7)


@pytest.mark.parametrize("method", METHODS, ids=str)
def test_a_candidate_with_an_infrequent_subset_is_pruned(method):
    assert fetch_levels(mine_notation("AB*2 AC*2 B*3 C*3", min_count=2, **method))[2] == (3, 1, 1, 0)


def test_only_apriori_checks_every_subset():
    # ABCD joins from ABC and ABD, and ACD is frequent too; only BCD is not.
    notation = "ABC*2 ABD*2 ACD*2 B*4 C*5 D*6"
    assert fetch_levels(mine_notation(notation, min_count=2, algorithm="apriori"))[3] == (4, 1, 1, 0)
    assert fetch_levels(mine_notation(notation, min_count=2))[3] == (4, 1, 0, 0)


@pytest.mark.parametrize("buckets", [1, 2, 3, 7, 12, 13, 25, 1000])
def test_a_bucket_counts_the_pairs_that_hash_to_it(buckets):
    found = fetch_rows(mine_notation(FIVE, min_count=2, algorithm="pcy", buckets=buckets).pcy_buckets)
    assert sum(row["pair_count"] for row in found) == 3 + 2 + 2 + 3 + 3 + 1
    assert all(0 <= row["bucket"] < buckets for row in found)
    assert all(row["is_frequent"] == (row["pair_count"] >= 2) for row in found)


def test_a_pair_in_an_infrequent_bucket_is_pruned():
    assert fetch_levels(mine_notation(FIVE, min_count=2, buckets=1000))[1] == (2, 6, 1, 5)
    assert fetch_levels(mine_notation(FIVE, min_count=2, buckets=1))[1] == (2, 6, 0, 5)


def test_apriori_uses_no_buckets():
    assert fetch_rows(mine_notation(FIVE, min_count=2, algorithm="apriori").pcy_buckets) == []


@pytest.mark.parametrize(
    ("notation", "support"),
    [
        ("AB*7 C*18", 0.28),
        ("AB*7 C*93", 0.07),
        ("AB*7 C*93", "7%"),
        ("AB*7 C*18", Fraction(7, 25)),
        ("AB*5 C", 5 / 6),
    ],
)
def test_support_exactly_on_the_threshold_passes(notation, support):
    assert "AB" in fetch_counts(mine_notation(notation, min_support=support).itemsets)


def test_support_just_below_the_threshold_fails():
    assert "AB" not in fetch_counts(mine_notation("AB*7 C*18", min_support="0.280000000000000001").itemsets)


@pytest.mark.parametrize(
    ("notation", "options", "expected"),
    [
        ("AAB A", {"min_count": 1}, {"A": 2, "B": 1, "AB": 1}),
        ("AB AC A", {"min_count": 1}, {"A": 3, "B": 1, "C": 1, "AB": 1, "AC": 1}),
        ("AB AB A", {"min_count": 2, "only": "maximal"}, {"AB": 2}),
        ("AB AC C", {"min_count": 1, "only": "maximal"}, {"AB": 1, "AC": 1}),
        ("ABC*2", {"min_count": 2, "only": "closed", "max_size": 2}, {}),
        ("ABC*2", {"min_count": 2, "only": "generators"}, {}),
        ("ABC*2 AB AC", {"min_count": 2, "containing": ["B", "C"]}, {"BC": 2, "ABC": 2}),
        ("ABC*2 C", {"min_support": 0.6, "exclude": "C"}, {"A": 2, "B": 2, "AB": 2}),
        ("AB*3 CD*2 EF*2 GH", {"top": 2, "max_size": 2, "only": "closed"}, {"AB": 3, "CD": 2, "EF": 2}),
    ],
)
def test_itemsets(notation, options, expected):
    assert fetch_counts(mine_notation(notation, **options).itemsets) == expected


@pytest.mark.parametrize(
    ("notation", "options", "expected"),
    [
        ("AB*4 A C", {"min_confidence": 0.8}, "A>B B>A"),
        ("AB AB A", {"only": "maximal"}, "A>B B>A"),
        ("AE AE A B", {"consequent": "E"}, "A>E"),
        ("ABC*2", {"consequent": ["B", "C"]}, "A>B A>C A>BC B>C C>B AB>C AC>B"),
        ("ABC*2", {"antecedent": ["A", "B"]}, "AB>C"),
        ("ABC*2", {"max_consequent": 1}, "A>B A>C B>A B>C C>A C>B AB>C AC>B BC>A"),
        ("AB*2 A*2 B*2 C*2", {"min_lift": 1}, "A>B B>A"),
    ],
)
def test_rules(notation, options, expected):
    assert format_rules(mine_notation(notation, min_count=2, **options).rules) == set(expected.split())


def test_no_length_limit_applies():
    assert mine_notation("ABCDEFGHIJKL", min_count=1, no_rules=True).summary["itemsets"] == 4095


def test_max_size_never_makes_an_itemset_look_closed():
    pairs = fetch_rows(mine_notation("ABC*2", min_count=2, max_size=2).itemsets.filter("size = 2"))
    assert [(row["is_closed"], row["is_maximal"]) for row in pairs] == [(None, None)] * 3


def test_unique_items_cost_nothing():
    result = fim_sql.mine(
        [["A", "B", f"only {n}"] for n in range(100_000)], min_count=2, memory_limit="200MB"
    )
    assert fetch_counts(result.itemsets) == {"A": 100_000, "B": 100_000, "AB": 100_000}


def test_an_empty_result_keeps_its_columns_and_gives_a_threshold_that_works():
    empty, full = mine_notation("AB*3 C*7 D*9", min_support=0.5), mine_notation("AB*3 C*7 D*9", min_count=3)
    assert (empty.itemsets.columns, empty.rules.columns) == (full.itemsets.columns, full.rules.columns)
    assert fetch_rows(empty.itemsets) == fetch_rows(empty.rules) == []
    assert "`min_count=9` finds the first, and 3 the first pair" in empty.summary["notes"][-1]
    assert "`min_count=1`" in mine_notation("A B C", min_support=0.5).summary["notes"][-1]


def test_no_rules_gives_a_confidence_that_works():
    assert (
        "`min_confidence=0.6666`"
        in mine_notation("AB*2 A B", min_count=2, min_confidence=0.9).summary["notes"][-1]
    )


def test_single_item_baskets_suggest_checking_the_layout():
    assert "Check the layout" in mine_notation("A*3 B*3", min_count=2).summary["notes"][-1]


@pytest.mark.parametrize("side", ["antecedent", "consequent"])
def test_a_constrained_run_rejects_a_wider_query(side):
    result = mine_notation("ABC*2 BC*2", min_count=2, **{side: "A"})
    assert fetch_rows(result.find_rules(**{side: "A"})) != []
    with pytest.raises(fim_sql.UsageError, match=f"`{side}='A'`"):
        result.find_rules(**{side: "B"})
