"""Settles a workspace's default branch, and pushes its two branches. Nothing is ever forced."""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from bot.errors import InputError
from bot.forge.github.owner import TOKEN_REMEDY
from bot.git import DEFAULT_BRANCH_KEY, Git, Remote, default_branch
from bot.store.index import INDEX_PATH
from bot.store.store import BRANCH, Store
from bot.workspace.traces import git_traces


def choose_default_branch(root: Path, ask: Callable[[str, str], str]) -> str | None:
    """The default branch of an existing repository: known, or asked for. None if it has none."""
    git = Git(root)
    if not (root / ".git").exists() or not git.run("for-each-ref", "refs/heads"):
        return None
    try:
        return default_branch(git)
    except InputError:
        named = ask("Which branch is this repository's default?", "")
        if not named or not git.resolve(f"refs/heads/{named}"):
            raise
        return named


def record_default_branch(root: Path, chosen: str | None) -> str:
    """Records the branch, which in a new repository is its only one, and gives its name."""
    git = Git(root)
    branch = chosen or default_branch(git)
    git.run("config", DEFAULT_BRANCH_KEY, branch)
    return branch


def push_setup(root: Path, remote: Remote) -> str | None:
    """Pushes to the default branch. If that takes a pull request, gives the branch for one."""
    git = Git(root, remote)
    branch = git.run("branch", "--show-current")
    listing = git.run("ls-remote", "--symref", remote.url, "HEAD")
    if not listing and (own := default_branch(git)) != branch:
        # An empty repository makes its first branch the default.
        git.run("push", "--quiet", remote.url, f"refs/heads/{own}")
        listing = git.run("ls-remote", "--symref", remote.url, "HEAD")
    default = re.match(r"ref: refs/heads/(\S+)\s+HEAD\n(\w+)", listing)
    if default and git.attempt("merge-base", "--is-ancestor", "HEAD", default[2]).returncode == 0:
        return None

    aside = f"countersign-setup-{git.run('rev-parse', '--short', 'HEAD')}"
    targets = [branch]
    if default:
        targets = [branch, aside] if branch == default[1] else [aside]
    for target in targets:
        pushed = git.attempt("push", "--quiet", remote.url, f"HEAD:refs/heads/{target}")
        if pushed.returncode == 0:
            # As `push --set-upstream` would, had it gone by the remote's name.
            git.run("update-ref", f"refs/remotes/origin/{target}", "HEAD")
            if target == branch:
                git.attempt("branch", f"--set-upstream-to=origin/{branch}")
            return aside if target == aside else None
    failure = git.failure("push", pushed)
    failure.remedy = TOKEN_REMEDY
    raise failure


def ensure_state(root: Path, remote: Remote) -> None:
    git = Git(root, remote)
    if git.run("ls-remote", remote.url, f"refs/heads/{BRANCH}"):
        return
    if git.resolve(f"refs/heads/{BRANCH}"):  # a local workspace brings its history along
        git.run("push", "--quiet", remote.url, f"refs/heads/{BRANCH}")
        return
    with tempfile.TemporaryDirectory() as scratch:
        store = Store(
            Path(scratch, "state"), remote, show_files=False, traces=lambda: git_traces(remote)
        )
        store.transact("Start the state", lambda s: s.write(INDEX_PATH, s.index.to_json()))
