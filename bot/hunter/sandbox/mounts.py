"""Chooses what a sandbox sees of the host: the system and its toolchains, all read-only.

Anything that isn't named here doesn't exist inside the sandbox.
"""

import os
import pwd
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from bot.errors import InputError
from bot.hunter.recipes import services
from bot.hunter.sandbox import environment
from bot.hunter.sandbox.environment import HOME, OWN_PROGRAMS, USER, USER_ID
from bot.languages import LANGUAGES, all_names
from bot.languages.python import is_virtualenv

_SYSTEM = "usr bin sbin lib lib32 lib64 libx32 nix/store".split()
_PUBLIC_ETC = (
    "alternatives ld.so.cache localtime os-release protocols services mime.types fonts java* "
    "maven/m2.conf maven/logging ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates "
    "pki/tls/certs pki/ca-trust crypto-policies"
).split()
_CREDENTIALS = all_names(
    lambda each: each.host_credentials,
    ".netrc .env credentials .git/config etc/gitconfig local/etc/gitconfig",
)
_RUNTIMES = all_names(lambda each: each.runtimes, "java ruby git") + tuple(services.PROGRAMS)
_TOOLS = all_names(lambda each: each.tools, "make bash curl micromamba")
_OWN_ETC = {
    "passwd": f"{USER}:x:{USER_ID}:{USER_ID}::{HOME}:/bin/sh\n",
    "group": f"{USER}:x:{USER_ID}:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}
_BLANK = "blank"


@dataclass(frozen=True)
class Mounts:
    """The host's files and folders that a sandbox is shown."""

    options: tuple[str, ...]
    """The arguments that make bubblewrap mount everything in `shown`."""
    shown: tuple[Path, ...]
    hidden: tuple[Path, ...]
    """Folders that stay out of sight even inside a shown one, such as the workspace."""
    etc: Path
    """A folder of ours that holds the sandbox's own files for /etc, and one blank file."""

    @classmethod
    def of_host(cls, etc: Path, readable: Iterable[str], hidden: Iterable[Path]) -> "Mounts":
        """Mounts the system, its toolchains and `readable`. `etc` is a folder that this creates."""
        etc.mkdir()
        for name, text in (_OWN_ETC | {_BLANK: ""}).items():
            (etc / name).write_text(text)
        options = [word for name in _OWN_ETC for word in read_only(etc / name, f"/etc/{name}")]
        uv = Path(find_uv_bin())
        options += [
            word
            for name in ("uv", "uvx")
            for word in read_only(uv.with_name(name), f"{OWN_PROGRAMS}/{name}")
        ]
        system = [path for name in _SYSTEM if (path := Path("/", name)).exists()]
        for path in system:
            if path.is_symlink():
                options += ["--symlink", str(path.readlink()), str(path)]
        public = [path for pattern in _PUBLIC_ETC for path in Path("/etc").glob(pattern)]
        options += [word for path in public for word in read_only(path, path)]
        shown = (*filter(Path.is_symlink, system), *public)
        mounts = cls(tuple(options), shown, tuple(path.resolve() for path in hidden), etc)
        tools = mounts._outside_hidden(_toolchains())
        return mounts.showing([*system, *tools, *map(_readable_path, readable)])

    def showing(self, paths: Iterable[Path]) -> "Mounts":
        """Returns these mounts, plus `paths`, each at the place that it has on the host."""
        options, shown = list(self.options), list(self.shown)
        for path in sorted(set(paths), key=lambda path: (len(path.parts), path)):
            if not os.access(path, os.F_OK) or self._is_shown(path, shown):
                continue
            real = path.resolve()
            if real in self.hidden or (real.is_dir() and _is_personal(real)):
                continue
            shown.append(path)
            if path.is_symlink() and real.is_file():
                # A program finds its libraries from where its file really is.
                options += ["--symlink", str(real), str(path)]
                if not self._is_shown(real, shown):
                    shown.append(real)
                    options += read_only(real, real)
            else:
                options += [*read_only(real, path), *self._blanking_options(real, path)]
        return Mounts(tuple(options), tuple(shown), self.hidden, self.etc)

    def showing_files_in(self, argv: Sequence[str]) -> "Mounts":
        """Returns these mounts, plus the host's files that `argv` names or its program needs."""
        files = [Path(os.path.normpath(word)) for word in argv if _is_host_file(word)]
        found = shutil.which(argv[0])
        if found and _is_host_file(found):
            program = Path(os.path.normpath(found))
            files.append(program)
            for path in filter(None, (program, _interpreter(program))):
                files += self._outside_hidden(_needed_by(path))
        return self.showing(files)

    def name_loopback(self, hosts: Iterable[str]) -> None:
        """Makes more host names lead to the sandbox's own loopback."""
        with (self.etc / "hosts").open("a") as file:
            file.writelines(
                f"127.0.0.1 {host}\n" for host in hosts if re.fullmatch(r"[\w-]+", host)
            )

    def certificate_options(self) -> list[str]:
        """`options`, plus the host's files that it takes to trust a server."""
        named = environment.inherited(environment.CERTIFICATES).values()
        return list(self.showing(filter(Path.is_absolute, map(Path, named))).options)

    def network_options(self) -> list[str]:
        """`certificate_options`, plus the host's files that it takes to find a server."""
        options = self.certificate_options()
        for path in (Path("/etc/resolv.conf"), Path("/etc/hosts")):
            options += read_only(path, path)
        return options

    def _outside_hidden(self, tools: Iterable[Path]) -> list[Path]:
        """Drops the tools inside a hidden folder, except a virtualenv, which may hold an agent."""
        return [path for path in tools if is_virtualenv(path) or not self._is_hidden(path)]

    def _is_hidden(self, path: Path) -> bool:
        real = path.parent.resolve() / path.name
        return any(real.is_relative_to(folder) for folder in self.hidden)

    def _is_shown(self, path: Path, shown: Sequence[Path]) -> bool:
        above = (folder for folder in shown if path.is_relative_to(folder))
        return any(self._is_hidden(folder) or not self._is_hidden(path) for folder in above)

    def _blanking_options(self, real: Path, place: Path) -> Iterator[str]:
        """Yields the options that blank credential files and hidden folders in a shown folder."""
        if not real.is_dir():
            return
        for pattern in _CREDENTIALS:
            for file in map(Path.resolve, real.glob(pattern)):
                if file.is_file() and file.is_relative_to(real):
                    yield from read_only(self.etc / _BLANK, place / file.relative_to(real))
        for folder in self.hidden:
            if folder.is_relative_to(real) and folder.is_dir():
                yield from ("--tmpfs", str(place / folder.relative_to(real)))


def read_only(source: Path, place: Path | str) -> list[str]:
    """Returns the bubblewrap options that show `source`, if it exists, read-only at `place`."""
    return ["--ro-bind-try", str(source), str(place)]


def _readable_path(name: str) -> Path:
    """Turns an entry of the `readable` setting into a path, and refuses an unsafe one."""
    path = Path(os.path.normpath(Path(name).expanduser()))
    if not path.is_absolute() or not path.exists():
        what = f"`readable` names {name}, which isn't the full path of anything on this machine"
        raise InputError(what, remedy="Correct it in the [hunt] settings.")
    if _is_personal(path) or path.resolve() == Path("/etc"):
        what = f"`readable` names {name}, which would show credentials to the sandbox"
        raise InputError(what, remedy="Name only the folder that the tests need.")
    return path


def _toolchains() -> Iterator[Path]:
    """Yields the files and folders of the toolchains that are installed on the host."""
    for folder in environment.search_path():
        if folder.name == "shims" and not _is_personal(folder.parent):
            yield folder.parent  # This is a version manager, such as pyenv.
        for name in (*_RUNTIMES, *_TOOLS):
            if os.access(folder / name, os.X_OK):
                yield from _needed_by(folder / name)
    yield from map(Path, environment.toolchain_homes().values())
    if cache := os.environ.get("RUNNER_TOOL_CACHE"):
        yield Path(cache)


def _needed_by(program: Path) -> Iterator[Path]:
    """Yields a program, each link on the way to its file, and the installations of those."""
    seen = set()
    while program not in seen:
        seen.add(program)
        yield program
        yield from _installation(program)
        if program.is_symlink():
            program = Path(os.path.normpath(program.parent.resolve() / program.readlink()))


def _installation(program: Path) -> list[Path]:
    """Returns the folders that a program was installed with, which never include a home folder."""
    folder, prefix = program.parent, program.parent.parent
    if _is_personal(prefix):
        return []
    if known := [path for each in LANGUAGES for path in each.installation(program)]:
        return [path for path in known if not _is_personal(path)]
    has_runtime = folder.name == "bin" and any((folder / name).exists() for name in _RUNTIMES)
    has_libraries = has_runtime and any((prefix / name).is_dir() for name in ("lib", "pkg"))
    return [prefix] if has_libraries else []


def _interpreter(script: Path) -> Path | None:
    """Returns the program that a script's `#!` line names, if it has one."""
    with suppress(OSError), script.open("rb") as file:
        line = file.readline(256)
        if line.startswith(b"#!/"):
            return Path(os.fsdecode(line[2:].split()[0]))
    return None


def _is_personal(folder: Path) -> bool:
    """Whether `folder` is, or holds, a home folder or the private data under one."""
    homes = [Path.home()]
    with suppress(KeyError):
        homes.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
    private = (home.resolve() / part for home in homes for part in (".local/share", ".config"))
    real = folder.resolve()
    return any(path.is_relative_to(real) for path in private)


def _is_host_file(word: str) -> bool:
    # Unlike Path.is_file, this takes a prompt that is too long to be a name.
    return word.startswith("/") and os.path.isfile(word)  # noqa: PTH113
