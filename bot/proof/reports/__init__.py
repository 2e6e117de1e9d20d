"""Turns whatever the runners left behind into results, test by test."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress

from bot.proof.reports import cargo, go, jest, junit, lines
from bot.proof.reports.case import Case


def read_cases(files: Mapping[str, bytes], output: str, root: str) -> dict[str, Case]:
    """`root` is where the checkout was, for the runners that name files in full."""
    cases: list[Case] = []
    for name, report in files.items():
        # The code under test can write here too. What is unreadable counts as never written.
        with suppress(ValueError, SyntaxError, LookupError, TypeError, AttributeError):
            cases += list(_read_file(name, report, root))
    seen: Counter[str] = Counter()
    named = {}
    for case in (*cases, *go.read(output), *cargo.read(output)):
        seen[case.name] += 1  # A namesake must not hide a failure.
        named[case.name if seen[case.name] == 1 else f"{case.name} #{seen[case.name]}"] = case
    return named


def _read_file(name: str, report: bytes, root: str) -> Iterable[Case]:
    if name.endswith(".xml"):
        return junit.read(report)
    return lines.read(report) if name.endswith(".jsonl") else jest.read(report, root)
