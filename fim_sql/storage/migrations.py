"""Present a run of an older format as one of the current format. The stored run is never changed."""

import glob
import json
import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from fim_sql.config.locations import is_url
from fim_sql.engines import Relation, Session
from fim_sql.errors import UnavailableError
from fim_sql.storage.inputs import ANY_DIRECTORY
from fim_sql.storage.metadata import FORMAT_VERSION, RunMetadata
from fim_sql.storage.schema import PRODUCTS

# Formats 1 and 2 marked their objects with this comment, and had only these objects.
LEGACY_COMMENT = "fim-sql result"
LEGACY_SUFFIXES = {
    *("run", "segments", "items", "itemsets", "rule_counts", "levels", "item_codes", "basket_codes"),
    *("categories", PRODUCTS, "transactions", "rules", "pcy_buckets"),
}


def is_legacy_object(suffix: str, comment: str | None) -> bool:
    return comment == LEGACY_COMMENT and suffix in LEGACY_SUFFIXES


def upgrade_metadata(row: Mapping[str, Any]) -> RunMetadata:
    """Decode the `run` row of any format up to the current one. `format_version` keeps its stored value."""
    options, added_columns = json.loads(row["options"]), dict[str, Any]()
    if row["format_version"] < 2:
        added_columns |= {name: options.get(name) for name in ("max_size", "max_consequent")}
        added_columns |= {"rows_without_value": None, "universal_items": "[]"}
    if row["format_version"] < 3:
        added_columns |= {
            "rows_returned": 0,
            "input_plan": "{}",
            "input_files": json.dumps(_infer_input_files(options)),
        }
    return RunMetadata.from_row(added_columns | dict(row))


def upgrade_table(session: Session, suffix: str, table: Relation, metadata: RunMetadata) -> Relation:
    """Return `table` itself, or a query that adds the columns that its format lacks."""
    if suffix == "segments" and metadata.format_version < 2:
        return session.union([table], "*, cast(null as integer) as max_size")
    if suffix == "basket_codes" and metadata.format_version < 3 and "time" in metadata.options:
        return session.union([table], "*, time as instant")
    return table


def has_object(suffix: str, metadata: RunMetadata) -> bool:
    return metadata.format_version >= 3 or suffix in LEGACY_SUFFIXES


def has_line_values(metadata: RunMetadata) -> bool:
    """Whether the stored baskets hold the value of each line, which formats 1 and 2 discarded."""
    return metadata.format_version >= 3 and "value" in metadata.options


def require_current_format(name: str, metadata: RunMetadata) -> None:
    """Refuse to refresh a run that lacks its input plan."""
    if metadata.format_version < FORMAT_VERSION:
        raise UnavailableError(
            f"The run {name!r} has format {metadata.format_version}, which does not record how its input was "
            "read, so its options cannot be replayed. Mine it again once; later refreshes then work."
        )


def _infer_input_files(options: Mapping[str, Any]) -> list[str]:
    """These formats recorded paths relative to an unknown directory, and none for the files of a query."""
    sql = f"{options.get('query', '')} {options.get('where', '')}"
    patterns = [*map(glob.escape, options.get("files", ())), *re.findall(r"""['"]([^'"]+\.\w+)['"]""", sql)]
    entries = [name for name in options.get("files", ()) if is_url(name) or PurePath(name).is_absolute()]
    for path in (PurePath(pattern) for pattern in patterns if not is_url(pattern)):
        entries.append(
            ANY_DIRECTORY + "/".join(part for part in path.parts if part not in ("..", path.anchor))
        )
    return entries
