"""The one record type that every kind of proposal shares, and its Markdown form."""

import re
from datetime import date, datetime
from typing import Literal

from pydantic import Field, ValidationError

from bot.forge.protocol import BRANCH_PREFIX
from bot.git import blob_id
from bot.store.index import Stored, damaged
from bot.tasks.machine import Action
from bot.tasks.task import Task
from bot.text import escape, frontmatter

Status = Literal[
    "open", "postponed", "applied", "rejected", "stale", "muted", "escalated", "reverted"
]
Kind = Literal["strategy", "task"]
WEEKS_JUDGED = "weeks-judged"
DIFF = "Diff"
# Fenced blocks are matched too, so that a heading quoted in one starts no section.
_FENCE_OR_HEADING = re.compile(r"^(`{3,})\w*\n(?s:.*?)^\1$|^## (?P<heading>.+)\n", re.MULTILINE)


class Expectation(Stored):
    """What the change should bring about, in terms that code can check."""

    measure: str
    """A metric expression, or WEEKS_JUDGED."""
    direction: Literal["up", "down"]
    date: date
    tag: str | None = None
    rules: list[str] = []
    """The rules that the change adds or alters."""
    outcome: Literal["met", "missed", "too little data"] | None = None
    figures: str | None = None
    """What was measured before and after, in a sentence."""

    def describe(self) -> str:
        what = "the share of weeks with a verdict" if self.measure == WEEKS_JUDGED else self.measure
        scope = f" for the tag {self.tag}" if self.tag else ""
        return f"{what}{scope} goes {self.direction} by {self.date}"


class TaskChange(Stored):
    id: str
    action: Action
    by: str
    content: Task
    """As it is to be afterwards, wherever it goes."""


class Proposal(Stored):
    id: str = ""
    kind: Kind = "strategy"
    domain: str
    """Empty for a task."""
    path: str
    title: str
    status: Status = "open"
    theme: str
    themes: list[str] = []
    """Every theme that it touches; `theme` is the first."""
    base_commit: str
    base_blob: str
    week: str | None = None
    """The ISO week whose quota it used."""
    opened: datetime
    decided: datetime | None = None
    decided_by: str | None = None
    reason_if_rejected: str | None = None
    note: str | None = None
    """Why it is postponed, muted or stale, or how it came to be applied."""
    reverts: str | None = None
    revert_reason: str | None = None
    reverted: datetime | None = None
    unmuted: datetime | None = None
    """From then on, this rejection no longer counts towards a mute."""
    still_counts_for: list[str] = []
    """The exceptions to that: its other themes, which nobody has unmuted."""
    expected: Expectation | None = None
    task: TaskChange | None = None
    linked: list[str] = []
    """Proposals in other domains for the same finding on a rule of the same shape."""
    pull: int | None = None
    url: str | None = None
    merge_commit: str | None = None

    sections: dict[str, str] = Field(default={}, exclude=True)
    """Markdown by heading, already escaped."""
    patch: bytes = Field(default=b"", exclude=True)
    """Exact, line ends and all. It is stored beside the record, and shown under Diff."""

    @property
    def branch(self) -> str:
        return BRANCH_PREFIX + self.id

    @property
    def stamp(self) -> str:
        """Tells this proposal from one that had the same id in a state that was lost."""
        origin = f"{self.opened.timestamp()} {self.base_commit} {self.title}"
        return f"{self.id} {blob_id(origin.encode(errors='replace'))[:12]}"

    @property
    def headline(self) -> str:
        return escape.unlinked(escape.line(f"{self.id}: {self.title}", 120))

    @property
    def diff(self) -> str:
        """The patch's hunks, for reading."""
        text = self.patch.decode(errors="replace").replace("\r\n", "\n")
        return text[text.find("\n@@") + 1 :]

    def to_markdown(self) -> str:
        sections = self.sections | {DIFF: escape.code_block(self.diff, "diff")}
        body = "".join(f"\n## {heading}\n\n{text}\n" for heading, text in sections.items())
        title = f"# {escape.markdown_line(self.headline)}\n"
        return frontmatter.join(self.model_dump(mode="json"), title + body)

    @classmethod
    def parse(cls, text: str, patch: bytes, source: str) -> "Proposal":
        fields, body = frontmatter.split(text, source)
        sections = _sections(body)
        sections.pop(DIFF, None)
        try:
            return cls.model_validate(fields | {"sections": sections, "patch": patch})
        except ValidationError as error:
            raise damaged(error, source) from None


def _sections(body: str) -> dict[str, str]:
    found = [match for match in _FENCE_OR_HEADING.finditer(body) if match["heading"]]
    ends = [*(match.start() for match in found[1:]), len(body)]
    return {
        m["heading"]: body[m.end() : end].strip("\n") for m, end in zip(found, ends, strict=False)
    }


def iso_week(day: date) -> str:
    return f"{day:%G-W%V}"
