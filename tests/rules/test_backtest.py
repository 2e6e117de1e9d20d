from bot.rules.backtest import LEGEND, backtest, state_strip, summarize
from bot.rules.evaluate import evaluate
from tests.rules.samples import block, rule, strategy, sunday, weekly


def test_only_rules_that_differ_are_compared():
    before = strategy(block(id="same") + block(id="changed") + block(id="removed"))
    after = strategy(
        block(id="same", below="0.015") + block(id="changed", below="3%") + block(id="added")
    )
    found = backtest(before, after, weekly(2), sunday(1))
    assert [(c.rule_id, c.before and c.before.state, c.after and c.after.state) for c in found] == [
        ("changed", "ok", "fired"),
        ("added", None, "ok"),
        ("removed", "ok", None),
    ]


def test_strip_and_summary():
    found = evaluate(rule(window_weeks=1, for_weeks=2), weekly(5, 0, 0), sunday(5))
    assert state_strip(found) == "▁▄█·×"
    assert LEGEND == "▁ ok  ▄ breached  █ fired  · no-data  × starved"
    assert summarize(found) == "judged in 3 of 5 weeks; fired in 1, first in 2026-W03; now starved"
    assert summarize(evaluate(rule(), weekly(), sunday(1))) == "no complete week of metrics yet"
