"""Where proposals are kept in the state."""

import re
from collections.abc import Iterable

from bot.errors import InputError
from bot.proposals.record import Proposal
from bot.store.snapshot import Snapshot, Transaction
from bot.store.store import Store
from bot.text.decode import decode

_RECORD = re.compile(r"/([A-Z]+-\d+)\.md$")


def path_of(proposal: Proposal) -> str:
    return f"{_folder(proposal.domain)}/{proposal.id}.md"


def save(state: Transaction, proposal: Proposal, *, watch: bool | None = None) -> None:
    """`watch` says whether the gate should keep looking at it; None leaves that as it is."""
    path = path_of(proposal)
    state.write(path, proposal.to_markdown())
    state.write(_patch_path(path), proposal.patch)
    if watch:
        state.index.open[proposal.id] = path
    elif watch is not None:
        state.index.open.pop(proposal.id, None)


def unwatch(store: Store, proposal: Proposal) -> None:
    store.transact(f"Finish with {proposal.id}", lambda s: s.index.open.pop(proposal.id, None))


def reload(state: Snapshot, proposal: Proposal) -> Proposal:
    return load(state, [path_of(proposal)])[0]


def in_domain(state: Snapshot, domain: str) -> list[Proposal]:
    """Oldest first."""
    return load(state, _records_in(state, _folder(domain)))


def of_task(state: Snapshot, task_id: str) -> list[Proposal]:
    return [proposal for proposal in in_domain(state, "") if proposal.theme == task_id]


def everything(state: Snapshot) -> list[Proposal]:
    return sorted(load(state, _all_paths(state)), key=lambda p: (p.opened, p.id))


def find(state: Snapshot, typed: str) -> Proposal:
    """By id, as people type it: `EVO-0007`, `evo-7` or `7`."""
    parts = re.fullmatch(r"([A-Z]+)?-?(\d{1,9})", typed.strip().upper())
    wanted = f"/{parts[1] or 'EVO'}-{int(parts[2]):04}.md" if parts else None
    for path in _all_paths(state):
        if wanted and path.endswith(wanted):
            return load(state, [path])[0]
    raise InputError(
        f"there is no proposal {typed!r}", remedy="`countersign proposals list` shows them."
    )


def load(state: Snapshot, paths: Iterable[str]) -> list[Proposal]:
    pairs = {path: _patch_path(path) for path in paths}
    files = state.read_all(filter(state.exists, [*pairs, *pairs.values()]))
    return [
        Proposal.parse(decode(files.get(path, b""), path).text, files.get(patch, b""), path)
        for path, patch in pairs.items()
    ]


def _all_paths(state: Snapshot) -> list[str]:
    folders = [_folder(domain) for domain in (*state.folders("domains"), "")]
    return [path for folder in folders for path in _records_in(state, folder)]


def _records_in(state: Snapshot, folder: str) -> list[str]:
    return [path for path in state.list(folder) if _RECORD.search(path)]


def _folder(domain: str) -> str:
    return f"domains/{domain}/data/evolution" if domain else "todo/proposals"


def _patch_path(path: str) -> str:
    return f"{path.removesuffix('.md')}.patch"
