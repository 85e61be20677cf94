"""The labels and attributes of a run's items."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from fim_sql.config.base import Config
from fim_sql.config.rules import AttributeFilter
from fim_sql.engines import Engine, Relation, Session
from fim_sql.errors import UsageError, format_argument, format_names, suggest_names
from fim_sql.readers.raw_table import normalize_name
from fim_sql.transactions.item_lookup import (
    MAX_SUGGESTION_ROWS,
    clean_name,
    find_items,
    normalize_item_name,
)

# The columns of listings that hold items, each with the column of labels that follows it.
LIST_LABELS = {"items": "labels", "antecedent": "antecedent_labels", "consequent": "consequent_labels"}
ITEM_LABELS = {name: f"{name}_label" for name in ("item", "related", "other", "alternative")}
LABEL_COLUMNS = LIST_LABELS | ITEM_LABELS

# The parameters in which a name must mean one item, and those in which it may mean several.
SINGLE_ITEM_PARAMETERS = ("containing", "antecedent", "cart")
MULTIPLE_ITEM_PARAMETERS = ("consequent", "exclude")

BUILTIN_COLUMNS = ("item", "label")
COLLISION_PREFIX = "product_"  # Precedes the name of an attribute that another column has already.


class AttributeConstraint(NamedTuple):
    """One `across` or `within`: the `item` and `value` of its attribute."""

    values: Relation
    is_across: bool


@dataclass(frozen=True)
class Products:
    """`table` has `item`, `label` and the attributes of every item, or is None in a run with neither.

    `unsold` has the same columns, for the rows of `products` that are in no basket.
    """

    engine: Engine
    table: Relation | None = None
    has_labels: bool = False
    ignores_case: bool = False
    unsold: Relation | None = None

    @cached_property
    def attributes(self) -> list[str]:
        """The names of the attribute columns of `table`."""
        columns = self.engine.describe_columns(self.table) if self.table else []
        return [column.name for column in columns[len(BUILTIN_COLUMNS) :]]

    def find_attribute(self, name: str) -> str | None:
        """Return the column of the attribute `name`, in any letter case."""
        columns = {normalize_name(column): column for column in self.attributes}
        return columns.get(normalize_name(name)) or columns.get(normalize_name(COLLISION_PREFIX + name))

    def get_attribute(self, name: str, parameter: str) -> Relation:
        """Return `item` and `value` for the items that have the attribute which `parameter` names."""
        if column := self.find_attribute(name):
            return self.engine.query(
                "transactions/products.select_attribute", products=self.table, column=column
            )
        argument = format_argument(parameter, name)
        if not self.attributes:
            raise UsageError(
                f"{argument} needs the items' attributes. Mine again with `products=FILE` or `attribute=COL`."
            )
        raise UsageError(
            f"Invalid {argument}: this run has no attribute {name!r}. It has {format_names(self.attributes)}."
            + suggest_names(name, self.attributes)
        )

    def resolve_attribute_filter(self, attribute_filter: AttributeFilter) -> list[AttributeConstraint]:
        return [
            AttributeConstraint(self.get_attribute(name, parameter), is_across=parameter == "across")
            for parameter in ("across", "within")
            for name in getattr(attribute_filter, parameter)
        ]

    def roll_up(self, hierarchy: Relation, groups: Relation) -> Products:
        """Return the products of the items `groups`, which are the ancestors in a one-level `hierarchy`.

        They have the attributes that are constant within every group, such as the department of a category.
        """
        engine, group_attributes, attributes = self.engine, None, {}
        if self.attributes:
            group_attributes = engine.create(
                "transactions/products.collect_group_attributes",
                products=self.table,
                attributes=self.attributes,
                hierarchy=hierarchy,
                ignores_case=self.ignores_case,
            )
            rows = engine.fetch(
                "transactions/products.list_constant_attributes", group_attributes=group_attributes
            )
            attributes = {
                index: self.attributes[index] for index in sorted(row.attribute_index for row in rows)
            }
        query = engine.query(
            "transactions/products.build_group_products",
            groups=groups,
            group_attributes=group_attributes,
            attributes=attributes,
            ignores_case=self.ignores_case,
        )
        table = engine.materialize(query, "products", ordered=True)
        engine.drop(group_attributes)
        return Products(engine, table, ignores_case=self.ignores_case)

    @property
    def display_labels(self) -> Relation | None:
        """`item` and `label`, with the id appended where two items share a label."""
        template = "transactions/products.select_display_labels"
        return self.engine.query(template, products=self.table) if self.has_labels else None

    def fetch_display_labels(self, items: Sequence[str]) -> dict[str, str]:
        """Return the display label of each of a few items. One that is left out is displayed as its id."""
        if not (self.has_labels and items):
            return {}
        rows = self.engine.fetch(
            "transactions/products.select_display_labels", products=self.table, items=items
        )
        return {row.item: row.label for row in rows}

    def add_labels(self, rows: Relation, for_people: bool = False) -> Relation:
        """Add a column of labels after each column of items; display labels if `for_people`."""
        labels = self.display_labels if for_people else self.table
        return join_labels(self.engine, rows, labels) if labels and self.has_labels else rows

    def resolve_ids(
        self, names: Sequence[str], parameter: str | None, are_alternatives: bool = False
    ) -> list[str]:
        """Return the ids of the items with these ids or labels.

        An unknown name is an error in `parameter`, or is returned unchanged if that is None. A label that
        several items share is an error, unless the names `are_alternatives`.
        """
        if not (self.has_labels and names):
            return list(names)
        matches: dict[str, list[str]] = {}
        for row in self.engine.fetch(
            "transactions/products.match_names",
            products=self.table,
            display_labels=self.display_labels,
            names=list(dict.fromkeys(map(clean_name, names))),
            ignores_case=self.ignores_case,
        ):
            matches.setdefault(row.name, []).append(row.item)
        ids = []
        for name in names:
            items = matches.get(clean_name(name), [])
            if not items and parameter:
                raise UsageError(
                    f"Invalid {format_argument(parameter, name)}: no item has the id or label {name!r}."
                    + self.suggest_labels(name)
                )
            if len(items) > 1 and not are_alternatives:
                raise UsageError(
                    f"{len(items):,} items have the label {name!r}: {format_names(items)}. "
                    "Name one by its id."
                )
            ids += items or [name]
        return list(dict.fromkeys(ids))

    def suggest_labels(self, name: str) -> str:
        """Return a sentence that offers the labels and ids nearest to an unknown name, or ""."""
        labels = self.display_labels
        rows = self.engine.fetch_rows(self.engine.limit_rows(labels, MAX_SUGGESTION_ROWS)) if labels else []
        return suggest_names(name, (text for row in rows for text in (row.item, row.label)))

    def resolve_item_names[C: Config](self, config: C, items: Relation) -> C:
        """Return `config` with an id for each item that it names by its label or as `COL=*`."""
        ids = {}
        for parameter in SINGLE_ITEM_PARAMETERS:
            if names := getattr(config, parameter, None):  # A cart may hold unknown items.
                ids[parameter] = self.resolve_ids(names, None if parameter == "cart" else parameter)
        for parameter in MULTIPLE_ITEM_PARAMETERS:
            if names := getattr(config, parameter, None):
                ids[parameter] = self.expand_names(names, items, parameter)
        return replace(config, **ids) if ids else config

    def expand_names(self, names: Sequence[str], items: Relation, parameter: str | None) -> list[str]:
        """Return the ids of all the items that each name means."""
        names = [item for name in names for item in self._expand_wildcard(name, items, parameter)]
        return self.resolve_ids(names, parameter, are_alternatives=True)

    def _expand_wildcard(self, name: str, items: Relation, parameter: str | None) -> list[str]:
        """`COL=*` means every value and every bin of a column, unless an item has exactly that name."""
        if not clean_name(name).endswith("=*") or find_items(
            self.engine, items, [name], None, self.ignores_case
        ):
            return [name]
        column = normalize_item_name(name, self.ignores_case).removesuffix("=*")
        number = r"-?[\d.]+(e[-+]?\d+)?"
        pattern = re.compile(f"(?s){re.escape(column)}=.*|({number}<=)?{re.escape(column)}(<|>=){number}")
        ids = [row.item for row in self.engine.fetch_rows(items)]
        if values := sorted(
            item for item in ids if pattern.fullmatch(normalize_item_name(item, self.ignores_case))
        ):
            return values
        wildcards = {f"{item.partition('=')[0]}=*" for item in ids if "=" in item}
        raise UsageError(
            f"Invalid {format_argument(parameter or 'exclude', name)}: no item is a value of {column!r}."
            + suggest_names(name, wildcards)
        )


def has_item_names(config: Config) -> bool:
    return any(getattr(config, name, None) for name in (*SINGLE_ITEM_PARAMETERS, *MULTIPLE_ITEM_PARAMETERS))


def join_labels(session: Session, rows: Relation, labels: Relation) -> Relation:
    columns = [column.name for column in session.describe_columns(rows)]
    return session.query(
        "transactions/products.join_labels",
        rows=rows,
        labels=labels,
        columns=[name for name in columns if name not in LABEL_COLUMNS.values()],
        list_columns={name: LIST_LABELS[name] for name in columns if name in LIST_LABELS},
        item_columns={name: ITEM_LABELS[name] for name in columns if name in ITEM_LABELS},
    )
