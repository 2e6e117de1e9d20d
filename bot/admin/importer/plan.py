"""Sets what was read against what is stored: what is new, what is known, and what differs."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from bot.admin.importer.batch import Batch
from bot.admin.importer.legacy_proposals import LegacyProposal
from bot.admin.importer.source import Source
from bot.errors import InputError
from bot.proposals import record
from bot.proposals.record import Proposal
from bot.rules.history import History
from bot.store.snapshot import Snapshot, Transaction
from bot.text.decode import decode_utf8
from bot.text.wording import quoted
from bot.workspace import metrics
from bot.workspace.domain import Domain
from bot.workspace.metrics import Reading

# JOINED: Gives old proposals ids that no record has, in any domain, and that none will be given.

PREFIX = "EVO"


def number_of(proposal_id: str) -> int:
    return int(proposal_id.rpartition("-")[2])


def renumbered(proposals: Sequence[Proposal], taken: Set[int], last: int) -> list[Proposal]:
    """Each keeps its own number if that is free. `last` is the last that was given out."""
    wanted = [number_of(proposal.id) for proposal in proposals]
    last, used, ids = max([last, *taken, *wanted]), set(taken), []
    for number in wanted:
        if number in used:
            number = last = last + 1
        used.add(number)
        ids.append(f"{PREFIX}-{number:04}")
    moved = {old.id: new for old, new in reversed(list(zip(proposals, ids, strict=True)))}
    return [
        old.model_copy(update={"id": new, "reverts": moved.get(old.reverts or "", old.reverts)})
        for old, new in zip(proposals, ids, strict=True)
    ]


@dataclass
class Tally:
    new: int = 0
    completed: int = 0
    """Stored already, but with a gap that the import fills."""
    known: int = 0
    differed: list[str] = field(default_factory=list)
    """What is stored with another value, and stays so."""

    def to_json(self) -> dict[str, int]:
        return vars(self) | {"differed": len(self.differed)}


@dataclass
class Plan:
    domain: Domain
    tallies: dict[str, Tally] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    lines: list[Reading] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    proposals: list[Proposal] = field(default_factory=list)

    def carry_out(self, state: Transaction) -> "Plan":
        if self.lines:
            metrics.append(state, self.domain, self.lines, imported=True)
        for path, text in self.files.items():
            state.write(path, text)
        numbers = state.index.numbers
        for proposal in self.proposals:
            record.save(state, proposal)
            number = number_of(proposal.id)
            numbers[PREFIX] = max(numbers.get(PREFIX, 0), number)
        return self


def make_plan(state: Snapshot, domain: Domain, source: Source) -> Plan:
    plan = Plan(domain, notes=list(source.notes))
    plan.tallies = {
        "rows": _rows(plan, domain.history(state), source.batch),
        "files": _files(
            plan, state, {f"{domain.data}/{n}": t for n, t in source.documents.items()}
        ),
        "proposals": _proposals(plan, state, source.proposals),
    }
    return plan


def _rows(plan: Plan, stored: History, batch: Batch) -> Tally:
    if not batch.choices.as_lifetime:
        _refuse_partial_periods(stored, batch)
    plan.lines = metrics.news(stored, batch.readings.values(), imported=True)
    added = {(line.date, line.id) for line in plan.lines}
    items, tally = {item.id: item for item in stored.items}, Tally()
    for key, reading in batch.readings.items():
        known = metrics.stored_reading(items.get(reading.id), reading.date)
        if not known:
            tally.new += 1
        elif reading.contradicts(known):
            tally.differed.append(f"{reading.id} on {reading.date}")
        elif key in added:
            tally.completed += 1
        else:
            tally.known += 1
    if items and added and not any(name in items for _, name in batch.readings):
        example = quoted(next(iter(items)))
        plan.notes.append(f"No id is among the stored ones, such as {example}: all count as new.")
    return tally


def _refuse_partial_periods(stored: History, batch: Batch) -> None:
    """A period's views are lifetime views only for an article that is no older than the period."""
    births = {item.id: item.published or item.days[0] for item in stored.items}
    for key, (start, where) in batch.starts.items():
        reading = batch.readings[key]
        published = reading.published_at
        born = batch.choices.date_of(published, where) if published else births.get(reading.id)
        if start and born and born < start:
            raise InputError(
                f"the report starts on {start}, and {quoted(reading.id)} was out by {born}, "
                "so these are not its lifetime views",
                where=where,
                remedy="Export it again from before your first article, or add --as-lifetime.",
            )


def _files(plan: Plan, state: Snapshot, texts: dict[str, str]) -> Tally:
    stored, tally = _texts(state, list(texts)), Tally()
    for path, text in texts.items():
        if path not in stored:
            plan.files[path] = text
            tally.new += 1
        elif stored[path].strip() == text.strip():
            tally.known += 1
        else:
            tally.differed.append(PurePosixPath(path).name)
    return tally


def _proposals(plan: Plan, state: Snapshot, old: list[LegacyProposal]) -> Tally:
    """Each original is kept, whole, and that is also how a second import knows it."""
    if not old:
        return Tally()
    folder = f"{plan.domain.data}/evolution"
    own = set(_texts(state, [f"{folder}/{each.name}" for each in old]).values())
    foreign = {f"{folder}/imported/{each.name}": each for each in old if each.text not in own}
    tally = _files(plan, state, {path: each.text for path, each in foreign.items()})
    tally.known += len(old) - len(foreign)
    new = [each for path, each in foreign.items() if path in plan.files]
    taken = {number_of(proposal.id) for proposal in record.load_all(state)}
    last = state.index.numbers.get(PREFIX, 0)
    plan.proposals = renumbered([each.proposal for each in new], taken, last)
    for each, proposal in zip(new, plan.proposals, strict=True):
        if proposal.id != each.proposal.id:
            plan.notes.append(f"{each.name} becomes {proposal.id}, as its own id is taken.")
        if proposal.status in ("open", "postponed"):
            plan.notes.append(
                f"{proposal.id} is {proposal.status} but can't be merged, "
                "and holds up its theme until you reject it."
            )
    return tally


def _texts(state: Snapshot, paths: list[str]) -> dict[str, str]:
    stored = state.read_all(filter(state.exists, paths))
    return {path: decode_utf8(content, path) for path, content in stored.items()}
