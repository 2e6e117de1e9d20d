"""JUnit XML, as pytest and many others write it."""

from collections.abc import Iterator

from defusedxml.ElementTree import fromstring
from junitparser import Skipped, TestCase

from bot.proof.reports.case import Case


def read(report: bytes) -> Iterator[Case]:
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
