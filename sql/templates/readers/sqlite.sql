{# Statements that are sent to SQLite. #}

{# A writer locks the file only while it commits, so wait for it, as Python's sqlite3 module does. #}
{% macro prepare_session() %}pragma busy_timeout = 5000{% endmacro %}

{# This fails on a locked file, on which a backup would block indefinitely. #}
{% macro probe_lock() %}select count(*) from sqlite_master{% endmacro %}

{# Out: a row for each table and view, and whether its unqualified name resolves to it. #}
{% macro list_tables() %}
select schema, name, true from pragma_table_list where name not like 'sqlite\_%' escape '\' order by name
{% endmacro %}

{# Out: some columns, all as text. A column may mix types, and the driver would infer one from its first rows, in
   which even NULL counts as an integer; so NULL is sent as empty text. 7.0 and 7 are one value. #}
{% macro select_columns(rows, names, indexes, limit) %}
select
{% for index in indexes %}
{% set cell = "source." ~ names[index] | identifier %}
    case typeof({{ cell }})
        when 'null' then ''
        when 'blob' then hex({{ cell }})
        when 'real' then iif({{ cell }} = cast({{ cell }} as integer),
                             cast(cast({{ cell }} as integer) as text), cast({{ cell }} as text))
        else cast({{ cell }} as text) end{{ "," if not loop.last }}
{% endfor %}
from {{ rows }} as source
{{ "limit %d" % limit if limit }}
{% endmacro %}
