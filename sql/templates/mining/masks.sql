{# The mask kernel. A row is an itemset, a distinct item mask of its baskets, and their `basket_count`.
   In a search for closed itemsets, `closure` is the AND of those baskets' complete masks. #}
{% from "mining/macros.sql" import item_bit, item_mask, repeat_words %}

{# The columns `bit` and `word_index` of an item, and the test for that item in a row of `masks`. #}
{% macro bit_columns() %}{{ d.bit("code % 63") }} as bit, {{ d.quotient("code", 63) }} as word_index{% endmacro %}
{% macro has_bit(word_count) -%}
{% if word_count == 1 %}masks.mask_0
{%- else %}case word_index {{ repeat_words("when # then masks.mask_#", word_count, " ") }} end
{%- endif %} & bit <> 0
{%- endmacro %}

{% macro mask_nodes(nodes, children, word_count, min_class_size) %}
-- The `nodes` that will be extended, each with the `tail` of items that its descendants test: those of its
-- `children` if the next level was counted already, and otherwise those of its more frequent siblings.
with classes as (
    select
{% for index in range(word_count) %}
        bit_or({{ item_bit("code", index) }}) as bits_{{ index }},
{% endfor %}
        parent, count(*) as member_count
    from {{ children or nodes }} as members
    group by parent
)
select
{% for index in range(word_count) %}
    bits_{{ index }}
{%- if not children %} & case when code < {{ 63 * index }} then 0 else {{ item_bit("code", index) }} - 1 end{% endif %}
        as tail_{{ index }},
{% endfor %}
    nodes.signature, nodes.parent, nodes.segment_id, nodes.code
from {{ nodes }} as nodes
join classes on classes.parent = nodes.{{ "signature" if children else "parent" }}
where classes.member_count >= {{ min_class_size }}
{% endmacro %}

{% macro masks(nodes, parents, baskets, size, word_count, has_closure, sorts_rows) %}
-- The masks of `nodes`, projected on their tails, from the masks of their `parents` or else from the baskets.
with projected as (
{% if parents %}
    select
        nodes.signature, masks.basket_count,
        {{ repeat_words("masks.mask_# & tail_# as mask_#" ~ ", masks.closure_#" * has_closure, word_count) }}
    from {{ parents }} as masks
    join (
        select signature, parent, {{ repeat_words("tail_#", word_count) }}, {{ bit_columns() }}
        from {{ nodes }} as nodes
        where {{ repeat_words("tail_# <> 0", word_count, " or ") }}
    ) as nodes on nodes.parent = masks.signature
    where {{ has_bit(word_count) }}
{% else %}
    select
        nodes.signature, 1 as basket_count,
        {{ repeat_words("mask_#" ~ " & tail_# as mask_#" * size ~ ", mask_# as closure_#" * has_closure, word_count) }}
    from (
        select segment_id, {{ repeat_words("mask_#", word_count) }}{{ ", %s as code" % d.unnest("codes") if size }}
        from (
            select
{% for index in range(word_count) %}
                {{ item_mask("codes", index) }} as mask_{{ index }},
{% endfor %}
                segment_id, codes
            from {{ baskets }} as baskets
        ) as masked
    ) as lines
    join {{ nodes }} as nodes on nodes.segment_id = lines.segment_id{{ " and nodes.code = lines.code" if size }}
{% endif %}
)
select
    signature, cast(sum(basket_count) as bigint) as basket_count,
    {{ repeat_words("mask_#" ~ ", bit_and(closure_#) as closure_#" * has_closure, word_count) }}
from projected
{% if size %}
where {{ repeat_words("mask_# <> 0", word_count, " or ") }}
{% endif %}
group by signature, {{ repeat_words("mask_#", word_count) }}
{% if sorts_rows %}
-- With the rows of one itemset adjacent, the next joins stay within the CPU cache.
{{ d.cluster_by("signature") }}
{% endif %}
{% endmacro %}

{% macro partial_counts(candidates, masks, key, word_count, has_closure) %}
-- A row for each candidate and each mask of its parent that has its last item.
select candidates.*, masks.basket_count{{ repeat_words(", masks.closure_#", word_count, "") if has_closure }}
from {{ masks }} as masks
join (select {{ key }}, {{ bit_columns() }} from {{ candidates }} as candidates) as candidates
    on candidates.parent = masks.signature
where {{ has_bit(word_count) }}
{% endmacro %}

{% macro root_closures(masks, word_count) %}
select signature, {{ repeat_words("bit_and(closure_#) as closure_#", word_count) }}
from {{ masks }} as masks
group by signature
{% endmacro %}

{% macro canonical_closures(counts, parents, nodes, word_count) %}
-- LCM's prefix-preserving test: the `nodes` whose closure adds to their parent's no item rarer than their last.
{% set own_bit = d.bit("counts.code % 63") %}
select
    nodes.signature, nodes.code, nodes.in_head, cast(null as bigint) as tidset_hash,
    {{ repeat_words("counts.closure_#", word_count) }}
from {{ nodes }} as nodes
join (
    select counts.*
    from {{ counts }} as counts
    join {{ parents }} as parents on parents.signature = counts.parent
    where true
{% for index in range(word_count) %}
      and (counts.closure_{{ index }} & ~parents.closure_{{ index }}) <= case
          when counts.code >= {{ 63 * index + 63 }} then {{ 2 ** 63 - 1 }}
          when counts.code >= {{ 63 * index }} then {{ own_bit }} | ({{ own_bit }} - 1)
          else 0 end
{% endfor %}
) as counts on counts.parent = nodes.parent and counts.code = nodes.code
{% endmacro %}
