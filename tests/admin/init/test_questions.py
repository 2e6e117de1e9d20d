"""What `init` must know before a workspace can run: the model's price and the default branch."""

import pytest

from bot.settings.load import load_settings
from tests.support.site import countersign, git

pytestmark = pytest.mark.slow


def price(root):
    model = load_settings(root / "countersign.toml").model
    return model.require_price(model.name)


def test_a_current_model_that_is_chosen_can_be_used(root):
    assert countersign("init", root, "--model", "claude-sonnet-5-5").code == 0
    assert (price(root).input, price(root).output) == (2, 10)


def test_a_model_without_a_price_is_refused_before_anything_is_written(root):
    refused = countersign("init", root, "--model", "my-model.v2")
    assert (refused.code, root.exists()) == (2, False)
    assert "--price" in refused.err

    flags = ("--model", "my-model.v2", "--price")
    assert countersign("init", root, *flags, "2,5 10 0,2 3").code == 2
    assert countersign("init", root, *flags, "$2.5, $10, 0.25, 3.125").code == 0
    assert (price(root).input, price(root).cache_write) == (2.5, 3.125)
    assert countersign("init", root, "--model", "my-model.v2").code == 0


def test_a_price_that_is_lacking_is_asked_for(root, monkeypatch):
    def answer(_, question, default):
        return "1 2 0 0" if "cost" in question else default

    monkeypatch.setattr("bot.cli.init._ask", answer)
    assert countersign("init", root, "--model", "my-model").code == 0
    assert price(root).output == 2


def existing(root, *branches):
    root.mkdir()
    git(root, "init", "--initial-branch", branches[0])
    git(root, "commit", "--allow-empty", "-m", "Start")
    for branch in branches[1:]:
        git(root, "switch", "-c", branch)


@pytest.mark.parametrize(
    ("branches", "default"), [((), "main"), (("trunk",), "trunk"), (("master", "idea"), "master")]
)
def test_the_default_branch_is_recorded_whatever_is_checked_out(root, branches, default):
    if branches:
        existing(root, *branches)
    done = countersign("init", root)
    assert git(root, "config", "countersign.defaultBranch") == default
    assert ("Merge this into master" in done.out) == ("idea" in branches)


def test_a_default_branch_that_is_not_known_is_asked_for(root, monkeypatch):
    existing(root, "trunk", "idea")
    refused = countersign("init", root)
    assert (refused.code, (root / "countersign.toml").exists()) == (2, False)

    monkeypatch.setattr(
        "bot.cli.init._ask", lambda _, q, usual: "trunk" if "branch" in q else usual
    )
    assert countersign("init", root).code == 0
    assert git(root, "config", "countersign.defaultBranch") == "trunk"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_settings_in_a_guessed_encoding_are_never_rewritten(root, encoding):
    root.mkdir()
    saved = '# Les réglages du café\ntimezone = "UTC"\n'.encode(encoding)
    (root / "countersign.toml").write_bytes(saved)
    refused = countersign("init", root, "--timezone", "Asia/Tokyo")
    assert (refused.code, "Save it as UTF-8" in refused.err) == (2, True)
    assert countersign("init", root).code == 0
    assert (root / "countersign.toml").read_bytes() == saved


@pytest.mark.parametrize(("machine", "zone"), [(":Asia/Tokyo", "Asia/Tokyo"), ("Etc/UTC", "UTC")])
def test_a_new_workspace_takes_this_machines_time_zone(root, monkeypatch, machine, zone):
    monkeypatch.setenv("TZ", machine)
    assert countersign("init", root).code == 0
    assert load_settings(root / "countersign.toml").timezone == zone
