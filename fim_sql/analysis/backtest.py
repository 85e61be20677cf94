"""Hide one item of each later basket, and measure how often each recommendation method finds it."""

from dataclasses import replace

from fim_sql.analysis.holdout import read_plain_holdout
from fim_sql.analysis.item_similarity import ItemSimilarityRecommender
from fim_sql.analysis.recommend import RuleIndex
from fim_sql.analysis.selection import (
    format_time,
    select_product_baskets,
    select_product_items,
    split_periods,
)
from fim_sql.config.mining import MiningConfig
from fim_sql.config.queries import BacktestQuery
from fim_sql.config.rules import RuleConfig
from fim_sql.diagnostics import warn_data_quality
from fim_sql.engines import Query, Relation, Table
from fim_sql.mining import find_itemsets
from fim_sql.rules.filters import Rules
from fim_sql.rules.generation import RuleInputs, generate_rules
from fim_sql.storage.result_store import ResultStore
from fim_sql.storage.run import Run
from fim_sql.transactions import Transactions
from fim_sql.transactions.categories import add_relatives
from fim_sql.transactions.item_lookup import normalize_item_name

DEFAULT_LIMIT = 10
# Where keys are row numbers, this share of another file's baskets may match the run's by chance.
MAX_CHANCE_OVERLAP = 0.05


class TrainingRun(Run):
    """Some baskets of a run, which are mined again with its options. Items keep their codes."""

    def __init__(self, full_run: Run, transactions: Transactions) -> None:
        super().__init__(
            full_run.engine, replace(full_run.metadata, has_all_subsets=False), full_run.result_limit
        )
        self._full_run = full_run
        self._transactions = _renumber_segments(transactions) if transactions.is_segmented else transactions

    def get_transactions(self) -> Transactions:
        return self._transactions

    def get_rules(self, options: RuleConfig | None = None) -> Rules:
        """The rules of the full run would leak the test baskets."""
        source = replace(self._transactions, has_values=False)
        if hierarchy := self.null_model.hierarchy:
            source = add_relatives(source, select_product_items(self), hierarchy)
        overrides = {"no_rules": False, "max_results": int(self.result_limit.limit)}
        itemsets = find_itemsets(source, MiningConfig.from_mapping({**self.options, **overrides}))
        config = RuleConfig.from_mapping(self.options)
        config = replace(config, max_consequent=itemsets.max_consequent or config.max_consequent)
        rules = generate_rules(RuleInputs.from_itemsets(itemsets), config).rules
        return Rules(self.engine, rules, itemsets.items, self.is_segmented, has_values=False, run=self)

    def _load_table(self, suffix: str) -> Table:
        return self._transactions.segments if suffix == "segments" else self._full_run.get_table(suffix)


def run_backtest(run: Run, store: ResultStore, query: BacktestQuery, notes: list[str]) -> Query:
    """Return a row for each method, with how often it recommends the hidden item of a test basket.

    With `query.split`, the run's earlier baskets are mined again, and its later ones are the test."""
    engine, limit = run.engine, query.limit or DEFAULT_LIMIT
    if query.split:
        training, test = split_periods(run, run.get_transactions(), query.split, notes)
        notes.append(
            f"Trained on the {training.baskets.row_count:,} baskets before {format_time(query.split)}."
        )
        run, test = TrainingRun(run, training), select_product_baskets(run, test, None)
        items = engine.create(
            "analysis/backtest.select_sold_items", items=test.items, baskets=training.baskets
        )
        carts = _build_test_carts(run, test, items, None, query.segment)
    else:
        test, items = read_plain_holdout(run, store, query, notes), select_product_items(run)
        roll_up = run.get_table("categories") if "roll_up" in run.options else None
        carts = _build_test_carts(run, test, items, roll_up, query.segment)
        _warn_of_overlap(run, carts, notes)

    recommender = ItemSimilarityRecommender(run)
    rankings = {
        "rules": _rank_by_rules(run, carts, limit, query.segment),
        "related": recommender.rank_items(carts, limit),
        "popular": recommender.rank_items(carts, limit, "popular"),
    }
    if run.has_customers and test.has_customers:
        rankings["history"] = recommender.rank_items(carts, limit, "history", uses_history=True)
        rankings["personalized"] = recommender.rank_items(carts, limit, uses_history=True)
    scores = [
        engine.create(
            "analysis/backtest.score_method",
            method=method,
            position=position,
            ranked=ranked,
            carts=carts,
            items=items,
        )
        for position, (method, ranked) in enumerate(rankings.items())
    ]
    recommender.drop_tables()
    if query.split:
        run.null_model.drop_tables()

    if not carts.row_count:
        notes.append("No basket has two items, so none can be hidden.")
    elif miss_count := engine.fetch_one(
        "analysis/backtest.count_unknown_hidden_items", carts=carts
    ).cart_count:
        notes.append(f"The run never saw {miss_count:,} of the {carts.row_count:,} hidden items: all misses.")
    return engine.query("analysis/backtest.list_scores", scores=engine.union(scores))


def _build_test_carts(
    run: Run, test: Transactions, known_items: Table, roll_up: Relation | None, segment: str | None
) -> Table:
    """Return a cart for each basket of `test` with one item hidden, and drop `test.baskets`."""
    engine = run.engine
    item_keys = engine.create(
        "analysis/backtest.compute_item_keys",
        items=test.items,
        known_items=known_items,
        roll_up=roll_up,
        excluded_names=[
            normalize_item_name(name, run.ignores_case) for name in run.options.get("exclude", ())
        ],
        ignores_case=run.ignores_case,
    )
    carts = engine.create(
        "analysis/backtest.hide_items",
        source=test,
        item_keys=item_keys,
        segments=run.get_table("segments"),
        segment=segment,
    )
    engine.drop(test.baskets)
    return carts


def _warn_of_overlap(run: Run, carts: Table, notes: list[str]) -> None:
    baskets = run.get_transactions().baskets
    mined_count = run.engine.fetch_one(
        "analysis/backtest.count_mined_carts", carts=carts, baskets=baskets
    ).cart_count
    if mined_count > carts.row_count * MAX_CHANCE_OVERLAP:
        warn_data_quality(
            notes,
            f"The run was mined from {mined_count:,} of these {carts.row_count:,} baskets, so the "
            "rates are too high. "
            "Test on later baskets, or mine with `time` and give `split=DATE` instead of the file.",
        )


def _rank_by_rules(run: Run, carts: Table, limit: int, segment: str | None) -> Query:
    engine, index = run.engine, RuleIndex.build(run, "confidence", segment)
    if members := run.null_model.category_members:
        carts = engine.create("analysis/backtest.add_categories", carts=carts, members=members)
    choices = index.choose_for_baskets(replace(run.get_transactions(), baskets=carts), limit)
    return engine.query("analysis/backtest.rank_offers", choices=choices, offers=index.offers)


def _renumber_segments(transactions: Transactions) -> Transactions:
    """Number the segments that have training baskets without gaps, since counting indexes arrays by id."""
    engine = transactions.engine
    segments = engine.create("analysis/backtest.renumber_segments", segments=transactions.segments)
    baskets = engine.create(
        "analysis/backtest.renumber_baskets",
        baskets=transactions.baskets,
        columns=[column.name for column in engine.describe_columns(transactions.baskets)],
        segments=segments,
    )
    return replace(transactions, segments=segments, baskets=baskets)
