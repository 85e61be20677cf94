"""Rebuild the configuration and the baskets of a stored run, so that `refresh` can mine them again."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from fim_sql.config.locations import Location, is_url
from fim_sql.config.run import RefreshConfig, RunConfig
from fim_sql.engines import Table
from fim_sql.errors import REDACTED, UsageError, format_argument
from fim_sql.readers import list_source_names
from fim_sql.readers.lookup_tables import is_table_name
from fim_sql.storage.metadata import ROW_COUNT_COLUMNS
from fim_sql.storage.migrations import require_current_format
from fim_sql.storage.run import Run
from fim_sql.storage.schema import UNSOLD_PRODUCTS
from fim_sql.transactions import Reading
from fim_sql.transactions.merging import refresh_reading

LOOKUP_TABLES = ("products", "categories", "orders")
THRESHOLDS = {"min_support", "min_count", "top"}
# These options describe one invocation, and not the run.
INVOCATION_OPTIONS = {
    *("table", "query", "db", "name", "schema", "store", "itemsets_out", "rules_out", "sql"),
    *("engine", "master", "memory_limit", "threads", "temp_dir"),
}


def replay_config(run: Run, refresh: RefreshConfig, arguments: Mapping[str, Any]) -> RunConfig:
    """Return the stored options of `run`, overridden by the `arguments` of `refresh_run` that are set."""
    require_current_format(refresh.name, run.metadata)
    overrides = {name: value for name, value in arguments.items() if value is not None}
    omitted = INVOCATION_OPTIONS | (THRESHOLDS if overrides.keys() & THRESHOLDS else set())
    omitted |= set(run.options.get("inferred_options", ()))
    options = {name: value for name, value in run.options.items() if name not in omitted}
    for name in LOOKUP_TABLES:
        if name in overrides and name not in options:
            raise UsageError(f"The run was mined without `{name}`, and refresh cannot add it. Mine again.")
        if name in overrides and not refresh.has_source:
            raise UsageError(f"`{name}` is read only together with new baskets. Give those too.")
        if name in options and name not in overrides:
            options[name] = locate_lookup_table(
                run, name, is_needed=refresh.has_source and name != "categories"
            )
    if refresh.window and not run.has_times:
        run.require_columns("`window`", "time")
    return RunConfig.from_mapping({"source": None if refresh.has_source else [], **options, **overrides})


def read_refreshed_baskets(
    run: Run, config: RunConfig, window: int | None, has_source: bool
) -> tuple[Reading, Table | None]:
    """Return the baskets of `run` merged with those of the new source, and the keys of the added ones.

    Call this outside `run.open()`: the stored tables are copied, since the new run will replace them."""
    engine, metadata, stored = run.engine, run.metadata, run.get_transactions()
    segments = engine.union([stored.segments], "segment_id, segment, signature, baskets, lines")
    stored = replace(
        stored,
        segments=engine.materialize(segments, "segments"),
        hierarchy=run.get_table("categories") if run.options.keys() & {"categories", "roll_up"} else None,
        counts={name: getattr(metadata, name) for name in ROW_COUNT_COLUMNS},
    )
    unsold = run.get_table(UNSOLD_PRODUCTS) if run.has_table(UNSOLD_PRODUCTS) else None
    reading, added_keys = refresh_reading(
        engine, config.input, stored, replace(run.products, unsold=unsold), run.input_plan, window, has_source
    )
    source_name = f"{reading.source_name} and earlier baskets" if has_source else metadata.source
    return replace(reading, source_name=source_name), added_keys


def record_lineage(run: Run, window: int | None, has_source: bool) -> dict[str, Any]:
    """Return the options that the refresh of `run` records beside those of its configuration."""
    lineage = {"refreshed_run_id": run.metadata.run_id, **({"window": window} if window else {})}
    # Without a source no lookup table is read, so what is known of their origins stays.
    inherited = () if has_source else ("lookup_paths", "in_memory_tables")
    return lineage | {name: run.options[name] for name in inherited if name in run.options}


def locate_lookup_table(run: Run, name: str, is_needed: bool) -> Any:
    """Return the recorded source of a lookup table, with absolute paths if the files are still there."""
    recorded = run.options[name]
    names: list[Location | str] = run.options.get("lookup_paths", {}).get(name, [])
    if names and all(map(os.path.lexists, map(str, names))):
        return names[0] if len(names) == 1 else names
    if not is_needed:
        return recorded
    if name in run.options.get("in_memory_tables", ()):
        reason = f"was {recorded}, which is not stored"
    elif any(is_url(each) and REDACTED in each for each in list_source_names(recorded)):
        reason = "was a URL with a secret, which is not stored"
    elif names and (
        is_table_name(recorded) or not all(Path(each).exists() for each in list_source_names(recorded))
    ):
        reason = f"was {format_argument(name, names)}, which no longer exists"
    else:
        return recorded
    raise UsageError(f"Cannot replay the run's `{name}`: it {reason}. Give `{name}` again.")
