"""On this machine's disk: which of a night's repositories have begun to spend.

It is the proof, after a kill, that the others spent nothing. With no journal, all stay charged.
"""

import os
from dataclasses import dataclass
from pathlib import Path

from bot.workspace.workspace import Workspace

_FOLDER = "journals"


@dataclass(frozen=True)
class Journal:
    path: Path

    @classmethod
    def of(cls, workspace: Workspace, night_key: str) -> "Journal":
        """This process's own, for that night."""
        owner = workspace.effects.owner.name.replace("/", "+")
        return cls(workspace.home / _FOLDER / f"{night_key}@{owner}")

    @classmethod
    def abandoned(cls, workspace: Workspace) -> list["Journal"]:
        """Those of runs that are known to have ended."""
        owner = workspace.effects.owner
        paths = (workspace.home / _FOLDER).glob("*@*+*+*+*")
        return [cls(p) for p in paths if owner.has_outlived(p.name.split("@")[1].replace("+", "/"))]

    @property
    def night_key(self) -> str:
        return self.path.name.split("@")[0]

    def open(self) -> None:
        self.path.parent.mkdir(exist_ok=True)
        self.path.touch()

    def begin(self, key: str) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(f"\n{key}\n")  # a full disk may have cut the last line short
            file.flush()
            os.fsync(file.fileno())

    def begun(self) -> list[str] | None:
        """None if another run has just dealt with it."""
        try:
            return self.path.read_text(encoding="utf-8", errors="replace").splitlines()
        except FileNotFoundError:
            return None

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
