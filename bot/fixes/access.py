"""Reaches a listed repository, local or on GitHub, and checks that a fix could land there."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bot.errors import InputError
from bot.fixes.repos import REPOS_FILE, RepoEntry
from bot.forge.github.inspection import Inspector
from bot.forge.github.tokens import Access, App, Renamed
from bot.forge.local import LocalForge
from bot.forge.protocol import BRANCH_PREFIX, BranchInTheWay, Forge
from bot.git import Git, Remote, default_branch
from bot.workspace.hosting import github_name
from bot.workspace.workspace import Workspace


def forge_of(workspace: Workspace, repo: RepoEntry) -> Forge:
    """Returns a forge that can write to this one repository."""
    if repo.path:
        return LocalForge(Path(repo.path))
    from bot.forge.github.forge import GitHubForge  # PyGithub is slow to import

    return GitHubForge(app_for(workspace, repo), repo.name, workspace.home / "repos" / repo.name)


def read_only_remote(workspace: Workspace, repo: RepoEntry) -> Remote:
    """Returns a git remote for fetching the repository. On GitHub its token can only read."""
    if repo.path:
        return Remote(repo.path)
    return app_for(workspace, repo).remote(repo.name, Access.READ)


def is_workspace(workspace: Workspace, repo: RepoEntry) -> bool:
    """Whether the listed repository is the workspace's folder, work tree or origin."""
    own = Git(workspace.root)
    origin = own.attempt("remote", "get-url", "origin").stdout.decode().strip()
    if not repo.path:
        names = (workspace.hosting.repository, github_name(origin))
        return repo.name.lower() in (name.lower() for name in names if name)
    folders = [workspace.root, *([workspace.root / origin] if origin else [])]
    return _git_folder(Path(repo.path)) in {_git_folder(f) for f in folders if f.is_dir()}


def app_for(workspace: Workspace, repo: RepoEntry) -> App:
    """Returns the GitHub App that reaches the repository. Raises if none is set up."""
    app = workspace.hosting.app or App.from_environment()
    if not app:
        remedy = "Set COUNTERSIGN_APP_ID and COUNTERSIGN_APP_KEY, or list a local clone."
        raise InputError("hunting on GitHub needs the App", where=repo.name, remedy=remedy)
    return app


@dataclass(frozen=True)
class SurveyedRepo:
    """A listed repository as its forge describes it now."""

    repo: RepoEntry
    """The list's entry, with `branch` and `uid` filled in."""
    tips: Mapping[str, str]
    """The newest commit of each branch, by branch name."""


def survey(workspace: Workspace, repo: RepoEntry) -> SurveyedRepo:
    """Looks up the repository's id and branches. Raises if no fix could be opened there."""
    if not repo.path:
        remote = app_for(workspace, repo).remote(repo.name, Access.WRITE)
        return survey_github(workspace, repo, remote)
    git = Git(Path(repo.path))
    tips = _branch_tips(git, ".")
    branch = _require_branch(repo, tips, repo.branch or default_branch(git))
    objects = git.run("rev-parse", "--path-format=absolute", "--git-path", "objects")
    if not os.access(objects, os.W_OK):
        remedy = "Let this user write to it, or list a clone of it."
        raise _cannot_land(repo, "read-only", "it can't be written to", remedy)
    first = git.run("rev-list", "--max-parents=0", "--first-parent", tips[branch])
    return SurveyedRepo(repo.model_copy(update={"branch": branch, "uid": first}), tips)


def survey_github(workspace: Workspace, repo: RepoEntry, remote: Remote) -> SurveyedRepo:
    """Surveys a GitHub repository through `remote`, with the App's or the owner's credentials."""
    app = workspace.hosting.app or App.from_environment()
    inspector = Inspector.of(repo.name, app)
    assert inspector, "whoever has the remote has a token"
    try:
        about = inspector.about()
    except Renamed as renamed:
        raise _renamed_error(repo, renamed.name) from None
    if about.name.lower() != repo.name.lower():
        raise _renamed_error(repo, about.name)
    unlist = f"or take line {repo.line} out of {REPOS_FILE}"
    if about.is_archived:
        remedy = f"Unarchive it in its settings, {unlist}."
        raise _cannot_land(repo, "archived", "it is archived, so nothing can be pushed", remedy)
    if not about.accepts_pulls:
        remedy = f"Turn them on in its settings, {unlist}."
        raise _cannot_land(repo, "no-pull-requests", "its pull requests are turned off", remedy)
    tips = _branch_tips(Git(workspace.root, remote), remote.url)
    branch = _require_branch(repo, tips, repo.branch or about.default_branch)
    return SurveyedRepo(repo.model_copy(update={"branch": branch, "uid": str(about.id)}), tips)


def _branch_tips(git: Git, address: str) -> dict[str, str]:
    rows = (line.split("\t") for line in git.run("ls-remote", "--heads", address).splitlines())
    return {ref.removeprefix("refs/heads/"): commit for commit, ref in rows}


def _require_branch(repo: RepoEntry, tips: Mapping[str, str], branch: str) -> str:
    if branch not in tips:
        others = [name for name in tips if not name.startswith(BRANCH_PREFIX)]
        remedy = f"Name one of its branches on line {repo.line} of {REPOS_FILE}: "
        remedy = f"{remedy}{', '.join(others[:10])}." if others else "Give it a first commit."
        raise _cannot_land(repo, "no-branch", f"it has no branch {branch}", remedy)
    if BranchInTheWay.branch in tips:
        raise BranchInTheWay(repo.name)
    return branch


def _renamed_error(repo: RepoEntry, name: str) -> InputError:
    remedy = f"Write {name} on line {repo.line} of {REPOS_FILE}. Its fixes and memory will follow."
    return _cannot_land(repo, Renamed.reason, f"it has been renamed to {name}", remedy)


def _cannot_land(repo: RepoEntry, reason: str, what: str, remedy: str) -> InputError:
    return InputError(what, where=repo.name, remedy=remedy, reason=reason)


def _git_folder(folder: Path) -> str:
    found = Git(folder).attempt("rev-parse", "--path-format=absolute", "--git-common-dir")
    return found.stdout.decode().strip() or str(folder)
