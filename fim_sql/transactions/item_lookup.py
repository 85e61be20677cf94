"""Find items by the ids that users type."""

import unicodedata
from collections.abc import Sequence
from types import SimpleNamespace

from fim_sql.engines import Engine, Relation
from fim_sql.engines.templates import SPACES
from fim_sql.errors import UsageError, format_argument, suggest_names

MAX_SUGGESTION_ROWS = 200_000


def clean_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip(SPACES)


def normalize_item_name(name: str, ignores_case: bool) -> str:
    """Return a name as SQL compares it. DuckDB lowercases each letter on its own, and into one letter."""
    return "".join(letter.lower()[0] for letter in clean_name(name)) if ignores_case else clean_name(name)


def suggest_items(engine: Engine, items: Relation, name: str) -> str:
    rows = engine.fetch_rows(engine.limit_rows(items, MAX_SUGGESTION_ROWS))
    return suggest_names(name, (row.item for row in rows))


def find_items(
    engine: Engine, items: Relation, names: Sequence[str], parameter: str | None, ignores_case: bool
) -> list[SimpleNamespace]:
    """Return the `name`, `code`, `item` and `signature` of the items with these ids.

    An unknown name is an error in `parameter`, or is skipped if that is None.
    """
    if not names:
        return []
    clean_names = list(map(clean_name, names))
    rows = engine.fetch(
        "transactions/products.find_items", items=items, names=clean_names, ignores_case=ignores_case
    )
    if parameter and (unknown_names := {*clean_names} - {row.name for row in rows}):
        name = min(unknown_names)
        advice = suggest_items(engine, items, name) or " It may have been filtered, excluded or rolled up."
        raise UsageError(f"Invalid {format_argument(parameter, name)}: no basket holds {name!r}.{advice}")
    return list({row.item: row for row in rows}.values())
