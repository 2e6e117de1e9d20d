"""Dev.to: read and posted to through its API. It runs Liquid that stands outside code."""

import re

from pydantic import Field

from bot.http import Http
from bot.platforms import replies, templating
from bot.platforms.base import Account, Article, ArticleLimits, GitAccess, Platform
from bot.platforms.replies import Count, Id, Moment, Post, PublishedArticle, Reply
from bot.platforms.templating import HTML_CODE, LIQUID, MARKED_CODE, MENTION, in_backticks

_PAGE_SIZE = 1000
_RAW = r"\{%\s*raw\s*%\}.*?\{%\s*endraw\s*%\}"
# Dev.to finds code by pairing its marks across the whole text, before it parses any Markdown.
_NOT_RUN = re.compile(f"({MARKED_CODE}|{_RAW})", re.DOTALL)
_CODE_OR_RAW = re.compile(f"({MARKED_CODE}|{HTML_CODE}|{_RAW})", re.DOTALL)
_OWN_TAG = re.compile(
    r"\{%\s*(?:end)?(?:embed|link|post|user|tag|comment|card|cta|details|collapsible|spoiler|katex"
    r"|github|gist|youtube|vimeo|twitter|codepen|codesandbox|jsfiddle|replit|stackblitz|asciinema"
    r"|speakerdeck|slideshare|spotify|wikipedia|stackoverflow|organization|agent_session|raw"
    r"|medium|glitch|reddit|tweet|twitter_timeline|instagram|bluesky|soundcloud|bandcamp|twitch"
    r"|podcast|blogcast|loom|kotlin|runkit|jsitor|dotnetfiddle|stackexchange|devcomment|org|poll"
    r"|forem|huggingface|netlify|user_subscription)\b.*%\}"
)


class _ListedArticle(Reply):
    id: Id
    title: str
    url: str
    path: str
    published_at: Moment = None
    views: Count = Field(None, alias="page_views_count")
    reactions: Count = Field(alias="public_reactions_count")
    comments: Count = Field(alias="comments_count")
    tags: tuple[str, ...] = Field((), alias="tag_list")


class DevTo:
    """Posts articles to Dev.to, with the disclosure that it requires for a model's text."""

    def __init__(self, account: Account, access: GitAccess) -> None:
        self._http, self._disclosure = _client(account), account.domain.ai_disclosure_level

    def posts(self, slug: str) -> list[Post]:
        return replies.list_posts(self._http, "/articles/me/all", _PAGE_SIZE)

    def send(self, article: Article, *, live: bool) -> str:
        fields = {
            "title": article.title,
            "body_markdown": article.body,
            "published": live,
            "tags": list(article.tags),
            "description": article.description,
            "ai_disclosure_level": self._disclosure,
        }
        return replies.create_post(self._http, "/articles", {"article": fields})


def _client(account: Account) -> Http:
    headers = {"api-key": account.key(), "Accept": "application/vnd.forem.api-v1+json"}
    return account.http(headers, pause=1)  # Dev.to allows one write a second


def _read_articles(account: Account, left_out: list[str] | None) -> list[PublishedArticle]:
    pages = replies.read_pages(_client(account), "/articles/me/published", _PAGE_SIZE)
    listed = replies.usable_entries(account.label, _ListedArticle, pages, left_out)
    return replies.distinct(PublishedArticle(**dict(article)) for article in listed)


def _escape_body(body: str, domain: object) -> str:
    return in_backticks(MENTION, in_backticks(LIQUID, _with_safe_code(body)))


def _repair_body(body: str) -> str:
    """Puts stray Liquid in backticks. Dev.to's own tags, such as `embed`, stay as typed."""
    return in_backticks(LIQUID, _with_safe_code(body), _CODE_OR_RAW, _OWN_TAG.fullmatch)


def _body_problems(body: str) -> list[str]:
    if all(map(_OWN_TAG.fullmatch, _liquid_that_runs(body))):
        return []
    return ["`{{` or `{%` stands outside code, where Dev.to runs it; look for a lone backtick"]


def _liquid_that_runs(body: str) -> list[str]:
    return [tag for prose in _NOT_RUN.split(body)[::2] for tag in LIQUID.findall(prose)]


def _with_safe_code(body: str) -> str:
    """Rewrites code whose Liquid Dev.to would run: indented, in a longer fence, or in HTML."""
    lines = body.split("\n")
    for token, start, end in reversed(templating.code_blocks(body)):
        if not _liquid_that_runs("\n".join(lines[start:end])):
            continue
        fence = "~~~" if "```" in token.content else "```"
        if token.type == "code_block":
            code = token.content.rstrip("\n").split("\n")
            margin = lines[start].rstrip("\r").removesuffix(code[0]).expandtabs(4)[:-4]
            lines[start:end] = [margin + line for line in (fence, *code, fence)]
        elif fence not in token.content:
            for at in (start, end - 1):
                lines[at] = re.sub(f"{token.markup}+", fence, lines[at], count=1)
    parts = templating.split_at_code("\n".join(lines), _CODE_OR_RAW)
    return "".join(
        _escape_html_code(part) if n % 2 and part.startswith("<") else part
        for n, part in enumerate(parts)
    )


def _escape_html_code(html: str) -> str:
    parts = enumerate(_NOT_RUN.split(html))
    return "".join(part if n % 2 else templating.escape_liquid(part) for n, part in parts)


PLATFORM = Platform(
    label="Dev.to",
    host="dev.to",
    api_url="https://dev.to/api",
    key_variable="DEVTO_API_KEY",
    has_drafts=True,
    read_articles=_read_articles,
    probe=lambda account: _client(account).get("/articles/me/published", per_page=1),
    limits=ArticleLimits(title_length=128, most_tags=4, tag_length=30, not_in_tags=r"[\W_]"),
    writing_advice=(
        "Dev.to drops arrows and mathematical symbols from titles, so use words for them."
    ),
    escape_body=_escape_body,
    repair_body=_repair_body,
    body_problems=_body_problems,
    target=DevTo,
)
