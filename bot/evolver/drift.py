"""Finds what no single proposal shows: where a domain's changes are heading. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from fractions import Fraction
from itertools import pairwise, takewhile
from typing import Literal

from bot.proposals.record import Proposal
from bot.rules.repair import Revision
from bot.rules.rule import Rule

LOOK_BACK = timedelta(weeks=52)
_ONE_WAY_IN_A_RULE = 3
_ONE_WAY_IN_A_DOMAIN = 4
_DOMINANT_COUNT = 5
_DOMINANT_SHARE = Fraction(3, 5)
_SMALL_STEPS = 3
_LARGE = Fraction(3, 2)  # the factor, up or down, from which a change is large
_THRESHOLDS = ("below", "above")


@dataclass(frozen=True)
class Drift:
    kind: Literal["one-way", "dominant-theme", "flip-flop", "creep"]
    domain: str
    subject: str
    message: str
    proposals: tuple[str, ...]

    def describe(self) -> str:
        return f"{self.message} See {', '.join(self.proposals)}."


@dataclass(frozen=True)
class _Step:
    """One key of one rule, as one proposal changed it."""

    proposal: Proposal
    rule: Rule
    key: str
    old: object
    new: object

    @property
    def numbers(self) -> tuple[Fraction, Fraction] | None:
        if isinstance(self.old, int | Fraction) and isinstance(self.new, int | Fraction):
            return Fraction(self.old), Fraction(self.new)
        return None

    @property
    def rises(self) -> bool:
        return self.numbers is not None and self.numbers[1] > self.numbers[0]

    @property
    def tightens(self) -> bool:
        return self.rises == (self.key == "below")

    def show(self, value: object) -> str:
        return self.rule.show(value, 4) if isinstance(value, Fraction) else str(value)


def find_drift(
    past: Sequence[Proposal], revised: Mapping[str, Sequence[Revision]], day: date
) -> list[Drift]:
    """`past` is one domain's proposals, and `revised` what the applied ones did, by id.

    A revert is the owner's doing, so neither it nor the change that it undid is a step.
    """
    recent = [p for p in past if not p.reverts and (p.decided or p.opened).date() > day - LOOK_BACK]
    steps = [
        _Step(proposal, each.after, key, getattr(each.before, key), getattr(each.after, key))
        for proposal in sorted(recent, key=lambda p: (p.decided or p.opened, p.id))
        if proposal.status == "applied"
        for each in revised.get(proposal.id, ())
        for key in each.keys
    ]
    trails = defaultdict(list)
    for step in steps:
        trails[step.rule.id, step.key].append(step)
    found = [*_one_way(steps), *_dominant_theme(recent)]
    for trail in trails.values():
        found += [*_flip_flop(trail), *_creep(trail)]
    return found


def _one_way(steps: Sequence[_Step]) -> Iterator[Drift]:
    moves = [step for step in steps if step.key in _THRESHOLDS and step.numbers]
    for rule in dict.fromkeys(step.rule.id for step in moves):
        run = _latest_run([step for step in moves if step.rule.id == rule])
        if len(run) >= _ONE_WAY_IN_A_RULE:
            message = f"The threshold of {rule} was {_how(run)}: {_path(run)}."
            yield Drift("one-way", run[0].proposal.domain, rule, message, _ids(run))
    run = _latest_run(moves)
    if len(_ids(run)) >= _ONE_WAY_IN_A_DOMAIN and len({step.rule.id for step in run}) > 1:
        message = f"This domain's thresholds were {_how(run)}."
        yield Drift("one-way", run[0].proposal.domain, "thresholds", message, _ids(run))


def _dominant_theme(recent: Sequence[Proposal]) -> Iterator[Drift]:
    asked = [proposal for proposal in recent if proposal.status not in ("muted", "stale")]
    for theme, times in Counter(proposal.theme for proposal in asked).most_common(1):
        if times >= _DOMINANT_COUNT and times >= _DOMINANT_SHARE * len(asked):
            message = f"{times} of the last {len(asked)} proposals were about {theme}."
            ids = tuple(proposal.id for proposal in asked if proposal.theme == theme)
            yield Drift("dominant-theme", asked[0].domain, theme, message, ids)


def _flip_flop(trail: Sequence[_Step]) -> Iterator[Drift]:
    """One turn may be a correction. A return to a value that was left, or a second turn, isn't."""
    returns = any(step.new == left.old for n, step in enumerate(trail) for left in trail[:n])
    turns = sum(one.rises != following.rises for one, following in pairwise(trail))
    if returns or turns > 1:
        first = trail[0]
        values = "" if first.key in ("require", "then") else f": {_path(trail)}"
        message = f"`{first.key}` of {first.rule.id} has gone back and forth{values}."
        yield Drift("flip-flop", first.proposal.domain, first.rule.id, message, _ids(trail))


def _creep(trail: Sequence[_Step]) -> Iterator[Drift]:
    # A large step was seen for what it was, so the count starts again after one.
    small = [*takewhile(lambda s: s.numbers and not _is_large(*s.numbers), trail[::-1])][::-1]
    moves = [step.numbers for step in small if step.numbers]
    if len(moves) >= _SMALL_STEPS and _is_large(moves[0][0], moves[-1][1]):
        first = small[0]
        message = (
            f"{len(small)} small steps add up to a large change in `{first.key}` of "
            f"{first.rule.id}: {_path(small)}."
        )
        yield Drift("creep", first.proposal.domain, first.rule.id, message, _ids(small))


def _is_large(old: Fraction, new: Fraction) -> bool:
    low, high = sorted([abs(old), abs(new)])
    return old * new < 0 or high >= _LARGE * low


def _latest_run(moves: Sequence[_Step]) -> list[_Step]:
    return [*takewhile(lambda step: step.tightens == moves[-1].tightens, moves[::-1])][::-1]


def _how(run: Sequence[_Step]) -> str:
    return f"{'tightened' if run[0].tightens else 'loosened'} {len(run)} times in a row"


def _path(steps: Sequence[_Step]) -> str:
    return " → ".join([steps[0].show(steps[0].old), *(step.show(step.new) for step in steps)])


def _ids(steps: Sequence[_Step]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(step.proposal.id for step in steps))
