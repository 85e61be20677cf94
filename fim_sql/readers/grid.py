"""Turn rows of text cells, from delimited files or a worksheet, into named columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from fim_sql.engines import Column, Engine, Relation
from fim_sql.errors import InputError
from fim_sql.readers import column_heuristics as heuristics
from fim_sql.readers.header_footer_detection import (
    COMMENT_PATTERN,
    CommentStyle,
    FooterDetector,
    Row,
    find_header,
)
from fim_sql.readers.json_lines import import_lists
from fim_sql.readers.raw_table import (
    ITEMS_COLUMN,
    ColumnHints,
    Dialect,
    NoDataRowsError,
    RawTable,
    validate_column_count,
)


@dataclass(frozen=True)
class GridStructure:
    """What a grid's first rows show. Rows are ragged if `width` is None."""

    layout: str | None
    header: Row | None
    first_row: Row  # The header, if there is one.
    data_rows: Sequence[Row]
    column_names: Sequence[str]
    width: int | None
    comments: CommentStyle | None
    footer_detector: FooterDetector
    notes: Sequence[str]


class Grid(ABC):
    """Rows of text cells. `head` has the first rows that are not blank."""

    name: str
    engine: Engine
    dialect: Dialect
    hints: ColumnHints
    head: list[Row]
    is_head_complete: bool  # Whether `head` and `sample_later_files` cover every row.
    delimiter: str = ""
    implied_layout: str | None = None

    @abstractmethod
    def query_rows(self, structure: GridStructure) -> Relation:
        """Return the rows between the header and the footer, with `file_index`.

        They are the columns `field_N`, where an extra field is an error, or the list `cells` if ragged.
        """

    def sample_later_files(self, header: Row | None) -> Iterable[Row]:
        """Yield data rows of the other files, to extend a short `head`."""
        return ()

    def extend_header(self, header: Row) -> Row:
        """Return a header that spans several rows as one row, with the line number of the last."""
        return header


def read_grid(grid: Grid) -> RawTable:
    """Return the data rows of `grid` as a raw table, without its title, header, comments and footer."""
    structure = infer_structure(grid)
    header, names, is_ragged = structure.header, structure.column_names, structure.width is None
    # Concatenated files repeat their header, but a header such as `0,1` could also be a data row.
    is_repeatable = header and len(names) > 1 and not all(map(heuristics.is_amount, header.values))
    table = grid.engine.query(
        "readers/grid.select_ragged_rows" if is_ragged else "readers/grid.select_data_rows",
        table=grid.query_rows(structure),
        width=len(names),
        header=header.cells if header and is_repeatable else [],
        comments=structure.comments,
        comment_pattern=COMMENT_PATTERN,
    )
    footers = structure.footer_detector.footers
    footer_values = {tuple(row.values) for _, row in footers}
    rows = [*structure.data_rows, *_drop_comments(grid.sample_later_files(header), structure.comments)]
    rows = [row for row in rows if not (footer_values and tuple(row.values) in footer_values)]
    if header and not rows and grid.is_head_complete:
        is_ambiguous = not (structure.layout or grid.hints.basket or grid.hints.item or grid.dialect.header)
        raise NoDataRowsError(
            f"There are no rows of data in {grid.name}, only a header."
            + " If that row is a basket, add `layout='basket'`." * is_ambiguous
        )
    footer_notes = [f"Skipped the footer of {name}: {' '.join(row.values)!r}." for name, row in footers[:1]]
    return RawTable(
        grid.name,
        grid.engine,
        table,
        [Column(name, "text") for name in names] + [Column(ITEMS_COLUMN, "list")] * is_ragged,
        dialect=grid.dialect,
        delimiter=grid.delimiter,
        implied_layout=structure.layout,
        notes=[*structure.notes, *footer_notes],
        head_rows=[row.cells for row in rows if not _is_totals_row(row)],
        untyped_columns=range(len(names)),
    )


def infer_structure(grid: Grid) -> GridStructure:
    """Find the comments, the header and the column names, and the layout if the rows determine it."""
    hints, has_header, notes = grid.hints, grid.dialect.header, []
    if not grid.head:
        raise InputError(f"{grid.name} is empty.")
    layout = hints.layout or (None if hints.item else grid.implied_layout)
    is_ragged = layout == "basket" and not hints.item
    comments = CommentStyle.detect(grid.head, grid.delimiter, is_ragged)
    rows = _drop_comments(grid.head, comments) or grid.head
    if len(rows) < len(grid.head):
        line = min({row.line for row in grid.head} - {row.line for row in rows})
        notes.append(f"Skipped the comments in {grid.name}, such as line {line}.")
    if not (layout or hints.basket or hints.item) and _are_ragged_baskets(rows, has_header):
        layout, is_ragged = "basket", True
        notes.append("Inferred `layout='basket'`, with no header: the rows differ in length.")
    if header := find_header(grid.name, rows, hints, has_header, is_ragged):
        if header is not rows[0]:
            notes.append(f"Skipped the title above the header in line {header.line} of {grid.name}.")
        if is_ragged and not (has_header or hints.basket):
            notes.append(
                f"Read the first row of {grid.name} as a header. If it is a basket, add `header=False`."
            )
        header = grid.extend_header(header)
        rows = [row for row in rows if row.line > header.line and row.cells != header.cells]
        names = [cell.strip() for cell in header.cells]
    elif is_ragged:
        names = [""] * max([0, *(int(name) for name in (*hints.basket, *hints.drop) if name.isdecimal())])
    else:
        names = [""] * max(len(row.cells) for row in rows)
    validate_column_count(grid.name, len(names))
    return GridStructure(
        layout=layout,
        header=header,
        first_row=header or grid.head[0],
        data_rows=rows,
        column_names=[name or f"column{number}" for number, name in enumerate(names, 1)],
        width=None if is_ragged else len(names),
        comments=comments,
        footer_detector=FooterDetector(
            rows,
            is_space_delimited=grid.delimiter == " ",
            is_ragged=is_ragged,
            is_categorical=hints.layout == "categorical",
            header_flag=None if has_header is not None else "`header=True`" if header else "`header=False`",
        ),
        notes=notes,
    )


def import_rows(
    engine: Engine, files: Iterable[tuple[str, Iterable[Row]]], structure: GridStructure
) -> Relation:
    """Implement `Grid.query_rows` for rows that Python parses, given with the name of each file."""
    width, comments = structure.width, structure.comments

    def validate_rows(name: str, rows: Iterable[Row]) -> Iterator[Sequence[str]]:
        for row in rows:
            if width is None or len(row.cells) <= width or not "".join(row.cells[width:]).strip():
                yield row.cells
            elif not (comments and comments.matches(row)):
                raise InputError(
                    f"{name}, line {row.line}: {len(row.cells)} fields for {width} columns. Quote any value "
                    "that contains the delimiter or, if each row is a basket, add `layout='basket'`."
                )

    lists = import_lists(engine, *(validate_rows(name, rows) for name, rows in files))
    return lists if width is None else engine.query("readers/grid.expand_cells", table=lists, width=width)


def _drop_comments(rows: Iterable[Row], comments: CommentStyle | None) -> list[Row]:
    return [row for row in rows if not (comments and comments.matches(row))]


def _is_totals_row(row: Row) -> bool:
    """In a sample, a row of totals would make a column of flags look like quantities."""
    cells = row.cells
    if len(cells) < 3 or not {cells[0].strip().lower(), cells[-1].strip().lower()} & {
        *heuristics.TOTAL_LABELS
    }:
        return False
    return sum(not heuristics.is_amount(cell) for cell in row.values) == 1


def _are_ragged_baskets(head: Sequence[Row], has_header: bool | None) -> bool:
    """Rows of three or more lengths are not a table, and a first row whose cells recur is not a header."""
    first_values, *later_rows = all_values = [row.values for row in head]
    if len(set(map(len, all_values))) <= 2:
        return False
    later_values = {cell for values in later_rows for cell in values}
    has_inner_blanks = any(
        values != [cell.strip() for cell in row.cells[: len(values)]]
        for row, values in zip(head, all_values, strict=True)
    )
    recurring_count = sum(cell in later_values for cell in first_values)
    is_first_row_data = first_values[0] in later_values and recurring_count >= 0.75 * len(first_values)
    return (is_first_row_data if has_header is None else not has_header) and not has_inner_blanks
