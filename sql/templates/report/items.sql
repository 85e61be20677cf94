{# Counts of a report's items. `items` and `itemsets` are the run's result tables. #}

{# Every row of a report has a segment, which is null in a run without segments. #}
{% macro segment_column(is_segmented) -%}
{{ "segment" if is_segmented else "cast(null as string)" }} as segment
{%- endmacro %}

{# Out: the `limit` commonest (segment, item) rows, of one segment if it is named, with their `sales_rank`. #}
{% macro best_sellers(items, segment, limit, is_segmented) %}
select *, row_number() over (order by support_count desc, item, segment) as sales_rank
from (
    select {{ segment_column(is_segmented) }}, cast(item as string) as item, support_count, support
    from {{ items }} as items
    {{ "where segment = " ~ segment | literal if segment }}
    order by support_count desc, item, segment
    limit {{ limit }}
) as best_sellers
{% endmacro %}

{% macro item_totals(items, segment) %}
select cast(item as string) as item, cast(sum(support_count) as bigint) as support_count
from {{ items }} as items
{{ "where segment = " ~ segment | literal if segment }}
group by item
{% endmacro %}

{% macro segment_item_counts(items, is_segmented) %}
select {{ segment_column(is_segmented) }}, count(*) as items, cast(coalesce(sum(support_count), 0) as bigint) as lines
from {{ items }} as items
{{ "group by segment" if is_segmented }}
{% endmacro %}

{% macro segments_with_pairs(itemsets, is_segmented) %}
select distinct {{ segment_column(is_segmented) }} from {{ itemsets }} as itemsets where size > 1
{% endmacro %}

{# In: the rows of `related`, and best sellers. Out: the best sellers' rows that come from the baskets and exceed
   their expected count, in the order of their lists. #}
{% macro bought_together(related, products, is_segmented) %}
select products.segment, products.item, related.related as other, related.support_count, related.adjusted_lift
from {{ related }} as related
join {{ products }} as products
    on products.item = related.item{{ " and products.segment is not distinct from related.segment" if is_segmented }}
where related.source = 'bought together' and related.adjusted_lift > 1
order by related.rank
{% endmacro %}

{# In: `item` and `value` of one attribute. Out: one row. A price or a weight is numeric, and so no category. #}
{% macro attribute_counts(values) %}
select
    count(distinct item) as item_count,
    count(distinct value) as value_count,
    count(case when value like '%.%' then try_cast(value as double) end) > 0 as is_numeric
from {{ values }} as attribute_values
{% endmacro %}
