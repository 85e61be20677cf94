{# Generic queries of the mining stage. #}

{% macro semi_join(table, others) %}
select * from {{ table }} as unfiltered where signature in (select signature from {{ others }} as others)
{% endmacro %}

{% macro aggregate(table, expression) %}select {{ expression }} as value from {{ table }} as aggregated{% endmacro %}

{% macro list_codes(table) %}select {{ d.collect("distinct code") }} as codes from {{ table }} as coded{% endmacro %}

{# No rows, with the columns `signature` and `column`. #}
{% macro no_rows(column, type) %}
select cast(0 as bigint) as signature, cast(0 as {{ type }}) as {{ column }} where false
{% endmacro %}
