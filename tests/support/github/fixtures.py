"""A pytest plugin."""

from collections.abc import Iterator

import pytest

from tests.support.github.hub import GitHub


@pytest.fixture
def waits(monkeypatch) -> list[float]:
    """The seconds that the forge would have slept between attempts. It doesn't sleep."""
    asked: list[float] = []
    monkeypatch.setattr("bot.forge.github.api.sleep", asked.append)
    monkeypatch.setattr("bot.forge.github.api.WRITE_PAUSE_SECONDS", None)
    return asked


@pytest.fixture
def hub(monkeypatch, tmp_path_factory, waits, starts_processes) -> Iterator[GitHub]:
    """A running stand-in, with the product's environment pointed at it."""
    with GitHub(tmp_path_factory.mktemp("github")) as github:
        for name, value in github.environment.items():
            monkeypatch.setenv(name, value)
        yield github
