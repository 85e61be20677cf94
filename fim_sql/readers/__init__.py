"""Open a file, URL, database table or data frame as tables of raw columns."""

from fim_sql.readers.lookup_tables import read_lookup_table
from fim_sql.readers.raw_table import ColumnHints, ColumnMappingError, Dialect, RawTable, SourcePart
from fim_sql.readers.source import Source, list_locations, list_source_names, open_source

__all__ = [
    "ColumnHints",
    "ColumnMappingError",
    "Dialect",
    "RawTable",
    "Source",
    "SourcePart",
    "list_locations",
    "list_source_names",
    "open_source",
    "read_lookup_table",
]
