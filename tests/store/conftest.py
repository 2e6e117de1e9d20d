import pytest

from bot.git import Remote
from bot.store.store import Store
from tests.support.site import git


@pytest.fixture
def origin(tmp_path, starts_processes):
    git(tmp_path, "init", "-q", "--bare", "origin")
    return tmp_path / "origin"


@pytest.fixture
def clone(tmp_path, origin):
    """`clone(name)` is one machine's view of the same state branch."""
    return lambda name="a": Store(tmp_path / name / "state", Remote(str(origin)))
