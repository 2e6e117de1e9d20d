"""A GitHub on loopback, over real bare repositories, for the real clients to talk to.

To add an endpoint, write a function in `routes` and its JSON in `payloads`.
"""

from tests.support.github.hub import GitHub
from tests.support.github.repo import Repo
from tests.support.github.threads import Issue, Pull
from tests.support.github.wire import Refusal

__all__ = ["GitHub", "Issue", "Pull", "Refusal", "Repo"]
