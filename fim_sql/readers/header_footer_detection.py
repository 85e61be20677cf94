"""Detect the rows around a grid's data: a title, the header, comments and a footer."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

from fim_sql.errors import InputError
from fim_sql.readers import column_heuristics as heuristics
from fim_sql.readers.raw_table import ColumnHints, normalize_name

MAX_FOOTER_LINES = 12
MAX_TITLE_ROWS = 50
COMMENT_PATTERN = r"(#+|//)([ =*-]|$)"  # `#2 pencil` and `#1001` are data.
_COMMENT_PREFIXES = ("# ", "## ", "// ")
_FOOTER_PHRASE = re.compile(
    r"(?i)\W*((generated|exported|printed|created|downloaded|report run)( (on|by|at|from|with)\b|:| \d+[-/.])"
    r"|end of (the )?(report|file|data|export|list)|(source|notes?|(grand )?total[\w ]*): |page \d|©"
    r"|copyright\b|[\d,.]+ (rows?|records?|lines?)( \w+ed)?\W*$|(eof|end)\W*$|[-=*_]{3})"
)


class Row(NamedTuple):
    line: int
    cells: Sequence[str]

    @property
    def values(self) -> list[str]:
        """The cells that are not blank, trimmed."""
        return [cell for cell in map(str.strip, self.cells) if cell]


def find_header(
    source_name: str, head: Sequence[Row], hints: ColumnHints, has_header: bool | None, is_ragged: bool
) -> Row | None:
    """Return the row that names the columns. Any row above it is a title."""
    has_named_key = any(not name.isdecimal() for name in hints.basket)
    if is_ragged and not has_named_key and not has_header:
        if has_header is not None:
            return None
        _reject_ambiguous_title(source_name, head)
        return head[0] if is_basket_header(head) else None
    if has_header is False:
        if is_ragged:
            raise InputError("With `header=False`, give `basket` as a column number, such as 1.")
        return None
    if header := find_row_with_column_names(head, hints):
        return header
    header = find_first_full_row(head)
    if is_ragged and not heuristics.is_row_id_name(header.values[0]):
        # A header of one cell must not be taken for a title, or the first basket would be lost.
        later_rows = [row.values for row in head if row.line > header.line]
        if any(len(values) > len(header.values) or {*values} & {*header.values} for values in later_rows):
            return head[0]
    return header


def find_row_with_column_names(head: Sequence[Row], hints: ColumnHints) -> Row | None:
    """Return the first row that has the names in `hints` or, without those, a usual basket and item name."""
    names = {normalize_name(name) for name in (*hints.basket, *hints.item)}
    for row in head[:MAX_TITLE_ROWS]:
        if len(names) > 1 or (names and len(row.values) > 1):
            if names <= set(map(normalize_name, row.cells)):
                return row
        elif hints.layout in (None, "long") and all(
            any(map(is_name, row.cells)) for is_name in (heuristics.is_basket_name, heuristics.is_item_name)
        ):
            return row
    return None


def find_first_full_row(head: Sequence[Row]) -> Row:
    """Return the first row that is too wide to be a title."""
    [(usual_width, _)] = Counter(len(row.values) for row in head).most_common(1)

    def measure_width(row: Row) -> int:
        # pandas and R leave the first cell of a header empty.
        return len(row.values) + (len(row.values) == len(row.cells) - 1 and not row.cells[0].strip())

    above, below = _split_at_blank_line(head)
    rows = below if all(measure_width(row) < min(usual_width, 3) for row in above) else head
    return next((row for row in rows if measure_width(row) > max(1, usual_width // 2)), head[0])


def is_basket_header(head: Sequence[Row]) -> bool:
    """Whether the first of some ragged rows is like `id,items`, or has numbered names unlike any item."""
    names, later_values = head[0].values, {cell for row in head[1:] for cell in row.values}
    are_usual = all(heuristics.is_item_name(name) or heuristics.is_row_id_name(name) for name in names)
    if are_usual and any(map(heuristics.is_item_name, names)) and not later_values & {*names}:
        return len(head) > 1
    prefix = find_numbered_prefix(names)
    if prefix is None or len(head) < 3:
        return False
    if prefix:
        return not any(re.fullmatch(re.escape(prefix) + r"\d+", cell) for cell in later_values)
    # pandas numbers the columns, and may number the rows too.
    items = [cell for row in head[1:] for cell in row.values[not head[0].cells[0].strip() :]]
    return names[0] == "0" and not any(map(str.isdigit, items))


def find_numbered_prefix(names: Sequence[str]) -> str | None:
    """Return `Item ` for names such as `id, Item 1, Item 2`."""
    for start in range(min(3, len(names) - 1)):
        prefix, first_number = re.fullmatch(r"(?s)(.*?)(\d*)", names[start]).groups()  # type: ignore[union-attr]
        if first_number in ("0", "1") and all(
            name == f"{prefix}{number}" for number, name in enumerate(names[start:], int(first_number))
        ):
            return prefix
    return None


def _reject_ambiguous_title(source_name: str, head: Sequence[Row]) -> None:
    """Phrases that a blank line separates from the baskets below may be a title, or baskets of one item."""
    above, below = _split_at_blank_line(head)
    phrases = {cell for row in above for cell in row.values}
    are_phrases = above and all(len(row.values) == 1 and " " in row.values[0] for row in above)
    if are_phrases and not _has_blank_line(below) and not any(phrases & {*row.values} for row in below):
        raise InputError(
            f"{source_name}, line {above[0].line}: {above[0].values[0]!r} may be a title. "
            "Delete it if it is, or add `header=False` if it is a basket."
        )


def _split_at_blank_line(head: Sequence[Row]) -> tuple[Sequence[Row], Sequence[Row]]:
    """Return the rows before and after the first blank line near the top. Without one, none are before."""
    for index, (row, next_row) in enumerate(itertools.pairwise(head[:10]), 1):
        if next_row.line > row.line + 1 + "".join(row.cells).count("\n"):
            return head[:index], head[index:]
    return (), head


def _has_blank_line(rows: Sequence[Row]) -> bool:
    return bool(_split_at_blank_line(rows)[0])


class CommentStyle(NamedTuple):
    """A row that starts like a comment is one if it has one cell, or if comments `may_have_delimiters`."""

    may_have_delimiters: bool

    @classmethod
    def detect(cls, head: Sequence[Row], delimiter: str, is_ragged: bool) -> Self | None:
        """Return None if an item starts like a comment, since then no row is known to be one."""
        if delimiter == " ":
            return cls(True)
        if any(cell.lstrip().startswith(_COMMENT_PREFIXES) for row in head[1:] for cell in row.cells[1:]):
            return None
        return cls(is_ragged and head[0].cells[0].startswith(_COMMENT_PREFIXES))

    def matches(self, row: Row) -> bool:
        starts_like_comment = bool(re.match(COMMENT_PATTERN, row.cells[0]))
        return starts_like_comment and (self.may_have_delimiters or len(row.values) == 1)


class FooterDetector:
    """Tells free text below the data from the data, by comparing it with the first data rows."""

    def __init__(
        self,
        data_rows: Sequence[Row],
        *,
        is_space_delimited: bool,
        is_ragged: bool,
        is_categorical: bool,
        header_flag: str | None,
    ) -> None:
        """`header_flag` confirms that an ambiguous last row is data. It is None if the user has given it."""
        rows = data_rows[: max(len(data_rows) - MAX_FOOTER_LINES, (len(data_rows) + 1) // 2)]
        if len(data_rows) == 1 and len(rows[0].values) == 1 and not (is_ragged or is_categorical):
            rows = []  # As in `(0 rows)` below a header, the only row may be the footer.
        self._is_space_delimited, self._is_ragged = is_space_delimited, is_ragged
        self._starts_with_item = is_ragged or is_categorical
        self._header_flag = header_flag
        self._known_cells = {
            cell for row in rows for cell in (row.values if is_ragged else row.cells[:1]) if cell.strip()
        }
        self._has_keys = bool(self._known_cells) and all(re.search(r"\d", cell) for cell in self._known_cells)
        self._max_word_count = max(
            (_count_words(cell) for cell in self._known_cells if " " in cell), default=1 - self._has_keys
        )
        self._has_blank_lines = _has_blank_line(rows)
        self.footers: list[tuple[str, Row]] = []

    def is_data_cell(self, first_cell: bytes) -> bool:
        """A fast test of a file's last line, which saves parsing the tails of many files."""
        return first_cell.isdigit() and not self._is_space_delimited

    def find_footer_start(self, source_name: str, tail: Sequence[Row]) -> int:
        """Return the index of the footer in a grid's last rows, blank ones included; `len(tail)` if none."""
        start = len(tail)
        for index, row in reversed(list(enumerate(tail))):
            if row.values:
                is_separated = not self._has_blank_lines and any(not above.values for above in tail[:index])
                if not self._is_footer(source_name, row, is_separated):
                    break
                self.footers.append((source_name, row))
                start = index
        return start

    def _is_footer(self, source_name: str, row: Row, is_separated: bool) -> bool:
        """Whether `row` is free text or totals. Raise `InputError` if it could also be a basket."""
        text = " ".join(row.values) if self._is_space_delimited else row.cells[0].strip()
        if (
            not heuristics.is_value(text)
            or row.cells[0] in self._known_cells
            or re.match(COMMENT_PATTERN, text)
        ):
            return False
        if text.lower() in heuristics.TOTAL_LABELS:
            # In the long and one-hot layouts, a row of totals is skipped later, as a row with no key.
            return (
                self._starts_with_item
                and len(row.values) > 1
                and all(map(heuristics.is_number, row.values[1:]))
            )
        is_single_cell, word_count = len(row.values) == 1, _count_words(text)
        is_unlike_keys = self._has_keys and (word_count > self._max_word_count or not re.search(r"\d", text))
        if _FOOTER_PHRASE.match(text) and (
            is_unlike_keys or is_separated or (" " in text and (is_single_cell or self._is_ragged))
        ):
            return True
        if not self._is_space_delimited and any(re.search(r"\d", cell) for cell in row.cells[1:]):
            # The other cells look like data, unless they are its totals.
            is_total = bool(re.match(r"(?i)(sub|grand )?totals?\b|(row )?count\b", text))
            return is_unlike_keys and is_total and not self._is_ragged
        is_whole_row = is_single_cell or self._is_space_delimited
        is_sentence = (
            word_count >= 3 if is_unlike_keys else is_single_cell and word_count >= self._max_word_count + 3
        )
        is_phrase = is_sentence or (is_separated and is_whole_row and word_count >= 2)
        if not self._starts_with_item:
            return is_phrase or (is_unlike_keys and (is_single_cell or is_separated))
        # Here the first cell may be any text, and a row with no other cell is still a basket.
        if is_phrase and (is_whole_row or self._is_ragged or is_separated) and self._header_flag:
            raise InputError(
                f"The last lines of {source_name} contain {text!r}, which may be a footer. Delete it if it "
                f"is; if it is data, add {self._header_flag}."
            )
        return False


def _count_words(text: str) -> int:
    return sum(bool(re.fullmatch(r"\W*[^\W\d_]{2,}\W*", word)) for word in set(text.split()))
