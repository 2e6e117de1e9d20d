"""Qiita's API."""

from tests.support.platforms.wire import JAPAN, newest_first, page_of, require

TOKEN = "dummy-qiita-token"


def article(number, title, views, reactions, comments, published_at, tags):
    return {
        "id": f"{number:020x}",
        "title": title,
        "url": f"https://qiita.com/owner/items/{number:020x}",
        "created_at": published_at.astimezone(JAPAN).isoformat(timespec="seconds"),
        "tags": [{"name": tag, "versions": []} for tag in tags],
        "likes_count": reactions,
        "reactions_count": 0,
        "comments_count": comments,
        "page_views_count": views,
        "private": False,
        "body": "",
    }


def listing(server, request):
    _admit(request)
    page, size = int(request.query.get("page", 1)), int(request.query.get("per_page", 20))
    require(1 <= page <= 100 and 1 <= size <= 100, 400, "Bad request")
    return 200, page_of(newest_first(server.qiita, "created_at"), page, size)


def create(server, request):
    _admit(request)
    title, body, tags = (request.body.get(key) for key in ("title", "body", "tags"))
    require(title and body, 400, "title and body are required")
    require(isinstance(tags, list) and 1 <= len(tags) <= 5, 400, "1 to 5 tags are required")
    for tag in tags:
        require(isinstance(tag, dict) and tag.get("name") and "versions" in tag, 400, "Bad tag")
    names, private = [tag["name"] for tag in tags], bool(request.body.get("private"))
    return 201, server.add("qiita", title=title, tags=names, body=body, private=private)


def _admit(request):
    require(request.headers["Authorization"] == f"Bearer {TOKEN}", 401, "Unauthorized")
