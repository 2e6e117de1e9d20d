import importlib
import pkgutil
from types import SimpleNamespace

import pytest

import bot

pytest.register_assert_rewrite("tests.faults.scenarios", "tests.faults.by_hand")


@pytest.fixture(scope="session", autouse=True)
def warm_imports():
    """Commands import lazily, and each forked child would otherwise pay for that again."""
    for module in pkgutil.walk_packages(bot.__path__, "bot."):
        if module.name != "bot.__main__":
            importlib.import_module(module.name)


@pytest.fixture
def no_pauses(monkeypatch, waits):
    monkeypatch.setattr("bot.git.ABANDONED_AFTER_SECONDS", 0)
    for module in ("store", "branch"):
        monkeypatch.setattr(f"bot.store.{module}.time", SimpleNamespace(sleep=lambda seconds: None))
