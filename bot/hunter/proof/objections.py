"""Finds, by reading a patch, the changes that would make any run of its tests meaningless."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Any

from bot.fixes.proof_result import Objection
from bot.hunter.proof.split_patch import Edit, SplitPatch, split_source
from bot.languages import LANGUAGES, TASK_READERS, is_test, language_of, path_pattern, text_pattern
from bot.languages.changed_tests import bound_names, keeps_tests
from bot.languages.project import table_at

TASK_FILES = ("Makefile", "makefile", "GNUmakefile", "justfile", *TASK_READERS)
"""The files through which the verify command may start a script."""

_HARNESS_FILE = path_pattern(
    lambda each: each.harness_paths,
    r"[^/]*\.mk | (GNUm|M|m)akefile | [Jj]ustfile | Taskfile\.ya?ml | \.env\.test[^/]*",
)
_SHARED_FIXTURES = path_pattern(lambda each: each.shared_fixture_paths)
_SCRIPT = re.compile(r"\.(ba)?sh$|^(scripts?|tools|ci|\.ci)/|(^|/)run[_-]?tests?\b")
_EXCEPTION_LIST = re.compile(r"(?i)(skip|xfail|ignore|known|allow|exclu|expected.fail)[^/]*$")
_ONLY_READS = text_pattern(lambda each: each.linters, "eslint | standard | xo | jshint | tsc")
_TAKES_OVER = text_pattern(lambda each: each.takes_over)
_DOCTEST = text_pattern(lambda each: each.doctest)
_DETECTS_RUNNER = text_pattern(lambda each: each.detects_runner, "COUNTERSIGN_")


def find_objection(
    patch: SplitPatch,
    command: str,
    task_files: Mapping[str, str],
    old_tests_use: Callable[[str], bool] = lambda name: False,
) -> Objection | None:
    """Returns the first reason why no run could prove `patch`, or None if there is none.

    `command` is the verify command, and `task_files` holds the text of each of `TASK_FILES`.
    `old_tests_use` says whether any test on the base asks for a fixture of some name.
    """
    tests, fix = patch.tests, patch.fix
    others = [edit for edit in (*tests, *fix) if not _only_adds_fixtures(edit, old_tests_use)]
    at_fault = {
        "harness-changed": [e for e in others if _changes_harness(e, command, task_files)],
        "tests-weakened": [*filter(_weakens_tests, tests), *filter(_removes_doctest, fix)],
        "runner-sniffed": [e for e in fix if any(map(_DETECTS_RUNNER.search, e.added_code))],
        "inline-tests-inseparable": [*filter(_changes_inseparable_tests, fix)],
    }
    for reason, edits in at_fault.items():
        if edits:
            return Objection(reason, tuple(dict.fromkeys(edit.path for edit in edits)))
    return None if fix else Objection("only-tests")


def _weakens_tests(edit: Edit) -> bool:
    """Whether an edit to a test file does anything but add to the tests that are there."""
    if edit.old is None:
        return False
    language = language_of(edit.path)
    if edit.new is None or (not language and _EXCEPTION_LIST.search(edit.path)):
        return True
    if language and not language.syntax:
        return True
    return not keeps_tests(edit.syntax, edit.path, edit.old, edit.new)


def _only_adds_fixtures(edit: Edit, old_tests_use: Callable[[str], bool]) -> bool:
    """Whether an edit gives a file of shared fixtures new ones, which no old test asks for."""
    if not _SHARED_FIXTURES.search(edit.path) or any(map(_TAKES_OVER.search, edit.added)):
        return False
    if _weakens_tests(Edit(edit.path, edit.old or "", edit.new)):
        return False
    old, new = (
        {name for node in (tree.parts if tree else ()) for name in bound_names(node)}
        for tree in (edit.old_tree, edit.new_tree)
    )
    aliases = re.findall(r"fixture\(.*\bname=.(\w+)", "\n".join(edit.added))
    return bool(old or new) and not any(map(old_tests_use, [*(new - old), *aliases]))


def _removes_doctest(edit: Edit) -> bool:
    return edit.new is not None and any(map(_DOCTEST.search, edit.removed))


def _changes_inseparable_tests(edit: Edit) -> bool:
    language = language_of(edit.path)
    if not (language and language.inline_tests and language.inseparable_tests):
        return False
    old, new = (split_source(text or "", language.inline_tests)[0] for text in (edit.old, edit.new))
    find = language.inseparable_tests.finditer
    return [test[0] for test in find(old)] != [test[0] for test in find(new)]


def _changes_harness(edit: Edit, command: str, task_files: Mapping[str, str]) -> bool:
    """Whether an edit alters how the tests run, and not what they test."""
    return bool(
        _HARNESS_FILE.search(edit.path)
        or (edit.old is None and any(each.shadows_runner(edit.path) for each in LANGUAGES))
        or _changes_test_settings(edit)
        or _is_started(edit.path, command, task_files)
        or (is_test(edit.path) and any(map(_TAKES_OVER.search, edit.added)))
    )


def _changes_test_settings(edit: Edit) -> bool:
    """Whether an edit changes a manifest's keys for the tests. An unreadable manifest counts."""
    name = PurePosixPath(edit.path).name
    keys = [key for each in LANGUAGES for key in each.harness_settings.get(name, "").split()]
    if not keys:
        return False
    try:
        old, new = _parse_manifest(name, edit.old), _parse_manifest(name, edit.new)
    except (ValueError, configparser.Error):
        return True
    return any(_value_at(old, key) != _value_at(new, key) for key in keys)


def _parse_manifest(name: str, text: str | None) -> Any:
    if not text:
        return {}
    if name.endswith(".cfg"):
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_string(text)
        return {section: dict(parser[section]) for section in parser.sections()}
    return tomllib.loads(text) if name.endswith(".toml") else json.loads(text.lstrip("\ufeff"))


def _value_at(manifest: Any, dotted_key: str) -> Any:
    *tables, key = dotted_key.split(".")
    return table_at(manifest, *tables).get(key)


def _is_started(path: str, command: str, task_files: Mapping[str, str]) -> bool:
    """Whether `path` is a script that the verify command starts, itself or through a task file."""
    if is_test(path) and language_of(path) and not _SCRIPT.search(path):
        return False  # Naming a test file only selects it.
    commands = [command]
    # Task files name source files too, to build or lint them, so only their scripts count.
    if _SCRIPT.search(path):
        commands += task_files.values()
    for name, read_tasks in TASK_READERS.items():
        tasks = read_tasks(task_files.get(name, ""))
        commands += [text for task, text in tasks.items() if "test" in task]
    steps = [step for text in commands for step in re.split(r"[;&|\n]", text)]
    steps = [step for step in steps if not _ONLY_READS.fullmatch(step.strip().partition(" ")[0])]
    words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", " ".join(steps))}
    return path in words or any(each.is_started_by(path, command) for each in LANGUAGES)
