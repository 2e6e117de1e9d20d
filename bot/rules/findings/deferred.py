"""`deferred`: plan after plan puts off the same decision."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.rules import prose
from bot.rules.findings import excuses
from bot.rules.findings.finding import MAX_QUOTES, Evidence, Finding, Kind, quote, quote_all
from bot.rules.logs import Decision, DecisionLog
from bot.rules.strategy import Strategy

_QUOTES_PER_LOG = 3


@dataclass(frozen=True)
class _Deferral:
    log: DecisionLog
    rule: str | None
    evidence: Sequence[Evidence]
    subjects: frozenset[str] = frozenset()
    context: str = ""

    def repeats(self, earlier: "_Deferral") -> bool:
        """Free text seldom names its decision, so it is the same one unless it says otherwise."""
        if self.rule and earlier.rule:
            return self.rule == earlier.rule
        if self.subjects and earlier.subjects:
            return self._is_named_in(earlier.context) or earlier._is_named_in(self.context)
        return True

    def _is_named_in(self, text: str) -> bool:
        return any(subject in text for subject in self.subjects)


def deferred(strategy: Strategy, logs: Sequence[DecisionLog]) -> Iterator[Finding]:
    """The latest run of deferrals for each rule, and the latest that names no rule."""
    latest: dict[str | None, list[_Deferral]] = {}
    running: list[list[_Deferral]] = []
    for log in logs:
        running = [_extended(running, deferral) for deferral in _deferrals(log, strategy)]
        latest.update((_rule_of(run), run) for run in running if len(run) > 1)

    for rule, run in latest.items():
        first, last = run[0].log, run[-1].log
        decision = f"the decision on {rule}" if rule else "the same decision"
        since = "" if last is logs[-1] else " The plan after them did not."
        quotes = [line for deferral in run for line in deferral.evidence[:_QUOTES_PER_LOG]]
        yield Finding(
            Kind.DEFERRED,
            rule,
            f"{len(run)} plans in a row, {first.date} to {last.date}, put off {decision}.{since}",
            tuple(quotes[-MAX_QUOTES:]),
        )


def _rule_of(run: Sequence[_Deferral]) -> str | None:
    return next((deferral.rule for deferral in run if deferral.rule), None)


def _extended(runs: Sequence[list[_Deferral]], deferral: _Deferral) -> list[_Deferral]:
    fitting = [run for run in runs if all(map(deferral.repeats, run))]
    return [*max(fitting, key=len, default=[]), deferral]


def _deferrals(log: DecisionLog, strategy: Strategy) -> list[_Deferral]:
    # A plan that had no rules to log can still put off a criterion that stands in prose.
    if not (log.plan and log.plan.rules):
        return _in_free_text(log, [rule.id for rule in strategy.rules])
    return [
        _Deferral(log, rule.id, [quote(log.name, log.lines, line)])
        for rule, line in zip(log.plan.rules, log.decision_lines, strict=True)
        if rule.decision == Decision.DEFERRED
    ]


def _in_free_text(log: DecisionLog, rule_ids: Sequence[str]) -> list[_Deferral]:
    sentences = list(prose.sentences(prose.parse_markdown("\n".join(log.lines)), log.lines))
    by_rule: dict[str | None, list[prose.Sentence]] = defaultdict(list)
    for sentence in sentences:
        line = prose.fold(f"{log.lines[sentence.first_line - 1][:1000]} {sentence.text}")
        named = _rule_named(sentence.text, rule_ids) or _rule_named(line, rule_ids)
        if excuses.puts_off(sentence.text, names_rule=named is not None):
            by_rule[named].append(sentence)
    if len(by_rule) > 1:  # the sentences that name no rule go on about one that is named
        by_rule.pop(None, None)
    return [
        _Deferral(
            log,
            rule,
            quote_all(log.name, log.lines, found),
            frozenset().union(*(excuses.subjects(sentence.text) for sentence in found)),
            " ".join(sentence.text for sentence in sentences),
        )
        for rule, found in by_rule.items()
    ]


def _rule_named(text: str, rule_ids: Sequence[str]) -> str | None:
    for rule_id in rule_ids:
        if re.search(rf"(?<![\w-]){re.escape(prose.fold(rule_id))}(?![\w-])", text, re.ASCII):
            return rule_id
    return None
