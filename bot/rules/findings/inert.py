"""`starved` and `toothless`: rules that can't be judged, or would change nothing if they fired."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from bot.rules.evaluate import Evaluation, Gap, State, Week
from bot.rules.findings import Evidence, Finding, Kind, quote
from bot.rules.rule import Rule
from bot.rules.strategy import Strategy
from bot.text.wording import count


def starved(evaluation: Evaluation, strategy: Strategy) -> Iterator[Finding]:
    rule, weeks = evaluation.rule, evaluation.weeks
    if evaluation.state != State.STARVED or len(weeks) < rule.window_weeks + rule.for_weeks:
        return
    drought = list(takewhile(lambda week: not week.judged, reversed(weeks)))[::-1]
    outlook = "It stays in force and can't clear" if evaluation.in_force else "It can't fire"
    yield Finding(
        Kind.STARVED,
        rule.id,
        f"{rule.id} has had no verdict for {count(len(drought), 'weeks')}, since "
        f"{drought[0].label}. {outlook} until it gets one.",
        (
            *_causes(rule, drought, strategy.counters.sample),
            Evidence(
                f"It was judged in {evaluation.judged} of {count(len(weeks), 'weeks')}.",
                figures={"judged": evaluation.judged, "weeks": len(weeks)},
            ),
        ),
    )


def toothless(rule: Rule, strategy: Strategy) -> Iterator[Finding]:
    if rule.require or rule.then:
        return
    _, line = strategy.block(rule.id).keys["id"]
    yield Finding(
        Kind.TOOTHLESS,
        rule.id,
        f"Nothing follows when {rule.id} fires. Give it a `require` or a `then`.",
        (quote(strategy.source, strategy.text.split("\n"), line),),
    )


def _causes(rule: Rule, drought: Sequence[Week], sample: str) -> Iterator[Evidence]:
    for gap in Gap:
        weeks = [week for week in drought if week.gap == gap]
        if not weeks:
            continue
        most = max(week.views for week in weeks)
        cause = {
            Gap.NO_ROW: "no metrics were recorded",
            Gap.SMALL_SAMPLE: (
                f"the window held at most {count(most, sample)}, "
                f"and the rule needs {rule.min_sample:,}"
            ),
            Gap.ZERO_DIVISOR: f"{rule.metric} had a divisor of zero",
        }[gap]
        figures = {"most": most, "needed": rule.min_sample} if gap == Gap.SMALL_SAMPLE else {}
        labels = tuple(week.label for week in weeks)
        yield Evidence(f"In {count(len(weeks), 'weeks')} {cause}.", weeks=labels, figures=figures)
