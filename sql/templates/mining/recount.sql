{# Count given itemsets in the baskets. #}
{% from "mining/macros.sql" import item_bit, item_mask, pair_key, repeat_words %}

{% macro coded_itemsets(itemsets, items, roots, is_segmented) %}
-- The itemsets whose items are all known, with their segment, their `codes` in ascending order, and as `anchor` the
-- signature of their rarest item alone.
with members as (
    select signature, {{ d.length("items") }} as size, {{ d.unnest("items") }} as item from {{ itemsets }} as itemsets
),
coded as (
    select
        members.signature,
        {{ d.sort(d.collect("items.code")) }} as codes,
        {{ d.xor("members.signature", "bit_xor(items.signature)") }} as root,
        max_by(items.signature, items.code) as rarest
    from members
    join {{ items }} as items on items.item = members.item
    group by members.signature
    having count(*) = max(members.size)
)
select
    coded.signature, codes, {{ d.xor("root", "rarest") }} as anchor,
    {{ "roots." if is_segmented else "0 as " }}segment_id
from coded
{% if is_segmented %}
join {{ roots }} as roots on roots.signature = coded.root
{% endif %}
{% endmacro %}

{% macro size_statistics(itemsets) %}
-- A row for each size of coded itemset, with their number and the codes that they contain.
select size, {{ d.quotient("count(*)", "size") }} as itemset_count, {{ d.collect("distinct code") }} as codes
from (select {{ d.length("codes") }} as size, {{ d.unnest("codes") }} as code from {{ itemsets }} as itemsets) as lines
group by size
{% endmacro %}

{% macro short_nodes(itemsets, size) %}
select signature, segment_id, {{ d.element("codes", 1) }} as code, {{ d.last("codes") }} as parent_code
from {{ itemsets }} as itemsets
where {{ d.length("codes") }} = {{ size }}
{% endmacro %}

{% macro tree_level(itemsets, children, items, size, min_size) %}
-- The nodes of one size in the prefix tree of the coded itemsets with at least `min_size` items.
-- A node's `sibling` is the pair of its anchor and its last item, and `tail_0` has the head items of its descendants.
with paths as (
    select signature, anchor, segment_id, codes, cast(0 as bigint) as tail_0, true as is_requested
    from {{ itemsets }} as itemsets
    where {{ d.length("codes") }} = {{ size }}{{ " and false" if size < min_size }}
{% if children %}
    union all
    select
        parent as signature, anchor, segment_id, {{ d.all_but_first("codes") }} as codes,
        tail_0 | {{ item_bit("code") }} as tail_0, false as is_requested
    from {{ children }} as children
{% endif %}
),
nodes as (
    select
        signature, any_value(anchor) as anchor, any_value(segment_id) as segment_id, any_value(codes) as codes,
        bit_or(tail_0) as tail_0, bool_or(is_requested) as is_requested, not bool_and(is_requested) as has_children
    from paths
    group by signature
)
select
    nodes.*,
    {{ d.xor("nodes.signature", "items.signature") }} as parent,
    {{ d.xor("nodes.anchor", "items.signature") }} as sibling,
    items.code,
    {{ d.last("nodes.codes") }} as parent_code,
    {{ d.element("nodes.codes", [size - 1, 1] | max) }} < 63 as in_head
from nodes
join {{ items }} as items on items.code = {{ d.element("nodes.codes", 1) }}
{% endmacro %}

{% macro tree_roots(singletons) %}
select distinct parent as signature, segment_id from {{ singletons }} as singletons
{% endmacro %}

{% macro anchored_pairs(nodes) %}
-- The pairs whose bitmaps are intersected to give those of `nodes`.
select distinct sibling as signature, anchor as parent, sibling, segment_id, parent_code, code, code < 63 as in_head
from {{ nodes }} as nodes
{% endmacro %}

{% macro support_counts(rows, weight) %}
select signature, cast(sum({{ weight }}) as bigint) as support_count
from {{ rows }} as weighted
group by signature
having sum({{ weight }}) > 0
{% endmacro %}

{% macro subset_counts(itemsets, baskets, word_count) %}
-- The support count of each coded itemset that occurs, by a subset test on the distinct masks with its rarest item.
{% set masks %}{% for index in range(word_count) %}{{ item_mask("codes", index) }} as mask_{{ index }}, {% endfor %}
{% endset %}
with merged as (
    select segment_id, {{ repeat_words("mask_#", word_count) }}, any_value(codes) as codes, count(*) as basket_count
    from (select {{ masks }} segment_id, codes from {{ baskets }} as baskets) as masked
    group by segment_id, {{ repeat_words("mask_#", word_count) }}
)
select requested.signature, cast(sum(basket_count) as bigint) as support_count
from (select *, {{ d.unnest("codes") }} as code from merged) as lines
join (
    select {{ masks }} signature, segment_id, {{ d.last("codes") }} as code from {{ itemsets }} as itemsets
) as requested on requested.segment_id = lines.segment_id and requested.code = lines.code
where ({{ repeat_words("(requested.mask_# & ~lines.mask_#)", word_count, " | ") }}) = 0
group by requested.signature
{% endmacro %}

{% macro uncounted_itemsets(itemsets, counts) %}
-- Each of the non-empty `itemsets` that `counts` lacks, once.
select signature, any_value(items) as items
from {{ itemsets }} as itemsets
where not exists (select 1 from {{ counts }} as counts where counts.signature = itemsets.signature)
  and {{ d.length("items") }} > 0
group by signature
{% endmacro %}

{% macro customer_counts(tidsets, baskets, streams_baskets) %}
-- The number of distinct known customers of each itemset.
{% set numbered = "(select %s as basket_id, customer from %s as baskets)" % (d.row_id(), baskets) %}
{% if streams_baskets %}
select tidsets.signature, count(distinct customer) as customers
from {{ numbered }} as numbered
join {{ tidsets }} as tidsets on tidsets.basket_id = numbered.basket_id
{% else %}
with owners as (
    select
        basket_id,
        case when customer is not null then min(basket_id) over (partition by customer) end as customer_id
    from {{ numbered }} as numbered
)
select tidsets.signature, count(distinct owners.customer_id) as customers
from {{ tidsets }} as tidsets
join owners on owners.basket_id = tidsets.basket_id
{% endif %}
group by tidsets.signature
{% endmacro %}

{% macro short_values(baskets, itemsets, codes, sorts_lines) %}
-- The value of each coded itemset of one or two items.
-- A line adds its value to its own item, and to that item's pair with each other item of the basket.
with projected as (
    select
        {{ d.row_id() }} as basket_id, segment_id, line_values,
        {{ d.filter("codes", "code", d.is_in_code_set("code", codes)) }} as partners
    from {{ baskets }} as baskets
),
unnested as (
    select basket_id, segment_id, partners, line.code, line.value
    from (select basket_id, segment_id, partners, {{ d.unnest("line_values") }} as line from projected) as lines
    where line.code < {{ codes.span }}
),
lines as (
{% if sorts_lines %}
    -- With the lines of one item adjacent, its pairs stay in the CPU cache.
    select sorted.*, projected.partners
    from (select basket_id, segment_id, code, value from unnested {{ d.cluster_by("code") }}) as sorted
    join projected on projected.basket_id = sorted.basket_id
{% else %}
    select * from unnested
{% endif %}
),
requested as (
    select signature, segment_id, {{ d.element("codes", 1) }} as commoner, {{ d.last("codes") }} as rarer
    from {{ itemsets }} as itemsets
    where {{ d.length("codes") }} <= 2
),
ordered_pairs as (
    select signature, {{ pair_key("segment_id", "commoner", "rarer", codes.span) }} as pair_key from requested
    union all
    select signature, {{ pair_key("segment_id", "rarer", "commoner", codes.span) }} as pair_key
    from requested
    where rarer <> commoner
)
select ordered_pairs.signature, cast(coalesce(sum(paired.value), 0) as double) as value
from (
    select first_key, value, {{ d.unnest("partners") }} as partner
    from (select *, {{ pair_key("segment_id", "code", 0, codes.span) }} as first_key from lines) as keyed
) as paired
join ordered_pairs on ordered_pairs.pair_key = paired.first_key + paired.partner
group by ordered_pairs.signature
{% endmacro %}

{% macro long_values(baskets, itemsets, tidsets) %}
-- The value of each itemset in `tidsets`: the sum over its baskets of the lines of its own items.
with members as (
    select tidsets.signature, tidsets.basket_id, {{ d.unnest("itemsets.codes") }} as code
    from {{ tidsets }} as tidsets
    join {{ itemsets }} as itemsets on itemsets.signature = tidsets.signature
),
lines as (
    select basket_id, line.code, line.value
    from (
        select basket_id, {{ d.unnest("line_values") }} as line
        from (select {{ d.row_id() }} as basket_id, line_values from {{ baskets }} as baskets) as numbered
    ) as unnested
    where line.code in (
        select {{ d.unnest("codes") }} from {{ itemsets }} as itemsets where {{ d.length("codes") }} > 2
    )
)
select members.signature, cast(coalesce(sum(lines.value), 0) as double) as value
from members
join lines on lines.basket_id = members.basket_id and lines.code = members.code
group by members.signature
{% endmacro %}
