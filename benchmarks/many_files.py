"""Time a directory of small files against the same rows in one file, as CSV and as Parquet.

usage: many_files.py [FILES]

Each file has 7 baskets of 3 lines. Times are medians of three runs of `mine` with no options. Needs pyarrow.
"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, parquet

import fim_sql

CLI = Path(__file__).parents[1] / "cli.py"


def measure_median_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def mine_in_python(source: Path) -> None:
    fim_sql.mine(source).close()


def main(files: int) -> None:
    random.seed(1)
    orders = [line // 3 for line in range(21 * files)]
    products = [f"item {int(random.paretovariate(1)) % 200}" for _ in orders]
    lines = pa.table({"order_id": orders, "product": products, "quantity": [1] * len(orders)})
    for extension, write in (("csv", csv.write_csv), ("parquet", parquet.write_table)):
        with tempfile.TemporaryDirectory() as temp_directory:
            whole, directory = Path(temp_directory, f"whole.{extension}"), Path(temp_directory, "parts")
            directory.mkdir()
            write(lines, whole)
            for number in range(files):
                write(lines.slice(21 * number, 21), directory / f"{number}.{extension}")
            for source in (whole, directory):
                command = measure_median_seconds(
                    partial(subprocess.run, [sys.executable, CLI, "mine", source, "-q"], check=True)
                )
                python = measure_median_seconds(partial(mine_in_python, source))
                print(f"{extension}, {source.stem}: {command:.2f} s by command, {python:.2f} s in Python")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 5000)
