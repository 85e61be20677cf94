"""Generate the rules of each itemset level by level: one item in the consequent, then two, and so on."""

from dataclasses import dataclass
from fractions import Fraction

from fim_sql.config.rules import RuleConfig
from fim_sql.engines import Engine, Relation, Table
from fim_sql.errors import LimitError
from fim_sql.mining import MAX_RULE_SIZE, Itemsets, ResultLimit, SupportCounts
from fim_sql.transactions.item_lookup import find_items

DEFAULT_MIN_CONFIDENCE = Fraction(1, 10)


@dataclass(frozen=True)
class RuleInputs:
    """The inputs of rule generation. `items` has the itemsets' items, in their type; `all_items` has all."""

    engine: Engine
    itemsets: Relation
    items: Relation
    all_items: Relation
    segments: Relation
    supports: SupportCounts
    values: Relation | None
    is_segmented: bool
    ignores_case: bool
    result_limit: ResultLimit

    @classmethod
    def from_itemsets(cls, itemsets: Itemsets) -> RuleInputs:
        transactions = itemsets.transactions
        return cls(
            transactions.engine,
            itemsets.table,
            itemsets.items,
            transactions.items,
            itemsets.segments,
            itemsets.supports,
            itemsets.values,
            transactions.is_segmented,
            transactions.ignores_case,
            itemsets.result_limit,
        )


@dataclass(frozen=True)
class RuleGeneration:
    """The rules, and for each consequent size the `evaluated` and `confident` candidates."""

    rules: Table
    evaluated: list[Relation]
    confident: list[Relation]


def resolve_min_confidence(config: RuleConfig) -> Fraction:
    return DEFAULT_MIN_CONFIDENCE if config.min_confidence is None else config.min_confidence


def generate_rules(inputs: RuleInputs, config: RuleConfig) -> RuleGeneration:
    """Generate the rules that meet `config`. Raise `LimitError` if they exceed `inputs.result_limit`."""
    engine, supports = inputs.engine, inputs.supports
    side_constraints = {
        side: find_items(engine, inputs.all_items, getattr(config, side), side, inputs.ignores_case)
        for side in ("antecedent", "consequent")
    }
    may_exceed_limit = _check_rule_count_bounds(inputs, config)
    evaluated: list[Relation] = [
        engine.query(
            "rules/generation.first_candidates",
            itemsets=inputs.itemsets,
            items=inputs.items,
            **side_constraints,
        )
    ]
    confident: list[Relation] = []
    rule_count = 0
    while True:
        antecedents = engine.query("rules/generation.antecedent_itemsets", candidates=evaluated[-1])
        level_query = engine.query(
            "rules/generation.confident_rules",
            candidates=evaluated[-1],
            supports=supports.count_missing(antecedents),
            min_confidence=resolve_min_confidence(config),
        )
        is_last_level = len(evaluated) == config.max_consequent
        if is_last_level and supports.is_complete and not may_exceed_limit:
            confident.append(level_query)  # It is read only once, so it need not be materialized.
            break
        level = inputs.result_limit.materialize(engine, level_query, "rules", may_exceed_limit, rule_count)
        confident.append(level)
        rule_count += level.row_count
        if is_last_level or level.row_count < 2:
            break
        evaluated.append(engine.query("rules/generation.next_candidates", confident_rules=level))

    confident_rules = engine.union(confident)
    consequents = engine.query(
        "rules/generation.consequent_itemsets", rules=confident_rules, segments=inputs.segments
    )
    rules = engine.create(
        "rules/generation.rule_counts",
        rules=confident_rules,
        supports=supports.count_missing(consequents),
        max_consequent_size=len(confident) if supports.is_complete else None,
        segments=inputs.segments,
        values=inputs.values,
        min_lift=config.min_lift,
        is_segmented=inputs.is_segmented,
    )
    engine.drop(*confident)
    return RuleGeneration(rules, evaluated, confident)


def _check_rule_count_bounds(inputs: RuleInputs, config: RuleConfig) -> bool:
    """Raise `LimitError` if the rule count must exceed the result limit, and return whether it may."""
    engine, result_limit = inputs.engine, inputs.result_limit
    upper_bound = engine.fetch_one(
        "rules/generation.rule_count_upper_bound",
        itemsets=inputs.itemsets,
        max_consequent=config.max_consequent,
    )
    if upper_bound.max_size > MAX_RULE_SIZE:
        raise LimitError(
            f"An itemset has {upper_bound.max_size:,} items, and a rule may have at most {MAX_RULE_SIZE:,}. "
            "Set `max_size=K`, or `no_rules=True`."
        )
    may_exceed_limit = bool(upper_bound.rule_count > result_limit.limit)
    if may_exceed_limit and not (config.max_consequent or config.antecedent or config.consequent):
        members = engine.query(
            "rules/generation.itemset_members",
            itemsets=inputs.itemsets,
            items=inputs.items,
            segments=inputs.segments,
        )
        lower_bound = engine.fetch_one(
            "rules/generation.rule_count_lower_bound",
            members=members,
            supports=inputs.supports.count_missing(members),
            min_confidence=resolve_min_confidence(config),
        )
        result_limit.check(lower_bound.rule_count, "rules")
    return may_exceed_limit
