"""The output of `go test -v` or `go test -json`."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Literal, NamedTuple

from defusedxml.ElementTree import fromstring
from junitparser import Skipped, TestCase
from pydantic import TypeAdapter

# JOINED: One test's result, whichever runner reported it.

State = Literal["passed", "failed", "error", "skipped"]

BUILD = "(build)"
"""Stands for every test, when the runner couldn't compile any."""


class Case(NamedTuple):
    name: str
    """`unit::test`. A unit (file, module or package) that fails as a whole goes by its own name."""
    state: State
    message: str = ""


def covers(unit: str, name: str) -> bool:
    """Whether `name` is `unit` itself or one of its tests."""
    return unit in (name, BUILD) or name.startswith((f"{unit}::", f"{unit}."))


_GO_TEST = re.compile(r"\s*--- (PASS|FAIL|SKIP): (\S+) \(")
_PACKAGE = re.compile(r"(ok  |FAIL)\t(\S+)\s+(.*)")
_GO_STATES: dict[str, State] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}


def read_go(output: str) -> Iterator[Case]:
    tests: list[tuple[str, State]] = []
    for line in _as_text(output).splitlines():
        if test := _GO_TEST.match(line):
            tests.append((test[2], _GO_STATES[test[1]]))
        elif summary := _PACKAGE.match(line):  # A package is named only after its tests.
            verdict, package, remark = summary.groups()
            yield from (Case(f"{package}::{name}", state) for name, state in tests)
            if verdict == "FAIL" and all(state != "failed" for _, state in tests):
                yield Case(package, "error" if remark.endswith("failed]") else "failed")
            tests = []


def _as_text(output: str) -> str:
    """Events of several packages interleave, so each package's text is put together first."""
    texts: defaultdict[str, list[str]] = defaultdict(list)
    for line in output.splitlines(keepends=True):
        try:
            event = json.loads(line) if line.startswith('{"Time":') else {"Output": line}
        except ValueError:
            continue
        texts[event.get("Package", "")].append(event.get("Output", ""))
    return "".join(part for parts in texts.values() for part in parts)


# JOINED: The output of `cargo test`.

_BINARY = re.compile(r"\s+Running (?:unittests )?(\S+) \(.*/([^/]+)-[0-9a-f]+\)")
_DOCS = re.compile(r"\s+Doc-tests (\S+)")
# A doc test's line number is dropped: it moves with every edit above it.
_CARGO_TEST = re.compile(
    r"test (.+?)(?: ?\(line \d+\))?(?: - [a-z ]+)? \.\.\. (ok|FAILED|ignored)\b"
)
_CARGO_STATES: dict[str, State] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


def read_cargo(output: str) -> Iterator[Case]:
    unit = ""
    for line in output.splitlines():
        if binary := _BINARY.match(line):
            unit = f"{binary[2]} {binary[1]}"
        elif docs := _DOCS.match(line):
            unit = f"{docs[1]} docs"
        elif unit and (test := _CARGO_TEST.match(line)):
            yield Case(f"{unit}::{test[1]}", _CARGO_STATES[test[2]])
    if not unit and re.search(r"^error: could not compile ", output, re.MULTILINE):
        yield Case(BUILD, "error")


# JOINED: Jest's JSON report, which Vitest writes too.

_JEST_STATES: dict[str, State] = {"passed": "passed", "failed": "failed"}


def read_jest(report: bytes, root: str) -> Iterator[Case]:
    for file in json.loads(report)["testResults"]:
        unit = file["name"].removeprefix(f"{root}/")
        tests = file["assertionResults"]
        for test in tests:
            name = "::".join(filter(None, (unit, *test["ancestorTitles"], test["title"])))
            message = "\n".join(test.get("failureMessages") or ())
            yield Case(name, _JEST_STATES.get(test["status"], "skipped"), message)
        if file["status"] == "failed" and all(test["status"] != "failed" for test in tests):
            yield Case(unit, "error", file.get("message", ""))


# JOINED: JUnit XML, as pytest and many others write it.


def read_junit(report: bytes) -> Iterator[Case]:
    # Searched at any depth, since writers disagree on how suites nest.
    for element in fromstring(report).iter("testcase"):
        test = TestCase.fromelem(element)  # type: ignore[no-untyped-call]
        name = "::".join(filter(None, (test.classname, test.name)))
        red = [result for result in test.result if not isinstance(result, Skipped)]
        if red:
            unloadable = red[0].message == "collection failure"
            yield Case(
                name, "error" if unloadable else "failed", red[0].message or red[0].text or ""
            )
        elif name:
            yield Case(name, "skipped" if test.result else "passed")


# JOINED: The JSON lines that our own hooks write for unittest and node:test.


def read_lines(report: bytes) -> Iterator[Case]:
    return map(TypeAdapter(Case).validate_json, report.splitlines())


# JOINED: Turns whatever the runners left behind into results, test by test.


def read_cases(files: Mapping[str, bytes], output: str, root: str) -> dict[str, Case]:
    """`root` is where the checkout was, for the runners that name files in full."""
    cases: list[Case] = []
    for name, report in files.items():
        # The code under test can write here too. What is unreadable counts as never written.
        with suppress(ValueError, SyntaxError, LookupError, TypeError, AttributeError):
            cases += list(_read_file(name, report, root))
    seen: Counter[str] = Counter()
    named = {}
    for case in (*cases, *read_go(output), *read_cargo(output)):
        seen[case.name] += 1  # A namesake must not hide a failure.
        named[case.name if seen[case.name] == 1 else f"{case.name} #{seen[case.name]}"] = case
    return named


def _read_file(name: str, report: bytes, root: str) -> Iterable[Case]:
    if name.endswith(".xml"):
        return read_junit(report)
    return read_lines(report) if name.endswith(".jsonl") else read_jest(report, root)
