{# The selected itemsets, and whether each is closed or maximal. #}
{% from "mining/macros.sql" import add_required_items, satisfies_constraints %}

{% macro selected_itemsets(itemsets, segments, constraints, type, sorts_items) %}
-- The itemsets of a search that are within the limits and satisfy the constraints, with the required items added.
{% set size = "%s + %d" % (d.length("itemsets.items"), constraints.required | length) %}
select
    itemsets.signature,
    itemsets.segment_id,
    {{ add_required_items("itemsets.items", constraints, type) if sorts_items or constraints.required else "items" }}
        as items,
    cast({{ size }} as integer) as size,
    itemsets.support_count
from {{ itemsets }} as itemsets
join {{ segments }} as segments on segments.segment_id = itemsets.segment_id
where itemsets.support_count >= segments.min_count
  and {{ size }} <= coalesce(segments.max_size, 2147483647)
  and {{ satisfies_constraints("itemsets.items", constraints, 1) }}
{% endmacro %}

{% macro immediate_subsets(itemsets, items) %}
-- A row for each itemset and item: the subset without that item.
select
    removals.signature as superset,
    removals.support_count as superset_count,
    {{ d.xor("removals.signature", "items.signature") }} as signature,
    {{ d.filter("removals.items", "other", "other <> removals.item") }} as items
from (
    select signature, support_count, items, {{ d.unnest("items") }} as item from {{ itemsets }} as itemsets
) as removals
join {{ items }} as items on items.item = removals.item
{% endmacro %}

{% macro flags_from_subsets(itemsets, subsets) %}
-- `itemsets` must include every frequent superset of each. A superset with the same support count, or any frequent
-- superset, implies such a superset with one more item.
with best_supersets as (
    select signature, max(superset_count) as support_count from {{ subsets }} as subsets group by signature
)
select
    itemsets.signature,
    coalesce(best_supersets.support_count < itemsets.support_count, true) as is_closed,
    best_supersets.signature is null as is_maximal
from {{ itemsets }} as itemsets
left join best_supersets on best_supersets.signature = itemsets.signature
{% endmacro %}

{% macro flags_from_lists(itemsets, closed, maximal) %}
select
    signature,
    signature in (select signature from {{ closed }} as closed) as is_closed,
    signature in (select signature from {{ maximal }} as maximal) as is_maximal
from {{ itemsets }} as itemsets
{% endmacro %}
