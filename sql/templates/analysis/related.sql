{# The items that are bought together with each item. `counts` has the rows of `selection.count_items`. #}
{% from "analysis/selection.sql" import is_allowed_pair, join_item %}

{# The share of an item's baskets that hold the other item beyond the `expected` count, in billionths so that equal
   strengths tie. The 5 damps coincidences of rare items, and the other item's count damps best sellers. A tenth of
   the expected count is not subtracted, so that a frequent item wins where no pair stands out. An item in over 30%
   of the baskets would then be on most lists, so more is subtracted for it. #}
{% macro strength(count, expected) -%}
cast(round(1e9 * ({{ count }} - {{ expected }} * case
    when others.support_count < 100 then 9e-1 else least(greatest(9e-1, 6e-1 + others.support), 11e-1)
end) / (items.support_count + 5 + others.support_count / 1e1)) as bigint)
{%- endmacro %}

{% macro select_by_size(baskets, max_size, is_oversized) %}
select * from {{ baskets }} as baskets where {{ d.length("codes") }} {{ ">" if is_oversized else "<=" }} {{ max_size }}
{% endmacro %}

{# The candidates from `first_position` to `last_position` of each item, by their strength under plain independence.
   `pairs` has each pair once. If `item_codes` or the table `short_lists` is given, only those items get candidates. #}
{% macro select_candidates(
    pairs, counts, offered, attributes, item_codes, short_lists, first_position, last_position
) %}
with directed_pairs as (
    select segment_id, support_count, code, rarer + commoner - code as other
    from (select *, {{ d.unnest(d.list(["rarer", "commoner"])) }} as code from {{ pairs }} as pairs) as pair_items
    {{ "where code in (%s)" % item_codes | join(", ") if item_codes }}
),
candidates as (
    select
        pairs.*,
        row_number() over (
            partition by pairs.segment_id, pairs.code
            order by others.popularity
                - {{ strength("pairs.support_count", "items.support_count * others.support") }} * {{ 2 ** 24 }}
        ) as position
    from directed_pairs as pairs
    {{ join_item(short_lists, "short_lists", "pairs", "pairs.code") if short_lists }}
    {{ join_item(counts, "items", "pairs", "pairs.code") }}
    {{ join_item(offered, "others", "pairs", "pairs.other") }}
    where {{ is_allowed_pair("items", "others", attributes) }}
    qualify position <= {{ last_position }}
)
select * from candidates where position >= {{ first_position }}
{% endmacro %}

{# `candidates`, with the `baskets` that were too large for pair counting added to their counts. #}
{% macro add_oversized_counts(candidates, baskets) %}
with lines as (
    select segment_id, basket, {{ d.unnest("codes") }} as code from {{ baskets }} as baskets
),
extra_counts as (
    select candidates.segment_id, candidates.code, candidates.other, count(*) as support_count
    from {{ candidates }} as candidates
    {{ join_item("lines", "first_lines", "candidates", "candidates.code") }}
    {{ join_item("lines", "second_lines", "candidates", "candidates.other") }}
        and second_lines.basket = first_lines.basket
    group by candidates.segment_id, candidates.code, candidates.other
)
select
    candidates.segment_id, candidates.code, candidates.other, candidates.position,
    candidates.support_count + coalesce(extra_counts.support_count, 0) as support_count
from {{ candidates }} as candidates
left {{ join_item("extra_counts", "extra_counts", "candidates", "candidates.code") }}
    and extra_counts.other = candidates.other
{% endmacro %}

{# For each item, an upper bound on the baskets in which one known customer bought it. #}
{% macro count_max_repeats(baskets) %}
select segment_id, code, max(basket_count) as max_repeats
from (
    select segment_id, code, count(*) as basket_count
    from (
        select segment_id, {{ d.hash_integer("customer") }} as customer_hash, {{ d.unnest("codes") }} as code
        from {{ baskets }} as baskets
        where customer is not null
    ) as lines
    group by segment_id, customer_hash, code
) as purchases
group by segment_id, code
{% endmacro %}

{# The `candidates` of which one customer may have bought over half. #}
{% macro select_possible_habits(candidates, repeats) %}
select candidates.*
from {{ candidates }} as candidates
{{ join_item(repeats, "items", "candidates", "candidates.code") }}
{{ join_item(repeats, "others", "candidates", "candidates.other") }}
where candidates.support_count < 2 * least(items.max_repeats, others.max_repeats)
{% endmacro %}

{# Each of `pairs` that a known customer bought, with the number of such `customers` and the baskets of the top one. #}
{% macro count_pair_customers(pairs, covering_baskets, baskets) %}
with purchases as (
    select covering.signature, count(*) as basket_count
    from {{ covering_baskets }} as covering
    join (select {{ d.row_id() }} as basket_id, customer from {{ baskets }} as baskets) as baskets
        on baskets.basket_id = covering.basket_id
    where baskets.customer is not null
    group by covering.signature, baskets.customer
)
select pairs.segment_id, pairs.code, pairs.other, totals.customers, totals.top_count
from {{ pairs }} as pairs
join (
    select signature, count(*) as customers, max(basket_count) as top_count from purchases group by signature
) as totals on totals.signature = pairs.signature
{% endmacro %}

{# Each of `estimates`, from the null model, with its strength and whether it `is_accepted`. The top customer of a pair
   in `pair_customers` counts for no more baskets than all other buyers together. `predictive_strength` allows for
   basket size alone, since items of the same season or store are good recommendations for each other. #}
{% macro compute_strengths(estimates, counts, pair_customers, min_customers) %}
{% set discount = "least(1, 2 - 2 * coalesce(buyers.top_count, 0) / cast(pairs.support_count as double))"
    if pair_customers else 1 %}
select
    pairs.segment_id, pairs.code, pairs.other, pairs.position, pairs.support_count, pairs.adjusted_lift,
    others.popularity,
    cast(pairs.support_count as double) / items.support_count as confidence,
    others.support as other_support,
    cast({{ strength("pairs.support_count", "pairs.expected") }} * {{ discount }} as bigint) as strength,
    cast({{ strength("pairs.support_count", "pairs.size_expected") }} * {{ discount }} as bigint)
        as predictive_strength,
    {{ discount }} > 0{{ " and coalesce(buyers.customers, 0) >= %d" % min_customers if min_customers }} as is_accepted
from {{ estimates }} as pairs
{{ join_item(counts, "items", "pairs", "pairs.code") }}
{{ join_item(counts, "others", "pairs", "pairs.other") }}
{% if pair_customers %}
left {{ join_item(pair_customers, "buyers", "pairs", "pairs.code") }} and buyers.other = pairs.other
{% endif %}
{% endmacro %}

{# The items with fewer than `length` accepted pairs that may have candidates after `last_position`. #}
{% macro find_short_lists(strengths, length, last_position) %}
select segment_id, code
from {{ strengths }} as strengths
group by segment_id, code
having count(case when is_accepted then 1 end) < {{ length }} and max(position) = {{ last_position }}
{% endmacro %}

{# The accepted pairs of each item, with their `rank`. #}
{% macro rank_neighbors(strengths) %}
select *, cast(row_number() over (partition by segment_id, code order by strength desc, popularity) as bigint) as rank
from {{ strengths }} as strengths
where is_accepted
{% endmacro %}

{# The best sellers that each item of the CTE `short_lists` may pair with, within the attributes `group_columns`.
   A list skips at most its own item and its neighbors, so `length` + 1 suffice. With `across`, that many are kept
   for each value; an item skips one value, so twice as many suffice in all. #}
{% macro select_best_sellers(counts, attributes, group_columns, length) %}
{% set partition = (["segment_id"] + group_columns) | join(", ") %}
select
    short_lists.segment_id, short_lists.code, short_lists.length, pool.code as other, pool.popularity,
    {{ "true" if "fallback" in group_columns else "false" }} as is_same_group
from short_lists
join (
    select *
    from (
        select *
        from {{ counts }} as counts
        where true{% for name in attributes.across %} and {{ name }} is not null{% endfor +%}
        qualify row_number() over (partition by {{ ([partition] + attributes.across) | join(", ") }}
                                   order by popularity) <= {{ length + 1 }}
    ) as best_of_each_value
{% if attributes.across | length == 1 %}
    qualify row_number() over (partition by {{ partition }} order by popularity) <= {{ 2 * (length + 1) }}
{% endif %}
) as pool on {{ is_allowed_pair("short_lists", "pool", attributes) }}
    {{- " and pool.fallback = short_lists.fallback" if "fallback" in group_columns }}
where pool.code <> short_lists.code
{% endmacro %}

{# The best sellers that complete the list of each of `items` to `length`, with their `rank`: first those that share
   the attribute `fallback`, if there is one. #}
{% macro select_fillers(items, neighbors, counts, attributes, length) %}
with short_lists as (
    select items.*, coalesce(lists.length, 0) as length
    from {{ items }} as items
    left join (
        select segment_id, code, count(*) as length from {{ neighbors }} as neighbors group by segment_id, code
    ) as lists on lists.segment_id = items.segment_id and lists.code = items.code
    where coalesce(lists.length, 0) < {{ length }}
),
best_sellers as (
    {{ select_best_sellers(counts, attributes, attributes.within, length) }}
{% if "fallback" in attributes.columns %}
    union all
    {{ select_best_sellers(counts, attributes, attributes.within + ["fallback"], length) }}
{% endif %}
),
unlisted as (
    select
        sellers.segment_id, sellers.code, sellers.other, length, sellers.popularity,
        bool_or(is_same_group) as is_same_group
    from best_sellers as sellers
    anti {{ join_item(neighbors, "neighbors", "sellers", "sellers.code") }} and neighbors.other = sellers.other
    group by sellers.segment_id, sellers.code, sellers.other, length, sellers.popularity
)
select
    segment_id, code, other, is_same_group,
    length + row_number() over (partition by segment_id, code order by is_same_group desc, popularity) as rank
from unlisted
qualify rank <= {{ length }}
{% endmacro %}

{# The rows of `related` for `items`, the best seller's list first. `filler_counts` has the support count of each pair
   of `fillers` that occurs. #}
{% macro list_related_items(items, neighbors, fillers, filler_counts, counts, source, fallback) %}
with lists as (
    select segment_id, code, rank, other, support_count, adjusted_lift, 'bought together' as source
    from {{ neighbors }} as neighbors
{% if fillers %}
    union all
    select
        fillers.segment_id, fillers.code, fillers.rank, fillers.other, coalesce(supports.support_count, 0), null,
        case when fillers.is_same_group then {{ ("same " ~ (fallback or "")) | literal }} else 'popular' end
    from {{ fillers }} as fillers
    left {{ join_item(filler_counts, "supports", "fillers", "fillers.code") }} and supports.other = fillers.other
{% endif %}
)
select
    {{ "segments.segment, " if source.is_segmented }}items.item,
    lists.rank,
    others.item as related,
    lists.support_count,
    cast(lists.support_count as double) / nullif(items.support_count, 0) as confidence,
    cast(lists.support_count * segments.baskets as double) / nullif(items.support_count * others.support_count, 0)
        as lift,
    lists.source,
    lists.adjusted_lift
from lists
{{ join_item(items, "items", "lists", "lists.code") }}
{{ join_item(counts, "others", "lists", "lists.other") }}
join {{ source.segments }} as segments on segments.segment_id = lists.segment_id
order by lists.segment_id, items.popularity, items.item, lists.rank
{% endmacro %}

{# Those of `pairs`, which have a `signature`, that occur, with their counts from `supports`. #}
{% macro join_supports(pairs, supports) %}
select pairs.segment_id, pairs.code, pairs.other, supports.support_count
from {{ pairs }} as pairs
join {{ supports }} as supports on supports.signature = pairs.signature
{% endmacro %}
