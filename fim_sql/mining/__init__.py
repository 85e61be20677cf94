"""Find the frequent itemsets of encoded baskets. Start at `search.py`; `apriori.py` is the level loop."""

from fim_sql.mining.baskets import CodeSet
from fim_sql.mining.generators import select_generators
from fim_sql.mining.itemsets import Itemsets
from fim_sql.mining.levels import Level
from fim_sql.mining.recount import (
    SupportCounts,
    count_customers,
    count_supports,
    find_covering_baskets,
    sum_values,
)
from fim_sql.mining.result_limit import MAX_BASKET_PAIRS, MAX_RULE_SIZE, ResultLimit, ResultLimitExceededError
from fim_sql.mining.search import count_pairs, find_itemsets

__all__ = [
    "MAX_BASKET_PAIRS",
    "MAX_RULE_SIZE",
    "CodeSet",
    "Itemsets",
    "Level",
    "ResultLimit",
    "ResultLimitExceededError",
    "SupportCounts",
    "count_customers",
    "count_pairs",
    "count_supports",
    "find_covering_baskets",
    "find_itemsets",
    "select_generators",
    "sum_values",
]
