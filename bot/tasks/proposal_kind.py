"""The check that a proposal on a locked task supplies, and what its outcome does to the board."""

from dataclasses import dataclass
from datetime import datetime

from bot.errors import InputError, Refused
from bot.proposals.patch import Change, Stale
from bot.proposals.record import Proposal
from bot.store.snapshot import Transaction
from bot.tasks import storage
from bot.tasks.machine import Action, Actor
from bot.tasks.task import Task
from bot.text.decode import decode


@dataclass(frozen=True)
class TaskKind:
    """An empty side of a change stands for a file that isn't there."""

    action: Action

    def check(self, change: Change) -> None:
        expected = (self.action != "lock", self.action in ("lock", "update"))
        if (bool(change.before), bool(change.after)) != expected:
            raise Refused(f"its change to the file is no longer a {self.action}", reason="bad-task")
        if change.after:
            try:
                Task.parse(change.new_text, change.path)
            except InputError as error:
                raise Refused(str(error), reason="bad-task") from None

    def rebase(self, change: Change, current: bytes) -> Change:
        """An approval is for one content, so nothing is ever carried over to another."""
        self.check_premise(change, current)
        return change

    def check_premise(self, change: Change, argued_on: bytes) -> None:
        if change.before != argued_on:
            raise Stale("the task has changed since this was proposed", reason="task-changed")


def follow(state: Transaction, proposal: Proposal, at: datetime) -> None:
    """Runs in the transaction that decides the proposal."""
    if not proposal.task:
        return
    state.index.locking.pop(proposal.id, None)
    task_id, action, task = proposal.task.id, proposal.task.action, proposal.task.content
    if proposal.status == "applied" and action == "lock":
        state.delete(storage.path_of("active", task_id))
    elif proposal.status == "applied" and action == "unlock":
        storage.save_active(state, task_id, task)
    elif proposal.status == "applied" and action != "update":
        storage.archive(state, task_id, task)
    verb = {"applied": "approve", "rejected": "reject"}.get(proposal.status)
    who = Actor(proposal.decided_by or "owner", is_human=True) if verb else "gate"
    details = [proposal.id, proposal.reason_if_rejected or proposal.note]
    storage.log(state, at, who, f"{verb or proposal.status} {action}", task_id, details)


def follow_reopening(state: Transaction, proposal: Proposal, at: datetime, by: str) -> bool:
    """Freezes a task again for a reopened lock. False if the task has changed in the meantime."""
    if not proposal.task:
        return True
    task_id, action = proposal.task.id, proposal.task.action
    if action == "lock":
        path = storage.path_of("active", task_id)
        content = state.read(path)
        if not content or Task.parse(decode(content, path).text, path) != proposal.task.content:
            return False
        state.index.locking[proposal.id] = task_id
    storage.log(state, at, Actor(by, is_human=True), f"reopen {action}", task_id, [proposal.id])
    return True
