{# Variances that treat the customer, not the basket, as the sampling unit.

   A *cluster* is a customer's baskets in one segment, or one basket with no customer. For a rule X -> Y, a cluster has
   four counts: `k` baskets with both sides, `x` and `y` with each side, and `n` in all. A statistic's residual in a
   cluster is linear in these, so its sum of squares follows from the ten sums of their products. #}
{% from "rules/macros.sql" import segment_join_condition, rule_items %}
{% from "rules/significance.sql" import stable_sum %}

{# Each basket with a hash of its `cluster`, and its customer's basket count, which is NULL without a customer. #}
{% macro basket_clusters(baskets) %}
with hashed as (
    select
        basket_id,
        segment_id,
        customer is not null as is_known,
        case when customer is null then {{ d.hash_integer("-1 - basket_id") }}
             else {{ d.hash_integer(d.xor(d.hash_integer("customer"), "segment_id")) }} end as cluster
    from (select {{ d.row_id() }} as basket_id, segment_id, customer from {{ baskets }} as baskets) as numbered
)
select basket_id, segment_id, hashed.cluster, customers.customer_basket_count
from hashed
left join (
    select cluster, cast(count(*) as integer) as customer_basket_count from hashed where is_known group by cluster
) as customers on customers.cluster = hashed.cluster
{% endmacro %}

{# Pairs of item codes in the form of rules. #}
{% macro pairs_as_rules(pairs, profiles, transactions) %}
select
    {{ d.xor("segments.signature", d.xor("x.signature", "y.signature")) }} as itemset_id,
    {{ d.xor("segments.signature", "x.signature") }} as antecedent_id,
    {{ d.xor("segments.signature", "y.signature") }} as consequent_id,
    {{ d.list(["x.item"]) }} as antecedent,
    {{ d.list(["y.item"]) }} as consequent,
    coalesce(x_profile.item_count, 0) as antecedent_count,
    coalesce(y_profile.item_count, 0) as consequent_count,
    coalesce(x_profile.basket_count, y_profile.basket_count, 0) as baskets,
    segments.segment,
    pairs.code,
    pairs.other,
    pairs.segment_id as pair_segment_id,
    pairs.support_count,
    pairs.expected
from (select distinct segment_id, code, other, support_count, expected from {{ pairs }} as pairs) as pairs
join {{ transactions.segments }} as segments on segments.segment_id = pairs.segment_id
{% for side, code in {"x": "pairs.code", "y": "pairs.other"}.items() %}
join {{ transactions.items }} as {{ side }} on {{ side }}.code = {{ code }}
left join {{ profiles }} as {{ side }}_profile
    on {{ side }}_profile.segment_id = pairs.segment_id and {{ side }}_profile.code = {{ code }}
{% endfor %}
{% endmacro %}

{% macro pairs_with_design_effects(pairs, rules) %}
select pairs.*, design_effect, log_lift_variance, rules.customers, cluster_count, top_customer_share
from {{ pairs }} as pairs
join {{ rules }} as rules
    on rules.pair_segment_id = pairs.segment_id and rules.code = pairs.code and rules.other = pairs.other
{% endmacro %}

{# Each distinct whole itemset of `rules`, and with `counts_sides` each antecedent and consequent. #}
{% macro rule_itemsets(rules, counts_sides) %}
select signature, any_value(items) as items
from (
    select itemset_id as signature, {{ rule_items("rules") }} as items from {{ rules }} as rules
{% for side in ("antecedent", "consequent") if counts_sides %}
    union all
    select {{ side }}_id, {{ d.text_list(side) }} from {{ rules }} as rules
{% endfor %}
) as itemsets
group by signature
{% endmacro %}

{# The count of each itemset in each cluster that contains it. `key` is the XOR of `signature` and the cluster's hash,
   because one integer groups and joins much faster than two. #}
{% macro cluster_counts(covering_baskets, basket_clusters) %}
select
    {{ d.xor("covering.signature", "clusters.cluster") }} as key,
    max(covering.signature) as signature,
    count(*) as support_count,
    max(clusters.customer_basket_count) as customer_basket_count
from {{ covering_baskets }} as covering
left join {{ basket_clusters }} as clusters on clusters.basket_id = covering.basket_id
group by 1
{% endmacro %}

{# The sums of products for each distinct pair of sides, and the customer counts of its whole itemset.
   The sums that involve a side are 0 if `cluster_counts` lacks the sides. #}
{% macro cluster_sums(rules, cluster_counts, basket_clusters, transactions) %}
with itemset_sums as (
    select
        signature,
        sum(support_count * support_count) as squares,
        sum(support_count * coalesce(customer_basket_count, 1)) as size_products,
        count(customer_basket_count) as customers,
        count(*) as cluster_count,
        max(case when customer_basket_count is not null then support_count else 0 end) as top_customer_count
    from {{ cluster_counts }} as counts
    group by signature
),
segment_sums as (
    select segment_id, sum(coalesce(customer_basket_count, 1)) as squares
    from {{ basket_clusters }} as clusters
    group by segment_id
),
side_pairs as (
    select
        rules.itemset_id, rules.antecedent_id, rules.consequent_id, segments.segment_id,
{% for column in ("support_count", "antecedent_count", "consequent_count", "baskets", "expected") %}
        cast(max(rules.{{ column }}) as double) as {{ column }},
{% endfor %}
        max(case when antecedent_count <= consequent_count then antecedent_id else consequent_id end) as rarer_id,
        max(case when antecedent_count <= consequent_count then consequent_id else antecedent_id end) as commoner_id
    from {{ rules }} as rules
    join {{ transactions.segments }} as segments on {{ segment_join_condition("rules", transactions.is_segmented) }}
    group by rules.itemset_id, rules.antecedent_id, rules.consequent_id, segments.segment_id
),
-- The outer joins fix the join order, so that only the clusters of the rarer side are visited.
matches as (
    select pairs.antecedent_id, pairs.consequent_id, rarer.support_count as rarer_count,
           coalesce(commoner.support_count, 0) as commoner_count, rarer.customer_basket_count,
           {{ d.xor(d.xor("rarer.key", "rarer.signature"), "pairs.itemset_id") }} as whole_key
    from side_pairs as pairs
    join {{ cluster_counts }} as rarer on rarer.signature = pairs.rarer_id
    left join (
        select key, support_count
        from {{ cluster_counts }} as counts
        where signature in (select commoner_id from side_pairs)
    ) as commoner on commoner.key = {{ d.xor(d.xor("rarer.key", "rarer.signature"), "pairs.commoner_id") }}
),
shared_clusters as (
    select
        pairs.*,
        coalesce(whole.support_count, 0) as k,
        case when pairs.rarer_id = pairs.antecedent_id then rarer_count else commoner_count end as x,
        case when pairs.rarer_id = pairs.antecedent_id then commoner_count else rarer_count end as y,
        coalesce(matches.customer_basket_count, 1) as n
    from matches
    left join (
        select key, support_count
        from {{ cluster_counts }} as counts
        where signature in (select itemset_id from side_pairs)
    ) as whole on whole.key = matches.whole_key
    join side_pairs as pairs
        on pairs.antecedent_id = matches.antecedent_id and pairs.consequent_id = matches.consequent_id
    where commoner_count > 0
),
-- The linear residual can vanish for a customer who dominates both sides. `jackknife_term` is what must be added to it
-- to give the exact change in (count - expected) when the customer is removed. It is negligible for small customers.
cross_sums as (
    select
        antecedent_id, consequent_id, sum(x * y) as xy, sum(k * x) as kx, sum(k * y) as ky,
        {{ stable_sum("case when x * y > 1e-4 * antecedent_count * consequent_count and n > 1
            then jackknife_term * (2 * residual + jackknife_term) / baskets end") }} * max(baskets) as jackknife_squares
    from (
        select
            *,
            k - expected * (x / antecedent_count + y / consequent_count) + (2 * expected - support_count) * n / baskets
                as residual,
            expected * (x / antecedent_count - n / baskets) * (y / consequent_count - n / baskets)
                / nullif(1 - n / baskets, 0) as jackknife_term
        from shared_clusters
        where antecedent_count > 0 and consequent_count > 0
    ) as residuals
    group by antecedent_id, consequent_id
)
select
    pairs.antecedent_id,
    pairs.consequent_id,
{% for name, total in {
    "kk": "k.squares", "kn": "k.size_products", "xx": "x.squares", "xn": "x.size_products",
    "yy": "y.squares", "yn": "y.size_products", "kx": "kx", "ky": "ky", "xy": "xy",
    "jackknife_squares": "jackknife_squares",
}.items() %}
    cast(coalesce({{ total }}, 0) as double) as {{ name }},
{% endfor %}
    cast(segment_sums.squares as double) as nn,
    coalesce(k.customers, 0) as customers,
    coalesce(k.cluster_count, 0) as cluster_count,
    k.top_customer_count
from side_pairs as pairs
left join cross_sums
    on cross_sums.antecedent_id = pairs.antecedent_id and cross_sums.consequent_id = pairs.consequent_id
left join segment_sums on segment_sums.segment_id = pairs.segment_id
left join itemset_sums as k on k.signature = pairs.itemset_id
left join itemset_sums as x on x.signature = pairs.antecedent_id
left join itemset_sums as y on y.signature = pairs.consequent_id
{% endmacro %}

{# The sum of (k_weight k + x_weight x + y_weight y + n_weight n)^2 over clusters, or else over single baskets. #}
{% macro sum_squared_residuals(weights, is_clustered) -%}
{% set basket_sums = {"xx": "antecedent_count", "xn": "antecedent_count", "yy": "consequent_count",
                      "yn": "consequent_count", "nn": "baskets"} %}
(0
{%- for product in ("kk", "kx", "ky", "kn", "xx", "xy", "xn", "yy", "yn", "nn")
    if weights[product[0]] and weights[product[1]] %}
 + {{ 1 if product[0] == product[1] else 2 }} * {{ weights[product[0]] }} * {{ weights[product[1]] }}
        * {{ "sums." ~ product if is_clustered else "rules." ~ basket_sums.get(product, "support_count") }}
{%- endfor %})
{%- endmacro %}

{# `rules` have `expected`. Without `sums`, each basket is a cluster. Capitals are totals over all clusters.

   The residual of (count - expected) is k - E x / X - E y / Y + (2 E - K) n / N. The design effect compares its sum of
   squares with that of independent baskets, or with the binomial variance if that is larger.
   The residual of the count alone, k - K n / N, needs no counts of the sides. Its variance includes that of the
   expected count, so it limits the design effect of an excess. Without `counts_sides`, that limit is the result. #}
{% macro rules_with_design_effects(rules, sums, counts_sides) %}
{% set one = "cast(1 as double)" %}
{% set x, y = "nullif(rules.antecedent_count, 0)", "nullif(rules.consequent_count, 0)" %}
{% set n = "nullif(rules.baskets, 0)" %}
{% set excess = {"k": one, "x": "(-rules.expected / %s)" % x, "y": "(-rules.expected / %s)" % y,
                 "n": "((2 * rules.expected - rules.support_count) / %s)" % n} %}
{% set log_lift = {"k": "(%s / nullif(rules.support_count, 0))" % one, "x": "(-%s / %s)" % (one, x),
                   "y": "(-%s / %s)" % (one, y), "n": "(%s / %s)" % (one, n)} %}
{% if sums %}
{% set count = {"k": one, "x": 0, "y": 0, "n": "(-%s * rules.support_count / %s)" % (one, n)} %}
{% set variance %}
greatest({{ sum_squared_residuals(excess, false) }},
        rules.expected * (1 - rules.expected / least({{ x }}, {{ y }})), 1e-9)
{%- endset %}
{% set count_effect = "1 + (%s - %s) / %s"
    % (sum_squared_residuals(count, true), sum_squared_residuals(count, false), variance) %}
{% set design_effect %}
{% if counts_sides %}
greatest(1, coalesce(least(
        ({{ sum_squared_residuals(excess, true) }} + sums.jackknife_squares) / {{ variance }},
        case when rules.support_count > rules.expected then {{ count_effect }} end), 1))
{%- else %}
greatest(1, coalesce({{ count_effect }}, 1))
{%- endif %}
{%- endset %}
select
    rules.*,
    {{ design_effect }} as design_effect,
    case when rules.support_count > 0 and {{ counts_sides }} then greatest(
        {{ sum_squared_residuals(log_lift, true) }},
        {{ design_effect }} * {{ sum_squared_residuals(log_lift, false) }}, 0
    ) end as log_lift_variance,
    sums.customers,
    sums.cluster_count,
    sums.top_customer_count / cast(rules.support_count as double) as top_customer_share
from {{ rules }} as rules
join {{ sums }} as sums on sums.antecedent_id = rules.antecedent_id and sums.consequent_id = rules.consequent_id
{% else %}
select
    rules.*,
    {{ one }} as design_effect,
    case when rules.support_count > 0 then greatest({{ sum_squared_residuals(log_lift, false) }}, 0) end
        as log_lift_variance,
    cast(null as bigint) as customers,
    cast(null as bigint) as cluster_count,
    cast(null as double) as top_customer_share
from {{ rules }} as rules
{% endif %}
{% endmacro %}
