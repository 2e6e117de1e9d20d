"""The publishing queue: each draft's Markdown file, and the entry that holds its slot and status.

Waiting entries are in `queue/`, and published or cancelled ones in `queue/done/`. The owner may
edit a draft until its slot.
"""

import datetime as dt
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Literal

from bot.content.plans import Topic, task_fields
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
_KEYS = ("title", "description", "tags", "emoji", "sources")
_OPENING_LINE = re.compile(
    r"(?:#.*| {0,3}(?P<key>\w[\w -]*)(?P<colon>[:：=])(?P<value>[^#\n]*).*|[^\S\n]*)(?:\n|\Z)"
)


class Entry(Stored):
    """The stored record of one draft: when it is due, and what is known of sending it."""

    id: str
    """The entry's name, `DAY-TOPIC`, so that file names alone say when each topic was written."""
    status: Status = "queued"
    """`sent` means that the article was pushed to a repository, but isn't yet seen on the site."""
    slot: dt.datetime
    title: str
    topic: Topic
    planned: dt.date
    slug: str
    tried: list[str] = []
    """Each title that the article was sent under. It is saved first, for a rerun to look for."""
    attempted: dt.datetime | None = None
    """When the latest attempt to send the article began."""
    excerpts: list[str] = []
    """Pieces of the body from the latest attempt, by which a rerun recognises the post."""
    lookalikes: list[str] = []
    """The ids of other posts that already had those excerpts before the article was sent."""
    url: str | None = None
    sent: dt.datetime | None = None
    mode: str | None = None
    """The domain's `publish` setting when the article was sent."""


def draft_path(domain: Domain, entry_id: str) -> str:
    return f"{domain.data}/drafts/{entry_id}.md"


def waiting(state: Snapshot, domain: Domain) -> list[Entry]:
    """Lists the waiting entries in slot order. One whose draft was deleted reads as `cancelled`."""
    entries = _load(state, domain, _paths(state, f"{domain.data}/queue"))
    return sorted(entries, key=lambda entry: entry.slot)


def since(state: Snapshot, domain: Domain, day: dt.date) -> list[Entry]:
    """Lists the waiting entries and those written on or after `day`, oldest first."""
    entries = _load(state, domain, _paths_since(state, domain, day))
    return sorted(entries, key=lambda entry: (entry.id[:10], entry.slot))


def of_topics(state: Snapshot, domain: Domain, topic_ids: Collection[str]) -> list[Entry]:
    """Lists every entry for these topics, however old."""
    wanted = set(map(slug, topic_ids))
    paths = (path for path in _paths_since(state, domain) if _topic_of(path) in wanted)
    return _load(state, domain, paths)


def unreadable_topics(
    state: Snapshot, domain: Domain, topic_ids: Collection[str], day: dt.date = dt.date.min
) -> set[str]:
    """Returns the topics that have an unreadable entry since `day`, and so may be published."""
    by_slug = {slug(topic_id): topic_id for topic_id in topic_ids}
    paths = [path for path in _paths_since(state, domain, day) if _topic_of(path) in by_slug]
    return {by_slug[_topic_of(path)] for path in set(paths) - _read(state, paths).keys()}


def written_tasks(state: Snapshot, domain: Domain, topics: Sequence[Topic]) -> set[str | None]:
    """Returns the tasks of these topics that have a draft or post for their current fields."""
    entries = of_topics(state, domain, {topic.id for topic in topics})
    written = [(e.topic.task, task_fields(e.topic)) for e in entries if e.status != "cancelled"]
    return {t.task for t in topics if t.task and (t.task, task_fields(t)) in written}


def ever_written(state: Snapshot, domain: Domain) -> set[str]:
    """Returns the slug of the id of each topic whose entry has left the queue."""
    return set(map(_topic_of, _paths(state, f"{domain.data}/queue/done")))


def find(state: Snapshot, domain: Domain, entry_id: str) -> Entry | None:
    """Returns the waiting entry with this id, if there is one."""
    return next((entry for entry in waiting(state, domain) if entry.id == entry_id), None)


def save(state: Transaction, domain: Domain, entry: Entry) -> None:
    """Writes an entry, and moves it to `queue/done/` once it is published or cancelled."""
    path = f"{domain.data}/queue/{entry.id}.json"
    if entry.status in ("published", "cancelled"):
        state.delete(path)
        path = f"{domain.data}/queue/done/{entry.id}.json"
    state.write(path, entry.to_json())


def free_slot(domain: Domain, taken: Sequence[Entry], now: dt.datetime) -> dt.datetime:
    """Returns the Publisher's first free slot that leaves the owner time to read the draft."""
    settings = domain.workspace_settings
    slot = now + dt.timedelta(hours=settings.marketer.notice_hours)
    while True:
        slot = settings.schedule.publisher.next(slot, settings.zone)
        if all(entry.slot != slot or entry.status == "cancelled" for entry in taken):
            return slot


def postpone_late(
    state: Transaction, domain: Domain, skipped_ids: Collection[str], now: dt.datetime
) -> None:
    """Gives later slots to the entries that must move now that the current slot is used.

    The entries keep their order. A skipped entry, which is held or faulty, waits for the next slot
    and moves no other entry.
    """
    settings, previous = domain.workspace_settings, now
    for entry in (entry for entry in waiting(state, domain) if entry.status == "queued"):
        is_in_line = entry.id not in skipped_ids
        after = previous if is_in_line else now
        if entry.slot <= after:
            entry.slot = settings.schedule.publisher.next(after, settings.zone)
            save(state, domain, entry)
        if is_in_line:
            previous = entry.slot


def format_draft(article: Article, sources: Sequence[str]) -> str:
    """Writes an article as a draft's Markdown file. No field in the result can hold it back."""
    fields = {
        "title": article.title,
        "description": article.description,
        "tags": list(article.tags),
        "emoji": article.emoji,
        "sources": list(sources),
    }
    body = article.body.strip()
    for mark in reversed([*_hold_fields(body)]):  # an entity for the colon looks the same
        body = f"{body[: mark.start('colon')]}&#{ord(mark['colon'])};{body[mark.end('colon') :]}"
    return frontmatter.join({k: v for k, v in fields.items() if v}, f"{body}\n")


def parse_draft(content: bytes, path: str, slug: str) -> Article:
    """Reads a draft's file. Unknown fields are dropped, so `published: true` has no effect."""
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
    """Returns the field, such as `draft: true`, by which the owner holds a draft back."""
    fields, body = _split(content, path)
    marks = [f"{key}: {value}" for key, value in fields.items() if forbids_publishing(key, value)]
    return next(iter([*marks, *(mark[0].strip() for mark in _hold_fields(body))]), None)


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
    """Reads entries into a mapping by path. An entry that can't be read is set aside."""
    contents = state.read_all(paths)
    return state.load_each(contents, lambda path: _parse(contents[path], path))


def _parse(content: bytes, path: str) -> Entry:
    entry = Entry.from_json(decode_utf8(content, path).encode(), path)
    times = filter(None, (entry.slot, entry.attempted, entry.sent))
    if entry.id != PurePosixPath(path).stem or not all(time.tzinfo for time in times):
        remedy = "Keep `id` as the file's name, and give each time an offset such as Z."
        raise InputError("this queue entry can't be read", where=path, remedy=remedy)
    return entry


def _hold_fields(body: str) -> Iterator[re.Match[str]]:
    """Yields fields such as `draft: true` that were typed just below the front matter."""
    position = 0
    while position < len(body) and (line := _OPENING_LINE.match(body, position)):
        position = line.end()
        is_field = line["key"] and len(line["value"].split()) < 3
        if is_field and forbids_publishing(line["key"], line["value"]):
            yield line


def _split(content: bytes, path: str) -> tuple[dict[str, object], str]:
    return frontmatter.split_typed(decode(content, path).text, path, _KEYS)
