"""Read a source from end to end: open it, infer its plan, encode its transactions, and describe its items."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from fim_sql.config.input import InputConfig
from fim_sql.diagnostics import warn_data_quality
from fim_sql.engines import Engine, StatementError, Table
from fim_sql.engines.temp_directory import TEMP_DIR_HINT, translate_write_errors
from fim_sql.errors import InputError, format_argument
from fim_sql.readers import SourcePart, open_source
from fim_sql.readers.user_sql import is_volatile, quote_identifier
from fim_sql.transactions.bins import find_high_cardinality_columns
from fim_sql.transactions.encoding import Transactions
from fim_sql.transactions.input_plan import InputPlan
from fim_sql.transactions.item_descriptions import defers_exclusion, describe_items
from fim_sql.transactions.layouts import reject_printed_lists
from fim_sql.transactions.option_binding import describe_conversion_error
from fim_sql.transactions.parts import build_column_hints
from fim_sql.transactions.planning import BoundPlan, infer_input_plan
from fim_sql.transactions.products import Products
from fim_sql.transactions.related_tables import RelatedTables, open_related_tables
from fim_sql.transactions.rows import encode_transactions


@dataclass(frozen=True)
class Reading:
    """The transactions of a source, and the plan that they were read with."""

    transactions: Transactions
    products: Products
    plan: InputPlan
    source_name: str
    notes: list[str]
    excluded_ids: Sequence[str] = ()  # The items of `exclude`, which may have named them by label.
    unused_columns_note: str = ""  # Names the options that would make findings more reliable.


def read_transactions(engine: Engine, config: InputConfig) -> Reading:
    """Read the source of `config`, with its products and categories."""
    with translate_write_errors("a temporary copy of the input", TEMP_DIR_HINT):
        related = open_related_tables(engine, config)
        plan = InputPlan.from_config(config, related.list_line_attributes(config))
        reading = read_baskets(
            engine, config, plan, related, exclude=() if defers_exclusion(config) else config.exclude
        )
        item_warnings: list[str] = []
        transactions, products, excluded_ids = describe_items(
            reading.transactions, related, config, reading.plan.columns.item, item_warnings
        )
    for warning in item_warnings:
        warn_data_quality(reading.notes, warning)
    return replace(reading, transactions=transactions, products=products, excluded_ids=excluded_ids)


def read_baskets(
    engine: Engine,
    config: InputConfig,
    requested: InputPlan,
    related: RelatedTables,
    *,
    stored_plan: InputPlan | None = None,
    optional_parameters: Collection[str] = (),
    exclude: Sequence[str] = (),
    item_codes: Table | None = None,
    lists_filtered_keys: bool = False,
) -> Reading:
    """Read the baskets of the source in `config`, without categories or products.

    `stored_plan` supplies what `requested` leaves open. The other parameters are passed on to
    `infer_input_plan` and `encode_transactions`.
    """
    plan = requested.inherit_settings(stored_plan) if stored_plan else requested
    encode_plan = partial(
        encode_transactions,
        engine,
        exclude=exclude,
        item_codes=item_codes,
        is_source_volatile=bool(config.query and is_volatile(config.query)),
        lists_filtered_keys=lists_filtered_keys,
    )
    bound_plans: list[BoundPlan] = []

    def infer_and_encode(source_parts: Sequence[SourcePart]) -> tuple[BoundPlan, Transactions]:
        with engine.open_scope() as kept_tables:
            bound_plan = infer_input_plan(
                engine, source_parts, plan, related, stored_plan, optional_parameters
            )
            bound_plans.append(bound_plan)
            transactions = encode_plan(bound_plan)
            if revised_plan := _revise_plan(bound_plan, transactions):
                engine.drop(transactions.baskets)
                bound_plan = revised_plan
                transactions = encode_plan(bound_plan)
            kept_tables += [transactions.items, transactions.segments, transactions.baskets]
            kept_tables += filter(None, [transactions.line_attributes, transactions.filtered_keys])
        return bound_plan, transactions

    with (
        translate_write_errors("a temporary copy of the input", TEMP_DIR_HINT),
        open_source(
            engine,
            config.source,
            table=config.table,
            query=config.query,
            db=config.db,
            connection=config.connection,
            dialect=plan.dialect,
            stored_dialect=stored_plan.dialect if stored_plan else None,
            hints=build_column_hints(plan, plan.choose_fallback(stored_plan) or plan.columns),
        ) as source,
    ):
        try:
            bound_plan, transactions = source.scan(infer_and_encode)
        except StatementError as error:
            advice = describe_conversion_error(bound_plans[-1].parts[0].options, error) if bound_plans else ""
            cause = str(error).splitlines()[0].rstrip(".")
            raise InputError(f"Cannot read the input: {cause}. {advice}".strip()) from error

    _validate_row_counts(bound_plan, transactions)
    notes = list(dict.fromkeys(bound_plan.list_notes()))
    for warning in (*bound_plan.list_warnings(), *_describe_returns(bound_plan, transactions)):
        warn_data_quality(notes, warning)
    return Reading(
        transactions,
        Products(engine, ignores_case=transactions.ignores_case),
        bound_plan.plan,
        bound_plan.source_name,
        notes,
        unused_columns_note=bound_plan.describe_unused_columns(),
    )


def _revise_plan(bound_plan: BoundPlan, transactions: Transactions) -> BoundPlan | None:
    """Return a corrected plan if the whole source contradicts what its first rows suggested.

    Checking this after encoding costs nothing, where checking it before would cost every run a scan.
    """
    first, counts, revised_plan = bound_plan.parts[0], transactions.counts, bound_plan
    keyed_row_count = counts["rows_read"] - counts["rows_filtered"] - counts["rows_without_key"]
    has_one_row_per_basket = 0 < keyed_row_count == transactions.baskets.row_count
    if has_one_row_per_basket and first.mapping.layout == "long" and not first.requested_columns.layout:
        reject_printed_lists(first.raw_table, first.mapping)
    if first.mapping.is_row_label and not has_one_row_per_basket:
        revised_plan = revised_plan.discard_row_label()
    if columns := find_high_cardinality_columns(
        transactions.engine, transactions.items, bound_plan.unbinned_columns
    ):
        binned_columns = [bins.column for bins in bound_plan.column_bins if bins.is_inferred]
        revised_plan = revised_plan.add_bins([*binned_columns, *columns])
    return None if revised_plan is bound_plan else revised_plan


def _validate_row_counts(bound_plan: BoundPlan, transactions: Transactions) -> None:
    """Reject a source that is mostly returns, or that has no basket."""
    counts, source_name = transactions.counts, bound_plan.source_name
    keyed_row_count = counts["rows_read"] - counts["rows_filtered"] - counts["rows_without_key"]
    is_empty = not transactions.segments.row_count
    if counts["rows_returned"] > keyed_row_count / 2 and (is_empty or not bound_plan.is_stored):
        name, where = _get_quantity_name(bound_plan), bound_plan.requested.options.where
        prefix = f"({where}) and {quote_identifier(name)}" if where else quote_identifier(name)
        raise InputError(
            f"In {source_name}, {counts['rows_returned']:,} of {keyed_row_count:,} lines have a negative "
            f"{name!r}, which usually marks a return.\n"
            f"  If purchases are negative here, add {format_argument('where', f'{prefix} < 0')}\n"
            f"  If those lines are returns, add {format_argument('where', f'{prefix} > 0')}\n"
            "  To count every line, add `keep_returns=True`"
        )
    if not is_empty:
        return
    if counts["rows_without_key"]:
        raise InputError(f"No row of {source_name} has a basket key. Check `basket`.")
    if counts["rows_filtered"]:
        where_argument = format_argument("where", bound_plan.requested.options.where)
        raise InputError(f"{where_argument} keeps none of the {counts['rows_read']:,} rows of {source_name}.")
    raise InputError(f"There are no rows of data in {source_name}.")


def _describe_returns(bound_plan: BoundPlan, transactions: Transactions) -> list[str]:
    if not (return_count := transactions.counts["rows_returned"]):
        return []
    return [
        f"Lines with a negative {_get_quantity_name(bound_plan)!r} ({return_count:,} here) are returns, and "
        "add no item. To count them as purchases, add `keep_returns=True`."
    ]


def _get_quantity_name(bound_plan: BoundPlan) -> str:
    parts = bound_plan.parts
    return next(
        part.raw_table.column_names[part.quantity_index] for part in parts if part.quantity_index is not None
    )
