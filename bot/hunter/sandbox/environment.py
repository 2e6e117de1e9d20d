"""Finds the toolchains installed on this machine, and the least of it that each one needs."""

import os
import pwd
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

# A folder with one of these in its bin is an installation, and is needed whole.
_RUNTIMES = "python3 python node go rustc java ruby git".split()
_TOOLS = "uv uvx poetry pytest npm npx pnpm yarn corepack bun deno cargo make bash".split()


def search_path() -> list[Path]:
    """PATH, then our own interpreter's folder, so that there is always a Python."""
    folders = [*os.get_exec_path(), str(Path(sys.executable).parent)]
    return [Path(os.path.normpath(f)) for f in dict.fromkeys(folders) if f.startswith("/")]


def toolchains() -> Iterator[Path]:
    for folder in search_path():
        if folder.name == "shims" and not is_personal(folder.parent):
            yield folder.parent  # pyenv and its kin
        for name in (*_RUNTIMES, *_TOOLS):
            if os.access(folder / name, os.X_OK):
                yield from needs(folder / name)
    if rustup := rustup_home():
        yield rustup
    if cache := os.environ.get("RUNNER_TOOL_CACHE"):
        yield Path(cache)


def needs(program: Path) -> Iterator[Path]:
    """The program, each link on the way to its file, and the installations that they are in."""
    seen = set()
    while program not in seen:
        seen.add(program)
        yield program
        yield from _installation(program)
        if program.is_symlink():
            program = Path(os.path.normpath(program.parent.resolve() / program.readlink()))


def interpreter(script: Path) -> Path | None:
    with suppress(OSError), script.open("rb") as file:
        line = file.readline(256)
        if line.startswith(b"#!/"):
            return Path(os.fsdecode(line[2:].split()[0]))
    return None


def rustup_home() -> Path | None:
    if named := os.environ.get("RUSTUP_HOME"):
        return Path(named)
    beside = (f.parent.with_name(".rustup") for f in search_path() if f.parent.name == ".cargo")
    return next((home for home in beside if os.access(home, os.R_OK)), None)


def is_personal(folder: Path) -> bool:
    """Whether `folder` is, or holds, a home folder or the private data under one."""
    homes = [Path.home()]
    with suppress(KeyError):
        homes.append(Path(pwd.getpwuid(os.getuid()).pw_dir))
    private = (home.resolve() / part for home in homes for part in (".local/share", ".config"))
    real = folder.resolve()
    return any(path.is_relative_to(real) for path in private)


def is_virtualenv(folder: Path) -> bool:
    return os.access(folder / "pyvenv.cfg", os.R_OK)


def _installation(program: Path) -> Iterator[Path]:
    folder, prefix = program.parent, program.parent.parent
    if "node_modules" in program.parts:
        yield Path(*program.parts[: program.parts.index("node_modules") + 1])
    if folder.name != "bin" or is_personal(prefix):
        return
    if is_virtualenv(prefix):
        yield prefix
        for line in (prefix / "pyvenv.cfg").read_text(errors="replace").splitlines():
            key, _, value = line.partition("=")
            if key.strip() == "home" and not is_personal(base := Path(value.strip()).parent):
                yield base
    elif (folder / "rustup").exists():
        yield folder  # the rest of cargo's home holds its credentials
    elif any((folder / name).exists() for name in _RUNTIMES) and any(
        (prefix / name).is_dir() for name in ("lib", "pkg")
    ):
        yield prefix


# JOINED: Where things are inside the sandbox. Always the same, so what set-up installed stays valid

WORK = "/sandbox/repo"
DEPENDENCIES = "/sandbox/deps"
REPORTS = "/sandbox/reports"
OBJECTS = "/sandbox/objects"
HOME = "/sandbox/home"
VENV = f"{DEPENDENCIES}/venv"
PROGRAMS = f"{DEPENDENCIES}/bin"

# Not root, even when we are: databases refuse to start as root.
USER = "hunter"
USER_ID = 1000


# JOINED: The variables that a sandboxed command starts with.

_FIXED = {
    "HOME": HOME,
    "USER": USER,
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "CI": "true",
    "NO_COLOR": "1",
    # Bytecode is checked by size and whole seconds, so a quick, small edit could go unnoticed.
    "PYTHONDONTWRITEBYTECODE": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "UV_PROJECT_ENVIRONMENT": VENV,
    "UV_PYTHON_INSTALL_DIR": f"{DEPENDENCIES}/python",
    "UV_LINK_MODE": "copy",
    "npm_config_update_notifier": "false",
    "COREPACK_HOME": f"{DEPENDENCIES}/corepack",
    "COREPACK_ENABLE_AUTO_PIN": "0",
    "YARN_GLOBAL_FOLDER": f"{DEPENDENCIES}/yarn",
    "GOPATH": f"{DEPENDENCIES}/go",
    "GOCACHE": f"{DEPENDENCIES}/go-build",
    "GOFLAGS": "-modcacherw",
    "CARGO_HOME": f"{DEPENDENCIES}/cargo",
}
# Without these, each tool spends minutes retrying a network that isn't there.
_OFFLINE = {
    "PIP_RETRIES": "0",
    "UV_OFFLINE": "1",
    "UV_NO_SYNC": "1",
    "npm_config_offline": "true",
    "GOPROXY": "off",
    "CARGO_NET_OFFLINE": "true",
}
_TOOLCHAIN = "PYENV_VERSION RUSTUP_TOOLCHAIN JAVA_HOME GOROOT".split()
PROXIES = "HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy".split()
CERTIFICATES = (
    "SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT NODE_EXTRA_CA_CERTS "
    "GIT_SSL_CAINFO CARGO_HTTP_CAINFO"
).split()


def starting(*, network: bool) -> dict[str, str]:
    env = _FIXED | inherited(_TOOLCHAIN) | {"PATH": f"{VENV}/bin:{PROGRAMS}:{host_path()}"}
    if rustup := rustup_home():
        env["RUSTUP_HOME"] = str(rustup)
    if network:
        return env | inherited([*PROXIES, "NO_PROXY", "no_proxy", *CERTIFICATES])
    return env | _OFFLINE


def host_path() -> str:
    """For our own commands: a repository could install a program of its own named git."""
    return ":".join(dict.fromkeys([*map(str, search_path()), "/usr/bin", "/bin"]))


def inherited(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}
