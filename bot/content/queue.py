"""Drafts that wait for their slot, in `queue/`, and those that have left, in `queue/done/`."""

import datetime as dt
from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePosixPath
from typing import Literal

from bot.content.plans import Topic
from bot.content.titles import slug
from bot.errors import InputError
from bot.store.index import Stored
from bot.store.snapshot import Snapshot, Transaction
from bot.text.decode import decode
from bot.workspace.domain import Domain

Status = Literal["queued", "sent", "published", "cancelled"]


class Entry(Stored):
    id: str
    """`DAY-TOPIC`, so that a listing alone says when each topic was written."""
    status: Status = "queued"
    """`sent`: pushed to a repository, and not yet seen on the site."""
    slot: dt.datetime
    title: str
    topic: Topic
    planned: dt.date
    slug: str
    tried: list[str] = []
    """Each title that it was sent under, noted first, so a rerun knows what to look for."""
    url: str | None = None
    sent: dt.datetime | None = None
    mode: str | None = None
    """The domain's `publish` setting when it was sent."""


def draft_path(domain: Domain, entry_id: str) -> str:
    return f"{domain.data}/drafts/{entry_id}.md"


def waiting(state: Snapshot, domain: Domain) -> list[Entry]:
    """In slot order."""
    return sorted(_load(state, _paths(state, f"{domain.data}/queue")), key=lambda e: e.slot)


def since(state: Snapshot, domain: Domain, day: dt.date) -> list[Entry]:
    """All that is waiting, and all that was written on or after `day`; oldest first."""
    done = _paths(state, f"{domain.data}/queue/done")
    recent = _load(state, (path for path in done if PurePosixPath(path).name >= str(day)))
    return sorted([*waiting(state, domain), *recent], key=lambda entry: (entry.id[:10], entry.slot))


def of_topics(state: Snapshot, domain: Domain, topic_ids: Collection[str]) -> list[Entry]:
    """Of any age."""
    paths = [*_paths(state, f"{domain.data}/queue"), *_paths(state, f"{domain.data}/queue/done")]
    wanted = set(map(slug, topic_ids))
    return _load(state, (path for path in paths if PurePosixPath(path).stem[11:] in wanted))


def ever_written(state: Snapshot, domain: Domain) -> set[str]:
    """The slug of each topic's id."""
    return {PurePosixPath(path).stem[11:] for path in _paths(state, f"{domain.data}/queue/done")}


def find(state: Snapshot, domain: Domain, entry_id: str) -> Entry | None:
    """Among those that wait."""
    return next((entry for entry in waiting(state, domain) if entry.id == entry_id), None)


def save(state: Transaction, domain: Domain, entry: Entry) -> None:
    path = f"{domain.data}/queue/{entry.id}.json"
    if entry.status in ("published", "cancelled"):
        state.delete(path)
        path = f"{domain.data}/queue/done/{entry.id}.json"
    state.write(path, entry.to_json())


def free_slot(domain: Domain, taken: Sequence[Entry], now: dt.datetime) -> dt.datetime:
    """The first of the Publisher's slots that leaves the owner time to look."""
    settings = domain.workspace_settings
    slot = now + dt.timedelta(hours=settings.marketer.notice_hours)
    while True:
        slot = settings.schedule.publisher.next(slot, settings.zone)
        if all(entry.slot != slot for entry in taken):
            return slot


def _paths(state: Snapshot, folder: str) -> list[str]:
    return [path for path in state.list(folder) if path.endswith(".json")]


def _load(state: Snapshot, paths: Iterable[str]) -> list[Entry]:
    entries = []
    for path, content in state.read_all(paths).items():
        entries.append(Entry.from_json(decode(content, path).text.encode(), path))
        if entries[-1].id != PurePosixPath(path).stem or not entries[-1].slot.tzinfo:
            remedy = "Keep `id` as the file's name, and give `slot` an offset such as Z."
            raise InputError("this queue entry can't be read", where=path, remedy=remedy)
    return entries
