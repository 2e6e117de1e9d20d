"""The `Platform` record that each platform's module fills in, and the checks on an article."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Protocol

from bot.git import Author, Remote
from bot.http import Http, secret
from bot.platforms.replies import Post, PublishedArticle
from bot.text.secrets import contains_secret

if TYPE_CHECKING:  # the settings are built from the table of platforms
    from bot.settings.content import Domain

# Where symbols are refused, dropping them would file both C# and C++ under `c`.
_SPELLED_OUT = {r"(?<=\w)[#♯]": "sharp", r"(?<=\w)\+\+": "pp", r"^\.(?=net)": "dot"}
_DEFAULT_EMOJI = "📝"
_NEWEST_EMOJI = 15  # a version of Unicode that a platform's validator is sure to know


@dataclass(frozen=True)
class Article:
    slug: str
    title: str
    body: str
    tags: tuple[str, ...] = ()
    description: str = ""
    emoji: str = ""


@dataclass(frozen=True)
class ArticleLimits:
    """What a platform accepts in an article. The Marketer's prompt gets it as `demands`."""

    title_length: int = 200
    """The longest title in UTF-16 units, which is never more lenient than counting characters."""
    body_length: int = 200_000
    fewest_tags: int = 0
    most_tags: int = 8
    tag_length: int = 40
    not_in_tags: str = r"[\s,]"
    """A pattern for the characters that a tag may not contain."""
    needs_emoji: bool = False


@dataclass(frozen=True)
class Account:
    """One domain's settings for reaching one platform."""

    label: str
    api_url: str
    timeout: float
    key_variable: str | None
    domain: "Domain"

    def key(self) -> str:
        """Reads the account's API key from the environment, or fails with the variable's name."""
        assert self.key_variable, "this platform has no key"
        return secret(self.label, self.key_variable)

    def http(self, headers: Mapping[str, str] | None = None, pause: float = 0) -> Http:
        return Http(self.label, self.api_url, self.timeout, headers or {}, pause)


@dataclass(frozen=True)
class GitAccess:
    """What a platform that publishes by commit needs from the workspace."""

    remote_for: Callable[[str], Remote]
    author: Callable[[], Author]
    now: datetime


class Target(Protocol):
    """Sends articles to a platform. The Publisher sees to it that each is sent only once."""

    def posts(self, slug: str) -> list[Post]:
        """Lists the posts that may be the article with this slug, drafts and private ones too."""

    def send(self, article: Article, *, live: bool) -> str:
        """Posts the article, live or as a draft, and returns the post's address."""


@dataclass(frozen=True, kw_only=True)
class Platform:
    """Everything that is particular to one platform. The defaults suit the plainest platform."""

    label: str
    """The platform's name in messages."""
    host: str = ""
    """The site on which readers find the articles."""
    api_url: str = ""
    """The default of the setting `platforms.NAME_url`. Empty if the platform has no API."""
    key_variable: str | None = None
    """The environment variable for the API key. `_KEY` or `_TOKEN` in it keeps it out of logs."""
    needs_username: bool = False
    needs_repository: bool = False
    has_drafts: bool = False

    read_articles: Callable[[Account, list[str] | None], list[PublishedArticle]] | None = None
    """Lists the public articles with their counters. Faulty entries are described in the list."""
    probe: Callable[[Account], object] | None = None
    """Makes a cheap request for `doctor`, which changes nothing and raises if it is refused."""
    id_in_path: str | None = None
    """A pattern whose group finds an article's id in its page's path, for `import`."""

    limits: ArticleLimits = ArticleLimits()
    writing_advice: str = ""
    """A sentence about the platform for the Marketer's prompt."""
    escape_body: Callable[[str, "Domain"], str] = lambda body, domain: body
    """Changes a model's Markdown so that the platform shows all of it and acts on none of it."""
    repair_body: Callable[[str], str] = lambda body: body
    """Makes a draft's body safe to send after the owner may have edited it."""
    body_problems: Callable[[str], list[str]] = lambda body: []
    """Lists the platform's own reasons to refuse a body, beyond `limits`."""

    target: Callable[[Account, GitAccess], Target] | None = None
    """Makes the object that sends articles to the platform."""
    is_live: Callable[[Account, str], bool] | None = None
    """Says whether the article with a slug is on the site. Set it if sending doesn't prove that."""
    not_live_remedy: str = ""
    """What the owner should do when `is_live` stays false."""

    def spell_tags(self, tags: Iterable[str]) -> tuple[str, ...]:
        """Returns each tag once, without the characters that the platform refuses."""
        refused = self.limits.not_in_tags
        spelled = []
        for tag in (unicodedata.normalize("NFKC", tag) for tag in tags):
            for symbol, word in _SPELLED_OUT.items() if re.search(refused, "#") else ():
                tag = re.sub(symbol, word, tag, flags=re.IGNORECASE)
            spelled.append(re.sub(refused, "", tag))
        return tuple({tag.lower(): tag for tag in spelled if tag}.values())

    def fit_tags(self, tags: Iterable[str]) -> tuple[str, ...]:
        """Returns as many of the first tags as the platform takes, spelled as it allows."""
        spelled = (tag.lower() for tag in self.spell_tags(tags))
        short = [tag for tag in spelled if len(tag) <= self.limits.tag_length]
        return tuple(short[: self.limits.most_tags])

    def problems(self, article: Article) -> list[str]:
        """Lists every reason why the article may not be sent to the platform."""
        from bot.text.assigned_secrets import first_secret_line  # its patterns are slow to compile

        limits, tags = self.limits, article.tags
        title_units = len(article.title.encode("utf-16-le", errors="replace")) // 2
        labels = "\n".join([article.title, article.description, *tags])
        secret_line = first_secret_line(article.body)
        faults = {
            f"the title must be one line of 1 to {limits.title_length} characters": (
                not 0 < title_units <= limits.title_length or "\n" in article.title
            ),
            f"the body must have 1 to {limits.body_length:,} characters": (
                not 0 < len(article.body) <= limits.body_length
            ),
            # Front matter can override every field that we send, `published` included.
            "the body must not open with front matter or `---`": bool(
                re.match(r"[\s\ufeff\x00]*---", article.body)
            ),
            f"it needs {limits.fewest_tags} to {limits.most_tags} tags": (
                not limits.fewest_tags <= len(tags) <= limits.most_tags
            ),
            f"a tag is over {limits.tag_length} characters, or has a space or symbol": any(
                len(tag) > limits.tag_length or re.search(limits.not_in_tags, tag) for tag in tags
            ),
            "it needs exactly one emoji, and a symbol such as ★ isn't one": (
                limits.needs_emoji and first_emoji(article.emoji) != article.emoji
            ),
            **dict.fromkeys(self.body_problems(article.body), True),
            "it holds what looks like a secret": (
                contains_secret(f"{labels}\n{article.body}") or bool(first_secret_line(labels))
            ),
            f"line {secret_line} of the body holds what looks like a secret: "
            "put a placeholder such as <your-password> there": bool(secret_line),
        }
        return [fault for fault, applies in faults.items() if applies]


def first_emoji(text: str) -> str:
    """Returns the first emoji in `text`, or a neutral one. Symbols such as ★ aren't emoji."""
    import emoji  # slow to import

    found = (each["emoji"] for each in emoji.emoji_list(text))
    return next((one for one in found if emoji.version(one) <= _NEWEST_EMOJI), _DEFAULT_EMOJI)
