{# The tables that `explain` shows, and its SQL script. #}
{% from "mining/pcy/macros.sql" import bucket %}
{% from "mining/macros.sql" import add_required_items %}

{# A level's `candidates` from its self-join of `previous`, with the names of their items. #}
{% macro name_candidates(candidates, previous, items) %}
select
    {{ d.xor("candidates.parent", "items.signature") }} as signature,
    candidates.parent,
    parents.segment_id,
    parents.code as rarer,
    candidates.code as commoner,
    {{ d.append(d.text_list("parents.items"), "items.item") }} as items
from {{ candidates }} as candidates
join {{ previous }} as parents on parents.signature = candidates.parent
join {{ items }} as items on items.code = candidates.code
{% endmacro %}

{# A row for each PCY bucket, with the candidate pairs that hash to it. #}
{% macro list_buckets(candidates, counts, buckets, segments, constraints, is_segmented) %}
with hashed as (
    select
        candidates.segment_id,
        {{ bucket("candidates.rarer", "candidates.commoner", buckets) }} as bucket,
        '{' || array_to_string({{ add_required_items(d.text_list("candidates.items"), constraints) }}, ', ') || '}:'
            || coalesce(counts.support_count, 0) as pair,
        coalesce(counts.support_count, 0) as support_count
    from {{ candidates }} as candidates
    left join {{ counts }} as counts on counts.signature = candidates.signature
)
select
    {{ "segments.segment, " if is_segmented }}hashed.bucket,
    string_agg(hashed.pair, ' ' order by hashed.pair) as pairs,
    cast(sum(hashed.support_count) as bigint) as count,
    sum(hashed.support_count) >= segments.min_count as frequent
from hashed
join {{ segments }} as segments on segments.segment_id = hashed.segment_id
group by hashed.segment_id, segments.segment, segments.min_count, hashed.bucket
order by hashed.segment_id, hashed.bucket
{% endmacro %}

{# A row for each candidate of `level`: why it was pruned, or its count. #}
{% macro list_candidates(candidates, counts, level, previous, unpruned, items, segments, constraints, is_segmented) %}
with removals as (
    select signature, items, unnest(items) as item from {{ candidates }} as candidates
),
missing_subsets as (
    select
        removals.signature,
        min({{ add_required_items(d.filter("removals.items", "other", "other <> removals.item"), constraints) }})
            as subset
    from removals
    join {{ items }} as items on items.item = removals.item
    where {{ d.xor("removals.signature", "items.signature") }} not in (select signature from {{ previous }} as previous)
    group by removals.signature
),
outcomes as (
    select
        candidates.*,
{% if level.plan.buckets %}
        case when not exists (
            select 1 from {{ level.frequent_buckets }} as frequent
            where frequent.segment_id = candidates.segment_id
              and frequent.bucket = {{ bucket("candidates.rarer", "candidates.commoner", level.plan.buckets) }}
        ) then 'pruned: bucket ' || ({{ bucket("candidates.rarer", "candidates.commoner", level.plan.buckets) }})
            || ' is not frequent' end
{% elif level.size > 2 %}
        case when not exists (
            select 1 from {{ unpruned }} as unpruned
            where unpruned.parent = candidates.parent and unpruned.code = candidates.commoner
        ) then 'pruned: {' || array_to_string(missing_subsets.subset, ', ')
                 || '} is not in L{{ level.size + constraints.required | length - 1 }}' end
{% else %}
        cast(null as string)
{% endif %}
        as pruning
    from {{ candidates }} as candidates
    left join missing_subsets on missing_subsets.signature = candidates.signature
)
select
    {{ "segments.segment, " if is_segmented }}
    {{ add_required_items(d.text_list("outcomes.items"), constraints) }} as candidate,
    case when outcomes.pruning is null then coalesce(counts.support_count, 0) end as count,
    coalesce(outcomes.pruning, case
        when outcomes.signature in (select signature from {{ level.frequent }} as level) then 'frequent'
        when counts.support_count >= segments.min_count then 'frequent, but not extended'
        else 'not frequent' end) as outcome
from outcomes
join {{ segments }} as segments on segments.segment_id = outcomes.segment_id
left join {{ counts }} as counts on counts.signature = outcomes.signature
order by outcomes.segment_id, candidate
{% endmacro %}

{# The `itemsets` of one level by name, with their counts. #}
{% macro list_level(itemsets, segments, constraints, is_segmented) %}
select
    {{ "segments.segment, " if is_segmented }}
    {{ add_required_items(d.text_list("itemsets.items"), constraints) }} as itemset,
    itemsets.support_count as count
from {{ itemsets }} as itemsets
join {{ segments }} as segments on segments.segment_id = itemsets.segment_id
order by itemsets.segment_id, itemset
{% endmacro %}

{# The candidate rules of one consequent size, each with its outcome. #}
{% macro list_evaluated_rules(candidates, confident, supports, rules) %}
select
    candidates.signature,
    {{ d.text_list("candidates.consequent") }} as consequent,
    supports.support_count as antecedent_count,
    case when rules.rule_id is not null then 'accepted'
         when confident.signature is not null then 'rejected: lift'
         else 'rejected' end as outcome
from {{ candidates }} as candidates
join {{ supports }} as supports
    on supports.signature = {{ d.xor("candidates.signature", "candidates.consequent_signature") }}
left join {{ confident }} as confident
    on confident.signature = candidates.signature and confident.consequent_signature = candidates.consequent_signature
left join {{ rules }} as rules on rules.itemset_id = candidates.signature and rules.antecedent_id = supports.signature
{% endmacro %}

{# One row: a checksum of the items, the segments and each basket's codes, which are all that the plan depends on. #}
{% macro compute_checksum(transactions) %}
select cast(bit_xor(md5_number(row_text || '#' || row_count)) as varchar) as checksum
from (
    select row_text, count(*) as row_count
    from (
        select 'item ' || code || ' ' || item as row_text from {{ transactions.items }}
        union all
        select 'segment ' || segment_id || ' ' || signature from {{ transactions.segments }}
        union all
        select 'basket ' || segment_id || ' ' || cast(list_sort(codes) as varchar) from {{ transactions.baskets }}
    )
    group by row_text
)
{% endmacro %}

{# The views read the table of the check, so that a client that continues after its error creates none. #}
{% macro render_script(reading_statements, transactions, checksum, mining_statements, views) %}
-- A run of fim-sql as plain DuckDB SQL. It creates only temporary objects, and ends with the result views.
-- Its levels and kernels were planned for one input, so it stops with an error on any other.
{% for statement in reading_statements %}

{{ statement }};
{% endfor %}

create temp table fim_input_check as
select case when checksum = {{ checksum | literal }} then true
    else error('The input differs from the one that this script was planned for. Run fim-sql explain --sql again.')
end as is_unchanged
from (
{{ compute_checksum(transactions) -}}
);
{% for statement in mining_statements %}

{{ statement }};
{% endfor %}
{% for name, query in views.items() %}

create temp view {{ name | identifier }} as
select * from (
{{ query }}
) where (select is_unchanged from fim_input_check);
{% endfor %}
{% endmacro %}
