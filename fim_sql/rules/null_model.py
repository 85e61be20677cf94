"""The null model: how often unrelated items would co-occur, given the confounders that a run records."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from fim_sql.engines import Engine, Query, Relation, Table
from fim_sql.mining import CodeSet, find_covering_baskets
from fim_sql.rules.design_effect import compute_design_effects, select_basket_clusters
from fim_sql.transactions import Transactions

# Items with a higher code are so rare that their variance in a size bin equals their share of it.
COMMON_ITEM_COUNT = 4096
# Categorical rows whose mean size is this share of the maximum have missing values, not different sizes.
FULL_ROW_SHARE = 2 / 3
# A factor beyond these limits is joined level by level, instead of being held as lists for each item.
MAX_PROFILE_LEVELS = 512
MAX_PROFILE_CELLS = 2**24
# Each factor is an approximation, and with many baskets its error would be significant. So a claim needs an
# odds ratio that exceeds 1 by this much for each of the first `MAX_MARGIN_FACTORS` factors.
ODDS_MARGIN_PER_FACTOR = 0.1
MAX_MARGIN_FACTORS = 3


@dataclass(frozen=True)
class Factor:
    """A partition of each segment's baskets into levels, which are numbered below `level_count`.

    `baskets` has each basket's `level`, and `levels` has each level's `basket_count`. Segment ids are
    below `segment_id_limit`, and have gaps in a subset of a run's baskets."""

    name: str
    baskets: Relation
    levels: Relation
    level_count: int
    segment_id_limit: int
    is_constant: bool


@dataclass(frozen=True)
class _ItemStatistics:
    """The item tables of `rules/null_model.sql`, for the items whose code is below `code_limit`.

    `loadings` has a table for each factor. `profiles` covers the factors that `sparse_loadings` lacks."""

    code_limit: int
    loadings: list[Table]
    profiles: Table
    sparse_loadings: dict[int, Table]


@dataclass(frozen=True)
class NullModel:
    """Expected counts that allow for basket size, week and stratum, and variances clustered by customer.

    The model is fitted on first use, and keeps its tables until `drop_tables` or the end of a `with` block.
    `hierarchy` is given if the baskets hold categories beside their items. `stratify_names` are the user's
    names for the stratum columns."""

    transactions: Transactions
    is_categorical: bool = False
    hierarchy: Relation | None = None
    stratify_names: Sequence[str] = ()
    ignores_sizes: bool = False
    _tables: list[Table] = field(default_factory=list, init=False, compare=False)
    _item_statistics: list[_ItemStatistics] = field(default_factory=list, init=False, compare=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.drop_tables()

    @property
    def engine(self) -> Engine:
        return self.transactions.engine

    def restrict_to(self, transactions: Transactions) -> Self:
        """Return a model with the same settings for other baskets of the same items, such as a period."""
        return replace(self, transactions=transactions)

    def drop_tables(self) -> None:
        """Free the fitted tables. A later call fits the model again."""
        self.engine.drop(*self._tables)
        self._tables.clear()
        self._item_statistics.clear()
        for name, member in vars(NullModel).items():
            if isinstance(member, cached_property):
                vars(self).pop(name, None)

    def describe_adjustments(self) -> str:
        """Return a phrase that lists what the model allows for, or "" for plain independence."""
        names = ["basket size"] * self.has_sizes + [factor.name for factor in self._stratum_factors]
        names += ["repeat purchases by the same customer"] * self.transactions.has_customers
        return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))

    def describe(self) -> str:
        """Return the sentence that an answer's notes give about the model."""
        if adjustments := self.describe_adjustments():
            return f"Expected counts and tests allow for {adjustments}."
        return "Expected counts and tests assume plain independence."

    def estimate_pairs(self, pairs: Relation, has_counts: bool = True) -> Relation:
        """Return `pairs` (`segment_id`, `code`, `other`, `support_count`) with their expected counts.

        Adds `independent_expected`, `model_expected`, `trial_count` (the rarer item's count), `expected` (the
        value between the first two that is nearest to the count) and `adjusted_lift`. Without `has_counts`,
        `support_count` is not read and the last two are not added."""
        statistics = self._fit_items(pairs, "code", "other")
        estimated_pairs = self._query(
            "pair_estimates",
            pairs=pairs,
            profiles=statistics.profiles,
            factor_count=len(statistics.loadings),
            sparse_loadings=statistics.sparse_loadings,
            has_sizes=self.has_sizes,
            has_counts=has_counts,
        )
        return self._query("with_adjusted_lift", rows=estimated_pairs) if has_counts else estimated_pairs

    def estimate_rules(self, rules: Relation) -> Relation:
        """Return `rules`, whose four counts are from these baskets, with the columns of `estimate_pairs`."""
        if not self.has_factors:
            return self._query("rule_estimates", rules=rules, estimates=None)
        engine = self.engine
        with engine.open_scope() as kept:
            pairs = self._create("rules_as_pairs", rules=rules, transactions=self.transactions)
            long_rules = self._create("long_rules", rules=rules, transactions=self.transactions)
            parts = [self._estimate_long_rules(long_rules)] if long_rules.row_count else []
            parts += [self.estimate_pairs(pairs)] if pairs.row_count else []
            if parts:
                kept.append(engine.materialize(engine.union(parts, "rule_id, model_expected"), "estimates"))
        return self._query("rule_estimates", rules=rules, estimates=kept[0] if kept else None)

    def add_design_effects(self, rules: Relation, counts_sides: bool = True) -> Relation:
        """Return the result of `estimate_rules` with statistics that treat customers as the sampling unit.

        Adds `design_effect`, `log_lift_variance`, `customers`, `cluster_count` and `top_customer_share`.
        With customers, this takes a pass over the baskets; without, the last three are NULL.
        Counting each customer's baskets with each side is most of the cost. Without `counts_sides`,
        `design_effect` is an upper limit that holds for an excess, and `log_lift_variance` is NULL."""
        is_empty = isinstance(rules, Table) and not rules.row_count
        return compute_design_effects(
            self.transactions, rules, None if is_empty else self._basket_clusters, counts_sides
        )

    def add_pair_design_effects(self, pairs: Relation) -> Relation:
        """Return the result of `estimate_pairs` with the columns of `add_design_effects`."""
        rules = self.engine.create(
            "rules/design_effect.pairs_as_rules",
            pairs=pairs,
            profiles=self._fit_items(pairs, "code", "other").profiles,
            transactions=self.transactions,
        )
        return self.engine.query(
            "rules/design_effect.pairs_with_design_effects", pairs=pairs, rules=self.add_design_effects(rules)
        )

    @cached_property
    def has_sizes(self) -> bool:
        """Whether basket size is a factor. In a categorical table it is only if most cells are empty."""
        if self.ignores_sizes or not self.is_categorical:
            return not self.ignores_sizes
        [sizes] = self.engine.fetch_rows(
            self._query("basket_size_summary", baskets=self.transactions.baskets)
        )
        return bool(sizes.mean_size < sizes.max_size * FULL_ROW_SHARE)

    @property
    def has_factors(self) -> bool:
        """Whether expected counts can differ from those of plain independence."""
        return self.has_sizes or bool(self._stratum_factors)

    @property
    def min_odds_ratio(self) -> float:
        """The smallest effect that the model's own error cannot explain."""
        return round(1 + ODDS_MARGIN_PER_FACTOR * min(1 + len(self._stratum_factors), MAX_MARGIN_FACTORS), 3)

    @cached_property
    def size_factor(self) -> Factor:
        """The size bins. Without `has_sizes`, all baskets are in one bin."""
        category_codes = None
        if self.category_members:
            categories = self.engine.union([self.category_members], "distinct category")
            category_codes = CodeSet([row.category for row in self.engine.fetch_rows(categories)])
        baskets = self._query(
            "size_baskets",
            baskets=self.transactions.baskets,
            category_codes=category_codes,
            has_sizes=self.has_sizes,
        )
        return self._build_factor(
            "basket size", baskets, self._cache_rows(self._query("size_levels", baskets=baskets))
        )

    @cached_property
    def category_members(self) -> Relation | None:
        """The `code` of each item with the code of each `category` that contains it."""
        if not self.hierarchy:
            return None
        items, ignores_case = self.transactions.items, self.transactions.ignores_case
        return self._cache_rows(
            self._query("category_members", hierarchy=self.hierarchy, items=items, ignores_case=ignores_case)
        )

    @cached_property
    def overlapping_category_pairs(self) -> Relation | None:
        """`item` and `other` for each two items or categories that have a product in common."""
        if not self.category_members:
            return None
        members, items = self.category_members, self.transactions.items
        return self._cache_rows(self._query("overlapping_category_pairs", members=members, items=items))

    @cached_property
    def _stratum_factors(self) -> list[Factor]:
        """The week and each stratum column, unless it is constant in every segment."""
        names = {"time": "week"} if self.transactions.has_times else {}
        for index in range(self.transactions.stratum_count):
            is_named = index < len(self.stratify_names)
            names[f"stratum_{index}"] = self.stratify_names[index] if is_named else f"stratum {index + 1}"
        factors = []
        for column, name in names.items():
            source = {"baskets": self.transactions.baskets, "column": column}
            levels = self._cache_rows(self._query("stratum_levels", **source))
            factors.append(
                self._build_factor(name, self._query("stratum_baskets", **source, levels=levels), levels)
            )
        return [factor for factor in factors if not factor.is_constant]

    def _build_factor(self, name: str, baskets: Relation, levels: Relation) -> Factor:
        [bounds] = self.engine.fetch_rows(self._query("level_range", levels=levels))
        return Factor(
            name,
            baskets,
            levels,
            bounds.max_level + 1,
            bounds.max_segment_id + 1,
            bounds.min_level == bounds.max_level,
        )

    @cached_property
    def _item_code_limit(self) -> int:
        return self._fetch_max_code(self.transactions.items, ["code"]) + 1

    def _fetch_max_code(self, rows: Relation, columns: Sequence[str]) -> int:
        return int(self.engine.fetch_one("rules/null_model.max_code", rows=rows, columns=columns).code)

    def _fit_items(self, rows: Relation, *code_columns: str) -> _ItemStatistics:
        """Return statistics that cover the item codes in `rows`, counting the baskets only if none do yet.

        Codes ascend with rarity, so a limit on the code leaves out most of a large catalogue."""
        code_limit = self._item_code_limit
        if code_limit > COMMON_ITEM_COUNT and not self.hierarchy and isinstance(rows, Table):
            highest_code = self._fetch_max_code(rows, code_columns)
            code_limit = min(code_limit, max(COMMON_ITEM_COUNT, 2 ** highest_code.bit_length()))
        if not self._item_statistics or self._item_statistics[-1].code_limit < code_limit:
            self._item_statistics.append(self._count_items(code_limit))
        return self._item_statistics[-1]

    def _count_items(self, code_limit: int) -> _ItemStatistics:
        factors = [self.size_factor, *self._stratum_factors]
        loadings = [self._compute_item_loadings(factor, code_limit) for factor in factors]
        profile_count = min(loadings[0].row_count, self.size_factor.segment_id_limit * code_limit)
        max_level_count = min(MAX_PROFILE_LEVELS, MAX_PROFILE_CELLS / max(profile_count, 1))
        sparse_loadings = {
            index: loadings[index]
            for index, factor in enumerate(factors)
            if factor is not self.size_factor and factor.level_count > max_level_count
        }
        profiles = self._query(
            "item_profiles",
            loadings={index: table for index, table in enumerate(loadings) if index not in sparse_loadings},
            level_counts=[factor.level_count for factor in factors],
            size_levels=self.size_factor.levels,
        )
        return _ItemStatistics(code_limit, loadings, self._cache_rows(profiles), sparse_loadings)

    def _compute_item_loadings(self, factor: Factor, code_limit: int) -> Table:
        """Return the loadings of each item in each level of `factor`, as `null_model.sql` defines them."""
        slot_count = factor.segment_id_limit * factor.level_count
        # Each grouping key takes a whole number of bits of the array index.
        with self.engine.enable_array_aggregation(
            2 ** ((slot_count + 1).bit_length() + (code_limit + 1).bit_length()) - 3
        ):
            counts = self._create(
                "item_level_counts",
                baskets=factor.baskets,
                level_count=factor.level_count,
                slot_count=slot_count,
                code_limit=code_limit,
            )
        if factor is self.size_factor:
            loadings = self._query(
                "size_loadings",
                counts=counts,
                levels=factor.levels,
                category_members=self.category_members,
                has_sizes=self.has_sizes,
                common_item_count=COMMON_ITEM_COUNT,
            )
        else:
            loadings = self._query("stratum_loadings", counts=counts, levels=factor.levels)
        cached_loadings = self._cache_rows(loadings)
        self.engine.drop(counts)
        return cached_loadings

    def _estimate_long_rules(self, rules: Relation) -> Relation:
        """Return `rule_id` and `model_expected`. A side of several items is recounted in each level."""
        factors = [self.size_factor, *self._stratum_factors]
        sides = self._create("rule_sides", rules=rules)
        members = self._create("side_members", sides=sides, items=self.transactions.items)
        item_loadings = self._fit_items(members, "code").loadings
        covering_baskets: Relation | None = None
        if not all(factor.is_constant for factor in factors):
            covering_baskets = find_covering_baskets(
                self.transactions, self._create("multi_item_sides", sides=sides)
            )
            if self._stratum_factors:
                covering_baskets = self.engine.materialize(covering_baskets, "covering_baskets")
        size_counts, *stratum_counts = (
            self._create(
                "side_level_counts",
                sides=sides,
                members=members,
                factor=factor,
                item_loadings=loadings,
                covering_baskets=covering_baskets,
            )
            for factor, loadings in zip(factors, item_loadings, strict=True)
        )
        size_expected = self._query(
            "long_rule_size_expected",
            rules=rules,
            members=members,
            side_counts=size_counts,
            item_loadings=item_loadings[0],
            has_categories=bool(self.hierarchy),
        )
        return self._query(
            "long_rule_estimates",
            rules=rules,
            size_expected=size_expected if self.has_sizes else None,
            stratum_loadings=[
                self._query("stratum_loadings", counts=counts, levels=factor.levels)
                for counts, factor in zip(stratum_counts, self._stratum_factors, strict=True)
            ],
        )

    @cached_property
    def _basket_clusters(self) -> Table | None:
        return (
            self._cache_rows(select_basket_clusters(self.transactions))
            if self.transactions.has_customers
            else None
        )

    def _query(self, macro: str, /, **parameters: Any) -> Query:
        return self.engine.query(f"rules/null_model.{macro}", **parameters)

    def _create(self, macro: str, /, **parameters: Any) -> Table:
        return self.engine.create(f"rules/null_model.{macro}", **parameters)

    def _cache_rows(self, query: Relation) -> Table:
        """Materialize `query` as a table that outlives the current scope."""
        with self.engine.persist_tables():
            self._tables.append(self.engine.materialize(query, "null_model"))
        return self._tables[-1]
