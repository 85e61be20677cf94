{# The inputs of the level loop, and the statistics of a level. #}
{% from "mining/macros.sql" import root_signature %}

{% macro min_counts(segments, min_count, min_support) %}
-- Each segment with its minimum count and no size limit. A minimum support is rounded up in integer arithmetic.
select
    segment_id, segment, signature, baskets, lines,
{% if min_support %}
{% set numerator, denominator = min_support.numerator, min_support.denominator %}
    greatest(
        cast({{ d.quotient(d.wide_integer("baskets") ~ " * %d + %d" % (numerator, denominator - 1), denominator) }}
             as bigint),
        {{ min_count or 1 }}
    ) as min_count,
{% else %}
    cast({{ min_count }} as bigint) as min_count,
{% endif %}
    cast(null as integer) as max_size,
    false as is_limited
from {{ segments }} as segments
{% endmacro %}

{% macro item_counts(baskets, segments, constraints, is_segmented) %}
-- C_1: a row for each item of each segment, with its support count.
with lines as (
    select {{ "segment_id" if is_segmented else "0 as segment_id" }}, {{ d.unnest("codes") }} as code
    from {{ baskets }} as baskets
),
counts as (
    select segment_id, code, count(*) as support_count from lines group by segment_id, code
)
select {{ root_signature(constraints) }} as parent, counts.*
from counts
join {{ segments }} as segments on segments.segment_id = counts.segment_id
{% endmacro %}

{% macro frequent_items(items, counts, segments, constraints) %}
-- The items that an itemset can contain: those that are frequent in some segment, and the required items.
select code, item, signature
from {{ items }} as items
where code in (
    select counts.code
    from {{ counts }} as counts
    join {{ segments }} as segments on segments.segment_id = counts.segment_id
    where counts.support_count >= segments.min_count
)
{% for item in constraints.required %}
   or code = {{ item.code }}
{% endfor %}
{% endmacro %}

{% macro item_names(items) %}select item from {{ items }} as items order by item{% endmacro %}

{% macro typed_items(items, type) %}
select code, cast(item as {{ type }}) as item, signature from {{ items }} as items
{% endmacro %}

{% macro dense_code_count(counts, segments, dense_support) %}
-- One row: the number of codes up to the last item that is frequent and has `dense_support` in some segment.
select coalesce(max(code) + 1, 0) as code_count
from {{ counts }} as counts
join {{ segments }} as segments on segments.segment_id = counts.segment_id
where support_count >= greatest(min_count, baskets * {{ dense_support }})
{% endmacro %}

{% macro roots(segments, baskets, constraints, type) %}
-- L_0: for each segment, the itemset that every searched basket contains.
select
    {{ root_signature(constraints) }} as signature,
    cast(null as bigint) as parent,
    segments.segment_id,
    cast(null as integer) as code,
    {{ d.empty_list(type) }} as items,
{% if constraints.filters_baskets %}
    coalesce(searched.baskets, 0) as support_count
from {{ segments }} as segments
left join (select segment_id, count(*) as baskets from {{ baskets }} as baskets group by segment_id) as searched
    on searched.segment_id = segments.segment_id
{% else %}
    segments.baskets as support_count
from {{ segments }} as segments
{% endif %}
{% endmacro %}

{% macro prefix_classes(level, has_extensions) %}
-- Statistics of the prefix classes of L_k, the itemsets with one parent. One row stands for all classes of one
-- shape. A member is a perfect extension if it has the support count of its parent.
with classes as (
    select
        {{ "max(extension_count)" if has_extensions else 0 }} as inherited_count,
        count(*) as member_count,
        count_if(support_count = parent_count) as perfect_count,
        count_if(in_head) as head_count,
        count_if(in_head and support_count = parent_count) as perfect_head_count,
        avg(support_count) as mean_support,
        max(parent_count) as parent_support
    from {{ level }} as level
    group by parent
)
select
    inherited_count, member_count, perfect_count, head_count, perfect_head_count,
    count(*) as class_count, avg(mean_support) as mean_support, max(parent_support) as parent_support
from classes
group by inherited_count, member_count, perfect_count, head_count, perfect_head_count
{% endmacro %}

{% macro coded_pairs(counts, singletons) %}
-- Counted pairs, by their two item codes.
select singletons.segment_id, singletons.code as rarer, counts.code as commoner, counts.support_count
from {{ counts }} as counts
join {{ singletons }} as singletons on singletons.signature = counts.parent
{% endmacro %}
