{# Filter and order rules that have their measures. #}
{% from "rules/macros.sql" import rule_order, confidence_order, measure_order, ratio_at_least, rule_items %}

{% macro as_double(number) %}cast({{ number | float | string | literal }} as double){% endmacro %}

{# The rules that pass the filters which need no pass over the baskets. A rule passes an attribute constraint if each
   item of its antecedent does so with each item of its consequent; an item with no value never does. #}
{% macro filtered_rules(rules, filters, segment, attribute_constraints, non_redundant_rules) %}
{% set antecedent_size, consequent_size = d.length("antecedent"), d.length("consequent") %}
{% if attribute_constraints %}
with antecedent_items as (
    select rule_id, consequent, {{ antecedent_size }} * {{ consequent_size }} as pair_count,
           {{ d.unnest(d.text_list("antecedent")) }} as item
    from {{ rules }} as rules
),
item_pairs as (
    select rule_id, pair_count, item, {{ d.unnest(d.text_list("consequent")) }} as other from antecedent_items
),
matching_rules as (
    select rule_id
    from item_pairs
{% for constraint in attribute_constraints %}
{% set x, y = "x_%d" % loop.index, "y_%d" % loop.index %}
    join {{ constraint.values }} as {{ x }} on {{ x }}.item = item_pairs.item
    join {{ constraint.values }} as {{ y }}
        on {{ y }}.item = item_pairs.other and {{ y }}.value {{ "<>" if constraint.is_across else "=" }} {{ x }}.value
{% endfor %}
    group by rule_id, pair_count
    having count(*) = pair_count
)
{% endif %}
select *
from {{ rules }} as rules
where true
{% if segment %}
  and segment = {{ segment | literal }}
{% endif %}
{% if filters.min_count %}
  and support_count >= {{ filters.min_count }}
{% endif %}
{% if filters.min_support %}
  and {{ ratio_at_least(["support_count"], ["baskets"], filters.min_support) }}
{% endif %}
{% if filters.max_antecedent %}
  and {{ antecedent_size }} <= {{ filters.max_antecedent }}
{% endif %}
{% if filters.min_size %}
  and {{ antecedent_size }} + {{ consequent_size }} >= {{ filters.min_size }}
{% endif %}
{% if filters.max_lift %}
  and {{ ratio_at_least(["antecedent_count", "consequent_count"], ["support_count", "baskets"], 1 / filters.max_lift) }}
{% elif filters.max_lift is not none %}
  and false
{% endif %}
{% if filters.min_value is not none %}
  and value >= {{ as_double(filters.min_value) }}
{% endif %}
{% if filters.min_customers %}
  and support_count >= {{ filters.min_customers }}
{% endif %}
{% if filters.max_p_value is not none %}
  {# A p-value that equals the limit can exceed it by a rounding error. #}
  and adjusted_p_value <= {{ as_double(filters.max_p_value * 1.000000001) }}
{% endif %}
{% if non_redundant_rules %}
  and rule_id in (select rule_id from {{ non_redundant_rules }} as non_redundant)
{% endif %}
{% if attribute_constraints %}
  and rule_id in (select rule_id from matching_rules)
{% endif %}
{% endmacro %}

{# The rules that are more confident than each rule with one item fewer in the antecedent, with the code of the
   antecedent's rarest item and a Bloom filter of its items. #}
{% macro non_dominated_rules(rules, items) %}
with members as (
    select rule_id, antecedent_id, consequent_id, support_count, antecedent_count, {{ d.unnest("antecedent") }} as item
    from {{ rules }} as rules
)
select members.rule_id, max(items.code) as rarest_code, bit_or({{ d.bit("items.code % 63") }}) as item_bits
from members
join {{ items }} as items on items.item = members.item
left join {{ rules }} as general
    on general.antecedent_id = {{ d.xor("members.antecedent_id", "items.signature") }}
    and general.consequent_id = members.consequent_id
group by members.rule_id
having count(case when general.support_count * members.antecedent_count
                       >= members.support_count * general.antecedent_count then 1 end) = 0
{% endmacro %}

{# The ids of the rules that are more confident than each rule with a subset of their antecedent. If such a rule is as
   confident, so is one of `non_dominated_rules`, and its rarest item is in this rule's antecedent. #}
{% macro non_redundant_rules(rules, non_dominated_rules, items) %}
with candidates as (
    select rules.rule_id, rules.antecedent, rules.consequent_id, rules.support_count, rules.antecedent_count,
           {{ d.length("rules.antecedent") }} as size, non_dominated.rarest_code, non_dominated.item_bits
    from {{ rules }} as rules
    join {{ non_dominated_rules }} as non_dominated on non_dominated.rule_id = rules.rule_id
),
members as (
    select *, {{ d.unnest("antecedent") }} as item from candidates where size > 2
),
redundant_rules as (
    select members.rule_id
    from members
    join {{ items }} as items on items.item = members.item
    join candidates as general on general.consequent_id = members.consequent_id and general.rarest_code = items.code
    where case when general.item_bits & members.item_bits = general.item_bits and general.size < members.size
                    and general.support_count * members.antecedent_count
                     >= members.support_count * general.antecedent_count
               then {{ d.contains_all("members.antecedent", "general.antecedent") }} else false end
)
select rule_id
from {{ non_dominated_rules }} as non_dominated
where rule_id not in (select rule_id from redundant_rules)
{% endmacro %}

{# The first rule of each itemset by `sort`. The p-values of mirrored rules differ only by rounding errors. #}
{% macro first_rule_per_itemset(rules, sort) %}
select *
from {{ rules }} as rules
qualify row_number() over (
    partition by itemset_id
    order by {{ "round(log_p_value, 7)" if sort == "p_value" else measure_order(sort) }}, {{ confidence_order() }}
) = 1
{% endmacro %}

{% macro distinct_itemsets(rules) %}
select itemset_id as signature, any_value({{ rule_items("rules") }}) as items
from {{ rules }} as rules
group by itemset_id
{% endmacro %}

{% macro rules_with_customers(rules, customer_counts, min_customers) %}
select rules.*, counts.customers
from {{ rules }} as rules
join {{ customer_counts }} as counts on counts.signature = rules.itemset_id
where counts.customers >= {{ min_customers }}
{% endmacro %}

{# The first `limit` rules by `sort`, over all segments, with `columns` or else every column. Findings are sorted by
   their `rank`, or have it as the tie-breaker. Items become text last, because enums sort faster. #}
{% macro sorted_rules(rules, columns, sort, limit, is_ranked=false) %}
select
{% for column in columns or ["*"] %}
    {{ d.text_list(column) ~ " as " if column in ("antecedent", "consequent") }}{{ column }}{{ "," if not loop.last }}
{% endfor %}
from (
    select {{ (columns or ["*"]) | join(", ") }}
    from {{ rules }} as rules
    order by {{ rule_order(sort) if not is_ranked else (measure_order(sort) ~ ", " if sort else "") ~ "rank" }}
{% if limit %}
    limit {{ limit }}
{% endif %}
) as sorted
{% endmacro %}
