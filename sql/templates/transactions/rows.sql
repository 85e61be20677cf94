{# From a raw table to the rows that `encoding.sql` takes. `part` is a `BoundPart`, and `schema` a `RowSchema`. #}
{% from "transactions/item_lists.sql" import basket_items, categorical_items, onehot_items %}
{% from "transactions/option_columns.sql" import option_inputs, option_outputs %}
{% from "transactions/text.sql" import after_equals, field_as_text, is_filled, is_one_of, starts_plainly, trimmed %}
{% from "transactions/type_inference.sql" import typed_value %}

{# A key or an item. Integers stay integers, which group faster. #}
{% macro identifier_value(raw_table, index) -%}
{{ "field_" ~ index if raw_table.columns[index].kind == "integer" else field_as_text(raw_table, index) }}
{%- endmacro %}

{# Whether a quantity is below zero. Nearly every one starts with a digit, which is quick to test. #}
{% macro is_negative(value, kind) -%}
{% set text = "cast(%s as string)" % value %}
coalesce({% if kind in ("integer", "float") %}{{ value }} < 0{% else -%}
case when {{ text }} >= '0' and {{ text }} < ':' and {{ text }} not like '%-' then false
     else (substr(ltrim({{ text }}), 1, 1) in ('-', '(', '−') or rtrim({{ text }}) like '%-')
          and translate({{ text }}, '123456789', '') <> {{ text }} end
{%- endif %}, false)
{%- endmacro %}

{% macro select_rows(part, bins, number_types, number_indexes, heuristics) %}
-- In: a raw table. Out: for each row, its basket key if it has one, its item (long layout) or list of items, the
-- columns that options ask for, and whether `where` keeps it. With `number_indexes`, the list holds the numbers
-- in those columns instead, from which bin edges are computed.
{% set raw_table, mapping, numbers = part.bound.raw_table, part.mapping, {} %}
{% for index, type in number_types.items() %}
{% set _ = numbers.update({index: "(" ~ typed_value("field_" ~ index, type) ~ ")"}) %}
{% endfor %}
with selected as (
    select
{{ option_inputs(part.bound) }}
{% if mapping.key_indexes | length > 1 %}
        {# A bar within a column is doubled, so that different composite keys never read alike. #}
{% for index in mapping.key_indexes %}
{% set column = field_as_text(raw_table, index) %}
        case when {{ is_one_of(column, part.key_null_markers[loop.index0]) }} then null
             else replace({{ trimmed(column) }}, '|', '||') end
            {{ "as fim_sql_basket," if loop.last else "|| ' | ' ||" }}
{% endfor %}
{% elif mapping.key_indexes %}
        {{ identifier_value(raw_table, mapping.key_indexes[0]) }} as fim_sql_basket,
{% endif %}
        {{ "cast(file_index as integer) + " if raw_table.file_count > 1 }}{{ part.first_file_index }}
            as fim_sql_file_index,
{% if part.quantity_index is none %}
        false
{% else %}
        {{ is_negative("field_" ~ part.quantity_index, raw_table.columns[part.quantity_index].kind) }}
{% endif %}
            as fim_sql_is_return,
{% if number_indexes %}
        [{% for index in number_indexes %}{{ numbers.get(index, "cast(null as double)") }}, {% endfor %}]
{% elif mapping.layout == "onehot" %}
        {{ onehot_items(raw_table, mapping.item_indexes, heuristics) }}
{% elif mapping.layout == "categorical" %}
        {{ categorical_items(raw_table, mapping, bins, numbers, heuristics) }}
{% elif mapping.layout == "basket" %}
        {{ basket_items(raw_table, mapping, heuristics) }}
{% elif mapping.item_indexes | length > 1 %}
        concat_ws(' '
{% for index in mapping.item_indexes %}
{% set column = field_as_text(raw_table, index) %}
            , case when not {{ is_one_of(column, heuristics.NULL_MARKERS) }} then {{ trimmed(column) }} end
{% endfor %}
        )
{% else %}
        {{ identifier_value(raw_table, mapping.item_indexes[0]) }}
{% endif %}
            as fim_sql_item
    from {{ raw_table.table }} as raw_rows
)
select
{{ option_outputs(part.bound) }}
    {{ "fim_sql_basket as basket," if mapping.key_indexes }}
    fim_sql_file_index as file_index,
    fim_sql_is_return as is_return,
    fim_sql_item as {{ "numbers" if number_indexes else "item" if mapping.layout == "long" else "items" }}
from selected
{% endmacro %}

{# The item name that a `spelling` stands for. Lines carry the short spelling, and this runs once for each. #}
{% macro item_name(item_names, prefixes, quantity_pattern) %}
{% if item_names %}
coalesce((select max(name) from {{ item_names }} as names where names.number = spelling), spelling)
{% elif quantity_pattern %}
regexp_replace(cast(spelling as string), {{ quantity_pattern | literal }}, '')
{% else %}
{{ d.list(prefixes | map("literal")) }}[cast(split_part(spelling, '=', 1) as integer) + 1]
    || {{ trimmed(after_equals("spelling")) }}
{% endif %}
{% endmacro %}

{% macro expand_item_names(rows, name_sql, is_long) %}
-- In: rows with spellings. Out: the same rows with the item names, for parts that name their items differently.
{% if is_long %}
select * exclude (spelling) replace ({{ name_sql }} as item) from (select *, item as spelling from {{ rows }})
{% else %}
-- The correlated subquery would reorder the rows, whose order numbers their baskets.
select * exclude (position) replace ((select list({{ name_sql }}) from unnest(items) as lines(spelling)) as items)
from (select *, row_number() over () as position from {{ rows }} as source_rows) as numbered
order by position
{% endif %}
{% endmacro %}

{% macro assign_keys(rows, schema, cleaning, file_names) %}
-- In: rows. Out: the same rows with their final basket key, which is NULL if a row belongs to no basket.
-- A row with a list also says whether it `has_item`, which its first element usually shows.
-- With `cleaning` (a `KeyCleaning`), keys are trimmed. With `file_names`, each key starts with its file's name.
{% set key = trimmed("cast(basket as string)") if cleaning else "basket" %}
select
    segment,
    case
{% if not schema.is_long %}
        when items is null then null
{% endif %}
{% if cleaning %}
        when {{ is_one_of("trim(cast(basket as string))", cleaning.null_markers) }} then null
{% if cleaning.total_labels %}
        -- A spreadsheet's row of totals is no basket. In the long layout its item is empty or a number.
        when {{ is_one_of("lower(trim(cast(basket as string)))", cleaning.total_labels) }}
            {{ "and not regexp_matches(coalesce(cast(item as string), ''), '\\pL')" if schema.is_long }} then null
{% endif %}
{% endif %}
{% if not schema.has_key %}
        {# Rows are numbered once they are stored. #}
        when true then 0
{% elif file_names %}
        when true then {{ d.element(d.list(file_names | map("literal")), "file_index + 1") }} || ' | ' || {{ key }}
{% else %}
        when true then {{ key }}
{% endif %}
    end as basket,
{% if schema.is_long %}
    item,
{% else %}
{% set first = after_equals(d.element("items", 1)) if schema.is_categorical else d.element("items", 1) %}
{% set cell = after_equals("spelling") if schema.is_categorical else "spelling" %}
{% set is_item = "%s and not %s" % (is_filled(cell), is_one_of(cell, schema.null_markers)) %}
    items,
    case when {{ starts_plainly(first) }} and not {{ is_one_of(first, schema.null_markers) }} then true
         else {{ d.length(d.filter("items", "spelling", is_item)) }} > 0 end as has_item,
{% endif %}
{% for column in schema.line_columns %}
    {{ column }},
{% endfor %}
    is_kept
from {{ rows }} as source_rows
{% endmacro %}

{% macro find_unclean_key(baskets, cleaning) %}
-- In: baskets. Out: one whose key is blank, padded, a missing-value marker or a label of totals, if there is any.
select basket
from (select cast(basket as string) as basket from {{ baskets }} as baskets) as basket_keys
where basket = '' or {{ d.trim("basket", spaces) }} <> basket
   or ((basket >= ':' or basket < '0') and (
        {{ is_one_of("basket", cleaning.null_markers) }} or {{ is_one_of("lower(basket)", cleaning.total_labels) }}))
limit 1
{% endmacro %}

{% macro sum_file_spans(baskets) %}
-- Out: one row with an upper bound on the number of times that a key recurs in another file.
select coalesce(sum(file_span), 0) as file_span from {{ baskets }} as baskets
{% endmacro %}

{% macro count_shared_keys(keys) %}
-- In: the `file_index` and `basket` of every row, stored in file order. Out: one row that says how often keys
-- recur in another file, and whether the lines of each basket are adjacent within their file.
with file_keys as (
    select file_index, basket, max(position) - min(position) + 1 = count(*) as is_adjacent
    from (select *, {{ d.row_id() }} as position from {{ keys }} as source_keys) as numbered
    group by file_index, basket
),
shared as (
    select basket, count(*) as file_count, min(file_index) as first_file, max(file_index) as last_file
    from file_keys
    group by basket
    having count(*) > 1
)
select
    (select coalesce(sum(file_count - 1), 0) from shared) as recurrence_count,
    (select min(struct_pack(basket := cast(basket as string), first_file, last_file)) from shared) as example,
    sum(key_count) - max(key_count) as smaller_files_key_count,
    min(adjacent_share) as adjacent_share
from (
    select count(*) as key_count, avg(cast(is_adjacent as integer)) as adjacent_share from file_keys group by file_index
) as files
{% endmacro %}

{% macro select_keys(rows) %}
select file_index, basket from {{ rows }} as keyed_rows where is_kept and basket is not null
{% endmacro %}

{% macro select_filtered_keys(rows) %}
-- Out: the keys of the rows that `where` leaves out, as text. A return does not stand for its whole basket.
select distinct cast(basket as string) as basket
from {{ rows }} as keyed_rows
where not is_kept and not is_return and basket is not null
{% endmacro %}
