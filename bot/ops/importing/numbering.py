"""Gives old proposals ids that no record has, in any domain, and that none will be given."""

from collections.abc import Sequence, Set

from bot.proposals.record import Proposal

PREFIX = "EVO"


def number_of(proposal_id: str) -> int:
    return int(proposal_id.rpartition("-")[2])


def renumbered(proposals: Sequence[Proposal], taken: Set[int], last: int) -> list[Proposal]:
    """Each keeps its own number if that is free. `last` is the last that was given out."""
    wanted = [number_of(proposal.id) for proposal in proposals]
    last, used, ids = max([last, *taken, *wanted]), set(taken), []
    for number in wanted:
        if number in used:
            number = last = last + 1
        used.add(number)
        ids.append(f"{PREFIX}-{number:04}")
    moved = {old.id: new for old, new in reversed(list(zip(proposals, ids, strict=True)))}
    return [
        old.model_copy(update={"id": new, "reverts": moved.get(old.reverts or "", old.reverts)})
        for old, new in zip(proposals, ids, strict=True)
    ]
