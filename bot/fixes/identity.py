"""Keeps stored fixes and memory attached to a repository that is renamed, moved or relisted.

A repository on GitHub is known by its id, and a local one by its first commit. Each listed branch
keeps the key that it was first given, and `hunts/places/<key>.json` holds that key's last entry.
"""

import datetime as dt
import re
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath

from bot.errors import CountersignError
from bot.fixes import record as records
from bot.fixes.access import SurveyedRepo, app_for, survey
from bot.fixes.record import Fix
from bot.fixes.repos import RepoEntry, read_repos
from bot.forge.github.inspection import current_name
from bot.git import Git, blob_id
from bot.store.index import Stored
from bot.store.snapshot import Snapshot, Transaction
from bot.text.titles import slug
from bot.workspace.workspace import Workspace

PLACES = "hunts/places"
MEMORIES = "hunts/repos"
_PARALLEL_SURVEYS = 8
_PATCHED_BLOB = re.compile(rb"^index ([0-9a-f]{40,})\.\.", re.MULTILINE)


class Place(Stored):
    """The stored record of the `repos.txt` entry that last had a given storage key."""

    repo: RepoEntry


@dataclass
class IdentifiedRepos:
    """What `identify` found out about the lines of `repos.txt`."""

    found: dict[int, SurveyedRepo] = field(default_factory=dict)
    """The surveyed repositories by line number, each with the key under which it is stored."""
    failed: dict[int, CountersignError] = field(default_factory=dict)
    moved: dict[str, RepoEntry] = field(default_factory=dict)
    """The new entry of each fix whose repository has moved, by the fix's id."""
    notices: dict[str, str] = field(default_factory=dict)
    """A notice for the owner about each folder that now holds another history, by its new key."""

    def current(self, line: RepoEntry) -> RepoEntry:
        """Returns the identified entry for `line`, or else `line` with a key of its own."""
        if line.line in self.found:
            return self.found[line.line].repo
        is_taken = any(found.repo.key == line.key for found in self.found.values())
        return line.model_copy(update={"key": f"line-{line.line}"}) if is_taken else line

    def save(self, workspace: Workspace) -> None:
        def write(state: Transaction) -> None:
            for found in self.found.values():
                state.write(f"{PLACES}/{found.repo.key}.json", Place(repo=found.repo).to_json())
            for fix_id, place in self.moved.items():
                if fix := records.find(state, fix_id):
                    records.move(state, fix, place)
            for key, notice in self.notices.items():
                state.index.announce(f"replaced {key}", notice, workspace.now())

        workspace.store.transact("Follow the listed repositories", write)


def follow_moves(workspace: Workspace) -> None:
    """Brings the stored fixes up to date with where their repositories are now."""
    listed = read_repos(workspace.binding)
    identify(workspace, listed, [line for line in listed if not line.problem]).save(workspace)


def identify(
    workspace: Workspace, listed: Sequence[RepoEntry], asked: Sequence[RepoEntry]
) -> IdentifiedRepos:
    """Surveys the lines `asked`, and matches each to what is stored about it. Writes nothing."""
    result = IdentifiedRepos()

    def ask(line: RepoEntry) -> SurveyedRepo | CountersignError:
        try:
            return survey(workspace, line)
        except CountersignError as error:
            return error

    remote = [line for line in asked if not line.path]
    with ThreadPoolExecutor(_PARALLEL_SURVEYS) as pool:  # only the network is worth overlapping
        answers = dict(zip(remote, pool.map(ask, remote), strict=True))
    for line in asked:
        answer = ask(line) if line.path else answers[line]
        if isinstance(answer, SurveyedRepo):
            result.found[line.line] = answer
        else:
            result.failed[line.line] = answer

    state = workspace.store.read()
    places, fixes = read_places(state), records.everything(state)
    surveyed = [*result.found.values()]
    others = [line for line in listed if line.line not in result.found]
    matcher = _Matcher(workspace, surveyed, others, places.values(), fixes)
    remembered = [*places.values(), *_rebuilt_entries(state, places, fixes, surveyed)]
    taken = {*places, *(PurePosixPath(path).stem for path in state.list(MEMORIES))}
    earlier: dict[int, list[RepoEntry]] = {number: [] for number in result.found}
    for old in remembered:
        if match := matcher.find(old):
            earlier[match.repo.line].append(old)
    folders = {old.path for old in remembered if old.path and not matcher.find(old)}
    for number, found in result.found.items():
        repo = _with_lasting_key(found.repo, earlier[number], taken, listed)
        result.found[number] = SurveyedRepo(repo, found.tips)
        if repo.path in folders and not earlier[number]:
            result.notices[repo.key] = (
                f"{repo.name} has another first commit, so it is hunted as a new repository. "
                "If you only rewrote its history, fixes that you rejected may be proposed again. "
                "`countersign fixes list --all` still shows them."
            )

    for fix in fixes:
        if match := matcher.find(fix.repo, fix.base):
            place = _moved_entry(fix, result.found[match.repo.line])
            if place != fix.repo:
                result.moved[fix.id] = place
    return result


def read_places(state: Snapshot) -> dict[str, RepoEntry]:
    """Returns the last stored entry of each key. An unreadable file is set aside."""
    files = state.read_all(path for path in state.list(PLACES) if path.endswith(".json"))
    places = state.load_each(files, lambda path: Place.from_json(files[path], path).repo)
    return {place.key: place for place in places.values()}


class _Matcher:
    """Finds which line of today's list a stored repository and branch has become."""

    def __init__(
        self,
        workspace: Workspace,
        lines: Sequence[SurveyedRepo],
        unasked: Sequence[RepoEntry],
        places: Iterable[RepoEntry],
        fixes: Sequence[Fix],
    ) -> None:
        self._lines = lines
        self._workspace, self._unasked, self._fixes = workspace, unasked, fixes
        self._heads = {fix.repo.path: fix.head for fix in fixes if fix.head}
        self._has, self._redirects = cache(_has_commit), cache(self._is_redirected)
        known = {line.repo.line for place in places if (line := self._unmoved(place))}
        self._new_lines = [line for line in lines if line.repo.line not in known]

    def find(self, old: RepoEntry, commit: str | None = None) -> SurveyedRepo | None:
        """Returns today's line for the stored entry `old`, matched by its `uid` or by `commit`."""
        if line := self._unmoved(old):
            return line
        if any(map(old.is_same_as, self._unasked)):
            return None
        return min(
            (line for line in self._new_lines if self._is_same_repo(old, commit, line.repo)),
            key=lambda line: (line.repo.branch != old.branch, line.repo.name != old.name),
            default=None,
        )

    def _unmoved(self, old: RepoEntry) -> SurveyedRepo | None:
        by_name = old.model_copy(update={"uid": None})
        for line in self._lines:
            if by_name.is_same_as(line.repo) and self._is_same_repo(old, None, line.repo):
                return line
        return None

    def _is_same_repo(self, old: RepoEntry, commit: str | None, new: RepoEntry) -> bool:
        """Whether two entries are one repository, whatever their branches."""
        if (old.path is None) != (new.path is None):
            return False
        if not old.uid and (old.name.lower(), old.path) == (new.name.lower(), new.path):
            return True
        if not new.path:
            return old.uid == new.uid if old.uid else self._redirects(old.name, new)
        commit = old.uid or commit
        if not (old.uid == new.uid or self._has(new.path, commit)):
            return self._is_rewritten(old, new.path)
        # Projects made from one template share a first commit. So while the old folder is still
        # there, the new one must be listed in the same words, or hold one of our fixes.
        has_moved = old.path == new.path or not self._has(old.path, commit)
        return has_moved or old.typed == new.typed or self._has(new.path, self._heads.get(old.path))

    def _is_rewritten(self, old: RepoEntry, folder: str) -> bool:
        """Whether `folder` is `old` with a rewritten history, shown by a file a fix patched."""
        if old.path != folder or any(line.repo.uid == old.uid for line in self._lines):
            return False
        patches = (fix.patch for fix in self._fixes if fix.repo.is_same_as(old))
        blobs = {blob.decode() for patch in patches for blob in _PATCHED_BLOB.findall(patch)}
        return any(Git(Path(folder)).resolve(f"{b}^{{blob}}") for b in blobs - {blob_id(b"")})

    def _is_redirected(self, old_name: str, new: RepoEntry) -> bool:
        """Whether GitHub redirects the old name to `new`. Only a token for `new` can see that."""
        name = current_name(old_name, new.name, app_for(self._workspace, new))
        return (name or "").lower() == new.name.lower()


def _has_commit(folder: str | None, commit: str | None) -> bool:
    if folder and commit and Path(folder).is_dir():
        with suppress(CountersignError):  # it is no longer a repository
            return bool(Git(Path(folder)).resolve(f"{commit}^{{commit}}"))
    return False


class _MemoryFields(Stored):
    last_hunted: dt.date | None = None
    base: str | None = None


class _VerdictFields(Stored):
    repo: str


def _rebuilt_entries(
    state: Snapshot, places: Iterable[str], fixes: Sequence[Fix], lines: Sequence[SurveyedRepo]
) -> list[RepoEntry]:
    """Rebuilds the entry of each remembered repository that has no file in `hunts/places`."""
    by_key = {fix.repo.key: fix.repo for fix in fixes} | {s.repo.key: s.repo for s in lines}
    found = []
    for key in sorted({PurePosixPath(p).stem for p in state.list(MEMORIES)} - {*places}):
        if key in by_key and (by_key[key].uid or not by_key[key].path):
            found.append(by_key[key])
            continue
        with suppress(CountersignError):  # `doctor` names a damaged file
            path = f"{MEMORIES}/{key}.json"
            memory = _MemoryFields.from_json(state.require(path), path)
            path = f"hunts/{memory.last_hunted}/{key}.json"
            if not (old := by_key.get(key)):
                name = _VerdictFields.from_json(state.require(path), path).repo
                folder = None if "/" in name else ""  # a name with no owner is local
                old = RepoEntry(line=0, typed=name, name=name, key=key, path=folder)
            commit = memory.base or next((fix.base for fix in fixes if fix.repo.key == key), None)
            found.append(old if old.path is None else old.model_copy(update={"uid": commit}))
    return found


def _with_lasting_key(
    repo: RepoEntry, earlier: Sequence[RepoEntry], taken: set[str], listed: Sequence[RepoEntry]
) -> RepoEntry:
    """Returns `repo` with the key under which it was stored before, and its former names."""
    old = min(
        earlier,
        key=lambda old: (not old.aliases, not old.is_same_as(repo), old.branch != repo.branch),
        default=None,
    )
    key = old.key if old else repo.key
    if not old and key in taken:
        key = slug(f"{repo.key} {repo.uid} {repo.branch}")
    in_use = {name.lower() for line in listed for name in line.names}
    former = [name for name in (old.names if old else ()) if name.lower() not in in_use]
    aliases = tuple(dict.fromkeys([repo.key, *former]))
    return repo.model_copy(update={"key": key, "aliases": aliases})


def _moved_entry(fix: Fix, match: SurveyedRepo) -> RepoEntry:
    """Returns a fix's repository entry after a move, keeping the fix's mode and key."""
    new = match.repo.model_dump(include={"typed", "name", "path", "uid", "aliases"})
    # A fix moves to the newly listed branch only if its own is gone, or the fix was rejected.
    if fix.repo.branch not in match.tips or fix.is_rejected:
        new["branch"] = match.repo.branch
    return fix.repo.model_copy(update=new)
