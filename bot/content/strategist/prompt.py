"""The Strategist's prompt. Each list has a size in bytes, so it doesn't grow with the site."""

from collections.abc import Iterable

from bot.agent.prompts import Prompt, render
from bot.content.stock import StockItem
from bot.content.strategist.validate import PlanValidator
from bot.rules.caveats import caveats
from bot.rules.evaluate import Evaluation
from bot.rules.performance import by_tag, overall, top_items
from bot.text import escape

_STOCK_BYTES = 4500
_EXCLUDED_BYTES = 1200
_TAG_BYTES = 1100
_ARTICLE_BYTES = 700


def brief(examiner: PlanValidator, override: str | None) -> Prompt:
    situation = examiner.situation
    history, day = situation.history, situation.day
    # What code would pick is always shown, so a valid plan can always be made from the list.
    needed = [_stock_line(item) for item in examiner.best]
    others = (_stock_line(item) for item in examiner.shortlist if item not in examiner.best)
    shown = {*needed, *_within(_STOCK_BYTES - _size(needed), others)}
    excluded = _within(_EXCLUDED_BYTES, (escape.line(title, 80) for title in situation.excluded))
    tags = (row.describe() for row in (overall(history, day), *by_tag(history, day)) if row)
    unread = (escape.line(caveat) for caveat in caveats(history, situation.evaluations))
    return render(
        "strategist",
        override,
        domain=situation.domain.name,
        language=situation.domain.settings.language,
        day=day,
        count=examiner.count,
        locked=[f"{t.id} | {t.title} | {t.format or ''} | task {t.task}" for t in situation.locked],
        errands=_within(_ARTICLE_BYTES, situation.errands),
        strategy=situation.strategy.text,
        rules=[describe(evaluation) for evaluation in situation.evaluations],
        performance=[*_within(_TAG_BYTES, tags), *_within(_ARTICLE_BYTES, unread)],
        articles=_within(_ARTICLE_BYTES, (row.describe() for row in top_items(history, day))),
        stock=[line for line in map(_stock_line, examiner.shortlist) if line in shown],
        kept=[f"{topic.title} ({topic.format or 'no format'})" for topic in situation.kept],
        excluded=excluded,
        more_excluded=len(situation.excluded) - len(excluded),
    )


def describe(evaluation: Evaluation) -> str:
    rule = evaluation.rule
    value = evaluation.weeks[-1].value if evaluation.weeks else None
    state = f"{rule.id}: {evaluation.state}" + ("" if value is None else f" at {rule.show(value)}")
    if not evaluation.in_force:
        return f"{state}; not in force."
    required = f" The plan needs {rule.require.describe()}." if rule.require else ""
    return f"{state}; IN FORCE.{required} {rule.then or ''}".strip()


def _stock_line(item: StockItem) -> str:
    labels = f"{item.format or 'any format'} | {escape.line(', '.join(item.tags), 50) or 'no tags'}"
    excerpt = escape.line(item.text[:400]).encode()[:150].decode(errors="ignore")
    return f"{item.id} | {escape.line(item.title, 100)} | {labels} | {excerpt}"


def _size(lines: Iterable[str]) -> int:
    return sum(len(line.encode()) + 2 for line in lines)


def _within(limit: int, lines: Iterable[str]) -> list[str]:
    taken: list[str] = []
    for line in lines:
        if _size([*taken, line]) > limit:
            break
        taken.append(line)
    return taken
