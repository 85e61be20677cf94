"""Test which rules differ between two segments, runs or periods, which are called the sides A and B."""

from dataclasses import dataclass, replace

from fim_sql.analysis.evaluate import recount_rules
from fim_sql.analysis.levels import derive_level_run
from fim_sql.analysis.selection import format_time, select_baskets, split_periods
from fim_sql.config.queries import CompareQuery
from fim_sql.engines import Engine, Relation, Table
from fim_sql.errors import UsageError, format_argument
from fim_sql.rules.null_model import NullModel
from fim_sql.rules.significance import ERROR_RATE
from fim_sql.storage.result_store import ResultStore
from fim_sql.storage.run import Run
from fim_sql.transactions import Transactions
from fim_sql.transactions.products import Products

CHANGE_LABELS = {
    "stronger": "stronger",
    "weaker": "weaker",
    "new": "new",
    "gone": "gone",
    "same": "not significant",
}


@dataclass(frozen=True)
class Side:
    """One side of a comparison. `selection` is its part of `run`; `is_pooled` merges the segments of that."""

    name: str
    run: Run
    selection: Transactions
    is_pooled: bool = False

    def build_null_model(self) -> NullModel:
        """Return the run's null model, to be fitted on this side. Pooled segments become a stratum."""
        model, source, engine = self.run.null_model, self.selection, self.run.engine
        if not self.is_pooled:
            return model.restrict_to(source)
        pooled = replace(
            source,
            baskets=engine.create("analysis/compare.pool_baskets", source=source),
            segments=engine.create("analysis/compare.pool_segments", segments=source.segments),
            is_segmented=False,
            has_values=False,
            stratum_count=source.stratum_count + 1,
        )
        return replace(model, transactions=pooled, stratify_names=[*model.stratify_names, "segment"])


def compare_rules(run: Run, store: ResultStore, query: CompareQuery, notes: list[str]) -> Relation:
    """Return a row for each rule of either side, with its measures on both and the kind of its change."""
    engine, (a, b) = run.engine, select_sides(run, store, query, notes)
    rule_counts = {
        side.run: side.run.get_rules(query).counts for side in (a, b) if side is a or side.run != a.run
    }
    side_rules = [
        engine.query(
            "analysis/compare.select_rules",
            rules=rule_counts[side.run],
            source=side.selection,
            is_pooled=side.is_pooled,
            max_antecedent=query.max_antecedent,
        )
        for side in (a, b)
    ]
    rules = engine.create("analysis/compare.deduplicate_rules", rules=engine.union(side_rules))
    changes = _classify_changes(rules, a.build_null_model(), b.build_null_model(), notes)
    if not changes.row_count:
        notes.append("Neither side has a rule. Lower `min_confidence`, or mine again with a lower threshold.")
    return list_changes(engine, changes, "Rules", query.limit, notes)


def classify_rule_changes(run: Run, rules: Relation, a: Transactions, b: Transactions) -> Table:
    """Return the rows of `compare` for `rules`, which have the ids and items of a `rule_counts` table."""
    return _classify_changes(rules, run.null_model.restrict_to(a), run.null_model.restrict_to(b), [])


def select_sides(run: Run, store: ResultStore, query: CompareQuery, notes: list[str]) -> tuple[Side, Side]:
    """Return the sides that `query.segments`, `query.runs` or `query.split` names, and note their sizes."""
    if query.split:
        transactions = select_baskets(run.get_transactions(), segment=query.segment)
        earlier, later = split_periods(run, transactions, query.split, notes)
        a, b = Side(f"before {format_time(query.split)}", run, earlier), Side("from then on", run, later)
    elif query.segments:
        a, b = _select_segments(run, *query.segments)
    else:
        a, b = _select_runs(run, store, query)
    notes.append(
        f"A is {a.name} ({a.selection.baskets.row_count:,} baskets), "
        f"and B is {b.name} ({b.selection.baskets.row_count:,})."
    )
    return a, b


def merge_compared_products(run: Run, store: ResultStore, query: CompareQuery) -> Products:
    """Return the labels for a comparison. Each of two runs may have items that the other lacks."""
    runs = [run, *_load_runs(run, store, query)]
    tables = [labelled.products.table for labelled in runs if labelled.products.has_labels]
    if not (query.runs and tables):
        return run.products
    return Products(
        run.engine, run.engine.query("analysis/compare.merge_labels", tables=tables), has_labels=True
    )


def list_changes(
    engine: Engine, changes: Table, subject: str, limit: int | None, notes: list[str], has_ids: bool = True
) -> Relation:
    """Return `changes` in order without their work columns, and note how many there are of each kind."""
    counts = {
        row.change: row.row_count for row in engine.fetch("analysis/compare.count_changes", changes=changes)
    }
    if totals := [
        f"{counts[change]:,} {label}" for change, label in CHANGE_LABELS.items() if change in counts
    ]:
        notes.append(f"{subject} in B: {', '.join(totals)}.")
    hidden_columns = ["log_p_value"] if has_ids else ["log_p_value", "rule_id"]
    columns = [
        column.name for column in engine.describe_columns(changes) if column.name not in hidden_columns
    ]
    return engine.query("analysis/compare.list_changes", changes=changes, columns=columns, limit=limit)


def _select_segments(run: Run, first: str, second: str | None = None) -> tuple[Side, Side]:
    if not run.is_segmented:
        raise UsageError("`segments` needs a run that was mined with `by`.")
    run.require_segment(first)
    run.require_segment(second)
    transactions = run.get_transactions()
    a = select_baskets(transactions, segment=first)
    b = select_baskets(transactions, segment=second, outside=None if second else first)
    if not b.baskets.row_count:
        raise UsageError(
            f"{format_argument('segments', first)} is this run's only segment, and a comparison needs two."
        )
    second_name = repr(second) if second else "the other segments"
    return Side(repr(first), run, a, is_pooled=True), Side(second_name, run, b, is_pooled=True)


def _select_runs(run: Run, store: ResultStore, query: CompareQuery) -> tuple[Side, Side]:
    runs = _load_runs(run, store, query)
    for parameter in ("by", "ignore_case"):
        if len({parameter in compared.options for compared in runs}) > 1:
            raise UsageError(
                f"Only one of {format_argument('runs', query.runs)} was mined with `{parameter}`. "
                "Mine both with it, or neither."
            )
    sides = []
    for name, compared in zip(query.runs, runs, strict=True):
        compared.require_segment(query.segment)
        sides.append(
            Side(repr(name), compared, select_baskets(compared.get_transactions(), segment=query.segment))
        )
    return sides[0], sides[1]


def _load_runs(run: Run, store: ResultStore, query: CompareQuery) -> list[Run]:
    runs = (store.load_run(name, run.engine, run.result_limit) for name in query.runs)
    return [derive_level_run(compared, query.level) for compared in runs]


def _classify_changes(rules: Relation, model_a: NullModel, model_b: NullModel, notes: list[str]) -> Table:
    """Recount `rules` on the baskets of both models, and test and name each change."""
    engine, is_segmented = model_a.engine, model_a.transactions.is_segmented
    counted_rules = rules
    if model_a.transactions.ignores_case:
        counted_rules = engine.create(
            "analysis/compare.fold_rule_case", rules=rules, is_segmented=is_segmented
        )
        model_a, model_b = _fold_item_case(model_a), _fold_item_case(model_b)
    with model_a, model_b:
        a, b = (_recount_side(counted_rules, model.transactions) for model in (model_a, model_b))
        tests = _test_rules(a, b, model_a, model_b)
        notes.append(max(model_a.describe(), model_b.describe(), key=len))
    return engine.create(
        "analysis/compare.classify_changes",
        rules=rules,
        a=a,
        b=b,
        tests=tests,
        is_segmented=is_segmented,
        error_rate=ERROR_RATE,
    )


def _fold_item_case(model: NullModel) -> NullModel:
    """Return `model` with case-folded item names, so that they match the rules of another run."""
    items = model.engine.create("analysis/compare.fold_item_case", items=model.transactions.items)
    return model.restrict_to(replace(model.transactions, items=items))


def _recount_side(rules: Relation, side: Transactions) -> Table:
    """Return `rules` with their counts in `side`, and whether each of their items was sold there."""
    engine = side.engine
    return engine.create(
        "analysis/compare.flag_unsold_items",
        rules=engine.materialize(recount_rules(rules, side), "rules"),
        item_counts=engine.query("analysis/selection.count_items", source=side),
        source=side,
    )


def _test_rules(a: Table, b: Table, model_a: NullModel, model_b: NullModel) -> Table:
    """Return the adjusted tests of the recounted rules `a` and `b`.

    The stages are plain counts, each side's null model, and design effects. Each can only raise a p-value and
    costs more than the one before, so it tests only the rules that are still significant."""
    engine, all_rules = model_a.engine, a
    tests = engine.create("analysis/compare.test_odds_ratios", a=a, b=b)
    has_customers = model_a.transactions.has_customers or model_b.transactions.has_customers
    for is_clustered in (False, True) if has_customers else (False,):
        adjusted_tests = engine.create("analysis/compare.adjust_p_values", tests=tests, rules=all_rules)
        a, b = (
            engine.create(
                "analysis/compare.select_significant_rules",
                rules=side,
                tests=adjusted_tests,
                error_rate=ERROR_RATE,
            )
            for side in (a, b)
        )
        if not a.row_count:
            return adjusted_tests
        if is_clustered:
            a, b = _add_design_effects(model_a, a, b), _add_design_effects(model_b, b, a)
        else:
            a = engine.materialize(model_a.estimate_rules(a), "estimates")
            b = engine.materialize(model_b.estimate_rules(b), "estimates")
        model_tests = engine.query(
            "analysis/compare.test_odds_ratios",
            a=a,
            b=b,
            min_odds_ratio=max(model_a.min_odds_ratio, model_b.min_odds_ratio),
            is_clustered=is_clustered,
        )
        tests = engine.create("analysis/compare.replace_tests", tests=tests, replacements=model_tests)
    return engine.create("analysis/compare.adjust_p_values", tests=tests, rules=all_rules)


def _add_design_effects(model: NullModel, rules: Table, other_rules: Table) -> Table:
    pooled_rules = model.engine.create(
        "analysis/compare.pool_expected_counts",
        rules=rules,
        other_rules=other_rules,
        is_segmented=model.transactions.is_segmented,
    )
    return model.engine.materialize(model.add_design_effects(pooled_rules), "design_effects")
