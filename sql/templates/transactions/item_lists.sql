{# Expressions for a row's items as a list of text, in the layouts that have one row per basket. #}
{% from "transactions/text.sql" import as_text, field_as_text %}
{% from "transactions/type_inference.sql" import non_missing %}

{% set QUOTED = "'(?:[^'\\\\]|\\\\.|'')*'|\"(?:[^\"\\\\]|\\\\.|\"\")*\"" %}
{% set NULL_LITERALS = "'None', 'NULL', 'null', 'nan', 'NaN', '<NA>'" %}

{# A pattern for text in one pair of brackets. It does not match '(new) tea, jam (small)'. #}
{% macro bracketed(opening, closing) -%}
{% set non_bracket = "[^\\%s\\%s]" % (opening, closing) %}
\{{ opening }}((?:{{ QUOTED }}|{{ non_bracket }}|\{{ opening }}{{ non_bracket }}*\{{ closing }})*)\{{ closing }}
{%- endmacro %}

{% macro split(text, separators) -%}
{% if separators | length == 1 %}string_split({{ text }}, {{ separators[0] | literal }})
{%- else %}regexp_split_to_array({{ text }}, {{ ("[" ~ separators | join ~ "]") | literal }}){% endif %}
{%- endmacro %}

{# JSON's escapes are Python's and R's too, except for `\xe9` and `\'`. #}
{% macro unquote(text) -%}
{% set inner = "replace(%s[2:-2], repeat(%s[1], 2), %s[1])" % (text, text, text) %}
{% set json = "'\"' || replace(replace(%s, '\\x', '\\u00'), '\\''', '''') || '\"'" % inner %}
case when not contains({{ text }}, '\') then {{ inner }}
     when not contains({{ text }}, '\\') and json_valid({{ json }}) then json_extract_string({{ json }}, '$')
     else regexp_replace({{ text }}[2:-2], '\\(.)', '\1', 'g') end
{%- endmacro %}

{# NumPy prints no commas, and wraps each element in its type, as in `np.str_('tea')`. #}
{% macro split_elements(body, separators) -%}
{% set element = "[\\s\\pZ]*(?:[\\w.]+\\(|[ub])?(" ~ QUOTED ~ ")\\)?(?:[\\s\\pZ]*[,;|]|[\\s\\pZ]+|$)" %}
case when regexp_full_match({{ body }}, '[-\d\s]*') then regexp_split_to_array({{ body }}, '\s+')
     when not regexp_matches({{ body }}, '[''"]|np\.') then list_filter(
        {{ split(body, separators) }}, lambda bare: trim(bare) not in ({{ NULL_LITERALS }}))
     else list_transform(
        regexp_extract_all({{ body }}, {{ ("(?s)" ~ element ~ "|[^,]+") | literal }}),
        lambda token: case
            when regexp_full_match(token, {{ ("(?s)" ~ element) | literal }}) then list_transform(
                [regexp_extract(token, {{ ("(?s)" ~ element) | literal }}, 1)], lambda text: {{ unquote("text") }})[1]
            when trim(token) not in ({{ NULL_LITERALS }}, 'NA')
                then regexp_replace(token, '^\s*np\.\w+\((.*)\)\s*$', '\1')
        end)
end
{%- endmacro %}

{# The items of a cell that holds a whole basket, with separators or as a printed collection. #}
{% macro split_cell(cell, separators, types) -%}
{% set lists = bracketed("[", "]") ~ "|" ~ bracketed("{", "}") %}
{% set collection = "(?s)" ~ types ~ "\\((?:" ~ lists ~ ")(?:,\\s*dtype=[^)]*)?\\)|(?i:array|#)?(?:" ~ lists ~ ")"
    ~ "|(?:character|integer)\\(0\\)|" ~ types ~ "?" ~ bracketed("(", ")") %}
{% set text = "trim(" ~ cell ~ ")" %}
case when {{ cell }} is null then []
     when right({{ text }}, 1) not in (']', '}', ')', '''', '"') then {{ split(cell, separators) }}
     -- A list whose brackets were cut off.
     when regexp_full_match({{ text }}, {{ ("(?:%s)(?:\\s*,\\s*(?:%s))*" % (QUOTED, QUOTED)) | literal }})
         then list_transform(
            regexp_extract_all({{ text }}, {{ QUOTED | literal }}), lambda text: {{ unquote("text") }})
     -- Python's lists and sets of plain names, and JSON, are common enough for a fast path.
     when ({{ cell }} like '[''%'']' or {{ cell }} like '{''%''}')
         and not regexp_matches(replace({{ cell }}[3:-3], ''', ''', ''), '[''\\]')
         then string_split({{ cell }}[3:-3], ''', ''')
     when starts_with({{ text }}, '[') and json_valid({{ cell }}) then from_json({{ cell }}, '["varchar"]')
     when regexp_matches({{ text }}, {{ ("^(\\[|\\w+\\()?\\{\\s*(?:" ~ QUOTED ~ ")\\s*:") | literal }})
         then error('a cell holds an object, and not a list of items: ' || left({{ text }}, 60))
     when not regexp_full_match({{ text }}, {{ collection | literal }}) then {{ split(cell, separators) }}
     else list_transform(
        [if(left({{ text }}, 1) in ('[', '{'), {{ text }}[2:-2],
            regexp_replace({{ text }}, {{ ("^(?:" ~ collection ~ ")$") | literal }}, '\1\2\3\4\5'))],
        lambda body: {{ split_elements("body", separators) }})[1]
end
{%- endmacro %}

{% macro scalar_cells(raw_table, indexes) -%}
{% set texts = [] %}
{% for index in indexes if raw_table.columns[index].kind != "list" %}
{% set _ = texts.append(field_as_text(raw_table, index)) %}
{% endfor %}
{{ d.list(texts) }}
{%- endmacro %}

{# A list of `caller(cell, name, number)` for each column. Unrolled, it runs faster but takes longer to plan. #}
{% macro map_cells(raw_table, indexes) -%}
{% set expressions = [] %}
{% if indexes | length > 200 %}
{% for index in indexes %}
{% set _ = expressions.append(raw_table.column_names[index] | literal) %}
{% endfor %}
list_transform(
    {{ scalar_cells(raw_table, indexes) }}, lambda cell, i: {{ caller("cell", d.list(expressions) ~ "[i]", "i") }})
{%- else %}
{% for index in indexes %}
{% set _ = expressions.append(
    caller(field_as_text(raw_table, index), raw_table.column_names[index] | literal, loop.index)) %}
{% endfor %}
{{ d.list(expressions) }}
{%- endif %}
{%- endmacro %}

{# The names of the columns whose cell is true or a positive quantity. #}
{% macro onehot_items(raw_table, indexes, heuristics) -%}
list_filter(
{% call(cell, name, _) map_cells(raw_table, indexes) -%}
case when {{ cell }} is null or {{ cell }} in ('0', 'false') then null
     when {{ cell }} in ('1', 'true') then {{ name }}
     when lower(trim({{ cell }})) in ({{ heuristics.FALSE_MARKERS | map("literal") | join(", ") }}) then null
     when lower(trim({{ cell }})) in ({{ heuristics.TRUE_MARKERS | map("literal") | join(", ") }}) then {{ name }}
     when try_cast(replace({{ cell }}, ',', '.') as double) = 0 then null
     when try_cast(replace({{ cell }}, ',', '.') as double) > 0 then {{ name }}
     else error({{ ("in " ~ raw_table.source_name ~ ", the one-hot column '") | literal }} || {{ name }}
                || ''' holds ''' || {{ cell }} || ''', which is neither a boolean nor a quantity. '
                || 'If it identifies the basket, name it with `basket`; to leave it out, name it with `drop`')
end
{%- endcall %},
lambda name: name is not null)
{%- endmacro %}

{# Spellings such as '3=red', where the number stands for a column until `item_name` expands it. That keeps the
   rows short. The number 0 precedes a complete item name. #}
{% macro categorical_items(raw_table, mapping, bins, numbers, heuristics) -%}
{% set plain_indexes = mapping.item_indexes | reject("in", bins) | reject("in", mapping.flag_indexes) | list %}
list_concat(
{% call(cell, _, number) map_cells(raw_table, plain_indexes) %}({{ number }} || '=') || {{ cell }}{% endcall %}
{% if mapping.flag_indexes %}
, list_transform({{ onehot_items(raw_table, mapping.flag_indexes, heuristics) }}, lambda name: '0=' || name)
{% endif %}
{% for index, column_bins in bins.items() %}
{# Text among the numbers, such as 'unknown', stays a value of its own. #}
, [coalesce(
    '0=' || {{ d.list(column_bins.item_names | map("literal")) }}[1
{% for edge in column_bins.edges %}
        + cast({{ numbers[index] }} >= cast('{{ edge }}' as double) as integer)
{% endfor %}
    ],
    '{{ plain_indexes | length + loop.index }}=' || {{ non_missing(field_as_text(raw_table, index)) }})]
{% endfor %}
)
{%- endmacro %}

{# The cells of the item columns, of which the last may be a list. #}
{% macro concat_cells(raw_table, indexes) -%}
{% set field, column = "field_" ~ indexes[-1], raw_table.columns[indexes[-1]] %}
{% if raw_table.is_ragged and indexes | length > 1 %}
list_concat({{ scalar_cells(raw_table, indexes) }}, {{ field }})
{%- elif column.kind == "list" %}
{{ field if column.element == "text" else d.map(field, "cell", as_text("cell", column.element)) }}
{%- else %}
{{ scalar_cells(raw_table, indexes) }}
{%- endif %}
{%- endmacro %}

{% macro basket_items(raw_table, mapping, heuristics) -%}
{% set format, indexes, types = mapping.list_format, mapping.item_indexes, heuristics.COLLECTION_TYPES %}
{% set cells = concat_cells(raw_table, indexes) %}
{% if format.separators and indexes | length == 1 and raw_table.columns[indexes[0]].kind != "list" %}
{{ split_cell(field_as_text(raw_table, indexes[0]), format.separators, types) }}
{% elif format.separators %}
flatten({{ d.map(cells, "cell", split_cell("cell", format.separators, types)) }})
{% else %}
{% if format.count_position %}
{% set cells = "(%s)[:-2]" % cells if format.count_position < 0
    else "list_filter(%s, lambda cell, position: position <> %d)" % (cells, format.count_position) %}
{% endif %}
{% set is_padding = "coalesce(trim(cell), '') in ('', %s)" % format.padding | map("literal") | join(", ") %}
{{ d.without_trailing(cells, "cell", is_padding) if format.padding else cells }}
{%- endif %}
{%- endmacro %}
