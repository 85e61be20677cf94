"""Customers' purchase histories as baskets, so that the null model gives the expected shared customers."""

from dataclasses import replace

from fim_sql.engines import Relation
from fim_sql.transactions import Transactions


def collect_histories(source: Transactions, lines: Relation) -> Transactions:
    """Return a basket for each `segment_id` and `customer_key` of `lines`, with every `code` that it has.

    A history has the time of its customer's last basket in `source`, and their most frequent strata."""
    engine = source.engine
    baskets = engine.create("analysis/customer_histories.collect_histories", lines=lines, source=source)
    # Counting pairs indexes arrays by segment, so a segment with no history must leave no gap.
    segments = engine.create(
        "analysis/selection.recount_segments", segments=source.segments, baskets=baskets, keeps_empty=True
    )
    return replace(source, baskets=baskets, segments=segments, has_customers=False, has_values=False)
