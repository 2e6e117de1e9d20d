"""Runs a role: its record, its dry run, and the promise that no failure is lost or spreads."""

import itertools
import os
import re
import traceback
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from datetime import date
from functools import partial

from bot.errors import CountersignError, InputError, ServiceError
from bot.notify import deliver
from bot.run_context import RunContext
from bot.schedule import record as records
from bot.schedule.record import Failure, RunRecord
from bot.schedule.slots import occasion, slots_of
from bot.store.snapshot import Snapshot, StateChange, Transaction
from bot.tasks.task import UnreadableTask
from bot.text import escape
from bot.text.secrets import redact
from bot.workspace.orphans import find_orphans
from bot.workspace.workspace import Workspace

Work = Callable[[RunContext], None]
# A pause stops the agents. It doesn't stop the owner's decisions from being carried out.
_NEVER_PAUSED = ("gate", "observer")


@dataclass(frozen=True)
class RunOptions:
    day: date | None = None
    dry_run: bool = False
    scheduled: bool = False
    progress: Callable[[str], None] = lambda message: None
    before_end: Callable[[Workspace, RunRecord], StateChange | None] = lambda *_: None
    """May give a change to the state, which is then made in the same commit as the run's end."""


def run_once(
    workspace: Workspace, role: str, domain: str | None, work: Work, options: RunOptions
) -> RunRecord:
    """A dry run changes nothing, and is recorded only if it spent money."""
    if workspace.hosting.repository and not options.dry_run:
        workspace.hosting.require_app()  # or it would half run, and use up the scheduled slot
    with workspace.store.dry_run() if options.dry_run else nullcontext():
        return _run(workspace, role, domain, work, options)


def _run(
    workspace: Workspace, role: str, domain: str | None, work: Work, options: RunOptions
) -> RunRecord:
    record = _new_record(workspace, role, domain, options)
    start = workspace.store.transact(
        f"Start {record.id}", lambda state: _begin(state, record, save=not options.dry_run)
    )
    run = RunContext(
        workspace,
        record.id,
        role,
        domain,
        record.date,
        record.is_replay,
        record.dry_run,
        options.progress,
    )
    if (paused := start.index.paused) and role not in _NEVER_PAUSED:
        run.skip("paused", f"Paused by {paused}. `countersign resume` ends the pause.")
    else:
        _attempt(partial(_work_on_what_binds_now, work, start), run)
    _report_set_aside(run)
    _conclude(record, run)
    extra: list[StateChange | None] = []
    _attempt(lambda run: extra.append(options.before_end(workspace, record)), run)
    _conclude(record, run)
    _attempt(lambda run: _keep(record, run, *extra), run)
    known = len(run.failures)
    if not options.dry_run:
        _attempt(_notify, run)
    _conclude(record, run)  # again, since keeping the record and notifying can fail too
    if len(run.failures) > known:
        _attempt(lambda run: _keep(record, run), run)
    return record


def _new_record(
    workspace: Workspace, role: str, domain: str | None, options: RunOptions
) -> RunRecord:
    now = workspace.now()
    slots = slots_of(workspace.settings, role, domain)
    when = occasion(slots, workspace.settings, now, day=options.day, scheduled=options.scheduled)
    return RunRecord(
        id=records.run_id(when.day, role, domain, 1),
        role=role,
        domain=domain,
        date=when.day,
        slot=when.slot,
        attempt=1,
        dry_run=options.dry_run,
        job=os.environ.get("GITHUB_RUN_ID"),
        started=now,
        owner=workspace.effects.owner.name,
        is_replay=options.day not in (None, workspace.today()),
    )


def _begin(state: Transaction, record: RunRecord, *, save: bool) -> Snapshot:
    for record.attempt in itertools.count(1):
        record.id = records.run_id(record.date, record.role, record.domain, record.attempt)
        if not state.exists(records.record_path(record.id)):
            break
    if save:
        records.save_run(state, record)
    return state


def _work_on_what_binds_now(work: Work, state: Snapshot, run: RunContext) -> None:
    run.workspace.refresh()  # the gate may have merged something since the command began
    if run.domain_name or run.role == "gate":
        _mind_orphans(run, state)
    work(run)


def _mind_orphans(run: RunContext, state: Snapshot) -> None:
    """Reports state whose domain is gone, and stops a domain that may be its new name."""
    for orphan in find_orphans(run.workspace, state):
        if run.domain_name in orphan.heirs:
            raise orphan.error()
        run.notes.append(str(orphan.error()))


def _report_set_aside(run: RunContext) -> None:
    """A file that was left out fails the run, unless it is plainly another domain's or role's."""
    named = {failure.where for failure in run.failures}
    for error in run.workspace.store.take_set_aside():
        if error.where in named:
            continue
        if _concerns(error, run):
            run.failures.append(error)
        else:
            run.notes.append(f"Left out {error}")


def _concerns(error: InputError, run: RunContext) -> bool:
    domain = run.domain_name
    if isinstance(error, UnreadableTask):
        return error.may_bind(domain=domain) if domain else not error.is_only_outside("repo")
    folder = re.match(r"domains/([^/]+)/", error.where)
    return not (domain and folder) or folder[1] == domain


def _attempt(work: Work, run: RunContext) -> None:
    try:
        work(run)
    except CountersignError as error:
        run.failures.append(error)
    except OSError as error:
        remedy = "Check the disk's space and permissions, then run again."
        run.failures.append(ServiceError(str(error), remedy=remedy, reason="system-error"))
    except Exception as error:
        run.progress(traceback.format_exc())
        remedy = "This is a bug in Countersign; please report it with the traceback."
        run.failures.append(CountersignError(repr(error), remedy=remedy, reason="crashed"))


def _conclude(record: RunRecord, run: RunContext) -> None:
    record.ended = run.workspace.now()
    record.notes = [redact(note) for note in run.notes]
    record.failures = [
        Failure(reason=error.reason, message=redact(str(error)), exit_code=error.exit_code)
        for error in run.failures
    ]
    record.result, record.model, record.usage = run.result, run.model, asdict(run.usage)
    if run.failures:
        record.outcome, record.reason = "failed", run.failures[0].reason
    elif run.skipped:
        record.outcome, record.reason = "skipped", run.skipped
    else:
        record.outcome = "done"


def _keep(record: RunRecord, run: RunContext, extra: StateChange | None = None) -> None:
    def save(state: Transaction) -> None:
        if record.dry_run:
            _begin(state, record, save=False)  # its number may have been taken meanwhile
        records.save_run(state, record)
        if record.failures and not record.dry_run:
            _announce_failure(state, record)
        if extra:
            extra(state)

    if run.model or not record.dry_run:
        run.workspace.store.transact(f"End {record.id}: {record.outcome}", save)
    if run.transcripts:
        run.workspace.keep_transcripts(record.id, run.transcripts)


def _announce_failure(state: Transaction, record: RunRecord) -> None:
    """Once a day for the same failure, however often the role runs."""
    duty = records.run_key(record.role, record.domain)
    said = "\n".join(f"- {escape.shorten(each.message, 600)}" for each in record.failures)
    key = f"failed {duty} {record.date} {' '.join(sorted({f.reason for f in record.failures}))}"
    state.index.announce(key, f"{duty} failed ({record.id}):\n{said}", record.started)


def _notify(run: RunContext) -> None:
    run.failures += deliver(run.workspace.effects, run.workspace.settings.platforms)
