-- The rules of basket_rules.py, mined in SQL alone. write_macros.sh generates the hook.
{{ config(materialized="table", pre_hook="{{ create_fim_sql_macros() }}") }}

select rule_id, antecedent, consequent, support_count, confidence, lift
from fim_mine_rules('{{ ref("order_lines") }}', 'order_id', 'product', min_support := 0.02, min_confidence := 0.3)
