{# With an enum of at most 63 items, `items` can be one integer with a bit for each item, in name order.
   Only DuckDB has enums, so this file uses no dialect macros. #}

{% macro encode(items) %}coalesce(list_bit_or([1::bigint << enum_code(item) for item in {{ items }}]), 0){% endmacro %}

{% macro encode_items(itemsets) %}
select * replace ({{ encode("items") }} as items) from {{ itemsets }} as itemsets
{% endmacro %}

{% macro encoded_hypercubes(hypercubes, max_size) %}
select
    signature, segment_id, support_count, {{ encode("items") }} as core, {{ encode("extensions") }} as extensions,
    {{ 63 if max_size is none else "%d - len(items)" % max_size }} as max_added
from {{ hypercubes }} as hypercubes
{% endmacro %}

{% macro extension_subsets(hypercubes, signatures) %}
-- The subsets of each distinct set of extensions. Each iteration adds to a subset one item above its highest.
with recursive subsets as (
    select distinct extensions, max_added, 0::bigint as subset, 0::bigint as signature from {{ hypercubes }}
    union all
    select extensions, max_added, subset | bit, xor(subsets.signature, items.signature)
    from subsets
    cross join (select {{ encode("[item]") }} as bit, signature from {{ signatures }}) as items
    where extensions & bit > subset and bit_count(subset) < max_added
)
from subsets
{% endmacro %}

{% macro expand_to_integers(hypercubes, subsets, min_size) %}
-- A row for each itemset in the encoded hypercubes.
select
    xor(hypercubes.signature, subsets.signature) as signature, segment_id, support_count,
    core | subset as items, bit_count(core | subset)::integer as size
from {{ hypercubes }} as hypercubes
join {{ subsets }} as subsets using (extensions, max_added)
where size >= {{ min_size }}
{% endmacro %}

{% macro decode_items(itemsets, items, keeps_type) %}
-- `items` as a list again, from a constant lookup table for each byte. A join would lose the order of the rows.
select * replace (flatten([
{% for offset in range(0, items.table.row_count, 8) %}
    list_transform(range(256), lambda byte: list_filter(
        enum_range(null::{{ items.type }})[{{ offset + 1 }}:{{ offset + 8 }}]{{ "::%s[]" % items.type if keeps_type }},
        lambda item, i: (byte >> (i - 1)) & 1 = 1
    ))[((items >> {{ offset }}) & 255) + 1],
{% endfor %}
]) as items)
from {{ itemsets }} as itemsets
{% endmacro %}
