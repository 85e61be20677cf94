"""Preserve the locks that this process holds on a database file.

On POSIX, closing any descriptor of a file releases all of them, and another process could then write to it.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
lazy import fcntl

from fim_sql.errors import UnavailableError


def find_descriptors(path: Path) -> list[int]:
    """Return this process's open descriptors of `path`. Windows lists none, and needs none."""
    descriptors = []
    for entry in Path("/dev/fd").glob("*"):
        with suppress(OSError):
            if os.path.samestat(os.fstat(int(entry.name)), path.stat()):
                descriptors.append(int(entry.name))
    return descriptors


def read_first_bytes(path: Path, byte_count: int) -> bytes:
    """Read the start of a file through an open descriptor if there is one, so that no lock is released."""
    for descriptor in find_descriptors(path):
        with suppress(OSError):  # It may be open only for writing.
            return os.pread(descriptor, byte_count, 0)
    with path.open("rb") as file:
        return file.read(byte_count)


@contextmanager
def preserve_locks(path: Path) -> Iterator[None]:
    """If `path` is still open after a block that may have closed a descriptor of it, lock it again."""
    try:
        yield
    finally:
        if sys.platform != "win32" and (descriptors := find_descriptors(path)):
            writers = [each for each in descriptors if fcntl.fcntl(each, fcntl.F_GETFL) & os.O_ACCMODE]
            lock = fcntl.LOCK_EX if writers else fcntl.LOCK_SH
            try:
                fcntl.lockf((writers or descriptors)[0], lock | fcntl.LOCK_NB)
            except (BlockingIOError, PermissionError) as error:
                raise UnavailableError(
                    f"Another process opened {path} while this one has it open. Close it in one of them."
                ) from error
