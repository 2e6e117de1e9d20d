"""Reads every file that the hunter has stored, for `doctor`."""

from pathlib import PurePosixPath

from bot.fixes import identity
from bot.fixes import record as records
from bot.hunter.messages import RepoVerdict
from bot.hunter.report import ReportState
from bot.hunter.scope import read_memories
from bot.store.index import Stored
from bot.store.snapshot import Snapshot


class _StoredVerdict(Stored, RepoVerdict):
    pass


def read_everything(state: Snapshot) -> None:
    """Reads each file that the Hunter has stored, so that `state` sets the damaged ones aside."""
    records.undecided(state)
    records.everything(state)
    identity.read_places(state)
    read_memories(
        state, [PurePosixPath(path).stem for path in _records_in(state, identity.MEMORIES)]
    )
    months = [f"hunts/nights/{month}" for month in state.folders("hunts/nights")]
    days = [f"hunts/{day}" for day in state.folders("hunts") if day[0].isdigit()]
    _read_as(state, ReportState, months)
    _read_as(state, _StoredVerdict, days)


def _read_as(state: Snapshot, kind: type[Stored], folders: list[str]) -> None:
    files = state.read_all(path for folder in folders for path in _records_in(state, folder))
    state.load_each(files, lambda path: kind.from_json(files[path], path))


def _records_in(state: Snapshot, folder: str) -> list[str]:
    return [path for path in state.list(folder) if path.endswith(".json")]
