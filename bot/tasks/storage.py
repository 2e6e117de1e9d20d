"""Where tasks are kept: `todo/locked/` on the default branch, and the rest in the state."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import PurePosixPath

from bot.errors import InputError
from bot.store.snapshot import Snapshot, Transaction
from bot.tasks.machine import Board, Layer
from bot.tasks.task import ID, Task, UnreadableTask
from bot.text import escape
from bot.text.decode import decode
from bot.text.secrets import redact
from bot.workspace.orphans import former_domains
from bot.workspace.workspace import Workspace

LOG = "todo/log.md"
_COLUMNS = ("at", "actor", "operation", "task", "details")


def path_of(layer: Layer, task_id: str) -> str:
    assert ID.fullmatch(task_id), "only an id from the board is made into a path"
    return f"todo/{layer}/{task_id}.md"


def read_locked(workspace: Workspace) -> dict[str, Task | UnreadableTask]:
    tip = workspace.default_tip()
    return _parsed(tip.read_folder("todo/locked")) if tip else {}


def build_board(state: Snapshot, locked: Mapping[str, Task | UnreadableTask]) -> Board:
    active, bad_active = _sorted_out(state, _parsed(state.read_all(state.list("todo/active"))))
    binding, bad_locked = _sorted_out(state, locked)
    return Board(
        active=active,
        locked=binding,
        archived={PurePosixPath(path).stem for path in state.list("todo/archive")},
        being_locked={*state.index.locking.values()},
        unreadable_active=bad_active,
        unreadable_locked=bad_locked,
    )


def read_board(workspace: Workspace, state: Snapshot) -> Board:
    return build_board(state, read_locked(workspace))


def read_archive(state: Snapshot) -> dict[str, Task]:
    return _sorted_out(state, _parsed(state.read_all(state.list("todo/archive"))))[0]


def save_active(state: Transaction, task_id: str, task: Task) -> None:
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


def _parsed(files: Mapping[str, bytes]) -> dict[str, Task | UnreadableTask]:
    tasks: dict[str, Task | UnreadableTask] = {}
    for path, content in sorted(files.items()):
        name, text = PurePosixPath(path), ""
        if name.suffix.lower() != ".md" or name.stem.lower() == "readme":
            continue
        try:
            text = decode(content, path).text
            if name.suffix != ".md" or not ID.fullmatch(name.stem):
                remedy = "Name it with letters, digits and dashes, and end it in .md."
                raise InputError("a task's id is its file's name", where=path, remedy=remedy)
            tasks[name.stem] = Task.parse(text, path)
        except InputError as error:
            error.where = error.where or path
            tasks[name.stem if name.suffix == ".md" else name.name] = UnreadableTask(error, text)
    return tasks


def _sorted_out(
    state: Snapshot, tasks: Mapping[str, Task | UnreadableTask]
) -> tuple[dict[str, Task], dict[str, UnreadableTask]]:
    """Gives the readable tasks, each under its domain's present name, and sets the others aside."""
    moved = former_domains(state)
    readable, unreadable = {}, {}
    for name, task in tasks.items():
        if isinstance(task, UnreadableTask):
            unreadable[name] = task
            state.set_aside(task)
        elif task.domain and (domain := moved.get(task.domain)):
            readable[name] = task.model_copy(update={"domain": domain})
        else:
            readable[name] = task
    return readable, unreadable
