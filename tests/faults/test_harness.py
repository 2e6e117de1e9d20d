"""Injected faults reach the requests of both PyGithub and githubkit."""

from types import SimpleNamespace

import pytest

from bot.errors import ServiceError
from bot.forge.github.forge import GitHubForge
from bot.forge.github.tokens import App
from tests.faults.harness import Fault, run_with_fault


@pytest.fixture
def open_issue(hub, tmp_path):
    """A scene that mints a token through githubkit, then writes through PyGithub."""
    repo = hub.create_repo("owner/site", {})

    def run():
        try:
            GitHubForge(App.from_environment(), repo.name, tmp_path).open_issue("Title", "Body")
        except ServiceError:
            return False
        return True

    return SimpleNamespace(hub=hub, repo=repo, writes_files=False, run=run)


def test_a_token_whose_answer_is_lost_is_minted_again(hub, open_issue):
    run = run_with_fault(open_issue, Fault.ERROR_AFTER, at=0)
    assert [step.place for step in run.steps] == ["token", "token", "github"]
    assert (run.result, len(hub.app.grants), len(open_issue.repo.issues)) == (True, 2, 1)


def test_a_write_whose_answer_is_lost_is_not_sent_again(open_issue):
    run = run_with_fault(open_issue, Fault.ERROR_AFTER, at=1)
    assert [step.place for step in run.steps] == ["token", "github"]
    assert (run.result, len(open_issue.repo.issues)) == (False, 1)
