"""Audits the Evolver itself: how its proposals have fared, and where they are drifting."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from fractions import Fraction
from itertools import pairwise, takewhile
from statistics import median
from typing import Any, Literal

from bot.errors import Refused
from bot.proposals import patch as patches
from bot.proposals import record
from bot.proposals.patch import Change, default_tip
from bot.proposals.record import Proposal
from bot.proposals.strategy_kind import StrategyKind
from bot.rules.repair import Revision, revisions
from bot.rules.rule import Rule
from bot.rules.strategy import Strategy
from bot.workspace.domain import Domain
from bot.workspace.workspace import Workspace

_LOOK_BACK = timedelta(weeks=52)
_ONE_WAY_IN_A_RULE = 3
_ONE_WAY_IN_A_DOMAIN = 4
_DOMINANT_COUNT = 5
_DOMINANT_SHARE = Fraction(3, 5)
_SMALL_STEPS = 3
_LARGE_FACTOR = Fraction(3, 2)  # the factor, up or down, from which a change is large
_THRESHOLDS = ("below", "above")


@dataclass(frozen=True)
class Scorecard:
    """Counts of how the Evolver's proposals were decided, and how their predictions turned out."""

    proposed: int
    accepted: int
    rejected: int
    """The number of proposals that were rejected, or applied and then reverted."""
    waiting: int
    acceptance_rate: float | None
    median_hours_to_decision: float | None
    met: int
    missed: int
    too_little_data: int
    not_yet_checked: int
    met_rate: float | None
    """The share of predictions that were met, among those that were either met or missed."""


@dataclass(frozen=True)
class Drift:
    """A pattern across a domain's proposals that no single proposal shows."""

    kind: Literal["one-way", "dominant-theme", "flip-flop", "creep"]
    domain: str
    subject: str
    message: str
    proposals: tuple[str, ...]

    def describe(self) -> str:
        return f"{self.message} See {', '.join(self.proposals)}."


@dataclass(frozen=True)
class TrackRecord:
    """The result of `audit --evolver`: scores, missed predictions and drift."""

    as_of: date
    overall: Scorecard
    domains: dict[str, Scorecard]
    misses: list[Proposal]
    drift: list[Drift]

    def to_json(self) -> dict[str, Any]:
        shown = {"id", "domain", "title", "status", "expected"}
        return {
            "as_of": self.as_of.isoformat(),
            **asdict(self.overall),
            "domains": {name: asdict(card) for name, card in self.domains.items()},
            "misses": [proposal.model_dump(mode="json", include=shown) for proposal in self.misses],
            "drift": [asdict(drift) for drift in self.drift],
        }


def track_record(workspace: Workspace) -> TrackRecord:
    """Scores the Evolver's proposals in every domain, and looks for drift in each."""
    day = workspace.today()
    proposals = [p for p in record.load_all(workspace.store.read()) if p.kind == "strategy"]
    names = sorted({proposal.domain for proposal in proposals})
    by_domain = {name: [p for p in proposals if p.domain == name] for name in names}
    if proposals:
        default_tip(workspace.forge)  # fetches the history that drift is read from
    return TrackRecord(
        as_of=day,
        overall=score(proposals),
        domains={name: score(past) for name, past in by_domain.items()},
        misses=missed_predictions(proposals),
        drift=[drift for past in by_domain.values() for drift in drift_of(workspace, past, day)],
    )


def score(proposals: Sequence[Proposal]) -> Scorecard:
    """Counts the outcomes of proposals, leaving out tasks and the owner's reverts."""
    own = [p for p in proposals if p.kind == "strategy" and not p.reverts]
    decided = [p for p in own if p.status in ("applied", "rejected", "reverted")]
    accepted = [p for p in decided if p.status == "applied"]
    hours = [max((p.decided - p.opened) / timedelta(hours=1), 0) for p in decided if p.decided]
    outcomes = [p.expected.outcome for p in decided if p.expected]
    met, missed = outcomes.count("met"), outcomes.count("missed")
    return Scorecard(
        proposed=len(own),
        accepted=len(accepted),
        rejected=len(decided) - len(accepted),
        waiting=sum(p.status in ("open", "postponed") for p in own),
        acceptance_rate=len(accepted) / len(decided) if decided else None,
        median_hours_to_decision=round(median(hours), 1) if hours else None,
        met=met,
        missed=missed,
        too_little_data=outcomes.count("too little data"),
        not_yet_checked=sum(not p.expected.outcome for p in accepted if p.expected),
        met_rate=met / (met + missed) if met + missed else None,
    )


def missed_predictions(proposals: Sequence[Proposal]) -> list[Proposal]:
    return [p for p in proposals if p.expected and p.expected.outcome == "missed"]


def is_rejection(proposal: Proposal) -> bool:
    """Whether the owner turned down one of the Evolver's proposals, or reverted it later."""
    return proposal.status in ("rejected", "reverted") and not proposal.reverts


def strategies_around(workspace: Workspace, proposal: Proposal) -> tuple[Strategy, Strategy] | None:
    """Returns the strategy before and after a proposal, as it was merged or else as it was filed.

    Returns None if that git history has been rewritten. The default branch must have been fetched.
    """
    git, path = workspace.forge.git, proposal.path
    before = after = None
    if proposal.merge_commit and (after := git.read(proposal.merge_commit, path)):
        before = patches.apply_patch(proposal.patch, path, after, reverse=True)
    if before is None and (before := git.read(proposal.base_commit, path)):
        after = patches.apply_patch(proposal.patch, path, before)
    if before is None or after is None:
        return None
    kind = StrategyKind(Domain(proposal.domain, workspace.settings))
    try:
        return kind.sides(Change(path, before, after))
    except Refused:
        return None


def drift_of(workspace: Workspace, past: Sequence[Proposal], day: date) -> list[Drift]:
    """Reads what one domain's applied proposals changed, and returns the drift among them."""
    revised = {
        proposal.id: revisions(*sides)
        for proposal in past
        if proposal.status == "applied" and (sides := strategies_around(workspace, proposal))
    }
    return find_drift(past, revised, day)


@dataclass(frozen=True)
class _Step:
    """The change that one proposal made to one key of one rule."""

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
    """Finds drift in a domain's proposals. `revised` holds the applied ones' changes, by id.

    A revert is the owner's doing, so neither the revert nor the change that it undid counts.
    """
    recent = [
        p for p in past if not p.reverts and (p.decided or p.opened).date() > day - _LOOK_BACK
    ]
    steps = [
        _Step(proposal, each.after, key, getattr(each.before, key), getattr(each.after, key))
        for proposal in sorted(recent, key=lambda p: (p.decided or p.opened, p.id))
        if proposal.status == "applied"
        for each in revised.get(proposal.id, ())
        for key in each.keys
    ]
    by_key = defaultdict(list)
    for step in steps:
        by_key[step.rule.id, step.key].append(step)
    found = [*_one_way(steps), *_dominant_theme(recent)]
    for of_key in by_key.values():
        found += [*_flip_flop(of_key), *_creep(of_key)]
    return found


def _one_way(steps: Sequence[_Step]) -> Iterator[Drift]:
    """Reports thresholds that were only tightened, or only loosened, several times in a row."""
    moves = [step for step in steps if step.key in _THRESHOLDS and step.numbers]
    for rule in dict.fromkeys(step.rule.id for step in moves):
        run = _latest_run([step for step in moves if step.rule.id == rule])
        if len(run) >= _ONE_WAY_IN_A_RULE:
            message = f"The threshold of {rule} was {_describe_run(run)}: {_describe_values(run)}."
            yield Drift("one-way", run[0].proposal.domain, rule, message, _ids(run))
    run = _latest_run(moves)
    if len(_ids(run)) >= _ONE_WAY_IN_A_DOMAIN and len({step.rule.id for step in run}) > 1:
        message = f"This domain's thresholds were {_describe_run(run)}."
        yield Drift("one-way", run[0].proposal.domain, "thresholds", message, _ids(run))


def _dominant_theme(recent: Sequence[Proposal]) -> Iterator[Drift]:
    asked = [proposal for proposal in recent if proposal.status not in ("muted", "stale")]
    for theme, times in Counter(proposal.theme for proposal in asked).most_common(1):
        if times >= _DOMINANT_COUNT and times >= _DOMINANT_SHARE * len(asked):
            message = f"{times} of the last {len(asked)} proposals were about {theme}."
            ids = tuple(proposal.id for proposal in asked if proposal.theme == theme)
            yield Drift("dominant-theme", asked[0].domain, theme, message, ids)


def _flip_flop(steps: Sequence[_Step]) -> Iterator[Drift]:
    """Reports a key that returned to an old value or turned twice. One turn may be a correction."""
    returns = any(step.new == left.old for n, step in enumerate(steps) for left in steps[:n])
    turns = sum(one.rises != following.rises for one, following in pairwise(steps))
    if returns or turns > 1:
        first = steps[0]
        values = "" if first.key in ("require", "then") else f": {_describe_values(steps)}"
        message = f"`{first.key}` of {first.rule.id} has gone back and forth{values}."
        yield Drift("flip-flop", first.proposal.domain, first.rule.id, message, _ids(steps))


def _creep(steps: Sequence[_Step]) -> Iterator[Drift]:
    """Reports small steps in one key that add up to a large change."""
    # The owner can't have missed a large step, so the count starts again after one.
    small = [*takewhile(lambda s: s.numbers and not _is_large(*s.numbers), steps[::-1])][::-1]
    moves = [step.numbers for step in small if step.numbers]
    if len(moves) >= _SMALL_STEPS and _is_large(moves[0][0], moves[-1][1]):
        first = small[0]
        message = (
            f"{len(small)} small steps add up to a large change in `{first.key}` of "
            f"{first.rule.id}: {_describe_values(small)}."
        )
        yield Drift("creep", first.proposal.domain, first.rule.id, message, _ids(small))


def _is_large(old: Fraction, new: Fraction) -> bool:
    low, high = sorted([abs(old), abs(new)])
    return old * new < 0 or high >= _LARGE_FACTOR * low


def _latest_run(moves: Sequence[_Step]) -> list[_Step]:
    return [*takewhile(lambda step: step.tightens == moves[-1].tightens, moves[::-1])][::-1]


def _describe_run(run: Sequence[_Step]) -> str:
    return f"{'tightened' if run[0].tightens else 'loosened'} {len(run)} times in a row"


def _describe_values(steps: Sequence[_Step]) -> str:
    return " → ".join([steps[0].show(steps[0].old), *(step.show(step.new) for step in steps)])


def _ids(steps: Sequence[_Step]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(step.proposal.id for step in steps))
