"""Printing. Results go to standard output, and everything else to standard error."""

import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any, TextIO
lazy import json
lazy import shutil

lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from fim_sql.commands.flags import rewrite_as_flags
from fim_sql.commands.status_line import status_line
from fim_sql.diagnostics import ProgressCallback
lazy from fim_sql.storage.cells import escape_control_characters, format_cell

type Row = dict[str, Any]

PROGRESS_DELAY_SECONDS = 1.0
BAR_WIDTH = 30
COLUMN_GAP = 2
MIN_TEXT_WIDTH = 10
UNWRAPPED_WIDTH = 10_000
HEADINGS = {"support_count": "count", "antecedent": "if", "consequent": "then"}


class NumericText(str):
    """Text that a table aligns as it does a number."""


def print_stderr(*messages: str) -> None:
    for message in messages:
        lines = rewrite_as_flags(message).split("\n")
        print_verbatim("\n".join(map(escape_control_characters, lines)), sys.stderr)


def print_stdout(line: str = "") -> None:
    print_verbatim(escape_control_characters(line))


def print_json(value: object) -> None:
    print_verbatim(json.dumps(value))


def build_progress_printer() -> ProgressCallback:
    """The callback prints nothing during the first second, and then also the messages that it held back."""
    start_time, pending_lines = time.monotonic(), []

    def print_progress(message: str) -> None:
        seconds = time.monotonic() - start_time
        pending_lines.append(f"{seconds:6.1f} s  {message}")
        if seconds > PROGRESS_DELAY_SECONDS:
            print_stderr(*pending_lines)
            pending_lines.clear()

    return print_progress


def draw_bar(value: float, maximum: float) -> str:
    return "█" * max(round(BAR_WIDTH * value / (maximum or 1)), value > 0)


def print_table(rows: Sequence[Mapping[str, Any]], title: str | None = None) -> None:
    """Print `rows` at the terminal's width. Text wraps, but a number is never cut."""
    console = Console(width=None if sys.stdout.isatty() else UNWRAPPED_WIDTH)
    if title:
        with status_line.hide():
            console.print(Text(f"\n{escape_control_characters(title)}", style="bold"))
    if not rows:
        print_stdout("none")
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    cells = {name: [Text(format_cell(name, row[name])) for row in rows] for name in rows[0]}
    headings = {name: HEADINGS.get(name, name).replace("_", " ") for name in cells}
    widths = {name: max(len(headings[name]), *(cell.cell_len for cell in cells[name])) for name in cells}
    gap_width = COLUMN_GAP * (len(widths) - 1)
    is_too_wide = sum(widths.values()) + gap_width > console.width
    for name, heading in headings.items():
        if any(isinstance(row[name], int | float | NumericText) for row in rows):
            heading = heading.replace(" ", "\n", 1) if is_too_wide else heading
            widths[name] = max(*map(len, heading.split("\n")), *(cell.cell_len for cell in cells[name]))
            table.add_column(heading, justify="right", no_wrap=True)
        else:
            widths[name] = min(widths[name], MIN_TEXT_WIDTH)
            table.add_column(heading, overflow="fold")
    console.width = max(console.width, sum(widths.values()) + gap_width)
    for row_cells in zip(*cells.values(), strict=True):
        table.add_row(*row_cells)
    with console.capture() as capture:
        console.print(table)
    print_verbatim("\n".join(line.rstrip() for line in capture.get().splitlines()))


def count_screen_rows() -> int:
    return max(shutil.get_terminal_size().lines - 5, 20)


def print_verbatim(text: str, file: TextIO | None = None) -> None:
    with status_line.hide():
        print(text, file=file)
