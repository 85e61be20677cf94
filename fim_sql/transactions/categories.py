"""Put categories into the baskets, beside their items or instead of them.

A hierarchy is a table of `item`, `level` and `ancestor`.
"""

from collections.abc import Sequence
from dataclasses import replace

from fim_sql.config.input import InputConfig
from fim_sql.engines import Relation, Table
from fim_sql.errors import InputError
from fim_sql.readers import RawTable
from fim_sql.readers.column_heuristics import is_item_name
from fim_sql.transactions.encoding import Transactions, encode_lines
from fim_sql.transactions.item_lookup import clean_name, find_items
from fim_sql.transactions.related_tables import read_related_table

# The category that replaces every item that has none. A rule that contains it is never a finding.
UNCATEGORIZED = "(uncategorized)"


def read_hierarchy(transactions: Transactions, config: InputConfig, notes: list[str]) -> Table:
    """Read the table of `categories`, whose first column holds the items."""
    table = read_related_table(
        transactions.engine,
        config,
        "categories",
        is_headerless=lambda table: _is_headerless(table, transactions),
    )
    notes += table.notes
    hierarchy = build_hierarchy(transactions, table, 0, config.roll_up)
    for fork in transactions.engine.fetch(
        "transactions/categories.find_multiple_parents", hierarchy=hierarchy
    ):
        others = f", and {fork.child_count - 1:,} more have several parents" if fork.child_count > 1 else ""
        notes.append(
            f"`categories` is not a tree: {fork.child!r} lies in both {fork.first_parent!r} and "
            f"{fork.last_parent!r}{others}. A rule between categories that share an item is never a finding.",
        )
    return hierarchy


def build_hierarchy(
    transactions: Transactions, table: RawTable, key_index: int, roll_up: str | None
) -> Table:
    """Return the hierarchy of the column `roll_up`, or else of every column after the first."""
    levels = [table.get_column_index(roll_up, "roll_up")] if roll_up else range(1, len(table.columns))
    return transactions.engine.create(
        "transactions/categories.build_hierarchy",
        table=table,
        key_index=key_index,
        levels=levels,
        rolls_up=bool(roll_up),
    )


def apply_hierarchy(
    transactions: Transactions,
    hierarchy: Relation,
    rolls_up: bool,
    exclude: Sequence[str],
    item_codes: Table | None,
    notes: list[str],
) -> Transactions:
    """Encode the baskets again with their items' ancestors, which replace the items if `rolls_up`.

    `exclude` names items, which then add no category, or categories. `item_codes` are a stored run's codes.
    """
    engine, ignores_case = transactions.engine, transactions.ignores_case
    excluded_items = find_items(engine, transactions.items, exclude, None, ignores_case)
    # In a run of format 1 or 2, an item with no category kept its own name.
    groups_uncategorized = not item_codes or find_items(
        engine, item_codes, [UNCATEGORIZED], None, ignores_case
    )
    ancestry = engine.create(
        "transactions/categories.list_ancestry",
        items=transactions.items,
        excluded_codes=[item.code for item in excluded_items],
        hierarchy=hierarchy,
        rolls_up=rolls_up,
        uncategorized=UNCATEGORIZED if groups_uncategorized else None,
        ignores_case=ignores_case,
    )
    counts = engine.fetch_one("transactions/categories.count_uncategorized", ancestry=ancestry)
    if counts.uncategorized_count == counts.item_count and not item_codes:
        raise InputError(
            "`roll_up` gives no item a category: its column is empty, or the key column holds none of "
            "the baskets' items."
            if rolls_up
            else "The first column of `categories` holds none of the baskets' items."
        )
    if counts.uncategorized_count:
        outcome = (
            f"form the category {UNCATEGORIZED!r}"
            if rolls_up and groups_uncategorized
            else "stand for themselves"
        )
        notes.append(f"{counts.uncategorized_count:,} items have no category, and {outcome}.")
    excluded_names = {item.name for item in excluded_items}
    excluded_categories = [name for name in exclude if clean_name(name) not in excluded_names]
    categorized = rename_items(transactions, ancestry, excluded_categories, item_codes)
    engine.drop(transactions.baskets)
    relatives = None if rolls_up else _find_relatives(categorized, ancestry)
    return replace(categorized, hierarchy=hierarchy, relatives=relatives)


def add_relatives(categorized: Transactions, leaves: Relation, hierarchy: Relation) -> Transactions:
    """Prepare stored baskets, which hold categories beside the items `leaves`, for mining again."""
    ancestry = categorized.engine.create(
        "transactions/categories.list_ancestry",
        items=leaves,
        hierarchy=hierarchy,
        ignores_case=categorized.ignores_case,
    )
    return replace(categorized, hierarchy=hierarchy, relatives=_find_relatives(categorized, ancestry))


def remove_items(transactions: Transactions, exclude: Sequence[str]) -> Transactions:
    engine = transactions.engine
    remaining = rename_items(transactions, engine.union([transactions.items], "code, item as name"), exclude)
    engine.drop(transactions.baskets)
    return remaining


def rename_items(
    transactions: Transactions,
    names: Relation,
    exclude: Sequence[str] = (),
    item_codes: Table | None = None,
) -> Transactions:
    """Encode the baskets again, with each item replaced by every `name` that `names` has for its `code`."""
    engine, schema = transactions.engine, transactions.schema
    lines = engine.query(
        "transactions/categories.rename_lines",
        baskets=transactions.baskets,
        segments=transactions.segments,
        names=names,
        schema=schema,
    )
    renamed = encode_lines(engine, lines, schema, exclude, item_codes)
    return replace(transactions, items=renamed.items, segments=renamed.segments, baskets=renamed.baskets)


def _is_headerless(table: RawTable, transactions: Transactions) -> bool:
    """A header names no item of the baskets, and no category that occurs below it."""
    first_name, *ancestor_names = table.column_names
    is_item = find_items(
        transactions.engine, transactions.items, [first_name], None, transactions.ignores_case
    )
    recurs = any(name in cells for name, cells in zip(ancestor_names, table.sample[1:], strict=True))
    return not is_item_name(first_name) and bool(is_item or recurs)


def _find_relatives(categorized: Transactions, ancestry: Relation) -> Table:
    return categorized.engine.create(
        "transactions/categories.find_relatives",
        ancestry=ancestry,
        items=categorized.items,
        ignores_case=categorized.ignores_case,
    )
