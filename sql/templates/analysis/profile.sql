{# Statistics of baskets and items. #}

{# A row for each basket size, with the number of `baskets` of that size, and of that size or less. #}
{% macro count_basket_sizes(baskets) %}
with sizes as (
    select size, count(*) as baskets
    from (select {{ d.length("codes") }} as size from {{ baskets }} as baskets) as sized
    group by size
)
select size, baskets, sum(baskets) over (order by size) as cumulative_count from sizes order by size
{% endmacro %}

{# The five largest baskets that have over `min_size` items. #}
{% macro find_largest_baskets(baskets, min_size) %}
select cast(basket as string) as basket, {{ d.length("codes") }} as size
from {{ baskets }} as baskets
where {{ d.length("codes") }} > {{ min_size }}
order by size desc, basket
limit 5
{% endmacro %}

{# The first rows of the result table of `items`, in a run without segments. #}
{% macro list_frequent_items(items, limit) %}
select item, support_count, support from {{ items }} as items order by support_count desc, item limit {{ limit }}
{% endmacro %}

{# One row, with a column for each of `min_counts`: the number of `rows` that reach it. #}
{% macro count_frequent(rows, min_counts) %}
select
{% for min_count in min_counts %}
    count(case when support_count >= {{ min_count }} then 1 end) as at_{{ min_count }}{{ "," if not loop.last }}
{% endfor %}
from {{ rows }} as itemsets
{% endmacro %}
