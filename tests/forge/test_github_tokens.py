import base64
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from bot.errors import InputError, ServiceError
from bot.forge.github.tokens import RENEW_EARLY_SECONDS, Access, App
from bot.git import Git
from tests.support.github.app import pem

NAME = "owner/site"


@pytest.fixture
def repo(hub):
    return hub.create_repo(NAME, {"README.md": "Hello\n"})


@pytest.fixture
def app(repo):
    return App.from_environment()


def test_no_app_is_set_up(monkeypatch):
    assert App.from_environment() is None
    monkeypatch.setenv("COUNTERSIGN_APP_ID", "")
    monkeypatch.setenv("COUNTERSIGN_APP_KEY", "")
    assert App.from_environment() is None


@pytest.mark.parametrize(
    ("variable", "value", "problem"),
    [
        ("COUNTERSIGN_APP_ID", "", "isn't set, though COUNTERSIGN_APP_KEY is"),
        ("COUNTERSIGN_APP_ID", "my app", "isn't an App ID"),
        ("COUNTERSIGN_APP_KEY", "", "isn't set, though COUNTERSIGN_APP_ID is"),
        ("COUNTERSIGN_APP_KEY", "keys/app.pem", "isn't an RSA private key"),
        ("GITHUB_API_URL", "127.0.0.1", "isn't a plain web address"),
        ("GITHUB_SERVER_URL", "http://me:password@127.0.0.1", "isn't a plain web address"),
    ],
)
def test_a_bad_variable_is_named_but_not_shown(hub, monkeypatch, variable, value, problem):
    monkeypatch.setenv(variable, value)
    with pytest.raises(InputError, match=f"^{variable}: {problem}") as caught:
        App.from_environment()
    assert caught.value.remedy
    assert not value or value not in str(caught.value)


def test_a_key_that_is_cut_short_or_of_another_kind_is_refused(hub, monkeypatch):
    for key in (hub.app.key[:900], pem(ec.generate_private_key(ec.SECP256R1()))):
        monkeypatch.setenv("COUNTERSIGN_APP_KEY", key)
        with pytest.raises(InputError, match="isn't an RSA private key"):
            App.from_environment()


@pytest.mark.parametrize("line_end", ["\\n", "\r\n"])
def test_a_key_works_however_its_lines_end(hub, repo, monkeypatch, line_end):
    monkeypatch.setenv("COUNTERSIGN_APP_KEY", hub.app.key.replace("\n", line_end))
    assert App.from_environment().token(NAME, Access.READ)


def test_reading_the_environment_imports_no_sdk(hub):
    script = (
        "import sys; from bot.forge.github.tokens import App; assert App.from_environment();"
        "assert not {'github', 'githubkit', 'httpx', 'requests'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert hub.requests == []


@pytest.mark.parametrize(
    ("api", "server", "expected"),
    [
        ("https://api.github.com", None, "https://github.com"),
        ("https://api.acme.example/", None, "https://acme.example"),
        ("https://api.acme.example/api/v3", None, "https://api.acme.example"),
        ("http://127.0.0.1:9", None, "http://127.0.0.1:9"),
        ("https://api.acme.example", "https://git.acme.example/", "https://git.acme.example"),
    ],
)
def test_the_git_address_follows_the_api(api, server, expected):
    assert App("1", "unused", api, server).remote(NAME, Access.READ).url == f"{expected}/{NAME}.git"


@pytest.mark.parametrize("name", ["site", "owner/site/extra", "owner/..", "owner/a?b", ""])
def test_a_malformed_repository_name_is_never_sent(hub, app, name):
    with pytest.raises(InputError, match="owner/name"):
        app.token(name, Access.READ)
    assert hub.requests == []


def test_a_token_is_for_one_repository_and_one_kind_of_access(hub, app):
    hub.create_repo("owner/other", {})
    hub.app.permissions["workflows"] = "write"
    app.token(NAME, Access.READ)
    app.token(NAME, Access.WRITE)

    read, write = hub.app.grants
    assert read.repositories == write.repositories == [NAME]
    assert read.permissions == {"contents": "read"}
    assert write.permissions == {
        "contents": "write",
        "pull_requests": "write",
        "issues": "write",
        "checks": "read",
        "statuses": "read",
        "actions": "read",
    }


def test_each_owner_has_an_installation(hub, app):
    hub.create_repo("acme/site", {})
    app.token(NAME, Access.READ)
    app.token("acme/site", Access.READ)
    assert [grant.repositories for grant in hub.app.grants] == [[NAME], ["acme/site"]]


def test_threads_share_one_token_until_it_is_renewed(hub, app):
    with ThreadPoolExecutor(8) as pool:
        [token] = set(pool.map(lambda _: app.token(NAME, Access.WRITE), range(8)))
    assert app.login(NAME) == "countersign[bot]"
    assert len(hub.requests) == 2
    assert app.token(NAME, Access.WRITE, renew=True) != token
    assert len(hub.requests) == 3


def test_a_token_near_its_end_is_replaced(hub, app):
    hub.app.token_lifetime = RENEW_EARLY_SECONDS - 1
    assert app.token(NAME, Access.READ) != app.token(NAME, Access.READ)


def test_minting_survives_a_server_error(hub, app):
    hub.fail("POST", "access_tokens", 502)
    assert app.token(NAME, Access.READ)


def test_an_app_that_is_not_installed_says_how_to_install_it(app, repo):
    repo.installed = False
    with pytest.raises(ServiceError, match=r"owner/site: .*isn't installed.*Install App"):
        app.token(NAME, Access.READ)


def test_an_app_that_lacks_a_permission_says_which_are_needed(hub, app):
    del hub.app.permissions["checks"]
    with pytest.raises(ServiceError, match=r"Give the App these permissions.*checks \(read\)"):
        app.token(NAME, Access.WRITE)


def test_the_key_of_another_app_is_explained(hub, app):
    app.token(NAME, Access.READ)  # its JWT mustn't be reused by the next App with this id
    other = App(app.id, pem(rsa.generate_private_key(65537, 2048)), hub.url)
    with pytest.raises(ServiceError, match="are the same App's"):
        other.token(NAME, Access.READ)


def test_git_credentials_are_one_header_for_one_address(hub, app):
    remote = app.remote(NAME, Access.READ)
    settings = remote.credentials(False)
    pair = base64.b64encode(f"x-access-token:{hub.app.grants[0].token}".encode()).decode()
    assert settings["credential.helper"] == ""
    assert {key: value for key, value in settings.items() if value} == {
        f"http.{hub.url}/{NAME}.git.extraheader": f"Authorization: Basic {pair}"
    }


def test_a_header_left_by_a_checkout_is_not_sent(hub, app, repo, tmp_path):
    remote = app.remote(NAME, Access.READ)
    git = Git(tmp_path, remote)
    git.run("init")
    git.run("config", f"http.{hub.url}/.extraheader", "Authorization: Basic b2xk")
    assert repo.tip("main") in git.run("ls-remote", remote.url)
