{# Queries that find the files behind users' SQL. #}

{% macro parse(sql) %}select json_serialize_sql(cast({{ sql | literal }} as varchar)) as tree{% endmacro %}

{% macro unparse(tree) %}select json_deserialize_sql(cast({{ tree | literal }} as json)) as sql{% endmacro %}

{% macro wrap_statement(sql) %}{{ "select * " if sql.startswith("from ") }}{{ sql }}{% endmacro %}

{% macro file_search_path() %}select current_setting('file_search_path'){% endmacro %}

{% macro list_views() %}select view_name, sql from duckdb_views() where not internal{% endmacro %}

{% macro list_macros() %}
select function_name, parameters, if(function_type = 'macro', 'select ', '') || macro_definition
from duckdb_functions()
where not internal and macro_definition is not null
{% endmacro %}
