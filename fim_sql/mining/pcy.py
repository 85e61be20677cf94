"""Count pairs directly from the baskets, with or without PCY's buckets. C_2 is never listed."""

from collections.abc import Iterator
from itertools import pairwise

from fim_sql.engines import Query, Relation, Session, Table
from fim_sql.mining.baskets import ProjectedBaskets
from fim_sql.mining.levels import Buckets


def select_bucket_counts(
    session: Session,
    baskets: Relation,
    segments: Relation,
    buckets: Buckets,
    is_segmented: bool,
    min_count: int,
) -> Iterator[tuple[Query, int]]:
    """PCY's first pass. Yield for each tier the buckets that reach `min_count`, and its number of buckets.

    Counting one tier at a time keeps each array of counters small."""
    boundaries = (0, *buckets.tier_boundaries, buckets.exact_item_count)
    tiers: list[range | None] = [range(start, stop) for start, stop in pairwise(boundaries) if start < stop]
    for tier in tiers + [None] * buckets.has_shared:
        counts = session.query(
            "mining/pcy/first_pass",
            baskets=baskets,
            segments=segments,
            buckets=buckets,
            tier=tier,
            min_count=min_count,
            is_segmented=is_segmented,
        )
        yield (
            counts,
            len(tier) * (buckets.code_count - tier.start) if tier else buckets.count - buckets.exact_count,
        )


def find_frequent_buckets(
    baskets: ProjectedBaskets, segments: Table, buckets: Buckets, min_count: int
) -> Table:
    engine, tables = baskets.engine, []
    for counts, bucket_count in select_bucket_counts(
        engine, baskets.repartitioned, segments, buckets, baskets.is_segmented, min_count
    ):
        with engine.enable_array_aggregation(bucket_count * segments.row_count):
            tables.append(engine.materialize(engine.filter_rows(counts, "is_frequent"), "frequent_buckets"))
    return Table(engine.union(tables).sql, sum(table.row_count for table in tables))


def select_frequent_pairs(
    baskets: ProjectedBaskets,
    singletons: Relation,
    segments: Table,
    buckets: Buckets | None,
    frequent_buckets: Table | None,
) -> Query:
    """PCY's second pass. With no `buckets`, it counts every pair that occurs."""
    return baskets.engine.query(
        "mining/pcy/second_pass",
        baskets=baskets.repartitioned,
        singletons=singletons,
        segments=segments,
        buckets=buckets,
        frequent_buckets=frequent_buckets,
        is_segmented=baskets.is_segmented,
    )
