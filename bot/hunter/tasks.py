"""Connects a hunt to the task board: a repository's tasks, and tasks for the bugs it names."""

from dataclasses import replace
from functools import partial

from bot.errors import InputError, Refused
from bot.fixes.repos import RepoEntry
from bot.hunter.messages import Assignment, HuntResult
from bot.hunter.scope import NamedBug
from bot.run_context import RunContext
from bot.store.snapshot import Transaction
from bot.tasks.machine import Actor, Board, Operation
from bot.tasks.service import TaskService
from bot.tasks.task import Task
from bot.tasks.tools import perform_in_scope

_ACTOR = Actor("hunter")


def tasks_for(board: Board, assignment: Assignment) -> list[str]:
    """Returns the ids of the open tasks that belong to the assignment's repository."""
    return [name for name, task in board.open.items() if _is_own(assignment, name, task)]


def add_bug_tasks(
    tasks: TaskService, state: Transaction, repo: RepoEntry, bugs: list[NamedBug]
) -> list[NamedBug]:
    """Gives each new bug a task, and returns the bugs whose task is still open."""
    for bug in bugs:
        if not bug.task:
            fields = {"title": bug.title, "kind": "bug", "repo": repo.name, "notes": bug.notes}
            bug.task = tasks.apply(state, Operation(_ACTOR, "add", fields=fields)).id
    still_open = tasks.board(state).open if bugs else {}
    return [bug for bug in bugs if bug.task in still_open]


def apply_task_requests(
    run: RunContext, tasks: TaskService, assignment: Assignment, result: HuntResult
) -> None:
    """Applies the task changes that the agent asked for during the hunt, which has no store."""
    for operation in result.operations:
        board = tasks.board(run.workspace.store.read())
        try:
            # The actor in a job's file isn't trusted: the request is always an agent's.
            asked = replace(operation, actor=_ACTOR)
            answer = perform_in_scope(tasks, board, asked, partial(_is_own, assignment, asked.id))
        except (Refused, InputError) as refusal:
            answer = f"Refused: {refusal}"
        run.notes.append(f"{assignment.repo.name}, {operation.verb} {operation.id}: {answer}")


def _is_own(assignment: Assignment, task_id: str, task: Task) -> bool:
    names_repo = (task.repo or "").lower() in map(str.lower, assignment.repo.names)
    return names_repo and task_id not in assignment.foreign_tasks
