"""The commands that read a source: `mine`, `refresh`, `explain` and `profile`."""

import sys
from collections.abc import Mapping
from dataclasses import asdict
from itertools import groupby
from typing import Any

from fim_sql.api import explain, mine, profile, refresh_run
from fim_sql.commands.flags import Database, Files, Json, Quiet, add_flags, rewrite_as_flags, to_keywords
from fim_sql.commands.terminal import (
    Row,
    build_progress_printer,
    draw_bar,
    print_json,
    print_stderr,
    print_stdout,
    print_table,
    print_verbatim,
)
from fim_sql.config.config_file import merge_config_file
from fim_sql.config.rules import FINDING_MEASURES
from fim_sql.config.run import RunConfig
lazy from fim_sql.result import Result

PREVIEW_ROW_COUNT = 10
SKIPPED_ROW_DESCRIPTIONS = {
    "rows_filtered": "rows filtered out",
    "rows_without_key": "rows with no basket key",
    "rows_returned": "returns",
    "rows_without_item": "rows with no item",
    "rows_repeated": "repeats of an item in a basket",
}


@add_flags(mine)
def run_mine(files: Files = None, *, as_json: Json = False, quiet: Quiet = False, **arguments: Any) -> None:
    """Find frequent itemsets and rules; store or export them on request.

    FILE is CSV, TSV, .dat, Parquet, JSON Lines, xlsx or ARFF, gzipped or not, local or at a URL; a Delta
    table; or a database, with --table or --query. - is standard input.

    Example: fim-sql mine orders.csv --basket order_id --item product --min-support 1% --db shop.duckdb
    """
    keywords = merge_config_file(mine, {"source": files or None, **to_keywords(arguments)})
    with mine(**keywords, progress=None if quiet else build_progress_printer()) as result:
        if not quiet:
            print_stderr(*result.notes)
        if as_json:
            if not quiet:
                print_stderr(*result.summary["notes"])
            print_json(result.summary)
        elif not quiet:
            _print_run(result, RunConfig.from_mapping(keywords))


@add_flags(refresh_run)
def run_refresh(
    db: Database, files: Files = None, *, as_json: Json = False, quiet: Quiet = False, **arguments: Any
) -> None:
    """Add the baskets of new files to a stored run, or change its thresholds, and mine again.

    DB is the DuckDB file. Each FILE is read with the run's options; the run's old files are not read.

    Example: fim-sql refresh shop.duckdb tonight.csv --window 90 --fail-on-change
    """
    progress = None if quiet else build_progress_printer()
    with refresh_run(db, files or None, **to_keywords(arguments), progress=progress) as result:
        summary = result.summary
        if not quiet:
            print_stderr(*summary["notes"], *result.notes)
        if as_json:
            print_json(summary)
        elif not quiet:
            rules = "" if summary["rules"] is None else f" and {summary['rules']:,} rules"
            print_stdout(
                f"Refreshed the run in {db}: {summary['itemsets']:,} itemsets{rules} "
                f"from {summary['baskets']:,} baskets."
            )
            if summary["rules"]:
                _print_findings(result)


@add_flags(explain)
def run_explain(
    files: Files = None, *, as_json: Json = False, quiet: Quiet = False, **arguments: Any
) -> None:
    """Show each level's candidates, pruning, buckets and counts, or the SQL.

    Example: fim-sql explain baskets.txt --layout basket --min-count 2 --algorithm pcy --buckets 7
    """
    keywords = merge_config_file(explain, {"source": files or None, **to_keywords(arguments)})
    explanation = explain(**keywords, progress=None if quiet else build_progress_printer())
    if keywords.get("db") and not (quiet or any(map(keywords.get, ("store", "table", "query")))):
        print_stderr(f"Nothing was stored in {keywords['db']}. Add --store for that.")
    if as_json:
        print_json(asdict(explanation))
    elif explanation.sql:
        print_verbatim(explanation.sql.removesuffix("\n"))
    else:
        if not quiet:
            _print_input_summary(explanation.summary)
            _print_totals(explanation.summary, RunConfig.from_mapping(keywords))
        for section in explanation.sections:
            print_table(section.rows, section.title)


@add_flags(profile)
def run_profile(files: Files = None, *, as_json: Json = False, **arguments: Any) -> None:
    """Describe the baskets, and preview what each threshold would keep.

    Example: fim-sql profile orders.csv --basket order_id --item product
    """
    summary = profile(files or None, **to_keywords(arguments))
    if as_json:
        print_json(summary)
        return
    _print_input_summary(summary)
    sizes, oversized = summary["basket_sizes"], summary["oversized"]
    print_stdout(
        f"A basket has {sizes['mean']:.1f} items on average. Half have at most {sizes['median']:,}, "
        f"99% at most {sizes['p99']:,}, and the largest {sizes['max']:,}."
    )
    print_table(_add_bars(_bin_sizes(sizes["histogram"]), "baskets"), "Basket sizes")
    print_table(_add_bars(summary["commonest"], "support_count"), "The commonest items")
    if oversized["baskets"]:
        title = f"{oversized['baskets']:,} oversized baskets have over {oversized['above']:,} items"
        print_table(oversized["largest"], title)
    thresholds = [{**row, "min_support": f"{row['min_support'] * 100:g}%"} for row in summary["thresholds"]]
    print_table(_add_bars(thresholds, "pairs"), "What each threshold keeps")


def _print_run(result: Result, config: RunConfig) -> None:
    summary, output = result.summary, config.output
    _print_input_summary(summary)
    _print_totals(summary, config)
    if "segments" in summary:
        largest = sorted(summary["segments"], key=lambda segment: -segment["baskets"])[:PREVIEW_ROW_COUNT]
        if not any(segment["max_size"] for segment in largest):
            largest = _drop_column(largest, "max_size")
        print_table(largest, f"The largest of {len(summary['segments']):,} segments")
    if summary["rules"]:
        # An unattended job that only exports does not wait for the findings.
        if output.stores or not output.rules_out or sys.stdout.isatty():
            _print_findings(result)
    elif summary["itemsets"] and not output.itemsets_out:
        itemsets = result.readable(result.find_itemsets(limit=PREVIEW_ROW_COUNT), PREVIEW_ROW_COUNT)
        print_table(itemsets, "The commonest itemsets")
    print_stdout()
    if output.stores:
        print_stdout(f"Stored in {output.db}, as {output.name}_itemsets, {output.name}_rules and more.")
    for kind, location in (("itemsets", output.itemsets_out), ("rules", output.rules_out)):
        if location:
            print_stdout(f"Wrote the {kind} to {location}.")
    if not (output.stores or output.itemsets_out or output.rules_out):
        print_stdout(
            "Nothing was saved. Add --db FILE, --rules-out FILE or --itemsets-out FILE to keep the results."
        )


def _print_findings(result: Result) -> None:
    rows = result.readable(result.best_rules(PREVIEW_ROW_COUNT), PREVIEW_ROW_COUNT)
    title = "The best rules" if rows and rows[0]["beats_chance"] else "The commonest rules"
    for column in ("beats_chance", "rule_id", *FINDING_MEASURES):
        rows = _drop_column(rows, column)
    print_table(rows, title)
    for note in result.notes:
        print_stdout(rewrite_as_flags(note))


def _print_input_summary(summary: Mapping[str, Any]) -> None:
    """Print what was read, and account for every row."""
    print_stderr(*summary["notes"])
    rows, baskets, items = (
        f"{summary[name]:,} {noun}{'s' * (summary[name] != 1)}"
        for name, noun in (("rows_read", "row"), ("baskets", "basket"), ("items", "item"))
    )
    print_stdout(f"Read {rows} of {summary['source']}: {baskets}, {items}.")
    if skipped := [f"{summary[n]:,} {text}" for n, text in SKIPPED_ROW_DESCRIPTIONS.items() if summary[n]]:
        print_stdout(f"Set aside {', '.join(skipped)}.")
    if summary["rows_without_value"]:
        print_stdout(f"{summary['rows_without_value']:,} rows have no --value, and add nothing to it.")


def _print_totals(summary: Mapping[str, Any], config: RunConfig) -> None:
    mining = config.mining
    kind = "generators" if mining.only == "generators" else f"{mining.only or 'frequent'} itemsets"
    totals = f"{summary['itemsets']:,} {kind}"
    if count := summary["min_count"]:
        details = [f"{count / summary['baskets'] * 100:.3g}% of baskets"] * (count <= summary["baskets"])
        if not mining.has_threshold:
            details.append(f"set by --top {mining.top}" if mining.top else "chosen for a short answer")
        totals += f" at count {count:,} or more" + f" ({', '.join(details)})" * bool(details)
    if summary["max_size"]:
        totals += f", of at most {summary['max_size']:,} item{'s' * (summary['max_size'] > 1)}"
    if summary["rules"] is not None:
        totals += (
            f", and {summary['rules']:,} rules at confidence {summary['min_confidence'] * 100:.4g}% or more"
        )
    print_stdout(f"Found {totals}.")


def _drop_column(rows: list[Row], column: str) -> list[Row]:
    return [{name: row[name] for name in row if name != column} for row in rows]


def _bin_sizes(histogram: list[Row]) -> list[Row]:
    """Keep the sizes up to 4, and merge the larger ones into bins that double in width."""

    def format_bin(row: Row) -> str:
        upper_bound = 1 << max(row["size"] - 1, 0).bit_length()
        return str(row["size"]) if upper_bound <= 4 else f"{upper_bound // 2 + 1}-{upper_bound}"

    return [
        {"items": label, "baskets": sum(row["baskets"] for row in rows)}
        for label, rows in groupby(histogram, format_bin)
    ]


def _add_bars(rows: list[Row], column: str) -> list[Row]:
    maximum = max((row[column] or 0 for row in rows), default=0)
    return [
        {**row, "": "too many" if row[column] is None else draw_bar(row[column], maximum)} for row in rows
    ]
