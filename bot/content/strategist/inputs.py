"""The facts that a plan is made from. Code works them out; the model is only told them."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta

from bot.content import queue
from bot.content.plans import Topic, period_start
from bot.content.stock import Stock, StockItem
from bot.content.topic_tasks import topics_on, written_tasks
from bot.rules.evaluate import Evaluation, evaluate
from bot.rules.history import History
from bot.rules.requirement import Requirement
from bot.rules.strategy import Strategy
from bot.run_context import RunContext
from bot.store.snapshot import Snapshot
from bot.tasks.machine import Board
from bot.tasks.tools import other_tasks
from bot.text.titles import slug
from bot.workspace.domain import Domain

EXCLUSION = timedelta(days=30)


@dataclass(frozen=True)
class PlanInputs:
    domain: Domain
    day: date
    strategy: Strategy
    history: History
    evaluations: list[Evaluation]
    stock: list[StockItem]
    kept: list[Topic]
    """Written already from this period's plan. They stay in it, and count towards its rules."""
    locked: list[Topic]
    """Locked by the owner and not yet written. Every plan holds them, unchanged."""
    requested: list[Topic]
    """Added by the owner, and not locked. They lead the stock."""
    errands: list[str]
    recent: list[Topic]
    """Written in the last 30 days or still queued, oldest first."""
    excluded: list[str]
    """The titles of those and of all that was published in that time, newest first."""
    used_before: set[str]
    private: frozenset[str] = frozenset()
    """The ids of private notes. No other field holds anything of them, and they are never shown."""
    private_notes: int = 0
    unread: tuple[str, ...] = ()
    """The files in the stock that aren't notes."""

    def was_used(self, topic_id: str) -> bool:
        return slug(topic_id) in self.used_before

    @property
    def requirements(self) -> dict[str, Requirement]:
        """By rule id, for the rules in force."""
        rules = (evaluation.rule for evaluation in self.evaluations if evaluation.in_force)
        return {rule.id: rule.require for rule in rules if rule.require}

    @property
    def open_places(self) -> int:
        return max(self.domain.settings.topics - len(self.fixed), 0)

    @property
    def fixed(self) -> list[Topic]:
        return [*self.kept, *self.locked]


def gather(run: RunContext, state: Snapshot, board: Board) -> PlanInputs:
    domain, day = run.domain, run.day
    strategy = domain.strategy(run.workspace.binding)
    history = domain.history(state).until(day)
    entries = queue.since(state, domain, day - EXCLUSION)
    mine = topics_on(board, domain.name)
    notes = Stock(run.workspace.binding, domain.name)
    # A note that was moved into a private folder is still known to tasks and drafts by its old id.
    gone = {topic.id for topic in (*mine, *(e.topic for e in entries))} - notes.files.keys()
    stock, private = [], notes.private_among(gone)
    for note_id in notes.files:
        with run.isolated():  # one unreadable note doesn't cost the week its plan
            if item := notes.read(note_id):
                stock.append(item)
            else:
                private.add(note_id)
    in_doubt = queue.unreadable_topics(state, domain, notes.files, day - EXCLUSION)
    entries = [entry for entry in entries if entry.topic.id not in private]
    published = [i for i in history.items if i.published and i.published >= day - EXCLUSION]
    published.sort(key=lambda item: item.published or day, reverse=True)
    queued = [title for entry in reversed(entries) for title in (entry.title, entry.topic.title)]
    kept, held = fixed_topics(state, domain, day, board, private)
    by_hand = [t for t in mine if not board.open[t.task or ""].stock and t not in (*kept, *held)]
    return PlanInputs(
        domain=domain,
        day=day,
        strategy=strategy,
        history=history,
        evaluations=[evaluate(rule, history, day) for rule in strategy.rules],
        stock=[item for item in stock if item.id not in in_doubt],
        kept=kept,
        locked=held,
        requested=by_hand,
        errands=other_tasks(board, domain.name),
        recent=[entry.topic for entry in entries],
        excluded=list(dict.fromkeys([*queued, *(item.title for item in published)])),
        used_before=queue.ever_written(state, domain),
        private=frozenset(private),
        private_notes=len(private - gone),
        unread=tuple(notes.unread),
    )


def fixed_topics(
    state: Snapshot, domain: Domain, day: date, board: Board, private: Collection[str]
) -> tuple[list[Topic], list[Topic]]:
    """Those that are written, and those still to write that are locked or about to be."""
    start = period_start(domain, day)
    held = [t for t in topics_on(board, domain.name) if t.locked and t.id not in private]
    done = written_tasks(state, domain, held)
    usable = (e for e in queue.since(state, domain, start) if e.topic.id not in private)
    entries = (e for e in usable if start <= e.planned <= day)
    kept = [e.topic for e in entries if all(e.topic.task != topic.task for topic in held)]
    return [*kept, *(t for t in held if t.task in done)], [t for t in held if t.task not in done]
