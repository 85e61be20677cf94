{# The rows of `fim_levels`. #}

{% macro count_rows(value) -%}
{{ value if value is number else "(select count(*) from %s as counted)" % value }}
{%- endmacro %}

{% macro levels(rows) %}
-- A row for each itemset size. Candidates are never stored, so they are joined and pruned again to be counted.
-- An itemset that is inferred from a hypercube counts as a candidate that was not pruned.
{% for row in rows %}
select
    {{ row.size }} as size,
    cast({{ count_rows(row.joined) }} + {{ row.inferred_count }} as bigint) as candidates,
    cast({{ count_rows(row.joined) ~ " - " ~ count_rows(row.unpruned) if row.unpruned else 0 }} as bigint) as pruned,
    cast({{ row.frequent_count }} as bigint) as frequent,
    cast({{ row.seconds }} as double) as seconds,
    {{ row.kernel | literal }} as kernel,
    {{ row.reason | literal }} as reason
{{ "union all" if not loop.last }}
{% else %}
select 0 as size, cast(0 as bigint) as candidates, cast(0 as bigint) as pruned, cast(0 as bigint) as frequent,
       cast(0 as double) as seconds, '' as kernel, '' as reason
where false
{% endfor %}
order by size
{% endmacro %}

{% macro pairs_in_frequent_buckets(frequent_buckets, singletons, buckets) %}
-- The pairs of frequent items that hash to a frequent bucket. The hash is inverted, since the pruned pairs are too
-- many to list.
{% set code_count = buckets.code_count %}
{% set slots = d.series("bucket", "cast(%d as bigint)" % code_count ** 2, buckets.count - buckets.exact_count) %}
with frequent as (
    select segment_id, cast(bucket as bigint) as bucket from {{ frequent_buckets }} as frequent_buckets
),
slots as (
    select segment_id, bucket as slot from frequent where bucket < {{ buckets.exact_count }}
{% if buckets.has_shared %}
    union all
    select segment_id, {{ d.unnest(slots) }} as slot from frequent where bucket >= {{ buckets.exact_count }}
{% endif %}
),
pairs as (
    select segment_id, slot % {{ code_count }} as rarer, {{ d.quotient("slot", code_count) }} as commoner from slots
)
select pairs.*
from pairs
join {{ singletons }} as x on x.segment_id = pairs.segment_id and x.code = pairs.rarer
join {{ singletons }} as y on y.segment_id = pairs.segment_id and y.code = pairs.commoner
where pairs.commoner < pairs.rarer
{% endmacro %}
