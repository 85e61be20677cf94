"""The values that a search produces: its levels, and how each was counted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import comb
from types import SimpleNamespace

from fim_sql.engines import Engine, Relation, Table
from fim_sql.mining.baskets import WORD_BITS
from fim_sql.mining.tidset_search import TidsetSearch


@dataclass(frozen=True)
class Buckets:
    """Each segment has `count` PCY buckets. A pair with one of the `exact_item_count` most frequent items has
    an exact bucket, which it does not share. Those items are counted in tiers, split at `tier_boundaries`."""

    count: int
    code_count: int
    exact_item_count: int
    tier_boundaries: tuple[int, ...] = ()

    @property
    def exact_count(self) -> int:
        return self.exact_item_count * self.code_count

    @property
    def has_shared(self) -> bool:
        return self.exact_item_count < self.code_count


@dataclass(frozen=True)
class CountingPlan:
    """How a level is counted, and why."""

    kernel: str
    reason: str
    buckets: Buckets | None = None

    def uses_kernel(self, kernel: str) -> bool:
        return kernel in self.kernel.split(" and ")


@dataclass(frozen=True)
class Head:
    """The `size` most frequent items, which have bits in the item masks. The mask kernel can count an itemset
    whose items are in the head from `first_position` on; the rarest item has position 1."""

    size: int = WORD_BITS
    first_position: int = 2

    @property
    def word_count(self) -> int:
        return -(-self.size // WORD_BITS)


@dataclass(frozen=True)
class Level:
    """`frequent` is L_k, and `members` are its joinable itemsets.

    If the level `is_factored`, `members` lacks the perfect extensions, which are in `extensions`. `parents`
    is `members` with the extensions that each inherits. If there is a `canonical` table, only the members in
    it are extended, and the others are just the right input of the self-join."""

    size: int
    frequent: Table
    members: Relation
    parents: Relation
    plan: CountingPlan
    classes: Sequence[SimpleNamespace] = ()  # The rows of `prefix_classes` in `apriori/levels.sql`.
    is_factored: bool = False
    has_extensions: bool = False  # Whether this level or an earlier one is factored.
    extensions: Table | None = None
    canonical: Relation | None = None
    frequent_buckets: Table | None = None
    inputs: Sequence[Level] = field(default=(), repr=False)  # The earlier levels, as they were then.
    seconds: float = 0.0

    @cached_property
    def class_sizes(self) -> list[tuple[int, int, int]]:
        """For each shape of prefix class: the number of classes, of members, and of members in the head."""
        return [
            (
                row.class_count,
                row.member_count - row.perfect_count * self.is_factored,
                row.head_count - row.perfect_head_count * self.is_factored,
            )
            for row in self.classes
        ]

    @property
    def member_count(self) -> int:
        return sum(class_count * size for class_count, size, _ in self.class_sizes)

    @property
    def head_member_count(self) -> int:
        return sum(class_count * size for class_count, _, size in self.class_sizes)

    @cached_property
    def candidate_count(self) -> int:
        """The size of the next self-join, if every member is extended."""
        return sum(class_count * comb(size, 2) for class_count, size, _ in self.class_sizes)

    @cached_property
    def head_candidate_count(self) -> int:
        return sum(class_count * comb(size, 2) for class_count, _, size in self.class_sizes)

    @property
    def max_extension_count(self) -> int:
        """The most perfect extensions of any hypercube, once the level is factored."""
        return max((int(row.inherited_count + row.perfect_count) for row in self.classes), default=0)

    def filter_canonical(self, engine: Engine, rows: Relation) -> Relation:
        """Select the `rows` of this level's itemsets that are extended."""
        if not self.canonical:
            return rows
        return engine.query("mining/queries.semi_join", table=rows, others=self.canonical)


@dataclass(frozen=True)
class FrequentItems:
    """The frequent items, with names of the `type` that itemsets use: an enum if the engine has them."""

    table: Table
    type: str = "string"


@dataclass(frozen=True)
class Search:
    """`levels[0]` has a root for each segment: the itemset of the required items, usually empty.

    `segments` has the final limits. With `has_exact_closures`, each hypercube's longest itemset is closed."""

    levels: Sequence[Level]
    segments: Table
    items: FrequentItems
    has_exact_closures: bool = False
    tidset_search: TidsetSearch | None = None  # It replaces the levels after the pairs.

    @property
    def is_exhausted(self) -> bool:
        """Whether no frequent itemset is longer than those of the last level."""
        return len(self.levels) > 1 and not self.levels[-1].candidate_count and not self.has_extensions

    @property
    def has_extensions(self) -> bool:
        return self.levels[-1].has_extensions
