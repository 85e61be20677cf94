{# Parquet files. `hive_partitioning` would make a column of every directory in a path, above the one that the user
   named too, and would overwrite a stored column of the same name. #}
{% from "readers/raw_table.sql" import indexed_fields, path_list, source_alias %}

{% macro read_file(paths) %}
-- Out: the rows of one file, with its own column names.
select * from read_parquet({{ path_list(paths) }}, hive_partitioning = false)
{% endmacro %}

{% macro read_fields(paths, columns, partition_patterns, null_values) %}
-- Out: a raw table of files with one schema, and a column for each pattern that extracts a value from the path.
select
{{ indexed_fields(columns, is_aliased=true) }},
{% for pattern in partition_patterns %}
{% set value = "regexp_extract(fim_sql_path, %s, 1)" % pattern | literal %}
    case when {{ value }} not in ({{ null_values | map("literal") | join(", ") }})
         then url_decode({{ value }}) end as field_{{ columns | length + loop.index0 }},
{% endfor %}
    file_index
from read_parquet(
    {{ path_list(paths) }}, hive_partitioning = false{{ ", filename = 'fim_sql_path'" if partition_patterns }}
) as {{ source_alias(columns) }}
{% endmacro %}

{% macro group_by_schema(paths) %}
-- Out: a row for each distinct schema, with the files that have it.
with schemas as (
    select file_name, list(hash(name, type, converted_type, logical_type, precision, scale, num_children)) as fields
    from parquet_schema({{ path_list(paths) }})
    group by file_name
)
select list(file_name) as paths from schemas group by fields
{% endmacro %}

{% macro list_fields(paths) %}
-- Out: a row for each field of one file's schema, depth first from its root.
select name, precision, num_children from parquet_schema({{ path_list(paths) }})
{% endmacro %}

{% macro replace_null_partitions(table, width, indexes) %}
-- In: a raw table whose partitions Spark has read. Out: the same, with null for a directory such as `store=NULL`.
select
{% for index in range(width) %}
    {{ "nullif(field_%d, 'NULL')" % index if index in indexes else "field_%d" % index }}
        as field_{{ index }}{{ "," if not loop.last }}
{% endfor %}
from {{ table }} as raw_table
{% endmacro %}
