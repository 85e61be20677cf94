{# The bitmap kernel. A row is one `block` of an itemset's bitmap, which has a bit for each basket of its anchor.
   `length` is the number of words that the anchor's baskets need. #}
{% from "mining/macros.sql" import item_bit, item_mask, repeat_words %}

{# Doubles add fastest, and are exact here. #}
{% macro count_bits(width) %}{{ repeat_words("cast(bit_count(word_#) as double)", width, " + ") }}{% endmacro %}

{% macro anchor_lengths(positions) -%}
select anchor_id, {{ d.quotient("max(position)", 63) }} + 1 as length
    from {{ positions }} as positions
    group by anchor_id
{%- endmacro %}

{% macro joinable_nodes(nodes, prefixes) %}
-- The `nodes` that take part in the next self-join, in which only `prefixes`, if given, are on the left.
select nodes.signature, nodes.parent, nodes.sibling, nodes.segment_id, nodes.code, nodes.parent_code, nodes.in_head
from {{ nodes }} as nodes
{% if prefixes %}
join (select parent, max(code) as code from {{ prefixes }} as prefixes group by parent) as classes
    on classes.parent = nodes.parent and classes.code >= nodes.code
{% else %}
join (select parent from {{ nodes }} as nodes group by parent having count(*) > 1) as classes
    on classes.parent = nodes.parent
{% endif %}
{% endmacro %}

{% macro joined_nodes(nodes, candidates) %}
-- The `nodes` that some candidate is joined from.
select *
from {{ nodes }} as nodes
where signature in (select {{ d.unnest(d.list(["parent", "sibling"])) }} from {{ candidates }} as candidates)
{% endmacro %}

{% macro anchors(nodes, code_count, skips_head) %}
-- A row for each parent of `nodes`, with masks of its partners, their last items. Partners outside the head share
-- the 63 bits of `tail_mask`.
select
    cast(row_number() over (order by parent) as integer) as anchor_id,
    parent as signature,
    any_value(segment_id) as segment_id,
    coalesce(any_value(parent_code), {{ code_count }}) as code,
    count(*) as partner_count,
    count(case when nodes.code < 63 then 1 end) as head_partner_count,
    bit_or({{ item_bit("nodes.code") }}) as head_mask,
    bit_or(case when nodes.code >= 63 then {{ d.bit("nodes.code % 63") }} else 0 end) as tail_mask
from {{ nodes }} as nodes
group by parent
{% if skips_head %}
having max(nodes.code) >= 63
{% endif %}
{% endmacro %}

{% macro root_positions(baskets, anchors) %}
-- The bit position of each basket, where the anchors are the segments' roots.
select
    anchor_id, basket_id,
    cast(row_number() over (partition by anchor_id order by basket_id) - 1 as integer) as position
from {{ baskets }} as baskets
join {{ anchors }} as anchors on anchors.segment_id = baskets.segment_id
{% endmacro %}

{% macro positions(baskets, anchors, has_tail, skips_head, is_segmented) %}
-- The bit position of each basket among those of each anchor item.
-- A basket that cannot contain two of the anchor's partners supports no longer itemset, and gets no position.
{% set tail_bit = "case when code >= 63 then %s else 0 end" % d.bit("code % 63") %}
with masked as (
    select
        basket_id, segment_id, codes,
        {{ item_mask("codes") }} as head_mask,
        {{ d.bit_or(d.map("codes", "code", tail_bit)) if has_tail else 0 }} as tail_mask
    from {{ baskets }} as baskets
    where {{ d.length("codes") }} > 2
),
lines as (
    select
        anchors.anchor_id,
        lines.basket_id,
        lines.head_mask & anchors.head_mask as head_mask,
        lines.tail_mask & anchors.tail_mask <> 0 as has_tail
    from (select basket_id, segment_id, head_mask, tail_mask, {{ d.unnest("codes") }} as code from masked) as lines
    join {{ anchors }} as anchors
        on anchors.code = lines.code{{ " and anchors.segment_id = lines.segment_id" if is_segmented }}
)
select *, cast(row_number() over (partition by anchor_id {{ d.any_order("basket_id") }}) - 1 as integer) as position
from lines
where has_tail{{ " or bit_count(head_mask) > 1" if not skips_head }}
{% endmacro %}

{% macro length_statistics(positions, anchors, skips_head) %}
-- A row for each bitmap length, with the number of bitmaps and of the candidates that they give.
{% set skipped = " - head_partner_count * (head_partner_count - 1) / 2" if skips_head else "" %}
select
    lengths.length as word_count,
    cast(sum(partner_count) as bigint) as bitmap_count,
    cast(sum(partner_count * (partner_count - 1) / 2{{ skipped }}) as bigint) as candidate_count
from ({{ anchor_lengths(positions) }}) as lengths
join {{ anchors }} as anchors on anchors.anchor_id = lengths.anchor_id
group by lengths.length
{% endmacro %}

{# The words of the head's partners are the masks of 63 baskets, transposed: 9 baskets at a time, with 7 items in each
   aggregate. #}
{% macro transpose_head(positions, code_count, stride) %}
{% set every_ninth_bit = (2 ** 63 - 1) // 511 %}
{% set words = [] %}
{% for code in range(63) %}
{{ words.append("bit_or((%s & 511) * bit)" % d.shift_right("items_%d" % (code % 9), code // 9 * 9)) or "" -}}
{% endfor %}
    with tiles as (
        select
{% for offset in range(9) %}
            bit_or(({{ d.shift_right("head_mask", offset) }} & {{ every_ninth_bit }}) * bit) as items_{{ offset }},
{% endfor %}
            anchor_id, tile
        from (
            select anchor_id, head_mask, {{ d.quotient("position", 9) }} as tile, {{ d.bit("position % 9") }} as bit
            from {{ positions }} as positions
        ) as indexed
        group by anchor_id, tile
    ),
    transposed as (
        select anchor_id, word, {{ d.list(words) }} as words
        from (select *, {{ d.quotient("tile", 7) }} as word, {{ d.bit("tile % 7 * 9") }} as bit from tiles) as indexed
        group by anchor_id, word
    )
    select (cast(anchor_id as bigint) * {{ code_count }} + code) * {{ stride }} + word as cell, bits as word_0
    from (select anchor_id, word, {{ d.unnest_numbered("words", "bits", "code") }} from transposed) as head
    where bits <> 0
{% endmacro %}

{# Merge rows of `input_width` words into rows of `output_width` words. #}
{% macro pivot_words(rows, input_width, output_width) %}
{% set ratio = output_width // input_width %}
    select
{% for index in range(output_width) %}
        bit_or(word_{{ index % input_width }} * cast(slot = {{ index // input_width }} as bigint)) as word_{{ index }},
{% endfor %}
        group_key as cell
    from (select *, cell % {{ ratio }} as slot, {{ d.quotient("cell", ratio) }} as group_key from {{ rows }}) as indexed
    group by group_key
{% endmacro %}

{% macro first_bitmaps(nodes, anchors, positions, baskets, code_count, width, stride, transposes, streams_positions) %}
-- The bitmaps of `nodes`, the anchors' children, in blocks of {{ width }} words. Blocks with no set bit are omitted.
-- `cell` is a node's key times {{ stride }}, plus the index of a word.
{% set sides = [
    "%s as baskets" % baskets,
    "(select * from %s as positions%s) as positions" % (positions, " where has_tail" if transposes else ""),
] %}
{% set keyed_nodes %}
(
    select nodes.*, anchors.anchor_id, cast(anchors.anchor_id as bigint) * {{ code_count }} + nodes.code as node_key
    from {{ nodes }} as nodes
    join {{ anchors }} as anchors on anchors.signature = nodes.parent
) as nodes
{% endset %}
with lines as (
    select anchor_key, anchor_code, word, bit, {{ d.unnest("codes") }} as code
    from (
        select
            cast(positions.anchor_id as bigint) * {{ code_count }} as anchor_key,
            anchors.code as anchor_code,
            {{ d.quotient("positions.position", 63) }} as word,
            {{ d.bit("positions.position % 63") }} as bit,
            baskets.codes
        from {{ (sides | reverse if streams_positions else sides) | join(" join ") }}
            on positions.basket_id = baskets.basket_id
        join {{ anchors }} as anchors on anchors.anchor_id = positions.anchor_id
    ) as indexed
),
words as (
{% if transposes %}
    select * from ({{ transpose_head(positions, code_count, stride) }}) as head
    union all
{% endif %}
    select (anchor_key + code) * {{ stride }} + word as cell, bit as word_0
    from lines
    join (select node_key from {{ keyed_nodes }}) as nodes on nodes.node_key = anchor_key + lines.code
    where code < anchor_code{{ " and code >= 63" if transposes }}
),
-- Each row is tested against every column that it might fill, so wide blocks are pivoted in two rounds.
{% set part_width = width if width <= 4 else 4 if width <= 16 else 8 %}
parts as (
{{ pivot_words("words", 1, part_width) }}
),
blocks as (
{{ pivot_words("parts", part_width, width) if width > part_width else "select * from parts" }}
)
select
    {{ repeat_words("word_#", width) }},
    nodes.signature, nodes.parent, nodes.sibling, nodes.code, nodes.in_head, nodes.anchor_id, lengths.length,
    cast(blocks.cell % {{ stride // width }} as integer) as block
from blocks
join {{ keyed_nodes }} on nodes.node_key = {{ d.quotient("blocks.cell", stride // width) }}
join ({{ anchor_lengths(positions) }}) as lengths on lengths.anchor_id = nodes.anchor_id
-- With the rows of a prefix class adjacent, the self-join stays within the CPU cache.
{{ d.cluster_by("nodes.anchor_id, block") }}
{% endmacro %}

{% macro bitmaps(nodes, parents, siblings, width) %}
-- The bitmap of each of `nodes`: the intersection of its parent's and its sibling's.
select
    {{ repeat_words("x.word_# & y.word_# as word_#", width) }},
    nodes.signature, nodes.parent, nodes.sibling, nodes.code, nodes.in_head, x.anchor_id, x.length, x.block
from {{ parents }} as x
join {{ nodes }} as nodes on nodes.parent = x.signature
join {{ siblings }} as y on y.signature = nodes.sibling and y.block = x.block
{% endmacro %}

{% macro partial_counts(blocks, key, width) %}
select {{ key }}, {{ count_bits(width) }} as basket_count from {{ blocks }} as blocks
{% endmacro %}

{% macro canonical_tidsets(nodes, blocks, earlier, width) %}
-- One of `nodes` for each distinct tidset of an anchor. Only the itemset that reaches a tidset by the rarest last item,
-- and then from the smallest parent tidset, can have skipped no item of its closure.
with hashes as (
    select signature, bit_xor(block_hash) as tidset_hash, sum(basket_count) as basket_count
    from (
        select
            signature,
            -- A hash of several values is linear in the last, so the XOR of two blocks' hashes could cancel.
            {{ d.hash_integer(d.hash_integer("anchor_id, block, " ~ repeat_words("word_#", width))) }} as block_hash,
            {{ count_bits(width) }} as basket_count
        from {{ blocks }} as blocks
    ) as hashed
    where basket_count > 0
    group by signature
),
tidsets as (
    -- A pair's bitmap lacks the baskets with no other partner of the anchor. No other itemset has such a tidset.
    select
        nodes.signature, nodes.code, nodes.in_head, nodes.parent_count,
        case when basket_count = support_count then tidset_hash else nodes.signature end as tidset_hash
    from {{ nodes }} as nodes
    left join hashes on hashes.signature = nodes.signature
),
merged as (
    select
        max_by(signature, {{ d.wide_integer("cast(code as bigint) * 4294967296 - parent_count") }} * {{ 2 ** 62 }}
            + {{ d.shift_right("signature", 2) }}) as signature,
        max(code) as code, bool_or(in_head) as in_head, tidset_hash
    from tidsets
    group by tidset_hash
)
select *
from merged
{% if earlier %}
where not exists (
    select 1 from {{ earlier }} as earlier where earlier.tidset_hash = merged.tidset_hash and earlier.code > merged.code
)
{% endif %}
{% endmacro %}

{% macro tidsets(blocks, positions, width, streams_positions) %}
-- A row for each itemset and each basket that contains it. Words are decoded 7 bits at a time, by a lookup table.
with words as (
    select
        signature, anchor_id, block,
        {{ d.unnest_numbered(d.list([repeat_words("word_#", width)]), "word", "word_index") }}
    from {{ blocks }} as blocks
),
bit_groups as (
    select signature, first_key + shift as first_key, {{ d.shift_right("word", "shift") }} & 127 as bit_group
    from (
        select
            signature, word,
            cast(anchor_id as bigint) * 4294967296 + (block * {{ width }} + word_index) * 63 as first_key,
            {{ d.unnest(d.list(range(0, 63, 7))) }} as shift
        from words
        where word <> 0
    ) as shifted
),
lookup as (
    select bit_group, shift
    from (select {{ d.unnest(d.series(1, 127)) }} as bit_group) as bit_groups
    cross join (select {{ d.unnest(d.list(range(7))) }} as shift) as shifts
    where bit_group & {{ d.bit("shift") }} <> 0
),
bits as (
    select bit_groups.signature, bit_groups.first_key + lookup.shift as position_key
    from (select * from bit_groups where bit_group <> 0) as bit_groups
    join lookup on lookup.bit_group = bit_groups.bit_group
),
keyed as (
    select cast(anchor_id as bigint) * 4294967296 + position as position_key, basket_id
    from {{ positions }} as positions
)
select bits.signature, keyed.basket_id
from {{ "keyed join bits" if streams_positions else "bits join keyed" }} on keyed.position_key = bits.position_key
{% endmacro %}
