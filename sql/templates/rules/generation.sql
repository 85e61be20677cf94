{# Rule generation: for each itemset, move one item at a time from the antecedent to the consequent.

   A candidate is an itemset's `signature` with `parent_antecedent`, the antecedent before `item` was moved,
   `consequent_signature`, the XOR of the consequent's items, and `prefix`, the same without `item`. #}
{% from "rules/macros.sql" import list_without, ratio_at_least, rule_id %}

{% macro is_among(item, items) -%}
{{ item }} in ({{ items | map(attribute="item") | map("literal") | join(", ") }})
{%- endmacro %}

{# The candidates with one item in the consequent. `antecedent` and `consequent` are the user's constraints. #}
{% macro first_candidates(itemsets, items, antecedent, consequent) %}
with members as (
    select signature, segment_id, support_count, items as parent_antecedent, {{ d.unnest("items") }} as item
    from {{ itemsets }} as itemsets
    where size >= 2
{% for item in antecedent %}
      and {{ d.contains(d.text_list("items"), item.item | literal) }}
{% endfor %}
)
select
    members.*,
    {{ d.list(["members.item"]) }} as consequent,
    cast(0 as bigint) as prefix,
    items.signature as consequent_signature
from members
join {{ items }} as items on items.item = members.item
where true
{% if antecedent %}
  and not {{ is_among("cast(items.item as string)", antecedent) }}
{% endif %}
{% if consequent %}
  and {{ is_among("cast(items.item as string)", consequent) }}
{% endif %}
{% endmacro %}

{# The candidates with one more item in the consequent. Moving an item there never raises the confidence, so a
   consequent is the union of two confident ones that share a prefix. #}
{% macro next_candidates(confident_rules) %}
select
    x.signature,
    x.segment_id,
    x.support_count,
    x.antecedent as parent_antecedent,
    y.item,
    {{ d.append("x.consequent", "y.item") }} as consequent,
    x.consequent_signature as prefix,
    {{ d.xor("x.consequent_signature", d.xor("y.consequent_signature", "y.prefix")) }} as consequent_signature
from {{ confident_rules }} as x
join {{ confident_rules }} as y on y.signature = x.signature and y.prefix = x.prefix and y.item > x.item
where {{ d.length("x.antecedent") }} > 1
{% endmacro %}

{% macro antecedent_itemsets(candidates) %}
select
    {{ d.xor("signature", "consequent_signature") }} as signature,
    {{ list_without("rules.parent_antecedent", "rules.item") }} as items
from {{ candidates }} as rules
{% endmacro %}

{% macro consequent_itemsets(rules, segments) %}
select {{ d.xor("segments.signature", "rules.consequent_signature") }} as signature, rules.consequent as items
from {{ rules }} as rules
join {{ segments }} as segments on segments.segment_id = rules.segment_id
{% endmacro %}

{% macro confident_rules(candidates, supports, min_confidence) %}
select
    rules.signature,
    rules.segment_id,
    rules.support_count,
    {{ list_without("rules.parent_antecedent", "rules.item") }} as antecedent,
    rules.consequent,
    rules.item,
    rules.prefix,
    rules.consequent_signature,
    supports.support_count as antecedent_count
from {{ candidates }} as rules
join {{ supports }} as supports on supports.signature = {{ d.xor("rules.signature", "rules.consequent_signature") }}
where {{ ratio_at_least(["rules.support_count"], ["supports.support_count"], min_confidence) }}
{% endmacro %}

{# The confident rules that reach `min_lift`, with the four counts from which every measure follows.
   `max_consequent_size` narrows the join, and is given only if `supports` has a `size` column. #}
{% macro rule_counts(rules, supports, max_consequent_size, segments, values, min_lift, is_segmented) %}
select
    {{ rule_id("rules.signature", "rules.consequent_signature") }} as rule_id,
{% if is_segmented %}
    segments.segment,
{% endif %}
    rules.antecedent,
    rules.consequent,
    rules.support_count,
    rules.antecedent_count,
    supports.support_count as consequent_count,
    segments.baskets,
{% if values %}
    itemset_values.value,
{% endif %}
    rules.signature as itemset_id,
    {{ d.xor("rules.signature", "rules.consequent_signature") }} as antecedent_id,
    supports.signature as consequent_id
from {{ rules }} as rules
join {{ segments }} as segments on segments.segment_id = rules.segment_id
join (
    select signature, support_count
    from {{ supports }} as supports{{ " where size <= %d" % max_consequent_size if max_consequent_size }}
) as supports on supports.signature = {{ d.xor("segments.signature", "rules.consequent_signature") }}
{% if values %}
join {{ values }} as itemset_values on itemset_values.signature = rules.signature
{% endif %}
{% if min_lift %}
where {{ ratio_at_least(
    ["rules.support_count", "segments.baskets"], ["rules.antecedent_count", "supports.support_count"], min_lift
) }}
{% endif %}
{% endmacro %}

{# One row: the number of ways to split the itemsets into rules, and the size of the largest itemset. #}
{% macro rule_count_upper_bound(itemsets, max_consequent) %}
select
    coalesce(sum({{ "size" if max_consequent == 1 else "power(2, least(size, 200)) - 2" }}), 0) as rule_count,
    coalesce(max(size), 0) as max_size
from {{ itemsets }} as itemsets
{% endmacro %}

{# Each item of each itemset, as an itemset of its own. #}
{% macro itemset_members(itemsets, items, segments) %}
with members as (
    select signature, segment_id, size, support_count, {{ d.unnest("items") }} as item from {{ itemsets }} as itemsets
)
select
    members.signature as superset,
    members.size,
    members.support_count as superset_count,
    {{ d.xor("segments.signature", "items.signature") }} as signature,
    {{ d.list(["members.item"]) }} as items
from members
join {{ items }} as items on items.item = members.item
join {{ segments }} as segments on segments.segment_id = members.segment_id
{% endmacro %}

{# One row: a number of rules that must be confident. If one item implies the rest of an itemset with
   `min_confidence`, so does every antecedent that contains the item. #}
{% macro rule_count_lower_bound(members, supports, min_confidence) %}
with implying_items as (
    select least(max(members.size), 200) as size, least(count(*), 200) as item_count
    from {{ members }} as members
    join {{ supports }} as supports on supports.signature = members.signature
    where {{ ratio_at_least(["members.superset_count"], ["supports.support_count"], min_confidence) }}
    group by members.superset
)
select coalesce(sum(power(2, size) - power(2, size - item_count) - 1), 0) as rule_count from implying_items
{% endmacro %}
