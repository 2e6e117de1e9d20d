import pytest

from bot.hunter.recipes.plans import plan_projects
from bot.hunter.recipes.versions import Installed
from bot.languages.project import Folder
from bot.settings.hunt import RepoHunt

INSTALLED = {
    "Python": [Installed("3.11.7", "/usr/bin"), Installed("3.12.1", "/opt/3.12/bin")],
    "Node": [Installed("20.19.0", "/usr/bin")],
    "Go": [Installed("1.24.2", "/usr/bin")],
    "Rust": [Installed("1.85.0", "/usr/bin")],
}


@pytest.fixture
def plans():
    """Plans a repository that is given as texts by path. Returns the plans and what isn't run."""

    def plans(files, **settings):
        root = Folder(".", files, files.__getitem__)
        return plan_projects(root, RepoHunt(**settings), lambda each: INSTALLED.get(each.name, []))

    return plans


@pytest.fixture
def plan(plans):
    def plan(files, **settings):
        (only,), _ = plans(files, **settings)
        return only

    return plan
