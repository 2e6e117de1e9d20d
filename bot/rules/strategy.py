"""`strategy.md`: the owner's prose in sections, and the rule blocks among it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from markdown_it.token import Token

from bot.errors import InputError
from bot.rules import prose
from bot.rules.fences import rule_fences, span, unmarked_fences
from bot.rules.fields import canonical
from bot.rules.history import CONTENT_COUNTERS, Counters
from bot.rules.rule import Rule, parse_rule
from bot.text.wording import quoted, suggestion
from bot.text.yaml import load_mapping

MAX_LENGTH = 500_000


@dataclass(frozen=True)
class RuleBlock:
    """Lines count from 1, and take in both fences."""

    rule: Rule
    first_line: int
    last_line: int
    keys: Mapping[str, tuple[str, int]]
    """For each key that is written out, its spelling and its line."""


@dataclass(frozen=True)
class Section:
    """A heading and all that is under it, subsections too. Text above any heading is level 0."""

    title: str
    level: int
    path: tuple[str, ...]
    first_line: int
    last_line: int

    def holds(self, line: int) -> bool:
        return self.first_line <= line <= self.last_line


@dataclass(frozen=True)
class Strategy:
    text: str
    source: str
    counters: Counters
    blocks: tuple[RuleBlock, ...]
    sections: tuple[Section, ...]
    sentences: tuple[prose.Sentence, ...]
    unmarked: tuple[int, ...]
    """The first lines of code blocks that read like rules but aren't marked as rules."""

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(block.rule for block in self.blocks)

    def rule(self, rule_id: str) -> Rule:
        return self.block(rule_id).rule

    def block(self, rule_id: str) -> RuleBlock:
        for block in self.blocks:
            if block.rule.id == rule_id:
                return block
        ids = [rule.id for rule in self.rules]
        remedy = suggestion(rule_id, ids) if ids else "Add a rule block first."
        raise InputError(f"there is no rule {quoted(rule_id)}", where=self.source, remedy=remedy)

    def section_at(self, line: int) -> Section:
        """The innermost section that the line is in."""
        return next(section for section in reversed(self.sections) if section.first_line <= line)


def parse_strategy(text: str, source: str, counters: Counters = CONTENT_COUNTERS) -> Strategy:
    if len(text) > MAX_LENGTH:
        problem = f"the strategy is over {MAX_LENGTH:,} characters long"
        raise InputError(problem, where=source, remedy="Move background notes to another file.")
    page = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    page = page.replace("\n\ufeff", "\n")  # files that were joined keep their marks
    lines = page.removesuffix("\n").split("\n")
    tokens = prose.parse_markdown(page)
    blocks = tuple(_block(fence, source, counters) for fence in rule_fences(tokens, lines, source))
    _refuse_duplicates(blocks, source)
    return Strategy(
        text=text,
        source=source,
        counters=counters,
        blocks=blocks,
        sections=_sections(list(_headings(tokens)), len(lines)),
        sentences=tuple(prose.sentences(tokens, lines)),
        unmarked=tuple(span(fence).start + 1 for fence in unmarked_fences(tokens)),
    )


def _block(fence: Token, source: str, counters: Counters) -> RuleBlock:
    first_line = span(fence).start + 1
    found = load_mapping(fence.content, source, first_line + 1, as_text=True)
    keys = {canonical(key): (key, found.line_of(key)) for key in found.data}
    return RuleBlock(parse_rule(found, source, counters), first_line, span(fence).stop, keys)


def _refuse_duplicates(blocks: Sequence[RuleBlock], source: str) -> None:
    seen: dict[str, int] = {}
    for block in blocks:
        _, line = block.keys["id"]
        earlier = seen.setdefault(block.rule.id.casefold(), line)
        if earlier != line:
            raise InputError(
                f"the id {quoted(block.rule.id)} is already used on line {earlier}",
                where=f"{source}:{line}",
                remedy="Give each rule its own id.",
            )


def _headings(tokens: Sequence[Token]) -> Iterator[tuple[str, int, int]]:
    """Title, level and line. A heading in a quote or a list starts no section."""
    for token, inline in pairwise(tokens):
        if token.type == "heading_open" and token.level == 0:
            yield inline.content.replace("\u00a0", " "), int(token.tag[1]), span(token).start + 1


def _sections(headings: Sequence[tuple[str, int, int]], last_line: int) -> tuple[Section, ...]:
    above = headings[0][2] - 1 if headings else last_line
    sections = [Section("", 0, (), 1, above)] if above else []
    unclosed: list[int] = []
    for title, level, line in headings:
        while unclosed and sections[unclosed[-1]].level >= level:
            index = unclosed.pop()
            sections[index] = replace(sections[index], last_line=line - 1)
        parent = sections[unclosed[-1]].path if unclosed else ()
        unclosed.append(len(sections))
        sections.append(Section(title, level, (*parent, title), line, last_line))
    return tuple(sections)
