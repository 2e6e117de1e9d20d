"""Reads each test's result from output in the Test Anything Protocol, as of tap, tape and AVA."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from bot.languages.language import Case, State

_HEADER = re.compile(r"^TAP version \d+$", re.MULTILINE)
_POINT = re.compile(
    r"(not )?ok\b(?: \d+)?( -)? ?(.*?)(?: ?(?<!\\)# ((?i:skip|todo|time=).*?))?( \{)?"
)
_FILE = re.compile(r"\S+\.\w+")
_PLAN = re.compile(r"1\.\.\d+.*")


@dataclass
class _Point:
    """One line of results, which is an assertion or a test with the points that it holds."""

    title: str
    state: State = "passed"
    is_test: bool = False
    points: list["_Point"] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_tap(output: str) -> Iterator[Case]:
    """Yields a result for each test. Assertions are counted with the test that holds them."""
    for stream in _HEADER.split(output)[1:]:
        for point in _read_points(stream.splitlines()):
            yield from _cases(point, () if _FILE.fullmatch(point.title) else ("tap",))


def _read_points(lines: list[str]) -> list[_Point]:
    """Reads one level of a stream. A subtest is indented, before its point or in braces after."""
    points: list[_Point] = []
    nested: list[str] = []
    heading = last = None
    in_yaml = in_braces = is_finished = False
    for line in lines:
        if last and (in_yaml or line == "  ---"):
            in_yaml = line != "  ..."
            last.notes.append(line)
        elif line.startswith("    ") and not heading:
            nested.append(line[4:])
        elif line == "}" and last and in_braces:
            last.points, nested, in_braces = _read_points(nested), [], False
        elif found := _POINT.fullmatch(line):
            last, in_braces = _point(found, nested), bool(found[5])
            nested = []
            (heading.points if heading and not found[2] else points).append(last)
        elif _PLAN.fullmatch(line):
            is_finished = True
        elif line.startswith("# ") and not line.startswith("# Subtest") and not is_finished:
            points.append(heading := _Point(line[2:], is_test=True))  # Tape names a test so.
        elif heading:
            heading.notes.append(line)
    if heading and not is_finished:  # An exception ended the process in the middle of this test.
        heading.state = "failed"
    return [p for p in points if p.points or not p.is_test or p.state != "passed"]


def _point(found: re.Match[str], nested: list[str]) -> _Point:
    state: State = "failed" if found[1] else "passed"
    if (found[4] or "").lower().startswith(("skip", "todo")):
        state = "skipped"
    return _Point(found[3], state, points=_read_points(nested))


def _cases(test: _Point, path: tuple[str, ...]) -> Iterator[Case]:
    path = (*path, test.title)
    subtests = [point for point in test.points if point.points]
    assertions = [point for point in test.points if not point.points]
    red = [point for point in assertions if point.state == "failed"]
    if test.state == "failed" and all(point.state != "failed" for point in subtests):
        red.append(test)
    if red:
        yield Case("::".join(path), "failed", "\n".join(n for point in red for n in point.notes))
    elif not subtests:
        ran = any(point.state == "passed" for point in assertions or [test])
        yield Case("::".join(path), "passed" if ran and test.state != "skipped" else "skipped")
    elif assertions:
        yield Case("::".join(path), "passed")
    for subtest in subtests:
        yield from _cases(subtest, path)
