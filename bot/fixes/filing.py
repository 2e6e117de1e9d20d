"""Records a fix, within the caps and unless it is a duplicate, and opens its pull request."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.fixes import record as records
from bot.fixes.commits import commit_of
from bot.fixes.duplicates import twin_of
from bot.fixes.pull_text import pull_body, pull_title
from bot.fixes.record import Fix
from bot.fixes.repos import Listed, read_list
from bot.forge.protocol import Forge
from bot.settings.hunt import Hunt
from bot.store.snapshot import Snapshot, Transaction
from bot.workspace.workspace import Workspace


@dataclass(frozen=True)
class Filed:
    fix: Fix
    refusal: str | None = None
    """`duplicate` or `draft-open`; `fix` is then the one that stands in its way."""


def in_the_way(waiting: Sequence[Fix], repo: Listed, settings: Hunt) -> list[Fix]:
    """The fixes that fill the cap, those best reviewed first leading; none if there is room."""
    own = [fix for fix in waiting if fix.repo.is_same_as(repo)]
    for fixes, cap in (
        (own, settings.for_repo(repo.names).max_open),
        (waiting, settings.max_open_total),
    ):
        if len(fixes) >= cap:
            return sorted(fixes, key=lambda fix: (not fix.url, not fix.proof.proven, fix.opened))
    return []


def waiting_among(state: Snapshot, listed: Sequence[Listed]) -> list[Fix]:
    """A repository that has left the list no longer counts towards the cap."""
    return [fix for fix in records.undecided(state) if any(map(fix.repo.is_same_as, listed))]


def filed_as(earlier: Sequence[Fix], origin: str | None) -> Fix | None:
    return next((fix for fix in earlier if origin and fix.origin == origin), None)


def consider(workspace: Workspace, state: Snapshot, draft: Fix) -> Filed:
    earlier = records.of_repo(state, draft.repo)
    if own := filed_as(earlier, draft.origin):
        return Filed(own)
    if twin := twin_of(draft, earlier):
        return Filed(twin, "duplicate")
    drafts = [f for f in earlier if not f.proof.proven and f.status in ("open", "held")]
    if drafts and not draft.proof.proven:
        return Filed(drafts[0], "draft-open")
    status = "open" if _has_room(workspace, state, draft) else "held"
    return Filed(draft.model_copy(update={"status": status}))


def file(workspace: Workspace, draft: Fix) -> Filed:
    def record(state: Transaction) -> Filed:
        filed = consider(workspace, state, draft)
        if not filed.fix.id:
            filed.fix.id = state.index.take_id("FIX")
            state.index.count("fixed", filed.fix.proof.proven)
            records.save(state, filed.fix)
        return filed

    return workspace.store.transact(f"File a fix for {draft.repo.key}", record)


def release(workspace: Workspace, held: Fix) -> Fix:
    """Lets a held fix go ahead if there is room now."""

    def take_turn(state: Transaction) -> Fix:
        fix = records.reload(state, held)
        if fix.status == "held" and _has_room(workspace, state, fix):
            fix.status = "open"
            records.save(state, fix)
        return fix

    return workspace.store.transact(f"Release {held.id}", take_turn)


def publish(workspace: Workspace, forge: Forge, fix: Fix) -> Fix:
    assert fix.repo.branch
    base = fix.repo.branch
    forge.tip(base)
    head = commit_of(forge.git, fix)

    def look() -> str | None:
        pull = forge.find_pull(fix.branch)
        # Another workspace may have used this number before; its pull request has another head.
        return pull.url if pull and pull.is_ours and pull.head == head else None

    def do() -> str:
        forge.push(head, fix.branch)
        body, is_draft = pull_body(fix), not fix.proof.proven
        return forge.open_pull(fix.branch, base, pull_title(fix), body, draft=is_draft).url

    def record(state: Transaction, url: str) -> None:
        newest = records.reload(state, fix)
        newest.head, newest.url = head, url
        records.save(state, newest)

    workspace.effects.once(f"open {fix.id}", look=look, do=do, record=record)
    return records.reload(workspace.store.read(), fix)


def _has_room(workspace: Workspace, state: Snapshot, fix: Fix) -> bool:
    waiting = waiting_among(state, read_list(workspace.binding))
    return not in_the_way(
        [f for f in waiting if f.status == "open"], fix.repo, workspace.settings.hunt
    )
