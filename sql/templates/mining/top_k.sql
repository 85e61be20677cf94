{# Find each segment's minimum count for `top`, and apply the limits of a run with no threshold. #}
{% from "mining/macros.sql" import satisfies_constraints %}

{% macro raised_min_counts(itemsets, segments, constraints, top, size, budget, can_limit_size) %}
-- Each segment, with its minimum count raised to the support count of its K-th itemset of two or more items.
-- The longest of `itemsets` have `size` items, and later levels can only raise the count further.
-- A segment over the `budget` is limited. Past pairs, it stops at the previous size and keeps its count. Up to pairs,
-- its count rises until the rest fits, unless that would leave no pair.
{% set is_ranked = satisfies_constraints("items", constraints, 2) %}
with weighted as (
    select
        segment_id,
        support_count,
        case when {{ is_ranked }} then {{ d.length("items") }} + {{ constraints.required | length }} else 0 end as size,
        -- An unselected itemset is not listed, but the search must store it.
        case when {{ satisfies_constraints("items", constraints, 1) }} then 1 else 0.01 end as weight
    from {{ itemsets }} as itemsets
),
histogram as (
    select
        segment_id, support_count, count_if(size > 0) as ranked_count, sum(weight) as itemset_count,
        sum(case
            when size > {{ budget.max_rule_size if budget else 0 }} then 1e18
            when size > 1 then {{ "size" if budget and budget.has_one_consequent else "power(2, least(size, 60)) - 2" }}
            else 0
        end) as rule_count
    from weighted
    group by segment_id, support_count
),
cumulative as (
    select
{% for column in ["ranked_count", "itemset_count", "rule_count"] %}
        sum({{ column }}) over (partition by segment_id order by support_count desc) as {{ column }},
{% endfor %}
        segment_id, support_count, ranked_count > 0 as has_ranked
    from histogram
),
cutoffs as (
    select
        segment_id,
        max(case when ranked_count >= {{ top }} then support_count end) as kth_count,
        max(case when has_ranked then support_count end) as best_count,
{% if budget %}
        max(case when itemset_count > {{ budget.compute_itemset_limit(size) }}
            {{- " or rule_count > %d" % budget.max_rules if budget.max_rules is not none }} then support_count end)
{% else %}
        cast(null as bigint)
{% endif %}
            as overflow_count
    from cumulative
    group by segment_id
),
decisions as (
    select
        segments.*,
        greatest(min_count, coalesce(kth_count, 0)) as raised_count,
        overflow_count,
        max_size is null and coalesce(overflow_count, 0) >= greatest(min_count, coalesce(kth_count, 0)) as overflows,
        {{ "false" if not can_limit_size else "true" if size > 2 else "coalesce(best_count <= overflow_count, false)" }}
            as limits_size
    from {{ segments }} as segments
    left join cutoffs on cutoffs.segment_id = segments.segment_id
)
select
    segment_id, segment, signature, baskets, lines,
    case when max_size is not null or (overflows and limits_size) then min_count
         when overflows then overflow_count + 1
         else raised_count end as min_count,
    case when overflows and limits_size then {{ size - 1 }} else max_size end as max_size,
    is_limited or overflows as is_limited
from decisions
{% endmacro %}

{% macro filtered_level(level, segments, size) %}
-- The itemsets of L_k that are within their segments' new limits.
select level.*
from {{ level }} as level
join {{ segments }} as segments on segments.segment_id = level.segment_id
where level.support_count >= segments.min_count and {{ size }} <= coalesce(segments.max_size, {{ size }})
{% endmacro %}

{% macro final_min_counts(selected, segments, top) %}
-- Each segment, with the support count of its K-th selected itemset of two or more items as its minimum count.
-- A segment with fewer than K such itemsets `is_incomplete`, unless the budget limited it.
with kth as (
    select segment_id, support_count
    from {{ selected }} as selected
    where size >= 2
    qualify row_number() over (partition by segment_id order by support_count desc) = {{ top }}
)
select
    segments.segment_id, segments.segment, segments.signature, segments.baskets, segments.lines,
    coalesce(kth.support_count, segments.min_count) as min_count,
    segments.max_size,
    segments.is_limited,
    kth.support_count is null and not segments.is_limited as is_incomplete
from {{ segments }} as segments
left join kth on kth.segment_id = segments.segment_id
{% endmacro %}

{% macro incomplete_segments(segments, lower_bound) %}
-- One row: the number of incomplete segments whose minimum count is above `lower_bound`, and at it.
select count_if(min_count > {{ lower_bound }}) as above_bound, count_if(min_count = {{ lower_bound }}) as at_bound
from {{ segments }} as segments
where is_incomplete
{% endmacro %}

{% macro most_frequent_items(counts, limit) %}
select * from {{ counts }} as counts
qualify row_number() over (partition by segment_id order by support_count desc, code) <= {{ limit }}
{% endmacro %}

{% macro unraised_share(raised, initial) %}
-- One row: the share of all lines that are in segments whose minimum count did not rise.
select coalesce(
    sum(case when raised.min_count = initial.min_count then raised.lines end) / nullif(sum(raised.lines), 0), 0
) as share
from {{ raised }} as raised
join {{ initial }} as initial on initial.segment_id = raised.segment_id
{% endmacro %}

{% macro universal_items(counts, items, segments, constraints, top, min_count, max_item_count) %}
-- The items in every basket of a segment, if their combinations could fill its answer: if it has other frequent
-- items, and enough frequent items for more than `top` itemsets. Over `max_item_count` of them stay in the search.
with frequent as (
    select counts.*, counts.support_count = segments.baskets as is_universal
    from {{ counts }} as counts
    join {{ segments }} as segments on segments.segment_id = counts.segment_id
    where counts.support_count >= {{ min_count }}
),
affected as (
    select segment_id
    from frequent
    group by segment_id
    having count(*) > log2({{ top }}) and count_if(is_universal) < least(count(*), {{ max_item_count + 1 }})
)
select
    {{ d.xor("segments.signature", "items.signature") }} as signature,
    frequent.segment_id, frequent.code, items.item, {{ d.list(["items.item"]) }} as items, frequent.support_count
from frequent
join affected on affected.segment_id = frequent.segment_id
join {{ segments }} as segments on segments.segment_id = frequent.segment_id
join {{ items }} as items on items.code = frequent.code
where frequent.is_universal
{% for item in constraints.required + constraints.any_of %}
  and frequent.code <> {{ item.code }}
{% endfor %}
{% endmacro %}

{% macro remaining_item_counts(counts, removed) %}
select * from {{ counts }} as counts
where not exists (
    select 1 from {{ removed }} as removed where removed.segment_id = counts.segment_id and removed.code = counts.code
)
{% endmacro %}
