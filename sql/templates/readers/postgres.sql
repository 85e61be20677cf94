{# Reading PostgreSQL. `describe_numeric` and `restore_types` run in DuckDB, and the others on the server. #}

{# The driver wraps infinite dates around to finite ones, so they are sent as dates just outside this range of
   Unix time. Unlike year(), epoch() treats dates and zoned timestamps before Christ alike. #}
{% set MIN_EPOCH, MAX_EPOCH = -2.108e11, 6.249e12 %}

{# For one transaction only, so that a connection pooler passes no setting on to its other clients. #}
{% macro prepare_session() %}set transaction isolation level repeatable read, read only{% endmacro %}

{# Out: a row for each table and view, and whether its unqualified name resolves to it. #}
{% macro list_tables() %}
select cast(nspname as text), cast(relname as text), pg_table_is_visible(pg_class.oid)
from pg_catalog.pg_class join pg_catalog.pg_namespace on pg_namespace.oid = relnamespace
where relkind in ('r', 'p', 'v', 'm', 'f') and nspname not in ('pg_catalog', 'information_schema')
order by 1, 2
{% endmacro %}

{# Out: some columns, each in its wire format. They are selected by index, since a join may repeat a name. #}
{% macro select_columns(rows, wire_formats, indexes, limit) %}
{% set casts = {"native": "", "text": "::text", "numeric": "::numeric::text", "list": "::text[]"} %}
select
{% for index in indexes %}
{% if wire_formats[index] == "datetime" %}
    case field_{{ index }} when 'infinity' then '200000-06-01'
        when '-infinity' then '4713-06-01 BC' else field_{{ index }} end
{% else %}
    field_{{ index }}{{ casts[wire_formats[index]] }}
{% endif %}
    {{ "," if not loop.last }}
{% endfor %}
from {{ rows }} as source({% for _ in wire_formats %}field_{{ loop.index0 }}{{ ", " if not loop.last }}{% endfor %})
{{ "limit %d" % limit if limit }}
{% endmacro %}

{% macro describe_numeric(table, index) %}
-- In: fetched rows. Out: the digits that a DECIMAL needs for one `numeric` column, which arrived as text.
-- Trailing zeros are kept if every value has the same scale; otherwise `1` and `1.0` must become one value.
with numbers as (
    select number, split_part(number, '.', 2) as fraction
    from (select distinct field_{{ index }} as number from {{ table }} as fetched)
)
select
    coalesce(max(length(ltrim(split_part(number, '.', 1), '-'))), 1) as integer_digits,
    coalesce(if(min(length(fraction)) = max(length(fraction)),
                max(length(fraction)), max(length(rtrim(fraction, '0')))), 0) as scale,
    bool_or(number in ('NaN', 'Infinity', '-Infinity')) as has_special_values
from numbers
{% endmacro %}

{% macro restore_types(table, wire_formats, indexes, numeric_types) %}
-- In: fetched rows. Out: the same rows, with exact numbers and infinite dates.
select
{% for index in indexes %}
{% if index in numeric_types %}
    cast(field_{{ index }} as {{ numeric_types[index] }})
{% elif wire_formats[index] == "datetime" %}
    case when epoch(field_{{ index }}) > {{ MAX_EPOCH }} then 'infinity'
         when epoch(field_{{ index }}) < {{ MIN_EPOCH }} then '-infinity' else field_{{ index }} end
{% else %}
    field_{{ index }}
{% endif %}
        as field_{{ index }}{{ "," if not loop.last }}
{% endfor %}
from {{ table }} as fetched
{% endmacro %}
