"""Record each finding of a run, and recount it in every later refresh."""

from dataclasses import dataclass, replace

from fim_sql.analysis.selection import replace_baskets
from fim_sql.engines import Relation, Table
from fim_sql.storage.cells import format_items
from fim_sql.storage.run import Run
lazy from fim_sql.analysis.compare import classify_rule_changes
lazy from fim_sql.analysis.evaluate import recount_rules

COUNT_COLUMNS = "rule_id, support_count, antecedent_count, consequent_count, baskets"


@dataclass(frozen=True)
class PreviousRun:
    """What a refresh keeps of the run that it replaces. `added_baskets` has the keys of the new files."""

    run_id: str
    history: Table
    added_baskets: Relation | None


def build_history(run: Run, rule_counts: Relation, findings: Relation, previous: PreviousRun | None) -> Table:
    """Return the previous run's history, followed by a row for each rule in it or among `findings`."""
    engine = run.engine
    significant = engine.create(
        "analysis/finding_history.finding_counts", rule_counts=rule_counts, findings=findings
    )
    parameters = {"findings": significant, "metadata": run.metadata, "is_segmented": run.is_segmented}
    if previous is None:
        rows = engine.query(
            "analysis/finding_history.history_rows", rules=significant, counts=significant, **parameters
        )
        return engine.materialize(rows, "history", ordered=True)
    rules = _list_distinct_rules(run, significant, previous.history)
    rows = engine.query(
        "analysis/finding_history.history_rows",
        rules=rules,
        counts=_count_rules(run, rules, rule_counts),
        history=previous.history,
        changes=_test_added_baskets(run, previous),
        **parameters,
    )
    return engine.materialize(engine.union([previous.history, rows]), "history", ordered=True)


def list_weakened_findings(run: Run, history: Relation, previous: PreviousRun) -> list[str]:
    """Describe the previous run's findings that `history` marks as weaker in `run`."""
    rows = run.engine.fetch(
        "analysis/finding_history.weakened_findings",
        history=history,
        previous_run_id=previous.run_id,
        run_id=run.metadata.run_id,
    )
    labels = run.products.fetch_display_labels(
        sorted({item for row in rows for item in row.antecedent + row.consequent})
    )
    return [
        " -> ".join(
            format_items([labels.get(item, item) for item in side])
            for side in (row.antecedent, row.consequent)
        )
        + (f" in {row.segment}" if run.is_segmented else "")
        for row in rows
    ]


def _list_distinct_rules(run: Run, *tables: Relation) -> Table:
    return run.engine.create(
        "analysis/finding_history.distinct_rules", tables=tables, is_segmented=run.is_segmented
    )


def _count_rules(run: Run, rules: Relation, rule_counts: Relation) -> Relation:
    """Return the four counts of `rules`: from `rule_counts` if they are there, and else from the baskets."""
    engine, transactions = run.engine, run.get_transactions()
    known = engine.create(
        "analysis/finding_history.filter_by_rule", rules=rule_counts, ids=rules, is_included=True
    )
    rules = engine.create(
        "analysis/finding_history.filter_by_rule", rules=rules, ids=known, is_included=False
    )
    if not rules.row_count:
        return known
    if run.ignores_case:  # The most frequent spelling of an item, which is its name, may have changed.
        rules = engine.create("analysis/compare.fold_rule_case", rules=rules, is_segmented=run.is_segmented)
        items = engine.create("analysis/compare.fold_item_case", items=transactions.items)
        transactions = replace(transactions, items=items)
    return engine.union([known, recount_rules(rules, transactions)], COUNT_COLUMNS)


def _test_added_baskets(run: Run, previous: PreviousRun) -> Table | None:
    """Compare the rules that have a history between the retained and the added baskets, if both exist."""
    if previous.added_baskets is None:
        return None
    transactions = run.get_transactions()
    retained, added = (
        run.engine.create(
            "analysis/finding_history.filter_by_key",
            baskets=transactions.baskets,
            keys=previous.added_baskets,
            is_included=is_included,
        )
        for is_included in (False, True)
    )
    if not (retained.row_count and added.row_count):
        return None
    sides = (replace_baskets(transactions, baskets) for baskets in (retained, added))
    return classify_rule_changes(run, _list_distinct_rules(run, previous.history), *sides)
