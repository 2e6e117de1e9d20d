"""How many git processes and pushes it takes to merge one approved proposal on GitHub."""

import shutil
import subprocess
import threading
from pathlib import Path

import pytest

from bot.git import close_readers
from bot.proposals.patch import Patch
from tests.gate.steps import countersign


@pytest.mark.parametrize("machine", ["the owner's", "a new runner"])
def test_a_merge_starts_at_most_40_git_processes_and_4_pushes(site, pull, monkeypatch, machine):
    site.gate()  # opens the dashboard, which a workspace does only once
    site.commit({"notes.md": "The base has moved since the proposal was made."})
    countersign(pull)
    if machine == "a new runner":
        shutil.rmtree(site.root / ".countersign")
        monkeypatch.setenv("GITHUB_ACTIONS", "true")
    close_readers()  # a real command starts with nothing from an earlier one
    Patch.of.cache_clear()
    started, start = [], subprocess.Popen.__init__

    def watched(process, args, **options):
        # The stand-in answers in threads of its own, and works only in its own repository.
        is_stand_in = threading.current_thread() is not threading.main_thread() and (
            Path(options.get("cwd") or args[2]) == site.repo.path
        )
        if args[0] == "git" and not is_stand_in:
            started.append(args[3:])
        start(process, args, **options)

    monkeypatch.setattr(subprocess.Popen, "__init__", watched)
    assert site.gate() == (0, {"EVO-0001": ("merged", "approved")})

    pushes = [args for args in started if args[0] == "push"]
    assert 0 < len(pushes) <= 4, pushes
    assert len(started) <= 40, started
    assert "EVO-0001" not in site.repo.issues[0].body
