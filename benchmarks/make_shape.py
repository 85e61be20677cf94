"""Write order lines of a given shape.

usage: make_shape.py OUT.csv SEED BASKETS ITEMS SIZE [SKEW [SPREAD [KITS KIT_SIZE KIT_SHARE [INDEPENDENT]]]]

Items occur independently, with probabilities that fall as rank ** -SKEW and give about SIZE items a basket.
Basket sizes vary by SPREAD. KIT_SHARE of the baskets also contain one of KITS random sets of KIT_SIZE items.
With INDEPENDENT 1, each kit has its baskets drawn separately, so one basket can contain several kits.
"""

import sys

import duckdb
import numpy as np
import pyarrow as pa


def generate_order_lines(
    seed,
    basket_count,
    item_count,
    size,
    skew=0,
    spread=0,
    kit_count=0,
    kit_size=0,
    kit_share=0,
    independent=0,
):
    rng = np.random.default_rng(int(seed))
    basket_count, item_count = int(basket_count), int(item_count)
    weights = (np.arange(item_count) + 2.0) ** -skew
    size_factors = rng.lognormal(-(spread**2) / 2, spread, basket_count)
    # No item is in every basket, since pyfim would omit it.
    tidsets = [
        np.flatnonzero(rng.random(basket_count) < np.minimum(probability * size_factors, 0.95))
        for probability in size * weights / weights.sum()
    ]
    orders, items = list(tidsets), [np.full(len(tidset), item) for item, tidset in enumerate(tidsets)]
    kit_baskets = rng.permutation(basket_count)[: int(basket_count * kit_share)]
    for tidset in np.array_split(kit_baskets, int(kit_count)) if kit_count else ():
        if independent:
            tidset = rng.choice(basket_count, len(tidset), replace=False)
        kit = rng.choice(item_count, int(kit_size), replace=False)
        orders.append(np.repeat(tidset, len(kit)))
        items.append(np.tile(kit, len(tidset)))
    return pa.table({"order_id": np.concatenate(orders), "item": np.concatenate(items)})


if __name__ == "__main__":
    lines = duckdb.from_arrow(generate_order_lines(*map(float, sys.argv[2:])))
    lines.select("order_id, 'p' || item as product").distinct().order("all").write_csv(sys.argv[1])
