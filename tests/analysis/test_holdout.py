"""Holdout baskets are read with the run's stored input plan."""

import json
import re

import pytest
from basket_samples import CATEGORICAL
from helpers import fetch_rows
from reading import RAGGED, write_file

import fim_sql
from fim_sql.transactions import InputPlan

pytestmark = pytest.mark.usefixtures("working_directory")


HEADER = "order,item,status\n"
TRAINING = HEADER + "1,a,ok\n1,b,ok\n2,a,ok\n2,b,ok\n3,c,ok\n3,a,ok\n4,a,void\n"
HOLDOUT = HEADER + "5,a,ok\n5,b,ok\n6,a,void\n6,c,void\n7,a,ok\n"


def store_run(text, **options):
    fim_sql.mine(write_file(text, "training.csv"), min_count=2, db="run.duckdb", **options).close()
    return fim_sql.load("run.duckdb")


def count_hits(result, source, antecedent="a", **options):
    """Return how often the one rule with `antecedent` fired, and how often it hit."""
    [rule] = (
        row for row in fetch_rows(result.evaluate(source, **options)) if row["antecedent"] == [antecedent]
    )
    return rule["fired"], rule["hits"]


def test_the_runs_filter_applies_unless_it_is_replaced():
    result, path = store_run(TRAINING, where="status = 'ok'"), write_file(HOLDOUT)
    assert count_hits(result, path) == (2, 1)
    assert "Applied the run's `where=" in " ".join(result.notes)
    assert count_hits(result, path, where="true") == (3, 1)
    assert "`where" not in " ".join(result.notes)
    assert {row["basket"] for row in fetch_rows(result.recommend(path))} <= {"5", "7"}
    assert "7" in {row["basket"] for row in fetch_rows(result.recommend(path))}
    assert {row["baskets"] for row in fetch_rows(result.backtest(path))} == {1}


@pytest.mark.parametrize(
    "text", [HEADER + "8,a,void\n", "order,item,state\n8,a,void\n"], ids=["no row", "no column"]
)
def test_a_filter_that_cannot_apply_stops_with_a_hint_that_works(text):
    result = store_run(TRAINING, where="status = 'ok'")
    with pytest.raises(fim_sql.FimSqlError, match="add `where='true'`"):
        result.evaluate(write_file(text))
    assert count_hits(result, write_file(text), where="true") == (1, 0)


def test_bare_baskets_have_nothing_to_filter():
    result = store_run(TRAINING, where="status = 'ok'")
    assert count_hits(result, [["a", "b"], ["a"]]) == (2, 1)
    assert count_hits(result, write_file("order,item\n1,a\n")) == (1, 0)


def test_the_runs_date_format_resolves_an_ambiguous_holdout():
    training = "order,item,day\n1,a,31/01/2024\n1,b,31/01/2024\n2,a,30/01/2024\n2,b,30/01/2024\n"
    result = store_run(training, where="month(day) = 1")
    assert count_hits(
        result, write_file("order,item,day\n3,a,02/01/2024\n4,a,01/02/2024\n4,b,01/02/2024\n")
    ) == (
        1,
        0,
    )


def test_the_runs_separator_and_quantity_pattern_apply():
    training = 'id,items\n1,"1 x Milk, 2%;2 x bun"\n2,"3 x Milk, 2%;1 x bun"\n3,1 x tea;1 x bun\n'
    result = store_run(training, **RAGGED, item="items")
    assert count_hits(result, write_file('id,items\n4,"5 x Milk, 2%"\n'), "Milk, 2%") == (1, 0)


@pytest.mark.parametrize(("keep_returns", "expected"), [(False, (2, 1)), (True, (2, 2))])
def test_returns_are_treated_as_in_the_run(keep_returns, expected):
    result = store_run(
        TRAINING.replace("status", "qty").replace("ok", "1").replace("void", "1"), keep_returns=keep_returns
    )
    assert count_hits(result, write_file("order,item,qty\n5,a,1\n5,b,-1\n6,a,1\n6,b,1\n")) == expected


def test_a_categorical_run_reads_a_holdout_of_flags_as_categorical():
    result = store_run("x,y\nyes,no\nyes,no\nmaybe,yes\n", **CATEGORICAL)
    assert count_hits(result, write_file("x,y\nyes,no\nyes,yes\n"), "x=yes") == (2, 1)


def test_an_id_column_does_not_merge_holdout_rows():
    result = store_run("customer_id,a,b\n7,1,1\n8,1,1\n9,0,1\n")
    assert count_hits(result, write_file("customer_id,a,b\n7,1,0\n7,0,1\n")) == (1, 0)


def test_the_plan_survives_json():
    options = {"where": "status = 'ok'", "stratify": "status", "key_scope": "all", "delimiter": ","}
    plan = fim_sql.mine(write_file(TRAINING), min_count=2, **options)._run.input_plan
    assert (plan.columns.basket, plan.columns.item, plan.options.stratify) == (
        ("order",),
        ("item",),
        ("status",),
    )
    assert (
        InputPlan.from_json(json.loads(json.dumps(plan.to_json())))
        == plan
        == store_run(TRAINING, **options)._run.input_plan
    )


def test_a_plan_from_recorded_options_keeps_the_old_defaults():
    plan = InputPlan.from_options(
        {"layout": "long", "basket": ["order"], "item": "item", "time": "day", "sheet": "May"}
    )
    assert (plan.columns.item, plan.options.time, plan.dialect.sheets) == (("item",), ("day",), ("May",))
    assert (plan.keep_returns, plan.key_scope) == (True, "all")


def drop_status(text):
    return re.sub(r",(status|ok|void)\n", "\n", text)


def test_a_filter_on_the_products_applies():
    products = write_file("item,aisle\na,food\nb,food\nc,home\nd,home\n", "products.csv")
    result = store_run(drop_status(TRAINING), products=products, where="aisle = 'food'")
    rules = fetch_rows(result.evaluate(write_file("order,item\n5,a\n5,b\n6,a\n7,d\n")))
    assert {rule["holdout_lift"] for rule in rules} == {1}  # The basket 7 is not counted.


def test_a_filter_on_the_orders_applies_to_the_orders_of_the_holdout():
    orders = write_file("order,status\n1,ok\n2,ok\n3,ok\n4,void\n", "orders.csv")
    result, path = (
        store_run(drop_status(TRAINING), orders=orders, where="status = 'ok'"),
        write_file(drop_status(HOLDOUT)),
    )
    with pytest.raises(fim_sql.FimSqlError, match="with `orders=FILE`"):
        result.evaluate(path)
    assert count_hits(result, path, orders=write_file("order,status\n5,ok\n6,void\n7,ok\n", "later.csv")) == (
        2,
        1,
    )
