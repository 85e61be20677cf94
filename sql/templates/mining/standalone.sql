{# The table macros that `fim-sql macros` prints: Apriori as one recursive query, for any DuckDB client.
   DuckDB resolves names in a macro body in the caller's search path. So neither macro calls the other, and
   every CTE has the prefix `fim_`, which keeps it from shadowing the caller's table. #}
{% from "transactions/text.sql" import signature %}

{% macro itemset_parameters(defaults) %}
    source_table, basket_column, item_column,
    min_support := null, min_count := null, max_size := null,
    max_results := {{ defaults.max_results }}, max_join_rows := {{ defaults.max_join_rows }}
{%- endmacro %}

{# A share from 0 to 1 in units of 1e-15, so that thresholds are compared as integers: ceil(0.07 * 100) is 8. #}
{% macro scaled_share(value, name) -%}
case when {{ value }} between 0 and 1 then cast(floor(cast({{ value }} as double) * 1e15) as hugeint)
            else error('{{ name }} must be between 0 and 1, got ' || {{ value }}) end
{%- endmacro %}

{# True, or an error if the scalar query `count_query` exceeds the macro parameter `parameter`. #}
{% macro within_limit(count_query, parameter, noun) -%}
(
            select case when row_count > {{ parameter }} then error(
                row_count || ' {{ noun }} exceed {{ parameter }} := ' || {{ parameter }}
                || '. Raise the thresholds or {{ parameter }}, or lower max_size.') else true end
            from ({{ count_query }}) as counted(row_count)
        )
{%- endmacro %}

{# CTEs that end in `fim_itemsets`: `items` and `support_count` of each frequent itemset. #}
{% macro frequent_itemsets() %}
fim_lines as materialized (
    -- columns([name]) matches one name; columns(name) would be a regular expression.
    select distinct basket_key, item
    from (
        select columns([basket_column]), columns([item_column]) from query_table(source_table)
    ) as lines(basket_key, item)
    where basket_key is not null
),
fim_baskets as materialized (
    select basket_key, cast(row_number() over () as integer) as basket_id from fim_lines group by basket_key
),
fim_threshold as materialized (
    select
        count(*) as basket_count,
        cast(greatest((any_value(scaled_support) * count(*) + 999999999999999) // 1000000000000000, ceil(min_count), 1)
            as bigint) as count_threshold,
        case when max_size < 1 then error('max_size must be at least 1, got ' || max_size)
            else coalesce(max_size, 2147483647) end as size_limit
    from fim_baskets, (
        select {{ scaled_share("coalesce(min_support, if(min_count is null, 0.01, 0))", "min_support") }}
            as scaled_support
    )
),
-- L_1. Codes ascend with the support count, so that a prefix starts with its least frequent item.
fim_items as materialized (
    select item, count(*) as support_count, cast(row_number() over (order by count(*), item) as integer) as code
    from fim_lines
    where item is not null
    group by item
    having count(*) >= (select count_threshold from fim_threshold)
),
fim_coded_lines as materialized (
    select basket_id, code from fim_lines join fim_items using (item) join fim_baskets using (basket_key)
    where (select size_limit from fim_threshold) > 1
),
-- C_2 is every pair of frequent items, so it is generated from the baskets.
fim_pair_lines as not materialized (
    select x.code as first_code, y.code as last_code, basket_id
    from fim_coded_lines as x
    join (
        select * from fim_coded_lines
        where {{ within_limit(
            "select sum(n * (n - 1) // 2) from (select count(*) as n from fim_coded_lines group by basket_id)",
            "max_join_rows", "pairs in baskets") }}
    ) as y using (basket_id)
    where x.code < y.code
),
fim_pairs as materialized (
    select first_code, last_code from fim_pair_lines
    group by first_code, last_code
    having count(*) >= (select count_threshold from fim_threshold)
),
-- L_2, L_3 and so on. Each itemset has its tidset, and the number of itemsets up to and including its level.
fim_levels(codes, tidset, itemset_count) as (
    select [first_code, last_code], list(basket_id), (select count(*) from fim_items) + (select count(*) from fim_pairs)
    from fim_pair_lines semi join fim_pairs using (first_code, last_code)
    group by first_code, last_code
    union all
    (
        with fim_level as materialized (
            select *, row_number() over () as id, dense_rank() over (order by codes[:-2]) as prefix_id
            from fim_levels
            where {{ within_limit("select max(itemset_count) from fim_levels", "max_results", "itemsets") }}
              and len(codes) < (select size_limit from fim_threshold)
        ),
        fim_occurrences as materialized (
            select prefix_id, id, codes[-1] as last_code, unnest(tidset) as basket_id from fim_level
        ),
        -- The join step: two itemsets with the same prefix give a candidate.
        fim_joined as materialized (
            select x.id as x_id, y.id as y_id, list_append(x.codes, y.codes[-1]) as codes
            from fim_level as x
            join (
                select prefix_id, id, codes from fim_level
                where {{ within_limit(
                    "select sum(n * (n - 1) // 2) from (select count(*) as n from fim_level group by prefix_id)",
                    "max_join_rows", "candidates") }}
            ) as y on y.prefix_id = x.prefix_id and x.codes[-1] < y.codes[-1]
        ),
        -- The prune step: a candidate with an infrequent subset is not counted.
        fim_subsets as (
            select x_id, y_id, list_concat(codes[:omitted - 1], codes[omitted + 1:]) as codes
            from (select *, unnest(range(1, len(codes) - 1)) as omitted from fim_joined)
        ),
        fim_candidates as materialized (
            select * from fim_joined as joined
            where not exists (
                select 1
                from (select x_id, y_id from fim_subsets anti join fim_level using (codes)) as infrequent
                where infrequent.x_id = joined.x_id and infrequent.y_id = joined.y_id
            )
        ),
        -- The count step: a candidate is in the baskets that contain both of its parents.
        fim_frequent as materialized (
            select x_id, y_id, list(basket_id) as tidset
            from (
                select x.id as x_id, y.id as y_id, basket_id
                from fim_occurrences as x
                join (
                    select * from fim_occurrences
                    where {{ within_limit(
                        "select sum(n * (n - 1) // 2)"
                        ~ " from (select count(*) as n from fim_occurrences group by prefix_id, basket_id)",
                        "max_join_rows", "candidates in baskets") }}
                ) as y using (prefix_id, basket_id)
                where x.last_code < y.last_code
            ) semi join fim_candidates using (x_id, y_id)
            group by x_id, y_id
            having count(*) >= (select count_threshold from fim_threshold)
        )
        select codes, tidset, (select max(itemset_count) from fim_level) + (select count(*) from fim_frequent)
        from fim_frequent join fim_candidates using (x_id, y_id)
    )
),
fim_itemsets as materialized (
    select [item] as items, support_count from fim_items
    where {{ within_limit("select count(*) from fim_items", "max_results", "itemsets") }}
    union all
    select list_sort(list(item)), any_value(members.support_count)
    from (
        select id, support_count, unnest(codes) as code
        from (select row_number() over () as id, len(tidset) as support_count, codes from fim_levels)
    ) as members
    join fim_items using (code)
    group by id
)
{%- endmacro %}

{# `rule_measures` is the query of `rules/measures.sql` over `fim_counts`. #}
{% macro create_macros(rule_measures, defaults, temporary) %}
{% set create = "create or replace temporary macro" if temporary else "create or replace macro" %}
-- Frequent itemsets of a table or view with a row for each basket and item:
--   from fim_mine_itemsets('orders', 'order_id', 'product', min_support := 0.01);
{{ create }} fim_mine_itemsets(
{{ itemset_parameters(defaults) }}
) as table
with recursive
{{ frequent_itemsets() }}
select
    items,
    cast(len(items) as integer) as size,
    support_count,
    cast(support_count as double) / (select basket_count from fim_threshold) as support
from fim_itemsets;

-- Their association rules, with every measure:
--   from fim_mine_rules('orders', 'order_id', 'product', min_support := 0.01, min_confidence := 0.3);
{{ create }} fim_mine_rules(
{{ itemset_parameters(defaults) }},
    min_confidence := {{ defaults.min_confidence }}, max_consequent := null
) as table
with recursive
{{ frequent_itemsets() }},
-- The id of an itemset is the XOR of the hashes of its items' text, as in a stored run.
fim_identified as materialized (
    select items, any_value(support_count) as support_count, bit_xor(item_hash) as id
    from (select *, unnest(items) as item from fim_itemsets)
    join (select item, {{ signature("cast(item as string)") }} as item_hash from fim_items) using (item)
    group by items
),
-- For each itemset size, the bit masks that select a consequent.
fim_masks as materialized (
    select *
    from (
        select size, itemset_count, unnest(range(1, (1::bigint << size) - 1)) as mask
        from (select len(items) as size, count(*) as itemset_count from fim_itemsets group by size)
    )
    where bit_count(mask) <= coalesce(max_consequent, size)
),
fim_splits as (
    select
        list_filter(items, lambda member, position: (mask >> (position - 1)) & 1 = 0) as antecedent,
        list_filter(items, lambda member, position: (mask >> (position - 1)) & 1 = 1) as consequent,
        support_count,
        id
    from fim_identified
    join (
        select * from fim_masks
        where {{ within_limit("select sum(itemset_count) from fim_masks", "max_join_rows", "candidate rules") }}
    ) as masks on masks.size = len(items)
),
fim_confident as materialized (
    select
        xor(splits.id, y.id >> 1) as rule_id,
        antecedent,
        consequent,
        splits.support_count,
        x.support_count as antecedent_count,
        y.support_count as consequent_count,
        (select basket_count from fim_threshold) as baskets,
        splits.id as itemset_id,
        x.id as antecedent_id,
        y.id as consequent_id
    from fim_splits as splits
    join fim_identified as x on x.items = antecedent
    join fim_identified as y on y.items = consequent
    where cast(splits.support_count as hugeint) * 1000000000000000
        >= x.support_count * (select {{ scaled_share("min_confidence", "min_confidence") }})
),
fim_counts as (
    select * from fim_confident
    where {{ within_limit("select count(*) from fim_confident", "max_results", "rules") }}
)
select * from (
{{ rule_measures }}
);
{% endmacro %}
