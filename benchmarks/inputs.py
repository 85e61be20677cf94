"""The inputs of the benchmarks, built once into a cache directory as order lines: order_id, product."""

import csv
import gzip
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def _generate_once(path, build_arguments):
    """Run Python in a process of its own, since a child's peak memory starts at its parent's."""
    if not path.exists():
        temp_path = path.with_name(f"partial{path.suffix}")
        subprocess.run([sys.executable, *map(str, build_arguments(temp_path))], check=True)
        temp_path.rename(path)
    return path


def write_query(path, query):
    program = "import sys, duckdb; duckdb.sql(sys.argv[1])"
    return _generate_once(path, lambda temp_path: ("-c", program, f"copy ({query}) to '{temp_path}'"))


def generate_orders(cache, baskets, seed, items, file_format):
    path = cache / f"{baskets}-{seed}-{items}-{file_format}.{file_format}"
    return _generate_once(path, lambda temp_path: (HERE / "make_orders.py", baskets, seed, temp_path, items))


def generate_shape(cache, *shape):
    return _generate_once(
        cache / f"drawn-{'-'.join(shape)}.csv", lambda temp_path: (HERE / "make_shape.py", temp_path, *shape)
    )


def convert_baskets(cache, source):
    """Convert a FIMI file, a CSV file with a basket on each line, or UCI's Online Retail."""
    path = cache / f"{source.name}.csv"
    if not path.exists():
        temp_path = path.with_name("partial.csv")
        with (
            (gzip.open if source.suffix == ".gz" else open)(source, "rt") as text,
            temp_path.open("w", newline="") as out,
        ):
            writer = csv.writer(out, lineterminator="\n")
            writer.writerow(["order_id", "product"])
            for number, basket in enumerate(_read_baskets(source, text)):
                writer.writerows([number, item] for item in basket)
        temp_path.rename(path)
    return path


def _read_baskets(source, text):
    if ".dat" in source.suffixes:
        return [line.split() for line in text]
    if source.name.startswith("online_retail"):
        invoices = {}
        for row in csv.DictReader(text):
            invoices.setdefault(row["InvoiceNo"], []).append(row["StockCode"])
        return invoices.values()
    return [[item.strip() for item in row] for row in csv.reader(text)]


RESHAPE_QUERIES = {
    "shuffled": "select * from lines order by hash(order_id, product)",
    "text-keys": "select md5(order_id::varchar) as order_id, 'The product ' || product as product from lines",
    "long-baskets": "select order_id // 20 as order_id, product from lines",
}


def reshape_lines(cache, source, reshape_name):
    return write_query(
        cache / f"{reshape_name}-{source.name}",
        f"with lines as (from '{source}') {RESHAPE_QUERIES[reshape_name]}",
    )
