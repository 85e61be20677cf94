"""Typer's command classes, adjusted so that they start faster and print no Python types."""

from functools import partial
from typing import Any

from typer.core import TyperCommand, TyperGroup


class _PlainParameters:
    """Passes on each value as it was typed, since `fim_sql.config` parses it.

    Typer's own conversion imports pydantic, which would take a seventh of a small run."""

    def get_params(self, ctx: Any) -> list[Any]:
        parameters: list[Any] = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            parameter.process_value = partial(_pass_value, parameter)
            parameter.metavar = parameter.metavar or ""  # Without one, the help shows the type, as <bool>.
        return parameters


class Group(_PlainParameters, TyperGroup):
    pass


class Command(_PlainParameters, TyperCommand):
    pass


def _pass_value(parameter: Any, ctx: Any, value: Any) -> Any:
    if value is None and parameter.required:
        ctx.fail(f"Missing argument {parameter.metavar}.")
    if parameter.callback:
        return parameter.callback(ctx, parameter, value)
    return list(value) if isinstance(value, tuple) else value
