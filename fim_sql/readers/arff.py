"""Weka's ARFF, dense and sparse."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fim_sql.engines import Column, Engine
from fim_sql.errors import InputError
from fim_sql.readers import column_heuristics as heuristics
from fim_sql.readers.raw_table import ColumnHints, RawTable, SourcePart
from fim_sql.readers.text_file import TextFile, query_lines

_QUOTED_VALUE = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(
    rf"\s*@attribute\s+({_QUOTED_VALUE}|[^\s{{]+)\s*(?:\{{((?:{_QUOTED_VALUE}|[^}}])*)\}}|(\w+))?",
    re.IGNORECASE,
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class _Attribute(NamedTuple):
    name: str
    values: list[str]
    is_numeric: bool


def is_arff(file: TextFile) -> bool:
    return bool(re.match(r"(\s*%.*\n)*\s*@relation\s", file.head, re.IGNORECASE))


class ArffPart(SourcePart):
    def __init__(self, engine: Engine, file: TextFile) -> None:
        self._engine, self._file = engine, file
        self._attributes, self._data_line = _parse_header(file)
        self._rows = engine.query(
            "readers/arff.parse_rows",
            lines=query_lines(engine, [file.trim(engine.temp_directory, self._data_line)], skips_first=True),
            # A sparse row omits each attribute's first value, or zero.
            defaults=[next(iter(attribute.values), "0") for attribute in self._attributes],
            quoted=_QUOTED_VALUE,
        )

    def read_table(self, hints: ColumnHints) -> RawTable:
        engine, attributes = self._engine, self._attributes
        cells = engine.query("readers/arff.select_cells", rows=self._rows)
        raw_table = RawTable(
            self._file.name,
            engine,
            engine.query("readers/grid.expand_cells", table=cells, width=len(attributes)),
            [Column(attribute.name, "text") for attribute in attributes],
            untyped_columns=range(len(attributes)),
            nominal_columns={index for index, attribute in enumerate(attributes) if not attribute.is_numeric},
        )
        is_sparse = bool(re.search(r"(?m)^\s*\{", self._file.head))
        counts = _find_count_columns(raw_table, attributes, is_sparse)
        if all(
            index in counts or (attribute.values and heuristics.are_flags(attribute.values))
            for index, attribute in enumerate(attributes)
        ):
            return replace(raw_table, implied_layout="onehot")
        flags = counts if len(counts) > len(attributes) / 2 else ()
        return replace(raw_table, implied_layout="categorical", flag_columns=flags)

    def recover_from_failed_scan(self) -> bool:
        self._file.validate_lines()
        for row in self._engine.fetch("readers/arff.find_invalid_row", rows=self._rows):
            # SQL knows the line's text, but not its number.
            numbers = (
                number
                for number, line in enumerate(self._file.iterate_lines(), 1)
                if number > self._data_line and line.rstrip("\n") == row.line
            )
            raise InputError(f"{self._file.name}, line {next(numbers, self._data_line)}: {row.error}.")
        return False


def _parse_header(file: TextFile) -> tuple[list[_Attribute], int]:
    """Return the attributes, and the number of the `@data` line."""
    attributes: list[_Attribute] = []
    for number, line in enumerate(file.iterate_lines(), 1):
        if line.lstrip().lower().startswith("@data") and attributes:
            return attributes, number
        if match := _ATTRIBUTE.match(line):
            name, value_list, type_name = match[1], match[2] or "", (match[3] or "").lower()
            if type_name == "relational":
                raise InputError(f"{file.name}, line {number}: relational attributes are not supported.")
            bare_value = r"[^,\s][^,]*" if "," in re.sub(_QUOTED_VALUE, "", value_list) else r"\S+"
            values = [
                _unquote(value.strip()) for value in re.findall(f"{_QUOTED_VALUE}|{bare_value}", value_list)
            ]
            attributes.append(_Attribute(_unquote(name), values, type_name in ("numeric", "real", "integer")))
    raise InputError(f"{file.name} is not an ARFF file: expected @attribute lines, and then @data.")


def _find_count_columns(raw_table: RawTable, attributes: Sequence[_Attribute], is_sparse: bool) -> set[int]:
    """Return the attributes in which 0 means absent: those of 0 and 1, and a sparse file's numbers."""
    numeric = [index for index, attribute in enumerate(attributes) if attribute.is_numeric]
    counts = {index for index, attribute in enumerate(attributes) if sorted(attribute.values) == ["0", "1"]}
    pattern = r"[\d.]*" if is_sparse else r"([01](\.0+)?)?"
    for index, cells in raw_table.sample_columns(numeric).items() if numeric else ():
        if all(re.fullmatch(pattern, cell) for cell in set(cells)):
            counts.add(index)
    return counts


def _unquote(value: str) -> str:
    if value[:1] in ("'", '"'):
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])
    return value
