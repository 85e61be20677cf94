"""Find the rules that beat the null model and need each of their items, and rank them.

Every pair is tested from the item statistics. Long rules and design effects need a pass over the baskets, so
candidates are verified in batches, by their highest possible score, until the first `limit` are known.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from fim_sql.config.queries import FindingsQuery
from fim_sql.config.rules import DEFAULT_FINDING_COUNT, RuleFilter
from fim_sql.engines import Query, Relation, Table
from fim_sql.mining import sum_values
from fim_sql.rules.filters import Rules, RunStatistics, require_values
from fim_sql.rules.significance import ERROR_RATE, MIN_CLUSTERS
from fim_sql.transactions.categories import UNCATEGORIZED

MAX_LONG_RULES = 20_000
# The rules tested in each list of a closed or maximal run in which no rule needs each of its items.
MAX_CONDENSED_RULES = 200
# A pass over the baskets costs little more for more rules, and many candidates fail or lose rank.
FIRST_BATCH_FACTOR = 8
BATCH_GROWTH_FACTOR = 8


@dataclass(frozen=True)
class _Criteria:
    """The parameters of the tests in `rules/findings.sql`."""

    thresholds: Relation
    log_improvement_alpha: str
    min_customers: int
    min_odds_ratio: float
    min_clusters: int = MIN_CLUSTERS


def list_findings(rules: Rules, query: FindingsQuery, notes: list[str]) -> Query:
    """Return the rows of `best-rules`, and append to `notes` what they allow for or why there are none."""
    engine, run = rules.engine, rules.run
    measures = [*query.measures, *filter(None, [query.sort])]
    if query.sort:
        require_values(query.sort, rules.has_values)
    if query.sort == "top_customer_share":
        run.require_columns("`sort='top_customer_share'`", "customer")
    findings = select_findings(rules, query, None if query.sort else query.limit, query.segment, measures)
    first_rows = engine.fetch_rows(engine.limit_rows(findings, 1))
    if not first_rows:
        notes.append("No rule with one item in its consequent passes these options.")
    else:
        notes.append(run.null_model.describe() if first_rows[0].beats_chance else explain_no_findings(run))
    columns = rules.select_columns(
        query,
        ["adjusted_lift", "beats_chance", *["customers"] * run.has_customers, *measures],
        ["missed_baskets", "top_customer_share", *["value_per_point"] * rules.has_values, "rule_id"],
    )
    return engine.query(
        "rules/filters.sorted_rules",
        rules=findings,
        columns=columns,
        sort=query.sort,
        limit=query.limit,
        is_ranked=True,
    )


def select_findings(
    rules: Rules,
    filters: RuleFilter,
    limit: int | None,
    segment: str | None = None,
    measures: Collection[str] = (),
    per_segment: bool = False,
) -> Table:
    """Return the first `limit` findings among the rules that pass `filters`, or all of them, in no order.

    Each has its measures, `rank` from 1, `expected`, `adjusted_lift`, `beats_chance`, `missed_baskets`,
    `customers` and `top_customer_share` (NULL without customers), and with values `value_per_point`.
    With `per_segment`, each segment is ranked separately. A ranking without any finding lists its most
    frequent rules instead, with `beats_chance` false."""
    engine, null_model = rules.engine, rules.run.null_model
    columns = rules.select_columns(filters, measures)
    if "customers" in columns:
        rules.require_customers()
    # The search itself counts customers and keeps one rule of each itemset, for far fewer rules.
    rule_filter = replace(RuleFilter.from_mapping(vars(filters)), min_customers=None, one_per_itemset=False)
    with engine.open_scope() as kept:
        eligible_rules = engine.query(
            "rules/findings.eligible_rules",
            rules=rules.apply_filter(rule_filter, {"p_value"} & {*columns}, segment=segment),
            transactions=null_model.transactions,
            overlapping_pairs=null_model.overlapping_category_pairs,
            uncategorized=UNCATEGORIZED,
            per_segment=per_segment,
        )
        search = _FindingSearch(rules, eligible_rules, limit, filters.min_customers or 0)
        findings = search.find(needs_each_item=True)
        if not findings.row_count and _is_condensed(rules.run):
            findings = search.find(needs_each_item=False)
        if not findings.row_count or (per_segment and rules.is_segmented):
            findings = search.add_most_frequent_rules(findings)
        findings = engine.create(
            "rules/findings.findings_with_opportunity",
            findings=findings,
            itemset_values=_select_consequent_values(rules.run, findings) if rules.has_values else None,
        )
        kept.append(findings)
    return findings


def explain_no_findings(run: RunStatistics) -> str:
    adjustments = run.null_model.describe_adjustments()
    message = "No rule beats chance, allowing for the number of rules tested"
    message += f" and for {adjustments}." if adjustments else "."
    if _is_condensed(run):
        message += " Shorter rules may: mine without `only`."
    return f"{message} These are only the commonest rules."


def _is_condensed(run: RunStatistics) -> bool:
    """Whether the run can lack the short rules that make a long rule unnecessary."""
    return run.options.get("only") in ("closed", "maximal")


def _select_consequent_values(run: RunStatistics, findings: Table) -> Relation:
    """Return `signature` and `value` of itemsets that include the consequents, if the run can tell them."""
    transactions = run.null_model.transactions
    if run.get_support_counts().is_complete or not transactions.has_values:
        return run.select_itemsets()
    return sum_values(
        transactions, transactions.engine.create("rules/findings.consequent_itemsets", rules=findings)
    )


class _FindingSearch:
    """The search among `eligible_rules`, each of which has the `list_id` of the ranking that it can enter."""

    def __init__(self, rules: Rules, eligible_rules: Relation, limit: int | None, min_customers: int) -> None:
        self._rules, self._engine, self._run = rules, rules.engine, rules.run
        self._null_model = self._run.null_model
        self._transactions = self._null_model.transactions
        self._eligible_rules, self._limit = eligible_rules, limit
        self._supports = self._run.get_support_counts()
        self._tested_rules = self._create("tested_rules", rules=eligible_rules, max_long_rules=MAX_LONG_RULES)
        thresholds = self._create(
            "significance_thresholds",
            rules=self._tested_rules,
            size_levels=self._null_model.size_factor.levels,
            has_sizes=self._null_model.has_sizes,
            error_rate=ERROR_RATE,
        )
        log_improvement_alpha = math.log(ERROR_RATE / max(self._tested_rules.row_count, 1))
        self._criteria = _Criteria(
            thresholds, f"{log_improvement_alpha:e}", min_customers, self._null_model.min_odds_ratio
        )

    def find(self, needs_each_item: bool) -> Table:
        """Return the ranked findings. Unless `needs_each_item`, a long rule is tested like a pair."""
        engine, limit, has_customers = self._engine, self._limit, self._transactions.has_customers
        candidates = self._select_candidates(needs_each_item)
        verified: list[Relation] = [
            self._query("verified_candidates", candidates=candidates, has_customers=has_customers)
        ]
        checked = verified.copy()
        batch_size = (limit or 0) * FIRST_BATCH_FACTOR
        while True:
            ranked = self._create(
                "ranked_findings",
                verified=engine.union(verified),
                candidates=candidates,
                overlapping_pairs=self._null_model.overlapping_category_pairs,
                limit=limit,
            )
            batch = self._create(
                "next_batch",
                rules=self._tested_rules,
                candidates=candidates,
                checked=engine.union(checked, "rule_id"),
                ranked=ranked,
                limit=limit,
                batch_size=min(batch_size, candidates.row_count),
            )
            if not batch.row_count:
                return self._create("findings", rules=self._tested_rules, ranked=ranked)
            verified.append(self._verify_batch(batch, needs_each_item))
            checked.append(batch)
            batch_size *= BATCH_GROWTH_FACTOR

    def add_most_frequent_rules(self, findings: Table) -> Table:
        """Return `findings` with the most frequent rules of each ranking that has no finding."""
        engine, null_model, rules = self._engine, self._null_model, self._eligible_rules
        rule_columns = [column.name for column in engine.describe_columns(rules)]
        if self._criteria.min_customers:
            rules = self._rules.add_customers(rules, self._criteria.min_customers)
        frequent_rules = self._create(
            "most_frequent_rules",
            rules=rules,
            findings=findings,
            columns=rule_columns,
            limit=self._limit or DEFAULT_FINDING_COUNT,
        )
        if not frequent_rules.row_count:
            return findings
        measured_rules = null_model.add_design_effects(
            engine.materialize(null_model.estimate_rules(frequent_rules), "frequent_rules")
        )
        columns = ", ".join(column.name for column in engine.describe_columns(findings))
        return engine.materialize(engine.union([findings, measured_rules], columns), "findings")

    def _select_candidates(self, needs_each_item: bool) -> Table:
        """Return the rules that can be findings, each with its novelty and an upper bound on its score."""
        whole_rules: Relation
        long_rules: Relation
        if needs_each_item:
            whole_rules, long_rules = self._query("pair_rules", rules=self._tested_rules), self._tested_rules
        else:
            whole_rules = self._create("strongest_rules", rules=self._tested_rules, limit=MAX_CONDENSED_RULES)
            long_rules = self._engine.limit_rows(self._tested_rules, 0)
        candidates = self._create(
            "candidates",
            estimated_rules=self._null_model.estimate_rules(whole_rules),
            rules=long_rules,
            parents=self._count_parents(long_rules),
            criteria=self._criteria,
        )
        products, attribute_weights = self._run.products, None
        if products.attributes and candidates.row_count:
            attribute_weights = self._create(
                "attribute_weights", products=products.table, attributes=products.attributes
            )
        return self._create(
            "candidates_with_novelty", candidates=candidates, attribute_weights=attribute_weights
        )

    def _verify_batch(self, batch: Relation, needs_each_item: bool) -> Table:
        """Return the rules of `batch` that pass every test, with their final scores."""
        null_model, is_segmented = self._null_model, self._transactions.is_segmented
        parents = self._count_parents(batch) if needs_each_item and null_model.has_factors else None
        rotations = self._create("rotations", batch=batch, parents=parents, is_segmented=is_segmented)
        screened_rules = self._create(
            "screened_rules",
            batch=batch,
            rotations=null_model.estimate_rules(rotations) if rotations.row_count else None,
            criteria=self._criteria,
            is_segmented=is_segmented,
        )
        scored_rules = self._create(
            "scored_rules",
            rules=null_model.add_design_effects(screened_rules, counts_sides=False),
            criteria=self._criteria,
        )
        undecided_rules = self._create("undecided_rules", rules=screened_rules, scored_rules=scored_rules)
        return self._create(
            "verified_rules",
            scored_rules=scored_rules,
            undecided_rules=null_model.add_design_effects(undecided_rules)
            if undecided_rules.row_count
            else None,
            criteria=self._criteria,
        )

    def _count_parents(self, rules: Relation) -> Relation:
        """Return each long rule without each item of its antecedent, with the support counts."""
        parents = self._query(
            "parent_rules", rules=rules, items=self._rules.items, segments=self._transactions.segments
        )
        supports = self._supports.count_missing(self._query("parent_itemsets", parents=parents))
        return self._query("parents_with_counts", parents=parents, supports=supports)

    def _query(self, macro: str, /, **parameters: Any) -> Query:
        return self._engine.query(f"rules/findings.{macro}", **parameters)

    def _create(self, macro: str, /, **parameters: Any) -> Table:
        return self._engine.create(f"rules/findings.{macro}", **parameters)
