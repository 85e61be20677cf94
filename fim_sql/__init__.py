"""Frequent itemsets and association rules, mined by SQL."""

from fim_sql.errors import (
    ChangeError,
    FimSqlError,
    FimSqlWarning,
    InputError,
    LimitError,
    UnavailableError,
    UsageError,
)
from fim_sql.version import __version__
lazy from fim_sql.analysis.explain import Explanation
lazy from fim_sql.api import explain, load, mine, profile, refresh_run
lazy from fim_sql.mining.standalone import render_macros
lazy from fim_sql.result import Result

__all__ = [
    "ChangeError",
    "Explanation",
    "FimSqlError",
    "FimSqlWarning",
    "InputError",
    "LimitError",
    "Result",
    "UnavailableError",
    "UsageError",
    "__version__",
    "explain",
    "load",
    "mine",
    "profile",
    "refresh_run",
    "render_macros",
]
