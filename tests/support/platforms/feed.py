"""A blog's feed, as RSS and as Atom."""

from email.utils import format_datetime
from xml.sax.saxutils import escape, quoteattr


def article(number, title, views, reactions, comments, published_at, tags):
    return {"path": f"/posts/{number}/", "title": title, "published_at": published_at, "tags": tags}


def rss(server, request):
    items = "".join(
        f"<item><title>{escape(post['title'])}</title>"
        f"<link>https://blog.example{escape(post['path'])}</link>"
        f"<pubDate>{format_datetime(post['published_at'])}</pubDate>"
        + "".join(f"<category>{escape(tag)}</category>" for tag in post["tags"])
        + "</item>"
        for post in server.feed
    )
    return 200, f'<rss version="2.0"><channel><title>Blog</title>{items}</channel></rss>'


def atom(server, request):
    entries = "".join(
        f"<entry><title>{escape(post['title'])}</title>"
        '<link rel="replies" href="https://blog.example/comments"/>'
        f"<link href={quoteattr('https://blog.example' + post['path'])}/>"
        f"<updated>{server.now().isoformat()}</updated>"
        f"<published>{post['published_at'].isoformat()}</published>"
        + "".join(f"<category term={quoteattr(tag)}/>" for tag in post["tags"])
        + "</entry>"
        for post in server.feed
    )
    return 200, f'<feed xmlns="http://www.w3.org/2005/Atom"><title>Blog</title>{entries}</feed>'
