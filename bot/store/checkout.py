"""The state as files on disk, for people to read and edit. The store itself reads commits."""

import os
from dataclasses import dataclass

from bot.errors import InputError
from bot.git import Git
from bot.store.index import INDEX_PATH

# Present while files are being replaced: after a kill, what differs is not the owner's work.
_UPDATING = ".git/countersign-updating"
_EDITOR_LITTER = (".swp", ".swx", "~", ".DS_Store")


@dataclass(frozen=True)
class Checkout:
    git: Git

    def edits(self, tip: str | None) -> dict[str, bytes]:
        """Files that someone added or changed on disk. A deleted file simply comes back."""
        if (self.git.path / _UPDATING).exists():
            return {}
        listing = self.git.output("status", "--porcelain", "-z", "--no-renames", "-uall")
        paths = [row[3:] for row in os.fsdecode(listing).split("\0") if row]
        edited = {
            path: (self.git.path / path).read_bytes()
            for path in paths
            if (self.git.path / path).is_file() and not path.endswith(_EDITOR_LITTER)
        }
        for path, content in edited.items():
            self._refuse_conflict(path, content, tip)
        return edited

    def show(self, commit: str) -> None:
        updating = self.git.path / _UPDATING
        updating.touch()
        self.git.run("reset", "--hard", "--quiet", commit)
        updating.unlink()

    def _refuse_conflict(self, path: str, content: bytes, tip: str | None) -> None:
        newest = self.git.read(tip, path) if tip else None
        if newest == content:
            return
        if path == INDEX_PATH:
            problem = "this file was edited by hand, but only Countersign may change it"
        elif newest != self.git.read("HEAD", path):
            problem = "this file was edited here, and has also changed on the state branch"
        else:
            return
        raise InputError(
            problem,
            where=str(self.git.path / path),
            remedy="Move your copy out of the way and run again; the branch's copy will return.",
        )
