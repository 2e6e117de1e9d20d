"""Reads every file that the hunter has stored, for `doctor`."""

from bot.fixes import identity
from bot.fixes import record as records
from bot.hunter.messages import RepoVerdict
from bot.hunter.report import ReportState
from bot.hunter.scope import Memory
from bot.store.index import Stored
from bot.store.snapshot import Snapshot


class _StoredVerdict(Stored, RepoVerdict):
    pass


def read_everything(state: Snapshot) -> None:
    """Reads each file that the Hunter has stored, so that `state` sets the damaged ones aside."""
    records.undecided(state)
    records.everything(state)
    identity.read_places(state)
    folders: dict[str, type[Stored]] = {identity.MEMORIES: Memory}
    folders |= {f"hunts/nights/{month}": ReportState for month in state.folders("hunts/nights")}
    folders |= {f"hunts/{d}": _StoredVerdict for d in state.folders("hunts") if d[0].isdigit()}
    kinds = {path: kind for folder, kind in folders.items() for path in state.list(folder)}
    files = state.read_all(path for path in kinds if path.endswith(".json"))
    state.load_each(files, lambda path: kinds[path].from_json(files[path], path))
