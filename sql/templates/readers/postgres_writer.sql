{# Writing a table to PostgreSQL. `table` and `staging` are quoted names, and `marker` is a constraint name. #}

{# Writers of one table run one after the other, even if it does not exist yet. #}
{% macro lock_table_name(marker) %}select 1 from pg_advisory_xact_lock(hashtext({{ marker | literal }})){% endmacro %}

{# Out: no row if there is no such relation. Otherwise, whether it has the marker, and its schema. #}
{% macro describe_target() %}
select
    exists (select from pg_catalog.pg_constraint where conrelid = pg_class.oid and conname = $2),
    cast(nspname as text)
from pg_catalog.pg_class join pg_catalog.pg_namespace on pg_namespace.oid = relnamespace
where pg_class.oid = to_regclass($1)
{% endmacro %}

{% macro list_columns() %}
select cast(attname as text), format_type(atttypid, atttypmod)
from pg_catalog.pg_attribute
where attrelid = to_regclass($1) and attnum > 0 and not attisdropped
order by attnum
{% endmacro %}

{# Out: whether the role may create tables in a schema, or in the default one; null if that does not exist. #}
{% macro check_schema() %}
select (select has_schema_privilege(oid, 'create') from pg_catalog.pg_namespace
        where nspname = coalesce(nullif($1, ''), current_schema()))
{% endmacro %}

{% macro delete_rows(table) %}delete from {{ table }}{% endmacro %}

{% macro copy_rows(table, staging) %}insert into {{ table }} select * from {{ staging }}{% endmacro %}

{% macro drop_table(table) %}drop table if exists {{ table }}{% endmacro %}

{% macro rename_table(staging, name) %}alter table {{ staging }} rename to {{ name | identifier }}{% endmacro %}

{% macro add_marker(table, marker) %}alter table {{ table }} add constraint {{ marker }} check (true){% endmacro %}
