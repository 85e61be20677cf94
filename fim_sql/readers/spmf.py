"""SPMF's transaction format: lines of item numbers, among comments and `@ITEM=7=name` lines."""

import re
from dataclasses import dataclass, replace

from fim_sql.engines import Engine
from fim_sql.errors import InputError
from fim_sql.readers.raw_table import ColumnHints, RawTable, SourcePart
from fim_sql.readers.text_file import TextFile, query_lines

_SEQUENCE_END = re.compile(r" -1 -2 *$", re.MULTILINE)
# The items may be followed by their total and individual utilities, by a timestamp, or by both.
_ANNOTATED_LINE = re.compile(r"^[\d \t]+([:|]) ?[-\d.]+(:[-\d. ]+)? *([:|] ?[\d.]+ *)?$", re.MULTILINE)


def is_spmf(file: TextFile) -> bool:
    if re.search(r"(?m)^@(CONVERTED_FROM_|ITEM=-?\d+=)", file.head):
        return True
    data = re.sub(r"(?m)^[#%@].*", "", file.head)
    if re.search(r"(?m)^\d+[ \t]+\d[\d \t]*[:|]", data) and not _ANNOTATED_LINE.sub("", data).strip():
        return True
    has_spmf_syntax = re.search(r"(?m)^[#%@]\D", file.head) or _SEQUENCE_END.search(data)
    return bool(has_spmf_syntax and re.fullmatch(r"\s*\d[-\d \t\n]*", data))


@dataclass(frozen=True)
class SpmfPart(SourcePart):
    engine: Engine
    file: TextFile

    def read_table(self, hints: ColumnHints) -> RawTable:
        engine, file = self.engine, self.file
        first_line = next(
            (line for line in file.iterate_lines() if line.strip() and line[0] not in "#%@"), ""
        )
        if _SEQUENCE_END.search(first_line):
            raise InputError(f"{file.name} contains sequences (lines that end in -1 -2), not baskets.")
        annotation = _ANNOTATED_LINE.match(first_line)
        name_lines = query_lines(engine, [file.select_blocks(b"@ITEM=", engine.temp_directory)])
        item_names = engine.create("readers/spmf.parse_item_names", lines=name_lines)
        baskets = engine.query(
            "readers/spmf.parse_baskets",
            lines=query_lines(engine, [file]),
            separator=annotation and annotation[1],
        )
        return replace(
            RawTable.from_lists(file.name, engine, baskets),
            item_names=item_names if item_names.row_count else None,
            notes=[f"Ignored the utilities or times after the items in {file.name}."] if annotation else [],
        )

    def recover_from_failed_scan(self) -> bool:
        self.file.validate_lines()
        return False
