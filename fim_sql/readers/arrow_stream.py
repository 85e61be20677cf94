"""Tables that a library delivers as Arrow batches, and that are transferred column by column."""

from abc import ABC, abstractmethod
from collections.abc import Container, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

lazy import pyarrow

from fim_sql.engines import Engine, Relation, StatementError
from fim_sql.engines.duckdb_session import run_interruptibly
from fim_sql.errors import FimSqlError, InputError
from fim_sql.readers.raw_table import SAMPLE_ROWS, RawTable


class ArrowSource(ABC):
    """Subclasses supply the schema and the batches. `untyped_columns` arrive as text, whatever they hold."""

    name: str
    engine: Engine
    untyped_columns: Container[int] = ()

    @abstractmethod
    def fetch_schema(self) -> Any:
        """Return the names of all columns, and the Arrow types in which they arrive."""

    @abstractmethod
    def iterate_batches(self, indexes: Sequence[int], limit: int | None) -> Iterator[Any]:
        """Yield some columns of every row, or of at least the first `limit` rows."""

    @abstractmethod
    def translate_error(self, error: Exception) -> FimSqlError:
        """Return the error to raise for one of the library's exceptions."""

    def interrupt(self) -> None:  # noqa: B027
        """Cancel the request that another thread is waiting for."""

    def open_table(self) -> RawTable:
        """Describe the source without transferring any row."""
        with self._translate_errors():
            schema = run_interruptibly(self.fetch_schema, self)
        if not schema.names:
            raise InputError(f"There are no columns in {self.name}.")
        self._schema = pyarrow.schema((field.name, _simplify_type(field.type)) for field in schema)
        empty_table = self._transfer_columns(range(len(schema)), limit=0)
        described = self.engine.describe_columns(empty_table)
        self.engine.drop(empty_table)  # A scan before `fetch_columns` must fail, rather than find no rows.
        columns = [replace(column, name=name) for column, name in zip(described, schema.names, strict=True)]
        return RawTable(
            self.name, self.engine, empty_table, columns, untyped_columns=self.untyped_columns, remote=self
        )

    @cached_property
    def sample_table(self) -> Relation:
        with self.engine.persist_tables():
            return self._transfer_columns(range(len(self._schema)), SAMPLE_ROWS)

    def fetch_columns(self, indexes: Sequence[int]) -> Relation:
        return self._transfer_columns(indexes, limit=None)

    def _transfer_columns(self, indexes: Sequence[int], limit: int | None) -> Relation:
        """Stream some columns into a work table, which spills to disk like any other."""
        schema = pyarrow.schema([(f"field_{index}", self._schema.field(index).type) for index in indexes])
        errors: list[FimSqlError] = []

        def generate_batches() -> Generator[Any]:
            try:
                with self._translate_errors():
                    for batch in self._limit_batches(indexes, limit):
                        arrays = zip(batch.columns, indexes, strict=True)
                        validated = [
                            self._validate_array(array, index, bool(limit)) for array, index in arrays
                        ]
                        yield pyarrow.record_batch(validated, schema)
            except FimSqlError as error:  # DuckDB would keep only its text.
                errors.append(error)

        try:
            with closing(generate_batches()) as batches:  # After a failure, the server must stop sending.
                table = self.engine.import_dataframe(
                    pyarrow.RecordBatchReader.from_batches(schema, batches), self
                )
        except StatementError as error:
            raise InputError(f"Cannot read {self.name}: {error}") from error
        if errors:
            raise errors[0]
        assert table
        return table

    def _limit_batches(self, indexes: Sequence[int], limit: int | None) -> Iterator[Any]:
        for batch in self.iterate_batches(indexes, limit) if limit != 0 else ():
            yield batch.slice(0, limit)
            if limit is not None and (limit := limit - len(batch)) <= 0:
                return

    def _validate_array(self, array: Any, index: int, is_sample: bool) -> Any:
        """DuckDB trusts a stream's text to be UTF-8, but a database may store any bytes as text."""
        field = self._schema.field(index)
        try:
            array = array.cast(field.type)
            array.validate(full=True)
        except pyarrow.ArrowInvalid as error:
            if is_sample:  # It includes columns that may never be used, such as images.
                return pyarrow.nulls(len(array), field.type)
            raise InputError(f"Cannot read the column {field.name!r} of {self.name}: {error}.") from None
        return array

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except FimSqlError, MemoryError:
            raise
        except Exception as error:
            raise self.translate_error(error) from None  # The library's exception may quote credentials.


def _simplify_type(arrow_type: Any) -> Any:
    """Return a type that DuckDB represents exactly. Older writers store text as binary."""
    if pyarrow.types.is_dictionary(arrow_type):
        return _simplify_type(arrow_type.value_type)
    is_text = str(arrow_type).startswith(("binary", "large_binary", "decimal256"))
    return pyarrow.string() if is_text else arrow_type
