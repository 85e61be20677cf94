"""Random baskets with random options, and the comparison of a run with brute force."""

from collections import Counter
from dataclasses import dataclass

import oracle
import pytest
from helpers import fetch_rows
from hypothesis import strategies as st

LETTERS = "ABCDEFGH"


@dataclass
class Case:
    """`rows` has each basket's segment, items and price. Each is bought `copies` times. `filler_count` are
    more frequent items, which push some or all of the letters out of the 63 most frequent."""

    rows: list
    options: dict
    copies: int = 1
    filler_count: int = 0

    @property
    def lines(self):
        """(segment, basket, item, value)"""
        baskets = self.rows * self.copies
        # A repeated line counts towards an item's rank, but not towards its support.
        baskets += [("north", [f"x{n}"] * 2 * len(baskets), 0) for n in range(self.filler_count)]
        return [
            (segment, number, item, price + index)
            for number, (segment, items, price) in enumerate(baskets)
            for index, item in enumerate(items or [None])
        ]

    def group_baskets(self):
        """{segment: {basket: Counter of each item's value}}"""
        segments = {}
        for segment, basket, item, value in self.lines:
            values = segments.setdefault(segment if "by" in self.options else None, {}).setdefault(
                basket, Counter()
            )
            if item:
                values[item] += value
        return segments


def _draw_optional(values, denominator=4):
    return st.integers(1, denominator).flatmap(lambda roll: values if roll == denominator else st.none())


@st.composite
def _draw_cases(draw):
    # The bits of a number make full baskets as likely as sparse ones, and shrink towards the empty one.
    basket = st.tuples(
        st.sampled_from(["north", "north", "south", None]), st.integers(0, 255), st.integers(-2, 9)
    )
    drawn = draw(st.lists(basket, min_size=1, max_size=8) | st.lists(basket, min_size=9, max_size=24))
    universal_bits, repeats = draw(st.sampled_from([0, 0, 1, 96])), draw(st.integers(0, 1))
    baskets = []
    for segment, bits, price in drawn:
        items = [letter for bit, letter in enumerate(LETTERS) if (bits | universal_bits) >> bit & 1]
        baskets.append((segment, items + items[:repeats], price))
    copies = draw(st.sampled_from([1, 1, 2, 17]))
    letters = draw(st.permutations(sorted({item for _, items, _ in baskets for item in items})))
    options = draw(
        st.integers(1, 4).map(lambda count: {"min_count": count * copies})
        | st.integers(1, 12).map(lambda share: {"min_support": f"{share}/40"})
        | st.just({"min_support": "1/5", "min_count": 2})
        | st.integers(1, 120).map(lambda top: {"top": top})
        | st.just({})
    )
    possible = {
        "by": _draw_optional(st.just("segment"), 3),
        "max_size": _draw_optional(st.integers(1, 5)),
        "only": _draw_optional(st.sampled_from(["closed", "maximal", "generators"]), 2),
        "min_confidence": _draw_optional(st.integers(0, 6).map("{}/6".format)),
        "min_lift": _draw_optional(st.integers(3, 8).map("{}/4".format)),
        "max_consequent": _draw_optional(st.integers(1, 2)),
        "value": _draw_optional(st.just("value")),
    }
    if len(letters) > 2:
        possible |= {
            "exclude": _draw_optional(st.just(letters[:1]), 6),
            "antecedent": _draw_optional(st.just(letters[1:2]), 6),
            "containing": _draw_optional(st.lists(st.sampled_from(letters[1:]), min_size=1, max_size=2), 6),
            "consequent": _draw_optional(st.lists(st.sampled_from(letters[2:]), min_size=1, max_size=3), 6),
        }
    options = options | {
        name: value for name, values in possible.items() if (value := draw(values)) is not None
    }
    return Case(baskets, options, copies, draw(st.sampled_from([0, 0, 58, 61, 64])))


cases = _draw_cases()


def write_lines(lines, path):
    text = "".join(",".join("" if cell is None else str(cell) for cell in line) + "\n" for line in lines)
    path.write_text("segment,basket,item,value\n" + text)
    return path


def fetch_rules_by_sides(relation):
    listed = fetch_rows(relation)
    found = {
        (row.get("segment"), frozenset(row["antecedent"]), frozenset(row["consequent"])): row
        for row in listed
    }
    assert len(found) == len(listed)
    return found


def assert_matches_oracle(result, case):
    itemsets, rules = fetch_rows(result.itemsets), fetch_rules_by_sides(result.rules)
    assert len({row["itemset_id"] for row in itemsets}) == len(itemsets) == result.summary["itemsets"]
    assert len({row["rule_id"] for row in rules.values()}) == len(rules) == result.summary["rules"]
    assert {row.get("segment") for row in itemsets} <= case.group_baskets().keys()
    for segment, baskets in case.group_baskets().items():
        answer = oracle.Answer([list(basket) for basket in baskets.values()], **case.options)
        own = [row for row in itemsets if row.get("segment") == segment]
        assert {frozenset(row["items"]): row["support_count"] for row in own} == answer.itemsets
        summaries = result.summary.get("segments", [result.summary])
        [summary] = [summary for summary in summaries if summary.get("segment") == segment]
        assert (summary["baskets"], summary["min_count"]) == (len(baskets), answer.min_count)
        for row in own:
            _assert_itemset_matches(row, answer, baskets.values(), case.options)
        found = {
            (left, right): (row["support_count"], row["antecedent_count"], row["consequent_count"])
            for (own_segment, left, right), row in rules.items()
            if own_segment == segment
        }
        assert found == answer.generate_rules(**case.options)


def _assert_itemset_matches(row, answer, baskets, options):
    itemset = frozenset(row["items"])
    assert (row["items"], row["size"]) == (sorted(itemset), len(itemset))
    assert row["support"] == row["support_count"] / len(baskets)
    for kind in ("closed", "maximal"):
        if row[f"is_{kind}"] is not None or row["size"] != options.get("max_size"):
            assert row[f"is_{kind}"] == answer.is_kind(itemset, kind, answer.min_count), (kind, row)
    if "value" in options:
        expected_value = sum(
            basket[item] for basket in baskets if itemset <= basket.keys() for item in itemset
        )
        assert row["value"] == pytest.approx(expected_value)
