"""Reads and writes tasks: locked ones on the default branch, and all others in the state."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import PurePosixPath

from pydantic import ValidationError

from bot.errors import InputError
from bot.proposals import record
from bot.proposals.record import Proposal
from bot.store.index import damaged_record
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
    return _parse_files(tip.read_folder("todo/locked")) if tip else {}


def build_board(state: Snapshot, locked: Mapping[str, Task | UnreadableTask]) -> Board:
    """Builds the board from the tasks in the state, and locked tasks that were already read."""
    active, bad_active = _split_readable(state, _read_layer(state, "active"))
    readable_locked, bad_locked = _split_readable(state, locked)
    return Board(
        active=active,
        locked=readable_locked,
        archived={PurePosixPath(path).stem for path in state.list("todo/archive")},
        being_locked={*state.index.locking.values()},
        unreadable_active=bad_active,
        unreadable_locked=bad_locked,
    )


def read_board(workspace: Workspace, state: Snapshot) -> Board:
    return build_board(state, read_locked(workspace))


def read_archive(state: Snapshot) -> dict[str, Task]:
    return _split_readable(state, _read_layer(state, "archive"))[0]


def save_active(state: Transaction, task_id: str, task: Task) -> None:
    """Writes a task into the `active` layer, unless it has been archived."""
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
    """Appends one line to the task log."""
    said = "; ".join(filter(None, details))
    cells = [f"{at:%Y-%m-%dT%H:%M:%SZ}", str(who), what, task_id, said]
    line = " | ".join(escape.markdown_line(redact(cell), 400) for cell in cells)
    state.write(LOG, (state.read(LOG) or b"# Task log\n\n") + f"- {line}\n".encode())


def read_log(state: Snapshot) -> list[dict[str, str]]:
    lines = (state.read(LOG) or b"").decode(errors="replace").split("\n")
    rows = (f"{line[2:]} ".split(" | ") for line in lines if line.startswith("- "))
    return [dict(zip(_COLUMNS, map(escape.from_markdown, row), strict=False)) for row in rows]


def proposed_task(proposal: Proposal) -> Task:
    """Returns the task that a proposal on a task carries. Raises if that task is damaged."""
    assert proposal.task
    try:
        return Task.model_validate(proposal.task.content)
    except ValidationError as error:
        raise damaged_record(error, record.proposal_path(proposal), "task", "content") from None


def validated(proposal: Proposal) -> Proposal:
    """Validates and normalises any task in a proposal, and returns the proposal."""
    if proposal.task:
        proposal.task.content = proposed_task(proposal).model_dump(mode="json")
    return proposal


def validated_each(state: Snapshot, proposals: Iterable[Proposal]) -> list[Proposal]:
    """Validates the tasks in proposals, and sets aside each proposal whose task is damaged."""
    valid = []
    for proposal in proposals:
        try:
            valid.append(validated(proposal))
        except InputError as error:
            state.set_aside(error)
    return valid


def proposals_on(state: Snapshot, task_id: str) -> list[Proposal]:
    """Loads the proposals on one task, oldest first."""
    return [p for p in validated_each(state, record.in_domain(state, "")) if p.theme == task_id]


def _read_layer(state: Snapshot, layer: Layer) -> dict[str, Task | UnreadableTask]:
    return _parse_files(state.read_all(state.list(f"todo/{layer}")))


def _parse_files(files: Mapping[str, bytes]) -> dict[str, Task | UnreadableTask]:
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


def _split_readable(
    state: Snapshot, tasks: Mapping[str, Task | UnreadableTask]
) -> tuple[dict[str, Task], dict[str, UnreadableTask]]:
    """Splits tasks into readable ones, under their domains' present names, and unreadable ones."""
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
