"""Where tasks are kept: `todo/locked/` on the default branch, and the rest in the state."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import PurePosixPath

from bot.errors import InputError
from bot.git import Git
from bot.store.snapshot import Snapshot, Transaction
from bot.tasks.machine import Board, Layer
from bot.tasks.task import ID, Task
from bot.text import escape
from bot.text.decode import decode
from bot.text.secrets import redact
from bot.workspace.workspace import Workspace

LOG = "todo/log.md"
_COLUMNS = ("at", "actor", "operation", "task", "details")


def path_of(layer: Layer, task_id: str) -> str:
    assert ID.fullmatch(task_id), "only an id from the board is made into a path"
    return f"todo/{layer}/{task_id}.md"


def read_locked(workspace: Workspace) -> dict[str, Task]:
    git, tip = _default_branch(workspace)
    files = git.files(tip, "todo/locked", recursive=False) if tip else {}
    contents = git.read_blobs([*files.values()]) if files else ()
    return _parsed(dict(zip(files, contents, strict=True)))


def board_of(state: Snapshot, locked: Mapping[str, Task]) -> Board:
    return Board(
        active=_parsed(state.read_all(state.list("todo/active"))),
        locked=locked,
        archived={PurePosixPath(path).stem for path in state.list("todo/archive")},
        being_locked={*state.index.locking.values()},
    )


def read_board(workspace: Workspace, state: Snapshot) -> Board:
    return board_of(state, read_locked(workspace))


def read_archive(state: Snapshot) -> dict[str, Task]:
    return _parsed(state.read_all(state.list("todo/archive")))


def keep(state: Transaction, task_id: str, task: Task) -> None:
    if not state.exists(path_of("archive", task_id)):
        state.write(path_of("active", task_id), task.to_markdown())


def archive(state: Transaction, task_id: str, task: Task) -> None:
    state.delete(path_of("active", task_id))
    if not state.exists(path_of("archive", task_id)):
        state.write(path_of("archive", task_id), task.to_markdown())


def log(
    state: Transaction,
    at: datetime,
    who: object,
    what: str,
    task_id: str,
    details: Iterable[str | None],
) -> None:
    """Appends one line."""
    said = "; ".join(filter(None, details))
    cells = [f"{at:%Y-%m-%dT%H:%M:%SZ}", str(who), what, task_id, said]
    line = " | ".join(escape.markdown_line(redact(cell), 400) for cell in cells)
    state.write(LOG, (state.read(LOG) or b"# Task log\n\n") + f"- {line}\n".encode())


def read_log(state: Snapshot) -> list[dict[str, str]]:
    lines = (state.read(LOG) or b"").decode(errors="replace").split("\n")
    rows = (f"{line[2:]} ".split(" | ") for line in lines if line.startswith("- "))
    return [dict(zip(_COLUMNS, map(escape.from_markdown, row), strict=False)) for row in rows]


def _default_branch(workspace: Workspace) -> tuple[Git, str | None]:
    hosting = workspace.hosting
    if hosting.repository and not hosting.app:
        # At the owner's desk there is no key, and their checkout may not have been pulled.
        from bot.forge.github.clone import Clone

        clone = Clone(hosting.state_remote(), workspace.home / "repos" / hosting.repository)
        return clone.git, clone.default_tip()
    forge = workspace.forge
    return forge.git, forge.tip(forge.default_branch())


def _parsed(files: Mapping[str, bytes]) -> dict[str, Task]:
    tasks = {}
    for path, content in sorted(files.items()):
        name = PurePosixPath(path)
        if name.suffix.lower() != ".md" or name.stem.lower() == "readme":
            continue
        if name.suffix != ".md" or not ID.fullmatch(name.stem):
            remedy = "Name it with letters, digits and dashes, and end it in .md."
            raise InputError("a task's id is its file's name", where=path, remedy=remedy)
        tasks[name.stem] = Task.parse(decode(content, path).text, path)
    return tasks
