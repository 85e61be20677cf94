{# Rank items for a cart from its items' neighbors, the best sellers, and the customer's history.
   `carts` have a `cart_id`, a `segment_id`, the `basket` key, the `customer` and the `codes` of their items. #}
{% from "analysis/selection.sql" import join_item %}
{% from "rules/significance.sql" import stable_sum %}

{# The `weight` that a cart item `code` gives to the item `other`, of some `popularity`. Weights are whole billionths,
   so that their sums do not depend on the order of adding. #}
{% macro compute_item_weights(neighbors, neighbor_count, counts, history_weight) %}
with raw_weights as (
    {# One strong neighbor outweighs many weak ones, and weights fall with the rank. #}
    select *, power(greatest(predictive_strength, 0) / 1e9, 15e-1) / sqrt(predictive_rank) as weight
    from (
        select *, row_number() over (partition by segment_id, code order by predictive_strength desc, popularity)
            as predictive_rank
        from {{ neighbors }} as neighbors
        qualify predictive_rank <= {{ neighbor_count }}
    ) as neighbors
)
select
    segment_id, code, other, popularity,
    {# The members of a product family are all neighbors of each other, which repeats the same evidence. #}
    1 + cast(1e9 * weight / (1 + sum(weight) over (partition by segment_id, code))
                          / (1 + sum(weight) over (partition by segment_id, other)) as bigint) as weight,
    confidence,
    confidence / other_support as lift,
    cast(null as double) as history_weight
from raw_weights
union all
{# Each item has the weight -1e15 for itself, so that `cart_score >= 0` excludes the items of the cart. This row also
   has the weight of a customer's earlier purchases of the item. #}
select segment_id, code, code, popularity, cast(-1e15 as bigint), null, null, {{ "%e" % history_weight }}
from {{ counts }} as counts
union all
{# The code -k gives a weight to the kth best seller, since strengths leave most of its popularity out. #}
select segment_id, -popularity, code, popularity, cast(1e9 * power(support, 15e-1) / 4 as bigint), null, null, null
from {{ counts }} as counts
{{ d.cluster_by("code") }}
{% endmacro %}

{# One row: the `repeat_rate`. Of the items in a customer's latest basket, it is the share that the customer had
   bought before, beyond what the items' popularity explains. It uses the `sample_size` customers of lowest hash. #}
{% macro estimate_repeat_rate(source, counts, sample_size) %}
{% from "transactions/text.sql" import signature %}
with customers as (
    select segment_id, customer
    from {{ source.baskets }} as baskets
    where customer is not null
    group by segment_id, customer
    having count(*) > 1
    order by {{ signature("customer") }}, customer, segment_id
    limit {{ sample_size }}
),
visits as (
    select
        baskets.segment_id, baskets.customer, baskets.codes,
        row_number() over (
            partition by baskets.segment_id, baskets.customer
            order by {{ "baskets.time desc nulls last, " if source.has_times }}baskets.basket desc
        ) = 1 as is_latest
    from {{ source.baskets }} as baskets
    join customers on customers.segment_id = baskets.segment_id and customers.customer = baskets.customer
),
purchases as (
    select segment_id, customer, code, bool_or(is_latest) as is_latest, bool_or(not is_latest) as is_earlier
    from (select segment_id, customer, is_latest, {{ d.unnest("codes") }} as code from visits) as lines
    group by segment_id, customer, code
),
line_shares as (
    select segment_id, code, support_count / cast(sum(support_count) over (partition by segment_id) as double) as share
    from {{ counts }} as counts
),
rates as (
    select
        count(case when is_latest and is_earlier then 1 end)
            / cast(nullif(count(case when is_latest then 1 end), 0) as double) as observed,
        {{ stable_sum("case when is_earlier then line_shares.share else 0 end") }} as expected
    from purchases
    {{ join_item("line_shares", "line_shares", "purchases", "purchases.code") }}
    group by purchases.segment_id, purchases.customer
)
select greatest(coalesce({{ stable_sum("observed - expected") }} / nullif({{ stable_sum("1 - expected") }}, 0), 0), 0)
    as repeat_rate
from rates
where observed is not null
{% endmacro %}

{# The CTEs that end in `boosts`: a row for each cart and item that its customer has bought. The boost is the item's
   share of the customer's other purchases, scaled by how much of the cart the history explains. #}
{% macro history_boosts(carts, weights, history, is_weighted) %}
{% set time = d.microseconds("time") if history.has_times else "0" %}
visits as (
    select
        segment_id, customer, codes,
        {# A basket's weight halves every 120 days before the customer's latest. #}
        coalesce(power(5e-1, (max({{ time }}) over (partition by segment_id, customer) - {{ time }})
            / {{ "%e" % (120 * 86400 * 10 ** 6) }}), 1) as recency
    from {{ history.baskets }} as baskets
    where customer in (select customer from {{ carts }} as carts)
),
affinities as (
    select
        segment_id, customer, code,
        power({{ stable_sum("recency") }} / (max(total_recency) + 1), 7e-1) as affinity
    from (
        select segment_id, customer, recency, total_recency, {{ d.unnest("codes") }} as code
        from (
            select *, cast(sum(cast(recency as decimal(28, 12))) over (partition by segment_id, customer) as double)
                as total_recency
            from visits
        ) as visits
    ) as lines
    group by segment_id, customer, code
),
cart_histories as (
    select
        carts.cart_id, carts.segment_id, affinities.code, items.popularity, affinities.affinity,
        {{ "items.history_weight" if is_weighted else 1 }} as weight,
        {{ d.length("carts.codes") }} as cart_size, {{ d.contains("carts.codes", "affinities.code") }} as is_in_cart
    from {{ carts }} as carts
    join affinities on affinities.segment_id = carts.segment_id and affinities.customer = carts.customer
    {{ join_item(weights, "items", "affinities", "affinities.code") }} and items.other = items.code
),
boosts as (
    select
        cart_id, segment_id, code, popularity,
        weight * affinity
            * (count(case when is_in_cart then 1 end) over (partition by cart_id) + 5e-1) / (cart_size + 2)
            / (sum(cast(case when is_in_cart then 0 else affinity end as decimal(28, 12))) over (partition by cart_id)
                + 6e0) as boost
    from cart_histories
),
{% endmacro %}

{# The `limit` best items `code` of each cart, with their `rank`, the cart item that contributes most (`reason`) with
   its `confidence` and `lift`, and whether the customer `has_bought` them. With `has_exclusions`, carts have
   `excluded_codes`. `history` is none, or has the run's `baskets` and `has_times`. `method` is "related", "popular"
   (no neighbors) or "history" (the history first, then the best sellers). #}
{% macro rank_items(carts, weights, limit, has_exclusions=false, history=none, method="related") %}
{% set skipped = d.concat("codes", "excluded_codes") if has_exclusions else "codes" %}
{% set best_sellers = d.series("-%s - %s" % (limit, d.length(skipped)), "-1") %}
with {{ history_boosts(carts, weights, history, method != "history") if history }}
cart_items as (
    select
        cart_id, segment_id,
        {{ d.unnest(d.concat("codes", d.map(best_sellers, "code", "cast(code as integer)"))) }} as code
    from {{ carts }} as carts
),
contributions as (
    select
        cart_items.cart_id, cart_items.segment_id, weights.other, weights.popularity, weights.weight, 0e0 as boost,
        case when weights.code >= 0 and weights.weight > 0 then weights.weight * {{ 2 ** 24 }} + weights.code end
            as reason_key,
        weights.confidence, weights.lift
    from cart_items
    {{ join_item(weights, "weights", "cart_items", "cart_items.code") }}
    {{ "where weights.code < 0 or weights.weight < 0" if method != "related" }}
{% if history %}
    union all
    select cart_id, segment_id, code, popularity, 0, boost, null, null, null from boosts
{% endif %}
{% if has_exclusions %}
    union all
    select cart_id, segment_id, {{ d.unnest("excluded_codes") }}, null, cast(-1e15 as bigint), 0e0, null, null, null
    from {{ carts }} as carts
{% endif %}
),
scores as (
    select
        cart_id, segment_id, other as code, max(popularity) as popularity,
        cast(sum(weight) as bigint) as cart_score, {{ "max(boost)" if history else "0e0" }} as boost,
        max(reason_key) as reason_key,
        max_by(confidence, reason_key) as confidence, max_by(lift, reason_key) as lift
    from contributions
    group by cart_id, segment_id, other
)
select
    cart_id, segment_id, code, cast(reason_key % {{ 2 ** 24 }} as integer) as reason, confidence, lift,
    boost > 0 as has_bought,
    cast(row_number() over (
        partition by cart_id
{% if method == "history" %}
        order by boost desc, popularity
{% else %}
        {# The score and the popularity that breaks its ties, as one number that is smallest for the best. #}
        order by popularity - cast(least(cart_score + boost * (400 * cart_score + 2e9), {{ 2 ** 38 }}) as bigint)
            * {{ 2 ** 24 }}
{% endif %}
    ) as bigint) as rank
from scores
where cart_score >= 0
qualify rank <= {{ limit }}
{% endmacro %}

{% macro select_batch(carts, batch_index, batch_count) %}
select * from {{ carts }} as carts where cart_id % {{ batch_count }} = {{ batch_index }}
{% endmacro %}

{# The rows of `recommend` for the result of `rank_items`. `labels`, if given, has each `item` and its `label`. #}
{% macro list_recommendations(ranked, carts, items, segments, is_segmented, labels=none) %}
{% set no_items = d.empty_list("string") %}
select
    {{ "segments.segment, " if is_segmented }}carts.basket,
    ranked.rank,
    items.item,
{% if labels %}
    coalesce(labels.label, items.item) as item_label,
{% endif %}
    case when reasons.item is null then {{ no_items }} else {{ d.list(["reasons.item"]) }} end as antecedent,
{% if labels %}
    case when reasons.item is null then {{ no_items }}
         else {{ d.list(["coalesce(reason_labels.label, reasons.item)"]) }} end as antecedent_labels,
{% endif %}
    ranked.confidence,
    ranked.lift,
    case when ranked.has_bought then 'bought before' when ranked.reason is null then 'popular'
         else 'bought together' end as source
from {{ ranked }} as ranked
join {{ carts }} as carts on carts.cart_id = ranked.cart_id
join {{ items }} as items on items.code = ranked.code
left join {{ items }} as reasons on reasons.code = ranked.reason
{% if labels %}
left join {{ labels }} as labels on labels.item = items.item
left join {{ labels }} as reason_labels on reason_labels.item = reasons.item
{% endif %}
{% if is_segmented %}
join {{ segments }} as segments on segments.segment_id = ranked.segment_id
{% endif %}
order by {{ "segments.segment nulls last, " if is_segmented }}carts.basket, ranked.rank
{% endmacro %}
