{% from "analysis/selection.sql" import basket_key_order %}

{# The baskets of `source` that hold all of `codes`; with a `limit`, the first by segment and key. #}
{% macro select_matching_baskets(source, codes, limit) %}
select segment_id, basket, {{ "customer, " if source.has_customers }}{{ "time, " if source.has_times }}codes
from {{ source.baskets }} as baskets
where true
{% for code in codes %}
  and {{ d.contains("codes", code) }}
{% endfor %}
{% if limit %}
order by segment_id, {{ basket_key_order("basket") }}
limit {{ limit }}
{% endif %}
{% endmacro %}

{# A row for each of the materialized `baskets`, with the sorted names of those of its items that `source` has. #}
{% macro list_baskets(baskets, source) %}
with item_lists as (
    select lines.basket_id, {{ d.sort(d.collect("items.item")) }} as items
    from (
        select basket_id, {{ d.unnest("codes") }} as code
        from (select {{ d.row_id() }} as basket_id, codes from {{ baskets }} as baskets) as numbered
    ) as lines
    join {{ source.items }} as items on items.code = lines.code
    group by lines.basket_id
)
select
    {{ "segments.segment, " if source.is_segmented }}baskets.basket,
    {{ "baskets.customer, " if source.has_customers }}{{ "baskets.time, " if source.has_times }}
    coalesce(item_lists.items, {{ d.empty_list("string") }}) as items
from (select {{ d.row_id() }} as basket_id, * from {{ baskets }} as baskets) as baskets
join {{ source.segments }} as segments on segments.segment_id = baskets.segment_id
left join item_lists on item_lists.basket_id = baskets.basket_id
order by baskets.segment_id, {{ basket_key_order("baskets.basket") }}
{% endmacro %}
