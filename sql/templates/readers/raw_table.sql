{# Statements on a raw table, whose columns are `field_0`, `field_1` and so on. #}

{# A list of paths. Thousands of literals are slow to render and to parse, and no normalized path has `/./`. #}
{% macro path_list(paths) -%}
{% if paths | length < 50 %}{{ d.list(paths | map("literal")) }}
{%- else %}string_split({{ paths | join("/./") | literal }}, '/./'){% endif %}
{%- endmacro %}

{# Older writers store text as binary. Bytes that are not UTF-8 stay distinct, as escapes. #}
{% macro decode_bytes(bytes) %}coalesce(try(decode({{ bytes }})), cast({{ bytes }} as string)){% endmacro %}

{# The alias of a file reader. It renames the columns, so that none of them hides the virtual `file_index`. #}
{% macro source_alias(columns) -%}
source({% for _ in columns %}stored_{{ loop.index0 }}{{ ", " if not loop.last }}{% endfor %})
{%- endmacro %}

{% macro indexed_fields(columns, is_aliased=false) -%}
{% for column in columns %}
{% set name = "stored_%d" % loop.index0 if is_aliased else "source." ~ column.name | identifier %}
    {{ decode_bytes(name) if column.kind == "binary"
        else d.map(name, "bytes", decode_bytes("bytes")) if column.element == "binary" else name }}
        as field_{{ loop.index0 }}{{ "," if not loop.last }}
{% endfor %}
{%- endmacro %}

{% macro rename_by_index(table, columns) %}
-- In: a table with the user's column names. Out: the same rows, as a raw table.
select
{{ indexed_fields(columns) }}
from {{ table }} as source
{% endmacro %}

{% macro wrap_lists(table) %}
-- In: the list `cells`. Out: a raw table with that one column.
select cells as field_0, file_index from {{ table }} as lists
{% endmacro %}

{% macro select_fields(table, indexes) %}
-- In: a raw table. Out: some of its columns.
select {% for index in indexes %}field_{{ index }}, {% endfor %}file_index
from {{ table }} as raw_table
{% endmacro %}

{% macro sample(table, kinds, limit) %}
-- In: a raw table. Out: some columns of its first rows. Other types become text, which needs no Python package.
select
{% for index, kind in kinds.items() %}
    {{ "cast(field_%d as string)" % index if kind == "other" else "field_%d" % index }}
        as field_{{ index }}{{ "," if not loop.last }}
{% endfor %}
from {{ table }} as raw_table
limit {{ limit }}
{% endmacro %}

{% macro count_cells(table) %}
-- In: a raw table. Out: one row of counts. The statement fails unless every cell can be parsed.
select count(columns(*)) from {{ table }} as raw_table
{% endmacro %}

{% macro read_named_table(name_parts) %}select * from {{ name_parts | map("identifier") | join(".") }}{% endmacro %}

{% macro read_query(query) %}{{ query }}{% endmacro %}
