"""The notices about a run: suspicious items, the limits that it set itself, and why it found nothing."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from types import SimpleNamespace

from fim_sql.config.mining import MiningConfig
from fim_sql.config.rules import RuleConfig
from fim_sql.config.run import RunConfig
from fim_sql.diagnostics import send_progress, warn_data_quality
from fim_sql.errors import LimitError, format_names
from fim_sql.mining import Itemsets, ResultLimitExceededError, find_itemsets
from fim_sql.rules.generation import RuleGeneration, RuleInputs, generate_rules
from fim_sql.transactions import Transactions

# At this count or below, coincidental repeats of a few long baskets are frequent, with all their subsets.
LOW_COUNT_THRESHOLD = 2
# In a segment with fewer baskets, `top` falls to such a count.
TINY_SEGMENT_THRESHOLD = 200
MAX_LISTED_NAMES = 5


def add_notices(
    notes: list[str], config: RunConfig, itemsets: Itemsets, rules: RuleGeneration | None
) -> None:
    """Append the notices about a finished run to `notes`."""
    warn_of_case_collisions(notes, itemsets.transactions)
    notes += _describe_default_limits(config.mining, itemsets)
    if not config.generates_rules and config.rules.has_limits:
        notes.append(
            "No rules were derived, since the only output is `itemsets_out`. Add `rules_out` or `db`."
        )
    if "name" in config.get_explicit_values() and not config.output.stores and not config.output.sql:
        notes.append("`name` has no effect, since nothing is stored. Add `db`.")
    if not itemsets.count or (rules and not rules.rules.row_count):
        with itemsets.transactions.engine.open_scope(), suppress(LimitError), send_progress(None):
            notes += _explain_empty_result(config, itemsets)


def warn_of_case_collisions(notes: list[str], transactions: Transactions) -> None:
    if transactions.ignores_case:
        return
    if rows := transactions.engine.fetch("analysis/notices.find_case_collisions", items=transactions.items):
        examples = [f"{row.item!r} and {row.other!r}" for row in rows]
        if unlisted_count := rows[0].collision_count - len(rows):
            examples.append(f"{unlisted_count:,} more")
        warn_data_quality(
            notes, f"Some items differ only by case ({'; '.join(examples)}). `ignore_case` merges them."
        )


@contextmanager
def explain_small_segments(transactions: Transactions, config: MiningConfig) -> Iterator[None]:
    """Name the tiny segments that probably caused a `ResultLimitExceededError` within the block."""
    try:
        yield
    except ResultLimitExceededError as error:
        has_low_count = (error.support or 0) <= LOW_COUNT_THRESHOLD + 1
        if has_low_count and (segments := _find_tiny_segments(transactions, config, LOW_COUNT_THRESHOLD)):
            cause = f"The likely cause is {_format_segments(segments)}, where a basket or two is frequent."
            hint = (
                "Drop `top`, and each segment gets limits of its own" if config.top else "Add `min_count=5`"
            )
            error.args = (f"{cause} {hint}.\n{error}",)
        raise


def _describe_default_limits(config: MiningConfig, itemsets: Itemsets) -> Iterator[str]:
    """Yield the notices about universal items, limits that the run set itself, and tiny segments."""
    is_segmented = itemsets.transactions.is_segmented
    if itemsets.universal_items:
        yield (
            f"In every basket{' of a segment' * is_segmented}, and so listed alone and in no rule: "
            f"{format_names(itemsets.universal_items, MAX_LISTED_NAMES)}. "
            "With a threshold or `top` they combine."
        )
    if segments := itemsets.limited_segments:
        max_sizes = [row.max_size for row in segments if row.max_size]
        limit = "the size was limited" if max_sizes else "the count was raised"
        if is_segmented:
            limit += " or the count raised" * (0 < len(max_sizes) < len(segments))
            are_tiny = all(row.baskets < TINY_SEGMENT_THRESHOLD for row in segments)
            limit += f" in {_format_segments(segments, are_tiny)}"
        elif max_sizes:
            limit += f" to {max_sizes[0]}"
        yield f"To keep the answer short, {limit}. Give a threshold or `top` to list every itemset."
    if itemsets.max_consequent:
        yield "To keep the answer short, rules have one item on the right. Give a threshold or `top` for all."
    if config.min_support and (segments := _find_tiny_segments(itemsets.transactions, config, 1)):
        yield (
            f"One basket reaches `min_support` in {_format_segments(segments)}, so all of its subsets are "
            "listed. Add `min_count=5` to require more."
        )


def _find_tiny_segments(
    transactions: Transactions, config: MiningConfig, count: int
) -> list[SimpleNamespace]:
    """Return the segments that are so small that their minimum count is at most `count`."""
    if (
        not transactions.is_segmented
        or (config.min_count or 0) > count
        or not (config.top or config.min_support)
    ):
        return []
    max_baskets = math.floor(count / config.min_support) if config.min_support else TINY_SEGMENT_THRESHOLD
    return [
        row for row in transactions.engine.fetch_rows(transactions.segments) if row.baskets <= max_baskets
    ]


def _format_segments(segments: Sequence[SimpleNamespace], are_tiny: bool = True) -> str:
    names = format_names(sorted(str(row.segment) for row in segments), MAX_LISTED_NAMES)
    return f"{len(segments):,} {'tiny ' * are_tiny}segment{'s' * (len(segments) > 1)} ({names})"


def _explain_empty_result(config: RunConfig, itemsets: Itemsets) -> Iterator[str]:
    """Yield the threshold that would give the first rule or itemset, unless another notice explains."""
    engine = itemsets.transactions.engine
    if engine.fetch_one("analysis/notices.summarize_itemsets", itemsets=itemsets.table).max_size >= 2:
        yield _suggest_confidence(config.rules, RuleInputs.from_itemsets(itemsets))
    elif not (itemsets.count and config.mining.max_size == 1) and not (
        itemsets.limited_segments or itemsets.universal
    ):
        yield _suggest_support(config.mining, itemsets)


def _suggest_support(config: MiningConfig, itemsets: Itemsets) -> str:
    engine, transactions = itemsets.transactions.engine, itemsets.transactions
    problem = "No two items are frequent together" if itemsets.count else "No itemset is frequent"
    top_itemsets = find_itemsets(transactions, replace(config, min_count=None, min_support=None, top=1))
    best = engine.fetch_one("analysis/notices.summarize_itemsets", itemsets=top_itemsets.table)
    if count := best.max_pair_count if itemsets.count else best.max_count:
        first_pair = f", and {best.max_pair_count} the first pair" * (0 < (best.max_pair_count or 0) < count)
        instead = " instead of `min_support`" * bool(config.min_support and config.min_count)
        return f"{problem}. `min_count={count}`{instead} finds the first{first_pair}."
    max_basket_size = engine.fetch("analysis/profile.count_basket_sizes", baskets=transactions.baskets)[
        -1
    ].size
    min_count = max(row.min_count for row in engine.fetch_rows(itemsets.segments))
    if max_basket_size >= (2 if itemsets.count else 1) and min_count > 1:
        return f"{problem}, and none occurs twice. Only `min_count=1` can find any."
    return f"{problem}, at any threshold. Check the layout, the columns and the item options."


def _suggest_confidence(config: RuleConfig, inputs: RuleInputs) -> str:
    engine = inputs.engine
    rules = generate_rules(
        inputs, replace(config, min_confidence=Fraction(0), min_lift=None, max_consequent=1)
    ).rules
    measures = engine.query("rules/measures", rules=rules, is_segmented=False, has_values=False)
    best = engine.fetch_one("analysis/notices.summarize_rules", rules=measures)
    confidence, lift = (
        f"{math.floor((value or 0) * 10_000) / 10_000:g}" for value in (best.confidence, best.lift)
    )
    without_lift = f", with no `min_lift` (the highest lift is {lift})" if config.min_lift else ""
    return f"No rule passes. `min_confidence={confidence}` finds the first{without_lift}."
