"""Time the reading of each text layout and encoding, against a clean long CSV file of the same size.

python benchmarks/formats.py 100            # files of 100 MB each
python benchmarks/formats.py 1000 --only cp1252,dat --memory-limit 1GB
"""

import argparse
import gzip
import io
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

CLI = [sys.executable, str(Path(__file__).parent.parent / "cli.py")]
LONG_OPTIONS = ("--basket", "order_id", "--item", "product")
HEADER = "order_id,product,quantity\n"
ONEHOT_COLUMN_COUNT = 100
BLOCK_PLACEHOLDER = "@"  # Stands for the number of a block, so that repeating the block gives new baskets.


def format_item(item: int) -> str:
    return f"crème {item}" if item % 50 == 49 else f"product {item}"


def build_long_formatter(row: str = "{},{},1\n") -> Callable[[str, list[int]], str]:
    return lambda key, basket: "".join(row.format(key, format_item(item)) for item in basket)


def format_onehot_row(key: str, basket: list[int]) -> str:
    columns = {item % ONEHOT_COLUMN_COUNT for item in basket}
    return ",".join("01"[column in columns] for column in range(ONEHOT_COLUMN_COUNT)) + "\n"


def format_json_rows(key: str, basket: list[int]) -> str:
    return "".join(json.dumps({"order_id": key, "product": format_item(item)}) + "\n" for item in basket)


def format_categorical_row(key: str, basket: list[int]) -> str:
    return ",".join(f"v{item % 9}" for item in itertools.islice(itertools.cycle(basket), 20)) + "\n"


def format_number_row(key: str, basket: list[int]) -> str:
    return " ".join(map(str, basket)) + "\n"


def format_growing_number_row(key: str, basket: list[int]) -> str:
    """Like `format_number_row`, but each block adds one new item, with the next number."""
    return f"{BLOCK_PLACEHOLDER}\n" if key.endswith("0000") else format_number_row(key, basket)


class Format(NamedTuple):
    suffix: str = ".csv"
    header: str = HEADER
    rows: Callable[[str, list[int]], str] = build_long_formatter()
    options: tuple[str, ...] = LONG_OPTIONS
    encoding: str = "utf-8"
    newline: str = "\n"


FORMATS = {
    "clean": Format(),
    "cp1252": Format(encoding="cp1252"),
    "utf-16": Format(encoding="utf-16"),
    "crlf": Format(newline="\r\n"),
    "quoted": Format(rows=build_long_formatter('"{}","{}","1"\n')),
    "spaced": Format(rows=build_long_formatter(" {} , {} , 1\n")),
    "title": Format(header=f"Sales export\n\n{HEADER}"),
    "where": Format(options=(*LONG_OPTIONS, "--where", "quantity > 0")),
    "gzip": Format(".csv.gz"),
    "jsonl": Format(".jsonl", "", format_json_rows),
    "jsonl-lists": Format(".jsonl", "", lambda _, basket: json.dumps([*map(format_item, basket)]) + "\n", ()),
    "dat": Format(".dat", "", format_number_row, ()),
    "dat-growing": Format(".dat", "", format_growing_number_row, ()),
    "spmf": Format(
        ".txt", "".join(f"@ITEM={item}={format_item(item)}\n" for item in range(5000)), format_number_row, ()
    ),
    "basket": Format(
        ".csv", "", lambda _, basket: ",".join(map(format_item, basket)) + "\n", ("--layout", "basket")
    ),
    "basket-quoted": Format(
        ".csv",
        "",
        lambda _, basket: ",".join(f'"{format_item(i)}"' for i in basket) + "\n",
        ("--layout", "basket"),
    ),
    "onehot": Format(
        ".csv",
        ",".join(map(format_item, range(ONEHOT_COLUMN_COUNT))) + "\n",
        format_onehot_row,
        ("--layout", "onehot"),
    ),
    "categorical": Format(
        ".csv",
        ",".join(map(format_item, range(20))) + "\n",
        format_categorical_row,
        ("--layout", "categorical"),
    ),
    "arff": Format(
        ".arff",
        "@relation r\n" + "".join(f"@attribute a{column} string\n" for column in range(20)) + "@data\n",
        format_categorical_row,
        (),
    ),
}


def write_file(path: Path, file_format: Format, megabytes: float) -> None:
    """Write about `megabytes` of text, measured before any compression."""
    rng = random.Random(1)
    weights = list(itertools.accumulate(1 / rank for rank in range(1, 5001)))
    baskets = (rng.choices(range(5000), cum_weights=weights, k=rng.randint(1, 19)) for _ in range(2000))
    block = "".join(
        file_format.rows(f"{BLOCK_PLACEHOLDER}{number:04}", basket) for number, basket in enumerate(baskets)
    )
    opened = gzip.open(path, "wb", 1) if path.suffix == ".gz" else path.open("wb")  # noqa: SIM115
    with opened, io.TextIOWrapper(opened, file_format.encoding, newline=file_format.newline) as file:
        file.write(file_format.header)
        for number in itertools.count(1):
            file.write(block.replace(BLOCK_PLACEHOLDER, str(number)))
            if opened.tell() >= megabytes * 1e6:
                return


def measure_reading(path: Path, options: list[str]) -> tuple[float, float, int]:
    """Return the seconds, peak megabytes and baskets of a run that mines only single items."""
    command = [*CLI, "mine", str(path), "--min-support", "1%", "--max-size", "1", "--no-rules", *options]
    start = time.perf_counter()
    with subprocess.Popen([*command, "--json", "--quiet"], stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Reading {path.name} failed.")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - start, peak, json.loads(output)["baskets"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("megabytes", type=float, help="the size of each file")
    parser.add_argument("--only", default=",".join(FORMATS), help=f"some of {','.join(FORMATS)}")
    parser.add_argument("--runs", type=int, default=2, help="the fastest of these counts")
    arguments, extra_options = parser.parse_known_args()
    print("| Format | Baskets | Seconds | Against clean | Peak MB |\n|---|--:|--:|--:|--:|")
    clean = None
    for label in dict.fromkeys(["clean", *arguments.only.split(",")]):
        file_format = FORMATS[label]
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, label + file_format.suffix)
            write_file(path, file_format, arguments.megabytes)
            seconds, peak, baskets = min(
                measure_reading(path, [*file_format.options, *extra_options]) for _ in range(arguments.runs)
            )
        clean = clean or seconds
        print(f"| {label} | {baskets:,} | {seconds:.1f} | {seconds / clean:.1f}x | {peak:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
