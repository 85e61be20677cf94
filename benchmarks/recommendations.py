"""Compare the hit rates of `backtest` with those of EASE (Steck, 2019), on the same hidden items."""

import argparse
import hashlib
import tempfile
import warnings
from pathlib import Path

import duckdb
import numpy as np

import fim_sql

LIST_LENGTH = 10
EASE_PENALTIES = (30, 100, 300, 1000)
ONLINE_RETAIL = """
    select InvoiceNo::integer as basket, StockCode as item, CustomerID as customer, InvoiceDate as time
    from read_csv('{data}/online_retail.csv.gz', all_varchar = true)
    where Quantity::integer > 0 and try_cast(InvoiceNo as integer) is not null
"""
GROCERIES = """
    select basket, trim(unnest(string_split(line, ','))) as item
    from read_csv('{data}/groceries.csv', header = false, delim = '|', columns = {{'line': 'varchar'}})
        with ordinality as lines(line, basket)
"""
# For each period: its order lines, the range of basket keys to test, and the options of `mine`.
RETAIL_OPTIONS = {"min_count": 100, "customer": "customer", "time": "time"}
PERIODS = {
    "retail-tuning": (ONLINE_RETAIL, range(565_000, 573_000), RETAIL_OPTIONS),
    "retail-test": (ONLINE_RETAIL, range(573_000, 600_000), RETAIL_OPTIONS),
    "groceries-tuning": (GROCERIES, range(6001, 8001), {"min_count": 10}),
    "groceries-test": (GROCERIES, range(8001, 10_000), {"min_count": 10}),
}


def hash_text(text):
    return int(hashlib.md5(str(text).encode(), usedforsecurity=False).hexdigest()[:16], 16)


def read_baskets(path):
    return dict(duckdb.sql(f"select basket, list(distinct item) from '{path}' group by basket").fetchall())


def measure_ease(training_baskets, test_baskets):
    """Return EASE's hit rate with the best of `EASE_PENALTIES`. It hides the items that `backtest` hides."""
    items = {item for basket in training_baskets.values() for item in basket}
    indexes = {item: index for index, item in enumerate(sorted(items))}

    def to_matrix(baskets):
        matrix = np.zeros((len(baskets), len(indexes)), np.float32)
        for row, basket in zip(matrix, baskets, strict=True):
            row[[indexes[item] for item in basket if item in indexes]] = 1
        return matrix

    carts = {key: sorted(basket, key=hash_text) for key, basket in test_baskets.items() if len(basket) > 1}
    hidden_items = [cart.pop(hash_text(key) % 2**30 % len(cart)) for key, cart in carts.items()]
    hidden_indexes = np.array([indexes.get(item, -1) for item in hidden_items])
    training, test = to_matrix(training_baskets.values()), to_matrix(carts.values())
    gram, hit_rates = training.T @ training, []
    for penalty in EASE_PENALTIES:
        inverse = np.linalg.inv(gram + penalty * np.eye(len(gram), dtype=np.float32))
        scores = np.where(test, -np.inf, test @ (-inverse / np.diag(inverse)))
        best_indexes = np.argpartition(-scores, LIST_LENGTH)[:, :LIST_LENGTH]
        hit_rates.append((best_indexes == hidden_indexes[:, None]).any(axis=1).mean())
    return max(hit_rates)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of online_retail.csv.gz and groceries.csv")
    parser.add_argument("periods", nargs="*", choices=PERIODS, help="by default, all")
    parser.add_argument("--no-ease", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", fim_sql.FimSqlWarning)
    for name in arguments.periods or PERIODS:
        query, keys, options = PERIODS[name]
        lines = duckdb.sql(query.format(data=arguments.data))
        with tempfile.TemporaryDirectory() as directory:
            training, test = f"{directory}/training.parquet", f"{directory}/test.parquet"
            lines.filter(f"basket < {keys.start}").write_parquet(training)
            lines.filter(f"basket >= {keys.start} and basket < {keys.stop}").write_parquet(test)
            with fim_sql.mine(training, basket="basket", item="item", **options) as result:
                hit_rates = dict(
                    result.backtest(test, limit=LIST_LENGTH).select("method, hit_rate").fetchall()
                )
            if not arguments.no_ease:
                hit_rates["EASE"] = measure_ease(read_baskets(training), read_baskets(test))
        print(name, *(f"{method} {hit_rate:.2%}" for method, hit_rate in hit_rates.items()), flush=True)


if __name__ == "__main__":
    main()
