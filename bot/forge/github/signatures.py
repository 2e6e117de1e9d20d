"""Reads who labelled, reviewed and closed a pull request."""

from typing import Literal

from github import GithubException
from github.GithubApp import GithubApp
from github.IssueEvent import IssueEvent
from github.NamedUser import NamedUser
from github.Organization import Organization
from github.PullRequestReview import PullRequestReview
from github.Repository import Repository

from bot.forge.protocol import Actor, Review, ReviewState

# JOINED: Who is behind an action on GitHub, and whether they may write to the repository.

GHOST = "ghost"  # GitHub shows a deleted account as this user, or as null

Account = NamedUser | Organization | None


def login_of(user: Account) -> str:
    return user.login if user else GHOST


def is_human(user: Account, via_app: GithubApp | None = None) -> bool:
    return user is not None and user.type == "User" and user.login != GHOST and via_app is None


class People:
    """Asks GitHub about each login once, so use it inside `Api.read`."""

    def __init__(self, repo: Repository) -> None:
        self._repo = repo
        self._permissions: dict[str, str] = {}

    def actor(self, user: Account, via_app: GithubApp | None = None) -> Actor:
        """What a bot may do decides nothing, so no request is spent on it."""
        login, human = login_of(user), is_human(user, via_app)
        return Actor(login, is_human=human, can_write=human and self.can_write(login))

    def can_write(self, login: str) -> bool:
        key = login.lower()
        if key not in self._permissions:
            try:
                self._permissions[key] = self._repo.get_collaborator_permission(login)
            except GithubException as error:
                if error.status != 404:
                    raise
                self._permissions[key] = "none"
        return self._permissions[key] in ("admin", "write")


_REVIEW_STATES: dict[str, Literal["approved", "changes-requested", "commented", "dismissed"]] = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "changes-requested",
    "COMMENTED": "commented",
    "DISMISSED": "dismissed",
}


def read_signatures(repo: Repository, number: int, people: People) -> ReviewState:
    issue = repo.get_issue(number)
    # Labels before events, so that a label swapped in between isn't credited to its old owner.
    names = [label.name.lower() for label in issue.get_labels()]
    events = list(issue.get_events())
    # A pending review is its author's unsent draft.
    reviews = [r for r in repo.get_pull(number).get_reviews() if r.state != "PENDING"]

    last_change = {
        e.label.name.lower(): e for e in events if e.event in ("labeled", "unlabeled") and e.label
    }
    put_on = {name: event for name, event in last_change.items() if event.event == "labeled"}
    turns = [e for e in reversed(events) if e.event in ("closed", "merged", "reopened")]
    closing = next((e for e in turns if e.event != "reopened"), None)
    reopening = next((e for e in turns[:1] if e.event == "reopened"), None)
    return ReviewState(
        labels={name: _actor(put_on.get(name), people) for name in names},
        reviews=tuple(_review(review, people) for review in reviews),
        closed_by=_actor(closing, people),
        reopened_by=_actor(reopening, people),
    )


def _actor(event: IssueEvent | None, people: People) -> Actor | None:
    return people.actor(event.actor, event.performed_via_github_app) if event else None


def _review(review: PullRequestReview, people: People) -> Review:
    return Review(
        by=people.actor(review.user),
        state=_REVIEW_STATES[review.state],
        commit=review.commit_id,
        body=review.body or "",
        at=review.submitted_at,
    )
