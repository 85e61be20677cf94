"""What the command line and the library must know of each other to end the process well."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

exits_after_command = False
"""Whether the process exits after one command. The system then frees memory faster than DuckDB would."""


class Commit:
    """The publication of a run's results. Once it has begun, a signal no longer cancels the command."""

    def __init__(self) -> None:
        self.has_begun = False
        self.finished = threading.Event()
        self.exit_status = 0
        """The status of the command once its results are published."""
        self.cancel_status: int | None = None
        """The status of a signal that arrived before the commit."""

    def begin(self) -> None:
        """Call this just before the first step that cannot be rolled back."""
        if self.cancel_status:  # A finalizer swallows the exception of a signal that arrives while it runs.
            sys.exit(self.cancel_status)
        self.has_begun = True

    @contextmanager
    def track(self) -> Iterator[None]:
        """Set `finished` if the block calls `begin` and succeeds."""
        try:
            yield
        except BaseException:
            self.has_begun = False
            raise
        if self.has_begun:
            self.finished.set()


commit = Commit()
