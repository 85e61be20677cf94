"""JSON Lines, or one JSON array, of objects or of lists. Values are read as text, so `"007"` stays `007`."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from fim_sql.engines import Column, Engine, Relation, StatementError
from fim_sql.errors import InputError, format_names
from fim_sql.readers.raw_table import ColumnHints, RawTable, SourcePart
from fim_sql.readers.text_file import TextFile, escape_paths
from fim_sql.readers.user_sql import quote_literal

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")


def is_json(file: TextFile) -> bool:
    object_start, one_line_list = r'(\[\s*)?\{\s*"[^"]*"\s*:', r'\[\s*(["\[].*|[-\d, ]*)\],? *(\n|$)'
    return bool(re.match(rf"\s*({object_start}|{one_line_list})", file.head))


def list_first_keys(file: TextFile) -> tuple[bytes, ...]:
    """Return the keys of a file's first object. Files that agree in them are read in one scan."""
    return tuple(re.findall(rb'"([^"]*)"\s*:', file.first_bytes.partition(b"}")[0]))


def import_lists(engine: Engine, *files: Iterable[Sequence[str | None] | None]) -> Relation:
    """Pass Python lists to SQL through temporary files. The relation has `cells` and `file_index`."""
    paths, encode = [], json.JSONEncoder().encode
    for lists in files:
        paths.append(engine.temp_directory.allocate_path())
        with paths[-1].open("w", encoding="ascii") as file:
            file.writelines(f'{{"cells":{encode(cells)}}}\n' for cells in lists)
    return engine.query("readers/json_lines.read_python_lists", paths=escape_paths(paths))


@dataclass
class JsonPart(SourcePart):
    engine: Engine
    files: Sequence[TextFile]

    def read_table(self, hints: ColumnHints) -> RawTable:
        return self._raw_table

    def recover_from_failed_scan(self) -> bool:
        self._validate_lines()
        return False

    @cached_property
    def _is_array(self) -> bool:
        return bool(re.match(r"\s*\[\s*[\[{]", self.files[0].head))

    @cached_property
    def _raw_table(self) -> RawTable:
        engine, name, head = self.engine, self.files[0].name, self.files[0].head.lstrip()
        arguments = {"paths": escape_paths(file.path for file in self.files), "is_array": self._is_array}
        if head[0] not in "[{":
            self._validate_lines()
        if not re.match(r"(\[\s*)?\{", head):
            lists = engine.query(
                "readers/json_lines.read_lists", has_floats=self._may_have_floats(), **arguments
            )
            return RawTable.from_lists(name, engine, lists)
        try:
            keys = engine.fetch("readers/json_lines.describe_keys", **arguments)
        except StatementError as error:
            self._validate_lines()
            cause = re.sub(f'{re.escape(str(engine.temp_directory.path))}[^"]*', lambda _: name, str(error))
            raise InputError(f"Cannot read {name} as JSON: {cause}") from error
        _validate_keys([key.name for key in keys], name)
        columns = [Column(key.name, "list" if key.is_list else "text") for key in keys]
        lists_have_floats = any(key.is_list for key in keys) and self._may_have_floats()
        float_keys = [key.name for key in keys if (lists_have_floats if key.is_list else key.has_floats)]
        table = engine.query(
            "readers/json_lines.read_objects", columns=columns, float_keys=float_keys, **arguments
        )
        literal = quote_literal(name)
        return replace(
            RawTable(name, engine, table, columns, untyped_columns=range(len(columns))),
            sql_reference=literal if re.search(r"\.(nd)?jsonl?(\.gz)?$", name) else f"read_json({literal})",
        )

    def _may_have_floats(self) -> bool:
        return any(file.contains_any(b"NaN", b".0") for file in self.files)

    def _validate_lines(self) -> None:
        """DuckDB's line numbers are off by one, and it names the temporary copy of a file."""
        for file in () if self._is_array else self.files:
            types: dict[str | None, type] = {}
            for number, line in enumerate(file.iterate_lines(), 1):
                position = f"{file.name}, line {number}"
                try:
                    value = json.loads(line.strip() or "null")
                except json.JSONDecodeError as error:
                    raise InputError(
                        f"{position}: this is not one whole JSON value ({error.msg})."
                    ) from error
                if value is None:
                    continue
                if not isinstance(value, list | dict) or types.setdefault(None, type(value)) is not type(
                    value
                ):
                    raise InputError(f"{position}: every line must be an object, or every line a list.")
                for key, member in value.items() if isinstance(value, dict) else ():
                    member_type = list if isinstance(member, list) else str
                    if member is not None and types.setdefault(key, member_type) is not member_type:
                        raise InputError(
                            f"{position}: {key!r} holds a list in some lines, but not in others."
                        )


def _validate_keys(keys: Sequence[str], source_name: str) -> None:
    """DuckDB makes a column of each key, and column names ignore ASCII case."""
    if not keys:
        raise InputError(f"There are no rows of data in {source_name}: its objects have no keys.")
    counts = Counter(key.lower() for key in keys)
    if invalid := [key for key in keys if not key or (key.isascii() and counts[key.lower()] > 1)]:
        raise InputError(
            f"{source_name} has keys that are empty or differ only by case: {format_names(invalid)}. "
            "Rename them."
        )
