"""Step four: settles the reservations, and stores and tells one verdict for every line."""

import datetime as dt
import json
from collections.abc import Mapping

from bot.errors import InputError, ServiceError
from bot.hunter import budget
from bot.hunter import scope as memories
from bot.hunter.budget import Account, Entry, gist_of
from bot.hunter.messages import Catch, Landing, Night, RepoVerdict
from bot.hunter.metrics import record_counts
from bot.hunter.scope import Memory
from bot.hunter.tasks import add_named, carry_out
from bot.hunter.verdicts import message_for, summary_of, verdict_of
from bot.hunter.withholding import withhold_if_public
from bot.run_context import Shift
from bot.store.snapshot import Transaction
from bot.tasks.service import Desk


def report(
    shift: Shift, night: Night, catches: Mapping[str, Catch], landings: Mapping[str, Landing]
) -> None:
    """Both mappings are by key. A repository that is missing from them has failed.

    Run again, it gives every verdict, and counts and tells only what has changed.
    """
    for key, catch in catches.items():
        withhold_if_public(shift.workspace, key, catch)
    keys = [assignment.repo.key for assignment in night.assignments]
    verdicts = {
        key: verdict_of(assignment, catches.get(key), landings.get(key))
        for key, assignment in zip(keys, night.assignments, strict=True)
    }

    assignments = dict(zip(keys, night.assignments, strict=True))
    sent = {assignment.repo.key for assignment in night.to_hunt}
    desk, known = Desk(shift.workspace), shift.workspace.store.read()
    desk.board(known)  # reads the forge now, as no transaction may
    reported = Account.read(known, night)
    unreported = {key: catch for key, catch in catches.items() if not reported.has(key, catch)}
    for key, catch in unreported.items() if not shift.dry_run else ():
        with shift.isolated():
            carry_out(shift, desk, assignments[key], catch)

    def tell(state: Transaction, account: Account) -> None:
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
                _keep(shift, state, night, key, verdict)
        if found:
            hunted = {key: bugs for key, bugs in found.items() if key in catches}
            _record_counts(shift, state, night, hunted)
            summary = summary_of([*verdicts.values()])
            state.index.announce(f"hunt {shift.run_id}", summary, shift.workspace.now(), quiet=True)

    def save(state: Transaction) -> None:
        account = Account.read(state, night)
        _charge(shift, state, night, catches, account)
        if not shift.dry_run:
            tell(state, account)
            account.save(state, night)

    with shift.isolated():
        shift.workspace.store.transact(f"Report the hunt of {night.day}", save)
    _conclude(shift, night, verdicts, unreported)


def _conclude(
    shift: Shift, night: Night, verdicts: Mapping[str, RepoVerdict], unreported: Mapping[str, Catch]
) -> None:
    """Puts the night's verdicts, failures and usage in the run's record."""
    shift.result["night"] = night.id
    shift.result["repos"] = [verdict.model_dump(mode="json") for verdict in verdicts.values()]
    shift.notes += [*map(message_for, verdicts.values()), summary_of([*verdicts.values()])]
    for verdict in verdicts.values():
        if verdict.error:
            shift.failures.append(
                ServiceError(verdict.error, where=verdict.repo, reason=verdict.reason)
            )
    for catch in unreported.values():
        shift.model, shift.usage = catch.model or shift.model, shift.usage + catch.usage


def _charge(
    shift: Shift, state: Transaction, night: Night, catches: Mapping[str, Catch], account: Account
) -> None:
    """A job that vanished may have spent its whole reservation, so that stays charged."""
    for assignment in night.assignments:
        key = assignment.repo.key
        catch = catches.get(key)
        if not catch or account.has(key, catch):
            continue
        # A dry run keeps no account, so only its hold shows that a first try is still unpaid.
        is_held = key in state.index.holds.get(night.key, {})
        if assignment.reservation and (is_held or catch.is_retry or not shift.dry_run):
            held = budget.covering(state.index, shift.workspace.today(), night, key, catch)
            # A night that an earlier release planned has no holds, and was settled as a whole.
            is_settled = (
                f"settled {night.id}" in state.index.announced or account.entry(key).catches
            )
            if not (night.token or is_settled):
                held = assignment.reservation
            shift.settle(state, held, catch.usage.usd)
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


def _record_counts(shift: Shift, state: Transaction, night: Night, found: dict[str, int]) -> None:
    try:
        record_counts(state, shift.workspace, night.day, found)
    except InputError as error:  # a damaged metrics file mustn't cost the night its report
        state.set_aside(error)


def _remembered(night: Night, memory: Memory, catch: Catch | None, verdict: RepoVerdict) -> Memory:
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


def _keep(shift: Shift, state: Transaction, night: Night, key: str, verdict: RepoVerdict) -> None:
    stored = {"version": 1, "run": shift.run_id, **verdict.model_dump(mode="json")}
    state.write(f"hunts/{night.day}/{key}.json", json.dumps(stored, indent=1) + "\n")
    for fix in verdict.fixes:
        if fix.outcome == "merged":  # the gate's own notice was in case this report never came
            state.index.outbox.pop(f"merged {fix.id}", None)
        state.index.outbox.pop(f"held {fix.id} {fix.reason}", None)
    told, now = message_for(verdict), shift.workspace.now()
    state.index.announce(f"hunt {shift.run_id} {key}", told, now, quiet=not verdict.withheld)
