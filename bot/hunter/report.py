"""Step four: settles the reservations, and stores and tells one verdict for every line."""

import datetime as dt
import json
from collections.abc import Mapping

from bot.errors import InputError, ServiceError
from bot.hunter import budget
from bot.hunter import scope as memories
from bot.hunter.budget import Entry, ReportState, gist_of
from bot.hunter.messages import HuntPlan, HuntResult, Landing, RepoVerdict
from bot.hunter.metrics import record_counts
from bot.hunter.scope import Memory
from bot.hunter.tasks import add_named, carry_out
from bot.hunter.verdicts import message_for, summary_of, verdict_of
from bot.hunter.withholding import withhold_if_public
from bot.run_context import RunContext
from bot.store.snapshot import Transaction
from bot.tasks.service import TaskService


def report(
    run: RunContext,
    night: HuntPlan,
    catches: Mapping[str, HuntResult],
    landings: Mapping[str, Landing],
) -> None:
    """Both mappings are by key. A repository that is missing from them has failed.

    Run again, it gives every verdict, and counts and tells only what has changed.
    """
    for key, catch in catches.items():
        withhold_if_public(run.workspace, key, catch)
    keys = [assignment.repo.key for assignment in night.assignments]
    verdicts = {
        key: verdict_of(assignment, catches.get(key), landings.get(key))
        for key, assignment in zip(keys, night.assignments, strict=True)
    }

    assignments = dict(zip(keys, night.assignments, strict=True))
    sent = {assignment.repo.key for assignment in night.to_hunt}
    desk, known = TaskService(run.workspace), run.workspace.store.read()
    desk.board(known)  # reads the forge now, as no transaction may
    reported = ReportState.read(known, night)
    unreported = {key: catch for key, catch in catches.items() if not reported.has(key, catch)}
    for key, catch in unreported.items() if not run.dry_run else ():
        with run.isolated():
            carry_out(run, desk, assignments[key], catch)

    def tell(state: Transaction, account: ReportState) -> None:
        found, recalled = {}, memories.recall(state, keys)
        for key in keys:
            catch, verdict, entry = catches.get(key), verdicts[key], account.entry(key)
            is_news = entry.told != gist_of(verdict, catch)
            # A memory that can't be read is left as it is, for the owner to restore.
            has_moved_on = is_news and key in sent and key in recalled
            before = recalled.get(key, Memory())
            memory = _remembered(night, before, catch, verdict) if has_moved_on else before
            verdict.named = add_named(desk, state, assignments[key].repo, memory.named)
            if has_moved_on:
                state.write(memories.path_of(key), memory.to_json())
            if is_news:
                entry.told = gist_of(verdict, catch)
                found[key] = _count(state, entry, verdict, len(memory.named) - len(before.named))
                _keep(run, state, night, key, verdict)
        if found:
            hunted = {key: bugs for key, bugs in found.items() if key in catches}
            _record_counts(run, state, night, hunted)
            summary = summary_of([*verdicts.values()])
            state.index.announce(f"hunt {run.run_id}", summary, run.workspace.now(), quiet=True)

    def save(state: Transaction) -> None:
        account = ReportState.read(state, night)
        _charge(run, state, night, catches, account)
        if not run.dry_run:
            tell(state, account)
            account.save(state, night)

    with run.isolated():
        run.workspace.store.transact(f"Report the hunt of {night.day}", save)
    _conclude(run, night, verdicts, unreported)


def _conclude(
    run: RunContext,
    night: HuntPlan,
    verdicts: Mapping[str, RepoVerdict],
    unreported: Mapping[str, HuntResult],
) -> None:
    """Puts the night's verdicts, failures and usage in the run's record."""
    run.result["night"] = night.id
    run.result["repos"] = [verdict.model_dump(mode="json") for verdict in verdicts.values()]
    run.notes += [*map(message_for, verdicts.values()), summary_of([*verdicts.values()])]
    for verdict in verdicts.values():
        if verdict.error:
            run.failures.append(
                ServiceError(verdict.error, where=verdict.repo, reason=verdict.reason)
            )
    for catch in unreported.values():
        run.model, run.usage = catch.model or run.model, run.usage + catch.usage


def _charge(
    run: RunContext,
    state: Transaction,
    night: HuntPlan,
    catches: Mapping[str, HuntResult],
    account: ReportState,
) -> None:
    """A job that vanished may have spent its whole reservation, so that stays charged."""
    for assignment in night.assignments:
        key = assignment.repo.key
        catch = catches.get(key)
        if not catch or account.has(key, catch):
            continue
        # A dry run keeps no account, so only its hold shows that a first try is still unpaid.
        is_held = key in state.index.holds.get(night.key, {})
        if assignment.reservation and (is_held or catch.is_retry or not run.dry_run):
            held = budget.covering(state.index, run.workspace.today(), night, key, catch)
            # A night that an earlier release planned has no holds, and was settled as a whole.
            is_settled = (
                f"settled {night.id}" in state.index.announced or account.entry(key).catches
            )
            if not (night.token or is_settled):
                held = assignment.reservation
            run.settle(state, held, catch.usage.usd)
        account.entry(key).catches.append(catch.id)
        account.entry(key).has_failed = bool(catch.failure)


def _count(state: Transaction, entry: Entry, verdict: RepoVerdict, newly_named: int) -> int:
    """Adds to the tallies what they lack of this night. Gives the bugs found."""
    fixes = max(entry.fixes, sum(fix.outcome != "duplicate" for fix in verdict.fixes))
    is_clean = verdict.outcome == "clean"
    state.index.count("found", fixes - entry.fixes + newly_named)
    state.index.count("clean", is_clean - entry.is_clean)
    entry.fixes, entry.is_clean = fixes, is_clean
    return fixes + newly_named


def _record_counts(
    run: RunContext, state: Transaction, night: HuntPlan, found: dict[str, int]
) -> None:
    try:
        record_counts(state, run.workspace, night.day, found)
    except InputError as error:  # a damaged metrics file mustn't cost the night its report
        state.set_aside(error)


def _remembered(
    night: HuntPlan, memory: Memory, catch: HuntResult | None, verdict: RepoVerdict
) -> Memory:
    # It has had its turn whatever came of it, or it would be first in line for ever.
    turn = {"last_hunted": max(night.day, memory.last_hunted or dt.date.min)}
    if not catch or catch.skipped:
        return memory.model_copy(update=turn)
    # A scope is covered by a night that ends well and brings no new fix: where there was one bug,
    # it looks once more.
    has_news = any(
        fix.outcome != "duplicate" and fix.reason != "draft-open" for fix in verdict.fixes
    )
    is_covered = not (verdict.error or has_news or catch.remark)
    after = (
        catch.memory
        if catch.memory and is_covered
        else memory.model_copy(update={"is_exhausted": False})
    )
    named = memories.with_new(memory.named, catch.named, night.day)
    return after.model_copy(update={**turn, "named": named})


def _keep(
    run: RunContext, state: Transaction, night: HuntPlan, key: str, verdict: RepoVerdict
) -> None:
    stored = {"version": 1, "run": run.run_id, **verdict.model_dump(mode="json")}
    state.write(f"hunts/{night.day}/{key}.json", json.dumps(stored, indent=1) + "\n")
    for fix in verdict.fixes:
        if fix.outcome == "merged":  # the gate's own notice was in case this report never came
            state.index.outbox.pop(f"merged {fix.id}", None)
        state.index.outbox.pop(f"held {fix.id} {fix.reason}", None)
    told, now = message_for(verdict), run.workspace.now()
    state.index.announce(f"hunt {run.run_id} {key}", told, now, quiet=not verdict.withheld)
