"""Time adding one day to a stored run of 90 days of CSV files, against mining all 91 days.

usage: refresh.py BASKETS DIRECTORY [MINE OPTION...]

The files are generated in DIRECTORY if it does not exist. Needs what make_orders.py needs.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import duckdb

BENCHMARKS = Path(__file__).parent
CLI = [sys.executable, BENCHMARKS.parent / "cli.py"]
DAY_COUNT = 91


def write_daily_files(basket_count: str, directory: Path) -> None:
    directory.mkdir(parents=True)
    orders = directory / "orders.parquet"
    subprocess.run([sys.executable, BENCHMARKS / "make_orders.py", basket_count, "1", orders], check=True)
    duckdb.execute("set enable_progress_bar = false")
    duckdb.execute(
        f"create table lines as select *, dense_rank() over (order by order_id) * {DAY_COUNT} "
        f"// ({basket_count} + 1) as day from read_parquet(?) as t(order_id, product) order by order_id",
        [str(orders)],
    )
    for day in range(DAY_COUNT):
        columns = "order_id, product, timestamp '2026-01-01' + to_days(day::integer) as sold_at"
        duckdb.sql(f"select {columns} from lines where day = {day}").write_csv(f"{directory}/{day:02}.csv")


def time_command(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([*CLI, *map(str, arguments), "--quiet"], check=True)
    return time.perf_counter() - start


def main(basket_count: str, directory_name: str, *options: str) -> None:
    directory = Path(directory_name)
    if not directory.exists():
        write_daily_files(basket_count, directory)
    *old_files, new_file = sorted(directory.glob("*.csv"))
    flags = ["--basket", "order_id", "--item", "product", "--time", "sold_at", *options]
    old, refreshed, full = (directory / f"{name}.duckdb" for name in ("old", "refreshed", "full"))
    for database in (old, full):
        database.unlink(missing_ok=True)
    time_command("mine", *old_files, *flags, "--db", old)
    shutil.copy(old, refreshed)
    print(f"mine, 91 days: {time_command('mine', *old_files, new_file, *flags, '--db', full):.1f} s")
    print(f"refresh, 1 day: {time_command('refresh', refreshed, new_file):.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
