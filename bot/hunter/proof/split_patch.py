"""Takes a patch apart into its tests and its fix, and objects to what no run could prove."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from bot.fixes.proof_result import Objection
from bot.hunter.proof import runner_changes, weakened_tests
from bot.hunter.proof.edit import Edit
from bot.languages import is_test

# JOINED: Splits a Rust file's inline test modules from the code that they test.

# A top-level module, laid out as rustfmt does it.
_MODULE = re.compile(
    r"^#\[cfg\(test\)\]\s*(?:#\[[^\n]*\]\s*)*(?:pub(?:\(\w+\))? )?mod \w+\s*"
    r"(?:;|\{[^\n]*\}[ \t\r]*$|\{.*?^\})[^\n]*\n?",
    re.MULTILINE | re.DOTALL,
)
_STRAY = re.compile(
    r"^([ \t]*)#!?\[(?:cfg\((?:all\(|any\()?test\b|(?:\w+::)?test\b)"
    r".*?(?:^\1\}|^\1\S[^\n]*[;}]$|\Z)",
    re.MULTILINE | re.DOTALL,
)


def split(text: str) -> tuple[str, str]:
    """The code, and its test modules."""
    return _MODULE.sub("", text).rstrip() + "\n", "".join(_MODULE.findall(text))


def stray_tests(code: str) -> list[str]:
    """The items under a test attribute that `split` couldn't take out."""
    return [found[0] for found in _STRAY.finditer(code)]


_DEFINES = re.compile(
    r"\b(?:def|class|function\*?|const|let|var|as)\s+(\w+)|(\w+)\s*(?:=(?!=)|:)"
    r"|^\s*(?:\w+ )*(\w+)\(.*\{"
)
_LISTS_NAMES = re.compile(r"\s*(def |from |import |export |module\.exports)")


@dataclass(frozen=True)
class SplitPatch:
    """A Rust file with inline tests is in both halves, each with that half of its text."""

    tests: tuple[Edit, ...] = ()
    fix: tuple[Edit, ...] = ()

    @property
    def new_names(self) -> set[str]:
        """What the fix brings into being and the new tests ask for by name."""
        names = {
            PurePosixPath(edit.path.removesuffix("/__init__.py")).stem
            for edit in self.fix
            if edit.old is None
        }
        for line in (line for edit in self.fix for line in edit.added):
            names.update(name for found in _DEFINES.findall(line) for name in found)
            names.update(re.findall(r"\w+", line) if _LISTS_NAMES.match(line) else ())
        asked = "\n".join(line for edit in self.tests for line in edit.added)
        return names & set(re.findall(r"\w+", asked) + re.findall(r"[\w-]+", asked))

    @property
    def exits_green(self) -> bool:
        return any(map(runner_changes.exits_green, self.fix))


def split_patch(edits: Sequence[Edit]) -> SplitPatch:
    tests, fix = [], []
    for edit in edits:
        if is_test(edit.path):
            tests.append(edit)
        elif halves := _inline_halves(edit):
            code, inline = halves
            tests.append(inline)
            fix += [code] if code.old != code.new else []
        else:
            fix.append(edit)
    return SplitPatch(tuple(tests), tuple(fix))


def inspect(anatomy: SplitPatch, command: str, launchers: Mapping[str, str]) -> Objection | None:
    tests, fix = anatomy.tests, anatomy.fix
    at_fault = {
        "harness-changed": [
            e for e in (*tests, *fix) if runner_changes.changes_harness(e, command, launchers)
        ],
        "tests-weakened": [
            *filter(weakened_tests.weakens, tests),
            *filter(weakened_tests.drops_doctest, fix),
        ],
        "runner-sniffed": [*filter(runner_changes.sniffs_the_runner, fix)],
        "inline-tests-inseparable": [*filter(_changes_stray_tests, fix)],
    }
    for reason, edits in at_fault.items():
        if edits:
            return Objection(reason, tuple(dict.fromkeys(edit.path for edit in edits)))
    return None if fix else Objection("only-tests")


def _inline_halves(edit: Edit) -> tuple[Edit, Edit] | None:
    # The inline tests of a new file can't exist without it, so they stay with the fix.
    if not edit.path.endswith(".rs") or edit.old is None or edit.new is None:
        return None
    (old_code, old_tests), (new_code, new_tests) = split(edit.old), split(edit.new)
    if old_tests == new_tests:
        return None
    return Edit(edit.path, old_code, new_code), Edit(edit.path, old_tests or None, new_tests)


def _changes_stray_tests(edit: Edit) -> bool:
    if not edit.path.endswith(".rs"):
        return False
    old, new = (stray_tests(split(text or "")[0]) for text in (edit.old, edit.new))
    return old != new
