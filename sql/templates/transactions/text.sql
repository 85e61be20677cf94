{# What counts as the same text, for keys, segments and items. #}

{% macro trimmed(text) -%}
nullif({{ d.trim(text, spaces) }}, '')
{%- endmacro %}

{# True of nearly all text, and far quicker to test than trimming. #}
{% macro starts_plainly(text) %}({{ text }} >= '!' and {{ text }} < '~'){% endmacro %}

{# Whether `text` holds more than spaces. `start` is its first part, if that is cheaper to look at. #}
{% macro is_filled(text, start=none) -%}
case when {{ starts_plainly(start or text) }} then true
     when {{ starts_plainly("ltrim(" ~ (start or text) ~ ")") }} then true
     else {{ trimmed(text) }} is not null end
{%- endmacro %}

{% macro after_equals(text) %}substr({{ text }}, strpos({{ text }}, '=') + 1){% endmacro %}

{% macro cleaned(text) %}{{ d.normalize_nfc(trimmed(text)) }}{% endmacro %}

{# A value of any type as text. A whole float loses its `.0`: frames hold integers with gaps as floats. #}
{% macro as_text(value, kind) -%}
{% if kind == "float" -%}
case when isnan({{ value }}) then null
     when {{ value }} = floor({{ value }}) and abs({{ value }}) < 1e18 then cast(cast({{ value }} as bigint) as string)
     else cast({{ value }} as string) end
{%- elif kind == "text" %}{{ value }}{% else %}cast({{ value }} as string){% endif %}
{%- endmacro %}

{# The text as it is compared. #}
{% macro identity(text, ignores_case) %}{{ "lower(" ~ text ~ ")" if ignores_case else text }}{% endmacro %}

{# 64 bits that depend on the text alone, on every engine and in every version. #}
{% macro signature(text) -%}
(({{ d.from_hex("substr(md5(" ~ text ~ "), 1, 8)") }} - 2147483648) * 4294967296
    + {{ d.from_hex("substr(md5(" ~ text ~ "), 9, 8)") }})
{%- endmacro %}

{% macro field_as_text(raw_table, index) %}{{ as_text("field_" ~ index, raw_table.columns[index].kind) }}{% endmacro %}

{# Written with `or`, since DuckDB turns a long `in` list into a join. #}
{% macro is_one_of(text, values) -%}
({% for value in values %}{{ text }} = {{ value | literal }}{{ " or " if not loop.last }}{% else %}false{% endfor %})
{%- endmacro %}
