{# One row: the `size` from which stored `itemsets` are not flagged as closed or maximal, or NULL if all are.
   That is the run's `max_size`, because the supersets of that size were never counted. #}
{% macro find_unflagged_size(itemsets) %}
select min(size) as size from {{ itemsets }} as itemsets where is_closed is null
{% endmacro %}
