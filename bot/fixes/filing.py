"""Files a fix: refuses a duplicate, holds a fix that must wait, and opens its pull request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bot.errors import InputError
from bot.fixes import record as records
from bot.fixes.commits import commit_of, has_patch, is_outdated_on, pull_body, pull_title
from bot.fixes.proof_result import Proof
from bot.fixes.record import NEEDS_READING, OUTDATED, Fix
from bot.fixes.repos import REPOS_FILE, RepoEntry, read_repos
from bot.fixes.risks import risks
from bot.fixes.security import is_security_text
from bot.forge.protocol import BRANCH_PREFIX, Forge
from bot.languages import is_test
from bot.settings.hunt import Hunt
from bot.store.snapshot import Snapshot, Transaction
from bot.text.diffs import FileChange, Line, parse_patch
from bot.workspace.workspace import Workspace

_MIN_DISTINCTIVE_CHARS = 8  # a shorter line, such as `}` or `return`, is the same all over a file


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
    if duplicate := _find_duplicate(draft, earlier):
        return FilingResult(duplicate, "duplicate")
    drafts = [fix for fix in earlier if not fix.proof.proven and fix.is_undecided]
    if drafts and not draft.proof.proven:
        return FilingResult(drafts[0], "draft-open")
    may_open = not draft.held_for and _has_room(workspace, state, draft)
    return FilingResult(draft.model_copy(update={"status": "open" if may_open else "held"}))


def find_by_origin(earlier: Sequence[Fix], origin: str | None) -> Fix | None:
    """Returns the fix that an earlier attempt filed for the same candidate, if any."""
    return next((fix for fix in earlier if origin and fix.origin == origin), None)


def reasons_to_hold(workspace: Workspace, fix: Fix) -> list[str]:
    """Returns why a human must read the fix before a push, by today's rules and visibility."""
    found = {*fix.risks, *risks(parse_patch(fix.patch))}
    if is_security_text(f"{fix.title}\n\n{fix.bug}\n\n{fix.remedy}"):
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
            return sorted(
                fixes, key=lambda f: (not f.needs_human, not f.url, not f.proof.proven, f.opened)
            )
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
    """Moves an outdated fix to the commit on which it has been proven again."""

    def renew(state: Transaction, fix: Fix) -> None:
        if OUTDATED in fix.held_for:
            fix.base, fix.patch, fix.proof = base, patch, proof
            fix.held_for.remove(OUTDATED)

    return _update_unopened(workspace, outdated, "Prove again", renew)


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


def _find_duplicate(new: Fix, earlier: Sequence[Fix]) -> Fix | None:
    """Returns the earlier fix that `new` repeats, judging by patches and never by titles."""
    ours = _source_changes(new)
    for other in (fix for fix in earlier if fix.status != "stale"):
        theirs = _source_changes(other)
        is_better = new.proof.proven and not other.proof.proven
        if _normalised(ours) == _normalised(theirs) and (other.is_rejected or not is_better):
            return other
        # Once a fix is merged, its lines may well hold another bug.
        overlaps = other.status != "merged" and any(_overlap(a, b) for a in ours for b in theirs)
        if overlaps and not is_better and not _are_different_faults(new, other):
            return other
    return None


def _source_changes(fix: Fix) -> list[FileChange]:
    """Returns the fix's changes without its tests, which are written differently each night."""
    changes = parse_patch(fix.patch)
    return [change for change in changes if not is_test(change.path)] or changes


def _normalised(changes: Sequence[FileChange]) -> set[tuple[str, ...]]:
    def text(lines: Sequence[Line]) -> str:
        return _without_spaces("".join(line.text for line in lines))

    return {(change.path, text(change.removed), text(change.added)) for change in changes}


def _overlap(one: FileChange, other: FileChange) -> bool:
    if one.path != other.path:
        return False
    if one.old_blob == other.old_blob:
        return bool(_touched_lines(one) & _touched_lines(other))
    # The file has changed between the two fixes, so its line numbers have moved.
    return bool(_distinctive_lines(one) & _distinctive_lines(other))


def _touched_lines(change: FileChange) -> set[int]:
    """Returns the numbers of the lines that a change replaces, or inserts between."""
    removed = {line.number for line in change.removed}
    added = {line.number for line in change.added}
    inserted = {number for number in added if not removed & {number, number + 1}}
    return removed | inserted | {number + 1 for number in inserted}


def _distinctive_lines(change: FileChange) -> set[str]:
    lines = (_without_spaces(line.text) for line in change.removed or change.added)
    return {line for line in lines if len(line) >= _MIN_DISTINCTIVE_CHARS}


def _are_different_faults(one: Fix, other: Fix) -> bool:
    """Whether two fixes turn different existing tests green. New tests can have any name."""
    ours, theirs = set(one.proof.known_tests), set(other.proof.known_tests)
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def _without_spaces(text: str) -> str:
    return "".join(text.split())
