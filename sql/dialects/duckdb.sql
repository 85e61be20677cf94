{# DuckDB's syntax for each operation that differs between the engines. Positions in lists count from 1. #}

{# Users' text reaches SQL through these two alone, as the filters of the same names. #}
{% macro identifier(name) %}"{{ name | replace('"', '""') }}"{% endmacro %}
{% macro literal(text) %}'{{ text | replace("'", "''") | replace("\x00", "' || chr(0) || '") }}'{% endmacro %}

{# Numbers #}
{% macro xor(a, b) %}xor({{ a }}, {{ b }}){% endmacro %}
{% macro bit(position) %}(1::bigint << ({{ position }})){% endmacro %}
{% macro shift_right(word, bits) %}({{ word }} >> {{ bits }}){% endmacro %}
{% macro quotient(a, b) %}(({{ a }}) // {{ b }}){% endmacro %}
{# An integer type that holds 38 digits. #}
{% macro wide_integer(integer) %}cast({{ integer }} as hugeint){% endmacro %}
{% macro hash_integer(integer) %}cast(hash({{ integer }}) >> 1 as bigint){% endmacro %}
{% macro from_hex(digits) %}cast('0x' || {{ digits }} as bigint){% endmacro %}
{% macro row_id() %}rowid{% endmacro %}
{# `row_id` in 32 bits, if a table of `rows` rows allows that. #}
{% macro narrow_row_id(rows) %}{{ "cast(rowid as integer)" if rows < 2 ** 30 else "rowid" }}{% endmacro %}
{# A number that rises with the order of an ordered subquery's rows. #}
{% macro row_position() %}row_number() over (){% endmacro %}
{# For a window whose order does not matter. #}
{% macro any_order(column) %}{% endmacro %}
{# A clause that makes rows with equal `column` adjacent, where that speeds up later scans. #}
{% macro cluster_by(column) %}order by {{ column }}{% endmacro %}

{# Text #}
{# Trimming a set of characters is slow, so text with a visible ASCII character at each end is not trimmed.
   `characters` includes every Unicode space, and plain `trim` removes those much faster. #}
{% macro trim(text, characters) -%}
case when ascii({{ text }}) between 33 and 126 and ascii(right({{ text }}, 1)) between 33 and 126 then {{ text }}
     when false
{% for rare in characters if rare < " " or not rare.isspace() %}
       or contains({{ text }}, {{ literal(rare) }})
{% endfor %}
     then trim({{ text }}, {{ literal(characters) }}) else trim({{ text }}) end
{%- endmacro %}
{% macro raise_error(message) %}error({{ message }}){% endmacro %}
{% macro normalize_nfc(text) %}nfc_normalize({{ text }}){% endmacro %}
{% macro byte_length(text) %}strlen({{ text }}){% endmacro %}
{# `pattern` and `replacement` are not quoted. A replacement refers to a group as `\1`. #}
{% macro matches(text, pattern) %}regexp_matches({{ text }}, {{ literal(pattern) }}){% endmacro %}
{% macro replace_matches(text, pattern, replacement) -%}
regexp_replace({{ text }}, {{ literal(pattern) }}, {{ literal(replacement) }}, 'g')
{%- endmacro %}

{# Timestamps, which have no zone #}
{% macro timestamp(text) %}cast({{ text }} as timestamp){% endmacro %}
{% macro microseconds(time) %}epoch_us({{ time }}){% endmacro %}
{% macro try_timestamp(text) %}try_cast({{ text }} as timestamp){% endmacro %}
{% macro from_microseconds(count) %}make_timestamp(cast({{ count }} as bigint)){% endmacro %}
{% macro add_minutes(time, minutes) %}({{ time }} + to_minutes({{ minutes }})){% endmacro %}
{# The clock time of a timestamp, and the interval since midnight of a timestamp on 1970-01-01. #}
{% macro clock_time(time) %}cast({{ time }} as time){% endmacro %}
{% macro since_midnight(time) %}to_microseconds(epoch_us({{ time }})){% endmacro %}
{# Convert between UTC timestamps and values with a zone. Neither depends on the session's zone. #}
{% macro with_utc_zone(time) %}make_timestamptz(epoch_us({{ time }})){% endmacro %}
{% macro to_utc_timestamp(zoned) -%}
case when isfinite({{ zoned }}) then make_timestamp(epoch_us({{ zoned }})) else cast({{ zoned }} as timestamp) end
{%- endmacro %}
{% macro to_local_timestamp(utc_time, zone) -%}
timezone({{ literal(zone) }}, timezone('UTC', {{ utc_time }}))
{%- endmacro %}

{# Lists #}
{% macro list(elements) %}[{{ elements | join(", ") }}]{% endmacro %}
{% macro empty_list(type) %}cast([] as {{ type }}[]){% endmacro %}
{% macro text_list(list) %}cast({{ list }} as varchar[]){% endmacro %}
{% macro collect(value) %}list({{ value }}){% endmacro %}
{# An aggregate: the `count` smallest values, in order. #}
{% macro smallest_values(value, count) %}min({{ value }}, {{ count }}){% endmacro %}
{% macro unnest(list) %}unnest({{ list }}){% endmacro %}
{% macro length(list) %}len({{ list }}){% endmacro %}
{% macro element(list, position) %}{{ list }}[{{ position }}]{% endmacro %}
{% macro position(list, value) %}list_position({{ list }}, {{ value }}){% endmacro %}
{% macro last(list) %}{{ list }}[-1]{% endmacro %}
{% macro first_elements(list, count) %}{{ list }}[:{{ count }}]{% endmacro %}
{% macro all_but_first(list) %}{{ list }}[2:]{% endmacro %}
{# `list` without the elements at its end that pass `test`, in which each is called `name`. #}
{% macro without_trailing(list, name, test) -%}
({{ list }})[:-coalesce(list_position(list_reverse({{ map(list, name, test) }}), false), len({{ list }}) + 1)]
{%- endmacro %}
{% macro append(list, value) %}list_concat({{ list }}, [{{ value }}]){% endmacro %}
{% macro concat(first, second) %}list_concat({{ first }}, {{ second }}){% endmacro %}
{% macro sort(list) %}list_sort({{ list }}){% endmacro %}
{% macro contains(list, value) %}list_contains({{ list }}, {{ value }}){% endmacro %}
{% macro contains_all(list, part) %}list_has_all({{ list }}, {{ part }}){% endmacro %}
{% macro filter(list, name, test) %}list_filter({{ list }}, lambda {{ name }}: {{ test }}){% endmacro %}
{% macro map(list, name, value) %}list_transform({{ list }}, lambda {{ name }}: {{ value }}){% endmacro %}
{% macro dot_product(first, second) %}list_dot_product({{ first }}, {{ second }}){% endmacro %}
{# The bitwise OR of a list of distinct bits, which is their sum. #}
{% macro bit_union(list) %}cast(coalesce(list_sum({{ list }}), 0) as bigint){% endmacro %}
{% macro bit_or(list) %}coalesce(list_bit_or({{ list }}), 0){% endmacro %}
{# Without the elements whose bits are set in `positions`; the first has bit 0. #}
{% macro without_positions(list, positions) -%}
list_filter({{ list }}, lambda element, position: ({{ positions }} >> (position - 1)) & 1 = 0)
{%- endmacro %}
{% macro series(first, last, step=1) %}generate_series({{ first }}, {{ last }}, {{ step }}){% endmacro %}
{# `value` must name no column: DuckDB 1.4 would read it from the wrong row. #}
{% macro fold(list, start, total, name, value) -%}
list_reduce(cast({{ list }} as double[]), lambda {{ total }}, {{ name }}: {{ value }}, cast({{ start }} as double))
{%- endmacro %}
{% macro struct(fields) -%}
struct_pack({% for name, value in fields.items() %}{{ name }} := {{ value }}{{ ", " if not loop.last }}{% endfor %})
{%- endmacro %}

{# Drops nulls too. Searching is three times faster than hashing on short lists, but quadratic. #}
{% macro distinct(list) -%}
case when len({{ list }}) > 200 then list_distinct({{ list }}) else list_filter(
    {{ list }}, lambda x, i: x is not null and list_position({{ list }}, x) = i) end
{%- endmacro %}

{# Whether `code` is one of the integers `codes`, in constant time and usable inside a lambda. #}
{% macro is_in_code_set(code, codes) -%}
{{ code }} < {{ codes.span }}
{%- if "0" in codes.bits %} and get_bit(cast('{{ codes.bits }}' as bit), {{ code }} % {{ codes.span }}) = 1{% endif %}
{%- endmacro %}

{# Two columns: each element, and its position from 0. #}
{% macro unnest_numbered(list, element, position) -%}
unnest({{ list }}) as {{ element }}, generate_subscripts({{ list }}, 1) - 1 as {{ position }}
{%- endmacro %}

{# `key` modulo `limit`, where `key` is below `largest`, in a form that lets the planner group it in an array. #}
{% macro array_key(key, limit, largest=0) -%}
{% set type = "uinteger" if limit < 2 ** 31 and largest < 2 ** 31 else "ubigint" %}
(cast({{ key }} as {{ type }}) % cast({{ limit }} as {{ type }}))
{%- endmacro %}
