"""The output of `cargo test`."""

import re
from collections.abc import Iterator

from bot.proof.reports.case import BUILD, Case, State

_BINARY = re.compile(r"\s+Running (?:unittests )?(\S+) \(.*/([^/]+)-[0-9a-f]+\)")
_DOCS = re.compile(r"\s+Doc-tests (\S+)")
# A doc test's line number is dropped: it moves with every edit above it.
_TEST = re.compile(r"test (.+?)(?: ?\(line \d+\))?(?: - [a-z ]+)? \.\.\. (ok|FAILED|ignored)\b")
_STATES: dict[str, State] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}


def read(output: str) -> Iterator[Case]:
    unit = ""
    for line in output.splitlines():
        if binary := _BINARY.match(line):
            unit = f"{binary[2]} {binary[1]}"
        elif docs := _DOCS.match(line):
            unit = f"{docs[1]} docs"
        elif unit and (test := _TEST.match(line)):
            yield Case(f"{unit}::{test[1]}", _STATES[test[2]])
    if not unit and re.search(r"^error: could not compile ", output, re.MULTILINE):
        yield Case(BUILD, "error")
