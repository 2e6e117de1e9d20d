"""The owner's and the inspector's requests, which share their helper with the forge."""

import subprocess
import sys

import pytest

from bot.errors import ServiceError
from bot.forge.github.inspection import Inspector
from bot.forge.github.owner import Account
from bot.forge.github.tokens import App

NAME = "owner/site"


@pytest.fixture
def repo(hub):
    return hub.create_repo(NAME, {"a.md": "a\n"})


def test_the_owners_write_follows_a_renamed_repository(hub, repo):
    hub.rename_repo(NAME, "owner/blog")
    Account(hub.owner_token).put_variable(NAME, "ID", "7")
    assert repo.variables == {"ID": "7"}


def test_the_owners_post_is_not_repeated_and_a_refusal_names_the_scopes(hub, repo):
    account = Account(hub.owner_token)
    hub.fail("POST", "/variables$", 502, after=True)
    with pytest.raises(ServiceError, match="502"):
        account.put_variable(NAME, "ID", "7")
    assert [method for method, _ in hub.requests].count("POST") == 1
    hub.fail("GET", "^/user$", 401)
    with pytest.raises(ServiceError, match=r"401.*scopes repo and workflow"):
        account.login()


def test_a_token_with_a_line_break_is_not_quoted_in_the_error(hub):
    with pytest.raises(ServiceError, match=r"\(InvalidHeader\)"):
        Account("dummy-first\ndummy-second").login()


@pytest.mark.parametrize("question", ["labels", "disabled_workflows"])
def test_an_inspector_replaces_an_expired_token(hub, repo, question):
    ask = getattr(Inspector.of(NAME, App.from_environment()), question)
    answer = ask()
    hub.expire_tokens()
    assert (ask(), len(hub.app.grants)) == (answer, 2)


def test_status_does_not_import_pygithub(make_site):
    site = make_site("github")
    script = (
        "import sys; from bot.cli import main; main(['-C', sys.argv[1], 'status']);"
        "assert 'github' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, site.root], check=True)
    assert ("GET", f"/repos/{site.repo.name}/actions/workflows") in site.hub.requests
