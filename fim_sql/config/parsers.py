"""Parsers for parameter values. Each raises a `ValueError` that says what it expected."""

import codecs
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any
lazy from datetime import datetime

# A threshold's numerator or denominator, times two counts, must fit the 38 digits of SQL's comparison.
MAX_INTEGER = 10**18
MAX_BINS = 100
MAX_DAYS = 100_000  # Days are compared as microseconds, in 64 bits.
NAMED_CHARACTERS = {"tab": "\t", "\\t": "\t", "space": " "}

type Bins = str | Iterable[str] | Mapping[str, int | str | Iterable[float] | None]


def parse_ratio(value: Any) -> Fraction:
    """Return the exact, non-negative number that `0.28`, `28%`, `7/25` or a float stands for."""
    text = str(value).strip()
    if re.fullmatch(r"0,\d+%?|\d+,\d{1,2}%?", text):
        text = text.replace(",", ".")
    try:
        if re.search(r"[eE][-+]?\d{3}", text):
            raise ValueError(text)
        ratio = Fraction(text.removesuffix("%").strip()) / (100 if text.endswith("%") else 1)
    except ValueError, ZeroDivisionError:
        raise ValueError("expected a number such as 0.05 or 5%.") from None
    if isinstance(value, float):
        # The float 10 / 9835 stands for that fraction, although its decimal digits are slightly larger.
        simplified = ratio.limit_denominator(10**9)
        ratio = simplified if float(simplified) == value else ratio.limit_denominator(MAX_INTEGER)
    if ratio < 0:
        raise ValueError("expected a number that is not negative.")
    if max(ratio.numerator, ratio.denominator) > MAX_INTEGER:
        raise ValueError("expected at most 18 digits.")
    return ratio


def parse_signed_ratio(value: Any) -> Fraction:
    text = str(value).strip()
    return -parse_ratio(text[1:]) if text.startswith("-") else parse_ratio(value)


def parse_share(value: Any) -> Fraction:
    """Return a ratio from 0 to 1."""
    share = parse_ratio(value)
    if share > 1:
        hint = f" For a percentage, write {value}%." if share <= 100 else ""
        raise ValueError(f"expected a number between 0 and 1.{hint}")
    return share


def parse_support(value: Any) -> Fraction:
    """Return a share above 0."""
    support = parse_ratio(value)
    if support > 1 and support.denominator == 1:
        percentage = f"{support}% for a percentage, or " if support <= 100 else ""
        raise ValueError(
            f"expected a share of the baskets, at most 1. Write {percentage}`min_count={support}`."
        )
    if support == 0:
        raise ValueError("expected a share above 0. For every itemset that occurs, use `min_count=1`.")
    return parse_share(value)


def parse_count(value: Any) -> int:
    try:
        if isinstance(value, str) and re.fullmatch(r"\d{1,3}(,\d{3})+", value):
            value = value.replace(",", "")
        count = int(value) if isinstance(value, str) else operator.index(value)
    except TypeError, ValueError:
        count = 0
    if not 1 <= count <= MAX_INTEGER:
        raise ValueError("expected one integer of at least 1.")
    return count


def parse_days(value: Any) -> int:
    if (days := parse_count(value)) > MAX_DAYS:
        raise ValueError(f"expected at most {MAX_DAYS:,} days.")
    return days


def parse_flag(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("expected True or False.")
    return bool(value)


def parse_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        if len(value) != 1:
            raise ValueError(f"expected one value, found {len(value)}.")
        [value] = value
    text = str(value)
    if not text.strip() or re.search("[\0\ud800-\udfff]", text):
        raise ValueError("expected text that is not blank, and has no NUL or undecodable byte.")
    return text


def to_list(value: Any) -> list[Any]:
    """Return the elements of an iterable other than a string, or else a list of `value` alone."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def parse_names(value: Any) -> tuple[str, ...]:
    """Return one or several names, without duplicates."""
    return tuple(dict.fromkeys(map(parse_text, to_list(value))))


def is_url(value: object) -> bool:
    return isinstance(value, str) and bool(re.match(r"[A-Za-z][\w+.:-]+://", value))


def parse_path(value: Any) -> Path:
    if is_url(value):
        raise ValueError("expected a local path, not a URL.")
    return Path(parse_text(value)).expanduser()


def parse_datetime(value: Any) -> datetime:
    """Return the clock time as written, without its offset."""
    try:
        return datetime.fromisoformat(parse_text(value).strip()).replace(tzinfo=None)
    except ValueError:
        raise ValueError("expected a date such as 2024-03-31 or '2024-03-31 18:00'.") from None


def build_choice_parser(*choices: str) -> Callable[[Any], str]:
    def parse_choice(value: Any) -> str:
        choice = parse_text(value).strip().lower().replace("-", "_")
        if choice not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}.")
        return choice

    return parse_choice


def build_subset_parser(*choices: str) -> Callable[[Any], tuple[str, ...]]:
    """The parser takes a list or comma-separated text, in which "all" stands for every choice."""
    parse_choice = build_choice_parser("all", *choices)

    def parse_subset(value: Any) -> tuple[str, ...]:
        subset = [parse_choice(part) for name in parse_names(value) for part in name.split(",")]
        return choices if "all" in subset else tuple(dict.fromkeys(subset))

    return parse_subset


def parse_delimiter(value: Any) -> str:
    character = NAMED_CHARACTERS.get(str(value).lower(), str(value))
    if len(character) != 1 or character in '"\r\n\0':
        raise ValueError("expected one character, 'tab' or 'space'.")
    return character


def parse_item_separator(value: Any) -> str:
    separator = (NAMED_CHARACTERS | {"newline": "\n", "\\n": "\n"}).get(str(value).lower(), value)
    return str(separator) if str(separator).isspace() else parse_text(separator)


def parse_encoding(value: Any) -> str:
    name = parse_text(value)
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("expected a text encoding such as utf-8 or cp1252.") from None
    return codecs.lookup(name).name


def parse_memory_size(value: Any) -> int:
    """Return the bytes in `500MB`, `4 GiB` or an integer."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([kmgt])(i?)b?", str(value).strip().lower())
    byte_count = value if isinstance(value, int) else 0
    if match:
        byte_count = int(float(match[1]) * (1024 if match[3] else 1000) ** ("kmgt".index(match[2]) + 1))
    if byte_count <= 0:
        raise ValueError("expected a size such as 500MB or 4GB.")
    return byte_count


def parse_bins(value: Bins) -> tuple[str, ...]:
    """Return each column's bins as `COL=4`, `COL=18,30`, `COL=18,` or `COL=none`."""
    if isinstance(value, Mapping):
        value = [f"{column}={_format_bins(bins)}" for column, bins in value.items()]
    bins_by_column: dict[str, str] = {}
    for entry in parse_names(value):
        column, _, bins = entry.rpartition("=")
        if not (column.strip() and _is_bin_definition(bins := bins.replace(" ", "").lower())):
            raise ValueError(
                f"expected COL=4 for 2 to {MAX_BINS} bins, COL=18,30,50 for ascending edges "
                "(COL=18, for one edge), or COL=none."
            )
        if bins_by_column.setdefault(column.strip(), bins) != bins:
            raise ValueError(f"the column {column!r} is named twice.")
    return tuple(f"{column}={bins}" for column, bins in bins_by_column.items())


def _format_bins(bins: object) -> str:
    are_edges = isinstance(bins, Iterable) and not isinstance(bins, str)
    return "".join(f"{edge}," for edge in to_list(bins)) if are_edges else str(bins)


def _is_bin_definition(text: str) -> bool:
    if text.isdecimal() or text == "none":
        return text == "none" or 2 <= int(text) <= MAX_BINS
    try:
        edges = [float(edge) for edge in text.removesuffix(",").split(",")]
    except ValueError:
        return False
    return len(edges) < MAX_BINS and all(map(math.isfinite, edges)) and edges == sorted(set(edges))
