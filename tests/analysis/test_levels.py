"""Questions at the level of an attribute."""

from pathlib import Path
from random import Random

import pytest
from helpers import fetch_counts, fetch_rows, parse_baskets, run_cli

import fim_sql
from fim_sql.errors import UsageError

ITEM_COUNT = 24
# Items 22 and 23 have no category.
PRODUCTS = [
    {"item": f"i{n}", "name": f"Name {n}", "category": f"c{n // 2}", "department": f"d{n // 8}"}
    for n in range(22)
]
OPTIONS = {
    "customer": "customer",
    "time": "day",
    "by": "store",
    "value": "price",
    "min_count": 15,
    "max_size": 3,
}


def generate_lines():
    """Categories c0 and c1 attract each other, c2 and c3 repel each other, and c5 follows c4."""
    random, lines, previous = Random(0), [], {}
    for order in range(1500):
        customer = order % 150
        items = {n for n in range(ITEM_COUNT) if random.random() < 0.12}
        if items & {0, 1}:
            items.add(random.choice([2, 3]))
        if items & {4, 5}:
            items -= {6, 7}
        if previous.get(customer, set()) & {8, 9}:
            items.add(random.choice([10, 11]))
        previous[customer] = items
        day = f"2026-01-{order // 150 + 1:02}"
        lines += [(order, n, customer, day, f"s{customer % 2}", random.randint(1, 9)) for n in sorted(items)]
    return lines


def write_lines(path, name_item):
    rows = [(order, name_item(n), *fields) for order, n, *fields in generate_lines()]
    path.write_text(
        "order_id,product,customer,day,store,price\n"
        + "".join(f"{','.join(map(str, row))}\n" for row in rows)
    )
    return path


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A stored run of items, and a run of lines in which each item was replaced by its category."""
    directory = tmp_path_factory.mktemp("levels")
    items = write_lines(directory / "items.csv", lambda n: f"i{n}")
    categories = write_lines(
        directory / "categories.csv", lambda n: f"c{n // 2}" if n < 22 else "(uncategorized)"
    )
    departments = [{"item": f"c{n}", "department": f"d{n // 4}"} for n in range(11)]
    fim_sql.mine(items, products=PRODUCTS, label="name", db=directory / "a.duckdb", **OPTIONS).close()
    with (
        fim_sql.load(directory / "a.duckdb") as stored,
        fim_sql.mine(categories, products=departments, **OPTIONS) as expected,
    ):
        yield stored, expected


@pytest.mark.parametrize(
    ("question", "arguments"),
    [
        ("find_itemsets", {"containing": "c0"}),
        ("find_rules", {"across": "department", "measures": "all"}),
        ("find_rules", {"min_confidence": 0.05, "antecedent": "c1", "segment": "s1"}),
        ("best_rules", {"limit": 1}),
        ("baskets", {"containing": ["c0", "c5"]}),
        ("related", {"within": "department"}),
        ("substitutes", {}),
        ("compare", {"split": "2026-01-06"}),
        ("compare", {"segments": "s0", "items": True}),
        ("next", {}),
        ("find_trends", {"item": "c0", "with_item": "c1", "every": "day"}),
        ("analyze_assortment", {"within": "department"}),
        ("find_clusters", {}),
    ],
)
def test_a_question_at_a_level_equals_that_of_a_run_of_the_categories(runs, question, arguments):
    stored, expected = runs
    expected_rows = fetch_rows(getattr(expected, question)(**arguments))
    assert fetch_rows(getattr(stored, question)(level="Category", **arguments)) == expected_rows != []


def test_a_level_shows_an_association_that_is_spread_over_items(runs):
    [finding] = fetch_rows(runs[0].best_rules(1, level="category"))
    assert {*finding["antecedent"], *finding["consequent"]} == {"c0", "c1"}
    assert "antecedent_labels" in runs[0].best_rules(1).columns


def test_two_runs_are_compared_at_a_level(working_directory):
    products = [{"item": item, "kind": kind} for item, kind in zip("ABCD", "xxyy", strict=True)]
    for name, baskets in {"first": "AC*20 BD*20", "second": "A*20 D*20 BC*5"}.items():
        fim_sql.mine(parse_baskets(baskets), products=products, min_count=2, db="a.duckdb", name=name).close()
    with fim_sql.load("a.duckdb", name="first") as result:
        rows = fetch_rows(result.compare(runs=["first", "second"], level="kind"))
    assert {(row["support_count_a"], row["support_count_b"]) for row in rows} == {(40, 5)}


def test_the_columns_of_categories_are_levels():
    categories = [
        {"item": item, "shelf": shelf, "aisle": "p"} for item, shelf in zip("ABC", "xxy", strict=True)
    ]
    with fim_sql.mine(parse_baskets("AC*3 BC*2 AB"), categories=categories, min_count=1) as result:
        assert fetch_counts(result.find_itemsets(level="shelf")) == {"x": 6, "y": 5, "xy": 5}
        assert len(result.find_rules(level="shelf", within="aisle")) == 2
        with pytest.raises(UsageError, match=r"It has 'shelf', 'aisle'\. Did you mean 'shelf'"):
            result.related(level="shelv")
    with pytest.raises(UsageError, match="`level='shelf'` needs the items' attributes"):
        fim_sql.mine([["A"]]).related(level="shelf")


def test_a_dense_level_is_limited_in_size():
    baskets = [[f"{kind}-{order}" for kind in range(25)] for order in range(5)]
    products = [{"item": item, "kind": item.partition("-")[0]} for basket in baskets for item in basket]
    with fim_sql.mine(baskets, products=products, min_count=2) as result:
        assert len(result.find_itemsets(level="kind")) == 25 + 300 + 2300
        assert "at most 3 items" in " ".join(result.notes)


def test_a_category_that_is_named_like_an_item_does_not_take_its_label(working_directory):
    Path("products.csv").write_text("sku,name,aisle\n1,Tea,2\n2,Jam,1\n")
    with fim_sql.mine(
        [[1, 2], [1]], products="products.csv", label="name", min_count=1, db="a.duckdb"
    ) as result:
        assert result.readable(result.find_itemsets(level="aisle"), 1)[0]["items"] == ["2"]
    assert "Tea" not in run_cli("rules", "a.duckdb", "--level", "aisle").stdout
