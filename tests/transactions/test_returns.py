"""Lines with a negative quantity."""

from collections import Counter

import pytest
from basket_samples import format_rows, parse_hints
from helpers import fetch_baskets, fetch_counts, fetch_rows
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st
from reading import get_error_message, mine_items, read_baskets, write_file

pytestmark = pytest.mark.usefixtures("working_directory")


TEXT = "order_id,product,quantity\n1,tea,1\n1,jam,2\n2,tea,1\n2,bun,1\n3,tea,-1\n3,jam,-2\n"
PURCHASES = (2, [["bun", "tea"], ["jam", "tea"]])
EVERY_LINE = (3, [["bun", "tea"], ["jam", "tea"], ["jam", "tea"]])


def test_returns_add_no_item_and_no_basket(engine):
    result = mine_items(write_file(TEXT), **engine)
    assert (result.summary["baskets"], fetch_counts(result.itemsets)) == (2, {"tea": 2, "jam": 1, "bun": 1})
    assert [result.summary[name] for name in ("rows_read", "rows_returned", "rows_repeated")] == [6, 2, 0]


def test_keep_returns_or_a_filter_on_the_quantity_overrides_the_default():
    assert read_baskets(TEXT, keep_returns=True) == EVERY_LINE
    assert read_baskets(TEXT, where="quantity <> 0") == EVERY_LINE
    assert read_baskets(TEXT, where="product <> 'soap'") == PURCHASES


def test_every_spelling_of_a_negative_number_is_a_return():
    text = "order,item,Line Qty\n1,a,2\n1,b,-1\n2,b,(3)\n3,a,-0\n3,c,4-\n4,a,-\n5,a,\n6,a,(0)\n"
    result = mine_items(write_file(text))
    assert "(3 here)" in result.summary["notes"][-1]
    assert (result.summary["baskets"], fetch_baskets(result)) == (5, [["a"]] * 5)
    assert "negative" not in " ".join(mine_items(write_file(text), where='"Line Qty" > 0').summary["notes"])


def test_mostly_negative_quantities_are_refused_with_hints_that_work():
    text = "order,item,qty\n1,a,-1\n1,b,-1\n2,c,1\n"
    results = [read_baskets(text, **hint) for hint in parse_hints(get_error_message(text))]
    assert results == [(1, [["a", "b"]]), (1, [["c"]]), (2, [["a", "b"], ["c"]])]


@settings(max_examples=6, phases=[Phase.generate])
@given(
    st.lists(
        st.tuples(st.integers(1, 4), st.sampled_from("abc"), st.sampled_from([-2, -1, 1, 1, 2, 3])),
        min_size=1,
        max_size=14,
    )
)
def test_a_return_subtracts_only_from_an_item_that_its_basket_holds(lines):
    purchases = {(order, item) for order, item, quantity in lines if quantity > 0}
    assume(2 * sum(quantity < 0 for _, _, quantity in lines) <= len(lines))
    expected = Counter()
    for order, item, quantity in lines:
        if (order, item) in purchases:
            expected[item] += quantity
    result = mine_items(write_file(format_rows([("order", "item", "qty"), *lines])), value="qty")
    assert {row["items"][0]: row["value"] for row in fetch_rows(result.itemsets)} == expected
    assert fetch_counts(result.itemsets) == Counter(item for _, item in purchases)
    assert result.summary["baskets"] == len({order for order, _ in purchases})


def test_a_returned_item_adds_no_category():
    text = "order,item,qty\n1,tea,1\n1,soap,-1\n2,soap,1\n"
    result = mine_items(
        write_file(text), value="qty", categories={"tea": "food", "soap": "home"}, roll_up="level1"
    )
    assert fetch_baskets(result) == [["food"], ["home"]]
