"""The public functions. `_run_pipeline` shows the stages of a run."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from os import PathLike
from typing import Any

from fim_sql.config.base import Number, OneOrMany
from fim_sql.config.config_file import accept_config_file
from fim_sql.config.locations import PathOrUrl
from fim_sql.config.parsers import Bins
from fim_sql.config.resources import DEFAULT_MAX_RESULTS, ResourceConfig
from fim_sql.config.run import DEFAULT_RUN_NAME, RefreshConfig, RunConfig, StoreConfig
from fim_sql.diagnostics import ProgressCallback, log_progress, log_step, send_progress
from fim_sql.errors import ChangeError, UsageError, format_names
lazy from fim_sql.analysis.explain import Explanation, build_explanation
lazy from fim_sql.analysis.finding_history import PreviousRun, list_weakened_findings
lazy from fim_sql.analysis.notices import add_notices, explain_small_segments
lazy from fim_sql.analysis.profile import profile_baskets
lazy from fim_sql.analysis.stored_answers import STORED_MACROS, build_answer_tables
lazy from fim_sql.engines import Engine, lifetime
lazy from fim_sql.engines.factory import start_engine
lazy from fim_sql.mining import find_itemsets
lazy from fim_sql.mining.result_limit import ResultLimit
lazy from fim_sql.result import Result
lazy from fim_sql.rules.generation import RuleInputs, generate_rules
lazy from fim_sql.storage.inputs import InputFiles, find_input_files
lazy from fim_sql.storage.mined import MinedRun
lazy from fim_sql.storage.publish import publish_run, require_destinations
lazy from fim_sql.storage.replay import read_refreshed_baskets, record_lineage, replay_config
lazy from fim_sql.storage.result_store import ResultStore
lazy from fim_sql.storage.schema import HISTORY
lazy from fim_sql.transactions import Reading, read_transactions


@accept_config_file
def mine(
    source: Any = None,
    *,
    config: PathOrUrl | None = None,
    table: str | None = None,
    query: str | None = None,
    db: PathOrUrl | None = None,
    connection: Any = None,
    layout: str | None = None,
    basket: OneOrMany = (),
    item: OneOrMany = (),
    drop: OneOrMany = (),
    bins: Bins = (),
    where: str | None = None,
    keep_returns: bool = False,
    key_scope: str | None = None,
    delimiter: str | None = None,
    item_separator: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: OneOrMany = (),
    ignore_case: bool = False,
    exclude: OneOrMany = (),
    by: str | None = None,
    value: str | None = None,
    customer: str | None = None,
    time: OneOrMany = (),
    time_zone: str | None = None,
    stratify: OneOrMany = (),
    orders: Any = None,
    products: Any = None,
    products_key: str | None = None,
    attribute: OneOrMany = (),
    label: OneOrMany = (),
    categories: Any = None,
    roll_up: str | None = None,
    min_support: Number | None = None,
    min_count: int | None = None,
    max_size: int | None = None,
    only: str | None = None,
    containing: OneOrMany = (),
    top: int | None = None,
    min_confidence: Number | None = None,
    min_lift: Number | None = None,
    max_consequent: int | None = None,
    antecedent: OneOrMany = (),
    consequent: OneOrMany = (),
    no_rules: bool = False,
    algorithm: str = "auto",
    buckets: int | None = None,
    engine: str | None = None,
    master: str | None = None,
    name: str = DEFAULT_RUN_NAME,
    schema: str | None = None,
    store: bool = True,
    itemsets_out: PathOrUrl | None = None,
    rules_out: PathOrUrl | None = None,
    memory_limit: str | int | None = None,
    threads: int | None = None,
    temp_dir: PathOrUrl | None = None,
    max_results: int = DEFAULT_MAX_RESULTS,
    progress: ProgressCallback | None = None,
) -> Result:
    """Find the frequent itemsets and association rules of a source, and store or export them on request.

    The keywords are the options of `fim-sql mine`. A repeatable option takes one string or several.

    Args:
        source: A path or URL, a list of them, a DuckDB relation, a pandas, polars, Arrow or Spark table,
            or a list of baskets.
        config: A TOML file of these keywords, `source` included. An explicit keyword overrides the file.
        table, query: Read this table, or this query's result, from `db`, `connection` or a database source.
        db, connection: The DuckDB file, or the DuckDB connection or Spark session, that stores the run.
        layout: "long", "basket", "onehot" or "categorical". By default it is inferred.
        basket, item, drop: The columns of the basket key, of the items, and those that hold no items.
        bins: The bins of numeric columns, as `{"age": 4}` or `{"age": [18, 30, 50]}`.
        where: A SQL condition that rows must meet.
        keep_returns: Count lines with a negative quantity as purchases. By default they add no item.
        key_scope: Whether equal keys in two files or sheets are one basket ("all") or two ("file").
        delimiter, item_separator, encoding, header, sheet: How to parse a text file or a workbook.
        ignore_case, exclude: Merge items that differ only by case; remove these items from every basket.
        by, value, customer, time: The column or SQL expression of each basket's segment, each line's
            revenue, the customer, and the time of purchase. `time` also takes a date and a clock time.
        time_zone: The IANA zone whose calendar applies to times that have a zone or an offset.
        stratify: Properties of a basket, such as its store, that expected counts allow for.
        orders: A table with a row for each basket, whose columns the options above may read.
        products, attribute, label: A table with a row for each item; attribute columns of the order lines;
            the columns to display items by.
        products_key: The column of `products` that holds the items. By default it is inferred.
        categories, roll_up: A table of each item's ancestors; the column of it, or of `products`, that
            replaces the items.
        min_support, min_count, top: The support threshold, as a share, as a count, or as the count that
            `top` itemsets reach. With none of them, the threshold is chosen to give a short result.
        max_size, only, containing: Keep itemsets of at most this size; of the kind "closed", "maximal" or
            "generators"; or with these items.
        min_confidence, min_lift, max_consequent, antecedent, consequent: Which rules to generate.
        no_rules: Find only itemsets.
        algorithm, buckets: "auto", "apriori" or "pcy"; and the number of PCY buckets.
        engine, master: "duckdb" or "spark"; and the Spark master of a new session.
        name, schema, store: The prefix of the result tables, their schema, and whether to store them.
        itemsets_out, rules_out: Export to these .parquet, .csv, .jsonl or .xlsx files.
        memory_limit, threads, temp_dir: The memory to use before spilling, the threads, and where to spill.
        max_results: Raise `LimitError` instead of listing more itemsets or rules than this.
        progress: A function that receives a line of text for each step.
    """
    run_config = RunConfig.from_mapping(locals())
    with (
        send_progress(progress),
        _open_engine(run_config.resources, source, connection) as (sql_engine, cleanup),
    ):
        return _build_result(*_run_pipeline(sql_engine, run_config), cleanup)


def load(
    db: Any = None,
    *,
    connection: Any = None,
    name: str = DEFAULT_RUN_NAME,
    schema: str | None = None,
    memory_limit: str | int | None = None,
    threads: int | None = None,
    temp_dir: PathOrUrl | None = None,
    max_results: int = DEFAULT_MAX_RESULTS,
) -> Result:
    """Open a stored run.

    Args:
        db, connection: The path of a DuckDB file, or a DuckDB connection. Give one of them.
        name, schema: The prefix of the run's tables, and their schema if it is not the current one.
        memory_limit, threads, temp_dir, max_results: The limits on questions, as in `mine`.
    """
    db, connection = _split_database(db, connection)
    return _load_run(StoreConfig.from_mapping(locals()), ResourceConfig.from_mapping(locals()))


def refresh_run(
    db: Any = None,
    source: Any = None,
    *,
    connection: Any = None,
    table: str | None = None,
    query: str | None = None,
    products: Any = None,
    categories: Any = None,
    orders: Any = None,
    window: int | None = None,
    min_support: Number | None = None,
    min_count: int | None = None,
    top: int | None = None,
    max_size: int | None = None,
    min_confidence: Number | None = None,
    min_lift: Number | None = None,
    max_consequent: int | None = None,
    fail_on_change: bool = False,
    name: str = DEFAULT_RUN_NAME,
    schema: str | None = None,
    itemsets_out: PathOrUrl | None = None,
    rules_out: PathOrUrl | None = None,
    memory_limit: str | int | None = None,
    threads: int | None = None,
    temp_dir: PathOrUrl | None = None,
    max_results: int | None = None,
    progress: ProgressCallback | None = None,
) -> Result:
    """Mine a stored run again with its stored options, add any new baskets, and replace it atomically.

    Args:
        db, connection, name, schema: The stored run, as in `load`.
        source, table, query: New baskets, which are read as the run's were. One whose key is stored already
            replaces the stored basket. With none of these, only the stored baskets are mined.
        products, categories, orders: Read these instead of the run's lookup tables of the same names.
        window: Drop the baskets that are more than this many days older than the latest, now and in later
            refreshes.
        min_support, min_count, top: A new support threshold, which replaces the run's.
        max_size, min_confidence, min_lift, max_consequent: New values of these options of `mine`.
        fail_on_change: After storing, raise `ChangeError` if a finding is significantly weaker in the new
            baskets than in the others.
        itemsets_out, rules_out, memory_limit, threads, temp_dir, max_results, progress: As in `mine`.
    """
    db, connection = _split_database(db, connection)
    arguments = locals()
    refresh, resources = RefreshConfig.from_mapping(arguments), ResourceConfig.from_mapping(arguments)
    with send_progress(progress), _open_engine(resources, None, connection) as (sql_engine, cleanup):
        run, weakened = _refresh_stored_run(sql_engine, refresh, arguments)
        notes = [f"Significantly weaker in the new baskets: {format_names(weakened, 5)}."] if weakened else []
        if weakened and fail_on_change:
            raise ChangeError(f"{notes[0]} The refreshed run was stored; see '{refresh.name}_{HISTORY}'.")
        return _build_result(run, notes, cleanup)


@accept_config_file
def profile(
    source: Any = None,
    *,
    config: PathOrUrl | None = None,
    table: str | None = None,
    query: str | None = None,
    db: PathOrUrl | None = None,
    connection: Any = None,
    layout: str | None = None,
    basket: OneOrMany = (),
    item: OneOrMany = (),
    drop: OneOrMany = (),
    bins: Bins = (),
    where: str | None = None,
    keep_returns: bool = False,
    key_scope: str | None = None,
    delimiter: str | None = None,
    item_separator: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: OneOrMany = (),
    ignore_case: bool = False,
    exclude: OneOrMany = (),
    memory_limit: str | int | None = None,
    threads: int | None = None,
    temp_dir: PathOrUrl | None = None,
    max_results: int = DEFAULT_MAX_RESULTS,
    progress: ProgressCallback | None = None,
) -> dict[str, Any]:
    """Describe a source's baskets, and count the items and pairs that each support threshold would keep.

    The parameters are those of `mine` that read a source. The result is what `fim-sql profile --json` prints.
    """
    run_config = RunConfig.from_mapping(locals())
    if db and source is not None:
        raise UsageError("profile stores nothing, and reads `db` only with `table` or `query`. Drop `db`.")
    with send_progress(progress), _open_engine(run_config.resources, source, connection) as (sql_engine, _):
        return profile_baskets(read_transactions(sql_engine, run_config.input), run_config.resources)


@accept_config_file
def explain(
    source: Any = None,
    *,
    config: PathOrUrl | None = None,
    table: str | None = None,
    query: str | None = None,
    db: PathOrUrl | None = None,
    connection: Any = None,
    layout: str | None = None,
    basket: OneOrMany = (),
    item: OneOrMany = (),
    drop: OneOrMany = (),
    bins: Bins = (),
    where: str | None = None,
    keep_returns: bool = False,
    key_scope: str | None = None,
    delimiter: str | None = None,
    item_separator: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    sheet: OneOrMany = (),
    ignore_case: bool = False,
    exclude: OneOrMany = (),
    by: str | None = None,
    value: str | None = None,
    customer: str | None = None,
    time: OneOrMany = (),
    time_zone: str | None = None,
    stratify: OneOrMany = (),
    orders: Any = None,
    products: Any = None,
    products_key: str | None = None,
    attribute: OneOrMany = (),
    label: OneOrMany = (),
    categories: Any = None,
    roll_up: str | None = None,
    min_support: Number | None = None,
    min_count: int | None = None,
    max_size: int | None = None,
    only: str | None = None,
    containing: OneOrMany = (),
    top: int | None = None,
    min_confidence: Number | None = None,
    min_lift: Number | None = None,
    max_consequent: int | None = None,
    antecedent: OneOrMany = (),
    consequent: OneOrMany = (),
    no_rules: bool = False,
    algorithm: str = "auto",
    buckets: int | None = None,
    engine: str | None = None,
    master: str | None = None,
    name: str = DEFAULT_RUN_NAME,
    schema: str | None = None,
    store: bool = False,
    itemsets_out: PathOrUrl | None = None,
    rules_out: PathOrUrl | None = None,
    memory_limit: str | int | None = None,
    threads: int | None = None,
    temp_dir: PathOrUrl | None = None,
    max_results: int = DEFAULT_MAX_RESULTS,
    progress: ProgressCallback | None = None,
    sql: bool = False,
) -> Explanation:
    """Mine as `mine` does, and show each level's candidates, pruning and counts.

    The parameters are those of `mine`, except that `store` is off by default. With `sql`, the explanation
    is a SQL script that repeats the run.
    """
    run_config = RunConfig.from_mapping(locals() | {"store": store or False})
    if run_config.input.uses_spark:
        raise UsageError("explain does not run on Spark. A Spark run's levels are in its table 'levels'.")
    if store and not run_config.output.stores:
        raise UsageError("`store` needs `db`.")
    with send_progress(progress), _open_engine(run_config.resources, source, connection) as (sql_engine, _):
        sql_engine.records_script = True
        return build_explanation(_run_pipeline(sql_engine, run_config)[0], sql)


def _run_pipeline(engine: Engine, config: RunConfig) -> tuple[MinedRun, list[str]]:
    """Read the transactions, find their itemsets, generate rules, and store and export the results.

    Return the run, and a notice if it replaced a stored run."""
    started_at = datetime.now(UTC)
    store = ResultStore.from_config(config.output, config.resources)
    input_files = find_input_files(engine, vars(config.input))
    require_destinations(engine, config, store, input_files)

    log_step("Reading")
    reading = read_transactions(engine, config.input)
    log_progress(f"Read {reading.transactions.counts['rows_read']:,} rows of {reading.source_name}")
    run = _mine_baskets(config, reading, started_at, input_files)
    answer_tables = build_answer_tables(run) if config.output.stores else {}
    return run, publish_run(run, store, answer_tables, STORED_MACROS)


def _refresh_stored_run(
    engine: Engine, refresh: RefreshConfig, arguments: Mapping[str, Any]
) -> tuple[MinedRun, list[str]]:
    """Run the pipeline on the stored baskets and the new ones. Also return the findings that weakened."""
    started_at = datetime.now(UTC)
    store = ResultStore.from_config(refresh, engine.resources)
    stored = store.load_run(refresh.name, engine, ResultLimit(engine.resources.max_results))
    config, window = replay_config(stored, refresh, arguments), refresh.window or stored.options.get("window")
    input_files = InputFiles.from_entries(stored.metadata.input_files, refresh.db)
    if refresh.has_source:
        input_files = find_input_files(engine, vars(config.input)).merge(input_files)
    require_destinations(engine, config, store, input_files)

    log_step("Reading")
    reading, added_keys = read_refreshed_baskets(stored, config, window, refresh.has_source)
    previous = PreviousRun(stored.metadata.run_id, stored.get_table(HISTORY), added_keys)
    lineage = record_lineage(stored, window, refresh.has_source)
    run = _mine_baskets(config, reading, started_at, input_files, lineage)
    answer_tables = build_answer_tables(run, previous)
    weakened = list_weakened_findings(run, answer_tables[HISTORY], previous)
    if weakened and refresh.fail_on_change:
        lifetime.commit.exit_status = ChangeError.exit_status
    publish_run(run, store, answer_tables, STORED_MACROS, expected_run_id=previous.run_id)
    return run, weakened


def _mine_baskets(
    config: RunConfig,
    reading: Reading,
    started_at: datetime,
    input_files: InputFiles,
    extra_options: Mapping[str, Any] = frozendict(),
) -> MinedRun:
    """Find the itemsets and rules of `reading`. `extra_options` are recorded beside those of `config`."""
    transactions, products = reading.transactions, reading.products
    config = replace(
        config,
        input=replace(config.input, exclude=tuple(reading.excluded_ids)),
        mining=products.resolve_item_names(config.mining, transactions.items),
        rules=products.resolve_item_names(config.rules, transactions.items),
    )

    with explain_small_segments(transactions, config.mining):
        itemsets = find_itemsets(transactions, config.mining)
        if itemsets.max_consequent:
            config = replace(config, rules=replace(config.rules, max_consequent=itemsets.max_consequent))
        log_step("Generating rules")
        rules = (
            generate_rules(RuleInputs.from_itemsets(itemsets), config.rules)
            if config.generates_rules
            else None
        )

    notes = list(reading.notes)
    add_notices(notes, config, itemsets, rules)
    if config.generates_rules and reading.unused_columns_note:
        notes.append(reading.unused_columns_note)
    return MinedRun(config, reading, itemsets, rules, notes, started_at, input_files, extra_options)


def _build_result(run: MinedRun, notes: list[str], cleanup: ExitStack) -> Result:
    """Wrap a mined run, whose engine `cleanup` closes. One on the caller's connection is read from there."""
    config = run.config
    if config.output.stores and config.input.caller_connection is not None:
        result = _load_run(config.output, config.resources)
    else:
        cleanup.pop_all()
        result = Result(run, ResultStore.from_config(config.output, config.resources))
    result.notes = notes
    return result


def _split_database(db: Any, connection: Any) -> tuple[Any, Any]:
    """Return a path and a connection, one of which is None. `db` may be either."""
    if (db is None) == (connection is None):
        raise UsageError("Give either a database file or `connection`.")
    return (db, None) if isinstance(db, str | PathLike) else (None, connection if db is None else db)


def _load_run(config: StoreConfig, resources: ResourceConfig) -> Result:
    with _open_engine(resources, None, config.connection) as (engine, cleanup):
        store = ResultStore.from_config(config, resources)
        if lifetime.exits_after_command and config.db:
            cleanup.callback(store.release)
            store.keep_open(engine)
        run = store.load_run(config.name, engine, ResultLimit(resources.max_results))
        cleanup.pop_all()
        return Result(run, store)


@contextmanager
def _open_engine(
    resources: ResourceConfig, source: Any, connection: Any
) -> Iterator[tuple[Engine, ExitStack]]:
    """Yield an engine, and the stack that closes it after the block unless the block calls `pop_all`."""
    with ExitStack() as cleanup:
        engine = start_engine(resources, source, connection)
        cleanup.callback(engine.close)
        yield engine, cleanup
