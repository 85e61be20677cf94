{# Closed and maximal itemsets, from the hypercubes of a search. #}

{% macro untested_nodes(nodes) %}
select signature, code, in_head, cast(null as bigint) as tidset_hash from {{ nodes }} as nodes
{% endmacro %}

{% macro closure_candidates(hypercubes) %}
-- The longest itemset of each hypercube, with the `core` that it extends.
select
    {{ d.xor("signature", "extension_signature") }} as signature,
    signature as core, segment_id, support_count, tidset_hash,
    {{ d.concat("items", "extensions") }} as items,
    {{ d.length("items") }} as core_size,
    {{ d.length("items") }} + {{ d.length("extensions") }} as size
from {{ hypercubes }} as hypercubes
{% endmacro %}

{% macro closed_itemsets(candidates, items, tests_every_item) %}
-- Of the candidates with one tidset, only the longest can be closed. It is closed unless another candidate with its
-- support count has one more core item. The kernels test all items but those rarer than the first, so that item is
-- the first, unless they tested nothing.
with duplicates as (
    select tidset_hash, max(size) as max_size
    from {{ candidates }} as candidates
    where tidset_hash is not null
    group by tidset_hash
    having count(*) > 1
),
subsets as (
    select {{ d.xor("removals.signature", "items.signature") }} as signature, removals.support_count
    from (
        select
            signature, support_count,
            {{ d.unnest(d.first_elements("items", "core_size")) if tests_every_item
               else d.element("items", 1) }} as item
        from {{ candidates }} as candidates
    ) as removals
    join {{ items }} as items on items.item = removals.item
)
select candidates.*
from {{ candidates }} as candidates
left join duplicates on duplicates.tidset_hash = candidates.tidset_hash
where candidates.size >= coalesce(duplicates.max_size, 0)
  and not exists (
    select 1 from subsets
    where subsets.signature = candidates.signature and subsets.support_count = candidates.support_count
)
{% endmacro %}

{% macro leaves(closed, nodes, segments) %}
-- The frequent closed itemsets with no frequent child among `nodes`. Every frequent itemset is a subset of one.
with parents as (
    select distinct nodes.parent
    from {{ nodes }} as nodes
    join {{ segments }} as segments on segments.segment_id = nodes.segment_id
    where nodes.support_count >= segments.min_count
)
select closed.*
from {{ closed }} as closed
join {{ segments }} as segments on segments.segment_id = closed.segment_id
where closed.support_count >= segments.min_count
  and not exists (select 1 from parents where parents.parent = closed.core)
{% endmacro %}

{% macro leaf_cores(leaves) %}
select core as signature, {{ d.first_elements("items", "core_size") }} as items from {{ leaves }} as leaves
{% endmacro %}

{% macro leaf_baskets(leaves, items) %}
-- A basket for each leaf.
select lines.segment_id, {{ d.collect("items.code") }} as codes
from (select signature, segment_id, {{ d.unnest("items") }} as item from {{ leaves }} as leaves) as lines
join {{ items }} as items on items.item = lines.item
group by lines.signature, lines.segment_id
{% endmacro %}

{% macro maximal_itemsets(leaves, counts) %}
-- The leaves whose core is in no other leaf. A leaf that contains a core also contains the closure of that core.
select *
from {{ leaves }} as leaves
where core not in (select signature from {{ counts }} as counts where support_count > 1)
{% endmacro %}
