"""One run of the Evolver: finish what is pending, follow up, audit, think, and file what passes."""

from bot.errors import Refused
from bot.proposals import filing, registry
from bot.proposals.base import require_branchable
from bot.proposals.filing import Filed
from bot.proposals.record import Proposal
from bot.roles.evolver import dossier as dossiers
from bot.roles.evolver.by_backtest import amend_starved_rules
from bot.roles.evolver.by_model import ask_model
from bot.roles.evolver.by_precedent import carried_ideas
from bot.roles.evolver.drafting import Drafter
from bot.roles.evolver.follow_up import follow_up
from bot.roles.evolver.linking import link_back
from bot.roles.shift import Shift
from bot.rules.caveats import caveats


def evolve(shift: Shift) -> None:
    domain = shift.domain
    shift.result.update(proposals=[], findings=[])
    if not domain.has_content and not shift.workspace.store.read().list(domain.data):
        shift.skip("never-hunted", "The hunter hasn't run yet, so its rules have nothing to judge.")
        return
    if not shift.dry_run:
        _open_pending(shift)
    follow_up(shift)
    _propose(shift)
    if not shift.dry_run:
        link_back(shift)


def _propose(shift: Shift) -> None:
    workspace = shift.workspace
    dossier = dossiers.gather(workspace, shift.domain, shift.day)
    findings = dossier.report.findings
    shift.result["findings"] = [
        {"kind": f.kind, "rule": f.rule, "message": f.message} for f in findings
    ]
    shift.notes += [f"Found ({finding.kind}): {finding.message}" for finding in findings]
    shift.notes += [f"Drift ({drift.kind}): {drift.describe()}" for drift in dossier.drift]
    shift.notes += caveats(dossier.history, dossier.report.evaluations)

    drafter = Drafter(dossier)
    if workspace.settings.model.for_role("evolver"):
        if not shift.dry_run:
            require_branchable(workspace.forge)  # before the model is paid
        submission = ask_model(shift, drafter)
    else:
        submission = amend_starved_rules(drafter)
    if submission is None:
        return
    shift.notes.append(submission.summary)
    themes: set[str] = set()
    for idea in submission.proposals:
        with shift.isolated():
            draft = drafter.draft(idea)
            themes.update(draft.themes)
            _file(shift, draft)
    carried = _carried_drafts(shift, drafter, themes)
    for draft in carried:
        with shift.isolated():
            _file(shift, draft)
    if not submission.proposals and not carried:
        shift.notes.append("Nothing to propose.")


def _carried_drafts(shift: Shift, drafter: Drafter, taken: set[str]) -> list[Proposal]:
    drafts = []
    for idea in carried_ideas(drafter, taken):
        try:
            drafts.append(drafter.draft(idea))
        except Refused as refusal:  # this domain's limits doing their job is no failure
            shift.notes.append(f"Not carried over: {refusal}")
    return drafts


def _open_pending(shift: Shift) -> None:
    """Last week's postponed proposals go first, with any that a killed run left unopened."""
    workspace = shift.workspace
    state = workspace.store.read()
    own = f"{shift.domain.data}/"
    for proposal in registry.load(
        state, (p for p in state.index.open.values() if p.startswith(own))
    ):
        with shift.isolated():
            if proposal.status == "postponed":
                _report(shift, filing.resume(workspace, proposal, shift.day))
            elif proposal.status in ("open", "escalated") and not proposal.url:
                _report(shift, filing.publish(workspace, proposal))


def _file(shift: Shift, draft: Proposal) -> None:
    filed: Filed
    if shift.dry_run:
        filed = filing.consider(shift.workspace.store.read(), draft, shift.day)
    else:
        filed = filing.file(shift.workspace, draft, shift.day)
    if filed.admission.status:
        _report(shift, filed.proposal)
    else:
        held = {"title": draft.title, "reason": filed.admission.reason}
        shift.result.setdefault("held", []).append(held)
        shift.notes.append(f"Not filed, as {filed.admission.explanation}: {draft.title}")


def _report(shift: Shift, proposal: Proposal) -> None:
    shown = proposal.model_dump(mode="json", include={"id", "title", "status", "theme", "url"})
    shift.result["proposals"].append(shown | {"diff": proposal.diff})
    detail = proposal.note or proposal.url
    opening = f"{proposal.id} is" if proposal.id else "Would be"
    shift.notes.append(
        f"{opening} {proposal.status}: {proposal.title}" + (f" ({detail})" if detail else "")
    )
    if shift.dry_run:
        shift.notes.append(proposal.diff.rstrip())
