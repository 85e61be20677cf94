{% from "analysis/selection.sql" import add_pair_itemsets, is_allowed_pair, join_item, limit_clause %}
{% from "rules/significance.sql" import log_p_at_most %}

{# The pairs of `item_counts` that plain independence expects in `min_expected` baskets, with the more popular item as
   `code`. That item's count is at least the square root of `min_expected` times N, so most pairs are never formed. #}
{% macro generate_candidates(item_counts, source, attributes, min_expected) %}
{% set pairs %}
(
    select items.segment_id, items.code, others.code as other
    from (
        select * from {{ item_counts }} as items where support * support_count >= {{ "%.12e" % min_expected }}
    ) as items
    join {{ item_counts }} as others on {{ is_allowed_pair("items", "others", attributes) }}
    where items.popularity < others.popularity and items.support * others.support_count >= {{ "%.12e" % min_expected }}
)
{%- endset %}
{{ add_pair_itemsets(pairs, source) }}
{% endmacro %}

{# The `candidates` that are individually significant under plain independence. The null model never expects more
   baskets of a pair that falls short, so no other candidate can be significant under it. #}
{% macro screen_candidates(candidates, supports, item_counts, error_rate) %}
with counted as (
    select
        pairs.segment_id, pairs.code, pairs.other, pairs.signature as rule_id,
        coalesce(supports.support_count, 0) as support_count,
        items.support * others.support_count as expected,
        others.support_count as trial_count
    from {{ candidates }} as pairs
    left join {{ supports }} as supports on supports.signature = pairs.signature
    {{ join_item(item_counts, "items", "pairs", "pairs.code") }}
    {{ join_item(item_counts, "others", "pairs", "pairs.other") }}
),
tests as (
    select *, {{ log_p_at_most("support_count", "expected", "trial_count") }} as log_p_value from counted
)
select segment_id, code, other, rule_id, support_count, expected, log_p_value
from tests
where log_p_value <= ln({{ error_rate }})
{% endmacro %}

{# The estimated `pairs` whose shortfall is large enough to claim, with `log_p_value`. Where weeks and strata keep two
   items apart, the product of the factors is least accurate. So in the test, basket size cannot offset them. #}
{% macro test_pairs(pairs, min_expected, min_odds_ratio, design_effect) %}
select
    segment_id, code, other, rule_id, support_count, expected,
    {{ log_p_at_most("support_count", "tested_count", "trial_count", design_effect) }} as log_p_value
from (
    select *, least(expected, model_expected * independent_expected / greatest(size_expected, 1e-9)) as tested_count
    from {{ pairs }} as pairs
) as pairs
where expected >= {{ "%.12e" % min_expected }}
  and tested_count * (trial_count - support_count)
      >= {{ min_odds_ratio }} * support_count * (trial_count - tested_count)
{% endmacro %}

{% macro select_significant_pairs(tests, error_rate) %}
select segment_id, code, other, rule_id, support_count
from {{ tests }} as tests
where adjusted_p_value <= {{ error_rate }}
{% endmacro %}

{# The significant `tests` that hold one of `codes`, if any are given; with a `limit`, the largest shortfalls. #}
{% macro select_listed_pairs(tests, source, codes, error_rate, limit) %}
{% set pairs %}
(
    select segment_id, code, other, support_count, expected, adjusted_p_value
    from {{ tests }} as pairs
    where adjusted_p_value <= {{ error_rate }}
{% if codes %}
      and (code in ({{ codes | join(", ") }}) or other in ({{ codes | join(", ") }}))
{% endif %}
{% if limit %}
    order by {{ shortfall_order() }}
    {{ limit_clause(limit) }}
{% endif %}
)
{%- endset %}
{{ add_pair_itemsets(pairs, source) }}
{% endmacro %}

{% macro shortfall_order() -%}
round(pairs.expected - pairs.support_count, 6) desc, pairs.segment_id, pairs.code, pairs.other
{%- endmacro %}

{# `pairs` with their `supports` among the customers' histories as `support_count`. #}
{% macro count_shared_customers(pairs, supports) %}
select pairs.segment_id, pairs.code, pairs.other, pairs.signature, coalesce(supports.support_count, 0) as support_count
from {{ pairs }} as pairs
left join {{ supports }} as supports on supports.signature = pairs.signature
{% endmacro %}

{% macro list_substitutes(pairs, shared_customers, source) %}
select
    {{ "segments.segment, " if source.is_segmented }}{{ d.element("pairs.items", 1) }} as item,
    {{ d.element("pairs.items", 2) }} as other,
    pairs.support_count,
    pairs.expected,
    pairs.adjusted_p_value
{% if shared_customers %}
    , shared.support_count as customers, shared.model_expected as expected_customers
{% elif source.has_customers %}
    , cast(0 as bigint) as customers, cast(0 as double) as expected_customers
{% endif %}
from {{ pairs }} as pairs
join {{ source.segments }} as segments on segments.segment_id = pairs.segment_id
{% if shared_customers %}
join {{ shared_customers }} as shared on shared.signature = pairs.signature
{% endif %}
order by {{ shortfall_order() }}
{% endmacro %}
