"""Takes an old EVO record apart. Its fields may be front matter, labelled lines or sections."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bot.rules.rows.columns import key
from bot.text import frontmatter

_NOTES = "Notes"
_LABELLED = re.compile(r"^[-*| \t]*(\w[\w ]{0,30})\**[:：|]\**(.+)", re.MULTILINE)
_FENCE = re.compile("`{3,}|~{3,}")
_HEADING = re.compile(r"(#{1,2}|###(?= (?i:diff))) +(\S.*)")


@dataclass(frozen=True)
class Page:
    source: str
    heading: str
    sections: dict[str, str]
    fields: dict[str, tuple[object, int]]
    """Each value with its line, by the `key` of its name."""

    def find(self, *names: str) -> tuple[object, str]:
        """The value under the first of these names that has one, and where it stands."""
        for name in names:
            value, line = self.fields.get(key(name), (None, 1))
            if value is not None and str(value).strip().lower() not in ("", "-", "null", "none"):
                return value, f"{self.source}:{line}"
        return None, self.source

    def text(self, *names: str) -> str | None:
        value, _ = self.find(*names)
        return None if value is None else str(value).strip()


def parse_page(text: str, source: str) -> Page:
    header, body = frontmatter.split_located(text, source)
    first_line = text.count("\n", 0, len(text) - len(body)) + 1
    fields = {key(name): (value, header.line_of(name)) for name, value in header.data.items()}
    heading, sections = "", dict[str, str]()
    for level, name, offset, content in _parts(body):
        line = first_line + offset
        if level == 1 and not heading and key(name) != "diff":
            heading, name = name, _NOTES
        if name != _NOTES:
            fields.setdefault(key(name), (content, line))
        if name == _NOTES or key(name) in ("status", "decision", "metadata", "review"):
            for found in _LABELLED.finditer(content):
                place = line + content.count("\n", 0, found.start())
                fields[key(found[1])] = _first_of(fields.get(key(found[1])), found[2], place)
        if content.strip():
            sections[name] = f"{sections.get(name, '')}\n\n{content}".strip("\n")
    return Page(source, heading, sections, fields)


def _first_of(known: tuple[object, int] | None, value: str, line: int) -> tuple[object, int]:
    return known if known and known[0] is not None else (value.strip(" \t|*`"), line)


def _parts(body: str) -> Iterator[tuple[int, str, int, str]]:
    """Level, heading, lines above and text. As in a diff, only an unindented fence counts."""
    lines = body.split("\n")
    level, name, start, fence = 0, _NOTES, 0, ""
    for index, line in enumerate(lines):
        if fence:
            fence = "" if line.startswith(fence) and not line.strip("`~ ") else fence
        elif opening := _FENCE.match(line):
            fence = opening[0]
        elif found := _HEADING.fullmatch(line):
            yield level, name, start, "\n".join(lines[start:index])
            level, name, start = len(found[1]), found[2].strip(), index + 1
    yield level, name, start, "\n".join([*lines[start:], *([fence] if fence else [])])
