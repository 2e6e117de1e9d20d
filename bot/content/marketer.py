"""One run of the Marketer. Each article is saved as soon as it is written."""

import re
import unicodedata
import uuid
from datetime import date, datetime

from bot.content import queue
from bot.content.plans import Plan, Topic, latest_plan, period_start
from bot.content.queue import Entry, format_draft
from bot.content.stock import Stock, StockItem
from bot.content.topic_tasks import as_now, topics_on, written_tasks
from bot.content.writing import MARKETER, ArticleRequest, write_article
from bot.errors import CountersignError, Refused
from bot.gate.outcomes import record_stale
from bot.platforms.base import Article
from bot.proposals import record
from bot.proposals.record import Proposal
from bot.run_context import RunContext, require_run_ended
from bot.store.snapshot import Snapshot, Transaction
from bot.tasks.machine import Operation
from bot.tasks.service import TaskService
from bot.tasks.task import Task
from bot.text import escape
from bot.text.assigned_secrets import REMOVED
from bot.text.titles import slug

# JOINED: What is left to write, and which locked topics are ready to be called done.


def unwritten(run: RunContext, state: Snapshot, plan: Plan, desk: TaskService) -> list[Topic]:
    """What this run may write, in priority order."""
    entries = queue.since(state, run.domain, period_start(run.domain, plan.day))
    # From the next day, a locked topic is written again if it changed or its draft was cancelled.
    written = {e.topic.id for e in entries if not e.topic.locked or e.id.startswith(str(run.day))}
    planned = as_now(plan.topics, desk.board(state), run.domain.name)
    written |= queue.unreadable_topics(state, run.domain, [topic.id for topic in planned])
    done = written_tasks(state, run.domain, planned)
    topics = [topic for topic in planned if topic.id not in written and topic.task not in done]
    if run.domain.settings.cadence == "weekly":
        return topics
    return [] if any(entry.id.startswith(str(run.day)) for entry in entries) else topics[:1]


def propose_completions(run: RunContext, desk: TaskService) -> None:
    """A locked topic is done when its owner says so. Each is asked about once."""
    state = run.workspace.store.read()
    board = desk.board(state)
    locked = [t for t in topics_on(board, run.domain.name) if t.task in board.locked]
    done = written_tasks(state, run.domain, locked) if locked else set()
    for name in (topic.task for topic in locked if topic.task and topic.task in done):
        if not any(_covers(asked, board.locked[name]) for asked in record.of_task(state, name)):
            with run.isolated():
                desk.perform(
                    Operation(
                        MARKETER, "propose", name, action="complete", reason="Its draft is written."
                    )
                )
                run.notes.append(f"Asked you to mark the locked task {name} as done.")


def withdraw_completion(state: Transaction, task: str, now: datetime) -> None:
    """Once its draft is cancelled, approving that request would archive a topic with no article."""
    for asked in record.of_task(state, task):
        if asked.task and (asked.task.action, asked.task.by) == ("complete", str(MARKETER)):
            record_stale(state, asked, at=now, why="its draft was cancelled")


def _covers(asked: Proposal, task: Task) -> bool:
    """Whether asking now would only repeat this proposal, or pile on top of it."""
    assert asked.task
    is_same = (asked.task.action, asked.task.content) == ("complete", task)
    return asked.status == "open" or (asked.status == "rejected" and is_same)


# JOINED: Saves a finished article: its draft, its slot, its log entry and its announcement.


def enqueue(
    run: RunContext,
    state: Transaction,
    plan: Plan,
    topic: Topic,
    article: Article,
    sources: list[str],
    remarks: list[str],
) -> Entry:
    domain, now = run.domain, run.workspace.now()
    entry = Entry(
        id=f"{run.day}-{slug(topic.id)}",
        slot=queue.free_slot(domain, queue.waiting(state, domain), now),
        title=article.title,
        topic=topic,
        planned=plan.day,
        slug=article.slug,
    )
    queue.save(state, domain, entry)
    state.write(queue.draft_path(domain, entry.id), format_draft(article, sources))
    log = f"{domain.data}/marketer-{run.day}.md"
    lines = [
        f"\n## {escape.markdown_line(article.title)}\n",
        f"- Topic: {escape.markdown_line(topic.title)}, from the plan of {plan.day}",
        f"- Draft: `drafts/{entry.id}.md`, for {entry.slot:%Y-%m-%d %H:%M %Z}",
        *(f"- Source: {escape.markdown_link(url)}" for url in sources),
        *(f"- {escape.markdown_line(remark, 400)}" for remark in remarks),
    ]
    opening = state.read(log) or f"# Drafts for {domain.name}, {run.day}\n".encode()
    state.write(log, opening + "\n".join([*lines, ""]).encode(errors="replace"))
    state.index.announce(f"draft {domain.name} {entry.id}", announcement(run, entry, remarks), now)
    return entry


def announcement(run: RunContext, entry: Entry, remarks: list[str]) -> str:
    domain = run.domain
    fate = {
        "off": "Publishing is off; its slot is",
        "draft": "It is sent as a draft",
        "live": "It goes live",
    }
    return (
        f"Draft for {domain.name}: {entry.title}\n"
        f"{fate[domain.settings.publish]} {entry.slot:%a %Y-%m-%d %H:%M %Z}.\n"
        f"Edit: {run.workspace.hosting.edit_link(queue.draft_path(domain, entry.id))}\n"
        f"Cancel: countersign queue cancel {domain.name}/{entry.id}"
    ) + "".join(f"\n{remark}" for remark in remarks)


def is_full(run: RunContext, state: Snapshot) -> bool:
    queued = [entry for entry in queue.waiting(state, run.domain) if entry.status == "queued"]
    return len(queued) >= run.workspace.settings.marketer.max_waiting


def address(title: str) -> str:
    """A slug as Zenn wants it: 12 to 50 plain characters, unique among all its users."""
    words = re.findall(
        r"[a-z0-9]+",
        unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower(),
    )
    return "-".join(filter(None, ["-".join(words)[:36].rstrip("-"), uuid.uuid4().hex[:12]]))


_LONGEST_NOTES = 40_000
# These are about one article. Anything else would fail the next one in the same way, at a price.
_OF_ONE_ARTICLE = ("submission-rejected", "model-refused", "reply-cut-off", "bad-input", "cost-cap")


def write(run: RunContext) -> None:
    workspace, domain = run.workspace, run.domain
    state = workspace.store.read()
    require_run_ended(run, state, "strategist")
    plan = latest_plan(state, domain, _last_day_of_plans(run))
    desk = TaskService(workspace)
    topics = unwritten(run, state, plan, desk) if plan else []
    if private := Stock(workspace.binding, domain.name).private_among(t.id for t in topics):
        run.notes.append(f"Planned topics left out, as their notes are private: {len(private)}.")
        topics = [topic for topic in topics if topic.id not in private]
    run.result["drafts"] = []
    if not workspace.settings.model.for_role("marketer"):
        run.skip("no-model", "Writing needs a model, and the setting is none.")
    elif not plan or not topics:
        run.skip("nothing-to-write", "No planned topic is waiting to be written.")
    elif plan.day < period_start(domain, run.day):
        what = f"the newest plan is from {plan.day}, and a newer one is due"
        raise Refused(what, remedy="Run `countersign plan` first.", reason="stale-plan")
    else:
        _write_all(run, plan, topics, desk)
    if not run.dry_run:
        propose_completions(run, desk)


def _last_day_of_plans(run: RunContext) -> date:
    """A scheduled run stands for Monday's slot, even when the week's plan came on Tuesday."""
    today = run.workspace.today()
    is_same_period = period_start(run.domain, today) <= run.day
    return today if is_same_period and not run.is_replay else run.day


def _write_all(run: RunContext, plan: Plan, topics: list[Topic], desk: TaskService) -> None:
    for topic in topics:
        if is_full(run, run.workspace.store.read()):
            said = f"{run.workspace.settings.marketer.max_waiting} drafts are waiting already."
            run.notes.append(said)
            run.skipped = None if run.result["drafts"] else "queue-full"
            return
        if run.dry_run:
            run.notes.append(f"Would write: {topic.title}")
            continue
        run.progress(f"writing {topic.title}")
        try:
            _write_one(run, plan, topic, desk)
        except CountersignError as error:
            error.where = error.where or f"“{topic.title}”"
            run.failures.append(error)
            if error.reason not in _OF_ONE_ARTICLE:
                return


def _write_one(run: RunContext, plan: Plan, topic: Topic, desk: TaskService) -> None:
    earlier = queue.of_topics(run.workspace.store.read(), run.domain, [topic.id])
    taken = tuple(entry.title for entry in earlier if entry.status != "cancelled")
    notes, remarks = _material(Stock(run.workspace.binding, run.domain.name).read(topic.id))
    commission = ArticleRequest(
        topic, run.domain.settings, plan.requirements, address(topic.title), taken, notes
    )
    submission = write_article(run, commission, desk)
    article = commission.article(submission)

    def save(state: Transaction) -> Entry | None:
        if topic not in unwritten(run, state, plan, desk) or is_full(run, state):
            return None
        if topic.task and not topic.locked:
            desk.apply(
                state, Operation(MARKETER, "done", topic.task, reason="Its draft is written.")
            )
        return enqueue(run, state, plan, topic, article, submission.sources, remarks)

    entry = run.workspace.store.transact(f"Queue a draft for {run.domain.name}", save)
    if not entry:
        run.notes.append(
            f"Another run got there first, or its task changed; not queued: {topic.title}"
        )
        return
    run.result["drafts"].append(entry.model_dump(mode="json", include={"id", "title", "slot"}))
    run.notes.append(announcement(run, entry, remarks))


def _material(note: StockItem | None) -> tuple[str, list[str]]:
    """The text that the model is given, and what the owner must be told was left out of it."""
    if not note:
        return "", []
    text, remarks = note.text[:_LONGEST_NOTES], []
    if removed := text.count(REMOVED):
        remarks.append(f"Secrets removed from the note {note.id} before writing: {removed}.")
    if text != note.text:
        remarks.append(
            f"The note {note.id} was cut: only its first {_LONGEST_NOTES:,} of "
            f"{len(note.text):,} characters were used. Split it to use the rest."
        )
        text += "\n\n[The note is cut here. Don't guess how it goes on.]"
    return text, remarks
