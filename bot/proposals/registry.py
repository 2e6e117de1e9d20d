"""Where proposals are kept in the state."""

import re
from collections.abc import Iterable, Mapping

from bot.errors import InputError
from bot.proposals.patch import is_patch
from bot.proposals.record import Proposal
from bot.store.index import RESTORE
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
    return read(state, path_of(proposal))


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
    if parts and (path := path_named(state, f"{parts[1] or 'EVO'}-{int(parts[2]):04}")):
        return read(state, path)
    raise InputError(
        f"there is no proposal {typed!r}", remedy="`countersign proposals list` shows them."
    )


def path_named(state: Snapshot, proposal_id: str) -> str | None:
    return next((path for path in _all_paths(state) if path.endswith(f"/{proposal_id}.md")), None)


def is_record(path: str) -> bool:
    """Whether a path in the state is a proposal's record."""
    return bool(_RECORD.search(path))


def read(state: Snapshot, path: str) -> Proposal:
    """Reads one proposal. Raises if its record or its patch is missing or damaged."""
    text = decode(state.require(path), path).text
    return Proposal.parse(text, _checked_patch(state, _patch_path(path), {}), path)


def load(state: Snapshot, paths: Iterable[str]) -> list[Proposal]:
    """Reads many proposals, and sets aside each file that can't be read.

    A record whose patch is unreadable is still returned, without one, so that it counts towards
    quotas and mutes.
    """
    pairs = {path: _patch_path(path) for path in paths}
    files = state.read_all(filter(state.exists, [*pairs, *pairs.values()]))

    def parse(path: str) -> Proposal:
        text = decode(files.get(path) or state.require(path), path).text
        patches = state.load_each([pairs[path]], lambda each: _checked_patch(state, each, files))
        return Proposal.parse(text, patches.get(pairs[path], b""), path)

    return [*state.load_each(pairs, parse).values()]


def _checked_patch(state: Snapshot, path: str, fetched: Mapping[str, bytes]) -> bytes:
    content = fetched[path] if path in fetched else state.require(path)
    if content and not is_patch(content):  # an imported record may have had no diff
        raise InputError("this patch can't be read", where=path, remedy=RESTORE)
    return content


def _all_paths(state: Snapshot) -> list[str]:
    folders = [_folder(domain) for domain in (*state.folders("domains"), "")]
    return [path for folder in folders for path in _records_in(state, folder)]


def _records_in(state: Snapshot, folder: str) -> list[str]:
    return [path for path in state.list(folder) if is_record(path)]


def _folder(domain: str) -> str:
    return f"domains/{domain}/data/evolution" if domain else "todo/proposals"


def _patch_path(path: str) -> str:
    return f"{path.removesuffix('.md')}.patch"
