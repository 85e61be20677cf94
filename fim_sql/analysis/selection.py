"""Select the baskets, items and product attributes that a question is about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from fim_sql.diagnostics import warn_data_quality
from fim_sql.engines import Relation, Table
from fim_sql.errors import UsageError, format_argument
from fim_sql.mining import CodeSet
from fim_sql.storage.run import Run
from fim_sql.transactions import Transactions


def select_baskets(
    transactions: Transactions,
    *,
    segment: str | None = None,
    outside: str | None = None,
    before: datetime | None = None,
    since: datetime | None = None,
    one_of: Sequence[int] | None = None,
    codes: CodeSet | None = None,
) -> Transactions:
    """Return the baskets that meet every given condition, with all their columns.

    Args:
        segment, outside: The baskets of this segment, or of every other one.
        before, since: The baskets before this time, or from it on.
        one_of: The baskets that hold any of these item codes.
        codes: Remove all other items from the baskets.
    """
    conditions = {name: value for name, value in locals().items() if name != "transactions"}
    if all(value is None for value in conditions.values()):
        return transactions
    engine = transactions.engine
    columns = [column.name for column in engine.describe_columns(transactions.baskets)]
    baskets = engine.create(
        "analysis/selection.select_baskets", source=transactions, columns=columns, **conditions
    )
    return replace_baskets(transactions, baskets)


def replace_baskets(transactions: Transactions, baskets: Table) -> Transactions:
    """Return `transactions` with other `baskets`, and the sizes of its segments recounted."""
    segments = transactions.engine.create(
        "analysis/selection.recount_segments", segments=transactions.segments, baskets=baskets
    )
    return replace(transactions, baskets=baskets, segments=segments)


def split_periods(
    run: Run, transactions: Transactions, split: datetime, notes: list[str]
) -> tuple[Transactions, Transactions]:
    """Return the baskets before `split`, and those from it on. Raise `UsageError` if either set is empty."""
    run.require_columns("`split`", "time")
    earlier, later = select_baskets(transactions, before=split), select_baskets(transactions, since=split)
    times = run.engine.fetch_one("analysis/selection.summarize_times", baskets=transactions.baskets)
    if not (earlier.baskets.row_count and later.baskets.row_count):
        time_span = f"They go from {times.first_time} to {times.last_time}."
        raise UsageError(
            f"{format_argument('split', format_time(split))} leaves no baskets on one side. "
            + (time_span if times.first_time else "No basket has a time.")
        )
    if times.untimed_count:
        warn_data_quality(notes, f"Baskets with no time are on neither side: {times.untimed_count:,}.")
    return earlier, later


def format_time(time: datetime) -> str:
    return str(time).removesuffix(" 00:00:00")


def describe_clustering(has_customers: bool) -> str:
    """Return the note of an answer whose only adjustment is the one for repeat purchases."""
    if has_customers:
        return "Intervals and tests allow for repeat purchases by the same customer."
    return "Intervals and tests ignore repeat purchases. To allow for them, mine with `customer=COL`."


def select_product_items(run: Run) -> Table:
    """Return the run's items without the categories that were mined beside them."""
    items, hierarchy = run.get_transactions().items, run.null_model.hierarchy
    if not hierarchy:
        return items
    return run.engine.create("analysis/selection.select_product_items", items=items, hierarchy=hierarchy)


def select_product_baskets(run: Run, transactions: Transactions, segment: str | None) -> Transactions:
    """Return the baskets of `segment`, or of all, without the categories that were mined beside the items."""
    if not run.null_model.hierarchy:
        return select_baskets(transactions, segment=segment)
    items = select_product_items(run)
    codes = CodeSet([row.code for row in run.engine.fetch_rows(items)])
    return replace(select_baskets(transactions, segment=segment, codes=codes), items=items)


@dataclass(frozen=True)
class Attributes:
    """The product attributes that a question names.

    `columns` maps a SQL column name to a relation of `item` and `value`. `across` and `within` list the
    columns in which two items must differ and agree. The attribute `fallback` is under that name.
    """

    columns: dict[str, Relation]
    across: list[str]
    within: list[str]

    @classmethod
    def resolve(
        cls, run: Run, across: Sequence[str] = (), within: Sequence[str] = (), fallback: str | None = None
    ) -> Self:
        across_columns, within_columns = (
            {f"{parameter}_{i}": run.products.get_attribute(name, parameter) for i, name in enumerate(names)}
            for parameter, names in (("across", across), ("within", within))
        )
        columns = across_columns | within_columns
        if fallback:
            columns["fallback"] = run.products.get_attribute(fallback, "fallback")
        return cls(columns, list(across_columns), list(within_columns))
