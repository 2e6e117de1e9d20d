"""The scale on which an agent says how bad a bug is. It orders reports, and decides no merge."""

from typing import Literal

Severity = Literal["critical", "high", "medium", "low"]

SEVERITIES: dict[Severity, str] = {
    "critical": "data is lost or exposed, or nothing works",
    "high": "ordinary use crashes or gives a wrong result",
    "medium": "unusual but valid use crashes or gives a wrong result",
    "low": "the harm is slight, or easy to get round",
}


def worst_first(severity: Severity | None) -> int:
    """Returns a sort key that puts the worst bug first, and one with no rating last."""
    return [*SEVERITIES, None].index(severity)
