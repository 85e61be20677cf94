{# Generators: the itemsets whose support count is below that of each immediate subset. #}

{% macro level_generators(level, previous, items, size) %}
-- The generators in L_k, given those in L_(k-1). Every subset of a generator is a generator.
with removals as (
    select signature, support_count, {{ d.unnest("items") }} as item
    from {{ level }} as level
    where support_count < parent_count
)
select *
from {{ level }} as level
where signature in (
    select removals.signature
    from removals
    join {{ items }} as items on items.item = removals.item
    join {{ previous }} as subset on subset.signature = {{ d.xor("removals.signature", "items.signature") }}
    where subset.support_count > removals.support_count
    group by removals.signature
    having count(*) = {{ size }}
)
{% endmacro %}

{% macro generators(itemsets, subsets, counts, segments) %}
-- The generators among `itemsets`, given the support `counts` of their immediate `subsets`.
with supports as (
    select signature, support_count from {{ counts }} as counts
    union all
    select signature, baskets as support_count from {{ segments }} as segments
)
select *
from {{ itemsets }} as itemsets
where signature not in (
    select subsets.superset
    from {{ subsets }} as subsets
    join supports on supports.signature = subsets.signature and supports.support_count = subsets.superset_count
)
{% endmacro %}
