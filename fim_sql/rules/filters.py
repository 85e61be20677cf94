"""Add measures to generated rules, filter them and sort them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from fim_sql.config.queries import RuleQuery
from fim_sql.config.rules import MEASURES, RECOUNTED_MEASURES, RuleFilter
from fim_sql.engines import Engine, Query, Relation, Table
from fim_sql.errors import UsageError, format_argument
from fim_sql.mining import SupportCounts, count_customers
from fim_sql.rules.null_model import NullModel
from fim_sql.rules.significance import apply_fisher_test, apply_null_model_test
from fim_sql.transactions.products import Products

DEFAULT_COLUMNS = ("antecedent", "consequent", "support_count", "support", "confidence", "lift")
VALUE_MEASURES = ("value", "value_per_point")


class RunStatistics(Protocol):
    """What a run provides beyond its rules' own counts. Each part is computed on first use."""

    @property
    def has_customers(self) -> bool: ...

    @property
    def options(self) -> dict[str, Any]: ...

    @property
    def null_model(self) -> NullModel: ...

    @property
    def products(self) -> Products: ...

    def select_itemsets(self) -> Relation: ...

    def get_support_counts(self) -> SupportCounts: ...

    def require_columns(self, question: str, /, *parameters: str) -> None: ...


@dataclass(frozen=True)
class Rules:
    """The rules of `run`. `counts` has the columns of the macro `rules/generation.rule_counts`."""

    engine: Engine
    counts: Relation
    items: Relation
    is_segmented: bool
    has_values: bool
    run: RunStatistics

    @property
    def flags(self) -> dict[str, bool]:
        return {"is_segmented": self.is_segmented, "has_values": self.has_values}

    @property
    def measured(self) -> Query:
        """The rules with every measure that follows from their four counts."""
        return self.engine.query("rules/measures", rules=self.counts, **self.flags)

    def list_rules(self, query: RuleQuery, notes: list[str] | None = None) -> Query:
        """Return the rows of `rules`, best first. Append to `notes` what their tests allow for."""
        require_values(query.sort, self.has_values)
        columns = self.select_columns(query, [*query.measures, query.sort], ["rule_id"])
        # A recounted measure that neither sorts nor filters is computed only for the listed rows.
        selecting_measures = (query.sort, "customers" if query.min_customers else None)
        deferred_measures = {*RECOUNTED_MEASURES} & {*columns} - {*selecting_measures}
        rules = self.apply_filter(query, {*columns} - deferred_measures, query.sort, query.segment)
        order = {"sort": query.sort, "limit": query.limit}
        if deferred_measures and query.limit:
            rules = self.engine.create("rules/filters.sorted_rules", rules=rules, columns=None, **order)
        rules = self.add_recounted_measures(rules, deferred_measures)
        if notes is not None and "p_value" in columns and query.null_model == "independence":
            notes.append("The p-values are those of Fisher's test, which assumes plain independence.")
        elif notes is not None and {"p_value", "adjusted_lift"} & {*columns}:
            notes.append(self.run.null_model.describe())
        return self.engine.query("rules/filters.sorted_rules", rules=rules, columns=columns, **order)

    def select_columns(
        self, filters: RuleFilter, measures: Collection[str], trailing_columns: Sequence[str] = ()
    ) -> list[str]:
        """Return a listing's columns: the default ones, `measures`, and the measures that `filters` uses."""
        if set(measures) >= {*MEASURES, *RECOUNTED_MEASURES} and not self.run.has_customers:
            measures = [name for name in measures if name != "customers"]  # "all" means all that apply.
        columns = [*["segment"] * self.is_segmented, *DEFAULT_COLUMNS, *["value"] * self.has_values]
        columns += [name for name in measures if name not in trailing_columns]
        columns += ["customers"] * bool(filters.min_customers)
        if {"max_p_value", "correction", "null_model"} & filters.get_explicit_values().keys():
            columns.append("p_value")
        columns += ["adjusted_p_value"] * ("p_value" in columns)
        return list(dict.fromkeys([*columns, *trailing_columns]))

    def apply_filter(
        self,
        filters: RuleFilter,
        measures: Collection[str] = (),
        sort: str = "lift",
        segment: str | None = None,
    ) -> Relation:
        """Return the rules that pass `filters`, in no order, with those of `measures` that `measured` lacks.

        `sort` decides which rule `one_per_itemset` keeps."""
        engine = self.engine
        if filters.min_value is not None and not self.has_values:
            raise UsageError("`min_value` needs a run that was mined with `value=COL`.")
        if filters.min_customers or "customers" in measures:
            self.require_customers()
        has_attribute_filter = filters.across or filters.within
        constraints = self.run.products.resolve_attribute_filter(filters) if has_attribute_filter else []
        rules: Relation = self.measured
        if "p_value" in measures or filters.max_p_value is not None:
            tests = self._compute_p_values(filters.null_model)
            rules = engine.query(
                "rules/significance.adjust_p_values", tests=tests, correction=filters.correction
            )
        rules = engine.query(
            "rules/filters.filtered_rules",
            rules=rules,
            filters=filters,
            segment=segment,
            attribute_constraints=constraints,
            non_redundant_rules=self._find_non_redundant_rules() if filters.non_redundant else None,
        )
        if filters.min_customers:
            rules = self.add_customers(rules, filters.min_customers)
            measures = {*measures} - {"customers"}
        rules = self.add_recounted_measures(rules, measures)
        if filters.one_per_itemset:
            rules = engine.query("rules/filters.first_rule_per_itemset", rules=rules, sort=sort)
        return rules

    def add_sort_measure(self, sort: str) -> Relation:
        """Return every rule with the column that sorting by the measure `sort` needs."""
        require_values(sort, self.has_values)
        rules = self._compute_p_values("adjusted") if sort == "p_value" else self.measured
        return self.add_recounted_measures(rules, [sort])

    def add_recounted_measures(self, rules: Relation, measures: Collection[str]) -> Relation:
        """Return `rules` with those of `measures` that need a pass over the baskets."""
        if "customers" in measures:
            rules = self.add_customers(rules)
        if "adjusted_lift" in measures:
            rules = self.run.null_model.estimate_rules(self._materialize(rules))
        return rules

    def add_customers(self, rules: Relation, min_customers: int = 0) -> Query:
        """Return those of `rules` that at least `min_customers` known customers bought, with `customers`."""
        self.require_customers()
        rules = self._materialize(rules)
        itemsets = self.engine.create("rules/filters.distinct_itemsets", rules=rules)
        return self.engine.query(
            "rules/filters.rules_with_customers",
            rules=rules,
            customer_counts=count_customers(self.run.null_model.transactions, itemsets),
            min_customers=min_customers,
        )

    def require_customers(self) -> None:
        self.run.require_columns("Counting a rule's customers", "customer")

    def _compute_p_values(self, null_model_name: str) -> Table:
        if null_model_name == "independence":
            return apply_fisher_test(self.engine, self.measured)
        return apply_null_model_test(self.run.null_model, self.measured)

    def _find_non_redundant_rules(self) -> Table:
        tables = {"rules": self.counts, "items": self.items}
        non_dominated_rules = self.engine.create("rules/filters.non_dominated_rules", **tables)
        return self.engine.create(
            "rules/filters.non_redundant_rules", non_dominated_rules=non_dominated_rules, **tables
        )

    def _materialize(self, rules: Relation) -> Table:
        """A recount reads its rules several times."""
        return rules if isinstance(rules, Table) else self.engine.materialize(rules, "rules")


def require_values(sort: str, has_values: bool) -> None:
    """Raise `UsageError` if the measure `sort` needs values that the run lacks."""
    if sort in VALUE_MEASURES and not has_values:
        raise UsageError(f"{format_argument('sort', sort)} needs a run that was mined with `value=COL`.")
