"""Filter and sort the itemsets of a run."""

from fim_sql.config.queries import ItemsetQuery
from fim_sql.engines import Relation
from fim_sql.errors import UsageError, format_argument
from fim_sql.mining import select_generators
from fim_sql.rules.filters import require_values
from fim_sql.storage.run import Run
from fim_sql.transactions.item_lookup import find_items


def list_itemsets(run: Run, query: ItemsetQuery) -> Relation:
    """Return the rows of `itemsets`: the run's itemsets that pass the filters of `query`, sorted."""
    engine, items, segments = run.engine, run.get_table("item_codes"), run.get_table("segments")
    require_values(query.sort, run.has_values)
    _validate_query(run, query)
    items_by_parameter = {
        parameter: find_items(engine, items, getattr(query, parameter), parameter, run.ignores_case)
        for parameter in ("containing", "exclude")
    }
    itemsets = run.select_itemsets(query=query, **items_by_parameter)
    if query.only == "generators":
        itemsets = select_generators(itemsets, run.get_support_counts(), items, segments)
    elif query.only and (
        size := engine.fetch_one("analysis/itemsets.find_unflagged_size", itemsets=itemsets).size
    ):
        raise UsageError(
            f"`only={query.only!r}` needs the supersets of each itemset, and this run stopped at "
            f"`max_size={size}`. Add `max_size={size - 1}`, or mine with `only={query.only!r}`."
        )
    return engine.query(
        "storage/tables.itemsets",
        itemsets=itemsets,
        segments=segments,
        values=itemsets if run.has_values else None,
        sort=query.sort,
        limit=query.limit,
        is_segmented=run.is_segmented,
    )


def _validate_query(run: Run, query: ItemsetQuery) -> None:
    """Raise `UsageError` if the answer would need itemsets that the run did not keep."""
    mined_kind = run.options.get("only")
    if (
        query.only
        and mined_kind not in (None, query.only)
        and (query.only, mined_kind) != ("maximal", "closed")
    ):
        raise UsageError(
            f"`only={query.only!r}` is unavailable: this run holds only its {mined_kind} itemsets. "
            f"Mine again with `only={query.only!r}`."
        )
    if not (query.min_count or query.min_support):
        return
    threshold = (
        format_argument("min_count", query.min_count)
        if query.min_count
        else format_argument("min_support", float(query.min_support or 0))
    )
    if query.only == "maximal":
        raise UsageError(
            f"{threshold} cannot be applied: which itemsets are maximal depends on the threshold. "
            "Mine again with the new one."
        )
    for segment in run.engine.fetch_rows(run.get_table("segments")):
        min_count = max(query.min_count or 0, (query.min_support or 0) * segment.baskets)
        if min_count <= segment.min_count - 1 and query.segment in (None, segment.segment):
            raise UsageError(
                f"{threshold} is too low: this run has no itemsets below count {segment.min_count}. "
                "Mine again with the lower threshold."
            )
