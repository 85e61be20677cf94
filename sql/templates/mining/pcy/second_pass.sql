{% from "mining/macros.sql" import unnest_pairs %}
{% from "mining/pcy/macros.sql" import shared_bucket %}
-- In: baskets of frequent items, and the frequent buckets if there was a first pass.
-- Out: a row for each frequent pair, as its rarer item's child.
{% set rare_filter = buckets and buckets.exact_item_count and "code >= %d" % buckets.exact_item_count %}
{% set shared_count = buckets.count - buckets.exact_count if buckets %}
with counted as (
{% if buckets and buckets.exact_item_count %}
    -- The count of an exact bucket is the support count of its one pair.
    select
        segment_id,
        cast(bucket % {{ buckets.code_count }} as integer) as rarer,
        cast({{ d.quotient("bucket", buckets.code_count) }} as integer) as commoner,
        pair_count as support_count
    from {{ frequent_buckets }} as frequent_buckets
    where bucket < {{ buckets.exact_count }}
{% endif %}
{% if not buckets or buckets.has_shared %}
    {{ "union all" if rare_filter }}
    select {{ "segment_id" if is_segmented else "0" }} as segment_id, rarer, commoner, count(*) as support_count
    from ({{ unnest_pairs(baskets, ["segment_id"] if is_segmented else [], rare_filter) }}) as pairs
{% if buckets and shared_count > 1 %}
    -- PCY's second pass: only the pairs in frequent buckets are counted.
    join (
        select
            segment_id as bucket_segment,
            {{ d.array_key("bucket - %d" % buckets.exact_count, shared_count, buckets.code_count ** 2) }} as bucket
        from {{ frequent_buckets }} as frequent_buckets
        where bucket >= {{ buckets.exact_count }}
    ) as shared
        on shared.bucket = {{ shared_bucket("pairs.rarer", "pairs.commoner", buckets) }}
        {{ "and shared.bucket_segment = pairs.segment_id" if is_segmented }}
{% endif %}
    group by {{ "segment_id, " if is_segmented }}rarer, commoner
{% endif %}
)
select singletons.signature as parent, counted.commoner as code, counted.support_count
from counted
join {{ segments }} as segments on segments.segment_id = counted.segment_id
join {{ singletons }} as singletons
    on singletons.segment_id = counted.segment_id and singletons.code = counted.rarer
{% if is_segmented %}
-- An item may be frequent in one segment and not in another.
join {{ singletons }} as others on others.segment_id = counted.segment_id and others.code = counted.commoner
{% endif %}
where counted.support_count >= segments.min_count
