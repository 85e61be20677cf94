{# PCY's hash. Pairs have slots in the order of their commoner item. The first `exact_count` slots
   are buckets of their own, and the other slots map to the shared buckets by modulo. #}
{% macro slot(rarer, commoner, buckets) -%}
{% set type = "integer" if buckets.code_count ** 2 + buckets.count < 2 ** 31 else "bigint" %}
(cast({{ commoner }} as {{ type }}) * {{ buckets.code_count }} + {{ rarer }})
{%- endmacro %}

{# The index among the shared buckets. #}
{% macro shared_bucket(rarer, commoner, buckets) -%}
{% set offset = "%s - %d" % (slot(rarer, commoner, buckets), buckets.exact_count) %}
{{ d.array_key(offset, buckets.count - buckets.exact_count, buckets.code_count ** 2) }}
{%- endmacro %}

{% macro bucket(rarer, commoner, buckets) -%}
case when {{ commoner }} < {{ buckets.exact_item_count }} then {{ slot(rarer, commoner, buckets) }}
{%- if buckets.has_shared %} else {{ buckets.exact_count }} + {{ shared_bucket(rarer, commoner, buckets) }}
{%- endif %} end
{%- endmacro %}
