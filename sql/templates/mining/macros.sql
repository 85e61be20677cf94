{# Expressions that several mining steps share. Item codes start at 0 for the most frequent item. #}

{# The bit of `code` in one word of an item mask, or 0. A word is a signed 64-bit integer that holds 63 codes. #}
{% macro item_bit(code, word=0) -%}
{% set in_word = "between %d and %d" % (63 * word, 63 * word + 62) if word else "< 63" %}
case when {{ code }} {{ in_word }} then {{ d.bit(code ~ " % 63" if word else code) }} else cast(0 as bigint) end
{%- endmacro %}

{% macro item_mask(codes, word=0) %}{{ d.bit_union(d.map(codes, "code", item_bit("code", word))) }}{% endmacro %}

{# `expression` once for each of `count` words, with the word index in place of `#`. #}
{% macro repeat_words(expression, count, separator=", ") -%}
{% for index in range(count) %}{{ expression | replace("#", index) }}{{ separator if not loop.last }}{% endfor %}
{%- endmacro %}

{# A row for each pair of items in a basket: `rarer`, `commoner` and `columns`. `condition` filters each `code`.
   Unnesting twice is faster than a self-join, and needs no sorted lists. #}
{% macro unnest_pairs(baskets, columns, condition=none) -%}
{% set columns = (columns + [""]) | join(", ") %}
select *
    from (
        select {{ columns }}rarer, {{ d.unnest("codes") }} as commoner
        from (
            select {{ columns }}codes, {{ d.unnest("codes") }} as rarer
            from (
                select {{ columns }}{{ d.filter("codes", "code", condition) if condition else "codes" }} as codes
                from {{ baskets }} as baskets
            ) as filtered
        ) as lines
    ) as ordered_pairs
    where commoner < rarer
{%- endmacro %}

{# One integer for a segment and two codes below `code_count`. #}
{% macro pair_key(segment_id, rarer, commoner, code_count) -%}
((cast({{ segment_id }} as bigint) * {{ code_count }} + {{ rarer }}) * {{ code_count }} + {{ commoner }})
{%- endmacro %}

{# The signature of a segment's root: the itemset of the required items. #}
{% macro root_signature(constraints) -%}
{{ d.xor("segments.signature", "cast('%d' as bigint)" % constraints.signature) }}
{%- endmacro %}

{# Whether an itemset of the search satisfies `constraints` and `min_size`, once the required items are added. #}
{% macro satisfies_constraints(items, constraints, min_size) -%}
{{ d.length(items) }} >= {{ ([constraints.min_size, min_size] | max) - constraints.required | length }}
{% if constraints.max_depth is not none %}
  and {{ d.length(items) }} <= {{ constraints.max_depth }}
{% endif %}
{% for item in constraints.any_of %}
  {{ "and (" if loop.first else "or " }}{{ d.contains(d.text_list(items), item.item | literal) }}{{ ")" if loop.last }}
{% endfor %}
{%- endmacro %}

{# An itemset of the search with the required items added, in name order. #}
{% macro add_required_items(items, constraints, type="string") -%}
{% set required = [] %}
{% for item in constraints.required %}
{{ required.append("cast(%s as %s)" % (item.item | literal, type)) or "" -}}
{% endfor %}
{{ d.sort(d.concat(items, d.list(required)) if required else items) }}
{%- endmacro %}
