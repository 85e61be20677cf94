{# Push item constraints into the search. #}

{% macro relatives_of_required(relatives, constraints) %}
-- The ancestors and descendants of the required items.
select distinct relative
from {{ relatives }} as relatives
where code in ({{ constraints.required | map(attribute="code") | join(", ") }})
{% endmacro %}

{% macro constrained_baskets(baskets, constraints, removed_codes) %}
-- The baskets that can support a selected itemset, without the items in `removed_codes`.
select segment_id, {{ d.filter("codes", "code", "not (%s)" % d.is_in_code_set("code", removed_codes)) }} as codes
from {{ baskets }} as baskets
where true
{% for item in constraints.required %}
  and {{ d.contains("codes", item.code) }}
{% endfor %}
{% if constraints.filters_by_any_of %}
  and ({% for item in constraints.any_of %}{{ d.contains("codes", item.code) }}
      {{- " or " if not loop.last }}{% endfor %})
{% endif %}
{% endmacro %}
