"""Build the hints of type errors: complete options whose SQL converts the values at hand."""

import re
from collections.abc import Sequence
from datetime import datetime

from fim_sql.errors import format_argument
from fim_sql.readers import RawTable
from fim_sql.readers.column_heuristics import is_value
from fim_sql.readers.user_sql import quote_identifier
from fim_sql.transactions.option_columns import LINES, OptionColumns, SourceColumn

# Formats that only a user can confirm, since their values are also numbers or are not whole dates.
UNDELIMITED_FORMATS = (
    *(
        "%Y%m%d",
        "%Y%m%d%H%M%S",
        "%Y%m%d%H%M",
        "%Y%m%d%H",
        "%Y%m%d %H:%M:%S",
        "%Y%m%dT%H%M%S",
        "%d%m%Y",
        "%m%d%Y",
    ),
    *("%Y%m", "%y%m%d", "%Y-%m", "%m/%Y", "%b %Y", "%B %Y", "%d%b%Y", "%Y年%m月%d日", "%a %b %d %H:%M:%S %Y"),
)
DATE_FIELDS = {"day_first": "dmy", "month_first": "mdy", "short_year_first": "ymd"}
CLOCK = r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?"
NUMBER_WITH_UNIT = r"\D*?-?\d+(\.\d\d?)?\D*"


def suggest_date_conversion(
    options: OptionColumns, table: RawTable, column: SourceColumn, values: Sequence[str]
) -> str:
    """Return a hint that makes dates of the sampled `values`, or "" if no conversion is known for them."""
    name = _quote_column(column)
    if not values:
        return ""
    if _matches_all(CLOCK, values):
        return _suggest_date_column(options, table, column)
    if _matches_all(r"[2-6]\d{4}([.,]\d+)?", values):
        sql = f"timestamp '1899-12-30' + to_seconds(round({name} * 86400))"
        return f"If they are Excel's serial dates, use {options.format_substitution(column, f'({sql})')}."
    for date_format in UNDELIMITED_FORMATS:
        if all(_has_format(value.removesuffix(".0"), date_format) for value in values):
            is_float = table.columns[column.column_index].kind == "float" or values[0].endswith(".0")
            text = f"{name}::bigint::text" if is_float else f"{name} || ''"
            sql = f"strptime({text}, '{date_format}')"
            return f"If their format is {date_format}, use {options.format_substitution(column, sql)}."
    for digits, divisor in ((r"\d{9,10}", ""), (r"\d{12,13}", " / 1e3"), (r"\d{15,16}", " / 1e6")):
        if _matches_all(rf"{digits}(\.\d+)?", values):
            sql = f"to_timestamp({name}{divisor})"
            return f"If they are Unix times, use {options.format_substitution(column, sql)}."
    if _matches_all(r"\d{1,5}(\.0)?", values):
        sql = f"(date '2000-01-01' + {name}::int)"
        return f"If they number days, use {options.format_substitution(column, sql)}."
    return ""


def suggest_conversion(
    options: OptionColumns, table: RawTable, column: SourceColumn, values: Sequence[str]
) -> str:
    """Return a hint that makes dates or numbers of the sampled `values`, or ""."""
    if hint := suggest_date_conversion(options, table, column, values):
        return hint
    if not _matches_all(NUMBER_WITH_UNIT, values):
        return ""
    sql = f"try_cast(regexp_extract({_quote_column(column)}, '-?[0-9]+([.][0-9]+)?') as double)"
    return f"To read the number in each value, use {options.format_substitution(column, sql)}."


def suggest_date_formats(
    options: OptionColumns, column: SourceColumn, values: Sequence[str], date_types: Sequence[str]
) -> str:
    """Return a hint with the `strptime` call for each of the `date_types` that `values` may have."""
    hints = []
    for date_type in date_types:
        formats = sorted({_derive_format(value, DATE_FIELDS[date_type]) for value in values}, reverse=True)
        format_sql = repr(formats[0]) if len(formats) == 1 else repr(formats)
        sql = f"strptime({_quote_column(column)}, {format_sql})"
        first_field = date_type.removeprefix("short_").removesuffix("_first")
        hints.append(f"{options.format_substitution(column, sql)} for the {first_field} first")
    return f"Use {', or '.join(hints)}."


def suggest_number_formats(options: OptionColumns, column: SourceColumn) -> str:
    name = _quote_column(column)
    grouped = f"try_cast(regexp_replace({name}, '[^0-9-]', '', 'g') as double)"
    decimal = f"try_cast(regexp_replace(replace({name}, ',', '.'), '[^0-9.-]', '', 'g') as double)"
    return (
        f"Use {options.format_substitution(column, grouped)} for thousands, "
        f"or {options.format_substitution(column, decimal)} for decimals."
    )


def suggest_missing(options: OptionColumns, column: SourceColumn, sql_type: str) -> str:
    substitution = options.format_substitution(column, f"try_cast({_quote_column(column)} as {sql_type})")
    return f"Correct such values, or read them as missing with {substitution}."


def _suggest_date_column(options: OptionColumns, table: RawTable, clock: SourceColumn) -> str:
    is_time_option = any(value.column == clock for value in options.get_values("time"))
    for name, cells in zip(table.column_names, table.sample, strict=True) if is_time_option else ():
        if (values := list(filter(is_value, cells))) and _matches_all(
            r"\d{1,4}[-/.]\w+[-/.]\d{2,4}( 00:00:00)?", values
        ):
            return f"Give the date column too: {format_argument('time', [name, clock.name])}."
    sql = f"(date '2000-01-01' + {_quote_column(clock)})"
    return f"If they are times of one day, use {options.format_substitution(clock, sql)}."


def _derive_format(value: str, fields: str) -> str:
    """Return the `strptime` format of a date whose numbers are in the order `fields`, such as "dmy"."""
    parts = re.split(r"(\d+)", value, maxsplit=3)
    codes = [
        "%Y" if len(number) == 4 else f"%{code}" for code, number in zip(fields, parts[1:6:2], strict=True)
    ]
    has_meridiem = re.search("(?i)[ap]m", parts[6])
    clock = re.sub(r"\d\d?:\d\d", "%I:%M" if has_meridiem else "%H:%M", parts[6], count=1)
    for pattern, code in (
        (r"[+-]\d\d(:?\d\d)?$", "%z"),
        (r":\d\d", ":%S"),
        (r"\.\d+", ".%f"),
        ("(?i)[ap]m", "%p"),
    ):
        clock = re.sub(pattern, code, clock)
    return codes[0] + parts[2] + codes[1] + parts[4] + codes[2] + clock


def _has_format(value: str, date_format: str) -> bool:
    try:
        parsed = datetime.strptime(value, date_format)
    except ValueError:
        return False
    is_padded = not value.isdecimal() or parsed.strftime(date_format) == value
    return is_padded and 1970 <= parsed.year < 2100


def _matches_all(pattern: str, values: Sequence[str]) -> bool:
    return all(re.fullmatch(pattern, value) for value in values)


def _quote_column(column: SourceColumn) -> str:
    return ("" if column.origin == LINES else f"{column.origin}.") + quote_identifier(column.name)
