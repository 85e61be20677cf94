"""Read keywords of the API from a TOML file."""

import functools
from collections.abc import Callable, Mapping
from typing import Any
lazy import tomllib

from fim_sql.config.locations import redact_location
from fim_sql.config.parsers import parse_path
from fim_sql.errors import UsageError, format_argument, suggest_names

NON_FILE_KEYWORDS = frozenset(["config", "connection", "progress"])
# An explicit keyword also overrides the file's values for the keywords that it cannot be combined with.
ALTERNATIVES = (
    {"min_support", "min_count", "top"},
    {"table", "query"},
    {"db", "connection"},
)

# The keywords of every function that accepts a file, so that one file can serve them all.
_known_keywords = {"source"}


def accept_config_file[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Let the file `config` supply `source`, the first parameter of `function`, and its keywords."""
    _known_keywords.update(function.__kwdefaults__ or ())

    @functools.wraps(function)
    def call_with_config_file(*arguments: Any, **keywords: Any) -> R:
        merged = merge_config_file(function, keywords)
        if arguments and "source" not in keywords:
            file_source = merged.pop("source", None)
            arguments = (file_source if arguments[0] is None else arguments[0], *arguments[1:])
        return function(*arguments, **merged)

    call_with_config_file.__kwdefaults__ = function.__kwdefaults__  # type: ignore[attr-defined]
    return call_with_config_file


def merge_config_file(function: Callable[..., object], keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Replace `config` by the file's values for those keywords of `function` that `keywords` lacks."""
    explicit = {name: value for name, value in keywords.items() if name != "config"}
    if keywords.get("config") is None:
        return explicit
    if explicit.get("source") is None:
        explicit.pop("source", None)
    explicit_names = {name for name, value in explicit.items() if value is not None}
    overridden = {name for group in ALTERNATIVES if group & explicit_names for name in group}
    accepted = {"source", *(function.__kwdefaults__ or ())} - overridden
    file_values = load_config_file(keywords["config"])
    if "store" not in accepted and not (file_values | explicit).keys() & {"table", "query"}:
        accepted.discard("db")  # It is only the destination of a run.
    return {name: value for name, value in file_values.items() if name in accepted} | explicit


def load_config_file(path: Any) -> dict[str, Any]:
    argument = format_argument("config", redact_location(path))
    try:
        values = tomllib.loads(parse_path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read {argument}: {error.strerror}.") from None
    except ValueError as error:  # Invalid TOML, invalid UTF-8, or not a path.
        raise UsageError(f"Invalid {argument}: {error}.") from None
    valid_keys = sorted(_known_keywords - NON_FILE_KEYWORDS)
    for key in values:
        if key not in valid_keys:
            hint = (
                suggest_names(key, valid_keys) or " Keys are the Python keywords of mine, at the top level."
            )
            raise UsageError(f"Invalid {argument}: unknown key {key!r}.{hint}")
    return values
