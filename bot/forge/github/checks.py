"""Reduces a commit's history of workflow runs, check runs and statuses to what stands now."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from github.CheckRun import CheckRun
from github.CommitStatus import CommitStatus
from github.Repository import Repository
from github.WorkflowRun import WorkflowRun

from bot.forge.protocol import WORKFLOW_PREFIX, Check, CheckState

_CONCLUSIONS: dict[str, CheckState] = {
    "success": "passed",
    "neutral": "skipped",
    "skipped": "skipped",
}
_STATUS_STATES: dict[str, CheckState] = {"success": "passed", "pending": "pending"}
_REMARKS = {
    "action_required": "awaits approval",
    "waiting": "awaits approval",
    "startup_failure": "failed to start",
    "queued": "queued",
}

Result = TypeVar("Result", CheckRun, CommitStatus, WorkflowRun)


def read_checks(repo: Repository, sha: str) -> list[Check]:
    commit = repo.get_commit(sha)
    jobs = list(commit.get_check_runs())
    runs = list(repo.get_workflow_runs(head_sha=sha))
    statuses = [
        Check(status.context, _STATUS_STATES.get(status.state, "failed"))
        for status in _latest(commit.get_statuses(), lambda status: status.context)
    ]
    return _standing(jobs, runs) + statuses


def _standing(jobs: list[CheckRun], runs: list[WorkflowRun]) -> list[Check]:
    # Anyone can give a job any name, so ours are known by the file that they come from.
    ours = {run.check_suite_id for run in runs if run.path.startswith(WORKFLOW_PREFIX)}
    workflows = {run.check_suite_id: _workflow(run) for run in runs}
    paths = {run.check_suite_id: _path(run) for run in runs}

    def identity(job: CheckRun) -> Hashable:
        """Two workflows may each have a `test`: one's pass mustn't hide the other's failure."""
        return job.app and job.app.id, workflows.get(job.check_suite.id), job.name

    latest = _latest((job for job in jobs if job.check_suite.id not in ours), identity)
    checks = [Check(job.name, _state(job), paths.get(job.check_suite.id)) for job in latest]

    # A job has no check run until it is queued, so a workflow can await approval, be unfinished
    # or have failed to start, with nothing in that list to show it.
    shown = {(workflows.get(job.check_suite.id), _state(job)) for job in latest}
    with_jobs = {workflow for workflow, _ in shown}
    for run in _latest((run for run in runs if run.check_suite_id not in ours), _workflow):
        state = "pending" if run.conclusion == "action_required" else _state(run)
        is_news = state in ("pending", "failed") and (_workflow(run), state) not in shown
        if is_news or _workflow(run) not in with_jobs:
            remark = _REMARKS.get(run.conclusion or run.status)
            name = f"{_path(run)} ({remark})" if remark else _path(run)
            checks.append(Check(name, state, _path(run)))
    return checks


def _path(run: WorkflowRun) -> str:
    """GitHub may add the ref, as in `build.yml@main`."""
    return run.path.partition("@")[0]


def _workflow(run: WorkflowRun) -> Hashable:
    """A push tests the branch and a pull request tests the merge, so neither replaces the other."""
    return run.path, run.event


def _state(run: CheckRun | WorkflowRun) -> CheckState:
    return _CONCLUSIONS.get(run.conclusion, "failed") if run.status == "completed" else "pending"


def _latest(results: Iterable[Result], identity: Callable[[Result], Hashable]) -> list[Result]:
    """By id, since a queued run has no time yet."""
    oldest_first = sorted(results, key=lambda result: result.id)
    return list({identity(result): result for result in oldest_first}.values())
