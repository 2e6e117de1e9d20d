"""Records a fix unless it is a duplicate, holds it if it must wait, and opens its pull request."""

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

# JOINED: Whether a fix has been filed before. Its title plays no part. No I/O.

_TELLING = 8  # a shorter line, such as `}` or `return`, is the same all over a file


def twin_of(new: Fix, earlier: Sequence[Fix]) -> Fix | None:
    ours = _source(new)
    for other in (fix for fix in earlier if fix.status != "stale"):
        theirs = _source(other)
        is_better = new.proof.proven and not other.proof.proven
        if _normalised(ours) == _normalised(theirs) and not (is_better and not other.is_rejected):
            return other
        if is_better:
            continue
        # Once a fix is merged, its lines may well hold another bug.
        overlaps = other.status != "merged" and any(_overlap(a, b) for a in ours for b in theirs)
        if overlaps and not _are_different_faults(new, other):
            return other
    return None


def _source(fix: Fix) -> list[FileChange]:
    """The same fix comes with a differently written test each night."""
    changes = parse_patch(fix.patch)
    return [change for change in changes if not is_test(change.path)] or changes


def _normalised(changes: Sequence[FileChange]) -> set[tuple[str, ...]]:
    def text(lines: Sequence[Line]) -> str:
        return _squeezed("".join(line.text for line in lines))

    return {(change.path, text(change.removed), text(change.added)) for change in changes}


def _overlap(one: FileChange, other: FileChange) -> bool:
    if one.path != other.path:
        return False
    if one.old_blob == other.old_blob:
        return bool(_places(one) & _places(other))
    return bool(_landmarks(one) & _landmarks(other))  # the file has changed, so numbers have moved


def _places(change: FileChange) -> set[int]:
    """The lines that it replaces; where it only inserts, the lines on either side."""
    removed = {line.number for line in change.removed}
    inserted = {
        line.number for line in change.added if not removed & {line.number, line.number + 1}
    }
    return removed | inserted | {number + 1 for number in inserted}


def _landmarks(change: FileChange) -> set[str]:
    lines = (_squeezed(line.text) for line in change.removed or change.added)
    return {line for line in lines if len(line) >= _TELLING}


def _are_different_faults(one: Fix, other: Fix) -> bool:
    """Only tests that the repository had already can show that; new ones are named at will."""
    ours, theirs = set(one.proof.known_tests), set(other.proof.known_tests)
    return bool(ours and theirs) and ours.isdisjoint(theirs)


def _squeezed(text: str) -> str:
    return "".join(text.split())


@dataclass(frozen=True)
class Filed:
    fix: Fix
    refusal: str | None = None
    """`duplicate` or `draft-open`; `fix` is then the one that stands in its way."""


def in_the_way(waiting: Sequence[Fix], repo: RepoEntry, settings: Hunt) -> list[Fix]:
    """The fixes that fill the cap, those best reviewed first leading; none if there is room."""
    own = [fix for fix in waiting if fix.repo.is_same_as(repo)]
    for fixes, cap in (
        (own, settings.for_repo(repo.names).max_open),
        (waiting, settings.max_open_total),
    ):
        if len(fixes) >= cap:
            return sorted(
                fixes, key=lambda f: (not f.needs_human, not f.url, not f.proof.proven, f.opened)
            )
    return []


def waiting_among(state: Snapshot, listed: Sequence[RepoEntry]) -> list[Fix]:
    """A repository that has left the list no longer counts towards the cap."""
    return [fix for fix in records.undecided(state) if any(map(fix.repo.is_same_as, listed))]


def filed_as(earlier: Sequence[Fix], origin: str | None) -> Fix | None:
    return next((fix for fix in earlier if origin and fix.origin == origin), None)


def reasons_to_hold(workspace: Workspace, fix: Fix) -> list[str]:
    """Why the fix may not be pushed unread, by today's rules and its repository's visibility."""
    found = {*fix.risks, *risks(parse_patch(fix.patch))}
    if is_security_text(f"{fix.title}\n\n{fix.bug}\n\n{fix.remedy}"):
        found.add("security")
    on_github = None if fix.repo.path else fix.repo.name
    if "security" in found and workspace.visibility.is_private_now(on_github):
        found.remove("security")
    return [reason for reason in NEEDS_READING if reason in found - {*fix.released_for}]


def consider(workspace: Workspace, state: Snapshot, draft: Fix) -> Filed:
    earlier = records.of_repo(state, draft.repo)
    if own := filed_as(earlier, draft.origin):
        return Filed(own)
    if twin := twin_of(draft, earlier):
        return Filed(twin, "duplicate")
    drafts = [fix for fix in earlier if not fix.proof.proven and fix.is_undecided]
    if drafts and not draft.proof.proven:
        return Filed(drafts[0], "draft-open")
    may_go = not draft.held_for and _has_room(workspace, state, draft)
    return Filed(draft.model_copy(update={"status": "open" if may_go else "held"}))


def file(workspace: Workspace, draft: Fix) -> Filed:
    def record(state: Transaction) -> Filed:
        filed = consider(workspace, state, draft)
        if not filed.fix.id:
            filed.fix.id = state.index.take_id("FIX")
            state.index.count("fixed", filed.fix.proof.proven)
            records.save(state, filed.fix)
            _tell_if_held(workspace, state, filed.fix)
        return filed

    return workspace.store.transact(f"File a fix for {draft.repo.key}", record)


def take_turn(workspace: Workspace, held: Fix) -> Fix:
    """Lets a fix go ahead that waits only for room, if there is room now."""

    def go(state: Transaction, fix: Fix) -> None:
        if not fix.held_for and (fix.released_by or _has_room(workspace, state, fix)):
            fix.status = "open"

    return _change(workspace, held, "Make room for", go)


def release(workspace: Workspace, held: Fix, by: str) -> Fix:
    """Records that a human lets the fix out, in spite of the cap and the reasons shown."""

    def allow(state: Transaction, fix: Fix) -> None:
        shown = [reason for reason in held.held_for if reason != OUTDATED]
        fix.released_by, fix.released_for = by, sorted({*fix.released_for, *shown})
        fix.held_for = [reason for reason in fix.held_for if reason not in shown]
        fix.status = "held" if fix.held_for else "open"

    return _change(workspace, held, "Release", allow)


def drop(workspace: Workspace, held: Fix, why: str | None) -> Fix:
    def end(state: Transaction, fix: Fix) -> None:
        fix.status, fix.decided, fix.reason_if_closed = "dropped", workspace.now(), why

    return _change(workspace, held, "Drop", end)


def give_up(workspace: Workspace, unopened: Fix, reason: str) -> Fix:
    """Ends a fix that can never go out. That is no rejection, so its bug may be fixed anew."""

    def end(state: Transaction, fix: Fix) -> None:
        fix.status, fix.decided, fix.gate_reason = "stale", workspace.now(), reason
        told = f"{fix.id} won't be opened in {fix.repo.name}: {records.WHY_GIVEN_UP[reason]}."
        state.index.announce(f"stale {fix.id}", f"{told}\n{fix.title}", fix.decided, quiet=True)

    return _change(workspace, unopened, "Give up", end)


def rebase(workspace: Workspace, outdated: Fix, base: str, patch: bytes, proof: Proof) -> Fix:
    """Moves an outdated fix to the commit on which it has been proven again."""

    def renew(state: Transaction, fix: Fix) -> None:
        if OUTDATED in fix.held_for:
            fix.base, fix.patch, fix.proof = base, patch, proof
            fix.held_for.remove(OUTDATED)

    return _change(workspace, outdated, "Prove again", renew)


def publish(workspace: Workspace, forge: Forge, fix: Fix) -> Fix:
    """Opens the pull request, or holds the fix again. No fix is pushed any other way."""
    assert fix.repo.branch
    base = fix.repo.branch
    tip = forge.tip(base)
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
            return give_up(workspace, fix, "already-on-base")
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


def _branch_for(forge: Forge, fix: Fix, head: str) -> tuple[str, bool]:
    """The fix's branch, and whether an earlier run has pushed it.

    Another workspace, or this one before it started over, may have used the fix's number.
    """
    plain = BRANCH_PREFIX + fix.id
    for branch in (plain, f"{plain}-{head[:7]}"):
        pull = forge.find_pull(branch)
        found = pull.head if pull else forge.tip(branch)
        if found in (None, head):
            break
    return branch, found == head


def _hold(workspace: Workspace, unopened: Fix, reasons: list[str]) -> Fix:
    def hold(state: Transaction, fix: Fix) -> None:
        fix.status, fix.held_for = "held", reasons
        _tell_if_held(workspace, state, fix)

    return _change(workspace, unopened, "Hold", hold)


def _change(
    workspace: Workspace, unopened: Fix, verb: str, change: Callable[[Transaction, Fix], None]
) -> Fix:
    """Applies `change` to the newest record, unless that has been opened or decided meanwhile."""

    def apply(state: Transaction) -> Fix:
        fix = records.reload(state, unopened)
        before = fix.model_copy(deep=True)
        if fix.is_undecided and not fix.url:
            change(state, fix)
        if fix != before:
            records.save(state, fix)
        return fix

    return workspace.store.transact(f"{verb} {unopened.id}", apply)


def _tell_if_held(workspace: Workspace, state: Transaction, fix: Fix) -> None:
    if fix.needs_human:
        told = f"{fix.id} for {fix.repo.name} is held: {fix.why_held}.\n{fix.title}\n{fix.advice}"
        state.index.announce(f"held {fix.id} {fix.reason}", told, workspace.now(), quiet=True)


def _has_room(workspace: Workspace, state: Snapshot, fix: Fix) -> bool:
    waiting = waiting_among(state, read_repos(workspace.binding))
    return not in_the_way(
        [f for f in waiting if f.status == "open"], fix.repo, workspace.settings.hunt
    )
