"""Decides which version of a toolchain a project gets, as a pure function of what is installed."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bot.languages.project import Folder, Range, Toolchain, version_parts

_PLAIN_VERSION = re.compile(r"(?:v|python-)?(\d+(?:\.\d+)*)(?:\.x)*")


class Installed(NamedTuple):
    """A toolchain on this machine, and the folder of its programs."""

    version: str
    programs: str


class Option(NamedTuple):
    """One way to give a project its toolchain. With no `programs`, it must be fetched first."""

    version: str
    programs: str = ""
    is_substitute: bool = False
    """Whether the project asks for another version, though its manifest allows this one."""


class Request(NamedTuple):
    """The version that a project asks for, the file that asks, and the options to try in turn."""

    version: str
    source: str
    options: Sequence[Option]


def release_line(toolchain: Toolchain, text: str) -> str:
    """Returns a plain version's line, as `3.12` for `3.12.1`. `3.x` and `pypy3.9` have none."""
    found = _PLAIN_VERSION.fullmatch(text.strip())
    parts = found[1].split(".") if found else []
    return ".".join(parts[: toolchain.digits]) if len(parts) >= toolchain.digits else ""


def choose_version(
    toolchain: Toolchain, folder: Folder, in_ci: tuple[str, str], installed: Sequence[Installed]
) -> Request:
    """Works out a project's request. `installed` starts with the machine's default.

    `in_ci` is the version that its CI job sets up, and that job's file. A file that pins a version
    comes first, then CI, and then the range in the manifest.
    """
    allowed, pin = toolchain.allowed(folder), _pinned(toolchain, folder)
    usable = [each for each in installed if not allowed or allowed.accepts(each.version)]
    within_range = [Option(*each) for each in usable[:1]] or [
        Option(_lowest_line(toolchain, allowed))
    ]
    wanted, source = pin or (release_line(toolchain, in_ci[0]), in_ci[1])
    if not wanted or (allowed and not pin and not _allows_line(allowed, wanted)):
        return Request(
            allowed.text if allowed else "", allowed.source if allowed else "", within_range
        )
    exact = [Option(*each) for each in usable if release_line(toolchain, each.version) == wanted]
    # A project that pins a version and allows no other is refused if that one can't be had.
    others = [each._replace(is_substitute=True) for each in within_range if allowed or not pin]
    return Request(
        wanted, source, exact[:1] or [Option(wanted), *(o for o in others if o.version != wanted)]
    )


def _pinned(toolchain: Toolchain, folder: Folder) -> tuple[str, str] | None:
    """Returns the release line in the nearest file that pins one, and that file."""
    shared = rf"^(?:{'|'.join(toolchain.names)})\s+(?:=\s*)?\"?(\S+?)\"?\s*$"
    patterns = dict.fromkeys(toolchain.pin_files, r'^(?:channel\s*=\s*")?([\w.-]+)"?\s*$')
    patterns |= dict.fromkeys((".tool-versions", "mise.toml", ".mise.toml"), shared)
    for place in folder.upwards():
        for name, pattern in patterns.items():
            found = re.search(pattern, place.read(name), re.MULTILINE)
            if line := found and release_line(toolchain, found[1]):
                return line, place.locate(name)
    return None


def _allows_line(allowed: Range, line: str) -> bool:
    return allowed.accepts(line) or allowed.accepts(f"{line}.99")


def _lowest_line(toolchain: Toolchain, allowed: Range | None) -> str:
    """Returns the oldest release line that a range names and allows. Empty means the newest."""
    if not allowed:
        return ""
    named = [
        version_parts(each)[: toolchain.digits] for each in re.findall(r"\d[\d.]*", allowed.text)
    ]
    nearby = [(*parts[:-1], parts[-1] + step) for step in (0, 1, -1) for parts in sorted(named)]
    lines = [".".join(map(str, parts)) for parts in nearby if parts[-1] >= 0]
    return next((line for line in lines if _allows_line(allowed, line)), allowed.text)
