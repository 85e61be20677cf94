"""Seeded baskets of independent items, and associations to inject into them."""

import random
from itertools import accumulate
from pathlib import Path

SIZE_DISTRIBUTIONS = {
    "constant": lambda rng: 5,
    "uniform": lambda rng: rng.randint(3, 8),
    "lognormal": lambda rng: 1 + int(rng.lognormvariate(1.3, 1)),
}


def generate_independent_baskets(seed, basket_count, item_count, size_distribution, dense_item_shares=()):
    """Return sets of items drawn by popularity alone. Each of `dense_item_shares` adds an item."""
    rng, names = random.Random(seed), [f"i{rank}" for rank in range(item_count)]
    weights = list(accumulate(1 / (rank + 10) for rank in range(item_count)))
    return [
        {
            *rng.choices(names, cum_weights=weights, k=SIZE_DISTRIBUTIONS[size_distribution](rng)),
            *(f"dense{index}" for index, share in enumerate(dense_item_shares) if rng.random() < share),
        }
        for _ in range(basket_count)
    ]


def inject_association(seed, baskets, pair, lift):
    """Multiply the count of `pair` by `lift`, by swaps that preserve basket sizes and item counts."""
    rng, (item, other) = random.Random(seed), pair
    pair_count = sum(item in basket and other in basket for basket in baskets)
    targets = [basket for basket in baskets if item in basket and other not in basket and len(basket) > 1]
    sources = [basket for basket in baskets if other in basket and item not in basket]
    swap_count = round(pair_count * (lift - 1))
    for target, source in zip(rng.sample(targets, swap_count), rng.sample(sources, swap_count), strict=True):
        if swappable_items := sorted(target - source - {item}):
            swapped_items = {other, rng.choice(swappable_items)}
            target ^= swapped_items
            source ^= swapped_items


def write_lines(path, baskets, store_count=1):
    """Write order lines with a `store`. Every store but the first reverses the item names."""
    with Path(path).open("w", encoding="utf-8") as file:
        file.write("basket,item,store\n")
        for index, basket in enumerate(baskets):
            store = index % store_count
            file.writelines(f"{index},{item[::-1] if store else item},{store}\n" for item in sorted(basket))
    return path
