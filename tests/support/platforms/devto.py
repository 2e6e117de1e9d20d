"""Dev.to's API."""

import re
import unicodedata
from datetime import UTC, timedelta

from ruamel.yaml import YAML

from tests.support.platforms.wire import Refusal, moment, newest_first, page_of, require

KEY = "dummy-devto-key"
_FRONT_MATTER = re.compile(r"\s*---\r?\n(.*?)\r?\n---", re.DOTALL)
_CODE = re.compile(r"(~~~|```|``|`).+?\1", re.DOTALL)
_KNOWN_TAGS = ("embed", "youtube", "github", "details", "enddetails", "katex", "endkatex")
_DISCLOSURES = (None, "some_ai", "fully_autonomous")


def article(number, title, views, reactions, comments, published_at, tags):
    path = f"/owner/post-{number}"
    return {
        "id": number,
        "title": title,
        "published": True,
        "published_at": f"{published_at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "url": f"https://dev.to{path}",
        "path": path,
        "tag_list": tags,
        "page_views_count": views,
        "public_reactions_count": reactions,
        "positive_reactions_count": reactions,
        "comments_count": comments,
        "body_markdown": "",
    }


def listing(server, request):
    _admit(request)
    articles = newest_first(server.devto, "published_at")
    if request.path.endswith("/published"):
        now = server.now()
        articles = [a for a in articles if a["published"] and moment(a["published_at"]) <= now]
    size = min(int(request.query.get("per_page", 30)), 1000)
    return 200, page_of(articles, int(request.query.get("page", 1)), size)


def create(server, request):
    _admit(request)
    given = request.body.get("article")
    require(isinstance(given, dict), 422, "param is missing or the value is empty: article")
    require(isinstance(given.get("tags", []), list), 422, "tags must be an array")
    body, now = given.get("body_markdown") or "", server.now()
    if front := _FRONT_MATTER.match(body):
        given = given | (YAML(typ="safe").load(front[1]) or {})
    title, tags = _as_stored(given.get("title") or ""), given.get("tags") or []
    if isinstance(tags, str):
        tags = [tag.strip() for tag in tags.split(",")]
    when = moment(given.get("published_at") or now)
    last = server.titles_used.get(title)
    require(0 < len(title) <= 128, 422, "Title must have 1 to 128 characters")
    require(len(tags) <= 4, 422, "Tag list exceed the maximum of 4 tags")
    require(all(t.isalnum() and len(t) <= 30 for t in tags), 422, "Tag is invalid")
    require(when >= now - timedelta(minutes=15), 422, "Published at only future or current")
    prose = _CODE.sub("", body)
    require("{{" not in prose, 422, "Liquid variables are disabled")
    for name in re.findall(r"\{%-?\s*(\w*)", prose):
        require(name in _KNOWN_TAGS, 422, f"Liquid syntax error: Unknown tag '{name}'")
    require(given.get("ai_disclosure_level") in _DISCLOSURES, 422, "Not a valid disclosure level")
    is_fresh = last is None or now - last >= timedelta(minutes=5)
    require(is_fresh, 422, "Title has already been used in the last five minutes")
    server.titles_used[title] = now
    made = server.add("devto", title=title, published_at=when, tags=tags, body_markdown=body)
    made |= {key: given.get(key) for key in ("canonical_url", "description", "ai_disclosure_level")}
    if not given.get("published"):
        made |= {"published": False, "published_at": None}
    # The reply to a write spells its tags the other way round from a listing.
    return 201, made | {"tag_list": ", ".join(tags), "tags": tags}


def _as_stored(title):
    """Words, punctuation, currency signs and emoji stay. Any other symbol becomes a space."""

    def stays(character):
        kind, point = unicodedata.category(character), ord(character)
        is_emoji = point >= 0x1F000 or 0x2600 <= point <= 0x273F or character in "©®™\u200d"
        return character.isascii() or kind[0] in "LMP" or kind in ("Nd", "Sc") or is_emoji

    return " ".join("".join(c if stays(c) else " " for c in title).split())


def _admit(request):
    if request.headers.get("User-Agent", "python-").startswith("python-"):
        raise Refusal(403, "Forbidden Bots")
    require(request.headers["api-key"] == KEY, 401, "unauthorized")
    require(request.headers["Accept"] == "application/vnd.forem.api-v1+json", 406, "use v1")
