"""Group the items that findings tie together, by average-linkage clustering of the findings' graph."""

import heapq
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fim_sql.analysis.selection import select_product_items
from fim_sql.config.rules import RuleFilter
from fim_sql.engines import Relation
from fim_sql.rules.findings import select_findings
from fim_sql.storage.run import Run

# Two clusters merge only if findings link this share of the pairs between them. An item that is linked to
# everything, as a best seller may be, therefore joins one cluster and connects no others.
MIN_LINK_DENSITY = 0.5
# The mean weight of those pairs must also reach this share of the mean weight within each cluster.
MIN_RELATIVE_WEIGHT = 0.25


class _Link(NamedTuple):
    """The edges between two clusters."""

    weight: float = 0.0
    edge_count: int = 0


@dataclass
class _Cluster:
    items: list[str]
    weight: float = 0.0  # The sum over the edges within it.
    links: dict[int, _Link] = field(default_factory=dict)

    @property
    def mean_weight(self) -> float:
        return self.weight / max(math.comb(len(self.items), 2), 1)


def find_clusters(
    run: Run, segment: str | None = None, limit: int | None = None, notes: list[str] | None = None
) -> Relation:
    """Return a row for each cluster, ordered by the baskets that hold two or more of its items."""
    engine, transactions = run.engine, run.get_transactions()
    edges = engine.fetch(
        "analysis/clusters.weigh_edges",
        findings=select_findings(run.get_rules(), RuleFilter(), None, segment),
        items=select_product_items(run),
        segments=transactions.segments,
        is_segmented=run.is_segmented,
    )
    graphs: dict[int, dict[tuple[str, str], float]] = defaultdict(dict)
    for edge in edges:
        graphs[edge.segment_id][edge.item, edge.other] = edge.weight
    clusters = [
        (segment_id, items) for segment_id in sorted(graphs) for items in cluster_items(graphs[segment_id])
    ]
    if notes is not None and not clusters:
        notes.append("There are no clusters, since no rule between items beats chance.")
    if notes is not None and run.has_values and not transactions.has_values:
        notes.append("This run was stored without its lines' values. Mine again for the column basket_value.")
    return engine.query(
        "analysis/clusters.measure_clusters",
        members=engine.create("analysis/clusters.list_members", clusters=clusters, items=transactions.items),
        source=transactions,
        limit=limit,
    )


def cluster_items(weights: Mapping[tuple[str, str], float]) -> list[list[str]]:
    """Return the clusters of two or more items, each ordered by its items' total weight within it.

    `weights` has a positive weight for each undirected edge, once. The result does not depend on its order.
    """
    items = sorted({item for pair in weights for item in pair})
    ids = {item: index for index, item in enumerate(items)}
    clusters = {index: _Cluster([item]) for item, index in ids.items()}
    for (item, other), weight in weights.items():
        clusters[ids[item]].links[ids[other]] = clusters[ids[other]].links[ids[item]] = _Link(weight, 1)
    candidates = [
        (-weight, min(ids[item], ids[other]), max(ids[item], ids[other]))
        for (item, other), weight in weights.items()
    ]
    heapq.heapify(candidates)
    merged_id = len(items)
    while candidates:
        _, first_id, second_id = heapq.heappop(candidates)
        if first_id in clusters and second_id in clusters:
            merged = _merge_clusters(clusters, first_id, second_id, merged_id)
            for other_id, link in merged.links.items():
                if mean_weight := _score_merge(merged, clusters[other_id], link):
                    heapq.heappush(candidates, (-mean_weight, other_id, merged_id))
            merged_id += 1
    return sorted(_sort_by_centrality(one.items, weights) for one in clusters.values() if len(one.items) > 1)


def _merge_clusters(clusters: dict[int, _Cluster], first_id: int, second_id: int, merged_id: int) -> _Cluster:
    first, second = clusters.pop(first_id), clusters.pop(second_id)
    merged = _Cluster(
        first.items + second.items, first.weight + second.weight + first.links[second_id].weight
    )
    for other_id in (first.links.keys() | second.links.keys()) - {first_id, second_id}:
        other = clusters[other_id]
        to_first, to_second = (other.links.pop(old_id, _Link()) for old_id in (first_id, second_id))
        link = _Link(to_first.weight + to_second.weight, to_first.edge_count + to_second.edge_count)
        merged.links[other_id] = other.links[merged_id] = link
    clusters[merged_id] = merged
    return merged


def _score_merge(first: _Cluster, second: _Cluster, link: _Link) -> float:
    """Return the mean weight of the pairs between two clusters, or 0 if they must not merge."""
    pair_count = len(first.items) * len(second.items)
    mean_weight = link.weight / pair_count
    is_dense = link.edge_count >= MIN_LINK_DENSITY * pair_count
    is_strong = mean_weight >= MIN_RELATIVE_WEIGHT * max(first.mean_weight, second.mean_weight)
    return mean_weight if is_dense and is_strong else 0.0


def _sort_by_centrality(items: list[str], weights: Mapping[tuple[str, str], float]) -> list[str]:
    def sum_weights(item: str) -> float:
        return math.fsum(weights.get((item, other)) or weights.get((other, item), 0.0) for other in items)

    return sorted(items, key=lambda item: (-sum_weights(item), item))
