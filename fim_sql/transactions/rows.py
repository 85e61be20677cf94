"""`encode_transactions`: scan the parts of a bound plan, give each row its basket key, and encode them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fim_sql.engines import Engine, Query, Relation, Table
from fim_sql.errors import InputError, format_argument
from fim_sql.readers import RawTable
from fim_sql.readers import column_heuristics as heuristics
from fim_sql.readers.user_sql import is_volatile, wrap_expression
from fim_sql.transactions.encoding import RowSchema, Transactions, encode_lines
from fim_sql.transactions.planning import BoundPlan

SMALL_FILE_BYTES = 16_000_000
# Files are separate tills if this share of their keys recurs, and this share has adjacent lines in each file.
MIN_SHARED_KEY_SHARE = 0.05
MIN_ADJACENT_KEY_SHARE = 0.9


@dataclass(frozen=True)
class KeyCleaning:
    """The texts in a key column that mean that a row belongs to no basket."""

    null_markers: Sequence[str]
    total_labels: Sequence[str]


def encode_transactions(
    engine: Engine,
    bound_plan: BoundPlan,
    exclude: Sequence[str] = (),
    item_codes: Table | None = None,
    *,
    is_source_volatile: bool = False,
    lists_filtered_keys: bool = False,
) -> Transactions:
    """Encode the baskets of `bound_plan`. Two scans of a volatile source may give different rows."""
    parts = bound_plan.parts
    raw_table, mapping = parts[0].raw_table, parts[0].mapping
    schema, rows = _select_rows(engine, bound_plan, _build_schema(bound_plan), is_source_volatile)
    has_totals = raw_table.head_rows is not None and mapping.layout in ("long", "onehot")
    is_per_file = bound_plan.requested.key_scope == "file" and schema.has_key

    def assign_keys(cleaning: KeyCleaning | None, schema: RowSchema = schema) -> Query:
        return engine.query(
            "transactions/rows.assign_keys",
            rows=rows,
            schema=schema,
            cleaning=cleaning,
            file_names=bound_plan.file_names if is_per_file else None,
        )

    cleaning, transactions = None, None
    key_kinds = {part.raw_table.columns[index].kind for part in parts for index in part.mapping.key_indexes}
    if len(mapping.key_indexes) == 1 and key_kinds != {"integer"}:
        null_markers = dict.fromkeys(marker for part in parts[:10] for marker in part.key_null_markers[0])
        cleaning = KeyCleaning(list(null_markers), heuristics.TOTAL_LABELS if has_totals else ())
    # Cleaning every line's key is a third of the reading time, so it is done only once a key shows the need.
    if cleaning and not (is_per_file or raw_table.has_padding(mapping.key_indexes[0])):
        unverified_keys = ["", *dict.fromkeys(map(str.lower, cleaning.null_markers)), *cleaning.total_labels]
        unverified_schema = replace(schema, unverified_keys=unverified_keys)
        transactions = encode_lines(engine, assign_keys(None), unverified_schema, exclude, item_codes)
        if engine.fetch(
            "transactions/rows.find_unclean_key", baskets=transactions.baskets, cleaning=cleaning
        ):
            engine.drop(transactions.baskets)
            transactions = None
    transactions = transactions or encode_lines(engine, assign_keys(cleaning), schema, exclude, item_codes)
    if schema.tracks_files:
        _reject_ambiguous_keys(transactions, assign_keys(cleaning), bound_plan.file_names)
        transactions = _drop_file_spans(transactions)
    if lists_filtered_keys and schema.has_key and transactions.counts["rows_filtered"]:
        keyed_rows = assign_keys(cleaning, replace(schema, has_returns=True))
        filtered_keys = engine.create("transactions/rows.select_filtered_keys", rows=keyed_rows)
        transactions = replace(transactions, filtered_keys=filtered_keys)
    engine.drop(rows)
    return transactions


def _build_schema(bound_plan: BoundPlan) -> RowSchema:
    parts, plan = bound_plan.parts, bound_plan.requested
    raw_table, mapping, options = parts[0].raw_table, parts[0].mapping, parts[0].options
    item_kinds = {part.raw_table.columns[index].kind for part in parts for index in part.mapping.item_indexes}
    has_text_items = mapping.layout != "onehot" and not item_kinds <= {"integer", "float"}
    # A typed source has a floating-point NaN of its own, so the text 'NaN' is a name there.
    is_untyped = mapping.item_indexes[0] in raw_table.untyped_columns or raw_table.head_rows is not None
    return RowSchema(
        is_segmented=bool(options.get_values("by")),
        ignores_case=plan.ignore_case,
        has_values=bool(options.get_values("value")),
        has_customers=bool(options.get_values("customer")),
        has_times=bool(options.get_values("time")),
        stratum_count=len(options.get_values("stratify")),
        attribute_count=len(options.get_values("attribute")),
        has_returns=any(part.excludes_returns for part in parts),
        tracks_files=(
            plan.key_scope is None
            and len(bound_plan.file_names) > 1
            and bool(mapping.key_indexes and not mapping.is_row_label)
            and all(part.raw_table.head_rows is not None or part.raw_table.text_bytes for part in parts)
        ),
        is_long=mapping.layout == "long",
        has_key=bool(mapping.key_indexes),
        is_row_label=mapping.is_row_label,
        has_dense_numbers=_has_dense_numbers(raw_table),
        null_markers=heuristics.NULL_MARKERS if has_text_items else (),
        numeric_null_markers=tuple(
            marker for marker in heuristics.NUMERIC_NULL_MARKERS if is_untyped or marker.lower() != "nan"
        ),
    )


def _has_dense_numbers(raw_table: RawTable) -> bool:
    """Whether a small file of baskets has items that are numbered with few gaps."""
    if not (raw_table.is_ragged and raw_table.head_rows and 0 < raw_table.text_bytes < SMALL_FILE_BYTES):
        return False
    cells = {cell for row in raw_table.head_rows for cell in row if cell}
    return all(cell.isdecimal() and len(cell) < 7 and int(cell) <= 4 * len(cells) for cell in cells)


def _select_rows(
    engine: Engine, bound_plan: BoundPlan, schema: RowSchema, is_source_volatile: bool
) -> tuple[RowSchema, Relation]:
    """Return the union of the parts' rows, and `schema` with the SQL that names their items."""
    parts, column_bins = bound_plan.parts, bound_plan.column_bins
    reader = parts[0].bound.raw_table.reader
    part_rows = [part.select_rows(column_bins) for part in parts]
    name_sqls = [part.render_item_name(column_bins) for part in parts]
    if len(set(name_sqls)) == 1:
        is_categorical = parts[0].mapping.layout == "categorical"
        schema = replace(schema, name_sql=name_sqls[0], is_categorical=is_categorical)
    else:
        part_rows = [
            reader.query(
                "transactions/rows.expand_item_names", rows=rows, name_sql=name_sql, is_long=schema.is_long
            )
            if name_sql
            else rows
            for rows, name_sql in zip(part_rows, name_sqls, strict=True)
        ]
    columns = ["segment", "is_kept", "is_return", "item" if schema.is_long else "items", *schema.line_columns]
    columns += ["basket"] * schema.has_key + ["file_index"] * (bound_plan.requested.key_scope == "file")
    rows = reader.union(part_rows, ", ".join(dict.fromkeys(columns)))
    if reader is not engine:
        return schema, engine.copy_table(reader, rows, "source_rows")
    # Rows are scanned twice. Store them if that is faster, if a script needs them, or if they might differ.
    if (
        engine.records_script
        or all(part.is_cheaper_to_materialize for part in parts)
        or is_source_volatile
        or any(is_volatile(wrap_expression(sql)) for sql in parts[0].options.expressions)
    ):
        return schema, engine.materialize(
            rows, "source_rows", ordered=not schema.has_key or schema.tracks_files
        )
    return schema, rows


def _drop_file_spans(transactions: Transactions) -> Transactions:
    engine, baskets = transactions.engine, transactions.baskets
    columns = ["segment_id", "basket", *transactions.schema.basket_columns, "codes"]
    columns += ["line_values"] * transactions.has_values
    copy = engine.materialize(engine.union([baskets], ", ".join(columns)), "baskets")
    engine.drop(baskets)
    return replace(transactions, baskets=copy)


def _reject_ambiguous_keys(transactions: Transactions, keyed_rows: Query, file_names: Sequence[str]) -> None:
    """Reject files that each keep a basket's lines together, yet share many keys, as two tills' exports do.

    A file that was split in pieces shares at most one key with the next piece.
    """
    engine, split_count = transactions.engine, len(file_names) - 1
    if (
        engine.fetch_one("transactions/rows.sum_file_spans", baskets=transactions.baskets).file_span
        <= split_count
    ):
        return
    with engine.open_scope():
        keys = engine.query("transactions/rows.select_keys", rows=keyed_rows)
        shared = engine.fetch_one(
            "transactions/rows.count_shared_keys", keys=engine.materialize(keys, "file_keys", ordered=True)
        )
    if (
        shared.recurrence_count > max(split_count, MIN_SHARED_KEY_SHARE * shared.smaller_files_key_count)
        and shared.adjacent_share >= MIN_ADJACENT_KEY_SHARE
    ):
        example = shared.example
        raise InputError(
            f"Cannot infer `key_scope`: basket keys recur {shared.recurrence_count:,} times in another "
            f"file, as {example['basket']!r} does in {file_names[example['first_file']]} and "
            f"{file_names[example['last_file']]}.\n"
            f"  If each file numbers its own baskets, add {format_argument('key_scope', 'file')}\n"
            f"  If equal keys are one basket, add {format_argument('key_scope', 'all')}"
        )
