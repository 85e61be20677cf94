"""A small, seeded version of the false-claim benchmark, for `substitutes`, `compare` and `next`."""

import pytest

from benchmarks.confounded_baskets import CONFOUNDERS, generate_baskets
from benchmarks.false_claims import count_false_claims, count_found_effects

QUESTIONS = ("substitutes", "compare", "next")
SIZE = {"basket_count": 12_000, "item_count": 150, "customer_count": 600}


@pytest.mark.parametrize(
    "confounders", [["season", "promotion", "size"], ["launch", "store", "habit", "account"]]
)
def test_confounders_give_no_claim(confounders):
    assert count_false_claims(generate_baskets(7, confounders, **SIZE), QUESTIONS) == dict.fromkeys(
        QUESTIONS, 0
    )


@pytest.mark.parametrize("question", QUESTIONS)
def test_injected_effects_are_found_among_all_confounders(question):
    baskets = generate_baskets(8, CONFOUNDERS, basket_count=20_000, item_count=300, customer_count=1000)
    assert count_found_effects(baskets, question, 5) >= 4
