"""Decode any text file to UTF-8 with one kind of line ending, which is all that DuckDB reads."""

import codecs
import glob
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

lazy import chardet

from fim_sql.engines import Engine, Relation
from fim_sql.engines.temp_directory import TempDirectory
from fim_sql.errors import InputError, LimitError

MAX_LINE_BYTES = 4_000_000
BLOCK_BYTES = 1 << 20
EDGE_BYTES = 4096
HEAD_CHARACTERS = 1 << 15
UNICODE_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32")  # Known by validity or a byte-order mark.
# With cp1250 among the candidates, a British `£5` would be read as `Ł5`.
DETECTED_ENCODINGS = (
    *UNICODE_ENCODINGS,
    *("utf-16-le", "utf-16-be", "cp1252", "cp1251", "cp1253", "cp1255", "cp1256"),
    *("cp932", "cp949", "gb18030", "big5"),
)
# One accented word among digits scores below this in every encoding, and the best score is then noise.
MIN_CONFIDENCE = 0.01


@dataclass(frozen=True)
class TextFile:
    """A UTF-8 file, which may be a decoded copy that omits the original's first `skipped_lines`."""

    name: str
    path: Path
    encoding: str  # That of the original.
    first_bytes: bytes
    last_bytes: bytes
    size: int
    has_spaces_before_quote: bool
    skipped_lines: int = 0

    @classmethod
    def decode(cls, name: str, path: Path, encoding: str | None, temp_directory: TempDirectory) -> Self:
        """Open the file in place if DuckDB can read it, or else as a normalized copy.

        `encoding` applies unless the file is valid UTF-8 or starts with a byte-order mark.
        """
        scan = _ByteScan(path)
        detected = _detect_encoding(scan.first_non_ascii_block)
        encoding = detected if detected in UNICODE_ENCODINGS else encoding or detected or "utf-8"
        if encoding not in ("utf-8", "utf-8-sig") or scan.needs_normalizing:
            try:
                with path.open(encoding=encoding) as file:
                    # Fixed-width exports pad with NULs, and DOS ends a file with Ctrl-Z.
                    blocks = iter(lambda: file.read(BLOCK_BYTES), "")
                    cleaned = (block.replace("\0", "").replace("\x1a", "").encode() for block in blocks)
                    path = write_blocks(cleaned, temp_directory)
            except UnicodeError:
                raise _build_decode_error(name, path, encoding) from None
            scan = _ByteScan(path)
        first_bytes = scan.first_bytes.removeprefix(codecs.BOM_UTF8)
        return cls(
            name, path, encoding, first_bytes, scan.last_bytes, scan.size, scan.has_spaces_before_quote
        )

    def iterate_lines(self) -> Iterator[str]:
        """Yield every line, and raise an error that names one that is too long or not UTF-8."""
        try:
            with self.path.open(encoding="utf-8-sig") as file:
                for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), ""), 1):
                    if len(line) > MAX_LINE_BYTES:
                        raise _build_long_line_error(self.name, self.skipped_lines + number)
                    yield line
        except UnicodeError:
            raise _build_decode_error(self.name, self.path, "utf-8", self.skipped_lines) from None

    def validate_lines(self) -> None:
        for _ in self.iterate_lines():
            pass

    @cached_property
    def head(self) -> str:
        """The first whole lines: enough to detect the format, the delimiter and the header."""
        lines, length = [], 0
        for line in self.iterate_lines():
            lines.append(line)
            length += len(line)
            if length > (HEAD_CHARACTERS if len(lines) > 20 else MAX_LINE_BYTES):
                break
        if not any(line.strip() for line in lines):
            raise InputError(f"{self.name} is empty.")
        if lines[0].startswith("```"):
            raise InputError(f"{self.name}, line 1: this is a Markdown fence. Delete the ``` lines.")
        return "".join(lines)

    def read_line(self, number: int) -> bytes:
        """Return one of the first lines, with its line ending."""
        lines = self.first_bytes.split(b"\n", number)
        if len(lines) > number:
            return lines[number - 1] + b"\n"
        with self.path.open("rb") as file:
            return next(itertools.islice(file, number - 1, None), b"").removeprefix(codecs.BOM_UTF8)

    @property
    def last_lines(self) -> list[bytes]:
        return self.last_bytes.splitlines(keepends=True)[self.size > EDGE_BYTES :]

    def trim(
        self, temp_directory: TempDirectory, first_line: int = 1, footer_bytes: int = 0, to_lf: bool = False
    ) -> Self:
        """Return the file from `first_line` on, without its last `footer_bytes` and, if `to_lf`, any CR."""
        if first_line == 1 and not (footer_bytes or to_lf):
            return self
        blocks = _read_blocks(self.path, first_line - 1, self.size - footer_bytes)
        path = write_blocks((block.replace(b"\r", b"") for block in blocks), temp_directory)
        return replace(self, path=path, size=path.stat().st_size, skipped_lines=first_line - 1)

    def select_blocks(self, substring: bytes, temp_directory: TempDirectory) -> Self:
        """Return the blocks of lines that contain `substring`, which are faster to find than to parse."""
        blocks = (block for block in _read_blocks(self.path) if _contains(block, substring))
        path = write_blocks(blocks, temp_directory)
        return replace(self, path=path, size=path.stat().st_size)

    def contains_any(self, *substrings: bytes) -> bool:
        return any(_contains(block, text) for block in _read_blocks(self.path) for text in substrings)

    def has_indented_quoted_cell(self, delimiter: str) -> bool:
        """Whether a cell starts with two or more spaces and a quote, which DuckDB reads as unquoted text."""
        pattern = b'(?m)(^|%b)  +"' % re.escape(delimiter.encode())
        blocks = _read_blocks(self.path)
        return self.has_spaces_before_quote and any(re.search(pattern, block) for block in blocks)

    def validate_last_line_length(self) -> None:
        """DuckDB reports any other line that is too long, but may drop the last one silently."""
        if self.size > MAX_LINE_BYTES:
            with self.path.open("rb") as file:
                file.seek(max(self.size - MAX_LINE_BYTES - BLOCK_BYTES, 0))
                tail = file.read().rstrip()
            if len(tail) - tail.rfind(b"\n") - 1 > MAX_LINE_BYTES:
                line_count = sum(1 for _ in self.iterate_lines())
                raise _build_long_line_error(self.name, self.skipped_lines + line_count)


def escape_paths(paths: Iterable[Path | str]) -> list[str]:
    """DuckDB takes every path for a glob pattern."""
    return [glob.escape(str(path)) for path in paths]


def build_read_csv_arguments(files: Sequence[TextFile], has_header: bool) -> dict[str, object]:
    """Return the parameters that the macros which call `read_csv` share."""
    for file in files:
        file.validate_last_line_length()
    paths = escape_paths(file.path for file in files)
    return {"paths": paths, "has_header": has_header, "max_line_bytes": MAX_LINE_BYTES}


def query_lines(engine: Engine, files: Sequence[TextFile], skips_first: bool = False) -> Relation:
    """Return the non-empty lines, as the columns `line` and `file_index`."""
    return engine.query("readers/delimited.read_lines", **build_read_csv_arguments(files, skips_first))


def write_blocks(blocks: Iterable[bytes], temp_directory: TempDirectory) -> Path:
    path = temp_directory.allocate_path()
    with path.open("wb") as file:
        file.writelines(blocks)
    return path


class _ByteScan:
    """What one pass over a file's bytes finds."""

    def __init__(self, path: Path) -> None:
        self.first_bytes = self.last_bytes = self.first_non_ascii_block = b""
        self.size, self.has_spaces_before_quote = 0, False
        line_endings, has_padding = set(), False
        for block in _read_blocks(path):
            self.first_bytes = self.first_bytes or block[:EDGE_BYTES]
            self.last_bytes = (self.last_bytes + block[-EDGE_BYTES:])[-EDGE_BYTES:]
            self.size += len(block)
            has_nul = b"\0" in block
            has_padding = has_padding or has_nul or b"\x1a" in block
            # UTF-16 and ISO-2022 can consist of bytes below 128, but then have NUL or ESC among them.
            if not self.first_non_ascii_block and (has_nul or b"\x1b" in block or not block.isascii()):
                self.first_non_ascii_block = block
            if b"\r" not in block:
                line_endings.add("LF")
            else:
                line_endings.add("CRLF" if block.count(b"\r") == block.count(b"\n") else "mixed")
            self.has_spaces_before_quote = self.has_spaces_before_quote or (b'"' in block and b'  "' in block)
        self.needs_normalizing = has_padding or line_endings not in ({"LF"}, {"CRLF"})


def _detect_encoding(block: bytes) -> str | None:
    if not block:
        return "utf-8"
    result = chardet.detect(
        block, max_bytes=len(block), include_encodings=DETECTED_ENCODINGS, compat_names=False
    )
    return "cp1252" if result["confidence"] < MIN_CONFIDENCE else result["encoding"]


def _contains(block: bytes, substring: bytes) -> bool:
    return substring[:1] in block and substring in block  # The search for one byte is several times faster.


def _read_blocks(path: Path, skipped_lines: int = 0, end_offset: int = 2**63) -> Iterator[bytes]:
    """Yield blocks of whole lines."""
    with path.open("rb") as file:
        remaining = end_offset - sum(len(file.readline()) for _ in range(skipped_lines))
        while remaining > 0 and (block := file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES)):
            yield block[:remaining]
            remaining -= len(block)


def _build_long_line_error(name: str, line: int) -> LimitError:
    return LimitError(
        f"{name}, line {line}: the line is over {MAX_LINE_BYTES // 10**6} MB, which is the limit. "
        "Save the data with one row per basket and item."
    )


def _build_decode_error(name: str, path: Path, encoding: str, skipped_lines: int = 0) -> InputError:
    with path.open(encoding=encoding, errors="replace") as file:
        line = skipped_lines + next((number for number, text in enumerate(file, 1) if "\ufffd" in text), 1)
    return InputError(
        f"{name}, line {line}: this is not {encoding} text. Name the file's encoding with `encoding`, "
        "or save it as UTF-8 if it mixes encodings."
    )
