"""What all questions share: labels, empty answers, errors, and both engines."""

from datetime import date

import duckdb
import pytest
from helpers import SPECIAL_ITEM_NAMES, fetch_rows, parse_baskets, run_cli
from shops import EXAMPLES

import fim_sql


def test_injected_effects_rank_first(example_result):
    [substitute], [sequence], [change] = map(
        fetch_rows,
        (
            example_result.substitutes(limit=1),
            example_result.next(limit=1),
            example_result.compare(split=date(2026, 3, 15), limit=1),
        ),
    )
    assert ({substitute["item"], substitute["other"]}, substitute["support_count"]) == (
        {"cola", "diet cola"},
        0,
    )
    assert (sequence["antecedent"], sequence["consequent_labels"]) == (["razor"], ["Razor blades x4"])
    assert ({*change["antecedent"], *change["consequent"]}, change["change"]) == (
        {"cream", "strawberries"},
        "stronger",
    )


def test_items_are_named_by_label_too(example_result):
    assert (
        fetch_rows(example_result.related(item="Razor"))
        == fetch_rows(example_result.related(item="razor"))
        != []
    )
    assert (
        fetch_rows(example_result.baskets(containing="Razor"))
        == fetch_rows(example_result.baskets(containing="razor"))
        != []
    )
    assert [row["other"] for row in fetch_rows(example_result.substitutes(item="Diet cola 2 l"))] == ["cola"]


def test_special_item_names_stay_text():
    result = fim_sql.mine([SPECIAL_ITEM_NAMES] * 2 + [["x"]], max_size=2, min_count=2)
    assert {row["related"] for row in fetch_rows(result.related(item=SPECIAL_ITEM_NAMES[1], limit=11))} == {
        *SPECIAL_ITEM_NAMES
    } - {SPECIAL_ITEM_NAMES[1]}
    assert [row["items"] for row in fetch_rows(result.baskets(containing=SPECIAL_ITEM_NAMES))] == [
        sorted(SPECIAL_ITEM_NAMES)
    ] * 2
    assert fetch_rows(result.recommend(SPECIAL_ITEM_NAMES, fill=True))[0]["item"] == "x"


@pytest.mark.parametrize("command", ["recommend", "evaluate", "backtest"])
def test_holdout_baskets_may_be_in_the_database(command, example_db):
    later = EXAMPLES / "next_month.csv"
    with duckdb.connect(example_db) as db:
        db.execute("create or replace table later as from read_csv(?, all_varchar = true)", [str(later)])
    from_file = run_cli(command, example_db, later, "--limit", 3).stdout
    assert run_cli(command, example_db, "--table", "later", "--limit", 3).stdout == from_file
    assert run_cli(command, example_db, "--query", "from later", "--limit", 3).stdout == from_file


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("baskets --containing cola cream razor sardines", "No basket holds all of"),
        ("substitutes --min-expected 5000", "Lower --min-expected"),
        ("next --min-count 900", "Lower --min-count"),
        ("next --days 400", "Lower --days"),
        ("compare --split 2026-03-15 --min-lift 900", "Neither side has a rule"),
    ],
)
def test_an_empty_answer_has_its_reason(arguments, reason, example_db):
    command, *options = arguments.split()
    process = run_cli(command, example_db, *options)
    assert len(process.stdout.splitlines()) == 1
    assert reason in process.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare", "Give exactly one of"),
        ("compare --split 15/03/2026", "expected a date such as"),
        ("compare --split 2020-01-01", "They go from 2026-03-01"),
        ("compare --segments a a", "same name twice"),
        ("compare --segments a b c", "at most two names"),
        ("compare --runs fim", "two runs"),
        ("compare --split 2026-03-15 --items --min-lift 2", "--min-lift selects rules"),
        ("next --days 3 --min-days 4", "--min-days 4 exceeds --days 3"),
        ("next --days never", "--days never"),
        ("trends", "--item ITEM"),
        ("trends --item milk --with milk", "--with milk repeats"),
        ("trends --item milk --with mlik", "Did you mean 'milk'"),
        ("trends --item milk --every year", "day, week, month, quarter"),
        ("assortment", "--within COL"),
        ("assortment --within category --group diary", "Did you mean 'dairy'"),
        ("baskets milk", "Write --containing"),
        ("related --item mlik", "Did you mean 'milk'"),
        ("related --fallback colour", "no attribute 'colour'"),
        ("related --segment city", "mined with --by"),
        ("evaluate", "Give the baskets"),
        ("recommend --cart milk --table t", "either --cart or"),
    ],
)
def test_invalid_arguments_are_usage_errors(arguments, message, example_db):
    command, *options = arguments.split()
    assert message in run_cli(command, example_db, *options, status=2).stderr


@pytest.mark.parametrize(
    ("question", "options", "message"),
    [
        ("next", {}, "`customer=COL` and `time=COL`"),
        ("compare", {"split": "2024-01-01"}, "`time=COL`"),
        ("related", {"min_customers": 2}, "`customer=COL`"),
        ("find_trends", {"item": "A"}, "`time=COL`"),
        ("analyze_assortment", {"within": "category"}, "`customer=COL`"),
        ("compare", {"runs": ["a", "b"]}, "`db`"),
    ],
)
def test_a_missing_column_names_the_option_to_add(question, options, message):
    with pytest.raises(fim_sql.UsageError, match=message):
        getattr(fim_sql.mine(parse_baskets("AB*2")), question)(**options)


@pytest.mark.parametrize(("question", "advice"), [("substitutes", "`min_expected`"), ("next", "`min_count`")])
def test_too_many_results_are_refused_with_the_questions_own_parameter(question, advice, example_db):
    with fim_sql.load(example_db, max_results=20) as result, pytest.raises(fim_sql.LimitError, match=advice):
        getattr(result, question)()


def test_spark_gives_the_same_answers(spark, tmp_path):
    duckdb.read_csv(EXAMPLES / "orders.csv").write_parquet(str(tmp_path / "orders.parquet"))

    def collect_answers(**engine):
        options = {"basket": "order_id", "item": "product", "customer": "customer", "time": "ordered_at"}
        options |= {"attribute": "store", "stratify": "store", "value": "unit_price"}
        with fim_sql.mine(
            tmp_path / "orders.parquet", **options, min_count=30, max_size=2, **engine
        ) as result:
            answers = [
                result.related(limit=2),
                result.substitutes(),
                result.next(days=7, min_count=20, all=True),
                result.next(min_days=1),
                result.compare(split="2026-03-15", items=True),
                result.find_trends(item="strawberries", with_item="cream"),
                result.analyze_assortment(within="store"),
                result.compare(split="2026-03-15"),
                result.baskets(containing="razor"),
                result.backtest(EXAMPLES / "next_month.csv"),
                result.recommend(["razor", "cream"], fill=True, limit=12),
            ]
            return [
                [round(value, 6) if isinstance(value, float) else value for value in row.values()]
                for answer in answers
                for row in fetch_rows(answer)
            ]

    assert collect_answers(connection=spark, store=False) == collect_answers()
