"""What is known of a proven patch, and the means to run its deciding tests on a variant of it."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

from bot.hunter.doubts.changes import Change, find_changes, function_name
from bot.hunter.proof.judge import Proven, Run
from bot.hunter.proof.luck import is_green
from bot.hunter.proof.patch_runner import PatchRunner
from bot.hunter.proof.split_patch import Edit, SplitPatch
from bot.languages.syntax import Node

_TEST_CALL = r"(\w+\.)?(it|test)\b"


@dataclass
class Reading:
    """The parts of a patch that can be had without running anything."""

    patch: SplitPatch
    deciding: tuple[str, ...] = ()
    """The tests that went from red to green. There are none if the runner names no tests."""
    old_tests: tuple[Edit, ...] = ()
    """The files of those deciding tests that the patch doesn't change."""

    @cached_property
    def changes(self) -> list[Change]:
        return [change for edit in self.patch.fix for change in find_changes(edit)]

    @cached_property
    def tests(self) -> list[tuple[Edit, Node]]:
        """The code of the deciding tests, or else the code that the patch adds to the tests."""
        titles = {re.split(r"\[|/", name.rpartition("::")[2])[0] for name in self.deciding}
        titles |= {name.rpartition("::")[2] for name in self.deciding}
        named = [
            (edit, node.parent if node.parent and node.parent.kind == "decorated" else node)
            for edit in (*self.patch.tests, *self.old_tests)
            if edit.new_tree
            for node in edit.new_tree.walk()
            if _title(node) in titles
        ]
        return named or self.added_tests

    @cached_property
    def added_tests(self) -> list[tuple[Edit, Node]]:
        added: list[tuple[Edit, Node]] = []
        for edit in (edit for edit in self.patch.tests if edit.new_tree):
            for change in find_changes(edit):
                assert edit.new_tree
                added += [(edit, n) for n in (change.new if change.node else edit.new_tree.parts)]
        return added

    @cached_property
    def changed_functions(self) -> list[tuple[Edit, Node]]:
        """The outermost functions in which the fix changes something."""
        found = {}
        for change in self.changes:
            around = [*change.new[:1], *change.node.ancestors()] if change.node else []
            functions = [node for node in around if node.kind == "function"]
            # A file that is wrapped in one nameless function is no unit of behaviour.
            if functions := [node for node in functions if function_name(node)] or functions[:1]:
                found[functions[-1]] = change.edit
        return [(edit, node) for node, edit in found.items()]


@dataclass
class Experiments:
    """Runs the deciding tests on variants of a proven patch."""

    runner: PatchRunner
    deciding: tuple[str, ...]
    only: Collection[str]
    whole: Run
    before: Run
    """The run of the patch's tests without the fix."""
    patience: float
    """The seconds after which a variant is taken to hang."""

    def run(self, files: Mapping[str, str | None], only: Collection[str]) -> Run:
        self.runner.vary(files)
        run = self.runner.run(only, self.patience)
        self.runner.seconds_left()
        return run

    def passes(self, run: Run) -> bool:
        """Whether every deciding test passed in a run."""
        return all(is_green(run, name, self.whole) for name in self.deciding or [""])

    def passes_with(self, files: Mapping[str, str | None]) -> bool:
        return self.passes(self.run(files, self.only))

    def all_pass_with(self, files: Mapping[str, str | None]) -> bool:
        """Whether the whole suite does as well on a variant as it does with the patch."""
        run = self.run(files, ())
        now, then = (Counter(r.checks.tests.values())["passed"] for r in (run, self.whole))
        is_as_green = run.checks.passed or not self.whole.checks.passed
        return self.passes(run) and now >= then and is_as_green


def read_patch(runner: PatchRunner, proven: Proven) -> Reading:
    """Returns the reading of a proven patch, with the files of the old tests it turns green."""
    paths = set()
    for name in proven.known:
        unit = name.partition("::")[0]
        # A unit is a file, or a Python module with or without a class.
        paths |= {unit, *(f"{m.replace('.', '/')}.py" for m in (unit, unit.rpartition(".")[0]))}
    files = runner.read_files(sorted(paths - runner.edits.keys())[:30]) if paths else {}
    old_tests = tuple(Edit(path, text, text) for path, text in files.items())
    return Reading(runner.halves, proven.turned_green, old_tests)


def added_nodes(edit: Edit, *kinds: str) -> list[Node]:
    """Returns the nodes of some kinds that the new text has and the old text hadn't."""
    return _only_in(edit.new_tree, edit.old_tree, kinds)


def removed_nodes(edit: Edit, *kinds: str) -> list[Node]:
    return _only_in(edit.old_tree, edit.new_tree, kinds)


def _only_in(tree: Node | None, other: Node | None, kinds: tuple[str, ...]) -> list[Node]:
    if not (tree and other):
        return []
    twins, found = Counter(node.shape for node in other.walk() if node.kind in kinds), []
    for node in (node for node in tree.walk() if node.kind in kinds):
        twins[node.shape] -= 1
        found += [node] if twins[node.shape] < 0 else []
    return found


def _title(node: Node) -> str | None:
    if node.kind == "function":
        return node.name or None
    arguments = node.parts[-1].parts if node.kind == "call" else ()
    is_test = arguments and arguments[0].kind == "string" and node.starts_with(_TEST_CALL)
    return arguments[0].value if is_test else None
