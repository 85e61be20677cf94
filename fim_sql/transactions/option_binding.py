"""Prepare the options' SQL for one scan: join the related tables, convert columns, check types."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from fim_sql.engines import Engine, StatementError
from fim_sql.errors import InputError, UsageError, format_argument, format_names
from fim_sql.readers import RawTable
from fim_sql.transactions.column_usage import Usage, replace_spans
from fim_sql.transactions.option_columns import LINES, OptionColumns, OptionValue, SourceColumn
from fim_sql.transactions.related_tables import join_related_tables
from fim_sql.transactions.type_inference import CLOCK_TYPES, ZONED_SUFFIX, classify_expressions


class OptionInput(NamedTuple):
    """A field converted to `type`. `form` is "value", "text", "instant", "interval" or "raw"."""

    field: str
    name: str
    kind: str
    type: str
    form: str
    is_untyped: bool
    is_strict: bool


class OptionOutput(NamedTuple):
    """SQL over the aliases of the inputs. `type` is that of a part of `time`, and `kind` that of a column."""

    sql: str
    name: str
    type: str = "typed"
    kind: str = "other"


@dataclass(frozen=True)
class BoundOptions:
    """The argument of the macros `option_inputs` and `option_outputs`, which must read `raw_table.table`."""

    raw_table: RawTable
    inputs: dict[str, OptionInput]
    outputs: dict[str, list[OptionOutput]]
    time_zone: str | None
    notes: list[str]


def bind_option_columns(
    engine: Engine,
    lines: RawTable,
    options: OptionColumns,
    types: Mapping[str, str],
    basket_indexes: Sequence[int] = (),
    item_indexes: Sequence[int] = (),
    ignore_case: bool = False,
    extra_indexes: Collection[int] = (),
) -> BoundOptions:
    """Raise `UsageError` if the engine rejects an option's SQL. `extra_indexes` are other fields to keep."""
    related_indexes: dict[str, list[int]] = {}
    for column in options.usages:
        if column.origin != LINES:
            related_indexes.setdefault(column.origin, []).append(column.column_index)
    notes: list[str] = []
    filters = options.get_values("where")
    joined = join_related_tables(
        engine,
        lines,
        options.related,
        related_indexes,
        {"orders": basket_indexes, "products": item_indexes},
        kept_indexes={*basket_indexes, *item_indexes, *extra_indexes, *options.used_indexes},
        # `describe_items` reports missing products, but never sees those that `where` drops.
        checked_tables={"orders", *(column.origin for value in filters for column, _ in value.references)},
        ignore_case=ignore_case,
        notes=notes,
    )
    binder = _Binder(lines, options, types)
    outputs = [binder.bind_value(value) for value in options.values]
    bound = BoundOptions(joined, binder.inputs, {}, options.time_zone, notes)
    _validate_time_zone(bound)
    for value, output in zip(options.values, outputs, strict=True):
        typed = (
            output
            if value.column
            else output._replace(type=_classify_expression(bound, options, value, output))
        )
        bound.outputs.setdefault(value.parameter, []).append(typed)
    if "time" in bound.outputs:
        return replace(bound, outputs=bound.outputs | {"time": _order_time_parts(bound.outputs["time"])})
    return bound


def describe_conversion_error(options: OptionColumns, error: StatementError) -> str:
    """Return advice for a scan that failed with `error`, or "" if no option's SQL can be the cause."""
    suspects = [value for value in options.values if not value.column or value.parameter == "value"]
    if not (suspects and any(word in str(error).lower() for word in ("conver", "cast", "parse", "format"))):
        return ""
    return f"Check {' and '.join(format_argument(value.parameter, value.text) for value in suspects)}."


class _Binder:
    """Collects the converted columns that the options' SQL reads, by alias."""

    def __init__(self, lines: RawTable, options: OptionColumns, types: Mapping[str, str]) -> None:
        self.inputs: dict[str, OptionInput] = {}
        self._lines, self._options, self._types = lines, options, types

    def bind_value(self, value: OptionValue) -> OptionOutput:
        if value.column:
            converted = self._convert(value.column, "value" if value.parameter == "value" else "raw")
            return OptionOutput(self._add_input(converted), value.column.name, converted.type, converted.kind)
        replacements = {}
        for column, reference in value.references:
            converted = self._convert(column, self._choose_form(column, reference.usage))
            if reference.span and (converted.form != "value" or len(reference.names) > 1):
                replacements[reference.span] = self._add_input(converted)
            else:  # The column keeps its name, which the engine's errors then show.
                self.inputs[column.name] = converted._replace(form="value")
        # The expression stands on its own lines, since it may end in a comment.
        return OptionOutput(f"(\n{replace_spans(value.text, replacements)}\n)", value.text)

    def _choose_form(self, column: SourceColumn, usage: Usage) -> str:
        converted = self._convert(column, "value")
        if usage is Usage.TEXT and converted.type != "text" and converted.kind in ("text", "integer"):
            return "text"
        if usage is Usage.INSTANT and converted.type.endswith(ZONED_SUFFIX):
            return "instant"
        return "interval" if usage is Usage.ADDEND and converted.type in CLOCK_TYPES else "value"

    def _convert(self, column: SourceColumn, form: str) -> OptionInput:
        table = self._options.get_table(column.origin, self._lines)
        kind = table.columns[column.column_index].kind
        return OptionInput(
            column.field,
            column.name,
            kind,
            self._types.get(column.qualified_name, "text" if kind == "text" else "typed"),
            form,
            is_untyped=column.column_index in table.untyped_columns,
            is_strict=Usage.TRY_CAST not in self._options.usages[column],
        )

    def _add_input(self, converted: OptionInput) -> str:
        alias = f"fim_sql_{converted.field}_{converted.form}"
        self.inputs[alias] = converted
        return alias


def _validate_time_zone(bound: BoundOptions) -> None:
    try:
        if bound.time_zone:
            bound.raw_table.reader.fetch(
                "transactions/option_columns.convert_epoch", time_zone=bound.time_zone
            )
    except StatementError as error:
        raise UsageError(
            f"Invalid {format_argument('time_zone', bound.time_zone)}: "
            "expected an IANA name, such as Europe/Paris."
        ) from error


def _classify_expression(
    bound: BoundOptions, options: OptionColumns, value: OptionValue, output: OptionOutput
) -> str:
    table = bound.raw_table
    inputs = table.reader.query("transactions/option_columns.select_inputs", bound=bound)
    try:
        return classify_expressions(table.reader, inputs, [output.sql])[0]
    except StatementError as error:
        cause = str(error).splitlines()[0].rstrip(".!")
        related_columns = "".join(
            f"; {other.source_name} has {format_names(other.column_names)}"
            for other in options.related.tables.values()
        )
        raise UsageError(
            f"{format_argument(value.parameter, value.text)} does not fit {table.source_name}: {cause}. "
            f"Its columns are {format_names(table.column_names)}{related_columns}. Put double quotes "
            "around a name with spaces, and single quotes around text."
        ) from error


def _order_time_parts(parts: list[OptionOutput]) -> list[OptionOutput]:
    """Return the date, then any clock time. Text from SQL is an ISO 8601 date, or second, a clock time."""
    parts = [
        part._replace(type="clock" if index else "year_first") if part.type == "text" else part
        for index, part in enumerate(parts)
    ]
    parts.sort(key=lambda part: part.type in CLOCK_TYPES)
    if [part.type in CLOCK_TYPES for part in parts] not in ([False], [False, True]):
        raise InputError(
            f"Invalid {format_argument('time', [part.name for part in parts])}: expected a date, "
            "or a date and a clock time."
        )
    return parts
