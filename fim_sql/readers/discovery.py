"""Find the files behind the names, patterns and directories that a user gave.

Remote listings in `remote_files` apply the same rules, through the functions here.
"""

# With thousands of files, `os.path` and plain strings are several times faster than `pathlib`.
# ruff: noqa: PTH109, PTH112, PTH116, PTH118, PTH120, PTH206, PTH207

import functools
import glob
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from fim_sql.config.locations import redact_location
from fim_sql.engines.file_systems import DELTA_LOG
from fim_sql.engines.temp_directory import TempDirectory
from fim_sql.errors import InputError, format_names

STANDARD_INPUT = "-"
DIRECTORY_MARKER_SUFFIX = "_$folder$"  # Hadoop's stand-in for a directory in an object store.
METADATA_PREFIXES = (".", "_", "~$")  # As in `.DS_Store`, `_SUCCESS` and Excel's lock files.


class InputFile(NamedTuple):
    """`name` is for messages, and `path` is what to open: the file, a copy, or a `RemoteFiles` URL.

    `depth` counts the directories of `path` that were discovered, rather than named by the user.
    """

    name: str
    path: str
    suffix: str
    depth: int = 0
    is_remote: bool = False

    @property
    def named_partitions(self) -> list[str]:
        """The directories such as `store=7` that the user named."""
        return _select_partitions(self._directories[: -self.depth or None])

    @property
    def discovered_partitions(self) -> list[str]:
        return _select_partitions(self._directories[-self.depth :]) if self.depth else []

    @property
    def partition_keys(self) -> tuple[str, ...]:
        """The columns that the discovered directories stand for."""
        return tuple(directory.partition("=")[0] for directory in self.discovered_partitions)

    @property
    def _directories(self) -> list[str]:
        return self.path.replace(os.sep, "/").split("/")[:-1]

    def relocate(self, directory: str) -> InputFile:
        """Return the file with a path below `directory` that keeps its partitions, and nothing else."""
        discovered = self.discovered_partitions
        partitions = (name.replace("\\", "%5C") for name in (*self.named_partitions, *discovered))
        return self._replace(path="/".join([directory, *partitions, "data"]), depth=len(discovered))

    def allocate_copy(self, temp_directory: TempDirectory) -> InputFile:
        copy = self.relocate(str(temp_directory.allocate_path()))
        Path(copy.path).parent.mkdir(parents=True)
        return copy


def list_local_files(names: Iterable[str]) -> list[InputFile]:
    """Expand directories and patterns. A file that is named twice is listed once."""
    files: dict[object, InputFile] = {}
    working_directory = os.getcwd()
    count_parts = functools.cache(lambda directory: len(Path(directory).parts))
    for name in names:
        path = Path(name)
        named_part_count = len(path.parts)
        if os.path.isdir(path):
            matches = list(_walk_directory(str(path), frozenset()))
            validate_directory(str(path), matches)
        elif name == STANDARD_INPUT or os.path.lexists(path):
            matches = [str(path)]
        else:
            matches = [
                match
                for match in glob.glob(str(path), recursive=True)
                if not (match.endswith(DIRECTORY_MARKER_SUFFIX) or os.path.isdir(match))
            ]
            named_part_count = len(
                list(itertools.takewhile(lambda part: glob.escape(part) == part, path.parts))
            )
        if not matches:
            raise build_not_found_error(name)
        for match in sorted(matches, key=lambda match: match.split(os.sep)):
            directory, separator, _ = match.rpartition(os.sep)
            depth = max(count_parts(directory + separator) - named_part_count, 0)
            file = (
                InputFile("standard input", STANDARD_INPUT, "")
                if name == STANDARD_INPUT
                else InputFile(match, os.path.join(working_directory, match), get_format_suffix(match), depth)
            )
            files.setdefault(_identify_file(match), file)
    return list(files.values())


def get_format_suffix(name: str) -> str:
    """Return `.csv` for `orders.CSV.gz`."""
    stem, dot, extension = name.lower().removesuffix(".gz").rpartition(".")
    return dot + extension if stem and not ("/" in extension or os.sep in extension) else ""


def is_metadata_name(name: str) -> bool:
    """Whether an entry of a directory is another program's, and holds no data."""
    return name.startswith(METADATA_PREFIXES) or name.endswith(DIRECTORY_MARKER_SUFFIX)


def validate_directory(directory: str, file_names: Sequence[str]) -> None:
    if not file_names:
        raise InputError(f"The directory {directory} contains no files.")
    if len(suffixes := sorted(set(map(get_format_suffix, file_names)))) > 1:
        raise InputError(
            f"The directory {directory} contains several kinds of file ({format_names(suffixes)}). "
            f"Choose one with a pattern, such as '{directory}/*{suffixes[0] or suffixes[1]}'."
        )


def build_not_found_error(name: object) -> InputError:
    return InputError(f"Input file not found: {redact_location(name)!r} (working directory: {Path.cwd()}).")


def is_delta_table(directory: Path | str) -> bool:
    return os.path.isdir(Path(directory, DELTA_LOG))  # Unlike `Path.is_dir`, it accepts an overlong name.


def reject_delta_files(files: Iterable[InputFile]) -> None:
    """Raise an error if a local Parquet file belongs to a Delta table."""
    parents = {os.path.dirname(file.path) for file in files if file.suffix == ".parquet"}
    resolved = (Path(parent).resolve() for parent in parents)
    for directory in sorted({ancestor for parent in resolved for ancestor in (parent, *parent.parents)}):
        if is_delta_table(directory):
            raise build_delta_file_error(directory)


def build_delta_file_error(table: object) -> InputError:
    return InputError(
        f"{table} is a Delta table, whose files also contain its deleted rows. Name that directory, and "
        "select rows with `where`."
    )


def _select_partitions(directories: Iterable[str]) -> list[str]:
    return [directory for directory in directories if directory.partition("=")[2]]


def _identify_file(path: str) -> object:
    """Return a value that is equal for two names of one file."""
    try:
        status = os.stat(path)
    except OSError:
        return path
    return (
        (status.st_dev, status.st_ino) if status.st_ino and status.st_nlink == 1 else os.path.realpath(path)
    )


def _walk_directory(directory: str, ancestors: frozenset[object]) -> Iterator[str]:
    """Follow symbolic links, except in a cycle. A dangling link is listed, so that reading it fails."""
    if (identity := _identify_file(directory)) in ancestors:
        return
    try:
        with os.scandir(directory) as listing:
            entries = [entry for entry in listing if not is_metadata_name(entry.name)]
    except OSError as error:
        raise InputError(f"Cannot read the directory {directory}: {error.strerror}.") from error
    for entry in entries:
        if entry.is_dir():
            yield from _walk_directory(entry.path, ancestors | {identity})
        elif entry.is_file() or entry.is_symlink():
            yield entry.path
