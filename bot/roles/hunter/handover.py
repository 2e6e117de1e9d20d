"""The files in `.countersign/night/`, through which separate jobs hand a night on."""

from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, ValidationError

from bot.errors import InputError
from bot.files import replace_whole
from bot.roles.hunter.night import Catch, Landing, Night
from bot.sandbox import disk
from bot.workspace.workspace import Workspace

# `unfetched` and `begun` never leave the machine that hunts.
Kind = Literal["plan", "unfetched", "begun", "catches", "landings"]

M = TypeVar("M", bound=BaseModel)


def clear(workspace: Workspace) -> None:
    disk.remove(workspace.home / "night")


def write(workspace: Workspace, kind: Kind, name: str, message: BaseModel) -> None:
    replace_whole(_path(workspace, kind, name), message.model_dump_json().encode())


def remove(workspace: Workspace, kind: Kind, name: str) -> None:
    _path(workspace, kind, name).unlink(missing_ok=True)


def read_night(workspace: Workspace) -> Night:
    for night in _read_all(workspace, "plan", Night).values():
        return night
    remedy = "Run `countersign hunt --step plan` first; on Actions, re-run the Plan job."
    raise InputError("the night has no plan", remedy=remedy)


def read_catches(workspace: Workspace, night: Night, kind: Kind = "catches") -> dict[str, Catch]:
    """By key. One from another night is as good as missing."""
    found = _read_all(workspace, kind, Catch)
    return {key: catch for key, catch in found.items() if catch.night == night.token}


def read_landings(workspace: Workspace, catches: dict[str, Catch]) -> dict[str, Landing]:
    """By key. So is one of another catch."""
    found = _read_all(workspace, "landings", Landing)
    return {k: each for k, each in found.items() if k in catches and each.catch == catches[k].id}


def _path(workspace: Workspace, kind: Kind, name: str) -> Path:
    return workspace.home / "night" / kind / f"{name}.json"


def _read_all(workspace: Workspace, kind: Kind, model: type[M]) -> dict[str, M]:
    """A file that can't be read is as good as missing, which the report counts as a failure."""
    found = {}
    for path in (workspace.home / "night" / kind).glob("*.json"):
        with suppress(ValidationError):
            found[path.stem] = model.model_validate_json(path.read_bytes())
    return found
