"""Classify column names and cell values, for the inference of headers, layouts and keys."""

import re
from collections.abc import Iterable, Sequence

MISSING_MARKERS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "none", "-", "?")
# A key or an item with one of these spellings is missing; with one of the second kind, only among numbers.
NULL_MARKERS = ("NULL", "\\N")
NUMERIC_NULL_MARKERS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "null", "nan", "NaN")
FALSE_MARKERS = ("", "0", "false", "f", "no", "n", *MISSING_MARKERS)
TRUE_MARKERS = ("1", "true", "t", "yes", "y", "x", "✓", "✔")
TOTAL_LABELS = ("total", "totals", "total:", "grand total", "subtotal", "sum", "summe", "gesamt")
# The type names that languages print before a collection's bracket, as in frozenset({1}) and c("a", "b").
COLLECTION_TYPES = r"(?i:c|(?:frozen|hash)?set|list|tuple|seq|vector|dict_keys|\w*array(?:buffer|seq|list)?)"

_KEY_SUFFIX = "(id|no|nr|num|number|key|code|ref)?"
_BASKET_NOUN = "(order|basket|transaction|trans|txn|invoice|receipt|bill|cart|ticket|session)"
_ITEM_NAME = "(item|product|article|sku|stock)s?(id|no|number|code|name|description)?"
_COLLECTION = re.compile(rf"(?s){COLLECTION_TYPES}?\(.*\)|(?i:array|#)?(\[.*\]|\{{.*\}})")


def _matches_name(pattern: str, name: str) -> bool:
    """Whether `pattern` matches the whole of `name`, ignoring case, spaces and punctuation."""
    return bool(re.fullmatch(pattern, re.sub("[^a-z0-9]", "", name.lower())))


def _extract_last_word(name: str) -> str:
    """Return 'id' for each of OrderID, order_id and Order id."""
    return "".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)[-1:]).lower()


def is_basket_name(name: str) -> bool:
    return _matches_name(f"{_BASKET_NOUN}{_KEY_SUFFIX}|tid", name)


def is_customer_name(name: str) -> bool:
    return _matches_name(f"(customer|cust|member|client|user|shopper|household){_KEY_SUFFIX}", name)


def is_store_name(name: str) -> bool:
    return _matches_name(f"(sales)?(store|shop|branch|outlet|location|channel)(name|{_KEY_SUFFIX})", name)


def is_time_name(name: str) -> bool:
    is_time_word = _extract_last_word(name) in ("date", "datetime", "timestamp", "time", "day", "at", "on")
    is_other_event = re.search("birth|ship|deliver|expir|due|cancel|updat|refund|return", name.lower())
    return is_time_word and not is_other_event


def is_item_name(name: str) -> bool:
    return _matches_name(f"(?!stock$)({_ITEM_NAME}|description)", name)


def resembles_item_name(name: str) -> bool:
    """Whether a column is worth suggesting as `item`, as 'Lineitem name' and 'Menu Item 2' are."""
    pattern = f"(?!.*stock$).*({_ITEM_NAME}|(item|product)title|description)"
    return _matches_name(pattern, re.sub(r"\d", "", name))


def is_row_id_name(name: str) -> bool:
    """Whether a column of a table with one row per basket is named like an id, and so holds no item."""
    is_id = re.fullmatch(r"(?i:id|index|unnamed: 0|__index_level_0__|.*[ _.]id)|.*[a-z]I[Dd]", name)
    return bool(is_id) or is_basket_name(name)


def is_code_name(name: str) -> bool:
    """Whether a numeric column is named like an identifier, and not like a measurement."""
    code_word = r"id|key|ref|no|nr|num|number|\w*code|zip|plz|sku|ean|upc|gtin|isbn|phone"
    is_code_word = re.fullmatch(code_word, _extract_last_word(name))
    return is_row_id_name(name) or name.endswith("#") or bool(is_code_word)


def is_quantity_name(name: str) -> bool:
    prefix, suffix = "line|lineitem|item|product|order|sales?|net", "sold|ordered|purchased"
    nouns = "quantity|qty|units|menge|anzahl|cantidad|quantit[ea]?|quantidade|aantal"
    return _matches_name(f"({prefix})?({nouns})({suffix})?", name)


def is_flag(cell: str) -> bool:
    """Whether a cell is a boolean in one of the accepted spellings, or a missing value."""
    is_zero_or_one = re.fullmatch(r"[01]([.,]0+)?([eE]\+?0+)?", cell)
    return cell.lower() in FALSE_MARKERS + TRUE_MARKERS or bool(is_zero_or_one)


def are_flags(cells: Iterable[str]) -> bool:
    """Whether a column is boolean. One that holds both x and y, or both f and n, is categorical."""
    values = {cell.lower() for cell in cells}
    letters = {value for value in values if len(value) == 1 and value.isalpha()}
    has_synonyms = any(len(letters & {*markers}) > 1 for markers in (TRUE_MARKERS, FALSE_MARKERS))
    return all(map(is_flag, values)) and not has_synonyms


def is_amount(cell: str) -> bool:
    """Whether a cell is valid in a one-hot table: a boolean or an unsigned number."""
    return is_flag(cell) or bool(re.fullmatch(r"[\d.,]+", cell))


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with any sign, currency symbol and thousands separator."""
    return bool(re.fullmatch(r"[-+(\u2212$€£¥ ]*[.,]?\d[\d.,'\u2019\s]*([eE][-+]?\d+)?[-)$€£¥\s]*", cell))


def is_value(cell: str) -> bool:
    """Whether a cell is neither empty nor a missing-value marker."""
    return bool(cell) and cell.lower() not in MISSING_MARKERS


def is_collection(cell: str) -> bool:
    """Whether a cell is a printed list, set or tuple."""
    return bool(_COLLECTION.fullmatch(cell))


def are_mostly_values(cells: Sequence[str]) -> bool:
    return sum(map(is_value, cells)) >= len(cells) / 2


def are_dates(cells: Iterable[str]) -> bool:
    """Whether a column has values, and each starts with a date."""
    values = list(filter(is_value, cells))
    return bool(values) and all(re.match(r"\d+([-/.])\w+\1\d", value) for value in values)
