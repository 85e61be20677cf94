"""Fields that an export writes on only the first line of each order."""

import pytest
from basket_samples import BASKETS, EXPECTED, build_shop_export
from reading import read_baskets

pytestmark = pytest.mark.usefixtures("working_directory")


def test_order_fields_apply_to_all_lines_of_the_order():
    text, shape = (
        build_shop_export(["paid", "paid", "paid", "void", "paid"]),
        {"basket": "Name", "item": "Lineitem name"},
    )
    assert read_baskets(text, **shape, where="status = 'paid'") == (
        4,
        sorted(map(sorted, BASKETS[:3] + BASKETS[4:])),
    )
    assert read_baskets(text, **shape, where="cancelled is null") == (4, sorted(map(sorted, BASKETS[1:])))
    assert read_baskets(text, **shape, by="Status") == EXPECTED
    assert read_baskets(text, **shape, where="coupon = 'x'") == (4, [["tea"]] * 4)
