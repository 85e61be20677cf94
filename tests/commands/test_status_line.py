"""A long step shows that it is alive, on a terminal only."""

import io
import sys
import threading

import pytest
from helpers import ROOT

import cli
from fim_sql.commands import status_line
from fim_sql.mining import apriori


class Terminal(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty, self.has_status = lambda: is_terminal, threading.Event()

    def write(self, text):
        if "Counting level 2" in text:
            self.has_status.set()
        return super().write(text)


@pytest.mark.parametrize(("is_terminal", "flags"), [(True, []), (True, ["--quiet"]), (False, [])])
def test_a_long_step_is_named_and_then_erased(is_terminal, flags, monkeypatch):
    terminal, keep, is_watched = Terminal(is_terminal), apriori.keep_frequent, is_terminal and not flags

    def delay_pairs(problem, previous, *others):
        if previous.size == 1:
            terminal.has_status.wait(20 if is_watched else 0.1)
        return keep(problem, previous, *others)

    monkeypatch.setattr(apriori, "keep_frequent", delay_pairs)
    monkeypatch.setattr(status_line, "DELAY_SECONDS", 0)
    monkeypatch.setattr(status_line, "REFRESH_SECONDS", 0.01)
    monkeypatch.setattr(sys, "stderr", terminal)
    assert cli.run_command(["mine", str(ROOT / "examples" / "orders.csv"), "--min-count", "50", *flags]) == 0
    assert ("Counting level 2... 0 s" in terminal.getvalue()) == is_watched
    assert "..." not in terminal.getvalue().rpartition(status_line.ERASE_LINE)[2]
