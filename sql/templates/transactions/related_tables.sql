{# Joins between the lines and the tables of `orders` and `products`. A key is text, in a column named `item`. #}
{% from "transactions/text.sql" import as_text, cleaned, identity, trimmed %}

{# Every field of a raw table as a list of clean text. One lambda keeps planning linear in the number of columns. #}
{% macro clean_cells(table, indexes) -%}
{% set fields = [] %}
{% for index in indexes %}
{% set _ = fields.append(as_text("field_%d" % index, table.columns[index].kind)) %}
{% endfor %}
{{ d.map(d.list(fields), "cell", cleaned("cell")) }}
{%- endmacro %}

{# The parts of an item are joined by a space, as in the baskets. pandas may have saved the basket key 7 as 7.0. #}
{% macro key_text(table, indexes, is_item, ignores_case) -%}
{% set parts = [] %}
{% for index in indexes %}
{% set part = trimmed(as_text("records.field_%d" % index, table.columns[index].kind)) %}
{% set _ = parts.append(part if is_item else d.replace_matches(part, "^(\\d+)\\.0$", "\\1")) %}
{% endfor %}
{{ identity(d.normalize_nfc("nullif(concat_ws(' ', %s), '')" % parts | join(", ")), ignores_case) if is_item
    else parts | join(" || ' | ' || ") }}
{%- endmacro %}

{% macro list_line_keys(lines, line_key, is_item, ignores_case, limit) %}
-- Out: the distinct keys of the lines, or of the first `limit` of them.
select distinct {{ key_text(lines, line_key, is_item, ignores_case) }} as item
from (select * from {{ lines.table }} as records{{ " limit %d" % limit if limit }}) as records
{% endmacro %}

{% macro count_key_matches(table, keys, ignores_case) %}
-- Out: a row for each column of `table` that has values: how many are distinct, and how many of those are `keys`.
with cells as (
    select {{ d.unnest_numbered("cells", "cell", "column_index") }}
    from (
        select {{ clean_cells(table, range(table.columns | length)) }} as cells from {{ table.table }} as records
    ) as listed
)
select column_index, count(*) as distinct_count, count(keys.item) as match_count
from (
    select distinct column_index, {{ identity("cell", ignores_case) }} as item from cells where cell is not null
) as texts
left join (select distinct {{ identity("item", ignores_case) }} as item from {{ keys }} as keys) as keys
    on keys.item = texts.item
group by column_index
{% endmacro %}

{% macro build_lookup(table, key, indexes, is_item, ignores_case) %}
-- Out: the distinct rows of a related table that have a key, with the fields `indexes`.
select distinct *
from (
    select {{ key_text(table, key, is_item, ignores_case) }} as item{% for index in indexes %},
        {{ trimmed("field_%d" % index) if index in table.untyped_columns else "field_%d" % index }} as field_{{ index }}
{%- endfor %}

    from {{ table.table }} as records
) as keyed
where item is not null
{% endmacro %}

{% macro count_duplicate_keys(rows) %}
-- Out: one row, with the number of keys that several `rows` have.
select count(*) as key_count, min(item) as example
from (select item from {{ rows }} as keyed group by item having count(*) > 1) as duplicates
{% endmacro %}

{% macro count_missing_keys(keys, rows) %}
-- Out: one row, with the numbers of `keys` that have one of the `rows` and that have none.
select
    count(keyed.item) as match_count,
    count(keys.item) - count(keyed.item) as missing_count,
    min(case when keyed.item is null then keys.item end) as example
from {{ keys }} as keys
left join {{ rows }} as keyed on keyed.item = keys.item
{% endmacro %}

{% macro join_lookup(joined, lookup, prefix, indexes, lines, line_key, is_item, ignores_case) %}
-- Out: the lines `joined`, with the fields of their row in `lookup`, or NULL.
select records.*{% for index in indexes %}, lookup.field_{{ index }} as {{ prefix }}_field_{{ index }}{% endfor %}

from {{ joined }} as records
left join {{ lookup }} as lookup on lookup.item = {{ key_text(lines, line_key, is_item, ignores_case) }}
{% endmacro %}
