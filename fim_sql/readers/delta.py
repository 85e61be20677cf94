"""Delta Lake tables, whose transaction log says which rows of their Parquet files are live."""

import importlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import Any

lazy import pyarrow

from fim_sql.config.locations import Location, Url
from fim_sql.engines import Engine
from fim_sql.errors import FimSqlError, InputError, UnavailableError, build_missing_extra_error
from fim_sql.readers.arrow_stream import ArrowSource


class DeltaSource(ArrowSource):
    """Every read uses the version that was the latest when the schema was fetched."""

    def __init__(self, engine: Engine, location: Location) -> None:
        self.engine, self._location, self.name = engine, location, str(location)
        try:
            importlib.import_module("pyarrow")
            self._deltalake = importlib.import_module("deltalake")
        except ImportError as error:
            raise build_missing_extra_error(
                f"The Delta table {location}", "delta", "deltalake", "pyarrow"
            ) from error

    def fetch_schema(self) -> Any:
        if isinstance(self._location, Url):
            # Unlike s3fs, deltalake would refuse plain HTTP for an endpoint that the user has named.
            is_plain_http = os.environ.get("AWS_ENDPOINT_URL", "").startswith("http://")
            options = {"allow_http": "true"} if is_plain_http else None
            self._table = self._deltalake.DeltaTable(self._location.reveal(), storage_options=options)
        else:
            self._table = self._deltalake.DeltaTable(self._location.absolute().as_uri())
        schema = pyarrow.schema(self._table.schema().to_arrow())
        self._column_names = schema.names
        return schema

    def iterate_batches(self, indexes: Sequence[int], limit: int | None) -> Iterator[Any]:
        # With one partition the row order is deterministic, and few rows are buffered.
        settings = {"datafusion.execution.target_partitions": "1"}
        rows = self._table.scan([self._column_names[index] for index in indexes], session_config=settings)
        yield from pyarrow.RecordBatchReader.from_stream(rows)

    def translate_error(self, error: Exception) -> FimSqlError:
        is_unavailable = re.search(
            "Generic (S3|GCS|MicrosoftAzure|HTTP) error|[Cc]redential|privileges", str(error)
        )
        location = self._location
        cause = location.describe_error(error) if isinstance(location, Url) else " ".join(str(error).split())
        return (UnavailableError if is_unavailable else InputError)(
            f"Cannot read the Delta table {location}: {cause}"
        )
