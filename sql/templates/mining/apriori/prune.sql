-- The prune step. In: the joined candidates, and L_(k-1). Out: C_k.
-- Every subset of a frequent itemset is frequent, so a candidate with a subset outside L_(k-1) is not counted.
-- A signature is the XOR of the items' signatures, so each check looks up one integer.
-- The two joined subsets are frequent. Of the others, the parent's sibling plus the new item is the least likely to
-- be. It is in L_(k-1) whenever it is frequent, unless a search for closed itemsets did not extend that sibling.
{% macro is_missing(subset) -%}
not exists (select 1 from {{ frequent }} as frequent where frequent.signature = candidates.{{ subset }})
{%- endmacro %}
with candidates as (
    select
{% for position in other_positions %}
        {{ d.xor(d.xor("joined.parent", "item_%d.signature" % position), "item_signature") }} as subset_{{ position }},
{% endfor %}
        {{ d.xor("parent_sibling", "item_signature") }} as subset,
        joined.*
    from {{ joined }} as joined
{% if other_positions %}
    join {{ frequent }} as parents on parents.signature = joined.parent
{% endif %}
{% for position in other_positions %}
    join {{ items }} as item_{{ position }} on item_{{ position }}.item = {{ d.element("parents.items", position) }}
{% endfor %}
)
select *
from candidates
where not (
    {{ is_missing("subset") }}
{% if extended %}
    and parent_sibling in (select signature from {{ extended }} as extended)
{% endif %}
{% for position in other_positions %}
    or {{ is_missing("subset_%d" % position) }}
{% endfor %}
)
