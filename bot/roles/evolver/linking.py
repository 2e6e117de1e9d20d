"""A new proposal names its counterparts in other domains. This makes them name it too."""

from bot.gate.remarks import say_once
from bot.proposals import registry
from bot.proposals.pull_text import ELSEWHERE
from bot.proposals.record import Proposal
from bot.roles.evolver.context import link_to
from bot.roles.shift import Shift
from bot.store.snapshot import Transaction
from bot.workspace.workspace import Workspace


def link_back(shift: Shift) -> None:
    """Works from the records alone, so it also finishes what a killed run began."""
    proposals = {p.id: p for p in registry.everything(shift.workspace.store.read())}
    for ours in proposals.values():
        if ours.domain != shift.domain_name or ours.status == "muted":
            continue
        for theirs in (proposals[name] for name in ours.linked if name in proposals):
            if ours.id not in theirs.linked:
                with shift.isolated():
                    _link(shift.workspace, theirs, ours)


def _link(workspace: Workspace, theirs: Proposal, ours: Proposal) -> None:
    if theirs.pull and (pull := workspace.forge.find_pull(theirs.branch)):
        say_once(workspace, pull, f"linked {ours.id}", link_to(ours))

    def save(state: Transaction) -> None:
        newest = registry.reload(state, theirs)
        if ours.id not in newest.linked:
            newest.linked.append(ours.id)
            earlier = newest.sections.get(ELSEWHERE, "")
            newest.sections[ELSEWHERE] = f"{earlier}\n{link_to(ours)}".lstrip()
            registry.save(state, newest)

    workspace.store.transact(f"Link {theirs.id} to {ours.id}", save)
