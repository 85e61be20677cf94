{# The result tables and views of a run. `tables(suffix)` is the run's table of that suffix. #}
{% from "rules/macros.sql" import rule_order, ratio_at_least %}

{% macro count_rows(table) %}select count(*) as row_count from {{ table }} as counted{% endmacro %}

{# One row: the baskets of all segments, and the lowest of their limits. #}
{% macro totals(segments) %}
select sum(baskets) as baskets, min(min_count) as min_count, min(max_size) as max_size from {{ segments }} as segments
{% endmacro %}

{# One row of metadata. `columns` maps each name to its type and value. #}
{% macro run(columns) %}
select
{% for name, (type, value) in columns.items() %}
    cast({{ "null" if value is none else value | string | literal }} as {{ type }})
        as {{ name }}{{ "," if not loop.last }}
{% endfor %}
{% endmacro %}

{# A row for each segment, with the limits that its itemsets were mined within. #}
{% macro segments(segments) %}
select segment_id, segment, signature, baskets, lines, min_count, max_size
from {{ segments }} as segments
order by segment_id
{% endmacro %}

{# The text `item` in its source type. A category has no such key. #}
{% macro item_key(item, item_type) %}{{ "try_cast(%s as %s)" % (item, item_type) if item_type else item }}{% endmacro %}

{# A row for each item of each segment, frequent or not, most frequent first. #}
{% macro items(transactions, item_type=none) %}
with counts as (
    select segment_id, code, count(*) as support_count
    from (select segment_id, {{ d.unnest("codes") }} as code from {{ transactions.baskets }} as baskets) as lines
    group by segment_id, code
)
select
    {{ "segments.segment, " if transactions.is_segmented }}items.item,
    counts.support_count,
    counts.support_count / cast(segments.baskets as double) as support,
    {{ item_key("items.item", item_type) }} as item_key
from counts
join {{ transactions.items }} as items on items.code = counts.code
join {{ transactions.segments }} as segments on segments.segment_id = counts.segment_id
order by counts.segment_id, counts.support_count desc, items.item
{% endmacro %}

{# The public columns of `itemsets`, most frequent first. A `sort` orders all segments together; with none, each
   segment comes whole, as it is stored. `flags` adds the id, `is_closed` and `is_maximal`. #}
{% macro itemsets(
    itemsets, segments, values, is_segmented, flags=none, unflagged_size=none, keeps_type=false, sort=none, limit=none
) %}
select
{% if flags %}
    itemsets.signature as itemset_id,
{% endif %}
{% if is_segmented %}
    segments.segment,
{% endif %}
    {{ "itemsets.items" if keeps_type else d.text_list("itemsets.items") }} as items,
    itemsets.size,
    itemsets.support_count,
    itemsets.support_count / cast(segments.baskets as double) as support
{% for flag in ["is_closed", "is_maximal"] if flags %}
    , case when itemsets.size <> coalesce(segments.max_size, {{ unflagged_size or 0 }})
        then flags.{{ flag }} end as {{ flag }}
{% endfor %}
{% if values %}
    , itemset_values.value
{% endif %}
from {{ itemsets }} as itemsets
join {{ segments }} as segments on segments.segment_id = itemsets.segment_id
{% if flags %}
join {{ flags }} as flags on flags.signature = itemsets.signature
{% endif %}
{% if values %}
join {{ values }} as itemset_values on itemset_values.signature = itemsets.signature
{% endif %}
order by
{% if sort is none %}
    {{ "itemsets.segment_id," if is_segmented }}
{% elif sort != "support" %}
    {{ "itemset_values.value" if sort == "value" else "itemsets.size" }} desc,
{% endif %}
    {{ "support desc, " if sort and is_segmented }}itemsets.support_count desc, itemsets.size, itemsets.signature
{% if limit %}
limit {{ limit }}
{% endif %}
{% endmacro %}

{# Only the counts of `rules`, best first. The view of rules computes the measures. #}
{% macro rule_counts(rules, is_segmented, has_values) %}
select
    rule_id,
    {{ "segment, " if is_segmented }}{{ d.text_list("antecedent") }} as antecedent,
    {{ d.text_list("consequent") }} as consequent,
    support_count, antecedent_count, consequent_count, baskets,
    {{ "value, " if has_values }}itemset_id, antecedent_id, consequent_id
from {{ rules }} as rules
order by {{ rule_order("lift", is_segmented) }}
{% endmacro %}

{% macro no_categories() %}
select cast(null as string) as item, 0 as level, cast(null as string) as ancestor where false
{% endmacro %}

{# A row for each item of each basket. #}
{% macro transactions(tables, run) %}
{% set is_segmented = run.is_segmented %}
select {{ "segments.segment, " if is_segmented }}lines.basket, items.item
from (select segment_id, basket, {{ d.unnest("codes") }} as code from {{ tables("basket_codes") }} as baskets) as lines
join {{ tables("item_codes") }} as items on items.code = lines.code
{% if is_segmented %}
join {{ tables("segments") }} as segments on segments.segment_id = lines.segment_id
{% endif %}
order by {{ "lines.segment_id asc, " if is_segmented }}lines.basket asc, items.item asc
{% endmacro %}

{# A row for each item of each rule. #}
{% macro rule_items(tables, run) %}
select
    sides.rule_id, sides.side, sides.item, {{ item_key("sides.item", run.item_type) }} as item_key,
    {{ "products.label" if run.has_table("products") else "sides.item" }} as label
from (
{% for side in ["antecedent", "consequent"] %}
    select rule_id, '{{ side }}' as side, {{ d.unnest(side) }} as item from {{ tables("rule_counts") }} as rules
    {{ "union all" if loop.first }}
{% endfor %}
) as sides
{% if run.has_table("products") %}
join {{ tables("products") }} as products on products.item = sides.item
{% endif %}
{% endmacro %}

{# A row for each bucket that holds a pair. `counts` is PCY's first pass, if the run made one. #}
{% macro pcy_buckets(counts, segments, is_segmented) %}
{% if counts %}
select
    {{ "segments.segment, " if is_segmented }}cast(counts.bucket as bigint) as bucket,
    counts.pair_count,
    counts.is_frequent
from {{ counts }} as counts
join {{ segments }} as segments on segments.segment_id = counts.segment_id
order by counts.segment_id, counts.bucket
{% else %}
select
    {{ "cast(null as string) as segment, " if is_segmented }}cast(0 as bigint) as bucket,
    cast(0 as bigint) as pair_count,
    false as is_frequent
where false
{% endif %}
{% endmacro %}

{# The stored itemsets that pass the filters of `query`, with the columns that mining gives them. #}
{% macro select_itemsets(itemsets, segments, is_segmented, has_values, query=none, containing=(), exclude=()) %}
select itemsets.itemset_id as signature, segments.segment_id, itemsets.items, itemsets.size, itemsets.support_count,
       itemsets.is_closed, itemsets.is_maximal{{ ", itemsets.value" if has_values }}
from {{ itemsets }} as itemsets
join {{ segments }} as segments
    on {{ "segments.segment is not distinct from itemsets.segment" if is_segmented else "segments.segment_id = 0" }}
where true
{% if query %}
  and itemsets.support_count >= {{ query.min_count or 0 }}
  and itemsets.size between {{ query.min_size or 1 }} and {{ query.max_size or "itemsets.size" }}
{% if query.min_support %}
  and {{ ratio_at_least(["itemsets.support_count"], ["segments.baskets"], query.min_support) }}
{% endif %}
{% if query.segment %}
  and segments.segment = {{ query.segment | literal }}
{% endif %}
{% if query.only in ("closed", "maximal") %}
  and itemsets.is_{{ query.only }} is not false
{% endif %}
{% for item in containing %}
  and {{ d.contains("itemsets.items", item.item | literal) }}
{% endfor %}
{% for item in exclude %}
  and not {{ d.contains("itemsets.items", item.item | literal) }}
{% endfor %}
{% endif %}
{% endmacro %}

{# A row for each segment, with its size, its limits, and its numbers of itemsets and rules. #}
{% macro segment_summary(segments, itemsets, rules) %}
select
    segments.segment,
    segments.baskets,
    segments.min_count,
    segments.max_size,
    coalesce(mined.itemsets, 0) as itemsets,
    {{ "coalesce(generated.rules, 0)" if rules else "cast(null as bigint)" }} as rules
from {{ segments }} as segments
left join (select segment_id, count(*) as itemsets from {{ itemsets }} as itemsets group by segment_id) as mined
    on mined.segment_id = segments.segment_id
{% if rules %}
left join (select segment, count(*) as rules from {{ rules }} as rules group by segment) as generated
    on generated.segment is not distinct from segments.segment
{% endif %}
order by segments.segment_id
{% endmacro %}
