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

FOLDER = "hunts/fixes"
Recommendation = Literal["needs-review", "auto-merge"]


class Fix(Stored):
    id: str = ""
    repo: Listed
    status: Literal["held", "open", "merged", "closed", "stale", "dropped"] = "open"
    """`closed` and `dropped` are the owner's rejections, of a pull request and of a held fix.
    `stale` is nobody's: a bot closed it, or it no longer applies. It may be filed again."""
    held_for: list[str] = []
    """Why a human must read it before it is pushed. A held fix with none waits for room."""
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
    def is_undecided(self) -> bool:
        return self.status in ("held", "open")

    @property
    def branch(self) -> str:
        return BRANCH_PREFIX + self.id

    @property
    def headline(self) -> str:
        return escape.unlinked(escape.line(self.title, 100))

    @property
    def path(self) -> str:
        return f"{FOLDER}/{self.repo.folder}/{self.id}.json"


def save(state: Transaction, fix: Fix) -> None:
    """Writes the record and its patch, and keeps the index and the tallies in step."""
    stored = state.read(fix.path)
    before = Fix.from_json(stored, fix.path) if stored else None
    state.write(fix.path, fix.to_json())
    state.write(_patch_path(fix.path), fix.patch)
    if fix.is_undecided:
        state.index.fixes[fix.id] = fix.path
    else:
        state.index.fixes.pop(fix.id, None)
    if before and before.status != fix.status:
        for each, change in ((before, -1), (fix, 1)):
            if not each.is_undecided:
                state.index.count(each.status, change)


def reload(state: Snapshot, fix: Fix) -> Fix:
    return load(state, fix.path)


def load(state: Snapshot, path: str) -> Fix:
    """Reads one fix. Raises if its record or its patch is missing or damaged."""
    fix = Fix.from_json(state.require(path), path)
    fix.patch = state.require(_patch_path(path))
    return fix


def find(state: Snapshot, fix_id: str) -> Fix | None:
    """The fix with this id, decided or not. Raises if it is there and can't be read."""
    paths = (f"{FOLDER}/{folder}/{fix_id}.json" for folder in state.folders(FOLDER))
    path = state.index.fixes.get(fix_id) or next(filter(state.exists, paths), None)
    return load(state, path) if path else None


def undecided(state: Snapshot) -> list[Fix]:
    """The fixes that are open or held, oldest first. An unreadable one is set aside."""
    return _load_each(state, [*state.index.fixes.values()])


def of_repo(state: Snapshot, repo: Listed) -> list[Fix]:
    """Oldest first."""
    return [fix for fix in in_folder(state, repo.folder) if fix.repo.is_same_as(repo)]


def in_folder(state: Snapshot, folder: str) -> list[Fix]:
    return _load_each(state, [p for p in state.list(f"{FOLDER}/{folder}") if p.endswith(".json")])


def everything(state: Snapshot) -> list[Fix]:
    """Every fix that can be read, oldest first."""
    fixes = [fix for folder in state.folders(FOLDER) for fix in in_folder(state, folder)]
    return sorted(fixes, key=lambda fix: (len(fix.id), fix.id))


def _load_each(state: Snapshot, paths: list[str]) -> list[Fix]:
    files = state.read_all(filter(state.exists, [*paths, *map(_patch_path, paths)]))

    def parse(path: str) -> Fix:
        fix = Fix.from_json(files.get(path) or state.require(path), path)
        fix.patch = files.get(_patch_path(path)) or state.require(_patch_path(path))
        return fix

    return [*state.load_each(paths, parse).values()]


def _patch_path(path: str) -> str:
    return f"{path.removesuffix('.json')}.patch"
