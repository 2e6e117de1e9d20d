"""The four steps as separate jobs, which hand each other files in `.countersign/night/`."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from bot.errors import CountersignError, InputError
from bot.fixes.repos import FILE_NAME
from bot.roles.hunter.landing import land
from bot.roles.hunter.night import Assignment, Catch, Landing, Night, Setback
from bot.roles.hunter.planning import plan_night
from bot.roles.hunter.reporting import report
from bot.roles.hunter.role import hunt_all, hunter_for, mirror_of
from bot.roles.shift import Shift
from bot.workspace.workspace import Workspace

MAX_JOBS = 256  # in one matrix

M = TypeVar("M", bound=BaseModel)


def plan_job(shift: Shift, only: str | None) -> None:
    night = plan_night(shift, only)
    if not night.assignments:
        shift.skip("no-repos", f"{FILE_NAME} lists no repository.")
        return
    _write(shift.workspace, "plan", "night", night)
    batches = list(range(min(len(night.to_hunt), MAX_JOBS)))
    shift.notes.append(f"{len(night.to_hunt)} of {len(night.assignments)} are to be hunted.")
    if outputs := os.environ.get("GITHUB_OUTPUT"):
        with Path(outputs).open("a") as file:
            file.write(f"planned=true\nbatches={json.dumps(batches) if batches else ''}\n")


def fetch_job(workspace: Workspace, batch: int) -> None:
    """The only part of a hunt's job that is given the App's key, and it mints read access alone."""
    for assignment in _batch(workspace, batch):
        repo = assignment.repo
        try:
            mirror_of(workspace, repo, online=True).fetch(repo.branch or "")
        except CountersignError as error:
            _write(workspace, "catches", repo.key, Catch(failure=Setback.of(error)))


def hunt_job(workspace: Workspace, batch: int, progress: Callable[[str], None]) -> None:
    unfetched = _read_all(workspace, "catches", Catch)
    todo = [each for each in _batch(workspace, batch) if each.repo.key not in unfetched]
    transcripts: list[Any] = []
    for repo, catch in hunt_all(
        workspace, hunter_for(workspace, progress, transcripts), todo, fetch=False
    ):
        _write(workspace, "catches", repo.key, catch)
        workspace.keep_transcripts(f"{_night(workspace).id}.{batch}", transcripts)


def land_job(shift: Shift) -> None:
    catches = _read_all(shift.workspace, "catches", Catch)
    for repo in (assignment.repo for assignment in _night(shift.workspace).to_hunt):
        if repo.key in catches:
            _write(shift.workspace, "landings", repo.key, land(shift, repo, catches[repo.key]))


def report_job(shift: Shift) -> None:
    workspace = shift.workspace
    catches = _read_all(workspace, "catches", Catch)
    report(shift, _night(workspace), catches, _read_all(workspace, "landings", Landing))


def _batch(workspace: Workspace, batch: int) -> list[Assignment]:
    return _night(workspace).to_hunt[batch::MAX_JOBS]


def _night(workspace: Workspace) -> Night:
    for night in _read_all(workspace, "plan", Night).values():
        return night
    raise InputError("the night has no plan", remedy="Run `countersign hunt --step plan` first.")


def _write(workspace: Workspace, kind: str, name: str, message: BaseModel) -> None:
    folder = workspace.home / "night" / kind
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.json").write_text(message.model_dump_json(), encoding="utf-8")


def _read_all(workspace: Workspace, kind: str, model: type[M]) -> dict[str, M]:
    """A file that can't be read is as good as missing, which the report counts as a failure."""
    found = {}
    for path in (workspace.home / "night" / kind).glob("*.json"):
        with suppress(ValidationError):
            found[path.stem] = model.model_validate_json(path.read_bytes())
    return found
