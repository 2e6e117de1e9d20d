"""Installs a commit's dependencies once, and runs commands in fresh copies of the result."""

import os
import re
import tempfile
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bot.errors import Refused, ServiceError
from bot.git import include_options
from bot.hunter.sandbox import bubblewrap, changes, disk, environment
from bot.hunter.sandbox.bubblewrap import MB, CommandResult, require_sandbox
from bot.hunter.sandbox.environment import OBJECTS, WORK
from bot.hunter.sandbox.mirror import SUBMODULE, BaseCommit, Mirror
from bot.hunter.sandbox.mounts import Mounts, read_only
from bot.languages import detect
from bot.languages.language import DEPENDENCIES, REPORTS, Commands, Project
from bot.settings.hunt import RepoHunt
from bot.text.secrets import redact

LARGEST_REPORT = 32 * MB
GIT_SECONDS = 300
_OUTPUT_SHOWN = 2000
_WRITABLE = {WORK: "repo", DEPENDENCIES: "deps", REPORTS: "reports"}
_SHELL = "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"


@dataclass(frozen=True)
class Checkout:
    """One copy of a repository with its own dependencies, made by `PreparedRepo.checkout`."""

    root: Path
    seed: Path
    """The folder as set-up left it, of which `root` is a copy."""
    base: BaseCommit
    mounts: Mounts
    settings: RepoHunt
    installed: frozenset[str] = frozenset()
    """The paths that set-up added to the repository, which belong in no patch."""

    @property
    def path(self) -> Path:
        """The repository's folder on the host. Trust nothing in it, and never run git there."""
        return self.root / _WRITABLE[WORK]

    @property
    def reports(self) -> Path:
        return self.root / _WRITABLE[REPORTS]

    def run(
        self,
        command: str | Sequence[str],
        seconds: float,
        *,
        network: bool = False,
        env: Mapping[str, str] = {},
        with_service: bool = True,
    ) -> CommandResult:
        """Runs a shell line or an argv in the sandbox, in the repository's folder.

        The host's files that an argv names are shown to it, so an argv must never come from a
        model or a repository.
        """
        if isinstance(command, str):
            argv, mounts = [_SHELL, "-c", command], self.mounts
        else:
            argv, mounts = list(command), self.mounts.showing_files_in(command)
        if with_service and (service := self.settings.service):
            argv = bubblewrap.with_service(argv, service, self.settings.service_ready, _SHELL)
        options = mounts.network_options() if network else mounts.options
        return self._run(argv, seconds, options, network=network, env=env)

    def read_report(self, name: str) -> bytes | None:
        """Reads a regular file under `reports`. Returns None if it is missing or too large."""
        path = self.reports / name
        if ".." in path.parts or not path.is_relative_to(self.reports):
            return None
        if Path(os.path.realpath(path)) != path:
            return None
        return disk.read_regular(path, LARGEST_REPORT)

    def apply(self, patch: bytes, only: Collection[str] | None = None) -> None:
        """Applies all of `patch`, or only its changes to the paths in `only`, or else raises."""
        if not patch or (only is not None and not only):
            return
        wanted = include_options(only or ())
        # Git runs in the sandbox, with a git folder of ours in place of the checkout's own.
        with tempfile.TemporaryDirectory(dir=self.root) as name:
            self.base.write_git_folder(Path(name), OBJECTS)
            Path(name, "patch").write_bytes(patch)
            git = ["git", "--git-dir=/run/git", f"--work-tree={WORK}"]
            argv = [*git, "apply", "--whitespace=nowarn", *wanted, "/run/git/patch"]
            mounts = [*self.mounts.options, *read_only(Path(name), "/run/git")]
            done = self._run(argv, GIT_SECONDS, mounts, env={"PATH": environment.host_path()})
        if done.code:
            what = f"The patch doesn't apply: {done.output.strip()}"
            raise Refused(what, reason="patch-does-not-apply")

    def take_patch(self) -> bytes:
        """Returns a patch of how the checkout differs from the commit, and changes nothing."""
        return changes.make_patch(self.path, self.base, self.installed)

    def reset(self) -> None:
        """Puts the checkout back as set-up left it, dependencies and reports included."""
        disk.remove(self.root)
        disk.copy(self.seed, self.root)

    def _run(
        self,
        argv: Sequence[str],
        seconds: float,
        mounts: Sequence[str],
        *,
        network: bool = False,
        env: Mapping[str, str] = {},
    ) -> CommandResult:
        own = read_only(self.base.objects, OBJECTS)
        for place, folder in _WRITABLE.items():
            own += ["--bind", str(self.root / folder), place]
        return bubblewrap.run(
            argv,
            mounts=[*mounts, *own],
            env=environment.variables(network=network) | dict(env),
            folder=WORK,
            seconds=seconds,
            memory_mb=self.settings.memory_mb,
            network=network,
        )


@dataclass(frozen=True)
class PreparedRepo:
    """A commit with its dependencies installed, from which fresh checkouts are copied."""

    commit: str
    commands: Commands
    files: dict[str, str]
    """The blob id of each file in the commit, by path."""
    _seed: Checkout

    @classmethod
    @contextmanager
    def open(
        cls, mirror: Mirror, commit: str, settings: RepoHunt, hidden: Sequence[Path] = ()
    ) -> Iterator["PreparedRepo"]:
        """Checks out `commit` and runs its set-up. The sandbox never sees the `hidden` folders."""
        require_sandbox()
        base = BaseCommit.read(mirror, commit)
        files = {p: entry.blob for p, entry in base.entries.items() if entry.mode != SUBMODULE}
        folder = Path(tempfile.mkdtemp(prefix="countersign-bench-")).resolve()
        try:
            hidden = [*hidden, folder, mirror.path]
            mounts = Mounts.of_host(folder / "etc", settings.readable, hidden)
            seed = Checkout(folder / "seed", folder / "seed", base, mounts, settings)
            for name in _WRITABLE.values():
                (seed.root / name).mkdir(parents=True)
            _check_out(seed)
            commands = _detect_commands(seed, files)
            if commands.setup:
                _set_up(seed, commands.setup)
                seed = replace(seed, installed=changes.untracked(seed.path, base))
            _exclude_generated(seed)
            yield cls(base.commit, commands, files, seed)
        finally:
            disk.remove(folder)

    @contextmanager
    def checkout(self) -> Iterator[Checkout]:
        """Makes a fresh checkout, and removes it afterwards.

        Raises at the end if the disk is full, since no result from the checkout can be believed.
        """
        checkout = replace(self._seed, root=self._seed.root.with_name(uuid.uuid4().hex))
        try:
            disk.copy(checkout.seed, checkout.root)
            try:
                yield checkout
            finally:
                disk.require_room(checkout.root.parent)
        finally:
            disk.remove(checkout.root)


def _check_out(seed: Checkout) -> None:
    """Gives the set-up folder a new `.git`, and resets each tracked file to the commit."""
    disk.remove(seed.path / ".git")
    seed.base.write_git_folder(seed.path / ".git", OBJECTS)
    # Refreshed first, so that unchanged files keep their times and what was built stays fresh.
    script = "git read-tree HEAD && { git update-index -q --refresh; git reset --quiet --hard; }"
    done = seed.run(script, GIT_SECONDS, env={"PATH": environment.host_path()}, with_service=False)
    if done.code:
        what = f"The commit can't be checked out: {done.output[-_OUTPUT_SHOWN:].strip()}"
        raise ServiceError(what, reason="checkout-failed")


def _detect_commands(seed: Checkout, files: dict[str, str]) -> Commands:
    def read(path: str) -> str:
        blob = seed.base.mirror.git.output("cat-file", "blob", files[path])
        return blob.decode("utf-8-sig", errors="replace")

    def succeeds(command: str) -> bool:
        return seed.run(command, GIT_SECONDS, with_service=False).code == 0

    return detect(Project(files, read, seed.settings.setup, seed.settings.verify, succeeds))


def _set_up(seed: Checkout, command: str) -> None:
    """Runs the set-up command with the network, then removes the credentials that it was given."""
    minutes = seed.settings.setup_minutes
    granted = environment.inherited(seed.settings.install_env)
    secrets = disk.secrets_in(granted | environment.inherited(environment.PROXIES))
    done = seed.run(command, minutes * 60, network=True, env=granted, with_service=False)
    if done.code or done.timed_out:
        how = f"took over {minutes:g} minutes" if done.timed_out else f"exited with {done.code}"
        output = redact(disk.hide_secrets(secrets, done.output))[-_OUTPUT_SHOWN:].strip()
        raise ServiceError(
            f"Set-up {how}:\n{output}" if output else f"Set-up {how}",
            remedy="Set `setup`, `setup_minutes` or `install_env` for this repository.",
            reason="setup-failed",
        )
    disk.unlock(seed.root)
    try:
        disk.remove_credentials(seed.root, secrets)
    except OSError as error:
        what = f"What set-up installed can't be cleared of credentials: {error.strerror}"
        raise ServiceError(what, reason="setup-failed") from None
    _check_out(seed)  # which also drops the hooks that an install turned on


def _exclude_generated(seed: Checkout) -> None:
    """Hides caches and installed files from git, so `git status` shows only the agent's work."""
    installed = ("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path) for path in seed.installed)
    patterns = "".join(f"{pattern}\n" for pattern in sorted({*changes.CACHES, *installed}))
    (seed.path / ".git/info/exclude").write_bytes(os.fsencode(patterns))
