"""Encode rows as transactions: clean items with integer codes, in one deduplicated list per basket."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

from fim_sql.engines import Engine, Relation, StatementError, Table
from fim_sql.errors import InputError
from fim_sql.transactions.item_lookup import find_items

# If there are few items, this many rows nearly always contain them all.
VOCABULARY_SAMPLE_ROWS = 100_000
# If the items are consecutive numbers, fewer rows show how high they go.
NUMERIC_VOCABULARY_SAMPLE_ROWS = 4096
# An enum does not spill to disk, and encoding items within their rows copies it for every 2,048 rows.
MAX_VOCABULARY_SIZE = 200_000


@dataclass(frozen=True)
class RowSchema:
    """The rows to encode: `segment`, `basket`, `is_kept`, `line_columns`, and `item` or the list `items`."""

    is_segmented: bool
    ignores_case: bool
    has_values: bool = False
    has_customers: bool = False
    has_times: bool = False
    stratum_count: int = 0
    attribute_count: int = 0
    has_returns: bool = False
    tracks_files: bool = (
        False  # Rows have `file_index`, and baskets get `file_span`: their last less their first.
    )

    is_long: bool = True
    has_key: bool = True  # Otherwise a row's number is its key.
    is_row_label: bool = (
        False  # The key is discarded if it merges rows, so conflicts within one are no error.
    )
    unverified_keys: Sequence[str] = ()  # Likewise for these keys, which cause a second, cleaning pass.

    name_sql: str | None = (
        None  # The item name that a `spelling` stands for, if it is not the spelling itself.
    )
    is_categorical: bool = False  # Each spelling is 'column number=value', so no row repeats one.
    has_dense_numbers: bool = False  # The items of a small file seem to be consecutive numbers.
    null_markers: Sequence[str] = ()  # Spellings that are no item.
    numeric_null_markers: Sequence[str] = ()  # Spellings that are no item if all others are numbers.

    @property
    def stratum_columns(self) -> list[str]:
        return [f"stratum_{index}" for index in range(self.stratum_count)]

    @property
    def basket_columns(self) -> list[str]:
        """The columns that each basket takes from its lines."""
        return ["customer"] * self.has_customers + ["time", "instant"] * self.has_times + self.stratum_columns

    @property
    def attribute_columns(self) -> list[str]:
        return [f"attribute_{index}" for index in range(self.attribute_count)]

    @property
    def grouped_columns(self) -> list[str]:
        """The columns that are aggregated over a basket's rows."""
        return self.basket_columns + ["file_index"] * self.tracks_files

    @property
    def line_columns(self) -> list[str]:
        flags = ["value"] * self.has_values + ["is_return"] * self.has_returns
        return flags + self.grouped_columns + self.attribute_columns


@dataclass(frozen=True)
class Transactions:
    """Encoded baskets.

    - `items`: `code` (from 0 for the most frequent), `item` and `signature`.
    - `segments`: `segment_id`, `segment`, `signature`, and its numbers of `baskets` and `lines`.
    - `baskets`: `segment_id`, `basket`, `schema.basket_columns`, `codes`, and with values `line_values`.
    - `counts`: the rows read, and those left out for each reason.
    - `line_attributes`: `item`, and `attribute_0` and so on in the requested order.
    - `filtered_keys`: on request, the `basket` keys of the rows that `where` left out.
    """

    engine: Engine
    items: Table
    segments: Table
    baskets: Table
    is_segmented: bool
    ignores_case: bool
    has_values: bool = False
    counts: dict[str, int] = field(default_factory=dict)
    hierarchy: Relation | None = None
    relatives: Relation | None = None
    has_customers: bool = False
    has_times: bool = False
    line_attributes: Relation | None = None
    stratum_count: int = 0
    filtered_keys: Table | None = None

    @property
    def schema(self) -> RowSchema:
        """The schema of lines that would encode to these baskets."""
        return RowSchema(
            self.is_segmented,
            self.ignores_case,
            self.has_values,
            self.has_customers,
            self.has_times,
            self.stratum_count,
        )

    def find(self, names: Sequence[str], parameter: str) -> list[SimpleNamespace]:
        """Return the rows of `items` for the item names that `parameter` gives."""
        return find_items(self.engine, self.items, names, parameter, self.ignores_case)


def encode_lines(
    engine: Engine,
    rows: Relation,
    schema: RowSchema,
    exclude: Sequence[str] = (),
    item_codes: Table | None = None,
) -> Transactions:
    """Encode `rows`, with the codes of `item_codes` if given; other items are then left out.

    Rows of the long layout are scanned twice, so that their text need not be held in memory.
    """
    lines, vocabulary = rows, None
    if not schema.is_long:
        rows, vocabulary = _materialize_list_rows(engine, rows, schema)
        lines = engine.query("transactions/encoding.unnest_rows", rows=rows, schema=schema)
    spellings = engine.create("transactions/encoding.spellings", lines=lines, schema=schema)
    if not engine.normalizes_text and (replacements := _compute_nfc_replacements(engine, spellings)):
        lines = engine.query(
            "transactions/encoding.replace_spellings", lines=lines, replacements=replacements, schema=schema
        )
        spellings = engine.create("transactions/encoding.spellings", lines=lines, schema=schema)
    row_counts = engine.fetch_one(
        "transactions/encoding.count_rows", rows=rows, spellings=spellings, schema=schema
    )
    counts = {name: int(count) for name, count in vars(row_counts).items()}
    schema = replace(
        schema, has_returns=counts["rows_returned"] > 0
    )  # If not, the second scan skips the test.

    items = item_codes or _create_items(engine, spellings, exclude, schema.ignores_case)
    codes = engine.create("transactions/encoding.codes", spellings=spellings, items=items)
    segment_names: Relation = engine.query(
        "transactions/encoding.segment_names", spellings=spellings, schema=schema
    )
    if schema.is_segmented:
        segment_names = engine.materialize(segment_names, "segment_names")
    inputs = {"codes": codes, "segments": segment_names, "schema": schema}
    if vocabulary:
        may_repeat = schema.has_key or not schema.is_categorical or codes.row_count > items.row_count
        baskets = engine.create(
            "transactions/encoding.list_baskets",
            rows=rows,
            vocabulary=vocabulary,
            may_repeat=may_repeat or bool(item_codes),
            **inputs,
        )
    else:
        baskets = engine.create("transactions/encoding.baskets", lines=lines, **inputs)
    segments = engine.create("transactions/encoding.segments", baskets=baskets, segments=segment_names)
    repeats = engine.fetch_one("transactions/encoding.count_repeats", codes=codes, segments=segments)
    line_attributes = None
    if schema.attribute_count:
        line_attributes = engine.create(
            "transactions/encoding.line_attributes", lines=lines, codes=codes, items=items, schema=schema
        )
    engine.drop(spellings, codes, segment_names, vocabulary, None if schema.is_long else rows)
    return Transactions(
        engine,
        items,
        segments,
        baskets,
        is_segmented=schema.is_segmented,
        ignores_case=schema.ignores_case,
        has_values=schema.has_values,
        counts=counts | {"rows_repeated": int(repeats.rows_repeated)},
        has_customers=schema.has_customers,
        has_times=schema.has_times,
        line_attributes=line_attributes,
        stratum_count=schema.stratum_count,
    )


def _create_items(engine: Engine, spellings: Table, exclude: Sequence[str], ignores_case: bool) -> Table:
    items = engine.create("transactions/encoding.items", spellings=spellings)
    if not exclude:
        return items
    excluded_codes = [row.code for row in find_items(engine, items, exclude, "exclude", ignores_case)]
    return engine.create("transactions/encoding.exclude_items", items=items, excluded_codes=excluded_codes)


def _materialize_list_rows(engine: Engine, rows: Relation, schema: RowSchema) -> tuple[Table, Table | None]:
    """Store rows with lists of items in order. Also return the enum that the lists use, if one fits.

    A vocabulary from the first rows saves a scan. The cast to it fails if a later row has a new spelling,
    and then a larger sample is tried. (`try_cast` would format the whole enum for each such spelling.)
    """
    sample_sizes: list[int | None] = [None]
    if not engine.records_script:  # A script must not depend on a sample, which may differ when it is run.
        sample_sizes[:0] = [NUMERIC_VOCABULARY_SAMPLE_ROWS] * schema.has_dense_numbers + [
            VOCABULARY_SAMPLE_ROWS
        ]
    for sample_size in sample_sizes if engine.has_enums else ():
        with engine.open_scope() as kept_tables:
            query = engine.query(
                "transactions/encoding.vocabulary",
                rows=rows,
                sample_size=sample_size,
                limit=MAX_VOCABULARY_SIZE,
            )
            spellings = engine.materialize(query, "vocabulary", ordered=True)
            if spellings.row_count > MAX_VOCABULARY_SIZE or not (vocabulary := engine.create_enum(spellings)):
                break
            query = engine.query(
                "transactions/encoding.enum_rows", rows=rows, vocabulary=vocabulary, schema=schema
            )
            try:
                enum_rows = engine.materialize(query, "compact_rows", ordered=not schema.has_key)
            except StatementError:
                if sample_size is None:
                    raise
            else:
                kept_tables += [enum_rows, vocabulary]
                return enum_rows, vocabulary
    return engine.materialize(rows, "list_rows", ordered=not schema.has_key), None


def _compute_nfc_replacements(engine: Engine, spellings: Table) -> dict[str, str]:
    """Map the items and segments that are not in NFC to that form, for an engine that cannot normalize."""
    texts = [row.text for row in engine.fetch("transactions/encoding.find_non_ascii", spellings=spellings)]
    if damaged_texts := [text for text in texts if "\ufffd" in text]:
        raise InputError(f"{damaged_texts[0]!r} was not UTF-8 text. Save the input as UTF-8.")
    return {text: nfc for text in texts if (nfc := unicodedata.normalize("NFC", text)) != text}
