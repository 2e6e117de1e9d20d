"""Puts a dossier into the words of the Evolver's prompt."""

from bot.agent.prompts import Prompt, render
from bot.proposals.limits import MAX_CHANGED_LINES
from bot.proposals.locks import locked_sections
from bot.proposals.mutes import muted_themes
from bot.proposals.record import Proposal
from bot.proposals.track_record import misses
from bot.roles.evolver.context import closure
from bot.roles.evolver.dossier import Dossier
from bot.roles.evolver.evidence import cite
from bot.roles.evolver.precedents import is_rejection
from bot.roles.evolver.staleness import why_old
from bot.rules.audit import Finding
from bot.rules.backtest import summary
from bot.rules.caveats import caveats
from bot.rules.evaluate import Evaluation
from bot.rules.performance import by_tag, overall, top_items
from bot.text import escape

_RECENT_WEEKS = 8
_RECENT_LOGS = 6
_LOG_LENGTH = 3000
_OTHER_PROPOSALS = 20
_CLOSED_FIXES = 20


def brief(dossier: Dossier, override: str | None) -> Prompt:
    history, day = dossier.history, dossier.day
    rejected = [p for p in dossier.past if is_rejection(p)]
    others = [p for p in dossier.past if p not in rejected][-_OTHER_PROPOSALS:]
    return render(
        "evolver",
        override,
        max_lines=MAX_CHANGED_LINES,
        domain=dossier.domain.name,
        day=day,
        counters=dossier.domain.counters.names,
        strategy=dossier.strategy.text,
        locked=[lock.title for lock in locked_sections(dossier.strategy)],
        muted=muted_themes(dossier.past),
        rules=[
            *map(describe, dossier.report.evaluations),
            *caveats(history, dossier.report.evaluations),
        ],
        findings=[
            f"{number}. {_finding(finding, dossier)}"
            for number, finding in enumerate(dossier.report.findings, 1)
        ],
        performance=[
            row.describe() for row in (overall(history, day), *by_tag(history, day)) if row
        ],
        articles=[row.describe() for row in top_items(history, day)],
        logs=[
            f"{log.name}\n" + escape.shorten("\n".join(log.lines), _LOG_LENGTH)
            for log in dossier.logs[-_RECENT_LOGS:]
        ],
        rejections=[_rejection(proposal) for proposal in rejected],
        others=[_heading(proposal) for proposal in others],
        misses=[_miss(proposal) for proposal in misses(dossier.past)],
        drift=[f"{drift.kind}: {drift.describe()}" for drift in dossier.drift],
        rejected_elsewhere=[
            f"In {p.domain}: {_rejection(p)}" for p in dossier.elsewhere if is_rejection(p)
        ][-_OTHER_PROPOSALS:],
        has_content=dossier.domain.has_content,
        closed_fixes=[closure(fix) for fix in dossier.closed_fixes[-_CLOSED_FIXES:]],
    )


def describe(evaluation: Evaluation) -> str:
    rule = evaluation.rule
    recent = [
        f"{week.label} {week.state}, {'no value' if week.value is None else rule.show(week.value)}"
        f" on a sample of {week.views}"
        for week in evaluation.weeks[-_RECENT_WEEKS:]
    ]
    return "\n   ".join([f"{rule.id}: {summary(evaluation)}.", *recent])


def _finding(finding: Finding, dossier: Dossier) -> str:
    old = why_old(finding, dossier.logs, dossier.day)
    kind = f"{finding.kind} (OLD: {old})" if old else finding.kind
    return "\n   ".join([f"{kind}: {finding.message}", *map(cite, finding.evidence)])


def _miss(proposal: Proposal) -> str:
    expected = proposal.expected
    assert expected
    return f"{_heading(proposal)}\nExpected: {expected.describe()}.\nMeasured: {expected.figures}"


def _heading(proposal: Proposal) -> str:
    return f"{proposal.id} ({proposal.status}, theme {proposal.theme}): {proposal.title}"


def _rejection(proposal: Proposal) -> str:
    changed = [row for row in proposal.diff.split("\n") if row.startswith(("+", "-"))]
    reason = proposal.reason_if_rejected or "none was given"
    return "\n".join([_heading(proposal), *changed, f"Reason: {reason}"])
