"""Skips a test whose tool is missing, except in CI, where a skip would hide that it never ran."""

import os
import shutil

import pytest

from bot.errors import ServiceError
from bot.hunter.sandbox.bubblewrap import require_sandbox


def _missing(why):
    if os.environ.get("REQUIRE_ALL_TOOLS"):
        pytest.fail(f"{why} (REQUIRE_ALL_TOOLS is set)", pytrace=False)
    pytest.skip(why)


@pytest.fixture
def needs_sandbox(starts_processes):
    try:
        require_sandbox()
    except ServiceError as error:
        _missing(error.what)


@pytest.fixture
def needs_tool(starts_processes):
    """`needs_tool("node")` gives the program's path."""
    return lambda name: shutil.which(name) or _missing(f"{name} isn't installed")
