"""The folders, the user and the variables that a sandboxed command starts with."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from bot.languages import all_entries, all_names
from bot.languages.language import PROGRAMS

OWN_PROGRAMS = "/sandbox/bin"
OBJECTS = "/sandbox/objects"
HOME = "/sandbox/home"
# The user isn't root, even when we are, because databases refuse to start as root.
USER = "hunter"
USER_ID = 1000

PROXIES = (
    "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy".split()
)
CERTIFICATES = all_names(
    lambda each: each.certificate_variables,
    "SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE GIT_SSL_CAINFO",
)


def variables(programs: Iterable[str], *, network: bool) -> dict[str, str]:
    """Returns the environment of a sandboxed command. `programs` are put first on its PATH."""
    env = {
        "HOME": HOME,
        "USER": USER,
        "LANG": "C.UTF-8",
        "CI": "true",
        **all_entries(lambda each: each.variables),
        **inherited(all_names(lambda each: each.inherited_variables, "JAVA_HOME")),
        **toolchain_homes(),
        "PATH": ":".join([*programs, PROGRAMS, OWN_PROGRAMS, host_path()]),
    }
    if network:
        return env | inherited(CERTIFICATES)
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
    """Returns the host's PATH without our virtualenv, and then a folder that has a Python."""
    folders = [*os.get_exec_path(), f"{sys.base_prefix}/bin"]
    paths = [Path(os.path.normpath(f)) for f in dict.fromkeys(folders) if f.startswith("/")]
    return [path for path in paths if not is_in_our_virtualenv(path)]


def is_in_our_virtualenv(folder: Path) -> bool:
    """Whether a folder of programs is Countersign's own, whose packages no repository may use."""
    return sys.prefix != sys.base_prefix and folder.parent.resolve() == Path(sys.prefix).resolve()
