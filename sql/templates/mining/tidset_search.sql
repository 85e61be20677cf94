{# The search over distinct tidsets. A tidset is a bitmap of `width` words over all baskets. #}
{% from "mining/bitmaps.sql" import count_bits %}
{% from "mining/macros.sql" import item_bit, repeat_words %}

{% macro item_tidsets(baskets, items, width) %}
with lines as (
    select position, {{ d.unnest("codes") }} as code
    from (
        select cast(row_number() over (order by basket_id) - 1 as integer) as position, codes
        from {{ baskets }} as baskets
    ) as numbered
),
tidsets as (
    select
{% for index in range(width) %}
        bit_or({{ item_bit("position", index) }}) as word_{{ index }},
{% endfor %}
        code
    from lines
    group by code
)
select tidsets.*, items.item, items.signature, cast({{ count_bits(width) }} as bigint) as support_count
from tidsets
join {{ items }} as items on items.code = tidsets.code
{% endmacro %}

{% macro distinct_tidsets(tidsets, width) %}
-- Each tidset once, with the rarest last item that reached it, and the signature of one itemset that has it.
select
    {{ repeat_words("word_#", width) }}, max(code) as code, any_value(signature) as signature,
    cast(max(support_count) as bigint) as support_count
from {{ tidsets }} as tidsets
group by {{ repeat_words("word_#", width) }}
{% endmacro %}

{% macro intersections(tidsets, singletons, width, is_ordered) %}
-- Each tidset intersected with that of each item; if `is_ordered`, of each item more frequent than its last.
select *, {{ count_bits(width) }} as support_count
from (
    select
        {{ repeat_words("x.word_# & y.word_# as word_#", width) }}, y.code, x.signature as parent,
        {{ d.xor("x.signature", "y.signature") }} as signature, x.support_count as parent_count
    from {{ tidsets }} as x
    cross join {{ singletons }} as y
    {{ "where y.code < x.code" if is_ordered }}
) as intersected
{% endmacro %}

{% macro next_tidsets(candidates, earlier, width, min_count) %}
-- The frequent tidsets that are smaller than their parents', unless an earlier level extends them by the same items.
{% set frequent = "(select * from %s as candidates where support_count between %d and parent_count - 1)" %}
select *
from ({{ distinct_tidsets(frequent % (candidates, min_count), width) }}) as merged
where not exists (
    select 1 from {{ earlier }} as earlier
    where {{ repeat_words("earlier.word_# = merged.word_#", width, " and ") }} and earlier.code >= merged.code
)
{% endmacro %}

{% macro closed_itemsets(tidsets, items, root, width) %}
-- The closure of each tidset: the items whose tidsets contain it, and those of the closed `root`.
with closures as (
    select
        x.signature as core, max(x.support_count) as support_count, {{ d.collect("y.item") }} as items,
        bit_xor(y.signature) as signature
    from {{ tidsets }} as x
    cross join {{ items }} as y
    where ({{ repeat_words("(x.word_# & ~y.word_#)", width, " | ") }}) = 0
    group by x.signature
)
select
    {{ d.xor("root.signature", "closures.signature") }} as signature, closures.core, root.segment_id,
    closures.support_count, {{ d.concat("root.items", "closures.items") }} as items
from closures
cross join {{ root }} as root
union all
select signature, cast(null as bigint) as core, segment_id, support_count, items from {{ root }} as root
{% endmacro %}

{% macro maximal_itemsets(closed, intersections, min_count) %}
-- The closed itemsets that no item gives a smaller frequent tidset. The root is a subset of all others.
select *
from {{ closed }} as closed
where core is not null and core not in (
    select distinct parent from {{ intersections }} as candidates
    where support_count between {{ min_count }} and parent_count - 1
)
{% endmacro %}
