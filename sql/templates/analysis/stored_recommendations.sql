{# The bodies of the stored macros that recommend. `tables(suffix)` is a table of the `run`. The macros' own parameters
   are `item_limit`, `for_customer`, `excluded_items` and `segment`; a parameter hides a column of the same name. #}
{% from "analysis/item_similarity.sql" import list_recommendations, rank_items %}
{% from "transactions/text.sql" import cleaned, identity %}

{% macro recommend_items(tables, run) %}
{% call recommend_for_lines(tables, run) %}
select 1 as basket, null as customer, null as segment_name, unnest(list_append(cast(cart as varchar[]), null)) as item
{% endcall %}
{% endmacro %}

{% macro recommend_for_baskets(tables, run) %}
{% call recommend_for_lines(tables, run) %}
select lines.basket, lines.customer, lines.segment as segment_name, lines.item
from (from query_table(table_name) union all by name select null as customer, null as segment where false) as lines
where lines.basket is not null
{% endcall %}
{% endmacro %}

{# Each id or unique label of an item of the run as `name`, with the `code` that it has in a cart. #}
{% macro item_names(tables, run) %}
select {{ identity("items.item", run.ignores_case) }} as name, items.code from {{ tables("item_codes") }} as items
{% if run.products.has_labels %}
union
select {{ identity("products.label", run.ignores_case) }}, min(items.code)
from {{ tables("products") }} as products
join {{ tables("item_codes") }} as items on items.item = products.item
where products.label not in (select ids.item from {{ tables("item_codes") }} as ids)
group by 1
having count(*) = 1
{% endif %}
{% if "roll_up" in run.options %}
union
select {{ identity("hierarchy.item", run.ignores_case) }}, items.code
from {{ tables("categories") }} as hierarchy
join {{ tables("item_codes") }} as items on items.item = hierarchy.ancestor
{% endif %}
{% endmacro %}

{# The rows of `recommend` for the caller's lines of `basket`, `customer`, `segment_name` and `item`. A basket that
   names no segment is answered in each. #}
{% macro recommend_for_lines(tables, run) %}
{% set name = identity(cleaned("cast(lines.item as varchar)"), run.ignores_case) %}
with fim_lines as ({{ caller() }}),
fim_baskets as (
    select
        lines.basket, cast(lines.segment_name as varchar) as segment_name,
        min(cast(lines.customer as varchar)) as customer,
        list_distinct(list(names.code)) as codes
    from fim_lines as lines
    left join ({{ item_names(tables, run) }}) as names on names.name = {{ name }}
    group by lines.basket, lines.segment_name
),
fim_carts as materialized (
    select
        row_number() over () as cart_id, segments.segment_id, baskets.basket,
        coalesce(cast(for_customer as varchar), baskets.customer) as customer, baskets.codes,
        (
            select coalesce(list(names.code), [])
            from (select unnest(cast(excluded_items as varchar[])) as item) as lines
            join ({{ item_names(tables, run) }}) as names on names.name = {{ name }}
        ) as excluded_codes
    from fim_baskets as baskets
    cross join {{ tables("segments") }} as segments
{% if run.is_segmented %}
    where coalesce(baskets.segment_name, segments.segment) is not distinct from segments.segment
      and coalesce(cast(segment as varchar), segments.segment) is not distinct from segments.segment
{% endif %}
)
{% set history = {"baskets": tables("basket_codes"), "has_times": run.has_times} if run.has_customers else none %}
{% set limit = "least(item_limit, %d)" % run.metadata.items %}
{{ list_recommendations(
    "(%s)" % rank_items("fim_carts", tables("item_weights"), limit, true, history),
    "fim_carts", tables("item_codes"), tables("segments"), run.is_segmented,
    tables("products") if run.products.has_labels else none
) }}
{% endmacro %}
