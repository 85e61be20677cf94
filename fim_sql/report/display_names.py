"""The names under which a report shows items and segments."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from fim_sql.report.redaction import mentions_customer_column
from fim_sql.storage.run import Run

MAX_DISTINGUISHING_ATTRIBUTES = 3
# The first `=` of `column=value`, but not that of a bin such as `age>=50`.
COLUMN_PREFIX = re.compile(r"^([^=]*[^=<>])=")
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\u200f\u202b\u202e\u2067\ufb1d-\ufdff\ufe70-\ufefc]")

type Product = dict[str, str]


class DisplayNames:
    """`products` maps an item to its row of the product table, of which `attributes` may be shown.

    `categories` are the items, such as `aisle=dairy`, that a run mined across categories added."""

    def __init__(self, run: Run) -> None:
        engine, table, hierarchy = run.engine, run.products.table, run.null_model.hierarchy
        self.products = {row.item: vars(row) for row in engine.fetch_rows(table)} if table else {}
        label_columns = {name.casefold() for name in run.options.get("label", ())}
        self.attributes = [
            name
            for name in run.products.attributes
            if name.casefold() not in label_columns and not mentions_customer_column(run, name)
        ]
        self._labels = self._build_unique_labels() if run.products.has_labels else {}
        ancestors = engine.fetch_rows(engine.union([hierarchy], "distinct ancestor")) if hierarchy else []
        self.categories = {row.ancestor for row in ancestors}
        self._is_categorical = run.null_model.is_categorical
        self._segment_aliases: dict[str | None, str] = {}
        if mentions_customer_column(run, run.options.get("by", "")):
            segments = enumerate(run.summary["segments"], 1)
            self._segment_aliases = {row["segment"]: f"segment {number}" for number, row in segments}

    def format_item(self, item: str) -> str:
        """Return the item's label, or else its id, in which `aisle=dairy` becomes `aisle: dairy`."""
        if (label := self._labels.get(item, item)) != item:
            return label
        return COLUMN_PREFIX.sub(r"\1: ", item) if self._is_categorical or item in self.categories else item

    def format_segment(self, segment: str | None) -> str:
        return self._segment_aliases.get(segment, "(no segment)" if segment is None else segment)

    def join_items(self, items: Sequence[str]) -> str:
        """Return the items as words of a sentence, such as `tea, milk and “salt and pepper”`."""
        names = (isolate_direction(self.format_item(item)) for item in items)
        *others, last = (f"“{name}”" if re.search(",| and ", name) else name for name in names)
        return f"{', '.join(others)} and {last}" if others else last

    def _build_unique_labels(self) -> dict[str, str]:
        products_by_label = defaultdict(list)
        for product in self.products.values():
            products_by_label[product["label"]].append(product)
        return {
            item: label
            for products in products_by_label.values()
            for item, label in distinguish_labels(products, self.attributes).items()
        }


def distinguish_labels(products: list[Product], attributes: list[str]) -> dict[str, str]:
    """Extend the label that `products` share by the attributes that differ, and by the id where none does."""
    details: list[tuple[str, ...]] = [()] * len(products)
    used_count = 0
    for name in attributes:
        if len(set(details)) == len(products) or used_count == MAX_DISTINGUISHING_ATTRIBUTES:
            break
        extended = [
            (*known, f"{name}: {product[name]}") if product[name] else known
            for known, product in zip(details, products, strict=True)
        ]
        if len(set(extended)) > len(set(details)):
            details, used_count = extended, used_count + 1
    occurrences, labels = Counter(details), {}
    for known, product in zip(details, products, strict=True):
        item, label = product["item"], product["label"]
        suffix = ", ".join((*known, item) if occurrences[known] > 1 and item != label else known)
        labels[item] = f"{label} ({suffix})" if suffix else label
    return labels


def isolate_direction(name: str) -> str:
    """Wrap right-to-left text in Unicode isolates, so that it does not reorder the sentence around it."""
    return f"\u2068{name}\u2069" if RIGHT_TO_LEFT.search(name) else name
