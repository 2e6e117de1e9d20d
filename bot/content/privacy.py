"""Recognises the ways in which an owner marks a note or a draft as not for publishing.

A note's marks are looked for in its raw text, so they count even if its front matter is broken.
"""

import re
import unicodedata
from pathlib import PurePosixPath

from bot.platforms.templating import code_blocks

_YES = {"true", "yes", "y", "on", "1", "si", "sí", "sim", "はい"}
_NO = {"false", "no", "n", "off", "0", "never", "não", "nao", "いいえ"}
_PRIVATE = (
    r"private|confidential|privad[oa]|confidencial|非公開|社外秘|機密"
    r"|(?:do[ _-]?not|don[’']?t|no|never|not[ _-]for)[ _-]?(?:publish(?:ing)?|publication|share)"
)
_HIDING_KEY = re.compile(
    rf"(?:is)?(?:{_PRIVATE}|secret|sensitive|internal|hidden|draft|hold|unpublished|ignorepublish)"
)
_SHOWING_KEY = re.compile(r"(?:is|dg)?(?:publish(?:ed)?|public|shared?|公開)")
_STATE_KEY = re.compile(r"visibility|access|privacy|classification|sensitivity|status|publish")
_HIDDEN_STATE = re.compile(rf"{_PRIVATE}|secret|internal|restricted|hidden|draft|(?:on.)?hold")

_FRONT_MATTER = re.compile(
    r"\s*+(?:.*+\n\s*+){0,3}?(?:-{3,}|\+{3}|[—–]+-?)[^\S\n]*\n(?s:.*?)(?:^(?:---|\+{3}|\.{3})|\Z)",
    re.MULTILINE,
)
_FIELD = re.compile(
    r"(?:^|\{|,(?=[^:\n]{1,40}: ?[^\s,}]{1,20} ?[,}])|<!--|%%)"
    r"[ \t>*-]{0,20}[\"']?(\w[\w -]{0,30}?)[\"'*]{0,2}[ \t]*(?:::?|=)\**[ \t]*"
    r"(?=([^\n,}#]{0,80}))",
    re.MULTILINE,
)
_TAGS = re.compile(
    r"\b(?:tags?|categor(?:y|ies)|labels)[\"']?[ \t]*(?:::?|=)[ \t]*"
    r"(\[[^\]]{0,2000}|.*(?:\n[ \t]*- .*)*)",
    re.IGNORECASE,
)
# Under `cover:`, `hidden: true` is said of the cover. `private: true` counts at any depth.
_NESTED = re.compile(
    r"^[\w-]+:[ \t]*(?:\{.*|[|>+-]*\r?(?:\n[ \t].*)+)|^\[[\w.]+\]\r?(?:\n.+)+", re.MULTILINE
)
_OF_A_PART = re.compile(r"\b(?:hidden|internal|secret|sensitive|share)(?= *[:=])", re.IGNORECASE)
# `#private` counts inside a sentence too, except in phrases such as `#private field`.
_HASHTAG = re.compile(
    rf"(?<!\S)#(?:{_PRIVATE})(?![\w-]| (?:(?:class|static|instance) )?"
    r"(?:(?:field|method|member|variable|accessor|getter|channel)s?|propert(?:y|ies)|syntax)\b)",
    re.IGNORECASE,
)
_MARKS = r"[^\w\n]{0,20}"
_NOTICE = rf"{_MARKS}(?:{_PRIVATE})(?:{_MARKS}(?:{_PRIVATE}|notes?\b|and))*{_MARKS}"
_NOTICE_LINE = re.compile(rf"^{_NOTICE}$", re.IGNORECASE | re.MULTILINE)
_COMMENT = re.compile(rf"(?:<!--|%%){_NOTICE}(?:-->|%%)", re.IGNORECASE)
_LABELLED_TITLE = re.compile(
    rf"^(?:#+|title:)[ \t\"']*(?:.*[\[(【](?:{_PRIVATE})[\])】]"
    r"|(?-i:PRIVATE|CONFIDENTIAL)[ \t]*[:—-])",
    re.IGNORECASE | re.MULTILINE,
)
_PRIVATE_NOTES = rf"(?:{_PRIVATE})(?:s|[ _-]?notes?)?"
_IN_NAME = re.compile(
    rf"(?:^|(?<=/))(?:[^/]*(?<![a-z]){_PRIVATE_NOTES}(?![a-z])[^/]*/|_?{_PRIVATE_NOTES}$)"
    rf"|\.(?:{_PRIVATE})$",
    re.IGNORECASE,
)
_OPENING_LINES = 3


def forbids_publishing(key: str, value: object) -> bool:
    """Says whether a front matter field forbids publishing, as `private: true` does."""
    name, said = re.sub(r"[\s_-]", "", key.lower()), _word(value)
    if _HIDING_KEY.fullmatch(name):
        return said not in {*_NO, "", "null", "~"}
    if _SHOWING_KEY.fullmatch(name) and said in _NO:
        return True
    return bool(_STATE_KEY.fullmatch(name) and _HIDDEN_STATE.fullmatch(said))


def unmarked_name(name: PurePosixPath) -> str:
    """Returns a note's path without its extension, and without `private/` or `.private`."""
    return _IN_NAME.sub("", str(name.with_suffix("")))


def is_private_name(name: PurePosixPath) -> bool:
    return unmarked_name(name) != str(name.with_suffix(""))


def is_private_text(note: str) -> bool:
    """Says whether a note marks itself private by a field, a tag, a comment or an opening line."""
    text = unicodedata.normalize("NFKC", note).replace("\ufeff", "")
    header = found[0] if (found := _FRONT_MATTER.match(text)) else ""
    prose = _without_code(text[len(header) :])
    opening = "\n".join([*filter(str.strip, prose.split("\n"))][:_OPENING_LINES])
    own = _NESTED.sub(lambda part: _OF_A_PART.sub("other", part[0]), header)
    top = f"{own}\n{opening}"
    # Further down, `Private: only the class sees it` is prose, and `private: true` still a mark.
    plain = [(key, value) for key, value in _FIELD.findall(prose) if _word(value) in _YES | _NO]
    tags = (tag for listed in _TAGS.findall(top) for tag in re.split(r"[,;、\n]|\s#", listed))
    return (
        any(forbids_publishing(key, value) for key, value in [*_FIELD.findall(top), *plain])
        or any(re.fullmatch(_PRIVATE, _word(tag)) for tag in tags)
        or any(mark.search(f"{header}\n{prose}") for mark in (_HASHTAG, _COMMENT))
        or any(mark.search(top) for mark in (_NOTICE_LINE, _LABELLED_TITLE))
    )


def _word(value: object) -> str:
    return str(value).lower().strip(" \t\r\"'“”‘’[]#*%.!>-")


def _without_code(markdown: str) -> str:
    """Blanks the code in a note, where `"private": true` is about a package and not the note."""
    lines = markdown.split("\n")
    for _, start, end in code_blocks(markdown):
        lines[start:end] = [""] * (end - start)
    return re.sub(r"`[^`\n]*`", "code", "\n".join(lines))
