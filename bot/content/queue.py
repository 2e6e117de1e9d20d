"""Drafts that wait for their slot, in `queue/`, and those that have left, in `queue/done/`."""

import datetime as dt
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Literal

from bot.content.plans import Topic
from bot.content.privacy import forbids_publishing
from bot.content.stock import read_tags
from bot.errors import InputError
from bot.platforms.base import Article
from bot.store.index import Stored
from bot.store.snapshot import Snapshot, Transaction
from bot.text import frontmatter
from bot.text.decode import decode, decode_utf8
from bot.text.titles import slug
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
    attempted: dt.datetime | None = None
    """When sending it last began."""
    excerpts: list[str] = []
    """Pieces of the body that was sent then. The post is recognised by them."""
    lookalikes: list[str] = []
    """The ids of posts that had those pieces before it was sent."""
    url: str | None = None
    sent: dt.datetime | None = None
    mode: str | None = None
    """The domain's `publish` setting when it was sent."""


def draft_path(domain: Domain, entry_id: str) -> str:
    return f"{domain.data}/drafts/{entry_id}.md"


def waiting(state: Snapshot, domain: Domain) -> list[Entry]:
    """In slot order. An entry whose draft was deleted is `cancelled`, and is yet to be moved."""
    entries = _load(state, domain, _paths(state, f"{domain.data}/queue"))
    return sorted(entries, key=lambda entry: entry.slot)


def since(state: Snapshot, domain: Domain, day: dt.date) -> list[Entry]:
    """All that is waiting, and all that was written on or after `day`; oldest first."""
    entries = _load(state, domain, _paths_since(state, domain, day))
    return sorted(entries, key=lambda entry: (entry.id[:10], entry.slot))


def of_topics(state: Snapshot, domain: Domain, topic_ids: Collection[str]) -> list[Entry]:
    """Of any age."""
    wanted = set(map(slug, topic_ids))
    paths = (path for path in _paths_since(state, domain) if _topic_of(path) in wanted)
    return _load(state, domain, paths)


def unreadable_topics(
    state: Snapshot, domain: Domain, topic_ids: Collection[str], day: dt.date = dt.date.min
) -> set[str]:
    """The topics that have an unreadable entry since `day`, and so may be out already."""
    by_slug = {slug(topic_id): topic_id for topic_id in topic_ids}
    paths = [path for path in _paths_since(state, domain, day) if _topic_of(path) in by_slug]
    return {by_slug[_topic_of(path)] for path in set(paths) - _read(state, paths).keys()}


def ever_written(state: Snapshot, domain: Domain) -> set[str]:
    """The slug of each topic's id."""
    return set(map(_topic_of, _paths(state, f"{domain.data}/queue/done")))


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
        if all(entry.slot != slot or entry.status == "cancelled" for entry in taken):
            return slot


def later_slots(
    domain: Domain, entries: Sequence[Entry], passed_over: Collection[str], now: dt.datetime
) -> dict[str, dt.datetime]:
    """New slots by id, once the current slot is used: one for each entry, in the same order.

    An entry that was passed over, being held or faulty, waits for the next slot and moves no other.
    """
    settings = domain.workspace_settings
    slots, previous, moved = settings.schedule.publisher, now, {}
    for entry in (entry for entry in entries if entry.status == "queued"):
        is_in_line = entry.id not in passed_over
        after = previous if is_in_line else now
        if entry.slot <= after:
            moved[entry.id] = slots.next(after, settings.zone)
        if is_in_line:
            previous = moved.get(entry.id, entry.slot)
    return moved


def _paths(state: Snapshot, folder: str) -> list[str]:
    return [path for path in state.list(folder) if path.endswith(".json")]


def _paths_since(state: Snapshot, domain: Domain, day: dt.date = dt.date.min) -> list[str]:
    done = _paths(state, f"{domain.data}/queue/done")
    recent = (path for path in done if PurePosixPath(path).name >= str(day))
    return [*_paths(state, f"{domain.data}/queue"), *recent]


def _topic_of(path: str) -> str:
    return PurePosixPath(path).stem[11:]


def _load(state: Snapshot, domain: Domain, paths: Iterable[str]) -> list[Entry]:
    entries = list(_read(state, paths).values())
    for entry in entries:
        if entry.status == "queued" and not state.exists(draft_path(domain, entry.id)):
            entry.status = "cancelled"
    return entries


def _read(state: Snapshot, paths: Iterable[str]) -> dict[str, Entry]:
    """By path. An entry that can't be read is set aside."""
    contents = state.read_all(paths)
    return state.load_each(contents, lambda path: _parse(contents[path], path))


def _parse(content: bytes, path: str) -> Entry:
    entry = Entry.from_json(decode_utf8(content, path).encode(), path)
    times = filter(None, (entry.slot, entry.attempted, entry.sent))
    if entry.id != PurePosixPath(path).stem or not all(time.tzinfo for time in times):
        remedy = "Keep `id` as the file's name, and give each time an offset such as Z."
        raise InputError("this queue entry can't be read", where=path, remedy=remedy)
    return entry


# JOINED: A draft's file: Markdown that the owner may edit until its slot.

_KEYS = ("title", "description", "tags", "emoji", "sources")
_OPENING_LINE = re.compile(
    r"(?:#.*| {0,3}(?P<key>\w[\w -]*)(?P<colon>[:：=])(?P<value>[^#\n]*).*|[^\S\n]*)(?:\n|\Z)"
)


def format_draft(article: Article, sources: Sequence[str]) -> str:
    fields = {
        "title": article.title,
        "description": article.description,
        "tags": list(article.tags),
        "emoji": article.emoji,
        "sources": list(sources),
    }
    body = article.body.strip()
    for mark in reversed([*_stray_holds(body)]):  # it shows the same, and holds nothing
        body = f"{body[: mark.start('colon')]}&#{ord(mark['colon'])};{body[mark.end('colon') :]}"
    return frontmatter.join({k: v for k, v in fields.items() if v}, f"{body}\n")


def parse_draft(content: bytes, path: str, slug: str) -> Article:
    """Reads the article. No other field reaches a platform, so `published: true` has no effect."""
    fields, body = _split(content, path)
    return Article(
        slug=slug,
        title=str(fields.get("title") or "").strip(),
        body=body.strip(),
        tags=read_tags(fields.get("tags"), path),
        description=str(fields.get("description") or ""),
        emoji=str(fields.get("emoji") or ""),
    )


def find_hold(content: bytes, path: str) -> str | None:
    """The field by which the owner holds this draft back. `to_markdown` writes no such field."""
    fields, body = _split(content, path)
    marks = [f"{key}: {value}" for key, value in fields.items() if forbids_publishing(key, value)]
    return next(iter([*marks, *(mark[0].strip() for mark in _stray_holds(body))]), None)


def _stray_holds(body: str) -> Iterator[re.Match[str]]:
    """The holding fields that were typed just outside the `---` lines, and so open the body."""
    position = 0
    while position < len(body) and (line := _OPENING_LINE.match(body, position)):
        position = line.end()
        if (
            line["key"]
            and len(line["value"].split()) < 3
            and forbids_publishing(line["key"], line["value"])
        ):
            yield line


def _split(content: bytes, path: str) -> tuple[dict[str, object], str]:
    return frontmatter.split_typed(decode(content, path).text, path, _KEYS)
