"""Time every feature through the CLI and the API, on orders of several sizes at one relative support.

usage: features.py [--baskets 1000 100000 1000000] [PATTERN]

Layouts and formats are timed by formats.py.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
from inputs import generate_orders

import fim_sql

CACHE = Path(tempfile.gettempdir()) / "fim-sql-race"
INPUT_OPTIONS = {"source": "lines.parquet", "basket": "order_id", "item": "product"}
MINING_OPTIONS = INPUT_OPTIONS | {"min_support": "0.05%", "max_size": None}
VISITS_PER_CUSTOMER = 20  # In one year.
BUSINESS_OPTIONS = {
    "products": "categories.csv",
    "label": "category",
    "customer": "customer",
    "time": "ordered_at",
}
METHODS_BY_COMMAND = {
    "itemsets": "find_itemsets",
    "rules": "find_rules",
    "best-rules": "best_rules",
    "trends": "find_trends",
    "assortment": "analyze_assortment",
}


def iterate_features(item, is_small):
    """Yield the name, the command and the options of each feature."""
    mined = MINING_OPTIONS | ({"min_support": "0.5%"} if is_small else {})
    changes = {
        "mine": {},
        "mine --db": {"db": "run.duckdb"},
        "mine --db, with products, customers and times": BUSINESS_OPTIONS
        | {"db": "run.duckdb", "name": "full"},
        "one item on the right": {"max_consequent": 1},
        "apriori": {"algorithm": "apriori"},
        "closed": {"only": "closed"},
        "maximal": {"only": "maximal"},
        "generators": {"only": "generators"},
        "no threshold": {"min_support": None},
        "containing": {"containing": item},
        "consequent": {"consequent": item},
        "exclude": {"exclude": item},
        "where": {"where": "price > 2"},
        "5 segments": {"by": "region", "min_support": "2%" if is_small else "0.1%"},
        "1,000 segments": {"by": "store", "min_support": "5%", "max_size": 2 if is_small else None},
        "categories": {"categories": "categories.csv", "min_support": "2%"},
        "roll-up": {"categories": "categories.csv", "roll_up": "category", "min_support": "0.5%"},
        "value": {"value": "price"},
        "table": {"source": None, "table": "lines", "db": "lines.duckdb", "store": False},
    }
    yield from ((name, "mine", mined | change) for name, change in changes.items())
    yield "profile", "profile", INPUT_OPTIONS
    yield "explain", "explain", mined
    yield "itemsets", "itemsets", {"out": "out.parquet"}
    yield "itemsets --only generators", "itemsets", {"only": "generators", "out": "out.parquet"}
    for suffix in ("parquet", "csv", "jsonl", "xlsx"):
        yield f"rules to .{suffix}", "rules", {"out": f"out.{suffix}"}
    yield "rules at confidence 0.01", "rules", {"min_confidence": "0.01", "out": "out.parquet"}
    yield "non-redundant", "rules", {"non_redundant": True, "out": "out.parquet"}
    yield "significance", "rules", {"max_p_value": "0.01", "measures": "all", "out": "out.parquet"}
    yield "recommend a cart", "recommend", {"cart": item}
    yield "recommend for all", "recommend", {"source": "lines.parquet", "limit": 5, "out": "out.parquet"}
    yield "evaluate", "evaluate", {"source": "lines.parquet", "out": "out.parquet"}
    yield "report", "report", {"out": "out.html"}
    later = {"source": "later.parquet"}
    questions = {
        "best-rules": ("best-rules", {}),
        "rules --across": ("rules", {"across": "department"}),
        "rules --min-customers": ("rules", {"min_customers": 5}),
        "rules by adjusted lift": ("rules", {"sort": "adjusted_lift"}),
        "related": ("related", {}),
        "related to one item": ("related", {"item": item}),
        "related --min-customers": ("related", {"min_customers": 3}),
        "recommend --fill, a tenth as many": ("recommend", later | {"fill": True, "limit": 10}),
        "backtest, a tenth as many": ("backtest", later),
        "substitutes": ("substitutes", {}),
        "compare": ("compare", {"split": "2024-07-01"}),
        "compare --items": ("compare", {"split": "2024-07-01", "items": True}),
        "trends": ("trends", {"item": item}),
        "assortment": ("assortment", {"within": "category"}),
        "next": ("next", {}),
        "next --days 30": ("next", {"days": 30}),
        "baskets": ("baskets", {"containing": item}),
    }
    for name, (command, options) in questions.items():
        yield name, command, options | {"name": "full", "out": "out.parquet"}


def write_inputs(baskets):
    """Write the inputs into the working directory, and return the 51st most frequent item."""
    orders = generate_orders(CACHE, baskets, 7, 20_000, "parquet")
    with duckdb.connect("lines.duckdb") as db:
        db.execute(
            """create table lines as select *, order_id % 5 as region, order_id % 1000 as store,
                      (1 + hash(product) % 900) / 100 as price, hash(order_id) % ? as customer,
                      timestamp '2024-01-01' + to_minutes(order_id * 7919 % 525600) as ordered_at
               from read_parquet(?);""",
            [baskets // VISITS_PER_CUSTOMER, str(orders)],
        )
        db.execute("""copy lines to 'lines.parquet';
            copy (from lines where order_id % 10 = 0) to 'later.parquet';
            copy (select distinct product, 'c' || hash(product) % 400 as category,
                         'd' || hash(product) % 40 as department from lines) to 'categories.csv'""")
        return db.sql("select product from lines group by all order by count(*) desc offset 50").fetchall()[
            0
        ][0]


def run_through_cli(command, options):
    arguments = [] if command in ("mine", "profile", "explain") else ["run.duckdb"]
    for name, value in options.items():
        flag = f"--{'no-' * (value is False)}{name.replace('_', '-')}"
        if value is not None:
            arguments += (
                [value] if name == "source" else [flag] if isinstance(value, bool) else [flag, str(value)]
            )
    program = Path(sys.executable).with_name("fim-sql")
    subprocess.run([program, command, *arguments], check=True, capture_output=True)


def run_through_api(command, options):
    if command in ("profile", "explain"):
        getattr(fim_sql, command)(**options)
    elif command == "mine":
        fim_sql.mine(**options).close()
    else:
        keywords = {name: value for name, value in options.items() if name != "name"}
        with fim_sql.load("run.duckdb", name=options.get("name")) as result:
            answer = getattr(result, METHODS_BY_COMMAND.get(command, command))(**keywords)
            if "out" not in options:
                answer.fetchall()


def iterate_api_features(is_small):
    """Yield a name and a function for each kind of frame, and for a scan of each stored view."""
    lines = duckdb.sql("select order_id, product from 'lines.parquet'")
    mined = MINING_OPTIONS | ({"min_support": "0.5%"} if is_small else {})
    for name, convert in {"pandas": lines.df, "polars": lines.pl, "Arrow": lines.to_arrow_table}.items():
        frame = convert()
        yield name, lambda frame=frame: fim_sql.mine(**mined | {"source": frame}).close()
    yield "relation", lambda: fim_sql.mine(**mined | {"source": lines}).close()
    lists = [row[0] for row in lines.aggregate("list(product)", "order_id").fetchall()]
    yield "list of baskets", lambda: fim_sql.mine(lists, min_support=mined["min_support"]).close()
    with duckdb.connect("run.duckdb", read_only=True) as db:
        for view in ("rules", "transactions", "pcy_buckets"):
            yield (
                f"scan fim_{view}",
                lambda view=view: db.sql(f"select max(columns(*)) from fim_{view}").fetchall(),
            )


def time_call(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return f"{time.perf_counter() - start:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="")
    parser.add_argument("--baskets", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    args = parser.parse_args()
    CACHE.mkdir(exist_ok=True)
    table = {}
    for baskets in args.baskets:
        with tempfile.TemporaryDirectory() as directory:
            os.chdir(directory)
            item, is_small = write_inputs(baskets), baskets < 10_000
            for name, command, options in iterate_features(item, is_small):
                if name.startswith("mine --db") or re.search(args.pattern, name):
                    times = [time_call(run, command, options) for run in (run_through_cli, run_through_api)]
                    table.setdefault(name, []).append(" / ".join(times))
            for name, work in iterate_api_features(is_small):
                if re.search(args.pattern, name):
                    table.setdefault(name, []).append(time_call(work))
            os.chdir(CACHE)
    print("| Seconds, CLI / API |", " | ".join(f"{baskets:,} baskets" for baskets in args.baskets), "|")
    print("|---|" + "--:|" * len(args.baskets))
    for name, times in table.items():
        print(f"| {name} |", " | ".join(times), "|")
