"""Recognises an article among the posts on a platform. No I/O.

A title is no identity: Dev.to rewrites it, the owner edits it, and two posts can share one.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

_EXCERPTS = 9
_EXCERPT_LETTERS = 32


@dataclass(frozen=True)
class Post:
    id: str
    url: str
    title: str = ""
    body: str | None = None
    slug: str | None = None
    """Set where the platform keeps the slug that we gave."""


@dataclass(frozen=True)
class Trace:
    """What was noted about an article before it was sent."""

    slug: str
    titles: Sequence[str]
    excerpts: Sequence[str]
    others: Collection[str] = ()
    """The ids and addresses of posts that are known to be other articles."""


def excerpts_of(body: str) -> list[str]:
    """Pieces from all through the body, most of which outlast an edit on the platform."""
    letters = _letters(body)
    pieces = [letters[n : n + _EXCERPT_LETTERS] for n in range(0, len(letters), _EXCERPT_LETTERS)]
    count = min(len(pieces), _EXCERPTS)
    return [pieces[n * len(pieces) // count] for n in range(count)]


def matching(posts: Iterable[Post], trace: Trace) -> list[Post]:
    """The posts that are this article. Its title counts only where there is no body to go by."""

    def is_ours(post: Post) -> bool:
        if post.slug:
            return post.slug == trace.slug
        if post.body is None or not trace.excerpts:
            return any(has_title(post, title) for title in trace.titles)
        letters = _letters(post.body)
        return 2 * sum(piece in letters for piece in trace.excerpts) > len(trace.excerpts)

    unclaimed = (post for post in posts if not {post.id, post.url} & {*trace.others})
    return list(filter(is_ours, unclaimed))


def has_title(post: Post, title: str) -> bool:
    """Whether the post has this title, apart from the symbols that a platform may drop."""
    return (_letters(post.title) or post.title) == (_letters(title) or title)


def _letters(text: str) -> str:
    return "".join(c for c in text.casefold() if c.isalpha() or c.isdecimal() or c in "#+")
