"""The commands that answer a question about the run stored in the DuckDB file DB."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
lazy import shutil

from fim_sql.api import load
from fim_sql.commands.flags import Database, ExtraValues, Files, Json, add_flags, to_keywords
from fim_sql.commands.terminal import Row, count_screen_rows, print_stderr, print_table
from fim_sql.config.locations import is_url, parse_location
from fim_sql.config.queries import DEFAULT_LIST_LENGTH
from fim_sql.config.rules import DEFAULT_FINDING_COUNT
from fim_sql.errors import UsageError
from fim_sql.result import Result
lazy from fim_sql.commands.views import (
    format_assortment,
    format_baskets,
    format_comparison,
    format_findings,
    format_trends,
)

MAX_PRINTED_ROWS = 10_000
ITEM_FLAG = ("Itemsets", "ITEM", "Only the rows of this item; repeatable.")


@add_flags(
    Result.best_rules,
    load,
    limit=("Output", "N", f"Only the first N findings. Default: {DEFAULT_FINDING_COUNT}."),
    sort=("Output", "MEASURE", "Order by missed_baskets, value_per_point or another measure, not by rank."),
)
def run_best_rules(db: Database, *, as_json: Json = False, **arguments: Any) -> None:
    """List the findings: rules that beat chance, rest on several customers and differ from each other.

    Example: fim-sql best-rules shop.duckdb --across department --limit 20
    """
    _print_answer(Result.best_rules, db, arguments, as_json, format_findings)


@add_flags(Result.find_rules, load)
def run_rules(db: Database, *, as_json: Json = False, **arguments: Any) -> None:
    """List, filter, rank and export rules at any confidence, without mining again.

    Example: fim-sql rules shop.duckdb --min-confidence 0.3 --non-redundant --max-p-value 0.01
    """
    _print_answer(Result.find_rules, db, arguments, as_json)


@add_flags(Result.find_itemsets, load, sort=("Output", "COLUMN", "support, size or value, highest first."))
def run_itemsets(
    db: Database, values: ExtraValues = None, *, as_json: Json = False, **arguments: Any
) -> None:
    """List, filter and export stored itemsets.

    Example: fim-sql itemsets shop.duckdb --containing milk --min-size 2 --out milk.csv
    """
    _append_values(arguments, values, "containing")
    _print_answer(Result.find_itemsets, db, arguments, as_json)


@add_flags(Result.baskets, load)
def run_baskets(db: Database, values: ExtraValues = None, *, as_json: Json = False, **arguments: Any) -> None:
    """Show the baskets that hold some items: the receipts behind a rule.

    Example: fim-sql baskets shop.duckdb --containing gin tonic
    """
    _append_values(arguments, values, "containing")
    _print_answer(Result.baskets, db, arguments, as_json, format_baskets)


@add_flags(
    Result.related,
    load,
    item=ITEM_FLAG,
    limit=("Output", "N", f"The length of each list. Default: {DEFAULT_LIST_LENGTH}."),
)
def run_related(db: Database, *, as_json: Json = False, **arguments: Any) -> None:
    """List what is frequently bought together with each item.

    Example: fim-sql related shop.duckdb --fallback category --out related.csv
    """
    _print_answer(Result.related, db, arguments, as_json)


@add_flags(
    Result.recommend,
    load,
    limit=(
        "Output",
        "N",
        f"At most N items for each basket. Default: {DEFAULT_LIST_LENGTH}, or all that rules offer.",
    ),
)
def run_recommend(db: Database, files: Files = None, *, as_json: Json = False, **arguments: Any) -> None:
    """Rank items for one cart, or for each basket of some files.

    Example: fim-sql recommend shop.duckdb --cart milk --cart bread --limit 5
    """
    if not (files or arguments["cart"] or arguments["table"] or arguments["query"]):
        raise UsageError("Give a cart, as --cart ITEM for each item, or baskets: a file, --table or --query.")
    if files and not any(set(name) & set("./*-") or Path(name).exists() for name in files):
        raise UsageError(f"Input file not found: {files[0]!r}. For one cart, write --cart before each item.")
    # The API takes a list of strings for a cart.
    source = [parse_location(name) if is_url(name) else Path(name) for name in files or ()]
    _print_answer(Result.recommend, db, {"source": source, **arguments}, as_json)


@add_flags(Result.backtest, load, limit=("Output", "N", "Ask each method for N items. Default: 10."))
def run_backtest(db: Database, files: Files = None, *, as_json: Json = False, **arguments: Any) -> None:
    """Measure how often recommendations find a hidden item of later baskets.

    Example: fim-sql backtest shop.duckdb --split 2026-03-15 --limit 5
    """
    _print_answer(Result.backtest, db, {"source": files, **arguments}, as_json)


@add_flags(Result.evaluate, load)
def run_evaluate(db: Database, files: Files = None, *, as_json: Json = False, **arguments: Any) -> None:
    """Recount stored rules on the baskets of other files.

    Example: fim-sql evaluate shop.duckdb next_month.csv --out holdout.xlsx
    """
    _print_answer(Result.evaluate, db, {"source": files, **arguments}, as_json)


@add_flags(Result.substitutes, load, item=ITEM_FLAG)
def run_substitutes(db: Database, *, as_json: Json = False, **arguments: Any) -> None:
    """Find items that are bought instead of each other.

    Example: fim-sql substitutes shop.duckdb --within category
    """
    _print_answer(Result.substitutes, db, arguments, as_json)


@add_flags(Result.compare, load)
def run_compare(db: Database, values: ExtraValues = None, *, as_json: Json = False, **arguments: Any) -> None:
    """Test which rules, or which items, differ between two periods, segments or runs.

    Example: fim-sql compare shop.duckdb --split 2026-03-15
    """
    _append_values(arguments, values, "segments", "runs")
    if arguments["runs"] and not arguments["name"]:  # The database may have no run of the default name.
        arguments["name"] = arguments["runs"][0]
    _print_answer(Result.compare, db, arguments, as_json, format_comparison)


@add_flags(Result.next, load, item=("Itemsets", "ITEM", "Only what follows this item; repeatable."))
def run_next(db: Database, *, as_json: Json = False, **arguments: Any) -> None:
    """Find what customers buy on their next visit, or within some days.

    Example: fim-sql next shop.duckdb --days 30 --min-customers 5
    """
    _print_answer(Result.next, db, arguments, as_json)


@add_flags(
    Result.find_trends, load, item=("Itemsets", "ITEM", "Follow the baskets that hold this; repeatable.")
)
def run_trends(db: Database, *, as_json: Json = False, **arguments: Any) -> None:
    """Show how an item's share of the baskets, or an attach rate, moves over time.

    Example: fim-sql trends shop.duckdb --item strawberries --with cream --every week
    """
    _print_answer(Result.find_trends, db, arguments, as_json, format_trends, prints_all=True)


@add_flags(Result.analyze_assortment, load, item=ITEM_FLAG)
def run_assortment(db: Database, *, as_json: Json = False, **arguments: Any) -> None:
    """Show what delisting each item would risk, and what its buyers would buy instead.

    Example: fim-sql assortment shop.duckdb --within category --group dairy
    """
    _print_answer(Result.analyze_assortment, db, arguments, as_json, format_assortment)


@add_flags(Result.find_clusters, load)
def run_clusters(db: Database, *, as_json: Json = False, **arguments: Any) -> None:
    """Group the items or categories that findings tie together: the shopping missions.

    Example: fim-sql clusters shop.duckdb --level category
    """
    _print_answer(Result.find_clusters, db, arguments, as_json)


@add_flags(
    Result.report,
    load,
    out=("Output", "FILE", "The page (.html) or workbook (.xlsx) to write."),
    limit=("Output", "N", "Include at most N rules."),
)
def run_report(db: Database, values: ExtraValues = None, **arguments: Any) -> None:
    """Write one self-contained, interactive HTML page, or a workbook for a manager.

    Example: fim-sql report shop.duckdb --out report.html
    """
    _append_values(arguments, values, "segments")
    keywords = to_keywords(arguments)
    with _load_result(db, keywords) as result:
        print_stderr(f"Wrote {result.report(keywords.pop('out', None), **keywords)}.")


def _load_result(db: str, keywords: dict[str, Any]) -> Result:
    """Load the run, and remove the parameters of `load` from `keywords`."""
    return load(db, **{name: keywords.pop(name) for name in load.__kwdefaults__ or () if name in keywords})


def _print_answer(
    question: Callable[..., Any],
    db: str,
    arguments: dict[str, Any],
    as_json: bool,
    format_rows: Callable[[list[Row]], list[Row]] = list,
    prints_all: bool = False,
) -> None:
    """Call a method of `Result`. A terminal gets a table of `format_rows`; a pipe gets every row."""
    keywords = to_keywords(arguments) | ({"source": arguments["source"]} if arguments.get("source") else {})
    if as_json and "out" in keywords:
        raise UsageError("Give --json or --out, not both. A file that ends in .jsonl holds JSON Lines.")
    if as_json and "into" in keywords:
        raise UsageError("Give --json or --into, not both.")
    with _load_result(db, keywords) as result:
        writes_rows = keywords.keys() & {"out", "into"}
        if not writes_rows and (as_json or not sys.stdout.isatty()):
            path = result.scratch_file(".jsonl" if as_json else ".csv")
            question(result, **keywords, out=path)
            print_stderr(*result.notes)
            with path.open("rb") as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
            return
        relation = question(result, **keywords)
        row_count = len(relation)
        print_stderr(*result.notes)
        if writes_rows:
            targets = [f"the table {keywords['into']}"] if "into" in keywords else []
            targets += [str(parse_location(keywords["out"]))] if "out" in keywords else []
            print_stderr(f"Wrote {row_count:,} row{'s' * (row_count != 1)} to {', '.join(targets)}.")
            return
        prints_all = (prints_all or "limit" in keywords) and row_count < MAX_PRINTED_ROWS
        rows = result.readable(relation, row_count if prints_all else count_screen_rows())
        print_table(format_rows(rows))
        if row_count > len(rows):
            print_stderr(
                f"The first {len(rows):,} of {row_count:,}. Use --limit N, --out FILE or a pipe for more."
            )


def _append_values(arguments: dict[str, Any], values: list[str] | None, *names: str) -> None:
    """The parser takes the B of `--segments A B` for an argument. Append it to the flag that was given."""
    set_names = [name for name in names if arguments[name]]
    if values and not set_names:
        raise UsageError(f"Write {' or '.join(f'--{name}' for name in names)} before {values[0]!r}.")
    if values:
        arguments[set_names[0]] += values
