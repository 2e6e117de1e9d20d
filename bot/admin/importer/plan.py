"""Sets what was read against what is stored: what is new, what is known, and what differs."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath

from bot.errors import InputError
from bot.ops.importing import numbering
from bot.ops.importing.batch import Batch
from bot.ops.importing.old_proposal import OldProposal
from bot.ops.importing.source import Source
from bot.proposals import registry
from bot.proposals.record import Proposal
from bot.rules.history import History
from bot.rules.wording import quoted
from bot.store.snapshot import Snapshot, Transaction
from bot.text.decode import decode
from bot.workspace import readings
from bot.workspace.domain import Domain
from bot.workspace.readings import Reading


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
            readings.append(state, self.domain, self.lines, imported=True)
        for path, text in self.files.items():
            state.write(path, text)
        numbers = state.index.numbers
        for proposal in self.proposals:
            registry.save(state, proposal)
            number = numbering.number_of(proposal.id)
            numbers[numbering.PREFIX] = max(numbers.get(numbering.PREFIX, 0), number)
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
    plan.lines = readings.news(stored, batch.readings.values(), imported=True)
    added = {(line.date, line.id) for line in plan.lines}
    items, tally = {item.id: item for item in stored.items}, Tally()
    for key, reading in batch.readings.items():
        known = readings.stored_reading(items.get(reading.id), reading.date)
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


def _proposals(plan: Plan, state: Snapshot, old: list[OldProposal]) -> Tally:
    """Each original is kept, whole, and that is also how a second import knows it."""
    if not old:
        return Tally()
    folder = f"{plan.domain.data}/evolution"
    own = set(_texts(state, [f"{folder}/{each.name}" for each in old]).values())
    foreign = {f"{folder}/imported/{each.name}": each for each in old if each.text not in own}
    tally = _files(plan, state, {path: each.text for path, each in foreign.items()})
    tally.known += len(old) - len(foreign)
    new = [each for path, each in foreign.items() if path in plan.files]
    taken = {numbering.number_of(proposal.id) for proposal in registry.everything(state)}
    last = state.index.numbers.get(numbering.PREFIX, 0)
    plan.proposals = numbering.renumbered([each.proposal for each in new], taken, last)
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
    return {path: decode(content, path).text for path, content in stored.items()}
