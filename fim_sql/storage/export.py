"""Write files and upload objects so that each is replaced whole or not at all."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fim_sql.config.locations import Location, Url
from fim_sql.engines import Engine, Relation, StatementError
from fim_sql.engines.file_systems import BLOCK_BYTES, open_file_system, translate_remote_errors
from fim_sql.engines.temp_directory import (
    PREFIX,
    TempDirectory,
    create_temp_directory,
    translate_write_errors,
)
from fim_sql.errors import UnavailableError, UsageError, format_argument
from fim_sql.storage.inputs import InputFiles
lazy from fim_sql.storage.workbook import write_workbook

FORMATS = {".parquet": "parquet", ".csv": "csv", ".jsonl": "json", ".ndjson": "json", ".xlsx": "xlsx"}


def get_export_format(location: Location, parameter: str = "out") -> str:
    if location.suffix.lower() not in FORMATS:
        raise UsageError(
            f"Unsupported extension {location.suffix!r} in {format_argument(parameter, location)}; "
            f"expected the format {', '.join(FORMATS)}."
        )
    return FORMATS[location.suffix.lower()]


def require_writable(outputs: Mapping[str, Location | None], inputs: InputFiles) -> None:
    """Refuse an output that cannot be written, or that is an input or another of `outputs`.

    The keys of `outputs` are the parameters to name in errors."""
    for parameter, output in outputs.items():
        if output is None:
            continue
        with translate_write_errors(output):
            if inputs.includes(output):
                raise UsageError(
                    f"{format_argument(parameter, output)} is an input or another output of this run. "
                    "Write to another file."
                )
            if isinstance(output, Url):
                _probe_upload(output)
            else:
                _validate_output_path(output)
        inputs = inputs.add(output)


@contextmanager
def replace_file(location: Location) -> Iterator[Path]:
    """Yield a temporary path to write, which replaces `location` if the block succeeds."""
    with ExitStack() as pending, _stage_file(location, None, pending) as temp_path:
        yield temp_path


@contextmanager
def export_tables(engine: Engine, tables: Mapping[Location, Relation]) -> Iterator[None]:
    """Write every file under a temporary name, and rename them only if the block succeeds too."""
    with ExitStack() as pending:
        for location, table in tables.items():
            file_format = get_export_format(location)
            try:
                with _stage_file(location, engine.temp_directory, pending) as temp_path:
                    if file_format == "xlsx":
                        write_workbook(engine, table, temp_path)
                    else:
                        engine.write_file(table, temp_path, file_format)
            except StatementError as error:
                raise UnavailableError(f"Cannot write {location}: {error}") from error
        yield


def _validate_output_path(output: Path) -> None:
    with suppress(FileNotFoundError):
        output.stat()  # Unlike `exists`, this raises for a name that is too long or lies under a file.
    if output.exists() and not output.is_file():
        raise UnavailableError(f"Cannot write {output}: it is not a regular file.")
    existing_directory = next(parent for parent in output.resolve().parents if parent.exists())
    if not all(os.access(path, os.W_OK) for path in (existing_directory, output) if path.exists()):
        raise UnavailableError(f"Cannot write {output}: it or its directory is read-only.")


def _probe_upload(url: Url) -> None:
    """Begin an upload beside the object and discard it, which tests the address and the credentials."""
    file_system, path = open_file_system(url)
    probe_path = f"{path.rpartition('/')[0]}/{PREFIX}{os.urandom(8).hex()}"
    with translate_remote_errors(url, "write"):
        with file_system.open(probe_path, "wb", autocommit=False) as upload:
            pass
        with suppress(PermissionError):  # Credentials may allow writing and nothing else.
            upload.discard()
            if file_system.exists(probe_path):  # Not every store can defer an upload.
                file_system.rm_file(probe_path)


@contextmanager
def _stage_file(
    location: Location, temp_directory: TempDirectory | None, pending: ExitStack
) -> Iterator[Path]:
    """Yield a local path to write. It replaces `location` when `pending` closes without an error."""
    if isinstance(location, Url):
        temp_directory = temp_directory or pending.enter_context(create_temp_directory(None))
        temp_path = temp_directory.allocate_path(location.suffix)
        pending.callback(temp_path.unlink, missing_ok=True)
    else:
        temp_path = pending.enter_context(_rename_on_success(location))
    with translate_write_errors(location):
        yield temp_path
    if isinstance(location, Url):
        pending.enter_context(_upload_on_success(temp_path, location))


@contextmanager
def _rename_on_success(path: Path) -> Iterator[Path]:
    target = path.resolve()
    with translate_write_errors(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        temp_directory = TempDirectory(target.parent)  # On the same disk, where a rename is atomic.
    with temp_directory:
        temp_path = temp_directory.allocate_path(path.suffix)
        yield temp_path
        with translate_write_errors(path):
            with temp_path.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, temp_path)
            temp_path.replace(target)


@contextmanager
def _upload_on_success(temp_path: Path, url: Url) -> Iterator[None]:
    """Send the bytes now, and complete the upload only if the block succeeds."""
    file_system, path = open_file_system(url)
    with translate_remote_errors(url, "write"):
        upload = file_system.open(path, "wb", autocommit=False)
    try:
        with translate_remote_errors(url, "write"), temp_path.open("rb") as source:
            shutil.copyfileobj(source, upload, BLOCK_BYTES)
            upload.close()
        yield
        with translate_remote_errors(url, "write"):
            upload.commit()
    except BaseException:
        with suppress(Exception):  # The store may be unreachable, and the first error says why.
            upload.discard()
        raise
