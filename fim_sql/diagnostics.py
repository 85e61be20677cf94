"""Report progress through the `fim_sql` logger, and data quality through `FimSqlWarning`."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from fim_sql.errors import FimSqlWarning, UsageError

type ProgressCallback = Callable[[str], object]

logger = logging.getLogger("fim_sql")
step_logger = logger.getChild("steps")

# A logging handler would need a lower level on `logger`, which would change what the caller's handlers see.
_progress_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)


def log_step(name: str) -> None:
    """Log the start of a step, which the terminal's status line shows while it runs."""
    step_logger.debug("%s", name)


def log_progress(message: str) -> None:
    """Log a finished piece of work, and pass `message` to the caller's `progress` callback."""
    logger.info("%s", message)
    if callback := _progress_callback.get():
        callback(message)


@contextmanager
def send_progress(callback: ProgressCallback | None) -> Iterator[None]:
    """Pass this thread's progress messages to `callback` within the block. None passes them nowhere."""
    if callback is not None and not callable(callback):
        raise UsageError(
            f"Invalid `progress={callback!r}`: expected a function of one string, such as print."
        )
    with _progress_callback.set(callback):
        yield


def warn_data_quality(notes: list[str], message: str) -> None:
    """Append `message` to `notes` and issue it as a `FimSqlWarning`, unless `notes` has it already."""
    if message not in notes:
        notes.append(message)
        warnings.warn(message, FimSqlWarning, skip_file_prefixes=(str(Path(__file__).parent),))
