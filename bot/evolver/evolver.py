"""One run of the Evolver: finish what is pending, follow up, audit, think, and file what passes."""

from bot.errors import Refused
from bot.evolver import inputs as dossiers
from bot.evolver.evidence import link_to
from bot.evolver.follow_up import follow_up
from bot.evolver.precedents import proposals_elsewhere
from bot.evolver.validate import Drafter
from bot.evolver.with_model import ask_model
from bot.evolver.without_model import amend_starved_rules, carried_ideas
from bot.gate.comments import say_once
from bot.proposals import filing, record
from bot.proposals.filing import Filed
from bot.proposals.patch import require_branchable
from bot.proposals.pull_text import ELSEWHERE
from bot.proposals.record import Proposal
from bot.rules.caveats import caveats
from bot.run_context import Shift
from bot.store.snapshot import Transaction
from bot.workspace.workspace import Workspace

# JOINED: A new proposal names its counterparts in other domains. Each names the first that follows
# JOINED: So a flaw in many domains gives a chain of links, and no pull request gets a second commen


def link_back(shift: Shift) -> None:
    """Works from the records alone, so it also finishes what a killed run began."""
    state, domain = shift.workspace.store.read(), shift.domain.name
    others = {proposal.id: proposal for proposal in proposals_elsewhere(state, domain)}
    linked = set()
    for ours in record.in_domain(state, domain):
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
        newest = record.reload(state, theirs)
        if not _names_a_later_one(newest):
            newest.linked.append(ours.id)
            earlier = newest.sections.get(ELSEWHERE, "")
            newest.sections[ELSEWHERE] = f"{earlier}\n{link_to(ours)}".lstrip()
            record.save(state, newest)

    workspace.store.transact(f"Link {theirs.id} to {ours.id}", save)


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
    for proposal in record.load(state, (p for p in state.index.open.values() if p.startswith(own))):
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
