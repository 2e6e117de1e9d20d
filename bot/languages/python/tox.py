"""Translates a project's tox settings into a shell script.

tox itself would install with each run, where there is no network, and would test a built copy of
the package in place of the checkout.
"""

import configparser
import itertools
import re
import shlex
import tomllib
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from bot.languages.language import WORK
from bot.languages.project import Folder, strings_in, table_at

_PYTHON_FACTOR = re.compile(r"(py|pypy)?[\d.]*t?")
_UNUSUAL = re.compile(r"main|master|dev|latest|min|lowest|oldest|pypy|mypy|lint|typ|doc|\bno")
_SYNONYMS = {"set_env": "setenv", "change_dir": "changedir", "env_list": "envlist"}

_Section = dict[str, list[str]]


def tox_file(folder: Folder) -> str | None:
    """Returns the name of the file that holds the project's tox settings."""
    return next((name for name in _FILES if "testenv" in _sections(folder, name)), None)


def tox_script(folder: Folder, environment: str = "") -> str:
    """Returns the script of a tox environment. The default is the newest one for a Python."""
    settings = _settings(folder, environment)
    extras = ",".join(re.findall(r"[\w.-]+", " ".join(settings.get("extras", ()))))
    groups = re.findall(r"[\w.-]+", " ".join(settings.get("dependency_groups", ())))
    arguments = [*_requirements(settings), *(f"--group={name}" for name in groups)]
    is_skipped = "true" in "".join(settings.get("skip_install", ())).lower()
    if not is_skipped and (
        folder.has("setup.py") or "[build-system]" in folder.read("pyproject.toml")
    ):
        arguments += ["-e", f".[{extras}]" if extras else "."]
    elif not is_skipped and "[project]" in folder.read("pyproject.toml"):
        arguments += ["-r", "pyproject.toml"]
    pairs = (line.partition("=") for line in settings.get("setenv", ()))
    lines = [f"export {k.strip()}={shlex.quote(v.strip())}" for k, _, v in pairs if v.strip()]
    lines.append(shlex.join(["pip", "install", *arguments]))
    lines += [f"cd {path}" for path in settings.get("changedir", ())]
    commands = (*settings.get("commands_pre", ()), *settings.get("commands", ()))
    return "\n".join([*lines, *(command.lstrip("-! ") for command in commands)])


def tox_requirements(folder: Folder) -> list[str]:
    """Returns pip's arguments for what the default tox environment installs."""
    return _requirements(_settings(folder, ""))


def _requirements(settings: _Section) -> list[str]:
    lines = (re.sub(r"\s+#.*", "", line) for line in settings.get("deps", ()))
    return [word for line in lines for word in re.split(r"(?<=^-[rce])\s*", line)]


def _settings(folder: Folder, environment: str) -> _Section:
    """Returns an environment's settings, with conditions and substitutions worked out."""
    sections = _sections(folder, tox_file(folder) or "tox.ini")
    if _PYTHON_FACTOR.fullmatch(environment) and f"testenv:{environment}" not in sections:
        listed = _expand(",".join(sections.get("tox", {}).get("envlist", ())))
        for_python = [name for name in listed if re.search(r"(^|-)(py\d*|3\.\d+)(-|$)", name)]
        usual = [name for name in for_python if not _UNUSUAL.search(name)]
        environment = [environment, *usual][-1]
    merged = sections.get("testenv", {}).copy()
    for title, section in sections.items():
        if title.startswith("testenv:") and environment in _expand(title.removeprefix("testenv:")):
            merged |= section
    factors = environment.split("-")
    settings = {}
    for key, lines in merged.items():
        included = [each for line in lines for each in _included(line, sections)]
        chosen = (_substitute(_if_factors(line, factors), folder) for line in included)
        settings[key] = [line for line in chosen if line and not re.search(r"\{[\w\[].*\}", line)]
    return settings


def _included(line: str, sections: dict[str, _Section]) -> list[str]:
    found = re.fullmatch(r"\{\[(.+)\](\w+)\}", line)
    return (
        sections.get(found[1], {}).get(_SYNONYMS.get(found[2], found[2]), []) if found else [line]
    )


def _if_factors(line: str, factors: Collection[str]) -> str:
    """Returns a line without its condition, as in `django42: Django<5`, or nothing if it fails."""
    found = re.match(r"([\w{}.!,-]+):\s+(.*)", line)
    if not found:
        return line
    for condition in _expand(found[1]):
        if all(
            (name.lstrip("!") in factors) != name.startswith("!") for name in condition.split("-")
        ):
            return found[2]
    return ""


def _expand(names: str) -> list[str]:
    """Expands a list of names, as `py{39,310}-lint` into `py39-lint` and `py310-lint`."""
    expanded: list[str] = []
    for name in re.findall(r"(?:\{[^}]*\}|[^,{])+", names.replace(" ", "")):
        choices = (part.split(",") for part in re.split(r"[{}]", name))
        expanded += map("".join, itertools.islice(itertools.product(*choices), 500))
    return expanded


def _substitute(line: str, folder: Folder) -> str:
    root = f"{WORK}/{folder.path}".removesuffix("/.")
    for pattern, value in (
        (r"\{(toxinidir|tox_root)\}", root),
        (r"\{env_?python\}|\{base_?python\}", "python"),
        (r"\{env_?bin_?dir\}/|\{tty(:[^{}]*)?\}", ""),
        (r"\{(env_?(tmp|log)_?dir|tox_?work_?dir|work_dir|temp_dir|env_?dir)\}", "/tmp"),
        (r"\{env_?name\}", "py"),
        (r"\{([/:])\}", r"\1"),
        (r"\{env:\w+(?::([^{}]*))?\}", r"\1"),
        (r"\{posargs(?::([^{}]*))?\}", r"\1"),
    ):
        line = re.sub(pattern, value, line)
    return line.strip()


_FILES = ("tox.ini", "setup.cfg", "pyproject.toml", "tox.toml")


def _sections(folder: Folder, name: str) -> dict[str, _Section]:
    """Returns the sections of a file, in the shape that tox.ini has, as lines by key."""
    text = folder.read(name)
    if name.endswith(".toml"):
        tox = folder.manifest(name, tomllib.loads)
        tox = table_at(tox, "tool", "tox") if name == "pyproject.toml" else tox
        if "legacy_tox_ini" not in tox:
            tables = {f"testenv:{key}": table for key, table in table_at(tox, "env").items()}
            tables |= {"testenv": tox["env_run_base"]} if "env_run_base" in tox else {}
            return {title: _from_toml(table_at(table)) for title, table in tables.items()}
        text = str(tox["legacy_tox_ini"])
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):  # The tests don't depend on a file that tox can't read.
        parser.read_string(text.replace("\\\n", " "))
    return {
        title.replace("tox:tox", "tox"): {
            _SYNONYMS.get(key, key): [line for line in str(value).splitlines() if line]
            for key, value in parser[title].items()
        }
        for title in parser.sections()
    }


def _from_toml(table: dict[str, Any]) -> _Section:
    section = {key: strings_in(table.get(key)) for key in ("deps", "extras", "dependency_groups")}
    variables = table_at(table, "set_env").items()
    section["setenv"] = [f"{key}={value}" for key, value in variables if isinstance(value, str)]
    commands = table.get("commands")
    for words in (
        (each for each in commands if isinstance(each, list)) if isinstance(commands, list) else ()
    ):
        defaults = (strings_in(table_at(word).get("default")) or [word] for word in words)
        section.setdefault("commands", []).append(
            shlex.join(strings_in([*itertools.chain(*defaults)]))
        )
    return {key: lines for key, lines in section.items() if lines}
