{# The counts behind the charts of baskets. A scope is a set of segments that has charts of its own. #}

{# Out: a row for each segment of each scope: all segments together, and each of the `limit` largest alone.
   If `segment` is named, it is the only one. #}
{% macro chart_scopes(segments, segment, all_baskets_scope, limit) %}
select {{ all_baskets_scope }} as scope, segment_id, segment from {{ segments }} as segments
{% if segment %}
where segment = {{ segment | literal }}
{% elif limit %}
union all
select segment_id as scope, segment_id, segment
from (select * from {{ segments }} as segments order by baskets desc, segment_id limit {{ limit }}) as largest
{% endif %}
{% endmacro %}

{# In: the result table of items. Out: the `limit` commonest items of each scope, with `item_index` from 0. #}
{% macro top_items(items, codes, scopes, limit, is_segmented) %}
with counts as (
    select scopes.scope, items.item, cast(sum(items.support_count) as bigint) as support_count
    from {{ items }} as items
    join {{ scopes }} as scopes on {{ "scopes.segment is not distinct from items.segment" if is_segmented else "true" }}
    group by scopes.scope, items.item
),
ranked as (
    select *, cast(row_number() over (partition by scope order by support_count desc, item) as integer) as rank
    from counts
)
select ranked.scope, rank - 1 as item_index, cast(ranked.item as string) as item, codes.code, ranked.support_count
from ranked
join {{ codes }} as codes on codes.item = ranked.item
where ranked.rank <= {{ limit }}
{% endmacro %}

{# In: baskets, and `top_items`. Out: the basket count of each pair of those that occurs, frequent or not.
   A basket becomes a bit mask of its top items, so that equal baskets are expanded into pairs only once. #}
{% macro top_item_pairs(baskets, scopes, items) %}
with masks as (
    select items.scope, bit_or({{ d.bit("items.item_index") }}) as mask
    from (select segment_id, basket, {{ d.unnest("codes") }} as code from {{ baskets }} as baskets) as lines
    join {{ scopes }} as scopes on scopes.segment_id = lines.segment_id
    join {{ items }} as items on items.scope = scopes.scope and items.code = lines.code
    group by items.scope, lines.segment_id, lines.basket
),
mask_counts as (
    select scope, mask, count(*) as basket_count from masks group by scope, mask
)
select x.scope, x.item_index, y.item_index as other_index, cast(sum(basket_count) as bigint) as support_count
from mask_counts
join {{ items }} as x on x.scope = mask_counts.scope and (mask & {{ d.bit("x.item_index") }}) <> 0
join {{ items }} as y on y.scope = mask_counts.scope and (mask & {{ d.bit("y.item_index") }}) <> 0
where x.item_index < y.item_index
group by x.scope, x.item_index, y.item_index
order by x.scope, x.item_index, y.item_index
{% endmacro %}

{% macro scope_baskets(baskets, scopes, scope) %}
select codes from {{ baskets }} as baskets
where segment_id in (select segment_id from {{ scopes }} as scopes where scope = {{ scope }})
{% endmacro %}
