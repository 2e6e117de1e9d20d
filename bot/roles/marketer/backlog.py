"""What is left to write, and which locked topics are ready to be called done."""

from datetime import datetime

from bot.content import queue
from bot.content.plans import Plan, Topic, period_start
from bot.content.topic_tasks import as_now, topics_on, written_tasks
from bot.proposals import registry
from bot.proposals.decisions import record_stale
from bot.proposals.record import Proposal
from bot.proposals.task_desk import Desk
from bot.roles.marketer.writing import MARKETER
from bot.roles.shift import Shift
from bot.store.snapshot import Snapshot, Transaction
from bot.tasks.machine import Operation
from bot.tasks.task import Task


def unwritten(shift: Shift, state: Snapshot, plan: Plan, desk: Desk) -> list[Topic]:
    """What this run may write, in priority order."""
    entries = queue.since(state, shift.domain, period_start(shift.domain, plan.day))
    # From the next day, a locked topic is written again if it changed or its draft was cancelled.
    written = {e.topic.id for e in entries if not e.topic.locked or e.id.startswith(str(shift.day))}
    planned = as_now(plan.topics, desk.board(state), shift.domain.name)
    written |= queue.unreadable_topics(state, shift.domain, [topic.id for topic in planned])
    done = written_tasks(state, shift.domain, planned)
    topics = [topic for topic in planned if topic.id not in written and topic.task not in done]
    if shift.domain.settings.cadence == "weekly":
        return topics
    return [] if any(entry.id.startswith(str(shift.day)) for entry in entries) else topics[:1]


def propose_completions(shift: Shift, desk: Desk) -> None:
    """A locked topic is done when its owner says so. Each is asked about once."""
    state = shift.workspace.store.read()
    board = desk.board(state)
    locked = [t for t in topics_on(board, shift.domain.name) if t.task in board.locked]
    done = written_tasks(state, shift.domain, locked) if locked else set()
    for name in (topic.task for topic in locked if topic.task and topic.task in done):
        if not any(_covers(asked, board.locked[name]) for asked in registry.of_task(state, name)):
            with shift.isolated():
                desk.perform(
                    Operation(
                        MARKETER, "propose", name, action="complete", reason="Its draft is written."
                    )
                )
                shift.notes.append(f"Asked you to mark the locked task {name} as done.")


def withdraw_completion(state: Transaction, task: str, now: datetime) -> None:
    """Once its draft is cancelled, approving that request would archive a topic with no article."""
    for asked in registry.of_task(state, task):
        if asked.task and (asked.task.action, asked.task.by) == ("complete", str(MARKETER)):
            record_stale(state, asked, at=now, why="its draft was cancelled")


def _covers(asked: Proposal, task: Task) -> bool:
    """Whether asking now would only repeat this proposal, or pile on top of it."""
    assert asked.task
    is_same = (asked.task.action, asked.task.content) == ("complete", task)
    return asked.status == "open" or (asked.status == "rejected" and is_same)
