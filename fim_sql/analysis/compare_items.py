"""Test which items are in a different share of the baskets on the two sides of a comparison."""

from fim_sql.analysis.compare import list_changes, select_sides
from fim_sql.analysis.selection import describe_clustering
from fim_sql.config.queries import CompareQuery
from fim_sql.engines import Relation
from fim_sql.rules.significance import ERROR_RATE
from fim_sql.storage.result_store import ResultStore
from fim_sql.storage.run import Run


def compare_items(run: Run, store: ResultStore, query: CompareQuery, notes: list[str]) -> Relation:
    """Return a row for each item, with its support on both sides, their ratio and its 95% interval.

    A season or a change in basket size is a real difference in what sells, so of the null model's
    adjustments only the one for repeat purchases applies."""
    engine = run.engine
    a, b = (side.build_null_model().transactions for side in select_sides(run, store, query, notes))
    tests = engine.create("analysis/compare_items.test_item_shares", a=a, b=b)
    changes = engine.create(
        "analysis/compare_items.classify_changes",
        tests=engine.query("rules/significance.adjust_p_values", tests=tests, correction="holm"),
        is_segmented=a.is_segmented,
        error_rate=ERROR_RATE,
    )
    notes.append(describe_clustering(a.has_customers and b.has_customers))
    return list_changes(engine, changes, "Items", query.limit, notes, has_ids=False)
