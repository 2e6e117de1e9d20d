"""Moves a renamed domain's state to its new name, or retires a deleted domain."""

import re
from collections.abc import Iterator
from itertools import count

from bot.errors import InputError, Refused
from bot.proposals import record
from bot.store.effects import Effects
from bot.store.snapshot import Snapshot, Transaction
from bot.tasks import storage
from bot.workspace.domain import Domain
from bot.workspace.metrics import strips_path
from bot.workspace.orphans import ORPHANED, former_domains, record_move
from bot.workspace.workspace import Workspace


def move(workspace: Workspace, old: str, new: str) -> list[str]:
    """Moves a domain's state to its new name in one transaction. Returns sentences to print."""
    source, target = _former_domain(workspace, old), workspace.domain(new).require_content("move")
    effects = workspace.effects

    def change(state: Transaction) -> list[str]:
        if former_domains(state).get(old) == new:
            return [f"{old} was moved to {new} already."]
        _require_state(state, source)
        _require_idle(state, effects, old)
        proposals = record.in_domain(state, old)
        notes = list(_move_files(state, source, target))
        for proposal in proposals:
            # Its path and its patch stay as they were filed, since they name old commits.
            record.save(state, proposal.model_copy(update={"domain": new}))
        _move_index(state, source, target)
        for name, task in storage.build_board(state, {}).active.items():
            if task.domain == old:
                storage.save_active(state, name, task.model_copy(update={"domain": new}))
        record_move(state, old, new)
        if waiting := [p.id for p in proposals if p.status in ("open", "postponed")]:
            notes.append(
                f"Written for the old path, and so to be proposed afresh: {', '.join(waiting)}."
            )
        return [f"The state of {old} now belongs to {new}.", *notes]

    return workspace.store.transact(f"Move the domain {old} to {new}", change)


def retire(workspace: Workspace, old: str) -> list[str]:
    """Marks a deleted domain's state as kept on purpose. Returns sentences to print."""
    source = _former_domain(workspace, old)

    def change(state: Transaction) -> None:
        _require_state(state, source)
        record_move(state, old, None)

    workspace.store.transact(f"Retire the domain {old}", change)
    return [f"{old} is retired. Its state stays in {source.data}, and can still be moved."]


def _former_domain(workspace: Workspace, name: str) -> Domain:
    """Returns the domain that had this name. Raises if the name is still in use."""
    domain = Domain(name, workspace.settings).require_content("move")
    if workspace.binding.has(domain.strategy_path):
        remedy = f"Rename or delete domains/{name} on the default branch first."
    elif name in workspace.settings.domains:
        remedy = f"Rename or delete [domains.{name}] in countersign.toml first."
    else:
        return domain
    raise InputError(f"{name} is still a domain", remedy=remedy)


def _require_state(state: Snapshot, domain: Domain) -> None:
    if domain.name not in (stored := state.folders("domains")):
        remedy = f"There is state for: {', '.join(stored) or 'no domain'}."
        raise InputError(f"there is no state for {domain.name!r}", remedy=remedy)


def _require_idle(state: Snapshot, effects: Effects, name: str) -> None:
    for key, run in state.index.last_runs.items():
        if key.endswith(f"/{name}") and effects.is_running(run):
            raise Refused(f"{run.id} is at work", remedy="Run this again after it.", reason="busy")


def _move_files(state: Transaction, source: Domain, target: Domain) -> Iterator[str]:
    """Moves a domain's files, overwriting none. Yields a sentence for each that was put aside."""
    old, new = f"domains/{source.name}", f"domains/{target.name}"
    for domain in (source, target):
        state.delete(strips_path(domain))
    for path, content in state.read_all(state.walk(old)).items():
        state.delete(path)
        wanted = new + path.removeprefix(old)
        if state.read(wanted) not in (None, content):
            if metrics := re.fullmatch(r"(.*/article-performance[^/]*?)(_\d{3})?\.jsonl", wanted):
                numbered = (f"{metrics[1]}_{number:03}.jsonl" for number in count(2))
                wanted = next(name for name in numbered if not state.exists(name))
            else:
                wanted = f"{new}/from-{source.name}{path.removeprefix(old)}"
                yield f"Both domains had this file, so {path} is kept as {wanted}."
        state.write(wanted, content)


def _move_index(state: Transaction, source: Domain, target: Domain) -> None:
    index, old, new = state.index, source.name, target.name
    for paths in (index.open, index.listening):
        for name, path in paths.items():
            if path.startswith(f"{source.data}/"):
                paths[name] = target.data + path.removeprefix(source.data)
    for key in [key for key in index.last_runs if key.endswith(f"/{new}")]:
        if index.last_runs[key].reason == ORPHANED:  # that run was refused, so it is still due
            del index.last_runs[key]
    for key in [key for key in index.last_runs if key.endswith(f"/{old}")]:
        index.last_runs.setdefault(key.removesuffix(old) + new, index.last_runs.pop(key))
