{# For the bodies of stored macros. `tables(suffix)` is a table of the macro's run, and `segment` its parameter. #}
{% from "transactions/text.sql" import cleaned, identity %}

{# A row for each distinct element of the SQL list `names`, of any type: its `name`, and the `code` and `item` of the
   item with that id, or else with that label. Both are NULL for an unknown name. #}
{% macro requested_items(tables, run, names) %}
select requested.name, item_codes.code, item_codes.item
from (
    select distinct {{ cleaned("name") }} as name
    from (select unnest(cast({{ names }} as varchar[])) as name) as elements
) as requested
{% if run.products.has_labels %}
left join (
    select label, min(item) as item, count(*) as item_count from {{ tables("products") }} as products group by label
) as labels on labels.label = requested.name
left join {{ tables("item_codes") }} as by_id
    on {{ identity("by_id.item", run.ignores_case) }} = {{ identity("requested.name", run.ignores_case) }}
left join {{ tables("item_codes") }} as item_codes on item_codes.item = case
    when by_id.item is not null then by_id.item
    when labels.item_count > 1 then error('Several items have the label ' || requested.name || '. Name one by its id.')
    else labels.item end
{% else %}
left join {{ tables("item_codes") }} as item_codes
    on {{ identity("item_codes.item", run.ignores_case) }} = {{ identity("requested.name", run.ignores_case) }}
{% endif %}
{% endmacro %}

{# The segments that the parameter `segment` selects: all of them if it is NULL. #}
{% macro requested_segments(tables) %}
select segment_id, segment_name as "segment", baskets
from (select segments.*, segments.segment as segment_name from {{ tables("segments") }} as segments)
where segment is null or segment_name = cast(segment as varchar)
{% endmacro %}
