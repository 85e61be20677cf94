"""A run that was just mined. Each of its result tables is computed only if it is stored or read."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fim_sql.config.locations import parse_location
from fim_sql.config.run import RunConfig
from fim_sql.engines import Query, Relation, Session, Table
from fim_sql.errors import InputError
from fim_sql.mining import Itemsets, SupportCounts
from fim_sql.readers import list_locations, list_source_names
from fim_sql.rules.filters import Rules
from fim_sql.rules.generation import RuleGeneration, RuleInputs, generate_rules, resolve_min_confidence
from fim_sql.storage.inputs import InputFiles
from fim_sql.storage.metadata import FORMAT_VERSION, ROW_COUNT_COLUMNS, RunMetadata, encode_json
from fim_sql.storage.run import Run, TableLookup
from fim_sql.storage.schema import PRODUCTS, UNSOLD_PRODUCTS
from fim_sql.transactions import Reading, Transactions
from fim_sql.version import __version__


class MinedRun(Run):
    def __init__(
        self,
        config: RunConfig,
        reading: Reading,
        itemsets: Itemsets,
        generation: RuleGeneration | None,
        notes: list[str],
        started_at: datetime,
        input_files: InputFiles,
        extra_options: Mapping[str, Any],
    ) -> None:
        self.config, self.itemsets, self.generation = config, itemsets, generation
        self._transactions = transactions = reading.transactions
        itemset_count = itemsets.count
        totals = transactions.engine.fetch_one("storage/tables.totals", segments=itemsets.segments)
        options = _record_options(config) | reading.plan.columns.to_options() | {"files": input_files.named}
        options |= {"inferred_options": ["max_consequent"]} if itemsets.max_consequent else {}
        options |= extra_options
        finished_at = datetime.now(UTC)
        metadata = RunMetadata(
            format_version=FORMAT_VERSION,
            fim_sql_version=__version__,
            run_id=os.urandom(16).hex(),
            source=reading.source_name,
            options=json.loads(encode_json(options)),
            input_plan=reading.plan.to_json(),
            input_files=input_files.to_entries(config.output.db),
            notes=notes,
            baskets=int(totals.baskets),
            items=transactions.items.row_count,
            itemsets=itemset_count,
            rules=generation.rules.row_count if generation else None,
            min_count=None if config.input.by else totals.min_count,
            min_confidence=float(resolve_min_confidence(config.rules)),
            max_size=(None if config.input.by else totals.max_size) or config.mining.max_size,
            max_consequent=config.rules.max_consequent,
            universal_items=itemsets.universal_items,
            has_all_subsets=itemsets.is_complete,
            started_at=started_at.replace(tzinfo=None),
            finished_at=finished_at.replace(tzinfo=None),
            seconds=(finished_at - started_at).total_seconds(),
            **{name: transactions.counts.get(name, 0) for name in ROW_COUNT_COLUMNS},
        )
        super().__init__(transactions.engine, metadata, itemsets.result_limit)
        self._cache.products = reading.products

    def get_support_counts(self) -> SupportCounts:
        # A copy, since what it counts for one question is dropped when that is answered.
        return replace(self.itemsets.supports)

    def get_transactions(self) -> Transactions:
        return replace(self._transactions, segments=self.itemsets.segments)

    def build_view(self, suffix: str, session: Session, tables: TableLookup) -> Relation:
        if suffix != "pcy_buckets":
            return super().build_view(suffix, session, tables)
        segments = tables("segments")
        counts = self.itemsets.trace.select_buckets(session, tables("basket_codes"), segments)
        return session.query(
            "storage/tables.pcy_buckets", counts=counts, segments=segments, is_segmented=self.is_segmented
        )

    def select_rows(self, suffix: str) -> Relation:
        """Return the rows of a result table, in order, as a query unless they are materialized already."""
        engine, transactions = self.engine, self.get_transactions()
        match suffix:
            case "run":
                return engine.query("storage/tables.run", columns=self.metadata.to_row())
            case "segments":
                return engine.query("storage/tables.segments", segments=transactions.segments)
            case "items":
                return engine.query(
                    "storage/tables.items", transactions=transactions, item_type=self.item_type
                )
            case "itemsets":
                return format_itemsets(self.itemsets, self.itemsets.table, self.itemsets.flags)
            case "rule_counts":
                rules = self.get_stored_rules().measured
                return engine.query("storage/tables.rule_counts", rules=rules, **self.flags)
            case "levels":
                return self.itemsets.trace.select_levels()
            case "item_codes":
                return transactions.items
            case "basket_codes":
                return transactions.baskets
            case _ if suffix == PRODUCTS and self.products.table:
                return self.products.table
            case _ if suffix == UNSOLD_PRODUCTS and self.products.table:
                return self.products.unsold or engine.limit_rows(self.products.table, 0)
            case "categories":
                return transactions.hierarchy or engine.query("storage/tables.no_categories")
            case _:
                raise KeyError(suffix)

    def select_exported_itemsets(self, is_parquet: bool) -> Relation:
        # Parquet would hold every name of the enum type, also those of items that were not selected.
        keeps_type = is_parquet and self.itemsets.lists_every_item and not self.products.has_labels
        if encoded := self.itemsets.select_encoded():
            rows = self.itemsets.decode_items(format_itemsets(self.itemsets, encoded, None, True), keeps_type)
            return Query(rows.sql, is_sorted=True)
        is_read_again = self.has_values or self.config.output.stores
        itemsets = self.itemsets.table if is_read_again else self.itemsets.select_for_export()
        return Query(format_itemsets(self.itemsets, itemsets, None, keeps_type).sql, is_sorted=True)

    def _load_table(self, suffix: str) -> Table:
        rows = self.select_rows(suffix)
        return rows if isinstance(rows, Table) else self.engine.materialize(rows, suffix, ordered=True)

    def get_stored_rules(self) -> Rules:
        generation = self.generation
        if not generation:
            inputs = RuleInputs.from_itemsets(self.itemsets)
            if self.config.mining.no_rules:
                inputs = replace(inputs, itemsets=self.engine.limit_rows(inputs.itemsets, 0))
            generation = generate_rules(inputs, self.config.rules)
        return self._wrap_rules(generation.rules, self.itemsets.items)

    def _get_summary_tables(self) -> dict[str, Relation | None]:
        rules = self.generation.rules if self.generation else None
        return {"segments": self.itemsets.segments, "itemsets": self.itemsets.table, "rules": rules}


def format_itemsets(
    itemsets: Itemsets, rows: Relation, flags: Relation | None, keeps_type: bool = False
) -> Relation:
    """Return `rows`, which are those of `itemsets`, with the columns and the order of the result table."""
    transactions = itemsets.transactions
    return transactions.engine.query(
        "storage/tables.itemsets",
        itemsets=rows,
        segments=itemsets.segments,
        flags=flags,
        unflagged_size=itemsets.unflagged_size,
        values=itemsets.values,
        keeps_type=keeps_type,
        is_segmented=transactions.is_segmented,
    )


def _record_options(config: RunConfig) -> dict[str, Any]:
    """Return the explicit options. `lookup_paths` has the absolute paths of the lookup tables that are local
    files, and `in_memory_tables` names those that are frames or rows, which are recorded by their type."""
    options = config.get_explicit_values()
    for name in sorted(options.keys() & {"categories", "products", "orders"}):
        table = getattr(config.input, name)
        if not (names := list_source_names(table)):
            options[name] = f"a {type(table).__name__}"
            options.setdefault("in_memory_tables", []).append(name)
        elif isinstance(table, list | tuple):
            options[name] = list(map(parse_location, names))
        with suppress(InputError):  # It is the name of a table.
            if paths := [each.resolve() for each in list_locations(table) if isinstance(each, Path)]:
                options.setdefault("lookup_paths", {})[name] = paths
    return options
