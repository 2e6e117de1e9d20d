"""Step one: reads the list, applies the guard and the caps, and reserves dollars."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from bot.errors import CountersignError
from bot.fixes import filing
from bot.fixes import record as records
from bot.fixes.forges import forge_of, is_workspace, read_only
from bot.fixes.record import Fix
from bot.fixes.repos import FILE_NAME, Listed, read_list, select
from bot.gate.fixes.name_guard import guarded_because
from bot.git import Git
from bot.roles.hunter import dollars
from bot.roles.hunter.counts import guidance
from bot.roles.hunter.journal import Journal
from bot.roles.hunter.landing import advance
from bot.roles.hunter.memory import recall
from bot.roles.hunter.night import Assignment, Night, Setback, new_id, unchanged
from bot.roles.hunter.tasks import tasks_for
from bot.roles.shift import Shift
from bot.roles.todo_tools import describe
from bot.settings.hunt import Hunt
from bot.settings.schema import Settings
from bot.store.snapshot import Snapshot, Transaction
from bot.text import escape
from bot.workspace.todo import read_board
from bot.workspace.visibility import Visibility
from bot.workspace.workspace import Workspace

_PULLS_SHOWN = 12
_ASKED_AT_ONCE = 8


def plan_night(shift: Shift, only: str | None) -> Night:
    """Leaves the night's journal open, to be discarded when it is reported or handed on."""
    workspace = shift.workspace
    listed = read_list(workspace.binding)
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
    memories = recall(state, (repo.key for repo in chosen))
    for assignment in assignments:
        assignment.memory, assignment.is_asked_for = memories[assignment.repo.key], bool(only)
        own = tasks_for(board, assignment.repo)
        assignment.leads = describe(board, [name for name in own if name in board.locked], 2000)
        assignment.tasks = describe(board, [name for name in own if name not in board.locked])
        assignment.guidance = advice

    paying = [each for each in assignments if each.is_on and _pays(workspace.settings, each.repo)]
    dormant = _dormant(workspace, paying)
    planned = Night(
        id=shift.run_id,
        token=new_id(),
        job=dollars.this_job(),
        day=shift.day,
        assignments=assignments,
    )
    abandoned = {journal: journal.begun() for journal in Journal.abandoned(workspace)}

    def reserve(state: Transaction) -> Night:
        for journal, begun in abandoned.items():
            if begun is not None:
                dollars.give_back(state.index, journal.night_key, but_for=begun)
        night = planned.model_copy(deep=True)
        waiting = filing.waiting_among(state, listed)
        for assignment in night.to_hunt:
            _admit(shift, state, assignment, waiting, is_dormant=assignment.repo.key in dormant)
        keys = {each.repo.key for each in paying}
        dollars.hold(state.index, workspace.settings.budget, workspace.today(), night, keys)
        for key, alert in alerts.items() if not shift.dry_run else ():
            state.index.announce(f"guard {key} {shift.day}", alert, workspace.now())
        return night

    shift.notes += alerts.values()
    Journal.of(workspace, planned.key).open()
    night = workspace.store.transact(f"Plan the hunt of {shift.day}", reserve)
    for journal in abandoned:
        journal.discard()
    return night


def _unlisted_settings(settings: Hunt, listed: list[Listed]) -> dict[str, str]:
    return {
        name: f"The settings name {name}, which is on no line of {FILE_NAME}. Is it misspelt?"
        for _, name in settings.unmatched([name for repo in listed for name in repo.names])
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
    visibility = Visibility(workspace.hosting, workspace.settings.public)
    try:
        visibility.refuse_hunt(repo.name, is_local=bool(repo.path))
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
            after, _ = advance(workspace, forge_of(workspace, fix.repo), fix)
            if after.url and not fix.url:
                shift.notes.append(f"Opened {fix.id}, from an earlier night: {after.url}")


def _pays(settings: Settings, repo: Listed) -> bool:
    is_outside = settings.hunt.for_repo(repo.names).agent_command
    return bool(settings.model.for_role("hunter")) and not is_outside


def _dormant(workspace: Workspace, assignments: Sequence[Assignment]) -> set[str]:
    """Those that the hunt would skip as unchanged. Dollars held for them would keep others out."""

    def is_dormant(assignment: Assignment) -> bool:
        ref = f"refs/heads/{assignment.repo.branch}"
        try:
            remote = read_only(workspace, assignment.repo)
            listing = Git(workspace.root, remote).run("ls-remote", "--", remote.url, ref)
        except CountersignError:
            return False  # the hunt's own fetch will say what is wrong
        return f"{assignment.memory.base}\t{ref}" in listing.splitlines()

    resting = [each for each in assignments if each.may_rest and each.memory.failing is None]
    with ThreadPoolExecutor(_ASKED_AT_ONCE) as pool:
        answers = pool.map(is_dormant, resting)
        return {each.repo.key for each, answer in zip(resting, answers, strict=True) if answer}


def _admit(
    shift: Shift, state: Snapshot, assignment: Assignment, waiting: list[Fix], *, is_dormant: bool
) -> None:
    settings, repo = shift.workspace.settings, assignment.repo
    if blockers := filing.in_the_way(waiting, repo, settings.hunt):
        first = "; ".join(
            f"{fix.title} ({fix.repo.name}, {fix.url or 'held'})" for fix in blockers[:3]
        )
        message = f"{len(blockers)} fixes wait for you. Review first: {first}"
        assignment.skipped = Setback(reason="at-cap", message=message)
    elif is_dormant:
        assignment.skipped = unchanged()
    else:
        assignment.pulls = _pulls(state, repo)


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
