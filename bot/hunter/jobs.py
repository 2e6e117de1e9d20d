"""The four steps as separate jobs. A repository's failure always fails the report.

With `strict` it also fails its own job, once that has handed on what it has, so that
"Re-run failed jobs" repairs the night.
"""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from bot.errors import CountersignError, InputError, ServiceError
from bot.files import replace_whole
from bot.fixes.repos import REPOS_FILE, RepoEntry
from bot.hunter import budget
from bot.hunter.budget import Journal
from bot.hunter.hunter import hunt_all, hunter_for, mirror_of
from bot.hunter.land import land
from bot.hunter.messages import Assignment, HuntPlan, HuntResult, Landing, Reason, new_id
from bot.hunter.plan import plan_night
from bot.hunter.report import report
from bot.hunter.sandbox import disk
from bot.run_context import RunContext
from bot.store.snapshot import Transaction
from bot.workspace.workspace import Workspace

# JOINED: The files in `.countersign/night/`, through which separate jobs hand a night on.

# `unfetched` and `begun` never leave the machine that hunts.
Kind = Literal["plan", "unfetched", "begun", "catches", "landings"]

M = TypeVar("M", bound=BaseModel)


def clear(workspace: Workspace) -> None:
    disk.remove(workspace.home / "night")


def write(workspace: Workspace, kind: Kind, name: str, message: BaseModel) -> None:
    replace_whole(_path(workspace, kind, name), message.model_dump_json().encode())


def remove(workspace: Workspace, kind: Kind, name: str) -> None:
    _path(workspace, kind, name).unlink(missing_ok=True)


def read_night(workspace: Workspace) -> HuntPlan:
    for night in _read_all(workspace, "plan", HuntPlan).values():
        return night
    remedy = "Run `countersign hunt --step plan` first; on Actions, re-run the Plan job."
    raise InputError("the night has no plan", remedy=remedy)


def read_catches(
    workspace: Workspace, night: HuntPlan, kind: Kind = "catches"
) -> dict[str, HuntResult]:
    """By key. One from another night is as good as missing."""
    found = _read_all(workspace, kind, HuntResult)
    return {key: catch for key, catch in found.items() if catch.night == night.token}


def read_landings(workspace: Workspace, catches: dict[str, HuntResult]) -> dict[str, Landing]:
    """By key. So is one of another catch."""
    found = _read_all(workspace, "landings", Landing)
    return {k: each for k, each in found.items() if k in catches and each.catch == catches[k].id}


def _path(workspace: Workspace, kind: Kind, name: str) -> Path:
    return workspace.home / "night" / kind / f"{name}.json"


def _read_all(workspace: Workspace, kind: Kind, model: type[M]) -> dict[str, M]:
    """A file that can't be read is as good as missing, which the report counts as a failure."""
    found = {}
    for path in (workspace.home / "night" / kind).glob("*.json"):
        with suppress(ValidationError):
            found[path.stem] = model.model_validate_json(path.read_bytes())
    return found


MAX_JOBS = 256  # in one matrix


def plan_job(run: RunContext, only: str | None, *, strict: bool) -> None:
    night = plan_night(run, only)
    if not night.assignments:
        run.skip("no-repos", f"{REPOS_FILE} lists no repository.")
        return
    journal = Journal.of(run.workspace, night.key)
    journal.discard()  # from here on, any machine may be spending
    try:
        write(run.workspace, "plan", "night", night)
    except OSError:
        journal.open()
        raise
    batches = list(range(min(len(night.to_hunt), MAX_JOBS)))
    run.notes.append(f"{len(night.to_hunt)} of {len(night.assignments)} are to be hunted.")
    if outputs := os.environ.get("GITHUB_OUTPUT"):
        with Path(outputs).open("a") as file:
            file.write(f"planned=true\nbatches={json.dumps(batches) if batches else ''}\n")
    for assignment in night.assignments if strict else ():
        if assignment.failure and not assignment.repo.problem:  # no re-run mends a bad line
            run.failures.append(_error(assignment.repo, assignment.failure))


def fetch_job(workspace: Workspace, batch: int) -> None:
    """The only part of a hunt's job that is given the App's key, and it mints read access alone.

    It leaves its failures to the next step, which a workflow would skip if this one failed.
    """
    night = read_night(workspace)
    again = [each.repo.key for each in _batch(night, batch) if each.reservation]
    if night.job == budget.this_job():
        begun = read_catches(workspace, night, "begun")
        caught = read_catches(workspace, night)
        again = [key for key in again if key in begun or key in caught]
    refused = budget.refusals(workspace, night, again)
    for repo in (assignment.repo for assignment in _batch(night, batch)):
        if failure := refused.get(repo.key) or _fetch(workspace, repo):
            catch = HuntResult(id=new_id(), night=night.token, failure=failure)
            write(workspace, "unfetched", repo.key, catch)
        else:
            remove(workspace, "unfetched", repo.key)


def _fetch(workspace: Workspace, repo: RepoEntry) -> Reason | None:
    try:
        mirror_of(workspace, repo, online=True).fetch(repo.branch or "")
    except CountersignError as error:
        return Reason.of(error)
    return None


def hunt_job(
    workspace: Workspace, batch: int, progress: Callable[[str], None]
) -> list[CountersignError]:
    """Hunts those of the batch that have no sound catch yet. Gives the failures."""
    night, failures = read_night(workspace), []
    earlier = read_catches(workspace, night)
    unfetched = read_catches(workspace, night, "unfetched")
    begun = read_catches(workspace, night, "begun")

    def begin(key: str) -> None:
        write(workspace, "begun", key, HuntResult(night=night.token))

    def hand_on(repo: RepoEntry, catch: HuntResult) -> None:
        catch.is_retry = repo.key in begun or night.job != budget.this_job()
        write(workspace, "catches", repo.key, catch)
        if catch.failure:
            failures.append(_error(repo, catch.failure))

    todo = []
    for assignment in _batch(night, batch):
        key = assignment.repo.key
        if key in earlier and not earlier[key].failure:
            continue
        if key in unfetched:
            hand_on(assignment.repo, unfetched[key])
        else:
            todo.append(assignment)

    transcripts: list[Any] = []
    hunter = hunter_for(workspace, night, progress, transcripts, begin)
    for repo, catch in hunt_all(workspace, hunter, night, todo, fetch=False):
        hand_on(repo, catch)
        workspace.keep_transcripts(f"{night.id}.{batch}", transcripts)
    return failures


def land_job(run: RunContext, *, strict: bool) -> None:
    night = read_night(run.workspace)
    catches = read_catches(run.workspace, night)
    for repo in (each.repo for each in night.to_hunt if each.repo.key in catches):
        landing = land(run, repo, catches[repo.key])
        write(run.workspace, "landings", repo.key, landing)
        run.failures += [
            ServiceError(fix.explanation, where=repo.name, reason=fix.reason)
            for fix in landing.fixes
            if strict and fix.outcome == "failed"
        ]


def report_job(run: RunContext) -> None:
    workspace = run.workspace
    if os.environ.get("COUNTERSIGN_HUNT_RESULT") == "skipped":
        workspace.store.transact("Give back the dollars of a night that never began", _give_back)
    night = read_night(workspace)
    catches = read_catches(workspace, night)
    report(run, night, catches, read_landings(workspace, catches))


def _give_back(state: Transaction) -> None:
    """This attempt started no hunt job. Its plan may have died before it could hand anything on."""
    job = budget.this_job()
    for night_key, holds in [*state.index.holds.items()]:
        if job and any(each.job == job for each in holds.values()):
            budget.give_back(state.index, night_key)


def _batch(night: HuntPlan, batch: int) -> list[Assignment]:
    return night.to_hunt[batch::MAX_JOBS]


def _error(repo: RepoEntry, failure: Reason) -> CountersignError:
    return ServiceError(failure.message, where=repo.name, reason=failure.reason)
