{% from "rules/macros.sql" import rule_order %}

{# The result table of itemsets, with the columns of mlxtend's `apriori`, smallest first as there. #}
{% macro itemsets(rows, is_segmented) %}
select support, {{ d.text_list("items") }} as itemsets{{ ", segment" if is_segmented }}
from {{ rows }} as stored_itemsets
order by {{ "segment nulls last, " if is_segmented }}size, support_count desc, itemset_id
{% endmacro %}

{# Rules, with the columns of mlxtend's `association_rules` in their order. mlxtend gives 0 for an undefined
   measure, and a representativity of 1 where no value is missing. #}
{% macro rules(rows, is_segmented) %}
select
    {{ d.text_list("antecedent") }} as antecedents,
    {{ d.text_list("consequent") }} as consequents,
    antecedent_count / cast(baskets as double) as {{ "antecedent support" | identifier }},
    consequent_count / cast(baskets as double) as {{ "consequent support" | identifier }},
    support,
    confidence,
    lift,
    1 as representativity,
    leverage,
    conviction,
    coalesce(zhang, 0) as zhangs_metric,
    jaccard,
    coalesce(certainty, 0) as certainty,
    kulczynski{{ ", segment" if is_segmented }}
from {{ rows }} as rules
order by {{ rule_order("lift", is_segmented) }}
{% endmacro %}
