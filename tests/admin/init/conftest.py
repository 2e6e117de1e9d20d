import pytest


@pytest.fixture(autouse=True)
def offline_init(monkeypatch):
    """No test asks `gh` for a token, or packs a wheel unless it means to."""
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.setattr("tzlocal.unix._cache_tz_name", None)  # it asks only once in a process
    monkeypatch.setattr("bot.admin.init.github.token_from_gh", lambda: None)
    monkeypatch.setattr("bot.admin.init.workflows.build_wheel", lambda: b"a wheel")


@pytest.fixture
def root(tmp_path):
    return tmp_path / "workspace"
