"""The last stage of reading: apply categories and exclusions, and collect labels and attributes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from fim_sql.config.input import InputConfig
from fim_sql.engines import Relation, Table
from fim_sql.errors import InputError
from fim_sql.readers import RawTable
from fim_sql.readers.column_heuristics import is_item_name
from fim_sql.readers.raw_table import normalize_name
from fim_sql.transactions import categories
from fim_sql.transactions.encoding import Transactions
from fim_sql.transactions.item_lookup import find_items
from fim_sql.transactions.products import BUILTIN_COLUMNS, COLLISION_PREFIX, Products
from fim_sql.transactions.related_tables import RelatedTables, describe_key, validate_unique_keys


@dataclass(frozen=True)
class _Catalog:
    """The table of `products`. `rows` has each distinct row as its key `item` and its list of `cells`."""

    table: RawTable
    key_index: int
    rows: Table
    unsold_items: Relation


def defers_exclusion(config: InputConfig) -> bool:
    """Whether `exclude` may name a label, a category or `COL=*`, which are known only after encoding."""
    has_hierarchy = config.categories is not None or bool(config.roll_up)
    return has_hierarchy or any(config.label or name.endswith("=*") for name in config.exclude)


def describe_items(
    transactions: Transactions,
    related: RelatedTables,
    config: InputConfig,
    item_column_names: Sequence[str],
    notes: list[str],
) -> tuple[Transactions, Products, list[str]]:
    """Return the final transactions, their products, and the ids of the excluded items.

    If `defers_exclusion(config)`, `transactions` must have been encoded without `exclude`.
    """
    engine, line_attributes = transactions.engine, related.list_line_attributes(config)
    hierarchy = None if config.categories is None else categories.read_hierarchy(transactions, config, notes)
    # Rolled up to `categories`, the products may describe either the items or those categories.
    keys = engine.union([transactions.items], "item")
    if hierarchy and config.roll_up:
        keys = engine.union([keys, engine.union([hierarchy], "ancestor as item")])
    catalog = _read_catalog(transactions, related, item_column_names, keys, notes)
    rolls_up_products = bool(config.roll_up) and hierarchy is None
    excluded_ids = list(config.exclude)
    if defers_exclusion(config):
        items = Products(engine, ignores_case=transactions.ignores_case)
        if rolls_up_products or (config.exclude and config.label):
            items = _build_products(transactions, catalog, config, line_attributes)
        if catalog and rolls_up_products:
            _check_coverage(transactions, catalog, notes)
            hierarchy = categories.build_hierarchy(
                transactions, catalog.table, catalog.key_index, config.roll_up
            )
        excluded_ids = items.expand_names(
            config.exclude, transactions.items, None if hierarchy else "exclude"
        )
        if hierarchy:
            rolls_up = bool(config.roll_up)
            transactions = categories.apply_hierarchy(
                transactions, hierarchy, rolls_up, excluded_ids, None, notes
            )
        else:
            transactions = categories.remove_items(transactions, excluded_ids)
        if rolls_up_products and hierarchy:
            groups = items.roll_up(hierarchy, transactions.items)
            return transactions, replace(groups, has_labels=bool(config.label)), excluded_ids
    if catalog:
        _check_coverage(transactions, catalog, notes)
    return transactions, _build_products(transactions, catalog, config, line_attributes), excluded_ids


def _read_catalog(
    transactions: Transactions,
    related: RelatedTables,
    item_column_names: Sequence[str],
    keys: Relation,
    notes: list[str],
) -> _Catalog | None:
    """Return the rows of `products` by their item key, or None if the run has no such table."""
    if (table := related.products) is None:
        return None
    engine, ignores_case = transactions.engine, transactions.ignores_case
    [key_index] = related.find_key_indexes("products", item_column_names, keys, ignores_case)
    key_name = table.column_names[key_index]
    is_named = related.products_key or key_name in item_column_names or is_item_name(key_name)
    if (
        table.head_rows is not None
        and not is_named
        and find_items(engine, transactions.items, [key_name], None, ignores_case)
    ):
        raise InputError(
            f"`products`: {table.source_name} starts with the item {key_name!r}. "
            "Add a row that names its columns."
        )
    rows = engine.create(
        "transactions/products.build_catalog", table=table, key_index=key_index, ignores_case=ignores_case
    )
    validate_unique_keys(engine, "products", table, [key_index], rows)
    notes += table.notes
    unsold_items = engine.query(
        "transactions/products.list_unsold_items",
        catalog=rows,
        items=transactions.items,
        ignores_case=ignores_case,
    )
    return _Catalog(table, key_index, rows, unsold_items)


def _check_coverage(transactions: Transactions, catalog: _Catalog, notes: list[str]) -> None:
    """Note the items that `catalog` lacks, and raise `InputError` if it lacks all."""
    engine, source_name = transactions.engine, catalog.table.source_name
    coverage = engine.fetch_one(
        "transactions/products.count_uncataloged_items",
        items=transactions.items,
        catalog=catalog.rows,
        hierarchy=transactions.hierarchy,
        uncategorized=categories.UNCATEGORIZED,
        ignores_case=transactions.ignores_case,
    )
    if coverage.missing_count and not coverage.match_count:
        raise InputError(
            f"`products`: {describe_key(catalog.table, [catalog.key_index])} holds none of the baskets' "
            f"items, such as {coverage.example!r}. It needs a column with the items as the lines spell them."
        )
    if not coverage.match_count:
        notes.append(f"Every item was rolled up, and {source_name} describes none of the categories.")
    if coverage.missing_count:
        notes.append(
            f"{source_name} lacks {coverage.missing_count:,} of the items, such as {coverage.example!r}. "
            "They have no attributes from it.",
        )


def _build_products(
    transactions: Transactions, catalog: _Catalog | None, config: InputConfig, line_attributes: Sequence[str]
) -> Products:
    """Return each item's label and attributes, from `catalog` and from the lines' own columns."""
    engine, ignores_case = transactions.engine, transactions.ignores_case
    if not (catalog or line_attributes):
        return Products(engine, ignores_case=ignores_case)
    # The source of a value is a column of `line_attributes` by name, or a cell of the catalog by index.
    sources: dict[str, str | int] = {name: f"attribute_{index}" for index, name in enumerate(line_attributes)}
    attributes: list[tuple[str, str | int]] = []
    if catalog:
        names = catalog.table.column_names
        attributes = [(name, index) for index, name in enumerate(names) if index != catalog.key_index]
        sources |= {
            name: catalog.table.get_column_index(name, "label")
            for name in config.label
            if name not in sources
        }
    attributes += [(name, sources[name]) for name in config.attribute]

    def build_table(items: Relation) -> Table:
        query = engine.query(
            "transactions/products.build_products",
            items=items,
            catalog=catalog,
            line_attributes=transactions.line_attributes,
            labels=[sources[name] for name in config.label],
            attributes=_deduplicate_names(attributes),
            ignores_case=ignores_case,
        )
        return engine.materialize(query, "products", ordered=True)

    unsold = build_table(catalog.unsold_items) if catalog and not config.roll_up else None
    return Products(engine, build_table(transactions.items), bool(config.label), ignores_case, unsold)


def _deduplicate_names[T](attributes: Sequence[tuple[str, T]]) -> dict[str, T]:
    """A table cannot have a column with no name, or two whose names differ only by case."""
    used_names = set(BUILTIN_COLUMNS)
    sources: dict[str, T] = {}
    for original_name, source in attributes:
        name = original_name.strip() or "unnamed"
        if normalize_name(name) in used_names:
            name = COLLISION_PREFIX + name
        if normalize_name(name) in used_names:
            name += f"_{len(sources) + 1}"
        used_names.add(normalize_name(name))
        sources[name] = source
    return sources
