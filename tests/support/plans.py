"""Force a way of counting on small baskets, in place of the cost model's choice."""

from collections.abc import Callable
from dataclasses import dataclass, field

from fim_sql.mining import cost_model, search
from fim_sql.mining.baskets import WORD_BITS
from fim_sql.mining.levels import Buckets, CountingPlan, Head


@dataclass
class ForcedPlan:
    """`overrides` replace members of the cost model. `allowed_kernels` maps a level's size to the kernels
    that may count it, and some run must use `required_kernel`."""

    overrides: dict
    allowed_kernels: Callable
    required_kernel: str
    options: dict = field(default_factory=dict)

    def apply(self, monkeypatch):
        monkeypatch.setattr(search, "MAX_PROBED_TOP", 60)
        for name, override in ({"is_tidset_search_cheaper": return_constant(False)} | self.overrides).items():
            monkeypatch.setattr(cost_model, name, override)


def return_constant(value):
    return lambda *_: value


def force_closure_head(size):
    return {"choose_head": lambda context, _: Head(size, 1) if context.tests_closures else Head()}


def plan_tiered_pairs(context, statistics, code_count, *_):
    exact_items = code_count // 2
    buckets = Buckets(exact_items * code_count + 5, code_count, exact_items, (exact_items // 2,))
    return CountingPlan("pcy", "tiered", buckets)


def plan_pairs_by_masks(context, statistics, code_count, *_):
    return CountingPlan("masks" if code_count <= WORD_BITS else "pairs", "forced")


def allow_from_triples(*kernels):
    return lambda size: kernels if size > 2 else ("items", "pairs", "pcy", "masks", "bitmaps")


BITMAPS = {
    "should_use_masks": return_constant(False),
    "plan_pairs": return_constant(CountingPlan("pairs", "forced")),
}
MASKS = {"should_use_masks": return_constant(True), "should_sort_masks": return_constant(True)}
FACTORING = {"is_factoring_cheaper": return_constant(True)}
# Masks take the head and leave the rest to bitmaps, and a level may lie wholly in either.
ANY_KERNEL = ("masks", "masks and bitmaps", "bitmaps")

PLANS = {
    "bitmaps in one row": ForcedPlan(
        BITMAPS
        | force_closure_head(WORD_BITS)
        | {
            "choose_block_width": return_constant(8),
            "should_partition_by_anchor": return_constant(False),
            "plan_pairs": return_constant(CountingPlan("bitmaps", "forced")),
            "CACHED_PAIRS": 0,
            "MIN_SAVED_CANDIDATES": 0,
        },
        allow_from_triples("bitmaps"),
        "bitmaps",
    ),
    "bitmaps in blocks": ForcedPlan(
        BITMAPS
        | FACTORING
        | force_closure_head(WORD_BITS)
        | {
            "choose_block_width": return_constant(1),
            "should_transpose": return_constant(True),
            "should_prune_before_descent": return_constant(True),
            "plan_pairs": plan_tiered_pairs,
        },
        allow_from_triples("bitmaps"),
        "bitmaps",
    ),
    "masks": ForcedPlan(
        MASKS | FACTORING | force_closure_head(WORD_BITS) | {"plan_pairs": plan_pairs_by_masks},
        allow_from_triples(*ANY_KERNEL),
        "masks and bitmaps",
    ),
    "masks of several words": ForcedPlan(
        MASKS | force_closure_head(3 * WORD_BITS) | {"MAX_MEAN_TREE_DEPTH": 0},
        allow_from_triples(*ANY_KERNEL),
        "masks",
    ),
    "masks after bitmaps": ForcedPlan(
        BITMAPS | force_closure_head(WORD_BITS) | {"should_use_masks": lambda _, levels, __: len(levels) > 3},
        lambda size: ("bitmaps",) if size == 3 else allow_from_triples(*ANY_KERNEL)(size),
        "masks",
    ),
    "tidsets": ForcedPlan(
        {"is_tidset_search_cheaper": return_constant(True)},
        allow_from_triples(*ANY_KERNEL, "tidsets"),
        "tidsets",
    ),
    "hypercubes": ForcedPlan(
        FACTORING | {"should_recount_by_masks": return_constant(True)},
        allow_from_triples(*ANY_KERNEL),
        "cubes",
    ),
    "textbook": ForcedPlan({}, allow_from_triples(*ANY_KERNEL), "pairs", {"algorithm": "apriori"}),
    "few buckets": ForcedPlan(
        {}, lambda size: ("pcy",) if size == 2 else (*ANY_KERNEL, "items"), "pcy", {"buckets": 7}
    ),
}
