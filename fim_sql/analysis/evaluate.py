"""Recount a run's rules on holdout baskets."""

from fim_sql.analysis.holdout import get_run_rules, read_holdout
from fim_sql.config.queries import HoldoutQuery
from fim_sql.engines import Relation
from fim_sql.mining import count_supports
from fim_sql.storage.result_store import ResultStore
from fim_sql.storage.run import Run
from fim_sql.transactions import Transactions


def evaluate_rules(run: Run, store: ResultStore, query: HoldoutQuery, notes: list[str]) -> Relation:
    """Return a row for each rule, with its measures as mined and on the baskets that `query` names."""
    rules, holdout = get_run_rules(run), read_holdout(run, store, query, notes)
    return run.engine.query(
        "analysis/evaluate.list_evaluation",
        rules=rules.measured,
        holdout_rules=recount_rules(rules.counts, holdout),
        is_segmented=run.is_segmented,
        segment=query.segment,
        limit=query.limit,
    )


def recount_rules(rules: Relation, transactions: Transactions) -> Relation:
    """Return `rules` with the four counts, the confidence and the lift that they have in `transactions`."""
    engine = transactions.engine
    itemsets = engine.create("analysis/evaluate.select_rule_itemsets", rules=rules)
    supports = count_supports(transactions, itemsets)
    return engine.query(
        "analysis/evaluate.recount_rules", rules=rules, supports=supports, source=transactions
    )
