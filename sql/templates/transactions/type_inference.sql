{# Conversion of text to numbers, dates and clock times. `collect_evidence` counts what each conversion accepts. #}
{% from "transactions/text.sql" import trimmed %}

{% set MISSING_MARKERS = ["na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "none", "-", "?"] %}
{% set SPACE = "[ \u00a0\u202f]" %}
{# Currencies that are written without decimals, so that a separator in an amount groups thousands. #}
{% set INTEGER_CURRENCY = "[¥￥円₩원₫đ]|Rp\\.?|Ft|IDR|JPY|KRW|VND|CLP|HUF|ISK" %}
{% set CURRENCY = INTEGER_CURRENCY ~ "|(?:US|[ACRS]|AU|CA|HK|MX|NT|NZ)?\\p{Sc}"
    ~ "|元|[Kk]r\\.?|zł|Kč|lei|руб\\.?|грн|Rs\\.?|RM|TL|Fr\\."
    ~ "|AED|AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|INR|MXN|MYR|NOK|NZD|PHP|PLN|RUB|SAR|SEK|SGD|THB|TRY|USD|ZAR" %}
{% set CLOCK = "\\d\\d?:\\d\\d(?::\\d\\d(?:\\.\\d+)?)?" %}
{% set MERIDIEM = SPACE ~ "*(?:[ap]\\.?m\\.?)?" %}
{% set OFFSET = "[+-]\\d\\d(?::?\\d\\d)?" %}
{% set YEAR = "(\\d{4}|\\d\\d)\\b,?" %}
{% set WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?" %}
{% set MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split() %}
{% set MONTH = "(" ~ MONTHS | join("|") ~ ")[a-z]*\\.?" %}
{# For each date type, the patterns of its date part, and the order of the groups that gives year, month and day. #}
{% set DATE_PATTERNS = {
    "year_first": {"^(\\d{4})[-/.](\\d\\d?)[-/.](\\d\\d?),?": [1, 2, 3]},
    "day_first": {"^(\\d\\d?)[-/.](\\d\\d?)[-/.]" ~ YEAR: [3, 2, 1]},
    "month_first": {"^(\\d\\d?)[-/](\\d\\d?)[-/]" ~ YEAR: [3, 1, 2]},
    "short_year_first": {"^(\\d\\d)[-/.](\\d\\d)[-/.](\\d\\d)\\b,?": [1, 2, 3]},
    "month_name": {
        "^" ~ WEEKDAY ~ "(\\d\\d?)[-/ ]" ~ MONTH ~ ",?[-/ ]" ~ YEAR: [3, 2, 1],
        "^" ~ WEEKDAY ~ MONTH ~ " (\\d\\d?),? " ~ YEAR: [3, 1, 2],
    },
} %}

{# The trimmed text, or NULL for a marker of a missing value. #}
{% macro non_missing(text) -%}
case when lower(trim({{ text }})) not in ({{ MISSING_MARKERS | map("literal") | join(", ") }})
     then {{ trimmed(text) }} end
{%- endmacro %}

{# Without a currency, or spaces and apostrophes between thousands, and with any minus sign as a leading `-`. #}
{% macro bare_number(text) -%}
{% set unadorned = d.replace_matches(text, CURRENCY ~ "|['’]|[.,]-$|" ~ SPACE, "") %}
{{ d.replace_matches(unadorned, "^(?:\\((.*)\\)|\u2212(.*)|([\\d.,]+)-)$", "-\\1\\2\\3") }}
{%- endmacro %}

{# True of most ISO 8601 text with no zone, which a cast alone converts. #}
{% macro is_plain_iso(text) -%}
({{ text }} like '____-__-__%' and ({{ d.byte_length(text) }} = 10
    or {{ d.byte_length(text) }} < 20 and right({{ text }}, 3) like ':%'))
{%- endmacro %}

{# True of ISO 8601 text that ends in whole seconds and `Z`, `+01:00`, `+0100` or ` +0100`. #}
{% macro is_iso_with_offset(text) -%}
({{ text }} like '____-__-_____:__:__%' and (substr({{ text }}, 20) = 'Z'
    or {{ d.byte_length(text) }} in (24, 25) and substr(ltrim(substr({{ text }}, 20)), 1, 1) in ('+', '-')))
{%- endmacro %}

{# `iso_text` as a timestamp, without its zone. `text` is the original, which is cheaper to search for AM and PM. #}
{% macro parse_iso(iso_text, text) -%}
{% set pattern = "(?i)^(\\d{4}-\\d\\d?-\\d\\d?(?:(?:T| +)" ~ CLOCK ~ ")?)" ~ MERIDIEM
    ~ " *(?:Z|[A-Z]{2,4}T|UTC|[A-Z]+/[A-Z_/]+)? *(?:" ~ OFFSET ~ ")?$" %}
{{ d.add_minutes(
    d.try_timestamp("regexp_extract(%s, %s, 1)" % (iso_text, pattern | literal)),
    "case when not (contains(%s, 'm') or contains(%s, 'M')) then 0 when %s then -720 when %s then 720 else 0 end" % (
        text, text,
        d.matches(text, "(?i)(?:^|[ T])12:[\\d:.]+" ~ SPACE ~ "*a\\.?m\\b"),
        d.matches(text, "(?i)(?:^|[ T])(?:0?\\d|1[01]):[\\d:.]+" ~ SPACE ~ "*p\\.?m\\b"))) }}
{%- endmacro %}

{# The date and clock time as written, or NULL. Two-digit years are 1969 to 2068. #}
{% macro parse_date(text, type, is_trimmed=false) -%}
{% set original = ("lower(%s)" if type == "month_name" else "%s") % (text if is_trimmed else trimmed(text)) %}
{% set iso = namespace(text=original) %}
{% for pattern, groups in DATE_PATTERNS[type].items() %}
{% set iso.text = d.replace_matches(iso.text, pattern, "\\%d-\\%d-\\%d" % (groups[0], groups[1], groups[2])) %}
{% endfor %}
{% for month in MONTHS if type == "month_name" %}
{% set iso.text = "replace(%s, '-%s-', '-%d-')" % (iso.text, month, loop.index) %}
{% endfor %}
{% if type != "year_first" %}
{% set iso.text = d.replace_matches(iso.text, "^((?:69|[7-9]\\d)-)", "19\\1") %}
{% set iso.text = d.replace_matches(iso.text, "^(\\d\\d-)", "20\\1") %}
{% endif %}
case
{% if type == "year_first" %}
    when {{ is_plain_iso(text) }} then {{ d.try_timestamp(text) }}
    when {{ is_iso_with_offset(text) }} then {{ d.try_timestamp("left(%s, 19)" % text) }}
{% endif %}
    when {{ d.matches(original, DATE_PATTERNS[type] | join("|")) }} then {{ parse_iso(iso.text, text) }} end
{%- endmacro %}

{# A clock time as a timestamp on 1970-01-01, or NULL. #}
{% macro parse_clock(text) %}{{ parse_iso("'1970-01-01 ' || " ~ trimmed(text), text) }}{% endmacro %}

{# The minutes of an offset such as `-03:30` or `+09`. #}
{% macro offset_minutes(offset) -%}
{% set hhmm = "cast(rpad(replace(%s, ':', ''), 5, '0') as integer)" % offset %}
{{ hhmm }} - 40 * {{ d.quotient(hhmm, 100) }}
{%- endmacro %}

{# Minutes east of UTC, or NULL for text with no offset. #}
{% macro parse_offset(text) -%}
case when {{ d.byte_length(text) }} = 19 and right({{ text }}, 6) like ':%:%' then null
    when {{ is_plain_iso(text) }} then null
    when {{ is_iso_with_offset(text) }} then {{ offset_minutes("replace(trim(substr(%s, 20)), 'Z', '0')" % text) }}
    when {{ d.matches(text, ":\\d\\d.*" ~ OFFSET ~ "\\s*$") }}
        then {{ offset_minutes("regexp_extract(%s, %s, 1)" % (text, ("(" ~ OFFSET ~ ")\\s*$") | literal)) }}
    when {{ d.matches(text, "(?i):\\d\\d.*(?:Z|UTC|GMT)\\s*$") }} then 0 end
{%- endmacro %}

{# `value`, or an error if it is NULL for a `text` that is not missing. #}
{% macro require_parsed(value, text, name) -%}
coalesce({{ value }}, case when {{ non_missing(text) }} is not null then {{ d.raise_error(
    "concat(%s, %s, ', which is not a date or time like its other values')" % (
        ("the column '%s' holds " % name) | literal, text)) }} end)
{%- endmacro %}

{# The text as a number or a boolean, or NULL. The type `number` is for a column that is not text. #}
{% macro typed_value(text, type) -%}
{% if type == "number" %}nullif(try_cast(cast({{ text }} as string) as double), cast('nan' as double))
{%- elif type == "integer" %}coalesce(try_cast({{ text }} as bigint), try_cast({{ bare_number(text) }} as bigint))
{%- elif type == "decimal_point" %}nullif(coalesce(
    try_cast({{ text }} as double),
    try_cast(replace({{ bare_number(non_missing(text)) }}, ',', '') as double)), cast('nan' as double))
{%- elif type == "decimal_comma" %}nullif(
    try_cast(replace(replace({{ bare_number(non_missing(text)) }}, '.', ''), ',', '.') as double),
    cast('nan' as double))
{%- elif type == "boolean" %}try_cast({{ non_missing(text) }} as boolean)
{%- endif %}
{%- endmacro %}

{% macro collect_evidence(table, indexes, time_types) %}
-- In: rows of text. Out: a row for each column in `indexes`, with the number of its distinct values that each type
-- accepts, and the examples that an error names. Of the date and clock types, only `time_types` are tried.
with cells as (
    select distinct cell.column_index, cell.text
    from (
{% set records = [] %}
{% for index in indexes %}
{% set _ = records.append(d.struct({"column_index": index, "text": "field_%d" % index})) %}
{% endfor %}
        select {{ d.unnest(d.list(records)) }} as cell from {{ table }} as records
    ) as unpivoted
),
texts as (
    select column_index, {{ non_missing("text") }} as text from cells
),
numbers as (
    select column_index, text, {{ bare_number("text") }} as number from texts where text is not null
),
parsed as (
    select
        column_index,
        text,
        number,
        {{ d.matches("number", "^[-+]?(([1-9]\\d{0,2}(,\\d\\d)*(,\\d{3})+|\\d+)(\\.\\d*)?|\\.\\d+)([eE][-+]?\\d+)?$") }}
            as is_point,
        {{ d.matches("number", "^[-+]?([1-9]\\d{0,2}(\\.\\d{3})+|\\d+)(,\\d+)?$") }} as is_comma,
{% for type in DATE_PATTERNS %}
        {{ parse_date("text", type, is_trimmed=true) if type in time_types else d.timestamp("null") }} as {{ type }},
{% endfor %}
        {{ parse_clock("text") if "clock" in time_types else "null" }} as clock
    from numbers
)
select
    column_index,
    count(*) as value_count,
    count_if({{ d.matches("number", "^[-+]?\\d{1,18}$") }}) as integer_count,
    count_if(is_point) as decimal_point_count,
    count_if(is_comma) as decimal_comma_count,
    count_if(lower(text) in ('true', 'false')) as boolean_count,
    count(clock) as clock_count,
{% for type in DATE_PATTERNS %}
    count({{ type }}) as {{ type }}_count,
    {{ d.microseconds("max(%s)" % type) }} - {{ d.microseconds("min(%s)" % type) }} as {{ type }}_span,
    min(text) filter (where {{ type }} is null) as {{ type }}_mismatch,
{% endfor %}
    min(text) filter (where not is_point) as decimal_point_mismatch,
    min(text) filter (where not is_comma) as decimal_comma_mismatch,
    bool_or({{ d.matches("text", "^0\\d+$|^\\d{19,}$|^[A-Za-z]+\\d+$") }}) as has_codes,
    bool_or({{ d.matches("text", INTEGER_CURRENCY) }}) as has_integer_currency,
    bool_or({{ d.matches("number", "[.,]\\d\\d0$") }}) as has_trailing_zero,
    bool_or({{ "(%s) is not null" % parse_offset("text") if time_types else "false" }}) as has_offsets,
    min(text) filter (where {{ d.matches("number", "[.,]") }}) as separated_number,
    min(text) filter (where day_first <> month_first) as ambiguous_date,
    min(text) as first_value
from parsed
group by column_index
{% endmacro %}

{% macro select_type_names(table, expressions) %}
-- Out: one row with the engine's type name of each of the `expressions` over `table`. No row is read.
select
{% for expression in expressions %}
    typeof(max(value_{{ loop.index0 }})) as type_{{ loop.index0 }}{{ "," if not loop.last }}
{% endfor %}
from (
    select
{% for expression in expressions %}
        {{ expression }} as value_{{ loop.index0 }}{{ "," if not loop.last }}
{% endfor %}
    from {{ table }} as records
    limit 0
) as typed
{% endmacro %}
