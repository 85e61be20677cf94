"""P-values of rules, and the thresholds that every significance claim shares."""

import math

from fim_sql.engines import Engine, Relation, Table
from fim_sql.rules.null_model import NullModel

# The family-wise error rate of one answer: the probability that unrelated items give any claim.
ERROR_RATE = 0.05
# A claim needs this many customers. A basket with no customer counts as one.
MIN_CLUSTERS = 5
# From this n on, Stirling's series for ln n! has the full precision of a double.
EXACT_FACTORIAL_COUNT = 32


def apply_fisher_test(engine: Engine, rules: Relation) -> Table:
    """Return `rules` with `log_p_value` under plain independence, materialized."""
    remainders = [
        math.lgamma(n + 1) - (n * math.log(n) - n if n else 0) for n in range(EXACT_FACTORIAL_COUNT)
    ]
    return engine.create(
        "rules/significance.fisher_test",
        rules=rules,
        exact_remainders=[f"{value:.17e}" for value in remainders],
    )


def apply_null_model_test(null_model: NullModel, rules: Relation) -> Table:
    """Return `rules` with `log_p_value` under `null_model`, materialized."""
    engine = null_model.engine
    with engine.open_scope() as kept:
        excess_rules = engine.materialize(
            engine.filter_rows(null_model.estimate_rules(rules), "support_count > expected"), "excess_rules"
        )
        tests = engine.create(
            "rules/significance.null_model_test",
            rules=rules,
            excess_rules=null_model.add_design_effects(excess_rules),
        )
        kept.append(tests)
    return tests
