"""What a sandbox sees of the host, all of it read-only. Anything not named here isn't there."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.errors import InputError
from bot.hunter.sandbox import environment
from bot.hunter.sandbox.environment import HOME, USER, USER_ID

_SYSTEM = "usr bin sbin lib lib32 lib64 libx32 nix/store".split()
_PUBLIC_ETC = (
    "alternatives ld.so.cache localtime os-release protocols services mime.types fonts java* "
    "maven/m2.conf maven/logging ssl/certs ssl/cert.pem ssl/openssl.cnf ca-certificates "
    "pki/tls/certs pki/ca-trust crypto-policies"
).split()
_CREDENTIALS = (
    "pip.conf uv.toml .condarc .netrc .npmrc .env credentials credentials.toml .git/config "
    "etc/npmrc etc/gitconfig etc/pip.conf local/etc/npmrc local/etc/gitconfig local/pip.conf "
    "lib/node_modules/npm/.npmrc versions/*/pip.conf versions/*/envs/*/pip.conf node/*/*/etc/npmrc"
).split()
_OWN_ETC = {
    "passwd": f"{USER}:x:{USER_ID}:{USER_ID}::{HOME}:/bin/sh\n",
    "group": f"{USER}:x:{USER_ID}:\n",
    "hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}
_BLANK = "blank"


@dataclass(frozen=True)
class Mounts:
    mounts: tuple[str, ...]
    shown: tuple[Path, ...]
    hidden: tuple[Path, ...]
    etc: Path

    @classmethod
    def of_host(cls, etc: Path, readable: Iterable[str], hidden: Iterable[Path]) -> "Mounts":
        """The system, its toolchains and `readable`. `etc` is a new folder for the view's use."""
        etc.mkdir()
        for name, text in (_OWN_ETC | {_BLANK: ""}).items():
            (etc / name).write_text(text)
        mounts = [word for name in _OWN_ETC for word in read_only(etc / name, f"/etc/{name}")]
        system = [path for name in _SYSTEM if (path := Path("/", name)).exists()]
        for path in system:
            if path.is_symlink():
                mounts += ["--symlink", str(path.readlink()), str(path)]
        public = [path for pattern in _PUBLIC_ETC for path in Path("/etc").glob(pattern)]
        mounts += [word for path in public for word in read_only(path, path)]
        shown = (*filter(Path.is_symlink, system), *public)
        view = cls(tuple(mounts), shown, tuple(path.resolve() for path in hidden), etc)
        tools = view.outside_hidden(environment.toolchains())
        return view.showing([*system, *tools, *map(_readable, readable)])

    def outside_hidden(self, tools: Iterable[Path]) -> list[Path]:
        """Leaves out what is in a hidden folder, but for a virtualenv: ours is often in one."""
        return [path for path in tools if environment.is_virtualenv(path) or not self._hides(path)]

    def showing(self, paths: Iterable[Path]) -> "Mounts":
        """This view, with `paths` too, each at its own place."""
        mounts, shown = list(self.mounts), list(self.shown)
        for path in sorted(set(paths), key=lambda path: (len(path.parts), path)):
            if not os.access(path, os.F_OK) or self._is_in_view(path, shown):
                continue
            real = path.resolve()
            if real in self.hidden or (real.is_dir() and environment.is_personal(real)):
                continue
            shown.append(path)
            if path.is_symlink() and real.is_file():
                # A program finds its libraries from where its file really is.
                mounts += ["--symlink", str(real), str(path)]
                if not self._is_in_view(real, shown):
                    shown.append(real)
                    mounts += read_only(real, real)
            else:
                mounts += [*read_only(real, path), *self._covers(real, path)]
        return Mounts(tuple(mounts), tuple(shown), self.hidden, self.etc)

    def _hides(self, path: Path) -> bool:
        real = path.parent.resolve() / path.name
        return any(real.is_relative_to(folder) for folder in self.hidden)

    def _is_in_view(self, path: Path, shown: Sequence[Path]) -> bool:
        above = (folder for folder in shown if path.is_relative_to(folder))
        return any(self._hides(folder) or not self._hides(path) for folder in above)

    def _covers(self, real: Path, place: Path) -> Iterator[str]:
        """Mounts that blank the credential files and hidden folders under a bound folder."""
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
    return ["--ro-bind-try", str(source), str(place)]


def _readable(name: str) -> Path:
    path = Path(os.path.normpath(Path(name).expanduser()))
    if not path.is_absolute() or not path.exists():
        what = f"`readable` names {name}, which isn't the full path of anything on this machine"
        raise InputError(what, remedy="Correct it in the [hunt] settings.")
    if environment.is_personal(path) or path.resolve() == Path("/etc"):
        what = f"`readable` names {name}, which would show credentials to the sandbox"
        raise InputError(what, remedy="Name only the folder that the tests need.")
    return path
