"""Searches, without a model, for the least change that gets a starved rule its verdicts.

It may change where a rule looks and how much it needs to see. It never touches the threshold.
"""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from itertools import product

from bot.errors import InputError
from bot.rules.evaluate import Evaluation, State, evaluate
from bot.rules.history import History
from bot.rules.rule import MAX_WEEKS, Basis, Rule
from bot.rules.strategy import RuleBlock, Strategy, parse_strategy

SMALLEST_SAMPLE = 10

_AMENDABLE = ("basis", "window_weeks", "min_views")


@dataclass(frozen=True)
class Amendment:
    changes: dict[str, str]
    text: str
    """The whole strategy, with only the lines of the changed keys edited."""
    evaluation: Evaluation


def amendments(strategy: Strategy, rule_id: str, history: History, as_of: date) -> list[Amendment]:
    """Fewest keys changed first, then most weeks judged; one for each set of keys."""
    block = strategy.block(rule_id)
    history = history.until(as_of)
    to_beat = evaluate(block.rule, history, as_of).judged
    trials = [
        (_changes(block.rule, variant), evaluate(variant, history, as_of))
        for variant in _variants(block.rule)
    ]
    trials.sort(key=lambda trial: (len(trial[0]), -trial[1].judged))

    found: list[Amendment] = []
    for changes, evaluation in trials:
        if evaluation.judged <= to_beat or evaluation.state == State.STARVED:
            continue
        if any(
            simpler.changes.keys() <= changes.keys()
            and simpler.evaluation.judged >= evaluation.judged
            for simpler in found
        ):
            continue
        text = _edited(strategy.text, block, changes)
        if _says(text, strategy, evaluation.rule):
            found.append(Amendment(changes, text, evaluation))
    return found


def _variants(rule: Rule) -> Iterator[Rule]:
    """The gentlest first, so that it wins a tie."""
    stretches = (math.ceil(rule.window_weeks * quarters / 4) for quarters in range(4, 9))
    windows = sorted({min(weeks, MAX_WEEKS) for weeks in stretches})
    for basis, window, sample in product(Basis, windows, _samples(rule)):
        yield replace(rule, basis=basis, window_weeks=window, min_views=sample)


def _samples(rule: Rule) -> list[int]:
    # In a sample smaller than 1 / threshold, a single reaction decides the verdict.
    one_event = math.ceil(1 / abs(rule.threshold)) if rule.is_rate and rule.threshold else 0
    floor = max(SMALLEST_SAMPLE, one_event)
    lower = {max(rule.min_views // divisor, floor) for divisor in (2, 4, 10, 100)}
    return [rule.min_views, *sorted((n for n in lower if n < rule.min_views), reverse=True)]


def _changes(old: Rule, new: Rule) -> dict[str, str]:
    return {
        key: str(getattr(new, key)) for key in _AMENDABLE if getattr(new, key) != getattr(old, key)
    }


def _edited(text: str, block: RuleBlock, changes: Mapping[str, str]) -> str:
    lines = text.split("\n")
    for key in changes.keys() & block.keys.keys():
        typed, number = block.keys[key]
        value = rf"""({re.escape(typed)}["']?\s*[:：]\s*["']?)\w+(?:[., ]\d+)*"""
        lines[number - 1] = re.sub(value, rf"\g<1>{changes[key]}", lines[number - 1], count=1)

    # A new key goes just ahead of the threshold, which every rule has, and copies its indent.
    typed, number = block.keys.get("below") or block.keys["above"]
    line = lines[number - 1]
    ahead = re.split(rf"""["']?{re.escape(typed)}["']?\s*[:：]""", line, maxsplit=1)[0]
    is_braced = "{" in ahead or lines[block.first_line].lstrip("> \t").startswith("{")
    separator = ", " if is_braced else ("\r\n" if line.endswith("\r") else "\n") + ahead
    added = "".join(f"{key}: {changes[key]}{separator}" for key in changes if key not in block.keys)
    lines[number - 1] = ahead + added + line[len(ahead) :]
    return "\n".join(lines)


def _says(text: str, strategy: Strategy, rule: Rule) -> bool:
    """YAML has more layouts than an edit by line can follow, so read the result back."""
    try:
        return parse_strategy(text, strategy.source, strategy.counters).rule(rule.id) == rule
    except InputError:
        return False
