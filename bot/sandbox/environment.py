"""The variables that a sandboxed command starts with."""

import os
from collections.abc import Iterable

from bot.sandbox import installed
from bot.sandbox.layout import DEPENDENCIES, HOME, PROGRAMS, USER, VENV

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
    if rustup := installed.rustup_home():
        env["RUSTUP_HOME"] = str(rustup)
    if network:
        return env | inherited([*PROXIES, "NO_PROXY", "no_proxy", *CERTIFICATES])
    return env | _OFFLINE


def host_path() -> str:
    """For our own commands: a repository could install a program of its own named git."""
    return ":".join(dict.fromkeys([*map(str, installed.search_path()), "/usr/bin", "/bin"]))


def inherited(names: Iterable[str]) -> dict[str, str]:
    return {name: os.environ[name] for name in names if name in os.environ}
