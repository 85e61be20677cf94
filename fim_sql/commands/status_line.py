"""The terminal's status line, which names a step that takes long, with its elapsed time."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fim_sql.diagnostics import step_logger

DELAY_SECONDS = 2.0
REFRESH_SECONDS = 0.5
ERASE_LINE = "\r\x1b[K"


class StatusLine(logging.Handler):
    """A handler of `step_logger`. It avoids `rich.status`, whose import would slow every short run."""

    def __init__(self) -> None:
        super().__init__()
        self._terminal_lock = threading.RLock()
        self._is_visible = False
        self._step = ("Working", time.monotonic())

    def emit(self, record: logging.LogRecord) -> None:
        self._step = (record.getMessage(), time.monotonic())

    @contextmanager
    def show(self) -> Iterator[None]:
        """Keep the line up to date within the block, and erase it afterwards."""
        finished = threading.Event()
        step_logger.setLevel(logging.DEBUG)
        step_logger.addHandler(self)
        threading.Thread(target=self._refresh_until, args=[finished], daemon=True).start()
        try:
            yield
        finally:
            step_logger.removeHandler(self)
            step_logger.setLevel(logging.NOTSET)
            with self.hide():
                finished.set()

    @contextmanager
    def hide(self) -> Iterator[None]:
        """Erase the line, so that the block can print."""
        with self._terminal_lock:
            if self._is_visible:
                print(ERASE_LINE, end="", file=sys.stderr, flush=True)
                self._is_visible = False
            yield

    def _refresh_until(self, finished: threading.Event) -> None:
        while not finished.wait(REFRESH_SECONDS):
            name, start_time = self._step
            seconds = time.monotonic() - start_time
            with self._terminal_lock:
                if seconds > DELAY_SECONDS and not finished.is_set():
                    print(f"{ERASE_LINE}{name}... {seconds:.0f} s", end="", file=sys.stderr, flush=True)
                    self._is_visible = True


status_line = StatusLine()
