"""A past proposal's strategy before and after it, read back from the default branch's history."""

from bot.errors import Refused
from bot.proposals import patch as patches
from bot.proposals.change import Change
from bot.proposals.kinds import StrategyKind
from bot.proposals.record import Proposal
from bot.rules.strategy import Strategy
from bot.workspace.domain import Domain
from bot.workspace.workspace import Workspace


def sides_of(workspace: Workspace, proposal: Proposal) -> tuple[Strategy, Strategy] | None:
    """As it was merged, or else as it was filed. None if that history has been rewritten.

    The default branch must have been fetched.
    """
    git, path = workspace.forge.git, proposal.path
    before = after = None
    if proposal.merge_commit and (after := git.read(proposal.merge_commit, path)):
        before = patches.apply(proposal.patch, path, after, reverse=True)
    if before is None and (before := git.read(proposal.base_commit, path)):
        after = patches.apply(proposal.patch, path, before)
    if before is None or after is None:
        return None
    kind = StrategyKind(Domain(proposal.domain, workspace.settings))
    try:
        return kind.sides(Change(path, before, after))
    except Refused:
        return None
