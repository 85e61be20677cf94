{% from "analysis/intervals.sql" import wilson_bound %}
{% from "rules/significance.sql" import log_p_at_least %}

{# The baskets of both sides, with their `side` and their customer's `cluster`, which is NULL without a customer. #}
{% macro cluster_baskets(a, b) %}
{% for side, source in {"a": a, "b": b}.items() %}
select
    {{ (side == "b") | int }} as side,
    segments.signature as segment_signature,
{% if source.has_customers %}
    case when customer is not null then {{ d.xor("segments.signature", d.hash_integer("customer")) }} end as cluster,
{% else %}
    cast(null as bigint) as cluster,
{% endif %}
    codes
from {{ source.baskets }} as baskets
join {{ source.segments }} as segments on segments.segment_id = baskets.segment_id
{{ "union all" if loop.first }}
{% endfor %}
{% endmacro %}

{# A sum over clusters of `first` times `second`, which are counts from the sides `sides`. The row of the NULL cluster
   stands for baskets that are each a cluster of their own, so within one side its product is `first`. #}
{% macro sum_of_products(first, second, sides) -%}
cast(sum(case when cluster is not null then {{ first }} * {{ second }}
              else {{ first if sides[0] == sides[1] else 0 }} end) as double)
{%- endmacro %}

{# The design effect of weight_b * (x_b - share_b * n_b) - weight_a * (x_a - share_a * n_a): the sum of its squares
   over the clusters, divided by that over single baskets. #}
{% macro design_effect(weight_a, share_a, weight_b, share_b) -%}
greatest(1, coalesce((
    power({{ weight_a }}, 2) * (xx_aa - 2 * {{ share_a }} * xn_aa + power({{ share_a }}, 2) * nn_aa)
    + power({{ weight_b }}, 2) * (xx_bb - 2 * {{ share_b }} * xn_bb + power({{ share_b }}, 2) * nn_bb)
    - 2 * {{ weight_a }} * {{ weight_b }}
        * (xx_ab - {{ share_b }} * xn_ab - {{ share_a }} * xn_ba + {{ share_a }} * {{ share_b }} * nn_ab)
) / nullif(
    power({{ weight_a }}, 2) * (x_a - 2 * {{ share_a }} * x_a + power({{ share_a }}, 2) * n_a)
    + power({{ weight_b }}, 2) * (x_b - 2 * {{ share_b }} * x_b + power({{ share_b }}, 2) * n_b), 0
), 1))
{%- endmacro %}

{# A row for each item of each segment, with its counts x among the n baskets of each side, and the test. `rule_id` is
   the item's signature in its segment. #}
{% macro test_item_shares(a, b) %}
with baskets as ({{ cluster_baskets(a, b) }}),
items as (
    select 0 as side, code, item, signature from {{ a.items }} as items
    union all
    select 1 as side, code, item, signature from {{ b.items }} as items
),
cluster_sizes as (
    select segment_signature, cluster, sum(1 - side) as n_a, sum(side) as n_b
    from ({{ cluster_baskets(a, b) }}) as baskets
    group by segment_signature, cluster
),
cluster_counts as (
    select
        {{ d.xor("lines.segment_signature", "items.signature") }} as rule_id,
        lines.cluster,
        count(*) as x,
        count(case when lines.side = 1 then 1 end) as x_b
    from (select side, segment_signature, cluster, {{ d.unnest("codes") }} as code from baskets) as lines
    join items on items.side = lines.side and items.code = lines.code
    group by 1, 2
),
item_sums as (
    select
        rule_id,
{% for sides in ("aa", "ab", "bb") %}
        {{ sum_of_products("x_" ~ sides[0], "x_" ~ sides[1], sides) }} as xx_{{ sides }},
{% endfor %}
{% for sides in ("aa", "ab", "ba", "bb") %}
        {{ sum_of_products("x_" ~ sides[0], "n_" ~ sides[1], sides) }} as xn_{{ sides }},
{% endfor %}
        cast(sum(x_a) as double) as x_a,
        cast(sum(x_b) as double) as x_b
    from (
        select counts.*, x - x_b as x_a, cast(n_a as bigint) as n_a, cast(n_b as bigint) as n_b
        from cluster_counts as counts
        left join cluster_sizes as sizes on sizes.cluster = counts.cluster
    ) as counts
    group by rule_id
),
segment_sums as (
    select
        segment_signature,
{% for sides in ("aa", "ab", "bb") %}
        {{ sum_of_products("n_" ~ sides[0], "n_" ~ sides[1], sides) }} as nn_{{ sides }},
{% endfor %}
        nullif(cast(sum(n_a) as double), 0) as n_a,
        nullif(cast(sum(n_b) as double), 0) as n_b
    from cluster_sizes
    group by segment_signature
),
names as (
    select
        {{ d.xor("segments.signature", "items.signature") }} as rule_id,
        segments.signature as segment_signature, segments.segment, items.item
    from (select signature, min(item) as item from items group by signature) as items
    cross join (
        select signature, min(segment) as segment
        from (
            select signature, segment from {{ a.segments }} as segments
            union all
            select signature, segment from {{ b.segments }} as segments
        ) as segments
        group by signature
    ) as segments
),
shares as (
    select
        names.segment, names.item, item_sums.*, nn_aa, nn_ab, nn_bb, n_a, n_b,
        x_a / n_a as support_a, x_b / n_b as support_b, (x_a + x_b) / (n_a + n_b) as pooled_support
    from item_sums
    join names on names.rule_id = item_sums.rule_id
    join segment_sums on segment_sums.segment_signature = names.segment_signature
),
-- The test is binomial: given the baskets with the rarer outcome (holding the item, or not), do too many lie on
-- one side? Its residuals assume equal shares, while those of the interval use each side's own.
tests as (
    select
        *,
        case when pooled_support <= 5e-1 then x_a + x_b else n_a + n_b - x_a - x_b end as trial_count,
        case when pooled_support <= 5e-1 and support_b > support_a then x_b
             when pooled_support <= 5e-1 then x_a
             when support_b > support_a then n_a - x_a
             else n_b - x_b end as excess_count,
        case when (pooled_support <= 5e-1) = (support_b > support_a) then n_b else n_a end / (n_a + n_b)
            as expected_share,
        {{ design_effect("(1 / n_a)", "pooled_support", "(1 / n_b)", "pooled_support") }} as test_design_effect,
        {{ design_effect("(1 / nullif(x_a, 0))", "support_a", "(1 / nullif(x_b, 0))", "support_b") }}
            as ratio_design_effect
    from shares
)
select
    rule_id, segment, item, x_a, x_b, n_a, n_b, support_a, support_b,
    x_b / (x_a + x_b) as share_in_b,
    (x_a + x_b) / case when x_a * x_b > 0 then ratio_design_effect else test_design_effect end
        / greatest(1 - (x_a * support_b + x_b * support_a) / (x_a + x_b), 1 / (x_a + x_b)) as effective_count,
    case when pooled_support is null then 0 else least(0, ln(2) + {{ log_p_at_least(
        "excess_count", "(trial_count * expected_share)", "trial_count",
        "(test_design_effect * greatest(pooled_support, 1 - pooled_support))"
    ) }}) end as log_p_value
from tests
{% endmacro %}

{# The adjusted `tests` with their `change`. The interval of the ratio follows from that of B's share of the sales. #}
{% macro classify_changes(tests, is_segmented, error_rate) %}
select
    {{ "segment, " if is_segmented }}item,
    case when n_a is null or (x_a = 0 and adjusted_p_value <= {{ error_rate }}) then 'new'
         when n_b is null or (x_b = 0 and adjusted_p_value <= {{ error_rate }}) then 'gone'
         when adjusted_p_value > {{ error_rate }} then 'same'
         when support_b > support_a then 'stronger'
         else 'weaker' end as change,
    cast(x_a as bigint) as support_count_a,
    cast(x_b as bigint) as support_count_b,
    support_a,
    support_b,
    support_b / nullif(support_a, 0) as ratio,
    share_low / nullif(1 - share_low, 0) * n_a / n_b as ratio_low,
    share_high / nullif(1 - share_high, 0) * n_a / n_b as ratio_high,
    case when n_a + n_b is not null then adjusted_p_value end as adjusted_p_value,
    rule_id,
    log_p_value
from (
    select
        *,
        {{ wilson_bound("share_in_b", "effective_count", "-") }} as share_low,
        {{ wilson_bound("share_in_b", "effective_count", "+") }} as share_high
    from {{ tests }} as tests
) as tests
{% endmacro %}
