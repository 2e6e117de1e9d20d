"""Merges exactly the commit that was judged, or nothing."""

from collections.abc import Callable

from github.Repository import Repository

from bot.errors import ServiceError
from bot.forge.github.api import Api
from bot.forge.github.retries import RequestFailed, poll
from bot.forge.protocol import HeadMoved, NotMergeable, Pull


def is_blocked(api: Api, repo: Repository, pull: Pull) -> bool:
    """Reading the branch's rules would need the Administration permission. This doesn't."""

    def read() -> bool | None:
        now = repo.get_pull(pull.number)
        return None if now.mergeable is None else now.mergeable_state == "blocked"

    return _when_known(api, pull, read)


def merge_pinned(api: Api, repo: Repository, pull: Pull, title: str, keep_author: bool) -> str:
    method = api.read("read the repository", lambda: _method(repo, keep_author))
    mergeable = _when_known(api, pull, lambda: _mergeable(repo, pull))
    if not mergeable:
        raise NotMergeable(f"it conflicts with {pull.base}", where=pull.url)

    def send() -> str:
        result = repo.get_pull(pull.number).merge(
            sha=pull.head, merge_method=method, commit_title=title
        )
        if not (result.merged and result.sha):
            raise ValueError("the answer names no merge commit")
        return result.sha

    try:
        return api.write(f"merge #{pull.number}", send)
    except RequestFailed as failure:
        if failure.status == 409:
            raise _head_moved(pull) from None
        if failure.status == 405 and "Base branch was modified" in failure.said:
            raise HeadMoved(f"{pull.base} moved during the merge", where=pull.url) from None
        if failure.status == 405:
            raise NotMergeable(f"GitHub declined: {failure.said}", where=pull.url) from None
        raise


def _when_known(api: Api, pull: Pull, read: Callable[[], bool | None]) -> bool:
    answer = poll(lambda: api.read(f"read #{pull.number}", read))
    if answer is None:
        raise ServiceError(
            "GitHub hasn't yet worked out whether this can be merged",
            where=pull.url,
            remedy="Run again later.",
        )
    return answer


def _method(repo: Repository, keep_author: bool) -> str:
    """Squash if we may: the base gains one commit, under our title."""
    if keep_author and not repo.allow_rebase_merge:
        raise NotMergeable(
            "only a rebase keeps the configured author on the commit that lands",
            remedy="Allow rebase merging in the repository's settings.",
        )
    if keep_author:
        return "rebase"
    allowed = {
        "squash": repo.allow_squash_merge,
        "merge": repo.allow_merge_commit,
        "rebase": repo.allow_rebase_merge,
    }
    return next((method for method, is_allowed in allowed.items() if is_allowed), "squash")


def _mergeable(repo: Repository, pull: Pull) -> bool | None:
    now = repo.get_pull(pull.number)
    if now.head.sha != pull.head:
        raise _head_moved(pull)
    if now.state != "open":
        raise NotMergeable("it is no longer open", where=pull.url)
    # The merge call pins the head but not the base, so this is our last look at that.
    if now.base.ref != pull.base:
        raise NotMergeable(f"its base is no longer {pull.base}", where=pull.url)
    return now.mergeable


def _head_moved(pull: Pull) -> HeadMoved:
    return HeadMoved(f"its head is no longer {pull.head[:12]}", where=pull.url)
