"""The one record type that every kind of proposal shares, and its Markdown form."""

import re
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from typing import Literal

from pydantic import Field, ValidationError

from bot.errors import InputError
from bot.forge.protocol import BRANCH_PREFIX
from bot.git import blob_id
from bot.proposals.patch import is_patch
from bot.store.index import RESTORE_REMEDY, Stored, damaged_record
from bot.store.snapshot import Snapshot, Transaction
from bot.store.store import Store
from bot.tasks.machine import Action
from bot.tasks.task import Task
from bot.text import escape, frontmatter
from bot.text.decode import decode_utf8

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
            raise damaged_record(error, source) from None


def _sections(body: str) -> dict[str, str]:
    found = [match for match in _FENCE_OR_HEADING.finditer(body) if match["heading"]]
    ends = [*(match.start() for match in found[1:]), len(body)]
    return {
        m["heading"]: body[m.end() : end].strip("\n") for m, end in zip(found, ends, strict=False)
    }


def iso_week(day: date) -> str:
    return f"{day:%G-W%V}"


# JOINED: Where proposals are kept in the state.

_RECORD = re.compile(r"/([A-Z]+-\d+)\.md$")


def proposal_path(proposal: Proposal) -> str:
    return f"{_folder(proposal.domain)}/{proposal.id}.md"


def save(state: Transaction, proposal: Proposal, *, watch: bool | None = None) -> None:
    """`watch` says whether the gate should keep looking at it; None leaves that as it is."""
    path = proposal_path(proposal)
    state.write(path, proposal.to_markdown())
    state.write(_patch_path(path), proposal.patch)
    if watch:
        state.index.open[proposal.id] = path
    elif watch is not None:
        state.index.open.pop(proposal.id, None)


def unwatch(store: Store, proposal: Proposal) -> None:
    store.transact(f"Finish with {proposal.id}", lambda s: s.index.open.pop(proposal.id, None))


def reload(state: Snapshot, proposal: Proposal) -> Proposal:
    return read_proposal(state, proposal_path(proposal))


def in_domain(state: Snapshot, domain: str) -> list[Proposal]:
    """Oldest first."""
    return load_proposals(state, _records_in(state, _folder(domain)))


def of_task(state: Snapshot, task_id: str) -> list[Proposal]:
    return [proposal for proposal in in_domain(state, "") if proposal.theme == task_id]


def load_all(state: Snapshot) -> list[Proposal]:
    return sorted(load_proposals(state, _all_paths(state)), key=lambda p: (p.opened, p.id))


def find(state: Snapshot, typed: str) -> Proposal:
    """By id, as people type it: `EVO-0007`, `evo-7` or `7`."""
    parts = re.fullmatch(r"([A-Z]+)?-?(\d{1,9})", typed.strip().upper())
    if parts and (path := path_for_id(state, f"{parts[1] or 'EVO'}-{int(parts[2]):04}")):
        return read_proposal(state, path)
    raise InputError(
        f"there is no proposal {typed!r}", remedy="`countersign proposals list` shows them."
    )


def path_for_id(state: Snapshot, proposal_id: str) -> str | None:
    return next((path for path in _all_paths(state) if path.endswith(f"/{proposal_id}.md")), None)


def is_proposal_path(path: str) -> bool:
    """Whether a path in the state is a proposal's record."""
    return bool(_RECORD.search(path))


def read_proposal(state: Snapshot, path: str) -> Proposal:
    """Reads one proposal. Raises if its record or its patch is missing or damaged."""
    text = decode_utf8(state.require(path), path)
    return Proposal.parse(text, _checked_patch(state, _patch_path(path), {}), path)


def load_proposals(state: Snapshot, paths: Iterable[str]) -> list[Proposal]:
    """Reads many proposals, and sets aside each file that can't be read.

    A record whose patch is unreadable is still returned, without one, so that it counts towards
    quotas and mutes.
    """
    pairs = {path: _patch_path(path) for path in paths}
    files = state.read_all(filter(state.exists, [*pairs, *pairs.values()]))

    def parse(path: str) -> Proposal:
        text = decode_utf8(files.get(path) or state.require(path), path)
        patches = state.load_each([pairs[path]], lambda each: _checked_patch(state, each, files))
        return Proposal.parse(text, patches.get(pairs[path], b""), path)

    return [*state.load_each(pairs, parse).values()]


def _checked_patch(state: Snapshot, path: str, fetched: Mapping[str, bytes]) -> bytes:
    content = fetched[path] if path in fetched else state.require(path)
    if content and not is_patch(content):  # an imported record may have had no diff
        raise InputError("this patch can't be read", where=path, remedy=RESTORE_REMEDY)
    return content


def _all_paths(state: Snapshot) -> list[str]:
    folders = [_folder(domain) for domain in (*state.folders("domains"), "")]
    return [path for folder in folders for path in _records_in(state, folder)]


def _records_in(state: Snapshot, folder: str) -> list[str]:
    return [path for path in state.list(folder) if is_proposal_path(path)]


def _folder(domain: str) -> str:
    return f"domains/{domain}/data/evolution" if domain else "todo/proposals"


def _patch_path(path: str) -> str:
    return f"{path.removesuffix('.md')}.patch"
