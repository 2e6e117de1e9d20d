"""Carries a plan out, and commits what `init` wrote and nothing of the owner's."""

import json
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from bot import __version__
from bot.admin.init.plan import Plan, digest
from bot.errors import InputError
from bot.files import replace_whole
from bot.git import BOT, Git
from bot.settings.load import FILE_NAME

# JOINED: Writes into the owner's folder so that a kill or a full disk spoils nothing there.


def create_repository(root: Path) -> None:
    """Built aside and moved in whole: half a `.git` would send git to a repository above."""
    aside = root / ".git.new"
    shutil.rmtree(aside, ignore_errors=True)
    Git(root).run("init", "--quiet", "--initial-branch=main", aside.name)
    (aside / ".git").rename(root / ".git")
    aside.rmdir()


class Journal:
    """What is written and not yet committed, which a rerun would otherwise take for the owner's."""

    def __init__(self, git: Git) -> None:
        self._root = git.path
        self._path = git.path / git.run("rev-parse", "--git-path", "countersign-init.json")

    def left_over(self) -> dict[str, bytes | None]:
        """The files that are still as a run that was cut off wrote them. None: it removed one."""
        noted = {}
        with suppress(FileNotFoundError, ValueError):
            noted = json.loads(self._path.read_bytes())
        files = {path: self._root / path for path in noted}
        found = {
            path: file.read_bytes() if file.is_file() else None for path, file in files.items()
        }
        return {path: content for path, content in found.items() if _mark(content) == noted[path]}

    def begin(self, files: Mapping[str, bytes | None]) -> None:
        marks = {path: _mark(content) for path, content in files.items()}
        replace_whole(self._path, json.dumps(marks).encode())

    def end(self) -> None:
        self._path.unlink(missing_ok=True)


def _mark(content: bytes | None) -> str | None:
    return None if content is None else digest(content)


Say = Callable[[str], None]


def require_repository_root(root: Path) -> None:
    """Guards against starting a second repository, by mistake, in a folder of the first."""
    outer = next((folder for folder in root.parents if (folder / ".git").exists()), None)
    if outer and not (root / ".git").exists():
        raise InputError(
            f"this folder is inside the repository {outer}",
            where=str(root),
            remedy="Run this at that repository's top, or name a folder for a new one.",
        )


def apply(plan: Plan, say: Say) -> None:
    plan.root.mkdir(parents=True, exist_ok=True)
    git = Git(plan.root)
    if not (plan.root / ".git").exists():
        create_repository(plan.root)
    journal = Journal(git)
    wholly_ours = journal.left_over() | plan.files
    # Committing one of these would commit the owner's unfinished work with it.
    unfinished = [
        path
        for path in dict.fromkeys([*plan.edits, FILE_NAME])
        if path not in wholly_ours and _is_uncommitted(git, path)
    ]
    changes = wholly_ours | plan.edits
    journal.begin({path: changes[path] for path in changes if path not in unfinished})
    for path, content in changes.items():
        if verb := _write(plan, path, content):
            say(f"{verb:8}{path}")
    for path, note in plan.kept.items():
        say(f"kept    {path}: {note}")

    ours = [path for path in changes if path not in unfinished and _is_uncommitted(git, path)]
    if ours:
        _commit(git, ours)
    journal.end()
    say(f"Committed in {plan.root}." if ours else "Nothing to commit: it is up to date.")
    for path in unfinished:
        say(f"{path} holds changes of your own, so it is left for you to commit.")


def _write(plan: Plan, path: str, content: bytes | None) -> str | None:
    present, file = plan.read(path), plan.root / path
    if present == content:
        return None
    if content is None:
        file.unlink()
        return "removed"
    replace_whole(file, content)
    return "wrote" if present is None else "updated"


def _is_uncommitted(git: Git, path: str) -> bool:
    return bool(git.run("status", "--porcelain", "--ignored", "--untracked-files", "--", path))


def _commit(git: Git, paths: list[str]) -> None:
    if git.attempt("var", "GIT_COMMITTER_IDENT").returncode:  # a new machine has no identity yet
        identity: dict[str, str] = {}
        for role in ("AUTHOR", "COMMITTER"):
            identity |= {f"GIT_{role}_NAME": BOT.name, f"GIT_{role}_EMAIL": BOT.email}
        git = Git(git.path, environment=identity)
    # Unlike `add`, this takes a file that is ignored, as wheels often are, or already removed.
    git.run("update-index", "--add", "--remove", "--", *paths)
    git.run("commit", "--quiet", "--message", f"Set up Countersign {__version__}", "--", *paths)
