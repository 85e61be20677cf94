"""Merge newly read baskets into a stored run's baskets, for `refresh`."""

import os
from collections.abc import Sequence
from dataclasses import replace

from fim_sql.config.input import InputConfig
from fim_sql.diagnostics import warn_data_quality
from fim_sql.engines import Engine, Relation, Table
from fim_sql.readers.column_heuristics import is_basket_name
from fim_sql.transactions.categories import add_relatives, apply_hierarchy
from fim_sql.transactions.encoding import Transactions
from fim_sql.transactions.input_plan import InputPlan
from fim_sql.transactions.item_descriptions import describe_items
from fim_sql.transactions.item_lookup import find_items
from fim_sql.transactions.products import Products
from fim_sql.transactions.reading import Reading, read_baskets
from fim_sql.transactions.related_tables import open_related_tables


def refresh_reading(
    engine: Engine,
    config: InputConfig,
    stored: Transactions,
    stored_products: Products,
    plan: InputPlan,
    window_days: int | None,
    has_source: bool,
) -> tuple[Reading, Table | None]:
    """Return the stored baskets with those of the source in `config`, and the keys of the added baskets.

    The source is read with `plan`, and only if `has_source`. A new basket replaces a stored one with the same
    key. Baskets more than `window_days` older than the latest are dropped. The row counts are the source's.
    """
    reading = Reading(stored, stored_products, plan, "the stored baskets", [], config.exclude)
    sides, added_keys = [stored], None
    if has_source:
        reading = _read_new_baskets(engine, config, stored, plan)
        sides, plan = _align_keys(stored, reading, plan)
        plan = plan if plan.item_type == reading.plan.item_type else replace(plan, item_type=None)
        added_keys = engine.create("transactions/merging.select_keys", baskets=sides[1].baskets)
    merged = stored
    if has_source or window_days is not None:
        merged = _merge_baskets(sides, config.exclude, window_days, reading.notes)
    if (hierarchy := reading.transactions.hierarchy) and not config.roll_up:
        leaves = engine.create("transactions/merging.select_leaves", items=merged.items, hierarchy=hierarchy)
        merged = add_relatives(merged, leaves, hierarchy)
    products = _merge_products(merged, stored_products, reading.products, plan, bool(config.roll_up))
    merged = replace(merged, hierarchy=hierarchy, counts=reading.transactions.counts)
    return replace(reading, transactions=merged, products=products, plan=plan), added_keys


def _read_new_baskets(engine: Engine, config: InputConfig, stored: Transactions, plan: InputPlan) -> Reading:
    """Read the source as `mine` would, except that an excluded item need not occur in it."""
    related = open_related_tables(engine, config)
    reading = read_baskets(engine, config, InputPlan(), related, stored_plan=plan, lists_filtered_keys=True)
    transactions, item_warnings = reading.transactions, list[str]()
    excluded_items = find_items(engine, transactions.items, config.exclude, None, transactions.ignores_case)
    item_config = replace(config, exclude=tuple(row.item for row in excluded_items))
    is_file_missing = isinstance(config.categories, str | os.PathLike) and not os.path.lexists(
        config.categories
    )
    if stored.hierarchy and (is_file_missing or (config.categories is None and not config.roll_up)):
        rolls_up = bool(config.roll_up)
        transactions = apply_hierarchy(
            transactions, stored.hierarchy, rolls_up, item_config.exclude, None, item_warnings
        )
        item_config = replace(config, categories=None, roll_up=None, exclude=())
    transactions, products, _ = describe_items(
        transactions, related, item_config, reading.plan.columns.item, item_warnings
    )
    for warning in item_warnings:
        warn_data_quality(reading.notes, warning)
    transactions = replace(transactions, filtered_keys=reading.transactions.filtered_keys)
    return replace(
        reading,
        transactions=transactions,
        products=products,
        excluded_ids=config.exclude,
        unused_columns_note="",
    )


def _align_keys(
    stored: Transactions, reading: Reading, plan: InputPlan
) -> tuple[list[Transactions], InputPlan]:
    """Return the stored and the new baskets with keys of one type, and the plan that describes those keys.

    New baskets without a real key are numbered after the stored ones, and so replace none.
    """
    engine, new, label = stored.engine, reading.transactions, plan.columns.row_label
    is_label_key = label is not None and (is_basket_name(label) or label.lower() == "id")
    if reading.plan.columns.key_columns and (plan.columns.basket or is_label_key):
        key_kinds = [
            next(column.kind for column in engine.describe_columns(side.baskets) if column.name == "basket")
            for side in (stored, new)
        ]
        if key_kinds[0] != key_kinds[1]:
            stored, new = (_rewrite_keys(side, "text") for side in (stored, new))
        return [stored, new], plan
    if plan.columns.key_columns:
        stored = _rewrite_keys(stored, "number")
    last_key = engine.fetch_one("transactions/merging.find_last_key", baskets=stored.baskets).last_key
    new = replace(_rewrite_keys(new, "number", last_key), filtered_keys=None)
    return [stored, new], replace(plan, columns=replace(plan.columns, basket=(), row_label=None))


def _rewrite_keys(transactions: Transactions, form: str, offset: int = 0) -> Transactions:
    baskets = transactions.engine.create(
        "transactions/merging.rewrite_keys", side=transactions, form=form, offset=offset
    )
    return replace(transactions, baskets=baskets)


def _merge_baskets(
    sides: Sequence[Transactions], exclude: Sequence[str], window_days: int | None, notes: list[str]
) -> Transactions:
    """Encode the stored baskets, and the new ones if `sides` has them, with one set of codes and segments."""
    stored, engine = sides[0], sides[0].engine
    with engine.open_scope() as kept_tables:
        baskets: Relation = engine.query("transactions/merging.union_baskets", sides=sides)
        if window_days is not None:
            baskets = engine.query("transactions/merging.apply_window", baskets=baskets, days=window_days)
        baskets = engine.materialize(baskets, "merged_baskets")
        excluded_items = find_items(engine, sides[-1].items, exclude, None, stored.ignores_case)
        spellings = engine.create(
            "transactions/merging.count_items",
            baskets=baskets,
            sides=sides,
            excluded_codes=[row.code for row in excluded_items],
        )
        items = engine.create("transactions/encoding.items", spellings=spellings)
        segment_names = engine.create("transactions/merging.merge_segments", baskets=baskets, sides=sides)
        recoded = engine.create(
            "transactions/merging.recode_baskets",
            baskets=baskets,
            sides=sides,
            items=items,
            segments=segment_names,
        )
        segments = engine.create("transactions/encoding.segments", baskets=recoded, segments=segment_names)
        kept_tables += [items, segments, recoded]
    if removed_count := sum(side.baskets.row_count for side in sides) - recoded.row_count:
        causes = ["replaced by a new one with the same key"] * (len(sides) > 1)
        causes += ["outside the window"] * (window_days is not None)
        notes.append(f"Removed {removed_count:,} baskets that were {' or '.join(causes)}.")
    return replace(stored, items=items, segments=segments, baskets=recoded)


def _merge_products(
    merged: Transactions, stored: Products, new: Products, plan: InputPlan, is_rolled_up: bool
) -> Products:
    """Give each item its row in the new products if it has one there, and else its stored row."""
    if not (stored.table or new.table):
        return stored
    engine, latest = merged.engine, new if new.table else stored
    # A category has only the attributes that are constant among its items, in the stored baskets too.
    attributes = [name for name in latest.attributes if not is_rolled_up or name in stored.attributes]
    # A product that was not sold lacks the attributes that come from the lines.
    tables = (
        [new.table, stored.table, new.unsold]
        if plan.options.attributes
        else [new.table, new.unsold, stored.table]
    )
    query = engine.query(
        "transactions/merging.merge_products",
        items=merged.items,
        tables=[
            (table, [column.name for column in engine.describe_columns(table)]) for table in tables if table
        ],
        attributes=attributes,
        ignores_case=merged.ignores_case,
    )
    unsold = latest.unsold and engine.create(
        "transactions/merging.select_unsold",
        products=latest.unsold,
        items=merged.items,
        ignores_case=merged.ignores_case,
    )
    return replace(latest, table=engine.materialize(query, "products", ordered=True), unsold=unsold)
