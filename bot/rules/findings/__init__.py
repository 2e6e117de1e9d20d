"""What an audit can find, with one module for each family of findings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from bot.rules.prose import Sentence

# JOINED: A finding, and the evidence that it carries.

MAX_QUOTES = 12
"""The most lines that one finding quotes."""

_MAX_QUOTE_LENGTH = 2000
_MAX_LINES_OF_A_SENTENCE = 3


class Kind(StrEnum):
    UNCHECKED = "unchecked"
    DEFERRED = "deferred"
    STARVED = "starved"
    IGNORED = "ignored"
    UNSATISFIABLE = "unsatisfiable"
    INEFFECTIVE = "ineffective"
    TOOTHLESS = "toothless"


@dataclass(frozen=True)
class Evidence:
    """With a file and a line, `text` is a quotation from it. Without, it is a computed fact."""

    text: str
    file: str | None = None
    line: int | None = None
    weeks: tuple[str, ...] = ()
    figures: Mapping[str, float] = field(default_factory=dict, hash=False)

    def to_json(self) -> dict[str, Any]:
        return {
            "text": self.text,
            "file": self.file,
            "line": self.line,
            "weeks": list(self.weeks),
            "figures": dict(self.figures),
        }


@dataclass(frozen=True)
class Finding:
    kind: Kind
    rule: str | None
    message: str
    evidence: tuple[Evidence, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind.value,
            "rule": self.rule,
            "message": self.message,
            "evidence": [evidence.to_json() for evidence in self.evidence],
        }


def quote(file: str, lines: Sequence[str], number: int) -> Evidence:
    text = lines[number - 1].strip() if number <= len(lines) else ""
    return Evidence(text[:_MAX_QUOTE_LENGTH], file, number)


def quote_all(file: str, lines: Sequence[str], sentences: Sequence[Sentence]) -> list[Evidence]:
    """The lines that the sentences stand on, each once."""
    numbers = {
        number
        for sentence in sentences
        for number in range(sentence.first_line, sentence.last_line + 1)[:_MAX_LINES_OF_A_SENTENCE]
    }
    return [quote(file, lines, number) for number in sorted(numbers)[:MAX_QUOTES]]
