{# Which rules a report holds, and the ranges of the measures of those that it omits. #}
{% from "report/items.sql" import segment_column %}

{# In: rules with their measures. Out: those measures, with `size` and `plain_excess`, the count above a lift of 1.
   The expected count lies between that at a lift of 1 and the observed one, so `plain_excess` bounds `excess`. #}
{% macro scored_rules(rules, measures, is_segmented) %}
select
    rule_id, {{ segment_column(is_segmented) }}, antecedent, consequent, baskets, {{ measures | join(", ") }},
    {{ d.length("antecedent") }} + {{ d.length("consequent") }} as size,
    cast(support_count * baskets - antecedent_count * consequent_count as double) / baskets as plain_excess
from {{ rules }} as rules
{% endmacro %}

{# An aggregate: a group's first `depth` rules by ascending `key`, as records. Ties are in the order of `rules`. #}
{% macro first_rules(key, depth) -%}
{{ d.smallest_values(d.struct({"sort_key": "coalesce(" ~ key ~ ", cast('Infinity' as double))", "by_lift": "-lift",
                         "by_confidence": "-confidence", "by_count": "-support_count", "rule_id": "rule_id"}), depth) }}
{%- endmacro %}

{# In: scored rules. Out: the ids of the `limit` rules with the lowest priority:
     0    the findings, by their rank in their segment;
     1    each segment's first `depth` rules at both ends of each of `sort_keys`, up to half of `limit`;
     2.5  each item's best rule on each side, so that an item with only long rules keeps one;
     otherwise the rule's size. Within a size, a segment's share grows with the square root of its baskets. #}
{% macro kept_rule_ids(rules, finding_ranks, sort_keys, depth, limit) %}
{% set lists = [] %}
with segment_lists as (
    select
{% for key in sort_keys %}{% for sign in ("-", "") %}{% set _ = lists.append("list_" ~ lists | length) %}
        {{ first_rules(sign ~ key, depth) }} as {{ lists[-1] }},
{% endfor %}{% endfor %}
        baskets
    from {{ rules }} as rules
    group by segment, baskets
),
sort_leaders as (
    select entry.rule_id, min(entry_index) as rank
    from (
        select baskets, {{ d.unnest_numbered("entries", "entry", "entry_index") }}
        from (select baskets, {{ d.unnest(d.list(lists)) }} as entries from segment_lists) as lists
    ) as entries
    group by entry.rule_id, baskets
    order by rank, baskets desc, entry.rule_id
    limit {{ (limit + 1) // 2 }}
),
item_leaders as (
{% for side in ("antecedent", "consequent") %}
    select {{ d.element(first_rules("-plain_excess", 1), 1) }} as entry
    from (select *, {{ d.unnest(side) }} as item from {{ rules }} as rules) as members
    group by segment, item
    {{ "union all" if loop.first }}
{% endfor %}
),
priorities as (
    select rule_id, min(priority) as priority
    from (
{% if finding_ranks %}
        select rule_id, rank / 1000.0 as priority
        from (values
{% for rule_id, rank in finding_ranks.items() %}
            ({{ rule_id }}, {{ rank }}){{ "," if not loop.last }}
{% endfor %}
        ) as findings(rule_id, rank)
        union all
{% endif %}
        select rule_id, 1 + rank / 1000.0 as priority from sort_leaders
        union all
        select entry.rule_id, 2.5 from item_leaders
    ) as candidates
    group by rule_id
)
select rules.rule_id
from {{ rules }} as rules
left join priorities on priorities.rule_id = rules.rule_id
order by least(coalesce(priority, size), size), plain_excess / sqrt(baskets) desc, rules.rule_id
limit {{ limit }}
{% endmacro %}

{# With no `kept_ids`, every rule is held. #}
{% macro held_rules(rules, kept_ids) %}
select * from {{ rules }} as rules
{% if kept_ids %}
where rule_id in (select rule_id from {{ kept_ids }} as kept_ids)
{% endif %}
{% endmacro %}

{# In: rules with `expected`. Out: what a report shows of each, in the order that breaks ties in `rules`. #}
{% macro listed_rules(rules, measures, is_segmented) %}
select
    rule_id, {{ segment_column(is_segmented) }},
    {{ d.text_list("antecedent") }} as antecedent,
    {{ d.text_list("consequent") }} as consequent,
    antecedent_count, consequent_count, {{ measures | reject("eq", "adjusted_lift") | join(", ") }},
    expected, adjusted_lift, support_count - expected as excess
from {{ rules }} as rules
order by lift desc, confidence desc, support_count desc, rule_id
{% endmacro %}

{% macro omitted_rules(rules, kept_ids) %}
select * from {{ rules }} as rules where rule_id not in (select rule_id from {{ kept_ids }} as kept_ids)
{% endmacro %}

{# In: omitted rules. Out: a row for each segment, with their number and bounds on each measure.
   A held rule outside those bounds sorts before every omitted one. #}
{% macro omitted_ranges(rules, measures) %}
select
    segment,
{% for measure in ["size"] + measures %}
    min({{ measure }}) as lowest_{{ measure }}, max({{ measure }}) as highest_{{ measure }},
{% endfor %}
{% if "adjusted_lift" not in measures %}
    least(min(lift), 1) as lowest_adjusted_lift, greatest(max(lift), 1) as highest_adjusted_lift,
{% endif %}
    least(min(plain_excess), 0) as lowest_excess, greatest(max(plain_excess), 0) as highest_excess,
    count(*) as rule_count
from {{ rules }} as rules
group by segment
{% endmacro %}

{% macro rule_items(rules) %}
select cast(item as string) as item
from (select {{ d.unnest(d.concat("antecedent", "consequent")) }} as item from {{ rules }} as rules) as members
group by item
{% endmacro %}
