"""Step three: checks each patch again, opens its pull request, and hands it to the gate.

It holds write access to one repository at a time, and runs none of that repository's code.
"""

from dataclasses import replace
from functools import partial

from bot.errors import CountersignError
from bot.fixes import filing
from bot.fixes import record as records
from bot.fixes.access import forge_of
from bot.fixes.build_files import ci_scripts
from bot.fixes.commits import has_patch, real_patch, tree_with
from bot.fixes.proof_result import Proof
from bot.fixes.record import WHY_GIVEN_UP, Fix
from bot.fixes.repos import RepoEntry
from bot.fixes.risks import NEVER_PUSHED, risks
from bot.forge.protocol import Forge
from bot.gate.decide import Verdict
from bot.gate.fixes import settle
from bot.git import Author
from bot.hunter.messages import CandidateFix, FixOutcome, HuntResult, Landing, Outcome
from bot.hunter.withholding import withhold_if_public
from bot.run_context import RunContext
from bot.text.diffs import parse_patch
from bot.text.secrets import contains_secret, redact
from bot.workspace.workspace import Workspace


def land(run: RunContext, repo: RepoEntry, catch: HuntResult) -> Landing:
    landing = Landing(catch=catch.id)
    withhold_if_public(run.workspace, repo.key, catch)
    for fix_id, proof in catch.proven_again.items() if not run.dry_run else ():
        with run.isolated():
            landing.fixes += _land_again(run.workspace, fix_id, catch, proof)
    for place, handed in enumerate(catch.fixes):
        origin = f"{catch.id}/{place}" if catch.id and not run.dry_run else None
        try:
            landing.fixes.append(_land(run, repo, catch, handed, origin))
        except (CountersignError, OSError) as error:
            reason = error.reason if isinstance(error, CountersignError) else "system-error"
            landing.fixes.append(_landed(handed, "failed", reason, redact(str(error))))
    return landing


def advance(workspace: Workspace, forge: Forge, fix: Fix) -> tuple[Fix, Verdict | None]:
    """Takes a filed fix as far as it can go, from wherever an earlier run left it."""
    if fix.status == "held":
        fix = filing.open_if_room(workspace, fix)
    if fix.status == "held":
        tip = forge.tip(fix.repo.branch or "")
        if tip and tip != fix.base and has_patch(forge.git, tip, fix.patch):
            fix = filing.give_up(workspace, fix, "already-on-base")
    if fix.status == "open" and not fix.url:
        fix = filing.publish(workspace, forge, fix)
    return fix, settle(workspace, forge, fix) if fix.status == "open" else None


def _land_again(
    workspace: Workspace, fix_id: str, catch: HuntResult, proof: Proof
) -> list[FixOutcome]:
    """Takes on an outdated fix with its new proof. The patch is the stored one, not the job's."""
    fix = records.find(workspace.store.read(), fix_id)
    if not (fix and fix.is_undecided and catch.base):
        return []
    forge = forge_of(workspace, fix.repo)
    if proof.proven:
        forge.tip(fix.repo.branch or "")
        tree = tree_with(forge.git, catch.base, fix.patch)
        patch = real_patch(forge.git, catch.base, tree)
        fix = filing.rebase(workspace, fix, catch.base, patch, proof)
    else:
        fix = filing.give_up(workspace, fix, "no-longer-proven")
    return [_carry_on(workspace, forge, fix, fix)]


def _land(
    run: RunContext, repo: RepoEntry, catch: HuntResult, handed: CandidateFix, origin: str | None
) -> FixOutcome:
    if handed.withheld:
        return _withheld(handed, handed.withheld)
    if not handed.proof or (catch.failure and not handed.proof.proven):
        return _landed(handed, "reported", "unproven", "It was left unfinished, and isn't proven.")
    workspace, forge = run.workspace, forge_of(run.workspace, repo)
    if own := filing.find_by_origin(records.of_repo(workspace.store.read(), repo), origin):
        return _carry_on(workspace, forge, handed, own)
    assert repo.branch
    assert catch.base
    tip = forge.tip(repo.branch)
    draft = _draft(workspace, forge, repo, catch.base, handed)
    draft.origin = origin
    if catch.failure and not catch.model:  # an outside agent never said that this was finished
        draft.risks.append("unfinished")
    if handed.security and "security" not in draft.risks:
        draft.risks.append("security")
    for risk in NEVER_PUSHED.keys() & draft.risks:
        return _withheld(handed, risk)
    if tip and tip != catch.base and has_patch(forge.git, tip, draft.patch):
        return _landed(
            handed, "duplicate", "already-on-base", f"{repo.branch} has this fix already."
        )
    draft.held_for = filing.reasons_to_hold(workspace, draft)
    if run.dry_run:
        return _describe(handed, filing.consider(workspace, workspace.store.read(), draft))
    filed = filing.file(workspace, draft)
    if not filed.refusal:
        return _carry_on(workspace, forge, handed, filed.fix)
    if filed.fix.status == "open" and not filed.fix.url:  # "open already" has to be true
        filed = replace(filed, fix=advance(workspace, forge, filed.fix)[0])
    return _describe(handed, filed)


def _carry_on(
    workspace: Workspace, forge: Forge, handed: CandidateFix | Fix, fix: Fix
) -> FixOutcome:
    fix, verdict = advance(workspace, forge, fix)
    if fix.status == "merged":
        return _landed(handed, "merged", fix.gate_reason, f"It is merged, as {fix.id}.", fix)
    if fix.is_rejected or (verdict and verdict.outcome == "rejected"):
        return _landed(handed, "duplicate", "already-rejected", f"{fix.id} was closed.", fix)
    if verdict and verdict.outcome == "stale":
        return _landed(handed, "reported", verdict.reason, verdict.explanation, fix)
    if not verdict:
        return _describe(handed, filing.FilingResult(fix))
    said = verdict.explanation if fix.proof.proven else f"It is a draft: {fix.proof.explanation}"
    return _landed(
        handed, "merged" if verdict.outcome == "merged" else "proposed", verdict.reason, said, fix
    )


def _draft(
    workspace: Workspace, forge: Forge, repo: RepoEntry, base: str, handed: CandidateFix
) -> Fix:
    assert handed.proof
    tree = tree_with(forge.git, base, handed.patch)
    patch = real_patch(forge.git, base, tree)
    changes = parse_patch(patch)
    binaries = (forge.git.read(tree, change.path) or b"" for change in changes if change.is_binary)
    hides_secret = any(contains_secret(content.decode("latin-1")) for content in binaries)
    before = {
        c.path: (forge.git.read(base, c.path) or b"").decode(errors="replace") for c in changes
    }
    scripts = ci_scripts(forge.git.files(base), partial(forge.git.read, base))
    found = risks(changes, before=before, scripts=scripts)
    settings = workspace.settings.hunt.for_repo(repo.names)
    given = settings.author or workspace.settings.author
    return Fix(
        repo=repo,
        title=handed.title,
        bug=handed.bug,
        remedy=handed.remedy,
        recommendation=handed.recommendation,
        proof=handed.proof,
        risks=[*found, *(["holds-secret"] if hides_secret else [])],
        base=base,
        author=Author(given.name, given.email) if given.name and given.email else forge.author(),
        signoff=settings.signoff,
        opened=workspace.now(),
        patch=patch,
    )


def _describe(handed: CandidateFix | Fix, filed: filing.FilingResult) -> FixOutcome:
    """For a fix that gets no pull request tonight."""
    fix = filed.fix
    if filed.refusal == "duplicate":
        reason = "already-merged" if fix.status == "merged" else "already-open"
        reason = "already-rejected" if fix.is_rejected else reason
        return _landed(
            handed, "duplicate", reason, f"It repeats {fix.id}, which is {fix.status}.", fix
        )
    if filed.refusal:
        return _landed(
            handed, "reported", "draft-open", f"It is unproven, and {fix.id} is a draft already."
        )
    if not fix.id:
        what = f"held ({fix.why_held})" if fix.held_for else "filed"
        said = f"It would be {what}; its proof: {fix.proof.reason}."
        return _landed(handed, "reported", "dry-run", said)
    if fix.status == "stale":
        said = f"{fix.id} won't be opened: {WHY_GIVEN_UP.get(fix.reason, 'it was closed')}."
    else:
        advice = fix.advice if fix.needs_human else ""
        said = f"It is held, as {fix.id}: {fix.why_held}. {advice}".strip()
    return _landed(handed, "reported", fix.reason, said, fix)


def _withheld(handed: CandidateFix, risk: str) -> FixOutcome:
    return _landed(handed, "failed", risk, f"It wasn't pushed: {NEVER_PUSHED[risk]}.")


def _landed(
    handed: CandidateFix | Fix, outcome: Outcome, reason: str, said: str, fix: Fix | None = None
) -> FixOutcome:
    return FixOutcome(
        title=handed.title,
        outcome=outcome,
        reason=reason,
        explanation=said,
        proven=bool(handed.proof and handed.proof.proven),
        id=fix.id if fix else None,
        url=fix.url if fix else None,
    )
