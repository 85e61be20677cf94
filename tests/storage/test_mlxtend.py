"""`to_mlxtend` against mlxtend itself."""

import random
import sys

import pandas as pd
import pytest
from helpers import parse_baskets

import fim_sql

patterns = pytest.importorskip("mlxtend.frequent_patterns")


def sort_frame(frame):
    sets = [name for name in ("itemsets", "antecedents", "consequents") if name in frame]
    return frame.sort_values(sets, key=lambda column: column.map(sorted).map(repr), ignore_index=True)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(3))
def test_frames_match_mlxtend(seed):
    chance = random.Random(seed)
    # An item in every basket leaves some measures undefined.
    shares = {"bag": 1, **{item: chance.uniform(0.2, 0.7) for item in "ABCDE"}}
    onehot = pd.DataFrame({item: [chance.random() < p for _ in range(40)] for item, p in shares.items()})
    theirs = patterns.apriori(onehot, min_support=0.11, use_colnames=True)
    by_lift = patterns.association_rules(theirs, metric="lift", min_threshold=0.987)

    itemsets, rules = fim_sql.mine(onehot, min_support=0.11, min_confidence=0, min_lift=0.987).to_mlxtend()
    pd.testing.assert_frame_equal(sort_frame(itemsets), sort_frame(theirs))
    pd.testing.assert_frame_equal(sort_frame(rules), sort_frame(by_lift))
    carried_on = patterns.association_rules(itemsets, metric="lift", min_threshold=0.987)
    pd.testing.assert_frame_equal(sort_frame(carried_on), sort_frame(by_lift))


def test_a_run_without_rules_gives_an_empty_frame_of_the_same_columns():
    _, some = fim_sql.mine(parse_baskets("AB*2"), min_count=2).to_mlxtend()
    for empty in (
        fim_sql.mine(parse_baskets("A B"), min_count=2),
        fim_sql.mine(parse_baskets("AB*2"), no_rules=True),
    ):
        _, none = empty.to_mlxtend()
        assert none.empty
        assert none.dtypes.equals(some.dtypes)


def test_segments_are_a_last_column():
    lines = pd.DataFrame({"order": [1, 1, 2, 2], "item": list("ABAC"), "shop": list("xxyy")})
    itemsets, rules = fim_sql.mine(lines, basket="order", item="item", by="shop", min_count=1).to_mlxtend()
    assert list(itemsets.columns) == ["support", "itemsets", "segment"]
    assert set(rules.loc[rules.segment == "y", "consequents"]) == {frozenset("A"), frozenset("C")}


def test_without_pandas_the_error_says_what_to_install(monkeypatch):
    result = fim_sql.mine(parse_baskets("AB*2"))
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(fim_sql.UnavailableError, match="pip install pandas"):
        result.to_mlxtend()
