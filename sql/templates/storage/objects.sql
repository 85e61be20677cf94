{# Statements on the objects of a user's DuckDB database. `marker` identifies an object as fim-sql's. #}

{% macro qualified_name(parts) %}{{ parts | map("identifier") | join(".") }}{% endmacro %}

{% macro in_schema(catalog, schema) -%}
database_name = {{ catalog | literal }} and lower(schema_name) = lower({{ schema | literal }})
{%- endmacro %}

{% macro list_tables_and_views(catalog, schema, includes_temporary) %}
select name, kind, comment, coalesce(sql, '') as definition
from (
    select database_name, schema_name, table_name as name, 'table' as kind, comment, sql, temporary
    from duckdb_tables()
    union all
    select database_name, schema_name, view_name as name, 'view' as kind, comment, sql, temporary
    from duckdb_views()
    where not internal
) as objects
where {{ in_schema(catalog, schema) }}{{ " or temporary" if includes_temporary }}
{% endmacro %}

{% macro list_macros(catalog, schema) %}
select function_name as name, 'macro table' as kind, comment, coalesce(macro_definition, '') as definition
from duckdb_functions()
where {{ in_schema(catalog, schema) }}
{% endmacro %}

{% macro list_column_comments(catalog, schema) %}
select table_name, column_name, comment
from duckdb_columns()
where {{ in_schema(catalog, schema) }} and comment is not null
{% endmacro %}

{% macro list_run_tables(catalog) %}
select schema_name as schema, table_name as name, comment, sql
from duckdb_tables()
where database_name = {{ catalog | literal }} and ends_with(table_name, '_run')
order by schema_name, table_name
{% endmacro %}

{% macro create_schema(name) %}create schema if not exists {{ name }}{% endmacro %}

{% macro marker_constraint(marker) %}check ({{ marker | literal }} is not null){% endmacro %}

{% macro create_view(name, query, marker) %}
create view {{ name }} as
select * from {{ query }} as {{ marker | identifier }}
{% endmacro %}

{% macro create_macro(name, parameters, query, guard, marker) %}
create macro {{ name }}({{ parameters | join(", ") }}) as table
select * from {{ query }} as {{ marker | identifier }}
where {{ guard }}
{% endmacro %}

{% macro add_comments(kind, name, comment, column_comments) %}
{% for column, column_comment in column_comments.items() %}
comment on column {{ name }}.{{ column | identifier }} is {{ column_comment | literal }};
{% endfor %}
comment on {{ kind }} {{ name }} is {{ comment | literal }}
{% endmacro %}

{# Within a stored macro: the table of the run whose prefix is the argument `run`, or else `default`. #}
{% macro run_table(suffix, default) %}
query_table(coalesce(run || '_{{ suffix }}', {{ default | literal }}))
{% endmacro %}

{% macro identity(column) %}select true as {{ column | identifier }}{% endmacro %}

{# `typeof` binds its argument and never runs it, so this fails at once or costs nothing. #}
{% macro identity_guard(identity, column) -%}
typeof((select columns([{{ column | literal }}]) from {{ identity }})) is not null
{%- endmacro %}
