"""One run of the Marketer. Each article is saved as soon as it is written."""

import re
import unicodedata
import uuid

from bot.content import drafts, queue
from bot.content.plans import Plan, Topic, latest_plan, period_start
from bot.content.queue import Entry
from bot.content.titles import slug
from bot.errors import CountersignError, Refused
from bot.platforms.article import Article
from bot.roles.handoff import require_ended
from bot.roles.marketer.checking import Commission
from bot.roles.marketer.writing import write_article
from bot.roles.shift import Shift
from bot.store.snapshot import Snapshot, Transaction
from bot.text import escape

# These are about one article. Anything else would fail the next one in the same way, at a price.
_OF_ONE_ARTICLE = ("submission-rejected", "model-refused", "reply-cut-off", "bad-input", "cost-cap")


def write(shift: Shift) -> None:
    workspace, domain = shift.workspace, shift.domain
    state = workspace.store.read()
    require_ended(shift, state, "strategist")
    plan = latest_plan(state, domain, shift.day)
    topics = _unwritten(shift, state, plan) if plan else []
    shift.result["drafts"] = []
    if not workspace.settings.model.for_role("marketer"):
        shift.skip("no-model", "Writing needs a model, and the setting is none.")
    elif not plan or not topics:
        shift.skip("nothing-to-write", "No planned topic is waiting to be written.")
    elif plan.day < period_start(domain, shift.day):
        what = f"the newest plan is from {plan.day}, and a newer one is due"
        raise Refused(what, remedy="Run `countersign plan` first.", reason="stale-plan")
    else:
        _write_all(shift, plan, topics)


def _write_all(shift: Shift, plan: Plan, topics: list[Topic]) -> None:
    for topic in topics:
        if _is_full(shift, shift.workspace.store.read()):
            said = f"{shift.workspace.settings.marketer.max_waiting} drafts are waiting already."
            shift.notes.append(said)
            shift.skipped = None if shift.result["drafts"] else "queue-full"
            return
        if shift.dry_run:
            shift.notes.append(f"Would write: {topic.title}")
            continue
        try:
            _write_one(shift, plan, topic)
        except CountersignError as error:
            error.where = error.where or f"“{topic.title}”"
            shift.failures.append(error)
            if error.reason not in _OF_ONE_ARTICLE:
                return


def _write_one(shift: Shift, plan: Plan, topic: Topic) -> None:
    commission = Commission(topic, shift.domain.settings, plan.requirements, _address(topic.title))
    submission = write_article(shift, commission)
    article = commission.article(submission)

    def enqueue(state: Transaction) -> Entry | None:
        if topic not in _unwritten(shift, state, plan) or _is_full(shift, state):
            return None
        return _enqueue(shift, state, plan, topic, article, submission.sources)

    entry = shift.workspace.store.transact(f"Queue a draft for {shift.domain.name}", enqueue)
    if not entry:
        shift.notes.append(f"Another run got there first, so this wasn't queued: {topic.title}")
        return
    shift.result["drafts"].append(entry.model_dump(mode="json", include={"id", "title", "slot"}))
    shift.notes.append(_announcement(shift, entry))


def _enqueue(
    shift: Shift, state: Transaction, plan: Plan, topic: Topic, article: Article, sources: list[str]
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
    ]
    opening = state.read(log) or f"# Drafts for {domain.name}, {shift.day}\n".encode()
    state.write(log, opening + "\n".join([*lines, ""]).encode(errors="replace"))
    state.index.announce(f"draft {domain.name} {entry.id}", _announcement(shift, entry), now)
    return entry


def _announcement(shift: Shift, entry: Entry) -> str:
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
    )


def _unwritten(shift: Shift, state: Snapshot, plan: Plan) -> list[Topic]:
    """What this run may write, in priority order."""
    entries = queue.since(state, shift.domain, period_start(shift.domain, plan.day))
    written = {entry.topic.id for entry in entries}
    topics = [topic for topic in plan.topics if topic.id not in written]
    if shift.domain.settings.cadence == "weekly":
        return topics
    return [] if any(entry.id.startswith(str(shift.day)) for entry in entries) else topics[:1]


def _is_full(shift: Shift, state: Snapshot) -> bool:
    queued = [entry for entry in queue.waiting(state, shift.domain) if entry.status == "queued"]
    return len(queued) >= shift.workspace.settings.marketer.max_waiting


def _address(title: str) -> str:
    """A slug as Zenn wants it: 12 to 50 plain characters, unique among all its users."""
    words = re.findall(
        r"[a-z0-9]+",
        unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower(),
    )
    return "-".join(filter(None, ["-".join(words)[:36].rstrip("-"), uuid.uuid4().hex[:12]]))
