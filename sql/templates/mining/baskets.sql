{# The baskets as the kernels read them. #}
{% from "mining/macros.sql" import item_mask, pair_key, unnest_pairs %}

{% macro basket_ids(baskets) %}
select {{ d.narrow_row_id(baskets.row_count) }} as basket_id, segment_id, codes from {{ baskets }} as baskets
{% endmacro %}

{% macro projected_baskets(baskets, codes, has_ids) %}
-- Each basket with only the items in `codes`.
select
    segment_id,{{ " basket_id," if has_ids }}
    {{ d.filter("codes", "code", d.is_in_code_set("code", codes)) }} as codes
from {{ baskets }} as baskets
{% endmacro %}

{% macro basket_statistics(baskets, fits_one_word) %}
-- One row: the sizes that the cost model needs.
select
    count(*) as basket_count,
    coalesce(max(size), 0) as max_basket_size,
    cast(coalesce(sum(size), 0) as bigint) as line_count,
    cast(coalesce(sum(size * (size - 1) / 2), 0) as bigint) as pair_count,
    {{ "approx_count_distinct(%s)" % item_mask("codes") if fits_one_word else "count(*)" }} as distinct_mask_count
from (select cast({{ d.length("codes") }} as bigint) as size, codes from {{ baskets }} as baskets) as sized
{% endmacro %}

{% macro longest_frequent_basket(baskets, segments, min_size) %}
-- At most one row: the longest basket of over `min_size` items that is itself a frequent itemset.
select max({{ d.length("baskets.codes") }}) as size, count(*) as support_count
from {{ baskets }} as baskets
join {{ segments }} as segments on segments.segment_id = baskets.segment_id
where {{ d.length("baskets.codes") }} > {{ min_size }}
group by baskets.segment_id, {{ d.sort("baskets.codes") }}
having count(*) >= max(segments.min_count)
order by size desc
limit 1
{% endmacro %}

{% macro short_tidsets(baskets, nodes, size, code_count, is_segmented) %}
-- A row for each itemset of one or two items and each basket that contains it.
select nodes.signature, matched.basket_id
{% if size == 1 %}
from (select basket_id, segment_id, {{ d.unnest("codes") }} as code from {{ baskets }} as baskets) as matched
join {{ nodes }} as nodes on nodes.code = matched.code{{ " and nodes.segment_id = matched.segment_id" if is_segmented }}
{% else %}
from ({{ unnest_pairs(baskets, ["basket_id", "segment_id"]) }}) as matched
join {{ nodes }} as nodes
    on {{ pair_key("nodes.segment_id", "nodes.parent_code", "nodes.code", code_count) }}
     = {{ pair_key("matched.segment_id" if is_segmented else 0, "matched.rarer", "matched.commoner", code_count) }}
{% endif %}
{% endmacro %}
