{# Item hierarchies. An ancestry has a row for each item's `code` and each `name` that it is mined under. #}
{% from "transactions/related_tables.sql" import clean_cells %}
{% from "transactions/text.sql" import identity %}

{% macro build_hierarchy(table, key_index, levels, rolls_up) %}
-- Out: a row for each item of a raw table and each of its ancestors in the columns `levels`.
-- Across levels an ancestor is named `column=value`, since a category may share an item's name.
{% set prefixes = [] %}
{% for level in levels %}
{% set _ = prefixes.append(("" if rolls_up else table.column_names[level] ~ "=") | literal) %}
{% endfor %}
with listed as (
    select {{ clean_cells(table, [key_index] + levels | list) }} as cells from {{ table.table }} as records
),
ancestors as (
    select {{ d.element("cells", 1) }} as item, {{ d.unnest_numbered("cells", "ancestor", "position") }} from listed
)
select distinct
    item,
    {{ d.element(d.list(levels), "position") }} as level,
    {{ d.element(d.list(prefixes), "position") }} || ancestor as ancestor
from ancestors
where position > 0 and item is not null and ancestor is not null
{% endmacro %}

{% macro find_multiple_parents(hierarchy) %}
-- Out: the first item or category with several parents at the next level, and the number of such children.
-- A tree gives no row.
with links as (
    select coalesce(children.ancestor, parents.item) as child, parents.level, parents.ancestor as parent
    from {{ hierarchy }} as parents
    left join {{ hierarchy }} as children on children.item = parents.item and children.level = parents.level - 1
)
select child, min(parent) as first_parent, max(parent) as last_parent, count(*) over () as child_count
from links
group by child, level
having min(parent) <> max(parent)
order by level desc, child
limit 1
{% endmacro %}

{% macro list_ancestry(items, hierarchy, ignores_case, excluded_codes=(), rolls_up=false, uncategorized=none) %}
-- Out: the ancestry of the items. Rolled up, an item with no category has a NULL level, and is named `uncategorized`.
with included as (
    select * from {{ items }} as items{{ " where code not in (%s)" % excluded_codes | join(", ") if excluded_codes }}
),
ancestors as (
    select included.code, included.item, hierarchy.level, hierarchy.ancestor
    from included
    left join {{ hierarchy }} as hierarchy
        on {{ identity("hierarchy.item", ignores_case) }} = {{ identity("included.item", ignores_case) }}
)
{% if rolls_up %}
select distinct code, level, coalesce(ancestor, {{ uncategorized | literal if uncategorized else "item" }}) as name
from ancestors
{% else %}
select distinct code, level, ancestor as name from ancestors where ancestor is not null
union all
select code, 0 as level, item as name from included
{% endif %}
{% endmacro %}

{% macro count_uncategorized(ancestry) %}
-- Out: one row, with the number of items and of those that have no category.
select count(*) as item_count, count(*) - count(level) as uncategorized_count
from (select max(nullif(level, 0)) as level from {{ ancestry }} as ancestry group by code) as items
{% endmacro %}

{% macro rename_lines(baskets, segments, names, schema) %}
-- Out: the baskets as lines, with a line for each of the `names` of each item. An empty basket has a line with no item.
{% set columns = ["segment_id", "basket"] + schema.basket_columns | list %}
with lines as (
{% if schema.has_values %}
    select {{ columns | join(", ") }}, line.code, line.value
    from (select *, {{ d.unnest("line_values") }} as line from {{ baskets }} as baskets) as valued
{% else %}
    select {{ columns | join(", ") }}, {{ d.unnest(d.append("codes", "-1")) }} as code from {{ baskets }} as baskets
{% endif %}
)
select
    segments.segment,
{% for column in columns[1:] + ["value"] * schema.has_values %}
    lines.{{ column }},
{% endfor %}
    names.name as item,
    true as is_kept
from lines
join {{ segments }} as segments on segments.segment_id = lines.segment_id
left join {{ names }} as names on names.code = lines.code
{% endmacro %}

{% macro find_relatives(ancestry, items, ignores_case) %}
-- Out: the codes of each item and its ancestor, in both orders. A category that lies only partly in a higher one
-- does not imply it, so that pair is not listed.
with coded as (
    select ancestry.code as leaf, ancestry.level, items.code
    from {{ ancestry }} as ancestry
    join {{ items }} as items
        on {{ identity("items.item", ignores_case) }} = {{ identity("ancestry.name", ignores_case) }}
),
contained as (
    select child.code, parent.code as relative
    from (select *, count(*) over (partition by code) as leaf_count from coded) as child
    join coded as parent on parent.leaf = child.leaf and parent.level > child.level
    group by child.code, parent.code
    having count(*) = max(child.leaf_count)
)
select code, relative from contained
union all
select relative as code, code as relative from contained
{% endmacro %}
