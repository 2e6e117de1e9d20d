"""All four steps in one process, with several repositories at a time."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Any

from bot.agent.loop import preload_sdk
from bot.errors import CountersignError
from bot.fixes.access import read_only_remote
from bot.fixes.repos import REPOS_FILE, RepoEntry
from bot.hunter import withholding
from bot.hunter.budget import Journal
from bot.hunter.hunt import Hunter
from bot.hunter.land import land
from bot.hunter.messages import Assignment, HuntPlan, HuntResult, Reason, new_id
from bot.hunter.plan import plan_night
from bot.hunter.report import report
from bot.hunter.sandbox.mirror import Mirror
from bot.run_context import RunContext
from bot.workspace.workspace import Workspace


def hunt(run: RunContext, only: str | None = None) -> None:
    night = plan_night(run, only)
    if not night.assignments:
        run.skip("no-repos", f"{REPOS_FILE} lists no repository.")
        return
    catches, landings = {}, {}
    journal = Journal.of(run.workspace, night.key)
    hunter = hunter_for(run.workspace, night, run.progress, run.transcripts, journal.begin)
    for repo, catch in hunt_all(run.workspace, hunter, night, night.to_hunt, fetch=True):
        with run.isolated():
            run.workspace.refresh()  # the list may have changed while the agent worked
        catches[repo.key], landings[repo.key] = catch, land(run, repo, catch)
    report(run, night, catches, landings)
    if not run.failures:  # otherwise its holds may be unsettled, and the next plan sees to them
        journal.discard()


def hunter_for(
    workspace: Workspace,
    night: HuntPlan,
    progress: Callable[[str], None],
    transcripts: list[Any],
    begin: Callable[[str], None],
) -> Hunter:
    def keep(repo: RepoEntry, transcript: dict[str, Any]) -> None:
        if night.is_public:
            withholding.keep_transcript(workspace, f"{night.key}-{repo.key}", transcript)
        else:
            transcripts.append({"repo": repo.name, **transcript})

    override = workspace.prompt_override("hunter")
    return Hunter(workspace.settings, workspace.root, override, progress, keep, begin)


def hunt_all(
    workspace: Workspace,
    hunter: Hunter,
    night: HuntPlan,
    assignments: Sequence[Assignment],
    *,
    fetch: bool,
) -> Iterator[tuple[RepoEntry, HuntResult]]:
    """Gives each repository as it ends."""

    def hunt_one(assignment: Assignment) -> HuntResult:
        try:
            mirror = mirror_of(workspace, assignment.repo, online=fetch)
        except CountersignError as error:
            return HuntResult(failure=Reason.of(error))
        return hunter.hunt(assignment, mirror, fetch=fetch)

    settings = workspace.settings.hunt
    if any(
        a.reservation and not settings.for_repo(a.repo.names).agent_command for a in assignments
    ):
        preload_sdk()
    pool = ThreadPoolExecutor(settings.parallel)
    try:
        running = {pool.submit(hunt_one, each): each for each in assignments}
        for future in as_completed(running):
            assignment, catch = running[future], future.result()
            catch.id, catch.night = new_id(), night.token
            withholding.mark_security(catch, assignment.holed)
            if night.is_public:
                withholding.withhold(workspace, assignment.repo.key, catch)
            yield assignment.repo, catch
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # after Ctrl-C, start no more of them


def mirror_of(workspace: Workspace, repo: RepoEntry, *, online: bool) -> Mirror:
    return Mirror(
        workspace.home / "mirrors" / repo.key, read_only_remote(workspace, repo) if online else None
    )
