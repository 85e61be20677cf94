"""Infer the types of the columns that options read, from all of their values and in one way for every source.

The types are plain strings, which `InputPlan` stores and `option_columns.sql` converts to.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import NoReturn

from fim_sql.engines import Relation, Session
from fim_sql.errors import InputError, UsageError, format_argument
from fim_sql.readers import RawTable
from fim_sql.readers.column_heuristics import is_value
from fim_sql.transactions import conversion_hints
from fim_sql.transactions.column_usage import Usage
from fim_sql.transactions.option_columns import LINES, OptionColumns, SourceColumn

# In order of preference, where several fit.
NUMBER_TYPES = ("integer", "decimal_point", "decimal_comma")
DATE_TYPES = ("year_first", "day_first", "month_first", "short_year_first", "month_name")
PARSED_TYPES = (*NUMBER_TYPES, "boolean", "clock", *DATE_TYPES)
TIME_TYPE_PREFIXES = {
    "year_first": r"\d{4}[-/.]\d+[-/.]",
    **dict.fromkeys(("day_first", "month_first"), r"\d\d?[-/.]\d+[-/.]\d"),
    "short_year_first": r"\d\d[-/.]\d\d[-/.]\d\d\b",
    "month_name": r"(?i).*\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d\d",
    "clock": r"\d\d?:\d\d",
}
ZONED_SUFFIX = "_zoned"  # Follows a date type if some values have an offset.
CLOCK_TYPES = ("clock", "typed_clock")

DATE_USAGES = frozenset({Usage.DATE, Usage.INSTANT, Usage.TIME_OPTION})
NON_TEXT_USAGES = DATE_USAGES | {Usage.NON_TEXT, Usage.ADDEND}
ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(?P<offset>Z| ?[+-]\d\d(:?\d\d)?)?)?")
# Seconds, milliseconds or microseconds since 1970, from 2001 to 2033. Other numbers may be YYYYMMDDHH.
UNIX_TIME = re.compile(r"1\d{9}(\d{3}|\d{6})?(\.\d+)?")
# Reading the day as the year spreads a month's dates over decades, so the far shorter period is right.
MIN_PERIOD_RATIO = 3


def infer_column_types(
    lines: RawTable,
    options: OptionColumns,
    identifier_indexes: Collection[int] = (),
    stored_types: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Return a type for each column that needs conversion, by qualified name.

    Numbers in the columns `identifier_indexes` stay text unless the SQL computes with them. A type in
    `stored_types` is kept if it fits every value. Raise `InputError` if the values are ambiguous.
    """
    identifier_indexes = {*identifier_indexes, *options.reserved_indexes}
    inferences = [
        _ColumnInference(
            options,
            options.get_table(column.origin, lines),
            column,
            usages,
            is_identifier=column.origin == LINES and column.column_index in identifier_indexes,
            stored_type=(stored_types or {}).get(column.qualified_name, "").removesuffix(ZONED_SUFFIX),
        )
        for column, usages in options.usages.items()
        if usages != {Usage.TEXT}
    ]
    types = {inference.column: inference.infer_without_scan() for inference in inferences}
    for origin in dict.fromkeys(column.origin for column in types):
        pending = [one for one in inferences if one.column.origin == origin and not types[one.column]]
        indexes = [inference.column.column_index for inference in pending]
        evidence = _collect_evidence(options.get_table(origin, lines), indexes)
        for inference in pending:
            types[inference.column] = inference.infer_from_evidence(
                evidence.get(inference.column.column_index)
            )
    for inference in inferences:
        inference.validate_date_usage(types[inference.column])
    return {column.qualified_name: type_name for column, type_name in types.items() if type_name != "typed"}


def infer_number_types(table: RawTable, indexes: Collection[int]) -> dict[int, str]:
    """Return a number type for each of some columns, which may hold other text too."""
    types, scanned_indexes = {}, []
    for index, cells in table.sample_columns(indexes).items() if indexes else ():
        types[index] = "decimal_point" if table.columns[index].kind == "text" else "number"
        is_plain = all(re.fullmatch(r"-?\d+(\.\d+)?", cell) for cell in set(cells) if is_value(cell))
        if types[index] != "number" and (table.delimiter == ";" or not is_plain):
            scanned_indexes.append(index)
    for index, evidence in _collect_evidence(table, scanned_indexes).items():
        if not (number_type := _choose_number_type(evidence, table.delimiter)):
            raise InputError(
                f"{_describe_ambiguous_number(table, index, evidence)} Save the numbers without a thousands "
                "separator, and not with three decimals."
            )
        types[index] = "decimal_comma" if number_type == "decimal_comma" else "decimal_point"
    return types


def classify_expressions(session: Session, table: Relation, expressions: Sequence[str]) -> list[str]:
    """Return "text", "typed_zoned", "typed_clock" or "typed" for each SQL expression over `table`."""
    query = session.query(
        "transactions/type_inference.select_type_names", table=table, expressions=expressions
    )
    session.describe_columns(query)  # Unlike running it, this rejects bad SQL without aborting a transaction.
    [row] = session.fetch_rows(query)
    zoned_pattern = r"timestamp" if session.dialect == "spark" else r"timestamp with time zone|timestamptz\w*"
    patterns = {"text": "varchar|string", "typed_zoned": zoned_pattern, "typed_clock": r"time|interval\b.*"}
    return [
        next(
            (name for name, pattern in patterns.items() if re.fullmatch(pattern, type_name.lower())), "typed"
        )
        for type_name in vars(row).values()
    ]


@dataclass(frozen=True)
class _ColumnInference:
    """The inference for one column. `evidence` is that column's row of `collect_evidence`."""

    options: OptionColumns
    table: RawTable
    column: SourceColumn
    usages: set[Usage]
    is_identifier: bool
    stored_type: str

    def infer_without_scan(self) -> str:
        """Return "" if all values are needed. A later value that is not an ISO date fails its conversion."""
        kind = self.table.columns[self.column.column_index].kind
        if kind == "other":
            expressions = [f"field_{self.column.column_index}"]
            return classify_expressions(self.table.reader, self.table.table, expressions)[0]
        if kind != "text" and Usage.TIME_OPTION not in self.usages:
            return "typed"
        values = self._sample_values()
        if values and Usage.TIME_OPTION in self.usages and all(map(UNIX_TIME.fullmatch, values)):
            return "unix_time"
        if kind != "text":
            return "typed"
        matches = [ISO_TIME.fullmatch(value) for value in values]
        if not (matches and all(matches) and self.usages & DATE_USAGES) or Usage.TRY_CAST in self.usages:
            return ""
        if any(match and match["offset"] for match in matches):
            return "year_first" + ZONED_SUFFIX
        return "" if Usage.INSTANT in self.usages else "year_first"

    def infer_from_evidence(self, evidence: SimpleNamespace | None) -> str:
        """Return the name of the type that fits all of the column's values, given its row of evidence."""
        needs_conversion = bool(self.usages & NON_TEXT_USAGES)
        if evidence is None:  # The column has no values.
            if self.stored_type or Usage.TIME_OPTION in self.usages:
                return self.stored_type or "text"
            return (
                "year_first" if self.usages & DATE_USAGES else "decimal_point" if needs_conversion else "text"
            )
        counts = {name: getattr(evidence, f"{name}_count") for name in PARSED_TYPES}
        fitting = [name for name, count in counts.items() if count == evidence.value_count]
        if not fitting:
            best_type = max(counts, key=counts.__getitem__)
            if not (counts[best_type] and {Usage.TRY_CAST} == self.usages - {Usage.TEXT, Usage.CAST}):
                return self._reject_mixed_values(
                    evidence, best_type, counts[best_type] / evidence.value_count
                )
            fitting = [name for name, count in counts.items() if count == counts[best_type]]
        if fitting[0] in NUMBER_TYPES:
            is_code = evidence.has_codes or (self.is_identifier and fitting[0] != "integer")
            if is_code and not needs_conversion:  # The items 1.10 and 1.1 differ, as do 007 and 7.
                return "text"
            return self.stored_type if self.stored_type in fitting else self._infer_number_type(evidence)
        if fitting[0] not in DATE_TYPES:
            return fitting[0]
        date_type = (
            self.stored_type if self.stored_type in fitting else self._infer_date_type(evidence, fitting)
        )
        return date_type + ZONED_SUFFIX if evidence.has_offsets else date_type

    def validate_date_usage(self, type_name: str) -> None:
        """Raise `InputError` if the options need dates of a column whose type is `type_name`."""
        if Usage.DATE_TEXT in self.usages and type_name.removesuffix(ZONED_SUFFIX) in DATE_TYPES[1:]:
            raise InputError(
                f"{self._format_first_argument([Usage.DATE_TEXT])} compares text with a date, but the dates "
                f"in {self._description} do not sort as text. Compare the column itself."
            )
        kind = self.table.columns[self.column.column_index].kind
        is_date = type_name.removesuffix(ZONED_SUFFIX) in DATE_TYPES or (
            kind == "other" and type_name not in CLOCK_TYPES
        )
        is_time_part = type_name == "unix_time" or (
            type_name in CLOCK_TYPES and len(self.options.get_values("time")) > 1
        )
        unmet_usages = self.usages & DATE_USAGES - ({Usage.TIME_OPTION} if is_time_part else set())
        if kind != "text":  # As in `epoch_ms(x)`, which takes a number too.
            unmet_usages -= {Usage.INSTANT}
        if is_date or not unmet_usages or (unmet_usages == {Usage.INSTANT} and type_name in NUMBER_TYPES):
            return
        if not any(self.table.sample_columns([self.column.column_index]).values()):
            raise InputError(f"There are no rows of data in {self.table.source_name}.")
        values = self._sample_values()
        contents = f"holds values such as {values[0]!r}" if values else "is empty"
        hint = conversion_hints.suggest_date_conversion(self.options, self.table, self.column, values)
        raise InputError(
            f"{self._format_first_argument(unmet_usages)} needs dates, but {self._description} {contents}. "
            + (hint or "Name another column, or give SQL that makes dates of it.")
        )

    def _infer_number_type(self, evidence: SimpleNamespace) -> str:
        if number_type := _choose_number_type(evidence, self.table.delimiter):
            return number_type
        if self.usages <= {Usage.TEXT, Usage.CAST}:  # The cast states that the point is decimal.
            return "text"
        raise InputError(
            f"{_describe_ambiguous_number(self.table, self.column.column_index, evidence)} "
            + conversion_hints.suggest_number_formats(self.options, self.column)
        )

    def _infer_date_type(self, evidence: SimpleNamespace, fitting: list[str]) -> str:
        if "short_year_first" in fitting and len(fitting) > 1:
            year_period = evidence.short_year_first_span
            other_period = min(getattr(evidence, f"{name}_span") for name in fitting[:-1])
            if year_period * MIN_PERIOD_RATIO < other_period:
                return "short_year_first"
            if other_period * MIN_PERIOD_RATIO >= year_period:
                self._reject_ambiguous_date(evidence.first_value, "the year first or last", fitting)
        if {"day_first", "month_first"} <= {*fitting} and evidence.ambiguous_date:
            self._reject_ambiguous_date(evidence.ambiguous_date, "the day or the month first", fitting[:2])
        return fitting[0]

    def _reject_ambiguous_date(self, example: str, readings: str, date_types: list[str]) -> NoReturn:
        values = [example, *self._sample_values()]
        raise InputError(
            f"In {self._description}, {example!r} may have {readings}. "
            + conversion_hints.suggest_date_formats(self.options, self.column, values, date_types)
        )

    def _reject_mixed_values(self, evidence: SimpleNamespace, best_type: str, share: float) -> str:
        """Return "text" if the options can use the column as text. `best_type` fits `share` of it."""
        if best_type in DATE_TYPES and share >= 0.5 and not self.usages <= {Usage.TEXT, Usage.CAST}:
            mismatch = getattr(evidence, f"{best_type}_mismatch")
            raise InputError(
                f"In {self._description}, dates are mixed with other values, such as {mismatch!r}. "
                + conversion_hints.suggest_missing(self.options, self.column, "timestamp")
            )
        if not (usages := self.usages & NON_TEXT_USAGES - DATE_USAGES):
            return "text"
        is_numeric = best_type in NUMBER_TYPES and share >= 0.5
        mismatch = (
            evidence.decimal_comma_mismatch
            if best_type == "decimal_comma"
            else evidence.decimal_point_mismatch
        )
        hint = (
            conversion_hints.suggest_missing(self.options, self.column, "double")
            if is_numeric
            else conversion_hints.suggest_conversion(
                self.options, self.table, self.column, self._sample_values()
            )
        )
        is_value_column = any(value.column == self.column for value in self.options.get_values("value"))
        expected = "numbers" if is_value_column or is_numeric else "numbers or dates"
        raise (InputError if is_value_column else UsageError)(
            f"{self._format_first_argument(usages)} needs {expected}, but in {self.table.source_name} "
            f"the column {self.column.name!r} holds {mismatch!r}, which is no number. {hint}".strip()
        )

    def _format_first_argument(self, usages: Collection[Usage]) -> str:
        return next(
            format_argument(value.parameter, value.text)
            for value in self.options.values
            if any(
                column == self.column and reference.usage in usages for column, reference in value.references
            )
        )

    def _sample_values(self) -> list[str]:
        index = self.column.column_index
        return list(filter(is_value, dict.fromkeys(self.table.sample_columns([index])[index])))

    @property
    def _description(self) -> str:
        return f"the column {self.column.name!r} of {self.table.source_name}"


def _collect_evidence(table: RawTable, indexes: list[int]) -> dict[int, SimpleNamespace]:
    """Scan the distinct values. Time types are slow, so only those that the first rows resemble are tried."""
    if not indexes:
        return {}
    samples = [set(filter(is_value, cells)) for cells in table.sample_columns(indexes).values()]
    time_types = [
        name
        for name, prefix in TIME_TYPE_PREFIXES.items()
        if any(not values or any(re.match(prefix, value) for value in values) for values in samples)
    ]
    rows = table.reader.fetch(
        "transactions/type_inference.collect_evidence",
        table=table.table,
        indexes=indexes,
        time_types=time_types,
    )
    return {row.column_index: row for row in rows}


def _choose_number_type(evidence: SimpleNamespace, delimiter: str) -> str | None:
    """Return the type that accepts the most values, or None if a separator is ambiguous."""
    if evidence.decimal_point_count != evidence.decimal_comma_count:
        return (
            "decimal_point"
            if evidence.decimal_point_count > evidence.decimal_comma_count
            else "decimal_comma"
        )
    if evidence.integer_count == evidence.decimal_point_count:
        return "integer"
    if not evidence.separated_number:  # An integer of over 18 digits.
        return "decimal_point"
    has_comma = "," in evidence.separated_number
    if evidence.has_integer_currency:
        return "decimal_point" if has_comma else "decimal_comma"
    # Programs that write a decimal comma delimit with semicolons, and none writes both 1.200 and 950.
    is_conventional = delimiter == ";" if has_comma else delimiter in (",", "")
    if not is_conventional or (evidence.integer_count and evidence.has_trailing_zero):
        return None
    return "decimal_comma" if has_comma else "decimal_point"


def _describe_ambiguous_number(table: RawTable, index: int, evidence: SimpleNamespace) -> str:
    return (
        f"In the column {table.column_names[index]!r} of {table.source_name}, {evidence.separated_number!r} "
        "may have decimals or thousands."
    )
