"""Whether a fix to another repository may merge itself."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import Literal

from bot.errors import CountersignError
from bot.fixes import identity
from bot.fixes import record as records
from bot.fixes.access import forge_of, is_workspace
from bot.fixes.commits import has_patch
from bot.fixes.name_guard import guarded_because
from bot.fixes.record import Fix
from bot.fixes.repos import MODES, Mode, read_repos
from bot.forge.protocol import CheckoutInTheWay, Forge, HeadMoved, NotMergeable, Pull, ReviewState
from bot.gate import fix_policy, merge
from bot.gate.ci import Ci, read_ci
from bot.gate.comments import LISTEN_FOR, comment_once, reason_given
from bot.gate.fix_policy import REASONS, FixFacts, PullFacts
from bot.gate.landing import BaseRewritten, changed_lines, own_commits
from bot.gate.policy import Outcome, Ruling, Verdict, alone, ended, reopener
from bot.git import Git
from bot.proposals.record import is_proposal_path
from bot.store.effects import Busy
from bot.store.snapshot import Transaction
from bot.workspace.workspace import Workspace

# JOINED: Reads each fix's pull request afresh: records what people did, or merges if the policy all

_OUTCOMES: dict[fix_policy.Action, Outcome] = {"merge": "merged", "drop": "ignored"}
_STATUSES: dict[Outcome, Literal["merged", "closed", "stale", "dropped"]] = {
    "merged": "merged",
    "applied": "merged",
    "failed": "merged",  # `merged-differently`
    "rejected": "closed",
    "stale": "stale",
    "ignored": "dropped",
}


def sweep(workspace: Workspace, *, dry_run: bool) -> Iterator[Ruling]:
    """Settles every open fix, and looks whether one that ended lately was reopened or merged."""
    state = workspace.store.read_cached()  # each fix is read afresh before it is settled
    follow = cache(lambda: None if dry_run else identity.follow_moves(workspace))
    for fix in records.undecided(state):
        if fix.status == "open" and fix.url:
            settling = partial(_settle_where_it_is, workspace, fix, follow, dry_run)
            yield alone(fix.id, fix.url, settling)
        elif fix.status == "held" and _is_unlisted(workspace, fix) and not dry_run:
            follow()
            if _is_unlisted(workspace, records.reload(workspace.store.read(), fix)):
                _record(workspace, fix, _verdict("unlisted"))
    names = [name for name, path in state.index.listening.items() if not is_proposal_path(path)]
    found = state.load_each(names, partial(records.find, workspace.store.read_cached()))
    for fix in filter(None, found.values()):
        if fix.gate_reason == "unlisted" and not fix.url:
            if not (dry_run or _is_unlisted(workspace, fix)):
                _hold_again(workspace, fix)
        elif _is_back(workspace, fix):
            yield alone(fix.id, fix.url, partial(_reopen, workspace, fix, follow, dry_run))
        elif _is_long_over(workspace, fix) and fix.gate_reason != "unlisted" and not dry_run:
            _stop_listening(workspace, fix)


def settle(workspace: Workspace, forge: Forge, fix: Fix, *, dry_run: bool = False) -> Verdict:
    """Takes one open fix as far as the facts allow."""
    try:
        return merge.until_base_is_still(partial(_settle, workspace, forge, fix, dry_run))
    except (Busy, HeadMoved) as error:
        return Verdict.of(error.reason)


def case_of(workspace: Workspace, fix: Fix) -> FixFacts:
    """By today's list and settings, and by the mode that it was filed under: the stricter holds."""
    settings = workspace.settings.hunt
    listed = (each for each in read_repos(workspace.binding) if each.is_same_as(fix.repo))
    modes: list[Mode] = [fix.repo.mode, next((each.mode for each in listed), "pr-only")]
    return FixFacts(
        mode=min(modes, key=list(MODES).index),
        is_guarded=bool(guarded_because(fix.repo, settings)),
        is_workspace=is_workspace(workspace, fix.repo),
        is_proven=fix.proof.proven,
        is_recommended=fix.recommendation == "auto-merge",
        risks=fix.risks,
        has_ci=settings.for_repo(fix.repo.names).has_ci,
        proven_head=fix.head,
        base=fix.repo.branch,
        is_paused=bool(workspace.store.read().index.paused),
    )


def _settle_where_it_is(
    workspace: Workspace, fix: Fix, follow: Callable[[], None], dry_run: bool
) -> Verdict:
    """Calls `follow`, which is slow, only when the repository or its branch may have moved."""
    fix = records.reload(workspace.store.read(), fix)  # it may have followed another fix
    if not any(each.is_same_as(fix.repo) for each in read_repos(workspace.binding)):
        follow()
        return _settle_or_drop(workspace, records.reload(workspace.store.read(), fix), dry_run)
    try:
        forge = forge_of(workspace, fix.repo)
        verdict = settle(workspace, forge, fix, dry_run=dry_run)
        if verdict.reason != "not-as-proven" or forge.tip(fix.repo.branch or ""):
            return verdict
    except CountersignError as error:
        verdict = Verdict.of_error(error)
    follow()
    moved = records.reload(workspace.store.read(), fix)
    return verdict if moved.repo == fix.repo else _settle_or_drop(workspace, moved, dry_run)


def _settle_or_drop(workspace: Workspace, fix: Fix, dry_run: bool) -> Verdict:
    """A fix in a repository that is no longer listed stops waiting, even if that is unreachable."""
    if not _is_unlisted(workspace, fix):
        return settle(workspace, forge_of(workspace, fix.repo), fix, dry_run=dry_run)
    verdict = _verdict("unlisted")
    with suppress(CountersignError):
        forge = forge_of(workspace, fix.repo)
        if _ending(workspace, forge, fix, _pull_of(forge, fix)):
            return settle(workspace, forge, fix, dry_run=dry_run)
    if not dry_run:
        _record(workspace, fix, verdict)
    return verdict


def _settle(workspace: Workspace, forge: Forge, fix: Fix, dry_run: bool) -> Verdict:
    pull = _pull_of(forge, fix)
    verdict = _ending(workspace, forge, fix, pull)
    if not verdict:
        assert pull
        verdict = _judge_and_merge(workspace, forge, fix, pull, dry_run)
    if dry_run:
        return verdict
    if pull and verdict.reason == "base-rewritten":
        # Closed first: a run that dies here leaves a fix that the next one records as stale.
        text = f"This is stale: {verdict.explanation}. It doesn't count as a rejection."
        comment_once(workspace, pull, "stale", text, forge)
        forge.close(pull)
    is_rejected = verdict.outcome == "rejected"
    _record(workspace, fix, verdict, reason_given(forge, pull) if pull and is_rejected else None)
    return verdict


def _judge_and_merge(
    workspace: Workspace, forge: Forge, fix: Fix, pull: Pull, dry_run: bool
) -> Verdict:
    case = case_of(workspace, fix)
    tip, is_as_proven = forge.tip(pull.base), fix_policy.is_as_proven(case, pull)
    if tip and is_as_proven and (ending := _overtaken(workspace, forge, fix, pull, tip, dry_run)):
        return ending
    if reason := fix_policy.never(case):
        return _verdict(reason)
    if not (tip and is_as_proven):
        return _verdict("not-as-proven")

    def still_allowed(newest: Pull, signatures: ReviewState, ci: Ci) -> bool:
        fresh = replace(now, pull=newest, signatures=signatures, ci=ci)
        return fix_policy.decide(case_of(workspace, fix), fresh) == "proven"

    try:
        forge.fetch_head(pull)
        now = PullFacts(pull, forge.review_state(pull), read_ci(forge, pull, tip), tip != fix.base)
        reason = fix_policy.decide(case, now)
        verdict = _verdict(reason, fix_policy.detail(reason, now.ci))
        if reason != "proven":
            return verdict
        judged = merge.Judged(fix.id, pull, tip, pull.title, fix.author != forge.author())
        if dry_run:
            merge.check(forge, judged)
            return verdict
        merged = merge.merge(workspace, forge, judged, still_allowed)
    except BaseRewritten as refusal:
        return Verdict.of(refusal.reason, str(refusal))
    except CheckoutInTheWay as refusal:
        return _verdict("work-in-the-way", str(refusal))
    except NotMergeable as refusal:
        return _verdict(refusal.reason, str(refusal))
    return verdict if merged.is_as_judged else _merged_differently(merged.commit)


def _overtaken(
    workspace: Workspace, forge: Forge, fix: Fix, pull: Pull, tip: str, dry_run: bool
) -> Verdict | None:
    """Ends a fix, in any mode, whose base has gained its lines or has been rewritten."""
    if pull.number and _has_landed(forge.git, fix, tip):
        if not dry_run:
            comment_once(workspace, pull, "applied", f"`{pull.base}` has this fix already.", forge)
            forge.close(pull)
        return Verdict.of("merged-by-hand")
    if forge.git.attempt("merge-base", "--is-ancestor", fix.base, tip).returncode:
        forge.fetch_head(pull)
        try:
            own_commits(forge.git, tip, pull.head, fix.id)
        except BaseRewritten as refusal:
            return Verdict.of(refusal.reason, str(refusal))
    return None


def _pull_of(forge: Forge, fix: Fix) -> Pull | None:
    number = None if fix.repo.path or not fix.url else int(fix.url.rpartition("/")[2])
    return forge.find_pull(fix.branch, number)


def _ending(workspace: Workspace, forge: Forge, fix: Fix, pull: Pull | None) -> Verdict | None:
    """How the fix ended, or None while it is open."""
    if pull and pull.state == "merged":
        return _after_merge(workspace, forge, fix, pull)
    if pull and pull.number and pull.state == "open":
        return None
    base = pull.base if pull else fix.repo.branch or ""
    tip = forge.tip(base) or forge.default_tip()  # the base may have been renamed
    if tip and _has_landed(forge.git, fix, tip):
        return Verdict.of("merged-by-hand")
    if not pull:  # locally, deleting the branch is how the owner rejects a fix
        return Verdict.of("closed" if fix.repo.path else "branch-gone")
    if pull.state == "closed" and not pull.number:  # only the gate closes a local branch
        return Verdict.of("closed-by-other")
    return ended(pull, forge.review_state(pull)) if pull.state == "closed" else None


def _has_landed(git: Git, fix: Fix, tip: str) -> bool:
    """A merge at the owner's terminal may delete the branch, and a squash leaves only its lines."""
    if tip == fix.base:
        return False
    is_merged = not git.attempt("merge-base", "--is-ancestor", fix.head or "", tip).returncode
    return is_merged or has_patch(git, tip, fix.patch)


def _after_merge(workspace: Workspace, forge: Forge, fix: Fix, pull: Pull) -> Verdict:
    """The gate may have merged it, and died before it could check and record that."""
    commit = pull.merge_commit
    if not (commit and pull.head == fix.head and merge.has_begun_merging(workspace, fix.id)):
        return Verdict.of("merged-by-hand")
    forge.tip(pull.base)
    forge.fetch_head(pull)
    landed, proven = (changed_lines(forge.git, f"{at}^", at) for at in (commit, pull.head))
    return _verdict("proven") if landed == proven else _merged_differently(commit)


def _merged_differently(commit: str) -> Verdict:
    note = f"the base moved in mid-merge, so read commit {commit[:12]}"
    return Verdict.of("merged-differently", note)


def _is_unlisted(workspace: Workspace, fix: Fix) -> bool:
    """On any branch. A line that can't be read may be this repository's, so it counts as listed."""
    repository = fix.repo.model_copy(update={"branch": None})
    listed = read_repos(workspace.binding)
    return not any(each.problem or each.is_same_as(repository) for each in listed)


def _is_back(workspace: Workspace, fix: Fix) -> bool:
    """Whether a fix that ended has since been merged, reopened by a human, or listed again."""
    was_unlisted = fix.gate_reason == "unlisted"
    if was_unlisted and not _is_unlisted(workspace, fix):
        return True
    if fix.status == "merged" or fix.is_undecided or _is_long_over(workspace, fix):
        return False
    if fix.repo.path and fix.status == "stale":  # its lines may be those of a later fix
        return False
    with suppress(CountersignError):  # nothing waits on it, so an unreachable one is no failure
        forge = forge_of(workspace, fix.repo)
        pull = _pull_of(forge, fix)
        if was_unlisted or not (pull and pull.number):
            verdict = _ending(workspace, forge, fix, pull)
            return verdict.outcome == "applied" if verdict else not was_unlisted
        is_reopened = pull.state == "open" and reopener(forge.review_state(pull))
        return pull.state == "merged" or bool(is_reopened)
    return False


def _is_long_over(workspace: Workspace, fix: Fix) -> bool:
    return not fix.decided or workspace.now() - fix.decided > LISTEN_FOR


def _reopen(workspace: Workspace, fix: Fix, follow: Callable[[], None], dry_run: bool) -> Verdict:
    def write(state: Transaction) -> None:
        newest = records.reload(state, fix)
        if state.index.listening.pop(fix.id, None):
            newest.status, newest.decided, newest.reason_if_closed = "open", None, None
            records.save(state, newest)

    if not dry_run:
        workspace.store.transact(f"Reopen {fix.id}", write)
    return _settle_where_it_is(workspace, fix, follow, dry_run)


def _hold_again(workspace: Workspace, fix: Fix) -> None:
    """Restores a held fix that was dropped only because its repository had left the list."""

    def write(state: Transaction) -> None:
        newest = records.reload(state, fix)
        if state.index.listening.pop(fix.id, None):
            newest.status, newest.decided, newest.gate_reason = "held", None, ""
            records.save(state, newest)

    workspace.store.transact(f"Hold {fix.id} again", write)


def _stop_listening(workspace: Workspace, fix: Fix) -> None:
    workspace.store.transact(
        f"Finish with {fix.id}", lambda state: state.index.listening.pop(fix.id, None)
    )


def _verdict(reason: str, detail: str = "") -> Verdict:
    action, explanation = REASONS[reason]
    return Verdict(_OUTCOMES.get(action, "waiting"), reason, detail or explanation)


def _record(
    workspace: Workspace, fix: Fix, verdict: Verdict, why_closed: str | None = None
) -> None:
    def write(state: Transaction) -> None:
        newest, now = records.reload(state, fix), workspace.now()
        if not newest.is_undecided:
            return
        if verdict.outcome == "waiting":
            newest.awaits_gate = REASONS[verdict.reason][0] == "wait"
        else:
            newest.status = _STATUSES[verdict.outcome]
            newest.decided, newest.reason_if_closed, newest.awaits_gate = now, why_closed, False
        if newest.status not in ("open", "merged"):
            state.index.listening[fix.id] = newest.path
        newest.gate_reason = verdict.reason
        records.save(state, newest)
        if verdict.outcome == "merged":
            told = f"Merged {fix.id} into {fix.repo.name}: {fix.title}\n{fix.url}"
            state.index.announce(f"merged {fix.id}", told, now, quiet=True)
        elif verdict.outcome == "failed":
            told = f"Check {fix.id} in {fix.repo.name}: {verdict.explanation}\n{fix.url}"
            state.index.announce(f"merged {fix.id}", told, now)

    workspace.store.transact(f"Settle {fix.id}: {verdict.reason}", write)
