"""`related` for the products that are in no basket, which get the best sellers of their group."""

from collections.abc import Sequence
from dataclasses import replace

from fim_sql.analysis.related import find_neighbors, list_neighbors, list_related_items
from fim_sql.config.queries import RelatedQuery
from fim_sql.engines import Relation
from fim_sql.storage.run import Run
from fim_sql.storage.schema import UNSOLD_PRODUCTS
from fim_sql.transactions.item_lookup import find_items
from fim_sql.transactions.products import Products

UNSOLD_CODE = -1  # In no basket.


def include_unsold_products(run: Run) -> Products:
    """Return the run's products together with those that were never sold."""
    products = run.products
    if not (products.table and run.has_table(UNSOLD_PRODUCTS)):
        return products
    return replace(products, table=run.engine.union([products.table, run.get_table(UNSOLD_PRODUCTS)]))


def list_related_products(run: Run, query: RelatedQuery, notes: list[str]) -> Relation:
    """Return the rows of `related`, whose `item` may also name products that were never sold."""
    unsold_ids = _find_unsold_ids(run, query.item)
    if not unsold_ids:
        return list_related_items(run, query, notes)
    lists: list[Relation] = []
    if sold_names := tuple(name for name in query.item if name not in unsold_ids):
        lists.append(list_related_items(run, replace(query, item=sold_names), notes))
    for item in dict.fromkeys(unsold_ids.values()):
        notes.append(f"{item!r} is in no basket, so its list holds only best sellers.")
        lists.append(_list_group_best_sellers(run, query, item))
    return run.engine.union([run.engine.materialize(rows, "related", ordered=True) for rows in lists])


def _find_unsold_ids(run: Run, names: Sequence[str]) -> dict[str, str]:
    """Return the id for each name that means an unsold product and no sold one."""
    if not (names and run.has_table(UNSOLD_PRODUCTS)):
        return {}
    table = run.get_table(UNSOLD_PRODUCTS)
    products, rows = (
        replace(run.products, table=table),
        run.engine.union([table], "0 as code, item, 0 as signature"),
    )
    return {
        name: row.item
        for name in names
        if not run.find_items([name], None)
        for row in find_items(run.engine, rows, products.resolve_ids([name], None), None, run.ignores_case)
    }


def _list_group_best_sellers(run: Run, query: RelatedQuery, item: str) -> Relation:
    """The group is that of `fallback`, or else the smallest that the product shares with two sold ones."""
    engine, unsold = run.engine, replace(run.products, table=run.get_table(UNSOLD_PRODUCTS))
    if not query.fallback and unsold.attributes:
        groups = engine.fetch(
            "analysis/unsold_products.find_smallest_group",
            sold=run.products.table,
            unsold=unsold.table,
            item=item,
            attributes=unsold.attributes,
        )
        query = replace(query, fallback=unsold.attributes[groups[0].attribute_index] if groups else None)
    neighbors = find_neighbors(run, query, [UNSOLD_CODE])
    names = [*query.across, *query.within, *filter(None, [query.fallback])]
    columns = zip(neighbors.attributes.columns, names, strict=True)
    items = engine.query(
        "analysis/unsold_products.count_unsold_item",
        item=item,
        code=UNSOLD_CODE,
        segments=neighbors.source.segments,
        attributes=replace(
            neighbors.attributes,
            columns={column: unsold.get_attribute(name, "fallback") for column, name in columns},
        ),
    )
    return list_neighbors(neighbors, items, query)
