"""Find sequences: what customers buy on their next visit, or within some days.

A *step* is a visit together with what its customer bought afterwards. The two halves are coded as different
items, so a sequence is an itemset of the steps, and the miner's counting and the null model apply to it.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

from fim_sql.analysis.limits import translate_limit_error
from fim_sql.analysis.selection import Attributes, replace_baskets, select_product_baskets
from fim_sql.config.queries import NextQuery
from fim_sql.diagnostics import warn_data_quality
from fim_sql.engines import Relation, Table
from fim_sql.errors import LimitError, format_argument
from fim_sql.mining import CodeSet, count_supports, find_covering_baskets
from fim_sql.rules.null_model import NullModel
from fim_sql.rules.significance import ERROR_RATE, MIN_CLUSTERS
from fim_sql.storage.run import Run
from fim_sql.transactions import Transactions

MICROSECONDS_PER_DAY = 86_400_000_000
# If a purchase follows more visits than this on average, one customer id stands for many people.
MAX_MEAN_PREDECESSORS = 100


@dataclass(frozen=True)
class Window:
    """Which of a customer's later visits follow a visit. The delays are in microseconds; None is no bound."""

    is_next_visit: bool
    min_delay: int | None
    max_delay: int | None

    @classmethod
    def from_query(cls, query: NextQuery) -> Self:
        return cls(
            is_next_visit=query.days is None,
            min_delay=query.min_days and query.min_days * MICROSECONDS_PER_DAY,
            max_delay=query.days * MICROSECONDS_PER_DAY if isinstance(query.days, int) else None,
        )


def find_sequences(run: Run, query: NextQuery, notes: list[str]) -> Relation:
    """Return the sequences that beat chance, or with `query.all` every frequent one; the strongest first."""
    run.require_columns("next", "customer", "time")
    engine, window = run.engine, Window.from_query(query)
    source = select_product_baskets(run, run.get_transactions(), query.segment)
    visits = engine.create(
        "analysis/next_visit.number_visits",
        source=source,
        window=window,
        all_baskets=run.get_transactions().baskets,
    )
    if omitted_count := source.baskets.row_count - visits.row_count:
        warn_data_quality(notes, f"Baskets with no customer or no time are left out: {omitted_count:,}.")
    steps = _build_steps(run, source, visits, window)
    rules = _find_frequent_rules(run, source, steps, query)
    stratify_names = [*run.null_model.stratify_names, "the size of the later baskets"]
    with NullModel(steps, stratify_names=stratify_names, ignores_sizes=True) as model:
        rules = _test_rules(model, rules, visits, query.all)
        summaries = _summarize_steps(steps, rules, window, query.min_customers)
        if not summaries.row_count:
            notes.append(_explain_empty_answer(steps.baskets.row_count, query))
        notes.append(
            "Expected counts and tests allow for each customer's own purchase rates, "
            f"{model.describe_adjustments()}."
        )
    return engine.query(
        "analysis/next_visit.list_rules", rules=rules, summaries=summaries, source=source, limit=query.limit
    )


def _build_steps(run: Run, source: Transactions, visits: Table, window: Window) -> Transactions:
    """Return a basket for each visit, with its own items and those that follow it within `window`."""
    engine = run.engine
    if window.is_next_visit:
        steps = engine.create("analysis/next_visit.join_next_visits", visits=visits, source=source)
    else:
        purchases = engine.create("analysis/next_visit.find_first_purchases", visits=visits)
        line_count = _sum_column(source, purchases, "last_visit - first_visit + 1")
        if line_count > max(run.result_limit.limit, MAX_MEAN_PREDECESSORS * purchases.row_count):
            raise LimitError(
                f"Pairing each visit with its later purchases needs {line_count:,} rows, which exceeds "
                f"{format_argument('max_results', int(run.result_limit.limit))}. Lower `days`. "
                "If one customer stands for all walk-in sales, mine with a `where` that drops it."
            )
        steps = engine.create(
            "analysis/next_visit.collect_followers", visits=visits, purchases=purchases, source=source
        )
        engine.drop(purchases)
    items = engine.create("analysis/next_visit.encode_step_items", items=source.items)
    return replace_baskets(
        replace(
            source, items=items, ignores_case=False, has_values=False, stratum_count=source.stratum_count + 1
        ),
        steps,
    )


def _find_frequent_rules(run: Run, source: Transactions, steps: Transactions, query: NextQuery) -> Table:
    """Return the rules that pass the thresholds. Without `query.all`, they also beat plain independence."""
    engine, attributes = run.engine, Attributes.resolve(run, query.across, query.within)
    codes = [2 * row.code for row in run.find_items(query.item, "item")]
    thresholds = engine.create(
        "analysis/next_visit.resolve_thresholds",
        segments=run.get_table("segments"),
        min_count=query.min_count,
        min_customers=query.min_customers,
    )
    frequent_items = engine.create(
        "analysis/next_visit.select_frequent_items",
        item_counts=engine.query("analysis/selection.count_items", source=steps),
        thresholds=thresholds,
        items=source.items,
        attributes=attributes,
    )
    with translate_limit_error(
        run, "The rules to count", "Raise `min_count`, or lower `max_antecedent` or `days`."
    ):
        pair_counts = _count_pairs(
            run, steps, frequent_items, thresholds, codes if query.max_antecedent == 1 else []
        )
        levels = [
            engine.create(
                "analysis/next_visit.select_pair_rules",
                pair_counts=pair_counts,
                frequent_items=frequent_items,
                thresholds=thresholds,
                attributes=attributes,
                allows_repeats=query.repeats,
            )
        ]
        while len(levels) < query.max_antecedent and levels[-1].row_count > 1:
            levels.append(_extend_antecedents(run, steps, levels[-1], thresholds))
    rules, antecedent_supports = engine.union(levels), None
    if len(levels) > 1:
        antecedent_supports = count_supports(
            steps, engine.create("analysis/next_visit.select_antecedents", rules=rules)
        )
    return engine.create(
        "analysis/next_visit.measure_rules",
        rules=rules,
        frequent_items=frequent_items,
        antecedent_supports=antecedent_supports,
        steps=steps,
        codes=codes,
        min_confidence=query.min_confidence,
        max_log_p_values=[
            f"{value:.12e}" for value in _compute_log_thresholds(run, frequent_items, len(levels))
        ],
        keeps_all=query.all,
    )


def _count_pairs(
    run: Run, steps: Transactions, frequent_items: Table, thresholds: Table, antecedent_codes: list[int]
) -> Table:
    """Count each frequent item, or each of `antecedent_codes`, with each frequent item that follows it."""
    engine = run.engine
    codes = [row.code for row in engine.fetch_rows(engine.union([frequent_items], "distinct code"))]
    code_set = CodeSet(
        [code for code in codes if code % 2 or not antecedent_codes or code in antecedent_codes]
    )
    code_limit = code_set.span // 2 + 1
    cell_count = thresholds.row_count * code_limit**2
    with engine.enable_array_aggregation(cell_count):
        pair_counts = engine.create(
            "analysis/next_visit.count_pairs",
            steps=steps.baskets,
            codes=code_set,
            code_limit=code_limit,
            cell_count=cell_count,
            thresholds=thresholds,
        )
    run.result_limit.check(pair_counts.row_count, "rules")
    return pair_counts


def _extend_antecedents(run: Run, steps: Transactions, rules: Table, thresholds: Table) -> Table:
    """Return the frequent rules with one more antecedent item than `rules`: one level of Apriori."""
    engine = run.engine
    joined_rules = engine.query("analysis/next_visit.join_rules", rules=rules)
    candidates = run.result_limit.materialize(engine, joined_rules, "rules", may_exceed_limit=True)
    supports = count_supports(
        steps, engine.create("analysis/next_visit.select_rule_itemsets", rules=candidates)
    )
    return engine.create(
        "analysis/next_visit.keep_frequent_rules",
        candidates=candidates,
        supports=supports,
        thresholds=thresholds,
    )


def _compute_log_thresholds(run: Run, frequent_items: Table, max_size: int) -> list[float]:
    """Return the logarithm of the highest significant p-value for each antecedent size up to `max_size`.

    Size k gets `ERROR_RATE` / 2**k. A rule is counted only because it is frequent, so that share is divided
    among all the rules that the frequent items could form (Bonferroni's correction)."""
    segments = run.engine.fetch("analysis/next_visit.count_side_items", frequent_items=frequent_items)
    rule_counts = (
        sum(
            math.comb(int(row.antecedent_item_count), size) * int(row.consequent_item_count)
            for row in segments
        )
        for size in range(1, max_size + 1)
    )
    return [
        math.log(ERROR_RATE) - math.log(2**size * max(count, 1)) for size, count in enumerate(rule_counts, 1)
    ]


def _test_rules(model: NullModel, rules: Table, visits: Table, keeps_all: bool) -> Table:
    """Return `rules` with `expected` and `beats_chance`. Without `keeps_all`, only those that beat chance.

    The stages are the null model, each customer's own rates, and design effects. Each can only raise a
    p-value, so it is computed only for the rules that it could still change."""
    engine, steps = model.engine, model.transactions
    estimates = engine.materialize(model.estimate_rules(rules), "estimates")
    excess_rules = engine.create(
        "analysis/next_visit.select_excess_rules", rules=estimates, keeps_all=keeps_all
    )
    estimates = engine.create(
        "analysis/next_visit.combine_estimates",
        rules=estimates if keeps_all else excess_rules,
        shuffled_counts=_estimate_shuffled_counts(steps, excess_rules, visits)
        if excess_rules.row_count
        else None,
        keeps_all=keeps_all,
    )
    significant_rules = engine.create(
        "analysis/next_visit.select_significant_rules", rules=estimates, min_odds_ratio=model.min_odds_ratio
    )
    return engine.create(
        "analysis/next_visit.flag_rules",
        rules=estimates,
        clustered_rules=model.add_design_effects(significant_rules) if significant_rules.row_count else None,
        min_customers=MIN_CLUSTERS,
        keeps_all=keeps_all,
    )


def _estimate_shuffled_counts(steps: Transactions, rules: Table, visits: Table) -> Relation:
    """Return each rule's expected count if every customer made the same visits in a random order."""
    engine = steps.engine
    itemsets = engine.create("analysis/next_visit.select_visit_itemsets", rules=rules, steps=steps)
    purchases = engine.create(
        "analysis/next_visit.count_customer_purchases",
        covering_visits=find_covering_baskets(replace_baskets(steps, visits), itemsets),
        visits=visits,
    )
    return engine.query(
        "analysis/next_visit.estimate_shuffled_counts",
        rules=rules,
        purchases=purchases,
        visits=visits,
        steps=steps,
    )


def _summarize_steps(steps: Transactions, rules: Table, window: Window, min_customers: int | None) -> Table:
    """Return each rule's customers and median delay. A median cannot spill to disk, so this is batched."""
    engine = steps.engine
    covering_steps = find_covering_baskets(
        steps, engine.create("analysis/next_visit.select_rule_itemsets", rules=rules)
    )
    batch_count = _sum_column(steps, rules, "support_count") // engine.max_array_size + 1
    batches = [
        engine.create(
            "analysis/next_visit.summarize_steps",
            covering_steps=covering_steps,
            rules=rules,
            steps=steps.baskets,
            window=window,
            min_customers=min_customers,
            batch_count=batch_count,
            batch_index=batch_index,
        )
        for batch_index in range(batch_count)
    ]
    return engine.materialize(engine.union(batches), "summaries")


def _sum_column(source: Transactions, rows: Table, expression: str) -> int:
    return int(
        source.engine.fetch_one("analysis/next_visit.sum_column", rows=rows, expression=expression).total
    )


def _explain_empty_answer(step_count: int, query: NextQuery) -> str:
    if step_count and query.all:
        return f"No rule reaches the thresholds in the {step_count:,} baskets that count. Lower `min_count`."
    if step_count:
        return (
            f"No rule reaches the thresholds and beats chance in the {step_count:,} baskets that count. "
            "Lower `min_count`, or add `all=True` to list the rules that do not beat chance."
        )
    if isinstance(query.days, int):
        return f"No basket with a customer has {query.days:,} days of data after it. Lower `days`."
    if query.min_days:
        return f"No customer has two baskets that are {query.min_days:,} days apart. Lower `min_days`."
    return "No customer has a second basket with a time."
