"""A plan's topics are tasks. This reads each as the other."""

from collections.abc import Sequence

from bot.content import queue
from bot.content.plans import Topic
from bot.store.snapshot import Snapshot
from bot.tasks.machine import Board
from bot.tasks.task import Task
from bot.workspace.domain import Domain


def topics_on(board: Board, domain: str) -> list[Topic]:
    """The domain's open topics, the locked ones first."""
    board.require_readable(domain=domain)
    own = (
        (name, task)
        for name, task in board.open.items()
        if task.kind == "topic" and task.domain == domain
    )
    return [_topic(name, task, board) for name, task in own]


def as_now(planned: Sequence[Topic], board: Board, domain: str) -> list[Topic]:
    """With the owner's edits since the plan was made, and without what has been archived."""
    current = {topic.task: topic for topic in topics_on(board, domain)}
    return [
        current.get(topic.task, topic)
        for topic in planned
        if not topic.task or topic.task in current
    ]


def fields_of(topic: Topic) -> dict[str, object]:
    return {"title": topic.title, "format": topic.format, "tags": topic.tags, "notes": topic.angle}


def written_tasks(state: Snapshot, domain: Domain, topics: Sequence[Topic]) -> set[str | None]:
    """Which of these have a draft or a post, however old, that was written as they now stand."""
    entries = queue.of_topics(state, domain, {topic.id for topic in topics})
    written = [(e.topic.task, fields_of(e.topic)) for e in entries if e.status != "cancelled"]
    return {
        topic.task for topic in topics if topic.task and (topic.task, fields_of(topic)) in written
    }


def _topic(name: str, task: Task, board: Board) -> Topic:
    return Topic(
        id=task.stock or name.lower(),
        title=task.title,
        format=task.format,
        tags=task.tags,
        angle=task.notes,
        task=name,
        locked=name in board.locked or name in board.being_locked,
    )
