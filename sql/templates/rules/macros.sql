{# Expressions over rules that several modules share. #}

{# Whether the product of `numerators` over that of `denominators` is at least `fraction`, in exact arithmetic. #}
{% macro ratio_at_least(numerators, denominators, fraction) -%}
{{ d.wide_integer(fraction.denominator) }} * {{ numerators | join(" * ") }}
    >= {{ d.wide_integer(fraction.numerator) }} * {{ denominators | join(" * ") }}
{%- endmacro %}

{# The ordering term of one measure, best first. #}
{% macro measure_order(sort) %}{{ "log_p_value" if sort == "p_value" else sort ~ " desc nulls last" }}{% endmacro %}

{# A total order of rules: by the measure `sort`, within each segment if `by_segment`. #}
{% macro rule_order(sort, by_segment=false) -%}
{{ "segment nulls last, " if by_segment }}{{ measure_order(sort) }}, {{ "lift desc, " if sort != "lift" }}
{{- "confidence desc, " if sort != "confidence" }}support_count desc, rule_id
{%- endmacro %}

{# A total order of the rules of one itemset. #}
{% macro confidence_order() %}confidence desc, lift desc, rule_id{% endmacro %}

{# The condition that joins `segments` to `rows`, which have a `segment` name if `is_segmented`. #}
{% macro segment_join_condition(rows, is_segmented) -%}
{{ "segments.segment is not distinct from %s.segment" % rows if is_segmented else "segments.segment_id = 0" }}
{%- endmacro %}

{# The items of both sides, as text. #}
{% macro rule_items(rule) -%}
{{ d.concat(d.text_list(rule ~ ".antecedent"), d.text_list(rule ~ ".consequent")) }}
{%- endmacro %}

{% macro is_pair(rule) %}({{ d.length(rule ~ ".antecedent") }} + {{ d.length(rule ~ ".consequent") }} = 2){% endmacro %}

{% macro list_without(list, item) %}{{ d.filter(list, "other", "other <> " ~ item) }}{% endmacro %}

{# A rule's id depends only on its segment and items, so it is the same in every run. `consequent_signature` is the
   XOR of the signatures of the consequent's items. #}
{% macro rule_id(itemset_signature, consequent_signature) -%}
{{ d.xor(itemset_signature, d.shift_right(consequent_signature, 1)) }}
{%- endmacro %}
