"""The exceptions and the warning that fim-sql raises, and helpers for their messages.

A message names a parameter in backticks, as `min_count` or `min_count=5`. The command line rewrites these
references as flags, so no other package spells a flag.
"""

import os
import re
import sys
from collections.abc import Iterable
lazy import ast
lazy import difflib
lazy import shlex

REDACTED = "***"
# For secrets in users' SQL, and in errors that quote it. `Url` keeps a location's secret out of all strings.
# An unescaped password may contain any character, so it extends to the end of its string literal.
SECRET_PATTERNS = (
    r"('\w[\w+]*://[^\s/:']*:)(?:''|[^'])*(?=@)",
    r"(\w://?[^\s/:]*:)\S*(?=@)",
    r"((?:password|pwd)\s*=\s*+)(?!\*\*\*)(?:(?:''|[^'])+|'(?:''|[^'])*')",
    r"([?&][\w-]*(?:secret|token|sig|signature|credential|key)[\w-]*=)[^\s&'\"]+",
)
PARAMETER_REFERENCE = r"""`([a-z][a-z_]*)(?:=((?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^`'"])+))?`"""
MAX_NAME_LENGTH = 60


class FimSqlError(Exception):
    """The base class of every error that fim-sql raises on purpose."""

    exit_status = 1

    def __init__(self, message: str) -> None:
        super().__init__(redact_secrets(message))

    @property
    def parameter(self) -> str | None:
        """The first parameter that the message names, as its Python keyword."""
        reference = re.search(PARAMETER_REFERENCE, str(self))
        return reference[1] if reference else None

    @property
    def value(self) -> object:
        """The value that the message gives for `parameter`, or None."""
        reference = re.search(PARAMETER_REFERENCE, str(self))
        return parse_referenced_value(reference[2]) if reference and reference[2] else None


class UsageError(FimSqlError):
    """A parameter has an invalid value, or two parameters cannot be combined."""

    exit_status = 2


class InputError(FimSqlError):
    """The data cannot be read as baskets."""

    exit_status = 3


class LimitError(FimSqlError):
    """The run would exceed a limit on results, input size or memory."""

    exit_status = 4


class UnavailableError(FimSqlError):
    """A database or file is missing, locked or full, or holds objects that fim-sql must not replace."""

    exit_status = 5


class ChangeError(FimSqlError):
    """A refresh with `fail_on_change` stored its run, and a finding became significantly weaker."""

    exit_status = 6


class FimSqlWarning(UserWarning):
    """A notice about data quality. The same text is in the result's notes."""


def redact_secrets(text: str) -> str:
    """Replace the passwords and keys of the URLs and connection strings in `text`."""
    for pattern in SECRET_PATTERNS:
        text = re.sub(pattern, rf"\1{REDACTED}", text, flags=re.IGNORECASE)
    return text


def format_argument(parameter: str, value: object) -> str:
    """Return the reference to a parameter and its value, such as `out='rules.csv'` in backticks."""

    def to_literal(value: object) -> object:
        if isinstance(value, list | tuple):
            return to_literal(value[0]) if len(value) == 1 else list(map(to_literal, value))
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        return value if value is None or isinstance(value, int | float) else str(value)

    return f"`{parameter}={to_literal(value)!r}`"


def parse_referenced_value(text: str) -> object:
    """Return the value of a parameter reference. A placeholder such as COL stays text."""
    try:
        return ast.literal_eval(text)
    except ValueError, SyntaxError:
        return text


def format_names(names: Iterable[str], max_count: int = 20) -> str:
    """Quote the first `max_count` names for a message, and count the others."""
    quoted = [repr(n if len(n) <= MAX_NAME_LENGTH else n[: MAX_NAME_LENGTH - 3] + "...") for n in names]
    remainder = f" and {len(quoted) - max_count:,} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + remainder


def suggest_names(name: str, known_names: Iterable[str]) -> str:
    """Return a sentence with the known names that resemble `name`, after a space; or "" if none does."""
    spellings = {spelling.casefold(): spelling for spelling in known_names}
    folded_name = name.casefold()
    superstrings = sorted((folded for folded in spellings if folded_name in folded), key=len)[:3]
    matches = dict.fromkeys(difflib.get_close_matches(folded_name, spellings) + superstrings)
    return f" Did you mean {format_names(spellings[folded] for folded in matches)}?" if matches else ""


def build_out_of_memory_error(cause: str = "an allocation failed") -> LimitError:
    return LimitError(
        f"Out of memory: {cause}. Raise `memory_limit` (or set it below the system's limit, so that work "
        "spills to disk), lower `threads`, or raise the support threshold."
    )


def build_missing_extra_error(feature: str, extra: str, *packages: str) -> UnavailableError:
    """The suggested command names `packages`, so it works however fim-sql itself was installed."""
    command = shlex.join([sys.executable, "-m", "pip", "install", *packages])
    return UnavailableError(f"{feature} needs the extra '{extra}'. Run: {command}")
