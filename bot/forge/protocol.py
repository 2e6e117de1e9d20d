"""What every forge offers, and the facts that it reports."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol

from bot.errors import InputError, Refused
from bot.git import Author, Git

APPROVE_LABEL = "evolve-approve"
REJECT_LABEL = "evolve-reject"
BRANCH_PREFIX = "countersign/"
WORKFLOW_PREFIX = ".github/workflows/countersign-"

CheckState = Literal["passed", "skipped", "pending", "failed"]


class BranchInTheWay(InputError):
    """Git can't hold both a branch `countersign` and branches `countersign/…`."""

    reason = "branch-in-the-way"
    branch = BRANCH_PREFIX.removesuffix("/")

    def __init__(self, where: str) -> None:
        what = f"its branch {self.branch} keeps git from making any branch {BRANCH_PREFIX}…"
        super().__init__(what, where=where, remedy="Rename or delete that branch.")


class HeadMoved(Refused):
    """Someone pushed between our reading the head and our merging it."""

    reason = "head-moved"


class BaseMoved(HeadMoved):
    """Someone pushed to the base while we merged. The change can be judged again at once."""


class NotMergeable(Refused):
    """There is a conflict, or the forge declined."""

    reason = "not-mergeable"


class Blocked(NotMergeable):
    """A rule of the base isn't satisfied yet."""

    reason = "branch-rule"


class CheckoutInTheWay(NotMergeable):
    """Unsaved work in a checkout would be overwritten. That passes."""


@dataclass(frozen=True)
class Actor:
    login: str
    is_human: bool
    """False for a bot, a deleted account, and anything done through an App."""
    can_write: bool

    @property
    def can_countersign(self) -> bool:
        return self.is_human and self.can_write


@dataclass(frozen=True)
class Pull:
    """A pull request. Locally it is a branch, and its number is 0."""

    number: int
    url: str
    title: str
    branch: str
    base: str
    head: str
    state: Literal["open", "closed", "merged"]
    is_ours: bool
    """Opened by this bot."""
    from_fork: bool = False
    is_draft: bool = False
    labels: frozenset[str] = frozenset()
    """In lower case, since GitHub ignores a label's case."""
    merge_commit: str | None = None


@dataclass(frozen=True)
class Review:
    by: Actor
    state: Literal["approved", "changes-requested", "commented", "dismissed"]
    commit: str | None
    body: str
    at: datetime


@dataclass(frozen=True)
class ReviewState:
    """Who has said what about a pull request."""

    labels: dict[str, Actor | None]
    """Each label that is on now, in lower case, and who last put it on; None if unknown."""
    reviews: tuple[Review, ...] = ()
    """Oldest first."""
    closed_by: Actor | None = None
    """Who last closed or merged it."""
    reopened_by: Actor | None = None
    """Who reopened it since it was last closed."""


@dataclass(frozen=True)
class Comment:
    number: int
    """Of the pull request or issue that it is on."""
    author: str
    is_human: bool
    is_ours: bool
    body: str
    at: datetime


@dataclass(frozen=True)
class Check:
    name: str
    state: CheckState
    workflow: str | None = None
    """The file of the Actions workflow that it belongs to."""


class Forge(Protocol):
    """One repository. No method retries a write: callers go through `store.effects`."""

    @property
    def name(self) -> str:
        """`owner/name`, or a path."""

    @property
    def git(self) -> Git:
        """Holds the commits that `tip` and `fetch_head` return, and those given to `push`."""

    def default_branch(self) -> str: ...

    def author(self) -> Author:
        """The identity for this bot's commits."""

    def can_write(self, login: str) -> bool: ...

    def tip(self, branch: str) -> str | None:
        """The branch's newest commit, read afresh; None if there is no such branch."""

    def default_tip(self) -> str | None:
        """The default branch's newest commit, read afresh through git alone."""

    def fetch_head(self, pull: Pull) -> None:
        """Brings `pull.head` into `git`, even if its branch is gone."""

    def push(self, commit: str, branch: str) -> None:
        """Creates or fast-forwards the branch; never forces."""

    def open_pulls(self) -> list[Pull]:
        """Every open pull request whose branch starts with `BRANCH_PREFIX`, whoever opened it."""

    def find_pull(self, branch: str, number: int | None = None) -> Pull | None:
        """A pull request from this repository's `branch`, in any state.

        It is the one with this `number` if that is given, and otherwise the newest, ours first.
        """

    def open_pull(
        self, branch: str, base: str, title: str, body: str, *, draft: bool = False
    ) -> Pull: ...

    def review_state(self, pull: Pull) -> ReviewState: ...

    def checks(self, commit: str) -> list[Check]:
        """The latest run of each check and status, without Countersign's own workflows."""

    def disabled_workflows(self) -> set[str]:
        """The paths of the workflows that are turned off."""

    def check_rules(self, pull: Pull, *, keep_author: bool = False) -> None:
        """Raises Blocked, naming the rule, if a rule of the base stands in the way of a merge."""

    def merge(
        self,
        pull: Pull,
        title: str,
        body: str = "",
        *,
        onto: str | None = None,
        keep_author: bool = False,
    ) -> str:
        """Merges exactly `pull.head` and returns the new commit on the base.

        `onto` pins the base's tip too, on a forge that can. With `keep_author`, the new commit has
        the head's author, or there is no merge. Raises HeadMoved or NotMergeable.
        """

    def close(self, pull: Pull) -> None: ...

    def comments(self, pull: Pull) -> list[Comment]:
        """Oldest first."""

    def comments_since(self, moment: datetime) -> list[Comment]:
        """On any pull request or issue, oldest first."""

    def comment(self, pull: Pull, body: str) -> None: ...

    def find_issue(self, marker: str) -> str | None:
        """The address of our issue whose body starts with `marker`."""

    def edit_issue(self, url: str, body: str) -> bool:
        """False if the issue is gone."""

    def open_issue(self, title: str, body: str) -> str:
        """Returns the issue's address, or "" where there are no issues."""
