"""Finds the best-ranked set of topics that meets the rules, or comes closest. No I/O."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce
from statistics import fmean
from typing import NamedTuple, TypeVar

from bot.content.stock import StockItem
from bot.content.strategist.inputs import PlanInputs
from bot.rules.performance import Performance, by_tag, overall
from bot.rules.requirement import Requirement, Topic, label_key
from bot.text.titles import find_repeat

MAX_STEPS = 300_000
_LEAST_WIDTH = 20

T = TypeVar("T", bound=Topic)


def shortfall(requirement: Requirement, found: int) -> int:
    over = 0 if requirement.at_most is None else found - requirement.at_most
    return max((requirement.at_least or 0) - found, over, 0)


def total_shortfall(requirements: Sequence[Requirement], topics: Sequence[Topic]) -> int:
    return sum(shortfall(each, sum(map(each.counts, topics))) for each in requirements)


class _Pick(NamedTuple):
    """Some of the candidates. Of two picks of one size, the lesser is the better."""

    shortfall: int
    total_rank: int
    ranks: tuple[int, ...]
    left: tuple[int, ...]
    """For each rule, how many more topics it needs, or has room for."""


def closest(
    candidates: Sequence[T], places: int, kept: Sequence[Topic], requirements: Sequence[Requirement]
) -> list[T]:
    """Of the ways to fill the places, the one with the least shortfall, and then the best ranks.

    The ways multiply with each rule, so past `MAX_STEPS` only the most promising are followed.
    Below it, as with a handful of rules, the result is exact.
    """
    places = min(places, len(candidates))
    search = _Search(candidates, kept, requirements)
    width = max(MAX_STEPS // max(len(candidates) * places, 1), _LEAST_WIDTH)
    # Two picks of one size that leave the same to every rule have the same future.
    by_size: list[dict[tuple[int, ...], _Pick]] = [{} for _ in range(places + 1)]
    by_size[0][search.start.left] = search.start
    for rank in search.order:
        for size in reversed(range(places)):
            larger = by_size[size + 1]
            for pick in by_size[size].values():
                grown = search.add(pick, rank)
                larger[grown.left] = min(larger.get(grown.left, grown), grown)
            if len(larger) > 2 * width:
                by_size[size + 1] = {pick.left: pick for pick in sorted(larger.values())[:width]}
    best = search.improved(min(by_size[places].values()))
    return [candidates[rank] for rank in sorted(best.ranks)]


class _Search:
    def __init__(
        self,
        candidates: Sequence[Topic],
        kept: Sequence[Topic],
        requirements: Sequence[Requirement],
    ) -> None:
        self.is_floor = [each.at_most is None for each in requirements]
        self.rules_of = [
            [number for number, each in enumerate(requirements) if each.counts(candidate)]
            for candidate in candidates
        ]
        left = tuple(
            max((each.at_least or each.at_most or 0) - sum(map(each.counts, kept)), 0)
            for each in requirements
        )
        self.start = _Pick(total_shortfall(requirements, kept), 0, (), left)
        # The most useful first, so that the picks which are kept are built around them.
        self.order = sorted(range(len(candidates)), key=lambda rank: self.add(self.start, rank))

    def add(self, pick: _Pick, rank: int) -> _Pick:
        shortfall, left = pick.shortfall, list(pick.left)
        for rule in self.rules_of[rank]:
            if left[rule]:
                left[rule] -= 1
                shortfall -= self.is_floor[rule]
            else:
                shortfall += not self.is_floor[rule]
        return _Pick(shortfall, pick.total_rank + rank, (*pick.ranks, rank), tuple(left))

    def improved(self, pick: _Pick) -> _Pick:
        """Exchanges one topic at a time for as long as that helps, once for each place at most."""
        for _ in pick.ranks:
            others = [rank for rank in self.order if rank not in pick.ranks]
            rests = (
                reduce(self.add, (rank for rank in pick.ranks if rank != dropped), self.start)
                for dropped in pick.ranks
            )
            best = min((self.add(rest, rank) for rest in rests for rank in others), default=pick)
            if best[:2] >= pick[:2]:
                break
            pick = best
        return pick


def lead_with_due(
    topics: Sequence[T], written: Sequence[Topic], size: int, requirements: Sequence[Requirement]
) -> list[T]:
    """For a daily cadence, where only the first topic is written.

    Without this, every plan could meet a rule with topics that always wait until tomorrow.
    """
    last = written[-(size - 1) :] if size > 1 else []
    unwritten = size - 1 - len(last)  # places that later days can still fill

    def harm(topic: Topic) -> int:
        found = (sum(map(each.counts, [*last, topic])) for each in requirements)
        return sum(
            shortfall(each, n + (unwritten if each.at_least else 0))
            for each, n in zip(requirements, found, strict=True)
        )

    first = min(topics, key=harm, default=None)
    return sorted(topics, key=lambda topic: topic is not first)


# JOINED: Ranks the stock by the owner's own numbers, and cuts it to a shortlist. No I/O.

SHORTLIST = 16
_PRIOR_VIEWS = 200  # a tag with few views is pulled towards the average, so luck doesn't rank it
_ALL_TAGS = 10_000


def ranked(situation: PlanInputs) -> list[StockItem]:
    """The owner's requests, then unused material, by how its tags did over three months."""
    scores = _tag_scores(situation)

    def merit(item: StockItem) -> tuple[bool, float]:
        known = [scores.get(label_key(tag), 1) for tag in item.tags]
        return situation.was_used(item.id), -fmean(known or [1])

    asked_for = [StockItem(t.id, t.title, t.tags, t.format, t.angle) for t in situation.requested]
    return [*asked_for, *sorted(situation.stock, key=merit)]


def shortlist(situation: PlanInputs, kind_of: Callable[[StockItem], object]) -> list[StockItem]:
    """The best that isn't excluded, with enough of every kind that a rule could call for."""
    taken = {topic.id for topic in (*situation.recent, *situation.fixed)}
    titles = [*situation.excluded, *(topic.title for topic in situation.fixed)]
    chosen: list[StockItem] = []
    kinds: Counter[object] = Counter()
    for item in ranked(situation):
        kind = kind_of(item)
        is_needed = len(chosen) < SHORTLIST or kinds[kind] < situation.open_places
        if is_needed and item.id not in taken and not find_repeat(item.title, titles):
            chosen.append(item)
            titles.append(item.title)
            kinds[kind] += 1
    return chosen


def _tag_scores(situation: PlanInputs) -> dict[str, float]:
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
