"""Which roles there are, which domains each one serves, and the order that they run in."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib import import_module

from filelock import FileLock, Timeout

from bot.errors import InputError, Refused
from bot.fixes.repos import read_repos
from bot.gate.decide import Ruling
from bot.gate.proposals import Gate
from bot.proposals.record import is_record
from bot.run_context import RunContext
from bot.schedule.record import RunRecord, run_key
from bot.schedule.runner import RunOptions, Work, run_once
from bot.schedule.slots import is_due
from bot.store.index import Index
from bot.workspace.workspace import Workspace

# In the order of a day's work. Each is imported only when it runs, so commands start quickly.
_ROLES = {
    "gate": "bot.schedule.roles:sweep",
    "observer": "bot.content.observer.observer:observe",
    "strategist": "bot.content.strategist.strategist:plan",
    "marketer": "bot.content.marketer.marketer:write",
    "publisher": "bot.content.publisher:publish",
    "evolver": "bot.evolver.evolver:evolve",
    "hunter": "bot.hunter.hunter:hunt",
}
_WHOLE_WORKSPACE = ("gate", "hunter")
_CONTENT_ROLES = ("observer", "strategist", "marketer", "publisher")
_READS_FROM = {"strategist": "observer", "marketer": "strategist"}


class AlreadyRunning(Refused):
    reason = "busy"


def work_of(role: str) -> Work:
    module, _, name = _ROLES[role].partition(":")
    work: Work = getattr(import_module(module), name)
    return work


def targets(workspace: Workspace, role: str, only: str | None = None) -> list[str | None]:
    """The domains that the role runs on, or None for a role that serves the whole workspace."""
    if role in _WHOLE_WORKSPACE:
        return [] if only and role == "hunter" else [None]
    return [d.name for d in workspace.domains(only) if d.has_content or role not in _CONTENT_ROLES]


def scheduled(workspace: Workspace, only: str | None = None) -> list[tuple[str, str | None]]:
    """Each role and domain that is expected to run, in order."""
    parts = workspace.settings.parts
    wanted = {
        "gate": True,
        **dict.fromkeys(_CONTENT_ROLES, "content" in parts),
        "evolver": "evolver" in parts,
        "hunter": "hunter" in parts and _has_repositories(workspace),
    }
    roles = (role for role in _ROLES if wanted[role])
    return [(role, domain) for role in roles for domain in targets(workspace, role, only)]


def _has_repositories(workspace: Workspace) -> bool:
    try:
        return bool(read_repos(workspace.binding))
    except InputError:
        return True  # the hunt will fail and say why, and hold up no other role


def run_role(
    workspace: Workspace, role: str, only: str | None, options: RunOptions
) -> Iterator[RunRecord]:
    """A scheduled start passes over each domain whose slot has had its run."""
    if only and role in _CONTENT_ROLES:
        workspace.domain(only).with_content(role)
    for domain in targets(workspace, role, only):
        if not options.scheduled or _is_due(
            workspace, workspace.store.read().index, role, domain, options, retry_failed=True
        ):
            yield run_once(workspace, role, domain, work_of(role), options)


def run_due(workspace: Workspace, only: str | None, options: RunOptions) -> Iterator[RunRecord]:
    """For cron on a server: all that is due, in order, and never two of these at once."""
    try:
        lock = FileLock(workspace.home / "run.lock").acquire(timeout=0)
    except Timeout:
        raise AlreadyRunning("Another `countersign run` is still at work.") from None
    with lock:
        index = workspace.store.read().index
        for role, domain in scheduled(workspace, only):
            # Cron may call this every few minutes, and a failure can cost money each time.
            if not _is_due(workspace, index, role, domain, options, retry_failed=False):
                continue
            if _must_wait(workspace, index, role, domain):
                continue
            yield run_once(workspace, role, domain, work_of(role), options)
            if role == "publisher" and not options.day:
                evening = replace(options, scheduled=False)
                yield run_once(workspace, "observer", domain, work_of("observer"), evening)
            workspace.store.sync_checkout()  # the owner may want a draft before the next role ends
            index = workspace.store.read().index


def is_owed(workspace: Workspace, role: str) -> bool:
    """For a role that serves the whole workspace. A re-run of its job is the owner's own wish."""
    if os.environ.get("GITHUB_RUN_ATTEMPT", "1") != "1":
        return True
    index = workspace.store.read().index
    return _is_due(workspace, index, role, None, RunOptions(), retry_failed=False)


def _must_wait(workspace: Workspace, index: Index, role: str, domain: str | None) -> bool:
    """For a run by hand of this role, or of the one that it reads from. Cron will call again."""
    runs = (
        index.last_runs.get(run_key(name, domain)) for name in {role, _READS_FROM.get(role, role)}
    )
    return any(map(workspace.effects.is_at_work, runs))


def _is_due(
    workspace: Workspace,
    index: Index,
    role: str,
    domain: str | None,
    options: RunOptions,
    *,
    retry_failed: bool,
) -> bool:
    last = index.last_runs.get(run_key(role, domain))
    now = workspace.now()
    if last and last.reason == "paused" and not index.paused:
        return True
    plan = index.last_runs.get(run_key("strategist", domain))
    if role == "marketer" and last and plan and plan.started > last.started:
        return True  # a plan that came late, or was made again, has topics to write
    return is_due(
        workspace.settings, role, domain, last, now, day=options.day, retry_failed=retry_failed
    )


# JOINED: The gate as a role, so that each sweep has a run record like any other.


def sweep(run: RunContext) -> None:
    with run.isolated():
        report(run, Gate(run.workspace, run.dry_run).sweep())
    index = run.workspace.store.read().index
    if index.fixes or not all(map(is_record, index.listening.values())):
        from bot.gate import fixes

        report(run, fixes.sweep(run.workspace, dry_run=run.dry_run))
    if not run.result["proposals"] and not run.failures:
        run.notes.append("No proposal is open.")


def report(run: RunContext, rulings: Iterable[Ruling]) -> None:
    rows = run.result.setdefault("proposals", [])
    for ruling in rulings:
        verdict = ruling.verdict
        rows.append(
            {
                "id": ruling.id,
                "outcome": verdict.outcome,
                "reason": verdict.reason,
                "explanation": verdict.explanation,
                "url": ruling.url,
            }
        )
        said = f"{ruling.id} {verdict.outcome} ({verdict.reason}): {verdict.explanation}"
        if verdict.outcome in ("refused", "failed"):
            run.failures.append(Refused(said, reason=verdict.reason))
        else:
            run.notes.append(said)
