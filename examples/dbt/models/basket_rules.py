import fim_sql


def model(dbt, session):
    dbt.config(materialized="table")
    lines = dbt.ref("order_lines")
    # The result lies in dbt's own connection, as `basket_mining_*`, so dbt can build a table from it.
    result = fim_sql.mine(
        lines,
        connection=session,
        name="basket_mining",
        basket="order_id",
        item="product",
        min_support="2%",
        min_confidence="30%",
    )
    return result.rules.select("rule_id, antecedent, consequent, support_count, confidence, lift")
