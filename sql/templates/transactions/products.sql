{# The products table, which has `item`, `label` and a text column for each attribute; and item lookup. #}
{% from "transactions/related_tables.sql" import clean_cells %}
{% from "transactions/text.sql" import identity %}

{% macro build_catalog(table, key_index, ignores_case) %}
-- Out: each distinct row of the raw table of products that has a key, as a list of clean text without that key.
with listed as (
    select {{ clean_cells(table, range(table.columns | length)) }} as cells from {{ table.table }} as records
)
select distinct
    {{ identity(d.element("cells", key_index + 1), ignores_case) }} as item,
    {{ d.map("cells", "cell, position", "if(position <> %d, cell, null)" % (key_index + 1)) }} as cells
from listed
where {{ d.element("cells", key_index + 1) }} is not null
{% endmacro %}

{% macro count_uncataloged_items(items, catalog, hierarchy, uncategorized, ignores_case) %}
-- Out: one row, with the number of items that the catalog has, and of those other than categories that it lacks.
select count(catalog.item) as match_count, count(*) - count(catalog.item) as missing_count,
    min(case when catalog.item is null then items.item end) as example
from {{ items }} as items
left join {{ catalog }} as catalog on catalog.item = {{ identity("items.item", ignores_case) }}
{% if hierarchy %}
where catalog.item is not null
   or items.item <> {{ uncategorized | literal }}
      and items.item not in (select ancestor from {{ hierarchy }} as hierarchy)
{% endif %}
{% endmacro %}

{% macro list_unsold_items(catalog, items, ignores_case) %}
-- Out: the keys of the catalog that are in no basket, each with a `code` that only orders them.
select item, item as code
from {{ catalog }} as catalog
where item not in (select {{ identity("item", ignores_case) }} from {{ items }} as items)
{% endmacro %}

{% macro select_source(source, catalog) -%}
{{ "lines." ~ source if source is string
    else "items.item" if source == catalog.key_index else d.element("catalog.cells", source + 1) }}
{%- endmacro %}

{% macro build_products(items, catalog, line_attributes, labels, attributes, ignores_case) %}
-- Out: a row for each item, most frequent first. An item with no label has its id as label.
select
    items.item,
{% if labels %}
    coalesce(nullif(concat_ws(' '{% for source in labels %}, {{ select_source(source, catalog) }}{% endfor %}), ''),
        items.item)
{% else %}
    items.item
{% endif %}
        as label
{% for name, source in attributes.items() %}
    , {{ select_source(source, catalog) }} as {{ name | identifier }}
{% endfor %}
from {{ items }} as items
{% if catalog %}
left join {{ catalog.rows }} as catalog on catalog.item = {{ identity("items.item", ignores_case) }}
{% endif %}
{% if line_attributes %}
left join {{ line_attributes }} as lines on lines.item = items.item
{% endif %}
order by items.code
{% endmacro %}

{% macro select_attribute(products, column) %}
-- Out: a row for each item that has a value of one attribute.
select item, {{ column | identifier }} as value
from {{ products }} as products
where {{ column | identifier }} is not null
{% endmacro %}

{% macro collect_group_attributes(products, attributes, hierarchy, ignores_case) %}
-- Out: a row for each group of a one-level hierarchy and each attribute: its value, and whether that varies.
with cells as (
    select group_key, {{ d.unnest_numbered("cells", "cell", "attribute_index") }}
    from (
        select
            {{ identity("hierarchy.ancestor", ignores_case) }} as group_key,
            {{ d.list(attributes | map("identifier") | map("replace", "", "products.", 1)) }} as cells
        from {{ products }} as products
        join {{ hierarchy }} as hierarchy
            on {{ identity("hierarchy.item", ignores_case) }} = {{ identity("products.item", ignores_case) }}
    ) as members
)
select group_key, attribute_index, min(cell) as value,
    min({{ identity("cell", ignores_case) }}) <> max({{ identity("cell", ignores_case) }}) as varies
from cells
where cell is not null
group by group_key, attribute_index
{% endmacro %}

{% macro list_constant_attributes(group_attributes) %}
-- Out: the attributes that vary within no group.
select attribute_index from {{ group_attributes }} as cells group by attribute_index having not bool_or(varies)
{% endmacro %}

{% macro build_group_products(groups, group_attributes, attributes, ignores_case) %}
-- Out: the products table of the items `groups`. `attributes` maps an index to its name.
select groups.item, groups.item as label
{% for index, name in attributes.items() %}
    , max(case when attribute_index = {{ index }} then value end) as {{ name | identifier }}
{% endfor %}
from {{ groups }} as groups
{% if attributes %}
left join {{ group_attributes }} as cells on cells.group_key = {{ identity("groups.item", ignores_case) }}
{% endif %}
group by groups.code, groups.item
order by groups.code
{% endmacro %}

{% macro select_display_labels(products, items=none) %}
-- Out: a row for each item, or each of `items`, with a label that no other item has.
select item, label
from (
    select
        item,
        case when label <> item and count(*) over (partition by label) > 1 then label || ' (' || item || ')'
             else label end as label
    from {{ products }} as products
) as labeled
{% if items %}
where item in ({{ items | map("literal") | join(", ") }})
{% endif %}
{% endmacro %}

{% macro join_labels(rows, labels, columns, list_columns, item_columns) %}
-- Out: the rows of a listing in their order, with a column of labels after each column of items.
-- Each distinct list is labeled once. An item that the run does not know is its own label.
with listing as (
    select *, {{ d.row_position() }} as listing_position from {{ rows }} as listed
),
labels as (
    select item, label from {{ labels }} as labels
){% if list_columns %},
lists as (
{% for column in list_columns %}
    select distinct {{ column }} as ids from listing{{ " union" if not loop.last }}
{% endfor %}
),
members as (
    select ids, {{ d.unnest_numbered("ids", "item", "position") }} from lists
),
labeled_lists as (
{% set member = d.struct({"position": "members.position", "label": "coalesce(labels.label, members.item)"}) %}
    select members.ids, {{ d.map(d.sort(d.collect(member)), "member", "member.label") }} as labels
    from members
    left join labels on labels.item = members.item
    group by members.ids
){% endif %}

select
{% for column in columns %}
    listing.{{ column | identifier }}
{%- if column in list_columns %}, coalesce(of_{{ column }}.labels, listing.{{ column }}) as {{ list_columns[column] }}
{%- elif column in item_columns %}, coalesce(of_{{ column }}.label, listing.{{ column }}) as {{ item_columns[column] }}
{%- endif %}{{ "," if not loop.last }}
{% endfor %}
from listing
{% for column in list_columns %}
left join labeled_lists as of_{{ column }} on of_{{ column }}.ids = listing.{{ column }}
{% endfor %}
{% for column in item_columns %}
left join labels as of_{{ column }} on of_{{ column }}.item = listing.{{ column }}
{% endfor %}
order by listing.listing_position
{% endmacro %}

{% macro find_items(items, names, ignores_case) %}
-- Out: a row for each of the `names` that is an item's id.
select requested.name, items.code, items.item, items.signature
from {{ items }} as items
join (select {{ d.unnest(d.list(names | map("literal"))) }} as name) as requested
    on {{ identity("requested.name", ignores_case) }} = {{ identity("items.item", ignores_case) }}
order by items.code
{% endmacro %}

{% macro match_names(products, display_labels, names, ignores_case) %}
-- Out: a row for each of the `names` and each item that it means. An id takes precedence, then a label,
-- then a label with its id as it is displayed, and last a label in another letter case.
with requested as (
    select {{ d.unnest(d.list(names | map("literal"))) }} as name
),
spellings as (
    select item, {{ identity("item", ignores_case) }} as spelling, 1 as precedence from {{ products }} as products
    union all
    select item, label as spelling, 2 as precedence from {{ products }} as products
    union all
    select item, label as spelling, 3 as precedence from {{ display_labels }} as display_labels
    union all
    select item, lower(label) as spelling, 4 as precedence from {{ products }} as products where label <> item
),
searches as (
{% for spelling in [identity("name", ignores_case), "name", "name", "lower(name)"] %}
    select name, {{ spelling }} as spelling, {{ loop.index }} as precedence from requested
    {{ "union all" if not loop.last }}
{% endfor %}
)
select searches.name, spellings.item
from spellings
join searches on searches.spelling = spellings.spelling and searches.precedence = spellings.precedence
qualify rank() over (partition by searches.name order by searches.precedence) = 1
order by spellings.item
{% endmacro %}
