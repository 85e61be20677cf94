"""How a source becomes baskets."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from fim_sql.config import parsers
from fim_sql.config.base import Config, Flag, Names, Text
from fim_sql.config.locations import parse_database_path
from fim_sql.config.resources import ResourceConfig, is_spark_object
from fim_sql.errors import UsageError

LAYOUTS = ("long", "basket", "onehot", "categorical")
UNSUPPORTED_ON_SPARK = ("categories", "products", "orders", "sheet", "encoding")

# A path, a URL, a data frame, a dict or a list of rows. The reader validates it.
LookupTable = Annotated[Any, lambda table: table]


@dataclass(frozen=True, kw_only=True)
class LayoutConfig(Config):
    """How the rows and columns of one source hold baskets and items."""

    layout: Annotated[str | None, parsers.build_choice_parser(*LAYOUTS)] = None
    basket: Names = ()
    item: Names = ()
    drop: Names = ()
    bins: Annotated[tuple[str, ...], parsers.parse_bins] = ()
    where: Text = None
    keep_returns: Flag = False
    key_scope: Annotated[str | None, parsers.build_choice_parser("file", "all")] = None
    delimiter: Annotated[str | None, parsers.parse_delimiter] = None
    item_separator: Annotated[str | None, parsers.parse_item_separator] = None
    encoding: Annotated[str | None, parsers.parse_encoding] = None
    header: Annotated[bool | None, parsers.parse_flag] = None
    sheet: Names = ()

    def get_explicit_values(self) -> dict[str, Any]:
        """A run records a single item column as a name, not as a list."""
        return super().get_explicit_values() | ({"item": self.item[0]} if len(self.item) == 1 else {})


@dataclass(frozen=True, kw_only=True)
class InputConfig(LayoutConfig):
    """A source, its layout, and the columns and tables that describe its baskets and items."""

    source: Any = None
    table: Text = None
    query: Text = None
    db: Annotated[Path | None, parse_database_path] = None
    connection: Any = None
    resources: ResourceConfig = field(default_factory=ResourceConfig)
    ignore_case: Flag = False
    exclude: Names = ()
    by: Text = None
    value: Text = None
    customer: Text = None
    time: Names = ()
    time_zone: Text = None
    stratify: Names = ()
    orders: LookupTable = None
    products: LookupTable = None
    products_key: Text = None
    attribute: Names = ()
    label: Names = ()
    categories: LookupTable = None
    roll_up: Text = None

    def validate(self) -> None:
        if (self.table and self.query) or (self.source is None and not self.reads_database):
            raise UsageError("Give one source: files (- is standard input), `table` or `query`.")
        if self.db and self.caller_connection is not None:
            raise UsageError("Give `db` or `connection`, not both.")
        if self.roll_up and self.categories is None and self.products is None:
            raise UsageError("`roll_up` needs `categories` or `products`.")
        if self.products_key and self.products is None:
            raise UsageError("`products_key` needs `products`.")
        if len(self.time) > 2:
            raise UsageError("`time` takes one column, or a date column and a clock time column.")
        if self.uses_spark:
            self._validate_spark()

    def get_explicit_values(self) -> dict[str, Any]:
        """A run records a single time column as a name, not as a list."""
        return super().get_explicit_values() | ({"time": self.time[0]} if len(self.time) == 1 else {})

    def _validate_spark(self) -> None:
        if self.resources.engine == "duckdb":
            raise UsageError("`engine='duckdb'` cannot read from Spark.")
        if self.caller_connection is not None:
            raise UsageError("Spark cannot use a DuckDB `connection`.")
        explicit_values = self.get_explicit_values() | self.resources.get_explicit_values()
        for parameter in (*UNSUPPORTED_ON_SPARK, "threads"):
            if parameter in explicit_values:
                raise UsageError(f"`{parameter}` does not work on Spark.")

    @property
    def reads_database(self) -> bool:
        return bool(self.table or self.query)

    @property
    def uses_spark(self) -> bool:
        return self.resources.engine == "spark" or any(map(is_spark_object, (self.source, self.connection)))

    @property
    def caller_connection(self) -> Any:
        """The caller's DuckDB connection, or None."""
        return None if is_spark_object(self.connection) else self.connection
