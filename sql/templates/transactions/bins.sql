{# Bins for the numeric columns of a categorical table. #}

{% macro compute_edges(rows, bin_counts) %}
-- In: rows with a list `numbers`, one for each column to discretize, and the number of bins for each column.
-- Out: a row for each column that has two distinct numbers, with its edges.
-- Equal numbers cannot be separated, so an edge is the number whose share of rows below it is nearest to the
-- quantile. An edge that misses by over half a bin would cut off a tiny bin, and is kept only if none is better.
with cells as (
    select {{ d.unnest_numbered("numbers", "number", "position") }} from {{ rows }} as source_rows where is_kept
),
histogram as (
    select position + 1 as column_number, number, count(*) as frequency
    from cells
    where isfinite(number)
    group by position, number
),
cumulative as (
    select
        column_number,
        number,
        sum(frequency) over (partition by column_number order by number) - frequency as count_below,
        sum(frequency) over (partition by column_number) as total,
        count(*) over (partition by column_number) as distinct_count,
        {{ d.list(bin_counts) }}[column_number] as bin_count
    from histogram
),
candidates as (
    select *, abs(count_below * bin_count - total * bin) as deviation
    from (select *, unnest(range(1, bin_count)) as bin from cumulative where count_below > 0) as quantiles
),
edges as (
    select column_number, distinct_count, arg_min(number, (deviation, count_below)) as edge
    from candidates
    group by column_number, distinct_count, total, bin
    qualify 2 * min(deviation) <= total or min(deviation) = min(min(deviation)) over (partition by column_number)
)
select column_number, distinct_count, list(edge) as edges from edges group by column_number, distinct_count
{% endmacro %}

{% macro find_high_cardinality_columns(items, columns, limit) %}
-- In: the items of a categorical table, and some of its columns. Out: the columns with over `limit` items.
select columns.name
from {{ items }} as items
join (select {{ d.unnest(d.list(columns | map("literal"))) }} as name) as columns
    on starts_with(items.item, {{ d.normalize_nfc("trim(columns.name)") }} || '=')
group by columns.name
having count(*) > {{ limit }}
{% endmacro %}
