{# Carts, and the recommendations that rules make for them. An offer is an antecedent with an item that it predicts. #}
{% from "transactions/text.sql" import identity %}

{# A group's values in ascending order, as a list: all of them, or the `limit` smallest. #}
{% macro smallest_values(value, limit) -%}
{% if not limit %}{{ d.sort(d.collect(value)) }}
{%- elif limit <= 100 %}{{ d.smallest_values(value, limit) }}
{%- else %}{{ d.first_elements(d.sort(d.collect(value)), [limit, 2 ** 30] | min) }}{% endif %}
{%- endmacro %}

{% macro code_list(codes) %}{{ d.list(codes) if codes else d.empty_list("integer") }}{% endmacro %}

{# The categories, as `ancestor`, of each `item` among `names`. #}
{% macro find_ancestors(hierarchy, names, ignores_case) %}
select distinct item, ancestor
from {{ hierarchy }} as hierarchy
where {{ identity("item", ignores_case) }} in (
{% for name in names %}
    {{ identity(name | literal, ignores_case) }}{{ "," if not loop.last }}
{% endfor %}
)
{% endmacro %}

{# One cart of `codes`, once for each of `segments` or only for `segment`. #}
{% macro select_one_cart(codes, excluded_codes, customer, segments, segment) %}
select
    segment_id as cart_id, segment_id, 1 as basket,
    cast({{ customer | literal if customer else "null" }} as string) as customer, {{ code_list(codes) }} as codes,
    {{ code_list(excluded_codes) }} as excluded_codes
from {{ segments }} as segments
{{ "where segment = " ~ segment | literal if segment }}
{% endmacro %}

{# The baskets of `holdout` that are in one of the run's `segments`, or only in `segment`, with the run's segment id.
   `customer`, if given, replaces their own. #}
{% macro select_holdout_carts(holdout, excluded_codes, customer, segments, segment) %}
select
    baskets.cart_id, segments.segment_id, baskets.basket,
    cast({{ customer | literal if customer else "baskets.customer" if holdout.has_customers else "null" }} as string)
        as customer,
    baskets.codes,
    {{ code_list(excluded_codes) }} as excluded_codes
from (select {{ d.row_id() }} as cart_id, * from {{ holdout.baskets }} as baskets) as baskets
join {{ holdout.segments }} as holdout_segments on holdout_segments.segment_id = baskets.segment_id
join {{ segments }} as segments on segments.segment is not distinct from holdout_segments.segment
{{ "where segments.segment = " ~ segment | literal if segment }}
{% endmacro %}

{# Each offer of `rules`, by its best rule. `priority` orders all offers, so that ranking them compares integers. #}
{% macro select_offers(rules, items, sort, segment, is_segmented) %}
with offers as (
    select *, {{ d.unnest("consequent") }} as item
    from {{ rules }} as rules
    {{ "where segment = " ~ segment | literal if segment }}
),
ranked_offers as (
    select
        offers.*,
        items.code,
        row_number() over (
            order by {{ "log_p_value" if sort == "p_value" else sort ~ " desc nulls last" }},
                     confidence desc, lift desc, items.item, {{ d.length("antecedent") }}, rule_id
        ) as priority
    from offers
    join {{ items }} as items on items.item = offers.item
)
select
    cast(priority as integer) as priority,
    antecedent_id as signature,
    {{ "segment, " if is_segmented }}code, cast(item as string) as item, {{ d.text_list("antecedent") }} as items,
{% if sort not in ("confidence", "lift") %}
    {{ "exp(log_p_value) as p_value" if sort == "p_value" else sort }},
{% endif %}
    confidence,
    lift
from ranked_offers
qualify row_number() over (partition by antecedent_id, code order by priority) = 1
{% endmacro %}

{# A row for each segment, with the `priorities` of the best offer of each item that the `cart` lacks, in order. #}
{% macro choose_for_cart(offers, cart, limit, is_segmented) %}
{% set cart = d.list(cart | map("literal")) if cart else d.empty_list("string") %}
with best_offers as (
    select {{ "segment, " if is_segmented }}min(priority) as priority
    from {{ offers }} as offers
    where case when {{ d.contains(cart, d.element("items", 1)) }}
               then {{ d.contains_all(cart, "items") }} and not {{ d.contains(cart, "item") }} end
    group by {{ "segment, " if is_segmented }}code
)
select 1 as basket, {{ smallest_values("priority", limit) }} as priorities
from best_offers
{{ "group by segment" if is_segmented }}
{% endmacro %}

{% macro find_most_offered_items(offers, limit) %}
select code from {{ offers }} as offers group by code order by count(*) desc, code limit {{ limit }}
{% endmacro %}

{# The same for each of `baskets`, from the `matches` of antecedents in them. Most offers are of a few `dense_codes`.
   Each of those has a column, so that one row of a match serves them all. #}
{% macro choose_for_baskets(offers, matches, baskets, dense_codes, limit) %}
{% set minimums = [] %}
with dense_offers as (
    select
{% for code in dense_codes %}
        min(case when code = {{ code }} then priority end) as priority_{{ loop.index }},
{% set _ = minimums.append("min(priority_%d)" % loop.index) %}
{% endfor %}
        signature
    from {{ offers }} as offers
    group by signature
),
best_dense_offers as (
    select matches.basket_id, {{ d.list(minimums) }} as priorities
    from {{ matches }} as matches
    join dense_offers on dense_offers.signature = matches.signature
    group by matches.basket_id
),
best_offers as (
    select dense.basket_id, offers.code, offers.priority
    from (select basket_id, {{ d.unnest("priorities") }} as priority from best_dense_offers) as dense
    join {{ offers }} as offers on offers.priority = dense.priority
    union all
    select matches.basket_id, offers.code, min(offers.priority) as priority
    from {{ matches }} as matches
    join (select * from {{ offers }} as offers where code not in ({{ dense_codes | join(", ") }})) as offers
        on offers.signature = matches.signature
    group by matches.basket_id, offers.code
)
select any_value(baskets.basket) as basket, {{ smallest_values("best_offers.priority", limit) }} as priorities
from best_offers
join (select {{ d.row_id() }} as basket_id, basket, codes from {{ baskets }} as baskets) as baskets
    on baskets.basket_id = best_offers.basket_id
where not {{ d.contains("baskets.codes", "best_offers.code") }}
group by best_offers.basket_id
{% endmacro %}

{# The rows of `recommend` for each basket's `choices`, with the rule behind each. #}
{% macro list_offers(choices, offers, sort, is_segmented) %}
select
    {{ "offers.segment, " if is_segmented }}chosen.basket,
    cast(chosen.position + 1 as bigint) as rank,
    offers.item,
    offers.items as antecedent,
    offers.confidence,
    offers.lift{{ ", offers." ~ sort if sort not in ("confidence", "lift") }}
from (
    select basket, {{ d.unnest_numbered("priorities", "priority", "position") }} from {{ choices }} as choices
) as chosen
join {{ offers }} as offers on offers.priority = chosen.priority
order by {{ "offers.segment nulls last, " if is_segmented }}chosen.basket, rank
{% endmacro %}

{# The rows `by_rules`, completed to `limit` for each basket with the other items of `by_similarity`. #}
{% macro fill_lists(by_rules, by_similarity, sort, limit, is_segmented) %}
{% set key = "segment, basket" if is_segmented else "basket" %}
{% set extra_measure = sort if sort not in ("confidence", "lift") %}
with candidates as (
    select *, 'rule' as source from {{ by_rules }} as by_rules
    union all
    select {{ key }}, rank, item, antecedent, confidence, lift, {{ "null, " if extra_measure }}source
    from {{ by_similarity }} as by_similarity
),
distinct_candidates as (
    select * from candidates qualify row_number() over (partition by {{ key }}, item order by source <> 'rule') = 1
),
lists as (
    select *, cast(row_number() over (partition by {{ key }} order by source <> 'rule', rank) as bigint) as position
    from distinct_candidates
)
select {{ key }}, position as rank, item, antecedent, confidence, lift,
       {{ extra_measure ~ ", " if extra_measure }}source
from lists
where position <= {{ limit }} or source = 'rule'
order by {{ "segment nulls last, " if is_segmented }}basket, position
{% endmacro %}
