{# Statements on a user's DuckDB database. `alias` is its catalog's name if it is attached to the engine. #}

{% macro attach(path, alias, writable, storage_version) %}
attach {{ path | string | literal }} as {{ alias }} (type duckdb{{ ", read_only" if not writable }}
    {{- ", storage_version " ~ storage_version | literal if storage_version }})
{% endmacro %}

{% macro detach(alias) %}detach database if exists {{ alias }}{% endmacro %}

{% macro checkpoint(alias) %}checkpoint {{ alias or "" }}{% endmacro %}

{# Outside a transaction, each statement gets a new id. #}
{% macro transaction_id() %}select txid_current() as id{% endmacro %}

{% macro describe_catalog(alias) %}
select database_name as name, {{ "'main'" if alias else "current_schema()" }} as schema, type, readonly as is_read_only
from duckdb_databases()
where database_name = {{ alias | literal if alias else "current_database()" }}
{% endmacro %}

{% macro describe_query(query) %}
select column_name as name, column_type as type from (describe {{ query }}
)
{% endmacro %}

{% macro create_table(name, columns, constraint) %}
create table {{ name }} (
{% for column in columns %}
    {{ column.name | identifier }} {{ column.type }},
{% endfor %}
    {{ constraint }}
)
{% endmacro %}

{% macro insert_rows(name, query) %}
insert into {{ name }}
{{ query }}
{% endmacro %}
