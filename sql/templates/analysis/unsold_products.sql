{# Products that are in no basket. #}
{% from "analysis/selection.sql" import attribute_columns, join_attributes %}

{% macro find_smallest_group(sold, unsold, item, attributes) %}
-- Out: at most one row: the attribute whose value `item` shares with the fewest sold products, but at least two.
{% set cells = d.list(attributes | map("identifier")) %}
select attribute_index
from (
    select {{ d.unnest_numbered("cells", "value", "attribute_index") }}
    from (select {{ cells }} as cells from {{ sold }})
)
join (
    select {{ d.unnest_numbered("cells", "value", "attribute_index") }}
    from (select {{ cells }} as cells from {{ unsold }} where item = {{ item | literal }})
) using (attribute_index, value)
-- A price or a weight is no group.
where not {{ d.matches("value", "^\\W*\\d*[.,]\\d+\\W*$") }}
group by attribute_index
having count(*) > 1
order by count(*), attribute_index
limit 1
{% endmacro %}

{% macro count_unsold_item(item, code, segments, attributes) %}
-- Out: the rows of `selection.count_items` for an item that is in no basket of any segment.
select
    segments.segment_id, {{ code }} as code, 0 as support_count, items.item, cast(0 as double) as support,
    0 as popularity, cast(1 as bigint) as signature{{ attribute_columns(attributes) }}
from {{ segments }} as segments
cross join (select {{ item | literal }} as item) as items
{{ join_attributes(attributes) }}
{% endmacro %}
