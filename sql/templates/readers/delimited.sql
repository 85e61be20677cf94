{# Delimited text. Nothing is left to DuckDB's sniffer, and a malformed row is an error. #}
{% from "readers/raw_table.sql" import path_list %}

{% macro common_arguments(paths, has_header, max_line_bytes) -%}
    {{ path_list(paths) }},
    auto_detect = false, compression = 'none', hive_partitioning = false,
    header = {{ has_header | lower }}, skip = 0, comment = '',
    max_line_size = {{ max_line_bytes }}, buffer_size = {{ 2 * max_line_bytes }}
{%- endmacro %}

{% macro read_fields(paths, has_header, max_line_bytes, delimiter, width, pads_short_rows) %}
-- Out: a row of text for each record.
select *, file_index
from read_csv(
    {{ common_arguments(paths, has_header, max_line_bytes) }},
    delim = {{ delimiter | literal }}, quote = '"', escape = '"', null_padding = {{ pads_short_rows | lower }},
    columns = {
{% for index in range(width) %}
        'field_{{ index }}': 'varchar'{{ "," if not loop.last }}
{% endfor %}
    }
)
{% endmacro %}

{% macro read_lines(paths, has_header, max_line_bytes) %}
-- Out: a row for each non-empty line.
select line, file_index
from read_csv(
    {{ common_arguments(paths, has_header, max_line_bytes) }},
    delim = {{ "\x1f" | literal }}, quote = '', escape = '', columns = { 'line': 'varchar' })
where line is not null
{% endmacro %}

{% macro consists_of(cell, separator) -%}
regexp_full_match(line, {{ "(?:%s)(?:%s(?:%s))*" | format(cell, separator, cell) | literal }})
{%- endmacro %}

{% macro split_lines(lines, delimiter, drops_empty_cells) %}
-- In: lines of text. Out: the cells of each, as a list; columns would pad every row to the widest.
-- A line that is not a whole record is an error, after which Python parses the file.
{% set separator = "\\x{%x}" % (delimiter.encode("utf-32-be").hex() | int(base=16)) %}
{% set quoted_cell = ' *"(?:[^"]|"")*" *' %}
{% set regular_cell = quoted_cell ~ '|[^"' ~ separator ~ ']*' %}
{% set any_cell = quoted_cell ~ '| *(?:[^" ' ~ separator ~ '][^' ~ separator ~ ']*)?' %}
{% set quoted_delimiter = ('"' ~ delimiter ~ '"') | literal %}
with normalized as (
    select {{ "replace(line, chr(9), ' ')" if delimiter == " " else "line" }} as line, file_index
    from {{ lines }} as lines
),
split as (
    select file_index, case
        when not contains(line, '"') then string_split(line, {{ delimiter | literal }})
        when line like '"%"' and not contains(replace(line[2:-2], {{ quoted_delimiter }}, ''), '"')
            then string_split(line[2:-2], {{ quoted_delimiter }})
        -- Split at quotes, the odd pieces are outside them. No line has chr(31), so it can mark the delimiters.
        when {{ consists_of(regular_cell, separator) }} then string_split(
            array_to_string(list_transform(string_split(' ' || line || ' ', '"'), lambda piece, i: case
                when i % 2 = 0 then piece
                when piece = '' then '"'
                else replace(piece, {{ delimiter | literal }}, chr(31))
            end), '')[2:-2],
            chr(31))
        when {{ consists_of(any_cell, separator) }} then list_transform(
            regexp_extract_all(
                line || {{ delimiter | literal }}, {{ "(%s)%s" | format(any_cell, separator) | literal }}, 1),
            lambda cell: if(starts_with(trim(cell), '"'), replace(trim(cell)[2:-2], '""', '"'), cell))
        else error('a line ends inside quotes')
    end as cells
    from normalized
)
select {{ d.filter("cells", "cell", "cell <> ''") if drops_empty_cells else "cells" }} as cells, file_index from split
{% endmacro %}
