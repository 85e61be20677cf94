{# The inputs of a category review that no command lists by itself. #}
{% from "rules/significance.sql" import stable_sum %}

{# In: the transactions of a level run. Out: the `limit` commonest categories over all segments, with `rank` from 1. #}
{% macro top_categories(source, uncategorized, limit) %}
select *, row_number() over (order by support_count desc, category) as rank
from (
    select lines.code, cast(items.item as string) as category, count(*) as support_count
    from (select {{ d.unnest("codes") }} as code from {{ source.baskets }} as baskets) as lines
    join {{ source.items }} as items on items.code = lines.code
    where items.item <> {{ uncategorized | literal }}
    group by lines.code, items.item
    order by support_count desc, category
    limit {{ limit }}
) as categories
{% endmacro %}

{# Out: each pair of `categories` in each segment that sells both, with its basket count, which may be 0.
   A basket becomes a bit mask of its categories, so that equal baskets are expanded into pairs only once. #}
{% macro category_pairs(source, categories) %}
with masks as (
    select segment_id, bit_or({{ d.bit("rank") }}) as mask
    from (select segment_id, basket, {{ d.unnest("codes") }} as code from {{ source.baskets }} as baskets) as lines
    join {{ categories }} as categories on categories.code = lines.code
    group by segment_id, basket
),
mask_counts as (
    select segment_id, mask, count(*) as basket_count from masks group by segment_id, mask
)
select
    segment_id, x.code, y.code as other, x.category, y.category as other_category, x.rank, y.rank as other_rank,
    cast(sum(case when (mask & {{ d.bit("y.rank") }}) <> 0 then basket_count else 0 end) as bigint) as support_count
from mask_counts
join {{ categories }} as x on (mask & {{ d.bit("x.rank") }}) <> 0
join {{ categories }} as y on y.rank > x.rank
join (select segment_id as sold_in, bit_or(mask) as sold_mask from mask_counts group by segment_id) as sold
    on sold_in = segment_id and (sold_mask & {{ d.bit("y.rank") }}) <> 0
group by segment_id, x.code, y.code, x.category, y.category, x.rank, y.rank
{% endmacro %}

{# In: `category_pairs` with `expected`. Out: a row for each pair, summed over the segments. #}
{% macro pair_totals(pairs) %}
select category, other_category, support_count, expected, support_count / nullif(expected, 0) as adjusted_lift
from (
    select
        category, other_category, rank, other_rank,
        cast(sum(support_count) as bigint) as support_count, {{ stable_sum("expected") }} as expected
    from {{ pairs }} as pairs
    group by category, other_category, rank, other_rank
) as totals
order by rank, other_rank
{% endmacro %}

{# The same for each of the `limit` largest segments. #}
{% macro segment_pairs(pairs, segments, limit) %}
select segment, category, other_category, support_count, expected, adjusted_lift
from {{ pairs }} as pairs
join (select * from {{ segments }} as segments order by baskets desc, segment_id limit {{ limit }}) as largest
    on largest.segment_id = pairs.segment_id
order by pairs.segment_id, rank, other_rank
{% endmacro %}

{% macro daily_basket_counts(baskets) %}
select cast(time as date) as day, count(*) as basket_count
from {{ baskets }} as baskets
where time is not null
group by cast(time as date)
order by day
{% endmacro %}

{# In: (segment id, antecedent codes, consequent codes) tuples. Out: the trends of `analysis/trends.sql`. #}
{% macro trend_definitions(trends) %}
select * from (values
{% for segment_id, antecedent, consequent in trends %}
    ({{ loop.index0 }}, {{ segment_id }}, {{ d.list(antecedent) }},
     {{ d.list(consequent) if consequent else d.empty_list("integer") }}){{ "," if not loop.last }}
{% endfor %}
) as trends(trend_id, segment_id, antecedent, consequent)
{% endmacro %}

{# In: the series of `analysis/trends.sql`. Out: each period's share as `count` of `total`, with its interval:
   the support of an item, or the confidence of a rule. #}
{% macro trend_points(series) %}
select trend_id, period, count, total, low, high
from (
    select
        trend_id, period,
        coalesce(support_count, item_count) as count,
        case when support_count is null then baskets else item_count end as total,
        case when support_count is null then support_low else confidence_low end as low,
        case when support_count is null then support_high else confidence_high end as high
    from {{ series }} as series
) as points
where total > 0
order by trend_id, period
{% endmacro %}
