"""Replays a change to a strategy over past metrics, and shows evaluations in short form."""

from dataclasses import dataclass
from datetime import date

from bot.rules.evaluate import Evaluation, State, evaluate
from bot.rules.history import History
from bot.rules.strategy import Strategy
from bot.text.wording import count

SYMBOLS = {
    State.OK: "▁",
    State.BREACHED: "▄",
    State.FIRED: "█",
    State.NO_DATA: "·",
    State.STARVED: "×",
}
LEGEND = "  ".join(f"{symbol} {state}" for state, symbol in SYMBOLS.items())


@dataclass(frozen=True)
class Comparison:
    """One rule's evaluation before and after a change. A side without that rule is None."""

    rule_id: str
    before: Evaluation | None
    after: Evaluation | None


def backtest(before: Strategy, after: Strategy, history: History, as_of: date) -> list[Comparison]:
    """Evaluates both versions of each rule that was added, changed or removed."""
    history = history.until(as_of)
    old = {rule.id: rule for rule in before.rules}
    new = {rule.id: rule for rule in after.rules}
    return [
        Comparison(
            rule_id,
            evaluate(old[rule_id], history, as_of) if rule_id in old else None,
            evaluate(new[rule_id], history, as_of) if rule_id in new else None,
        )
        for rule_id in new | old
        if old.get(rule_id) != new.get(rule_id)
    ]


def state_strip(evaluation: Evaluation) -> str:
    """Returns one symbol for each week's state, oldest first."""
    return "".join(SYMBOLS[week.state] for week in evaluation.weeks)


def summarize(evaluation: Evaluation) -> str:
    """Returns a phrase saying how often a rule was judged and fired, and its present state."""
    if not evaluation.weeks:
        return "no complete week of metrics yet"
    fired = [week.label for week in evaluation.weeks if week.state == State.FIRED]
    firing = f"fired in {len(fired)}, first in {fired[0]}" if fired else "never fired"
    judged = f"judged in {evaluation.judged} of {count(len(evaluation.weeks), 'weeks')}"
    return f"{judged}; {firing}; now {evaluation.state}"
