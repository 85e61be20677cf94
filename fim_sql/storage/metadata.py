"""The one row of a run's `run` table."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from fractions import Fraction
from typing import Annotated, Any, Self

from fim_sql.config.locations import Location

FORMAT_VERSION = 3
ROW_COUNT_COLUMNS = (
    *("rows_read", "rows_filtered", "rows_without_key", "rows_without_item"),
    *("rows_repeated", "rows_without_value", "rows_returned"),
)


@dataclass(frozen=True, kw_only=True)
class RunMetadata:
    """Each field is a column, annotated with its SQL type. `schema.COLUMN_COMMENTS` describes them.

    A new format appends its columns, for programs that read the row by position."""

    format_version: Annotated[int, "integer"]
    baskets: Annotated[int, "bigint"]
    min_count: Annotated[int | None, "bigint"]
    min_confidence: Annotated[float, "double"]
    items: Annotated[int, "bigint"]
    itemsets: Annotated[int, "bigint"]
    rules: Annotated[int | None, "bigint"]
    rows_read: Annotated[int, "bigint"]
    rows_filtered: Annotated[int, "bigint"]
    rows_without_key: Annotated[int, "bigint"]
    rows_without_item: Annotated[int, "bigint"]
    rows_repeated: Annotated[int, "bigint"]
    source: Annotated[str, "string"]
    options: Annotated[dict[str, Any], "json"]
    notes: Annotated[list[str], "json"]
    started_at: Annotated[datetime, "timestamp"]
    finished_at: Annotated[datetime, "timestamp"]
    seconds: Annotated[float, "double"]
    has_all_subsets: Annotated[bool, "boolean"]
    run_id: Annotated[str, "string"]
    fim_sql_version: Annotated[str, "string"]
    rows_without_value: Annotated[int | None, "bigint"]
    max_size: Annotated[int | None, "integer"]
    max_consequent: Annotated[int | None, "integer"]
    universal_items: Annotated[list[str], "json"]
    rows_returned: Annotated[int, "bigint"]
    input_plan: Annotated[dict[str, Any], "json"]
    input_files: Annotated[list[str], "json"]

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> Self:
        """Decode a row of the current format."""
        return cls(
            **{
                name: json.loads(row[name]) if sql_type == "json" else row[name]
                for name, sql_type in cls._list_column_types().items()
            }
        )

    def to_row(self) -> dict[str, tuple[str, object]]:
        """Return each column's SQL type and value. JSON is stored as text, which Spark has too."""
        return {
            name: ("string", encode_json(getattr(self, name)))
            if sql_type == "json"
            else (sql_type, getattr(self, name))
            for name, sql_type in self._list_column_types().items()
        }

    @classmethod
    def _list_column_types(cls) -> dict[str, str]:
        return {field.name: vars(field.type)["__metadata__"][0] for field in fields(cls)}


def encode_json(value: object) -> str:
    """Encode fractions and locations as text, and any other object, such as a data frame, as its type."""

    def to_text(other: object) -> str:
        return str(other) if isinstance(other, Fraction | Location) else f"a {type(other).__name__}"

    return json.dumps(value, default=to_text, ensure_ascii=False)
