import os

import pytest
from hypothesis import HealthCheck, settings

from bot.git import close_readers

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

pytest_plugins = [
    "pytester",
    "tests.support.github.fixtures",
    "tests.support.model",
    "tests.support.platforms",
    "tests.support.quick",
    "tests.support.sandbox",
    "tests.support.site",
]

CLEARED = (
    "ANTHROPIC_",
    "OPENAI_",
    "GITHUB_",
    "GH_",
    "GIT_",
    "COUNTERSIGN_",
    "RUNNER_",
    "ACTIONS_",
    "XDG_",
    "TELEGRAM_",
    "DEVTO_",
    "QIITA_",
    "GA4_",
    "GOOGLE_",
)
NOWHERE = "http://127.0.0.1:9"


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    """No test sees this machine's credentials or git settings, or can reach a real service."""
    for name in list(os.environ):
        if name.startswith(CLEARED) or name.lower().endswith("_proxy") or name == "CI":
            monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("home")
    (home / ".gitconfig").write_text(
        "[user]\nname = Owner\nemail = owner@example.com\n[init]\ndefaultBranch = main\n"
    )
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_TEST_FSYNC", "0")  # no test outlives a power cut
    monkeypatch.setenv("ANTHROPIC_BASE_URL", NOWHERE)
    monkeypatch.setenv("GITHUB_API_URL", NOWHERE)
    yield
    close_readers()
