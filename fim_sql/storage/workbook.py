"""Write worksheets for people. Text goes into text cells, so it never runs as a formula."""

import json
import math
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

lazy import xlsxwriter
lazy from xlsxwriter.exceptions import FileCreateError

from fim_sql.engines import Engine, Relation
from fim_sql.errors import LimitError
from fim_sql.storage.cells import SHARE_COLUMNS, format_items
from fim_sql.transactions.products import LABEL_COLUMNS

MAX_ROWS = 1_048_575
MAX_CELL_LENGTH = 32_767
NAMES_WIDTH = 45
LINE_HEIGHT = 15
GENERAL, PERCENT = "General", "0.00%"
NOTE_STYLE = {"bold": True, "font_color": "#8A4210"}
HEADER_STYLE = {"bold": True, "bg_color": "#E3F1F3", "bottom": 1}


@dataclass(frozen=True)
class SheetColumn:
    """Without a `width`, in characters, it is as wide as its heading and the filter's button."""

    heading: str
    width: int = 0
    number_format: str = GENERAL
    wraps: bool = False


@dataclass(frozen=True)
class Sheet:
    """A `note` takes the first row, above the header."""

    name: str
    columns: Sequence[SheetColumn]
    rows: Iterable[Sequence[object]]
    note: str = ""


def write_workbook(engine: Engine, table: Relation, path: Path) -> None:
    # The rows pass through a file, so that they need not all be in memory.
    spool_path = engine.temp_directory.allocate_path(".jsonl")
    names = [column.name for column in engine.describe_columns(table)]
    row_count = engine.write_file(table, spool_path, "json")
    if row_count > MAX_ROWS:
        raise LimitError(
            f"A worksheet holds {MAX_ROWS:,} rows, and there are {row_count:,}. Use .csv or .parquet."
        )
    item_columns = {*LABEL_COLUMNS, *LABEL_COLUMNS.values()}
    columns = [
        SheetColumn(
            name, NAMES_WIDTH if name in item_columns else 0, PERCENT if name in SHARE_COLUMNS else GENERAL
        )
        for name in names
    ]
    with spool_path.open(encoding="utf-8") as lines:
        rows = ([cells.get(name) for name in names] for cells in map(json.loads, lines))
        write_sheets([Sheet("Sheet1", columns, rows)], path, engine.temp_directory.path)
    spool_path.unlink()


def write_sheets(sheets: Iterable[Sheet], path: Path, temp_dir: Path) -> None:
    """Each sheet gets a frozen header with filters, which is repeated on every printed page."""
    workbook = xlsxwriter.Workbook(
        path, {"constant_memory": True, "tmpdir": str(temp_dir), "use_zip64": True}
    )
    workbook.set_properties({"created": datetime(2000, 1, 1)})  # The same rows give the same bytes.
    for sheet in sheets:
        _write_sheet(workbook, workbook.add_worksheet(sheet.name), sheet)
    try:
        workbook.close()
    except FileCreateError as error:
        raise error.args[0] from None


def _write_sheet(workbook: Any, worksheet: Any, sheet: Sheet) -> None:
    header_row = 1 if sheet.note else 0
    _write_text(worksheet, 0, 0, sheet.note, workbook.add_format(NOTE_STYLE))
    for column_index, column in enumerate(sheet.columns):
        # The indent keeps a heading clear of its filter's button.
        alignment = {} if column.number_format == GENERAL else {"align": "right", "indent": 2}
        style = {"num_format": column.number_format, "text_wrap": column.wraps, "valign": "top", **alignment}
        worksheet.set_column(
            column_index,
            column_index,
            column.width or max(len(column.heading) + 6, 15),
            workbook.add_format(style),
        )
        _write_text(
            worksheet, header_row, column_index, column.heading, workbook.add_format(HEADER_STYLE | alignment)
        )
    wrapped_columns = [
        (column_index, column.width) for column_index, column in enumerate(sheet.columns) if column.wraps
    ]
    row = header_row
    for row, cells in enumerate(sheet.rows, header_row + 1):
        if wrapped_columns:  # LibreOffice does not fit a row to its wrapped text.
            lines = max(
                _count_lines(_format_text(cells[column_index]), width)
                for column_index, width in wrapped_columns
            )
            worksheet.set_row(row, LINE_HEIGHT * (lines + 0.4))
        for column_index, value in enumerate(cells):
            if isinstance(value, bool):
                worksheet.write_boolean(row, column_index, value)
            elif isinstance(value, int | float) and _fits_spreadsheet(value):
                worksheet.write_number(row, column_index, value)
            else:
                _write_text(worksheet, row, column_index, _format_text(value))
    worksheet.freeze_panes(header_row + 1, 0)
    worksheet.autofilter(header_row, 0, row, len(sheet.columns) - 1)
    worksheet.repeat_rows(0, header_row)
    worksheet.set_landscape()
    worksheet.fit_to_pages(1, 0)


def measure_text_width(text: str) -> int:
    """Return the column width that `text` needs. Its unit is a digit; capitals and CJK letters are wider."""
    wide_count = 0 if text.isascii() else sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return math.ceil(len(text) + 0.35 * sum(map(str.isupper, text)) + wide_count)


def _count_lines(text: str, width: int) -> int:
    text_width = measure_text_width(text)
    return 1 if text_width <= width else len(textwrap.wrap(text, width * len(text) // text_width))


def _fits_spreadsheet(number: float) -> bool:
    """A spreadsheet keeps 15 digits."""
    return math.isfinite(number) and abs(number) < 1e15


def _write_text(worksheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    if text.startswith("<r>"):  # XlsxWriter would take a single string for rich-text markup.
        worksheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    elif text:
        worksheet.write_string(row, column, text, *style)


def _format_text(value: object) -> str:
    text = format_items(value) if isinstance(value, list) else "" if value is None else str(value)
    if len(text.encode("utf-16-le")) // 2 > MAX_CELL_LENGTH:
        raise LimitError(
            f"A worksheet cell holds {MAX_CELL_LENGTH:,} characters, and an item list is longer. Use .csv."
        )
    return text
