"""Refuse a question that would exceed `max_results`, with advice about that question's own parameters."""

from collections.abc import Iterator
from contextlib import contextmanager

from fim_sql.errors import LimitError, format_argument
from fim_sql.mining import ResultLimitExceededError
from fim_sql.storage.run import Run


@contextmanager
def translate_limit_error(run: Run, subject: str, advice: str) -> Iterator[None]:
    """Replace the miner's message, whose advice is about mining, by one about `subject` with `advice`."""
    try:
        yield
    except ResultLimitExceededError as error:
        limit = format_argument("max_results", int(run.result_limit.limit))
        raise LimitError(f"{subject} would exceed {limit}. {advice}") from error
