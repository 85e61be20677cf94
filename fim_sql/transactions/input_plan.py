"""`InputPlan`: every decision about how a source becomes baskets, in a form that is stored with the run."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

from fim_sql.config.input import InputConfig
from fim_sql.readers import Dialect
from fim_sql.transactions.option_columns import OptionSpec


@dataclass(frozen=True)
class ColumnMapping:
    """Which columns hold the baskets and the items, by name. The first six fields are `mine`'s parameters."""

    layout: str | None = None
    basket: tuple[str, ...] = ()
    item: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    bins: tuple[str, ...] = ()
    item_separator: str | None = None

    row_label: str | None = None  # An inferred id column that names the baskets, but never merges rows.
    detected_separator: str | None = None
    quantity_pattern: str | None = None  # Matches the quantity in an item such as '2 x Mocha'.
    item_column_sample: tuple[str, ...] = ()  # The first item columns of a one-hot or categorical table.

    @property
    def key_columns(self) -> tuple[str, ...]:
        """The columns that the basket keys come from. With none, the keys are row numbers."""
        return (self.row_label,) if self.row_label else self.basket

    def to_options(self) -> dict[str, Any]:
        """Return the inferred parameters as a run records them, with a single `item` as a string."""
        item = self.item[0] if len(self.item) == 1 else self.item
        options = {"layout": self.layout, "basket": self.key_columns, "item": item, "bins": self.bins}
        return {name: value for name, value in options.items() if value}


@dataclass(frozen=True)
class InputPlan:
    """How to read a source. It holds no file path, so it applies to any source of the same kind.

    `from_config` gives the decisions that the user made, and `infer_input_plan` makes the others.
    """

    dialect: Dialect = field(default_factory=Dialect)
    columns: ColumnMapping = field(default_factory=ColumnMapping)
    options: OptionSpec = field(
        default_factory=OptionSpec
    )  # The filter, the time zone and the other columns.
    column_types: Mapping[str, str] = field(default_factory=dict)
    related_tables: Mapping[str, list[str]] = field(default_factory=dict)  # Those that each option reads.
    item_type: str | None = None  # The SQL type of the item column, if the items are one column's values.
    key_scope: str | None = None
    keep_returns: bool = False
    ignore_case: bool = False

    @classmethod
    def from_config(cls, config: InputConfig, line_attributes: Sequence[str] = ()) -> Self:
        """`line_attributes` are the columns of `label` and `attribute` that are read from the lines."""
        return cls._from_parameters({**vars(config), "attributes": line_attributes})

    @classmethod
    def from_options(cls, recorded_options: Mapping[str, Any]) -> Self:
        """Build the plan of a format 1 or 2 run, which counted returns and merged equal keys across files."""
        return cls._from_parameters({**recorded_options, "keep_returns": True, "key_scope": "all"})

    @classmethod
    def _from_parameters(cls, parameters: Mapping[str, Any]) -> Self:
        values = {**parameters, "sheets": parameters.get("sheet")}
        return cls(
            _build_dataclass(Dialect, values),
            _build_dataclass(ColumnMapping, values),
            _build_dataclass(OptionSpec, values),
            key_scope=values.get("key_scope"),
            keep_returns=bool(values.get("keep_returns")),
            ignore_case=bool(values.get("ignore_case")),
        )

    def inherit_settings(self, stored: InputPlan) -> Self:
        """Fill in from `stored` what this plan leaves open, except for its dialect, key and item columns.

        Those apply only to a source that they fit: see `open_source` and `choose_fallback`.
        """
        columns = replace(
            self.columns,
            drop=(*stored.columns.drop, *self.columns.drop),
            bins=self.columns.bins or stored.columns.bins,
            item_separator=self.columns.item_separator or stored.columns.item_separator,
        )
        explicit_options = {name: value for name, value in vars(self.options).items() if value}
        return replace(
            self,
            columns=columns,
            options=replace(stored.options, **explicit_options),
            column_types=stored.column_types,
            key_scope=self.key_scope or stored.key_scope,
            keep_returns=self.keep_returns or stored.keep_returns,
            ignore_case=stored.ignore_case,
        )

    def choose_fallback(self, stored: InputPlan | None) -> ColumnMapping | None:
        """Return the columns of `stored` to try on a source, unless this plan names a layout or columns."""
        columns = self.columns
        if stored is None or columns.layout or columns.basket or columns.item:
            return None
        return replace(
            stored.columns, drop=columns.drop, bins=columns.bins, item_separator=columns.item_separator
        )

    def to_json(self) -> dict[str, Any]:
        """Return the plan as values that `json.dumps` accepts."""
        return asdict(self)

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        sections = {"dialect": Dialect, "columns": ColumnMapping, "options": OptionSpec}
        parsed: dict[str, Any] = {
            name: _build_dataclass(section, values[name]) for name, section in sections.items()
        }
        return cls(**{**values, **parsed})


def _build_dataclass[T](dataclass_type: type[T], values: Mapping[str, Any]) -> T:
    """Build an instance from the `values` that name its fields. A tuple field takes a list or one string."""
    arguments = {}
    for declared in fields(dataclass_type):  # type: ignore[arg-type]
        if (value := values.get(declared.name)) is not None:
            if isinstance(declared.default, tuple):
                value = (value,) if isinstance(value, str) else tuple(value)
            arguments[declared.name] = value
    return dataclass_type(**arguments)
