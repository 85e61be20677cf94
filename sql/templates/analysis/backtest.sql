{# Hide one item of each later basket, and score the methods that recommend for the other items. #}
{% from "transactions/text.sql" import identity, signature %}

{# `segments`, numbered from 0 without gaps, each with its `previous_id`; and `baskets` under those numbers. #}
{% macro renumber_segments(segments) %}
select
    cast(row_number() over (order by segment_id) - 1 as integer) as segment_id,
    segment, signature, baskets, lines, segment_id as previous_id
from {{ segments }} as segments
{% endmacro %}
{% macro renumber_baskets(baskets, columns, segments) %}
select segments.segment_id{% for column in columns if column != "segment_id" %}, baskets.{{ column }}{% endfor +%}
from {{ baskets }} as baskets
join {{ segments }} as segments on segments.previous_id = baskets.segment_id
{% endmacro %}

{# The `items` that occur in `baskets`. #}
{% macro select_sold_items(items, baskets) %}
select code, item, signature
from {{ items }} as items
where code in (select {{ d.unnest("codes") }} from {{ baskets }} as baskets)
{% endmacro %}

{# A row for each of the test `items` and each name that the run would mine it under, after `roll_up`. The `key` sorts
   names by their hash, and its low 32 bits are the code in `known_items` plus 1, or 0 for an unknown item. #}
{% macro compute_item_keys(items, known_items, roll_up, excluded_names, ignores_case) %}
with names as (
    select items.code, items.item, {{ "coalesce(hierarchy.ancestor, items.item)" if roll_up else "items.item" }} as name
    from {{ items }} as items
{% if roll_up %}
    left join {{ roll_up }} as hierarchy
        on {{ identity("hierarchy.item", ignores_case) }} = {{ identity("items.item", ignores_case) }}
{% endif %}
),
hashes as (
    select code, {{ signature(identity("name", ignores_case)) }} as signature
    from names
{% for column in ("item", "name") if excluded_names %}
    {{ "where" if loop.first else "  and" }} {{ identity(column, ignores_case) }}
        not in ({{ excluded_names | map("literal") | join(", ") }})
{% endfor %}
)
select
    hashes.code,
    cast(dense_rank() over (order by hashes.signature) as bigint) * 4294967296 + coalesce(known.code + 1, 0) as key
from hashes
left join {{ known_items }} as known on known.signature = hashes.signature
{% endmacro %}

{# A cart for each basket of `source` with two or more items: the run's code of one `hidden` item (-1 if unknown), and
   the `codes` of the other known items. The basket's key and its items' names alone decide which item is hidden. #}
{% macro hide_items(source, item_keys, segments, segment) %}
with baskets as (
    select {{ d.row_id() }} as cart_id, * from {{ source.baskets }} as baskets
),
key_lists as (
    select lines.cart_id, {{ d.sort(d.distinct(d.collect("item_keys.key"))) }} as keys
    from (select cart_id, {{ d.unnest("codes") }} as code from baskets) as lines
    join {{ item_keys }} as item_keys on item_keys.code = lines.code
    group by lines.cart_id
),
draws as (
    select
        key_lists.*, baskets.segment_id, cast(baskets.basket as string) as basket_key,
        cast({{ "baskets.customer" if source.has_customers else "null" }} as string) as customer,
        cast(({{ signature("cast(baskets.basket as string)") }} & 1073741823) % {{ d.length("key_lists.keys") }} + 1
            as integer) as hidden_position
    from key_lists
    join baskets on baskets.cart_id = key_lists.cart_id
    where {{ d.length("key_lists.keys") }} > 1
),
carts as (
    select
        *,
        cast({{ d.element("keys", "hidden_position") }} % 4294967296 - 1 as integer) as hidden,
        {{ d.map("keys", "key", "cast(key % 4294967296 - 1 as integer)") }} as codes
    from draws
)
select
    carts.cart_id, carts.cart_id as basket, coalesce(segments.segment_id, -1) as segment_id, carts.basket_key,
    carts.customer, carts.hidden, {{ d.filter("carts.codes", "code", "code >= 0 and code <> carts.hidden") }} as codes
from carts
join {{ source.segments }} as test_segments on test_segments.segment_id = carts.segment_id
left join {{ segments }} as segments on segments.segment is not distinct from test_segments.segment
{{ "where test_segments.segment = " ~ segment | literal if segment }}
{% endmacro %}

{# One row: the number of `carts` that are among the run's `baskets`. Row numbers recur as keys in every file, so
   the items must agree too. #}
{% macro count_mined_carts(carts, baskets) %}
select count(distinct carts.cart_id) as cart_count
from {{ baskets }} as baskets
join {{ carts }} as carts on carts.basket_key = cast(baskets.basket as string) and carts.segment_id = baskets.segment_id
where {{ d.contains("baskets.codes", "carts.hidden") }} and {{ d.contains_all("baskets.codes", "carts.codes") }}
{% endmacro %}

{% macro count_unknown_hidden_items(carts) %}
select count(*) as cart_count from {{ carts }} as carts where hidden < 0
{% endmacro %}

{# `carts` with the categories of their items. Added before the hiding, a category would reveal the hidden item. #}
{% macro add_categories(carts, members) %}
with lines as (
    select basket, segment_id, {{ d.unnest("codes") }} as code from {{ carts }} as carts
),
all_lines as (
    select basket, segment_id, code from lines
    union
    select lines.basket, lines.segment_id, members.category
    from lines
    join {{ members }} as members on members.code = lines.code
)
select basket, segment_id, {{ d.collect("code") }} as codes from all_lines group by basket, segment_id
{% endmacro %}

{# A row for each of the rules' `choices`, with its `rank` and its item's `code`. #}
{% macro rank_offers(choices, offers) %}
select chosen.basket as cart_id, chosen.position + 1 as rank, offers.code
from (
    select basket, {{ d.unnest_numbered("priorities", "priority", "position") }} from {{ choices }} as choices
) as chosen
join {{ offers }} as offers on offers.priority = chosen.priority
{% endmacro %}

{# One row: how well the `ranked` items of `method` found the hidden ones, and the share of `items` that they cover. #}
{% macro score_method(method, position, ranked, carts, items) %}
{% set cart_count = "cast(%s as double)" % (carts.row_count or "null") %}
with hits_by_item as (
    select
        ranked.code,
        count(case when ranked.code = carts.hidden then 1 end) as hits,
        sum(case when ranked.code = carts.hidden then 1e0 / ranked.rank end) as reciprocal_ranks
    from {{ ranked }} as ranked
    join {{ carts }} as carts on carts.cart_id = ranked.cart_id
    where ranked.code in (select code from {{ items }} as items)
    group by ranked.code
)
select
    {{ position }} as position,
    {{ method | literal }} as method,
    cast({{ carts.row_count }} as bigint) as baskets,
    coalesce(sum(hits), 0) / {{ cart_count }} as hit_rate,
    round(coalesce(sum(reciprocal_ranks), 0) / {{ cart_count }}, 12) as mrr,
    count(*) / cast({{ items.row_count or 1 }} as double) as coverage
from hits_by_item
{% endmacro %}

{# The rows of `backtest`; none if no basket had an item to hide. #}
{% macro list_scores(scores) %}
select method, baskets, hit_rate, mrr, coverage from {{ scores }} as scores where baskets > 0 order by position
{% endmacro %}
