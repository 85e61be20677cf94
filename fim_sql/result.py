"""`Result`, which `mine` and `load` return: the tables of a run, and a method for each question."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Any, Self
lazy import html

lazy from duckdb import DuckDBPyRelation
lazy from pandas import DataFrame

from fim_sql.config.base import Number, OneOrMany
from fim_sql.config.locations import Location, PathOrUrl
from fim_sql.config.parsers import Bins
from fim_sql.config.queries import (
    DEFAULT_REPORT_RULE_COUNT,
    AssortmentQuery,
    BacktestQuery,
    BasketsQuery,
    CompareQuery,
    FindingsQuery,
    HoldoutQuery,
    ItemsetQuery,
    LevelQuery,
    ListingQuery,
    NextQuery,
    RecommendQuery,
    RelatedQuery,
    ReportConfig,
    RuleQuery,
    SubstitutesQuery,
    TrendsQuery,
)
from fim_sql.config.rules import DEFAULT_FINDING_COUNT
from fim_sql.diagnostics import log_step
from fim_sql.errors import UsageError
lazy from fim_sql.analysis.assortment import analyze_assortment
lazy from fim_sql.analysis.backtest import run_backtest
lazy from fim_sql.analysis.baskets import find_baskets
lazy from fim_sql.analysis.clusters import find_clusters
lazy from fim_sql.analysis.compare import compare_rules, merge_compared_products
lazy from fim_sql.analysis.compare_items import compare_items
lazy from fim_sql.analysis.evaluate import evaluate_rules
lazy from fim_sql.analysis.itemsets import list_itemsets
lazy from fim_sql.analysis.levels import LevelRun
lazy from fim_sql.analysis.next_visit import find_sequences
lazy from fim_sql.analysis.recommend import Recommender
lazy from fim_sql.analysis.substitutes import find_substitutes
lazy from fim_sql.analysis.trends import find_trends
lazy from fim_sql.analysis.unsold_products import include_unsold_products, list_related_products
lazy from fim_sql.engines import Relation
lazy from fim_sql.report import write_report
lazy from fim_sql.report.html import InlinePage, render_page
lazy from fim_sql.rules.findings import list_findings
lazy from fim_sql.storage.answers import export_answer, require_answer_outputs, store_answer
lazy from fim_sql.storage.cells import fetch_readable_rows, format_cell
lazy from fim_sql.storage.export import require_writable
lazy from fim_sql.storage.inputs import InputFiles
lazy from fim_sql.storage.mlxtend import build_mlxtend_frames
lazy from fim_sql.storage.result_store import ResultStore
lazy from fim_sql.storage.run import Run
lazy from fim_sql.storage.schema import PRODUCTS
lazy from fim_sql.transactions.products import Products


class Result:
    """The tables of a run, and its questions, as DuckDB relations (on Spark, as DataFrames).

    Every question takes `segment`, which selects one segment of a run that was mined with `by`; `limit`,
    which keeps the first rows; `out`, which exports them to a .parquet, .csv, .jsonl or .xlsx file; and
    `into`, which writes them to a table of the run's database, or of the PostgreSQL URL in `out`.
    `level` asks a question with each item replaced by that attribute, such as its category.
    """

    def __init__(self, run: Run, store: ResultStore) -> None:
        self._run, self._store = run, store
        self._is_closed, self._lock = False, threading.RLock()
        self._level_runs: dict[str, LevelRun] = {}
        self._level_listing: DuckDBPyRelation | None = None  # The last answer, if it lists attribute values.
        self.notes: list[str] = []
        """The notices of the last question, such as why its answer is empty."""

    @property
    def itemsets(self) -> DuckDBPyRelation:
        """A row for each selected itemset, most frequent first."""
        return self._get_relation("itemsets")

    @property
    def rules(self) -> DuckDBPyRelation:
        """A row for each rule, with every measure, highest lift first."""
        return self._get_relation("rules")

    @property
    def items(self) -> DuckDBPyRelation:
        """A row for each item, frequent or not."""
        return self._get_relation("items")

    @property
    def transactions(self) -> DuckDBPyRelation:
        """A row for each item of each basket."""
        return self._get_relation("transactions")

    @property
    def levels(self) -> DuckDBPyRelation:
        """A row for each level of the search."""
        return self._get_relation("levels")

    @property
    def pcy_buckets(self) -> DuckDBPyRelation:
        """A row for each PCY bucket that holds a pair."""
        return self._get_relation("pcy_buckets")

    @property
    def run(self) -> DuckDBPyRelation:
        """One row: the source, the options, the counts and the times."""
        return self._get_relation("run")

    @property
    def products(self) -> DuckDBPyRelation:
        """A row for each item, with its label and attributes."""
        if not self._run.has_table(PRODUCTS):
            raise UsageError("This run has no products. Mine again with `products`, `attribute` or `label`.")
        return self._get_relation(PRODUCTS)

    @property
    def summary(self) -> dict[str, Any]:
        """What `fim-sql mine --json` prints."""
        with self._open_scope():
            return self._run.summary

    def best_rules(
        self,
        limit: int | None = DEFAULT_FINDING_COUNT,
        *,
        min_support: Number | None = None,
        min_count: int | None = None,
        min_confidence: Number | None = None,
        min_lift: Number | None = None,
        max_consequent: int | None = None,
        antecedent: OneOrMany = (),
        consequent: OneOrMany = (),
        across: OneOrMany = (),
        within: OneOrMany = (),
        max_antecedent: int | None = None,
        min_size: int | None = None,
        max_lift: Number | None = None,
        min_value: Number | None = None,
        min_customers: int | None = None,
        one_per_itemset: bool = False,
        non_redundant: bool = False,
        max_p_value: Number | None = None,
        correction: str = "holm",
        null_model: str = "adjusted",
        measures: OneOrMany = (),
        sort: str | None = None,
        level: str | None = None,
        segment: str | None = None,
        out: PathOrUrl | None = None,
        into: str | None = None,
    ) -> DuckDBPyRelation:
        """List the first `limit` findings: rules that beat chance, rest on several customers and differ.

        `limit=None` lists every finding. `sort` orders them by a measure instead of their rank, and also
        takes "missed_baskets", "top_customer_share" and "value_per_point". The other parameters are those of
        `find_rules`.
        """
        query = FindingsQuery.from_mapping(locals())
        return self._answer_question(
            query, lambda run: list_findings(run.get_rules(query), query, self.notes)
        )

    def find_rules(
        self,
        *,
        min_support: Number | None = None,
        min_count: int | None = None,
        min_confidence: Number | None = None,
        min_lift: Number | None = None,
        max_consequent: int | None = None,
        antecedent: OneOrMany = (),
        consequent: OneOrMany = (),
        across: OneOrMany = (),
        within: OneOrMany = (),
        max_antecedent: int | None = None,
        min_size: int | None = None,
        max_lift: Number | None = None,
        min_value: Number | None = None,
        min_customers: int | None = None,
        one_per_itemset: bool = False,
        non_redundant: bool = False,
        max_p_value: Number | None = None,
        correction: str = "holm",
        null_model: str = "adjusted",
        measures: OneOrMany = (),
        sort: str = "lift",
        level: str | None = None,
        segment: str | None = None,
        limit: int | None = None,
        out: PathOrUrl | None = None,
        into: str | None = None,
    ) -> DuckDBPyRelation:
        """Filter, rank and export rules at any confidence, without mining again.

        Args:
            min_support, min_count: A support threshold at or above the run's.
            min_confidence, min_lift, max_lift, min_value, min_customers: Bounds on a rule's measures.
            max_antecedent, max_consequent, min_size: Bounds on the number of items on each side, and in all.
            antecedent, consequent: Items that the left side must hold, and those that the right may hold.
            across, within: Attributes in which the two sides must differ, or all items must agree.
            one_per_itemset: Keep only the first of the rules that hold the same items.
            non_redundant: Drop a rule if one with part of its antecedent is at least as confident.
            max_p_value, correction: The highest p-value, adjusted by "bonferroni", "holm", "bh" or "none".
            null_model: What p-values test against: "adjusted", or "independence" for Fisher's exact test.
            measures, sort: The measures to add as columns, or "all"; and the measure to rank by.
        """
        query = RuleQuery.from_mapping(locals())
        return self._answer_question(query, lambda run: run.get_rules(query).list_rules(query, self.notes))

    def find_itemsets(
        self,
        *,
        min_support: Number | None = None,
        min_count: int | None = None,
        max_size: int | None = None,
        only: str | None = None,
        containing: OneOrMany = (),
        min_size: int | None = None,
        exclude: OneOrMany = (),
        sort: str = "support",
        level: str | None = None,
        segment: str | None = None,
        limit: int | None = None,
        out: PathOrUrl | None = None,
        into: str | None = None,
    ) -> DuckDBPyRelation:
        """Filter, sort and export the itemsets.

        Args:
            min_support, min_count: A support threshold at or above the run's.
            min_size, max_size: Bounds on the number of items.
            only: "closed", "maximal" or "generators".
            containing, exclude: Items that an itemset must hold, and must not hold.
            sort: "support", "size" or "value", in descending order.
        """
        query = ItemsetQuery.from_mapping(locals())
        return self._answer_question(query, lambda run: list_itemsets(run, run.resolve_item_names(query)))

    def baskets(
        self,
        *,
        containing: OneOrMany = (),
        level: str | None = None,
        segment: str | None = None,
        limit: int | None = None,
        out: PathOrUrl | None = None,
        into: str | None = None,
    ) -> DuckDBPyRelation:
        """List the baskets that hold all the items in `containing`: the receipts behind a rule."""
        query = BasketsQuery.from_mapping(locals())
        return self._answer_question(query, lambda run: find_baskets(run, query, self.notes))

    def related(
        self,
        *,
        item: OneOrMany = (),
        across: OneOrMany = (),
        within: OneOrMany = (),
        min_customers: int | None = None,
        fallback: str | None = None,
        exclude: OneOrMany = (),
        level: str | None = None,
        segment: str | None = None,
        limit: int | None = None,
        out: PathOrUrl | None = None,
        into: str | None = None,
    ) -> DuckDBPyRelation:
        """List the `limit` items that are most often bought together with each item.

        Args:
            item: List only these items' neighbors. An unsold product gets its group's best sellers.
            across, within, min_customers: Conditions on each pair, as in `find_rules`.
            fallback: Fill short lists first with the best sellers that share this attribute.
            exclude: Items that no list may hold.
        """
        query = RelatedQuery.from_mapping(locals())
        return self._answer_question(
            query,
            lambda run: list_related_products(run, query, self.notes),
            get_products=(lambda: include_unsold_products(self._run)) if item and not level else None,
        )

    def recommend(
        self,
        source: Any = None,
        *,
        table: str | None = None,
        query: str | None = None,
        layout: str | None = None,
        basket: OneOrMany = (),
        item: OneOrMany = (),
        drop: OneOrMany = (),
        bins: Bins = (),
        where: str | None = None,
        orders: Any = None,
        keep_returns: bool = False,
        key_scope: str | None = None,
        delimiter: str | None = None,
        item_separator: str | None = None,
        encoding: str | None = None,
        header: bool | None = None,
        sheet: OneOrMany = (),
        cart: OneOrMany = (),
        for_customer: str | int | None = None,
        exclude: OneOrMany = (),
        method: str | None = None,
        sort: str | None = None,
        fill: bool = False,
        segment: str | None = None,
        limit: int | None = None,
        out: PathOrUrl | None = None,
        into: str | None = None,
    ) -> DuckDBPyRelation:
        """Rank up to `limit` items to offer, for one cart or for each basket of a source.

        Args:
            source, cart: One cart as a flat list of items; or as `source`, baskets that `evaluate` reads.
            for_customer: Use this customer's history. Baskets with a customer column use their own.
            exclude: Items that must not be offered.
            method: "auto" ranks by related items and history; "rules" offers the consequents of the rules
                that a cart matches. The default is "auto", unless `sort` or `fill` is given.
            sort: The measure that ranks the rules. The default is confidence.
            fill: Complete a short list from the rules with the items of "auto".
        """
        request = RecommendQuery.from_mapping(locals())
        # The answer for one cart stays a query, so that serving many carts leaves no tables behind.
        return self._answer_question(
            request,
            lambda _: self._recommender.recommend(request, self.notes),
            materializes=not request.is_for_one_cart,
        )

    def backtest(
        self,
        source: Any = None,
        *,
        table: str | None = None,
        query: str | None = None,
        layout: str | None = None,
        basket: OneOrMany = (),
        item: OneOrMany = (),
        drop: OneOrMany = (),
        bins: Bins = (),
        where: str | None = None,
        orders: Any = None,
        keep_returns: bool = False,
        key_scope: str | None = None,
        delimiter: str | None = None,
        item_separator: str | None = None,
        encoding: str | None = None,
        header: bool | None = None,
        sheet: OneOrMany = (),
        split: str | date | None = None,
        segment: str | None = None,
        limit: int | None = None,
        out: PathOrUrl | None = None,
        into: str | None = None,
    ) -> DuckDBPyRelation:
        """Hide one item of each later basket, and measure how often each method recommends it.

        Args:
            source: The later baskets, which are read as in `evaluate`.
            split: Instead of `source`, train on the run's baskets before this date, and test on the others.
            limit: The number of items that each method recommends.
        """
        request = BacktestQuery.from_mapping(locals())
        return self._answer_question(request, lambda run: run_backtest(run, self._store, request, self.notes))

    def evaluate(
        self,
        source: Any = None,
        *,
        table: str | None = None,
        query: str | None = None,
        layout: str | None = None,
        basket: OneOrMany = (),
        item: OneOrMany = (),
        drop: OneOrMany = (),
        bins: Bins = (),
        where: str | None = None,
        orders: Any = None,
        keep_returns: bool = False,
        key_scope: str | None = None,
        delimiter: str | None = None,
        item_separator: str | None = None,
        encoding: str | None = None,
        header: bool | None = None,
        sheet: OneOrMany = (),
        segment: str | None = None,
        limit: int | None = None,
        out: PathOrUrl | None = None,
        into: str | None = None,
    ) -> DuckDBPyRelation:
        """Recount the rules on the holdout baskets of `source`, `table` or `query`.

        The baskets are read as the run's were. The parameters of `mine` for a layout override that.
        """
        request = HoldoutQuery.from_mapping(locals())
        return self._answer_question(
            request, lambda run: evaluate_rules(run, self._store, request, self.notes)
        )

    def substitutes(
        self,
        *,
        item: OneOrMany = (),
        within: OneOrMany = (),
        min_expected: Number = 10,
        level: str | None = None,
        segment: str | None = None,
        limit: int | None = None,
        out: PathOrUrl | None = None,
        into: str | None = None,
    ) -> DuckDBPyRelation:
        """List the pairs of items that are bought together less often than expected by chance.

        Args:
            item, within: Only pairs with one of these items; only pairs that agree in these attributes.
            min_expected: Test only the pairs whose expected count is at least this.
        """
        query = SubstitutesQuery.from_mapping(locals())
        return self._answer_question(query, lambda run: find_substitutes(run, query, self.notes))

    def compare(
        self,
        *,
        segments: OneOrMany = (),
        runs: OneOrMany = (),
        split: str | date | None = None,
        items: bool = False,
        max_antecedent: int | None = None,
        min_confidence: Number | None = None,
        min_lift: Number | None = None,
        max_consequent: int | None = None,
        antecedent: OneOrMany = (),
        consequent: OneOrMany = (),
        level: str | None = None,
        segment: str | None = None,
        limit: int | None = None,
        out: PathOrUrl | None = None,
        into: str | None = None,
    ) -> DuckDBPyRelation:
        """Test which rules, or which items, differ between two sets of baskets.

        Args:
            segments, runs, split: Compare two segments, or one with the others; two runs of the database;
                or the baskets before a date with the others. Give one of them.
            items: Compare each item's share of the baskets instead of the rules.
            min_confidence, min_lift, max_antecedent, max_consequent, antecedent, consequent: The rules to
                compare.
        """
        query = CompareQuery.from_mapping(locals())
        return self._answer_question(
            query,
            lambda run: (compare_items if query.items else compare_rules)(
                run, self._store, query, self.notes
            ),
            get_products=None if level else lambda: merge_compared_products(self._run, self._store, query),
        )

    def next(
        self,
        *,
        item: OneOrMany = (),
        days: int | str | None = None,
        min_days: int | None = None,
        repeats: bool = False,
        all: bool = False,
        across: OneOrMany = (),
        within: OneOrMany = (),
        min_count: int | None = None,
        min_customers: int | None = None,
        min_confidence: Number | None = None,
        max_antecedent: int = 1,
        level: str | None = None,
        segment: str | None = None,
        limit: int | None = None,
        out: PathOrUrl | None = None,
        into: str | None = None,
    ) -> DuckDBPyRelation:
        """List the rules from one visit of a customer to the next that beat chance.

        Args:
            item: Only rules with one of these items on the left.
            days: Look at this many following days, or at "any" later visit, instead of the next visit.
            min_days: Ignore the visits that follow sooner than this.
            all: Also list the rules that do not beat chance.
            repeats: Allow the same item on both sides.
            across, within, min_count, min_customers, min_confidence, max_antecedent: Conditions on a rule.
        """
        query = NextQuery.from_mapping(locals())
        return self._answer_question(query, lambda run: find_sequences(run, query, self.notes))

    def find_trends(
        self,
        *,
        item: OneOrMany = (),
        with_item: OneOrMany = (),
        every: str = "week",
        level: str | None = None,
        segment: str | None = None,
        limit: int | None = None,
        out: PathOrUrl | None = None,
        into: str | None = None,
    ) -> DuckDBPyRelation:
        """List, for each period, the share of the baskets that hold all of `item`, with its 95% interval.

        Args:
            with_item: Also give the confidence and lift of the rule from `item` to these items.
            every: The length of a period: "day", "week", "month" or "quarter".
        """
        query = TrendsQuery.from_mapping(locals())
        return self._answer_question(query, lambda run: find_trends(run, query, self.notes))

    def analyze_assortment(
        self,
        *,
        within: OneOrMany = (),
        group: OneOrMany = (),
        item: OneOrMany = (),
        level: str | None = None,
        segment: str | None = None,
        limit: int | None = None,
        out: PathOrUrl | None = None,
        into: str | None = None,
    ) -> DuckDBPyRelation:
        """List what delisting each item would risk: its exclusive buyers, its alternative and its baskets.

        Args:
            within: The attributes that group the items, such as their category.
            group, item: Only the items of these groups; only these items.
        """
        query = AssortmentQuery.from_mapping(locals())
        return self._answer_question(query, lambda run: analyze_assortment(run, query, self.notes))

    def find_clusters(
        self,
        *,
        level: str | None = None,
        segment: str | None = None,
        limit: int | None = None,
        out: PathOrUrl | None = None,
        into: str | None = None,
    ) -> DuckDBPyRelation:
        """List the groups of items that findings tie together, with the baskets that hold two or more."""
        query = LevelQuery.from_mapping(locals())
        return self._answer_question(
            query, lambda run: find_clusters(run, query.segment, query.limit, self.notes)
        )

    def report(
        self,
        out: PathOrUrl,
        *,
        title: str | None = None,
        min_confidence: Number | None = None,
        min_lift: Number | None = None,
        max_consequent: int | None = None,
        antecedent: OneOrMany = (),
        consequent: OneOrMany = (),
        across: OneOrMany = (),
        within: OneOrMany = (),
        max_antecedent: int | None = None,
        min_size: int | None = None,
        max_lift: Number | None = None,
        min_value: Number | None = None,
        min_customers: int | None = None,
        one_per_itemset: bool = False,
        non_redundant: bool = False,
        max_p_value: Number | None = None,
        correction: str = "holm",
        null_model: str = "adjusted",
        measures: OneOrMany = (),
        sort: str | None = None,
        segment: str | None = None,
        limit: int = DEFAULT_REPORT_RULE_COUNT,
        group_by: str | None = None,
        segments: OneOrMany = (),
        split: str | date | None = None,
    ) -> Location:
        """Write a self-contained HTML page or a workbook, by the extension of `out`, and return its location.

        The parameters that are not listed here are those of `find_rules`.

        Args:
            title, limit: The heading, and the most rules to hold.
            group_by: The product attribute of the category map and the assortment; by default it is chosen.
            segments, split: The sides to compare, as in `compare`. The defaults are the two largest segments,
                and the day that halves the baskets.
        """
        config = ReportConfig.from_mapping(locals())
        require_writable({"out": config.out}, self._input_files)
        with self._open_scope():
            return write_report(self._run, self._store, config)

    def explore(
        self,
        *,
        title: str | None = None,
        min_confidence: Number | None = None,
        min_lift: Number | None = None,
        max_consequent: int | None = None,
        antecedent: OneOrMany = (),
        consequent: OneOrMany = (),
        across: OneOrMany = (),
        within: OneOrMany = (),
        max_antecedent: int | None = None,
        min_size: int | None = None,
        max_lift: Number | None = None,
        min_value: Number | None = None,
        min_customers: int | None = None,
        one_per_itemset: bool = False,
        non_redundant: bool = False,
        max_p_value: Number | None = None,
        correction: str = "holm",
        null_model: str = "adjusted",
        measures: OneOrMany = (),
        sort: str | None = None,
        segment: str | None = None,
        limit: int = DEFAULT_REPORT_RULE_COUNT,
        group_by: str | None = None,
        segments: OneOrMany = (),
        split: str | date | None = None,
        height: int = 800,
    ) -> InlinePage:
        """Return the page of `report`, which a notebook displays in a frame of `height` pixels."""
        config = ReportConfig.from_mapping(locals())
        with self._open_scope():
            return InlinePage(render_page(self._run, self._store, config), config.height)

    def to_mlxtend(self) -> tuple[DataFrame, DataFrame]:
        """Return the itemsets and the rules as pandas frames, with mlxtend's column names and frozensets."""
        with self._open_scope():
            return build_mlxtend_frames(self._run)

    def readable(self, listing: DuckDBPyRelation, limit: int) -> list[dict[str, Any]]:
        """Return the first `limit` rows of a question's `listing` as dicts, with labels instead of ids."""
        with self._open_scope(attaches_run=False):
            products = Products(self._run.engine) if listing is self._level_listing else self._run.products
            return fetch_readable_rows(listing, limit, products)

    def scratch_file(self, suffix: str) -> Path:
        """Return a new path under `temp_dir` that ends in `suffix`. `close` deletes the file."""
        return self._run.engine.temp_directory.allocate_path(suffix)

    def close(self) -> None:
        """Free the memory and the temporary files. Relations from this result stop working."""
        self._is_closed = True
        self._store.release()
        self._run.engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<fim_sql.Result: {self._format_totals()}>"

    def _repr_html_(self) -> str:
        rows = self.readable(self.best_rules(), DEFAULT_FINDING_COUNT) if self._run.metadata.rules else []
        header = "".join(f"<th>{column}</th>" for column in (rows[0] if rows else ()))
        body = "".join(
            "<tr>" + "".join(f"<td>{html.escape(format_cell(*cell))}</td>" for cell in row.items()) + "</tr>"
            for row in rows
        )
        # The classes keep a notebook from typesetting an item such as `$5 off $20` as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{html.escape(self._format_totals())}</p>'
            f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table></div>"
        )

    def _format_totals(self) -> str:
        metadata = self._run.metadata
        rules = "" if metadata.rules is None else f" and {metadata.rules:,} rules"
        baskets = f"{metadata.baskets:,} baskets of {metadata.source}"
        return f"{metadata.itemsets:,} itemsets{rules} from {baskets}"

    @cached_property
    def _input_files(self) -> InputFiles:
        return InputFiles.from_entries(self._run.metadata.input_files, self._store.db).add(self._store.db)

    @cached_property
    def _recommender(self) -> Recommender:
        return Recommender(self._run, self._store)

    def _get_relation(self, suffix: str) -> DuckDBPyRelation:
        with self._open_scope(attaches_run=False):
            relation: DuckDBPyRelation = self._run.to_relation(suffix)
        return relation

    def _answer_question(
        self,
        query: ListingQuery,
        compute_rows: Callable[[Run], Relation],
        materializes: bool = True,
        get_products: Callable[[], Products] | None = None,
    ) -> DuckDBPyRelation:
        """Compute a question's rows, add the labels of `get_products` or else the run's, and export them."""
        engine, self.notes = self._run.engine, []
        log_step("Computing the answer")
        if query.out or query.into:
            with self._open_scope(attaches_run=False):
                require_answer_outputs(engine, query, self._store, self._input_files)
        # An answer that stays a query must not read a file that is no longer attached.
        with self._open_scope(attaches_run=materializes) as retained:
            self._run.require_segment(query.segment)
            level_run = self._get_level_run(query.level) if isinstance(query, LevelQuery) else None
            run = level_run or self._run
            rows = compute_rows(run)
            self.notes += level_run.notes if level_run else []
            products = get_products() if get_products else run.products
            answer = products.add_labels(rows)
            if materializes:
                answer = engine.materialize(answer, "answer", ordered=True)
            retained.append(answer)
            export_answer(engine, query, answer, products)
        with self._lock:
            store_answer(engine, query, answer, self._store)
            relation: DuckDBPyRelation = self._store.to_relation(answer, engine)
            self._level_listing = relation if level_run else None
        return relation

    def _get_level_run(self, level: str | None) -> LevelRun | None:
        if level and level not in self._level_runs:
            self._level_runs[level] = LevelRun(self._run, level)
        return self._level_runs[level] if level else None

    @contextmanager
    def _open_scope(self, attaches_run: bool = True) -> Iterator[list[Relation]]:
        """Hold the lock, and afterwards drop the new work tables that are not in the yielded list."""
        with self._lock:  # One thread's scope would drop the tables of another.
            if self._is_closed:
                raise UsageError("This result was closed.")
            try:
                with (
                    self._run.open() if attaches_run else nullcontext(),
                    self._run.engine.open_scope() as retained,
                ):
                    yield retained
            finally:
                self._run.engine.restore_settings()
