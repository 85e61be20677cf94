"""Bind an `InputPlan` to one part of a source: a table, a frame, a sheet, or files with the same columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fim_sql.engines import Engine, Query
from fim_sql.errors import UsageError, format_argument
from fim_sql.readers import ColumnHints, RawTable, SourcePart
from fim_sql.readers import column_heuristics as heuristics
from fim_sql.readers.raw_table import NoDataRowsError
from fim_sql.readers.user_sql import find_referenced_columns
from fim_sql.transactions.bins import Bins
from fim_sql.transactions.column_evidence import ColumnEvidence
from fim_sql.transactions.input_plan import ColumnMapping, InputPlan
from fim_sql.transactions.item_lists import infer_quantity_pattern
from fim_sql.transactions.layouts import ResolvedMapping, infer_layout, resolve_mapping
from fim_sql.transactions.option_binding import BoundOptions, bind_option_columns
from fim_sql.transactions.option_columns import OptionColumns, OptionSpec, resolve_option_columns
from fim_sql.transactions.order_fields import fill_order_fields, fill_sparse_keys
from fim_sql.transactions.related_tables import RelatedTables
from fim_sql.transactions.type_inference import infer_column_types, infer_number_types

BYTES_PER_STRING = 16  # DuckDB's fixed size for a string, which includes up to 12 bytes of its content.
MAX_MATERIALIZED_BYTES = 100_000_000


@dataclass(frozen=True)
class BoundPart:
    """A part, with the plan resolved to its columns. `columns` is `mapping` by name."""

    raw_table: RawTable
    requested_columns: ColumnMapping
    columns: ColumnMapping
    mapping: ResolvedMapping
    spec: OptionSpec
    options: OptionColumns
    column_types: Mapping[str, str]
    bound: BoundOptions
    follows_plan: bool
    quantity_index: int | None  # The column whose negative values mark returns, unless returns are kept.
    item_type: str | None
    first_file_index: int = 0  # Among the files of the whole source.

    @property
    def file_names(self) -> Sequence[str]:
        return self.raw_table.file_names if self.raw_table.file_count > 1 else [self.raw_table.source_name]

    @property
    def excludes_returns(self) -> bool:
        """A `where` that reads the quantity decides by itself which lines count."""
        return self.quantity_index is not None and self.quantity_index not in self.options.get_indexes(
            "where"
        )

    @property
    def key_null_markers(self) -> list[tuple[str, ...]]:
        """For each key column, the texts that stand for a missing key."""
        markers: list[tuple[str, ...]] = []
        for index in self.mapping.key_indexes:
            if self.raw_table.columns[index].kind != "text":
                markers.append(())
                continue
            values = set(filter(heuristics.is_value, self.raw_table.sample_columns([index])[index]))
            is_numeric = bool(values) and all(map(heuristics.is_number, values))
            markers.append(heuristics.NULL_MARKERS + heuristics.NUMERIC_NULL_MARKERS * is_numeric)
        return markers

    @property
    def is_cheaper_to_materialize(self) -> bool:
        """Than to scan twice. Lines of text are, if they take little memory, or far less than their file."""
        raw_table, mapping = self.raw_table, self.mapping
        if raw_table.is_slow_to_scan or not (
            raw_table.head_rows and raw_table.text_bytes and mapping.layout == "long"
        ):
            return raw_table.is_slow_to_scan
        indexes = (*mapping.key_indexes, *mapping.item_indexes, *self.options.used_indexes)
        cells = (cell for index in indexes for cell in raw_table.sample[index])
        memory_bytes = sum(BYTES_PER_STRING + len(cell) * (len(cell) > 12) for cell in cells)
        file_bytes = sum(len(cell) + 1 for row in raw_table.head_rows for cell in row)
        estimated_bytes = raw_table.text_bytes * memory_bytes / file_bytes
        return estimated_bytes <= max(MAX_MATERIALIZED_BYTES, raw_table.text_bytes / 2)

    def select_rows(self, all_bins: Sequence[Bins]) -> Query:
        return self._select(self._index_bins(all_bins), [])

    def select_numbers(self, columns: Sequence[str]) -> Query:
        """Return the rows with the list `numbers`, of their values in `columns`, in place of their items."""
        return self._select({}, [self._find_item_column(name) for name in columns])

    def render_item_name(self, all_bins: Sequence[Bins]) -> str | None:
        """Return SQL for the item name that a `spelling` stands for, unless that is the spelling itself."""
        raw_table, mapping, bins = self.raw_table, self.mapping, self._index_bins(all_bins)
        if not (mapping.layout == "categorical" or raw_table.item_names or self.columns.quantity_pattern):
            return None
        plain_indexes = [i for i in mapping.item_indexes if i not in bins and i not in mapping.flag_indexes]
        return self.bound.raw_table.reader.render(
            "transactions/rows.item_name",
            item_names=raw_table.item_names,
            prefixes=["", *(f"{raw_table.column_names[index]}=" for index in (*plain_indexes, *bins))],
            quantity_pattern=self.columns.quantity_pattern,
        )

    def _find_item_column(self, name: str) -> int | None:
        return next((i for i in self.raw_table.find_columns(name) if i in self.mapping.item_indexes), None)

    def _index_bins(self, all_bins: Sequence[Bins]) -> dict[int, Bins]:
        return {
            i: bins
            for bins in all_bins
            if bins.edges and (i := self._find_item_column(bins.column)) is not None
        }

    def _select(self, bins: Mapping[int, Bins], number_indexes: Sequence[int | None]) -> Query:
        numeric_indexes = [*bins, *(index for index in number_indexes if index is not None)]
        return self.bound.raw_table.reader.query(
            "transactions/rows.select_rows",
            part=self,
            bins=bins,
            number_types=infer_number_types(self.raw_table, numeric_indexes),
            number_indexes=number_indexes,
            heuristics=heuristics,
        )


def build_column_hints(plan: InputPlan, columns: ColumnMapping) -> ColumnHints:
    options = plan.options
    return ColumnHints(
        columns.layout, columns.basket, columns.item, columns.drop, options.where, options.value
    )


def bind_part(
    engine: Engine,
    source_part: SourcePart,
    plan: InputPlan,
    fallback: ColumnMapping | None,
    related: RelatedTables,
    optional_parameters: Collection[str] | None,
) -> BoundPart:
    """Resolve `plan` against one part, and infer what it leaves open.

    `fallback` is the mapping of a stored run, or of the source's first part. It is used if the part has its
    columns, or no clear layout of its own. `optional_parameters` is given with a stored run: the options that
    are skipped if the part has none of their columns.
    """
    is_stored = optional_parameters is not None
    follows_plan = fallback is not None and _should_use_fallback(source_part, plan, fallback, is_stored)
    requested = fallback if fallback and follows_plan else plan.columns
    raw_table = source_part.read_table(build_column_hints(plan, requested))
    skipped: dict[str, Any] = {
        parameter: None
        for parameter in optional_parameters or ()
        if _lacks_option_columns(raw_table, related, parameter, getattr(plan.options, parameter))
    }
    spec = replace(plan.options, **skipped)
    options = resolve_option_columns(raw_table, spec, related)
    evidence = _collect_evidence(raw_table, requested, options, is_stored)
    mapping = resolve_mapping(evidence, infer_layout(evidence), follows_plan)
    options.validate_layout(mapping.layout)
    _validate_mapping(raw_table, mapping, None if is_stored else requested)

    columns = mapping.to_names(raw_table, requested)
    if not follows_plan and _may_hold_quantities(raw_table, mapping):
        pattern = infer_quantity_pattern(raw_table, mapping.item_indexes, mapping.list_format.separators)
        columns = replace(columns, quantity_pattern=pattern)
    quantity_index = None if plan.keep_returns else _find_quantity_column(raw_table, mapping)
    extra_indexes = [] if quantity_index is None else [quantity_index]
    keys, items = mapping.key_indexes, mapping.item_indexes
    raw_table = raw_table.fetch_columns({*keys, *items, *options.used_indexes, *extra_indexes})
    if mapping.layout == "long":
        raw_table = fill_sparse_keys(engine, raw_table, keys)
        raw_table = fill_order_fields(raw_table, keys, items, options, plan.key_scope == "file")
    identifier_indexes = {*keys, *(items if mapping.layout == "long" else ())}
    column_types = infer_column_types(raw_table, options, identifier_indexes, plan.column_types)
    bound = bind_option_columns(
        engine, raw_table, options, column_types, keys, items, plan.ignore_case, extra_indexes
    )
    return BoundPart(
        raw_table,
        requested,
        columns,
        mapping,
        spec,
        options,
        column_types,
        bound,
        follows_plan,
        quantity_index,
        _fetch_item_type(raw_table, mapping),
    )


def _should_use_fallback(
    source_part: SourcePart, plan: InputPlan, fallback: ColumnMapping, is_stored: bool
) -> bool:
    """Any text reads as ragged baskets, so a `fallback` that names no column yields to a clear layout."""
    names_columns = fallback.item or fallback.item_column_sample
    if names_columns and _has_columns(source_part.read_table(build_column_hints(plan, fallback)), fallback):
        return True
    try:
        raw_table = source_part.read_table(build_column_hints(plan, plan.columns))
    except NoDataRowsError:  # Its only row is no header, but a basket.
        return True
    return infer_layout(_collect_evidence(raw_table, plan.columns, None, is_stored)) is None


def _has_columns(raw_table: RawTable, columns: ColumnMapping) -> bool:
    def has_column(name: str) -> bool:
        return bool(
            raw_table.find_columns(name) or (name.isdigit() and raw_table.find_columns(f"column{name}"))
        )

    has_items = (
        all(map(has_column, columns.item))
        if columns.item
        else any(map(has_column, columns.item_column_sample))
    )
    return has_items and all(map(has_column, columns.basket))


def _lacks_option_columns(
    raw_table: RawTable, related: RelatedTables, parameter: str, text: str | None
) -> bool:
    if not text or any(
        table.find_columns(text) or find_referenced_columns(text, table.column_names)
        for table in (raw_table, *related.tables.values())
    ):
        return False
    # A filter may be skipped only for bare baskets. In a wider table, its column may have another name.
    return parameter != "where" or raw_table.is_ragged or len(raw_table.columns) <= 2


def _collect_evidence(
    raw_table: RawTable, columns: ColumnMapping, options: OptionColumns | None, is_stored: bool
) -> ColumnEvidence:
    keys = [raw_table.get_column_index(name, "basket") for name in columns.basket]
    items = [raw_table.get_column_index(name, "item") for name in columns.item]
    if {*items} & {*keys}:
        raise UsageError("`basket` and `item` name the same column.")
    dropped = [
        name for name in columns.drop if not is_stored or raw_table.find_columns(name) or name.isdigit()
    ]
    assigned = {*keys, *items, *(raw_table.get_column_index(name, "drop") for name in dropped)}
    expression_indexes = sorted(options.expression_indexes - assigned) if options else []
    assigned |= {*expression_indexes, *(options.reserved_indexes if options else ())}
    free_indexes = [
        i for i in range(len(raw_table.columns)) if i not in assigned and i not in raw_table.optional_columns
    ]
    segment_indexes = sorted(options.get_indexes("by")) if options else []
    return ColumnEvidence(raw_table, columns, keys, items, free_indexes, expression_indexes, segment_indexes)


def _validate_mapping(raw_table: RawTable, mapping: ResolvedMapping, requested: ColumnMapping | None) -> None:
    """Reject a layout that the engine cannot read, or that a `requested` parameter does not apply to."""
    if mapping.layout != "long" and not raw_table.reader.parses_cells:
        kinds = [raw_table.columns[index].kind for index in mapping.item_indexes]
        if kinds != ["list"] or mapping.list_format.separators:
            raise UsageError(
                f"{format_argument('layout', mapping.layout)} does not work with these columns on Spark. "
                "Use the long layout or a list column."
            )
    for parameter, layout in (("bins", "categorical"), ("item_separator", "basket")):
        if requested and getattr(requested, parameter) and mapping.layout != layout:
            raise UsageError(
                f"`{parameter}` needs `layout={layout!r}`, and {raw_table.source_name} is read as "
                f"{mapping.layout}."
            )


def _may_hold_quantities(raw_table: RawTable, mapping: ResolvedMapping) -> bool:
    """Whether to look for '2 x Mocha'. A typed table of lines is not sampled for this alone."""
    if mapping.layout == "long":
        return raw_table.head_rows is not None and len(mapping.item_indexes) == 1
    return mapping.layout == "basket" and not raw_table.item_names


def _fetch_item_type(raw_table: RawTable, mapping: ResolvedMapping) -> str | None:
    """Return the SQL type of the items, if they are the values of one column that is not text."""
    [index, *other_indexes] = mapping.item_indexes
    if mapping.layout != "long" or other_indexes or raw_table.columns[index].kind == "text":
        return None
    row = raw_table.reader.fetch_one(
        "transactions/type_inference.select_type_names", table=raw_table.table, expressions=[f"field_{index}"]
    )
    return str(row.type_0)


def _find_quantity_column(raw_table: RawTable, mapping: ResolvedMapping) -> int | None:
    if mapping.layout != "long":
        return None
    indexes = [
        index
        for index, column in enumerate(raw_table.columns)
        if heuristics.is_quantity_name(column.name)
        and column.kind != "list"
        and index not in (*mapping.key_indexes, *mapping.item_indexes)
    ]
    return next(iter(indexes), None)
