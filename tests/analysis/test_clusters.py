"""Clusters of the items that findings tie together."""

from itertools import combinations
from random import Random

import pandas as pd
import pytest
from helpers import fetch_rows, run_cli
from hypothesis import given
from hypothesis import strategies as st

import fim_sql
from fim_sql.analysis.clusters import cluster_items

MISSIONS = [["pasta", "sauce", "basil"], ["cat food", "litter"], ["gin", "tonic", "lime", "ice"]]
EDGES = st.dictionaries(
    st.sampled_from(list(combinations("abcdefgh", 2))), st.sampled_from([0.125, 0.25, 1.0])
)


def generate_lines(missions, basket_count=3000):
    """Each mission's first item is in all of its baskets, and every mission makes a bag more likely."""
    random, lines = Random(1), []
    for order in range(basket_count):
        items = {f"i{n}" for n in range(30) if random.random() < 0.1}
        for mission in missions:
            if random.random() < 0.1:
                items |= {mission[0], *(item for item in [*mission, "bag"] if random.random() < 0.8)}
        if random.random() < 0.3:
            items.add("bag")
        lines += [(order, item, random.randint(1, 9), f"s{order % 2}") for item in sorted(items)]
    return pd.DataFrame(lines, columns=["order_id", "product", "price", "store"])


@pytest.mark.parametrize("by", [None, "store"])
def test_missions_are_found_and_measured_and_a_best_seller_chains_none(by):
    lines = generate_lines(MISSIONS)
    with fim_sql.mine(lines, value="price", by=by, min_count=20, max_size=3) as result:
        rows = fetch_rows(result.find_clusters())
        assert fetch_rows(result.find_clusters(limit=2)) == rows[:2]
    assert [row["cluster"] for row in rows] == list(range(1, len(rows) + 1))
    assert [row["support_count"] for row in rows] == sorted(
        (row["support_count"] for row in rows), reverse=True
    )
    for segment, segment_lines in lines.groupby("store") if by else [(None, lines)]:
        clusters = [row for row in rows if row.get("segment") == segment]
        assert sorted(sorted({*row["items"]} - {"bag"}) for row in clusters) == sorted(map(sorted, MISSIONS))
        baskets = segment_lines.groupby("order_id").agg(products=("product", set), value=("price", "sum"))
        for row in clusters:
            values = [value for products, value in baskets.to_numpy() if len(products & {*row["items"]}) > 1]
            assert (row["support_count"], row["support"]) == (len(values), len(values) / len(baskets))
            assert row["basket_value"] == pytest.approx(sum(values) / len(values))
            assert len(row["items"]) == 2 or row["items"][0] in ("pasta", "cat food", "litter", "gin")


def test_noise_has_no_cluster(working_directory):
    fim_sql.mine(generate_lines([]), min_count=20, db="a.duckdb").close()
    process = run_cli("clusters", "a.duckdb")
    assert process.stdout.splitlines() == ["cluster,items,support_count,support"]
    assert "no rule between items beats chance" in process.stderr


def test_categories_beside_the_items_are_in_no_cluster():
    categories = {item: f"aisle {index}" for mission in MISSIONS for index, item in enumerate(mission)}
    with fim_sql.mine(generate_lines(MISSIONS), categories=categories, min_count=20, max_size=2) as result:
        clusters = [sorted({*row["items"]} - {"bag"}) for row in fetch_rows(result.find_clusters())]
    assert sorted(clusters) == sorted(map(sorted, MISSIONS))


def test_spark_finds_the_same_clusters_at_a_level(spark):
    lines = generate_lines(MISSIONS[:2], 600).assign(kind=lambda lines: lines["product"].str.upper())
    options = {"value": "price", "attribute": "kind", "min_count": 30, "max_size": 2}
    with (
        fim_sql.mine(lines, **options) as local,
        fim_sql.mine(spark.createDataFrame(lines), **options, connection=spark, store=False) as remote,
    ):
        assert (
            fetch_rows(remote.find_clusters(level="kind"))
            == fetch_rows(local.find_clusters(level="kind"))
            != []
        )


@given(EDGES, st.randoms())
def test_clusters_are_disjoint_dense_and_independent_of_the_edges_order(weights, random):
    clusters = cluster_items(weights)
    assert cluster_items(dict(random.sample(list(weights.items()), len(weights)))) == clusters
    assert len({item for items in clusters for item in items}) == sum(map(len, clusters))
    assert bool(clusters) == bool(weights)
    for items in clusters:
        pairs = list(combinations(sorted(items), 2))
        assert 2 * sum(pair in weights for pair in pairs) >= len(pairs)


def test_a_hub_that_is_as_strong_as_the_missions_joins_only_one():
    weights = {("hub", item): 0.5 for item in "abcdef"} | dict.fromkeys(
        [("a", "b"), ("c", "d"), ("e", "f")], 0.6
    )
    assert cluster_items(weights) == [["a", "b", "hub"], ["c", "d"], ["e", "f"]]
