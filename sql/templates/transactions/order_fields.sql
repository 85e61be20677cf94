{# Statements for the fields that an export writes on only one line of each order. #}
{% from "transactions/text.sql" import field_as_text, trimmed %}
{% from "transactions/type_inference.sql" import non_missing %}

{% macro has_key(key_indexes) -%}
({% for index in key_indexes %}{{ trimmed("field_" ~ index) }} is not null{{ " or " if not loop.last }}{% endfor %})
{%- endmacro %}

{% macro has_value(raw_table, index) %}{{ non_missing(field_as_text(raw_table, index)) }} is not null{% endmacro %}

{% macro find_repeated_key(raw_table, key_indexes) %}
-- In: lines of text. Out: one row if some key is written on two lines of one file.
select count(*) as line_count
from {{ raw_table.table }} as lines
where {{ has_key(key_indexes) }}
group by {{ "file_index, " if raw_table.file_count > 1 }}field_{{ key_indexes | join(", field_") }}
having count(*) > 1
limit 1
{% endmacro %}

{% macro fill_keys_down(raw_table, key_indexes) %}
-- In: lines of text, stored in file order. Out: the same lines, each with the last key on or above it.
select
{% for index in range(raw_table.columns | length) %}
{% if index in key_indexes %}
    last_value(case when {{ has_key(key_indexes) }} then coalesce(field_{{ index }}, '') end ignore nulls)
        over (order by {{ d.row_id() }} rows unbounded preceding)
{% else %}
    field_{{ index }}
{% endif %}
        as field_{{ index }}{{ "," if not loop.last }}
{% endfor %}
    {{ ", file_index" if raw_table.file_count > 1 }}
from {{ raw_table.table }} as lines
{% endmacro %}

{% macro count_values_on_other_lines(raw_table, marker_index, indexes) %}
-- In: lines, and a column that marks the line that holds each order's fields. Out: one row with the number of
-- values of each column of `indexes` on the unmarked lines. A column with none belongs to the order.
select
{% for index in indexes %}
    count(case when {{ has_value(raw_table, index) }} then 1 end) as field_{{ index }}{{ "," if not loop.last }}
{% endfor %}
from {{ raw_table.table }} as lines
where not ({{ has_value(raw_table, marker_index) }})
{% endmacro %}

{% macro fill_order_fields(raw_table, key_indexes, order_indexes, available_indexes, is_key_per_file) %}
-- In: lines. Out: the same lines, each with its order's value in the columns of `order_indexes`.
select
{% for index in available_indexes %}
{% if index in order_indexes %}
    max(case when {{ has_value(raw_table, index) }} then field_{{ index }} end) over same_basket
{% else %}
    field_{{ index }}
{% endif %}
        as field_{{ index }}{{ "," if not loop.last }}
{% endfor %}
    {{ ", file_index" if raw_table.file_count > 1 }}
from {{ raw_table.table }} as lines
window same_basket as (partition by {{ "file_index," if is_key_per_file and raw_table.file_count > 1 }}
{% for index in key_indexes %}
    {{ trimmed(field_as_text(raw_table, index)) }}{{ "," if not loop.last }}
{% endfor %}
)
{% endmacro %}
