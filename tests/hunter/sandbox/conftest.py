from contextlib import ExitStack

import pytest

from bot.git import Git, Remote
from bot.hunter.sandbox.checkout import PreparedRepo, Suite
from bot.hunter.sandbox.mirror import Mirror
from bot.settings.hunt import RepoHunt


@pytest.fixture
def origin(tmp_path, starts_processes):
    (tmp_path / "origin").mkdir()
    git = Git(tmp_path / "origin")
    git.run("init", "--quiet")
    return git


@pytest.fixture
def push(origin):
    def push(files):
        changes = {path: text.encode() for path, text in files.items()}
        commit = origin.commit(origin.resolve("refs/heads/main"), changes, "Change things")
        origin.run("update-ref", "refs/heads/main", commit)
        return commit

    return push


@pytest.fixture
def mirror(origin, tmp_path):
    return Mirror(tmp_path / "mirror", Remote(str(origin.path)))


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def prepare(needs_sandbox, push, mirror, stack):
    def prepare(files=None, hidden=(), **settings):
        push(files or {"a.txt": "one\n", "b.txt": "two\n", ".gitignore": "*.log\nbuild/\n"})
        chosen = RepoHunt(**{"verify": "true"} | settings)
        repo = stack.enter_context(PreparedRepo.open(mirror, mirror.fetch("main"), chosen, hidden))
        if chosen.setup:
            repo.set_up(Suite(), chosen.setup)
        return repo

    return prepare


@pytest.fixture
def open_checkout(prepare, stack):
    return lambda *args, **settings: stack.enter_context(prepare(*args, **settings).checkout())


@pytest.fixture
def checkout(open_checkout):
    return open_checkout()


@pytest.fixture
def sh():
    def sh(checkout, command, **options):
        done = checkout.run(command, 60, **options)
        assert done.code == 0, done.output
        return done.stdout

    return sh
