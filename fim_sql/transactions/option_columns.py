"""Resolve the options that name a column, or give SQL, against the lines, orders and products."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from fim_sql.errors import UsageError, format_argument, format_names, suggest_names
from fim_sql.readers import RawTable
from fim_sql.readers.raw_table import ColumnMappingError
from fim_sql.transactions.column_usage import ColumnReference, Usage, find_column_references, replace_spans
from fim_sql.transactions.related_tables import NO_RELATED_TABLES, RelatedTables

LINES = "lines"
BASKET_PARAMETERS = ("by", "customer", "time", "stratify")
# The usage of a column that is the whole of an option's value. The default is `Usage.TEXT`.
COLUMN_USAGES = {"value": Usage.NON_TEXT, "time": Usage.TIME_OPTION}


@dataclass(frozen=True)
class OptionSpec:
    """Column names or SQL, as the user gave them. `attributes` are the columns of `label` and `attribute`."""

    where: str | None = None
    by: str | None = None
    value: str | None = None
    customer: str | None = None
    time: tuple[str, ...] = ()
    stratify: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    time_zone: str | None = None

    def iterate_values(self) -> Iterator[tuple[str, str]]:
        """Yield each parameter with each of its values."""
        for parameter in ("where", "by", "value", "customer"):
            if text := getattr(self, parameter):
                yield parameter, text
        for parameter in ("time", "stratify", "attributes"):
            for text in getattr(self, parameter):
                yield parameter.removesuffix("s"), text


class SourceColumn(NamedTuple):
    """A column of the table `origin`, which is "lines", "orders" or "products"."""

    origin: str
    column_index: int
    name: str

    @property
    def field(self) -> str:
        """The column's name in SQL, once the related tables are joined to the lines."""
        return ("" if self.origin == LINES else f"{self.origin}_") + f"field_{self.column_index}"

    @property
    def qualified_name(self) -> str:
        return self.name if self.origin == LINES else f"{self.origin}.{self.name}"


@dataclass(frozen=True)
class OptionValue:
    """One value of an option: a `column`, or else the SQL `text`, with the columns that it reads."""

    parameter: str
    text: str
    references: tuple[tuple[SourceColumn, ColumnReference], ...]
    column: SourceColumn | None = None


@dataclass(frozen=True)
class OptionColumns:
    """The resolved options of one raw table. The indexes that it reports are of that table's columns."""

    values: tuple[OptionValue, ...] = ()
    time_zone: str | None = None
    related: RelatedTables = field(default_factory=lambda: NO_RELATED_TABLES)

    def get_values(self, *parameters: str) -> list[OptionValue]:
        return [value for value in self.values if value.parameter in parameters]

    def get_indexes(self, *parameters: str) -> set[int]:
        return _collect_line_indexes(self.get_values(*parameters))

    @property
    def used_indexes(self) -> set[int]:
        return _collect_line_indexes(list(self.values))

    @property
    def reserved_indexes(self) -> set[int]:
        """The columns that describe a basket, and so are neither its key nor its items."""
        return _collect_line_indexes([value for value in self.get_values(*BASKET_PARAMETERS) if value.column])

    @property
    def expression_indexes(self) -> set[int]:
        """The columns that SQL about a basket reads. They hold no items, but may be the basket key."""
        return self.get_indexes(*BASKET_PARAMETERS) - self.reserved_indexes

    @property
    def expressions(self) -> list[str]:
        return [value.text for value in self.values if not value.column]

    @property
    def usages(self) -> dict[SourceColumn, set[Usage]]:
        usages: dict[SourceColumn, set[Usage]] = {}
        for value in self.values:
            for column, reference in value.references:
                usages.setdefault(column, set()).add(reference.usage)
        return usages

    def get_table(self, origin: str, lines: RawTable) -> RawTable:
        return lines if origin == LINES else self.related.tables[origin]

    def validate_layout(self, layout: str) -> None:
        for value in self.values if layout != "long" else ():
            reads_products = any(column.origin == "products" for column, _ in value.references)
            if reads_products or value.parameter in ("value", "attribute"):
                subject = format_argument(value.parameter, value.text)
                raise UsageError(
                    f"{'`label` or ' * (value.parameter == 'attribute')}{subject} needs the long layout, "
                    f"with a line for each item of a basket; the layout is {layout}."
                )

    def format_substitution(self, column: SourceColumn, sql: str) -> str:
        """Return the options that need a type for `column`, rewritten with `sql` in its place, for a hint."""
        arguments: dict[str, list[str]] = {}
        for value in self.get_values("where", "by", "value", "time", "stratify"):
            spans = [
                reference.span
                for other, reference in value.references
                if other == column and reference.usage is not Usage.TEXT
            ]
            replacements = dict.fromkeys(filter(None, spans), sql)
            text = sql if value.column and spans else replace_spans(value.text, replacements)
            arguments.setdefault(value.parameter, []).append(text)
        changed = [
            format_argument(parameter, texts)
            for parameter, texts in arguments.items()
            if texts != [value.text for value in self.get_values(parameter)]
        ]
        return " with ".join(changed) or f"{sql} in place of {column.name!r}"


def resolve_option_columns(
    lines: RawTable, spec: OptionSpec, related: RelatedTables = NO_RELATED_TABLES
) -> OptionColumns:
    """Look each name up in the lines, then the orders, then the products; `orders.status` names the table."""
    tables = {LINES: lines, **related.tables}
    values = tuple(_resolve_value(tables, parameter, text) for parameter, text in spec.iterate_values())
    options = OptionColumns(values, spec.time_zone, related)
    for value in options.get_values("value"):
        if {column.origin for column, _ in value.references} == {"orders"}:
            raise UsageError(
                f"{format_argument('value', value.text)} reads only `orders`, whose amount would be added "
                "once for each line. Give each line's own amount."
            )
    return options


def _resolve_value(tables: dict[str, RawTable], parameter: str, text: str) -> OptionValue:
    """A column's name wins over SQL. Where a name is usual, text that reads no column is a mistyped name."""
    if parameter != "where" and (column := _find_named_column(tables, parameter, text)):
        reference = ColumnReference((column.name,), COLUMN_USAGES.get(parameter, Usage.TEXT))
        return OptionValue(parameter, text, ((column, reference),), column)
    if parameter not in ("customer", "attribute"):
        parsed = find_column_references(text)
        # SQL that DuckDB cannot parse may be Spark's, so it is assumed to read every column that it spells.
        candidates = parsed if parsed is not None else _guess_references(tables, text)
        references = tuple(pair for reference in candidates for pair in _resolve_reference(tables, reference))
        if parameter in ("where", "value") or (references and (parsed is not None or "(" in text)):
            return OptionValue(parameter, text, references)
    lines = tables[LINES]
    try:
        return _resolve_value(tables, parameter, lines.column_names[lines.get_column_index(text, parameter)])
    except ColumnMappingError as error:
        for table in list(tables.values())[1:]:
            error.args = (
                f"{error}\n{table.source_name} has no {text!r} either, but "
                f"{format_names(table.column_names)}.{suggest_names(text, table.column_names)}",
            )
        raise


def _find_named_column(tables: dict[str, RawTable], parameter: str, text: str) -> SourceColumn | None:
    qualifier, _, unqualified = text.partition(".")
    for origin, name in (*((origin, text) for origin in tables), (qualifier, unqualified)):
        if name and origin in tables and tables[origin].find_columns(name):
            index = tables[origin].get_column_index(name, parameter)
            return SourceColumn(origin, index, tables[origin].column_names[index])
    return None


def _guess_references(tables: dict[str, RawTable], text: str) -> list[ColumnReference]:
    names = tables[LINES].column_names
    return [ColumnReference((name,), Usage.ANY) for name in names if name and name.lower() in text.lower()]


def _resolve_reference(
    tables: dict[str, RawTable], reference: ColumnReference
) -> list[tuple[SourceColumn, ColumnReference]]:
    first, *others = (name.lower() for name in reference.names)
    candidates = [(origin, first) for origin in tables]
    if len(others) == 1 and first in tables:
        candidates.append((first, others[0]))
    for position, (origin, name) in enumerate(candidates):
        names = tables[origin].column_names
        if indexes := [index for index, known in enumerate(names) if known.lower() == name]:
            if others and position < len(tables):  # A field of a struct column.
                reference = ColumnReference(reference.names[:1], Usage.ANY)
            return [(SourceColumn(origin, index, names[index]), reference) for index in indexes]
    return []


def _collect_line_indexes(values: list[OptionValue]) -> set[int]:
    return {
        column.column_index for value in values for column, _ in value.references if column.origin == LINES
    }
