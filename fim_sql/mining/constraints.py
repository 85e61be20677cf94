"""Push item constraints into the search, by filtering the baskets that it reads."""

import operator
from dataclasses import dataclass
from functools import reduce
from types import SimpleNamespace
from typing import Self

from fim_sql.config.mining import MiningConfig
from fim_sql.engines import Query, Relation, Session
from fim_sql.errors import UsageError, format_argument
from fim_sql.mining.baskets import CodeSet
from fim_sql.transactions import Transactions


@dataclass(frozen=True)
class ItemConstraints:
    """A selected itemset has all of `required`, one of `any_of` if there are any, and `min_size` items.

    The search reads the baskets that contain the required items, without those items, and adds them to each
    itemset at the end. `filters_by_any_of` also drops the baskets with none of `any_of`, which leaves the
    support counts right for the selected itemsets only.
    """

    required: tuple[SimpleNamespace, ...] = ()
    any_of: tuple[SimpleNamespace, ...] = ()
    filters_by_any_of: bool = False
    min_size: int = 1
    max_size: int | None = None

    @classmethod
    def from_config(cls, transactions: Transactions, config: MiningConfig) -> Self:
        def find_items(parameter: str) -> dict[int, SimpleNamespace]:
            return {item.code: item for item in transactions.find(getattr(config, parameter), parameter)}

        antecedent, consequent = find_items("antecedent"), find_items("consequent")
        required = find_items("containing") | antecedent
        any_of = {code: item for code, item in consequent.items() if code not in antecedent}
        if consequent and not any_of:
            raise UsageError(
                f"{format_argument('consequent', config.consequent)} is also in `antecedent`, and an item "
                "cannot be on both sides of a rule."
            )
        if len(any_of) == 1:
            required |= any_of
        if any_of.keys() & required.keys():
            any_of = {}
        min_size = max(len(antecedent), 1) + 1 if antecedent or consequent else 1
        # Whether an itemset is a generator depends on the counts of subsets that are not selected.
        filters = bool(any_of) and config.only != "generators"
        return cls(tuple(required.values()), tuple(any_of.values()), filters, min_size, config.max_size)

    @property
    def filters_baskets(self) -> bool:
        return bool(self.required) or self.filters_by_any_of

    @property
    def selects_all(self) -> bool:
        return not self.required and not self.any_of and self.min_size == 1

    @property
    def signature(self) -> int:
        return reduce(operator.xor, (item.signature for item in self.required), 0)

    @property
    def max_depth(self) -> int | None:
        """The number of items that the search may add to the required ones."""
        return None if self.max_size is None else self.max_size - len(self.required)

    def filter_baskets(self, session: Session, transactions: Transactions, baskets: Relation) -> Query:
        """Select the baskets to search, without the required items and their categories or members."""
        relative_codes: list[int] = []
        if transactions.relatives and self.required:
            rows = transactions.engine.fetch(
                "mining/constraints.relatives_of_required", relatives=transactions.relatives, constraints=self
            )
            relative_codes = [row.relative for row in rows]
            if any(item.code in relative_codes for item in self.required):
                raise UsageError("No itemset contains both an item and its own category. Require only one.")
        removed = CodeSet([*relative_codes, *(item.code for item in self.required)])
        return session.query(
            "mining/constraints.constrained_baskets", baskets=baskets, constraints=self, removed_codes=removed
        )
