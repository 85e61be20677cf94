"""A report holds no literal from the user's SQL."""

import zipfile

import duckdb
import pytest

import fim_sql

LINES = """
create table lines as
select basket, item, 'user' || basket % 3 || '@example.org' as email, 2.5 as price, 'north' as "Sales channel"
from range(12) as baskets(basket), (values ('tea'), ('milk')) as items(item)
"""


@pytest.mark.parametrize(
    ("options", "expected_setting"),
    [
        ({"where": "email <> 'zq9@example.org' and basket <> 98765432"}, "email, basket"),
        ({"where": '"Sales channel" not like $$zq9%$$ -- not zq9'}, "Sales channel"),
        ({"where": "98765432 > 1"}, "a condition"),
        ({"query": "select *, 'zq9' as tag from lines where email <> 'zq9@example.org'"}, "email"),
        ({"by": "email = 'zq9@example.org'"}, "an expression of email"),
        ({"by": "Sales channel"}, "Sales channel"),
        ({"value": "case when basket = 98765432 then 0 else price end"}, "an expression of basket, price"),
        ({"value": "price * basket"}, "price * basket"),
    ],
)
def test_a_report_names_columns_but_no_literals(working_directory, options, expected_setting):
    connection = duckdb.connect()
    connection.sql(LINES)
    source = {} if "query" in options else {"table": "lines"}
    result = fim_sql.mine(
        connection=connection, store=False, basket="basket", item="item", min_count=2, **source, **options
    )
    page = result.report("r.html").read_text("utf-8").partition('id="plotly"')[0]
    with zipfile.ZipFile(result.report("r.xlsx")) as parts:
        workbook = b"".join(map(parts.read, parts.namelist())).decode()
    for text in (page, workbook):
        assert f">{expected_setting}<" in text
        assert "zq9" not in text
        assert "98765432" not in text


def test_the_description_of_chance_has_no_literal_of_a_stratum(working_directory):
    connection = duckdb.connect()
    connection.sql(LINES)
    result = fim_sql.mine(
        connection.table("lines"),
        basket="basket",
        item="item",
        min_count=2,
        stratify="email in ('zq9', 'user1@example.org')",
    )
    page = result.report("r.html").read_text("utf-8").partition('id="plotly"')[0]
    assert "an expression of email." in page
    assert "zq9" not in page
