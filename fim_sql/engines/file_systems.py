"""Access object stores and other file systems through fsspec, with their usual credentials."""

import glob
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
lazy import importlib

from fim_sql.config.locations import Url
from fim_sql.errors import REDACTED, FimSqlError, UnavailableError, UsageError, build_missing_extra_error

BLOCK_BYTES = 8 * 2**20
DELTA_LOG = "_delta_log"


def open_file_system(url: Url) -> tuple[Any, str]:
    """Return a file system and the URL's path in it. Cached listings are discarded, as they may be stale."""
    try:
        fsspec = importlib.import_module("fsspec")
        if (protocol := url.scheme.rpartition("::")[2]) not in fsspec.available_protocols():
            raise UsageError(f"Unsupported URL scheme {protocol!r} for reading or writing files: {url}.")
        fsspec.get_filesystem_class(protocol)
    except ImportError as error:
        if url.scheme in ("s3", "s3a"):
            raise build_missing_extra_error("S3", "s3", "s3fs", "pyarrow") from error
        # fsspec's own error names the package that a protocol needs.
        hint = "Run: pip install fsspec" if error.name == "fsspec" else error
        raise UnavailableError(f"{url} needs fsspec and a package for {url.scheme}://. {hint}") from error
    with translate_remote_errors(url, "reach"):
        if url.is_web and url.has_secret:
            # fsspec logs the paths of web requests, so the secret is added only as a request is sent.
            file_system = fsspec.filesystem(url.scheme, retries=0, skip_instance_cache=True)
            request_url = file_system.encode_url(url.reveal())
            file_system.encode_url = lambda _: request_url
            return file_system, str(url).replace(REDACTED, "redacted")
        file_system, path = fsspec.url_to_fs(url.reveal())
        file_system.invalidate_cache()
    return file_system, path


def find_table_directory(path: str) -> str:
    """Return the directory above a file and above its partitions, such as `store=7/`."""
    return re.sub(r"(/[^/]*=[^/]*)*/[^/]*$", "", path)


def matches_location(pattern: Url, url: Url) -> bool:
    """Whether reading the object, directory or pattern `pattern` would read `url`."""
    prefix, path = (re.sub(r"^.*?://([^/]*@)?", "", str(one)).rstrip("/") for one in (pattern, url))
    is_inside = f"{path}/".startswith(f"{prefix}/")
    return is_inside or bool(
        re.match(glob.translate(prefix, recursive=True, include_hidden=True, seps="/"), path)
    )


@contextmanager
def translate_remote_errors(url: Url, verb: str) -> Iterator[None]:
    """The clients' exceptions have no common base class, and any of them may quote the URL's secret."""
    try:
        yield
    except FimSqlError, MemoryError:
        raise
    except Exception as error:
        raise UnavailableError(f"Cannot {verb} {url}: {url.describe_error(error)}.") from None
