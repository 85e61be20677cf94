{# The evidence for the notices about a run. #}

{# Up to three pairs of `items` that differ only by case, each with the number of such pairs. #}
{% macro find_case_collisions(items) %}
with collisions as (
    select min(item) as item, max(item) as other, min(code) as code
    from {{ items }} as items
    group by lower(item)
    having count(*) > 1
)
select item, other, count(*) over () as collision_count from collisions order by code limit 3
{% endmacro %}

{# One row: the largest size, and the highest count among all `itemsets` and among those of two or more items. #}
{% macro summarize_itemsets(itemsets) %}
select
    coalesce(max(size), 0) as max_size,
    max(support_count) as max_count,
    max(case when size >= 2 then support_count end) as max_pair_count
from {{ itemsets }} as itemsets
{% endmacro %}

{# One row: the highest confidence and the highest lift of `rules`. #}
{% macro summarize_rules(rules) %}
select max(confidence) as confidence, max(lift) as lift from {{ rules }} as rules
{% endmacro %}
