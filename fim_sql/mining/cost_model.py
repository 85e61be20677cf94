"""Choose how to count each level, from statistics that the search already has.

Every choice gives the same answer. Costs are in nanoseconds of one core, as measured in DuckDB. Tests force a
plan by replacing these functions.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace

from fim_sql.engines import Table
from fim_sql.mining.baskets import WORD_BITS
from fim_sql.mining.context import MiningContext
from fim_sql.mining.levels import Buckets, CountingPlan, Head, Level

# Below this many pairs a hash table stays in the CPU cache, and an array is not worth clearing.
MIN_ARRAY_PAIRS = 200_000
# Past this many items, a pair with one of them is too rare to make a shared bucket frequent.
MAX_EXACT_ITEMS = 160
MAX_TIERS = 16
# Baskets are long when an item pairs with this many more frequent ones.
LONG_BASKET_PARTNERS = 15
# The largest sizes that fit the CPU cache: of an array of counters, a joined table, and a table of pairs.
CACHED_COUNTERS, CACHED_ROWS, CACHED_PAIRS = 2**20 - 3, 500_000, 30_000
# Factoring costs a statement for each level and an expansion, so it must save this many candidates.
MIN_SAVED_CANDIDATES = 2000
# Fewer bit positions than this do not repay the planning of a transposition.
MIN_TRANSPOSED_POSITIONS = 150_000
# An item with this support is in the head of a search for closed itemsets, which has at most so many words.
DENSE_SUPPORT, MAX_HEAD_WORDS = 1 / 16, 16
# Pairs have this share of their anchors' baskets when a search is dense, and when it is mostly kits.
DENSE_CONFIDENCE, KIT_CONFIDENCE = 0.4, 0.85
# The longest tidset that `TidsetSearch` takes, and the longest itemsets that a prefix tree recounts.
MAX_TIDSET_WORDS, MAX_MEAN_TREE_DEPTH = 32, 24

BLOCK_WIDTHS = (1, 2, 4, 8, 16, 32, 64)
STATEMENT_COST, COLUMN_COST = 3e6, 1e5  # To plan a statement, and each word that it names.
WORD_COST, STORED_WORD_COST, JOINED_ROW_COST, GROUPED_ROW_COST = 3, 20, 25, 120
MASK_TEST_COST, MASKED_LINE_COST, NUMBERED_LINE_COST, UNNESTED_PAIR_COST = 3, 50, 200, 10
TESTS_PER_GROUPED_MASK = 25


@dataclass(frozen=True)
class BasketStatistics:
    """The sizes of the baskets, after their projection on the frequent items."""

    basket_count: int
    max_basket_size: int
    line_count: int
    pair_count: int
    distinct_mask_count: int


def choose_head(context: MiningContext, segments: Table) -> Head:
    """Choose the items of the mask kernel.

    Bitmaps test closures within one anchor, and so search a kit again for each of its items. The head of a
    search for closed itemsets therefore covers all dense items."""
    if not context.tests_closures:
        return Head()
    dense = context.engine.fetch_one(
        "mining/apriori/levels.dense_code_count",
        counts=context.item_counts,
        segments=segments,
        dense_support=DENSE_SUPPORT,
    )
    word_count = min(max(math.ceil(dense.code_count / WORD_BITS), 1), MAX_HEAD_WORDS)
    return Head(word_count * WORD_BITS, first_position=1)


def plan_pairs(
    context: MiningContext, statistics: BasketStatistics, code_count: int, segment_count: int, min_count: int
) -> CountingPlan:
    """Choose the cheapest way to count level 2: masks, bitmaps, PCY's buckets or a plain `GROUP BY`."""
    pair_count, algorithm = statistics.pair_count, context.algorithm
    if not code_count:
        return CountingPlan("pairs", "no item is frequent")
    if count := context.bucket_count:
        # Half of the buckets are exact ones for the most frequent items, which would fill any shared bucket.
        exact_items = code_count if code_count**2 <= count else count // 2 // code_count
        return CountingPlan("pcy", "the number of buckets was given", Buckets(count, code_count, exact_items))
    if algorithm != "pcy":
        mask_count, line_count = statistics.distinct_mask_count, statistics.line_count
        mask_tests = mask_count * line_count / max(statistics.basket_count, 1) * code_count / 2
        if code_count <= WORD_BITS and mask_tests + 2 * line_count < pair_count:
            return CountingPlan("masks", f"the baskets merge into about {mask_count:,} distinct masks")
        word_count = statistics.basket_count / WORD_BITS + segment_count * JOINED_ROW_COST / WORD_COST
        bitmap_cost = code_count**2 / 2 * word_count * WORD_COST + line_count * NUMBERED_LINE_COST
        if bitmap_cost + 8 * STATEMENT_COST < pair_count * UNNESTED_PAIR_COST:
            return CountingPlan("bitmaps", "the baskets are long, and few items are frequent")
        if algorithm == "apriori":
            return CountingPlan("pairs", "the algorithm apriori uses no buckets")
        if pair_count < MIN_ARRAY_PAIRS:
            return CountingPlan("pairs", f"only {pair_count:,} pairs occur")
    array_size, segment_pairs = (
        max(context.engine.max_array_size // segment_count, 1),
        pair_count // segment_count,
    )
    # A bucket costs several times as much to clear and to read as a pair does to add.
    max_buckets = max(
        min(array_size, max(2 * segment_pairs, 4096)), min(MAX_TIERS * array_size, segment_pairs // 2)
    )
    if code_count**2 <= max_buckets and code_count <= array_size:
        boundaries = tuple(_choose_tier_boundaries(statistics, code_count, array_size))
        buckets = Buckets(code_count**2, code_count, code_count, boundaries)
        return CountingPlan("pcy", "every pair can have a bucket to itself", buckets)
    required_count = 2 * segment_pairs // min_count
    shared_count = max(required_count // 2, min(64 * code_count, segment_pairs // 16), 4)
    # An array's size is a power of two, less a few counters that the engine reserves.
    shared_count = min((1 << shared_count.bit_length()) - 3, array_size)
    exact_items = min(min(2 * shared_count, array_size) // code_count, MAX_EXACT_ITEMS, code_count - 1)
    reason = f"{pair_count:,} pairs occur, too many to count each"
    if algorithm != "pcy" and (min_count <= 2 or required_count > 2 * array_size):
        if not exact_items:
            return CountingPlan("pairs", "at this minimum count nearly every bucket would be frequent")
        shared_count, reason = (
            1,
            "at this minimum count a shared bucket would be frequent, so there is just one",
        )
    return CountingPlan(
        "pcy", reason, Buckets(exact_items * code_count + shared_count, code_count, exact_items)
    )


def should_use_masks(statistics: BasketStatistics, levels: Sequence[Level], head: Head) -> bool:
    """Decide whether the mask kernel takes over the itemsets in the head, for the rest of the search.

    Bitmaps cost the same for every candidate, at any depth. Masks merge as the search descends, so they win a
    deep search, but they must first descend through the earlier levels."""
    last = levels[-1]
    anchor_support, confidence = _measure_anchors(levels[2], "head_count")
    words = max(anchor_support / WORD_BITS, 1)
    bitmap_cost: float = last.head_candidate_count * (JOINED_ROW_COST + words * WORD_COST)
    bitmap_cost += last.member_count * words * STORED_WORD_COST
    if last.size == 2:
        bitmap_cost += 5 * STATEMENT_COST + statistics.line_count * NUMBERED_LINE_COST
    if head.first_position == 1 and confidence > KIT_CONFIDENCE:
        return True
    # A dense level, or one that is wider than the last, has still wider ones below it.
    is_widening = (
        confidence > DENSE_CONFIDENCE
        if last.size == 2
        else last.head_candidate_count > levels[-2].head_candidate_count
    )
    # A prefix has at most one mask for each basket, and few if it has few siblings to test.
    test_count = sum(
        row.class_count
        * row.head_count
        * (row.head_count + TESTS_PER_GROUPED_MASK)
        * min(row.mean_support, 2 ** (0.4 * row.head_count))
        for level in levels[2:]
        for row in level.classes
    )
    mask_cost: float = statistics.line_count * MASKED_LINE_COST + test_count * MASK_TEST_COST
    mask_cost = mask_cost * head.word_count + last.size * STATEMENT_COST
    return bool(mask_cost < bitmap_cost * (4 if is_widening else 1) and (is_widening or last.size > 2))


def should_search_tidsets(context: MiningContext, levels: Sequence[Level]) -> bool:
    """Decide after the pairs whether `TidsetSearch` takes over. It needs one fixed minimum count."""
    if len(levels) != 3 or not context.tests_closures or context.top or context.transactions.is_segmented:
        return False
    return levels[2].candidate_count > 0 and is_tidset_search_cheaper(context.baskets.row_count, *levels[1:])


def is_tidset_search_cheaper(basket_count: int, singletons: Level, pairs: Level) -> bool:
    """It intersects short tidsets with all items, so the pairs must be dense and many of them frequent."""
    return (
        basket_count <= MAX_TIDSET_WORDS * WORD_BITS
        and singletons.member_count > WORD_BITS
        and pairs.member_count > singletons.candidate_count / 20
        and _measure_anchors(pairs, "member_count")[1] > DENSE_CONFIDENCE
    )


def should_recount_by_subset_test(itemset_counts: dict[int, int], code_count: int) -> bool:
    """A prefix tree costs statements for each item of the longest itemset, so long ones skip the tree."""
    mean_size = sum(size * count for size, count in itemset_counts.items()) / sum(itemset_counts.values())
    return mean_size > MAX_MEAN_TREE_DEPTH and code_count <= MAX_HEAD_WORDS * WORD_BITS


def should_recount_by_masks(itemset_counts: dict[int, int], basket_count: int) -> bool:
    """Many long itemsets imply dense data, whose masks merge. `itemset_counts` is keyed by size."""
    long_count = sum(count for size, count in itemset_counts.items() if size > 4)
    return long_count > sum(itemset_counts.values()) / 2 and long_count * basket_count > 1e7


def choose_block_width(lengths: Sequence[SimpleNamespace]) -> int:
    """Choose the number of bitmap words in a row. A longer bitmap takes several rows, which are grouped."""

    def estimate_cost(width: int) -> float:
        cost = 8 * width * COLUMN_COST
        for row in lengths:
            blocks = math.ceil(row.word_count / width)
            words = blocks * width if blocks > 1 else max(row.word_count, width / 4)
            cost += row.candidate_count * (
                blocks * JOINED_ROW_COST + words * WORD_COST + (blocks > 1) * GROUPED_ROW_COST
            )
            cost += row.bitmap_count * blocks * width * STORED_WORD_COST
        return cost

    return min(BLOCK_WIDTHS, key=estimate_cost)


def choose_length_bands(lengths: Sequence[SimpleNamespace], width: int, candidate_count: int) -> list[range]:
    """Choose ranges of bitmap length that get a self-join of their own, which reads only the words that they
    have and needs no `GROUP BY`."""
    bands: list[range] = []
    scale = candidate_count / max(sum(row.candidate_count for row in lengths), 1)
    max_length = max((row.word_count for row in lengths), default=0)
    for words in sorted({max(width * quarters // 4, 1) for quarters in range(1, 5)}):
        band = range(bands[-1].stop if bands else 1, words + 1)
        band_candidates = scale * sum(row.candidate_count for row in lengths if row.word_count in band)
        saving = band_candidates * (GROUPED_ROW_COST if words == width else (width - words) * WORD_COST)
        if saving > STATEMENT_COST + words * COLUMN_COST or max_length in band:
            bands.append(band)
    return bands


def should_prune_before_descent(levels: Sequence[Level], word_count: float) -> bool:
    """Decide whether to join and prune once without bitmaps, so as to build none that only pruned candidates
    need. Most will be pruned if few of the last level's candidates were frequent."""
    level = levels[-1]
    saving = level.candidate_count * (word_count * WORD_COST - JOINED_ROW_COST)
    return level.frequent.row_count < levels[-2].candidate_count / 16 and saving > 3 * STATEMENT_COST


def should_transpose(position_count: int) -> bool:
    return position_count > MIN_TRANSPOSED_POSITIONS


def should_partition_by_anchor(basket_count: int) -> bool:
    """Reading one anchor at a time keeps its words in the CPU cache, if the baskets fit there too."""
    return basket_count < CACHED_ROWS / 2


def should_sort_masks(row_count: int) -> bool:
    return row_count > CACHED_ROWS


def should_factor_extensions(context: MiningContext, level: Level) -> bool:
    """Decide whether to take the perfect extensions out of `level`. The algorithm apriori never does."""
    if not context.lists_every_subset or context.top or context.algorithm == "apriori":
        return False
    # The expansion has a bit for each item of a hypercube, and the result limit rejects longer ones.
    max_size, depth = math.log2(context.result_limit.limit) + 1, context.max_depth
    if depth is not None and depth < max_size:
        max_size = depth + level.max_extension_count
    return level.size != depth and max_size < WORD_BITS and is_factoring_cheaper(level)


def is_factoring_cheaper(level: Level) -> bool:
    """While a search widens, each saved candidate stands for many descendants. But once any level is
    factored, all itemsets must pass through the expansion."""
    saved = level.candidate_count - replace(level, is_factored=True).candidate_count
    if level.has_extensions:
        return saved >= MIN_SAVED_CANDIDATES / 4
    growth = max(level.candidate_count / max(level.frequent.row_count, 1), 1)
    earlier_count = sum(earlier.frequent.row_count for earlier in level.inputs[1:])
    return (
        saved >= level.candidate_count / 20
        and saved * growth >= max(MIN_SAVED_CANDIDATES, earlier_count / 20)
        and level.candidate_count > MIN_SAVED_CANDIDATES / 4
    )


def should_prune(context: MiningContext, previous: Level) -> bool:
    """A triple's unjoined subset is its two most frequent items, which are nearly always a frequent pair.
    Among many pairs, that lookup takes half as long as counting the triple."""
    is_required = context.algorithm == "apriori" or bool(context.transactions.relatives)
    return previous.size > 2 or (
        previous.size == 2 and (is_required or previous.frequent.row_count < CACHED_PAIRS)
    )


def _measure_anchors(pairs: Level, size_column: str) -> tuple[float, float]:
    """Return the anchors' mean support count and their pairs' confidence, weighted by candidate count."""
    weighted = [(row, row.class_count * getattr(row, size_column) ** 2) for row in pairs.classes]
    anchor_total = sum(row.parent_support * weight for row, weight in weighted)
    pair_total = sum(row.mean_support * weight for row, weight in weighted)
    return anchor_total / sum(weight for _, weight in weighted), pair_total / anchor_total


def _choose_tier_boundaries(statistics: BasketStatistics, code_count: int, array_size: int) -> Iterator[int]:
    """Each tier reads every line again. In return its array is smaller, and a pair between two tiers is
    unnested once instead of twice, which repays long baskets."""
    are_long = statistics.pair_count > max(LONG_BASKET_PARTNERS * statistics.line_count, 10 * MIN_ARRAY_PAIRS)
    array_size, boundary = min(array_size, CACHED_COUNTERS * (1 if are_long else 4)), 0
    while True:
        width = max(array_size // (code_count - boundary), (code_count - boundary) // MAX_TIERS, 1)
        boundary += min(width, max(2 * boundary, code_count // 6, 1)) if are_long else width
        if boundary >= code_count - 1:
            return
        yield boundary
