"""Finds the toolchains that this machine has, and fetches another version into the sandbox."""

import functools
import glob
import itertools
import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bot.errors import ServiceError
from bot.hunter.recipes.versions import Installed, Option, Request
from bot.hunter.sandbox import environment
from bot.hunter.sandbox.checkout import PreparedRepo
from bot.languages.language import DEPENDENCIES, Language
from bot.languages.project import version_parts

_PROBE_SECONDS = 30


def installed(language: Language) -> list[Installed]:
    """Returns the machine's versions of a toolchain: the default one, and then the newest first."""
    if not language.toolchain:
        return []
    managed = []
    patterns = itertools.product(language.toolchain.installations, environment.search_path())
    for pattern in {pattern.replace("$PATH", str(folder)) for pattern, folder in patterns}:
        full = os.path.normpath(os.path.expanduser(os.path.expandvars(pattern)))  # noqa: PTH111
        fixed = full.partition("*")[0].rpartition("/")[0]
        for folder in glob.glob(full):  # noqa: PTH207
            parts = version_parts(folder.removeprefix(fixed))
            if parts and re.search(r"[\d.]+(-linux\S*|-x86\S*|-aarch\S*|/\w+)?/bin$", folder):
                managed.append((parts, Installed(".".join(map(str, parts)), folder)))
    default = _default(language.toolchain.probe, environment.host_path())
    return [*default, *(each for _, each in sorted(managed, reverse=True))]


@functools.cache
def _default(probe: str, path: str) -> Sequence[Installed]:
    """Asks the program on the host's PATH for its version. No repository has a say in this."""
    with suppress(subprocess.SubprocessError, ValueError):
        env = os.environ | environment.toolchain_homes() | {"PATH": path}
        said = subprocess.run(
            ["/bin/sh", "-c", probe],
            cwd="/",
            env=env,
            capture_output=True,
            text=True,
            timeout=_PROBE_SECONDS,
            check=True,
        )
        version, programs = said.stdout.splitlines()
        return [Installed(".".join(map(str, version_parts(version))), programs)]
    return []


def provide(repo: PreparedRepo, language: Language, request: Request) -> Option:
    """Returns the first of a request's options that can be had, with its `programs` filled in."""
    for option in request.options:
        if option.programs:
            repo.show(Path(option.programs).parent)
            return option
        if fetched := _fetch(repo, language, option):
            return fetched
    name = f"{language.name} {request.version}".strip()
    asked = f", which {request.source} asks for," if request.source else ""
    has = ", ".join(dict.fromkeys(each.version for each in installed(language))) or "none"
    raise ServiceError(
        f"{name}{asked} isn't installed and can't be downloaded (this machine has {has})",
        remedy=f"Install {name} and put it first on the PATH.",
        reason="tests-cannot-start",
    )


def _fetch(repo: PreparedRepo, language: Language, option: Option) -> Option | None:
    """Gets a toolchain from its makers or, where the machine has micromamba, from conda-forge."""
    toolchain = language.toolchain
    if not toolchain or option.version.strip("0123456789."):
        return None
    target = f"{DEPENDENCIES}/toolchains/{language.name.lower()}-{option.version or 'newest'}"
    package = "=".join(filter(None, (toolchain.conda_package, option.version)))
    conda = 'micromamba create -qy --always-copy --override-channels -c conda-forge -p "$target"'
    script = f"""cd /tmp; version={option.version} target={target}
        test -e "$target/bin" || {{
          (mkdir -p "$target" && {toolchain.download}) ||
          {{ rm -rf "$target"; {conda} {shlex.quote(package)}; }}
        }} >&2 && PATH="$target/bin:$PATH" && {toolchain.probe}"""
    done = repo.download(script)
    if done.code or done.timed_out:
        return None
    version = ".".join(map(str, version_parts(done.stdout)))
    return option._replace(version=version, programs=f"{target}/bin")
