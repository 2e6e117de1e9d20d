"""Jest's JSON report, which Vitest writes too."""

import json
from collections.abc import Iterator

from bot.proof.reports.case import Case, State

_STATES: dict[str, State] = {"passed": "passed", "failed": "failed"}


def read(report: bytes, root: str) -> Iterator[Case]:
    for file in json.loads(report)["testResults"]:
        unit = file["name"].removeprefix(f"{root}/")
        tests = file["assertionResults"]
        for test in tests:
            name = "::".join(filter(None, (unit, *test["ancestorTitles"], test["title"])))
            message = "\n".join(test.get("failureMessages") or ())
            yield Case(name, _STATES.get(test["status"], "skipped"), message)
        if file["status"] == "failed" and all(test["status"] != "failed" for test in tests):
            yield Case(unit, "error", file.get("message", ""))
