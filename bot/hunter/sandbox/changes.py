"""Turns what a sandbox left in a checkout into a patch.

Git is never shown that checkout: it would read nested repositories' settings, and wait for ever
on a FIFO named .gitignore. We walk it ourselves and give git plain copies of what changed.
"""

import hashlib
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from bot.errors import Refused
from bot.git import Git
from bot.hunter.sandbox.disk import read_regular
from bot.hunter.sandbox.mirror import SUBMODULE, Baseline, Entry

LARGEST_PATCH = 5 * 1024 * 1024
MOST_FILES = 1000
CACHES = frozenset(
    "__pycache__ node_modules .pytest_cache .mypy_cache .ruff_cache .hypothesis .tox .nox .venv "
    ".coverage .nyc_output".split()
)
_BUILDS_INTO_TARGET = ("Cargo.toml", "pom.xml")
_LINK = "120000"
_NO_USER_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "XDG_CONFIG_HOME": os.devnull,
    "GIT_DIFF_OPTS": "",
    "GIT_LITERAL_PATHSPECS": "0",  # check-ignore refuses it
}

Found = dict[str, os.DirEntry[str]]


def untracked(work: Path, baseline: Baseline) -> frozenset[str]:
    """The topmost files and folders in `work` that the commit doesn't have."""
    known = baseline.folders | baseline.entries.keys() | {".git"}
    return frozenset(
        path
        for folder in ("", *baseline.folders)
        for path, _ in _children(work, folder)
        if path not in known
    )


def make_patch(work: Path, baseline: Baseline, installed: Collection[str]) -> bytes:
    """Everything in `work` that differs from the commit, but for `installed` paths."""
    with tempfile.TemporaryDirectory(prefix="countersign-patch-") as name:
        scratch = Path(name)
        baseline.write_git_folder(scratch / "git", baseline.objects)
        try:
            found = dict(_walk(work, baseline, installed))
            changed = _changed(found, baseline, _git(scratch, "rules"))
            git = _git(scratch, "changed")
            _copy(changed, git.path)
        except OSError as error:
            what = f"The checkout can't be read: {error.strerror}"
            raise Refused(what, reason="patch-unreadable") from None
        tracked = (path for path, entry in baseline.entries.items() if entry.mode != SUBMODULE)
        deleted = [path for path in tracked if path not in found]
        if not changed and not deleted:
            return b""
        git.run("read-tree", baseline.commit)
        git.run("update-index", "--force-remove", "-z", "--stdin", stdin=_listed(deleted))
        git.run("update-index", "--add", "--replace", "-z", "--stdin", stdin=_listed(changed))
        patch = git.output("diff-index", "--cached", "--binary", "--no-renames", baseline.commit)
    if len(patch) > LARGEST_PATCH:
        raise _too_large()
    return patch


def _git(scratch: Path, name: str) -> Git:
    (scratch / name).mkdir()
    places = {"GIT_DIR": str(scratch / "git"), "GIT_WORK_TREE": str(scratch / name)}
    return Git(scratch / name, environment=_NO_USER_SETTINGS | places)


def _children(work: Path, folder: str) -> list[tuple[str, os.DirEntry[str]]]:
    with os.scandir(work / folder) as entries:
        return [(f"{folder}/{entry.name}" if folder else entry.name, entry) for entry in entries]


def _walk(
    work: Path, baseline: Baseline, installed: Collection[str]
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """The regular files and links that could belong in a patch."""
    pending = [""]
    while pending:
        for path, entry in _children(work, pending.pop()):
            tracked = baseline.entries.get(path)
            if tracked and tracked.mode == SUBMODULE:
                continue
            is_new = not tracked and path not in baseline.folders
            if is_new and (path in installed or _is_litter(path, entry)):
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append(path)
            elif entry.is_symlink() or entry.is_file():
                yield path, entry


def _is_litter(path: str, entry: os.DirEntry[str]) -> bool:
    name, place = entry.name, Path(entry.path)
    if name in CACHES or name.lower() == ".git" or name.endswith((".pyc", ".egg-info")):
        return True
    if not entry.is_dir(follow_symlinks=False):
        return False
    # Elsewhere, "target" is an ordinary name for a package.
    if name == "target" and (
        path == name or any(os.path.lexists(place.with_name(m)) for m in _BUILDS_INTO_TARGET)
    ):
        return True
    return any(os.path.lexists(place / mark) for mark in (".git", "pyvenv.cfg", "CACHEDIR.TAG"))


def _changed(found: Found, baseline: Baseline, rules: Git) -> Found:
    new = [path for path in found if path not in baseline.entries]
    paths = {path for path in found.keys() - new if _differs(found[path], baseline.entries[path])}
    if new:
        _copy({p: e for p, e in found.items() if e.name == ".gitignore"}, rules.path)
        asked = _listed(f"./{path}" for path in new)  # a leading colon would mean something else
        done = rules.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=asked)
        if done.returncode > 1:
            raise rules.failure("check-ignore", done)
        paths |= set(new) - {path[2:] for path in os.fsdecode(done.stdout).split("\0")}
    return {path: found[path] for path in sorted(paths)}


def _differs(file: os.DirEntry[str], was: Entry) -> bool:
    if _mode(file) != was.mode or file.stat(follow_symlinks=False).st_size != was.size:
        return True
    header = b"blob %d\0" % was.size
    return hashlib.sha1(header + _content(file), usedforsecurity=False).hexdigest() != was.blob


def _mode(file: os.DirEntry[str]) -> str:
    if file.is_symlink():
        return _LINK
    return "100755" if file.stat().st_mode & 0o100 else "100644"


def _content(file: os.DirEntry[str]) -> bytes:
    if file.is_symlink():
        return os.readlink(os.fsencode(file.path))  # noqa: PTH115 (a Path would tidy the target)
    content = read_regular(Path(file.path), file.stat().st_size)
    if content is None:
        raise OSError(0, f"{file.name} is locked")
    return content


def _copy(files: Found, folder: Path) -> None:
    size = sum(file.stat(follow_symlinks=False).st_size for file in files.values())
    # A small change to a large file still makes a small patch.
    if len(files) > MOST_FILES or size > 20 * LARGEST_PATCH:
        raise _too_large()
    for path, file in files.items():
        target = folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if file.is_symlink():
            target.symlink_to(os.fsdecode(_content(file)))
        else:
            target.write_bytes(_content(file))
            target.chmod(int(_mode(file)[-3:], 8))


def _listed(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def _too_large() -> Refused:
    return Refused(
        f"The changes come to more than {MOST_FILES} files or {LARGEST_PATCH >> 20} MB",
        remedy="Remove generated files from the checkout.",
        reason="patch-too-large",
    )
