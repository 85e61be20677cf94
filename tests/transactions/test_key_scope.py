"""Equal basket keys in several files or sheets."""

import pytest
from basket_samples import EXPECTED, LINES, format_rows, parse_hints
from helpers import fetch_baskets
from reading import mine_items, write_file, write_workbook

from fim_sql.errors import InputError

pytestmark = pytest.mark.usefixtures("working_directory")


NORTH = [("order_id", "product"), (1, "tea"), (1, "jam"), (2, "tea"), (2, "bun"), (3, "jam")]
SOUTH = [("order_id", "product"), (1, "soap"), (1, "towel"), (2, "soap"), (3, "towel"), (3, "brush")]


def save_files(*tables):
    return [write_file(format_rows(rows), f"till{number}.csv") for number, rows in enumerate(tables)]


@pytest.mark.parametrize(
    "save_source",
    [
        lambda: {"source": save_files(NORTH, SOUTH)},
        lambda: {"source": save_files(NORTH, [row[::-1] for row in SOUTH])},
        lambda: {"source": write_workbook("a.xlsx", North=NORTH, South=SOUTH), "sheet": ["North", "South"]},
    ],
    ids=["one scan", "two scans", "sheets"],
)
def test_tills_that_share_keys_are_refused_with_hints_that_work(save_source):
    options = save_source()
    with pytest.raises(InputError, match="Cannot infer `key_scope`") as raised:
        mine_items(**options)
    separate, merged = (mine_items(**options, **hint) for hint in parse_hints(str(raised.value)))
    assert (separate.summary["baskets"], merged.summary["baskets"]) == (6, 3)
    assert ["jam", "tea"] in fetch_baskets(separate)
    assert ["jam", "soap", "tea", "towel"] in fetch_baskets(merged)


def test_a_key_starts_with_its_file_name_under_file_scope():
    result = mine_items(save_files(NORTH[:2], [*SOUTH[:2], ("NULL", "jam")]), key_scope="file")
    assert sorted(result.transactions.fetchall()) == [("till0.csv | 1", "tea"), ("till1.csv | 1", "soap")]


@pytest.mark.parametrize(
    "pieces",
    [
        [LINES[:2], LINES[2:7], LINES[7:]],
        [sorted(LINES, key=lambda line: line[1])[start::2] * 2 for start in (0, 1)],
    ],
    ids=["split within baskets", "lines not adjacent"],
)
def test_pieces_of_one_export_need_no_key_scope(pieces):
    result = mine_items(save_files(*([("order", "item"), *lines] for lines in pieces)))
    assert (result.summary["baskets"], fetch_baskets(result)) == EXPECTED


def test_two_customers_under_one_key_suggest_key_scope():
    paths = save_files(*([("order", "item", "buyer"), (1, "tea", buyer)] for buyer in ("ann", "bob")))
    with pytest.raises(InputError, match=r"two customers.*`key_scope='file'`"):
        mine_items(paths, customer="buyer")
    assert mine_items(paths, customer="buyer", key_scope="file").summary["baskets"] == 2
