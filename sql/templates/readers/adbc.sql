{# Statements that are sent to any database behind ADBC. `rows` is a table name or a subquery. #}

{% macro table_name(name_parts) %}{{ name_parts | map("identifier") | join(".") }}{% endmacro %}

{# The line break ends any comment in the user's query. #}
{% macro subquery(query) %}
(
{{ query }}
)
{% endmacro %}

{% macro select_no_rows(rows) %}select * from {{ rows }} as source where 1 = 0{% endmacro %}

{# Out: some columns. Unlike a bare name in double quotes, a qualified one is never taken for a string. #}
{% macro select_columns(rows, names, indexes, limit) %}
select {% for index in indexes %}source.{{ names[index] | identifier }}{{ ", " if not loop.last }}{% endfor %}

from {{ rows }} as source
{{ "limit %d" % limit if limit }}
{% endmacro %}
