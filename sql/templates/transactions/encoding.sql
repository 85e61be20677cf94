{# The steps from rows to encoded baskets, in the order that they run. `schema` is a `RowSchema`.
   A spelling is an item as the source writes it. #}
{% from "transactions/text.sql" import after_equals, cleaned, identity, is_one_of, signature, trimmed %}

{# Column names, each followed by a comma. #}
{% macro column_list(columns) %}{% for column in columns %}{{ column }}, {% endfor %}{% endmacro %}

{% macro vocabulary(rows, sample_size, limit) %}
-- In: rows with a list of items. Out: each spelling in the kept rows, or in the first `sample_size` of them.
-- If the items are numbers, later rows bring higher ones, so a full sample is extended with those, up to `limit`.
with sampled as (
    select items from {{ rows }} as keyed_rows where is_kept{{ " limit %d" % sample_size if sample_size }}
),
seen as (
    select distinct spelling from (select {{ d.unnest("items") }} as spelling from sampled) as lines
),
{% if sample_size %}
number_range as (
    select least(4 * max(try_cast(spelling as uinteger))::bigint, {{ limit }} - count(*) - 1) as upper_bound
    from seen
    having bool_and(regexp_full_match(spelling, '\d{0,6}')) and (select count(*) from sampled) = {{ sample_size }}
),
{% endif %}
expected as (
    select spelling from seen where spelling is not null
{% if sample_size %}
    union
    select cast({{ d.unnest("range(upper_bound)") }} as string) as spelling from number_range
{% endif %}
    union
    select '' as spelling
)
select spelling from expected order by strlen(spelling), spelling
{% endmacro %}

{% macro enum_rows(rows, vocabulary, schema) %}
-- In: rows with a list of items. Out: the same rows, with each spelling cast to the enum `vocabulary`.
select
    {{ "segment," if schema.is_segmented }} basket, {{ column_list(schema.grouped_columns) }}is_kept, has_item,
    {{ d.map("if(is_kept, items, null)", "spelling", "cast(spelling as %s)" % vocabulary) }} as items
from {{ rows }} as keyed_rows
{% endmacro %}

{% macro unnest_rows(rows, schema) %}
-- In: stored rows with a list of items. Out: a line for each item, or one with a NULL item for an empty list.
with padded as (
    select
        {{ "segment" if schema.is_segmented else "cast(null as string) as segment" }},
        {{ "basket" if schema.has_key else d.row_id() ~ " + 1" }} as basket,
        {{ column_list(schema.grouped_columns) }}
        if({{ d.length("items") }} > 0, items, {{ d.list(["null"]) }}) as items,
        is_kept and basket is not null as is_basket
    from {{ rows }} as list_rows
)
select segment, basket, {{ column_list(schema.grouped_columns) }}{{ d.unnest("items") }} as item, true as is_kept
from padded
where is_basket
{% endmacro %}

{% macro spellings(lines, schema) %}
-- In: lines. Out: a row for each segment and spelling, with its clean `item` and its counts.
-- Cleaning these few rows is equivalent to cleaning every line. `lines` counts the purchases.
{% set is_purchase = "is_kept and not is_return" if schema.has_returns else "is_kept" %}
{% set cell = trimmed(after_equals("cast(spelling as string)")) if schema.is_categorical else "bare_name" %}
with counted as (
    select
        {{ "segment" if schema.is_segmented else "cast(null as string) as segment" }},
        item as spelling,
{% if schema.is_long %}
        count(*) as rows_read,
        count(case when is_kept then 1 end) as rows_kept,
        count(case when {{ is_purchase }} then basket end) as lines,
        {{ "count(case when is_kept and is_return then basket end)" if schema.has_returns else 0 }} as return_count,
        {{ "count(case when %s and value is null then basket end)" % is_purchase if schema.has_values else 0 }}
            as missing_value_count
{% else %}
        count(*) as lines
{% endif %}
    from {{ lines }} as lines
    group by {{ "segment, " if schema.is_segmented }}item
),
named as (
    select *, {{ schema.name_sql or "cast(spelling as string)" }} as name from counted
),
trimmed as (
    select *, {{ trimmed("name") }} as bare_name from named
),
cells as (
    select *, {{ cell }} as cell from trimmed
),
cleaned as (
    select
        *,
        case
{% if schema.null_markers %}
            when {{ is_one_of("cell", schema.null_markers) }} then null
            when {{ is_one_of("cell", schema.numeric_null_markers) }} and min(case
                when try_cast(cell as double) is not null then 1
                when not {{ is_one_of("cell", schema.null_markers + schema.numeric_null_markers) }} then 0
            end) over (
                {{ "partition by split_part(cast(spelling as string), '=', 1)" if schema.is_categorical }}
            ) = 1 then null
{% endif %}
            -- DuckDB's normalization would truncate a name at a NUL.
            when contains(bare_name, chr(0)) then bare_name
            else {{ d.normalize_nfc("bare_name") }}
        end as item
    from cells
)
select *, {{ signature(identity("item", schema.ignores_case)) }} as signature from cleaned
{% endmacro %}

{% macro find_non_ascii(spellings) %}
-- In: spellings. Out: each spelling or segment that is not ASCII.
select distinct text
from (
    select {{ d.unnest(d.list(["cast(spelling as string)", "segment"])) }} as text from {{ spellings }} as spellings
) as texts
where length(text) < octet_length(text)
{% endmacro %}

{% macro replace_text(text, replacements) -%}
{% set position = "nullif(%s, 0)" % d.position(d.list(replacements | map("literal")), text) %}
coalesce({{ d.element(d.list(replacements.values() | map("literal")), position) }}, {{ text }})
{%- endmacro %}

{% macro replace_spellings(lines, replacements, schema) %}
-- In: lines. Out: the same lines, with `replacements` applied to their segments and items.
select
    {{ replace_text("segment", replacements) }} as segment,
    basket,
    {{ replace_text("cast(item as string)", replacements) }} as item,
    {{ column_list(schema.line_columns) }}is_kept
from {{ lines }} as lines
{% endmacro %}

{% macro count_rows(rows, spellings, schema) %}
-- Out: one row that accounts for every row read. A row is counted under the first reason that leaves it out.
with totals as (
{% if schema.is_long %}
    select rows_read, rows_kept, lines, return_count, missing_value_count, item is not null as has_item
    from {{ spellings }} as spellings
{% else %}
    select
        count(*) as rows_read,
        count(case when is_kept then 1 end) as rows_kept,
        count(case when is_kept then basket end) as lines,
        0 as return_count,
        0 as missing_value_count,
        has_item
    from {{ rows }} as list_rows
    group by has_item
{% endif %}
)
select
    coalesce(sum(rows_read), 0) as rows_read,
    coalesce(sum(rows_read - rows_kept), 0) as rows_filtered,
    coalesce(sum(rows_kept - lines - return_count), 0) as rows_without_key,
    coalesce(sum(return_count), 0) as rows_returned,
    coalesce(sum(case when not has_item then lines end), 0) as rows_without_item,
    0 as rows_repeated,
    coalesce(sum(case when has_item then missing_value_count end), 0) as rows_without_value
from totals
{% endmacro %}

{% macro items(spellings) %}
-- In: spellings. Out: a row for each item, under its most frequent name.
-- `code` numbers the items from the most frequent, at 0. Any order gives the same itemsets; this one is fast.
-- `signature` is a hash of the name. The XOR of its items' signatures identifies an itemset.
with names as (
    select signature, item, sum(lines) as lines
    from {{ spellings }} as spellings
    where item is not null and lines > 0
    group by signature, item
),
ranked as (
    select
        signature,
        item,
        sum(lines) over (partition by signature) as lines,
        row_number() over (partition by signature order by lines desc, item) as name_rank
    from names
)
select cast(row_number() over (order by lines desc, item) - 1 as integer) as code, item, signature
from ranked
where name_rank = 1
{% endmacro %}

{% macro exclude_items(items, excluded_codes) %}
-- In: items. Out: those that are not excluded, renumbered without gaps.
select cast(row_number() over (order by code) - 1 as integer) as code, item, signature
from {{ items }} as items
where code not in ({{ excluded_codes | join(", ") }})
{% endmacro %}

{% macro codes(spellings, items) %}
-- In: spellings and items. Out: a row for each spelling of an item, with the item's code.
select spellings.spelling, items.code, sum(spellings.lines) as lines
from {{ spellings }} as spellings
join {{ items }} as items on items.signature = spellings.signature
group by spellings.spelling, items.code
{% endmacro %}

{% macro segment_names(spellings, schema) %}
-- In: spellings. Out: a row for each segment. A run without segments has one, whose signature is 0.
select
    cast(row_number() over (order by segment nulls last) - 1 as integer) as segment_id,
    segment,
    {{ signature("' segment ' || coalesce(segment, '')") if schema.is_segmented else "cast(0 as bigint)" }}
        as signature
from {{ spellings }} as spellings
where lines > 0
group by segment
{% endmacro %}

{# The one value of `column` among a basket's lines. Two values show that different baskets share a key. #}
{% macro single_value(column, description, schema) -%}
{% set advice = ". If keys are reused, add that column to `basket`"
    ~ ", or add `key_scope='file'`" * schema.tracks_files %}
{% if schema.is_row_label %}min({{ column }}){% else -%}
case when min({{ column }}) <> max({{ column }})
{% if schema.unverified_keys %}
          and not {{ is_one_of("lower(trim(cast(basket as string)))", schema.unverified_keys) }}
{% endif %}
     then {{ d.raise_error("concat('the basket ', basket, %s, min(%s), ' and ', max(%s), %s)" % (
         (" has two %s, " % description) | literal, column, column, advice | literal)) }}
     else min({{ column }}) end
{%- endif %}
{%- endmacro %}

{# The aggregates for `schema.grouped_columns`, each followed by a comma. A return line has no say in them. #}
{% macro basket_aggregates(schema) -%}
{% set purchased = "case when not is_return then %s end" if schema.has_returns else "%s" %}
{% if schema.has_customers %}
{{ single_value(purchased % "customer", "customers", schema) }} as customer,
{% endif %}
{% if schema.has_times %}
min({{ purchased % "time" }}) as time,
min({{ purchased % "instant" }}) as instant,
{% endif %}
{% for column in schema.stratum_columns %}
{{ single_value(purchased % column, "values of `stratify`", schema) }} as {{ column }},
{% endfor %}
{% if schema.tracks_files %}
max(file_index) - min(file_index) as file_span,
{% endif %}
{%- endmacro %}

{% macro baskets(lines, codes, segments, schema) %}
-- In: lines and codes. Out: a row for each basket, with the set of its items' codes.
-- A basket whose items are all empty or excluded stays, since it counts towards N. One of only returns does not.
with grouped as (
    select
        {{ "segments.segment_id" if schema.is_segmented else "0 as segment_id" }},
        lines.basket,
        {{ basket_aggregates(schema) }}
{% if schema.has_values %}
        {{ d.collect(d.struct({"code": "codes.code", "value": "lines.value"})) }} as line_values,
{% if schema.has_returns %}
        bool_or(is_return) as has_return,
{% endif %}
{% endif %}
        {{ d.collect("case when not is_return then codes.code end" if schema.has_returns else "codes.code") }} as codes
    from {{ lines }} as lines
    left join {{ codes }} as codes on codes.spelling = lines.item
{% if schema.is_segmented %}
    join {{ segments }} as segments on segments.segment is not distinct from lines.segment
{% endif %}
    where lines.is_kept and lines.basket is not null
    group by {{ "segments.segment_id, " if schema.is_segmented }}lines.basket
    {{ "having not bool_and(is_return)" if schema.has_returns }}
)
select
    segment_id, basket, {{ column_list(schema.basket_columns + ["file_span"] * schema.tracks_files) }}
    {{ d.distinct("codes") }} as codes
{% if schema.has_values and schema.has_returns %}
    -- A return's value counts only towards an item that the basket holds.
    , case when not has_return then line_values
           else {{ d.filter("line_values", "line", "line.code is null or " ~ d.contains("codes", "line.code")) }}
      end as line_values
{% elif schema.has_values %}
    , line_values
{% endif %}
from grouped
{% endmacro %}

{% macro list_baskets(rows, vocabulary, may_repeat, codes, segments, schema) %}
-- In: the output of `enum_rows`, and codes. Out: what `baskets` gives for the same lines.
-- Each item gets its code within its row, which is far faster than a join and a grouping.
{% set position = "coalesce(cast(enum_code(spelling) as bigint) + 1, 0)" %}
with enum_codes as (
    select enum_code from range({{ vocabulary.row_count }}) as numbers(enum_code)
    where enum_code <= (select coalesce(max(enum_code(spelling)), 0) from {{ codes }} as codes)
),
lookup as (
    select list(codes.code order by enum_codes.enum_code) as codes
    from enum_codes
    left join {{ codes }} as codes on enum_code(codes.spelling) = enum_codes.enum_code
),
encoded as (
    select
        {{ "segments.segment_id" if schema.is_segmented else "0 as segment_id" }},
        {{ "basket" if schema.has_key else "enum_rows." ~ d.row_id() ~ " + 1" }} as basket,
        {{ column_list(schema.grouped_columns) }}
        list_select(lookup.codes, {{ d.map("items", "spelling", position) }}) as codes
    from {{ rows }} as enum_rows
    cross join lookup
{% if schema.is_segmented %}
    join {{ segments }} as segments on segments.segment is not distinct from enum_rows.segment
{% endif %}
    where is_kept and enum_rows.basket is not null
),
grouped as (
{% if schema.has_key %}
    select segment_id, basket, {{ basket_aggregates(schema) }} flatten({{ d.collect("codes") }}) as codes
    from encoded
    group by segment_id, basket
{% else %}
    select * from encoded
{% endif %}
)
select
    segment_id, basket, {{ column_list(schema.basket_columns + ["file_span"] * schema.tracks_files) }}
    {{ d.distinct("codes") if may_repeat else d.filter("codes", "code", "code is not null") }} as codes
from grouped
{% endmacro %}

{% macro segments(baskets, segments) %}
-- In: baskets. Out: a row for each segment, with its N and the total size of its baskets.
with sizes as (
    select segment_id, count(*) as baskets, cast(sum({{ d.length("codes") }}) as bigint) as lines
    from {{ baskets }} as baskets
    group by segment_id
)
select segments.segment_id, segments.segment, segments.signature, sizes.baskets, sizes.lines
from {{ segments }} as segments
join sizes on sizes.segment_id = segments.segment_id
{% endmacro %}

{% macro count_repeats(codes, segments) %}
-- Out: one row with the number of lines that repeat an item of their basket.
select
    (select coalesce(sum(lines), 0) from {{ codes }} as codes)
        - (select coalesce(sum(lines), 0) from {{ segments }} as segments) as rows_repeated
{% endmacro %}

{% macro line_attributes(lines, codes, items, schema) %}
-- In: lines, codes and items. Out: a row for each item, with the most frequent value of each attribute.
-- The alphabetically first value wins a tie, and an empty cell is no value.
{% set columns = schema.attribute_columns %}
with counted as (
    select item as spelling, {{ column_list(columns) }}count(*) as lines
    from {{ lines }} as lines
    where is_kept and basket is not null
    group by item, {{ columns | join(", ") }}
),
encoded as (
    select {% for column in columns %}{{ cleaned(column) }} as {{ column }}, {% endfor %}codes.code, counted.lines
    from counted
    join {{ codes }} as codes on codes.spelling = counted.spelling
)
select items.item{% for column in columns %}, mode_{{ column }}.{{ column }}{% endfor %}

from {{ items }} as items
{% for column in columns %}
left join (
    select
        code, {{ column }}, row_number() over (partition by code order by sum(lines) desc, {{ column }}) as value_rank
    from encoded
    where {{ column }} is not null
    group by code, {{ column }}
) as mode_{{ column }} on mode_{{ column }}.code = items.code and mode_{{ column }}.value_rank = 1
{% endfor %}
{% endmacro %}

{% macro assign_segment(segments, run_segments, segment) %}
-- In: the one segment of unsegmented baskets, and a run's segments. Out: the former, named as the run's `segment`.
select segments.segment_id, run_segments.segment, run_segments.signature, segments.baskets, segments.lines
from {{ segments }} as segments
cross join {{ run_segments }} as run_segments
where run_segments.segment = {{ segment | literal }}
{% endmacro %}
