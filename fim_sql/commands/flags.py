"""The flag of each keyword of the API: its help, and how messages spell it."""

import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any
lazy import shlex

import typer

from fim_sql.config.mining import DEFAULT_TOP
from fim_sql.config.parsers import to_list
from fim_sql.config.queries import DEFAULT_LIST_LENGTH
from fim_sql.config.rules import MEASURES, RECOUNTED_MEASURES
from fim_sql.errors import PARAMETER_REFERENCE, parse_referenced_value

type Command = Callable[..., None]

EXPORT_FORMATS = ".parquet, .csv, .jsonl or .xlsx"
PYTHON_ONLY_KEYWORDS = ("connection", "progress")
RESERVED_WORD_FLAGS = {"with_item": "--with"}
NEGATABLE_FLAGS = ("header", "store")

# For each help panel: a keyword's metavar, which is empty for a switch, and its help.
FLAGS_BY_PANEL = {
    "Source": {
        "config": ("FILE", "Take options from this TOML file, under their Python names. Flags override it."),
        "table": ("NAME", "Read this table or view of the database."),
        "query": ("SQL", "Read the result of this query."),
        "db": ("FILE", "The DuckDB file to store results in, and to read from if no other source is given."),
        "cart": ("ITEM", "An item of the one cart to serve; repeatable."),
        "for_customer": ("ID", "Use this customer's purchase history."),
        "segments": ("A [B]", "Compare two segments, or one with the rest."),
        "runs": ("A B", "Compare two runs of DB, by their --name."),
        "window": ("DAYS", "Drop baskets this much older than the latest, now and in later refreshes."),
        "split": ("DATE", "Divide the run's baskets into those before this date and those from it on."),
    },
    "Layout": {
        "layout": (
            "LAYOUT",
            "long (a row per basket and item), basket (a row per basket), onehot or categorical.",
        ),
        "basket": ("COL", "The basket key; repeat for a composite key."),
        "item": ("COL", "The item column; repeat to join several or, with --layout basket, to read each."),
        "drop": ("COL", "Read no items from this column; repeatable."),
        "bins": (
            "COL=BINS",
            "Bin numbers: age=4 of equal frequency, age=18,30,50 at these edges, or age=none.",
        ),
        "where": ("SQL", "Keep only the rows that meet this condition."),
        "keep_returns": ("", "Count lines with a negative quantity as purchases."),
        "key_scope": ("file|all", "Whether equal keys in two files or sheets are two baskets, or one."),
        "delimiter": ("CHAR", "The field separator, or 'tab' or 'space'."),
        "item_separator": ("TEXT", "What separates the items within one cell."),
        "encoding": ("NAME", "The encoding of every text file that is not UTF-8, such as cp1250."),
        "header": ("", "Whether the first row names the columns."),
        "sheet": ("NAME", "A worksheet to read; repeatable."),
        "ignore_case": ("", "Merge items that differ only by case."),
    },
    "Support": {
        "min_support": ("SHARE", "The minimum share of baskets, such as 0.01 or 1%."),
        "min_count": ("N", "The minimum number of baskets; with --min-support, both must hold."),
        "top": (
            "K",
            f"Lower the count until K itemsets of 2 or more items pass; with no threshold, {DEFAULT_TOP}.",
        ),
        "min_expected": ("N", "Test only the pairs whose expected count is at least N."),
    },
    "Itemsets": {
        "level": ("COL", "Replace each item by this attribute, such as its category, and count again."),
        "min_size": ("K", "At least K items in all."),
        "max_size": ("K", "At most K items in an itemset."),
        "only": ("KIND", "Only closed or maximal itemsets, or only generators."),
        "items": ("", "Compare each item's share of the baskets instead of the rules."),
        "with_item": ("ITEM", "Also show how many of those baskets hold this item; repeatable."),
        "group": ("VALUE", "Only the items with this value of --within; repeatable."),
        "containing": ("ITEM", "Only rows that hold all of these items; repeatable."),
        "exclude": ("ITEM", "Leave out this item; repeatable."),
    },
    "Rules": {
        "min_confidence": ("SHARE", "The minimum confidence; 0.1 for a new run, else the stored run's."),
        "min_lift": ("X", "The minimum lift."),
        "max_lift": ("X", "The maximum lift."),
        "min_value": ("X", "The minimum value, in a run mined with --value."),
        "min_customers": ("N", "The minimum number of different customers, in a run mined with --customer."),
        "max_antecedent": ("K", "At most K items on the left."),
        "max_consequent": ("K", "At most K items on the right."),
        "antecedent": ("ITEM", "The left side holds all of these; repeatable."),
        "consequent": (
            "ITEM",
            "The right side holds only these, or any value of a column as COL=*; repeatable.",
        ),
        "across": ("COL", "The two sides differ in this attribute, such as department; repeatable."),
        "within": ("COL", "All items agree in this attribute; repeatable."),
        "one_per_itemset": ("", "Keep only the first of the rules that hold the same items."),
        "non_redundant": ("", "Drop a rule if one with part of its left side is at least as confident."),
        "max_p_value": ("P", "The maximum adjusted p-value."),
        "correction": ("NAME", "How p-values are adjusted: bonferroni, holm, bh or none."),
        "null_model": ("NAME", "What p-values test against: adjusted, or independence for Fisher's test."),
        "no_rules": ("", "Find itemsets only."),
        "fallback": ("COL", "Fill short lists first with the best sellers that share this attribute."),
        "days": ("N", "Look at the next N days, or at 'any' later visit, instead of the next visit."),
        "min_days": ("N", "Ignore the visits that follow in less than N days."),
        "all": ("", "Also list the rules that do not beat chance."),
        "repeats": ("", "Allow the same item on both sides."),
    },
    "Business": {
        "by": ("COL", "Mine each value of this column or SQL expression separately."),
        "value": ("COL", "Each line's revenue or margin: a column or SQL."),
        "customer": ("COL", "The column that identifies each basket's customer."),
        "time": ("COL", "When each basket was bought: a column or SQL; repeat for a date and a clock time."),
        "time_zone": ("ZONE", "The calendar for times that have a zone or an offset, such as Europe/Paris."),
        "stratify": ("COL", "A property of the basket, such as its store, to allow for; repeatable."),
        "orders": ("FILE", "A table with a row for each basket, whose columns other options may read."),
        "products": ("FILE", "A table with a row for each item, whose other columns are its attributes."),
        "products_key": ("COL", "The column of --products that holds the items; by default, inferred."),
        "attribute": ("COL", "An attribute from the lines: each item's most frequent value; repeatable."),
        "label": ("COL", "Show items by this column of --products or of the lines; repeat to join several."),
        "categories": ("FILE", "Mine across the levels of this table: an item, then its ancestors."),
        "roll_up": ("COL", "Replace items by this column of --categories or --products."),
    },
    "Method": {
        "method": ("NAME", "auto (default): related items and the customer's history; or rules."),
        "algorithm": ("NAME", "auto, apriori or pcy; the result is the same."),
        "buckets": ("N", "The number of PCY buckets."),
        "engine": ("NAME", "duckdb (default) or spark."),
        "master": ("URL", "The Spark master to start a session on."),
    },
    "Output": {
        "name": ("PREFIX", "The prefix of the result tables."),
        "schema": ("NAME", "The schema of the result tables; by default, main."),
        "store": ("", "Store the result tables in --db, or only read from it."),
        "itemsets_out": ("FILE", f"Export the itemsets to {EXPORT_FORMATS}."),
        "rules_out": ("FILE", f"Export the rules to {EXPORT_FORMATS}."),
        "fail_on_change": (
            "",
            "Exit with status 6, after storing, if a finding is weaker in the new baskets.",
        ),
        "sql": ("", "Print the run as a SQL script instead."),
        "out": ("FILE", f"Export to {EXPORT_FORMATS}."),
        "into": ("TABLE", "Write the rows to this table of DB, or of the PostgreSQL URL in --out."),
        "limit": ("N", "Only the first N rows."),
        "segment": ("NAME", "Only this segment of a run mined with --by."),
        "measures": ("LIST", f"Add columns: all, or some of {', '.join((*MEASURES, *RECOUNTED_MEASURES))}."),
        "sort": ("MEASURE", "Rank by lift, confidence, support, value or any other measure, best first."),
        "fill": (
            "",
            f"Add related items where the rules offer fewer than --limit (or {DEFAULT_LIST_LENGTH}).",
        ),
        "every": ("PERIOD", "The length of a period: day, week, month or quarter."),
        "title": ("TEXT", "The report's heading."),
        "group_by": ("COL", "The product attribute of the report's category map and assortment."),
    },
    "Resources": {
        "memory_limit": ("SIZE", "Spill to disk past this much memory, such as 4GB."),
        "threads": ("N", "The number of threads; by default, one for each core."),
        "temp_dir": ("DIR", "Where to spill; by default, the system's temporary directory."),
        "max_results": ("N", "Refuse to list more itemsets, rules or pairs than this."),
    },
}
FLAGS = {name: (panel, *flag) for panel, flags in FLAGS_BY_PANEL.items() for name, flag in flags.items()}

# Typer would print an argument's Python type, so each command's docstring describes its arguments instead.
Files = Annotated[list[str] | None, typer.Argument(metavar="FILE", hidden=True)]
Database = Annotated[str, typer.Argument(metavar="DB", hidden=True)]
ExtraValues = Annotated[list[str] | None, typer.Argument(metavar="VALUE", hidden=True)]
Json = Annotated[
    bool, typer.Option("--json", metavar="", help="Print JSON instead.", rich_help_panel="Output")
]
Quiet = Annotated[
    bool, typer.Option("--quiet", "-q", metavar="", help="Print only errors.", rich_help_panel="Output")
]


def add_flags(
    *functions: Callable[..., Any], **overrides: tuple[str, str, str]
) -> Callable[[Command], Command]:
    """Give a command's `**arguments` a flag for each keyword of the API's `functions`.

    `overrides` has the panel, metavar and help of a keyword that is positional in the API, or that has
    another meaning in this command than in `FLAGS`."""

    def decorate(command: Command) -> Command:
        defaults = dict.fromkeys(overrides)
        for function in functions:
            defaults |= function.__kwdefaults__ or {}
        flags = {name: (FLAGS | overrides)[name] for name in defaults if name not in PYTHON_ONLY_KEYWORDS}
        names = sorted(flags, key=lambda name: list(FLAGS_BY_PANEL).index(flags[name][0]))
        declared = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
        positional = [parameter for parameter in declared if parameter.kind != parameter.KEYWORD_ONLY]
        added = [_build_parameter(name, *flags[name], defaults[name]) for name in names]
        parameters = [*positional, *added, *declared[len(positional) :]]
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate


def _build_parameter(name: str, panel: str, metavar: str, help: str, default: object) -> inspect.Parameter:
    flag = to_flag(name)
    option = typer.Option(
        f"{flag}/--no-{name}" if name in NEGATABLE_FLAGS else flag,
        help=f"{help} Default: {default}." if metavar and default else help,
        metavar=metavar,
        rich_help_panel=panel,
        show_default=False,
    )
    # Every repetition of a flag reaches its parser, which rejects several values if it takes one.
    value_type: Any = list[str] if metavar else bool
    annotation = Annotated[value_type | None, option]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def to_keywords(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the flags that were given as keywords of the API, with a single value outside its list."""
    return {
        name: value[0] if isinstance(value, list) and len(value) == 1 else value
        for name, value in arguments.items()
        if value not in (None, [])
    }


def to_flag(keyword: str) -> str:
    return RESERVED_WORD_FLAGS.get(keyword, "--" + keyword.replace("_", "-"))


def _quote_for_shell(text: str) -> str:
    """SQL with single quotes is easier to read in double quotes, where the shell expands none of it."""
    if "'" in text and not set(text) & set("$`\\!"):
        return '"' + text.replace('"', '\\"') + '"'
    return shlex.quote(text)


def rewrite_as_flags(message: str) -> str:
    """Rewrite the parameter references of a message, such as `min_count=5`, as flags: --min-count 5."""

    def rewrite_reference(reference: re.Match[str]) -> str:
        name, text = reference.groups()
        if name not in FLAGS:
            return reference[0]
        value = True if text is None else parse_referenced_value(text)
        if isinstance(value, bool):
            return to_flag(name if value else f"no_{name}")
        return " ".join(f"{to_flag(name)} {_quote_for_shell(str(element))}" for element in to_list(value))

    return re.sub(PARAMETER_REFERENCE, rewrite_reference, message)
