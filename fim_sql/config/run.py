"""The configuration of a whole run, and of where its results go."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Self

from fim_sql.config import parsers
from fim_sql.config.base import Config, Flag, OutputLocation, Text
from fim_sql.config.input import InputConfig
from fim_sql.config.locations import parse_database_path, redact_location
from fim_sql.config.mining import MiningConfig
from fim_sql.config.resources import ResourceConfig
from fim_sql.config.rules import RuleConfig
from fim_sql.errors import UsageError, format_names

DEFAULT_RUN_NAME = "fim"


@dataclass(frozen=True, kw_only=True)
class StoreConfig(Config):
    """The database of a run, and the schema and prefix of its tables."""

    db: Annotated[Path | None, parse_database_path] = None
    connection: Any = None
    name: Annotated[str, parsers.parse_text] = DEFAULT_RUN_NAME
    schema: Text = None


@dataclass(frozen=True, kw_only=True)
class OutputConfig(StoreConfig):
    store: Flag = True
    itemsets_out: OutputLocation = None
    rules_out: OutputLocation = None
    sql: Flag = False

    @property
    def stores(self) -> bool:
        return self.store and (self.db is not None or self.connection is not None)


@dataclass(frozen=True, kw_only=True)
class RefreshConfig(StoreConfig):
    """The parameters of `refresh_run` that are not options of the run itself."""

    source: Any = None
    table: Text = None
    query: Text = None
    window: Annotated[int | None, parsers.parse_days] = None
    fail_on_change: Flag = False

    @property
    def has_source(self) -> bool:
        return self.source is not None or bool(self.table or self.query)


@dataclass(frozen=True)
class RunConfig:
    """The configuration of each stage of `mine`."""

    input: InputConfig
    mining: MiningConfig
    rules: RuleConfig
    output: OutputConfig
    resources: ResourceConfig

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Parse and validate the keywords of `mine`."""
        resources = ResourceConfig.from_mapping(values)
        return cls(
            InputConfig.from_mapping({**values, "resources": resources}),
            MiningConfig.from_mapping(values),
            RuleConfig.from_mapping(values),
            OutputConfig.from_mapping(values),
            resources,
        )

    def __post_init__(self) -> None:
        mining = self.mining
        if mining.no_rules and (self.output.rules_out or self.rules.has_limits):
            raise UsageError(
                "`no_rules` cannot go with `rules_out`, `min_confidence`, `min_lift` or `max_consequent`."
            )
        if mining.only and self.input.categories is not None and not self.input.roll_up:
            raise UsageError(
                "`only` cannot go with `categories` across levels, where every item implies its ancestors. "
                "Add `roll_up`, or drop `only`."
            )
        if conflicts := set(self.input.exclude) & {
            *mining.containing,
            *mining.antecedent,
            *mining.consequent,
        }:
            raise UsageError(
                f"`exclude` removes {format_names(sorted(conflicts))}, which another option asks for."
            )

    @property
    def generates_rules(self) -> bool:
        output = self.output
        exports_only_itemsets = output.itemsets_out and not output.rules_out and not output.stores
        return not self.mining.no_rules and not exports_only_itemsets

    def get_explicit_values(self) -> dict[str, Any]:
        """Return the parameters of all stages that differ from their defaults, without secrets."""
        return {
            name: redact_location(value) if isinstance(value, str) else value
            for stage in fields(self)
            for name, value in getattr(self, stage.name).get_explicit_values().items()
        }
