"""Adds rows to a domain's metrics. Lines are only ever appended."""

import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date
from itertools import groupby

from bot.rules.history import History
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

    def to_line(self) -> bytes:
        row = asdict(self) | {"date": self.date.isoformat()}
        text = json.dumps(row, ensure_ascii=False, separators=(",", ":"))
        return f"{text}\n".encode(errors="replace")


def append(
    state: Transaction, domain: Domain, readings: Sequence[Reading], *, imported: bool = False
) -> int:
    """Gives the number of rows that said something new.

    An import only fills in what is unknown. A fresh reading replaces that day's known values.
    """
    months = sorted({f"{reading.date:%Y-%m}" for reading in readings})
    stored = domain.history(state) if imported else history_of_months(state, domain, months)
    rows = sorted(_news(stored, readings, imported), key=lambda reading: reading.date)
    for month, group in groupby(rows, key=lambda reading: f"{reading.date:%Y-%m}"):
        _write(state, domain, month, [reading.to_line() for reading in group])
    return len(rows)


def history_of_months(state: Snapshot, domain: Domain, months: Iterable[str]) -> History:
    """From the store's files for these months (`YYYY-MM`) alone, so its cost doesn't grow."""
    paths = [path for month in months for path in _files_of(state, domain, month)]
    files = ((path, decode_lines(io.BytesIO(data), path)) for path, data in state.stream(paths))
    return read_history(files, domain.workspace_settings.zone, domain.counters)


def _news(stored: History, readings: Iterable[Reading], imported: bool) -> list[Reading]:
    items = {item.id: item for item in stored.items}
    days = {name: set(item.days) for name, item in items.items()}
    news = []
    for reading in {(each.date, each.id): each for each in readings}.values():
        if reading.date not in days.get(reading.id, ()):
            news.append(reading)
            continue
        item = items[reading.id]
        known = item.at(reading.date) or {}
        merged = {}
        for name in _COUNTERS:
            old, new = known[name], getattr(reading, name)
            merged[name] = old if new is None or (imported and old is not None) else new
        if imported:  # a null leaves the stored details as they are
            reading = replace(
                reading,
                title=item.title or reading.title,
                published_at=None if item.published else reading.published_at,
                tags=item.tags or reading.tags,
            )
        if merged != known:
            news.append(Reading(**asdict(reading) | merged))
    return news


def _files_of(state: Snapshot, domain: Domain, month: str) -> list[str]:
    return domain.files(state, f"article-performance-{month}*.jsonl")


def _write(state: Transaction, domain: Domain, month: str, lines: Iterable[bytes]) -> None:
    stem = f"{domain.data}/article-performance-{month}"
    paths = _files_of(state, domain, month) or [f"{stem}.jsonl"]
    content = bytearray(_appendable(state.read(paths[-1]) or b"", paths[-1]))
    for line in lines:
        if content and len(content) + len(line) > MAX_FILE_BYTES:
            state.write(paths[-1], bytes(content))
            paths.append(f"{stem}_{len(paths) + 1:03}.jsonl")  # sorts after the month's first file
            content.clear()
        content += line
    state.write(paths[-1], bytes(content))


def _appendable(content: bytes, path: str) -> bytes:
    """A file that someone saved in another encoding must not get UTF-8 added to its end."""
    if not content.isascii() or b"\0" in content:
        lines = "\n".join(decode_lines(io.BytesIO(content), path))
        content = lines.encode()
    return content if content.endswith(b"\n") or not content else content + b"\n"
