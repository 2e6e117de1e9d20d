"""Keeps the task list in step with a new plan."""

from collections.abc import Sequence

from bot.content.plans import Topic
from bot.content.topic_tasks import fields_of, topics_on
from bot.proposals.task_desk import Desk
from bot.store.snapshot import Transaction
from bot.tasks.machine import Actor, Operation

STRATEGIST = Actor("strategist")


def as_tasks(
    desk: Desk, state: Transaction, domain: str, topics: Sequence[Topic], written: Sequence[Topic]
) -> list[Topic]:
    """Gives the topics, each with its task."""
    board = desk.board(state)
    existing = {topic.id: topic for topic in reversed(topics_on(board, domain))}
    planned = []
    for topic in topics:
        old = existing.pop(topic.id, None)
        if topic in written or topic.task:
            planned.append(topic)
            continue
        if old and old.task:
            if fields_of(old) != fields_of(topic):
                desk.apply(state, Operation(STRATEGIST, "edit", old.task, fields_of(topic)))
            name = old.task
        else:
            fields = {**fields_of(topic), "kind": "topic", "domain": domain, "stock": topic.id}
            name = desk.apply(state, Operation(STRATEGIST, "add", fields=fields)).id
        planned.append(topic.model_copy(update={"task": name}))
    for dropped in existing.values():
        assert dropped.task
        is_ours = board.open[dropped.task].added_by == str(STRATEGIST)
        if is_ours and not dropped.locked:
            desk.apply(
                state, Operation(STRATEGIST, "cancel", dropped.task, reason="not in the new plan")
            )
    return planned
