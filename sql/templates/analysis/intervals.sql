{# A bound of the 95% Wilson score interval of `share`, from `trials` independent trials. `sign` is "-" or "+". #}
{% macro wilson_bound(share, trials, sign) -%}
{% set z = "1959964e-6" %}
{% set prior = "(%s * %s / (%s))" % (z, z, trials) %}
case when {{ share }} = {{ 0 if sign == "-" else 1 }} then {{ share }}
     else ({{ share }} + {{ prior }} / 2
           {{ sign }} sqrt({{ prior }} * ({{ share }} * (1 - {{ share }}) + {{ prior }} / 4))) / (1 + {{ prior }}) end
{%- endmacro %}
