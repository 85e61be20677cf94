{# The lines of an SPMF file. #}
{% from "readers/grid.sql" import is_not_blank %}

{% macro parse_baskets(lines, separator) %}
-- Out: the item numbers of each basket. `separator` ends the items of a line that has utilities or a time.
{% set items = "split_part(line, '%s', 1)" % separator if separator else "line" %}
select string_split(replace({{ items }}, chr(9), ' '), ' ') as cells, file_index
from {{ lines }} as lines
where case when line >= '0' and line < ':' then true
           else left(line, 1) not in ('@', '#', '%') and {{ is_not_blank("line") }} end
{% endmacro %}

{% macro parse_item_names(lines) %}
-- Out: a row for each item that has a name.
select split_part(line, '=', 2) as number, regexp_replace(line, '^@ITEM=[^=]*=', '') as name
from {{ lines }} as lines
where starts_with(line, '@ITEM=')
{% endmacro %}
