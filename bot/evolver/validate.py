"""The validator: turns an idea into a draft proposal, or says exactly why it can't be one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from bot.errors import CountersignError, Refused
from bot.proposals.backtest_text import backtest_section
from bot.proposals.change import Change
from bot.proposals.kinds import StrategyKind
from bot.proposals.patch import Patch
from bot.proposals.record import WEEKS_JUDGED, Expectation, Proposal, Status
from bot.proposals.themes import themes_of
from bot.roles.evolver import context, evidence
from bot.roles.evolver.dossier import Dossier
from bot.roles.evolver.grounding import Ground
from bot.roles.evolver.submission import Edit, Forecast, Idea
from bot.rules.backtest import Comparison, backtest
from bot.rules.carry import revisions
from bot.rules.expression import parse_metric
from bot.text import escape
from bot.text.secrets import contains_secret


@dataclass
class Drafter:
    dossier: Dossier
    ground: Ground = field(default_factory=Ground)
    sources: dict[str, str] = field(default_factory=dict)
    """Address to title, for each page that a search has returned."""

    @property
    def kind(self) -> StrategyKind:
        return StrategyKind(self.dossier.domain)

    def change(self, edits: Sequence[Edit]) -> Change:
        pairs = [(edit.old, edit.new) for edit in edits]
        return Change.from_edits(
            self.dossier.domain.strategy_path, self.dossier.base.content, pairs
        )

    def replay(self, change: Change) -> list[Comparison]:
        return backtest(*self.kind.sides(change), self.dossier.history, self.dossier.day)

    def draft(self, idea: Idea) -> Proposal:
        """Raises Refused, naming the idea."""
        try:
            return self._draft(idea)
        except CountersignError as error:
            where = f"“{escape.line(idea.title)}”"
            raise Refused(str(error), where=where, reason=error.reason) from None

    def _draft(self, idea: Idea) -> Proposal:
        dossier = self.dossier
        change = self.change(idea.edits)
        status = self._status(change, idea)
        self._check_prose(idea)
        patch, comparisons = Patch.of(change), self.replay(change)
        sides = self.kind.sides(change)
        themes, revised = themes_of(*sides, patch), revisions(*sides)
        expected = self._expectation(idea.expected, comparisons)
        return Proposal(
            domain=dossier.domain.name,
            path=change.path,
            title=escape.line(idea.title),
            status=status,
            theme=themes[0],
            themes=themes,
            base_commit=dossier.base.commit,
            base_blob=dossier.base.blob,
            opened=dossier.now,
            expected=expected,
            linked=[proposal.id for proposal in context.counterparts(dossier, revised)],
            patch=patch.content,
            sections={
                "Observation": evidence.observation(idea, dossier),
                "Proposal": escape.markdown(idea.proposal),
                "Rationale": evidence.rationale(idea, self.sources),
                "Expected impact": escape.markdown(f"Expected: {expected.describe()}."),
                "Backtest": backtest_section(comparisons),
                **context.sections(dossier, revised),
            },
        )

    def _status(self, change: Change, idea: Idea) -> Status:
        try:
            self.kind.check(change)
        except Refused as refusal:
            if refusal.reason == "too-large" and idea.escalate:
                return "escalated"
            raise
        return "open"

    def _check_prose(self, idea: Idea) -> None:
        prose = "\n".join([idea.title, idea.observation, idea.proposal, idea.rationale])
        if contains_secret(prose):
            raise Refused("its text holds what looks like a secret", reason="holds-secret")
        own = " ".join(f"{edit.old} {edit.new}" for edit in idea.edits)
        if invented := self.ground.unsupported(prose, own):
            raise Refused(
                f"its text cites {', '.join(invented)}, which code didn't supply",
                remedy="Use figures and quotations as they were shown, or leave them out.",
                reason="unsupported-evidence",
            )

    def _expectation(self, forecast: Forecast, comparisons: Sequence[Comparison]) -> Expectation:
        measure = forecast.measure.strip()
        if measure != WEEKS_JUDGED:
            measure = parse_metric(measure, self.dossier.domain.counters, "expected.measure").text
        elif not any(comparison.after for comparison in comparisons):
            raise Refused(
                f"{WEEKS_JUDGED} needs a rule that the edits add or change", reason="bad-forecast"
            )
        return Expectation(
            measure=measure,
            direction=forecast.direction,
            date=self.dossier.day + timedelta(weeks=forecast.within_weeks),
            tag=escape.line(forecast.tag, 60) or None,
            rules=[comparison.rule_id for comparison in comparisons if comparison.after],
        )
