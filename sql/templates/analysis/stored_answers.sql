{# The tables and macros that answer questions from SQL alone. #}
{% from "analysis/baskets.sql" import list_baskets %}
{% from "analysis/selection.sql" import select_product_items %}
{% from "storage/macros.sql" import requested_items, requested_segments %}
{% from "transactions/products.sql" import join_labels %}

{% macro ranked_findings(findings) %}
select {{ d.row_position() }} as rank, * from {{ findings }} as findings
{% endmacro %}

{# The baskets of the requested segments that hold every item of the parameter `itemset`. An unknown item is in none. #}
{% macro matching_baskets(tables, run) %}
select baskets.*
from {{ tables("basket_codes") }} as baskets
cross join (
    select coalesce(list(coalesce(code, -1)), []) as codes, max(coalesce(code, -1)) as rarest_code
    from ({{ requested_items(tables, run, "itemset") }})
) as requested
where baskets.segment_id in (select segment_id from ({{ requested_segments(tables) }}))
  -- Searching for one code is far cheaper than `list_has_all`, and rejects most baskets.
  and case when not list_contains(baskets.codes, requested.rarest_code) then false
           else list_has_all(baskets.codes, requested.codes) end
{% endmacro %}

{% macro count_support(tables, run) %}
select
    {{ "segments.segment, " if run.is_segmented }}coalesce(counts.support_count, 0) as support_count,
    coalesce(counts.support_count, 0) / cast(segments.baskets as double) as support
from ({{ requested_segments(tables) }}) as segments
left join (
    select segment_id, count(*) as support_count from ({{ matching_baskets(tables, run) }}) group by segment_id
) as counts on counts.segment_id = segments.segment_id
order by segments.segment_id asc
{% endmacro %}

{% macro find_baskets(tables, run) %}
{% set items = tables("item_codes") %}
{% set source = {
    "items": "(%s)" % select_product_items(items, tables("categories")) if run.null_model.hierarchy else items,
    "segments": tables("segments"),
} %}
{% set source = namespace(
    is_segmented=run.is_segmented, has_customers=run.has_customers, has_times=run.has_times, **source
) %}
{% set receipts = "(%s)" % list_baskets("fim_sql_matches", source) %}
{% set columns = ["segment"] * run.is_segmented + ["basket"] + ["customer"] * run.has_customers
    + ["time"] * run.has_times + ["items"] %}
with fim_sql_matches as materialized (
    select row_number() over () as rowid, * from ({{ matching_baskets(tables, run) }})
)
select * from {{ "(%s)" % join_labels(receipts, tables("products"), columns, {"items": "labels"}, {})
    if run.products.has_labels else receipts }}
{% endmacro %}
