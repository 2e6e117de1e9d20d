"""The definition of a rule, and its parser for the YAML of a rule block."""

import dataclasses
import hashlib
import json
import re
from enum import StrEnum
from fractions import Fraction

from bot.rules import requirement
from bot.rules.expression import Metric, parse_metric
from bot.rules.fields import Fields
from bot.rules.history import CONTENT_COUNTERS, Counters
from bot.rules.requirement import Requirement
from bot.text.wording import count, decimal, percent, quoted, suggestion
from bot.text.yaml import Located

MAX_WEEKS = 520


class Basis(StrEnum):
    """What a rule's window counts: the items published in it, or what all items gained in it."""

    PUBLISHED = "published"
    GAINED = "gained"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rule:
    """A threshold on a metric that code checks each week, and what follows when the rule fires."""

    id: str
    metric: Metric
    basis: Basis = Basis.PUBLISHED
    window_weeks: int = 4
    below: Fraction | None = None
    above: Fraction | None = None
    for_weeks: int = 1
    min_views: int = 1
    tag: str | None = None
    require: Requirement | None = None
    then: str | None = None

    @property
    def threshold(self) -> Fraction:
        return self.below or self.above or Fraction(0)

    @property
    def is_rate(self) -> bool:
        """Whether the metric's values are shown as percentages."""
        return "/" in self.metric.text and abs(self.threshold) < 1

    @property
    def hash(self) -> str:
        """A digest of the rule's meaning, whatever its layout. Decision logs store it."""
        said = {key: getattr(self, key) for key in KEYS}
        said["require"] = self.require and self.require.to_json()
        return hashlib.sha256(json.dumps(said, default=str).encode()).hexdigest()[:12]

    def is_breached_by(self, value: Fraction) -> bool:
        return value < self.threshold if self.below is not None else value > self.threshold

    def show(self, value: Fraction, places: int = 2) -> str:
        """Formats a value of the metric as a percentage or a decimal, to match the threshold."""
        return percent(value, places) if self.is_rate else decimal(value, places)

    def describe(self) -> str:
        side = "below" if self.below is not None else "above"
        running = f" for {self.for_weeks} weeks running" if self.for_weeks > 1 else ""
        tagged = f" under the tag {self.tag}" if self.tag else ""
        return (
            f"Fires when {self.metric} is {side} {self.show(self.threshold, 8)}{running}, over "
            f"what was {self.basis}{tagged} in the last {count(self.window_weeks, 'weeks')}."
        )


KEYS = tuple(field.name for field in dataclasses.fields(Rule))
"""The keys of a rule block. Their names and order are part of each rule's stored hash."""


def parse_rule(block: Located, source: str, counters: Counters = CONTENT_COUNTERS) -> Rule:
    fields = Fields(block.data, KEYS, lambda *path: f"{source}:{block.line_of(*path)}")
    weeks = range(1, MAX_WEEKS + 1)
    rule = Rule(
        id=_id(fields),
        metric=parse_metric(fields.text("metric"), counters, fields.where("metric")),
        basis=_basis(fields),
        window_weeks=fields.count("window_weeks", weeks, Rule.window_weeks),
        below=fields.number("below"),
        above=fields.number("above"),
        for_weeks=fields.count("for_weeks", weeks, Rule.for_weeks),
        min_views=fields.count("min_views", range(10**12 + 1), Rule.min_views),
        tag=fields.optional_text("tag"),
        require=_requirement(fields) if "require" in fields else None,
        then=fields.prose("then") if "then" in fields else None,
    )
    fields.one_of("below", "above")
    return rule


def _id(fields: Fields) -> str:
    name = fields.text("id")
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        remedy = "Use up to 64 letters, digits and hyphens, like engagement-floor."
        raise fields.error("id", f"{quoted(name)} can't be an id", remedy)
    return name


def _basis(fields: Fields) -> Basis:
    name = (fields.optional_text("basis") or Rule.basis).lower()
    if name not in list(Basis):
        raise fields.error("basis", f"unknown basis {quoted(name)}", suggestion(name, list(Basis)))
    return Basis(name)


def _requirement(fields: Fields) -> Requirement:
    example = "{format: failure-story, at_least: 4}"
    return requirement.parse_requirement(fields.nested("require", requirement.KEYS, example))
