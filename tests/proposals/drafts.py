"""Proposals made straight from an edit, for tests that aren't about the Evolver."""

from contextlib import closing
from datetime import UTC, datetime

from bot.errors import Refused
from bot.proposals import filing
from bot.proposals.admission import themes_of
from bot.proposals.patch import Change, Patch, read_base
from bot.proposals.record import Proposal
from bot.proposals.strategy_kind import StrategyKind
from bot.settings.schema import Settings
from bot.workspace.domain import Domain
from tests.support.samples import PATH, STRATEGY

KIND = StrategyKind(Domain("blog", Settings()))
NOW = datetime(2026, 6, 27, 9, 10, tzinfo=UTC)
REPAIR = ("basis: published", "basis: gained")
TITLES = ("Avoid questions.", "Ask a question when it helps.")
TOPICS = ("Pick five topics a week.", "Pick four topics a week.")


def encoded(text):
    return text.encode() if isinstance(text, str) else text


def change_of(*edits, text=STRATEGY):
    return Change.from_edits(PATH, encoded(text), edits)


def edited(*edits, text=STRATEGY):
    return change_of(*edits, text=text).after


def refusal(change):
    """The reason that the limits give, or None."""
    try:
        KIND.check(change)
    except Refused as refused:
        return refused.reason
    return None


def draft(*edits, text=STRATEGY, **fields):
    change = change_of(*edits, text=text)
    patch = Patch.of(change)
    themes = themes_of(*KIND.sides(change), patch)
    defaults = {
        "domain": "blog",
        "path": PATH,
        "title": "Make a small change",
        "theme": themes[0],
        "themes": themes,
        "base_commit": "c" * 40,
        "base_blob": "b" * 40,
        "opened": NOW,
        "patch": patch.content,
        "sections": {"Observation": "Something could be better."},
    }
    return Proposal(**defaults | fields)


def propose(site, edit=REPAIR, **fields):
    """Files it, and gives the stand-in's newest pull request if there is one."""
    with closing(site.open()) as workspace:
        base = read_base(workspace.forge, PATH)
        fields |= {"base_commit": base.commit, "base_blob": base.blob, "opened": site.now}
        filing.file(workspace, draft(edit, text=base.content, **fields), workspace.today())
    return site.repo.pulls[-1] if site.repo and site.repo.pulls else None
