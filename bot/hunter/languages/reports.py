"""The output of `go test -v` or `go test -json`."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from bot.proof.reports.case import Case, State

_TEST = re.compile(r"\s*--- (PASS|FAIL|SKIP): (\S+) \(")
_PACKAGE = re.compile(r"(ok  |FAIL)\t(\S+)\s+(.*)")
_STATES: dict[str, State] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}


def read(output: str) -> Iterator[Case]:
    tests: list[tuple[str, State]] = []
    for line in _as_text(output).splitlines():
        if test := _TEST.match(line):
            tests.append((test[2], _STATES[test[1]]))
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
