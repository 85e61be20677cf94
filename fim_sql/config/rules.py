"""Which rules to generate, and which of them to keep."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated

from fim_sql.config import parsers
from fim_sql.config.base import Config, Count, Flag, Names, Ratio, Share, Support

MEASURES = (
    *("leverage", "conviction", "zhang", "jaccard", "cosine", "kulczynski"),
    *("imbalance", "certainty", "odds_ratio", "phi", "chi_squared", "p_value"),
)
# These need a scan of the baskets, while `MEASURES` need only a rule's four counts.
RECOUNTED_MEASURES = ("adjusted_lift", "customers")
# Only findings have these.
FINDING_MEASURES = ("missed_baskets", "top_customer_share", "value_per_point")
DEFAULT_FINDING_COUNT = 10

RULE_SORTS = ("lift", "confidence", "support", "value", *MEASURES, *RECOUNTED_MEASURES)
parse_rule_sort = parsers.build_choice_parser(*RULE_SORTS)
parse_finding_sort = parsers.build_choice_parser(*RULE_SORTS, *FINDING_MEASURES)
Measures = Annotated[tuple[str, ...], parsers.build_subset_parser(*MEASURES, *RECOUNTED_MEASURES)]


@dataclass(frozen=True, kw_only=True)
class RuleConfig(Config):
    """The thresholds and constraints of rule generation."""

    min_confidence: Share = None
    min_lift: Ratio = None
    max_consequent: Count = None
    antecedent: Names = ()
    consequent: Names = ()

    @property
    def has_limits(self) -> bool:
        return self.min_confidence is not None or self.min_lift is not None or bool(self.max_consequent)


@dataclass(frozen=True, kw_only=True)
class AttributeFilter(Config):
    across: Names = ()
    within: Names = ()


@dataclass(frozen=True, kw_only=True)
class RuleFilter(AttributeFilter, RuleConfig):
    """`RuleConfig`, with the conditions that are applied to the generated rules."""

    min_support: Support = None
    min_count: Count = None
    max_antecedent: Count = None
    min_size: Count = None
    max_lift: Ratio = None
    min_value: Annotated[Fraction | None, parsers.parse_signed_ratio] = None
    min_customers: Count = None
    one_per_itemset: Flag = False
    non_redundant: Flag = False
    max_p_value: Share = None
    correction: Annotated[str, parsers.build_choice_parser("bonferroni", "holm", "bh", "none")] = "holm"
    null_model: Annotated[str, parsers.build_choice_parser("adjusted", "independence")] = "adjusted"
