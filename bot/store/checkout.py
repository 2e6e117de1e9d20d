"""The state as files on disk, for people to read and edit. The store itself reads commits."""

import os
import re
import shlex

from bot.errors import InputError
from bot.git import Git
from bot.store.index import INDEX_PATH
from bot.store.snapshot import Snapshot

_MAX_MONTHS_IN_FULL_CHECKOUT = 6
_DISK_BLOCK_BYTES = 512
_EDITOR_FILES = (".swp", ".swx", "~", ".DS_Store")
_DRAFT = re.compile(r"(domains/[^/]+/data)/drafts/[^/]+")
# Deleting such a file must count, or the owner could never rename it.
_MISNAMED_TASK = re.compile(r"(todo)/active/(?!\w[\w-]{0,63}\.md$)[^/]+")


class Checkout:
    """The folder in which the owner reads and edits the state. `show` fills it from a commit."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._shown = git.path / ".git/countersign-shown"
        # The commits whose files were being put on disk. Only an interrupted run leaves it.
        self._begun = git.path / ".git/countersign-begun"
        self._changed: dict[str, bytes | None] = {}
        self._last_stats: object = None
        self.committed: dict[str, bytes | None] = {}
        """Edits that have been committed since the files were last shown."""

    def edits(self, tip: str | None) -> dict[str, bytes | None]:
        """Returns the files that the owner added or changed, and None for each deleted draft.

        A task whose name is no id can be deleted too. Any other deleted file simply comes back.
        """
        self._scan()
        edited = {
            path: content
            for path, content in self._changed.items()
            if content is not None
            and content != self.committed.get(path)
            and not self._is_left_over(path, content)
        }
        for path, content in edited.items():
            self._refuse_conflict(path, content, tip)
        gone = (path for path, content in self._changed.items() if content is None)
        return edited | dict.fromkeys(filter(self._was_deleted_by_owner, gone))

    def show(self, state: Snapshot) -> bool:
        """Puts the state's files on disk, unless a file was saved since `edits` was called.

        Returns False in that case, and changes nothing.
        """
        wanted = str(state.commit)
        is_shown = self._shown.exists() and self._shown.read_text() == wanted
        if is_shown and not self._changed and not self._begun.exists():
            return True
        self._last_stats = None  # only git's own comparison is trusted before overwriting
        if self._differences() != self._changed:
            return False
        if state.commit:
            with self._begun.open("a") as begun:
                begun.write(f"\n{state.commit}")
            self._leave_out_old_months(sorted(state.folders("runs")))
            self._git.run("reset", "--hard", "--quiet", state.commit)
            for path, content in self._changed.items():
                # Git leaves a file that it doesn't track, and that would come back as an edit.
                if content is not None and not state.exists(path):
                    (self._git.path / path).unlink(missing_ok=True)
        self._shown.write_text(wanted)
        self._begun.unlink(missing_ok=True)
        self.committed = {}
        return True

    def shown_commit(self) -> str | None:
        """Returns the commit whose files were last put on disk, or None."""
        shown = self._shown.read_text() if self._shown.exists() else ""
        return shown if re.fullmatch("[0-9a-f]{40,}", shown) else None

    def has_changes(self) -> bool:
        """Whether any file on disk differs from the commit that was shown last."""
        self._scan()
        return bool(self._changed)

    def _scan(self) -> None:
        """Updates the known changes on disk. Git isn't asked again while no file is touched."""
        files = [self._shown, self._begun, self._git.path / ".git/index"]
        stats = [*map(_stat, map(str, files))]
        for folder, folders, names in os.walk(self._git.path):
            folders[:] = (name for name in folders if name != ".git")
            stats += (_stat(f"{folder}/{name}") for name in names)
        if self._changed or stats != self._last_stats:
            self._changed, self._last_stats = self._differences(), stats

    def _differences(self) -> dict[str, bytes | None]:
        """Returns the files that differ from the commit shown last, with None for a missing one."""
        if not (self._shown.exists() or self._begun.exists()):
            return {}
        paths = self._git.uncommitted()
        files = {path: self._git.path / path for path in paths if not path.endswith(_EDITOR_FILES)}
        return {path: file.read_bytes() if file.is_file() else None for path, file in files.items()}

    def _was_deleted_by_owner(self, path: str) -> bool:
        """Whether the owner deleted this file, rather than git or a wipe of the whole folder."""
        deletable = _DRAFT.fullmatch(path) or _MISNAMED_TASK.fullmatch(path)
        if not deletable or not self._changed.get(INDEX_PATH, True):
            return False
        data = self._git.path / deletable[1]
        if not data.is_dir() or not any(data.iterdir()):
            return False
        # Git removes a file before it writes the next version, and leaves the others alone.
        if not self._shown.exists():
            return False
        commits = self._shown.read_text().split()
        commits += self._begun.read_text().split() if self._begun.exists() else []
        return len({self._git.resolve(f"{commit}:{path}") for commit in commits}) == 1

    def _is_left_over(self, path: str, content: bytes) -> bool:
        """Whether git wrote this content, whole or in part, in a run that was cut off."""
        if not content and self._changed.get(INDEX_PATH) == b"":
            return True  # a power cut empties all that was written just before it
        if not self._begun.exists():
            return False
        versions = (self._git.read(commit, path) for commit in self._begun.read_text().split())
        # A write that is cut off ends at a block's edge. An owner's cut can end anywhere.
        is_torn = len(content) % _DISK_BLOCK_BYTES == 0
        return content == self._git.read("HEAD", path) or any(
            version == content or (is_torn and version and version.startswith(content))
            for version in versions
        )

    def _leave_out_old_months(self, months: list[str]) -> None:
        """Keeps old months' files off the disk, or a fresh clone would take longer every year."""
        if len(months) <= _MAX_MONTHS_IN_FULL_CHECKOUT:
            return
        recent = [f"*{month}*" for month in months[-2:]]
        kept = ["/domains/*/data/drafts/*", "/domains/*/data/queue/*.json"]
        patterns = "\n".join(["/*", "!*20[0-9][0-9]-[0-9][0-9]*", *recent, *kept, ""])
        path = self._git.path / ".git/info/sparse-checkout"
        if not path.exists() or path.read_text() != patterns:
            self._git.run("config", "core.sparseCheckout", "true")
            path.write_text(patterns)

    def _refuse_conflict(self, path: str, content: bytes, tip: str | None) -> None:
        """Raises if the edited file is the index, or has also changed on the state branch."""
        newest = self._git.read(tip, path) if tip else None
        if newest == content:
            return
        if path == INDEX_PATH:
            problem = "this file was edited by hand, but only Countersign may change it"
        elif newest != self.committed.get(path, self._git.read("HEAD", path)):
            problem = "this file was edited here, and has also changed on the state branch"
        else:
            return
        remedy = "Move your copy out of the way and run again; the branch's copy will return."
        if _DRAFT.fullmatch(path) and self._git.resolve(f"HEAD:{path}"):
            undo = shlex.join(["git", "-C", str(self._git.path), "checkout", "HEAD", "--", path])
            remedy = f"Copy your text elsewhere and run `{undo}`. Deleting the draft cancels it."
        raise InputError(problem, where=str(self._git.path / path), remedy=remedy)


def _stat(path: str) -> tuple[str, int, int, int] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return path, status.st_ino, status.st_size, status.st_ctime_ns
