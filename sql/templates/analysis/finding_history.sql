{# The history of the rules that have been findings. #}

{# The ids and items of the rows of `rule_counts` that are significant `findings`, with their four counts. #}
{% macro finding_counts(rule_counts, findings) %}
select * from {{ rule_counts }} as rules
where rule_id in (select rule_id from {{ findings }} as findings where beats_chance)
{% endmacro %}

{# The ids and items of each rule in any of `tables`, once. With `ignore_case`, the first table's spelling wins. #}
{% macro distinct_rules(tables, is_segmented) %}
select * exclude (precedence)
from (
{% for rules in tables %}
    select distinct
        rule_id, {{ "segment, " if is_segmented }}{{ d.text_list("antecedent") }} as antecedent,
        {{ d.text_list("consequent") }} as consequent, itemset_id, antecedent_id, consequent_id,
        {{ loop.index }} as precedence
    from {{ rules }} as rules
    {{ "union all" if not loop.last }}
{% endfor %}
) as rules
qualify row_number() over (partition by rule_id order by precedence, antecedent, consequent) = 1
{% endmacro %}

{# This run's row for each of `rules`, whose four counts are in `counts`. `history` has the earlier rows, and
   `changes` compares their rules between the retained and the added baskets. #}
{% macro history_rows(rules, counts, findings, metadata, is_segmented, history=none, changes=none) %}
select
    cast({{ metadata.run_id | literal }} as string) as run_id,
    cast({{ metadata.finished_at | string | literal }} as timestamp) as finished_at,
    rules.rule_id,
    {{ "rules.segment, " if is_segmented }}{{ d.text_list("rules.antecedent") }} as antecedent,
    {{ d.text_list("rules.consequent") }} as consequent,
{% for column in ("support_count", "antecedent_count", "consequent_count", "baskets") %}
    cast(counts.{{ column }} as bigint) as {{ column }},
{% endfor %}
    cast(counts.support_count as double) / nullif(counts.antecedent_count, 0) as confidence,
    cast(counts.support_count * counts.baskets as double)
        / nullif(counts.antecedent_count * counts.consequent_count, 0) as lift,
{% if history %}
    case when rules.rule_id not in (select rule_id from {{ history }} as history) then 'new'
{% if changes %}
         when changes.change in ('stronger', 'weaker') then changes.change
         else 'same'
{% endif %}
    end as change,
{% else %}
    cast('new' as string) as change,
{% endif %}
    findings.rule_id is not null as is_finding,
    rules.itemset_id, rules.antecedent_id, rules.consequent_id
from {{ rules }} as rules
join {{ counts }} as counts on counts.rule_id = rules.rule_id
left join {{ findings }} as findings on findings.rule_id = rules.rule_id
{% if changes %}
left join {{ changes }} as changes on changes.rule_id = rules.rule_id
{% endif %}
order by rules.rule_id
{% endmacro %}

{# The `rules` whose id is, or is not, among `ids`. #}
{% macro filter_by_rule(rules, ids, is_included) %}
select * from {{ rules }} as rules where rule_id {{ "in" if is_included else "not in" }} (select rule_id from {{ ids }})
{% endmacro %}

{# The `baskets` whose key is, or is not, among `keys`. #}
{% macro filter_by_key(baskets, keys, is_included) %}
select * from {{ baskets }} as baskets
{{ "semi" if is_included else "anti" }} join {{ keys }} as added on added.basket = baskets.basket
{% endmacro %}

{# The findings of the run `previous_run_id` that `history` marks as weaker in the run `run_id`. #}
{% macro weakened_findings(history, previous_run_id, run_id) %}
select *
from {{ history }} as history
where run_id = {{ run_id | literal }} and change = 'weaker' and rule_id in (
    select rule_id from {{ history }} as previous where run_id = {{ previous_run_id | literal }} and is_finding
)
order by support_count desc, rule_id
{% endmacro %}
