"""One run of the Evolver: finish what is pending, follow up, audit, think, and file what passes."""

from bot.errors import Refused
from bot.evolver import inputs as dossiers
from bot.evolver.evidence import link_to
from bot.evolver.follow_up import follow_up
from bot.evolver.precedents import proposals_elsewhere
from bot.evolver.validate import IdeaValidator
from bot.evolver.with_model import ask_model
from bot.evolver.without_model import amend_starved_rules, carried_ideas
from bot.gate.comments import comment_once
from bot.proposals import filing, record
from bot.proposals.filing import Filed
from bot.proposals.patch import require_branchable
from bot.proposals.pull_text import OTHER_DOMAINS
from bot.proposals.record import Proposal
from bot.rules.caveats import caveats
from bot.run_context import RunContext
from bot.store.snapshot import Transaction
from bot.workspace.workspace import Workspace

# JOINED: A new proposal names its counterparts in other domains. Each names the first that follows
# JOINED: So a flaw in many domains gives a chain of links, and no pull request gets a second commen


def link_back(run: RunContext) -> None:
    """Works from the records alone, so it also finishes what a killed run began."""
    state, domain = run.workspace.store.read(), run.domain.name
    others = {proposal.id: proposal for proposal in proposals_elsewhere(state, domain)}
    linked = set()
    for ours in record.in_domain(state, domain):
        for theirs in (others[name] for name in ours.linked if name in others):
            is_owed = _number(ours.id) > _number(theirs.id) and not _names_a_later_one(theirs)
            if is_owed and ours.status != "muted" and theirs.id not in linked:
                linked.add(theirs.id)
                with run.isolated():
                    _link(run.workspace, theirs, ours)


def _names_a_later_one(proposal: Proposal) -> bool:
    return any(_number(name) > _number(proposal.id) for name in proposal.linked[-1:])


def _number(proposal_id: str) -> int:
    return int(proposal_id.rpartition("-")[2])


def _link(workspace: Workspace, theirs: Proposal, ours: Proposal) -> None:
    if theirs.pull and (pull := workspace.forge.find_pull(theirs.branch)):
        comment_once(workspace, pull, "linked", link_to(ours))

    def save(state: Transaction) -> None:
        newest = record.reload(state, theirs)
        if not _names_a_later_one(newest):
            newest.linked.append(ours.id)
            earlier = newest.sections.get(OTHER_DOMAINS, "")
            newest.sections[OTHER_DOMAINS] = f"{earlier}\n{link_to(ours)}".lstrip()
            record.save(state, newest)

    workspace.store.transact(f"Link {theirs.id} to {ours.id}", save)


def evolve(run: RunContext) -> None:
    domain = run.domain
    run.result.update(proposals=[], findings=[])
    if not domain.has_content and not run.workspace.store.read().list(domain.data):
        run.skip("never-hunted", "The hunter hasn't run yet, so its rules have nothing to judge.")
        return
    if not run.dry_run:
        _open_pending(run)
    follow_up(run)
    _propose(run)
    if not run.dry_run:
        link_back(run)


def _propose(run: RunContext) -> None:
    workspace = run.workspace
    dossier = dossiers.gather(workspace, run.domain, run.day)
    findings = dossier.report.findings
    run.result["findings"] = [
        {"kind": f.kind, "rule": f.rule, "message": f.message} for f in findings
    ]
    run.notes += [f"Found ({finding.kind}): {finding.message}" for finding in findings]
    run.notes += [f"Drift ({drift.kind}): {drift.describe()}" for drift in dossier.drift]
    run.notes += caveats(dossier.history, dossier.report.evaluations)

    drafter = IdeaValidator(dossier)
    if workspace.settings.model.for_role("evolver"):
        if not run.dry_run:
            require_branchable(workspace.forge)  # before the model is paid
        submission = ask_model(run, drafter)
    else:
        submission = amend_starved_rules(drafter)
    if submission is None:
        return
    run.notes.append(submission.summary)
    themes: set[str] = set()
    for idea in submission.proposals:
        with run.isolated():
            draft = drafter.draft(idea)
            themes.update(draft.themes)
            _file(run, draft)
    carried = _carried_drafts(run, drafter, themes)
    for draft in carried:
        with run.isolated():
            _file(run, draft)
    if not submission.proposals and not carried:
        run.notes.append("Nothing to propose.")


def _carried_drafts(run: RunContext, drafter: IdeaValidator, taken: set[str]) -> list[Proposal]:
    drafts = []
    for idea in carried_ideas(drafter, taken):
        try:
            drafts.append(drafter.draft(idea))
        except Refused as refusal:  # this domain's limits doing their job is no failure
            run.notes.append(f"Not carried over: {refusal}")
    return drafts


def _open_pending(run: RunContext) -> None:
    """Last week's postponed proposals go first, with any that a killed run left unopened."""
    workspace = run.workspace
    state = workspace.store.read()
    own = f"{run.domain.data}/"
    for proposal in record.load_proposals(
        state, (p for p in state.index.open.values() if p.startswith(own))
    ):
        with run.isolated():
            if proposal.status == "postponed":
                _report(run, filing.resume(workspace, proposal, run.day))
            elif proposal.status in ("open", "escalated") and not proposal.url:
                _report(run, filing.publish(workspace, proposal))


def _file(run: RunContext, draft: Proposal) -> None:
    filed: Filed
    if run.dry_run:
        filed = filing.preview(run.workspace.store.read(), draft, run.day)
    else:
        filed = filing.file(run.workspace, draft, run.day)
    if filed.admission.status:
        _report(run, filed.proposal)
    else:
        held = {"title": draft.title, "reason": filed.admission.reason}
        run.result.setdefault("held", []).append(held)
        run.notes.append(f"Not filed, as {filed.admission.explanation}: {draft.title}")


def _report(run: RunContext, proposal: Proposal) -> None:
    shown = proposal.model_dump(mode="json", include={"id", "title", "status", "theme", "url"})
    run.result["proposals"].append(shown | {"diff": proposal.diff})
    detail = proposal.note or proposal.url
    opening = f"{proposal.id} is" if proposal.id else "Would be"
    run.notes.append(
        f"{opening} {proposal.status}: {proposal.title}" + (f" ({detail})" if detail else "")
    )
    if run.dry_run:
        run.notes.append(proposal.diff.rstrip())
