"""The result of the mining stage: the selected itemsets, and what is known about them."""

from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace

from fim_sql.diagnostics import log_step
from fim_sql.engines import Engine, Query, Relation, Table
from fim_sql.errors import FimSqlError
from fim_sql.mining import perfect_extensions
from fim_sql.mining.apriori import run_apriori
from fim_sql.mining.baskets import WORD_BITS
from fim_sql.mining.closed import find_closed_itemsets, find_maximal_itemsets
from fim_sql.mining.context import MiningContext
from fim_sql.mining.generators import select_generators
from fim_sql.mining.levels import Search
from fim_sql.mining.recount import SupportCounts, sum_values
from fim_sql.mining.result_limit import ResultLimit
from fim_sql.mining.trace import Trace
from fim_sql.transactions import Transactions


@dataclass(frozen=True)
class Itemsets:
    """The selected itemsets. Each table is computed when it is first read.

    A run with no threshold may set limits of its own: a `max_size` in `segments`, a `max_consequent`, and
    `universal` items, which are in every basket of a segment and are listed only as single items."""

    _context: MiningContext
    _search: Search
    result_limit: ResultLimit
    universal: Table | None = None
    max_consequent: int | None = None

    @property
    def transactions(self) -> Transactions:
        return self._context.transactions

    @property
    def segments(self) -> Table:
        """The segments, each with its `min_count` and `max_size`."""
        return self._search.segments

    @property
    def items(self) -> Table:
        """The items of the itemsets, with names of the type that the itemsets use."""
        return self.transactions.items if self.universal else self._search.items.table

    @property
    def trace(self) -> Trace:
        return Trace(self._context, self._search)

    @cached_property
    def table(self) -> Relation:
        """`signature`, `segment_id`, `items` in name order, `size` and `support_count`."""
        return self._select(self._maximal) if self._context.only == "maximal" else self.ranked

    @cached_property
    def ranked(self) -> Relation:
        """What `top` ranks: the same as `table`, but with closed itemsets in place of maximal ones."""
        context, search, engine = self._context, self._search, self._engine
        with engine.persist_tables():
            if context.finds_closed:
                return engine.materialize(self._select(self._closed), "itemsets")
            if search.has_extensions:
                return engine.materialize(self._select(self._expand(), sorts_items=False), "itemsets")
            parts = [level.frequent for level in search.levels]
            if self.universal and context.constraints.selects_all:
                parts.append(self.universal)
            selected = self._select(engine.union(parts, "signature, segment_id, items, support_count"))
            if context.only == "generators" and context.constraints.required:
                # The search never omitted a required item, so it could not tell whether one is redundant.
                supports = SupportCounts(engine, selected, False, lambda: self.transactions)
                return select_generators(selected, supports, self.items, self.segments)
            return selected

    def select_for_export(self) -> Relation:
        """Select the rows of `table` for a single scan, without materializing the expanded hypercubes."""
        return self._expand() if self._lists_hypercubes and "ranked" not in vars(self) else self.table

    def select_encoded(self) -> Relation | None:
        """Select the rows of `table` with `items` as one integer, which sorts faster, if the items fit one.

        `decode_items` restores the lists."""
        if not self._fits_integer or self.universal:
            return None
        if self._lists_hypercubes:
            return perfect_extensions.expand_to_integers(self._context, self._search)
        return self._encoded

    def decode_items(self, encoded: Relation, keeps_type: bool = True) -> Query:
        """Select the rows of `encoded` in their order, with `items` as lists of the enum or else of text."""
        return self._engine.query(
            "mining/integer_itemsets.decode_items",
            itemsets=encoded,
            items=self._search.items,
            keeps_type=keeps_type,
        )

    @cached_property
    def count(self) -> int:
        context = self._context
        if self.is_complete and not context.top:
            return perfect_extensions.count_itemsets_by_size(self._search.levels, context.max_depth).total()
        if context.only == "closed" and self._fits_integer:
            return self._encoded.row_count
        return (
            self.table.row_count if isinstance(self.table, Table) else self._aggregate(self.table, "count(*)")
        )

    @cached_property
    def supports(self) -> SupportCounts:
        return SupportCounts(self._engine, self.table, self.is_complete, lambda: self.transactions)

    @cached_property
    def values(self) -> Table | None:
        if not self.transactions.has_values:
            return None
        log_step("Summing values")
        with self._engine.persist_tables():
            return sum_values(self.transactions, self.table)

    @property
    def is_complete(self) -> bool:
        """Whether every subset of a selected itemset is selected too."""
        return self._context.constraints.selects_all and not self._context.finds_closed

    @property
    def lists_every_item(self) -> bool:
        """Whether each of `items` is in some selected itemset."""
        context = self._context
        return (
            context.constraints.selects_all
            and not context.top
            and context.only != "generators"
            and not (context.only and context.max_depth)
        )

    @cached_property
    def flags(self) -> Query:
        """`signature`, `is_closed` and `is_maximal`. They are unknown for itemsets of `unflagged_size`."""
        engine, context = self._engine, self._context
        # Signatures become the stored ids here.
        if self._aggregate(self.table, "count(distinct signature)") != self.count:
            raise FimSqlError("Two itemsets have the same 64-bit signature. Rename any one frequent item.")
        if not context.only:
            subsets = engine.query("mining/itemsets.immediate_subsets", itemsets=self.table, items=self.items)
            return engine.query("mining/itemsets.flags_from_subsets", itemsets=self.table, subsets=subsets)
        closed = self
        if not context.finds_closed:  # Generators do not show their closures, so search for those.
            context = replace(context, only="closed", top=None, budget=None, logs_progress=False)
            closed = Itemsets(context, run_apriori(context, self.segments), self.result_limit)
        return engine.query(
            "mining/itemsets.flags_from_lists",
            itemsets=self.table,
            closed=closed._closed,
            maximal=closed._maximal,
        )

    @property
    def unflagged_size(self) -> int | None:
        """The `max_size`, if it stopped the search from counting the supersets of that size."""
        return None if self._search.is_exhausted or self._context.only else self._context.constraints.max_size

    @cached_property
    def universal_items(self) -> list[str]:
        return sorted({row.item for row in self._engine.fetch_rows(self.universal)}) if self.universal else []

    @cached_property
    def limited_segments(self) -> list[SimpleNamespace]:
        """The segments where the budget of a run with no threshold raised the count or limited the size."""
        if not self._context.budget:
            return []
        return self._engine.fetch_rows(self._engine.filter_rows(self.segments, "is_limited"))

    @property
    def _engine(self) -> Engine:
        return self._context.engine

    @property
    def _lists_hypercubes(self) -> bool:
        return self._search.has_extensions and self.is_complete

    @property
    def _fits_integer(self) -> bool:
        return self._search.items.type != "string" and self._search.items.table.row_count <= WORD_BITS

    @cached_property
    def _closed(self) -> Relation:
        with self._engine.persist_tables():
            return find_closed_itemsets(self._context, self._search)

    @cached_property
    def _maximal(self) -> Table:
        with self._engine.persist_tables():
            return find_maximal_itemsets(self._context, self._search, self._closed)

    @cached_property
    def _encoded(self) -> Table:
        """Encoding sorts the items, so the closed itemsets need not be sorted first."""
        is_closed = self._context.only == "closed"
        itemsets = self._select(self._closed, sorts_items=False) if is_closed else self.table
        with self._engine.persist_tables():
            return self._engine.create("mining/integer_itemsets.encode_items", itemsets=itemsets)

    def _expand(self) -> Query:
        if self._fits_integer:
            return self.decode_items(perfect_extensions.expand_to_integers(self._context, self._search))
        return perfect_extensions.expand_to_lists(self._context, self._search)

    def _select(self, itemsets: Relation, sorts_items: bool = True) -> Query:
        return self._engine.query(
            "mining/itemsets.selected_itemsets",
            itemsets=itemsets,
            segments=self.segments,
            constraints=self._context.constraints,
            type="string" if self.universal else self._search.items.type,
            sorts_items=sorts_items,
        )

    def _aggregate(self, table: Relation, expression: str) -> int:
        return int(
            self._engine.fetch_one("mining/queries.aggregate", table=table, expression=expression).value
        )
