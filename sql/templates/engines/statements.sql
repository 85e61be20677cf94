{# The statements that sessions and engines share. #}

{# `kind` is a table, a view or a temp table. #}
{% macro create(kind, name, query) %}
create {{ kind }} {{ name }} as
{{ query }}
{% endmacro %}

{% macro drop(kind, name) %}drop {{ kind }} {{ name }}{% endmacro %}

{% macro configure(settings) %}
{% for name, value in settings.items() %}
set {{ name }} = {{ value | literal if value is string else value | lower }}{{ ";" if not loop.last }}
{% endfor %}
{% endmacro %}

{% macro union(tables, columns) %}
{% for table in tables %}
select {{ columns }} from {{ table }} as part{{ "\nunion all" if not loop.last }}
{% endfor %}
{% endmacro %}

{% macro limit_rows(table, limit) %}select * from {{ table }} as part limit {{ limit }}{% endmacro %}

{% macro filter_rows(table, condition) %}select * from {{ table }} as part where {{ condition }}{% endmacro %}

{% macro resources() %}
select current_setting('threads') as threads, current_setting('memory_limit') as memory_limit
{% endmacro %}

{% macro list_tables() %}select distinct table_name as name from information_schema.tables order by name{% endmacro %}
