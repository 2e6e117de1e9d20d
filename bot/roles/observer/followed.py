"""The articles whose views come from GA4, which knows only paths.

They are remembered because a feed forgets its older entries, and a platform can be down.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, time

from pydantic import TypeAdapter, ValidationError

from bot.errors import InputError
from bot.platforms.sources.seen import Seen, page_of
from bot.rules.history import History
from bot.store.snapshot import Snapshot, Transaction
from bot.text.decode import decode
from bot.workspace.domain import Domain

_FORMAT = TypeAdapter(list[Seen])


def load(state: Snapshot, domain: Domain) -> list[Seen] | None:
    """None if the file is damaged. It is then set aside."""
    path = _path(domain)

    def parse(path: str) -> list[Seen]:
        try:
            return _FORMAT.validate_json(decode(state.require(path), path).text)
        except ValidationError as error:
            raise InputError(
                f"it isn't a list of articles ({error.errors()[0]['msg']})",
                remedy="Restore it from the state branch's history, or delete it.",
            ) from None

    return state.load_each([path], parse).get(path) if state.exists(path) else []


def save(state: Transaction, domain: Domain, articles: Iterable[Seen]) -> None:
    bare = [replace(seen, views=None, reactions=None, comments=None) for seen in articles]
    bare.sort(key=lambda seen: seen.id)
    state.write(_path(domain), _FORMAT.dump_json(bare, indent=1, exclude_defaults=True) + b"\n")


def in_history(history: History, domain: Domain) -> list[Seen]:
    """The rows whose id is a path, as a blog's imported ones are."""
    midnight = time(tzinfo=domain.workspace_settings.zone)
    return [
        Seen(
            id=item.id,
            title=item.title,
            url="",
            path=item.id,
            published_at=datetime.combine(item.published, midnight) if item.published else None,
            tags=item.tags,
        )
        for item in history.items
        if item.id.startswith("/")
    ]


def merge(*oldest_first: Iterable[Seen]) -> list[Seen]:
    """One article a page, with its latest details under the id that its history began with."""
    merged: dict[str, Seen] = {}
    for articles in oldest_first:
        for seen in articles:
            page = page_of(seen.path)
            merged[page] = replace(seen, id=merged.get(page, seen).id)
    return list(merged.values())


def _path(domain: Domain) -> str:
    return f"{domain.data}/followed.json"
