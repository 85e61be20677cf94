"""Derive a run in which each item is replaced by one of its attributes, which any question accepts."""

from dataclasses import replace
from functools import cached_property

from fim_sql.analysis.selection import select_product_items
from fim_sql.config.mining import MiningConfig
from fim_sql.config.rules import RuleConfig
from fim_sql.engines import Relation, Table
from fim_sql.errors import UsageError, format_argument, format_names, suggest_names
from fim_sql.mining import Itemsets, ResultLimitExceededError, SupportCounts, find_itemsets
from fim_sql.readers.raw_table import normalize_name
from fim_sql.rules.filters import Rules
from fim_sql.rules.generation import RuleInputs, generate_rules
from fim_sql.storage.mined import format_itemsets
from fim_sql.storage.run import Run
from fim_sql.storage.schema import PRODUCTS
from fim_sql.transactions import Transactions
from fim_sql.transactions.categories import UNCATEGORIZED, rename_items
from fim_sql.transactions.products import Products

# The options that name or describe the original items.
ITEM_OPTIONS = frozenset(
    {
        "containing",
        "antecedent",
        "consequent",
        "exclude",
        "label",
        "products",
        "attribute",
        "categories",
        "roll_up",
        "no_rules",
    }
)
# Categories are far denser than items, so the run's thresholds can give too many long itemsets.
MAX_LEVEL_RESULTS = 200_000
FALLBACK_SIZES = (3, 2)


def derive_level_run(run: Run, level: str | None) -> Run:
    """Return `run` with each item replaced by its value of `level`, or `run` itself if that is None."""
    return run if level is None else LevelRun(run, level)


def list_levels(run: Run) -> list[str]:
    """Return the names that `level` takes: the run's attributes, and the columns of its categories."""
    return list(dict.fromkeys([*run.products.attributes, *_list_category_levels(run)]))


def select_level_values(run: Run, level: str) -> Relation:
    """Return `item` and `value` for each item and each of its values of `level`."""
    if run.products.find_attribute(level):
        return run.products.get_attribute(level, "level")
    for name, number in _list_category_levels(run).items():
        if normalize_name(name) == normalize_name(level):
            return run.engine.query(
                "analysis/levels.select_category_values",
                hierarchy=run.get_table("categories"),
                items=select_product_items(run),
                level=number,
                prefix=f"{name}=",
                ignores_case=run.ignores_case,
            )
    argument = format_argument("level", level)
    if not (levels := list_levels(run)):
        raise UsageError(
            f"{argument} needs the items' attributes. Mine again with `products=FILE` or `attribute=COL`."
        )
    raise UsageError(
        f"Invalid {argument}: this run has no attribute {level!r}. It has {format_names(levels)}."
        + suggest_names(level, levels)
    )


class LevelRun(Run):
    """A run's baskets with each item replaced by its value of `level`, or else by `UNCATEGORIZED`.

    It is mined with that run's thresholds when a question first needs itemsets or rules. Its tables belong to
    the engine, so they outlast the block in which the stored run is open. `notes` says how it was limited.
    """

    def __init__(self, item_run: Run, level: str) -> None:
        engine, item_transactions = item_run.engine, item_run.get_transactions()
        with engine.persist_tables(), engine.open_scope() as kept:
            hierarchy = engine.create(
                "analysis/levels.build_hierarchy", values=select_level_values(item_run, level)
            )
            names = engine.create(
                "transactions/categories.list_ancestry",
                items=select_product_items(item_run),
                hierarchy=hierarchy,
                ignores_case=False,
                rolls_up=True,
                uncategorized=UNCATEGORIZED,
            )
            renamed = rename_items(item_transactions, names)
            products = _select_attributes(item_run).roll_up(hierarchy, renamed.items)
            kept += filter(None, [renamed.items, renamed.segments, renamed.baskets, products.table])
        self._transactions = replace(renamed, hierarchy=None, relatives=None, line_attributes=None)
        # Formats 1 and 2 did not store each line's value.
        dropped_options = ITEM_OPTIONS | ({"value"} if not renamed.has_values else set())
        options = {name: value for name, value in item_run.options.items() if name not in dropped_options}
        metadata = replace(
            item_run.metadata,
            options=options | {"attribute": [level], "layout": "long"},
            items=renamed.items.row_count,
            rules=None,
            universal_items=[],
        )
        super().__init__(engine, metadata, item_run.result_limit)
        self._cache.products = products
        self.level = level
        self.notes: list[str] = []

    def get_transactions(self) -> Transactions:
        return self._transactions

    def get_support_counts(self) -> SupportCounts:
        itemsets, _ = self._mining_result
        return replace(itemsets.supports)  # A copy, whose recounts are dropped with the question.

    def get_rules(self, config: RuleConfig | None = None) -> Rules:
        _, rule_counts = self._mining_result
        self.metadata = replace(self.metadata, rules=rule_counts.row_count)
        return super().get_rules(config)

    def get_stored_rules(self) -> Rules:
        itemsets, rule_counts = self._mining_result
        return self._wrap_rules(rule_counts, itemsets.items)

    def _load_table(self, suffix: str) -> Table:
        engine, transactions = self.engine, self._transactions
        tables = {
            "item_codes": transactions.items,
            "basket_codes": transactions.baskets,
            PRODUCTS: self.products.table,
        }
        if isinstance(table := tables.get(suffix), Table):
            return table
        rows: Relation
        match suffix:
            case "items":
                rows = engine.query("storage/tables.items", transactions=transactions, item_type=None)
            case "segments":
                rows = engine.query("storage/tables.segments", segments=self._mining_result[0].segments)
            case "itemsets":
                rows = format_itemsets(itemsets := self._mining_result[0], itemsets.table, itemsets.flags)
            case _:
                raise KeyError(suffix)
        return engine.materialize(rows, suffix, ordered=True)

    @cached_property
    def _mining_result(self) -> tuple[Itemsets, Table]:
        """The itemsets and rule counts, limited in size if they would exceed `MAX_LEVEL_RESULTS`."""
        max_size, max_results = self.options.get("max_size"), int(self.result_limit.limit)
        sizes = [max_size, *(size for size in FALLBACK_SIZES if not max_size or size < max_size)]
        for size in sizes:
            is_last = size == sizes[-1]
            try:
                result = self._mine(size, max_results if is_last else min(max_results, MAX_LEVEL_RESULTS))
                break
            except ResultLimitExceededError:
                if is_last:
                    raise
        if size != max_size:
            self.notes.append(
                f"At {format_argument('level', self.level)} the run's thresholds give too many results, "
                f"so itemsets have at most {size} items."
            )
        return result

    def _mine(self, max_size: int | None, max_results: int) -> tuple[Itemsets, Table]:
        with self.engine.open_scope(), self.engine.persist_tables():
            mining = MiningConfig.from_mapping(
                self.options | {"max_size": max_size, "max_results": max_results}
            )
            itemsets = find_itemsets(self._transactions, mining)
            if itemsets.max_consequent:
                self.options["max_consequent"] = itemsets.max_consequent
            generation = generate_rules(
                RuleInputs.from_itemsets(itemsets), RuleConfig.from_mapping(self.options)
            )
        return itemsets, generation.rules


def _list_category_levels(run: Run) -> dict[str, int]:
    """Return the number of each level of a run that was mined across categories, by its column name."""
    if "categories" not in run.options or "roll_up" in run.options:
        return {}
    rows = run.engine.fetch("analysis/levels.list_category_levels", hierarchy=run.get_table("categories"))
    return {row.ancestor.partition("=")[0]: row.level for row in rows}


def _select_attributes(run: Run) -> Products:
    """Return the run's products, or for a run that has only categories, their levels as attributes."""
    if run.products.attributes or not (levels := list_levels(run)):
        return run.products
    table = run.engine.create(
        "analysis/levels.build_category_products",
        items=select_product_items(run),
        levels={level: select_level_values(run, level) for level in levels},
    )
    return Products(run.engine, table, ignores_case=run.ignores_case)
