"""Time `fim_mine_itemsets` against `fim_sql.mine`, on the same table of lines.

python benchmarks/sql_macros.py retail.dat=0.001 chess.dat=0.8
"""

import sys
import time
from collections.abc import Callable

import duckdb

import fim_sql

LOAD_LINES = """
    create or replace table lines as
    select basket, unnest(string_split(trim(line), ' ')) as item
    from read_csv(?, header = false, columns = {line: 'text'}) with ordinality as baskets(line, basket)
"""


def time_best_of_three(count_itemsets: Callable[[], int]) -> tuple[int, float]:
    durations = []
    for _ in range(3):
        start = time.perf_counter()
        itemset_count = count_itemsets()
        durations.append(time.perf_counter() - start)
    return itemset_count, min(durations)


def compare_miners(connection: duckdb.DuckDBPyConnection, path: str, min_support: str) -> str:
    connection.execute(LOAD_LINES, [path])

    def count_with_macro() -> int:
        query = (
            f"select items from fim_mine_itemsets('lines', 'basket', 'item', min_support := {min_support})"
        )
        return connection.sql(query).to_arrow_table().num_rows

    def count_with_mine() -> int:
        options = {"basket": "basket", "item": "item", "min_support": min_support, "no_rules": True}
        with fim_sql.mine(connection.table("lines"), **options) as result:
            return result.itemsets.to_arrow_table().num_rows

    expected_count, mine_seconds = time_best_of_three(count_with_mine)
    try:
        itemset_count, macro_seconds = time_best_of_three(count_with_macro)
    except duckdb.InvalidInputException as error:
        return f"{expected_count:,} itemsets, mine {mine_seconds:.2f} s, macro: {error}"
    assert itemset_count == expected_count
    return f"{expected_count:,} itemsets, mine {mine_seconds:.2f} s, macro {macro_seconds:.2f} s"


if __name__ == "__main__":
    with duckdb.connect() as connection:
        connection.execute(fim_sql.render_macros())
        for argument in sys.argv[1:]:
            print(argument, compare_miners(connection, *argument.rsplit("=", 1)), flush=True)
