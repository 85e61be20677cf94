"""Read holdout baskets with a run's input plan, so that the run's rules apply to them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fim_sql.analysis.limits import translate_limit_error
from fim_sql.config.input import InputConfig, LayoutConfig
from fim_sql.config.queries import HoldoutQuery
from fim_sql.diagnostics import warn_data_quality
from fim_sql.engines import Table
from fim_sql.errors import InputError, UsageError, format_argument, format_names
from fim_sql.readers import ColumnMappingError
from fim_sql.rules.filters import Rules
from fim_sql.storage.replay import locate_lookup_table
from fim_sql.storage.result_store import ResultStore
from fim_sql.storage.run import Run
from fim_sql.transactions import InputPlan, Reading, Transactions
from fim_sql.transactions.categories import apply_hierarchy
from fim_sql.transactions.option_columns import OptionSpec
from fim_sql.transactions.reading import read_baskets
from fim_sql.transactions.related_tables import open_related_tables


def get_run_rules(run: Run) -> Rules:
    """Return all of the run's rules, for a question that has no rule filter of its own."""
    advice = "Mine again with rules, and with a higher `min_confidence` or `max_consequent=1`."
    with translate_limit_error(run, "This run holds no rules, and generating them all", advice):
        return run.get_rules()


def read_holdout(run: Run, store: ResultStore, query: HoldoutQuery, notes: list[str]) -> Transactions:
    """Read the source of `query` with the run's item codes and categories. Other items are left out."""
    item_codes = run.get_table("item_codes")
    if not run.options.keys() & {"categories", "roll_up"}:
        return _match_segments(run, _read_with_plan(run, store, query, item_codes), query.segment, notes)
    reading = _read_with_plan(run, store, query, None)
    exclude: Sequence[str] = run.options.get("exclude", ())
    transactions = apply_hierarchy(
        reading.transactions,
        run.get_table("categories"),
        "roll_up" in run.options,
        exclude,
        item_codes,
        reading.notes,
    )
    return _match_segments(run, replace(reading, transactions=transactions), query.segment, notes)


def read_plain_holdout(run: Run, store: ResultStore, query: HoldoutQuery, notes: list[str]) -> Transactions:
    """Read the source of `query` with its own item codes, so that items the run never saw are kept."""
    return _match_segments(run, _read_with_plan(run, store, query, None), query.segment, notes)


def _read_with_plan(run: Run, store: ResultStore, query: HoldoutQuery, item_codes: Table | None) -> Reading:
    """Read the source of `query` with the run's input plan, which the options of `query` override."""
    if query.source is None and not (query.table or query.query):
        raise UsageError("Give the baskets to read: a file, `table` or `query`.")
    stored_plan = _select_holdout_plan(run.input_plan)
    inherited_where = None if query.where else stored_plan.options.where
    related_tables = _locate_related_tables(run, query)
    config = InputConfig(
        source=query.source,
        table=query.table,
        query=query.query,
        db=store.db,
        connection=store.connection,
        resources=store.resources,
        products_key=run.options.get("products_key") if "products" in related_tables else None,
        **related_tables,
        **LayoutConfig.from_mapping(vars(query)).get_explicit_values(),
    )
    optional_parameters = ["customer", *["by"] * bool(query.segment), *["where"] * bool(inherited_where)]
    try:
        reading = read_baskets(
            run.engine,
            config,
            InputPlan.from_config(config),
            open_related_tables(run.engine, config),
            stored_plan=stored_plan,
            optional_parameters=optional_parameters,
            item_codes=item_codes,
        )
    except (InputError, UsageError) as error:
        if advice := _suggest_overrides(error, stored_plan, inherited_where):
            error.args = (f"{error}\n{advice}",)
        raise
    if inherited_where and reading.plan.options.where:
        reading.notes.append(f"Applied the run's {format_argument('where', inherited_where)}.")
    elif inherited_where:
        reading.notes.append(
            f"{reading.source_name} holds only baskets, so the run's `where` does not apply."
        )
    return reading


def _locate_related_tables(run: Run, query: HoldoutQuery) -> dict[str, Any]:
    """Return the holdout's `orders`, and the run's `products` and `orders` if `where` or `by` reads them."""
    tables = {"orders": query.orders} if query.orders is not None else {}
    related_tables = run.input_plan.related_tables
    names = [*related_tables.get("by", ()), *(() if query.where else related_tables.get("where", ()))]
    return {
        name: locate_lookup_table(run, name, is_needed=True) for name in names if name not in tables
    } | tables


def _select_holdout_plan(plan: InputPlan) -> InputPlan:
    """Keep the options that decide which baskets there are. The columns of the others still hold no items."""
    options = plan.options
    return replace(
        plan,
        columns=replace(plan.columns, drop=(*plan.columns.drop, *options.time, *options.stratify)),
        options=OptionSpec(
            where=options.where, by=options.by, customer=options.customer, time_zone=options.time_zone
        ),
    )


def _suggest_overrides(error: InputError | UsageError, plan: InputPlan, inherited_where: str | None) -> str:
    """Return how to replace the part of the run's plan that caused `error`, or "" if none did."""
    if error.parameter == "where" and inherited_where:
        return "That is the run's own filter. To read every row instead, add `where='true'`"
    if error.parameter == "orders":
        return "Name the table of these baskets' orders with `orders=FILE`."
    if error.parameter == "by":
        return f"If the source has no column {plan.options.by!r}, name its one segment with `segment=NAME`."
    if isinstance(error, ColumnMappingError):
        return "Options not given are the run's own. For other columns, add `layout`, or `basket` and `item`."
    return ""


def _match_segments(run: Run, reading: Reading, segment: str | None, notes: list[str]) -> Transactions:
    """Put unsegmented baskets into the run's `segment`, and warn about those that no rule can apply to."""
    engine, holdout = run.engine, reading.transactions
    notes += reading.notes
    segments = engine.fetch_rows(holdout.segments)
    if not any(row.lines for row in segments):
        warn_data_quality(
            notes, f"No item of {reading.source_name} is known to this run. Check `layout` and `item`."
        )
    if holdout.is_segmented:
        run_segments = {row.segment for row in engine.fetch_rows(run.get_table("segments"))}
        if unknown := [row for row in segments if row.segment not in run_segments]:
            basket_count, names = (
                sum(row.baskets for row in unknown),
                sorted(str(row.segment) for row in unknown),
            )
            warn_data_quality(
                notes, f"{basket_count:,} baskets are in segments with no rules: {format_names(names)}."
            )
    elif run.is_segmented:
        named_segment = engine.create(
            "transactions/encoding.assign_segment",
            segments=holdout.segments,
            run_segments=run.get_table("segments"),
            segment=segment,
        )
        return replace(holdout, segments=named_segment, is_segmented=True)
    return holdout
