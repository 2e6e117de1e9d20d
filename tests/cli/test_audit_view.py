import io

import pytest
from rich.console import Console

from bot.cli.audit_view import show_backtest, show_report
from bot.rules.audit import audit
from bot.rules.backtest import LEGEND, backtest
from tests.rules.samples import back_catalogue, history, strategy, sunday


def shown(show, subject, width=80):
    console = Console(file=io.StringIO(), width=width)
    show(console, subject)
    return console.file.getvalue()


@pytest.mark.parametrize("width", [40, 80])
def test_a_long_strip_wraps_and_keeps_every_week(width):
    output = shown(show_report, audit(strategy(), back_catalogue(120), [], None), width)
    assert max(map(len, output.splitlines())) <= width
    assert sum(line.count("×") for line in output.splitlines() if "-W" in line) == 120
    assert "starved  floor" in output


def test_outside_text_stays_text():
    prose = "Stop if views fall below 5 [bold]\x1b[2J :smile: " + "::error::x " * 20
    output = shown(show_report, audit(strategy(prose), history([]), [], None))
    assert r"[bold]\x1b[2J :smile:" in output
    assert not any(line.lstrip().startswith("::") for line in output.splitlines())


def test_a_backtest_shows_both_sides():
    added = backtest(strategy(""), strategy(basis="gained"), back_catalogue(3), sunday(3))
    output = shown(show_backtest, added)
    assert "Before\n    No such rule.\n  After" in output
    assert "2026-W01 ×██ 2026-W03" in output
    assert LEGEND in output
    assert "nothing to backtest" in shown(show_backtest, [])
