{# The data of an ARFF file. Commas, or else tabs and spaces, separate its values.
   `%` starts a comment outside quotes. #}

{% macro unquote(value) -%}
case when left({{ value }}, 1) not in (chr(39), '"') then nullif({{ value }}, '?')
     when not contains({{ value }}, '\') then {{ value }}[2:-2]
     else array_to_string(list_transform(regexp_extract_all({{ value }}[2:-2], '\\.|[^\\]+'), lambda piece: case piece
        when '\n' then chr(10) when '\t' then chr(9) when '\r' then chr(13)
        else if(starts_with(piece, '\'), piece[2:], piece) end), '') end
{%- endmacro %}

{% macro parse_rows(lines, defaults, quoted) %}
-- In: the lines below `@data`. Out: each row's `line`, its values as `cells` with null for `?`, and its `error`.
{% set width = defaults | length %}
{% set value = "\\s*(?:" ~ quoted ~ ")\\s*|\\s*(?:[^,'\"\\s][^,]*)?" %}
{% set entry = "(\\d+)\\s+(" ~ quoted ~ "|[^,'\"\\s}][^,\\t}]*)" %}
with uncommented as (
    select
        line,
        not regexp_matches(line, '[''"{?%\t]') and contains(line, ',') as is_plain,
        case when is_plain then line
             when not contains(line, '%') then trim(line, ' ' || chr(9))
             else trim(regexp_extract(line, {{ ("^(?:" ~ quoted ~ "|[^%])*") | literal }}), ' ' || chr(9)) end as row
    from {{ lines }} as lines
    where case when line >= '&' and line < '~' then true else not regexp_matches(line, '^\s*(%|$)') end
),
split as (
    select
        *,
        not is_plain and starts_with(row, '{') as is_sparse,
        not is_plain and ends_with(row, '}') and regexp_matches(row, '[,\s]\{[\d.]+\}$') as has_weight,
        case when is_sparse then list_transform(
            regexp_extract_all(row, {{ entry | literal }}, 1), lambda index: try_cast(index as integer) + 1)
        end as indexes,
        case
            when is_plain then string_split(row, ',')
            when is_sparse then case
                when regexp_full_match(row, {{ ("\\{(?:[\\s,]*" ~ entry ~ ")*[\\s,]*\\}") | literal }})
                then regexp_extract_all(row, {{ entry | literal }}, 2) end
            when {{ width }} > 1 and regexp_full_match(row, {{ ("(?:" ~ quoted ~ "|[^,'\"])*") | literal }})
                then regexp_extract_all(row, {{ (quoted ~ "|\\S+") | literal }})
            when not regexp_matches(row, '[''"]') then string_split(row, ',')
            when regexp_full_match(row, {{ ("(?:" ~ value ~ ")(?:,(?:" ~ value ~ "))*") | literal }})
                then regexp_extract_all(row || ',', {{ ("(" ~ value ~ "),") | literal }}, 1)
        end as raw_values,
        case when is_plain then raw_values else list_transform(
            list_transform(raw_values, lambda cell: trim(replace(cell, chr(9), ' '))),
            lambda cell: {{ unquote("cell") }})
        end as unquoted_values
    from uncommented
)
select
    line,
    case when is_sparse then list_transform({{ d.list(defaults | map("literal")) }}, lambda default_value, index:
        if(list_contains(indexes, index), unquoted_values[list_position(indexes, index)], default_value))
    else unquoted_values end as cells,
    case when has_weight then 'the row has a weight, but every basket counts once. Remove the weights'
         when raw_values is null then 'a quote or a brace is not closed'
         when is_sparse then if(list_max(indexes) > {{ width }}, 'this row has a value past the last attribute', null)
         when len(raw_values) <> {{ width }}
            then 'the row has ' || len(raw_values) || ' values for {{ width }} attributes'
    end as error
from split
{% endmacro %}

{% macro select_cells(rows) %}
-- In: `parse_rows`. Out: the cells of each; an invalid row is an error.
select if(error is null, cells, error(error)) as cells, 0 as file_index from {{ rows }} as arff_rows
{% endmacro %}

{% macro find_invalid_row(rows) %}
-- In: `parse_rows`. Out: an invalid one, if there is any.
select line, error from {{ rows }} as arff_rows where error is not null limit 1
{% endmacro %}
