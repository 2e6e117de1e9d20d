"""`unchecked`: a threshold that stands only in prose, where no code can hold a plan to it."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date

from bot.rules import performance
from bot.rules.findings.criteria import states_criterion
from bot.rules.findings.finding import Evidence, Finding, Kind, quote, quote_all
from bot.rules.history import History
from bot.rules.prose import Sentence, fold
from bot.rules.rule import Rule
from bot.rules.strategy import Section, Strategy
from bot.text import escape


def unchecked(strategy: Strategy, history: History, as_of: date | None) -> Iterator[Finding]:
    lines = strategy.text.split("\n")
    criteria: dict[Section, list[Sentence]] = defaultdict(list)
    for sentence in strategy.sentences:
        section = strategy.section_at(sentence.first_line)
        if states_criterion(sentence.text, fold(section.title)):
            criteria[section].append(sentence)

    for section, sentences in criteria.items():
        if _has_rule(strategy, section):
            continue
        place = f"“{escape.line(section.title, 60)}”" if section.title else "The strategy"
        yield Finding(
            Kind.UNCHECKED,
            None,
            f"{place} sets a criterion in prose only, so nothing checks it. Add a rule block.",
            (*quote_all(strategy.source, lines, sentences), *_present_figures(history, as_of)),
        )
    for line in strategy.unmarked:
        yield Finding(
            Kind.UNCHECKED,
            None,
            "A code block reads like a rule, but nothing checks it. Open it with ```rule.",
            (quote(strategy.source, lines, line),),
        )


def _has_rule(strategy: Strategy, section: Section) -> bool:
    # A rule in a subsection counts, except under a page's title, which spans every section.
    if section.level > 1:
        return any(section.holds(block.first_line) for block in strategy.blocks)
    return any(strategy.section_at(block.first_line) == section for block in strategy.blocks)


def _present_figures(history: History, as_of: date | None) -> Iterator[Evidence]:
    if as_of is None:
        return
    window = performance.overall(history, as_of, days=Rule.window_weeks * 7)
    if present := window or performance.overall(history, as_of, days=None):
        figures = {
            "articles": present.articles,
            "views": present.views,
            "reactions": present.reactions,
            "comments": present.comments,
            "engagement": None if present.engagement is None else float(present.engagement),
            "reaction_rate": None
            if present.reaction_rate is None
            else float(present.reaction_rate),
        }
        known = {name: figure for name, figure in figures.items() if figure is not None}
        yield Evidence(present.describe(), figures=known)
