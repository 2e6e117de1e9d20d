"""An article, and what each platform demands of one."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from bot.text.secrets import contains_secret


@dataclass(frozen=True)
class Article:
    slug: str
    title: str
    body: str
    tags: tuple[str, ...] = ()
    description: str = ""
    emoji: str = ""


@dataclass(frozen=True)
class Demands:
    title_length: int = 200
    """In UTF-16 units, which is never more lenient than counting characters."""
    body_length: int = 200_000
    fewest_tags: int = 0
    most_tags: int = 8
    tag_length: int = 40
    not_in_tags: str = r"[\s,]"
    needs_emoji: bool = False


_DEMANDS = {
    "devto": Demands(title_length=128, most_tags=4, tag_length=30, not_in_tags=r"[\W_]"),
    "qiita": Demands(fewest_tags=1, most_tags=5),
    "zenn": Demands(70, 80_000, most_tags=5, tag_length=18, not_in_tags=r"[\W_]", needs_emoji=True),
}
_EMOJI_PART = r"[\U0001f000-\U0001faff\u2190-\u2bff][\ufe0f\U0001f3fb-\U0001f3ff]?"
_ONE_EMOJI = re.compile(rf"{_EMOJI_PART}(\u200d{_EMOJI_PART})*")


def demands_of(platform: str | None) -> Demands:
    return _DEMANDS.get(platform or "", Demands())


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", errors="replace")) // 2


def fit_tags(tags: Iterable[str], platform: str | None) -> tuple[str, ...]:
    """The first of these tags, spelled as the platform allows."""
    demands = demands_of(platform)
    spelled = (re.sub(demands.not_in_tags, "", unicodedata.normalize("NFKC", t)) for t in tags)
    unique = dict.fromkeys(tag.lower() for tag in spelled if 0 < len(tag) <= demands.tag_length)
    return tuple(unique)[: demands.most_tags]


def problems(article: Article, platform: str | None) -> list[str]:
    demands, tags = demands_of(platform), article.tags
    faults = {
        f"the title must be one line of 1 to {demands.title_length} characters": (
            not 0 < utf16_length(article.title) <= demands.title_length or "\n" in article.title
        ),
        f"the body must have 1 to {demands.body_length:,} characters": (
            not 0 < len(article.body) <= demands.body_length
        ),
        # On Dev.to it would override everything that we send, `published` included.
        "the body must not open with front matter or `---`": bool(
            re.match(r"[\s\ufeff\x00]*---", article.body)
        ),
        f"it needs {demands.fewest_tags} to {demands.most_tags} tags": (
            not demands.fewest_tags <= len(tags) <= demands.most_tags
        ),
        f"a tag is over {demands.tag_length} characters, or has a space or symbol": any(
            len(tag) > demands.tag_length or re.search(demands.not_in_tags, tag) for tag in tags
        ),
        "it needs exactly one emoji": demands.needs_emoji
        and not _ONE_EMOJI.fullmatch(article.emoji),
        "it holds what looks like a secret": contains_secret(
            "\n".join([article.title, article.body, article.description, *tags])
        ),
    }
    return [fault for fault, applies in faults.items() if applies]
