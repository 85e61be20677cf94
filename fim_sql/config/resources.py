"""Which engine does the work, and its limits."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fim_sql.config import parsers
from fim_sql.config.base import Config, Count, Text
from fim_sql.errors import UsageError

DEFAULT_MAX_RESULTS = 30_000_000


@dataclass(frozen=True, kw_only=True)
class ResourceConfig(Config):
    engine: Annotated[str | None, parsers.build_choice_parser("duckdb", "spark")] = None
    master: Text = None
    memory_limit: Annotated[int | None, parsers.parse_memory_size] = None
    threads: Count = None
    temp_dir: Annotated[Path | None, parsers.parse_path] = None
    max_results: Annotated[int, parsers.parse_count] = DEFAULT_MAX_RESULTS

    def validate(self) -> None:
        if self.master and self.engine != "spark":
            raise UsageError("`master` needs `engine='spark'`.")


def is_spark_object(value: object) -> bool:
    return type(value).__module__.startswith("pyspark.")
