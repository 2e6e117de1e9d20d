"""What the Strategist hands in, with a model or without, and the one check that it must pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pydantic import BaseModel, Field

from bot.content.plans import Topic
from bot.content.stock import StockItem
from bot.content.strategist.inputs import PlanInputs
from bot.content.strategist.select import closest, shortlist, total_shortfall
from bot.rules.requirement import Requirement, has_label
from bot.tasks.machine import Verb
from bot.text import escape
from bot.text.titles import find_repeat


class Choice(BaseModel):
    stock: str = Field(description="The id of an item on the shortlist.")
    title: str = Field(min_length=1, max_length=200)
    format: str = Field(max_length=200, description="The item's own, if it has one.")
    tags: list[str] = Field(description="Used only if the item has none of its own.")
    angle: str = Field(max_length=400, description="A sentence for the writer.")


class Submission(BaseModel):
    topics: list[Choice] = Field(description="In priority order.")
    explanation: str = Field(max_length=1000, description="A short explanation, for the owner.")


@dataclass(frozen=True)
class PlanValidator:
    situation: PlanInputs
    can_retitle: bool
    """A model can word a title to match a rule's pattern. Code only has the stock's own titles."""

    @cached_property
    def shortlist(self) -> list[StockItem]:
        return shortlist(
            self.situation, lambda item: tuple(r.counts(item) for r in self._within_reach)
        )

    @cached_property
    def best(self) -> list[StockItem]:
        """What code would pick. No plan may fall further short of the rules than this."""
        situation = self.situation
        return closest(self.shortlist, situation.open_places, situation.fixed, self._within_reach)

    @property
    def count(self) -> int:
        return len(self.situation.locked) + len(self.best)

    def own_submission(self) -> Submission:
        picked: list[Topic | StockItem] = [*self.situation.locked, *self.best]
        choices = [
            Choice(stock=i.id, title=i.title, format=i.format or "", tags=[], angle="")
            for i in picked
        ]
        said = "Ranked by code, with no model. Left out: the strategy's prose, and any `then`."
        return Submission(topics=choices, explanation=said)

    def topics(self, submission: Submission) -> list[Topic]:
        """The owner's own labels stand, so relabelling an item can't meet a rule."""
        items = {item.id: item for item in self.shortlist}
        own = {topic.id: topic for topic in (*self.situation.locked, *self.situation.requested)}
        return [
            own.get(choice.stock)
            or Topic(
                id=choice.stock,
                title=escape.line(choice.title),
                format=items[choice.stock].format or escape.line(choice.format) or None,
                tags=items[choice.stock].tags or tuple(escape.line(t, 40) for t in choice.tags[:5]),
                angle=escape.line(choice.angle, 400),
            )
            for choice in submission.topics
        ]

    def check(self, submission: Submission) -> list[str]:
        attempts = self.attempts_on_locked(submission)
        reasons = [
            f"{topic.id} is locked: it must stay in the plan as “{topic.title}”."
            for topic, _ in attempts
        ]
        if reasons := reasons or list(self._misfits(submission.topics)):
            return reasons
        topics = self.topics(submission)
        return [*self._repeats(topics), *self._unmet([*self.situation.kept, *topics])]

    def attempts_on_locked(self, submission: Submission) -> list[tuple[Topic, Verb]]:
        """Each locked topic that it drops or changes, and the operation that this amounts to."""
        attempts: list[tuple[Topic, Verb]] = []
        for topic in self.situation.locked:
            given = {
                (c.title, c.format or topic.format)
                for c in submission.topics
                if c.stock == topic.id
            }
            if given != {(topic.title, topic.format)}:
                attempts.append((topic, "edit" if given else "cancel"))
        return attempts

    @cached_property
    def _within_reach(self) -> list[Requirement]:
        required = self.situation.requirements.values()
        return [
            replace(r, title_matches=None) if self.can_retitle and r.at_least else r
            for r in required
        ]

    def _misfits(self, choices: Sequence[Choice]) -> Iterator[str]:
        known: list[Topic | StockItem] = [*self.shortlist, *self.situation.locked]
        items = {item.id: item for item in known}
        if len(choices) != self.count:
            yield f"It has {len(choices)} topics, and needs exactly {self.count}."
        for number, choice in enumerate(choices):
            item = items.get(choice.stock)
            if not item:
                yield f"{choice.stock!r} isn't on the shortlist."
            elif any(other.stock == item.id for other in choices[:number]):
                yield f"{item.id} is used twice."
            elif item.format and choice.format and not has_label([choice.format], item.format):
                yield f"{item.id} is a {item.format}, and can't be relabelled."

    def _repeats(self, topics: Sequence[Topic]) -> Iterator[str]:
        earlier = [*self.situation.excluded, *(topic.title for topic in self.situation.fixed)]
        for topic in (each for each in topics if each not in self.situation.locked):
            if twin := find_repeat(topic.title, earlier):
                yield f"“{topic.title}” repeats “{twin}”."
            earlier.append(topic.title)

    def _unmet(self, topics: Sequence[Topic]) -> Iterator[str]:
        required = self.situation.requirements
        # Topics that are written or locked can't be retitled.
        kept = self.situation.fixed
        allowed = sum(
            total_shortfall([reach], [*filter(rule.counts, kept), *self.best])
            for rule, reach in zip(required.values(), self._within_reach, strict=True)
        )
        if total_shortfall([*required.values()], topics) <= allowed:
            return
        for name, requirement in required.items():
            if not requirement.is_met(topics):
                yield (
                    f"The rule {name} is in force and can't be put off: the plan needs "
                    f"{requirement.describe()}, and has {sum(map(requirement.counts, topics))}."
                )
