"""The JSON lines that our own hooks write for unittest and node:test."""

from collections.abc import Iterator

from pydantic import TypeAdapter

from bot.proof.reports.case import Case


def read(report: bytes) -> Iterator[Case]:
    return map(TypeAdapter(Case).validate_json, report.splitlines())
