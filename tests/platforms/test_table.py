import subprocess
import sys
from pathlib import Path

import pytest

from bot.admin.init.workflows import with_platform_keys
from bot.platforms import KEY_VARIABLES, PLATFORMS
from bot.text.secrets import redact

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("path", sorted(ROOT.glob(".github/workflows/*")), ids=lambda p: p.name)
def test_this_repositorys_workflows_have_every_platforms_secret(path):
    workflow = path.read_text()
    assert workflow == with_platform_keys(workflow), "Run `make workflows`."


def test_only_a_step_with_one_platforms_secret_gets_them_all():
    def step(*names):
        return "env:\n" + "".join(f"  {name}: ${{{{ secrets.{name} }}}}\n" for name in names)

    given = step("A", KEY_VARIABLES[-1], "B") + step("C")
    assert with_platform_keys(given) == step("A", *KEY_VARIABLES, "B") + step("C")


@pytest.mark.parametrize("variable", KEY_VARIABLES)
def test_a_platforms_key_is_kept_out_of_logs(variable, monkeypatch):
    monkeypatch.setenv(variable, "plainlooking")
    assert redact("sent plainlooking") == "sent [secret]"


@pytest.mark.parametrize("name", PLATFORMS)
def test_a_platform_can_be_published_to_and_its_api_can_be_probed(name):
    platform = PLATFORMS[name]
    assert platform.target
    assert bool(platform.probe) == bool(platform.api_url)


@pytest.mark.slow
def test_the_table_loads_no_slow_library():
    slow = {"requests", "urllib3", "feedparser", "emoji", "markdown_it"}
    code = f"import sys, bot.platforms; print(*{slow} & sys.modules.keys())"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True)
    assert loaded.split() == []
