"""Looks up the evidence that an idea points to. Code writes it out; the model only points."""

from collections.abc import Mapping, Sequence

from bot.errors import Refused
from bot.roles.evolver.dossier import Dossier
from bot.roles.evolver.submission import Idea, Quote
from bot.rules.audit import Evidence
from bot.rules.performance import Performance, by_tag, overall
from bot.rules.requirement import label_key
from bot.rules.wording import percent
from bot.text import escape

_MOST_SHOWN = 6
_ALL_TAGS = 10_000


def observation(idea: Idea, dossier: Dossier) -> str:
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


def _located(quote: Quote, dossier: Dossier) -> Evidence:
    words = " ".join(quote.text.split())
    for log in dossier.logs:
        for number, line in enumerate(log.lines if log.name == quote.log else (), 1):
            if words and words in " ".join(line.split()):
                return Evidence(line.strip(), file=log.name, line=number)
    raise _unsupported(f"no line of {quote.log} says “{escape.line(quote.text, 80)}”")


def _tag_table(tags: Sequence[str], dossier: Dossier) -> str:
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
