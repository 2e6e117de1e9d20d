"""Splits a patch into its tests and its fix, so that each half can be run without the other."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from bot.languages import is_test, language_of
from bot.languages.data_formats import DATA
from bot.languages.syntax import Node, Syntax, parse

# These three are loose on purpose, so that they fit most languages.
_DEFINES = re.compile(
    r"\b(?:def|class|function\*?|const|let|var|as)\s+(\w+)|(\w+)\s*(?:=(?!=)|:)"
    r"|^\s*(?:\w+ )*(\w+)\(.*\{"
)
_LISTS_NAMES = re.compile(r"\s*(def |from |import |export |module\.exports)")
_EXITS_WITH_ZERO = re.compile(
    r"(?<![\w])(_?exit|Exit|quit|reallyExit|SystemExit)\(\s*(0|None|False)?\s*\)"
    r"|raise SystemExit\s*$|\bexit(\s+0)?\s*(;|$)|exitCode\s*=\s*0"
)
_COMMENT = re.compile(r"\s*(#(?![\[!])|//)")


@dataclass(frozen=True)
class Edit:
    """One file's text before and after a patch. None means that the file doesn't exist."""

    path: str
    old: str | None
    new: str | None

    @cached_property
    def added(self) -> list[str]:
        return _lines_only_in(self.new, self.old)

    @cached_property
    def removed(self) -> list[str]:
        return _lines_only_in(self.old, self.new)

    @property
    def syntax(self) -> Syntax | None:
        language = language_of(self.path)
        return language.syntax if language else DATA.get(PurePosixPath(self.path).suffix)

    @cached_property
    def old_tree(self) -> Node | None:
        """The old text's tree, which is empty for a new file and None if it can't be parsed."""
        return parse(self.syntax, self.path, self.old or "") if self.syntax else None

    @cached_property
    def new_tree(self) -> Node | None:
        return parse(self.syntax, self.path, self.new or "") if self.syntax else None

    @property
    def added_code(self) -> list[str]:
        """The added lines that aren't comments, if the file is source code or a shell script."""
        is_code = language_of(self.path) or self.path.endswith(".sh")
        return [line for line in self.added if not _COMMENT.match(line)] if is_code else []

    def as_patch(self) -> bytes:
        """Returns a patch that replaces every line of the file."""
        old, new = _patch_lines("-", self.old or ""), _patch_lines("+", self.new or "")
        source, target = (json.dumps(f"{side}/{self.path}", ensure_ascii=False) for side in "ab")
        header = f"diff --git {source} {target}\n"
        if self.old is None:
            header, source = f"{header}new file mode 100644\n", "/dev/null"
        elif self.new is None:
            header, target = f"{header}deleted file mode 100644\n", "/dev/null"
        lines = f"@@ -{bool(old):d},{len(old)} +{bool(new):d},{len(new)} @@\n"
        hunk = f"--- {source}\n+++ {target}\n{lines}" if old or new else ""
        return "".join((header, hunk, *old, *new)).encode(errors="surrogateescape")


@dataclass(frozen=True)
class SplitPatch:
    """A patch's changes to tests, and its other changes.

    A source file with inline tests is in both halves, each time with that half of its text.
    """

    tests: tuple[Edit, ...] = ()
    fix: tuple[Edit, ...] = ()

    @property
    def new_names(self) -> set[str]:
        """The names of modules, functions and values that the fix adds and the new tests use."""
        names = {
            PurePosixPath(edit.path.removesuffix("/__init__.py")).stem
            for edit in self.fix
            if edit.old is None
        }
        for edit in self.fix:
            # A name on a line that is only rewritten, as for a new annotation, was there before.
            names |= _defined_names(edit.added) - _defined_names(edit.removed)
        test_code = "\n".join(line for edit in self.tests for line in edit.added)
        return names & set(re.findall(r"\w+", test_code) + re.findall(r"[\w-]+", test_code))

    def retitles(self, name: str) -> bool:
        """Whether the patch rewrites the line that names a test, or the group that it is in."""
        titles = [title.partition("[")[0] for title in name.split("::")[1:]]
        removed = [line for edit in self.tests for line in edit.removed]
        return any(title in line for title in titles if title for line in removed)

    @property
    def exits_with_zero(self) -> bool:
        """Whether the fix adds code that ends the process with a status of success."""
        return any(_EXITS_WITH_ZERO.search(line) for edit in self.fix for line in edit.added_code)


def _defined_names(lines: Sequence[str]) -> set[str]:
    names = {name for line in lines for found in _DEFINES.findall(line) for name in found}
    return names.union(*(re.findall(r"\w+", line) for line in lines if _LISTS_NAMES.match(line)))


def split_patch(edits: Sequence[Edit]) -> SplitPatch:
    """Sorts a patch's edits into tests and fix, cutting in two the files with inline tests."""
    tests, fix = [], []
    for edit in edits:
        if is_test(edit.path):
            tests.append(edit)
        elif halves := _code_and_inline_tests(edit):
            code, inline = halves
            tests.append(inline)
            fix += [code] if code.old != code.new else []
        else:
            fix.append(edit)
    return SplitPatch(tuple(tests), tuple(fix))


def _code_and_inline_tests(edit: Edit) -> tuple[Edit, Edit] | None:
    # The inline tests of a new file can't exist without it, so they stay with the fix.
    language = language_of(edit.path)
    if not (language and language.inline_tests) or edit.old is None or edit.new is None:
        return None
    old_code, old_tests = split_source(edit.old, language.inline_tests)
    new_code, new_tests = split_source(edit.new, language.inline_tests)
    if old_tests == new_tests:
        return None
    return Edit(edit.path, old_code, new_code), Edit(edit.path, old_tests or None, new_tests)


def split_source(text: str, inline_tests: re.Pattern[str]) -> tuple[str, str]:
    """Splits a source file's text into its code and its tests."""
    tests = "".join(found[0] for found in inline_tests.finditer(text))
    return inline_tests.sub("", text).rstrip() + "\n", tests


def _patch_lines(sign: str, text: str) -> list[str]:
    *lines, unfinished = text.split("\n")
    last = [f"{sign}{unfinished}\n\\ No newline at end of file\n"] if unfinished else []
    return [f"{sign}{line}\n" for line in lines] + last


def _lines_only_in(text: str | None, other: str | None) -> list[str]:
    return list(Counter((text or "").splitlines()) - Counter((other or "").splitlines()))
