"""Looks up the evidence that an idea points to. Code writes it out; the model only points."""

from collections.abc import Iterable, Mapping, Sequence

from bot.errors import Refused
from bot.evolver.inputs import EvolverInputs
from bot.evolver.precedents import is_rejection
from bot.evolver.submission import Idea, Quote
from bot.fixes.record import Fix
from bot.proposals.pull_text import DRIFT, OTHER_DOMAINS
from bot.proposals.record import Proposal
from bot.rules.findings import Evidence
from bot.rules.performance import Performance, by_tag, overall
from bot.rules.repair import Revision, same_shape
from bot.rules.requirement import label_key
from bot.text import escape
from bot.text.wording import percent

_MOST_SHOWN = 6
_ALL_TAGS = 10_000


def observation(idea: Idea, dossier: EvolverInputs) -> str:
    findings = dict(enumerate(dossier.report.findings, 1))
    cited: list[Evidence] = []
    for number in idea.findings:
        if number not in findings:
            raise _unsupported(f"there is no finding {number}")
        cited += findings[number].evidence[:_MOST_SHOWN]
    cited += [_located(quote, dossier) for quote in idea.quotes]
    bullets = "\n".join(dict.fromkeys(f"- {escape.markdown_line(cite(e), 400)}" for e in cited))
    parts = [escape.markdown(idea.observation), bullets, _tag_table(idea.tags, dossier)]
    return "\n\n".join(filter(None, parts))


def rationale(idea: Idea, found: Mapping[str, str]) -> str:
    for url in idea.sources:
        if url not in found:
            raise _unsupported(f"no search returned {url}")
    links = [f"- {escape.markdown_line(found[u])}: {escape.markdown_link(u)}" for u in idea.sources]
    return "\n".join(
        [escape.markdown(idea.rationale), *(["", "Sources:", *links] if links else [])]
    )


def cite(evidence: Evidence) -> str:
    if evidence.file and evidence.line:
        return f"{evidence.file}:{evidence.line}: “{evidence.text}”"
    return evidence.text


def _located(quote: Quote, dossier: EvolverInputs) -> Evidence:
    words = " ".join(quote.text.split())
    for log in dossier.logs:
        for number, line in enumerate(log.lines if log.name == quote.log else (), 1):
            if words and words in " ".join(line.split()):
                return Evidence(line.strip(), file=log.name, line=number)
    raise _unsupported(f"no line of {quote.log} says “{escape.line(quote.text, 80)}”")


def _tag_table(tags: Sequence[str], dossier: EvolverInputs) -> str:
    if not tags:
        return ""
    known = {row.name: row for row in by_tag(dossier.history, dossier.day, limit=_ALL_TAGS)}
    for tag in tags:
        if label_key(tag) not in known:
            raise _unsupported(f"nothing recent is tagged {tag}")
    rows = [_row(name, known[name]) for name in dict.fromkeys(map(label_key, tags))]
    if everything := overall(dossier.history, dossier.day):
        rows.append(_row("all articles", everything))
    return "\n".join(
        ["| Last 90 days | Articles | Views | Engagement |", "|---|--:|--:|--:|", *rows]
    )


def _row(name: str, row: Performance) -> str:
    engagement = "unknown" if row.engagement is None else percent(row.engagement)
    return f"| {escape.markdown_line(name)} | {row.articles:,} | {row.views:,} | {engagement} |"


def _unsupported(what: str) -> Refused:
    return Refused(what, remedy="Cite only what you were shown.", reason="unsupported-evidence")


# JOINED: What code sets beside a proposal, whether or not it helps the proposal's case.

_LONGEST = 600
_MOST_CONTEXT_SHOWN = 5


def counterparts(dossier: EvolverInputs, revised: Sequence[Revision]) -> list[Proposal]:
    """Other domains' proposals that repair the same finding on a rule of the same shape."""
    found = {
        precedent.proposal.id: precedent.proposal
        for revision in revised
        for finding in dossier.report.findings
        if finding.rule == revision.before.id and revision.keys_for(finding.kind)
        for precedent in dossier.repairs_of(finding)
    }
    return [*found.values()]


def sections(dossier: EvolverInputs, revised: Sequence[Revision]) -> dict[str, str]:
    rejections = [
        f"{each.proposal.id} ({each.proposal.title}) was {each.proposal.status} in "
        f"{each.proposal.domain}, on a rule of the same shape. "
        f"Reason: {each.proposal.reason_if_rejected or 'none was given'}"
        for each in dossier.precedents
        if is_rejection(each.proposal)
        and any(same_shape(each.revision.before, revision.before) for revision in revised)
    ]
    links = [
        link_to(proposal) for proposal in counterparts(dossier, revised)[-_MOST_CONTEXT_SHOWN:]
    ]
    lines = {
        DRIFT: _bullets(drift.describe() for drift in dossier.drift),
        OTHER_DOMAINS: [*links, *_bullets(rejections[-_MOST_CONTEXT_SHOWN:])],
        "Why fixes were closed": _bullets(
            map(closure, dossier.closed_fixes[-_MOST_CONTEXT_SHOWN:])
        ),
    }
    return {heading: "\n".join(rows) for heading, rows in lines.items() if rows}


def link_to(proposal: Proposal) -> str:
    number = f" (#{proposal.pull})" if proposal.pull else ""
    return (
        f"- Linked to {proposal.id}{number} in {escape.markdown_line(proposal.domain)}: the same "
        "finding on a rule of the same shape. Each is decided on its own."
    )


def closure(fix: Fix) -> str:
    reason = escape.line(fix.reason_if_closed or "none was given", _LONGEST)
    return f"{fix.id} in {fix.repo.key}: {escape.line(fix.title)}. Reason: {reason}"


def _bullets(texts: Iterable[str]) -> list[str]:
    return [f"- {escape.markdown_line(text, _LONGEST)}" for text in dict.fromkeys(texts)]
