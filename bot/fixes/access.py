"""Reaches a listed repository, on whichever forge it lives."""

from pathlib import Path

from bot.errors import InputError
from bot.fixes.repos import RepoEntry
from bot.forge.github.tokens import Access, App
from bot.forge.local import LocalForge
from bot.forge.protocol import Forge
from bot.git import Git, Remote
from bot.workspace.hosting import github_name
from bot.workspace.workspace import Workspace


def forge_of(workspace: Workspace, repo: RepoEntry) -> Forge:
    """With write access to that one repository."""
    if repo.path:
        return LocalForge(Path(repo.path))
    from bot.forge.github.forge import GitHubForge  # PyGithub is slow to import

    return GitHubForge(app_for(workspace, repo), repo.name, workspace.home / "repos" / repo.name)


def read_only(workspace: Workspace, repo: RepoEntry) -> Remote:
    return (
        Remote(repo.path) if repo.path else app_for(workspace, repo).remote(repo.name, Access.READ)
    )


def is_workspace(workspace: Workspace, repo: RepoEntry) -> bool:
    """Under any of its names: its folder, one of its work trees, or where it is pushed to."""
    own = Git(workspace.root)
    origin = own.attempt("remote", "get-url", "origin").stdout.decode().strip()
    if not repo.path:
        names = (workspace.hosting.repository, github_name(origin))
        return repo.name.lower() in (name.lower() for name in names if name)
    folders = [workspace.root, *([workspace.root / origin] if origin else [])]
    return _git_folder(Path(repo.path)) in {_git_folder(f) for f in folders if f.is_dir()}


def _git_folder(folder: Path) -> str:
    found = Git(folder).attempt("rev-parse", "--path-format=absolute", "--git-common-dir")
    return found.stdout.decode().strip() or str(folder)


def app_for(workspace: Workspace, repo: RepoEntry) -> App:
    app = workspace.hosting.app or App.from_environment()
    if not app:
        remedy = "Set COUNTERSIGN_APP_ID and COUNTERSIGN_APP_KEY, or list a local clone."
        raise InputError("hunting on GitHub needs the App", where=repo.name, remedy=remedy)
    return app
