{# JSON values, read as text and lists of text. #}
{% from "readers/raw_table.sql" import path_list, source_alias %}

{% macro common_arguments(paths, is_array) -%}
    {{ path_list(paths) }}, compression = 'uncompressed', hive_partitioning = false,
    format = '{{ "array" if is_array else "newline_delimited" }}'
{%- endmacro %}

{# pandas writes an integer column with missing values as floats. So the number `7.0` is `7` and `NaN` is null,
   while the strings "7.0" and "NaN" stay as they are. #}
{% macro json_to_text(value) -%}
case when starts_with({{ value }}, '"') then json_extract_string({{ value }}, '$')
     when ends_with({{ value }}, '.0') then cast({{ value }} as varchar)[:-3]
     else nullif(cast({{ value }} as varchar), 'NaN') end
{%- endmacro %}

{% macro describe_keys(paths, is_array) %}
-- Out: a row for each key of any object, and whether its value is ever a list or a float.
with entries as (
    select
        unnest(json_keys(json)) as name,
        generate_subscripts(json_keys(json), 1) as position,
        unnest(json_type(json, '$.*')) as type
    from read_json_objects({{ common_arguments(paths, is_array) }})
)
select name, bool_or(type = 'ARRAY') as is_list, bool_or(type = 'DOUBLE') as has_floats
from entries
group by name
order by min(position), name
{% endmacro %}

{% macro read_objects(paths, is_array, columns, float_keys) %}
-- Out: a raw table with a row for each object.
select
{% for column in columns %}
{% set name = "stored_%d" % loop.index0 %}
    {{ name if column.name not in float_keys
        else d.map(name, "member", json_to_text("member")) if column.kind == "list" else json_to_text(name) }}
        as field_{{ loop.index0 }},
{% endfor %}
    file_index
from read_json(
    {{ common_arguments(paths, is_array) }}, records = true,
    columns = {
{% for column in columns %}
        {{ column.name | literal }}:
            '{{ "json" if column.name in float_keys else "varchar" }}{{ "[]" if column.kind == "list" }}',
{% endfor %}
    }
) as {{ source_alias(columns) }}
{% endmacro %}

{% macro read_lists(paths, is_array, has_floats) %}
-- Out: a row for each list.
select {{ d.map("members", "member", json_to_text("member")) if has_floats else "members" }} as cells, file_index
from read_json(
    {{ common_arguments(paths, is_array) }}, records = false,
    columns = { 'members': '{{ "json" if has_floats else "varchar" }}[]' })
{% endmacro %}

{% macro read_python_lists(paths) %}
-- In: files of `{"cells": [...]}` lines. Out: a row for each line.
select cells, file_index
from read_json({{ common_arguments(paths, false) }}, records = true, columns = { 'cells': 'varchar[]' })
{% endmacro %}
