"""One checkout, with its own dependencies, and the commands that run in it."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from bot.errors import Refused, ServiceError
from bot.git import only_paths
from bot.hunter.languages.detect import Commands, detect
from bot.hunter.sandbox import bubblewrap, changes, disk, environment
from bot.hunter.sandbox import disk as scrub
from bot.hunter.sandbox.bubblewrap import MB, CommandResult, around, require_sandbox
from bot.hunter.sandbox.environment import DEPENDENCIES, OBJECTS, REPORTS, WORK, interpreter, needs
from bot.hunter.sandbox.mirror import SUBMODULE, Baseline, Mirror
from bot.hunter.sandbox.mounts import Mounts, read_only
from bot.settings.hunt import RepoHunt
from bot.text.secrets import redact

LARGEST_REPORT = 32 * MB
GIT_SECONDS = 300
_SHELL = "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"


@dataclass(frozen=True)
class Checkout:
    """Made by `Bench.checkout`. `root` is a copy of `seed`; `installed` is what set-up added."""

    root: Path
    seed: Path
    baseline: Baseline
    view: Mounts
    settings: RepoHunt
    installed: frozenset[str] = frozenset()

    @property
    def path(self) -> Path:
        """The checkout, on the host. Nothing in it is to be trusted, and git is not to be run."""
        return self.root / "repo"

    @property
    def dependencies(self) -> Path:
        return self.root / "deps"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    def run(
        self,
        command: str | Sequence[str],
        seconds: float,
        *,
        network: bool = False,
        env: Mapping[str, str] = {},
        with_service: bool = True,
    ) -> CommandResult:
        """Runs a shell line, or an argv. The host's files that an argv names are shown to it, so
        an argv must never come from a model or a repository."""
        if isinstance(command, str):
            argv, view = [_SHELL, "-c", command], self.view
        else:
            argv, view = list(command), self.view.showing(self._files_named(command))
        if with_service and self.settings.service:
            argv = around(argv, self.settings.service, self.settings.service_ready, _SHELL)
        mounts = _online(view) if network else view.mounts
        return self._run(argv, seconds, mounts, network=network, env=env)

    def read_report(self, name: str) -> bytes | None:
        """A regular file under `reports`; None if there is none, or it is too large."""
        path = self.reports / name
        if ".." in path.parts or not path.is_relative_to(self.reports):
            return None
        if Path(os.path.realpath(path)) != path:
            return None
        return disk.read_regular(path, LARGEST_REPORT)

    def apply(self, patch: bytes, only: Collection[str] | None = None) -> None:
        """Applies all of `patch`, or its changes to the paths in `only`; or else nothing."""
        if not patch or (only is not None and not only):
            return
        wanted = only_paths(only or ())
        # In the sandbox, like all that touches the checkout, but with a git folder that is ours.
        with tempfile.TemporaryDirectory(dir=self.root) as name:
            self.baseline.write_git_folder(Path(name), OBJECTS)
            Path(name, "patch").write_bytes(patch)
            git = ["git", "--git-dir=/run/git", f"--work-tree={WORK}"]
            argv = [*git, "apply", "--whitespace=nowarn", *wanted, "/run/git/patch"]
            mounts = [*self.view.mounts, *read_only(Path(name), "/run/git")]
            done = self._run(argv, GIT_SECONDS, mounts, env={"PATH": environment.host_path()})
        if done.code:
            what = f"The patch doesn't apply: {done.output.strip()}"
            raise Refused(what, reason="patch-does-not-apply")

    def take_patch(self) -> bytes:
        """How the checkout differs from the commit. The checkout is left as it is."""
        return changes.make_patch(self.path, self.baseline, self.installed)

    def reset(self) -> None:
        """Back to how set-up left it, dependencies and reports included."""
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
        own = read_only(self.baseline.objects, OBJECTS)
        writable = {WORK: self.path, DEPENDENCIES: self.dependencies, REPORTS: self.reports}
        for place, folder in writable.items():
            own += ["--bind", str(folder), place]
        return bubblewrap.run(
            argv,
            mounts=[*mounts, *own],
            env=environment.starting(network=network) | dict(env),
            folder=WORK,
            seconds=seconds,
            memory_mb=self.settings.memory_mb,
            network=network,
        )

    def _files_named(self, argv: Sequence[str]) -> list[Path]:
        files = [Path(os.path.normpath(word)) for word in argv if _is_host_file(word)]
        found = shutil.which(argv[0])
        if found and _is_host_file(found):
            program = Path(os.path.normpath(found))
            files.append(program)
            for path in filter(None, (program, interpreter(program))):
                files += self.view.outside_hidden(needs(path))
        return files


def _is_host_file(word: str) -> bool:
    # Unlike Path.is_file, this takes a prompt that is too long to be a name.
    return word.startswith("/") and os.path.isfile(word)  # noqa: PTH113


def _online(view: Mounts) -> list[str]:
    """The view's mounts, with what it takes to find a server and trust it."""
    named = environment.inherited(environment.CERTIFICATES).values()
    certificates = filter(Path.is_absolute, map(Path, named))
    lookup = [Path("/etc/resolv.conf"), Path("/etc/hosts")]
    return [*view.showing(certificates).mounts, *(w for f in lookup for w in read_only(f, f))]


# JOINED: A commit with its dependencies installed once, from which fresh checkouts are copied.

_OUTPUT_SHOWN = 2000
_FIND_PYTEST = "python -c 'import importlib.util as u; exit(not u.find_spec(\"pytest\"))'"


@dataclass(frozen=True)
class PreparedRepo:
    commit: str
    commands: Commands
    files: dict[str, str]
    _seed: Checkout

    @classmethod
    @contextmanager
    def open(
        cls, mirror: Mirror, commit: str, settings: RepoHunt, hidden: Sequence[Path] = ()
    ) -> Iterator["PreparedRepo"]:
        require_sandbox()
        baseline = Baseline.read(mirror, commit)
        files = {p: entry.blob for p, entry in baseline.entries.items() if entry.mode != SUBMODULE}
        folder = Path(tempfile.mkdtemp(prefix="countersign-bench-")).resolve()
        try:
            view = Mounts.of_host(folder / "etc", settings.readable, [*hidden, folder, mirror.path])
            seed = Checkout(folder / "seed", folder / "seed", baseline, view, settings)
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
    def checkout(self) -> Iterator[Checkout]:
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


def _check_out(seed: Checkout) -> None:
    """Gives the seed a new git folder, and makes each tracked file what the commit says."""
    disk.remove(seed.path / ".git")
    seed.baseline.write_git_folder(seed.path / ".git", OBJECTS)
    # Refreshed first, so that unchanged files keep their times and what was built stays fresh.
    script = "git read-tree HEAD && { git update-index -q --refresh; git reset --quiet --hard; }"
    done = seed.run(script, GIT_SECONDS, env={"PATH": environment.host_path()}, with_service=False)
    if done.code:
        what = f"The commit can't be checked out: {done.output[-_OUTPUT_SHOWN:].strip()}"
        raise ServiceError(what, reason="checkout-failed")


def _commands(seed: Checkout, files: dict[str, str]) -> Commands:
    def read(path: str) -> str:
        blob = seed.baseline.mirror.git.output("cat-file", "blob", files[path])
        return blob.decode("utf-8-sig", errors="replace")

    def has_pytest() -> bool:
        return seed.run(f"cd / && {_FIND_PYTEST}", GIT_SECONDS, with_service=False).code == 0

    return detect(files, read, seed.settings, has_pytest)


def _set_up(seed: Checkout, command: str) -> None:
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


def _exclude_litter(seed: Checkout) -> None:
    """So that `git status` in a checkout shows only what the agent did."""
    installed = ("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path) for path in seed.installed)
    patterns = "".join(f"{pattern}\n" for pattern in sorted({*changes.CACHES, *installed}))
    (seed.path / ".git/info/exclude").write_bytes(os.fsencode(patterns))
