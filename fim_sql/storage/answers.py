"""Write a question's answer to the file or PostgreSQL URL of `out`, and to the table of `into`."""

from fim_sql.config.locations import Url
from fim_sql.config.queries import HoldoutQuery, ListingQuery
from fim_sql.engines import Engine, Relation
from fim_sql.errors import UsageError
from fim_sql.storage.export import export_tables, get_export_format, require_writable
from fim_sql.storage.inputs import InputFiles, find_input_files
from fim_sql.storage.result_store import ResultStore
from fim_sql.transactions.products import Products
lazy from fim_sql.readers.postgres_writer import validate_postgres_target, write_postgres_table


def require_answer_outputs(
    engine: Engine, query: ListingQuery, store: ResultStore, input_files: InputFiles
) -> None:
    """Raise before any work the errors that writing the answer would raise."""
    if url := _get_postgres_url(query):
        if not query.into:
            raise UsageError("A PostgreSQL URL in `out` needs `into=TABLE`.")
        validate_postgres_target(engine, url, query.into)
        return
    if query.out:
        get_export_format(query.out)
        if isinstance(query, HoldoutQuery) and not getattr(query, "is_for_one_cart", False):
            parameters = vars(query) | {"db": store.db, "connection": store.connection}
            input_files = input_files.merge(find_input_files(engine, parameters))
        require_writable({"out": query.out}, input_files)
    if query.into:
        store.require_table_replaceable(query.into, engine)


def export_answer(engine: Engine, query: ListingQuery, answer: Relation, products: Products) -> None:
    """Write `answer` to `query.out`, if that is given. A workbook gets labels that are unique."""
    if (url := _get_postgres_url(query)) and query.into:
        write_postgres_table(engine, answer, url, query.into)
    elif query.out:
        is_workbook = get_export_format(query.out) == "xlsx"
        rows = products.add_labels(answer, for_people=True) if is_workbook else answer
        with export_tables(engine, {query.out: rows}):
            pass


def store_answer(engine: Engine, query: ListingQuery, answer: Relation, store: ResultStore) -> None:
    """Write `answer` to the table `query.into` of the run's database, which must not be open for reading."""
    if query.into and not _get_postgres_url(query):
        store.write_table(query.into, answer, engine)


def _get_postgres_url(query: ListingQuery) -> Url | None:
    return query.out if isinstance(query.out, Url) and query.out.is_postgres else None
