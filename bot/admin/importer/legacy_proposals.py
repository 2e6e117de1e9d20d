"""Converts an old EVO file, whatever it lacks, into a proposal record that can never be merged.

The file's fields may be front matter, labelled lines or sections, and its diff may be freehand.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from pathlib import Path

from pydantic import ValidationError

from bot.admin.importer.options import ImportOptions
from bot.errors import InputError
from bot.proposals.admission import themes_of
from bot.proposals.patch import Change, Patch
from bot.proposals.record import DIFF, Expectation, Proposal, Status
from bot.rules.rows.columns import key
from bot.rules.strategy import Strategy, parse_strategy
from bot.text import escape, frontmatter
from bot.text.wording import quoted, suggestion

Hunk = list[str]

_FILE_HEADER = re.compile(
    r"^(?:diff --git .*\n)?(?:index .*\n)?--- .*\n\+\+\+ .*$|^(?:```|~~~).*$", re.MULTILINE
)

_NOTES = "Notes"
_LABELLED = re.compile(r"^[-*| \t]*(\w[\w ]{0,30})\**[:：|]\**(.+)", re.MULTILINE)
_HEADING = re.compile(r"(#{1,2}|###(?= (?i:diff))) +(\S.*)")

# A branch is made from a record's base commit. With none, there is nothing to approve or merge.
_NO_OBJECT = "0" * 40
_STATUS_WORDS: dict[Status, str] = {
    "open": "open proposed pending draft",
    "postponed": "postponed deferred",
    "applied": "applied approved accepted merged",
    "rejected": "rejected declined",
    "stale": "stale expired superseded withdrawn",
    "muted": "muted",
    "escalated": "escalated",
    "reverted": "reverted",
}
_STATUSES = {word: status for status, words in _STATUS_WORDS.items() for word in words.split()}
_OPENED = ("opened", "opened at", "proposed at", "proposed", "created at", "created", "date")
_DECIDED = ("decided", "decided at", "applied at", "rejected at", "reviewed at", "closed at")
_REASON = ("reason if rejected", "rejection reason", "reject reason", "rejected reason")


@dataclass(frozen=True)
class LegacyProposal:
    """An old EVO file's name and whole text, and the record that was made from the file."""

    name: str
    text: str
    proposal: Proposal
    """The record, with the id that is in the file's name."""


@dataclass(frozen=True)
class Page:
    """An old EVO file, split into its heading, sections and fields."""

    source: str
    heading: str
    sections: dict[str, str]
    fields: dict[str, tuple[object, int]]
    """Each field's value and line number, by the field's folded name."""

    def find(self, *names: str) -> tuple[object, str]:
        """Returns the value of the first of these fields that has one, and its file and line."""
        for name in names:
            value, line = self.fields.get(key(name), (None, 1))
            if value is not None and str(value).strip().lower() not in ("", "-", "null", "none"):
                return value, f"{self.source}:{line}"
        return None, self.source

    def text(self, *names: str) -> str | None:
        value, _ = self.find(*names)
        return None if value is None else str(value).strip()


def read_proposal(
    path: Path, text: str, domain: str, strategy: Strategy, options: ImportOptions, now: datetime
) -> LegacyProposal:
    """Makes a record from the text of an old EVO file."""
    page = _parse_page(text, str(path))
    diffs = [heading for heading in page.sections if key(heading).startswith("diff")]
    hunks = [hunk for heading in diffs for hunk in _hunks_of(_fenced_code(page.sections[heading]))]
    title = page.text("title") or re.sub(r"(?i)^evo-\d+\W*", "", page.heading) or "Untitled"
    themes = _themes(page, hunks, strategy) or [_as_theme(path.stem, strategy)]
    status, remark = _status(page)
    opened = _datetime_field(page, _OPENED, options)
    decided = _datetime_field(page, _DECIDED, options)
    notes = [
        f"Imported from {path.name}.",
        "It had no status." if not status else None,
        "It had no date." if not (opened or decided) else None,
        page.text("note"),
    ]
    is_rejected = status in ("rejected", "reverted")
    proposal = Proposal(
        id=_id_in(path.name) or "",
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
        reverts=_id_in(page.text("reverts") or ""),
        revert_reason=page.text("revert reason"),
        reverted=_datetime_field(page, ("reverted", "reverted at"), options),
        unmuted=_datetime_field(page, ("unmuted",), options),
        expected=_expected(page),
        sections=_sections(page, diffs, is_understood=bool(hunks)),
        patch=_patch_of(hunks, strategy.source),
    )
    return LegacyProposal(path.name, text, proposal)


def _hunks_of(diff: str) -> list[Hunk]:
    """Returns the hunks of a freehand diff, without their headers, whose counts are often wrong."""
    parts = re.split(r"(?m)^@@.*$", _FILE_HEADER.sub("@@", diff))
    hunks = [
        [
            line if line.startswith(("+", "-", " ")) else f" {line}"
            for line in part.strip("\n").split("\n")
            if not line.startswith("\\ ")
        ]
        for part in parts
    ]
    return [hunk for hunk in hunks if any(line[0] != " " for line in hunk)]


def _patch_of(hunks: list[Hunk], path: str) -> bytes:
    lines = [f"--- a/{path}", f"+++ b/{path}"] if hunks else []
    for hunk in hunks:
        lines += [f"@@ -1,{len(_side(hunk, '-'))} +1,{len(_side(hunk, '+'))} @@", *hunk]
    return "".join(f"{line}\n" for line in lines).encode()


def _themes_in(hunks: list[Hunk], strategy: Strategy) -> list[str]:
    """Returns the themes that these hunks touch in today's strategy, whether applied or not."""
    before = after = strategy.text
    for hunk in hunks:
        old, new = _side(hunk, "-"), _side(hunk, "+")
        if changed := _replaced(after, old, new):
            after = changed
        elif changed := _replaced(before, new, old):
            before = changed
    if before != after:
        with suppress(InputError):  # the change would break a rule block
            sides = [parse_strategy(t, strategy.source, strategy.counters) for t in (before, after)]
            patch = Patch.of(Change(strategy.source, before.encode(), after.encode()))
            return themes_of(sides[0], sides[1], patch)
    named = re.findall(r"^.(?:#{2,6} |id: )(.+)", "\n".join(map("\n".join, hunks)), re.MULTILINE)
    return [theme for name in named if (theme := _as_theme(name, strategy))]


def _as_theme(name: str, strategy: Strategy) -> str:
    """Returns a name as a theme: a rule's id as it is, and anything else as a heading's slug."""
    if name.strip() in (rule.id for rule in strategy.rules):
        return name.strip()
    return "-".join(re.findall(r"\w+", name.casefold()))


def _side(hunk: Hunk, sign: str) -> list[str]:
    """Returns the old lines of a hunk if `sign` is `-`, and its new lines if `sign` is `+`."""
    return [line[1:] for line in hunk if line[0] in (" ", sign)]


def _replaced(text: str, old: list[str], new: list[str]) -> str | None:
    """Returns the text with `old` replaced by `new`, or None unless `old` stands exactly once."""
    page = "\n" + text.removesuffix("\n") + "\n"
    was, now = ("\n".join(["", *lines, ""]) for lines in (old, new))
    return page.replace(was, now)[1:] if any(old) and page.count(was) == 1 else None


def _parse_page(text: str, source: str) -> Page:
    header, body = frontmatter.split_located(text, source)
    first_line = text.count("\n", 0, len(text) - len(body)) + 1
    fields = {key(name): (value, header.line_of(name)) for name, value in header.data.items()}
    heading, sections = "", dict[str, str]()
    for level, name, offset, content in _split_at_headings(body):
        line = first_line + offset
        if level == 1 and not heading and key(name) != "diff":
            heading, name = name, _NOTES
        if name != _NOTES:
            fields.setdefault(key(name), (content, line))
        if name == _NOTES or key(name) in ("status", "decision", "metadata", "review"):
            for found in _LABELLED.finditer(content):
                if fields.get(key(found[1]), (None, 1))[0] is None:
                    place = line + content.count("\n", 0, found.start())
                    fields[key(found[1])] = found[2].strip(" \t|*`"), place
        if content.strip():
            sections[name] = f"{sections.get(name, '')}\n\n{content}".strip("\n")
    return Page(source, heading, sections, fields)


def _split_at_headings(body: str) -> Iterator[tuple[int, str, int, str]]:
    """Yields each section's level, heading, line offset and text.

    Headings in fenced code are skipped. Only an unindented fence counts, as a diff may hold fences.
    """
    lines = body.split("\n")
    level, name, start, fence = 0, _NOTES, 0, ""
    for index, line in enumerate(lines):
        if fence:
            fence = "" if line.startswith(fence) and not line.strip("`~ ") else fence
        elif opening := re.match("`{3,}|~{3,}", line):
            fence = opening[0]
        elif found := _HEADING.fullmatch(line):
            yield level, name, start, "\n".join(lines[start:index])
            level, name, start = len(found[1]), found[2].strip(), index + 1
    yield level, name, start, "\n".join([*lines[start:], *([fence] if fence else [])])


def _id_in(text: str) -> str | None:
    found = re.match(r"(?i)evo-(\d{1,6})", text)
    return f"EVO-{int(found[1]):04}" if found else None


def _status(page: Page) -> tuple[Status | None, str | None]:
    """Returns a page's status and the remark that follows it, as in `rejected: too early`."""
    value, where = page.find("status", "decision")
    if value is None:
        return None, None
    found = re.match(r"(?is)\W*(?:status\W+)?([^\W_]+)[\s*`:.,–—-]*(.*)", str(value))
    if not found or found[1].lower() not in _STATUSES:
        remedy = suggestion(str(value).strip().lower(), list(_STATUS_WORDS))
        raise InputError(f"{quoted(value)} is not a status", where=where, remedy=remedy)
    return _STATUSES[found[1].lower()], found[2].strip() or None


def _datetime_field(page: Page, names: tuple[str, ...], options: ImportOptions) -> datetime | None:
    value, where = page.find(*names)
    if value is None or isinstance(value, bool):
        return None
    day = options.date_of(value, where)
    with suppress(ValueError):
        moment = datetime.fromisoformat(str(value).strip())
        return moment if moment.tzinfo else moment.replace(tzinfo=options.zone)
    return datetime.combine(day, time(), options.zone)


def _themes(page: Page, hunks: list[Hunk], strategy: Strategy) -> list[str]:
    listed, _ = page.find("themes")
    if isinstance(listed, list) and listed:  # code worked these out already
        return [str(theme) for theme in listed]
    own = _as_theme(page.text("theme") or "", strategy)
    return list(dict.fromkeys(filter(None, [own, *_themes_in(hunks, strategy)])))


def _expected(page: Page) -> Expectation | None:
    with suppress(ValidationError):  # older records promise in prose
        return Expectation.model_validate(page.find("expected")[0])
    return None


def _fenced_code(section: str) -> str:
    """Returns a section's fenced code, since a list in its prose would read as removed lines."""
    blocks = re.findall(r"^(`{3,}|~{3,}).*\n((?s:.*?))^\1", section, re.MULTILINE)
    return "\n@@\n".join(code for _, code in blocks) if blocks else section


def _sections(page: Page, diffs: list[str], *, is_understood: bool) -> dict[str, str]:
    """Returns the sections to keep. A bare diff is left out, as the record renders its own."""
    sections = {}
    for heading, text in page.sections.items():
        is_bare = re.fullmatch(r"(`{3,})\w*\n(?:(?!\1).*\n)*\1", text)
        if not (heading in diffs and is_understood and is_bare):
            name = f"{heading}, as written" if heading == DIFF else heading
            sections[escape.line(name)] = escape.plain(text)
    return sections
