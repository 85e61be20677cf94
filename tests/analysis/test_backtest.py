"""`backtest` against brute force, and its worked examples."""

from collections import Counter, defaultdict
from datetime import timedelta

import pytest
import recommenders
import shops
from helpers import fetch_rows, parse_baskets
from recommenders import build_recommenders
from shops import EXAMPLES, count_items

import fim_sql


@pytest.mark.parametrize(("limit", "segment"), [(2, None), (4, "north")])
def test_scores_match_oracle(shop, limit, segment, tmp_path):
    segment, later = segment if shop.is_segmented else None, shops.generate_baskets(5, 80, "ABCDZEFGHIJKL")
    tested, ranks, offered = 0, Counter(), defaultdict(set)
    for name, baskets in shop.group_by_segment(later, only=segment).items():
        methods = build_recommenders(shop, shop.group_by_segment()[name], limit)
        for basket in (basket for basket in baskets if len(basket.items) > 1):
            tested, hidden = tested + 1, recommenders.choose_hidden_item(basket)
            for method, recommend in methods.items():
                items = recommend(basket.items - {hidden}, basket.customer)
                offered[method].update(items)
                ranks.update((method, rank) for rank, item in enumerate(items, 1) if item == hidden)
    expected = [
        {
            "method": method,
            "baskets": tested,
            "hit_rate": sum(ranks[method, rank] for rank in range(1, limit + 1)) / tested,
            "mrr": pytest.approx(sum(ranks[method, rank] / rank for rank in range(1, limit + 1)) / tested),
            "coverage": len(items) / len(count_items(shop.baskets)),
        }
        for method, items in offered.items()
    ]
    source = shops.write_baskets(later, tmp_path / "later.csv")
    assert fetch_rows(shop.result.backtest(source, limit=limit, segment=segment)) == expected


def test_categories_are_neither_offered_nor_hidden_nor_given_away():
    categories = {"A": ["x"], "B": ["y"], "C": ["y"], "D": ["z"]}
    result = fim_sql.mine(parse_baskets("AB*5 CD*5"), categories=categories, min_count=2)
    assert {row[side] for row in fetch_rows(result.related()) for side in ("item", "related")} == set("ABCD")
    scores = {row["method"]: row for row in fetch_rows(result.backtest(parse_baskets("AB*4 A")))}
    assert (scores["related"]["baskets"], scores["related"]["mrr"], scores["rules"]["hit_rate"]) == (4, 1, 1)


def test_a_backtest_rolls_up_and_excludes_as_the_run_did():
    categories = {"A": ["x"], "a": ["x"], "B": ["y"], "C": ["z"], "D": ["z"]}
    result = fim_sql.mine(
        parse_baskets("AB*5 CD*5"), categories=categories, roll_up="level1", exclude="D", min_count=2
    )
    scores = fetch_rows(result.backtest(parse_baskets("aB*3 Aa AD"), limit=1))
    assert [(row["baskets"], row["hit_rate"]) for row in scores[:2]] == [(3, 1), (3, 1)]


def test_an_item_that_the_run_never_saw_is_a_miss():
    result = fim_sql.mine(parse_baskets("AB*5"))
    assert [
        (row["baskets"], row["hit_rate"]) for row in fetch_rows(result.backtest(parse_baskets("YZ*4")))
    ] == [(4, 0)] * 3
    assert "never saw 4 of the 4" in result.notes[-1]


def test_batching_does_not_change_the_scores(example_result, monkeypatch):
    unbatched = fetch_rows(example_result.backtest(EXAMPLES / "next_month.csv"))
    monkeypatch.setattr(
        "fim_sql.analysis.item_similarity.CONTRIBUTIONS_PER_CART",
        example_result._run.engine.max_array_size // 100,
    )
    assert fetch_rows(example_result.backtest(EXAMPLES / "next_month.csv")) == unbatched


def test_an_export_never_replaces_the_file_that_a_query_reads(example_db, working_directory):
    (working_directory / "later.csv").write_text(text := "order_id,product\n1,milk\n1,bread\n")
    with fim_sql.load(example_db) as result, pytest.raises(fim_sql.FimSqlError, match=r"later\.csv"):
        result.backtest(query="from 'later.csv'", out="later.csv")
    assert (working_directory / "later.csv").read_text() == text


SPLIT = shops.START + timedelta(days=20)
CATEGORIES = {item: ["xyz"[index % 3]] for index, item in enumerate(shops.ITEMS)}


@pytest.fixture
def files(tmp_path):
    """The store that sorts first, and the item Z, appear only after the split."""
    baskets = shops.generate_baskets(3, 200)
    earlier = [basket for basket in baskets if basket.time and basket.time < SPLIT]
    later = [basket for basket in baskets if basket.time and basket.time >= SPLIT]
    later[:9] = [basket._replace(store="east", items=basket.items | {"Z"}) for basket in later[:9]]
    parts = {"earlier": earlier, "later": later, "full": earlier + later}
    return {name: shops.write_baskets(part, tmp_path / f"{name}.csv") for name, part in parts.items()}


@pytest.mark.parametrize(
    "options",
    [
        {"by": "store", "min_support": "5%", "value": "basket"},
        {"categories": CATEGORIES, "top": 40, "exclude": "B"},
        {"categories": CATEGORIES, "roll_up": "level1", "only": "closed"},
    ],
    ids=["segments", "categories", "rolled up"],
)
def test_nothing_from_the_split_on_is_trained_on(files, options):
    options = {**shops.COLUMNS, "time": "time", **options}
    full, earlier = (fim_sql.mine(files[name], **options) for name in ("full", "earlier"))
    expected = fetch_rows(earlier.backtest(files["later"], limit=2))
    assert all(0 < row["hit_rate"] < 1 for row in expected)
    assert fetch_rows(full.backtest(split=SPLIT, limit=2)) == expected
    assert full.notes[-1] == earlier.notes[-1]


def test_a_split_leaves_only_its_answer_behind(files):
    result = fim_sql.mine(files["full"], **shops.COLUMNS, time="time", categories=CATEGORIES, min_count=40)
    tables = []
    for _ in range(2):
        result.backtest(split=SPLIT)
        tables.append(len(result._run.engine.connection.sql("from duckdb_tables()")))
    assert tables[1] == tables[0] + 1


def test_baskets_that_were_mined_are_pointed_out(files):
    result = fim_sql.mine(files["earlier"], **shops.COLUMNS, min_count=10)
    [later, *_] = fetch_rows(result.backtest(files["later"]))
    assert not any("too high" in note for note in result.notes)
    [full, *_] = fetch_rows(result.backtest(files["full"]))
    assert f"mined from {full['baskets'] - later['baskets']} of these {full['baskets']}" in result.notes[0]
    for options, message in [({}, "either later baskets"), ({"split": SPLIT}, "Mine again with `time")]:
        with pytest.raises(fim_sql.UsageError, match=message):
            result.backtest(**options)
