"""The public data sets give the counts that are published, or that other miners found."""

import pytest
from helpers import DATA, needs_data, run_cli

import fim_sql

pytestmark = needs_data

MEMBERS = {"basket": ["Member_number", "Date"], "item": "itemDescription"}
INVOICES = {"basket": "InvoiceNo", "item": "StockCode", "keep_returns": True}


@pytest.mark.parametrize(
    ("name", "options", "count", "confidence", "baskets", "itemsets", "simple_rules", "rules"),
    [
        ("groceries.csv", {}, 10, 0.5, 9835, 13_492, 5668, 5829),
        ("Market_Basket_Optimisation.csv", {}, 23, 0.2, 7501, 1443, 1347, 1364),
        ("BreadBasket_DMS.csv", {}, 10, 0.3, 9531, 537, 215, 217),
        ("Groceries_dataset.csv", MEMBERS, 15, 0.1, 14_963, 750, 131, 131),
        ("online_retail.csv.gz", INVOICES, 259, 0.5, 25_900, 1087, 359, 375),
        ("retail.dat", {}, 89, 0.5, 88_162, 7589, 5731, 6192),
        ("chess.dat", {}, 2557, 0.9, 3196, 8227, 42_885, 349_298),
    ],
)
def test_itemsets_and_rules(name, options, count, confidence, baskets, itemsets, simple_rules, rules):
    with fim_sql.mine(DATA / name, min_count=count, min_confidence=confidence, **options) as result:
        assert [result.summary[key] for key in ("baskets", "itemsets", "rules")] == [baskets, itemsets, rules]
        assert len(result.rules.filter("len(consequent) = 1")) == simple_rules


@pytest.mark.parametrize(
    ("name", "options", "count", "baskets", "itemsets"),
    [
        ("T10I4D100K.dat", {}, 25, 100_000, 96_959),
        ("bms1.dat", {}, 60, 59_602, 3991),
        ("chess.dat", {}, 1918, 3196, 254_944),
        ("mushroom.dat", {}, 813, 8124, 574_431),
        ("mushrooms.csv", {"layout": "categorical"}, 813, 8124, 574_431),
        ("supermarket.arff", {}, 694, 4627, 2073),
        (
            "groceries.csv",
            {"categories": DATA / "groceries_categories.csv", "roll_up": "category"},
            99,
            9835,
            625,
        ),
    ],
)
def test_itemsets(name, options, count, baskets, itemsets):
    with fim_sql.mine(DATA / name, min_count=count, no_rules=True, **options) as result:
        assert (result.summary["baskets"], result.summary["itemsets"]) == (baskets, itemsets)


@pytest.mark.parametrize(
    ("name", "baskets"), [("Market_Basket_Optimisation_Matrix.csv", 500), ("connect.dat.gz", 67_557)]
)
def test_files_with_no_known_itemsets_have_their_baskets(name, baskets):
    with fim_sql.mine(DATA / name, max_size=1, min_count=1) as result:
        assert result.summary["baskets"] == baskets


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("Groceries_dataset.csv", "--basket Member_number --basket Date --item itemDescription"),
        ("online_retail.csv.gz", "--basket InvoiceNo --item StockCode"),
        ("mushrooms.csv", "--layout categorical"),
    ],
)
def test_ambiguous_files_suggest_the_missing_options(name, advice):
    assert advice in run_cli("mine", DATA / name, status=3).stderr
