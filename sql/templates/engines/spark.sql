{# The statements of the Spark engine alone. #}

{# Replaces a view and its comment in one step. #}
{% macro replace_view(name, query, comment) %}
create or replace view {{ name }} comment {{ comment | literal }} as
{{ query }}
{% endmacro %}

{# For DuckDB: the Parquet files that Spark's executors wrote, in order. #}
{% macro read_staged_files(paths) %}
select * from read_parquet({{ d.list(paths | map("literal")) }}, hive_partitioning = false)
{% endmacro %}

{# At most one line of CSV files that Spark would silently misread. It replaces bytes that are not UTF-8, and ends a
   row at a line break inside quotes. #}
{% macro find_unreadable_line(lines, delimiter) %}
{% set separator = "\\x{%s}" % delimiter.encode("utf-32-be").hex().lstrip("0") %}
{% set quoted = ' *"(?:[^"]++|"")*+' %}
{% set ends_inside_quotes = '^(?:(?:%s"|(?! *"))[^%s]*+%s)*+%s$' % (quoted, separator, separator, quoted) %}
select make_valid_utf8(value) as line, is_valid_utf8(value) as is_utf8
from {{ lines }} as lines
where not is_valid_utf8(value) or (contains(value, '"') and value rlike {{ ends_inside_quotes | literal }})
limit 1
{% endmacro %}
