"""The state as files on disk, for people to read and edit. The store itself reads commits."""

import os

from bot.errors import InputError
from bot.git import Git
from bot.store.index import INDEX_PATH
from bot.store.snapshot import Snapshot

_MONTHS_SHOWN_WHOLE = 6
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

    def show(self, state: Snapshot) -> None:
        wanted = str(state.commit)
        if not self._differs and self._shown.exists() and self._shown.read_text() == wanted:
            return
        self._shown.unlink(missing_ok=True)
        if state.commit:
            self._leave_out_old_months(sorted(state.folders("runs")))
            self._git.run("reset", "--hard", "--quiet", state.commit)
        self._shown.write_text(wanted)

    def has_shown_a_commit(self) -> bool:
        return bool(self._git.resolve("HEAD"))

    def _leave_out_old_months(self, months: list[str]) -> None:
        """Or a fresh clone would take longer every year. They are all still on the branch."""
        if len(months) <= _MONTHS_SHOWN_WHOLE:
            return
        recent = [f"*{month}*" for month in months[-2:]]
        kept = ["/domains/*/data/drafts/*", "/domains/*/data/queue/*.json"]
        patterns = "\n".join(["/*", "!*20[0-9][0-9]-[0-9][0-9]*", *recent, *kept, ""])
        path = self._git.path / ".git/info/sparse-checkout"
        if not path.exists() or path.read_text() != patterns:
            self._git.run("config", "core.sparseCheckout", "true")
            path.write_text(patterns)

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
