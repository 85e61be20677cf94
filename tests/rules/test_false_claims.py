"""A small, seeded version of the false-claim benchmark, for findings."""

import pytest

import fim_sql
from benchmarks.confounded_baskets import CONFOUNDERS, generate_baskets
from benchmarks.false_claims import count_false_claims, count_found_effects, list_findings

SIZE = {"basket_count": 8000, "item_count": 150, "customer_count": 400}


@pytest.mark.parametrize("confounders", [["season", "promotion"], ["launch", "store"], ["habit", "account"]])
def test_confounders_give_findings_only_if_the_model_is_not_told_of_them(confounders):
    baskets = generate_baskets(7, confounders, **SIZE)
    assert count_false_claims(baskets, ["best-rules"]) == {"best-rules": 0}
    options = {"basket": "order_id", "item": "product", "min_count": 20, "max_size": 2}
    with fim_sql.mine(baskets.to_lines(), **options) as result:
        assert len(list_findings(result)) > 10


def test_injected_pairs_are_found_among_all_confounders():
    assert count_found_effects(generate_baskets(8, CONFOUNDERS, **SIZE), "best-rules", 10) >= 9
