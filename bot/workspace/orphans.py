"""Finds state whose domain was renamed or deleted, and remembers where such a domain went."""

from dataclasses import dataclass

from bot.errors import Refused
from bot.rules.history import HUNTER_DOMAIN
from bot.store.index import Stored
from bot.store.snapshot import Snapshot, Transaction
from bot.workspace.domain import Domain
from bot.workspace.metrics import strips_path
from bot.workspace.workspace import Workspace

MOVED_PATH = "moved-domains.json"
ORPHANED = "orphaned-state"


class MovedDomains(Stored):
    """The stored record of each moved domain's new name, with None for a retired domain."""

    names: dict[str, str | None]


@dataclass(frozen=True)
class Orphan:
    """The state of a domain whose folder is gone from the default branch."""

    name: str
    successors: tuple[str, ...]
    """The domains that have no state, any of which may be the orphan under a new name."""

    def error(self) -> Refused:
        new = self.successors[0] if len(self.successors) == 1 else "NEW"
        names = ", ".join(self.successors)
        waiting = f" Until then no role works on {names}." if names else ""
        return Refused(
            f"this history belongs to no domain, as domains/{self.name}/strategy.md is gone",
            where=f"domains/{self.name}/data",
            remedy=f"If the domain was renamed, run `countersign move-domain {self.name} {new}`. "
            f"If it was deleted, run `countersign move-domain {self.name} --retire`.{waiting}",
            reason=ORPHANED,
        )


def find_orphans(workspace: Workspace, state: Snapshot) -> list[Orphan]:
    """Finds the state that belongs to no domain. The hunter's counts never need a strategy."""
    current = workspace.domain_folders()
    gone = {*state.folders("domains")} - current - {HUNTER_DOMAIN}
    if not gone:
        return []
    retired = {name for name, new in former_domains(state).items() if new is None}
    domains = [domain for domain in workspace.domains() if domain.has_content]
    successors = tuple(d.name for d in domains if d.name in current and not has_state(state, d))
    return [
        Orphan(name, successors)
        for name in sorted(gone - retired)
        if has_state(state, Domain(name, workspace.settings))
        # A domain that is only in the settings is in use, unless its folder seems to have moved.
        and (successors or name not in workspace.settings.domains)
    ]


def has_state(state: Snapshot, domain: Domain) -> bool:
    return bool(state.folders(domain.data) or {*state.list(domain.data)} - {strips_path(domain)})


def former_domains(state: Snapshot) -> dict[str, str | None]:
    """Returns the new name of each domain that was moved, and None for each that was retired.

    A name that has state again is a new domain's, and is left out.
    """
    paths = filter(state.exists, [MOVED_PATH])
    loaded = state.load_each(paths, lambda path: MovedDomains.from_json(state.require(path), path))
    names = loaded[MOVED_PATH].names if loaded else {}
    in_use = state.folders("domains")
    return {old: new for old, new in names.items() if not new or old not in in_use}


def record_move(state: Transaction, old: str, new: str | None) -> None:
    """Records that a domain was renamed to `new`, or retired if `new` is None."""
    earlier = former_domains(state).items()
    names = {was: new if now == old else now for was, now in earlier if was != new}
    state.write(MOVED_PATH, MovedDomains(names=names | {old: new}).to_json())
