"""Finds signs that a workspace once had a state: the bot's branches, commits, pulls and issues."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from bot.forge.github.tokens import App
from bot.forge.protocol import BRANCH_PREFIX
from bot.git import Git, Remote
from bot.workspace.hosting import Hosting

DASHBOARD_TITLE = "Countersign: status"
_PROPOSAL = r"(EVO|TASK)-[0-9]{4,}"


def find_traces(hosting: Hosting) -> list[str]:
    """Describes each sign that this workspace once had a state. A new workspace has none."""
    in_git = git_traces(hosting.state_remote())
    return in_git or _as_evidence(thread_names(hosting.app, hosting.repository))


def git_traces(remote: Remote) -> list[str]:
    """Describes each branch or commit that shows that the repository once had a state."""
    return _as_evidence(git_names(remote))


def branch_names(remote: Remote) -> list[str]:
    """Lists the bot's `countersign/…` branches, without fetching them."""
    with tempfile.TemporaryDirectory(prefix="countersign-") as folder:
        listing = Git(Path(folder), remote).run("ls-remote", "--heads", "--", remote.url)
    return re.findall(rf"\trefs/heads/({BRANCH_PREFIX}\S+)", listing)


def git_names(remote: Remote) -> list[str]:
    """Lists the bot's branches, and the subjects of proposals' commits on any ref."""
    if Path(remote.url).is_absolute():
        return [*branch_names(remote), *_subjects(Git(Path(remote.url)))]
    with tempfile.TemporaryDirectory(prefix="countersign-") as folder:
        git = Git(Path(folder), remote)
        git.run("init", "--quiet", "--bare", "--template=")
        git.run("config", "remote.origin.url", remote.url)
        refs = ("+refs/heads/*:refs/heads/*", "+refs/pull/*/head:refs/pull/*")
        git.run("fetch", "--quiet", "--no-tags", "--filter=tree:0", "origin", *refs)
        branches = git.run("branch", "--format=%(refname:lstrip=2)", "--list", f"{BRANCH_PREFIX}*")
        return [*branches.split(), *_subjects(git)]


def thread_names(app: App | None, repository: str | None) -> list[str]:
    """Lists the titles of the App's issues and pull requests, and the pull requests' branches."""
    from bot.forge.github.inspection import own_thread_names  # only GitHub needs it

    return own_thread_names(app, repository) if app and repository else []


def highest_ids(names: Iterable[str]) -> dict[str, int]:
    """Returns the highest id number in these branch names and titles, by the id's prefix."""
    highest: dict[str, int] = {}
    for name in names:
        leading = re.match(rf"(?:{BRANCH_PREFIX})?(EVO|TASK|FIX)-(\d{{4,9}})\b", name)
        task = re.match(r"TASK-\d+: \w+ (T)-(\d{4,9})\b", name)
        for found in filter(None, (leading, task)):
            highest[found[1]] = max(int(found[2]), highest.get(found[1], 0))
    return highest


def _subjects(git: Git) -> list[str]:
    subjects = git.run("log", "--all", "--format=%s", "-E", f"--grep=^{_PROPOSAL}: ").splitlines()
    return [subject for subject in subjects if re.match(f"{_PROPOSAL}: ", subject)]


def _as_evidence(names: Iterable[str]) -> list[str]:
    """Describes the names that show a state existed. A fix's name may be another workspace's."""
    ours = re.compile(f"(?:{BRANCH_PREFIX})?{_PROPOSAL}|{DASHBOARD_TITLE}")
    return [f"“{name[:80]}” shows that there was a state" for name in names if ours.match(name)]
