{# A *group* is the items of one segment that agree in the `within` attributes. For the null model each group is a
   segment, and each customer's purchases in it are one basket, in which an item's code is its `group_code`. #}
{% from "analysis/customer_histories.sql" import customer_key %}
{% from "analysis/selection.sql" import attribute_columns, join_attributes, limit_clause %}
{% from "rules/significance.sql" import log_p_at_least, stable_sum %}
{% from "transactions/text.sql" import signature %}

{# A basket's line values, without those of categories and of items that it does not hold. #}
{% macro item_values() %}{{ d.filter("line_values", "line", d.contains("codes", "line.code")) }}{% endmacro %}

{# A row for each sold item that has a group, with the totals of the baskets that hold it. #}
{% macro summarize_items(source, attributes) %}
with baskets as (
    select
        segment_id, codes, {{ d.length("codes") }} as basket_size
{% if source.has_values %}
        , {{ d.fold(d.map(item_values(), "line", "coalesce(line.value, 0)"), 0, "total", "amount", "total + amount") }}
            as basket_value
{% endif %}
    from {{ source.baskets }} as baskets
),
counts as (
    select
        segment_id, code, count(*) as support_count, avg(basket_size) as basket_size
        {{- ", %s / count(*) as basket_value" % stable_sum("basket_value") if source.has_values }}
    from (
        select segment_id, basket_size, {{ "basket_value, " if source.has_values }}{{ d.unnest("codes") }} as code
        from baskets
    ) as lines
    group by segment_id, code
),
{% if source.has_values %}
item_values as (
    select
        segment_id, line.code as code,
        sum(line.value) as value, sum(case when is_known then line.value end) as known_value
    from (
        select segment_id, customer is not null as is_known, {{ d.unnest(item_values()) }} as line
        from {{ source.baskets }} as baskets
    ) as lines
    group by segment_id, line.code
),
{% endif %}
described as (
    select
        counts.*, items.item{{ attribute_columns(attributes) }}
        {{- ", item_values.value, item_values.known_value" if source.has_values }}
    from counts
    join {{ source.items }} as items on items.code = counts.code
    {{ join_attributes(attributes) }}
{% if source.has_values %}
    left join item_values on item_values.segment_id = counts.segment_id and item_values.code = counts.code
{% endif %}
)
{% set group_columns = attributes.within | join(", ") %}
select
    *,
    concat_ws(' / ', {{ group_columns }}) as item_group,
    cast(dense_rank() over (order by segment_id, {{ group_columns }}) - 1 as integer) as group_id,
    cast(row_number() over (partition by segment_id, {{ group_columns }} order by support_count desc, item) - 1
        as integer) as group_code
from described
where {{ attributes.within | join(" is not null and ") }} is not null
{% endmacro %}

{# One row: the number of pairs of items that are in one group. #}
{% macro count_group_pairs(items) %}
select coalesce(sum(group_code), 0) as pair_count from {{ items }} as items
{% endmacro %}

{# The `items` of the groups that are named in `groups` and hold one of `codes`, where those are given. The groups are
   numbered again, because counting indexes arrays by segment. #}
{% macro select_groups(items, groups, codes) %}
select *, cast(dense_rank() over (order by group_id) - 1 as integer) as group_index
from {{ items }} as items
where true
{% if groups %}
  and item_group in ({{ groups | map("literal") | join(", ") }})
{% endif %}
{% if codes %}
  and group_id in (select group_id from {{ items }} as items where code in ({{ codes | join(", ") }}))
{% endif %}
{% endmacro %}

{# A row for each line of a known customer that is in a group of `items`. #}
{% macro select_group_lines(source, items) %}
select items.group_index, lines.customer_key, items.group_code{{ ", lines.line.value as value" if source.has_values }}
from (
    select
        segment_id, {{ customer_key("baskets") }} as customer_key,
        {{ d.unnest(item_values() if source.has_values else "codes") }} as line
    from {{ source.baskets }} as baskets
    where customer is not null
) as lines
join {{ items }} as items
    on items.segment_id = lines.segment_id and items.code = lines.line{{ ".code" if source.has_values }}
{% endmacro %}

{# A row for each buyer of each group. `exclusive_code` is the only item of it that they bought, or NULL. #}
{% macro find_group_buyers(lines, has_values) %}
select
    group_index, customer_key, case when min(group_code) = max(group_code) then min(group_code) end as exclusive_code
    {{- ", sum(value) as value" if has_values }}
from {{ lines }} as lines
group by group_index, customer_key
{% endmacro %}

{# The `lines` of the buyers of several items of a group, in the form of `customer_histories.collect_histories`. #}
{% macro select_shared_lines(lines, buyers) %}
select lines.group_index as segment_id, lines.customer_key, lines.group_code as code
from {{ lines }} as lines
join (select * from {{ buyers }} as buyers where exclusive_code is null) as buyers
    on buyers.group_index = lines.group_index and buyers.customer_key = lines.customer_key
{% endmacro %}

{% macro encode_group_codes(items) %}
select code, cast(code as string) as item, {{ signature("cast(code as string)") }} as signature
from (select distinct group_code as code from {{ items }} as items) as codes
{% endmacro %}

{% macro encode_groups(items) %}
select
    segment_id, cast(segment_id as string) as segment,
    {{ signature("'group ' || cast(segment_id as string)") }} as signature
from (select distinct group_index as segment_id from {{ items }} as items) as item_groups
{% endmacro %}

{# `items` with their numbers of buyers: of the item, of it alone in its group, and of the group. #}
{% macro count_buyers(items, buyers, histories, has_values) %}
with exclusive_counts as (
    select group_index, exclusive_code, count(*) as buyer_count{{ ", sum(value) as value" if has_values }}
    from {{ buyers }} as buyers
    group by group_index, exclusive_code
),
shared_counts as (
    select segment_id, code, count(*) as buyer_count
    from (select segment_id, {{ d.unnest("codes") }} as code from {{ histories }} as histories) as lines
    group by segment_id, code
)
select
    items.*,
    coalesce(exclusive.buyer_count, 0) + coalesce(shared.buyer_count, 0) as customers,
    coalesce(exclusive.buyer_count, 0) as exclusive_customers,
    {{ "coalesce(exclusive.value, 0) as exclusive_value," if has_values }}
    group_counts.buyer_count as group_customers
from {{ items }} as items
left join exclusive_counts as exclusive
    on exclusive.group_index = items.group_index and exclusive.exclusive_code = items.group_code
left join shared_counts as shared on shared.segment_id = items.group_index and shared.code = items.group_code
left join (
    select group_index, cast(sum(buyer_count) as bigint) as buyer_count from exclusive_counts group by group_index
) as group_counts on group_counts.group_index = items.group_index
{% endmacro %}

{% macro is_significant(expected, max_log_p_value) -%}
{{ log_p_at_least("support_count", expected, "buyer_count") }} <= {{ "%.12e" % max_log_p_value }}
{%- endmacro %}

{# The `pairs` of group codes with significantly more shared customers than independence among the group's buyers. #}
{% macro screen_pairs(pairs, items, max_log_p_value) %}
with counted as (
    select
        pairs.segment_id, pairs.commoner as code, pairs.rarer as other, pairs.support_count,
        cast(items.customers * others.customers as double) / items.group_customers as plain_expected,
        least(items.customers, others.customers) as buyer_count
    from {{ pairs }} as pairs
    join {{ items }} as items on items.group_index = pairs.segment_id and items.group_code = pairs.commoner
    join {{ items }} as others on others.group_index = pairs.segment_id and others.group_code = pairs.rarer
)
select * from counted where {{ is_significant("plain_expected", max_log_p_value) }}
{% endmacro %}

{# For each item of the estimated `pairs`, the significant one with the most shared customers beyond chance. #}
{% macro select_alternatives(pairs, max_log_p_value, min_odds_ratio) %}
with significant_pairs as (
    select *
    from (select *, greatest(plain_expected, model_expected) as shared_expected from {{ pairs }} as pairs) as pairs
    where {{ is_significant("shared_expected", max_log_p_value) }}
      and support_count * (buyer_count - shared_expected)
          >= {{ min_odds_ratio }} * shared_expected * (buyer_count - support_count)
)
select
    segment_id as group_index, group_code, code + other - group_code as alternative_code,
    support_count, shared_expected
from (select *, {{ d.unnest(d.list(["code", "other"])) }} as group_code from significant_pairs) as pairs
qualify row_number() over (
    partition by segment_id, group_code order by round(support_count - shared_expected, 6) desc, code + other
) = 1
{% endmacro %}

{# A row for each item, or each of `codes`: by group, and then the item whose delisting risks least first. #}
{% macro list_assortment(items, alternatives, source, codes, limit) %}
{% set value_at_risk %}
case when items.customers > 0 then cast(items.value as double) * coalesce(
    least(1, greatest(0, cast(items.exclusive_value as double) / nullif(items.known_value, 0))), 0) end
{%- endset %}
select
    {{ "segments.segment, " if source.is_segmented }}items.item_group,
    items.item,
    items.support_count,
    items.customers,
    cast(items.exclusive_customers as double) / nullif(items.customers, 0) as exclusive_share,
{% if alternatives %}
    others.item as alternative,
    alternatives.support_count as shared_customers,
    alternatives.shared_expected as expected_shared_customers,
{% else %}
    cast(null as string) as alternative,
    cast(null as bigint) as shared_customers,
    cast(null as double) as expected_shared_customers,
{% endif %}
    items.basket_size
{% if source.has_values %}
    , cast(items.value as double) as value, {{ value_at_risk }} as value_at_risk, items.basket_value
{% endif %}
from {{ items }} as items
join {{ source.segments }} as segments on segments.segment_id = items.segment_id
{% if alternatives %}
left join {{ alternatives }} as alternatives
    on alternatives.group_index = items.group_index and alternatives.group_code = items.group_code
left join {{ items }} as others
    on others.group_index = items.group_index and others.group_code = alternatives.alternative_code
{% endif %}
{% if codes %}
where items.code in ({{ codes | join(", ") }})
{% endif %}
order by
    items.group_index,
    items.customers = 0,
    {{ "round(%s, 6) nulls last," % value_at_risk if source.has_values }}
    items.exclusive_customers,
    items.support_count,
    items.item
{{ limit_clause(limit) }}
{% endmacro %}
