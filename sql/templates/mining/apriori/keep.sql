-- The keep step. In: counted candidates. Out: L_k, a row for each that reaches its segment's minimum count.
-- `items` runs from the rarest to the most frequent, and `sibling` is the itemset that supplied the last item.
-- `in_head` marks the itemsets that the mask kernel can count.
select
    {{ d.xor("counts.parent", "items.signature") }} as signature,
    counts.parent,
    {{ d.xor("parents.parent", "items.signature") }} as sibling,
    parents.segment_id,
    counts.code,
    parents.code as parent_code,
    {{ "counts.code < %d" % head.size if size <= head.first_position else "parents.in_head" }} as in_head,
    {{ d.append("parents.items", "items.item") }} as items,
{% if has_extensions %}
    parents.extension_owner,
    parents.extension_count,
{% endif %}
    counts.support_count,
    parents.support_count as parent_count
from {{ counts }} as counts
join {{ parents }} as parents on parents.signature = counts.parent
join {{ items }} as items on items.code = counts.code
{% if is_segmented or size == 1 %}
join {{ segments }} as segments
    on segments.segment_id = parents.segment_id and counts.support_count >= segments.min_count
{% endif %}
{% if relatives %}
-- Exclude the pair of an item and its own category. The prune step then removes every superset of that pair.
where not exists (
    select 1 from {{ relatives }} as relatives where relatives.code = parents.code and relatives.relative = counts.code
)
{% endif %}
