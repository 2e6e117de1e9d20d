"""Files a fix: refuses a duplicate, holds a fix that must wait, and opens its pull request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from bot.errors import InputError
from bot.fixes import record as records
from bot.fixes.commits import commit_of, has_patch, is_outdated_on, pull_body, pull_title
from bot.fixes.duplicates import find_duplicate, inherited_doubts
from bot.fixes.proof_result import Doubt, Proof
from bot.fixes.record import NEEDS_READING, OUTDATED, Fix
from bot.fixes.repos import REPOS_FILE, RepoEntry, read_repos
from bot.fixes.risks import risks
from bot.fixes.security import is_security_text
from bot.fixes.severity import worst_first
from bot.forge.protocol import BRANCH_PREFIX, Forge
from bot.settings.hunt import Hunt
from bot.store.snapshot import Snapshot, Transaction
from bot.text.diffs import parse_patch
from bot.workspace.workspace import Workspace


@dataclass(frozen=True)
class FilingResult:
    """The fix that was filed or, after a refusal, the earlier fix that caused the refusal."""

    fix: Fix
    refusal: str | None = None
    """Why the new fix wasn't filed: `duplicate` or `draft-open`."""


def file(workspace: Workspace, draft: Fix) -> FilingResult:
    """Stores `draft` under a new id, as open or held, unless it is refused. Pushes nothing."""

    def record(state: Transaction) -> FilingResult:
        filed = consider(workspace, state, draft)
        if not filed.fix.id:
            filed.fix.id = state.index.take_id("FIX")
            state.index.count("fixed", filed.fix.proof.proven)
            records.save(state, filed.fix)
            _announce_if_held(workspace, state, filed.fix)
        return filed

    return workspace.store.transact(f"File a fix for {draft.repo.key}", record)


def consider(workspace: Workspace, state: Snapshot, draft: Fix) -> FilingResult:
    """Decides what filing `draft` would do, and writes nothing."""
    earlier = records.of_repo(state, draft.repo)
    if own := find_by_origin(earlier, draft.origin):
        return FilingResult(own)
    if duplicate := find_duplicate(draft, earlier):
        return FilingResult(duplicate, "duplicate")
    drafts = [fix for fix in earlier if not fix.proof.proven and fix.is_undecided]
    if drafts and not draft.proof.proven:
        return FilingResult(drafts[0], "draft-open")
    may_open = not draft.held_for and _has_room(workspace, state, draft)
    proof = _with_doubts(draft.proof, inherited_doubts(draft, earlier))
    status = "open" if may_open else "held"
    return FilingResult(draft.model_copy(update={"status": status, "proof": proof}))


def find_by_origin(earlier: Sequence[Fix], origin: str | None) -> Fix | None:
    """Returns the fix that an earlier attempt filed for the same candidate, if any."""
    return next((fix for fix in earlier if origin and fix.origin == origin), None)


def reasons_to_hold(workspace: Workspace, fix: Fix) -> list[str]:
    """Returns why a human must read the fix before a push, by today's rules and visibility."""
    found = {*fix.risks, *risks(parse_patch(fix.patch))}
    if is_security_text(fix.words):
        found.add("security")
    on_github = None if fix.repo.path else fix.repo.name
    if "security" in found and workspace.visibility.is_private_now(on_github):
        found.remove("security")
    return [reason for reason in NEEDS_READING if reason in found - {*fix.released_for}]


def undecided_among(state: Snapshot, listed: Sequence[RepoEntry]) -> list[Fix]:
    """Returns the open and held fixes of listed repositories. Only these count towards a cap."""
    return [fix for fix in records.undecided(state) if any(map(fix.repo.is_same_as, listed))]


def filling_the_cap(waiting: Sequence[Fix], repo: RepoEntry, settings: Hunt) -> list[Fix]:
    """Returns the fixes that fill a cap on open fixes, in review order, or [] if there is room."""
    own = [fix for fix in waiting if fix.repo.is_same_as(repo)]
    own_cap = settings.for_repo(repo.names).max_open
    for fixes, cap in ((own, own_cap), (waiting, settings.max_open_total)):
        if len(fixes) >= cap:
            return sorted(fixes, key=_review_order)
    return []


def publish(workspace: Workspace, forge: Forge, fix: Fix) -> Fix:
    """Pushes the fix and opens its pull request, or holds it again. Nothing else pushes a fix."""
    assert fix.repo.branch
    base = fix.repo.branch
    tip = forge.fetch_tip(base)
    has_base = forge.git.resolve(f"{fix.base}^{{commit}}")
    head = commit_of(forge.git, fix) if has_base else ""
    branch, is_pushed = _branch_for(forge, fix, head)
    if not is_pushed:
        if not tip:
            raise InputError(
                f"it has no branch {base}, so {fix.id} isn't pushed",
                where=fix.repo.name,
                remedy=f"Restore that branch, or name its successor in {REPOS_FILE}.",
                reason="no-branch",
            )
        if tip != fix.base and has_patch(forge.git, tip, fix.patch):
            return mark_stale(workspace, fix, "already-on-base")
        is_outdated = is_outdated_on(forge.git, fix, tip)
        if reasons := [*reasons_to_hold(workspace, fix), *([OUTDATED] if is_outdated else [])]:
            return _hold(workspace, fix, reasons)

    def look() -> str | None:
        pull = forge.find_pull(branch)
        return pull.url if pull and pull.is_ours and pull.head == head else None

    def do() -> str:
        forge.push(head, branch)
        body, is_draft = pull_body(fix), not fix.proof.proven
        return forge.open_pull(branch, base, pull_title(fix), body, draft=is_draft).url

    def record(state: Transaction, url: str) -> None:
        newest = records.reload(state, fix)
        newest.status = "open" if newest.status in ("held", "dropped") else newest.status
        newest.head, newest.url, newest.pushed_to = head, url, branch
        records.save(state, newest)

    workspace.effects.once(f"open {fix.id}", look=look, do=do, record=record)
    return records.reload(workspace.store.read(), fix)


def open_if_room(workspace: Workspace, held: Fix) -> Fix:
    """Marks a held fix as open, if it waits only for room under the cap and there now is room."""

    def open_fix(state: Transaction, fix: Fix) -> None:
        if not fix.held_for and (fix.released_by or _has_room(workspace, state, fix)):
            fix.status = "open"

    return _update_unopened(workspace, held, "Make room for", open_fix)


def release(workspace: Workspace, held: Fix, by: str) -> Fix:
    """Records that a human lets a held fix out, in spite of the cap and the reasons shown."""

    def allow(state: Transaction, fix: Fix) -> None:
        shown = [reason for reason in held.held_for if reason != OUTDATED]
        fix.released_by, fix.released_for = by, sorted({*fix.released_for, *shown})
        fix.held_for = [reason for reason in fix.held_for if reason not in shown]
        fix.status = "held" if fix.held_for else "open"

    return _update_unopened(workspace, held, "Release", allow)


def drop(workspace: Workspace, held: Fix, why: str | None) -> Fix:
    """Records that the owner rejects a held fix, which then is never filed again."""

    def end(state: Transaction, fix: Fix) -> None:
        fix.status, fix.decided, fix.reason_if_closed = "dropped", workspace.now(), why

    return _update_unopened(workspace, held, "Drop", end)


def mark_stale(workspace: Workspace, unopened: Fix, reason: str) -> Fix:
    """Marks an unopened fix as stale. That is no rejection, so its bug may be fixed anew."""

    def end(state: Transaction, fix: Fix) -> None:
        fix.status, fix.decided, fix.gate_reason = "stale", workspace.now(), reason
        notice = f"{fix.id} won't be opened in {fix.repo.name}: {records.WHY_GIVEN_UP[reason]}."
        state.index.announce(f"stale {fix.id}", f"{notice}\n{fix.title}", fix.decided, quiet=True)

    return _update_unopened(workspace, unopened, "Give up", end)


def rebase(workspace: Workspace, outdated: Fix, base: str, patch: bytes, proof: Proof) -> Fix:
    """Moves an outdated fix to the commit on which it has been proven again. Its doubts stay."""

    def renew(state: Transaction, fix: Fix) -> None:
        if OUTDATED in fix.held_for:
            fix.base, fix.patch, fix.proof = base, patch, _with_doubts(proof, fix.proof.doubts)
            fix.held_for.remove(OUTDATED)

    return _update_unopened(workspace, outdated, "Prove again", renew)


def _with_doubts(proof: Proof, more: Sequence[Doubt]) -> Proof:
    return proof.model_copy(update={"doubts": tuple(dict.fromkeys([*proof.doubts, *more]))})


def _review_order(fix: Fix) -> tuple[bool, bool, bool, int, datetime]:
    worst = worst_first(fix.severity)
    return not fix.needs_human, not fix.url, not fix.proof.proven, worst, fix.opened


def _branch_for(forge: Forge, fix: Fix, head: str) -> tuple[str, bool]:
    """Returns the fix's branch name, and whether an earlier run has pushed the fix there.

    Another workspace, or this one before it started over, may have used the fix's number.
    """
    plain = BRANCH_PREFIX + fix.id
    for branch in (plain, f"{plain}-{head[:7]}"):
        pull = forge.find_pull(branch)
        found = pull.head if pull else forge.fetch_tip(branch)
        if found in (None, head):
            break
    return branch, found == head


def _hold(workspace: Workspace, unopened: Fix, reasons: list[str]) -> Fix:
    def hold(state: Transaction, fix: Fix) -> None:
        fix.status, fix.held_for = "held", reasons
        _announce_if_held(workspace, state, fix)

    return _update_unopened(workspace, unopened, "Hold", hold)


def _update_unopened(
    workspace: Workspace, unopened: Fix, verb: str, change: Callable[[Transaction, Fix], None]
) -> Fix:
    """Applies `change` to the fix's newest record, unless the fix is by now opened or decided."""

    def apply(state: Transaction) -> Fix:
        fix = records.reload(state, unopened)
        before = fix.model_copy(deep=True)
        if fix.is_undecided and not fix.url:
            change(state, fix)
        if fix != before:
            records.save(state, fix)
        return fix

    return workspace.store.transact(f"{verb} {unopened.id}", apply)


def _announce_if_held(workspace: Workspace, state: Transaction, fix: Fix) -> None:
    if fix.needs_human:
        notice = f"{fix.id} for {fix.repo.name} is held: {fix.why_held}.\n{fix.title}\n{fix.advice}"
        state.index.announce(f"held {fix.id} {fix.reason}", notice, workspace.now(), quiet=True)


def _has_room(workspace: Workspace, state: Snapshot, fix: Fix) -> bool:
    waiting = undecided_among(state, read_repos(workspace.binding))
    opened = [each for each in waiting if each.status == "open"]
    return not filling_the_cap(opened, fix.repo, workspace.settings.hunt)
