"""A fix's record: `hunts/fixes/<repo>/FIX-NNNN.json`, with its patch beside it."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from bot.fixes.repos import Listed
from bot.forge.protocol import BRANCH_PREFIX
from bot.git import Author
from bot.proof.result import Proof
from bot.store.index import Stored
from bot.store.snapshot import Snapshot, Transaction
from bot.text import escape

Recommendation = Literal["needs-review", "auto-merge"]


class Fix(Stored):
    id: str = ""
    repo: Listed
    status: Literal["held", "open", "merged", "closed"] = "open"
    """`held`: it waits for room under the cap on open pull requests."""
    title: str
    bug: str
    remedy: str
    recommendation: Recommendation
    proof: Proof
    risks: list[str]
    base: str
    """The commit that it was proven on."""
    author: Author
    opened: datetime
    decided: datetime | None = None
    reason_if_closed: str | None = None
    head: str | None = None
    """The proven commit. No other head is ever merged by the gate."""
    url: str | None = None
    awaits_gate: bool = True
    """False once it is known that only a human can merge it."""
    gate_reason: str = ""
    origin: str | None = None
    """The catch that it came from and its place there, so a rerun knows its own record."""

    patch: bytes = Field(default=b"", exclude=True)

    @property
    def branch(self) -> str:
        return BRANCH_PREFIX + self.id

    @property
    def headline(self) -> str:
        return escape.unlinked(escape.line(self.title, 100))

    @property
    def path(self) -> str:
        return f"hunts/fixes/{self.repo.folder}/{self.id}.json"


def save(state: Transaction, fix: Fix) -> None:
    state.write(fix.path, fix.to_json())
    state.write(_patch_path(fix.path), fix.patch)
    if fix.status in ("held", "open"):
        state.index.fixes[fix.id] = fix.path
    elif state.index.fixes.pop(fix.id, None):
        state.index.count(fix.status)


def reload(state: Snapshot, fix: Fix) -> Fix:
    return _load(state, [fix.path])[0]


def undecided(state: Snapshot) -> list[Fix]:
    """Open or held, oldest first."""
    return _load(state, [*state.index.fixes.values()])


def of_repo(state: Snapshot, repo: Listed) -> list[Fix]:
    """Oldest first."""
    return [fix for fix in in_folder(state, repo.folder) if fix.repo.is_same_as(repo)]


def in_folder(state: Snapshot, folder: str) -> list[Fix]:
    return _load(state, [p for p in state.list(f"hunts/fixes/{folder}") if p.endswith(".json")])


def _load(state: Snapshot, paths: list[str]) -> list[Fix]:
    files = state.read_all([*paths, *map(_patch_path, paths)])
    fixes = [Fix.from_json(files[path], path) for path in paths]
    for fix, path in zip(fixes, paths, strict=True):
        fix.patch = files[_patch_path(path)]
    return fixes


def _patch_path(path: str) -> str:
    return f"{path.removesuffix('.json')}.patch"
