-- The count step. In: a kernel's partial counts, each a candidate and a number of baskets that contain it.
-- Out: a row for each candidate whose support count reaches {{ min_count }}.
{% if has_one_row_each %}
select parent, code, cast(basket_count as bigint) as support_count
from {{ partial_counts }} as partial_counts
where basket_count >= {{ min_count }}
{% else %}
select
    parent, code,
{% for index in range(closure_word_count) %}
    bit_and(closure_{{ index }}) as closure_{{ index }},
{% endfor %}
    cast(sum(basket_count) as bigint) as support_count
from {{ partial_counts }} as partial_counts
group by parent, code
having sum(basket_count) >= {{ min_count }}
{% endif %}
