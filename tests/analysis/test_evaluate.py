"""`evaluate` against brute force."""

import shops
from helpers import fetch_rows
from shops import filter_baskets


def test_holdout_measures_match_oracle(shop, tmp_path):
    holdout = shops.generate_baskets(7, 40, "ZABCDEFG")
    rule_ids = {row["rule_id"]: row for row in fetch_rows(shop.result.rules)}
    rows = fetch_rows(shop.result.evaluate(shops.write_baskets(holdout, tmp_path / "holdout.csv")))
    assert len(rows) == len(rule_ids)
    for row in rows:
        mined_rule, baskets = (
            rule_ids[row["rule_id"]],
            shop.group_by_segment(holdout).get(row.get("segment"), []),
        )
        assert all(row[name] == mined_rule[name] for name in row.keys() & mined_rule.keys())
        x, y, xy = (
            len(filter_baskets(baskets, items))
            for items in (row["antecedent"], row["consequent"], row["antecedent"] + row["consequent"])
        )
        assert (row["fired"], row["hits"]) == (x, xy)
        assert row["holdout_confidence"] == (xy / x if x else None)
        assert row["holdout_lift"] == (xy * len(baskets) / (x * y) if x * y else None)
