"""What the owner must be told about a plan. No I/O."""

from collections.abc import Iterator, Sequence

from bot.content.plans import Topic
from bot.roles.strategist.situation import Situation
from bot.rules.caveats import caveats
from bot.rules.logs import Decision, LoggedRule

_MOST_NAMED = 20


def warnings_on(
    situation: Situation, topics: Sequence[Topic], rules: Sequence[LoggedRule]
) -> Iterator[str]:
    domain, newest = situation.domain, situation.history.last_day
    limit = domain.workspace_settings.strategist.stale_after_days
    if newest and (situation.day - newest).days > limit:
        yield f"The metrics are stale: the newest are from {newest}."
    elif not newest and domain.settings.metric_sources:
        yield "There are no metrics yet, so the stock is in name order."
    yield from caveats(situation.history, situation.evaluations)
    stock = f"domains/{domain.name}/stock/"
    if len(topics) < domain.settings.topics:
        short = f"{len(topics)} of {domain.settings.topics} topics"
        yield f"The stock has only {short}. Add to {stock}."
    if again := [t.id for t in topics if t not in situation.fixed and situation.was_used(t.id)]:
        yield f"These notes have been used before: {', '.join(again)}. Add to {stock}."
    for topic in situation.kept:
        if topic.locked:
            yield f"{topic.task} is written, and holds a place until you complete or change it."
    for rule in rules:
        if rule.decision == Decision.UNSATISFIABLE:
            yield f"The stock leaves no way to meet {rule.id}; this is the closest plan."


def left_out_of_stock(situation: Situation) -> Iterator[str]:
    """Says which files weren't used. Private notes are only counted: a name can tell too much."""
    if unread := situation.unread:
        more = f" and {len(unread) - _MOST_NAMED} more" if len(unread) > _MOST_NAMED else ""
        names = ", ".join(sorted(unread, key=_is_picture)[:_MOST_NAMED])
        yield f"Only .md files in the stock are read, so these weren't: {names}{more}."
    if situation.private_notes:
        yield f"Notes left out as private or marked not to publish: {situation.private_notes}."


def _is_picture(name: str) -> bool:
    return name.lower().endswith((".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp"))
