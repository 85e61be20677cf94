{# The values that replace the items at a level. #}
{% from "transactions/text.sql" import identity %}

{% macro build_hierarchy(values) %}
-- Out: `values` as a hierarchy of one level.
select item, 1 as level, value as ancestor from {{ values }} as level_values
{% endmacro %}

{% macro list_category_levels(hierarchy) %}
-- Out: a row for each level, with one of its categories, which is named `column=value`.
select level, min(ancestor) as ancestor from {{ hierarchy }} as hierarchy group by level order by level
{% endmacro %}

{% macro select_category_values(hierarchy, items, level, prefix, ignores_case) %}
-- Out: each item with each of its categories at `level`, without the `prefix` that names the column.
select items.item, substr(hierarchy.ancestor, {{ prefix | length + 1 }}) as value
from {{ items }} as items
join {{ hierarchy }} as hierarchy
    on {{ identity("hierarchy.item", ignores_case) }} = {{ identity("items.item", ignores_case) }}
where hierarchy.level = {{ level }}
{% endmacro %}

{% macro build_category_products(items, levels) %}
-- Out: a products table whose attributes are the `levels`. An item with several parents has none at that level.
select items.item, items.item as label
{% for name in levels %}
    , level_{{ loop.index }}.value as {{ name | identifier }}
{% endfor %}
from {{ items }} as items
{% for values in levels.values() %}
left join (
    select item, min(value) as value from {{ values }} as level_values group by item having count(*) = 1
) as level_{{ loop.index }} on level_{{ loop.index }}.item = items.item
{% endfor %}
{% endmacro %}
