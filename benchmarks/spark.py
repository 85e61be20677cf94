"""Race fim-sql against MLlib's FPGrowth on one Spark session, from Parquet to rules in Parquet.

usage: spark.py [WORKLOAD...]

Each first runs once on a small input, so that neither pays for warming up the JVM.
"""

import os
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import pyarrow as pa
from inputs import generate_orders
from pyspark.ml.fpm import FPGrowth
from pyspark.sql import SparkSession, functions

import fim_sql

CACHE = Path(tempfile.gettempdir()) / "fim-sql-race"


def generate_dense_baskets(baskets, attributes=22):
    """A survey: every basket has one answer to each question, and three kinds of people answer alike."""
    path = CACHE / f"dense-{baskets}.parquet"
    if not path.exists():
        rng = random.Random(1)
        kinds = [[[rng.random() ** 4 for _ in range(3)] for _ in range(attributes)] for _ in range(3)]
        answers = [
            f"q{q}={rng.choices('abc', odds)[0]}"
            for n in range(baskets)
            for q, odds in enumerate(kinds[n % 3])
        ]
        lines = pa.table({"order_id": [n // attributes for n in range(len(answers))], "product": answers})
        duckdb.from_arrow(lines).write_parquet(str(path))
    return path


# name: (input, minimum count, minimum confidence)
WORKLOADS = {
    "orders-3m": (lambda: generate_orders(CACHE, 300_000, 1, 50_000, "parquet"), 300, 0.1),
    "orders-10m": (lambda: generate_orders(CACHE, 1_000_000, 1, 50_000, "parquet"), 1000, 0.1),
    "dense": (lambda: generate_dense_baskets(200_000), 20_000, 0.9),
}


def mine_with_fim_sql(lines, min_count, min_confidence, out):
    options = {"min_count": min_count, "min_confidence": min_confidence, "max_consequent": 1}
    with fim_sql.mine(lines, basket="order_id", item="product", **options) as result:
        result.rules.select("antecedent", "consequent", "support", "confidence", "lift").write.parquet(out)


def mine_with_mllib(lines, min_count, min_confidence, out):
    baskets = lines.groupBy("order_id").agg(functions.collect_set("product").alias("items")).cache()
    support = (min_count - 0.5) / baskets.count()
    model = FPGrowth(minSupport=support, minConfidence=min_confidence).fit(baskets)
    model.freqItemsets.cache()  # The rules read the itemsets twice.
    model.associationRules.write.parquet(out)
    lines.sparkSession.catalog.clearCache()


def fetch_shuffled_bytes(spark):
    context = spark.sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty()
    return context.statusStore().executorList(True).head().totalShuffleWrite()


def measure_miner(spark, miner, path, min_count, min_confidence):
    out = CACHE / "spark-rules"
    shutil.rmtree(out, ignore_errors=True)
    before, start = fetch_shuffled_bytes(spark), time.perf_counter()
    miner(spark.read.parquet(str(path)), min_count, min_confidence, str(out))
    seconds, shuffled = time.perf_counter() - start, fetch_shuffled_bytes(spark) - before
    return seconds, shuffled / spark.read.parquet(str(path)).count(), spark.read.parquet(str(out)).count()


if __name__ == "__main__":
    CACHE.mkdir(exist_ok=True)
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "driver.memory": "8g",
        "ui.enabled": "false",
        "ui.showConsoleProgress": "false",
        "log.level": "OFF",
    }
    settings["sql.shuffle.partitions"] = 2 * os.cpu_count()
    spark = SparkSession.builder.config(
        map={f"spark.{name}": value for name, value in settings.items()}
    ).getOrCreate()
    for miner in (mine_with_fim_sql, mine_with_mllib):
        measure_miner(spark, miner, generate_orders(CACHE, 30_000, 2, 50_000, "parquet"), 20, 0.5)
    for name in sys.argv[1:] or WORKLOADS:
        make, *thresholds = WORKLOADS[name]
        ours, theirs = (
            measure_miner(spark, miner, make(), *thresholds) for miner in (mine_with_fim_sql, mine_with_mllib)
        )
        print(
            f"{name:16} fim-sql {ours[0]:6.1f} s, {ours[1]:5.1f} B shuffled a line, {ours[2]:,} rules | "
            f"MLlib {theirs[0]:6.1f} s, {theirs[1]:5.1f} B, {theirs[2]:,} rules | "
            f"speed {theirs[0] / ours[0]:.2f}x",
            flush=True,
        )
