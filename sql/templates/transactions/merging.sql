{# Merge new baskets into stored ones. `sides` has the stored `Transactions`, and then the new ones if there are any. #}
{% from "transactions/encoding.sql" import column_list %}
{% from "transactions/text.sql" import identity %}

{% macro payload_columns(side) -%}
{{ column_list(side.schema.basket_columns + ["line_values"] * side.has_values) }}codes
{%- endmacro %}

{% macro select_keys(baskets) %}
select distinct basket from {{ baskets }} as baskets
{% endmacro %}

{% macro find_last_key(baskets) %}
select coalesce(max(cast(basket as bigint)), 0) as last_key from {{ baskets }} as baskets
{% endmacro %}

{% macro rewrite_keys(side, form, offset) %}
-- Out: the baskets of `side`, with their keys as text, or replaced by consecutive numbers above `offset`.
select
    segment_id,
    {{ "cast(basket as string)" if form == "text" else "dense_rank() over (order by basket) + %d" % offset }} as basket,
    {{ payload_columns(side) }}
from {{ side.baskets }} as baskets
{% endmacro %}

{% macro union_baskets(sides) %}
-- Out: the baskets of each `side`, still in its own codes, without the stored baskets whose key was read again.
-- That includes a key whose new lines all fail the filter, such as an order that has since been cancelled.
{% set stored, new = sides[0], sides[1:] | first | default(none) %}
select 0 as side, segment_id, basket, {{ payload_columns(stored) }}
from {{ stored.baskets }} as stored
{% if new %}
where not exists (select 1 from {{ new.baskets }} as new_baskets where new_baskets.basket = stored.basket)
{% if new.filtered_keys %}
  and not exists (
    select 1 from {{ new.filtered_keys }} as filtered where filtered.basket = cast(stored.basket as string))
{% endif %}
union all
select 1 as side, segment_id, basket, {{ payload_columns(new) }} from {{ new.baskets }} as new_baskets
{% endif %}
{% endmacro %}

{% macro apply_window(baskets, days) %}
-- Out: the baskets at most `days` older than the latest, and those with no time.
select *
from {{ baskets }} as baskets
where time is null
   or {{ d.microseconds("time") }}
        >= (select {{ d.microseconds("max(time)") }} from {{ baskets }} as all_baskets) - {{ days * 86400000000 }}
{% endmacro %}

{% macro count_items(baskets, sides, excluded_codes) %}
-- Out: each side's items that are in some basket, in the form of `encoding.spellings`.
-- `excluded_codes` are those of the last side; the stored items were excluded already.
with counts as (
    select side, code, count(*) as lines
    from (select side, {{ d.unnest("codes") }} as code from {{ baskets }} as baskets) as lines
    group by side, code
)
{% for side in sides %}
select items.signature, items.item, counts.lines
from counts
join {{ side.items }} as items on items.code = counts.code
where counts.side = {{ loop.index0 }}
{% if loop.last and excluded_codes %}
  and items.code not in ({{ excluded_codes | join(", ") }})
{% endif %}
{{ "union all" if not loop.last }}
{% endfor %}
{% endmacro %}

{% macro merge_segments(baskets, sides) %}
-- Out: the segments that still have a basket, in the form of `encoding.segment_names`.
with used as (
{% for side in sides %}
    select segment, signature
    from {{ side.segments }} as segments
    where segment_id in (select segment_id from {{ baskets }} as baskets where side = {{ loop.index0 }})
    {{ "union" if not loop.last }}
{% endfor %}
)
select cast(row_number() over (order by segment nulls last) - 1 as integer) as segment_id, segment, signature from used
{% endmacro %}

{% macro recode_baskets(baskets, sides, items, segments) %}
-- Out: the baskets with the merged `items` and `segments`. Each side's `lookup` lists the new code at its old code.
{% set schema = sides[0].schema %}
with recoded as (
{% for side in sides %}
    select
        segments.segment_id,
        baskets.basket,
        {{ column_list(schema.basket_columns) }}
{% if schema.has_values %}
        line_values,
        list_select(lookup.codes, {{ d.map("line_values", "line", "coalesce(line.code + 1, 0)") }}) as line_codes,
{% endif %}
        list_select(lookup.codes, {{ d.map("baskets.codes", "code", "code + 1") }}) as codes
    from {{ baskets }} as baskets
    cross join (
        select coalesce(list(items.code order by old_items.code), []) as codes
        from {{ side.items }} as old_items
        left join {{ items }} as items on items.signature = old_items.signature
    ) as lookup
    join {{ side.segments }} as old_segments on old_segments.segment_id = baskets.segment_id
    join {{ segments }} as segments on segments.signature = old_segments.signature
    where baskets.side = {{ loop.index0 }}
    {{ "union all" if not loop.last }}
{% endfor %}
)
select
    segment_id, basket, {{ column_list(schema.basket_columns) }}
    {{ d.filter("codes", "code", "code is not null") }} as codes
{% if schema.has_values %}
    , list_transform(line_values, lambda line, i: {{ d.struct({"code": "line_codes[i]", "value": "line.value"}) }})
        as line_values
{% endif %}
from recoded
{% endmacro %}

{% macro select_leaves(items, hierarchy) %}
-- Out: the items that are not categories.
select * from {{ items }} as items where item not in (select ancestor from {{ hierarchy }} as hierarchy)
{% endmacro %}

{% macro merge_products(items, tables, attributes, ignores_case) %}
-- In: tables of products, each with its column names. Out: a row for each item, from the first table that has it.
with candidates as (
{% for table, columns in tables %}
    select
        {{ loop.index }} as fim_sql_priority, {{ identity("item", ignores_case) }} as item, label
{% for name in attributes %}
        , {{ name | identifier if name in columns else "cast(null as string)" }} as {{ name | identifier }}
{% endfor %}
    from {{ table }} as products
    {{ "union all" if not loop.last }}
{% endfor %}
),
preferred as (
    select * from candidates qualify row_number() over (partition by item order by fim_sql_priority) = 1
)
select
    items.item, coalesce(preferred.label, items.item) as label
    {% for name in attributes %}, preferred.{{ name | identifier }}{% endfor %}

from {{ items }} as items
left join preferred on preferred.item = {{ identity("items.item", ignores_case) }}
order by items.code
{% endmacro %}

{% macro select_unsold(products, items, ignores_case) %}
-- Out: the `products` that are none of the `items`.
select *
from {{ products }} as products
where {{ identity("item", ignores_case) }}
    not in (select {{ identity("item", ignores_case) }} from {{ items }} as items)
{% endmacro %}
