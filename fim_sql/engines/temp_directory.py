"""Private temporary directories. Creating one removes the stale ones that a killed run left beside it."""

import contextlib
import itertools
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Self
lazy import fcntl

from fim_sql.errors import UnavailableError

PREFIX = ".fim-sql-scratch-"
LOCK_FILE = "claim"  # Every release must lock the same file, or one would remove the directories of another.
TEMP_DIR_HINT = "Set `temp_dir` to another directory."

_open_directories: set[Path] = set()


class TempDirectory:
    """A directory that lasts until `remove()`, or at most as long as this object."""

    def __init__(self, parent: Path | None = None) -> None:
        parent = (parent or Path(tempfile.gettempdir())).absolute()
        remove_stale_directories(parent)
        lock = None
        while lock is None:  # Another run may remove the directory as stale before it is locked.
            self.path = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
            lock = _acquire_lock(self.path)
        _open_directories.add(self.path)
        self._path_counter = itertools.count(1)
        self.remove = weakref.finalize(self, _remove_directory, self.path, lock)

    def allocate_path(self, suffix: str = "") -> Path:
        return self.path / f"{next(self._path_counter)}{suffix}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


def create_temp_directory(temp_dir: Path | None) -> TempDirectory:
    with translate_write_errors(f"temporary files in {temp_dir or 'the temporary directory'}", TEMP_DIR_HINT):
        return TempDirectory(temp_dir)


def remove_open_directories() -> None:
    """Clean up for a process that is about to exit without unwinding its stack."""
    for directory in list(_open_directories):
        shutil.rmtree(directory, ignore_errors=True)


@contextlib.contextmanager
def translate_write_errors(target: object, hint: str = "") -> Iterator[None]:
    """Raise `UnavailableError` for an `OSError` while writing `target`."""
    try:
        yield
    except OSError as error:
        raise UnavailableError(f"Cannot write {target}: {error.strerror or error}. {hint}".strip()) from error


def remove_stale_directories(parent: Path) -> None:
    """Remove the directories that no running process has locked."""
    for directory in set(parent.glob(f"{PREFIX}*")) - _open_directories:
        with contextlib.suppress(OSError):  # It may be another user's.
            if not directory.is_symlink() and (lock := _acquire_lock(directory)) is not None:
                _remove_directory(directory, lock)


def _remove_directory(directory: Path, lock: contextlib.ExitStack) -> None:
    with lock:
        shutil.rmtree(directory, ignore_errors=True)
    with contextlib.suppress(OSError):  # Windows and NFS keep the lock's file until it is closed.
        directory.rmdir()
    _open_directories.discard(directory)


def _acquire_lock(directory: Path) -> contextlib.ExitStack | None:
    """Lock `directory` until the returned stack closes, or return None if another process holds it."""
    with (
        contextlib.suppress(BlockingIOError, FileExistsError, FileNotFoundError),
        contextlib.ExitStack() as descriptors,
    ):
        if sys.platform == "win32":
            descriptors.callback(
                os.close, os.open(directory / LOCK_FILE, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
            )
        else:
            # Over NFS other hosts see only the lock on the file. fim-sql 0.1 sees only that on the directory.
            for path, flags in ((directory, os.O_DIRECTORY), (directory / LOCK_FILE, os.O_CREAT | os.O_RDWR)):
                descriptor = os.open(path, flags | os.O_NOFOLLOW, 0o600)
                descriptors.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if not os.path.samestat(os.fstat(descriptor), path.stat()):  # It was removed meanwhile.
                    return None
        return descriptors.pop_all()
    return None
