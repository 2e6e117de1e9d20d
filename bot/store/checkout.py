"""The state as files on disk, for people to read and edit. The store itself reads commits."""

import os

from bot.errors import InputError
from bot.git import Git
from bot.store.index import INDEX_PATH

_EDITOR_LITTER = (".swp", ".swx", "~", ".DS_Store")


class Checkout:
    def __init__(self, git: Git) -> None:
        self._git = git
        # Absent while files are being replaced: after a kill, what differs isn't the owner's work.
        self._shown = git.path / ".git/countersign-shown"
        self._differs = False

    def edits(self, tip: str | None) -> dict[str, bytes]:
        """Files that someone added or changed on disk. A deleted file simply comes back."""
        if not self._shown.exists():
            return {}
        listing = self._git.output("status", "--porcelain", "-z", "--no-renames", "-uall")
        self._differs = bool(listing)
        paths = [row[3:] for row in os.fsdecode(listing).split("\0") if row]
        edited = {
            path: (self._git.path / path).read_bytes()
            for path in paths
            if (self._git.path / path).is_file() and not path.endswith(_EDITOR_LITTER)
        }
        for path, content in edited.items():
            self._refuse_conflict(path, content, tip)
        return edited

    def show(self, commit: str | None) -> None:
        if not self._differs and self._shown.exists() and self._shown.read_text() == str(commit):
            return
        self._shown.unlink(missing_ok=True)
        if commit:
            self._git.run("reset", "--hard", "--quiet", commit)
        self._shown.write_text(str(commit))

    def _refuse_conflict(self, path: str, content: bytes, tip: str | None) -> None:
        newest = self._git.read(tip, path) if tip else None
        if newest == content:
            return
        if path == INDEX_PATH:
            problem = "this file was edited by hand, but only Countersign may change it"
        elif newest != self._git.read("HEAD", path):
            problem = "this file was edited here, and has also changed on the state branch"
        else:
            return
        raise InputError(
            problem,
            where=str(self._git.path / path),
            remedy="Move your copy out of the way and run again; the branch's copy will return.",
        )
