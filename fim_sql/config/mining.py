"""Which itemsets to find, and by what algorithm."""

from dataclasses import dataclass
from typing import Annotated

from fim_sql.config import parsers
from fim_sql.config.base import Config, Count, Flag, Names, Support
from fim_sql.config.resources import DEFAULT_MAX_RESULTS
from fim_sql.errors import UsageError

DEFAULT_TOP = 1000


@dataclass(frozen=True, kw_only=True)
class ItemsetFilter(Config):
    min_support: Support = None
    min_count: Count = None
    max_size: Count = None
    only: Annotated[str | None, parsers.build_choice_parser("closed", "maximal", "generators")] = None
    containing: Names = ()


@dataclass(frozen=True, kw_only=True)
class MiningConfig(ItemsetFilter):
    top: Count = None
    algorithm: Annotated[str, parsers.build_choice_parser("auto", "apriori", "pcy")] = "auto"
    buckets: Count = None
    max_results: Annotated[int, parsers.parse_count] = DEFAULT_MAX_RESULTS
    # The search skips itemsets that no requested rule can use, and sizes a default answer by its rules.
    no_rules: Flag = False
    antecedent: Names = ()
    consequent: Names = ()
    max_consequent: Count = None

    def validate(self) -> None:
        if self.top and self.has_threshold:
            raise UsageError("`top` sets the count itself. Drop it, or drop `min_support` and `min_count`.")
        if self.buckets and self.algorithm == "apriori":
            raise UsageError(
                "`algorithm='apriori'` uses no buckets. Drop `buckets`, or use `algorithm='pcy'`."
            )

    @property
    def has_threshold(self) -> bool:
        return bool(self.min_count or self.min_support)
