"""The `fim-sql` program: it registers the commands, and turns errors and signals into exit statuses."""

import gc
import importlib
import io
import os
import signal
import sys
import threading
import time
import warnings
from contextlib import nullcontext
from typing import Annotated

import typer

import fim_sql
from fim_sql.commands.status_line import status_line
from fim_sql.commands.terminal import print_stderr
from fim_sql.commands.typer_classes import Command, Group
from fim_sql.engines import lifetime
from fim_sql.errors import build_out_of_memory_error

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
SHUTDOWN_TIMEOUT_SECONDS = 0.4
BROKEN_PIPE_STATUS = 141

# For each help panel: its commands, each with its module in `fim_sql.commands`.
COMMANDS_BY_PANEL = {
    "Start here: mine once, then ask": {
        "mine": "mining",
        "profile": "mining",
        "refresh": "mining",
        "report": "questions",
    },
    "What sells together?": dict.fromkeys(
        ("best-rules", "clusters", "rules", "itemsets", "baskets"), "questions"
    ),
    "What should I offer, or delist?": dict.fromkeys(
        ("related", "recommend", "next", "substitutes", "assortment"), "questions"
    ),
    "Does it hold, and what changed?": dict.fromkeys(
        ("backtest", "evaluate", "compare", "trends"), "questions"
    ),
    "How was it counted?": {"explain": "mining", "macros": "macros"},
}


def build_app(command_name: str = "") -> typer.Typer:
    """Build the app with every command, or only with `command_name`, which starts faster."""
    app = typer.Typer(
        name="fim-sql",
        help="Frequent itemsets and association rules, mined by SQL. DB is a DuckDB file with a stored run."
        "\n\nExample: fim-sql mine orders.csv",
        cls=Group,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_accept_global_options)
    panels = {name: panel for panel, commands in COMMANDS_BY_PANEL.items() for name in commands}
    for name in [command_name] if command_name in panels else panels:
        module = importlib.import_module(f"fim_sql.commands.{COMMANDS_BY_PANEL[panels[name]][name]}")
        function = getattr(module, f"run_{name.replace('-', '_')}")
        app.command(name, cls=Command, rich_help_panel=panels[name])(function)
    return app


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"fim-sql {fim_sql.__version__}")
        raise typer.Exit


def _accept_global_options(
    version: Annotated[
        bool, typer.Option("--version", metavar="", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def _handle_stop_signal(signal_number: int, _: object) -> None:
    """Before the commit, unwind the stack, which rolls back and cleans up. From then on, let it finish."""
    for ignored_signal in STOP_SIGNALS:
        signal.signal(ignored_signal, signal.SIG_IGN)
    commit = lifetime.commit
    if not commit.has_begun:
        commit.cancel_status = 128 + signal_number
    threading.Thread(target=_exit_after_timeout, daemon=True).start()
    if commit.cancel_status:
        sys.exit(commit.cancel_status)


def _exit_after_timeout() -> None:
    """Every write is atomic, so the timeout is short."""
    commit = lifetime.commit
    if not commit.cancel_status:
        commit.finished.wait()
    time.sleep(SHUTDOWN_TIMEOUT_SECONDS)
    _exit_immediately(commit.cancel_status or commit.exit_status)


def _exit_immediately(status: int) -> None:
    """Exit without unloading DuckDB, which takes a tenth of a small run."""
    if module := sys.modules.get("fim_sql.engines.temp_directory"):
        module.remove_open_directories()
    os._exit(status)


def _invoke_app(arguments: list[str]) -> None:
    is_interactive = sys.stderr is not None and sys.stderr.isatty() and not {"-q", "--quiet"} & set(arguments)
    try:
        # The commands print these notices themselves, with flags instead of keywords.
        with (
            warnings.catch_warnings(action="ignore", category=fim_sql.FimSqlWarning),
            status_line.show() if is_interactive else nullcontext(),
        ):
            build_app(*arguments[:1])(arguments, prog_name="fim-sql")
    except SystemExit as exit_request:
        # Typer and Rich report a broken pipe as status 1, which here means a bug.
        if isinstance(exit_request.__context__, BrokenPipeError):
            raise exit_request.__context__ from None
        if exit_request.code:
            raise
    except MemoryError as error:
        raise build_out_of_memory_error() from error
    if sys.stdout:
        sys.stdout.flush()


def run_command(arguments: list[str]) -> int:
    """Run a command, print its error if any, and return its status. Typer and signals raise `SystemExit`."""
    try:
        _invoke_app(arguments)
    except fim_sql.FimSqlError as error:
        print_stderr(f"Error: {error}")
        return error.exit_status
    return 0


def main() -> None:
    gc.disable()  # A run is short and makes little garbage, and collecting during imports costs 10 ms.
    lifetime.exits_after_command = True
    for signal_number in STOP_SIGNALS:
        if signal.getsignal(signal_number) != signal.SIG_IGN:  # A shell's background jobs ignore Ctrl-C.
            signal.signal(signal_number, _handle_stop_signal)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # An item may not fit the terminal's encoding.
    try:
        if status := run_command(sys.argv[1:]):
            sys.exit(status)
    except OSError as error:  # Only standard output raises this: other writes raise `UnavailableError`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Python would flush the rest of its buffer again.
        if isinstance(error, BrokenPipeError):
            sys.exit(BROKEN_PIPE_STATUS)
        print_stderr(f"Error: cannot write the output: {error.strerror}.")
        sys.exit(fim_sql.UnavailableError.exit_status)
    _exit_immediately(0)


if __name__ == "__main__":
    main()
