"""Excel and OpenDocument workbooks."""

import datetime
import itertools
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

lazy import python_calamine

from fim_sql.engines import Column, Engine, Relation
from fim_sql.errors import InputError, format_names
from fim_sql.readers.grid import Grid, GridStructure, import_rows, read_grid
from fim_sql.readers.header_footer_detection import MAX_FOOTER_LINES, Row, find_row_with_column_names
from fim_sql.readers.raw_table import SAMPLE_ROWS, ColumnHints, Dialect, RawTable, SourcePart, normalize_name
from fim_sql.readers.user_sql import find_referenced_columns

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def open_workbook(
    engine: Engine, name: str, path: Path, dialect: Dialect, default_sheets: Sequence[str], hints: ColumnHints
) -> list[SourcePart]:
    """Return a part for each of `dialect.sheets`, else of `default_sheets` if the workbook has them all.

    Without either, return the only visible sheet that has data, or that has the basket and item columns.
    """
    try:
        with path.open("rb") as file:
            workbook = python_calamine.CalamineWorkbook.from_filelike(file)
        titles = {normalize_name(title): title for title in workbook.sheet_names}
        if not dialect.sheets and {*map(normalize_name, default_sheets)} <= titles.keys():
            dialect = replace(dialect, sheets=tuple(default_sheets))
        sheet_hint = f"Choose among {format_names(workbook.sheet_names)} with `sheet`, which is repeatable."
        if missing := [title for title in dialect.sheets if normalize_name(title) not in titles]:
            raise InputError(f"{name} has no sheet {missing[0]!r}. {sheet_hint}")
        visible = python_calamine.SheetVisibleEnum.Visible
        selected = dict.fromkeys(titles[normalize_name(title)] for title in dialect.sheets) or [
            metadata.name for metadata in workbook.sheets_metadata if metadata.visible == visible
        ]
        has_merges = not _is_open_document(path)  # calamine does not report its merged cells.
        sheets = [workbook.get_sheet_by_name(title, load_merged_cells=has_merges) for title in selected]
    except python_calamine.CalamineError as error:
        raise InputError(f"{name} is not a readable workbook: {error}. Save it again.") from error
    parts = [
        _Sheet(
            engine, f"{name} (sheet {sheet.name!r})" if len(dialect.sheets) > 1 else name, sheet, has_merges
        )
        for sheet in sheets
        if sheet.height
    ]
    if not parts:
        raise InputError(f"{name} has no data in {format_names(selected)}. {sheet_hint}")
    if len(parts) > 1 and not dialect.sheets:
        parts = [part for part in parts if find_row_with_column_names(part.head, hints)]
        if len(parts) != 1:
            raise InputError(f"{name} has several sheets with data. {sheet_hint}")
        parts[0].notes = [f"Read the sheet {parts[0].title!r} of {name}, since no other has its columns."]
    for part in parts:
        part.dialect = dialect
    return list(parts)


def _is_open_document(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return "content.xml" in archive.namelist()


class _Sheet(Grid, SourcePart):
    """A cell that is merged over several rows is stored in the first, and is read as the value of each."""

    notes: Sequence[str] = ()

    def __init__(self, engine: Engine, name: str, sheet: Any, has_merges: bool) -> None:
        """Load all cells of `sheet`, and copy each merged cell's value to the rows below its first."""
        self.engine, self.name, self.title = engine, name, sheet.name
        self._first_column = sheet.start[1]
        self._cells = cells = sheet.to_python(skip_empty_area=False)
        self._continued_columns: dict[int, set[int]] = {}  # By line: the cells that continue the one above.
        for (top, column), (bottom, _) in (has_merges and sheet.merged_cell_ranges) or ():
            for line, row in enumerate(cells[top + 1 : bottom + 1], top + 2):
                row[column : column + 1] = cells[top][column : column + 1]
                self._continued_columns.setdefault(line, set()).add(column - self._first_column)
        rows = (row for row in self._iterate_rows(0, len(cells)) if row.values)
        self.head = list(itertools.islice(rows, SAMPLE_ROWS))
        self.is_head_complete = len(self.head) < SAMPLE_ROWS
        self._tables: dict[ColumnHints, RawTable] = {}

    def read_table(self, hints: ColumnHints) -> RawTable:
        if hints not in self._tables:
            self.hints = hints
            raw_table = read_grid(self)
            self._tables[hints] = replace(raw_table, notes=[*self.notes, *raw_table.notes])
        return self._tables[hints]

    def extend_header(self, header: Row) -> Row:
        while header.line + 1 in self._continued_columns:
            [row] = self._iterate_rows(header.line, header.line + 1)
            header = Row(
                row.line, [lower or upper for upper, lower in zip(header.cells, row.cells, strict=True)]
            )
        return header

    def query_rows(self, structure: GridStructure) -> Relation:
        row_count, first_line = len(self._cells), structure.first_row.line
        tail_start = max(row_count - MAX_FOOTER_LINES, first_line)
        tail = list(self._iterate_rows(tail_start, row_count))
        end = tail_start + structure.footer_detector.find_footer_start(self.name, tail)
        rows = self._iterate_rows(first_line - (structure.header is None), end)
        if self._continued_columns and self.hints.value:
            rows = self._count_merged_values_once(rows, structure.column_names)
        return import_rows(self.engine, [(self.name, rows)], structure)

    def _count_merged_values_once(self, rows: Iterator[Row], column_names: Sequence[str]) -> Iterator[Row]:
        """Blank the columns of `value` where all of them continue a merged cell, such as an order's total.

        A merged price that is multiplied by each line's own quantity stays on every line.
        """
        columns = [Column(name, "text") for name in column_names]
        schema = RawTable(self.name, self.engine, Relation(""), columns)
        value, where = self.hints.value or "", self.hints.where
        value_columns = {*schema.find_columns(value)} or find_referenced_columns(value, column_names)
        filtered_columns = value_columns & find_referenced_columns(where, column_names) if where else set()
        for row in rows:
            if value_columns and value_columns <= self._continued_columns.get(row.line, set()):
                if filtered_columns:
                    raise InputError(
                        f"{self.name}, line {row.line}: the cell of {column_names[min(filtered_columns)]!r} "
                        "is merged with the one above, so `value` counts it once and `where` needs it on "
                        "every line. Unmerge the cells, or filter on a copy of the column."
                    )
                yield Row(row.line, ["" if i in value_columns else cell for i, cell in enumerate(row.cells)])
            else:
                yield row

    def _iterate_rows(self, start: int, end: int) -> Iterator[Row]:
        for index in range(start, end):
            yield Row(index + 1, list(map(_format_cell, self._cells[index][self._first_column :])))


def _format_cell(cell: object) -> str:
    """A workbook stores every number as a float, and every date with a time."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(Decimal(repr(cell))))
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return str(cell.date())
    return str(cell)
