{# The graph of the findings, and the baskets of the clusters that `clusters.py` finds in it. #}

{% macro weigh_edges(findings, items, segments, is_segmented) %}
-- Out: a row for each pair of `items` that a finding holds. Its weight is the cosine of the best such rule, less
-- the part that chance explains. It is low for an item that is bought with everything.
with members as (
    select
        rule_id,
        {{ "segment" if is_segmented else "cast(null as string) as segment" }},
        (support_count - expected) / sqrt(cast(antecedent_count as double) * consequent_count) as weight,
        {{ d.unnest(d.concat(d.text_list("antecedent"), d.text_list("consequent"))) }} as item
    from {{ findings }} as findings
    where beats_chance and support_count > expected
),
product_members as (
    select * from members
    where rule_id not in (select rule_id from members where item not in (select item from {{ items }} as items))
)
select segments.segment_id, x.item, y.item as other, round(max(x.weight), 9) as weight
from product_members as x
join product_members as y on y.rule_id = x.rule_id and x.item < y.item
join {{ segments }} as segments on segments.segment is not distinct from x.segment
group by segments.segment_id, x.item, y.item
{% endmacro %}

{% macro list_members(clusters, items) %}
-- Out: a row for each item of each of the `clusters`, which are pairs of a segment's id and a list of items.
with listed as (
    select {{ d.unnest_numbered("items", "item", "position") }}, cluster_id, segment_id, items
    from (
        values (-1, -1, {{ d.empty_list("string") }})
{% for segment_id, members in clusters %}
        , ({{ loop.index0 }}, {{ segment_id }}, {{ d.list(members | map("literal")) }})
{% endfor %}
    ) as clusters(cluster_id, segment_id, items)
)
select cluster_id, segment_id, items.code, case when position = 0 then listed.items end as cluster_items
from listed
join {{ items }} as items on items.item = listed.item
{% endmacro %}

{% macro measure_clusters(members, source, limit) %}
-- Out: a row for each cluster, with the count and the mean value of the baskets that hold two or more of its items.
with lines as (
    select
        segment_id,
        {{ d.row_id() }} as basket_id,
{% if source.has_values %}
        {{ d.fold(d.map("line_values", "line", "coalesce(line.value, 0)"), 0, "total", "amount", "total + amount") }}
            as basket_value,
{% endif %}
        codes
    from {{ source.baskets }} as baskets
    where {{ d.length("codes") }} > 1
),
matches as (
    select members.cluster_id
        {{ ", cast(max(lines.basket_value) as decimal(28, 6)) as basket_value" if source.has_values }}
    from (select *, {{ d.unnest("codes") }} as code from lines) as lines
    join {{ members }} as members on members.segment_id = lines.segment_id and members.code = lines.code
    group by members.cluster_id, lines.basket_id
    having count(*) > 1
),
totals as (
    select cluster_id, count(*) as support_count{{ ", sum(basket_value) as total_value" if source.has_values }}
    from matches
    group by cluster_id
)
select
{% if source.is_segmented %}
    segments.segment,
{% endif %}
    cast(row_number() over (order by totals.support_count desc, totals.cluster_id) as integer) as cluster,
    members.cluster_items as items,
    totals.support_count,
    cast(totals.support_count as double) / segments.baskets as support
{% if source.has_values %}
    , cast(totals.total_value as double) / totals.support_count as basket_value
{% endif %}
from totals
join {{ members }} as members on members.cluster_id = totals.cluster_id and members.cluster_items is not null
join {{ source.segments }} as segments on segments.segment_id = members.segment_id
order by cluster
{{ "limit %d" % limit if limit }}
{% endmacro %}
