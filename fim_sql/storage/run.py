"""`Run`: the tables and the metadata of one run, whether it was just mined or was stored."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from fim_sql.config.base import Config
from fim_sql.config.rules import RuleConfig, RuleFilter
from fim_sql.engines import Engine, Relation, Session, Table
from fim_sql.errors import UsageError, format_argument, suggest_names
from fim_sql.mining import ResultLimit, SupportCounts
from fim_sql.rules.filters import Rules
from fim_sql.rules.generation import RuleInputs, generate_rules
from fim_sql.rules.null_model import NullModel
from fim_sql.storage.metadata import ROW_COUNT_COLUMNS, RunMetadata
from fim_sql.storage.migrations import has_line_values
from fim_sql.storage.schema import PRODUCTS, VIEWS, list_mined_tables
from fim_sql.transactions import InputPlan, Transactions
from fim_sql.transactions.item_lookup import find_items, normalize_item_name
from fim_sql.transactions.products import Products, has_item_names

LABELED_TABLES = ("items", "itemsets", "rules")
SUMMARY_FIELDS = (
    *("source", *ROW_COUNT_COLUMNS, "baskets", "items", "min_count", "min_confidence"),
    *("itemsets", "rules", "max_size", "max_consequent", "universal_items"),
)

type TableLookup = Callable[[str], Relation]


@dataclass
class RunCache:
    """What a run has loaded or computed so far."""

    tables: dict[str, Table] = field(default_factory=dict)
    products: Products | None = None
    null_model: NullModel | None = None


class Run(ABC):
    """What every question reads. A subclass supplies the tables."""

    def __init__(self, engine: Engine, metadata: RunMetadata, result_limit: ResultLimit) -> None:
        self.engine, self.metadata, self.result_limit = engine, metadata, result_limit
        self.options = options = metadata.options
        self.is_segmented, self.has_values = "by" in options, "value" in options
        self.has_customers, self.has_times = "customer" in options, "time" in options
        self.ignores_case = "ignore_case" in options
        self.flags = {"is_segmented": self.is_segmented, "has_values": self.has_values}
        self._cache = RunCache()

    @contextmanager
    def open(self) -> Iterator[None]:
        """Read a stored run in place within the block. Its tables are valid only within such blocks.

        Outside them, `get_table` copies a table into the engine, once."""
        yield

    def has_table(self, suffix: str) -> bool:
        return suffix in list_mined_tables(self.options)

    def get_table(self, suffix: str) -> Table:
        """Return a result table, which is loaded or computed when it is first needed."""
        tables = self._get_cache().tables
        if suffix not in tables:
            with self.engine.persist_tables():
                tables[suffix] = self._load_table(suffix)
        return tables[suffix]

    def get_relation(self, suffix: str) -> Relation:
        """Return a result table, or the query of a view."""
        return (
            self.build_view(suffix, self.engine, self.get_table)
            if suffix in VIEWS
            else self.get_table(suffix)
        )

    def build_view(self, suffix: str, session: Session, tables: TableLookup) -> Relation:
        """Return the query of the view `suffix`, over `tables`."""
        if suffix == "rules":
            return session.query("rules/measures", rules=tables("rule_counts"), **self.flags)
        return session.query(f"storage/tables.{suffix}", tables=tables, run=self)

    def to_relation(self, suffix: str) -> Any:
        """Return a result table or view as the engine's lazy frame, with labels."""
        rows = self.get_relation(suffix)
        return self.engine.to_relation(self.products.add_labels(rows) if suffix in LABELED_TABLES else rows)

    @property
    def item_type(self) -> str | None:
        """The SQL type of the source's item column, unless it is text or the items are not its values."""
        item_type: str | None = self.metadata.input_plan.get("item_type")
        return None if item_type == "VARCHAR" or "roll_up" in self.options else item_type

    @property
    def products(self) -> Products:
        cache = self._get_cache()
        if cache.products is None:
            table = self.get_table(PRODUCTS) if self.has_table(PRODUCTS) else None
            cache.products = Products(self.engine, table, "label" in self.options, self.ignores_case)
        return cache.products

    @property
    def null_model(self) -> NullModel:
        cache = self._get_cache()
        if cache.null_model is None:
            is_across_levels = "categories" in self.options and "roll_up" not in self.options
            cache.null_model = NullModel(
                self.get_transactions(),
                is_categorical=self.options.get("layout") == "categorical",
                hierarchy=self.get_table("categories") if is_across_levels else None,
                stratify_names=self.options.get("stratify", ()),
            )
        return cache.null_model

    @cached_property
    def summary(self) -> dict[str, Any]:
        summary = {name: getattr(self.metadata, name) for name in SUMMARY_FIELDS}
        if self.is_segmented:
            rows = self.engine.fetch("storage/tables.segment_summary", **self._get_summary_tables())
            summary["segments"] = list(map(vars, rows))
        return summary | {"notes": self.metadata.notes}

    def find_items(self, names: Sequence[str], parameter: str | None) -> list[SimpleNamespace]:
        """Return the `code`, `item` and `signature` of the items with these ids or labels.

        An unknown name is an error in `parameter`, or is skipped if that is None."""
        ids = self.products.resolve_ids(names, parameter)
        return find_items(self.engine, self.get_table("item_codes"), ids, parameter, self.ignores_case)

    def resolve_item_names[C: Config](self, config: C) -> C:
        """Return `config` with the id of each item that it names by its label."""
        if not has_item_names(config):
            return config
        return self.products.resolve_item_names(config, self.get_table("item_codes"))

    def require_columns(self, question: str, *parameters: str) -> None:
        """Raise `UsageError` unless the run was mined with `parameters`, such as "customer" and "time"."""
        if missing := [parameter for parameter in parameters if parameter not in self.options]:
            raise UsageError(
                f"{question} needs each basket's {' and '.join(missing)}, which this run lacks. "
                f"Mine again with {' and '.join(f'`{parameter}=COL`' for parameter in missing)}."
            )

    def require_segment(self, segment: str | None) -> None:
        if not segment:
            return
        if not self.is_segmented:
            raise UsageError("`segment` needs a run that was mined with `by`.")
        if segment not in self._segment_names:
            raise UsageError(
                f"Invalid {format_argument('segment', segment)}: this run has no segment {segment!r}."
                + suggest_names(segment, self._segment_names)
            )

    @property
    def input_plan(self) -> InputPlan:
        stored_plan = self.metadata.input_plan
        return InputPlan.from_json(stored_plan) if stored_plan else InputPlan.from_options(self.options)

    def get_transactions(self) -> Transactions:
        return Transactions(
            self.engine,
            items=self.get_table("item_codes"),
            segments=self.get_table("segments"),
            baskets=self.get_table("basket_codes"),
            is_segmented=self.is_segmented,
            ignores_case=self.ignores_case,
            has_values=has_line_values(self.metadata),
            has_customers=self.has_customers,
            has_times=self.has_times,
            stratum_count=len(self.options.get("stratify", ())),
        )

    def select_itemsets(self, **filters: Any) -> Relation:
        """Return the itemsets that pass `filters`, with the columns that mining gives them."""
        tables = {"itemsets": self.get_table("itemsets"), "segments": self.get_table("segments")}
        return self.engine.query("storage/tables.select_itemsets", **tables, **filters, **self.flags)

    def get_support_counts(self) -> SupportCounts:
        is_complete = self.metadata.has_all_subsets
        return SupportCounts(self.engine, self.select_itemsets(), is_complete, self.get_transactions)

    def get_rules(self, config: RuleConfig | None = None) -> Rules:
        """Return the run's rules, or generate them again if `config` changes how they are generated."""
        if isinstance(config, RuleFilter):
            self._require_mined_support(config)
        changes = self.resolve_item_names(RuleConfig.from_mapping(vars(config) if config else {}))
        if self.metadata.rules is not None and not changes.get_explicit_values():
            return self.get_stored_rules()
        self._require_narrower_sides(changes.get_explicit_values())
        itemsets, items = self.select_itemsets(), self.get_table("item_codes")
        inputs = RuleInputs(
            self.engine,
            itemsets,
            items,
            items,
            self.get_table("segments"),
            self.get_support_counts(),
            itemsets if self.has_values else None,
            self.is_segmented,
            self.ignores_case,
            self.result_limit,
        )
        merged_config = RuleConfig.from_mapping(self.options | changes.get_explicit_values())
        return self._wrap_rules(generate_rules(inputs, merged_config).rules, items)

    def get_stored_rules(self) -> Rules:
        """Return the rules of the table `rule_counts`, which is empty for a run mined with `no_rules`."""
        return self._wrap_rules(self.get_table("rule_counts"), self.get_table("item_codes"))

    def _wrap_rules(self, counts: Relation, items: Relation) -> Rules:
        return Rules(self.engine, counts, items, **self.flags, run=self)

    def _require_mined_support(self, filters: RuleFilter) -> None:
        """Raise `UsageError` for a support threshold below the run's, since those rules were never found."""
        if not (filters.min_count or filters.min_support):
            return
        selected_segment = getattr(filters, "segment", None)
        for row in self.engine.fetch_rows(self.get_table("segments")):
            min_count = max(filters.min_count or 1, math.ceil((filters.min_support or 0) * row.baskets))
            if min_count < row.min_count and selected_segment in (None, row.segment):
                parameter = "min_count" if filters.min_count else "min_support"
                value = filters.min_count or float(filters.min_support or 0)
                segment = f" in the segment {row.segment!r}" if self.is_segmented else ""
                raise UsageError(
                    f"{format_argument(parameter, value)} is below this run's minimum count of "
                    f"{row.min_count:,}{segment}. Lower the threshold with refresh, which mines the stored "
                    "baskets again."
                )

    def _require_narrower_sides(self, changes: Mapping[str, Any]) -> None:
        """The run kept only the itemsets that its own `antecedent` and `consequent` could use."""
        for side, is_narrower in (("antecedent", set.issuperset), ("consequent", set.issubset)):
            if side in changes and side in self.options:
                requested, mined = (
                    {normalize_item_name(name, self.ignores_case) for name in options[side]}
                    for options in (changes, self.options)
                )
                if not is_narrower(requested, mined):
                    raise UsageError(
                        f"This run was mined with {format_argument(side, self.options[side])}, so it lacks "
                        f"other such rules. Mine again with the new `{side}`, or with none."
                    )

    @cached_property
    def _segment_names(self) -> list[str]:
        return [row.segment or "" for row in self.engine.fetch_rows(self.get_table("segments"))]

    def _get_summary_tables(self) -> dict[str, Relation | None]:
        rules = None if self.metadata.rules is None else self.get_table("rule_counts")
        return {"segments": self.get_table("segments"), "itemsets": self.select_itemsets(), "rules": rules}

    def _get_cache(self) -> RunCache:
        return self._cache

    @abstractmethod
    def _load_table(self, suffix: str) -> Table: ...
