"""Choose a reader for each file, and group the files that one scan can read."""

import gzip
import io
import os
import re
import shutil
import sys
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from fim_sql.engines import Engine
from fim_sql.engines.temp_directory import TempDirectory
from fim_sql.errors import InputError
from fim_sql.readers.arff import ArffPart, is_arff
from fim_sql.readers.delimited import DelimitedPart
from fim_sql.readers.discovery import STANDARD_INPUT, InputFile
from fim_sql.readers.json_lines import JSON_SUFFIXES, JsonPart, is_json, list_first_keys
from fim_sql.readers.parquet import PARQUET_MAGIC, PARQUET_SUFFIXES, read_parquet_files
from fim_sql.readers.raw_table import (
    ColumnHints,
    Dialect,
    NoDataRowsError,
    RawTable,
    SelfDescribingPart,
    SourcePart,
)
from fim_sql.readers.spmf import SpmfPart, is_spmf
from fim_sql.readers.text_file import BLOCK_BYTES, TextFile
from fim_sql.readers.workbook import WORKBOOK_SUFFIXES, open_workbook

FILE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".dat",
    ".arff",
    *JSON_SUFFIXES,
    *PARQUET_SUFFIXES,
    *WORKBOOK_SUFFIXES,
)
ZIP_MAGIC, GZIP_MAGIC = b"PK\x03\x04", b"\x1f\x8b"
UNSUPPORTED_FORMATS = {
    ZIP_MAGIC: "a zip archive; extract it first",
    b"\xfd7zXZ": "an xz archive; extract it first",
    b"\x28\xb5\x2f\xfd": "a zstd archive; extract it first",
    b"BZh91AY&SY": "a bzip2 archive; extract it first",
    b"%PDF-": "a PDF document; export the data as CSV",
    b"SQLite format": "a SQLite database; give it alone, with `table` or `query`",
}
# Opening a file costs as much as scanning this many bytes, so smaller files are scanned only once.
SMALL_FILE_BYTES = 100_000


def open_files(
    engine: Engine, files: Sequence[InputFile], dialect: Dialect, stored_dialect: Dialect, hints: ColumnHints
) -> list[SourcePart]:
    """Return the parts that have rows. The unset fields of `dialect` default to `stored_dialect`."""
    reports_encoding = not dialect.encoding
    dialect = Dialect(
        dialect.delimiter or stored_dialect.delimiter,
        dialect.encoding or stored_dialect.encoding,
        stored_dialect.header if dialect.header is None else dialect.header,
        dialect.sheets,
    )
    parts: list[SourcePart] = []
    parquet_files, grouper = [], _TextFileGrouper()
    for file in files:
        with _translate_read_errors(file.name):
            file, magic = (
                (file, PARQUET_MAGIC) if file.is_remote else _decompress_file(file, engine.temp_directory)
            )
            if file.suffix in WORKBOOK_SUFFIXES or (magic.startswith(ZIP_MAGIC) and file.suffix != ".zip"):
                parts += open_workbook(
                    engine, file.name, Path(file.path), dialect, stored_dialect.sheets, hints
                )
            elif dialect.sheets:
                raise InputError(f"`sheet` is for workbooks, and {file.name} is not one.")
            elif file.suffix in PARQUET_SUFFIXES or magic.startswith(PARQUET_MAGIC):
                parquet_files.append(file)
            else:
                _reject_unsupported_format(file.name, magic)
                text_file = TextFile.decode(
                    file.name, Path(file.path), dialect.encoding, engine.temp_directory
                )
                if group := grouper.find_group(text_file, file.suffix):
                    group.files.append(text_file)
                else:
                    group = _TextPart(engine, [text_file], file.suffix, dialect, hints, reports_encoding)
                    parts.append(grouper.add(group))
    for raw_table in read_parquet_files(engine, parquet_files) if parquet_files else ():
        first = parquet_files[0]
        are_small = (
            raw_table.file_count > 1
            and not first.is_remote
            and Path(first.path).stat().st_size < SMALL_FILE_BYTES
        )
        parts.append(SelfDescribingPart(replace(raw_table, is_slow_to_scan=are_small)))
    # With no rows anywhere, reading the first part raises the error.
    return [part for part in parts if len(parts) == 1 or not _is_header_only(part, hints)] or parts[:1]


def _is_header_only(part: SourcePart, hints: ColumnHints) -> bool:
    if not isinstance(part, _TextPart) or isinstance(part.format_part, DelimitedPart):
        with suppress(InputError):  # Other hints may avoid the error.
            try:
                part.read_table(hints)
            except NoDataRowsError:
                return True
    return False


@dataclass
class _TextPart(SourcePart):
    """Text files that are read in one scan. The first determines the format."""

    engine: Engine
    files: list[TextFile]
    suffix: str
    dialect: Dialect
    hints: ColumnHints
    reports_encoding: bool

    @cached_property
    def format_part(self) -> SourcePart:
        engine, file, delimiter = self.engine, self.files[0], self.dialect.delimiter
        if self.suffix in JSON_SUFFIXES or (not delimiter and is_json(file)):
            return JsonPart(engine, self.files)
        if self.suffix == ".arff" or is_arff(file):
            return ArffPart(engine, file)
        if not (self.hints.item or delimiter == "|") and is_spmf(file):
            return SpmfPart(engine, file)
        return DelimitedPart(engine, self.files, self.suffix, self.dialect)

    def read_table(self, hints: ColumnHints) -> RawTable:
        raw_table, files = self.format_part.read_table(hints), self.files
        size = sum(file.size for file in files)
        recoded = [file for file in files if not file.encoding.startswith("utf-8")]
        notes = [f"Read {file.name} as {file.encoding}; `encoding` names another." for file in recoded[:1]]
        legacy_encoding = next(
            (file.encoding for file in recoded if not file.encoding.startswith("utf")), None
        )
        return replace(
            raw_table,
            dialect=replace(self.dialect, encoding=self.dialect.encoding or legacy_encoding),
            notes=[*(notes if self.reports_encoding else ()), *raw_table.notes],
            file_names=[file.name for file in files],
            text_bytes=size,
            sql_reference=raw_table.sql_reference if len(files) == 1 else None,
            is_slow_to_scan=len(files) > 1 and size < len(files) * SMALL_FILE_BYTES,
        )

    def recover_from_failed_scan(self) -> bool:
        return self.format_part.recover_from_failed_scan()


class _TextFileGrouper:
    """Groups files that have the same header on the same line or, without a header, the same signature."""

    def __init__(self) -> None:
        self._by_header: dict[int, dict[bytes, _TextPart]] = defaultdict(dict)
        self._by_signature: dict[Hashable, _TextPart] = {}
        self._unindexed: _TextPart | None = None  # Indexing is deferred, so that a single file skips it.

    def add(self, part: _TextPart) -> _TextPart:
        self._unindexed = part
        return part

    def find_group(self, file: TextFile, suffix: str) -> _TextPart | None:
        if self._unindexed:
            self._index_part(self._unindexed)
            self._unindexed = None
        matches = (parts.get(file.read_line(line)) for line, parts in self._by_header.items())
        return next(filter(None, matches), None) or self._by_signature.get(_compute_signature(file, suffix))

    def _index_part(self, part: _TextPart) -> None:
        file, format_part = part.files[0], part.format_part
        if isinstance(format_part, DelimitedPart) and (line := format_part.find_header_line(part.hints)):
            self._by_header[line][file.read_line(line)] = part
        elif isinstance(format_part, DelimitedPart | JsonPart):
            self._by_signature[_compute_signature(file, part.suffix)] = part


def _compute_signature(file: TextFile, suffix: str) -> Hashable:
    """Summarize what distinguishes the formats, the delimiters, and a header from a basket."""
    start = file.first_bytes
    punctuation = tuple(character in start for character in b"\t;|, :@\r")
    opening = re.match(rb"[\s\[{(%]*", start)
    first_line = start.partition(b"\n")[0]
    has_names = bool(re.search(rb"(?i)sep=|\b(order|invoice|transaction|items?|products?)(\b|_)", first_line))
    keys = list_first_keys(file) if b"{" in start else ()
    return suffix, punctuation, opening and opening[0], has_names and not keys and first_line, keys


@contextmanager
def _translate_read_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is a truncated or damaged gzip file ({error}). Copy it again.") from error
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from error


def _decompress_file(file: InputFile, temp_directory: TempDirectory) -> tuple[InputFile, bytes]:
    """Return a regular, uncompressed file with the same content, and its first bytes.

    Python verifies a gzip file's length and checksum, which DuckDB does not.
    """
    # DuckDB's glob patterns treat a backslash as a separator.
    if file.path == STANDARD_INPUT or (os.sep == "/" and "\\" in file.path) or not os.path.isfile(file.path):  # noqa: PTH113
        with sys.stdin.buffer if file.path == STANDARD_INPUT else Path(file.path).open("rb") as stream:
            file = _write_copy(file, stream, temp_directory)
    if (magic := _read_magic(file.path)).startswith(GZIP_MAGIC):
        with gzip.open(file.path) as archive:
            file = _write_copy(file, archive, temp_directory)
        magic = _read_magic(file.path)
    return file, magic


def _write_copy(file: InputFile, content: io.Reader[bytes], temp_directory: TempDirectory) -> InputFile:
    copy = file.allocate_copy(temp_directory)
    with Path(copy.path).open("wb") as target:
        shutil.copyfileobj(content, target, BLOCK_BYTES)
    return copy


def _read_magic(path: str) -> bytes:
    with io.FileIO(path) as file:
        return file.read(16)


def _reject_unsupported_format(name: str, magic: bytes) -> None:
    for prefix, description in UNSUPPORTED_FORMATS.items():
        if magic.startswith(prefix):
            raise InputError(f"{name} is {description}.")
    if magic[8:12] == b"DUCK":
        raise InputError(f"{name} is a DuckDB database. Give it alone, with `table` or `query`.")
