"""Named bugs become tasks, and a repository's tasks go into its night."""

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
from bot.tasks.tools import perform_own

HUNTER = Actor("hunter")


def is_for(repo: RepoEntry, task: Task) -> bool:
    return (task.repo or "").lower() in map(str.lower, repo.names)


def tasks_for(board: Board, assignment: Assignment) -> list[str]:
    own = (name for name, task in board.open.items() if is_for(assignment.repo, task))
    return [name for name in own if name not in assignment.foreign_tasks]


def add_named(
    desk: TaskService, state: Transaction, repo: RepoEntry, bugs: list[NamedBug]
) -> list[NamedBug]:
    """Gives each new bug its task, and returns those whose task is still open."""
    for bug in bugs:
        if not bug.task:
            notes = "\n\n".join(filter(None, [bug.path, bug.detail]))
            fields = {"title": bug.title, "kind": "bug", "repo": repo.name, "notes": notes}
            bug.task = desk.apply(state, Operation(HUNTER, "add", fields=fields)).id
    still_open = desk.board(state).open if bugs else {}
    return [bug for bug in bugs if bug.task in still_open]


def carry_out(
    run: RunContext, desk: TaskService, assignment: Assignment, catch: HuntResult
) -> None:
    """The hunt has no store, so what its agent asked for is put to the state machine here."""
    repo = assignment.repo

    def is_own(name: str, task: Task) -> bool:
        return is_for(repo, task) and name not in assignment.foreign_tasks

    for operation in catch.operations:
        board = desk.board(run.workspace.store.read())
        try:
            # Whatever a job's file says of its actor, it speaks for an agent.
            asked = replace(operation, actor=HUNTER)
            said = perform_own(desk, board, asked, partial(is_own, operation.id))
        except (Refused, InputError) as refusal:
            said = f"Refused: {refusal}"
        run.notes.append(f"{repo.name}, {operation.verb} {operation.id}: {said}")
