"""Seeded baskets whose items are independent given the named confounders, and effects to inject into them.

Every association that was not injected is spurious, so any claim about it is false.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

CONFOUNDERS = {
    "season": "30% of the items have a seasonal peak",
    "launch": "30% of the items are launched during the year",
    "promotion": "Each week, 5% of the items sell eight times as much",
    "store": "Each store stocks 60% of the items",
    "habit": "Each customer buys four items of their own in 40% of their baskets",
    "account": "One customer has 3% of the baskets, and a standing order of ten items",
    "size": "Basket sizes vary more in the second half of the year",
}
FIRST_DATE = np.datetime64("2026-01-05")
DAY_COUNT = 364
STORE_COUNT = 8
INJECTED_BASKET_COUNT = 120
SPLIT_DAY = DAY_COUNT // 2


@dataclass
class SyntheticBaskets:
    """`matrix` has a row for each basket, in date order, and a column for each item, by popularity."""

    matrix: np.ndarray
    days: np.ndarray
    customers: np.ndarray
    stores: np.ndarray
    rng: np.random.Generator

    def to_lines(self) -> pa.Table:
        """Return order lines. `product` is the item's column index in `matrix`."""
        baskets, items = np.nonzero(self.matrix)
        return pa.table(
            {
                "order_id": baskets,
                "product": items,
                "customer": self.customers[baskets],
                "store": self.stores[baskets],
                "sold_at": FIRST_DATE + self.days[baskets].astype("timedelta64[D]"),
            }
        )


def generate_baskets(
    seed: int,
    confounders: Collection[str] = (),
    basket_count: int = 40_000,
    item_count: int = 600,
    customer_count: int = 2_000,
) -> SyntheticBaskets:
    """Generate a year of baskets with Zipf item popularity, and log-normal sizes and visit rates."""
    if unknown := set(confounders) - set(CONFOUNDERS):
        raise ValueError(f"Unknown confounders {sorted(unknown)}; expected some of {list(CONFOUNDERS)}.")
    rng = np.random.default_rng(seed)
    days = np.sort(rng.integers(0, DAY_COUNT, basket_count))
    visit_rates = rng.lognormal(0, 1, customer_count)
    customers = rng.choice(customer_count, basket_count, p=visit_rates / visit_rates.sum())
    if "account" in confounders:
        customers[rng.random(basket_count) < 0.03] = 0
    stores = customers % STORE_COUNT

    weights = _generate_daily_weights(rng, confounders, item_count)[days]
    if "store" in confounders:
        weights *= (rng.random((STORE_COUNT, item_count)) < 0.6)[stores]
    size_spreads = np.where(days < DAY_COUNT // 2, 0.4, 1.0) if "size" in confounders else 0.8
    sizes = 1 + rng.poisson(rng.lognormal(1.5, size_spreads, basket_count))
    weights *= (sizes / weights.sum(1))[:, None]
    matrix = rng.random(weights.shape, dtype=np.float32) < -np.expm1(-weights)

    if "habit" in confounders:
        habit_items = rng.integers(0, item_count, (customer_count, 4))[customers]
        matrix[np.arange(basket_count)[:, None], habit_items] |= rng.random(habit_items.shape) < 0.4
    if "account" in confounders:
        standing_order = np.ix_(customers == 0, rng.choice(item_count, 10, replace=False))
        matrix[standing_order] |= rng.random(matrix[standing_order].shape) < 0.7
    return SyntheticBaskets(matrix, days, customers, stores, rng)


def inject_pairs(baskets: SyntheticBaskets, pair_count: int) -> set[frozenset[str]]:
    """Add `pair_count` disjoint pairs to `INJECTED_BASKET_COUNT` random baskets each, and return them."""
    basket_count, item_count = baskets.matrix.shape
    pairs = [(item_count // 6 + index, item_count // 2 + index) for index in range(pair_count)]
    for pair in pairs:
        baskets.matrix[
            np.ix_(baskets.rng.choice(basket_count, INJECTED_BASKET_COUNT, replace=False), pair)
        ] = True
    return {frozenset(map(str, pair)) for pair in pairs}


def inject_substitutes(baskets: SyntheticBaskets, pair_count: int) -> set[frozenset[str]]:
    """Separate random disjoint pairs in 90% of the baskets that they share, and return the pairs.

    Each pair shared at least 60 baskets, and plain independence expects as many."""
    popular_items = baskets.matrix[:, :150].astype(np.float32)
    independent_counts = np.outer(popular_items.sum(0), popular_items.mean(0))
    is_eligible = np.minimum(popular_items.T @ popular_items, independent_counts) >= 60
    pairs = _choose_disjoint_pairs(baskets.rng, is_eligible, pair_count)
    for pair in pairs:
        is_separated = baskets.matrix[:, pair].all(1) & (baskets.rng.random(len(baskets.days)) < 0.9)
        baskets.matrix[is_separated, baskets.rng.choice(pair, is_separated.sum())] = False
    return {frozenset(map(str, pair)) for pair in pairs}


def inject_changes(baskets: SyntheticBaskets, pair_count: int) -> set[frozenset[str]]:
    """From `SPLIT_DAY` on, add the second item of each pair to 40% of the baskets with the first.

    In both periods, each item is in at least 200 baskets and in under 10% of all. The first customer, who
    may be the account, has under a quarter of them, because one customer's habit is no claim."""
    is_later, is_eligible = baskets.days >= SPLIT_DAY, True
    for is_in_period in (is_later, ~is_later):
        counts = baskets.matrix[is_in_period].sum(0)
        account_counts = baskets.matrix[is_in_period & (baskets.customers == 0)].sum(0)
        is_eligible &= (counts >= 200) & (counts < is_in_period.sum() / 10) & (account_counts < counts / 4)
    pairs = _choose_disjoint_pairs(baskets.rng, np.outer(is_eligible, is_eligible), pair_count)
    for first, second in pairs:
        is_attached = is_later & baskets.matrix[:, first] & (baskets.rng.random(len(is_later)) < 0.4)
        baskets.matrix[is_attached, second] = True
    return {frozenset(map(str, pair)) for pair in pairs}


def inject_sequences(baskets: SyntheticBaskets, pair_count: int) -> set[tuple[str, str]]:
    """Add each of `pair_count` ordered pairs to `INJECTED_BASKET_COUNT` consecutive visits of customers."""
    visits = np.argsort(baskets.customers, kind="stable")
    has_next_visit = np.flatnonzero(np.diff(baskets.customers[visits]) == 0)
    item_count = baskets.matrix.shape[1]
    pairs = [(item_count // 6 + index, item_count // 2 + index) for index in range(pair_count)]
    for first, second in pairs:
        indexes = baskets.rng.choice(has_next_visit, INJECTED_BASKET_COUNT, replace=False)
        baskets.matrix[visits[indexes], first] = baskets.matrix[visits[indexes + 1], second] = True
    return {(str(first), str(second)) for first, second in pairs}


def _choose_disjoint_pairs(
    rng: np.random.Generator, is_eligible: np.ndarray, pair_count: int
) -> list[tuple[int, int]]:
    """Return `pair_count` random pairs from the matrix `is_eligible`, with no item in two of them."""
    partners: dict[int, int] = {}
    # The rarest items choose first, because they have the fewest eligible partners.
    for first in reversed(range(len(is_eligible))):
        used = {first, *partners, *partners.values()}
        choices = [int(item) for item in np.flatnonzero(is_eligible[first]) if item not in used]
        if choices and first not in partners.values():
            partners[first] = int(rng.choice(choices))
    if len(partners) < pair_count:
        raise ValueError(f"Found only {len(partners)} eligible pairs; expected pair_count={pair_count}.")
    pairs = list(partners.items())
    return [pairs[index] for index in rng.choice(len(pairs), pair_count, replace=False)]


def _generate_daily_weights(
    rng: np.random.Generator, confounders: Collection[str], item_count: int
) -> np.ndarray:
    """Return each item's relative popularity on each day."""
    days = np.arange(DAY_COUNT)[:, None]
    weights = np.tile(1 / (np.arange(item_count, dtype=np.float32) + 8), (DAY_COUNT, 1))
    if "season" in confounders:
        amplitudes = np.where(rng.random(item_count) < 0.3, 2.0, 0.0)
        weights *= np.exp(amplitudes * np.cos(2 * np.pi * (days / DAY_COUNT - rng.random(item_count))))
    if "launch" in confounders:
        weights *= days >= np.where(rng.random(item_count) < 0.3, rng.integers(0, 300, item_count), 0)
    if "promotion" in confounders:
        weights *= np.where(rng.random((DAY_COUNT // 7, item_count)) < 0.05, 8, 1).repeat(7, axis=0)
    return weights
