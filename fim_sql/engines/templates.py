"""Render the SQL templates in one dialect."""

import contextlib
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2

# What is trimmed from users' text; fixed-width exports pad with NULs. Templates know it as `spaces`.
SPACES = "\0 \t\r\n\u00a0\u1680\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))


def find_sql_directory() -> Path:
    """`sql/` is beside the package in a checkout, and inside `_fim_sql_root` in a wheel."""
    root = Path(__file__).parents[2]
    installed = root / "_fim_sql_root" / "sql"
    return installed if installed.is_dir() else root / "sql"


class _OptionalCache(jinja2.FileSystemBytecodeCache):
    def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
        # A full temporary directory must not stop a run that spills elsewhere.
        with contextlib.suppress(OSError):
            super().dump_bytecode(bucket)


def _create_bytecode_cache() -> jinja2.BytecodeCache | None:
    """Compiling the templates would be a fifth of a small run; a read-only system does without the cache."""
    try:
        return _OptionalCache(pattern="fim_sql_%s.cache")
    except OSError, RuntimeError:
        return None


@functools.cache
def create_renderer(dialect: str) -> Callable[[str, dict[str, Any]], str]:
    """Return a function from a template's name and parameters to SQL. Templates call the dialect `d`."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([find_sql_directory() / "templates", find_sql_directory()]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        bytecode_cache=_create_bytecode_cache(),
    )
    macros: Any = environment.get_template(f"dialects/{dialect}.sql").module
    environment.globals.update(d=macros, spaces=SPACES)
    environment.filters.update(
        identifier=lambda name: macros.identifier(name), literal=lambda text: macros.literal(text)
    )

    def render(name: str, parameters: dict[str, Any]) -> str:
        file, _, macro = name.partition(".")
        template = environment.get_template(f"{file}.sql")
        sql = getattr(template.module, macro)(**parameters) if macro else template.render(parameters)
        return str(sql).strip()

    return render
