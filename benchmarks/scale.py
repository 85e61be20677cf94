"""Time one job, rules at 0.1% support, as its input, memory and threads change.

The 320 million lines are ten copies of the 32 million, under other order ids.
"""

import sys
import tempfile
from pathlib import Path

import duckdb
from inputs import generate_orders, write_query
from race import measure_process

CACHE = Path(tempfile.gettempdir()) / "fim-sql-race"


def write_ten_copies(path):
    parts = (f"select order_id + {copy}0000000 as order_id, product from '{path}'" for copy in range(10))
    return write_query(CACHE / f"tenfold-{path.name}", " union all ".join(parts))


if __name__ == "__main__":
    CACHE.mkdir(exist_ok=True)
    small, large = (generate_orders(CACHE, baskets, 1, 50_000, "parquet") for baskets in (300_000, 3_200_000))
    out = CACHE / "ours.parquet"
    for path, options in [
        (small, []),
        (large, []),
        (large, ["--threads", "1"]),
        (large, ["--memory-limit", "500MB"]),
        (write_ten_copies(large), ["--memory-limit", "4GB"]),
    ]:
        job = ["mine", path, "--min-support", "0.1%", "--max-consequent", "1", "--quiet", "--rules-out", out]
        seconds, megabytes, _ = measure_process(
            [Path(sys.executable).with_name("fim-sql"), *job, *options], timeout=600
        )
        lines, rules = (len(duckdb.read_parquet(str(file))) for file in (path, out))
        print(
            f"{lines:>11,} lines {' '.join(options):22} {seconds:6.1f} s {megabytes:5.0f} MB "
            f"{seconds / lines * 1e9:4.0f} ns a line, {rules:,} rules",
            flush=True,
        )
