"""Ranks the stock by the owner's own numbers, and cuts it to a shortlist. No I/O."""

from collections import Counter
from collections.abc import Callable
from statistics import fmean

from bot.content.stock import StockItem
from bot.content.titles import repeated
from bot.roles.strategist.situation import Situation
from bot.rules.performance import Performance, by_tag, overall
from bot.rules.requirement import label_key

SHORTLIST = 16
_PRIOR_VIEWS = 200  # a tag with few views is pulled towards the average, so luck doesn't rank it
_ALL_TAGS = 10_000


def ranked(situation: Situation) -> list[StockItem]:
    """The owner's requests, then unused material, by how its tags did over three months."""
    scores = _tag_scores(situation)

    def merit(item: StockItem) -> tuple[bool, float]:
        known = [scores.get(label_key(tag), 1) for tag in item.tags]
        return situation.was_used(item.id), -fmean(known or [1])

    asked_for = [StockItem(t.id, t.title, t.tags, t.format, t.angle) for t in situation.requested]
    return [*asked_for, *sorted(situation.stock, key=merit)]


def shortlist(situation: Situation, kind_of: Callable[[StockItem], object]) -> list[StockItem]:
    """The best that isn't excluded, with enough of every kind that a rule could call for."""
    taken = {topic.id for topic in (*situation.recent, *situation.fixed)}
    titles = [*situation.excluded, *(topic.title for topic in situation.fixed)]
    chosen: list[StockItem] = []
    kinds: Counter[object] = Counter()
    for item in ranked(situation):
        kind = kind_of(item)
        is_needed = len(chosen) < SHORTLIST or kinds[kind] < situation.open_places
        if is_needed and item.id not in taken and not repeated(item.title, titles):
            chosen.append(item)
            titles.append(item.title)
            kinds[kind] += 1
    return chosen


def _tag_scores(situation: Situation) -> dict[str, float]:
    """1 is average. Half is engagement, and half is views for each article."""
    everything = overall(situation.history, situation.day)
    if not everything or not everything.views:
        return {}
    rows = by_tag(situation.history, situation.day, limit=_ALL_TAGS)
    return {row.name: _score(row, everything) for row in rows}


def _score(tag: Performance, everything: Performance) -> float:
    reach = (tag.views / tag.articles) / (everything.views / everything.articles)
    response = 1.0
    if everything.engagement and tag.engagement is not None:
        response = float(tag.engagement / everything.engagement)
    trust = tag.views / (tag.views + _PRIOR_VIEWS)
    return 1 + trust * (fmean([reach, response]) - 1)
