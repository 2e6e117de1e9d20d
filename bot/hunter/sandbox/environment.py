"""The folders, the user and the variables that a sandboxed command starts with."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from bot.languages import all_entries, all_names
from bot.languages.language import PROGRAMS

WORK = "/sandbox/repo"
OBJECTS = "/sandbox/objects"
HOME = "/sandbox/home"
# The user isn't root, even when we are, because databases refuse to start as root.
USER = "hunter"
USER_ID = 1000

PROXIES = "HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy".split()
CERTIFICATES = all_names(
    lambda each: each.certificate_variables,
    "SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE GIT_SSL_CAINFO",
)


def variables(*, network: bool) -> dict[str, str]:
    """Returns the whole environment of a sandboxed command, with or without the network."""
    env = {
        "HOME": HOME,
        "USER": USER,
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "CI": "true",
        "NO_COLOR": "1",
        **all_entries(lambda each: each.variables),
        **inherited(all_names(lambda each: each.inherited_variables, "JAVA_HOME")),
        **toolchain_homes(),
        "PATH": ":".join([*all_names(lambda each: each.path_prefix), PROGRAMS, host_path()]),
    }
    if network:
        return env | inherited([*PROXIES, "NO_PROXY", "no_proxy", *CERTIFICATES])
    return env | all_entries(lambda each: each.offline_variables)


def inherited(names: Iterable[str]) -> dict[str, str]:
    """Returns the values that the host's environment has for any of `names`."""
    return {name: os.environ[name] for name in names if name in os.environ}


def toolchain_homes() -> dict[str, str]:
    """Returns the host's folders that toolchains find through a variable, by variable name."""
    return all_entries(lambda each: each.homes(search_path()))


def host_path() -> str:
    """Returns a PATH of only the host's folders, so a repository can't supply its own `git`."""
    return ":".join(dict.fromkeys([*map(str, search_path()), "/usr/bin", "/bin"]))


def search_path() -> list[Path]:
    """Returns the host's PATH, then our interpreter's folder so that there is always a Python."""
    folders = [*os.get_exec_path(), str(Path(sys.executable).parent)]
    return [Path(os.path.normpath(f)) for f in dict.fromkeys(folders) if f.startswith("/")]
