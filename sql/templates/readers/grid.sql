{# Rows of text cells. Concatenated files repeat their header, so a row that equals `header` is dropped. #}

{# Trimming is slow, so first test whether `prefix`, the start of `text`, begins with a visible ASCII character. #}
{% macro is_not_blank(text, prefix=none) -%}
case when {{ prefix or text }} >= '!' and {{ prefix or text }} < '~' then true
     when ltrim({{ prefix or text }}) >= '!' and ltrim({{ prefix or text }}) < '~' then true
     else coalesce(trim({{ text }}, {{ spaces | literal }}) <> '', false) end
{%- endmacro %}

{% macro leading_fields(width) -%}
{% for index in range(width) %}
    {{ d.element("cells", index + 1) }} as field_{{ index }},
{% endfor %}
{%- endmacro %}

{% macro expand_cells(table, width, rejects_extra=false) %}
-- In: a list of cells for each row. Out: the same rows, with a column for each cell.
select
{{ leading_fields(width) }}
    file_index
from {{ table }} as grid
{% if rejects_extra %}
where if(len(cells) > {{ width }}, error('a line has too many fields'), true)
{% endif %}
{% endmacro %}

{% macro select_data_rows(table, width, header, comments, comment_pattern) %}
-- In: rows of `width` fields. Out: those that are not blank, a comment or a repeated header.
{% set fields -%}
{% for index in range(width) %}field_{{ index }}{{ ", " if not loop.last }}{% endfor %}
{%- endset %}
select *
from {{ table }} as grid
where case
    -- This fast test accepts nearly every row.
    when field_0 >= '0' and field_0 < '~'{{ " and field_1 <> " ~ header[1] | literal if header }} then true
    when not ({{ is_not_blank("concat_ws('', " ~ fields ~ ")", "field_0") }}) then false
{% if comments %}
    when field_0 < '0' and regexp_matches(field_0, {{ ("^" ~ comment_pattern) | literal }})
        {{ "and trim(concat_ws('', %s)) = trim(field_0)" % fields if not comments.may_have_delimiters }} then false
{% endif %}
{% if header %}
    when field_1 = {{ header[1] | literal }} or field_1 is null
        then replace(concat({{ fields }}), chr(65279), '') <> {{ header | join | literal }}
{% endif %}
    else true
end
{% endmacro %}

{% macro select_ragged_rows(table, width, header, comments, comment_pattern) %}
-- In: a list of cells for each row. Out: the rows that are not blank, a comment or a repeated header, with the
-- first `width` cells as columns and the others as a list.
select
{{ leading_fields(width) }}
    {{ "cells[%d:]" % (width + 1) if width else "cells" }} as field_{{ width }},
    file_index
from {{ table }} as grid
where {{ is_not_blank("array_to_string(cells, '')", "cells[1]") }}
{% if comments %}
  and case when cells[1] >= '0' then true
{% if not comments.may_have_delimiters %}
           when trim(array_to_string(cells[2:], '')) <> '' then true
{% endif %}
           else not regexp_matches(cells[1], {{ ("^" ~ comment_pattern) | literal }}) end
{% endif %}
{% if header %}
  and cells <> {{ d.list(header | map("literal")) }}
{% endif %}
{% endmacro %}
