"""Step four: settles the reservations, and stores and tells one verdict for every line."""

import json
from collections.abc import Mapping

from bot.errors import ServiceError
from bot.proposals.task_desk import Desk
from bot.roles.hunter import memory as memories
from bot.roles.hunter.counts import record_counts
from bot.roles.hunter.memory import Memory
from bot.roles.hunter.night import Catch, Landing, Night, RepoVerdict
from bot.roles.hunter.tasks import add_named, carry_out
from bot.roles.hunter.verdicts import message_for, summary_of, verdict_of
from bot.roles.shift import Shift
from bot.store.snapshot import Transaction


def report(
    shift: Shift, night: Night, catches: Mapping[str, Catch], landings: Mapping[str, Landing]
) -> None:
    """Both mappings are by key. A repository that is missing from them has failed."""
    keys = [assignment.repo.key for assignment in night.assignments]
    verdicts = {
        key: verdict_of(assignment, catches.get(key), landings.get(key))
        for key, assignment in zip(keys, night.assignments, strict=True)
    }

    repos = {assignment.repo.key: assignment.repo for assignment in night.assignments}
    desk = Desk(shift.workspace)
    desk.board(shift.workspace.store.read())  # reads the forge now, as no transaction may
    for key, catch in catches.items() if not shift.dry_run else ():
        with shift.isolated():
            carry_out(shift, desk, repos[key], catch)

    def save(state: Transaction) -> None:
        _settle(shift, state, night, catches)
        if shift.dry_run:
            return
        found = {}
        for key, before in memories.recall(state, keys).items():
            memory = _remembered(night, before, catches.get(key), verdicts[key])
            verdicts[key].named = add_named(desk, state, repos[key], memory.named)
            if key in catches:
                state.write(memories.path_of(key), memory.to_json())
                fixed = sum(fix.outcome != "duplicate" for fix in verdicts[key].fixes)
                found[key] = fixed + len(memory.named) - len(before.named)
            state.index.count("found", found.get(key, 0))
            state.index.count("clean", verdicts[key].outcome == "clean")
            _keep(shift, state, night, key, verdicts[key])
        record_counts(state, shift.workspace, night.day, found)
        summary = summary_of([*verdicts.values()])
        state.index.announce(f"hunt {shift.run_id}", summary, shift.workspace.now(), quiet=True)

    with shift.isolated():
        shift.workspace.store.transact(f"Report the hunt of {night.day}", save)
    shift.result["night"] = night.id
    shift.result["repos"] = [verdict.model_dump(mode="json") for verdict in verdicts.values()]
    shift.notes += [*map(message_for, verdicts.values()), summary_of([*verdicts.values()])]
    for verdict in verdicts.values():
        if verdict.error:
            shift.failures.append(
                ServiceError(verdict.error, where=verdict.repo, reason=verdict.reason)
            )
    for catch in catches.values():
        shift.model, shift.usage = catch.model or shift.model, shift.usage + catch.usage


def _settle(shift: Shift, state: Transaction, night: Night, catches: Mapping[str, Catch]) -> None:
    """A job that vanished may have spent its whole reservation, so that stays charged."""
    if not any(assignment.reservation for assignment in night.assignments):
        return
    if f"settled {night.id}" in state.index.announced and not shift.dry_run:
        return  # this step is being run again
    state.index.announced[f"settled {night.id}"] = shift.workspace.now()
    for assignment in night.assignments:
        catch = catches.get(assignment.repo.key)
        if assignment.reservation and catch:
            shift.settle(state, assignment.reservation, catch.usage.usd)


def _remembered(night: Night, memory: Memory, catch: Catch | None, verdict: RepoVerdict) -> Memory:
    if not catch or catch.skipped:
        return memory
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
    return after.model_copy(update={"last_hunted": night.day, "named": named})


def _keep(shift: Shift, state: Transaction, night: Night, key: str, verdict: RepoVerdict) -> None:
    stored = {"version": 1, "run": shift.run_id, **verdict.model_dump(mode="json")}
    state.write(f"hunts/{night.day}/{key}.json", json.dumps(stored, indent=1) + "\n")
    for fix in verdict.fixes:
        if fix.outcome == "merged":  # the gate's own notice was in case this report never came
            state.index.outbox.pop(f"merged {fix.id}", None)
    state.index.announce(
        f"hunt {shift.run_id} {key}", message_for(verdict), shift.workspace.now(), quiet=True
    )
