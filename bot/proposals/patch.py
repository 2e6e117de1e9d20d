"""Real git makes and applies patches, in a scratch folder where no one's settings reach it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

from bot.git import Git
from bot.proposals.change import Change


@dataclass(frozen=True)
class Line:
    number: int
    text: str


@dataclass(frozen=True)
class Patch:
    content: bytes
    removed: tuple[Line, ...]
    """Numbered as in the file before."""
    added: tuple[Line, ...]
    """Numbered as in the file after."""

    @property
    def size(self) -> int:
        return len(self.removed) + len(self.added)

    @classmethod
    def parse(cls, content: bytes) -> "Patch":
        rows = [f"{row}\n" for row in content.decode(errors="replace").split("\n")[:-1]]
        lines = [line for file in PatchSet(rows) for hunk in file for line in hunk]
        removed = [(line.source_line_no, line.value) for line in lines if line.is_removed]
        added = [(line.target_line_no, line.value) for line in lines if line.is_added]
        return cls(content, _numbered(removed), _numbered(added))

    @classmethod
    @lru_cache(maxsize=8)
    def of(cls, change: Change) -> "Patch":
        old, new = f"a/{change.path}", f"b/{change.path}"
        with _scratch({old: change.before, new: change.after}) as git:
            done = git.attempt("diff", "--no-index", "--no-prefix", "--text", "--", old, new)
            if done.returncode > 1:
                raise git.failure("diff", done)
            return cls.parse(done.stdout)


def is_patch(content: bytes) -> bool:
    """Whether stored bytes still parse as a patch that changes a line."""
    try:
        return Patch.parse(content).size > 0
    except UnidiffParseError:
        return False


def apply(patch: bytes, path: str, content: bytes, *, reverse: bool = False) -> bytes | None:
    """The patched content, or None where `git apply --check` fails."""
    # Without --recount, a hunk whose header undercounts passes, and loses its last lines.
    flags = ["--recount", "--whitespace=nowarn", *(["--reverse"] if reverse else [])]
    with _scratch({path: content}) as git:
        if git.attempt("apply", "--check", *flags, stdin=patch).returncode:
            return None
        git.run("apply", *flags, stdin=patch)
        return (git.path / path).read_bytes()


def merge(change: Change, current: bytes) -> bytes | None:
    """What a three-way merge gives, as a forge would make it; None on a conflict."""
    with _scratch({"ours": current, "base": change.before, "theirs": change.after}) as git:
        done = git.attempt("merge-file", "--stdout", "ours", "base", "theirs")
        return None if done.returncode else done.stdout


def _numbered(lines: list[tuple[int | None, str]]) -> tuple[Line, ...]:
    return tuple(Line(number or 0, text.rstrip("\r\n").lstrip("\ufeff")) for number, text in lines)


@contextmanager
def _scratch(files: dict[str, bytes]) -> Iterator[Git]:
    with tempfile.TemporaryDirectory(prefix="countersign-") as name:
        folder = Path(name).resolve()
        for path, content in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        alone = {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(folder.parent),
        }
        yield Git(folder, environment=alone)
