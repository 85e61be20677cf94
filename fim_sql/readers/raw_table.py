"""The values that every reader takes and returns."""

import json
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

from fim_sql.engines import Column, Relation, Session
from fim_sql.errors import InputError, LimitError, format_names, suggest_names

MAX_COLUMNS = 20_000
SAMPLE_ROWS = 1000
SAMPLE_FILES = 50
ITEMS_COLUMN = "(items)"


class ColumnMappingError(InputError):
    """The source is well-formed, but its columns do not match the options or are ambiguous."""


class NoDataRowsError(InputError):
    """A file or sheet has a header and nothing below it."""


@dataclass(frozen=True)
class Dialect:
    """How text files and workbooks are parsed. An unset field is detected for each file."""

    delimiter: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheets: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"sheets": list(self.sheets)}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**{**fields, "sheets": tuple(fields.get("sheets", ()))})


@dataclass(frozen=True)
class ColumnHints:
    """The options that locate a header row or a sheet, and that say whether rows are ragged.

    `where` and `value` only decide how a workbook's merged cells are read.
    """

    layout: str | None = None
    basket: tuple[str, ...] = ()
    item: tuple[str, ...] = ()
    drop: tuple[str, ...] = ()
    where: str | None = None
    value: str | None = None


class RemoteColumns(Protocol):
    """Columns that are transferred only once it is known which of them a run needs."""

    @property
    def sample_table(self) -> Relation:
        """Every column of at least the first `SAMPLE_ROWS` rows."""

    def fetch_columns(self, indexes: Sequence[int]) -> Relation:
        """Copy some columns of every row into a work table."""


@dataclass(frozen=True)
class RawTable:
    """Rows and named columns, before anything is known about baskets.

    `table` has the columns `field_0`, `field_1` and so on, which keeps users' column names out of most SQL.
    If `file_count` is above 1, it also has `file_index`, an index into `file_names`.
    """

    source_name: str
    reader: Session
    table: Relation
    columns: Sequence[Column]
    dialect: Dialect = Dialect()  # What to store, in order to read more files of this kind.
    delimiter: str = ""  # The one in use, whether given or detected.
    implied_layout: str | None = None
    notes: Sequence[str] = ()
    head_rows: Sequence[Sequence[str]] | None = None  # The first data rows of a text file or a sheet.
    item_names: Relation | None = None  # The `name` of each item `number`.
    sql_reference: str | None = None  # What follows `from` in a query that reads the same rows.
    file_names: Sequence[str] = ()

    untyped_columns: Container[int] = ()  # Text only because the format has no types.
    index_columns: Container[int] = ()  # A data frame's index.
    flag_columns: Container[int] = ()  # Columns of 0 and 1 in an otherwise categorical table.
    nominal_columns: Container[int] = ()  # Numbers that are declared to be labels.
    rounded_columns: Container[int] = ()  # Decimals that DuckDB cannot read exactly.
    optional_columns: Container[int] = ()  # Ignored unless an option names them.

    text_bytes: int = 0  # The size of text files, which every scan parses again.
    is_slow_to_scan: bool = False
    sample_table: Relation | None = None  # The first files of `table`, if opening all of them is slow.
    remote: RemoteColumns | None = None
    fetched_columns: Collection[int] = ()

    def __post_init__(self) -> None:
        validate_column_count(self.source_name, len(self.columns))

    @classmethod
    def from_relation(
        cls, source_name: str, reader: Session, relation: Relation, columns: Sequence[Column] = ()
    ) -> Self:
        """Rename the columns by index, and decode binary ones. `columns` saves describing the relation."""
        columns = columns or reader.describe_columns(relation)
        table = reader.query("readers/raw_table.rename_by_index", table=relation, columns=columns)
        return cls(source_name, reader, table, list(map(decode_binary_column, columns)))

    @classmethod
    def from_lists(cls, source_name: str, reader: Session, relation: Relation) -> Self:
        """Wrap a relation that has `file_index` and the list `cells`, which is one basket."""
        table = reader.query("readers/raw_table.wrap_lists", table=relation)
        return cls(source_name, reader, table, [Column(ITEMS_COLUMN, "list")], implied_layout="basket")

    @cached_property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def file_count(self) -> int:
        return len(self.file_names) or 1

    @property
    def is_ragged(self) -> bool:
        """Whether each row ends in a variable number of items."""
        return self.column_names[-1] == ITEMS_COLUMN

    def find_columns(self, name: str) -> list[int]:
        """Return the indexes of the columns that `name` could mean. The closest spelling wins."""
        for normalize in (str, normalize_name, lambda text: re.sub(r"[\s_-]", "", normalize_name(text))):
            target = normalize(name)
            if indexes := [i for i, known in enumerate(self.column_names) if normalize(known) == target]:
                return indexes
        return []

    def get_column_index(self, name: str, parameter: str) -> int:
        """Return the index of the one column that `parameter` names."""
        indexes = self.find_columns(name) or (self.find_columns(f"column{name}") if name.isdigit() else [])
        if len(indexes) > 1:
            raise InputError(
                f"{self.source_name} has {len(indexes)} columns named {name!r}. Rename all but one."
            )
        if not indexes:
            header_hint = " With no header, add `header=False` and give 1, 2, ..." if self.delimiter else ""
            raise ColumnMappingError(
                f"`{parameter}`: {self.source_name} has no column {name!r}. "
                f"Its columns are {format_names(self.column_names)}."
                + (suggest_names(name, self.column_names) or header_hint)
            )
        return indexes[0]

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first cells of every column, as `sample_columns` returns them."""
        return list(self.sample_columns(range(len(self.columns))).values())

    def sample_columns(self, indexes: Collection[int]) -> dict[int, list[str]]:
        """Return the first cells of some columns, as trimmed text. A list is JSON."""
        if self.head_rows is not None:
            return {i: [row[i].strip() if i < len(row) else "" for row in self.head_rows] for i in indexes}
        table = self.sample_table or self.table
        if self.remote and not set(indexes) <= set(self.fetched_columns):
            table = self.remote.sample_table
        kinds = {index: self.columns[index].kind for index in indexes}
        rows = self.reader.fetch("readers/raw_table.sample", table=table, kinds=kinds, limit=SAMPLE_ROWS)
        return {index: [_format_cell(getattr(row, f"field_{index}")) for row in rows] for index in indexes}

    def fetch_columns(self, indexes: Collection[int]) -> Self:
        """Prepare for scans that read only `indexes`. A remote source transfers those columns now.

        The values may refine a column's type, so use the `columns` of the result.
        """
        if self.remote is None:
            return self
        table = self.remote.fetch_columns(sorted(indexes))
        fetched = {column.name: column for column in self.reader.describe_columns(table)}
        columns = [
            replace(fetched.get(f"field_{index}", column), name=column.name)
            for index, column in enumerate(self.columns)
        ]
        return replace(
            self,
            table=table,
            columns=columns,
            untyped_columns={
                i for i, column in enumerate(columns) if i in self.untyped_columns and column.kind != "other"
            },
            fetched_columns=indexes,
            sample_table=None,
            is_slow_to_scan=False,
        )

    def has_padding(self, index: int) -> bool:
        """Whether `head_rows` shows spaces around a column's values."""
        return any(cell != cell.strip() for row in self.head_rows or () for cell in row[index : index + 1])


class SourcePart(ABC):
    """What one scan reads: files with the same header or schema, a sheet, a table, a query or a frame."""

    @abstractmethod
    def read_table(self, hints: ColumnHints) -> RawTable:
        """Describe the part. This reads at most its first rows, and may be repeated with other hints."""

    def recover_from_failed_scan(self) -> bool:
        """Raise `InputError` if the part is malformed, or return whether it switched to another parser."""
        return False


@dataclass(frozen=True)
class SelfDescribingPart(SourcePart):
    """A part whose format names its columns, so that it needs no hints."""

    raw_table: RawTable

    def read_table(self, hints: ColumnHints) -> RawTable:
        return self.raw_table


def normalize_name(name: str) -> str:
    """Normalize a column, sheet or table name, so that case and surrounding spaces do not matter."""
    return unicodedata.normalize("NFC", name).strip().casefold()


def decode_binary_column(column: Column) -> Column:
    """Describe a column as `rename_by_index` returns it."""
    return replace(column, kind="text") if column.kind == "binary" else column


def validate_column_count(source_name: str, column_count: int) -> None:
    if column_count > MAX_COLUMNS:
        raise LimitError(
            f"{source_name} has {column_count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Save it with one row per basket and item."
        )


def _format_cell(cell: object) -> str:
    if isinstance(cell, list | tuple):
        return json.dumps(cell, default=str)
    return "" if cell is None else str(cell).strip()
