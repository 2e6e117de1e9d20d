"""The validator: turns an idea into a draft proposal, or says exactly why it can't be one."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal

from bot.errors import CountersignError, Refused
from bot.evolver import evidence
from bot.evolver.evidence import counterparts, sections
from bot.evolver.inputs import EvolverInputs
from bot.evolver.submission import Edit, Forecast, Idea
from bot.proposals.admission import themes_of
from bot.proposals.patch import Change, Patch
from bot.proposals.pull_text import backtest_section
from bot.proposals.record import WEEKS_JUDGED, Expectation, Proposal, Status
from bot.proposals.strategy_kind import StrategyKind
from bot.rules.backtest import Comparison, backtest
from bot.rules.expression import parse_metric
from bot.rules.repair import revisions
from bot.text import escape
from bot.text.secrets import contains_secret

# JOINED: Checks that the figures and quotations in a model's prose were given to it, not made up.

_FIGURE = re.compile(
    r"(?<![\d.])(\d{1,3}(?:,\d{3})+(?!\d)|\d+(?:[.,]\d+)?)(\s?(?:%|percent|x\b|×))?"
)
_QUOTATION = re.compile(r'"([^"\n]*)"|“([^”\n]*)”|「([^」\n]*)」')
_SMALL_COUNT = 10  # "2 keys" or "3 logs" is counting, not citing
_SHORT_QUOTATION = 20  # shorter than this, it is a term in quotes


@dataclass
class ShownText:
    """All the text that code has shown the model."""

    shown: list[str] = field(default_factory=list)

    def unsupported(self, prose: str, own_text: str) -> list[str]:
        """What `prose` cites that is neither in what was shown nor in the change itself."""
        known = " ".join([*self.shown, own_text])
        figures = {figure for figure, _ in _figures(known)}
        invented = [
            written
            for (value, unit), written in _figures(prose)
            if (value, unit) not in figures and (unit or value % 1 or value > _SMALL_COUNT)
        ]
        flat = _flat(known)
        quoted = ("".join(groups) for groups in _QUOTATION.findall(prose))
        misquoted = [q for q in quoted if len(q) > _SHORT_QUOTATION and _flat(q) not in flat]
        return list(dict.fromkeys([*invented, *(f"“{quote}”" for quote in misquoted)]))


def _figures(text: str) -> list[tuple[tuple[Decimal, str], str]]:
    found = []
    for match in _FIGURE.finditer(unicodedata.normalize("NFKC", text)):
        digits = re.sub(r",(?=\d{3}(?!\d))", "", match[1]).replace(",", ".")
        unit = (match[2] or "").strip().replace("percent", "%").replace("×", "x")
        found.append(((Decimal(digits), unit), match[0]))
    return found


def _flat(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


@dataclass
class IdeaValidator:
    dossier: EvolverInputs
    ground: ShownText = field(default_factory=ShownText)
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
            linked=[proposal.id for proposal in counterparts(dossier, revised)],
            patch=patch.content,
            sections={
                "Observation": evidence.observation(idea, dossier),
                "Proposal": escape.markdown(idea.proposal),
                "Rationale": evidence.rationale(idea, self.sources),
                "Expected impact": escape.markdown(f"Expected: {expected.describe()}."),
                "Backtest": backtest_section(comparisons),
                **sections(dossier, revised),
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
