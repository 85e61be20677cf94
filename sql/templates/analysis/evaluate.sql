{% from "analysis/selection.sql" import limit_clause, select_distinct_itemsets %}
{% from "rules/macros.sql" import rule_order, segment_join_condition, rule_items %}

{# Each itemset that is a side or the whole of one of `rules`, once. #}
{% macro select_rule_itemsets(rules) %}
{% set itemsets %}
(
    select antecedent_id as signature, {{ d.text_list("antecedent") }} as items from {{ rules }} as rules
    union all
    select consequent_id as signature, {{ d.text_list("consequent") }} as items from {{ rules }} as rules
    union all
    select itemset_id as signature, {{ rule_items("rules") }} as items from {{ rules }} as rules
)
{%- endset %}
{{ select_distinct_itemsets(itemsets) }}
{% endmacro %}

{# `rules` with the four counts that they have in `source`, given the `supports` of their itemsets there. #}
{% macro recount_rules(rules, supports, source) %}
with counts as (
    select
        rules.rule_id, {{ "rules.segment, " if source.is_segmented }}rules.antecedent, rules.consequent,
        rules.itemset_id, rules.antecedent_id, rules.consequent_id,
        coalesce(itemsets.support_count, 0) as support_count,
        coalesce(antecedents.support_count, 0) as antecedent_count,
        coalesce(consequents.support_count, 0) as consequent_count,
        coalesce(segments.baskets, 0) as baskets
    from {{ rules }} as rules
    left join {{ supports }} as itemsets on itemsets.signature = rules.itemset_id
    left join {{ supports }} as antecedents on antecedents.signature = rules.antecedent_id
    left join {{ supports }} as consequents on consequents.signature = rules.consequent_id
    left join {{ source.segments }} as segments on {{ segment_join_condition("rules", source.is_segmented) }}
)
select
    *,
    cast(support_count as double) / nullif(antecedent_count, 0) as confidence,
    cast(support_count * baskets as double) / nullif(antecedent_count * consequent_count, 0) as lift
from counts
{% endmacro %}

{# A row for each of the measured `rules`, with its measures as mined and in `holdout_rules`. #}
{% macro list_evaluation(rules, holdout_rules, is_segmented, segment, limit) %}
with evaluated as (
    select
        rules.*,
        holdout.antecedent_count as fired,
        holdout.support_count as hits,
        holdout.confidence as holdout_confidence,
        holdout.lift as holdout_lift
    from {{ rules }} as rules
    join {{ holdout_rules }} as holdout on holdout.rule_id = rules.rule_id
)
select
    {{ "segment, " if is_segmented }}{{ d.text_list("antecedent") }} as antecedent,
    {{ d.text_list("consequent") }} as consequent,
    support_count, confidence, lift, fired, hits, holdout_confidence, holdout_lift, rule_id
from evaluated
{{ "where segment = " ~ segment | literal if segment }}
order by {{ rule_order("lift", is_segmented) }}
{{ limit_clause(limit) }}
{% endmacro %}
