"""Step one: reads the list, applies the guard and the caps, and reserves dollars."""

from bot.errors import CountersignError, Refused
from bot.fixes import filing
from bot.fixes import record as records
from bot.fixes.forges import forge_of, is_workspace
from bot.fixes.leaks import refuse_leak
from bot.fixes.record import Fix
from bot.fixes.repos import FILE_NAME, Listed, read_list, select
from bot.gate.fixes.name_guard import guarded_because
from bot.gate.fixes.reconcile import settle
from bot.roles.hunter.counts import guidance
from bot.roles.hunter.memory import recall
from bot.roles.hunter.night import Assignment, Night, Setback
from bot.roles.hunter.tasks import tasks_for
from bot.roles.shift import Shift
from bot.roles.todo_tools import describe
from bot.settings.hunt import Hunt
from bot.store import ledger
from bot.store.snapshot import Snapshot, Transaction
from bot.text import escape
from bot.workspace.todo import read_board

_PULLS_SHOWN = 12


def plan_night(shift: Shift, only: str | None) -> Night:
    workspace = shift.workspace
    listed = read_list(workspace.root)
    chosen = select(listed, only) if only else listed
    alerts = _unlisted_settings(workspace.settings.hunt, listed)
    if not chosen:
        return Night(id=shift.run_id, day=shift.day)
    assignments = [_assignment(shift, repo, alerts) for repo in chosen]
    if not shift.dry_run:
        _catch_up(shift, listed)

    state = workspace.store.read()
    board, advice = read_board(workspace, state), ""
    with shift.isolated():  # a mistake in its strategy is reported, and costs no one their night
        advice = guidance(workspace, state, shift.day)
    for assignment in assignments:
        own = tasks_for(board, assignment.repo)
        assignment.leads = describe(board, [name for name in own if name in board.locked], 2000)
        assignment.tasks = describe(board, [name for name in own if name not in board.locked])
        assignment.guidance = advice

    def reserve(state: Transaction) -> Night:
        night = Night(
            id=shift.run_id,
            day=shift.day,
            assignments=[a.model_copy(deep=True) for a in assignments],
        )
        memories = recall(state, (repo.key for repo in chosen))
        for assignment in night.assignments:
            assignment.memory, assignment.is_asked_for = memories[assignment.repo.key], bool(only)
        waiting = filing.waiting_among(state, listed)
        for assignment in night.to_hunt:
            _admit(shift, state, assignment, waiting)
        for key, alert in alerts.items() if not shift.dry_run else ():
            state.index.announce(f"guard {key} {shift.day}", alert, workspace.now())
        return night

    shift.notes += alerts.values()
    return workspace.store.transact(f"Plan the hunt of {shift.day}", reserve)


def _unlisted_settings(settings: Hunt, listed: list[Listed]) -> dict[str, str]:
    known = {name.lower() for repo in listed for name in repo.names}
    return {
        name: f"The settings name {name}, which is on no line of {FILE_NAME}. Is it misspelt?"
        for name in (*settings.repos, *settings.money_repos)
        if name.lower() not in known
    }


def _assignment(shift: Shift, repo: Listed, alerts: dict[str, str]) -> Assignment:
    workspace = shift.workspace
    if repo.problem:
        return Assignment(repo=repo, failure=Setback(reason="bad-line", message=repo.problem))
    if repo.mode != "pr-only":
        why = guarded_because(repo, workspace.settings.hunt)
        why = why or ("it is this workspace" if is_workspace(workspace, repo) else None)
        if why:
            alerts[repo.key] = (
                f"{FILE_NAME}:{repo.line} is wrong: {repo.name} is listed as {repo.mode}, "
                f"but {why}. It is hunted as pr-only."
            )
            repo = repo.model_copy(update={"mode": "pr-only"})
    try:
        refuse_leak(workspace, repo)
        branch = repo.branch or forge_of(workspace, repo).default_branch()
    except CountersignError as error:
        return Assignment(repo=repo, failure=Setback.of(error))
    return Assignment(repo=repo.model_copy(update={"branch": branch}))


def _catch_up(shift: Shift, listed: list[Listed]) -> None:
    """Learns what the owner merged or closed, which makes room for fixes that were held."""
    workspace = shift.workspace
    waiting = filing.waiting_among(workspace.store.read(), listed)
    for fix in sorted(waiting, key=lambda fix: not fix.url):
        with shift.isolated():
            forge = forge_of(workspace, fix.repo)
            if fix.status == "held":
                fix = filing.release(workspace, fix)
            if fix.status == "open" and not fix.url:
                fix = filing.publish(workspace, forge, fix)
                shift.notes.append(f"Opened {fix.id}, from an earlier night: {fix.url}")
            if fix.status == "open":
                settle(workspace, forge, fix)


def _admit(shift: Shift, state: Transaction, assignment: Assignment, waiting: list[Fix]) -> None:
    settings, repo = shift.workspace.settings, assignment.repo
    if blockers := filing.in_the_way(waiting, repo, settings.hunt):
        first = "; ".join(
            f"{fix.title} ({fix.repo.name}, {fix.url or 'held'})" for fix in blockers[:3]
        )
        message = f"{len(blockers)} fixes wait for you. Review first: {first}"
        assignment.skipped = Setback(reason="at-cap", message=message)
        return
    assignment.pulls = _pulls(state, repo)
    if settings.model.for_role("hunter") and not settings.hunt.for_repo(repo.names).agent_command:
        try:
            today, wanted = shift.workspace.today(), settings.budget.repo_night
            assignment.reservation = ledger.reserve(
                state.index, settings.budget, "hunter", today, wanted
            )
        except Refused as refusal:
            assignment.skipped = Setback.of(refusal)


def _pulls(state: Snapshot, repo: Listed) -> list[str]:
    return [
        f"{fix.status}: {escape.line(fix.title)}"
        + (
            f" (the owner said: {escape.line(fix.reason_if_closed, 400)})"
            if fix.reason_if_closed
            else ""
        )
        for fix in records.of_repo(state, repo)[-_PULLS_SHOWN:]
    ]
