"""One run of the Marketer. Each article is saved as soon as it is written."""

from datetime import date

from bot.content import queue
from bot.content.plans import Plan, Topic, latest_plan, period_start
from bot.content.queue import Entry
from bot.content.stock import Stock, StockItem
from bot.errors import CountersignError, Refused
from bot.proposals.task_desk import Desk
from bot.roles.handoff import require_ended
from bot.roles.marketer.backlog import propose_completions, unwritten
from bot.roles.marketer.checking import Commission
from bot.roles.marketer.queueing import address, announcement, enqueue, is_full
from bot.roles.marketer.writing import MARKETER, write_article
from bot.roles.shift import Shift
from bot.store.snapshot import Transaction
from bot.tasks.machine import Operation
from bot.text.assigned_secrets import REMOVED

_LONGEST_NOTES = 40_000
# These are about one article. Anything else would fail the next one in the same way, at a price.
_OF_ONE_ARTICLE = ("submission-rejected", "model-refused", "reply-cut-off", "bad-input", "cost-cap")


def write(shift: Shift) -> None:
    workspace, domain = shift.workspace, shift.domain
    state = workspace.store.read()
    require_ended(shift, state, "strategist")
    plan = latest_plan(state, domain, _last_day_of_plans(shift))
    desk = Desk(workspace)
    topics = unwritten(shift, state, plan, desk) if plan else []
    if private := Stock(workspace.binding, domain.name).private_among(t.id for t in topics):
        shift.notes.append(f"Planned topics left out, as their notes are private: {len(private)}.")
        topics = [topic for topic in topics if topic.id not in private]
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
        propose_completions(shift, desk)


def _last_day_of_plans(shift: Shift) -> date:
    """A scheduled run stands for Monday's slot, even when the week's plan came on Tuesday."""
    today = shift.workspace.today()
    is_same_period = period_start(shift.domain, today) <= shift.day
    return today if is_same_period and not shift.is_replay else shift.day


def _write_all(shift: Shift, plan: Plan, topics: list[Topic], desk: Desk) -> None:
    for topic in topics:
        if is_full(shift, shift.workspace.store.read()):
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
    earlier = queue.of_topics(shift.workspace.store.read(), shift.domain, [topic.id])
    taken = tuple(entry.title for entry in earlier if entry.status != "cancelled")
    notes, remarks = _material(Stock(shift.workspace.binding, shift.domain.name).read(topic.id))
    commission = Commission(
        topic, shift.domain.settings, plan.requirements, address(topic.title), taken, notes
    )
    submission = write_article(shift, commission, desk)
    article = commission.article(submission)

    def save(state: Transaction) -> Entry | None:
        if topic not in unwritten(shift, state, plan, desk) or is_full(shift, state):
            return None
        if topic.task and not topic.locked:
            desk.apply(
                state, Operation(MARKETER, "done", topic.task, reason="Its draft is written.")
            )
        return enqueue(shift, state, plan, topic, article, submission.sources, remarks)

    entry = shift.workspace.store.transact(f"Queue a draft for {shift.domain.name}", save)
    if not entry:
        shift.notes.append(
            f"Another run got there first, or its task changed; not queued: {topic.title}"
        )
        return
    shift.result["drafts"].append(entry.model_dump(mode="json", include={"id", "title", "slot"}))
    shift.notes.append(announcement(shift, entry, remarks))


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
