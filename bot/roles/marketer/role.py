"""One run of the Marketer. Each article is saved as soon as it is written."""

import re
import unicodedata
import uuid

from bot.content import drafts, queue
from bot.content.plans import Plan, Topic, latest_plan, period_start
from bot.content.queue import Entry
from bot.content.titles import slug
from bot.content.topic_tasks import as_now, topics_on, written_tasks
from bot.errors import CountersignError, Refused
from bot.platforms.article import Article
from bot.proposals import registry
from bot.proposals.record import Proposal
from bot.proposals.task_desk import Desk
from bot.roles.handoff import require_ended
from bot.roles.marketer.checking import Commission
from bot.roles.marketer.writing import MARKETER, write_article
from bot.roles.shift import Shift
from bot.store.snapshot import Snapshot, Transaction
from bot.tasks.machine import Operation
from bot.tasks.task import Task
from bot.text import escape

# These are about one article. Anything else would fail the next one in the same way, at a price.
_OF_ONE_ARTICLE = ("submission-rejected", "model-refused", "reply-cut-off", "bad-input", "cost-cap")


def write(shift: Shift) -> None:
    workspace, domain = shift.workspace, shift.domain
    state = workspace.store.read()
    require_ended(shift, state, "strategist")
    plan = latest_plan(state, domain, shift.day)
    desk = Desk(workspace)
    topics = _unwritten(shift, state, plan, desk) if plan else []
    shift.result["drafts"] = []
    if not workspace.settings.model.for_role("marketer"):
        shift.skip("no-model", "Writing needs a model, and the setting is none.")
    elif not plan or not topics:
        shift.skip("nothing-to-write", "No planned topic is waiting to be written.")
    elif plan.day < period_start(domain, shift.day):
        what = f"the newest plan is from {plan.day}, and a newer one is due"
        raise Refused(what, remedy="Run `countersign plan` first.", reason="stale-plan")
    else:
        _write_all(shift, plan, topics, desk)
    if not shift.dry_run:
        _propose_completions(shift, desk)


def _write_all(shift: Shift, plan: Plan, topics: list[Topic], desk: Desk) -> None:
    for topic in topics:
        if _is_full(shift, shift.workspace.store.read()):
            said = f"{shift.workspace.settings.marketer.max_waiting} drafts are waiting already."
            shift.notes.append(said)
            shift.skipped = None if shift.result["drafts"] else "queue-full"
            return
        if shift.dry_run:
            shift.notes.append(f"Would write: {topic.title}")
            continue
        shift.progress(f"writing {topic.title}")
        try:
            _write_one(shift, plan, topic, desk)
        except CountersignError as error:
            error.where = error.where or f"“{topic.title}”"
            shift.failures.append(error)
            if error.reason not in _OF_ONE_ARTICLE:
                return


def _write_one(shift: Shift, plan: Plan, topic: Topic, desk: Desk) -> None:
    commission = Commission(topic, shift.domain.settings, plan.requirements, _address(topic.title))
    submission = write_article(shift, commission, desk)
    article = commission.article(submission)

    def enqueue(state: Transaction) -> Entry | None:
        if topic not in _unwritten(shift, state, plan, desk) or _is_full(shift, state):
            return None
        if topic.task and not topic.locked:
            desk.apply(
                state, Operation(MARKETER, "done", topic.task, reason="Its draft is written.")
            )
        return _enqueue(shift, state, plan, topic, article, submission.sources)

    entry = shift.workspace.store.transact(f"Queue a draft for {shift.domain.name}", enqueue)
    if not entry:
        shift.notes.append(
            f"Another run got there first, or its task changed; not queued: {topic.title}"
        )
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


def _unwritten(shift: Shift, state: Snapshot, plan: Plan, desk: Desk) -> list[Topic]:
    """What this run may write, in priority order."""
    entries = queue.since(state, shift.domain, period_start(shift.domain, plan.day))
    # From the next day, a locked topic is written again if it changed or its draft was cancelled.
    written = {e.topic.id for e in entries if not e.topic.locked or e.id.startswith(str(shift.day))}
    planned = as_now(plan.topics, desk.board(state), shift.domain.name)
    done = written_tasks(state, shift.domain, planned)
    topics = [topic for topic in planned if topic.id not in written and topic.task not in done]
    if shift.domain.settings.cadence == "weekly":
        return topics
    return [] if any(entry.id.startswith(str(shift.day)) for entry in entries) else topics[:1]


def _propose_completions(shift: Shift, desk: Desk) -> None:
    """A locked topic is done when its owner says so. Each is asked about once."""
    state = shift.workspace.store.read()
    board = desk.board(state)
    locked = [t for t in topics_on(board, shift.domain.name) if t.task in board.locked]
    done = written_tasks(state, shift.domain, locked) if locked else set()
    for name in (topic.task for topic in locked if topic.task and topic.task in done):
        if not any(_covers(asked, board.locked[name]) for asked in registry.of_task(state, name)):
            with shift.isolated():
                desk.perform(
                    Operation(
                        MARKETER, "propose", name, action="complete", reason="Its draft is written."
                    )
                )
                shift.notes.append(f"Asked you to mark the locked task {name} as done.")


def _covers(asked: Proposal, task: Task) -> bool:
    """Whether asking now would only repeat this proposal, or pile on top of it."""
    assert asked.task
    is_same = (asked.task.action, asked.task.content) == ("complete", task)
    return asked.status == "open" or (asked.status == "rejected" and is_same)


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
