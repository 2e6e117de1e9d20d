"""Escapes text from a model, a repository or a platform, so that it can't act where it is shown."""

import html
import re

# C0 and C1 controls other than tab and newline, the bidirectional overrides, and lone surrogates.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_MARKUP = re.compile(r"[\\`*_\[\]|~$]")
_BLOCK_START = re.compile(r"^(\d*)([#+=-]|(?<=\d)[.)](?=\s|$))", re.MULTILINE)
# What GitHub turns into a ping or a cross-reference, and so what a closing keyword needs.
_REFERENCE = re.compile(
    r"@(?=\w)|#(?=\d)|\bGH-(?=\d)|:(?=//)|\bwww(?=\.)|/(?=(?:issues|pull)/\d)", re.IGNORECASE
)
# What CI services, GitHub and release tools obey in a commit message. Each match ends inside
# the word that acts: `[skip ci]`, `[no ci]`, `***NO_CI***`, and trailers such as `skip-checks:`.
_DIRECTIVE = re.compile(
    r"sk(?=ip[^\[\]\n]{0,40}\])|(?<=\[)n(?=o[ _-]ci\])|(?<=\*)N(?=O_CI\*)"
    r"|\b(?:(?:skip|request)-check(?=s ?:)|(?:co-authored|signed-off)-b(?=y ?:)"
    r"|on-behalf-o(?=f ?:)|release-a(?=s ?:))|(?-i:BREAKING[ -]CHANG(?=E))",
    re.IGNORECASE,
)
_WORKFLOW_COMMAND = re.compile(r"^\s*:(?=:)|#(?=#\[)", re.MULTILINE)
_JOINER = "\u2060"  # invisible, and it breaks the token that it stands in


def plain(text: str) -> str:
    """Returns the text with each control character written as its escape, such as `\\x1b`."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def line(text: str, limit: int = 200) -> str:
    """Returns the text on one line of at most `limit` characters, with no control characters."""
    return shorten(" ".join(plain(text).split()), limit)


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def terminal(text: str) -> str:
    """Escapes text for a terminal or a job's log, so no colour code or workflow command acts."""
    return _WORKFLOW_COMMAND.sub(rf"\g<0>{_JOINER}", plain(text))


def unlinked(text: str) -> str:
    """Escapes text for a title or a commit message, so that GitHub and CI obey nothing in it.

    Mentions, issue references, closing keywords, `[skip ci]` and trailers still read the same. Add
    the program's own trailers afterwards.
    """
    return _DIRECTIVE.sub(rf"\g<0>{_JOINER}", _REFERENCE.sub(rf"\g<0>{_JOINER}", plain(text)))


def markdown(text: str) -> str:
    """Escapes paragraphs so that GitHub shows them as typed, with no markup, links or pings."""
    flush = "\n".join(row.strip() for row in unlinked(text).split("\n"))
    escaped = _MARKUP.sub(r"\\\g<0>", flush)
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _BLOCK_START.sub(r"\1\\\2", escaped)


def markdown_line(text: str, limit: int = 200) -> str:
    """Escapes text as one line of Markdown, for a table cell, a heading or a list item."""
    return markdown(line(text, limit))


def from_markdown(text: str) -> str:
    """Undoes the escapes of `markdown`, to show a stored file at a terminal."""
    return html.unescape(re.sub(r"\\(.)", r"\1", text)).replace(_JOINER, "").strip()


def markdown_link(url: str) -> str:
    """Returns a web address as a link that shows its target, and anything else as escaped text."""
    is_address = re.fullmatch(r"https?://[\w.:-]+(/[\w./%?=&#~+,:;@()-]*)?", url, re.ASCII)
    if not is_address or re.search(r"/(issues|pull)/\d", url):
        return markdown_line(url)
    return f"<{url}>"


def code_block(text: str, language: str = "") -> str:
    """Returns the text in a fenced Markdown block that nothing in the text can close."""
    body = plain(text).rstrip("\n")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"
