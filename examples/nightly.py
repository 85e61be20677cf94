"""Load the day's orders and refresh the rules in one transaction: readers see both or neither.

Usage: python nightly.py ORDERS.csv SHOP.duckdb
"""

import logging
import sys

import duckdb

import fim_sql

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(name)s %(message)s")
orders, database = sys.argv[1:]

with duckdb.connect(database) as connection:
    connection.begin()
    connection.execute(
        "create or replace table order_lines as from read_csv(?, all_varchar = true)", [orders]
    )
    try:
        with fim_sql.mine(
            table="order_lines",
            connection=connection,
            name="nightly",
            basket="order_id",
            item="product",
            min_support="2%",
            min_confidence="30%",
        ) as result:
            summary = result.summary
    except fim_sql.FimSqlError as error:
        connection.rollback()
        logging.error("Last night's rules stay: %s", error)
        sys.exit(error.exit_status)
    connection.commit()

print(f"{summary['rules']} rules from {summary['baskets']} baskets")
