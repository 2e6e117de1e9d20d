"""Writes into the owner's folder so that a kill or a full disk spoils nothing there."""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bot.files import replace_whole
from bot.git import Git
from bot.ops.init.receipt import digest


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
