-- In: rule counts. Out: a row for each rule, with every measure. One that is undefined is NULL.
-- Of n baskets, x hold the antecedent, y the consequent and xy both. Counts are multiplied as integers
-- and divided once, so that equal ratios are equal numbers. Each division has a double in it, since a
-- reader's session may divide integers as integers.
with counts as (
    select *, baskets as n, antecedent_count as x, consequent_count as y, support_count as xy from {{ rules }} as rules
),
terms as (
    select
        *,
        cast(xy as double) as hits,
        cast(n * xy - x * y as double) as excess,
        nullif(cast(x * (n - x) as double) * (y * (n - y)), 0) as spread,
        n - x - y + xy as neither,
        cast('Infinity' as double) as unbounded_ratio
    from counts
)
select
    rule_id,
{% if is_segmented %}
    segment,
{% endif %}
    antecedent,
    consequent,
    support_count,
    antecedent_count,
    consequent_count,
    hits / n as support,
    hits / x as confidence,
    cast(xy * n as double) / (x * y) as lift,
    excess / (n * n) as leverage,
    case when xy = x then unbounded_ratio else cast(x * (n - y) as double) / (n * (x - xy)) end as conviction,
    excess / nullif(greatest(xy * (n - x), x * (y - xy)), 0) as zhang,
    hits / (x + y - xy) as jaccard,
    xy / sqrt(x * y) as cosine,
    cast(xy * (x + y) as double) / (2 * x * y) as kulczynski,
    abs(x - y) / (x + y - hits) as imbalance,
    excess / nullif(x * (n - y), 0) as certainty,
    case when xy < x and xy < y then cast(xy * neither as double) / ((x - xy) * (y - xy))
         when neither > 0 then unbounded_ratio end as odds_ratio,
    excess / sqrt(spread) as phi,
    n * excess * excess / spread as chi_squared,
{% if has_values %}
    value,
{% endif %}
    baskets,
    itemset_id,
    antecedent_id,
    consequent_id
from terms
