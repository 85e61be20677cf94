"""Store and export a run that was just mined: all of it, or nothing."""

from collections.abc import Mapping, Sequence

from fim_sql.config.locations import Location
from fim_sql.config.queries import RuleQuery
from fim_sql.config.run import RunConfig
from fim_sql.diagnostics import log_progress, log_step
from fim_sql.engines import Engine, Relation, lifetime
from fim_sql.errors import UsageError
from fim_sql.storage.catalog import CatalogStore
from fim_sql.storage.export import export_tables, get_export_format, require_writable
from fim_sql.storage.inputs import InputFiles
from fim_sql.storage.mined import MinedRun
from fim_sql.storage.result_store import ResultStore
from fim_sql.storage.schema import ALL_SUFFIXES, PRODUCT_TABLES, StoredMacro, list_mined_tables


def require_destinations(engine: Engine, config: RunConfig, store: ResultStore, inputs: InputFiles) -> None:
    """Raise before mining the errors that `publish_run` would raise after it."""
    output = config.output
    exports = {"itemsets_out": output.itemsets_out, "rules_out": output.rules_out}
    for parameter, location in exports.items():
        if location:
            get_export_format(location, parameter)
    require_writable(exports, inputs.add(output.db))
    if not output.stores:
        return
    # The results may go into the database file that their table is read from.
    require_writable({"db": output.db}, InputFiles() if config.input.reads_database else inputs)
    unused_suffixes = {*PRODUCT_TABLES} - {*list_mined_tables(config.get_explicit_values())}
    suffixes = [suffix for suffix in ALL_SUFFIXES if suffix not in unused_suffixes]
    if output.db is None and engine.catalog:
        if output.schema:
            raise UsageError(
                "`schema` does not apply to Spark's catalog. Set the session's current database."
            )
        CatalogStore(engine.catalog, output.name).require_replaceable(suffixes)
    else:
        store.require_replaceable(output.name, suffixes, engine)


def publish_run(
    run: MinedRun,
    store: ResultStore,
    answer_tables: Mapping[str, Relation],
    macros: Sequence[StoredMacro],
    expected_run_id: str | None = None,
) -> list[str]:
    """Write the exports, store the run, and then rename the exports into place.

    Return a notice if it replaced a run in a DuckDB database, other than `expected_run_id`."""
    engine, output, previous = run.engine, run.config.output, None
    if exports := _select_exports(run):
        log_step("Exporting")
        log_progress(f"Writing {' and '.join(map(str, exports))}")
    with lifetime.commit.track(), export_tables(engine, exports):
        if output.stores:
            log_step("Storing")
            log_progress("Storing the results")
            tables = {suffix: run.select_rows(suffix) for suffix in list_mined_tables(run.options)}
            if output.db is None and engine.catalog:
                CatalogStore(engine.catalog, output.name).write_run(run, {**tables, **answer_tables})
            else:
                previous = store.write_run(
                    output.name, run, {**tables, **answer_tables}, macros, expected_run_id
                )
        elif exports:
            lifetime.commit.begin()
    engine.restore_settings()
    if not previous or expected_run_id:
        return []
    history = " and its rule history" if "refreshed_run_id" in previous.options else ""
    return [
        f"Replaced the run {output.name!r} of {previous.finished_at:%Y-%m-%d %H:%M} UTC "
        f"({previous.baskets:,} baskets){history}. Another `name` keeps both runs, and refresh adds to one."
    ]


def _select_exports(run: MinedRun) -> dict[Location, Relation]:
    output, exports = run.config.output, dict[Location, Relation]()
    if output.itemsets_out:
        is_parquet = get_export_format(output.itemsets_out) == "parquet"
        exports[output.itemsets_out] = run.select_exported_itemsets(is_parquet)
    if output.rules_out:
        exports[output.rules_out] = run.get_rules().list_rules(RuleQuery())
    return {
        location: run.products.add_labels(rows, get_export_format(location) == "xlsx")
        for location, rows in exports.items()
    }
