"""Reads what a test run left behind: each test's result, and why a runner failed."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress

from defusedxml.ElementTree import fromstring
from junitparser import Skipped, TestCase
from pydantic import TypeAdapter

from bot.hunter.proof.tap import read_tap
from bot.languages import LANGUAGES, text_pattern
from bot.languages.language import Case, ReportReader

_CANNOT_START = text_pattern(
    lambda each: each.cannot_start,
    r"""
    :\ (command\ )?not\ found$ | :\ Permission\ denied$ | ^(ERROR:\ )?[Uu]sage:
    | ^make.*(No\ rule\ to\ make\ target|no\ makefile\ found|Error\ 12[67]$)""",
)
_FOUND_NO_TESTS = text_pattern(lambda each: each.found_no_tests)
_RAN_NONE = text_pattern(lambda each: each.ran_none)
_RAN_SOME = text_pattern(lambda each: each.ran_some)


def _read_junit(report: bytes, root: str) -> Iterator[Case]:
    # Test cases are searched for at any depth, since writers disagree on how suites nest.
    for element in fromstring(report).iter("testcase"):
        test = TestCase.fromelem(element)  # type: ignore[no-untyped-call]
        name = "::".join(filter(None, (test.classname, test.name)))
        red = next((result for result in test.result if not isinstance(result, Skipped)), None)
        if red is not None:
            unloadable = red.message == "collection failure"
            yield Case(name, "error" if unloadable else "failed", red.message or red.text or "")
        elif name:
            yield Case(name, "skipped" if test.result else "passed")


_READERS: list[tuple[str, ReportReader]] = [
    (".xml", _read_junit),
    (".jsonl", lambda report, root: map(TypeAdapter(Case).validate_json, report.splitlines())),
    *(reader for language in LANGUAGES for reader in language.report_readers.items()),
]
REPORT_SUFFIXES = tuple(suffix for suffix, _ in _READERS)


def read_cases(reports: Mapping[str, bytes], output: str, root: str) -> dict[str, Case]:
    """Returns each test's result, by name, from a run's report files and its output.

    `root` is where the checkout was, for the runners that name files in full.
    """
    cases: list[Case] = []
    for name, report in reports.items():
        for read in (read for suffix, read in _READERS if name.endswith(suffix)):
            # The code under test can write reports too. An unreadable one counts as never written.
            with suppress(ValueError, SyntaxError, LookupError, TypeError, AttributeError):
                cases += list(read(report, root))
    for language in LANGUAGES:
        cases += language.read_output(output)
    cases = cases or list(read_tap(output))  # Else it repeats a report, or a test printed it.
    seen: Counter[str] = Counter()
    named = {}
    for case in cases:
        seen[case.name] += 1  # A test must not hide the failure of another with the same name.
        named[case.name if seen[case.name] == 1 else f"{case.name} #{seen[case.name]}"] = case
    return named


def why_not_started(output: str, status: int, *, ran_tests: bool) -> str | None:
    """Returns any line of output which shows that the runner itself failed, and not a test."""
    for language in LANGUAGES:
        if line := language.crashed(output, status):
            return line.strip()
    if status and not ran_tests and (found := _CANNOT_START.search(output)):
        return output[output.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0].strip()
    return f"exit status {status}" if status in (126, 127) else None


def has_no_tests(output: str, *, passed: bool) -> bool:
    """Whether a runner says that there are no tests, or passed and counted none in any part."""
    counted_none = _RAN_NONE.search(output) and not _RAN_SOME.search(output)
    return bool(_FOUND_NO_TESTS.search(output) or (passed and counted_none))
