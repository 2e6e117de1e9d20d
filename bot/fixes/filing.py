"""Records a fix unless it is a duplicate, holds it if it must wait, and opens its pull request."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bot.errors import InputError
from bot.fixes import record as records
from bot.fixes.duplicates import twin_of
from bot.fixes.proof_result import Proof
from bot.fixes.record import NEEDS_READING, OUTDATED, Fix
from bot.fixes.repos import FILE_NAME, RepoEntry, read_list
from bot.fixes.risks import risks
from bot.fixes.security import is_security_text
from bot.forge.protocol import BRANCH_PREFIX, Forge
from bot.git import Git, only_paths
from bot.settings.hunt import Hunt
from bot.store.snapshot import Snapshot, Transaction
from bot.text import escape
from bot.text.diffs import is_test, parse_patch
from bot.workspace.workspace import Workspace

# JOINED: The words of a fix's pull request and commit: the bug, the fix and the proof's output.

_LISTED = 10
_OUTPUT = 6000


def pull_title(fix: Fix) -> str:
    return fix.headline if fix.proof.proven else f"Unproven: {fix.headline}"


def pull_body(fix: Fix) -> str:
    proof = fix.proof
    parts = [
        "### The bug",
        escape.markdown(fix.bug),
        "### The fix",
        escape.markdown(fix.remedy),
        "### The proof",
    ]
    if proof.proven:
        parts.append(f"Run by the harness in a clean checkout of {fix.base[:12]}.")
    else:
        why = escape.markdown_line(proof.explanation, 800)
        parts.insert(0, f"> **This fix is not proven** (`{proof.reason}`): {why}")
        parts.append("The words above are the agent's. The harness couldn't confirm them.")
    parts += _tests("These fail without the fix and pass with it:", proof.turned_green)
    parts += _tests("These fail on the base too, with or without it:", proof.already_failing)
    for name, output in (("Without the fix", proof.output_before), ("With it", proof.output_after)):
        if output.strip():
            block = escape.code_block(output[-_OUTPUT:], "text")
            parts.append(f"<details><summary>{name}</summary>\n\n{block}\n\n</details>")
    parts += ["---", "If you close this, say why in a comment. It won't be filed again."]
    return "\n\n".join(parts)


def commit_message(fix: Fix) -> str:
    """On the local forge this is all that there is to read."""
    proof = fix.proof
    verdict = f"Proven by: {', '.join(proof.turned_green[:_LISTED]) or 'the verify command'}"
    if not proof.proven:
        verdict = f"Not proven: {proof.explanation}"
    old = f"Failing on the base too: {', '.join(proof.already_failing[:_LISTED])}"
    paragraphs = [
        pull_title(fix),
        fix.bug,
        fix.remedy,
        verdict,
        old if proof.already_failing else "",
    ]
    # Each on one line, so that none can pass for a trailer.
    inert = (escape.unlinked(escape.line(text, 2000)) for text in paragraphs)
    trailers = f"Base: {fix.repo.branch}\n"
    if fix.signoff:
        trailers += f"Signed-off-by: {fix.author.name} <{fix.author.email}>\n"
    return "\n\n".join([*filter(None, dict.fromkeys(inert)), trailers])


def _tests(heading: str, names: Sequence[str]) -> list[str]:
    lines = [f"- {escape.markdown_line(name)}" for name in names[:_LISTED]]
    more = [f"- and {len(names) - _LISTED} more"] if len(names) > _LISTED else []
    return [heading, "\n".join([*lines, *more])] if names else []


# JOINED: Turns a patch into a commit with no checkout, so none of the repository's code can run.

_APPLY = ("apply", "--cached", "--whitespace=nowarn")


def tree_with(git: Git, base: str, patch: bytes) -> str:
    with _index_of(git, base) as scratch:
        scratch.run(*_APPLY, stdin=patch)
        return scratch.run("write-tree", "--missing-ok")


def real_patch(git: Git, base: str, tree: str) -> bytes:
    """What really differs, as git sees it, whatever the patch that made `tree` looked like."""
    return git.output("diff-tree", "-p", "--binary", "--full-index", "--no-renames", base, tree)


def is_on(git: Git, commit: str, patch: bytes) -> bool:
    """Whether `commit` has the patch's changes already, whatever has become of its tests."""
    only = only_paths(each.path for each in parse_patch(patch) if not is_test(each.path))
    with _index_of(git, commit) as scratch:
        return not scratch.attempt(*_APPLY, "--check", "--reverse", *only, stdin=patch).returncode


def is_outdated_on(git: Git, fix: Fix, tip: str) -> bool:
    """Whether a branch made from the fix's base must not, or can't, be pushed now.

    It would bring back commits that were taken off the branch, or conflict with it, or have old
    workflow files, which GitHub takes for a change to them.
    """
    if tip == fix.base:
        return False
    if not (git.resolve(f"{fix.base}^{{commit}}") and git.is_ancestor(fix.base, tip)):
        return True
    workflows = {git.resolve(f"{commit}:.github/workflows") for commit in (fix.base, tip)}
    with _index_of(git, tip) as scratch:
        conflicts = scratch.attempt(*_APPLY, "--check", stdin=fix.patch).returncode
    return bool(conflicts) or (len(workflows) > 1 and not fix.repo.path)


def commit_of(git: Git, fix: Fix) -> str:
    """The same commit every time, so a rerun finds its own push."""
    details = {"NAME": fix.author.name, "EMAIL": fix.author.email, "DATE": fix.opened.isoformat()}
    signed = {
        f"GIT_{who}_{key}": text for who in ("AUTHOR", "COMMITTER") for key, text in details.items()
    }
    tree = tree_with(git, fix.base, fix.patch)
    message = commit_message(fix).encode(errors="replace")
    return replace(git, environment=signed).run("commit-tree", tree, "-p", fix.base, stdin=message)


@contextmanager
def _index_of(git: Git, commit: str) -> Iterator[Git]:
    with tempfile.TemporaryDirectory(prefix="countersign-") as folder:
        scratch = replace(git, environment={"GIT_INDEX_FILE": str(Path(folder, "index"))})
        scratch.run("read-tree", commit)
        yield scratch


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
        told = f"{fix.id} won't be opened in {fix.repo.name}: {records.GIVEN_UP[reason]}."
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
                remedy=f"Restore that branch, or name its successor in {FILE_NAME}.",
                reason="no-branch",
            )
        if tip != fix.base and is_on(forge.git, tip, fix.patch):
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
    waiting = waiting_among(state, read_list(workspace.binding))
    return not in_the_way(
        [f for f in waiting if f.status == "open"], fix.repo, workspace.settings.hunt
    )
