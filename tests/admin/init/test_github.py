import errno
import html
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
import requests

from bot.forge.github.tokens import Access
from tests.support.github.setup_routes import environments, set_plan
from tests.support.site import countersign, git


@pytest.fixture
def forms(hub, monkeypatch):
    """An owner with a token and no App. Gives the addresses that their browser has posted to."""
    monkeypatch.setenv("GH_TOKEN", hub.owner_token)
    monkeypatch.delenv("COUNTERSIGN_APP_ID")
    monkeypatch.delenv("COUNTERSIGN_APP_KEY")
    monkeypatch.setattr("bot.admin.init.register_app.WAIT_MINUTES", 1)
    posted = []

    def browse(_, url):
        page = requests.get(url).text
        action, manifest = map(html.unescape, re.findall(r'(?:action|value)="([^"]*)"', page))
        home = url.rpartition("/")[0]
        assert requests.get(home).status_code == 403
        assert requests.get(f"{home}/created?code=other&state=stale").status_code == 403
        posted.append(action)
        requests.post(action, {"manifest": manifest}).raise_for_status()

    monkeypatch.setattr("bot.cli.init._open_url", browse)
    return posted


def init(root, *flags):
    return countersign("init", root, "--github", *flags)


def test_from_nothing_to_a_repository_and_again(hub, forms, root, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-dummy-model-key")
    monkeypatch.setenv("DEVTO_API_KEY", "a-dummy-platform-key")
    result = init(root, "--parts", "hunter")
    assert result.code == 0, result.err
    repo = hub.repos["owner/workspace"]
    assert repo.private
    assert repo.labels == {"evolve-approve", "evolve-reject"}
    assert repo.variables == {"COUNTERSIGN_APP_ID": str(hub.app.id)}
    keys = {"COUNTERSIGN_APP_KEY": hub.app.key, "ANTHROPIC_API_KEY": "a-dummy-model-key"}
    assert repo.secrets == keys
    assert b'repository = "owner/workspace"' in repo.read("countersign.toml")
    assert repo.read("index.json", "countersign-state")
    assert "/apps/countersign/installations/new" in result.out
    [manifest] = hub.manifests.values()
    assert manifest["default_permissions"] == Access.WRITE.permissions | {"metadata": "read"}
    assert not manifest["hook_attributes"]["active"]

    hub.requests.clear()
    assert init(root).code == 0
    assert {method for method, _ in hub.requests} == {"GET"}

    repo.protect("main")
    assert "/compare/countersign-setup-" in init(root, "--timezone", "Asia/Tokyo").out
    assert repo.tip("main") == git(root, "rev-parse", "HEAD~")


def test_a_key_that_could_not_be_stored_waits_outside_the_repository(hub, forms, root):
    hub.organisations.add("acme")
    hub.fail("PUT", "COUNTERSIGN_APP_KEY", 403)
    result = init(root, "--repository", "acme/bots")
    [held] = Path.home().rglob("*.json")
    assert result.code == 1
    assert str(held) in result.out
    assert held.stat().st_mode & 0o077 == 0
    assert not hub.repos["acme/bots"].variables

    assert init(root).code == 0
    assert hub.repos["acme/bots"].secrets == {"COUNTERSIGN_APP_KEY": hub.app.key}
    assert not held.exists()
    [action] = forms
    assert "/organizations/acme/settings/apps/new" in action


@pytest.mark.parametrize(("status", "after"), [(503, False), (502, True), (429, False)])
def test_every_write_may_fail_once(hub, forms, root, monkeypatch, waits, status, after):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-dummy-model-key")
    posts = ["/user/repos", "git-receive-pack", "/labels", "/variables"]
    writes = [*(("POST", path) for path in posts), ("PUT", "API_KEY"), ("PUT", "APP_KEY")]
    for method, path in writes:
        hub.fail(method, f"{path}$", status, after=after)

    assert any(init(root).code == 0 for _ in range(len(writes) + 1))

    repo = hub.repos["owner/workspace"]
    assert (repo.tip("main"), len(forms)) == (git(root, "rev-parse", "HEAD"), 1)
    assert (len(repo.labels), len(repo.secrets), len(repo.variables)) == (2, 2, 1)
    assert repo.read("index.json", "countersign-state")


def test_a_key_that_the_disk_cannot_hold_still_reaches_github(hub, forms, root, monkeypatch):
    def full(*args, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "touch", full)
    assert init(root).code == 0
    assert hub.repos["owner/workspace"].secrets == {"COUNTERSIGN_APP_KEY": hub.app.key}


def test_a_repository_that_only_shares_the_folders_name_is_left_alone(hub, forms, root):
    hub.create_repo("owner/workspace", {"README.md": "Something else"})
    assert init(root).code == 2
    assert not root.exists()


def about_the_app(root):
    checks = countersign("-C", root, "doctor", "--json").json["checks"]
    [app] = [check for check in checks if check["name"] == "app"]
    return {finding["status"]: finding["message"] for finding in app["findings"]}


def test_the_apps_key_goes_where_only_the_default_branch_can_read_it(hub, forms, root, monkeypatch):
    set_plan(hub, "pro")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-dummy-model-key")
    assert init(root, "--parts", "evolver").code == 0
    repo = hub.repos["owner/workspace"]
    assert not repo.secrets
    kept = environments(repo)["countersign"]
    assert (kept.branches, kept.secrets["COUNTERSIGN_APP_KEY"]) == (["main"], hub.app.key)
    assert "ANTHROPIC_API_KEY" in kept.secrets
    assert "only main can use" in about_the_app(root)["ok"]

    hub.requests.clear()
    assert init(root).code == 0
    assert {method for method, _ in hub.requests} == {"GET"}

    repo.rename_branch("main", "trunk")
    assert "refuses trunk" in about_the_app(root)["failed"]
    assert init(root).code == 0
    assert kept.branches == ["trunk"]


def test_a_key_in_the_repository_keeps_working_until_it_is_moved(hub, forms, root, monkeypatch):
    assert "any branch can read" in " ".join(init(root).out.split())
    assert "plan has no environment" in about_the_app(root)["ok"]
    repo = hub.repos["owner/workspace"]
    repo.installed = True

    set_plan(hub, "pro")
    assert "Generate a new private key" in " ".join(init(root).out.split())
    assert "any branch can read" in about_the_app(root)["warning"]

    gate = root / ".github/workflows/countersign-gate.yml"
    gate.write_text(gate.read_text().replace("    environment: countersign\n", ""))
    monkeypatch.setenv("COUNTERSIGN_APP_ID", str(hub.app.id))
    monkeypatch.setenv("COUNTERSIGN_APP_KEY", hub.app.key)
    assert "Add `environment: countersign`" in init(root).out
    assert repo.secrets == {"COUNTERSIGN_APP_KEY": hub.app.key}

    gate.unlink()
    assert init(root).code == 0
    assert not repo.secrets
    assert environments(repo)["countersign"].secrets == {"COUNTERSIGN_APP_KEY": hub.app.key}


def test_a_public_repository_gets_nothing_until_the_owner_accepts_that(hub, forms, root):
    repo = hub.create_repo("owner/open", None, private=False)
    refused = init(root, "--repository", "owner/open")
    assert (refused.code, repo.git.run("for-each-ref")) == (1, "")
    assert "public = true" in " ".join(refused.err.split())

    settings = root / "countersign.toml"
    settings.write_text(f"public = true\n{settings.read_text()}")
    git(root, "commit", "-am", "Accept being public")
    assert init(root).code == 0
    assert repo.read("index.json", "countersign-state")
    assert "COUNTERSIGN_APP_KEY" in environments(repo)["countersign"].secrets


def test_the_branch_that_is_checked_out_does_not_become_githubs_default(hub, forms, root):
    countersign("init", root)
    git(root, "switch", "-c", "experiment")
    assert "/compare/countersign-setup-" in init(root).out
    assert hub.repos["owner/workspace"].default_branch == "main"


def test_a_real_browser_creates_the_app(hub, forms, root, monkeypatch, needs_tool, tmp_path):
    command = [
        needs_tool("chromium"),
        *"--headless --disable-gpu --disable-quic --no-first-run --disable-sync".split(),
        *"--disable-background-networking --disable-component-update --no-proxy-server".split(),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"--user-data-dir={tmp_path / 'profile'}",
        *(["--no-sandbox"] if os.geteuid() == 0 else []),
    ]
    opened = []

    def browse(_, url):
        opened.append(subprocess.Popen([*command, url], start_new_session=True))

    monkeypatch.setattr("bot.cli.init._open_url", browse)
    try:
        result = init(root)
    finally:
        for browser in opened:
            os.killpg(browser.pid, signal.SIGKILL)
            browser.wait()
    assert result.code == 0, result.err
    assert hub.repos["owner/workspace"].secrets == {"COUNTERSIGN_APP_KEY": hub.app.key}
