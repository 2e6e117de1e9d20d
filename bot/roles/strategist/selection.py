"""Finds the best-ranked set of topics that meets the rules, or comes closest. No I/O."""

from collections.abc import Sequence
from typing import TypeVar

from bot.rules.requirement import Requirement, Topic

T = TypeVar("T", bound=Topic)


def shortfall(requirement: Requirement, found: int) -> int:
    over = 0 if requirement.at_most is None else found - requirement.at_most
    return max((requirement.at_least or 0) - found, over, 0)


def total_shortfall(requirements: Sequence[Requirement], topics: Sequence[Topic]) -> int:
    return sum(shortfall(each, sum(map(each.counts, topics))) for each in requirements)


def closest(
    candidates: Sequence[T], places: int, kept: Sequence[Topic], requirements: Sequence[Requirement]
) -> list[T]:
    """Exact: of all ways to fill the places, the least shortfall, and then the best ranks."""
    start = tuple(sum(map(each.counts, kept)) for each in requirements)
    # Two choices of one size that count alike towards every rule differ only in rank.
    best: dict[tuple[int, tuple[int, ...]], tuple[int, ...]] = {(0, start): ()}
    for rank, candidate in enumerate(candidates):
        adds = [each.counts(candidate) for each in requirements]
        for (size, counts), ranks in list(best.items()):
            if size < places:
                key = (size + 1, tuple(n + add for n, add in zip(counts, adds, strict=True)))
                best[key] = min(best.get(key, (*ranks, rank)), (*ranks, rank), key=sum)

    def cost(key: tuple[int, tuple[int, ...]]) -> tuple[int, int, int]:
        size, counts = key
        return -size, sum(map(shortfall, requirements, counts)), sum(best[key])

    return [candidates[rank] for rank in best[min(best, key=cost)]]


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
