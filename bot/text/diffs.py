"""Parses a patch from `git diff --binary --no-renames` into the changes to each file."""

import codecs
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from io import StringIO
from typing import Literal

from unidiff.errors import UnidiffParseError
from unidiff.patch import Hunk, PatchSet

from bot.errors import InputError

Status = Literal["added", "removed", "modified"]

_FILE_START = re.compile(r"(?:\A|(?<=\n))(?=diff --git )")
_BODY_START = re.compile(r"\n(?=@@ |GIT binary patch|Binary files )")
# Without renames both sides have one name, which settles where a name with spaces ends.
_NAME = re.compile(r'diff --git (?P<quote>"?)a/(?P<path>.+)(?P=quote) (?P=quote)b/(?P=path)"?')
_FIELD = re.compile(
    r"(?P<key>index|(?:old|new|new file|deleted file) mode|---|\+\+\+) (?P<value>.+?)\t?"
)
_LINK_MODES = ("120000", "160000")


@dataclass(frozen=True)
class Line:
    """A line that a patch adds or removes."""

    number: int
    """The line's number in the old file. For an added line, that of the old line above, or 0."""
    text: str
    section: str
    """The function that git named in the hunk's header."""


@dataclass(frozen=True)
class FileChange:
    """What a patch does to one file."""

    path: str
    status: Status
    is_binary: bool = False
    mode_changed: bool = False
    is_link: bool = False
    """Whether the file is a symbolic link or a submodule."""
    old_blob: str = ""
    """The git id of the old content. It is empty for a new file, and if only the mode changed."""
    removed: tuple[Line, ...] = ()
    added: tuple[Line, ...] = ()


def parse_patch(patch: bytes) -> list[FileChange]:
    """Returns the change to each file of a patch.

    A file that changes type, such as into a link, is listed twice: removed, then added.
    """
    parts = _FILE_START.split(patch.decode(errors="replace"))
    try:
        return [_file_change(part) for part in parts if part.strip()]
    except (UnidiffParseError, ValueError) as error:
        raise InputError(
            f"The patch can't be read ({str(error).strip()})",
            remedy="Make it with `git diff --binary --no-renames`.",
        ) from error


def keep_files(patch: bytes, is_wanted: Callable[[FileChange], bool]) -> bytes:
    """Returns the parts of a patch whose changes are wanted, byte for byte."""
    kept = (text for change, text in _parts(patch) if is_wanted(change))
    return "".join(kept).encode(errors="surrogateescape")


def with_paths(patch: bytes, moved: Mapping[str, str]) -> bytes:
    """Returns a patch that changes each text file at the path to which it has `moved`."""
    parts = []
    for change, text in _parts(patch):
        if change.path in moved and change.status == "modified" and "\n@@ " in text:
            old, new = (json.dumps(f"{x}/{moved[change.path]}", ensure_ascii=False) for x in "ab")
            hunks = text[text.index("\n@@ ") :]
            parts.append(f"diff --git {old} {new}\n--- {old}\n+++ {new}{hunks}")
        else:
            parts.append(text)
    return "".join(parts).encode(errors="surrogateescape")


def _parts(patch: bytes) -> Iterator[tuple[FileChange, str]]:
    texts = _FILE_START.split(patch.decode(errors="surrogateescape"))
    return zip(parse_patch(patch), filter(str.strip, texts), strict=True)


def _file_change(text: str) -> FileChange:
    header, *rest = _BODY_START.split(text, maxsplit=1)
    body = "".join(rest)
    path, fields = _parse_header(header.rstrip("\n").split("\n"))
    status: Status = "modified"
    if "new file mode" in fields:
        status = "added"
    elif "deleted file mode" in fields:
        status = "removed"
    lines = [line for hunk in _hunks(body) for line in _changed_lines(hunk)]
    modes = [value for key, value in fields.items() if key.endswith("mode") or key == "index"]
    return FileChange(
        path=path,
        status=status,
        is_binary=body.startswith(("GIT binary patch", "Binary files")),
        mode_changed="old mode" in fields,
        is_link=any(mode.split()[-1] in _LINK_MODES for mode in modes),
        old_blob="" if status == "added" else fields.get("index", "").partition("..")[0],
        removed=tuple(line for sign, line in lines if sign == "-"),
        added=tuple(line for sign, line in lines if sign == "+"),
    )


def _parse_header(lines: list[str]) -> tuple[str, dict[str, str]]:
    """Returns the path and the fields in the header of one file's diff.

    unidiff isn't used here, since it guesses at awkward names and lets the two sides disagree.
    """
    name = _NAME.fullmatch(lines[0])
    if not name:
        raise ValueError(f"{lines[0][:80]!r} doesn't start the change of one file")
    fields = {}
    for line in lines[1:]:
        if not (field := _FIELD.fullmatch(line)):
            raise ValueError(f"{line[:80]!r} isn't expected in a header")
        fields[field["key"]] = field["value"]
    quote, path = name["quote"], name["path"]
    for key, side in (("---", "a"), ("+++", "b")):
        if fields.get(key) not in (None, "/dev/null", f"{quote}{side}/{path}{quote}"):
            raise ValueError(f"the header of {path} names another file")
    if quote:
        raw = codecs.decode(path.encode(), "unicode_escape").encode("latin-1")
        path = raw.decode(errors="surrogateescape")
    return path, fields


def _hunks(body: str) -> list[Hunk]:
    if not body.startswith("@@ "):
        return []
    files = PatchSet(StringIO(f"--- a/file\n+++ b/file\n{body}", newline="\n"))
    if len(files) != 1:
        raise ValueError("a file has no `diff --git` line")
    return list(files[0])


def _changed_lines(hunk: Hunk) -> Iterator[tuple[str, Line]]:
    # An empty range is named by the line before it, any other by its first line.
    number = hunk.source_start - 1 if hunk.source_length else hunk.source_start
    for line in hunk:
        number = line.source_line_no or number
        if line.is_added or line.is_removed:
            yield line.line_type, Line(number, line.value.rstrip("\r\n"), hunk.section_header)
