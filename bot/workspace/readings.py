"""Adds rows to a domain's metrics. Lines are only ever appended."""

import io
import json
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import count, groupby

from bot.rules.history import History, Item
from bot.rules.metrics import read_history
from bot.store.snapshot import Snapshot, Transaction
from bot.text.decode import decode_lines
from bot.workspace.domain import Domain

MAX_FILE_BYTES = 20_000_000
_COUNTERS = ("views", "reactions", "comments")


@dataclass(frozen=True)
class Reading:
    """One article on the day it was read, with lifetime counters. None is unknown, never zero."""

    date: date
    id: str
    title: str | None = None
    published_at: str | None = None
    views: int | None = None
    reactions: int | None = None
    comments: int | None = None
    tags: tuple[str, ...] | None = None

    @property
    def counters(self) -> tuple[int | None, ...]:
        return self.views, self.reactions, self.comments

    def over(self, earlier: "Reading") -> "Reading":
        """As two lines of one day are read: the later wins, except where it is null."""
        return replace(earlier, **{k: v for k, v in vars(self).items() if v is not None})

    def contradicts(self, other: "Reading") -> bool:
        pairs = zip(self.counters, other.counters, strict=True)
        return any(None not in pair and pair[0] != pair[1] for pair in pairs)

    def to_json(self) -> dict[str, object]:
        return vars(self) | {"date": self.date.isoformat()}

    def to_line(self) -> bytes:
        text = json.dumps(self.to_json(), ensure_ascii=False, separators=(",", ":"))
        return f"{text}\n".encode(errors="replace")


def append(
    state: Transaction, domain: Domain, readings: Sequence[Reading], *, imported: bool = False
) -> int:
    """Gives the number of rows that said something new.

    An import only fills in what is unknown. A fresh reading replaces that day's known values.
    """
    months = sorted({f"{reading.date:%Y-%m}" for reading in readings})
    stored = domain.history(state) if imported else history_of_months(state, domain, months)
    rows = sorted(news(stored, readings, imported=imported), key=lambda reading: reading.date)
    for month, group in groupby(rows, key=lambda reading: f"{reading.date:%Y-%m}"):
        _write(state, domain, month, [reading.to_line() for reading in group])
    if imported and rows:
        state.delete(strips_path(domain))
    return len(rows)


def strips_path(domain: Domain) -> str:
    """What `status` has worked out from the weeks that have ended."""
    return f"{domain.data}/strips.json"


def history_of_months(state: Snapshot, domain: Domain, months: Iterable[str]) -> History:
    """From the store's files for these months (`YYYY-MM`) alone, so its cost doesn't grow."""
    paths = [path for month in months for path in _files_of(state, domain, month)]
    files = ((path, decode_lines(io.BytesIO(data), path)) for path, data in state.stream(paths))
    return read_history(files, domain.workspace_settings.zone, domain.counters)


def stored_reading(item: Item | None, day: date) -> Reading | None:
    """The counters of that very day, if the item was read on it."""
    if not item or item.days[bisect_right(item.days, day) - 1] != day:
        return None
    known = item.at(day) or {}
    views, reactions, comments = (known[name] for name in _COUNTERS)
    return Reading(day, item.id, views=views, reactions=reactions, comments=comments)


def news(stored: History, readings: Iterable[Reading], *, imported: bool) -> list[Reading]:
    """The lines that `append` would add."""
    items = {item.id: item for item in stored.items}
    lines = []
    for reading in _one_a_day(readings):
        known = stored_reading(items.get(reading.id), reading.date)
        if not known:
            lines.append(reading)
        elif imported:
            gaps = _without_known_details(reading, items[reading.id])
            if (line := known.over(gaps)) != known:
                lines.append(line)
        elif (line := reading.over(known)).counters != known.counters:
            lines.append(line)
    return lines


def _one_a_day(readings: Iterable[Reading]) -> Iterable[Reading]:
    merged: dict[tuple[date, str], Reading] = {}
    for reading in readings:
        key = reading.date, reading.id
        merged[key] = reading.over(merged[key]) if key in merged else reading
    return merged.values()


def _without_known_details(reading: Reading, item: Item) -> Reading:
    """A null leaves the stored details as they are."""
    return replace(
        reading,
        title=None if item.title else reading.title or None,
        published_at=None if item.published else reading.published_at or None,
        tags=None if any(row.tags is not None for row in item.details) else reading.tags,
    )


def _files_of(state: Snapshot, domain: Domain, month: str) -> list[str]:
    stem = f"article-performance-{month}"
    patterns = f"{stem}.jsonl", f"{stem}_[0-9][0-9][0-9].jsonl"
    return [path for pattern in patterns for path in domain.files(state, pattern)]


def _write(state: Transaction, domain: Domain, month: str, lines: Iterable[bytes]) -> None:
    stem = f"{domain.data}/article-performance-{month}"
    path = max(_files_of(state, domain, month), default=f"{stem}.jsonl")
    numbered = (f"{stem}_{number:03}.jsonl" for number in count(2))  # these sort after the first
    content = bytearray(_appendable(state.read(path) or b"", path))
    for line in lines:
        if content and len(content) + len(line) > MAX_FILE_BYTES:
            state.write(path, bytes(content))
            path = next(name for name in numbered if name > path)
            content.clear()
        content += line
    state.write(path, bytes(content))


def _appendable(content: bytes, path: str) -> bytes:
    """A file that someone saved in another encoding must not get UTF-8 added to its end."""
    if not content.isascii() or b"\0" in content:
        lines = "\n".join(decode_lines(io.BytesIO(content), path))
        content = lines.encode()
    return content if content.endswith(b"\n") or not content else content + b"\n"
