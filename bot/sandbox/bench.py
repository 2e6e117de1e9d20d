"""A commit with its dependencies installed once, from which fresh checkouts are copied."""

import os
import re
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bot.errors import ServiceError
from bot.sandbox import changes, disk, environment, scrub
from bot.sandbox.baseline import SUBMODULE, Baseline
from bot.sandbox.bubblewrap import require_sandbox
from bot.sandbox.layout import OBJECTS
from bot.sandbox.mirror import Mirror
from bot.sandbox.toolchains import Commands, detect
from bot.sandbox.tree import GIT_SECONDS, Tree
from bot.sandbox.view import View
from bot.settings.hunt import RepoHunt
from bot.text.secrets import redact

_OUTPUT_SHOWN = 2000
_FIND_PYTEST = "python -c 'import importlib.util as u; exit(not u.find_spec(\"pytest\"))'"


@dataclass(frozen=True)
class Bench:
    commit: str
    commands: Commands
    files: dict[str, str]
    _seed: Tree

    @classmethod
    @contextmanager
    def open(
        cls, mirror: Mirror, commit: str, settings: RepoHunt, hidden: Sequence[Path] = ()
    ) -> Iterator["Bench"]:
        require_sandbox()
        baseline = Baseline.read(mirror, commit)
        files = {p: entry.blob for p, entry in baseline.entries.items() if entry.mode != SUBMODULE}
        folder = Path(tempfile.mkdtemp(prefix="countersign-bench-")).resolve()
        try:
            view = View.of_host(folder / "etc", settings.readable, [*hidden, folder, mirror.path])
            seed = Tree(folder / "seed", folder / "seed", baseline, view, settings)
            for part in (seed.path, seed.dependencies, seed.reports):
                part.mkdir(parents=True)
            _check_out(seed)
            commands = _commands(seed, files)
            if commands.setup:
                _set_up(seed, commands.setup)
                seed = replace(seed, installed=changes.untracked(seed.path, baseline))
            _exclude_litter(seed)
            yield cls(baseline.commit, commands, files, seed)
        finally:
            disk.remove(folder)

    @contextmanager
    def checkout(self) -> Iterator[Tree]:
        """Raises at the end if the disk is full: what was seen in it can't then be believed."""
        tree = replace(self._seed, root=self._seed.root.with_name(uuid.uuid4().hex))
        try:
            disk.copy(tree.seed, tree.root)
            try:
                yield tree
            finally:
                disk.require_room(tree.root.parent)
        finally:
            disk.remove(tree.root)


def _check_out(seed: Tree) -> None:
    """Gives the seed a new git folder, and makes each tracked file what the commit says."""
    disk.remove(seed.path / ".git")
    seed.baseline.write_git_folder(seed.path / ".git", OBJECTS)
    # Refreshed first, so that unchanged files keep their times and what was built stays fresh.
    script = "git read-tree HEAD && { git update-index -q --refresh; git reset --quiet --hard; }"
    done = seed.run(script, GIT_SECONDS, env={"PATH": environment.host_path()}, with_service=False)
    if done.code:
        what = f"The commit can't be checked out: {done.output[-_OUTPUT_SHOWN:].strip()}"
        raise ServiceError(what, reason="checkout-failed")


def _commands(seed: Tree, files: dict[str, str]) -> Commands:
    def read(path: str) -> str:
        blob = seed.baseline.mirror.git.output("cat-file", "blob", files[path])
        return blob.decode("utf-8-sig", errors="replace")

    def has_pytest() -> bool:
        return seed.run(f"cd / && {_FIND_PYTEST}", GIT_SECONDS, with_service=False).code == 0

    return detect(files, read, seed.settings, has_pytest)


def _set_up(seed: Tree, command: str) -> None:
    minutes = seed.settings.setup_minutes
    granted = environment.inherited(seed.settings.install_env)
    secrets = scrub.secrets_in(granted | environment.inherited(environment.PROXIES))
    done = seed.run(command, minutes * 60, network=True, env=granted, with_service=False)
    if done.code or done.timed_out:
        how = f"took over {minutes:g} minutes" if done.timed_out else f"exited with {done.code}"
        said = redact(scrub.without(secrets, done.output))[-_OUTPUT_SHOWN:].strip()
        raise ServiceError(
            f"Set-up {how}:\n{said}" if said else f"Set-up {how}",
            remedy="Set `setup`, `setup_minutes` or `install_env` for this repository.",
            reason="setup-failed",
        )
    disk.unlock(seed.root)
    try:
        scrub.scrub(seed.root, secrets)
    except OSError as error:
        what = f"What set-up installed can't be cleared of credentials: {error.strerror}"
        raise ServiceError(what, reason="setup-failed") from None
    _check_out(seed)  # which also drops the hooks that an install turned on


def _exclude_litter(seed: Tree) -> None:
    """So that `git status` in a checkout shows only what the agent did."""
    installed = ("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path) for path in seed.installed)
    patterns = "".join(f"{pattern}\n" for pattern in sorted({*changes.CACHES, *installed}))
    (seed.path / ".git/info/exclude").write_bytes(os.fsencode(patterns))
