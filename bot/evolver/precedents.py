"""What has been proposed in other domains for rules of the same shape as this domain's."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

from bot.errors import InputError
from bot.proposals import registry
from bot.proposals.record import Proposal
from bot.proposals.sides import sides_of
from bot.roles.evolver.staleness import why_old
from bot.rules.audit import Kind, audit
from bot.rules.carry import Revision, revisions, same_shape
from bot.rules.strategy import Strategy
from bot.store.snapshot import Snapshot
from bot.workspace.domain import Domain
from bot.workspace.workspace import Workspace

_CURRENT_FOR = timedelta(weeks=26)


@dataclass(frozen=True)
class Precedent:
    proposal: Proposal
    revision: Revision
    result: Strategy
    """That domain's strategy, with the change made."""
    answers: frozenset[Kind]
    """The findings on the rule that it repairs. Empty unless it is recent, and waits or stands."""


def is_rejection(proposal: Proposal) -> bool:
    return proposal.status in ("rejected", "reverted") and not proposal.reverts


def proposals_elsewhere(state: Snapshot, domain: str) -> list[Proposal]:
    """The other domains' proposals, oldest first. A command reads each domain's records once."""
    found = (
        proposal
        for name in state.folders("domains")
        if name != domain
        for proposal in state.derive(
            f"domains/{name}", "proposals", partial(registry.in_domain, state, name)
        )
    )
    return sorted(found, key=lambda proposal: (proposal.opened, proposal.id))


def find_precedents(
    workspace: Workspace, state: Snapshot, ours: Strategy, elsewhere: Sequence[Proposal], day: date
) -> list[Precedent]:
    """A command works each proposal out once, however many domains it serves."""
    found = []
    for proposal in elsewhere:
        folder = f"domains/{proposal.domain}"
        is_current = (
            proposal.status in ("open", "postponed", "applied")
            and not proposal.reverts
            and day - proposal.opened.date() <= _CURRENT_FOR
        )
        if not (is_current or is_rejection(proposal)):
            continue
        if not (sides := state.derive(folder, proposal.id, partial(sides_of, workspace, proposal))):
            continue
        before, after = sides
        for revision in revisions(before, after):
            if not any(same_shape(revision.before, rule) for rule in ours.rules):
                continue
            domain = Domain(proposal.domain, workspace.settings)
            then = min(proposal.opened.astimezone(workspace.settings.zone).date(), day)
            answered = partial(_answered, domain, state, before, revision, then)
            key = proposal.id, revision.before.id, then
            answers = state.derive(folder, key, answered) if is_current else []
            found.append(Precedent(proposal, revision, after, frozenset(answers)))
    return found


def _answered(
    domain: Domain, state: Snapshot, before: Strategy, revision: Revision, day: date
) -> list[Kind]:
    """Audits the domain as it stood, so a link doesn't rest on what a model said it was fixing."""
    try:
        logs, history = domain.logs(state, until=day), domain.history(state)
    except InputError as error:  # another domain's bad file costs this one only the precedent
        state.set_aside(error)
        return []
    return [
        finding.kind
        for finding in audit(before, history, logs, day).findings
        if finding.rule == revision.before.id
        and revision.keys_for(finding.kind)
        and not why_old(finding, logs, day)
    ]
