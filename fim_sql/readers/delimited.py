"""CSV, TSV and space-delimited text.

Every parsing option is decided here, because DuckDB's sniffer silently drops and retypes basket data.
"""

import csv
import enum
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from fim_sql.engines import Engine, Relation, StatementError
from fim_sql.errors import InputError
from fim_sql.readers import column_heuristics as heuristics
from fim_sql.readers.grid import Grid, GridStructure, import_rows, infer_structure, read_grid
from fim_sql.readers.header_footer_detection import (
    COMMENT_PATTERN,
    MAX_FOOTER_LINES,
    Row,
    find_first_full_row,
    find_row_with_column_names,
)
from fim_sql.readers.raw_table import SAMPLE_FILES, SAMPLE_ROWS, ColumnHints, Dialect, RawTable, SourcePart
from fim_sql.readers.text_file import (
    HEAD_CHARACTERS,
    MAX_LINE_BYTES,
    TextFile,
    build_read_csv_arguments,
    query_lines,
)
from fim_sql.readers.user_sql import quote_literal

DELIMITERS = "\t;|,"
NO_DELIMITER = "\x1e"  # Text does not contain it, so each line is one cell.


class Parser(enum.IntEnum):
    """Fastest first. Each raises an error on input that it cannot read correctly.

    DuckDB's single-threaded reader accepts both short rows and quoted line breaks, but it silently drops
    the rest of a file after an unclosed quote.
    """

    PADDED = enum.auto()  # DuckDB: short rows, but no line break inside quotes.
    STRICT = enum.auto()  # DuckDB: line breaks inside quotes, but no short row.
    PYTHON = enum.auto()  # Both, and it names the line of any error.


class DelimitedPart(SourcePart):
    """Delimited files with the same header or, without a header, the same delimiter."""

    def __init__(self, engine: Engine, files: Sequence[TextFile], suffix: str, dialect: Dialect) -> None:
        self.engine, self.files, self.suffix, self.dialect = engine, files, suffix, dialect
        self.parser = Parser.PADDED
        self._tables: dict[ColumnHints, RawTable] = {}

    def read_table(self, hints: ColumnHints) -> RawTable:
        raw_table = self._tables.pop(hints, None) or read_grid(_DelimitedGrid(self, hints))
        self._tables[hints] = raw_table
        arguments = f"{quote_literal(raw_table.source_name)}, delim = {raw_table.delimiter!r}"
        return replace(raw_table, sql_reference=f"read_csv({arguments}, all_varchar = true)")

    def recover_from_failed_scan(self) -> bool:
        initial_parser = self.parser
        for hints in list(self._tables)[-1:]:
            while self.parser < Parser.PYTHON and not self._can_parse(self.read_table(hints)):
                self.parser = Parser(self.parser + 1)
                self._tables.clear()
        return self.parser > initial_parser

    def find_header_line(self, hints: ColumnHints) -> int | None:
        header = infer_structure(_DelimitedGrid(self, hints)).header
        return header.line if header else None

    def _can_parse(self, raw_table: RawTable) -> bool:
        try:
            self.engine.fetch("readers/raw_table.count_cells", table=raw_table.table)
        except StatementError:
            return False
        return True


class _DelimitedGrid(Grid):
    """The first file determines the delimiter and the header of all."""

    def __init__(self, part: DelimitedPart, hints: ColumnHints) -> None:
        file = part.files[0]
        self.name, self.engine, self.dialect, self.hints = file.name, part.engine, part.dialect, hints
        self._files, self._parser = part.files, part.parser
        declaration = re.match(r'"?sep=(.)"?\n', file.head)  # Excel writes and obeys this first line.
        self.delimiter = (
            part.dialect.delimiter
            or (declaration and declaration[1])
            or _detect_delimiter(file, part.suffix, hints)
        )
        self.implied_layout = "basket" if part.suffix == ".dat" or self.delimiter == NO_DELIMITER else None
        self.head = _parse_head(file, self.delimiter)[bool(declaration) :]
        self.is_head_complete = (
            len(self.head) < SAMPLE_ROWS - 1
            and len(part.files) <= SAMPLE_FILES
            and all(file.size <= HEAD_CHARACTERS for file in part.files)
        )

    def sample_later_files(self, header: Row | None) -> Iterator[Row]:
        missing_count = SAMPLE_ROWS - len(self.head)
        for file in self._files[1:SAMPLE_FILES]:
            if missing_count <= 0:
                return
            with suppress(InputError):  # The file is empty, or its scan will report the error.
                rows = [
                    row for row in _parse_head(file, self.delimiter) if not header or row.line > header.line
                ]
                yield from rows[:missing_count]
                missing_count -= len(rows)

    def query_rows(self, structure: GridStructure) -> Relation:
        engine, delimiter, parser = self.engine, self.delimiter, self._parser
        files, width, has_header = self._trim_files(structure), structure.width, bool(structure.header)
        if width is not None and delimiter != " ":
            if parser < Parser.PYTHON and not any(file.has_indented_quoted_cell(delimiter) for file in files):
                return engine.query(
                    "readers/delimited.read_fields",
                    delimiter=delimiter,
                    width=width,
                    pads_short_rows=parser is Parser.PADDED,
                    **build_read_csv_arguments(files, has_header),
                )
        elif parser is Parser.PADDED and not any("\n" in cell for cell in structure.first_row.cells):
            is_positional = has_header or width is not None or self.hints.basket or self.hints.drop
            cells = engine.query(
                "readers/delimited.split_lines",
                lines=query_lines(engine, files, has_header),
                delimiter=delimiter,
                drops_empty_cells=delimiter == " " and is_positional,
            )
            if width is None:
                return cells
            return engine.query("readers/grid.expand_cells", table=cells, width=width, rejects_extra=True)
        return import_rows(
            engine, ((file.name, self._parse_file(file, has_header)) for file in files), structure
        )

    def _trim_files(self, structure: GridStructure) -> list[TextFile]:
        """Return the files without their titles and footers."""
        line = structure.first_row.line
        if structure.header:
            header_bytes = self._files[0].read_line(line)
            if other := next((file for file in self._files if file.read_line(line) != header_bytes), None):
                raise InputError(
                    f"{self.name} and {other.name} differ in line {line}. "
                    "Add `header=True` or `header=False`."
                )
        return [
            file.trim(
                self.engine.temp_directory,
                first_line=line if structure.header or len(self._files) == 1 else 1,
                footer_bytes=self._measure_footer(file, structure),
                # A quoted line break must not depend on the file's line endings.
                to_lf=self._parser is Parser.STRICT and b"\r" in file.first_bytes,
            )
            for file in self._files
        ]

    def _parse_file(self, file: TextFile, skips_first: bool) -> Iterator[Row]:
        rows = _parse_rows(file.name, file.iterate_lines(), self.delimiter, True, file.skipped_lines + 1)
        return itertools.islice(rows, skips_first, None)

    def _measure_footer(self, file: TextFile, structure: GridStructure) -> int:
        """Return the length of a file's footer in bytes."""
        detector, is_short = structure.footer_detector, len(file.last_bytes) == file.size
        lines = file.last_lines[structure.first_row.line if is_short else 0 :][-MAX_FOOTER_LINES:]
        if lines and detector.is_data_cell(lines[-1].partition(self.delimiter.encode())[0].strip()):
            return 0
        # A line with an odd number of quotes may end a cell that has line breaks.
        lines = list(itertools.takewhile(lambda line: line.count(b'"') % 2 == 0, reversed(lines)))[::-1]
        decoded = [line.decode(errors="replace").rstrip("\r\n") + "\n" for line in lines]
        with suppress(csv.Error):
            rows = csv.reader(decoded, delimiter=self.delimiter, skipinitialspace=True)
            if len(tail := [Row(0, cells) for cells in rows]) == len(lines):
                return sum(map(len, lines[detector.find_footer_start(file.name, tail) :]))
        return 0


def _parse_rows(
    name: str, lines: Iterable[str], delimiter: str, is_strict: bool, first_line: int = 1
) -> Iterator[Row]:
    """Parse `lines` with Python's csv module. Unless `is_strict`, a later unclosed quote ends the rows."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    # DuckDB accepts spaces after a closing quote, and the csv module does not.
    quoted_cell = re.compile(f'("(?:[^"]|"")*+") *(?={re.escape(delimiter)}|$)')
    lines = (
        quoted_cell.sub(r"\1", line) if '" ' in line and line.count('"') % 2 == 0 else line for line in lines
    )
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=is_strict)
    line_number = first_line
    try:
        for cells in reader:
            yield Row(line_number, cells)
            line_number = first_line + reader.line_num
    except csv.Error as error:
        if is_strict or line_number == first_line:
            cause = "is not closed" + " where its value ends" * ("expected after" in str(error))
            raise InputError(
                f'{name}, line {line_number}: a quote {cause}. Close it; inside quotes, write " twice.'
            ) from error


def _parse_head(file: TextFile, delimiter: str) -> list[Row]:
    rows = _parse_rows(file.name, io.StringIO(file.head), delimiter, is_strict=False)
    return list(itertools.islice((row for row in rows if row.values), SAMPLE_ROWS))


def _detect_delimiter(file: TextFile, suffix: str, hints: ColumnHints) -> str:
    """Infer the delimiter from the file's first lines, or raise `InputError` if it is ambiguous."""
    is_ragged, may_be_ragged = hints.layout == "basket" and not hints.item, hints.layout in (None, "basket")
    unquoted_head = re.sub(r'(?<![^\n\t;|, ])"[^"]*"', "x", file.head)
    lines = [line for line in unquoted_head.split("\n") if line.strip()]
    lines = [line for line in lines if not re.match(COMMENT_PATTERN, line)] or lines
    if may_be_ragged and not hints.basket and _are_collection_literals(lines[len(lines) > 1 :]):
        return NO_DELIMITER
    line_counts = {delimiter: sum(delimiter in line for line in lines) for delimiter in DELIMITERS}
    if suffix == ".dat" and may_be_ragged and not hints.item:
        if other := next((delimiter for delimiter in ",;|" if line_counts[delimiter] > len(lines) / 2), None):
            raise InputError(
                f"Spaces separate the items of a .dat file, but most lines of {file.name} contain "
                f"{other!r}. Add `delimiter={other!r}`, or `delimiter='space'`."
            )
        return " "
    max_count = max(line_counts.values())
    if not max_count:
        return _choose_space_or_comma(file.name, suffix, lines, is_ragged)
    if suffix == ".tsv" and line_counts["\t"]:
        return "\t"
    min_count = max_count * (0.8 if is_ragged else 0.5)
    candidates = [delimiter for delimiter in DELIMITERS if line_counts[delimiter] >= min_count]
    if len(candidates) == 1:
        return candidates[0]
    if is_ragged:
        raise InputError(
            f"The lines of {file.name} contain both {candidates[0]!r} and {candidates[1]!r}. "
            "Name the one that separates the items with `delimiter`."
        )

    def rank_header(delimiter: str) -> tuple[bool, int]:
        # A wrong delimiter splits values, such as decimal commas, but not the header above them.
        head = _parse_head(file, delimiter)
        return find_row_with_column_names(head, hints) is None, find_first_full_row(head).line if head else 0

    return min(candidates, key=rank_header)


def _are_collection_literals(lines: Sequence[str]) -> bool:
    """Whether each line is one collection, like `{tea, jam}` and unlike `[new] tea,jam [big]`."""
    return all(
        heuristics.is_collection(line.strip()) and not re.search(r"[]}].*[\[{]|^\(.*\).*\(", line)
        for line in lines
    )


def _choose_space_or_comma(name: str, suffix: str, lines: Sequence[str], is_ragged: bool) -> str:
    """Choose for a file that contains none of `DELIMITERS`. With a comma, each line is one cell."""
    if suffix not in (".csv", ".tsv"):
        return " "
    if sum(" " in line.strip() for line in lines) <= max(1, len(lines) / 2):
        return ","
    if is_ragged:
        raise InputError(
            f"The lines of {name} contain spaces, but no commas, semicolons or tabs. Add `delimiter='space'` "
            "if spaces separate the items, or `delimiter=','` if each line is one item."
        )
    return " "
