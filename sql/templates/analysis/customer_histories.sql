{# A row for each known customer of each segment of `source`, with the time of their last basket, and their most
   frequent value of each stratum column. #}
{% macro summarize_customers(source) %}
select customers.*{% for index in range(source.stratum_count) %}, stratum_{{ index }}{% endfor %}

from (
    select segment_id, customer{{ ", max(time) as time" if source.has_times }}
    from {{ source.baskets }} as baskets
    where customer is not null
    group by segment_id, customer
) as customers
{% for index in range(source.stratum_count) %}
join (
    select segment_id, customer, stratum_{{ index }}
    from (
        select segment_id, customer, stratum_{{ index }}, count(*) as basket_count
        from {{ source.baskets }} as baskets
        group by segment_id, customer, stratum_{{ index }}
    ) as counts
    qualify row_number() over (
        partition by segment_id, customer order by basket_count desc, stratum_{{ index }} nulls last
    ) = 1
) as modes_{{ index }}
    on modes_{{ index }}.segment_id = customers.segment_id and modes_{{ index }}.customer = customers.customer
{% endfor %}
{% endmacro %}

{# A customer's integer key, which is much faster to group by than the text. It differs between segments. #}
{% macro customer_key(rows) -%}
{{ d.xor(d.hash_integer(rows ~ ".customer"), "cast(%s.segment_id as bigint)" % rows) }}
{%- endmacro %}

{# A row for each item of each basket that has a customer. #}
{% macro select_customer_lines(source) %}
select segment_id, {{ customer_key("baskets") }} as customer_key, {{ d.unnest("codes") }} as code
from {{ source.baskets }} as baskets
where customer is not null
{% endmacro %}

{# One basket for each `segment_id` and `customer_key` of `lines`, with its codes and the customer's columns. #}
{% macro collect_histories(lines, source) %}
select
    histories.segment_id,
    histories.customer_key as basket,
    {{ "customers.time," if source.has_times }}
{% for index in range(source.stratum_count) %}
    customers.stratum_{{ index }},
{% endfor %}
    histories.codes
from (
    select segment_id, customer_key, {{ d.collect("code") }} as codes
    from (select distinct segment_id, customer_key, code from {{ lines }} as lines) as lines
    group by segment_id, customer_key
) as histories
join ({{ summarize_customers(source) }}) as customers on {{ customer_key("customers") }} = histories.customer_key
{% endmacro %}
