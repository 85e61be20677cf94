{# The statements of the DuckDB engine alone. #}

{# Strings as an enum type, so that lists of them are stored, joined and sorted as small integers. #}
{% macro create_enum(name, texts) %}
create temp type {{ name }} as enum ({{ texts }})
{% endmacro %}

{% macro repartition_table(table) %}with vectors as materialized (from {{ table }}) from vectors{% endmacro %}

{% macro list_optimizer_passes() %}select name from duckdb_optimizers(){% endmacro %}

{# `path` is temporary already, so DuckDB needs no temporary file. A small row group is written from cache. #}
{% macro write_file(query, path, format) %}
copy (
{{ query }}
) to {{ path | string | literal }} (format {{ format }}, use_tmp_file false
    {{- ", row_group_size 61440" if format == "parquet" }})
{% endmacro %}

{# The rows of `table`, with cells that CSV or JSON can hold without loss, and that no spreadsheet runs. #}
{% macro escape_cells(table, columns, format) %}
select
{% for column in columns %}
{% set name = column.name | identifier %}
{% if format == "csv" and column.kind == "list" %}
    to_json({{ name }})
{%- elif format == "csv" and column.kind == "text" %}
    {# A spreadsheet would run such text as a formula, unless it is a plain number. #}
    case when regexp_matches({{ name }}, '^[-+=@\t\r]') and not regexp_full_match({{ name }}, '[-+]?[\d.]+')
         then '''' || {{ name }} else {{ name }} end
{%- elif format == "json" and column.name in ("conviction", "odds_ratio") %}
    {# JSON has no infinity, but parsers read this number as it. #}
    case when isinf({{ name }}) then cast('1e999' as json) else to_json({{ name }}) end
{%- else %}
    {{ name }}
{%- endif %} as {{ name }}{{ "," if not loop.last }}
{% endfor %}
from {{ table }} as result_rows
{% endmacro %}

{# One row: the rows of `table` in order as JSON, and their types. No user's column may have the alias. #}
{% macro serialize_rows(table) %}
with numbered as (
    select fim_sql_row, row_number() over () as number from {{ table }} as fim_sql_row
)
select
    (select coalesce(to_json(list(fim_sql_row order by number)), '[]') from numbered) as json,
    (select json_array(json_group_object(column_name, column_type)) from (describe {{ table }})) as structure
{% endmacro %}

{# The inverse of `serialize_rows`. #}
{% macro deserialize_rows(rows) %}
-- These rows came from a source that a script cannot read again.
select unnest(from_json({{ rows.json | literal }}, {{ rows.structure | literal }}), max_depth := 2)
{% endmacro %}

{# One row: the syntax tree of `statement` as JSON, or the parser's error. #}
{% macro serialize_statement(statement) %}
select json_serialize_sql(cast({{ statement | literal }} as varchar), skip_null := true, skip_empty := true)
{% endmacro %}

{% macro list_overloads(function_name) %}
select parameter_types from duckdb_functions() where function_name = {{ function_name | literal }}
{% endmacro %}
