"""`baskets` against brute force."""

from helpers import fetch_rows, parse_baskets
from hypothesis import given
from hypothesis import strategies as st
from shops import FEW_EXAMPLES, SEGMENT_NAMES, filter_baskets

import fim_sql


@FEW_EXAMPLES
@given(items=st.sets(st.sampled_from("ABCD"), max_size=2), segment=SEGMENT_NAMES)
def test_baskets(shop, items, segment):
    segment = segment if shop.is_segmented else None
    expected = {
        (name, str(basket.key), basket.customer, basket.time, *sorted(basket.items))
        for name, baskets in shop.group_by_segment(only=segment).items()
        for basket in filter_baskets(baskets, items)
    }
    found = fetch_rows(shop.result.baskets(containing=items, segment=segment))
    assert len(found) == len(expected)
    assert {(r.get("segment"), r["basket"], r["customer"], r["time"], *r["items"]) for r in found} == expected
    assert fetch_rows(shop.result.baskets(containing=items, segment=segment, limit=2)) == found[:2]


def test_a_receipt_is_found_by_its_category_and_lists_none():
    result = fim_sql.mine(
        parse_baskets("AB BC"), categories={"A": ["x"], "B": ["y"], "C": ["y"]}, min_count=1
    )
    assert [row["items"] for row in fetch_rows(result.baskets(containing="level1=x"))] == [["A", "B"]]
