"""The base class of every configuration, and the field types that they share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Annotated, Any, Self

from fim_sql.config import parsers
from fim_sql.config.locations import Location, parse_location, redact_value
from fim_sql.errors import UsageError, format_argument

# What the API accepts.
type OneOrMany = str | Iterable[str]
type Number = float | str | Fraction

# What a field holds, with the parser that converts the API's argument to it.
Text = Annotated[str | None, parsers.parse_text]
Names = Annotated[tuple[str, ...], parsers.parse_names]
Count = Annotated[int | None, parsers.parse_count]
Ratio = Annotated[Fraction | None, parsers.parse_ratio]
Share = Annotated[Fraction | None, parsers.parse_share]
Support = Annotated[Fraction | None, parsers.parse_support]
Flag = Annotated[bool, parsers.parse_flag]
OutputLocation = Annotated[Location | None, parse_location]


@dataclass(frozen=True, kw_only=True)
class Config:
    """A field of type `Annotated[type, parser]` is a parameter: it is parsed, and None means its default."""

    def __post_init__(self) -> None:
        for name, default, parse in self._list_parameters():
            value = getattr(self, name)
            try:
                object.__setattr__(self, name, default if value is None else parse(value))
            except ValueError as error:
                raise UsageError(f"Invalid {format_argument(name, redact_value(value))}: {error}") from None
        self.validate()

    def validate(self) -> None:
        """Raise `UsageError` for parameters that cannot be combined."""

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Build this configuration from those of `values` that name one of its fields."""
        return cls(**{field.name: values[field.name] for field in fields(cls) if field.name in values})

    def get_explicit_values(self) -> dict[str, Any]:
        """Return the parameters that differ from their defaults."""
        # A data frame, which `products` may be, cannot be compared with a default of None.
        return {
            name: value
            for name, default, _ in self._list_parameters()
            if (value := getattr(self, name)) is not None and (default is None or value != default)
        }

    @classmethod
    def _list_parameters(cls) -> list[tuple[str, Any, Callable[[Any], Any]]]:
        return [
            (field.name, field.default, parse)
            for field in fields(cls)
            for parse in getattr(field.type, "__metadata__", ())
        ]
