"""No registry has this package, so advice that installs it by name would fetch a stranger's."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from bot.content.observer.ga4 import access_token
from bot.errors import CountersignError
from tests.support.site import PROJECT

BY_NAME = re.compile(
    r"""\b(install|add|uvx|pipx run)( +-[\w-]+)* +['"]?countersign|countersign[-_]bot\[\w+\]"""
)


def test_nothing_advises_installing_countersign_by_name():
    patterns = ("*.md", "docs/*.md", "bot/**/*.py", ".github/**/*.yml")
    files = [path for pattern in patterns for path in PROJECT.glob(pattern)]
    assert [path.name for path in files if BY_NAME.search(path.read_text("utf-8"))] == []


def test_the_advice_for_a_missing_extra_names_this_copys_folder(monkeypatch):
    monkeypatch.setitem(sys.modules, "google.auth.exceptions", None)
    with pytest.raises(CountersignError) as raised:
        access_token(1)
    target = shlex.split(raised.value.remedy.split("`")[1])[-1]
    assert (Path(target.removesuffix("[ga4]")) / "pyproject.toml").is_file()
