{# Significance tests, multiple-testing corrections, and the expressions that every use of the null model shares. #}

{# Each size up to 10 is a bin, and each later bin is a quarter wider than the one before. #}
{% macro size_bin(size) -%}
cast(case when {{ size }} <= 10 then {{ size }} else 10 + ceil(ln({{ size }} / 1e1) / ln(125e-2)) end as integer)
{%- endmacro %}

{# The number of a timestamp's week. Weeks start on Monday, and 1970-01-01 was a Thursday. #}
{% macro calendar_week(time) -%}
cast(floor(({{ d.microseconds(time) }} + 2592e8) / 6048e8) as bigint)
{%- endmacro %}

{# A sum that does not depend on the row order, so that runs are reproducible and mirrored rules tie. #}
{% macro stable_sum(term) %}cast(sum(cast({{ term }} as decimal(28, 12))) as double){% endmacro %}

{# The value between two expected counts that is nearest to `count`. #}
{% macro nearest_expected(count, one, other) -%}
greatest(least({{ one }}, {{ other }}), least(cast({{ count }} as double), greatest({{ one }}, {{ other }})))
{%- endmacro %}

{# Close to a z-score of `count` against `expected`. The 20 keeps effects of a few baskets from ranking first. #}
{% macro excess_score(count, expected, design_effect=1) -%}
(({{ count }} - {{ expected }}) / {{ design_effect }} / sqrt({{ expected }} / {{ design_effect }} + 20))
{%- endmacro %}

{# An upper bound on ln P(binomial >= count), for `trials` trials with the mean `expected`. All three are divided by
   `design_effect`. Stirling's formula overstates the first term, and a geometric series overstates the later ones. #}
{% macro log_p_at_least(count, expected, trials, design_effect=1) -%}
{% set k = "(cast(%s as double) / %s)" % (count, design_effect) %}
{% set n = "(cast(%s as double) / %s)" % (trials, design_effect) %}
{% set e = "greatest(cast(%s as double) / %s, 1e-9)" % (expected, design_effect) %}
case when {{ k }} <= {{ e }} or {{ n }} <= {{ e }} then 0
     when {{ k }} >= {{ n }} then {{ n }} * ln({{ e }} / {{ n }})
     else {{ k }} * ln({{ e }} / {{ k }}) + ({{ n }} - {{ k }}) * ln(({{ n }} - {{ e }}) / ({{ n }} - {{ k }}))
         + least(0, ln({{ n }} / (2 * pi() * {{ k }} * ({{ n }} - {{ k }}))) / 2
             - ln(greatest(1 - ({{ n }} - {{ k }}) * {{ e }} / (({{ k }} + 1) * ({{ n }} - {{ e }})), 1e-300))) end
{%- endmacro %}

{# An upper bound on ln P(binomial <= count): the upper tail of the failures. #}
{% macro log_p_at_most(count, expected, trials, design_effect=1) -%}
{{ log_p_at_least("(%s - %s)" % (trials, count), "(%s - %s)" % (trials, expected), trials, design_effect) }}
{%- endmacro %}

{# `rules` with `log_p_value`. `excess_rules` are those above their expected count; the others have the p-value 1. #}
{% macro null_model_test(rules, excess_rules) %}
select rules.*, coalesce(tests.log_p_value, 0) as log_p_value
from {{ rules }} as rules
left join (
    select rule_id, {{ log_p_at_least("support_count", "expected", "trial_count", "design_effect") }} as log_p_value
    from {{ excess_rules }} as rules
) as tests on tests.rule_id = rules.rule_id
{% endmacro %}

{# `tests`, a materialized table with `rule_id` and `log_p_value`, with `p_value` and `adjusted_p_value`.
   `family_size` counts the tests that were screened out too, whose p-values must be above those in `tests`. #}
{% macro adjust_p_values(tests, correction, family_size=none) %}
{% set test_count = family_size or tests.row_count %}
with ranked as (
    select *, exp(log_p_value) as p_value, row_number() over (order by log_p_value, rule_id) as p_rank
    from {{ tests }} as tests
)
select
    *,
    least(1, {% if correction == "bonferroni" -%}
        p_value * {{ test_count }}
    {%- elif correction == "holm" -%}
        max(p_value * ({{ test_count }} - p_rank + 1)) over (order by p_rank rows unbounded preceding)
    {%- elif correction == "bh" -%}
        min(p_value * {{ test_count }} / p_rank) over (order by p_rank desc rows unbounded preceding)
    {%- else -%}
        p_value
    {%- endif %}) as adjusted_p_value
from ranked
{% endmacro %}

{# ln n! - (n ln n - n). The subtracted part would cancel in Fisher's formula, with a loss of precision. #}
{% macro stirling_remainder(n, exact_remainders) -%}
case when {{ n }} < {{ exact_remainders | length }}
         then cast({{ d.element(d.list(exact_remainders), "cast(%s as integer) + 1" % n) }} as double)
         else ln(2 * pi() * {{ n }}) / 2
             + (1 - (1 - 2 / (7 * {{ n }} * {{ n }})) / (30 * {{ n }} * {{ n }})) / (12 * {{ n }}) end
{%- endmacro %}

{% macro deviance(cell, row, column) -%}
case when {{ cell }} > 0 then {{ cell }} * ln({{ cell }} * n / (({{ row }}) * ({{ column }}))) else 0 end
{%- endmacro %}

{# `rules` with `log_p_value` of the one-sided Fisher test. Logarithms order the p-values that underflow a double. #}
{% macro fisher_test(rules, exact_remainders) %}
with counts as (
    select distinct support_count, antecedent_count, consequent_count, baskets from {{ rules }} as rules
),
observed as (
    select
        *,
        cast(support_count as double) as both_sides,
        cast(antecedent_count - support_count as double) as left_only,
        cast(consequent_count - support_count as double) as right_only,
        cast(baskets - antecedent_count - consequent_count + support_count as double) as neither,
        support_count * baskets > antecedent_count * consequent_count as is_upper
    from counts
),
-- Terms decrease only away from the mean. Below the mean, sum the tail of the table with its columns swapped.
tails as (
    select
        support_count, antecedent_count, consequent_count, baskets, is_upper,
        cast(baskets as double) as n,
        case when is_upper then both_sides else left_only + 1 end as a,
        case when is_upper then left_only else both_sides - 1 end as b,
        case when is_upper then right_only else neither - 1 end as c,
        case when is_upper then neither else right_only + 1 end as d
    from observed
    where is_upper or neither > 0
),
first_terms as (
    select
        *,
{% for margin in ["(a + b)", "(c + d)", "(a + c)", "(b + d)"] %}
        + {{ stirling_remainder(margin, exact_remainders) }}
{% endfor %}
{% for cell in ["n", "a", "b", "c", "d"] %}
        - {{ stirling_remainder(cell, exact_remainders) }}
{% endfor %}
        - {{ deviance("a", "a + b", "a + c") }} - {{ deviance("b", "a + b", "b + d") }}
        - {{ deviance("c", "c + d", "a + c") }} - {{ deviance("d", "c + d", "b + d") }} as log_first,
        -- The terms after this many are below the precision of a double.
        cast(least(b, c, 30 + 9 * sqrt(least(a, b, c, d) + 1),
                   1 + 36 / greatest(ln((a + 1) * (d + 1) / greatest(b * c, 1)), 1e-9)) as bigint) as terms
    from tails
),
summed as (
    select
        support_count, antecedent_count, consequent_count, baskets, is_upper,
{% set ratios = d.map(d.series("terms", 0, -1), "j", "(b - j) * (c - j) / ((a + 1 + j) * (d + 1 + j))") %}
        log_first + ln({{ d.fold(ratios, 0, "total", "ratio", "1 + total * ratio") }}) as log_tail
    from first_terms
)
select
    rules.*,
    case when summed.is_upper then least(summed.log_tail, 0)
         when not summed.is_upper then ln(1 - exp(summed.log_tail))
         else 0 end as log_p_value
from {{ rules }} as rules
left join summed using (support_count, antecedent_count, consequent_count, baskets)
{% endmacro %}
