{# The baskets and items that a question is about, and the expressions that several questions share. #}

{# The baskets of `source`, with its `columns`, that meet every given condition: in `segment`, `outside` a segment,
   `before` or `since` a time, holding `one_of` some codes. `codes`, a CodeSet, removes all other items. #}
{% macro select_baskets(source, columns, segment, outside, before, since, one_of, codes) %}
select
    {{ columns | reject("eq", "codes") | join(", ") }},
    {{ d.filter("codes", "code", d.is_in_code_set("code", codes)) if codes else "codes" }} as codes
from {{ source.baskets }} as baskets
where true
{% if segment is not none or outside is not none %}
  and segment_id {{ "not " if segment is none }}in (
      select segment_id from {{ source.segments }} as segments
      where segment = {{ (outside if segment is none else segment) | literal }}
  )
{% endif %}
{% if before %}
  and time < {{ d.timestamp(before | string | literal) }}
{% endif %}
{% if since %}
  and time >= {{ d.timestamp(since | string | literal) }}
{% endif %}
{% if one_of %}
  and ({% for code in one_of %}{{ d.contains("codes", code) }}{{ " or " if not loop.last }}{% endfor %})
{% endif %}
{% endmacro %}

{# The `segments` that occur in `baskets`, or with `keeps_empty` all, with their `baskets` and `lines` there. #}
{% macro recount_segments(segments, baskets, keeps_empty=false) %}
select
    segments.segment_id, segments.segment, segments.signature,
    coalesce(sizes.baskets, 0) as baskets, coalesce(sizes.lines, 0) as lines
from {{ segments }} as segments
{{ "left " if keeps_empty }}join (
    select segment_id, count(*) as baskets, cast(sum({{ d.length("codes") }}) as bigint) as lines
    from {{ baskets }} as baskets
    group by segment_id
) as sizes on sizes.segment_id = segments.segment_id
{% endmacro %}

{# One row: the first and last time of `baskets` as text, and the number of baskets with no time. #}
{% macro summarize_times(baskets) %}
select
    substr(cast(min(time) as string), 1, 19) as first_time,
    substr(cast(max(time) as string), 1, 19) as last_time,
    count(*) - count(time) as untimed_count
from {{ baskets }} as baskets
{% endmacro %}

{# The `items` that are not categories of `hierarchy`. #}
{% macro select_product_items(items, hierarchy) %}
select code, item, signature
from {{ items }} as items
where item not in (select ancestor from {{ hierarchy }} as hierarchy)
{% endmacro %}

{# A row for each item of each segment of `source`, with its count, its `support`, its `popularity` rank (1 for the
   best seller), and a column for each of `attributes`. #}
{% macro count_items(source, attributes=none) %}
with counts as (
    select segment_id, code, count(*) as support_count
    from (select segment_id, {{ d.unnest("codes") }} as code from {{ source.baskets }} as baskets) as lines
    group by segment_id, code
)
select
    counts.*,
    items.item,
    counts.support_count / cast(segments.baskets as double) as support,
    cast(row_number() over (
        partition by counts.segment_id order by counts.support_count desc, items.item
    ) as integer) as popularity,
    items.signature{{ attribute_columns(attributes) if attributes }}
from counts
join {{ source.items }} as items on items.code = counts.code
join {{ source.segments }} as segments on segments.segment_id = counts.segment_id
{{ join_attributes(attributes) if attributes }}
{% endmacro %}

{# `pairs` of `segment_id`, `code` and `other`, with the `signature` and `items` that recounting needs. #}
{% macro add_pair_itemsets(pairs, source) %}
select
    pairs.*,
    {{ d.xor("segments.signature", d.xor("first_items.signature", "second_items.signature")) }} as signature,
    {{ d.list(["first_items.item", "second_items.item"]) }} as items
from {{ pairs }} as pairs
join {{ source.items }} as first_items on first_items.code = pairs.code
join {{ source.items }} as second_items on second_items.code = pairs.other
join {{ source.segments }} as segments on segments.segment_id = pairs.segment_id
{% endmacro %}

{# Each itemset of `rows`, which have a `signature` and `items`, once. #}
{% macro select_distinct_itemsets(rows) %}
select signature, any_value(items) as items from {{ rows }} as itemsets group by signature
{% endmacro %}

{# Whether two rows of `count_items` pass `across` and `within`. An item with no value passes neither. #}
{% macro is_allowed_pair(item, other, attributes) -%}
{{ item }}.segment_id = {{ other }}.segment_id
{%- for name in attributes.across %} and {{ item }}.{{ name }} <> {{ other }}.{{ name }}{% endfor %}
{%- for name in attributes.within %} and {{ item }}.{{ name }} = {{ other }}.{{ name }}{% endfor %}
{%- endmacro %}

{# The columns of `attributes`, each after a comma, and the joins to `items` that provide them. #}
{% macro attribute_columns(attributes) -%}
{% for name in attributes.columns %}, {{ name }}_values.value as {{ name }}{% endfor %}
{%- endmacro %}
{% macro join_attributes(attributes) -%}
{% for name, values in attributes.columns.items() %}
left join {{ values }} as {{ name }}_values on {{ name }}_values.item = items.item
{% endfor %}
{%- endmacro %}

{# Joins, as `alias`, the row of `table` for the item `code` in the segment of `rows`. #}
{% macro join_item(table, alias, rows, code) -%}
join {{ table }} as {{ alias }} on {{ alias }}.segment_id = {{ rows }}.segment_id and {{ alias }}.code = {{ code }}
{%- endmacro %}

{# The sort order of basket keys. Those of a text file are text, in which 10 would come before 9. #}
{% macro basket_key_order(basket) %}try_cast({{ basket }} as bigint) nulls last, {{ basket }}{% endmacro %}

{% macro limit_clause(limit) %}{{ "limit %d" % limit if limit }}{% endmacro %}
