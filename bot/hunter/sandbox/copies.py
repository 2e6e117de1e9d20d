"""Keeps a working copy of an installed repository, and restores it by rewriting only what changed.

It also owns the temporary folder that holds both, which the next hunt removes if this one can't.
"""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bot.errors import ServiceError
from bot.hunter.sandbox import disk

_PREFIX = "countersign-checkouts-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Makes a temporary folder, after removing those that stopped hunts have left behind."""
    for other in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        # A running hunt holds the lock, and takes it before it writes anything.
        with suppress(OSError, ServiceError):
            if other.lstat().st_uid == os.getuid() and any(other.iterdir()):
                with _locked(other):
                    disk.remove(other)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    with _locked(folder):
        try:
            yield folder
        finally:
            disk.remove(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


class WorkingCopy:
    """A copy at `root` of the folder `seed`."""

    def __init__(self, seed: Path, root: Path) -> None:
        self.seed, self.root = seed, root
        self._stamps: dict[str, int] = {}
        root.mkdir()

    def restore(self) -> None:
        """Makes the copy equal to the seed again."""
        extra: list[str] = []
        stale, pending = [], [""]
        while pending:
            folder = pending.pop()
            wanted, present = _entries(self.seed, folder), _entries(self.root, folder)
            extra += present.keys() - wanted.keys()
            for path, entry in wanted.items():
                if path not in present or self._stamps.get(path) != _stamp(entry, present[path]):
                    stale.append(path)
                elif entry.is_dir(follow_symlinks=False):
                    pending.append(path)
        disk.remove(*(self.root / path for path in (*extra, *stale)))
        disk.copy(self.seed, stale, self.root)
        self._record(set(stale))

    def forget(self) -> None:
        """Makes the next `restore` copy everything, as it must after the seed is rebuilt."""
        self._stamps.clear()

    def _record(self, copied: set[str]) -> None:
        """Stamps the paths that were just copied, and everything under them."""
        pending = [(folder, False) for folder in {path.rpartition("/")[0] for path in copied}]
        while pending:
            folder, is_copied = pending.pop()
            present = _entries(self.root, folder)
            for path, entry in _entries(self.seed, folder).items():
                if is_copied or path in copied:
                    self._stamps[path] = _stamp(entry, present[path])
                    if entry.is_dir(follow_symlinks=False):
                        pending.append((path, True))


def _entries(top: Path, folder: str) -> dict[str, os.DirEntry[str]]:
    with os.scandir(f"{top}/{folder}") as entries:
        return {f"{folder}/{each.name}" if folder else each.name: each for each in entries}


def _stamp(original: os.DirEntry[str], copy: os.DirEntry[str]) -> int:
    """Returns a number that changes when either file does. No program can set a ctime back."""
    first, second = original.stat(follow_symlinks=False), copy.stat(follow_symlinks=False)
    identity = first.st_ino, first.st_mode, second.st_ino, second.st_mode
    if original.is_dir(follow_symlinks=False):
        return hash(identity)
    content = first.st_size, first.st_mtime_ns, second.st_size, second.st_mtime_ns
    return hash((identity, content, second.st_ctime_ns))
