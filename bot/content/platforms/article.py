"""An article, and what each platform demands of one."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from bot.content.platforms.templating import has_stray_liquid
from bot.text.assigned_secrets import first_secret_line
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
# Where symbols are refused, dropping them would file both C# and C++ under `c`.
_SPELLED_OUT = {r"(?<=\w)[#♯]": "sharp", r"(?<=\w)\+\+": "pp", r"^\.(?=net)": "dot"}
_ANY_ARTICLE_EMOJI = "📝"
_NEWEST_EMOJI = 15  # a version of Unicode that Zenn's validator is sure to know


def demands_of(platform: str | None) -> Demands:
    return _DEMANDS.get(platform or "", Demands())


def utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", errors="replace")) // 2


def spell_tags(tags: Iterable[str], platform: str | None) -> tuple[str, ...]:
    """Each tag once, without the characters that the platform refuses."""
    refused = demands_of(platform).not_in_tags
    spelled = []
    for tag in (unicodedata.normalize("NFKC", tag) for tag in tags):
        for symbol, word in _SPELLED_OUT.items() if re.search(refused, "#") else ():
            tag = re.sub(symbol, word, tag, flags=re.IGNORECASE)
        spelled.append(re.sub(refused, "", tag))
    return tuple({tag.lower(): tag for tag in spelled if tag}.values())


def fit_tags(tags: Iterable[str], platform: str | None) -> tuple[str, ...]:
    """As many of the first tags as the platform takes, spelled as it allows."""
    demands = demands_of(platform)
    spelled = (tag.lower() for tag in spell_tags(tags, platform))
    return tuple(tag for tag in spelled if len(tag) <= demands.tag_length)[: demands.most_tags]


def fit_emoji(text: str) -> str:
    """The first emoji in `text`, or a neutral one. Symbols such as ★ and → aren't emoji."""
    import emoji  # slow to load, and only Zenn needs it

    found = (each["emoji"] for each in emoji.emoji_list(text))
    return next((one for one in found if emoji.version(one) <= _NEWEST_EMOJI), _ANY_ARTICLE_EMOJI)


def problems(article: Article, platform: str | None) -> list[str]:
    demands, tags = demands_of(platform), article.tags
    labels = "\n".join([article.title, article.description, *tags])
    secret_line = first_secret_line(article.body)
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
        "it needs exactly one emoji, and a symbol such as ★ isn't one": (
            demands.needs_emoji and fit_emoji(article.emoji) != article.emoji
        ),
        "`{{` or `{%` stands outside code, where Dev.to runs it; look for a lone backtick": (
            platform == "devto" and has_stray_liquid(article.body)
        ),
        "it holds what looks like a secret": (
            contains_secret(f"{labels}\n{article.body}") or bool(first_secret_line(labels))
        ),
        f"line {secret_line} of the body holds what looks like a secret: "
        "put a placeholder such as <your-password> there": bool(secret_line),
    }
    return [fault for fault, applies in faults.items() if applies]
