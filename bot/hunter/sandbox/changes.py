"""Turns what a sandbox left in a checkout into a patch.

Git is never shown that checkout: it would read nested repositories' settings, and wait for ever
on a FIFO named .gitignore. We walk it ourselves and give git plain copies of what changed.
"""

import os
import tempfile
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from bot.errors import Refused
from bot.git import Git
from bot.hunter.sandbox.disk import read_regular
from bot.hunter.sandbox.mirror import SUBMODULE, BaseCommit, TreeEntry
from bot.languages import LANGUAGES, all_names

LARGEST_PATCH = 5 * 1024 * 1024
MOST_FILES = 1000
CACHES = all_names(lambda each: each.caches)
_LINK = "120000"
_NO_USER_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "XDG_CONFIG_HOME": os.devnull,
    "GIT_DIFF_OPTS": "",
    "GIT_LITERAL_PATHSPECS": "0",  # check-ignore refuses it
}

_Files = dict[str, os.DirEntry[str]]


def untracked(work: Path, base: BaseCommit) -> frozenset[str]:
    """Returns the topmost files and folders in `work` that the commit doesn't have."""
    known = base.folders | base.entries.keys() | {".git"}
    return frozenset(
        path
        for folder in ("", *base.folders)
        for path, _ in _children(work, folder)
        if path not in known
    )


def make_patch(work: Path, seed: Path, base: BaseCommit, installed: Collection[str]) -> bytes:
    """Returns a patch of all that differs from the commit in `work`, except `installed` paths.

    `seed` holds the commit's files as git checked them out, converted by any .gitattributes.
    """
    with tempfile.TemporaryDirectory(prefix="countersign-patch-") as name:
        scratch = Path(name)
        base.write_git_folder(scratch / "git", base.objects)
        try:
            found = _walk(work, base, installed)
            changed = _changed_files(found, seed, base, _scratch_git(scratch, "rules"))
            git = _scratch_git(scratch, "changed")
            _copy(changed, git.path)
        except OSError as error:
            what = f"The checkout can't be read: {error.strerror}"
            raise Refused(what, reason="patch-unreadable") from None
        tracked = (path for path, entry in base.entries.items() if entry.mode != SUBMODULE)
        deleted = [path for path in tracked if path not in found]
        if not changed and not deleted:
            return b""
        git.run("read-tree", base.commit)
        git.run("update-index", "--force-remove", "-z", "--stdin", stdin=_nul_ended(deleted))
        git.run("update-index", "--add", "--replace", "-z", "--stdin", stdin=_nul_ended(changed))
        patch = git.output("diff-index", "--cached", "--binary", "--no-renames", base.commit)
    if len(patch) > LARGEST_PATCH:
        raise _too_large()
    return patch


def _scratch_git(scratch: Path, name: str) -> Git:
    """Returns git with a new, empty work tree under `scratch`, and none of the user's settings."""
    (scratch / name).mkdir()
    places = {"GIT_DIR": str(scratch / "git"), "GIT_WORK_TREE": str(scratch / name)}
    return Git(scratch / name, environment=_NO_USER_SETTINGS | places)


def _children(work: Path, folder: str) -> list[tuple[str, os.DirEntry[str]]]:
    with os.scandir(work / folder) as entries:
        return [(f"{folder}/{entry.name}" if folder else entry.name, entry) for entry in entries]


def _walk(work: Path, base: BaseCommit, installed: Collection[str]) -> _Files:
    """Returns the regular files and links in `work` that could belong in a patch."""
    found, pending = {}, [""]
    while pending:
        for path, entry in _children(work, pending.pop()):
            tracked = base.entries.get(path)
            if tracked and tracked.mode == SUBMODULE:
                continue
            is_new = not tracked and path not in base.folders
            if is_new and (path in installed or _is_generated(path, entry)):
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append(path)
            elif entry.is_symlink() or entry.is_file():
                found[path] = entry
    return found


def _is_generated(path: str, entry: os.DirEntry[str]) -> bool:
    """Whether a new file or folder is a cache, a build's output or a nested repository."""
    name, place = entry.name, Path(entry.path)
    if name.lower() == ".git" or any(fnmatchcase(name, cache) for cache in CACHES):
        return True
    if not entry.is_dir(follow_symlinks=False):
        return False
    # Away from the root and from a manifest, "target" is an ordinary name for a package.
    if name == "target" and (path == name or os.path.lexists(place.with_name("pom.xml"))):
        return True
    is_marked = any(os.path.lexists(place / mark) for mark in (".git", "CACHEDIR.TAG"))
    return is_marked or any(language.is_generated(place) for language in LANGUAGES)


def _changed_files(found: _Files, seed: Path, base: BaseCommit, rules: Git) -> _Files:
    """Returns the files that differ from the commit, and new ones that no .gitignore excludes."""
    new = [path for path in found if path not in base.entries]
    paths = {
        path
        for path in found.keys() - new
        if _differs(found[path], seed / path, base.entries[path])
    }
    if new:
        _copy({p: e for p, e in found.items() if e.name == ".gitignore"}, rules.path)
        asked = _nul_ended(f"./{path}" for path in new)  # a leading colon would mean something else
        done = rules.attempt("check-ignore", "--no-index", "-z", "--stdin", stdin=asked)
        if done.returncode > 1:
            raise rules.failure("check-ignore", done)
        paths |= set(new) - {path[2:] for path in os.fsdecode(done.stdout).split("\0")}
    return {path: found[path] for path in sorted(paths)}


def _differs(file: os.DirEntry[str], checked_out: Path, committed: TreeEntry) -> bool:
    if _mode(file) != committed.mode:
        return True
    if file.is_symlink():
        return not checked_out.is_symlink() or str(checked_out.readlink()) != str(
            Path(file.path).readlink()
        )
    size = file.stat().st_size
    original = read_regular(checked_out, size)
    return original is None or len(original) != size or original != _content(file)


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


def _copy(files: _Files, folder: Path) -> None:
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


def _nul_ended(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def _too_large() -> Refused:
    return Refused(
        f"The changes come to more than {MOST_FILES} files or {LARGEST_PATCH >> 20} MB",
        remedy="Remove generated files from the checkout.",
        reason="patch-too-large",
    )
