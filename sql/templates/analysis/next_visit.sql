{# A *visit* is a basket with a customer and a time. Its *followers* are that customer's next visit, or their visits in
   a window of days. A *step* is a visit together with its followers' items: in a step, the code 2c is item c in the
   visit, and 2c + 1 is item c in a follower. Times are compared in microseconds. #}
{% from "analysis/selection.sql" import attribute_columns, basket_key_order, is_allowed_pair, join_attributes %}
{% from "analysis/selection.sql" import join_item, limit_clause %}
{% from "rules/macros.sql" import ratio_at_least %}
{% from "rules/significance.sql" import calendar_week, excess_score, log_p_at_least, nearest_expected %}
{% from "rules/significance.sql" import size_bin, stable_sum %}
{% from "transactions/text.sql" import signature %}

{# ---- Steps ---- #}

{% macro stratum_columns(source, rows) -%}
{% for index in range(source.stratum_count) %}{{ rows }}.stratum_{{ index }}, {% endfor %}
{%- endmacro %}

{# The number of the customer's visits within a range of microseconds around this one. #}
{% macro count_visits(start, end) -%}
count(*) over (partition by customer_id order by moment range between {{ start }} and {{ end }})
{%- endmacro %}

{# A row for each visit. A customer's visits are numbered consecutively from `customer_id` + 1. A visit has the
   followers `first_follower` to `last_follower`, and follows the visits `first_predecessor` to `last_predecessor`.
   `is_step` says whether its followers can be observed: for `window.max_delay`, in the time span of `all_baskets`. #}
{% macro number_visits(source, window, all_baskets) %}
with numbered as (
    select
        segment_id, customer, time, {{ stratum_columns(source, "baskets") }}
        {{ d.map("codes", "code", "2 * code") }} as codes,
        {{ d.microseconds("instant") }} as moment,
        row_number() over (order by segment_id, customer, instant, {{ basket_key_order("basket") }}) as visit
    from {{ source.baskets }} as baskets
    where time is not null and customer is not null
),
grouped as (
    select numbered.*, customers.customer_id, customers.visit_count
    from numbered
    join (
        select segment_id, customer, min(visit) - 1 as customer_id, count(*) as visit_count
        from numbered
        group by segment_id, customer
    ) as customers on customers.segment_id = numbered.segment_id and customers.customer = numbered.customer
),
delayed as (
    select
        *,
{% if window.min_delay %}
        customer_id + 1 + {{ count_visits("unbounded preceding", "%d following" % (window.min_delay - 1)) }}
            as first_follower,
        customer_id + {{ count_visits("unbounded preceding", "%d preceding" % window.min_delay) }} as last_predecessor
{% else %}
        visit + 1 as first_follower,
        visit - 1 as last_predecessor
{% endif %}
    from grouped
)
select
    *,
{% if window.max_delay %}
    customer_id + {{ count_visits("unbounded preceding", "%d following" % window.max_delay) }} as last_follower,
    customer_id + 1 + {{ count_visits("unbounded preceding", "%d preceding" % (window.max_delay + 1)) }}
        as first_predecessor,
    moment + {{ window.max_delay }} <= (select {{ d.microseconds("max(instant)") }} from {{ all_baskets }} as baskets)
        as is_step
{% else %}
{% if not window.is_next_visit %}
    customer_id + visit_count as last_follower,
    customer_id + 1 as first_predecessor,
{% elif window.min_delay %}
    first_follower as last_follower,
    1 + coalesce(lag(last_predecessor) over (partition by customer_id order by visit), customer_id)
        as first_predecessor,
{% else %}
    first_follower as last_follower,
    greatest(last_predecessor, customer_id + 1) as first_predecessor,
{% endif %}
    first_follower <= customer_id + visit_count as is_step
{% endif %}
from delayed
{% endmacro %}

{# The columns of a step that the null model reads. The followers' size bin is a further stratum. #}
{% macro step_columns(source, follower_codes) -%}
visits.segment_id, visits.customer, visits.time, visits.moment, {{ stratum_columns(source, "visits") }}
cast({{ size_bin(d.length(follower_codes)) }} as string) as stratum_{{ source.stratum_count }},
{{ d.concat(d.map(follower_codes, "code", "code + 1"), "visits.codes") }} as codes
{%- endmacro %}

{% macro join_next_visits(visits, source) %}
select {{ step_columns(source, "followers.codes") }}, followers.moment as follower_moment
from {{ visits }} as visits
join {{ visits }} as followers on followers.visit = visits.first_follower
where visits.is_step
{% endmacro %}

{# A row for each purchase that is the first of its item after some visits: `first_visit` to `last_visit`. No two
   visits are compared, so a customer with very many visits costs no more than the size of the result. #}
{% macro find_first_purchases(visits) %}
with purchases as (
    select
        code,
        moment,
        greatest(first_predecessor, 1 + coalesce(lag(last_predecessor) over (partition by code order by visit), 0))
            as first_visit,
        last_predecessor as last_visit
    from (
        select visit, first_predecessor, last_predecessor, moment, {{ d.unnest("codes") }} as code
        from {{ visits }} as visits
    ) as lines
)
select * from purchases where first_visit <= last_visit
{% endmacro %}

{# `follower_moments` has the time of the first purchase of each follower item, in the order of `codes`. #}
{% macro collect_followers(visits, purchases, source) %}
with followers as (
    select visit, {{ d.collect("code") }} as codes, {{ d.collect("moment") }} as moments
    from (
        select {{ d.unnest(d.series("first_visit", "last_visit")) }} as visit, code, moment
        from {{ purchases }} as purchases
    ) as lines
    group by visit
)
select
    {{ step_columns(source, "coalesce(followers.codes, %s)" % d.empty_list("integer")) }},
    followers.moments as follower_moments
from followers
right join {{ visits }} as visits on visits.visit = followers.visit
where visits.is_step
{% endmacro %}

{# Two items for each of `items`, named by their codes in the steps. #}
{% macro encode_step_items(items) %}
with step_items as (
    select 2 * code as code, signature from {{ items }} as items
    union all
    select 2 * code + 1 as code, {{ signature("' next ' || item") }} as signature from {{ items }} as items
)
select code, cast(code as string) as item, signature from step_items
{% endmacro %}

{% macro sum_column(rows, expression) %}
select coalesce(sum({{ expression }}), 0) as total from {{ rows }} as summed
{% endmacro %}

{# ---- Frequent rules ---- #}

{# A row for each segment, with the count that a rule needs: `min_count` or else the run's, and `min_customers`. #}
{% macro resolve_thresholds(segments, min_count, min_customers) %}
select segment_id, signature, greatest({{ min_count or "min_count" }}, {{ min_customers or 1 }}) as min_count
from {{ segments }} as segments
{% endmacro %}

{# The `item_counts` of the steps that reach the threshold, with the attributes of the original `items`. #}
{% macro select_frequent_items(item_counts, thresholds, items, attributes) %}
select counts.segment_id, counts.code, counts.signature, counts.support_count{{ attribute_columns(attributes) }}
from {{ item_counts }} as counts
join {{ thresholds }} as thresholds on thresholds.segment_id = counts.segment_id
join {{ items }} as items on items.code = {{ d.quotient("counts.code", 2) }}
{{ join_attributes(attributes) }}
where counts.support_count >= thresholds.min_count
{% endmacro %}

{# A row for each segment, with the number of frequent items that each side of a rule can have. #}
{% macro count_side_items(frequent_items) %}
select count(*) - sum(code % 2) as antecedent_item_count, sum(code % 2) as consequent_item_count
from {{ frequent_items }} as items
group by segment_id
{% endmacro %}

{# A row for each item and follower item among `codes` that reach the threshold together. The segment and the two
   items form one number below `cell_count`, so that an array can count them. #}
{% macro count_pairs(steps, codes, code_limit, cell_count, thresholds) %}
{% set item_code = d.quotient("code", 2) %}
with sides as (
    select
        cast(segment_id as bigint) * {{ code_limit * code_limit }} as cell_offset,
        {{ d.map(d.filter("codes", "code", "code % 2 = 0"), "code", item_code) }} as antecedents,
        {{ d.map(d.filter("codes", "code", "code % 2 = 1"), "code", item_code) }} as consequents
    from (
        select segment_id, {{ d.filter("codes", "code", d.is_in_code_set("code", codes)) }} as codes
        from {{ steps }} as steps
    ) as steps
),
counts as (
    select {{ d.array_key("cell_offset + consequent", cell_count, cell_count) }} as cell, count(*) as support_count
    from (
        select
            cell_offset + cast(antecedent as bigint) * {{ code_limit }} as cell_offset,
            {{ d.unnest("consequents") }} as consequent
        from (select cell_offset, consequents, {{ d.unnest("antecedents") }} as antecedent from sides) as lines
    ) as pairs
    group by 1
)
select
    thresholds.segment_id,
    cast(2 * ({{ d.quotient("cell", code_limit) }} % {{ code_limit }}) as integer) as last_code,
    cast(2 * (cell % {{ code_limit }}) + 1 as integer) as consequent_code,
    counts.support_count
from counts
join {{ thresholds }} as thresholds on thresholds.segment_id = {{ d.quotient("cell", code_limit * code_limit) }}
where counts.support_count >= thresholds.min_count
{% endmacro %}

{# The allowed `pair_counts` as rules. `prefix` is a rule's signature without the `last_code` of its antecedent. #}
{% macro select_pair_rules(pair_counts, frequent_items, thresholds, attributes, allows_repeats) %}
select
    counts.segment_id,
    {{ d.xor(d.xor("thresholds.signature", "consequents.signature"), "antecedents.signature") }} as signature,
    {{ d.xor("thresholds.signature", "consequents.signature") }} as prefix,
    {{ d.xor("thresholds.signature", "antecedents.signature") }} as antecedent_id,
    {{ d.list(["counts.last_code"]) }} as antecedent_codes,
    counts.last_code,
    counts.consequent_code,
    counts.support_count
from {{ pair_counts }} as counts
join {{ thresholds }} as thresholds on thresholds.segment_id = counts.segment_id
{{ join_item(frequent_items, "antecedents", "counts", "counts.last_code") }}
{{ join_item(frequent_items, "consequents", "counts", "counts.consequent_code") }}
where {{ is_allowed_pair("antecedents", "consequents", attributes) }}
{% if not allows_repeats %}
  and counts.consequent_code <> counts.last_code + 1
{% endif %}
{% endmacro %}

{# Apriori's join step: a candidate for each two frequent `rules` that differ only in their last antecedent item. #}
{% macro join_rules(rules) %}
{% set added_signature = d.xor("second.signature", "second.prefix") %}
select
    first.segment_id,
    {{ d.xor("first.signature", added_signature) }} as signature,
    first.signature as prefix,
    {{ d.xor("first.antecedent_id", added_signature) }} as antecedent_id,
    {{ d.append("first.antecedent_codes", "second.last_code") }} as antecedent_codes,
    second.last_code,
    first.consequent_code
from {{ rules }} as first
join {{ rules }} as second on second.prefix = first.prefix and second.last_code > first.last_code
{% endmacro %}

{% macro item_names(codes) %}{{ d.map(codes, "code", "cast(code as string)") }}{% endmacro %}

{% macro select_rule_itemsets(rules) %}
select signature, {{ item_names(d.append("antecedent_codes", "consequent_code")) }} as items from {{ rules }} as rules
{% endmacro %}

{% macro select_antecedents(rules) %}
select distinct antecedent_id as signature, {{ item_names("antecedent_codes") }} as items from {{ rules }} as rules
{% endmacro %}

{% macro keep_frequent_rules(candidates, supports, thresholds) %}
select candidates.*, supports.support_count
from {{ candidates }} as candidates
join {{ supports }} as supports on supports.signature = candidates.signature
join {{ thresholds }} as thresholds on thresholds.segment_id = candidates.segment_id
where supports.support_count >= thresholds.min_count
{% endmacro %}

{# The frequent `rules` that pass `min_confidence` and hold one of `codes`, in the form that the null model reads.
   `max_log_p_values` has the significance threshold for each antecedent size. Without `keeps_all`, only the rules
   that meet it under plain independence are kept. #}
{% macro measure_rules(
    rules, frequent_items, antecedent_supports, steps, codes, min_confidence, max_log_p_values, keeps_all
) %}
with measured as (
    select
        rules.segment_id, segments.segment, rules.signature, rules.antecedent_codes, rules.consequent_code,
        rules.signature as rule_id, rules.signature as itemset_id, rules.antecedent_id,
        {{ d.xor("segments.signature", "consequents.signature") }} as consequent_id,
        rules.support_count,
        antecedents.support_count as antecedent_count,
        consequents.support_count as consequent_count,
        segments.baskets,
        cast(antecedents.support_count * consequents.support_count as double) / segments.baskets as plain_expected,
        {{ d.element(d.list(max_log_p_values), "cast(%s as integer)" % d.length("rules.antecedent_codes")) }}
            as max_log_p_value
    from {{ rules }} as rules
{% if antecedent_supports %}
    join {{ antecedent_supports }} as antecedents on antecedents.signature = rules.antecedent_id
{% else %}
    {{ join_item(frequent_items, "antecedents", "rules", "rules.last_code") }}
{% endif %}
    {{ join_item(frequent_items, "consequents", "rules", "rules.consequent_code") }}
    join {{ steps.segments }} as segments on segments.segment_id = rules.segment_id
)
select
    *, {{ item_names("antecedent_codes") }} as antecedent, {{ item_names(d.list(["consequent_code"])) }} as consequent
from measured
where {{ "true" if keeps_all else is_significant("plain_expected") }}
{% if min_confidence %}
  and {{ ratio_at_least(["support_count"], ["antecedent_count"], min_confidence) }}
{% endif %}
{% if codes %}
  and ({% for code in codes %}{{ d.contains("antecedent_codes", code) }}{{ " or " if not loop.last }}{% endfor %})
{% endif %}
{% endmacro %}

{# ---- Significance ---- #}

{% macro is_significant(expected, design_effect=1) -%}
{{ log_p_at_least("support_count", expected, "antecedent_count", design_effect) }} <= max_log_p_value
{%- endmacro %}

{# The estimated `rules` whose customers' own purchase rates could change the answer. #}
{% macro select_excess_rules(rules, keeps_all) %}
select * from {{ rules }} as rules where {{ "support_count > expected" if keeps_all else is_significant("expected") }}
{% endmacro %}

{# The antecedents and consequents of `rules` as itemsets of the visits, in which every code is even. #}
{% macro select_visit_itemsets(rules, steps) %}
select antecedent_id as signature, antecedent as items from {{ rules }} as rules
union
select {{ d.xor("segments.signature", "items.signature") }} as signature, {{ d.list(["items.item"]) }} as items
from {{ rules }} as rules
join {{ steps.items }} as items on items.code = rules.consequent_code - 1
join {{ steps.segments }} as segments on segments.segment_id = rules.segment_id
{% endmacro %}

{# A row for each itemset and customer of `covering_visits`, with the number of visits that hold it.
   An item that is sold mostly late in the period follows more visits than a random order of them predicts. So each
   week has an `exposure`, the mean number of steps that a visit in it follows, and the same for a random order. #}
{% macro count_customer_purchases(covering_visits, visits) %}
with exposures as (
    select
        basket_id, segment_id, customer_id, week, exposure,
        avg(exposure) over (partition by customer_id) as shuffled_exposure
    from (
        select
            basket_id, segment_id, customer_id, {{ calendar_week("time") }} as week,
            greatest(0, 1 - first_predecessor + least(
                last_predecessor, customer_id + count(case when is_step then 1 end) over (partition by customer_id)
            )) as exposure
        from (select {{ d.row_id() }} as basket_id, * from {{ visits }} as visits) as visits
    ) as visits
),
weeks as (
    select
        segment_id, week,
        avg(exposure) as exposure, {{ stable_sum("shuffled_exposure") }} / count(*) as shuffled_exposure
    from exposures
    group by segment_id, week
)
select
    covering.signature,
    exposures.customer_id,
    count(*) as purchase_count,
    sum(weeks.exposure) as exposure,
    sum(weeks.shuffled_exposure) as shuffled_exposure
from {{ covering_visits }} as covering
join exposures on exposures.basket_id = covering.basket_id
join weeks on weeks.segment_id = exposures.segment_id and weeks.week = exposures.week
group by covering.signature, exposures.customer_id
{% endmacro %}

{# The probability that `follower_count` of a customer's other visits include one of `purchase_count`. It is the
   hypergeometric one with all factors taken at their midpoint, which is exact if either number is 1. #}
{% macro follow_probability(purchase_count) -%}
{% set smaller = "least(%s, follower_count)" % purchase_count %}
{% set larger = "greatest(%s, follower_count)" % purchase_count %}
case when {{ smaller }} <= 0 then 0
     when {{ smaller }} + {{ larger }} >= visit_count then 1
     else 1 - power(1 - {{ larger }} / (visit_count - 1 - ({{ smaller }} - 1) / 2e0), {{ smaller }}) end
{%- endmacro %}

{# `rule_id` and `shuffled_expected`: the rule's mean count over all orders of each customer's own visits. A visit that
   holds both sides is not subtracted, unless the consequent is in the antecedent, so this is an upper bound. #}
{% macro estimate_shuffled_counts(rules, purchases, visits, steps) %}
with windows as (
    select customer_id, visit_count, last_follower - first_follower + 1 as follower_count, count(*) as step_count
    from {{ visits }} as visits
    where is_step
    group by 1, 2, 3
),
keyed_rules as (
    select
        rules.rule_id, rules.antecedent_id,
        {{ d.xor("segments.signature", "items.signature") }} as consequent_id,
        {{ d.contains("rules.antecedent_codes", "rules.consequent_code - 1") }} as is_repeat
    from {{ rules }} as rules
    join {{ steps.items }} as items on items.code = rules.consequent_code - 1
    join {{ steps.segments }} as segments on segments.segment_id = rules.segment_id
),
consequents as (
    select * from {{ purchases }} as purchases where signature in (select consequent_id from keyed_rules)
),
-- For a visit at a random position, the probability that it is a step and is followed by the consequent.
follow_rates as (
    select
        consequents.signature,
        consequents.customer_id,
        sum(step_count * {{ follow_probability("purchase_count") }} / visit_count) as follow_rate,
        sum(step_count * {{ follow_probability("(purchase_count - 1)") }} / visit_count) as repeat_rate
    from consequents
    join windows on windows.customer_id = consequents.customer_id
    group by consequents.signature, consequents.customer_id
),
drifts as (
    select
        signature,
        greatest(1, {{ stable_sum("exposure") }} / nullif({{ stable_sum("shuffled_exposure") }}, 0)) as drift
    from consequents
    group by signature
),
sums as (
    select
        rules.rule_id,
        rules.consequent_id,
        {{ stable_sum("purchase_count * coalesce(case when is_repeat then repeat_rate else follow_rate end, 0)") }}
            as expected
    from {{ purchases }} as antecedents
    join keyed_rules as rules on rules.antecedent_id = antecedents.signature
    left join follow_rates as rates
        on rates.signature = rules.consequent_id and rates.customer_id = antecedents.customer_id
    group by rules.rule_id, rules.consequent_id
)
select sums.rule_id, sums.expected * drifts.drift as shuffled_expected
from sums
join drifts on drifts.signature = sums.consequent_id
{% endmacro %}

{# The estimated `rules`, whose `model_expected` and `expected` now also allow for `shuffled_counts`. Neither the
   customers' own rates nor the other factors may lower the count that plain independence expects. #}
{% macro combine_estimates(rules, shuffled_counts, keeps_all) %}
with combined as (
    select
        rules.*,
        greatest(independent_expected, {{ "coalesce(shuffled_expected, 0)" if shuffled_counts else 0 }})
            * greatest(1, model_expected / independent_expected) as combined_expected
    from {{ rules }} as rules
{% if shuffled_counts %}
    {{ "left " if keeps_all }}join {{ shuffled_counts }} as shuffled on shuffled.rule_id = rules.rule_id
{% endif %}
)
select
    segment_id, segment, signature, antecedent_codes, consequent_code, antecedent, consequent,
    rule_id, itemset_id, antecedent_id, consequent_id, support_count, antecedent_count, consequent_count, baskets,
    max_log_p_value, independent_expected, trial_count,
    combined_expected as model_expected,
    {{ nearest_expected("support_count", "combined_expected", "independent_expected") }} as expected
from combined
{% endmacro %}

{% macro select_significant_rules(rules, min_odds_ratio) %}
select * from {{ rules }} as rules
where {{ is_significant("expected") }}
  and support_count * (antecedent_count - expected)
      >= {{ min_odds_ratio }} * expected * (antecedent_count - support_count)
{% endmacro %}

{# `rules` with `beats_chance`, given the design effects of those that are significant without them. #}
{% macro flag_rules(rules, clustered_rules, min_customers, keeps_all) %}
select rules.*, tests.rule_id is not null as beats_chance, coalesce(tests.design_effect, 1) as design_effect
from {{ rules }} as rules
{{ "left " if keeps_all }}join (
{% if clustered_rules %}
    select rule_id, design_effect from {{ clustered_rules }} as rules
    where customers >= {{ min_customers }} and {{ is_significant("expected", "design_effect") }}
{% else %}
    select cast(null as bigint) as rule_id, cast(null as double) as design_effect where false
{% endif %}
) as tests on tests.rule_id = rules.rule_id
{% endmacro %}

{# ---- The answer ---- #}

{# A row for each rule of one batch that `min_customers` followed, with their number and the median delay in days. #}
{% macro summarize_steps(covering_steps, rules, steps, window, min_customers, batch_count, batch_index) %}
{% set follower_moment = "steps.follower_moment" if window.is_next_visit
    else d.element("steps.follower_moments", d.position("steps.codes", "rules.consequent_code")) %}
select
    covering.signature,
    count(distinct steps.customer) as customers,
    median(cast({{ follower_moment }} - steps.moment as double)) / 86400000000 as median_days
from {{ covering_steps }} as covering
{% if not window.is_next_visit %}
join {{ rules }} as rules on rules.signature = covering.signature
{% endif %}
join (select {{ d.row_id() }} as basket_id, * from {{ steps }} as steps) as steps
    on steps.basket_id = covering.basket_id
where (covering.signature & 1073741823) % {{ batch_count }} = {{ batch_index }}
group by covering.signature
having count(distinct steps.customer) >= {{ min_customers or 1 }}
{% endmacro %}

{# The rules by name, those furthest above their expected count first. #}
{% macro list_rules(rules, summaries, source, limit) %}
with antecedents as (
    select members.signature, {{ d.sort(d.collect("items.item")) }} as items
    from (select signature, {{ d.unnest("antecedent_codes") }} as code from {{ rules }} as rules) as members
    join {{ source.items }} as items on items.code = {{ d.quotient("members.code", 2) }}
    group by members.signature
)
select
    {{ "rules.segment, " if source.is_segmented }}antecedents.items as antecedent,
    {{ d.list(["items.item"]) }} as consequent,
    rules.support_count,
    rules.antecedent_count,
    cast(rules.support_count as double) / rules.antecedent_count as confidence,
    cast(rules.support_count * rules.baskets as double) / (rules.antecedent_count * rules.consequent_count) as lift,
    summaries.customers,
    summaries.median_days,
    rules.support_count / rules.expected as adjusted_lift,
    rules.beats_chance
from {{ rules }} as rules
join {{ summaries }} as summaries on summaries.signature = rules.signature
join antecedents on antecedents.signature = rules.signature
join {{ source.items }} as items on items.code = {{ d.quotient("rules.consequent_code", 2) }}
order by
    rules.beats_chance desc,
    round({{ excess_score("rules.support_count", "rules.expected", "rules.design_effect") }}, 6) desc,
    rules.support_count desc,
    rules.segment_id,
    antecedents.items,
    items.item
{{ limit_clause(limit) }}
{% endmacro %}
