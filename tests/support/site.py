"""A real workspace on either forge, driven through the real command line."""

import io
import json
import os
import subprocess
import sys
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from unittest.mock import patch

import pytest

from bot.cli import main
from bot.proposals import record
from bot.workspace.workspace import Workspace
from tests.support import samples

PROJECT = Path(__file__).parents[2]


def git(folder, *args):
    done = subprocess.run(["git", "-C", folder, *args], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def run(self):
        """The record of the only run."""
        (record,) = self.json["runs"]
        return record


class Keyboard(io.StringIO):
    def isatty(self):
        return True


def countersign(*args, typing=None):
    """Runs a command in this process. With `typing`, there is a terminal and a human at it."""
    out, err = io.StringIO(), io.StringIO()
    with ExitStack() as stack:
        stdin = io.StringIO("y\n") if typing is None else Keyboard(typing)
        stack.enter_context(patch.object(sys, "stdin", stdin))
        stack.enter_context(redirect_stdout(out))
        stack.enter_context(redirect_stderr(err))
        ended = stack.enter_context(pytest.raises(SystemExit))
        main([str(arg) for arg in args])
    assert "Traceback" not in err.getvalue(), err.getvalue()
    return Result(ended.value.code or 0, out.getvalue(), err.getvalue())


def spawn(*args, **options):
    """Starts a command in a process of its own."""
    environment = os.environ | {"PYTHONPATH": str(PROJECT)}
    command = [sys.executable, "-m", "bot", *map(str, args)]
    return subprocess.Popen(command, env=environment, text=True, **options)


class Site:
    """An owner's workspace. `repo` is the stand-in's repository, or None on the local forge."""

    def __init__(self, root, files, hub=None):
        self.root, self.hub, self.repo = root, hub, None
        self.now = datetime.combine(samples.SATURDAY, time(9, 10), UTC)
        if hub:
            self.repo = hub.create_repo("owner/workspace", files)
            git(root.parent, "clone", "-q", self.repo.path, root)
        else:
            root.mkdir()
            git(root, "init", "-q")
            self.commit(files)

    def __call__(self, *args, typing=None):
        return countersign("-C", self.root, *args, typing=typing)

    def wait(self, **span):
        self.now += timedelta(**span)

    def open(self):
        return Workspace.open(self.root)

    def commit(self, files):
        """The owner changes the default branch."""
        if self.repo:
            self.repo.commit("main", files)
            git(self.root, "pull", "-q", "--ff-only")
        else:
            write_files(self.root, files)
            git(self.root, "add", "--", *files)
            git(self.root, "commit", "-qm", "Edit by hand")

    def read(self, path=samples.PATH):
        """From the default branch."""
        return self.repo.read(path) if self.repo else (self.root / path).read_bytes()

    def put(self, files):
        """Writes to the state branch."""
        self.open().store.transact("Set up", lambda s: [s.write(*each) for each in files.items()])

    @property
    def state(self):
        return self.open().store.read()

    def proposal(self, name="EVO-0001"):
        return record.find(self.state, name)

    def statuses(self):
        return [proposal.status for proposal in record.load_all(self.state)]

    def gate(self, *flags):
        """Runs the gate. Gives its exit status, and (outcome, reason) by id."""
        result = self("gate", "--json", *flags)
        rulings = result.run["result"].get("proposals", [])
        return result.code, {row["id"]: (row["outcome"], row["reason"]) for row in rulings}


@pytest.fixture
def make_site(tmp_path, monkeypatch, request, starts_processes):
    """`make_site(forge, settings, files, state)`: by default one domain with a starved rule."""

    def make(forge="local", settings=samples.NO_MODEL, files=(), state=None):
        hub = request.getfixturevalue("hub") if forge == "github" else None
        if hub:
            monkeypatch.setenv("GITHUB_REPOSITORY", "owner/workspace")
        binding = {"countersign.toml": settings, samples.PATH: samples.STRATEGY, **dict(files)}
        site = Site(tmp_path / "workspace", binding, hub)
        monkeypatch.setattr("bot.workspace.workspace.utc_now", lambda: site.now)
        metrics = {"domains/blog/data/article-performance.jsonl": samples.starving()}
        site.put(metrics if state is None else state)
        return site

    return make


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture(params=["local", "github"])
def forge_name(request):
    return request.param
