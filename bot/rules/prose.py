"""Splits a Markdown page into sentences with line numbers, normalised for pattern matching."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

MAX_SENTENCE_LENGTH = 1000  # the rest of a longer one isn't read

_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<!\.\w\.)(?<=[.!?])\s+|(?<=[。！？])\s*")
_WRAP_IN_JAPANESE = re.compile(r"(?<=[、-鿿]) (?=[、-鿿])")
_ODD_SPACE_IN_HEADING = re.compile("^(#{1,6})[\u00a0\u3000]", re.MULTILINE)
_LATIN_ACCENT = re.compile("[\u0300-\u036f]")


@dataclass(frozen=True)
class Sentence:
    text: str
    """The sentence's words as `fold` returns them."""
    first_line: int
    last_line: int


def parse_markdown(text: str) -> list[Token]:
    """Parses a page's block structure as GitHub does. Inline markup is left as it was typed."""
    spaced = _ODD_SPACE_IN_HEADING.sub(r"\1 ", text)
    return MarkdownIt("commonmark").enable("table").disable("inline").parse(spaced)


def sentences(tokens: Sequence[Token], lines: Sequence[str]) -> Iterator[Sentence]:
    """Yields the sentences of paragraphs, lists, headings and tables, but not code or comments."""
    for token, following in pairwise(tokens):
        if not token.map:
            continue
        if token.type == "tr_open":
            yield from _split(lines[token.map[0]], token.map[0] + 1)
        elif token.type in ("paragraph_open", "heading_open"):
            yield from _split(following.content, token.map[0] + 1)


def fold(text: str) -> str:
    """Normalises text for matching: one line, in lower case, with no accents or emphasis marks."""
    bare = _LATIN_ACCENT.sub("", unicodedata.normalize("NFKD", text)).lower()
    bare = re.sub(r"[*`]|\b_+|(?<!_)_+\b", "", bare).replace("’", "'").replace("&lt;", "<")
    return _WRAP_IN_JAPANESE.sub("", unicodedata.normalize("NFC", " ".join(bare.split())))


def any_of(*alternatives: str) -> re.Pattern[str]:
    """Compiles a pattern that finds any alternative in folded text, as whole words if Latin."""
    joined = "|".join(alternatives)
    return re.compile(rf"(?:(?<![a-z])|(?![a-z]))(?:{joined})(?:(?![a-z])|(?<![a-z]))")


def _split(paragraph: str, line: int) -> Iterator[Sentence]:
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), paragraph)
    cuts = [0, *(end.end() for end in _SENTENCE_END.finditer(text)), len(text)]
    for start, stop in pairwise(cuts):
        piece = text[start:stop]
        if piece.strip():
            last_line = line + piece.rstrip().count("\n")
            yield Sentence(fold(piece[:MAX_SENTENCE_LENGTH]), line, last_line)
        line += piece.count("\n")
