"""One checkout, with its own dependencies, and the commands that run in it."""

import os
import shutil
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.errors import Refused
from bot.git import only_paths
from bot.sandbox import bubblewrap, changes, disk, environment, installed, service
from bot.sandbox.baseline import Baseline
from bot.sandbox.bubblewrap import MB, Completed
from bot.sandbox.layout import DEPENDENCIES, OBJECTS, REPORTS, WORK
from bot.sandbox.view import View, read_only
from bot.settings.hunt import RepoHunt

__all__ = ["REPORTS", "WORK", "Tree"]

LARGEST_REPORT = 32 * MB
GIT_SECONDS = 300
_SHELL = "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"


@dataclass(frozen=True)
class Tree:
    """Made by `Bench.checkout`. `root` is a copy of `seed`; `installed` is what set-up added."""

    root: Path
    seed: Path
    baseline: Baseline
    view: View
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
    ) -> Completed:
        """Runs a shell line, or an argv. The host's files that an argv names are shown to it, so
        an argv must never come from a model or a repository."""
        if isinstance(command, str):
            argv, view = [_SHELL, "-c", command], self.view
        else:
            argv, view = list(command), self.view.showing(self._files_named(command))
        if with_service and self.settings.service:
            argv = service.around(argv, self.settings.service, self.settings.service_ready, _SHELL)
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
    ) -> Completed:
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
            for path in filter(None, (program, installed.interpreter(program))):
                files += self.view.outside_hidden(installed.needs(path))
        return files


def _is_host_file(word: str) -> bool:
    # Unlike Path.is_file, this takes a prompt that is too long to be a name.
    return word.startswith("/") and os.path.isfile(word)  # noqa: PTH113


def _online(view: View) -> list[str]:
    """The view's mounts, with what it takes to find a server and trust it."""
    named = environment.inherited(environment.CERTIFICATES).values()
    certificates = filter(Path.is_absolute, map(Path, named))
    lookup = [Path("/etc/resolv.conf"), Path("/etc/hosts")]
    return [*view.showing(certificates).mounts, *(w for f in lookup for w in read_only(f, f))]
