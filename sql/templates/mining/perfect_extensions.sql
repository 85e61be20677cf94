{# Factor perfect extensions out of the search, and expand the resulting hypercubes. #}

{% macro extensions(level, earlier, type) %}
-- A row for each parent with perfect extensions in L_k: those items, and the ones that it inherited.
-- Its other children and their descendants refer to this row as their `extension_owner`.
with own as (
    select
        parent,{{ " any_value(extension_owner) as extension_owner," if earlier }}
        {{ d.collect(d.last("items")) }} as items,
        bit_xor({{ d.xor("signature", "parent") }}) as signature
    from {{ level }} as level
    where support_count = parent_count
    group by parent
)
{% if earlier %}
select
    own.parent,
    {{ d.concat("coalesce(earlier.items, %s)" % d.empty_list(type), "own.items") }} as items,
    {{ d.xor("coalesce(earlier.signature, 0)", "own.signature") }} as signature
from own
left join (select * from {{ earlier }} as earlier where parent in (select extension_owner from own)) as earlier
    on earlier.parent = own.extension_owner
{% else %}
select * from own
{% endif %}
{% endmacro %}

{% macro propagate_extensions(members, extensions, has_extensions) %}
-- The joinable itemsets of a level, with the perfect extensions that they and their children inherit.
select
    members.signature, members.parent, members.segment_id, members.code, members.in_head, members.items,
    members.support_count,
    coalesce(extensions.parent{{ ", members.extension_owner" if has_extensions }}) as extension_owner,
    coalesce(extensions.extension_count, {{ "members.extension_count" if has_extensions else 0 }}) as extension_count
from {{ members }} as members
left join (select parent, {{ d.length("items") }} as extension_count from {{ extensions }} as extensions) as extensions
    on extensions.parent = members.parent
{% endmacro %}

{% macro hypercubes(levels, extensions, type) %}
-- A hypercube for each extended itemset: its core `items`, and its own and inherited perfect `extensions`.
-- The core plus any subset of them has the core's support count, and no itemset is in two hypercubes.
with cores as (
{% for level in levels %}
{% set own = loop.nextitem.extensions if not loop.last %}
{% set inherited = "extension_owner" if level.has_extensions else "cast(null as bigint)" %}
    select
        core.signature, segment_id, core.items, support_count,
        {{ "tidset_hash" if level.canonical else "cast(null as bigint)" }} as tidset_hash,
        coalesce({{ "own.parent, " if own }}{{ inherited }}) as extension_owner
    from {{ level.parents }} as core
{% if level.canonical %}
    join {{ level.canonical }} as canonical on canonical.signature = core.signature
{% endif %}
{% if own %}
    left join {{ own }} as own on own.parent = core.signature
{% endif %}
    {{ "union all" if not loop.last }}
{% endfor %}
)
select
    cores.signature, cores.segment_id, cores.items, cores.support_count, cores.tidset_hash,
{% if extensions %}
    coalesce(extensions.items, {{ d.empty_list(type) }}) as extensions,
    coalesce(extensions.signature, 0) as extension_signature
from cores
left join {{ extensions }} as extensions on extensions.parent = cores.extension_owner
{% else %}
    {{ d.empty_list(type) }} as extensions,
    0 as extension_signature
from cores
{% endif %}
{% endmacro %}

{% macro sorted_hypercubes(hypercubes) %}
-- Each hypercube with `all_items` in name order, and a bit in `optional` for the index of each extension.
select
    signature, segment_id, support_count, {{ d.length("items") }} as size, all_items,
    {{ d.bit_union(d.map("extensions", "item", d.bit(d.position("all_items", "item") ~ " - 1"))) }} as optional
from (select *, {{ d.sort(d.concat("items", "extensions")) }} as all_items from {{ hypercubes }} as cubes) as sorted
{% endmacro %}

{% macro expand_to_lists(hypercubes, items, step_count, min_size, max_size) %}
-- A row for each itemset in the sorted hypercubes. Each step takes one optional item, and doubles the rows: without
-- it and with it. A hypercube starts at the last step that it can, so few rows pass through many steps.
with step_{{ step_count }} as (
    select signature, segment_id, support_count, size, all_items, optional, cast(0 as bigint) as omitted
    from {{ hypercubes }} as hypercubes
)
{% set can_include = "cast(bit <> 0%s as integer)" % ("" if max_size is none else " and size < %d" % max_size) %}
{% for step in range(step_count - 1, -1, -1) %}
, step_{{ step }} as (
    select
        {{ d.xor("signature", "item_signature * included") }} as signature,
        segment_id, support_count, size + included as size, all_items, optional - bit as optional,
        omitted + bit * (1 - included) as omitted
    from (
        select *, {{ d.unnest(d.series(0, can_include)) }} as included
        from (
            select previous.*, coalesce(items.signature, 0) as item_signature
            from (
                select *, case when bit_count(optional) > {{ step }} then optional & -optional else 0 end as bit
                from step_{{ step + 1 }}
            ) as previous
            left join {{ items }} as items
                on items.item = {{ d.element("all_items", "cast(bit_count(greatest(bit, 1) - 1) as integer) + 1") }}
        ) as signed
    ) as doubled
)
{% endfor %}
select
    signature, segment_id, support_count, cast(size as integer) as size,
    {{ d.without_positions("all_items", "omitted") }} as items
from step_0
where size >= {{ min_size }}
{% endmacro %}
