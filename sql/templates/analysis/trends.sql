{# A *trend* is a row of `trend_id`, `segment_id`, and the code lists `antecedent` and `consequent` (perhaps empty). #}
{% from "analysis/intervals.sql" import wilson_bound %}
{% from "analysis/selection.sql" import limit_clause %}
{% from "rules/significance.sql" import calendar_week %}

{# Consecutive periods have consecutive numbers. #}
{% macro period_index(every) -%}
{% if every == "day" %}cast(floor({{ d.microseconds("time") }} / 864e8) as bigint)
{%- elif every == "week" %}{{ calendar_week("time") }}
{%- else %}{{ d.quotient("12 * year(time) + month(time) - 1", 3 if every == "quarter" else 1) }}{% endif %}
{%- endmacro %}

{% macro period_start(index, every) -%}
{% set month = "cast(%d * %s as integer)" % (3 if every == "quarter" else 1, index) %}
{% if every == "day" %}date '1970-01-01' + cast({{ index }} as integer)
{%- elif every == "week" %}date '1969-12-29' + cast(7 * {{ index }} as integer)
{%- else %}make_date(cast({{ d.quotient(month, 12) }} as integer), {{ month }} % 12 + 1, 1){% endif %}
{%- endmacro %}

{# One trend of the same items for each segment of `source`. #}
{% macro define_trends(source, antecedent, consequent) %}
select
    segment_id as trend_id,
    segment_id,
    {{ d.list(antecedent) }} as antecedent,
    {{ d.list(consequent) if consequent else d.empty_list("integer") }} as consequent
from {{ source.segments }} as segments
{% endmacro %}

{# A row for each itemset that one of `trends` counts. Its `role` is x, y or xy. #}
{% macro select_trend_itemsets(trends, source) %}
with sides as (
    select trend_id, segment_id, 'x' as role, antecedent as codes from {{ trends }} as trends
{% for role, codes in {"y": "consequent", "xy": d.concat("antecedent", "consequent")}.items() %}
    union all
    select trend_id, segment_id, '{{ role }}' as role, {{ codes }} as codes
    from {{ trends }} as trends
    where {{ d.length("consequent") }} > 0
{% endfor %}
)
select
    members.trend_id,
    members.role,
    {{ d.xor("segments.signature", "bit_xor(items.signature)") }} as signature,
    {{ d.collect("items.item") }} as items
from (select trend_id, segment_id, role, {{ d.unnest("codes") }} as code from sides) as members
join {{ source.items }} as items on items.code = members.code
join {{ source.segments }} as segments on segments.segment_id = members.segment_id
group by members.trend_id, members.role, segments.signature
{% endmacro %}

{# A row for each basket that has a time. The baskets of one customer in one period are a `cluster`, which is NULL
   for a basket that is alone in it. #}
{% macro cluster_baskets(source, every) %}
with baskets as (
    select *
    from (
        select
            {{ d.row_id() }} as basket_id, segment_id, {{ period_index(every) }} as period_index
            {{- ", customer" if source.has_customers }}
        from {{ source.baskets }} as baskets
    ) as baskets
    where period_index is not null
)
{% if source.has_customers %}
select baskets.basket_id, baskets.segment_id, baskets.period_index, cluster, coalesce(cluster_size, 1) as cluster_size
from baskets
left join (
    select segment_id, period_index, customer, min(basket_id) as cluster, count(*) as cluster_size
    from baskets
    group by segment_id, period_index, customer
    having count(*) > 1
) as clusters
    on clusters.segment_id = baskets.segment_id and clusters.period_index = baskets.period_index
    and clusters.customer = baskets.customer
{% else %}
select *, cast(null as bigint) as cluster, 1 as cluster_size from baskets
{% endif %}
{% endmacro %}

{# A row for each period from the first to the last of each segment, with n baskets. nn sums the squared sizes of its
   clusters. #}
{% macro count_periods(baskets) %}
with counts as (
    select segment_id, period_index, count(*) as n, cast(sum(cluster_size) as double) as nn
    from {{ baskets }} as baskets
    group by segment_id, period_index
)
select periods.*, coalesce(counts.n, 0) as n, counts.nn
from (
    select segment_id, {{ d.unnest(d.series("first_index", "last_index")) }} as period_index
    from (
        select segment_id, min(period_index) as first_index, max(period_index) as last_index
        from counts
        group by segment_id
    ) as spans
) as periods
left join counts on counts.segment_id = periods.segment_id and counts.period_index = periods.period_index
{% endmacro %}

{# The effective number of `trials` of `share`: their number over the design effect, which follows from the clusters'
   sums of squared successes, successes times trials, and squared trials. A share of 0 or 1 has no residuals, so then
   all trials of a cluster count as one. #}
{% macro effective_trials(share, trials, squared_successes, products, squared_trials) -%}
nullif({{ trials }}, 0) / greatest(1, coalesce(
    ({{ squared_successes }} - 2 * {{ share }} * {{ products }} + {{ share }} * {{ share }} * {{ squared_trials }})
        / nullif({{ trials }} * {{ share }} * (1 - {{ share }}), 0),
    {{ squared_trials }} / nullif({{ trials }}, 0)
))
{%- endmacro %}

{# A row for each trend and period: x baskets hold the antecedent, y the consequent, and k both. #}
{% macro measure_trends(trends, itemsets, covering_baskets, baskets, periods, every) %}
with cluster_counts as (
    select
        itemsets.trend_id, baskets.period_index, baskets.cluster, max(baskets.cluster_size) as n,
{% for name, role in {"x": "x", "y": "y", "k": "xy"}.items() %}
        count(case when itemsets.role = '{{ role }}' then 1 end) as {{ name }}{{ "," if not loop.last }}
{% endfor %}
    from {{ covering_baskets }} as covering
    join {{ itemsets }} as itemsets on itemsets.signature = covering.signature
    join {{ baskets }} as baskets on baskets.basket_id = covering.basket_id
    group by itemsets.trend_id, baskets.period_index, baskets.cluster
),
period_counts as (
    select
        trend_id, period_index,
{% for first, second in ("xx", "xn", "kk", "kx") %}
        cast(sum({{ first }} * case when cluster is null then 1 else {{ second }} end) as double)
            as {{ first ~ second }},
{% endfor %}
        cast(sum(x) as bigint) as x, cast(sum(y) as bigint) as y, cast(sum(k) as bigint) as k
    from cluster_counts
    group by trend_id, period_index
),
shares as (
    select
        trends.trend_id, periods.period_index, n, nn, xx, xn, kk, kx, y,
        coalesce(x, 0) as x,
        case when {{ d.length("trends.consequent") }} > 0 then coalesce(k, 0) end as k,
        cast(coalesce(x, 0) as double) / nullif(n, 0) as support,
        case when {{ d.length("trends.consequent") }} > 0 then cast(k as double) / nullif(x, 0) end as confidence
    from {{ trends }} as trends
    join {{ periods }} as periods on periods.segment_id = trends.segment_id
    left join period_counts as counts
        on counts.trend_id = trends.trend_id and counts.period_index = periods.period_index
),
weighted as (
    select
        *,
        {{ effective_trials("support", "n", "xx", "xn", "nn") }} as support_trials,
        {{ effective_trials("confidence", "x", "kk", "kx", "xx") }} as confidence_trials
    from shares
)
select
    trend_id,
    {{ period_start("period_index", every) }} as period,
    n as baskets,
    x as item_count,
    support,
    {{ wilson_bound("support", "support_trials", "-") }} as support_low,
    {{ wilson_bound("support", "support_trials", "+") }} as support_high,
    k as support_count,
    confidence,
    {{ wilson_bound("confidence", "confidence_trials", "-") }} as confidence_low,
    {{ wilson_bound("confidence", "confidence_trials", "+") }} as confidence_high,
    cast(k * n as double) / nullif(x * y, 0) as lift
from weighted
{% endmacro %}

{% macro holds_all(codes) %}true{% for code in codes %} and {{ d.contains("codes", code) }}{% endfor %}{% endmacro %}

{# A row for each segment with the `z` of a test for a linear trend (Cochran and Armitage's) in the share of the baskets
   with `condition_codes` that hold `outcome_codes`. The variance is the largest of three: for independent baskets, for
   independent customers, and for independent periods, which a week's promotion inflates. #}
{% macro test_linear_trend(source, condition_codes, outcome_codes, every) %}
with trials as (
    select
        segment_id,
        {{ "customer" if source.has_customers else "cast(null as string)" }} as customer,
        {{ period_index(every) }} as period_index,
        case when {{ holds_all(outcome_codes) }} then 1 else 0 end as outcome
    from {{ source.baskets }} as baskets
    where time is not null and {{ holds_all(condition_codes) }}
),
centered as (
    select
        trials.segment_id, customer, period_index,
        period_index - mean_index as time_offset, outcome - share as residual, share
    from trials
    join (
        select segment_id, avg(period_index) as mean_index, avg(outcome) as share from trials group by segment_id
    ) as means on means.segment_id = trials.segment_id
),
periods as (
    select segment_id, max(time_offset) as time_offset, max(share) as share, count(*) as n, sum(residual) as residual
    from centered
    group by segment_id, period_index
),
fits as (
    select
        segment_id, count(*) as period_count, max(share) as share,
        sum(time_offset * residual) as score, sum(n * time_offset * time_offset) as information
    from periods
    group by segment_id
),
variances as (
    select segment_id, share * (1 - share) * information as variance from fits
    union all
    select segment_id, sum(score * score) as variance
    from (
        select segment_id, sum(time_offset * residual) as score
        from centered
        where customer is not null
        group by segment_id, customer
        union all
        select segment_id, time_offset * residual as score from centered where customer is null
    ) as customers
    group by segment_id
    union all
    select
        fits.segment_id,
        sum(power(time_offset * (residual - n * time_offset * score / information), 2))
            * period_count / (period_count - 2) as variance
    from periods
    join fits on fits.segment_id = periods.segment_id
    where period_count > 2
    group by fits.segment_id, period_count
)
select segments.segment, fits.score / sqrt(nullif(max(variances.variance), 0)) as z
from fits
join variances on variances.segment_id = fits.segment_id
join {{ source.segments }} as segments on segments.segment_id = fits.segment_id
group by segments.segment, fits.score
order by segments.segment nulls last
{% endmacro %}

{% macro list_trends(series, source, has_consequent, limit) %}
select
    {{ "segments.segment, " if source.is_segmented }}period, series.baskets, item_count,
    support, support_low, support_high
    {{- ", support_count, confidence, confidence_low, confidence_high, lift" if has_consequent }}
from {{ series }} as series
join {{ source.segments }} as segments on segments.segment_id = series.trend_id
order by segments.segment_id, period
{{ limit_clause(limit) }}
{% endmacro %}
