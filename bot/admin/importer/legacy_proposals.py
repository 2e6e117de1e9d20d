"""Reads an old EVO record, whatever it lacks, as a record of today that can never be merged."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path

from pydantic import ValidationError

from bot.errors import InputError
from bot.ops.importing import old_diff
from bot.ops.importing.choices import Choices
from bot.ops.importing.old_page import Page, parse_page
from bot.proposals.record import DIFF, Expectation, Proposal, Status
from bot.rules.rows.columns import key
from bot.rules.strategy import Strategy
from bot.rules.wording import quoted, suggestion
from bot.text import escape
from bot.text.decode import read_document

# A branch is made from a record's base commit. With none, there is nothing to approve or merge.
_NO_OBJECT = "0" * 40
_SPELLINGS: dict[Status, str] = {
    "open": "open proposed pending draft",
    "postponed": "postponed deferred",
    "applied": "applied approved accepted merged",
    "rejected": "rejected declined",
    "stale": "stale expired superseded withdrawn",
    "muted": "muted",
    "escalated": "escalated",
    "reverted": "reverted",
}
_STATUSES = {word: status for status, words in _SPELLINGS.items() for word in words.split()}
_OPENED = ("opened", "opened at", "proposed at", "proposed", "created at", "created", "date")
_DECIDED = ("decided", "decided at", "applied at", "rejected at", "reviewed at", "closed at")
_REASON = ("reason if rejected", "rejection reason", "reject reason", "rejected reason")


@dataclass(frozen=True)
class OldProposal:
    name: str
    text: str
    """The whole file, as it was."""
    proposal: Proposal
    """Under the id that its file's name gives it."""


def read_proposal(
    path: Path, domain: str, strategy: Strategy, choices: Choices, now: datetime
) -> OldProposal:
    text = read_document(path).text
    page = parse_page(text, str(path))
    diffs = [heading for heading in page.sections if key(heading).startswith("diff")]
    hunks = [hunk for heading in diffs for hunk in old_diff.hunks_of(_code(page.sections[heading]))]
    title = page.text("title") or re.sub(r"(?i)^evo-\d+\W*", "", page.heading) or "Untitled"
    themes = _themes(page, hunks, strategy) or [old_diff.as_theme(path.stem, strategy)]
    status, remark = _status(page)
    opened, decided = _moment(page, _OPENED, choices), _moment(page, _DECIDED, choices)
    notes = [
        f"Imported from {path.name}.",
        "It had no status." if not status else None,
        "It had no date." if not (opened or decided) else None,
        page.text("note"),
    ]
    is_rejected = status in ("rejected", "reverted")
    proposal = Proposal(
        id=id_in(path.name) or "",
        domain=domain,
        path=strategy.source,
        title=escape.line(title),
        status=status or "stale",
        theme=themes[0],
        themes=themes,
        base_commit=_NO_OBJECT,
        base_blob=_NO_OBJECT,
        opened=opened or decided or now,
        decided=decided,
        decided_by=page.text("decided by"),
        reason_if_rejected=page.text(*_REASON)
        or ((page.text("reason") or remark) if is_rejected else None),
        note=" ".join(filter(None, notes)),
        reverts=id_in(page.text("reverts") or ""),
        revert_reason=page.text("revert reason"),
        reverted=_moment(page, ("reverted", "reverted at"), choices),
        unmuted=_moment(page, ("unmuted",), choices),
        expected=_expected(page),
        sections=_sections(page, diffs, is_understood=bool(hunks)),
        patch=old_diff.patch_of(hunks, strategy.source),
    )
    return OldProposal(path.name, text, proposal)


def id_in(text: str) -> str | None:
    found = re.match(r"(?i)evo-(\d{1,6})", text)
    return f"EVO-{int(found[1]):04}" if found else None


def _status(page: Page) -> tuple[Status | None, str | None]:
    """The status, and whatever follows it, as in `rejected: too early`."""
    value, where = page.find("status", "decision")
    if value is None:
        return None, None
    found = re.match(r"(?is)\W*(?:status\W+)?([^\W_]+)[\s*`:.,–—-]*(.*)", str(value))
    if not found or found[1].lower() not in _STATUSES:
        remedy = suggestion(str(value).strip().lower(), list(_SPELLINGS))
        raise InputError(f"{quoted(value)} is not a status", where=where, remedy=remedy)
    return _STATUSES[found[1].lower()], found[2].strip() or None


def _moment(page: Page, names: tuple[str, ...], choices: Choices) -> datetime | None:
    value, where = page.find(*names)
    if value is None or isinstance(value, bool):
        return None
    day = choices.date_of(value, where)
    with suppress(ValueError):
        moment = datetime.fromisoformat(str(value).strip())
        return moment if moment.tzinfo else moment.replace(tzinfo=choices.zone)
    return datetime.combine(day, time(), choices.zone)


def _themes(page: Page, hunks: list[old_diff.Hunk], strategy: Strategy) -> list[str]:
    listed, _ = page.find("themes")
    if isinstance(listed, list) and listed:  # code worked these out already
        return [str(theme) for theme in listed]
    own = old_diff.as_theme(page.text("theme") or "", strategy)
    return list(dict.fromkeys(filter(None, [own, *old_diff.themes_in(hunks, strategy)])))


def _expected(page: Page) -> Expectation | None:
    with suppress(ValidationError):  # older records promise in prose
        return Expectation.model_validate(page.find("expected")[0])
    return None


def _code(section: str) -> str:
    """What its fences hold, as a list in the prose around them would read as removed lines."""
    blocks = re.findall(r"^(`{3,}|~{3,}).*\n((?s:.*?))^\1", section, re.MULTILINE)
    return "\n@@\n".join(code for _, code in blocks) if blocks else section


def _sections(page: Page, diffs: list[str], *, is_understood: bool) -> dict[str, str]:
    """The record makes its own Diff from the patch. One that says more than that is kept too."""
    sections = {}
    for heading, text in page.sections.items():
        is_bare = re.fullmatch(r"(`{3,})\w*\n(?:(?!\1).*\n)*\1", text)
        if not (heading in diffs and is_understood and is_bare):
            name = f"{heading}, as written" if heading == DIFF else heading
            sections[escape.line(name)] = escape.plain(text)
    return sections
