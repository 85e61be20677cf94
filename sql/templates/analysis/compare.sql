{% from "analysis/selection.sql" import limit_clause %}
{% from "rules/macros.sql" import segment_join_condition, rule_items %}
{% from "transactions/text.sql" import identity %}

{# ---- The two sides ---- #}

{# The baskets of `source` in one segment. The original segment becomes a further stratum column. #}
{% macro pool_baskets(source) %}
select
    0 as segment_id, basket, {{ "customer, " if source.has_customers }}{{ "time, " if source.has_times }}
{% for index in range(source.stratum_count) %}
    stratum_{{ index }},
{% endfor %}
    cast(baskets.segment_id as string) as stratum_{{ source.stratum_count }},
    codes
from {{ source.baskets }} as baskets
{% endmacro %}

{# One row for all `segments`, like that of a run with no segments. #}
{% macro pool_segments(segments) %}
select
    0 as segment_id,
    cast(null as string) as segment,
    cast(0 as bigint) as signature,
    cast(sum(baskets) as bigint) as baskets,
    cast(sum(lines) as bigint) as lines
from {{ segments }} as segments
{% endmacro %}

{# A row for each item of any of the product `tables`, with the first label that is not its id. #}
{% macro merge_labels(tables) %}
select item, label
from (
{% for products in tables %}
    select item, label, {{ loop.index }} as preference from {{ products }} as products
    {{ "union all" if not loop.last }}
{% endfor %}
) as labels
qualify row_number() over (partition by item order by label = item, preference) = 1
{% endmacro %}

{# ---- The rules to compare ---- #}

{# The `rules` of the segments of `source`. An id is the XOR of the signatures of the segment and the items, so
   `is_pooled` removes the segment by another XOR. #}
{% macro select_rules(rules, source, is_pooled, max_antecedent) %}
select
    {{ "cast(null as string)" if is_pooled else "segments.segment" }} as segment,
{% for id in ("rule_id", "itemset_id", "antecedent_id", "consequent_id") %}
    {{ d.xor("rules." ~ id, "segments.signature") if is_pooled else "rules." ~ id }} as {{ id }},
{% endfor %}
    {{ d.text_list("rules.antecedent") }} as antecedent,
    {{ d.text_list("rules.consequent") }} as consequent
from {{ rules }} as rules
join {{ source.segments }} as segments on {{ segment_join_condition("rules", source.is_segmented) }}
{% if max_antecedent %}
where {{ d.length("rules.antecedent") }} <= {{ max_antecedent }}
{% endif %}
{% endmacro %}

{# Two runs that ignore case may spell one rule in two ways. #}
{% macro deduplicate_rules(rules) %}
select * from {{ rules }} as rules
qualify row_number() over (partition by rule_id order by antecedent, consequent) = 1
{% endmacro %}

{% macro fold_item_case(items) %}
select code, {{ identity("item", true) }} as item, signature from {{ items }} as items
{% endmacro %}

{% macro fold_rule_case(rules, is_segmented) %}
select
    rule_id, {{ "segment, " if is_segmented }}itemset_id, antecedent_id, consequent_id,
    {{ d.map(d.text_list("antecedent"), "item", identity("item", true)) }} as antecedent,
    {{ d.map(d.text_list("consequent"), "item", identity("item", true)) }} as consequent
from {{ rules }} as rules
{% endmacro %}

{# The recounted `rules` of one side, with `has_every_item`: whether each of a rule's items was sold there. #}
{% macro flag_unsold_items(rules, item_counts, source) %}
with members as (
    select rules.rule_id, segments.segment_id, {{ d.unnest(rule_items("rules")) }} as item
    from {{ rules }} as rules
    left join {{ source.segments }} as segments on {{ segment_join_condition("rules", source.is_segmented) }}
    where rules.support_count = 0
),
incomplete_rules as (
    select distinct members.rule_id
    from members
    left join {{ item_counts }} as sold on sold.segment_id = members.segment_id and sold.item = members.item
    where sold.item is null
)
select rules.*, incomplete_rules.rule_id is null as has_every_item
from {{ rules }} as rules
left join incomplete_rules on incomplete_rules.rule_id = rules.rule_id
{% endmacro %}

{# ---- The test ---- #}

{# A cell of the 2x2 table of `rules` if `count` baskets held both sides: 11 is both, 10 the antecedent alone. #}
{% macro table_cell(rules, cell, count="support_count") -%}
{% set both, x, y = rules ~ "." ~ count, rules ~ ".antecedent_count", rules ~ ".consequent_count" %}
cast({{ {
    "11": both, "10": x ~ " - " ~ both, "01": y ~ " - " ~ both,
    "00": "%s.baskets - %s - %s + %s" % (rules, x, y, both)
}[cell] }} as double)
{%- endmacro %}

{% macro expected_odds_ratio(rules) -%}
{% for cell in ("11", "00", "10", "01") %}
{{ ["", " * ", " / ", " / "][loop.index0] }}greatest({{ table_cell(rules, cell, "model_expected") }}, 1e-9)
{%- endfor %}
{%- endmacro %}

{# The product of the four columns `name`_0 to `name`_3, each with `shift` appended. #}
{% macro cell_product(name, shift="") -%}
{% for index in range(4) %}({{ name }}_{{ index }}{{ shift }}){{ " * " if not loop.last }}{% endfor %}
{%- endmacro %}

{# `rule_id`, `is_increase` and `log_p_value` of a likelihood-ratio test that a rule's odds ratio is the same in `a`
   and `b`. With `min_odds_ratio`, both have the null model's columns: the null hypothesis is then any change between
   none and that of the expected counts. With `is_clustered`, counts are divided by the larger design effect. #}
{% macro test_odds_ratios(a, b, min_odds_ratio=none, is_clustered=false) %}
{% set increasing = [("b", "11"), ("b", "00"), ("a", "10"), ("a", "01")] %}
{% set decreasing = [("a", "11"), ("a", "00"), ("b", "10"), ("b", "01")] %}
with cells as (
    select
        a.rule_id,
{% for index in range(4) %}
        {{ table_cell(*increasing[index]) }} as increasing_{{ index }},
        {{ table_cell(*decreasing[index]) }} as decreasing_{{ index }},
{% endfor %}
{% if min_odds_ratio %}
        ({{ expected_odds_ratio("b") }}) / ({{ expected_odds_ratio("a") }}) as expected_change,
{% else %}
        cast(1 as double) as expected_change,
{% endif %}
        {{ "greatest(a.design_effect, b.design_effect)" if is_clustered else "cast(1 as double)" }} as design_effect
    from {{ a }} as a
    join {{ b }} as b on b.rule_id = a.rule_id
),
-- The observed change, oriented to be at least 1, is the product of the high cells over that of the low cells.
oriented as (
    select
        rule_id, is_increase, design_effect,
{% for index in range(4) %}
        case when is_increase then increasing_{{ index }} else decreasing_{{ index }} end as high_{{ index }},
        case when is_increase then decreasing_{{ index }} else increasing_{{ index }} end as low_{{ index }},
{% endfor %}
        greatest(1, case when is_increase then expected_change else 1 / expected_change end) as null_change
    from (
        select *, {{ cell_product("increasing") }} > {{ cell_product("decreasing") }} as is_increase from cells
    ) as cells
),
-- The tables that fit the null hypothesis best keep all margins: they move `shift` baskets from each high cell to
-- each low cell. Bisection finds that number.
{% set max_shift = "least(high_0, high_1, high_2, high_3)" %}
{% set bisection_step %}
shift + {{ max_shift }} * step * sign(
    {{ cell_product("high", " - shift") }} - null_change * {{ cell_product("low", " + shift") }})
{%- endset %}
{% set steps = [] %}
{% for exponent in range(2, 26) %}{% set _ = steps.append("%.17e" % 0.5 ** exponent) %}{% endfor %}
fitted as (
    select
        *,
        case when {{ cell_product("high") }}
                  > {{ "%e" % (min_odds_ratio or 1) }} * null_change * {{ cell_product("low") }}
             then {{ d.fold(d.list(steps), max_shift ~ " / 2", "shift", "step", bisection_step) }}
             else 0 end as fitted_shift
    from oriented
),
-- The continuity correction moves the observed tables half an effective basket towards the fitted ones.
deviances as (
    select
        rule_id,
        is_increase,
        case when fitted_shift <= design_effect / 2 then 0 else greatest(0, 2 / design_effect * (0
{% for name, sign in (("high", "-"), ("low", "+")) %}
{% for index in range(4) %}
{% set corrected = "(%s_%d %s design_effect / 2)" % (name, index, sign) %}
            + {{ corrected }} * ln({{ corrected }} / ({{ name }}_{{ index }} {{ sign }} fitted_shift))
{% endfor %}
{% endfor %}
        )) end as deviance
    from fitted
)
-- Both tails of the normal distribution at the deviance's square root, by Borjesson and Sundberg's formula, which
-- is within 0.3% everywhere.
select
    rule_id,
    is_increase,
    least(0, ln(2 / pi()) / 2 - deviance / 2 - ln(661e-3 * sqrt(deviance) + 339e-3 * sqrt(deviance + 551e-2)))
        as log_p_value
from deviances
{% endmacro %}

{# `tests` with `adjusted_p_value`, by Bonferroni's correction. Pairs get half of the error rate, triples a quarter and
   so on, so that the many long rules do not hide the short ones. A rule and its mirror image are one test. #}
{% macro adjust_p_values(tests, rules) %}
with sized as (
    select rule_id, antecedent_id, consequent_id, {{ d.length("antecedent") }} + {{ d.length("consequent") }} as size
    from {{ rules }} as rules
),
families as (
    select size, count(*) as test_count
    from (
        select distinct size, least(antecedent_id, consequent_id) as low, greatest(antecedent_id, consequent_id) as high
        from sized
    ) as distinct_tests
    group by size
)
select tests.*, exp(least(0, tests.log_p_value + log_factor)) as adjusted_p_value
from {{ tests }} as tests
join sized on sized.rule_id = tests.rule_id
join (
    select size, ln(test_count) + size * ln(2) + ln(sum(power(5e-1, size)) over ()) as log_factor from families
) as factors on factors.size = sized.size
{% endmacro %}

{# The recounted `rules` of one side whose adjusted `tests` are significant. #}
{% macro select_significant_rules(rules, tests, error_rate) %}
select * from {{ rules }} as rules
where rule_id in (select rule_id from {{ tests }} as tests where adjusted_p_value <= {{ error_rate }})
{% endmacro %}

{# The estimated `rules` of one side. Their `expected` count, around which the design effect takes its residuals, is
   that of the null hypothesis: the same ratio of count to `model_expected` as on the other side. #}
{% macro pool_expected_counts(rules, other_rules, is_segmented) %}
select
    rules.rule_id, {{ "rules.segment, " if is_segmented }}rules.antecedent, rules.consequent,
    rules.itemset_id, rules.antecedent_id, rules.consequent_id,
    rules.support_count, rules.antecedent_count, rules.consequent_count, rules.baskets, rules.model_expected,
    least(rules.trial_count, rules.model_expected
        * (rules.support_count + others.support_count) / (rules.model_expected + others.model_expected)) as expected
from {{ rules }} as rules
join {{ other_rules }} as others on others.rule_id = rules.rule_id
{% endmacro %}

{% macro replace_tests(tests, replacements) %}
select tests.rule_id, tests.is_increase, coalesce(replacements.log_p_value, tests.log_p_value) as log_p_value
from {{ tests }} as tests
left join {{ replacements }} as replacements on replacements.rule_id = tests.rule_id
{% endmacro %}

{# A row for each of `rules`, with its `change` and its measures on both sides. #}
{% macro classify_changes(rules, a, b, tests, is_segmented, error_rate) %}
select
    {{ "rules.segment, " if is_segmented }}rules.antecedent,
    rules.consequent,
    case when not a.has_every_item then 'new'
         when not b.has_every_item then 'gone'
         when tests.adjusted_p_value > {{ error_rate }} then 'same'
         when tests.is_increase then 'stronger'
         else 'weaker' end as change,
{% for column in ("support_count", "confidence", "lift") %}
    a.{{ column }} as {{ column }}_a, b.{{ column }} as {{ column }}_b,
{% endfor %}
    case when a.has_every_item and b.has_every_item then tests.adjusted_p_value end as adjusted_p_value,
{% for rule_side in ("antecedent", "consequent") %}
{% for side in "ab" %}
    cast({{ side }}.{{ rule_side }}_count as double) / nullif({{ side }}.baskets, 0)
        as {{ rule_side }}_support_{{ side }},
{% endfor %}
{% endfor %}
    rules.rule_id,
    tests.log_p_value
from {{ rules }} as rules
join {{ a }} as a on a.rule_id = rules.rule_id
join {{ b }} as b on b.rule_id = rules.rule_id
join {{ tests }} as tests on tests.rule_id = rules.rule_id
{% endmacro %}

{# ---- The answer, for rules and for items ---- #}

{# The `columns` of `changes`: significant changes first, the clearest first; then what is new or gone. #}
{% macro list_changes(changes, columns, limit) %}
select {{ columns | join(", ") }}
from {{ changes }} as changes
order by
    case when change in ('stronger', 'weaker') then 1 when change = 'same' then 3 else 2 end,
    round(ln(greatest(coalesce(adjusted_p_value, 1), 1e-300)), 6),
    round(log_p_value, 6),
    support_count_a + support_count_b desc,
    rule_id
{{ limit_clause(limit) }}
{% endmacro %}

{% macro count_changes(changes) %}
select change, count(*) as row_count from {{ changes }} as changes group by change
{% endmacro %}
