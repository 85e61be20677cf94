{# The columns that options ask for, in two projections: `option_inputs` converts the raw fields, and
   `option_outputs` evaluates the options over them. Each list ends in a comma. `bound` is a `BoundOptions`. #}
{% from "transactions/text.sql" import as_text, cleaned %}
{% from "transactions/type_inference.sql" import non_missing, parse_clock, parse_date, parse_offset %}
{% from "transactions/type_inference.sql" import require_parsed, typed_value %}

{# The date and clock time of `value` as written; for a typed value with a zone, in UTC. #}
{% macro written_time(value, type, name, is_strict=true) -%}
{% if type == "typed" %}{{ d.timestamp(value) }}
{%- elif type == "typed_zoned" %}{{ d.to_utc_timestamp(value) }}
{%- else %}
{% set number = "try_cast(%s as double)" % value %}
{% set parsed = d.from_microseconds("%s * case when %s < 1e11 then 1e6 when %s < 1e14 then 1e3 else 1 end" % (
    number, number, number)) if type == "unix_time" else parse_date(value, type.removesuffix("_zoned")) %}
{{ require_parsed(parsed, "cast(%s as string)" % value, name) if is_strict else parsed }}
{%- endif %}
{%- endmacro %}

{# The minutes by which `written_time` is ahead of UTC, or NULL if the value has no zone.
   `year_first` may have been inferred from the first rows alone, so later rows may have an offset. #}
{% macro utc_offset(value, type) -%}
{% if type in ("typed_zoned", "unix_time") %}0
{%- elif type in ("year_first", "clock") or type.endswith("_zoned") %}{{ parse_offset(value) }}
{%- else %}cast(null as integer){% endif %}
{%- endmacro %}

{% macro instant(time, offset) -%}
{{ time if offset in ("0", "cast(null as integer)") else d.add_minutes(time, "-coalesce(%s, 0)" % offset) }}
{%- endmacro %}

{% macro local_time(time, offset, time_zone) -%}
{% if time_zone -%}
case when ({{ offset }}) is null then {{ time }} else {{ d.to_local_timestamp(instant(time, offset), time_zone) }} end
{%- else %}{{ time }}{% endif %}
{%- endmacro %}

{% macro clock_interval(value, type, name) -%}
{{ d.since_midnight(value if type == "typed_clock" else require_parsed(parse_clock(value), value, name)) }}
{%- endmacro %}

{% macro converted(input, time_zone) -%}
{% set field, name, type = input.field, input.name, input.type %}
{% if input.form == "raw" %}{{ field }}
{%- elif input.form == "text" or type == "text" -%}
{{ cleaned(field) if input.is_untyped else as_text(field, input.kind) }}
{%- elif input.form == "interval" %}{{ clock_interval(field, type, name) }}
{%- elif type == "clock" %}{{ d.clock_time(parse_clock(field)) }}
{%- elif type in ("integer", "decimal_point", "decimal_comma", "boolean") %}{{ typed_value(field, type) }}
{%- elif type == "unix_time" and input.kind == "text" %}{{ typed_value(field, "decimal_point") }}
{%- elif type in ("typed", "typed_clock", "unix_time") or (type, input.form) == ("typed_zoned", "instant") %}{{ field }}
{%- else %}
{% set time, offset = written_time(field, type, name, input.is_strict), utc_offset(field, type) %}
{{ d.with_utc_zone(instant(time, offset)) if input.form == "instant" else local_time(time, offset, time_zone) }}
{%- endif %}
{%- endmacro %}

{% macro option_inputs(bound) %}
{% for alias, input in bound.inputs.items() %}
        {{ converted(input, bound.time_zone) }} as {{ alias | identifier }},
{% endfor %}
{% endmacro %}

{% macro option_outputs(bound) %}
{% set outputs = bound.outputs %}
{% for output in outputs.get("by", ()) %}
    {{ cleaned(as_text(output.sql, output.kind)) }} as segment,
{% else %}
    cast(null as string) as segment,
{% endfor %}
{% for output in outputs.get("value", ()) %}
    {# Decimals add up to the same total in any order; floats do not. #}
    cast({{ output.sql }} as decimal(18, 6)) as value,
{% endfor %}
{% for output in outputs.get("customer", ()) %}
{% set customer = d.normalize_nfc(non_missing(as_text(output.sql, output.kind))) %}
    {# pandas saves ids as floats where some are missing. #}
    case when {{ customer }} like '%.0' and try_cast({{ customer }} as double) is not null
         then left({{ customer }}, length({{ customer }}) - 2) else {{ customer }} end as customer,
{% endfor %}
{% if "time" in outputs %}
{% set date, clock = outputs.time[0], outputs.time[1:] | first | default(none) %}
{% set time = written_time(date.sql, date.type, date.name) %}
{% if clock %}
{% set time = "coalesce(%s + %s, %s)" % (
    d.timestamp("cast(%s as date)" % local_time(time, utc_offset(date.sql, date.type), bound.time_zone)),
    clock_interval(clock.sql, clock.type, clock.name), time) %}
{% endif %}
{% set offset = utc_offset(clock.sql, "typed" if clock.type == "typed_clock" else "clock") if clock
    else utc_offset(date.sql, date.type) %}
    {{ local_time(time, offset, bound.time_zone) }} as time,
    {{ instant(time, offset) }} as instant,
{% endif %}
{% for output in outputs.get("stratify", ()) %}
    {{ cleaned(as_text(output.sql, output.kind)) }} as stratum_{{ loop.index0 }},
{% endfor %}
{% for output in outputs.get("attribute", ()) %}
    {{ as_text(output.sql, output.kind) }} as attribute_{{ loop.index0 }},
{% endfor %}
    {{ "coalesce(cast(%s as boolean), false)" % outputs.where[0].sql if "where" in outputs else "true" }} as is_kept,
{% endmacro %}

{% macro select_inputs(bound) %}
-- Out: the inputs alone, against which the options' SQL is type-checked.
select
{{ option_inputs(bound) }}
    0 as fim_sql_placeholder
from {{ bound.raw_table.table }} as records
{% endmacro %}

{% macro convert_epoch(time_zone) %}
-- Out: one row, or an error if the engine does not know `time_zone`.
select cast({{ d.to_local_timestamp(d.timestamp("'1970-01-01'"), time_zone) }} as string) as local_time
{% endmacro %}
