"""Reads an open fix afresh: records a human's decision, or merges it if the policy allows."""

from collections.abc import Iterator

from bot.errors import CountersignError
from bot.fixes import record as records
from bot.fixes.commits import is_on
from bot.fixes.forges import forge_of, is_workspace
from bot.fixes.record import Fix
from bot.fixes.repos import MODES, Mode, read_list
from bot.forge.protocol import Forge, HeadMoved, InTheWay, NotMergeable, Pull
from bot.gate.endings import reason_given
from bot.gate.fixes import policy
from bot.gate.fixes.name_guard import guarded_because
from bot.gate.fixes.policy import REASONS, Case, OnForge
from bot.gate.merge import has_begun_merging, merge_once
from bot.gate.verdict import Outcome, Ruling, Verdict
from bot.git import Git
from bot.store.effects import Busy
from bot.store.snapshot import Transaction
from bot.workspace.workspace import Workspace


def sweep(workspace: Workspace, *, dry_run: bool) -> Iterator[Ruling]:
    """Only fixes that may yet merge themselves. The next hunt looks at the rest."""
    for fix in records.undecided(workspace.store.read()):
        if fix.url and fix.awaits_gate:
            try:
                verdict = settle(workspace, forge_of(workspace, fix.repo), fix, dry_run=dry_run)
            except CountersignError as error:
                verdict = Verdict("failed", error.reason, str(error))
            yield Ruling(fix.id, verdict, fix.url)


def settle(workspace: Workspace, forge: Forge, fix: Fix, *, dry_run: bool = False) -> Verdict:
    pull = forge.find_pull(fix.branch)
    tip = forge.tip(fix.repo.branch or "")
    is_on_base = bool(fix.repo.path and tip and _has_landed(forge.git, fix, tip))
    if not pull or pull.state != "open" or is_on_base:
        is_merged = is_on_base or (pull and pull.state == "merged")
        verdict = _after_merge(workspace, fix, pull) if is_merged else Verdict.of("closed")
        if not dry_run:
            is_closed = pull and pull.state == "closed"
            _record(
                workspace, fix, verdict, reason_given(forge, pull) if pull and is_closed else None
            )
        return verdict
    reason = _judge(workspace, forge, fix, pull, tip) if fix.awaits_gate else fix.gate_reason
    verdict = _verdict(reason)
    if dry_run:
        return verdict
    try:
        if verdict.outcome == "merged":
            _merge(workspace, forge, fix, pull)
    except InTheWay as refusal:
        verdict = Verdict("waiting", "work-in-the-way", str(refusal))
    except NotMergeable as refusal:
        verdict = Verdict("waiting", refusal.reason, str(refusal))
    except (Busy, HeadMoved) as error:
        return Verdict.of(error.reason)
    _record(workspace, fix, verdict, None)
    return verdict


def case_of(workspace: Workspace, fix: Fix) -> Case:
    """By today's list and settings, and by the mode that it was filed under: the stricter holds."""
    settings = workspace.settings.hunt
    listed = (each for each in read_list(workspace.binding) if each.is_same_as(fix.repo))
    modes: list[Mode] = [fix.repo.mode, next((each.mode for each in listed), "pr-only")]
    return Case(
        mode=min(modes, key=list(MODES).index),
        is_guarded=bool(guarded_because(fix.repo, settings)),
        is_workspace=is_workspace(workspace, fix.repo),
        is_proven=fix.proof.proven,
        is_recommended=fix.recommendation == "auto-merge",
        risks=fix.risks,
        has_ci=settings.for_repo(fix.repo.names).has_ci,
        proven_head=fix.head,
        base=fix.repo.branch,
    )


def _has_landed(git: Git, fix: Fix, tip: str) -> bool:
    """In a local repository its branch may be deleted, and a squash leaves only its lines."""
    if tip == fix.base:
        return False
    head = fix.head and git.resolve(f"{fix.head}^{{commit}}")
    return bool(head and git.is_ancestor(head, tip)) or is_on(git, tip, fix.patch)


def _judge(workspace: Workspace, forge: Forge, fix: Fix, pull: Pull, tip: str | None) -> str:
    case = case_of(workspace, fix)
    if reason := policy.never(case):
        return reason
    # In this order: a check that ends between the two looks mustn't pass for a required review.
    checks = forge.checks(pull.head)
    now = OnForge(pull, forge.signatures(pull), checks, forge.is_blocked(pull), tip != fix.base)
    return policy.decide(case, now, is_paused=bool(workspace.store.read().index.paused))


def _after_merge(workspace: Workspace, fix: Fix, pull: Pull | None) -> Verdict:
    """The gate may have merged it, and died before it could write that down."""
    has_begun = has_begun_merging(workspace, fix.id)
    is_ours = has_begun and pull and pull.state == "merged" and pull.head == fix.head
    return _verdict("proven") if is_ours else Verdict.of("merged-by-hand")


def _verdict(reason: str) -> Verdict:
    action, explanation = REASONS[reason]
    outcome: Outcome = "merged" if action == "merge" else "waiting"
    return Verdict(outcome, reason, explanation)


def _merge(workspace: Workspace, forge: Forge, fix: Fix, pull: Pull) -> None:
    def do() -> str:
        return forge.merge(pull, pull.title, keep_author=fix.author != forge.author())

    merge_once(workspace, forge, fix.id, pull, do)


def _record(workspace: Workspace, fix: Fix, verdict: Verdict, why_closed: str | None) -> None:
    def write(state: Transaction) -> None:
        newest, now = records.reload(state, fix), workspace.now()
        if newest.status != "open":
            return
        if verdict.outcome == "waiting":
            newest.awaits_gate = REASONS[verdict.reason][0] == "wait"
        else:
            newest.status = "closed" if verdict.outcome == "rejected" else "merged"
            newest.decided, newest.reason_if_closed, newest.awaits_gate = now, why_closed, False
        newest.gate_reason = verdict.reason
        records.save(state, newest)
        if verdict.outcome == "merged":
            told = f"Merged {fix.id} into {fix.repo.name}: {fix.title}\n{fix.url}"
            state.index.announce(f"merged {fix.id}", told, now, quiet=True)

    workspace.store.transact(f"Settle {fix.id}: {verdict.reason}", write)
