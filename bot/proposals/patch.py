"""Turns a model's edits to one file into exact bytes, and makes and applies their patch.

Real git makes and applies the patches, in a scratch folder where no one's settings reach it.
"""

import codecs
import difflib
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from unidiff.errors import UnidiffParseError
from unidiff.patch import PatchSet

from bot.errors import InputError, Refused
from bot.forge.protocol import BranchInTheWay, Forge
from bot.git import Git
from bot.text.decode import decode

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Stale(Refused):
    """The default branch has moved on, so a change is no longer the one that was proposed."""


@dataclass(frozen=True)
class Change:
    """One file's exact content before and after a change."""

    path: str
    before: bytes
    after: bytes

    @cached_property
    def old_text(self) -> str:
        return decode(self.before, self.path).text

    @cached_property
    def new_text(self) -> str:
        return decode(self.after, self.path).text

    @classmethod
    def from_edits(cls, path: str, before: bytes, edits: Iterable[tuple[str, str]]) -> "Change":
        """Builds a change from (old, new) pairs. Each old text must occur exactly once."""
        document = decode(before, path)
        require_utf8(path, before)
        text = document.text
        for old, new in edits:
            text = _replace_once(text, _with_lf(old), _with_lf(new))
        raw = before.decode("utf-8-sig")
        body = _keep_line_ends(_LINE.findall(raw), _LINE.findall(text), document.newline)
        bom = codecs.BOM_UTF8 if document.bom else b""
        return cls(path, before, bom + body.encode(errors="backslashreplace"))


@dataclass(frozen=True)
class Line:
    number: int
    text: str


@dataclass(frozen=True)
class Patch:
    """A unified diff of one file, with the lines that it removes and adds."""

    content: bytes
    removed: tuple[Line, ...]
    """The removed lines, numbered as in the old file."""
    added: tuple[Line, ...]
    """The added lines, numbered as in the new file."""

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
        with _scratch_folder({old: change.before, new: change.after}) as git:
            done = git.attempt("diff", "--no-index", "--no-prefix", "--text", "--", old, new)
            if done.returncode > 1:
                raise git.failure("diff", done)
            return cls.parse(done.stdout)


@dataclass(frozen=True)
class BaseFile:
    """A file as it is on the default branch, which a proposal is written against."""

    commit: str
    blob: str
    content: bytes


def read_base(forge: Forge, path: str) -> BaseFile:
    commit = default_tip(forge)
    blob = forge.git.resolve(f"{commit}:{path}")
    if not blob:
        remedy = "Commit it there; only what is on that branch binds the agents."
        raise InputError(f"it isn't on {forge.default_branch()}", where=path, remedy=remedy)
    return BaseFile(commit, blob, forge.git.read_blob(blob))


def default_tip(forge: Forge) -> str:
    """Fetches the default branch and returns its newest commit. Raises if it has none."""
    tip = forge.default_tip()
    if not tip:
        branch = forge.default_branch()
        raise InputError(f"the branch {branch} is empty", where=forge.name, remedy="Push to it.")
    return tip


def require_branchable(forge: Forge) -> None:
    """Raises if a branch named `countersign` keeps git from making a proposal's branch."""
    if forge.fetch_tip(BranchInTheWay.branch):
        raise BranchInTheWay(forge.name)


def require_utf8(path: str, content: bytes) -> None:
    document = decode(content, path)
    if not document.is_utf8:
        raise Refused(
            f"it is saved as {document.encoding}, and only UTF-8 can be patched safely",
            where=path,
            remedy="Save it as UTF-8 and commit it.",
            reason="not-utf8",
        )


def is_patch(content: bytes) -> bool:
    """Whether stored bytes still parse as a patch that changes a line."""
    try:
        return Patch.parse(content).size > 0
    except UnidiffParseError:
        return False


def apply_patch(patch: bytes, path: str, content: bytes, *, reverse: bool = False) -> bytes | None:
    """Returns a file's content with a patch applied, or None if `git apply --check` fails."""
    # Without --recount, a hunk whose header undercounts passes, and loses its last lines.
    flags = ["--recount", "--whitespace=nowarn", *(["--reverse"] if reverse else [])]
    with _scratch_folder({path: content}) as git:
        if git.attempt("apply", "--check", *flags, stdin=patch).returncode:
            return None
        git.run("apply", *flags, stdin=patch)
        return (git.path / path).read_bytes()


def merge_three_way(change: Change, current: bytes) -> bytes | None:
    """Merges a change into the `current` content as a forge would. A conflict gives None."""
    with _scratch_folder({"ours": current, "base": change.before, "theirs": change.after}) as git:
        done = git.attempt("merge-file", "--stdout", "ours", "base", "theirs")
        return None if done.returncode else done.stdout


def _with_lf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _replace_once(text: str, old: str, new: str) -> str:
    first = text.find(old) if old else -1
    if first < 0:
        remedy = "Copy the old text from the file exactly."
        raise Refused(f"the old text {old[:80]!r} isn't there", remedy=remedy, reason="bad-edit")
    if text.find(old, first + 1) >= 0:
        remedy = "Include enough of what surrounds it to name one place."
        raise Refused(f"the old text {old[:80]!r} stands twice", remedy=remedy, reason="bad-edit")
    return text[:first] + new + text[first + len(old) :]


def _keep_line_ends(original: Sequence[str], wanted: Sequence[str], newline: str) -> str:
    """Joins the wanted lines. Unchanged lines keep their line ends, and new ones get `newline`."""
    matcher = difflib.SequenceMatcher(None, [*map(_with_lf, original)], wanted, autojunk=False)
    lines: list[str] = []
    for tag, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        if tag == "equal":
            lines += original[old_from:old_to]
        else:
            lines += (line.replace("\n", newline) for line in wanted[new_from:new_to])
    return "".join(lines)


def _numbered(lines: list[tuple[int | None, str]]) -> tuple[Line, ...]:
    return tuple(Line(number or 0, text.rstrip("\r\n").lstrip("\ufeff")) for number, text in lines)


@contextmanager
def _scratch_folder(files: dict[str, bytes]) -> Iterator[Git]:
    with tempfile.TemporaryDirectory(prefix="countersign-") as name:
        folder = Path(name).resolve()
        for path, content in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        isolated = {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(folder.parent),
        }
        yield Git(folder, environment=isolated)
