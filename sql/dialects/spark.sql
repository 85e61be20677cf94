{# Spark's syntax for the macros of `duckdb.sql`, which documents them. #}

{% macro identifier(name) %}`{{ name | replace("`", "``") }}`{% endmacro %}
{% macro literal(text) %}'{{ text | replace("\\", "\\\\") | replace("'", "\\'") }}'{% endmacro %}

{# Numbers #}
{% macro xor(a, b) %}(({{ a }}) ^ ({{ b }})){% endmacro %}
{% macro bit(position) %}shiftleft(1L, {{ position }}){% endmacro %}
{% macro shift_right(word, bits) %}shiftright({{ word }}, {{ bits }}){% endmacro %}
{% macro quotient(a, b) %}(({{ a }}) div {{ b }}){% endmacro %}
{% macro wide_integer(integer) %}cast({{ integer }} as decimal(38, 0)){% endmacro %}
{% macro hash_integer(integer) %}xxhash64({{ integer }}){% endmacro %}
{% macro from_hex(digits) %}cast(conv({{ digits }}, 16, 10) as bigint){% endmacro %}
{% macro row_id() %}monotonically_increasing_id(){% endmacro %}
{% macro narrow_row_id(rows) %}{{ row_id() }}{% endmacro %}
{% macro row_position() %}monotonically_increasing_id(){% endmacro %}
{% macro array_key(key, limit, largest=0) %}(({{ key }}) % {{ limit }}){% endmacro %}
{% macro any_order(column) %}order by {{ column }}{% endmacro %}
{% macro cluster_by(column) %}{% endmacro %}

{# Text. Spark cannot normalize it, so `encode_lines` replaces the few spellings that need it. #}
{% macro trim(text, characters) %}btrim({{ text }}, {{ literal(characters) }}){% endmacro %}
{% macro raise_error(message) %}raise_error({{ message }}){% endmacro %}
{% macro normalize_nfc(text) %}{{ text }}{% endmacro %}
{% macro byte_length(text) %}octet_length({{ text }}){% endmacro %}
{% macro matches(text, pattern) %}regexp_like({{ text }}, {{ literal(pattern) }}){% endmacro %}
{% macro replace_matches(text, pattern, replacement) -%}
regexp_replace({{ text }}, {{ literal(pattern) }}, {{ literal(replacement | replace("\\", "$")) }})
{%- endmacro %}

{# Timestamps, which have no zone #}
{% macro timestamp(text) %}cast({{ text }} as timestamp_ntz){% endmacro %}
{% macro microseconds(time) -%}
timestampdiff(microsecond, timestamp_ntz'1970-01-01 00:00:00', cast({{ time }} as timestamp_ntz))
{%- endmacro %}
{% macro try_timestamp(text) %}try_cast({{ text }} as timestamp_ntz){% endmacro %}
{% macro from_microseconds(count) -%}
timestampadd(microsecond, cast({{ count }} as bigint), timestamp_ntz'1970-01-01 00:00:00')
{%- endmacro %}
{% macro add_minutes(time, minutes) %}({{ time }} + make_dt_interval(0, 0, {{ minutes }})){% endmacro %}
{% macro clock_time(time) %}substr(cast({{ time }} as string), 12){% endmacro %}
{% macro since_midnight(time) %}({{ time }} - timestamp_ntz'1970-01-01 00:00:00'){% endmacro %}
{% macro with_utc_zone(time) %}timestamp_micros({{ microseconds(time) }}){% endmacro %}
{% macro to_utc_timestamp(zoned) %}{{ from_microseconds("unix_micros(%s)" % zoned) }}{% endmacro %}
{% macro to_local_timestamp(utc_time, zone) %}convert_timezone('UTC', {{ literal(zone) }}, {{ utc_time }}){% endmacro %}

{# Lists #}
{% macro list(elements) %}array({{ elements | join(", ") }}){% endmacro %}
{% macro empty_list(type) %}cast(array() as array<{{ type }}>){% endmacro %}
{% macro text_list(list) %}{{ list }}{% endmacro %}
{% macro collect(value) %}collect_list({{ value }}){% endmacro %}
{% macro smallest_values(value, count) %}slice(sort_array(collect_list({{ value }})), 1, {{ count }}){% endmacro %}
{% macro unnest(list) %}explode({{ list }}){% endmacro %}
{% macro unnest_numbered(list, element, position) -%}
posexplode({{ list }}) as ({{ position }}, {{ element }})
{%- endmacro %}
{% macro length(list) %}size({{ list }}){% endmacro %}
{% macro element(list, position) %}try_element_at({{ list }}, {{ position }}){% endmacro %}
{% macro position(list, value) %}cast(array_position({{ list }}, {{ value }}) as int){% endmacro %}
{% macro last(list) %}try_element_at({{ list }}, -1){% endmacro %}
{% macro first_elements(list, count) %}slice({{ list }}, 1, {{ count }}){% endmacro %}
{% macro all_but_first(list) %}slice({{ list }}, 2, size({{ list }})){% endmacro %}
{% macro without_trailing(list, name, test) -%}
{% set last = "nullif(%s, 0)" % position("reverse(%s)" % map(list, name, test), "false") %}
slice({{ list }}, 1, coalesce(size({{ list }}) + 1 - {{ last }}, 0))
{%- endmacro %}
{% macro append(list, value) %}concat({{ list }}, array({{ value }})){% endmacro %}
{% macro concat(first, second) %}concat({{ first }}, {{ second }}){% endmacro %}
{% macro sort(list) %}sort_array({{ list }}){% endmacro %}
{% macro distinct(list) %}array_distinct({{ list }}){% endmacro %}
{% macro contains(list, value) %}array_contains({{ list }}, {{ value }}){% endmacro %}
{% macro contains_all(list, part) %}(size(array_except({{ part }}, {{ list }})) = 0){% endmacro %}
{% macro filter(list, name, test) %}filter({{ list }}, {{ name }} -> {{ test }}){% endmacro %}
{% macro map(list, name, value) %}transform({{ list }}, {{ name }} -> {{ value }}){% endmacro %}
{% macro dot_product(first, second) -%}
aggregate(zip_with({{ first }}, {{ second }}, (one, other) -> one * other), 0d, (total, term) -> total + term)
{%- endmacro %}
{% macro bit_union(list) %}aggregate({{ list }}, 0L, (word, one) -> word | one){% endmacro %}
{% macro bit_or(list) %}{{ bit_union(list) }}{% endmacro %}
{% macro without_positions(list, positions) -%}
filter({{ list }}, (element, position) -> shiftright({{ positions }}, position) & 1 = 0)
{%- endmacro %}
{% macro series(first, last, step=1) %}sequence({{ first }}, {{ last }}, {{ step }}L){% endmacro %}
{% macro fold(list, start, total, name, value) -%}
aggregate({{ list }}, cast({{ start }} as double), ({{ total }}, {{ name }}) -> {{ value }})
{%- endmacro %}
{% macro struct(fields) -%}
struct({% for name, value in fields.items() %}{{ value }} as {{ name }}{{ ", " if not loop.last }}{% endfor %})
{%- endmacro %}

{% macro is_in_code_set(code, codes) -%}
({{ code }} < {{ codes.span }} and substring(x'{{ codes.bits.encode().hex() }}', {{ code }} + 1, 1) = x'31')
{%- endmacro %}
