"""Reads a branch's rules, and merges exactly the commit that was judged or nothing."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

from github.PullRequest import PullRequest
from github.Repository import Repository

from bot.errors import ServiceError
from bot.forge.github.api import Api, RequestFailed, poll
from bot.forge.protocol import BaseMoved, Blocked, HeadMoved, NotMergeable, Pull

_METHODS = ("squash", "merge", "rebase")
"""The merge methods, best first: a squash gives the base one commit, under our title."""
_REQUIREMENTS = {
    "required_signatures": "signed commits",
    "required_deployments": "a successful deployment",
    "code_scanning": "code scanning results",
    "workflows": "its required workflows to pass",
    "update": "permission to bypass its restriction on updates",
    "commit_message_pattern": "a pattern in commit messages",
    "commit_author_email_pattern": "a pattern in the author's address",
    "committer_email_pattern": "a pattern in the committer's address",
}
_REVIEW = "an approving review"

T = TypeVar("T")


@dataclass(frozen=True)
class Rules:
    """What the repository's settings and the active rulesets say about merging into one branch."""

    branch: str
    allowed: frozenset[str]
    """The merge methods that the repository's settings allow."""
    rules: Sequence[Mapping[str, Any]]

    def method(self, keep_author: bool) -> str:
        """Returns the best merge method that is allowed. Raises Blocked if there is none."""
        if self._parameters("merge_queue"):
            raise Blocked(f"a rule of {self.branch} requires the merge queue")
        bans = dict.fromkeys(set(_METHODS) - self.allowed, "the repository's settings forbid it")
        for each in self._parameters("pull_request"):
            others = set(_METHODS) - set(each.get("allowed_merge_methods") or _METHODS)
            bans |= dict.fromkeys(others, "a ruleset forbids it")
        if self._parameters("required_linear_history"):
            bans["merge"] = "a rule requires linear history"
        if self._parameters("required_signatures"):
            bans["rebase"] = "a rule requires signed commits, and GitHub can't sign a rebase"
        if keep_author and "rebase" in bans:
            raise Blocked(
                "only a rebase keeps the configured author on the commit that lands, "
                f"and on {self.branch} {bans['rebase']}",
                remedy="Allow rebase merging, or merge it by hand.",
            )
        for method in ("rebase",) if keep_author else _METHODS:
            if method not in bans:
                return method
        why = "; ".join(f"{method}: {bans[method]}" for method in _METHODS)
        raise Blocked(f"no merge method is allowed on {self.branch} ({why})")

    def blocked(self) -> Blocked:
        """Returns an error that lists the rules that can block a merge. GitHub won't say which."""
        requirements = [text for kind, text in _REQUIREMENTS.items() if self._parameters(kind)]
        for each in self._parameters("required_status_checks"):
            checks = each.get("required_status_checks") or ()
            requirements += [f"the check {check['context']}" for check in checks]
        for each in self._parameters("pull_request"):
            if each.get("required_approving_review_count") or each.get("require_code_owner_review"):
                requirements.append(_REVIEW)
            if each.get("required_review_thread_resolution"):
                requirements.append("resolved conversations")
        if not requirements:  # reading classic protection needs the Administration permission
            what = f"the protection of {self.branch} blocks it"
            usual = "That is usually a required review, or a required check that hasn't reported."
            return Blocked(what, remedy=usual, reason="requires-review")
        what = f"the rules of {self.branch} require {', '.join(dict.fromkeys(requirements))}"
        return Blocked(what, reason="requires-review" if _REVIEW in requirements else None)

    def _parameters(self, kind: str) -> list[Mapping[str, Any]]:
        return [rule.get("parameters") or {} for rule in self.rules if rule["type"] == kind]


def read_rules(api: Api, repo: Repository, branch: str) -> Rules:
    def settings() -> frozenset[str]:
        flags = (repo.allow_squash_merge, repo.allow_merge_commit, repo.allow_rebase_merge)
        allowed = frozenset(name for name, flag in zip(_METHODS, flags, strict=True) if flag)
        return allowed or frozenset(_METHODS)  # GitHub hides these from some tokens

    allowed = api.read("read the repository", settings)
    path = f"{repo.url}/rules/branches/{quote(branch, safe='')}"
    try:
        return Rules(branch, allowed, api.get_all(f"read the rules of {branch}", path, list))
    except RequestFailed as failure:
        # The Free plan has no rulesets in a private repository.
        if failure.status in (403, 404) and failure.rate_limit_wait is None:
            return Rules(branch, allowed, ())
        raise


def check_rules(api: Api, repo: Repository, pull: Pull, rules: Rules, keep_author: bool) -> None:
    """Raises Blocked if a rule of the base branch would stop the pull request's merge."""
    rules.method(keep_author)
    state = _read_mergeability(api, repo, pull, lambda fresh: fresh.mergeable_state)
    if state == "blocked":
        raise rules.blocked()
    if state == "behind":
        raise Blocked(f"a rule of {pull.base} requires the branch to be up to date with it")


def merge_pinned(api: Api, repo: Repository, pull: Pull, method: str, title: str, body: str) -> str:
    """Merges the pull request only if its head is still `pull.head`, and returns the new commit."""
    if not _read_mergeability(api, repo, pull, lambda fresh: fresh.mergeable):
        raise NotMergeable(f"it conflicts with {pull.base}", where=pull.url)

    def send() -> str:
        result = repo.get_pull(pull.number).merge(
            sha=pull.head, merge_method=method, commit_title=title, commit_message=body
        )
        if not (result.merged and result.sha):
            raise ValueError("the answer names no merge commit")
        return result.sha

    try:
        return api.write(f"merge #{pull.number}", send)
    except RequestFailed as failure:
        if failure.status in (405, 409) and "Base branch was modified" in failure.said:
            raise BaseMoved(f"{pull.base} moved during the merge", where=pull.url) from None
        if failure.status == 409:
            raise _head_moved(pull) from None
        if failure.status == 405:
            raise NotMergeable(f"GitHub declined: {failure.said}", where=pull.url) from None
        raise


def _read_mergeability(
    api: Api, repo: Repository, pull: Pull, pick: Callable[[PullRequest], T]
) -> T:
    """Returns `pick` of the pull request, once GitHub has worked out whether it can be merged.

    Raises if the pull request's head, base or state has changed.
    """

    def read() -> T | None:
        fresh = repo.get_pull(pull.number)
        if fresh.head.sha != pull.head:
            raise _head_moved(pull)
        if fresh.state != "open":
            raise NotMergeable("it is no longer open", where=pull.url)
        if fresh.base.ref != pull.base:
            raise NotMergeable(f"its base is no longer {pull.base}", where=pull.url)
        return None if fresh.mergeable is None else pick(fresh)

    answer = poll(lambda: api.read(f"read #{pull.number}", read))
    if answer is None:
        raise ServiceError(
            "GitHub hasn't yet worked out whether this can be merged",
            where=pull.url,
            remedy="Run again later.",
        )
    return answer


def _head_moved(pull: Pull) -> HeadMoved:
    return HeadMoved(f"its head is no longer {pull.head[:12]}", where=pull.url)
