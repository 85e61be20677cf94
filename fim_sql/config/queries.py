"""The parameters of each question that a run answers."""

from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from typing import Annotated, Any, Literal

from fim_sql.config import parsers
from fim_sql.config.base import Config, Count, Flag, Names, OutputLocation, Share, Text
from fim_sql.config.input import LayoutConfig
from fim_sql.config.mining import ItemsetFilter
from fim_sql.config.rules import (
    AttributeFilter,
    Measures,
    RuleConfig,
    RuleFilter,
    parse_finding_sort,
    parse_rule_sort,
)
from fim_sql.errors import UsageError

DEFAULT_LIST_LENGTH = 5
DEFAULT_REPORT_RULE_COUNT = 50_000


def _parse_compared_names(value: Any) -> tuple[str, ...]:
    values = parsers.to_list(value)
    if len(names := parsers.parse_names(values)) < len(values):
        raise ValueError("it has the same name twice.")
    if len(names) > 2:
        raise ValueError(f"expected at most two names, found {len(names)}.")
    return names


def _parse_window_days(value: Any) -> int | Literal["any"]:
    return "any" if isinstance(value, str) and value.strip().lower() == "any" else parsers.parse_days(value)


ComparedNames = Annotated[tuple[str, ...], _parse_compared_names]
SplitTime = Annotated[datetime | None, parsers.parse_datetime]


@dataclass(frozen=True, kw_only=True)
class ListingQuery(Config):
    """The parameters that every question takes."""

    out: OutputLocation = None
    into: Text = None
    limit: Count = None
    segment: Text = None


@dataclass(frozen=True, kw_only=True)
class LevelQuery(ListingQuery):
    """A question that can be asked with each item replaced by its attribute `level`."""

    level: Text = None


@dataclass(frozen=True, kw_only=True)
class ItemsetQuery(LevelQuery, ItemsetFilter):
    min_size: Count = None
    exclude: Names = ()
    sort: Annotated[str, parsers.build_choice_parser("support", "size", "value")] = "support"


@dataclass(frozen=True, kw_only=True)
class RuleQuery(LevelQuery, RuleFilter):
    measures: Measures = ()
    sort: Annotated[str, parse_rule_sort] = "lift"


@dataclass(frozen=True, kw_only=True)
class FindingsQuery(LevelQuery, RuleFilter):
    measures: Measures = ()
    sort: Annotated[str | None, parse_finding_sort] = None


@dataclass(frozen=True, kw_only=True)
class BasketsQuery(LevelQuery):
    containing: Names = ()


@dataclass(frozen=True, kw_only=True)
class HoldoutQuery(ListingQuery, LayoutConfig):
    """A question about baskets that the run was not mined from."""

    source: Any = None
    table: Text = None
    query: Text = None
    orders: Any = None

    def reject_layout(self, reason: str) -> None:
        layout_parameters = LayoutConfig.from_mapping(vars(self)).get_explicit_values()
        if parameters := [*layout_parameters, *["orders"] * (self.orders is not None)]:
            raise UsageError(f"`{min(parameters)}` is for a file of baskets, {reason}.")


@dataclass(frozen=True, kw_only=True)
class BacktestQuery(HoldoutQuery):
    split: SplitTime = None

    def validate(self) -> None:
        if bool(self.split) == (self.source is not None or bool(self.table or self.query)):
            raise UsageError(
                "Missing test baskets: give either later baskets (a file, `table` or `query`), "
                "or `split=DATE` for a run that was mined with `time`."
            )
        if self.split:
            self.reject_layout("and `split` reads none")


@dataclass(frozen=True, kw_only=True)
class RecommendQuery(HoldoutQuery):
    cart: Names = ()
    for_customer: Text = None
    exclude: Names = ()
    method: Annotated[str | None, parsers.build_choice_parser("auto", "rules")] = None
    sort: Annotated[str | None, parse_rule_sort] = None
    fill: Flag = False

    def validate(self) -> None:
        if self.method == "auto" and self.uses_rules:
            raise UsageError("`method='auto'` ranks no rules. Drop it, or drop `sort` and `fill`.")
        if self.for_customer and self.uses_rules and not self.fill:
            raise UsageError("`for_customer` has no effect on rules. Use `method='auto'`, or add `fill`.")
        if self.is_for_one_cart:
            self.reject_layout("not for one cart")
        elif self.cart:
            raise UsageError("Give either `cart` or other baskets: a file, `table` or `query`.")

    @property
    def uses_rules(self) -> bool:
        return self.method == "rules" or bool(self.sort) or self.fill

    @property
    def is_for_one_cart(self) -> bool:
        if self.table or self.query:
            return False
        is_collection = isinstance(self.source, list | tuple | set | frozenset)
        return self.source is None or (is_collection and all(isinstance(i, str | int) for i in self.source))


@dataclass(frozen=True, kw_only=True)
class RelatedQuery(LevelQuery, AttributeFilter):
    item: Names = ()
    min_customers: Count = None
    fallback: Text = None
    exclude: Names = ()


@dataclass(frozen=True, kw_only=True)
class SubstitutesQuery(LevelQuery):
    item: Names = ()
    within: Names = ()
    min_expected: Annotated[Fraction, parsers.parse_ratio] = Fraction(10)


@dataclass(frozen=True, kw_only=True)
class CompareQuery(LevelQuery, RuleConfig):
    segments: ComparedNames = ()
    runs: ComparedNames = ()
    items: Flag = False
    max_antecedent: Count = None
    split: SplitTime = None

    def validate(self) -> None:
        if sum(map(bool, (self.segments, self.runs, self.split))) != 1:
            raise UsageError("Give exactly one of `segments`, `runs` or `split`.")
        if len(self.runs) == 1:
            raise UsageError("`runs` takes the names of two runs.")
        if self.segments and self.segment:
            raise UsageError("Give `segments` or `segment`, not both.")
        rule_parameters = [*RuleConfig.from_mapping(vars(self)).get_explicit_values()]
        if self.items and (rule_parameters or self.max_antecedent):
            parameter = min(rule_parameters, default="max_antecedent")
            raise UsageError(f"`{parameter}` selects rules, so it cannot be combined with `items`.")


@dataclass(frozen=True, kw_only=True)
class NextQuery(LevelQuery):
    item: Names = ()
    across: Names = ()
    within: Names = ()
    min_customers: Count = None
    days: Annotated[int | Literal["any"] | None, _parse_window_days] = None
    min_days: Annotated[int | None, parsers.parse_days] = None
    all: Flag = False
    repeats: Flag = False
    min_count: Count = None
    min_confidence: Share = None
    max_antecedent: Annotated[int, parsers.parse_count] = 1

    def validate(self) -> None:
        if isinstance(self.days, int) and self.min_days and self.min_days > self.days:
            raise UsageError(f"`min_days={self.min_days}` exceeds `days={self.days}`.")


@dataclass(frozen=True, kw_only=True)
class TrendsQuery(LevelQuery):
    item: Names = ()
    with_item: Names = ()
    every: Annotated[str, parsers.build_choice_parser("day", "week", "month", "quarter")] = "week"

    def validate(self) -> None:
        if not self.item:
            raise UsageError("Name the item to follow, as `item=ITEM`.")


@dataclass(frozen=True, kw_only=True)
class AssortmentQuery(LevelQuery):
    within: Names = ()
    group: Names = ()
    item: Names = ()

    def validate(self) -> None:
        if not self.within:
            raise UsageError(
                "Name the attribute that groups the items, such as their category, as `within=COL`."
            )


@dataclass(frozen=True, kw_only=True)
class ReportConfig(RuleFilter):
    out: OutputLocation = None
    title: Text = None
    limit: Annotated[int, parsers.parse_count] = DEFAULT_REPORT_RULE_COUNT
    segment: Text = None
    measures: Measures = ()
    sort: Annotated[str | None, parse_rule_sort] = None
    group_by: Text = None
    segments: ComparedNames = ()
    split: SplitTime = None
    height: Annotated[int, parsers.parse_count] = 800

    def validate(self) -> None:
        if self.segments and self.segment:
            raise UsageError("Give `segments` or `segment`, not both.")
