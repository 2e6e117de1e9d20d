"""Zenn's unofficial listing. It has no views and no topics."""

from tests.support.platforms.wire import JAPAN, newest_first, page_of

PAGE_SIZE = 48


def article(number, title, views, reactions, comments, published_at, tags):
    slug = f"post-{number:08}"
    return {
        "id": number,
        "slug": slug,
        "path": f"/owner/articles/{slug}",
        "title": title,
        "published_at": published_at.astimezone(JAPAN).isoformat(timespec="milliseconds"),
        "liked_count": reactions,
        "comments_count": comments,
    }


def listing(server, request):
    page = int(request.query.get("page", 1))
    articles = newest_first(server.zenn, "published_at")
    return 200, {
        "articles": page_of(articles, page, PAGE_SIZE),
        "next_page": page + 1 if len(articles) > page * PAGE_SIZE else None,
    }
