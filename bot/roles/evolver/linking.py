"""A new proposal names its counterparts in other domains. Each names the first that follows it.

So a flaw in many domains gives a chain of links, and no pull request gets a second comment.
"""

from bot.gate.remarks import say_once
from bot.proposals import registry
from bot.proposals.pull_text import ELSEWHERE
from bot.proposals.record import Proposal
from bot.roles.evolver.context import link_to
from bot.roles.evolver.precedents import proposals_elsewhere
from bot.roles.shift import Shift
from bot.store.snapshot import Transaction
from bot.workspace.workspace import Workspace


def link_back(shift: Shift) -> None:
    """Works from the records alone, so it also finishes what a killed run began."""
    state, domain = shift.workspace.store.read(), shift.domain.name
    others = {proposal.id: proposal for proposal in proposals_elsewhere(state, domain)}
    linked = set()
    for ours in registry.in_domain(state, domain):
        for theirs in (others[name] for name in ours.linked if name in others):
            is_owed = _number(ours.id) > _number(theirs.id) and not _names_a_later_one(theirs)
            if is_owed and ours.status != "muted" and theirs.id not in linked:
                linked.add(theirs.id)
                with shift.isolated():
                    _link(shift.workspace, theirs, ours)


def _names_a_later_one(proposal: Proposal) -> bool:
    return any(_number(name) > _number(proposal.id) for name in proposal.linked[-1:])


def _number(proposal_id: str) -> int:
    return int(proposal_id.rpartition("-")[2])


def _link(workspace: Workspace, theirs: Proposal, ours: Proposal) -> None:
    if theirs.pull and (pull := workspace.forge.find_pull(theirs.branch)):
        say_once(workspace, pull, "linked", link_to(ours))

    def save(state: Transaction) -> None:
        newest = registry.reload(state, theirs)
        if not _names_a_later_one(newest):
            newest.linked.append(ours.id)
            earlier = newest.sections.get(ELSEWHERE, "")
            newest.sections[ELSEWHERE] = f"{earlier}\n{link_to(ours)}".lstrip()
            registry.save(state, newest)

    workspace.store.transact(f"Link {theirs.id} to {ours.id}", save)
