"""Encodings, and files that have a header but no rows."""

import pytest
from helpers import fetch_baskets, fetch_rows
from reading import get_error_message, mine_items, read_baskets, write_file, write_workbook

from fim_sql import InputError

pytestmark = pytest.mark.usefixtures("working_directory")


def format_lines(first_item, second_item):
    return f"order,item\n1,{first_item}\n1,{second_item}\n2,{first_item}\n"


@pytest.mark.parametrize(
    ("encoding", "items"),
    [
        ("cp1251", ["молоко", "хлеб"]),
        ("cp1253", ["γάλα", "ψωμί"]),
        ("cp1256", ["حليب", "خبز"]),
        ("gbk", ["牛奶", "面包"]),
        ("cp932", ["パン", "牛乳"]),
        ("cp949", ["식빵", "우유와 사과"]),
        ("cp1252", ["crème", "£5 voucher"]),
        ("utf-16-le", ["jam", "tea"]),
    ],
)
def test_the_encoding_is_detected(encoding, items):
    assert read_baskets(format_lines(*items).encode(encoding)) == (2, [items[:1], items])


@pytest.mark.parametrize("encoding", ["cp1250", "utf-8", "utf-8-sig", "utf-16"])
def test_a_named_encoding_applies_to_every_file_that_is_not_unicode(encoding):
    products = write_file("item,name\nłosoś,Łosoś wędzony\nżur,Żurek\n".encode(encoding), "products.csv")
    lines = write_file(format_lines("łosoś", "żur").encode("cp1250"))
    result = mine_items(lines, encoding="cp1250", products=products, label="name")
    labels = {row["item"]: row["label"] for row in fetch_rows(result.products)}
    assert labels == {"łosoś": "Łosoś wędzony", "żur": "Żurek"}


def test_a_named_encoding_applies_to_a_seven_bit_file():
    assert read_baskets(format_lines("パン", "牛乳").encode("iso2022_jp"), encoding="iso2022_jp")[1][0] == [
        "パン"
    ]


@pytest.mark.parametrize("options", [{}, {"time": "day"}, {"value": "day", "where": "day > 1"}], ids=str)
@pytest.mark.parametrize("text", ["order,item,day\n", "Sales\n\norder,item,day\n\n(0 rows)\n"])
def test_a_file_with_only_a_header_has_no_rows(text, options):
    assert "no rows of data in a.csv" in get_error_message(text, **options)


def test_a_sheet_with_only_a_header_has_no_rows():
    with pytest.raises(InputError, match=r"no rows of data in a\.xlsx"):
        mine_items(write_workbook("a.xlsx", lines=[["order", "item", "day"]]), time="day")


def test_a_file_with_only_a_header_is_ignored_beside_others():
    paths = [
        write_file("item;order;day\n", "1.csv"),
        write_file("order,item,day\n1,tea,2024-01-31\n", "2.csv"),
    ]
    assert fetch_baskets(mine_items(paths, time="day")) == [["tea"]]
