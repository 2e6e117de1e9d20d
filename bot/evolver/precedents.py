"""What has been proposed in other domains for rules of the same shape as this domain's."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

from bot.errors import InputError, Refused
from bot.proposals import patch as patches
from bot.proposals import record
from bot.proposals.patch import Change
from bot.proposals.record import Proposal
from bot.proposals.strategy_kind import StrategyKind
from bot.rules.audit import audit
from bot.rules.findings import Finding, FindingKind
from bot.rules.logs import DecisionLog
from bot.rules.repair import Revision, revisions, same_shape
from bot.rules.strategy import Strategy
from bot.store.snapshot import Snapshot
from bot.text.wording import count
from bot.workspace.domain import Domain
from bot.workspace.workspace import Workspace

# JOINED: The audit never forgets a lapse in the logs. This tells an old one from one that goes on.

_FROM_LOGS = (FindingKind.IGNORED, FindingKind.UNSATISFIABLE, FindingKind.DEFERRED)
_OLD_AFTER = timedelta(weeks=4)


def why_old(finding: Finding, logs: Sequence[DecisionLog], day: date) -> str | None:
    cited = {evidence.file for evidence in finding.evidence}
    last = max((log.date for log in logs if log.name in cited), default=None)
    if finding.kind not in _FROM_LOGS or last is None or day - last <= _OLD_AFTER:
        return None
    since = sum(log.date > last for log in logs)
    return f"last seen {count((day - last).days // 7, 'weeks')} ago, {count(since, 'plans')} since"


# JOINED: A past proposal's strategy before and after it, read back from the default branch's histor


def sides_of(workspace: Workspace, proposal: Proposal) -> tuple[Strategy, Strategy] | None:
    """As it was merged, or else as it was filed. None if that history has been rewritten.

    The default branch must have been fetched.
    """
    git, path = workspace.forge.git, proposal.path
    before = after = None
    if proposal.merge_commit and (after := git.read(proposal.merge_commit, path)):
        before = patches.apply_patch(proposal.patch, path, after, reverse=True)
    if before is None and (before := git.read(proposal.base_commit, path)):
        after = patches.apply_patch(proposal.patch, path, before)
    if before is None or after is None:
        return None
    kind = StrategyKind(Domain(proposal.domain, workspace.settings))
    try:
        return kind.sides(Change(path, before, after))
    except Refused:
        return None


_CURRENT_FOR = timedelta(weeks=26)


@dataclass(frozen=True)
class Precedent:
    proposal: Proposal
    revision: Revision
    result: Strategy
    """That domain's strategy, with the change made."""
    answers: frozenset[FindingKind]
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
            f"domains/{name}", "proposals", partial(record.in_domain, state, name)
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
) -> list[FindingKind]:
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
