"""Make files at a URL available to the same readers as local files, through fsspec.

DuckDB reads a large Parquet object in place, so that only the columns in use are transferred. Any other
object is downloaded to the temporary directory.
"""

import datetime
import functools
import glob
import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from fim_sql.config.locations import Url
from fim_sql.engines import Engine
from fim_sql.engines.duckdb_engine import DuckEngine
from fim_sql.engines.file_systems import (
    DELTA_LOG,
    find_table_directory,
    translate_remote_errors,
)
from fim_sql.errors import FimSqlError, InputError, UnavailableError
from fim_sql.readers.discovery import (
    DIRECTORY_MARKER_SUFFIX,
    InputFile,
    build_delta_file_error,
    get_format_suffix,
    is_metadata_name,
    validate_directory,
)
from fim_sql.readers.parquet import PARQUET_MAGIC

MAX_CONCURRENT_REQUESTS = 8
MAX_DOWNLOADED_PARQUET_BYTES = 2**20  # Up to this size, one request is faster than one for each column.
MAX_CACHED_RANGE_BYTES, CACHED_RANGE_COUNT = 2**18, 128  # Every statement reads the footers again.


@dataclass(frozen=True, eq=False)
class RemoteObject:
    url: Url  # The one that the user gave.
    file_system: Any
    size: int | None
    file: InputFile  # Its `path` is the object's in `file_system`.

    def download(self, path: str) -> None:
        with translate_remote_errors(self.url, "read"):
            try:
                self.file_system.get_file(self.file.path, path)
            except FileNotFoundError:
                raise InputError(f"Input file not found: {self.file.name}.") from None
        if self.size is not None and Path(path).stat().st_size < self.size:
            raise self.build_changed_error()

    def build_changed_error(self) -> UnavailableError:
        return UnavailableError(f"{self.file.name} changed or was truncated while it was read. Run again.")


def list_remote_objects(url: Url, file_system: Any, path: str) -> list[RemoteObject] | None:
    """Expand an object name, a pattern or a directory. Return None for a Delta table."""
    root = path.rstrip("/")
    with translate_remote_errors(url, "read"):
        # A web server need not answer HEAD or range requests, so its file is simply downloaded.
        is_web_file = url.is_web and "*" not in path.partition("?")[0]
        info: Any = {"type": "file"} if is_web_file else _fetch_info(file_system, path)
        if info and info["type"] != "directory":
            listing = {root: info}
        elif info:
            if _fetch_info(file_system, f"{root}/{DELTA_LOG}"):
                return None
            listing = {
                name: info
                for name, info in _select_files(file_system.find(root, detail=True)).items()
                if not any(map(is_metadata_name, name.removeprefix(root).split("/")))
            }
            validate_directory(str(url).rstrip("/"), list(listing))
        elif wildcard := re.search(r"/[^/]*[*?[]", path):
            root = path[: wildcard.start()]
            # Unlike fsspec's wildcards, the shell's do not match a leading dot.
            pattern = re.compile(glob.translate(path, recursive=True, seps="/"))
            matches = _select_files(file_system.glob(path, detail=True))
            listing = {name: info for name, info in matches.items() if pattern.match(name)}
        else:
            listing = {}
        if not listing:
            raise InputError(f"Input file not found: {url}.")
        objects = [
            RemoteObject(url, file_system, listing[name].get("size"), _describe_file(url, root, path, name))
            for name in sorted(listing, key=lambda name: name.split("/"))
        ]
        if not url.is_web:
            _reject_delta_files(objects)
    return objects


def _describe_file(url: Url, root: str, pattern: str, path: str) -> InputFile:
    # The name is built from the redacted URL, since a file system's paths may contain credentials.
    relative_path = path.removeprefix(root)
    name = str(url).rstrip("/").removesuffix(pattern.rstrip("/").removeprefix(root)) + relative_path
    suffix = get_format_suffix(path.partition("?")[0] if url.is_web else path)
    return InputFile(name, path, suffix, depth=max(relative_path.count("/") - 1, 0))


def _reject_delta_files(objects: Sequence[RemoteObject]) -> None:
    files = {find_table_directory(one.file.path): one for one in objects if one.file.suffix == ".parquet"}
    for directory, remote_object in sorted(files.items()):
        with suppress(PermissionError):
            if _fetch_info(remote_object.file_system, f"{directory}/{DELTA_LOG}"):
                raise build_delta_file_error(find_table_directory(remote_object.file.name))


def _fetch_info(file_system: Any, path: str) -> Any:
    with suppress(FileNotFoundError):
        return file_system.info(path)
    return None


def _select_files(listing: dict[str, Any]) -> dict[str, Any]:
    """Drop directories, and the empty objects that some programs write to mark one."""
    markers = ("/", DIRECTORY_MARKER_SUFFIX)
    return {
        path: info
        for path, info in listing.items()
        if info["type"] != "directory" and not path.endswith(markers)
    }


@contextmanager
def stage_remote_objects(engine: Engine, objects: Sequence[RemoteObject]) -> Iterator[list[InputFile]]:
    """Yield each distinct object as a file that `engine` can read until the block ends."""
    assert isinstance(engine, DuckEngine)
    proxy = _ProxyFileSystem()

    def stage_object(index: int, remote_object: RemoteObject) -> InputFile:
        is_large = (remote_object.size or 0) > MAX_DOWNLOADED_PARQUET_BYTES
        if is_large and proxy.read_range(remote_object, 0, len(PARQUET_MAGIC)) == PARQUET_MAGIC:
            # With this directory name in its SQL, a statement is known not to work outside the run.
            file = remote_object.file.relocate(
                f"{proxy.protocol}://{engine.temp_directory.path.name}/{index}"
            )
            proxy.objects[file.path] = remote_object
            return file._replace(is_remote=True)
        file = remote_object.file.allocate_copy(engine.temp_directory)
        remote_object.download(file.path)
        return file

    distinct: dict[object, RemoteObject] = {}
    for remote_object in objects:
        distinct.setdefault((id(remote_object.file_system), remote_object.file.path), remote_object)
    pool = ThreadPoolExecutor(MAX_CONCURRENT_REQUESTS)
    try:
        files = list(pool.map(stage_object, range(len(distinct)), distinct.values()))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    engine.connection.register_filesystem(proxy)
    try:
        yield files
    except FimSqlError:
        if proxy.error:  # DuckDB keeps only the text of an exception.
            raise proxy.error from None
        raise
    finally:
        engine.connection.unregister_filesystem(proxy.protocol)


class _ProxyFileSystem(AbstractFileSystem):  # type: ignore[misc]
    """Serves listed objects to DuckDB under generated names, which keeps URLs and credentials out of SQL."""

    cachable = False

    def __init__(self) -> None:
        super().__init__()
        self.protocol = f"fimsql{os.urandom(4).hex()}"
        self.objects: dict[str, RemoteObject] = {}
        self.error: FimSqlError | None = None
        self._read_cached_range = functools.lru_cache(CACHED_RANGE_COUNT)(self._fetch_range)

    def glob(self, pattern: str, **_: Any) -> list[str]:
        return [re.sub(r"\[([*?[])\]", r"\1", pattern)]  # Every pattern is an escaped path.

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "size": self.objects[path].size, "type": "file"}

    def modified(self, path: str) -> datetime.datetime:
        return datetime.datetime.fromtimestamp(0, datetime.UTC)

    def open(self, path: str, *_: Any, **__: Any) -> _ProxyFile:
        return _ProxyFile(self, path, cache_type="none", size=self.objects[path].size)

    def read_range(self, remote_object: RemoteObject, start: int, end: int) -> bytes:
        read = self._read_cached_range if end - start <= MAX_CACHED_RANGE_BYTES else self._fetch_range
        try:
            return read(remote_object, start, end)
        except FimSqlError as error:
            self.error = error
            raise

    @staticmethod
    def _fetch_range(remote_object: RemoteObject, start: int, end: int) -> bytes:
        # The listing is cached, and s3fs makes the request conditional on its ETag.
        with (
            translate_remote_errors(remote_object.url, "read"),
            remote_object.file_system.open(remote_object.file.path, cache_type="none") as stream,
        ):
            if getattr(stream, "size", None) not in (None, remote_object.size):
                raise remote_object.build_changed_error()
            stream.seek(start)
            return bytes(stream.read(end - start))


class _ProxyFile(AbstractBufferedFile):  # type: ignore[misc]
    def _fetch_range(self, start: int, end: int) -> bytes:
        return bytes(self.fs.read_range(self.fs.objects[self.path], start, end))
