{% from "mining/macros.sql" import unnest_pairs %}
{% from "mining/pcy/macros.sql" import shared_bucket %}
-- PCY's first pass. In: baskets of frequent items. Out: each bucket of one tier whose count reaches {{ min_count }}.
-- A bucket's count is the sum of its pairs' counts, so no pair in an infrequent bucket can be frequent.
-- A `tier` is a range of commoner items whose pairs have a bucket each. Without one, the shared buckets are counted.
{% set segment = "segment_id, " if is_segmented else "" %}
{% set columns = ["segment_id"] if is_segmented else [] %}
{% set row_size = buckets.code_count - tier.start if tier %}
{% set index = "commoner * %d + rarer - %d" % (row_size, tier.start * (row_size + 1)) if tier %}
with pairs as (
{% if not tier %}
    {{ unnest_pairs(baskets, columns, buckets.exact_count and "code >= %d" % buckets.exact_item_count) }}
{% elif tier | length == buckets.code_count %}
    {{ unnest_pairs(baskets, columns) }}
{% else %}
    select *
    from (
        select {{ segment }}rarer, {{ d.unnest("tier") }} as commoner
        from (
            select {{ segment }}tier, {{ d.unnest("codes") }} as rarer
            from (
                select *, {{ d.filter("codes", "code", "code between %d and %d" % (tier.start, tier[-1])) }} as tier
                from {{ baskets }} as baskets
            ) as split
            where {{ d.length("tier") }} > 0
        ) as lines
        where rarer > {{ tier.start }}
    ) as ordered_pairs
    where commoner < rarer
{% endif %}
),
counted as (
    select
{% if tier %}
        {{ d.array_key(index, row_size * tier | length) }} as cell,
{% else %}
        {{ shared_bucket("rarer", "commoner", buckets) }} as cell,
{% endif %}
        {{ segment }}count(*) as pair_count
    from pairs
    group by {{ segment }}cell
    having count(*) >= {{ min_count }}
)
select
    segments.segment_id,
{% if tier %}
    (cast({{ d.quotient("cell", row_size) }} as bigint) + {{ tier.start }}) * {{ buckets.code_count }}
        + cell % {{ row_size }} + {{ tier.start }} as bucket,
{% else %}
    cast(cell as bigint) + {{ buckets.exact_count }} as bucket,
{% endif %}
    counted.pair_count,
    counted.pair_count >= segments.min_count as is_frequent
from counted
join {{ segments }} as segments on {{ "segments.segment_id = counted.segment_id" if is_segmented else "true" }}
