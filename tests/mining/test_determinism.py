"""The same input gives the same ids, order and bytes, at any thread count and on any night."""

import random
from pathlib import Path

import duckdb
import pytest
from helpers import fetch_rows, parse_baskets
from jobs import OBJECTS, ORDERS, SHAPE

import fim_sql

WITHOUT_TIMES = {"run": "baskets, itemsets, rules", "levels": "size, candidates, pruned, frequent"}
# These hold the run's id, or have no fixed order.
VARYING = ("basket_codes", "item_weights", "rule_items", "rule_history", "identity")
PUBLIC = [suffix for suffix in OBJECTS if suffix not in VARYING]


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    """Enough row groups that threads share the work."""
    path = tmp_path_factory.mktemp("lines") / "lines.parquet"
    duckdb.sql(
        "select i % 60000 as order_id, 's' || i % 3 as store, (i % 997) / 100 as price, "
        "'p' || floor(80 * pow(hash(i) % 1000 / 1000, 2))::int as product from range(300000) as t(i)"
    ).write_parquet(str(path), row_group_size=20_000)
    return path


@pytest.mark.parametrize(
    "options", [{"min_count": 60, "algorithm": "pcy"}, {"top": 300, "by": "store", "value": "price"}]
)
def test_tables_and_exports_are_the_same_at_any_thread_count(working_directory, lines, options):
    def read_outputs(threads):
        db, files = f"{threads}.duckdb", [Path(name) for name in ("a.parquet", "b.csv", "c.jsonl", "d.xlsx")]
        outputs = {"itemsets_out": files[0], "rules_out": files[1], "db": db}
        with fim_sql.mine(lines, **SHAPE, **options, **outputs, threads=threads) as result:
            result.find_rules(measures="all", out=files[2])
            result.find_itemsets(limit=200, out=files[3])
        found = {file.name: file.read_bytes() for file in files}
        with duckdb.connect(db, config={"threads": threads}) as connection:
            for suffix in PUBLIC:
                connection.table(f"fim_{suffix}").select(WITHOUT_TIMES.get(suffix, "*")).write_csv(
                    "table.csv"
                )
                found[suffix] = Path("table.csv").read_bytes()
        return found

    one, several = read_outputs(1), read_outputs(5)
    assert [name for name in one if one[name] != several[name]] == []
    assert one["b.csv"].count(b"\n") > 200


def test_a_parquet_file_of_many_row_groups_has_the_same_bytes(working_directory):
    source = [range(18), range(3, 19), range(9, 24), [30]]
    for threads in (1, 2, 5):
        fim_sql.mine(source, min_count=1, threads=threads, itemsets_out=f"{threads}.parquet").close()
    assert Path("1.parquet").read_bytes() == Path("2.parquet").read_bytes() == Path("5.parquet").read_bytes()
    counts = duckdb.read_parquet("5.parquet").fetchnumpy()["support_count"]
    assert (counts[:-1] >= counts[1:]).all()


def test_the_order_of_lines_does_not_matter(working_directory):
    header, *lines = ORDERS.read_text(encoding="utf-8").splitlines(keepends=True)
    random.Random(1).shuffle(lines)
    Path("shuffled.csv").write_text("".join([header, *lines]), encoding="utf-8")
    first, second = (fim_sql.mine(path, **SHAPE, min_count=10) for path in (ORDERS, "shuffled.csv"))
    assert first.rules.fetchall() == second.rules.fetchall()
    assert first.itemsets.fetchall() == second.itemsets.fetchall()


def test_a_rules_id_depends_on_its_content_alone():
    def find_rule_ids(notation, **options):
        found = fetch_rows(fim_sql.mine(parse_baskets(notation), min_count=2, **options).rules)
        return {(*row["antecedent"], ">", *row["consequent"]): row["rule_id"] for row in found}

    monday, tuesday = find_rule_ids("ABC*2 A*5"), find_rule_ids("ABCD*3 C*9 DE*4", algorithm="pcy")
    assert len(monday) == 12
    assert monday.items() <= tuesday.items()
    assert len(set(tuesday.values())) == len(tuesday)
