"""`ignored`, `unsatisfiable` and `ineffective`: what plans did about rules in force.

A plan is judged by the rule that it logged, never by the rule as it stands today.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from bot.rules.evaluate import Evaluation, State
from bot.rules.findings import MAX_QUOTES, Evidence, Finding, Kind, quote
from bot.rules.history import week_of
from bot.rules.logs import Decision, DecisionLog, LoggedRule, LoggedTopic
from bot.text.wording import count


@dataclass(frozen=True)
class _Response:
    """One plan's answer to one rule."""

    log: DecisionLog
    topics: Sequence[LoggedTopic]
    rule: LoggedRule
    line: int

    @property
    def obeyed(self) -> bool:
        # The topics are the fact. The decision is only a claim, for when they can't settle it.
        if self.rule.require and self.topics:
            return self.rule.in_force and self.rule.require.is_met(self.topics)
        return self.rule.in_force and self.rule.decision == Decision.MET

    @property
    def lapse(self) -> Kind | None:
        if self.rule.decision == Decision.UNSATISFIABLE:
            return Kind.UNSATISFIABLE
        return (
            Kind.IGNORED if self.rule.in_force and self.rule.require and not self.obeyed else None
        )

    def evidence(self) -> Iterator[Evidence]:
        yield quote(self.log.name, self.log.lines, self.line)
        if require := self.rule.require:
            found = sum(map(require.counts, self.topics))
            yield Evidence(
                f"The plan of {self.log.date} needed {require.describe()}, and had {found}.",
                figures={"matching": found, "topics": len(self.topics)},
            )


def unmet(logs: Sequence[DecisionLog]) -> Iterator[Finding]:
    lapses: dict[tuple[Kind, str], list[_Response]] = defaultdict(list)
    for response in _responses(logs):
        if kind := response.lapse:
            lapses[kind, response.rule.id].append(response)

    for (kind, rule_id), responses in lapses.items():
        plans = count(len(responses), "plans")
        when = f"{'most recently ' if len(responses) > 1 else ''}on {responses[-1].log.date}"
        if kind == Kind.IGNORED:
            message = f"{rule_id} was in force, and {plans} didn't meet it, {when}."
        else:
            message = (
                f"The stock or the locked tasks left {plans} no way to meet {rule_id}, {when}. "
                "Add fitting topics to the stock, or ask for fewer."
            )
        recent = responses[-MAX_QUOTES:]
        yield Finding(kind, rule_id, message, tuple(e for each in recent for e in each.evidence()))


def ineffective(evaluation: Evaluation, logs: Sequence[DecisionLog]) -> Iterator[Finding]:
    rule = evaluation.rule
    if not evaluation.in_force:
        return
    recovered = max((w.sunday for w in evaluation.weeks if w.state == State.OK), default=None)
    newest_first = [
        response
        for response in _responses(logs[::-1])
        if response.rule.id == rule.id and (recovered is None or response.log.date > recovered)
    ]
    run = list(
        takewhile(lambda r: r.obeyed and r.rule.hash == newest_first[0].rule.hash, newest_first)
    )
    weeks_obeyed = len({week_of(response.log.date) for response in run})
    if weeks_obeyed < 2 * rule.for_weeks:
        return
    since = run[-1].log.date
    values = {
        w.label: w.value for w in evaluation.weeks if w.sunday >= since and w.value is not None
    }
    if not values:  # nobody can tell whether it helped; that is `starved`
        return
    (first, was), (last, now) = min(values.items()), max(values.items())
    trend = Evidence(
        f"{rule.metric} was {rule.show(was)} in {first} and {rule.show(now)} in {last}.",
        weeks=tuple(values),
        figures={"first": float(was), "last": float(now), "threshold": float(rule.threshold)},
    )
    quotes = (quote(r.log.name, r.log.lines, r.line) for r in reversed(run[:MAX_QUOTES]))
    yield Finding(
        Kind.INEFFECTIVE,
        rule.id,
        f"{rule.id} has been obeyed for {count(weeks_obeyed, 'weeks')}, since {since}, with no "
        "recovery. What it asks for isn't helping.",
        (trend, *quotes),
    )


def _responses(logs: Sequence[DecisionLog]) -> Iterator[_Response]:
    for log in logs:
        if log.plan:
            for rule, line in zip(log.plan.rules, log.decision_lines, strict=True):
                yield _Response(log, log.plan.topics, rule, line)
