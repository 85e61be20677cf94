"""Open the `orders` and `products` tables, find their keys, and join their columns to the lines."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fim_sql.config.input import InputConfig
from fim_sql.engines import Engine, Relation
from fim_sql.errors import InputError, UsageError, format_argument, format_names
from fim_sql.readers import RawTable, read_lookup_table

KEY_SAMPLE_ROWS = 20_000
KEY_NOUNS = {"orders": "basket", "products": "item"}


@dataclass(frozen=True)
class RelatedTables:
    """`tables` has the raw table of "orders" and of "products", if given, in the order of name lookup."""

    tables: Mapping[str, RawTable] = field(default_factory=dict)
    products_key: str | None = None
    _key_indexes: dict[str, list[int]] = field(default_factory=dict)

    @property
    def products(self) -> RawTable | None:
        return self.tables.get("products")

    def list_line_attributes(self, config: InputConfig) -> tuple[str, ...]:
        """Return the columns of `attribute` and `label` that `products` lacks, and so the lines have."""
        names = dict.fromkeys((*config.attribute, *config.label))
        return tuple(name for name in names if not (self.products and self.products.find_columns(name)))

    def find_key_indexes(
        self, parameter: str, key_names: Sequence[str], keys: Relation, ignores_case: bool
    ) -> list[int]:
        """Return the key columns of a related table, which are inferred on the first call.

        `key_names` are the lines' key columns, and `keys` has some of their values in its column `item`.
        """
        if parameter not in self._key_indexes:
            table = self.tables[parameter]
            if parameter == "products" and self.products_key:
                indexes = [table.get_column_index(self.products_key, "products_key")]
            elif parameter == "orders" and (len(key_names) > 1 or table.find_columns(key_names[0])):
                indexes = [table.get_column_index(name, parameter) for name in key_names]
            else:
                indexes = [_infer_key_index(table, " ".join(key_names), keys, ignores_case)]
            self._key_indexes[parameter] = indexes
        return self._key_indexes[parameter]


NO_RELATED_TABLES = RelatedTables()


def open_related_tables(engine: Engine, config: InputConfig) -> RelatedTables:
    tables = {
        parameter: read_related_table(engine, config, parameter)
        for parameter in ("orders", "products")
        if getattr(config, parameter) is not None
    }
    for name in config.attribute if "products" in tables else ():
        if tables["products"].find_columns(name):
            raise UsageError(
                f"Drop {format_argument('attribute', name)}: `products` has the column {name!r} already."
            )
    return RelatedTables(tables, config.products_key)


def read_related_table(
    engine: Engine,
    config: InputConfig,
    parameter: str,
    is_headerless: Callable[[RawTable], bool] | None = None,
) -> RawTable:
    """Read the table of `orders`, `products` or `categories` into the engine."""
    table = read_lookup_table(
        engine,
        getattr(config, parameter),
        parameter,
        encoding=config.encoding,
        db=config.db,
        connection=config.connection,
        is_headerless=is_headerless,
    )
    if len(table.columns) < 2:
        raise InputError(
            f"`{parameter}` needs a key column and at least one other; {table.source_name} has only "
            f"{format_names(table.column_names)}."
        )
    return table


def join_related_tables(
    engine: Engine,
    lines: RawTable,
    related: RelatedTables,
    related_indexes: Mapping[str, Sequence[int]],
    line_key_indexes: Mapping[str, Sequence[int]],
    kept_indexes: Collection[int],
    checked_tables: Collection[str],
    ignore_case: bool,
    notes: list[str],
) -> RawTable:
    """Add the columns `related_indexes` of each related table to the lines, as `orders_field_N` and so on.

    Lines in another database are first copied to the engine, with only the columns `kept_indexes`.
    For each of `checked_tables`, one more scan counts the keys that it lacks.
    """
    if related_indexes and lines.reader is not engine:
        fields = [f"field_{index}" for index in sorted(kept_indexes)] + ["file_index"] * (
            lines.file_count > 1
        )
        copy = engine.copy_table(lines.reader, lines.reader.union([lines.table], ", ".join(fields)), "lines")
        lines = replace(lines, reader=engine, table=copy, sample_table=None, is_slow_to_scan=False)
    joined = lines.table
    for parameter, indexes in related_indexes.items():
        table, line_key = related.tables[parameter], line_key_indexes[parameter]
        if not line_key:
            raise UsageError(
                "`orders` is joined on the basket key, and the lines have none. Add `basket=COL`."
            )
        key_format = {
            "is_item": parameter == "products",
            "ignores_case": ignore_case and parameter == "products",
        }
        line_keys = {"lines": lines, "line_key": line_key, **key_format}
        key = related.find_key_indexes(
            parameter,
            [lines.column_names[index] for index in line_key],
            engine.query("transactions/related_tables.list_line_keys", **line_keys, limit=KEY_SAMPLE_ROWS),
            key_format["ignores_case"],
        )
        lookup = engine.create(
            "transactions/related_tables.build_lookup", table=table, key=key, indexes=indexes, **key_format
        )
        validate_unique_keys(engine, parameter, table, key, lookup)
        if parameter in checked_tables:
            keys = engine.query("transactions/related_tables.list_line_keys", **line_keys, limit=None)
            notes += [*table.notes, *_check_coverage(parameter, table, key, keys, lookup)]
        joined = engine.query(
            "transactions/related_tables.join_lookup",
            joined=joined,
            lookup=lookup,
            prefix=parameter,
            indexes=indexes,
            **line_keys,
        )
    return replace(lines, table=joined) if related_indexes else lines


def validate_unique_keys(
    engine: Engine, parameter: str, table: RawTable, key: Sequence[int], rows: Relation
) -> None:
    """Raise `InputError` if two of the distinct `rows` have the same `item`, which is their key."""
    duplicates = engine.fetch_one("transactions/related_tables.count_duplicate_keys", rows=rows)
    if duplicates.key_count:
        noun = KEY_NOUNS[parameter]
        others = f", and so have {duplicates.key_count - 1:,} more" if duplicates.key_count > 1 else ""
        raise InputError(
            f"`{parameter}`: the {noun} {duplicates.example!r} has two different rows{others}. The key is "
            f"{describe_key(table, key)}. Keep one row for each {noun}."
        )


def describe_key(table: RawTable, key: Sequence[int]) -> str:
    return f"the column {format_names(table.column_names[index] for index in key)} of {table.source_name}"


def _infer_key_index(table: RawTable, preferred_name: str, keys: Relation, ignores_case: bool) -> int:
    """Return the column that holds the `keys`: `preferred_name`, or else the first that is unique."""
    rows = table.reader.fetch(
        "transactions/related_tables.count_key_matches", table=table, keys=keys, ignores_case=ignores_case
    )
    named_indexes = table.find_columns(preferred_name) if preferred_name else []
    max_match_count = max((row.match_count for row in rows), default=0)
    if not max_match_count:
        return named_indexes[0] if named_indexes else 0
    # A column of small integers, such as a price or a row number, matches some numeric keys by chance.
    candidates = [row for row in rows if 2 * row.match_count >= max_match_count]
    max_distinct_count = max(row.distinct_count for row in candidates)
    indexes: list[int] = sorted(
        row.column_index for row in candidates if row.distinct_count >= 0.9 * max_distinct_count
    )
    return next(
        (row.column_index for row in rows if row.match_count and row.column_index in named_indexes),
        indexes[0],
    )


def _check_coverage(
    parameter: str, table: RawTable, key: Sequence[int], keys: Relation, lookup: Relation
) -> list[str]:
    """Return a notice if `lookup` lacks some of the lines' `keys`, and raise `InputError` if it lacks all."""
    coverage = table.reader.fetch_one(
        "transactions/related_tables.count_missing_keys", keys=keys, rows=lookup
    )
    if not coverage.missing_count:
        return []
    subject = f"the {KEY_NOUNS[parameter]}s, such as {coverage.example!r}"
    if not coverage.match_count:
        raise InputError(
            f"`{parameter}`: {describe_key(table, key)} holds none of {subject}. "
            "It needs a column with the keys as the lines spell them."
        )
    return [
        f"{table.source_name} lacks {coverage.missing_count:,} of {subject}. Its columns are NULL for them."
    ]
