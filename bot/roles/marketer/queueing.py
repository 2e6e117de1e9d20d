"""Saves a finished article: its draft, its slot, its log entry and its announcement."""

import re
import unicodedata
import uuid

from bot.content import drafts, queue
from bot.content.plans import Plan, Topic
from bot.content.queue import Entry
from bot.content.titles import slug
from bot.platforms.article import Article
from bot.roles.shift import Shift
from bot.store.snapshot import Snapshot, Transaction
from bot.text import escape


def enqueue(
    shift: Shift,
    state: Transaction,
    plan: Plan,
    topic: Topic,
    article: Article,
    sources: list[str],
    remarks: list[str],
) -> Entry:
    domain, now = shift.domain, shift.workspace.now()
    entry = Entry(
        id=f"{shift.day}-{slug(topic.id)}",
        slot=queue.free_slot(domain, queue.waiting(state, domain), now),
        title=article.title,
        topic=topic,
        planned=plan.day,
        slug=article.slug,
    )
    queue.save(state, domain, entry)
    state.write(queue.draft_path(domain, entry.id), drafts.to_markdown(article, sources))
    log = f"{domain.data}/marketer-{shift.day}.md"
    lines = [
        f"\n## {escape.markdown_line(article.title)}\n",
        f"- Topic: {escape.markdown_line(topic.title)}, from the plan of {plan.day}",
        f"- Draft: `drafts/{entry.id}.md`, for {entry.slot:%Y-%m-%d %H:%M %Z}",
        *(f"- Source: {escape.markdown_link(url)}" for url in sources),
        *(f"- {escape.markdown_line(remark, 400)}" for remark in remarks),
    ]
    opening = state.read(log) or f"# Drafts for {domain.name}, {shift.day}\n".encode()
    state.write(log, opening + "\n".join([*lines, ""]).encode(errors="replace"))
    state.index.announce(
        f"draft {domain.name} {entry.id}", announcement(shift, entry, remarks), now
    )
    return entry


def announcement(shift: Shift, entry: Entry, remarks: list[str]) -> str:
    domain = shift.domain
    fate = {
        "off": "Publishing is off; its slot is",
        "draft": "It is sent as a draft",
        "live": "It goes live",
    }
    return (
        f"Draft for {domain.name}: {entry.title}\n"
        f"{fate[domain.settings.publish]} {entry.slot:%a %Y-%m-%d %H:%M %Z}.\n"
        f"Edit: {shift.workspace.hosting.edit_link(queue.draft_path(domain, entry.id))}\n"
        f"Cancel: countersign queue cancel {domain.name}/{entry.id}"
    ) + "".join(f"\n{remark}" for remark in remarks)


def is_full(shift: Shift, state: Snapshot) -> bool:
    queued = [entry for entry in queue.waiting(state, shift.domain) if entry.status == "queued"]
    return len(queued) >= shift.workspace.settings.marketer.max_waiting


def address(title: str) -> str:
    """A slug as Zenn wants it: 12 to 50 plain characters, unique among all its users."""
    words = re.findall(
        r"[a-z0-9]+",
        unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower(),
    )
    return "-".join(filter(None, ["-".join(words)[:36].rstrip("-"), uuid.uuid4().hex[:12]]))
